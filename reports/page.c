#include "reports/page.h"

#include "core/base/text.h"
#include "core/binary/names/namesakes.h"

G_GNUC_PRINTF(1, 0) static char *printable(const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    return text_printable(raw);
}

/* Declares `text`, the printable form of the enclosing function's format and arguments. */
#define FORMAT_INTO(text)                                                                          \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    g_autofree char *text = printable(format, arguments);                                          \
    va_end(arguments)

static void put(Page *page, Style style, const char *text)
{
    static const char *const codes[] = {[STYLE_BOLD] = "1",
                                        [STYLE_DIM] = "2",
                                        [STYLE_GOOD] = "32",
                                        [STYLE_WARNING] = "33",
                                        [STYLE_BAD] = "1;31"};
    if (page->colour && style != STYLE_PLAIN)
        g_string_append_printf(page->text, "\033[%sm%s\033[0m", codes[style], text);
    else
        g_string_append(page->text, text);
}

static int width_of(const char *text)
{
    return (int)g_utf8_strlen(text, -1);
}

static void put_spaces(Page *page, int count)
{
    g_string_append_printf(page->text, "%*s", count, "");
}

void page_put(Page *page, Style style, const char *format, ...)
{
    FORMAT_INTO(text);
    put(page, style, text);
}

void page_end_line(Page *page)
{
    while (page->text->len && page->text->str[page->text->len - 1] == ' ')
        g_string_truncate(page->text, page->text->len - 1);
    g_string_append_c(page->text, '\n');
}

void page_line(Page *page, Style style, const char *format, ...)
{
    FORMAT_INTO(text);
    put(page, style, text);
    page_end_line(page);
}

void page_topic(Page *page, const char *format, ...)
{
    FORMAT_INTO(name);
    if (page->statements && !json_object_get(page->statements, name))
        json_object_set_new(page->statements, name, json_array());
    page->topic = json_object_get(page->statements, name);
}

/* Takes from `rest` the words that fit a line. Only a word that is longer than that is split. */
static char *take_line(const char **rest, int room)
{
    const char *start = *rest, *end = start + strlen(start), *space = NULL;
    if (width_of(start) > room) {
        end = g_utf8_offset_to_pointer(start, room);
        space = memrchr(start, ' ', (size_t)(end - start) + 1);
    }
    *rest = space ? space + 1 : end;
    return g_strndup(start, (size_t)((space ? space : end) - start));
}

static void put_wrapped(Page *page, Style style, const char *label, const char *text)
{
    int indent = width_of(label);
    put(page, STYLE_BOLD, label);
    for (const char *rest = text;; put_spaces(page, indent)) {
        g_autofree char *line = take_line(&rest, PAGE_COLUMNS - indent);
        put(page, style, line);
        page_end_line(page);
        if (!*rest)
            return;
    }
}

void page_heading(Page *page, const char *format, ...)
{
    FORMAT_INTO(text);
    page_end_line(page);
    put_wrapped(page, STYLE_BOLD, "", text);
}

static void keep_statement(Page *page, Style style, const char *label, const char *text)
{
    static const char *const styles[] = {
        [STYLE_PLAIN] = "plain", [STYLE_BOLD] = "bold",       [STYLE_DIM] = "faint",
        [STYLE_GOOD] = "good",   [STYLE_WARNING] = "warning", [STYLE_BAD] = "bad"};
    if (page->topic)
        json_array_append_new(page->topic,
                              json_pack("{so ss so}", "label", json_text(label), "style",
                                        styles[style], "text", json_text(text)));
}

void page_paragraph(Page *page, Style style, const char *label, const char *format, ...)
{
    FORMAT_INTO(text);
    put_wrapped(page, style, label, text);
    keep_statement(page, style, label, text);
}

void page_item(Page *page, const char *indent, const char *format, ...)
{
    FORMAT_INTO(text);
    g_autofree char *bullet = g_strconcat(indent, "+ ", NULL);
    put_wrapped(page, STYLE_PLAIN, bullet, text);
    keep_statement(page, STYLE_PLAIN, indent, text);
}

void page_warnings(Page *page, const GPtrArray *warnings)
{
    page_topic(page, "limits");
    if (warnings->len)
        page_heading(page, "Limits of this result");
    pointers_each (Warning, warning, warnings)
        page_paragraph(page, STYLE_WARNING, "  - ", "%s", warning->message);
}

enum {
    MOST_COLUMNS = 14,
    COLUMN_GAP = 2,
    SHORTEST_NAME = 12
};

typedef enum {
    COLUMN_WORDS,
    COLUMN_NUMBERS,
    COLUMN_NAMES
} ColumnKind;

struct Table {
    unsigned columns;
    ColumnKind kinds[MOST_COLUMNS];
    int width[MOST_COLUMNS];       /* 0 until the column has something to show */
    int least_width[MOST_COLUMNS]; /* at which its cells can still be read */
    GPtrArray *cells;              /* row by row, from the titles on */
};

static int longest_word(const char *text)
{
    int longest = 0;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++)
        longest = MAX(longest, width_of(*word));
    return longest;
}

Table *table_new(const char *const *titles)
{
    Table *table = g_new0(Table, 1);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (; *titles; titles++) {
        g_assert(table->columns < MOST_COLUMNS);
        ColumnKind kind = **titles == '>'   ? COLUMN_NUMBERS
                          : **titles == '~' ? COLUMN_NAMES
                                            : COLUMN_WORDS;
        const char *title = *titles + (kind != COLUMN_WORDS);
        table->kinds[table->columns] = kind;
        table->least_width[table->columns++] = longest_word(title);
        g_ptr_array_add(table->cells, g_strdup(title));
    }
    return table;
}

void table_cell(Table *table, const char *format, ...)
{
    FORMAT_INTO(text);
    unsigned column = table->cells->len % table->columns;
    if (*text && !g_str_equal(text, "-"))
        table->width[column] =
            MAX(MAX(table->width[column], width_of(text)), width_of(table->cells->pdata[column]));
    int least = table->kinds[column] == COLUMN_NAMES     ? SHORTEST_NAME
                : table->kinds[column] == COLUMN_NUMBERS ? width_of(text)
                                                         : longest_word(text);
    table->least_width[column] = MAX(table->least_width[column], least);
    g_ptr_array_add(table->cells, g_steal_pointer(&text));
}

void table_percent(Table *table, double fraction)
{
    if (isnan(fraction))
        table_cell(table, "-");
    else
        table_cell(table, "%.1f%%", 100 * fraction);
}

void table_number(Table *table, int decimals, double value)
{
    if (isnan(value))
        table_cell(table, "-");
    else
        table_cell(table, "%.*f", decimals, value);
}

static void fit_to_page(Table *table)
{
    for (;;) {
        int total = 0, *widest = NULL;
        for (unsigned column = 0; column < table->columns; column++) {
            int *width = &table->width[column];
            total += *width ? *width + COLUMN_GAP : 0;
            if (*width > table->least_width[column] && (!widest || *width > *widest))
                widest = width;
        }
        if (total <= PAGE_COLUMNS || !widest)
            return;
        --*widest;
    }
}

static char *cut_middle(const char *text, int width, int tail)
{
    int length = width_of(text);
    if (length <= width)
        return g_strdup(text);
    g_autofree char *head = g_utf8_substring(text, 0, MAX(width - 2 - tail, 0));
    return g_strconcat(head, "..", g_utf8_offset_to_pointer(text, length - tail), NULL);
}

/* Cuts near the start: a function's own name comes last, as does a position's line number. */
static char *shortened(const char *text, int width)
{
    char *name = width_of(text) > width ? namesake_fit(text, width) : NULL;
    return name ? name : cut_middle(text, width, 2 * (width - 2) / 3);
}

/* Cuts `text` so that it starts at the first word in which it differs from `rival`. */
static char *shortened_beside(const char *text, const char *rival, int width)
{
    size_t same = 0;
    while (text[same] == rival[same])
        same++;
    while (same && !strchr(":<( /", text[same - 1]))
        same--;
    g_autofree char *rest = g_strconcat(same ? ".." : "", text + same, NULL);
    return cut_middle(rest, width, (width - 2) / 3);
}

/* Cuts a column's names to its width. Those that would then read the same are cut another way. */
static void cut_names(Table *table, unsigned column)
{
    char **cells = (char **)table->cells->pdata;
    int width = table->width[column];
    unsigned top = table->columns + column;
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree const char **rivals = g_new0(const char *, table->cells->len);
    g_autofree char **cut = g_new0(char *, table->cells->len);
    for (unsigned i = top; i < table->cells->len; i += table->columns) {
        cut[i] = shortened(cells[i], width);
        char **first = g_hash_table_lookup(firsts, cut[i]);
        if (!first) {
            g_hash_table_insert(firsts, cut[i], cells + i);
        } else if (!g_str_equal(*first, cells[i])) {
            rivals[i] = *first;
            rivals[first - cells] = cells[i];
        }
    }
    for (unsigned i = top; i < table->cells->len; i += table->columns)
        if (rivals[i]) {
            g_free(cut[i]);
            cut[i] = shortened_beside(cells[i], rivals[i], width);
        }
    for (unsigned i = top; i < table->cells->len; i += table->columns) {
        g_free(cells[i]);
        cells[i] = cut[i];
    }
}

/* Cells that are too wide for their columns go on in further lines. */
static void put_row(Page *page, const Table *table, unsigned first, Style style)
{
    const char *rests[MOST_COLUMNS];
    memcpy(rests, table->cells->pdata + first, table->columns * sizeof(*rests));
    for (bool has_more = true; has_more; page_end_line(page)) {
        has_more = false;
        for (unsigned column = 0; column < table->columns; column++) {
            int width = table->width[column];
            if (!width)
                continue;
            g_autofree char *line = take_line(&rests[column], width);
            int spare = width - width_of(line);
            bool is_right = table->kinds[column] == COLUMN_NUMBERS;
            put_spaces(page, COLUMN_GAP + (is_right ? spare : 0));
            put(page, style, line);
            put_spaces(page, is_right ? 0 : spare);
            has_more |= *rests[column] != 0;
        }
    }
}

void page_table(Page *page, Table *table)
{
    fit_to_page(table);
    for (unsigned column = 0; column < table->columns; column++)
        if (table->width[column] && table->kinds[column] == COLUMN_NAMES)
            cut_names(table, column);
    for (unsigned first = 0; first < table->cells->len; first += table->columns)
        put_row(page, table, first, first ? STYLE_PLAIN : STYLE_DIM);
    g_ptr_array_unref(table->cells);
    g_free(table);
}

json_t *document_new(const char *command, const GPtrArray *warnings)
{
    return json_pack("{si ss ss so}", "schema", 1, "version", UOPSCOPE_VERSION, "command", command,
                     "warnings", warnings_json(warnings));
}

void page_document(Page *page, json_t *document)
{
    /* Escaped to ASCII, so that the C1 control characters in a name cannot reach a terminal. */
    g_autofree char *text =
        json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    g_string_append_printf(page->text, "%s\n", text);
    json_decref(document);
}
