#include "core/binary/jit/jitdump.h"

#include "core/base/cursor.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/binary/names/runtime_name.h"

#include <elf.h>
#include <errno.h>

enum {
    MAGIC = 0x4A695444,
    LATEST_VERSION = 2,
    FILE_HEADER_BYTES = 40,
    RECORD_HEADER_BYTES = 16,
    FLAG_TSC = 1,
    MOST_BYTES = 1 << 30,
    /* V8 and LLVM add this to each line's address, as perf once put code after an ELF header. */
    LINE_BIAS = sizeof(Elf64_Ehdr)
};

enum {
    CODE_LOAD,
    CODE_MOVE,
    CODE_DEBUG_INFO
};

typedef struct {
    uint64_t offset; /* from the function's start, plus the dump's bias */
    const char *file;
    int number;
} Line;

typedef struct {
    JitDump *dump;
    GHashTable *loads;       /* by the runtime's index: a place in dump->code, plus one */
    GHashTable *line_tables; /* by address: a Cursor over lines whose code is yet to come */
} Parser;

bool path_is_jitdump(const char *path)
{
    const char *name = text_basename(path);
    return g_str_has_prefix(name, "jit-") &&
           g_regex_match_simple("^jit-\\d+\\.dump( \\(deleted\\))?$", name, G_REGEX_RAW, 0);
}

static bool is_file_name(const char *name)
{
    for (const char *each = name; *each; each++)
        if (g_ascii_iscntrl(*each))
            return false;
    return *name && g_utf8_validate(name, -1, NULL);
}

/* The script in the function's own name, if its path has that length; else NULL. */
static const char *own_script(JitDump *dump, const JitCode *code, size_t length)
{
    g_autofree char *path = runtime_name_script(code->name);
    dump->has_freed_names |= path != NULL;
    return path && strlen(path) == length && is_file_name(path)
               ? g_string_chunk_insert_const(dump->scripts, path)
               : NULL;
}

static bool is_line_of(const JitCode *code, uint64_t address)
{
    return address - code->start <= code->end - code->start + LINE_BIAS;
}

/* A name may hold zeros, so it runs up to the next line's address, or to the table's padding. */
static size_t name_length(Cursor rest, const JitCode *code, bool is_last)
{
    size_t room = cursor_left(&rest), length = room;
    if (is_last) {
        while (length && !rest.at[length - 1])
            length--;
        return length;
    }
    for (length = 0; length + sizeof(uint64_t) < room; length++)
        if (!rest.at[length] && is_line_of(code, load_u64(rest.at + length + 1, 0)))
            return length;
    return room;
}

/*
 * Node 18 and 20 free most file names before they write them, which leaves only the length. That
 * is enough to know the function's own script. A table that makes no sense is dropped.
 */
static void add_lines(JitDump *dump, JitCode *code, Cursor table)
{
    g_autoptr(GArray) lines = array_new(Line);
    const char *file = NULL;
    for (uint64_t left = cursor_u64(&table); left; left--) {
        uint64_t address = cursor_u64(&table);
        uint32_t number = cursor_u32(&table);
        cursor_u32(&table); /* the column */
        size_t length = name_length(table, code, left == 1);
        const char *name = (const char *)cursor_split(&table, length + 1).at;
        if (table.failed || !is_line_of(code, address))
            return;
        if (strlen(name) < length)
            file = own_script(dump, code, length);
        else if (!g_str_equal(name, "\xff")) /* which stands for the one before */
            file = is_file_name(name) ? name : NULL;
        array_push(lines, Line, address - code->start, file,
                   file && number <= INT_MAX ? (int)number : 0);
    }
    g_array_sort(lines, compare_leading_u64);
    code->first_line = dump->lines->len;
    code->line_count = lines->len;
    g_array_append_vals(dump->lines, lines->data, lines->len);
}

static bool fits_user_space(uint64_t start, uint64_t size)
{
    return !((start | size) >> 56);
}

static bool read_load(Parser *parser, uint64_t time, Cursor body)
{
    cursor_take(&body, 2, sizeof(uint64_t)); /* pid and tid; an address that LLVM leaves 0 */
    uint64_t start = cursor_u64(&body), size = cursor_u64(&body), index = cursor_u64(&body);
    JitCode code = {
        .start = start, .end = start + size, .time = time, .name = cursor_string(&body)};
    if (body.failed || !fits_user_space(start, size))
        return false;
    if (size <= cursor_left(&body))
        code.bytes = body.end - size; /* any padding comes before them */
    const Cursor *table = g_hash_table_lookup(parser->line_tables, KEY(start));
    if (table)
        add_lines(parser->dump, &code, *table);
    g_hash_table_remove(parser->line_tables, KEY(start));
    if (size) {
        g_array_append_val(parser->dump->code, code);
        g_hash_table_insert(parser->loads, KEY(index), KEY(parser->dump->code->len));
    }
    return true;
}

static bool read_move(Parser *parser, uint64_t time, Cursor body)
{
    cursor_take(&body, 3, sizeof(uint64_t)); /* pid and tid; the new address; the old one */
    uint64_t start = cursor_u64(&body), size = cursor_u64(&body), index = cursor_u64(&body);
    if (body.failed || !fits_user_space(start, size))
        return false;
    size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(parser->loads, KEY(index)));
    JitCode code = place ? *array_at(parser->dump->code, JitCode, place - 1) : (JitCode){0};
    if (code.end - code.start != size) /* unknown code still replaces what was there */
        code = (JitCode){0};
    code.start = start;
    code.end = start + size;
    code.time = time;
    if (size)
        g_array_append_val(parser->dump->code, code);
    return true;
}

static bool read_record(Parser *parser, Cursor *rest)
{
    uint32_t type = cursor_u32(rest), size = cursor_u32(rest);
    uint64_t time = cursor_u64(rest);
    Cursor body = cursor_split(rest, (uint64_t)size - RECORD_HEADER_BYTES);
    if (rest->failed)
        return false;
    if (type == CODE_LOAD)
        return read_load(parser, time, body);
    if (type == CODE_MOVE)
        return read_move(parser, time, body);
    if (type == CODE_DEBUG_INFO) {
        uint64_t start = cursor_u64(&body);
        g_hash_table_insert(parser->line_tables, KEY(start), g_memdup2(&body, sizeof(body)));
    }
    return !body.failed;
}

/* A range of addresses, and the code that had it last. */
typedef struct {
    uint64_t start, end;
    JitCode *code;
} Claim;

static int by_end(const void *a, const void *b, void *unused)
{
    (void)unused;
    return COMPARE(((const Claim *)a)->end, ((const Claim *)b)->end);
}

static void add_claim(GTree *claims, Claim claim)
{
    if (claim.start < claim.end)
        g_tree_insert(claims, g_memdup2(&claim, sizeof(claim)), NULL);
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const JitCode *)a)->time, ((const JitCode *)b)->time);
}

static void number_generations(GArray *all)
{
    g_array_sort(all, by_time);
    g_autoptr(GTree) claims = g_tree_new_full(by_end, NULL, g_free, NULL);
    array_each (JitCode, code, all) {
        for (GTreeNode *node; (node = g_tree_upper_bound(claims, &(Claim){.end = code->start}));) {
            Claim old = *(Claim *)g_tree_node_key(node);
            if (old.start >= code->end)
                break;
            code->generation = MAX(code->generation, old.code->generation + 1);
            code->overlaps = old.code->overlaps = true;
            g_tree_remove(claims, &old);
            add_claim(claims, (Claim){old.start, code->start, old.code});
            add_claim(claims, (Claim){code->end, old.end, old.code});
        }
        add_claim(claims, (Claim){code->start, code->end, code});
    }
}

static GBytes *read_file(const char *path, struct stat *status, GError **error)
{
    auto_fd int fd = file_open_regular(path, status, error);
    if (fd < 0)
        return NULL;
    if (status->st_size > MOST_BYTES)
        return fail_null(error, "%s is larger than 1 GiB", path);
    /* Not mapped, since its runtime may still be at work on it. */
    g_autofree void *bytes = g_try_malloc((size_t)status->st_size + 1);
    ssize_t size = bytes ? pread(fd, bytes, (size_t)status->st_size, 0) : -1;
    if (size < 0)
        return fail_null(error, "cannot read %s: %s", path, g_strerror(errno));
    return g_bytes_new_take(g_steal_pointer(&bytes), (size_t)size);
}

JitDump *jitdump_open(const char *path, GError **error)
{
    struct stat status;
    g_autoptr(GBytes) file = read_file(path, &status, error);
    if (!file)
        return NULL;
    const uint8_t *bytes = g_bytes_get_data(file, NULL);
    Cursor rest = cursor_over(bytes, g_bytes_get_size(file));
    uint32_t magic = cursor_u32(&rest), version = cursor_u32(&rest), size = cursor_u32(&rest),
             machine = cursor_u32(&rest);
    cursor_take(&rest, 2, sizeof(uint64_t)); /* padding and pid; a time on any clock */
    uint64_t flags = cursor_u64(&rest);
    cursor_take(&rest, (uint64_t)size - FILE_HEADER_BYTES, 1);
    if (rest.failed || magic != MAGIC)
        return fail_null(error, "%s does not begin as a jitdump does", path);
    if (version > LATEST_VERSION || (flags & ~(uint64_t)FLAG_TSC))
        return fail_null(error, "%s is of a newer kind than uopscope knows", path);
    if (machine != EM_X86_64)
        return fail_null(error, "%s holds code for ELF machine %u, not x86-64", path, machine);

    JitDump *dump = g_atomic_rc_box_new(JitDump);
    *dump = (JitDump){.file = g_bytes_ref(file),
                      .status = status,
                      .code = array_new(JitCode),
                      .lines = array_new(Line),
                      .scripts = g_string_chunk_new(1024),
                      .bias = LINE_BIAS,
                      .uses_tsc = flags & FLAG_TSC};
    g_autoptr(GHashTable) loads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) line_tables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    while (cursor_left(&rest) && !dump->damaged) {
        size_t offset = (size_t)(rest.at - bytes);
        if (!read_record(&(Parser){dump, loads, line_tables}, &rest))
            dump->damaged = offset;
    }
    /* Nothing says whether a runtime adds the bias, but one that does has no line below it. */
    array_each (Line, line, dump->lines)
        if (line->offset < LINE_BIAS)
            dump->bias = 0;
    number_generations(dump->code);
    return dump;
}

JitDump *jitdump_ref(JitDump *dump)
{
    return g_atomic_rc_box_acquire(dump);
}

static void jitdump_clear(void *data)
{
    JitDump *dump = data;
    g_array_unref(dump->code);
    g_array_unref(dump->lines);
    g_string_chunk_free(dump->scripts);
    g_bytes_unref(dump->file);
}

void jitdump_unref(JitDump *dump)
{
    g_atomic_rc_box_release_full(dump, jitdump_clear);
}

int jitdump_line_at(const JitDump *dump, const JitCode *code, uint64_t address, const char **file)
{
    unsigned low = code->first_line, after = low + code->line_count;
    while (low < after) {
        unsigned middle = low + (after - low) / 2;
        if (array_at(dump->lines, Line, middle)->offset <= address - code->start + dump->bias)
            low = middle + 1;
        else
            after = middle;
    }
    const Line *line = low > code->first_line ? array_at(dump->lines, Line, low - 1) : NULL;
    *file = line ? line->file : NULL;
    return line ? line->number : 0;
}
