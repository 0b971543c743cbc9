/*
 * Pads in assembly. Before the entry they are never executed, so they go there if they can. They go
 * before each hot loop where a macro makes the entry, or alignment inside would absorb its shift.
 */
#include "core/base/text.h"
#include "core/jobs/fix/dialect.h"
#include "core/jobs/fix/edits.h"

/* The length of the labels that a line starts with. */
static size_t labels_length(const char *line)
{
    g_autoptr(GRegex) pattern = g_regex_new("^\\s*([\\w.$%]+:\\s*)+", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (g_regex_match(pattern, line, 0, &match))
        g_match_info_fetch_pos(match, 0, NULL, &end);
    return (size_t)end;
}

/* A pad goes before the labels on its instruction, so that jumps to them skip it. */
static unsigned before_labels(const SourceFile *file, const Dialect *dialect, unsigned line)
{
    unsigned first = line;
    for (unsigned i = line; i-- > 0;) {
        size_t labels = labels_length(file->lines[i]);
        if (!text_matches(dialect->idle_line, file->lines[i] + labels))
            break;
        first = labels ? i : first;
    }
    return first;
}

/* The nearest before the first instruction, since a comment or a disabled block may have another.
 */
static int find_entry(const SourceFile *file, const Cure *cure)
{
    g_autofree char *name =
        g_regex_escape_string(cure->source.linkage_name ? cure->source.linkage_name : "?", -1);
    g_autofree char *pattern = g_strdup_printf("^\\s*%s:(?!.*\\\\\\s*$)", name);
    int entry = -1;
    for (int i = 0; (unsigned)i < file->line_count && (entry < 0 || i < cure->source.line); i++)
        if (text_matches(pattern, file->lines[i]))
            entry = i;
    return entry;
}

/* Replaces the lines from `first` up to `end`. */
static void put_lines(SourceFile *file, unsigned first, unsigned end, GString *text)
{
    const char *start = source_line_start(file, first);
    g_string_replace(text, "\n", source_newline(file, start), 0);
    source_splice(file, start, source_line_start(file, end), g_string_free(text, FALSE));
}

/* The lines of an earlier fix are replaced. */
static void place(SourceFile *file, const Cure *cure, unsigned line, unsigned offset)
{
    const Dialect *dialect = dialect_of(cure);
    unsigned end = before_labels(file, dialect, line), first = end;
    while (first && text_matches(dialect->own_line, file->lines[first - 1]))
        first--;
    bool was_placed = first && first < end && is_rationale(file->lines[first - 1]);
    g_autofree char *why = rationale_for(cure, offset);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "\t%s%s%s\n", dialect->comment_start, why, dialect->comment_end);
    dialect->put_offset(text, offset);
    put_lines(file, was_placed ? first - 1 : end, end, text);
}

static bool can_place_entry(const SourceFile *file, const Cure *cure, int entry)
{
    array_each (Pad, pad, cure->pads)
        if (!pad->starts_line || pad->line <= entry || (unsigned)pad->line > file->line_count ||
            g_strcmp0(pad->file, cure->source.file) != 0)
            return false;
    return entry >= 0;
}

static void place_entry(SourceFile *file, const Cure *cure, unsigned entry)
{
    const Dialect *dialect = dialect_of(cure);
    place(file, cure, entry, cure->offset);
    array_each (Pad, pad, cure->pads) {
        unsigned line = before_labels(file, dialect, (unsigned)pad->line - 1);
        GString *text = g_string_new(NULL);
        dialect->put_nops(text, pad->bytes);
        g_string_append_printf(g_string_truncate(text, text->len - 1),
                               "\t%skeeps hot code off a boundary%s%s\n", dialect->comment_start,
                               pad->executed ? "" : "; never executed", dialect->comment_end);
        put_lines(file, line, line, text);
    }
}

/* How many of the loop's lines lie from this definition of its label to the last jump back. */
static unsigned count_lines_within(const SourceFile *file, const PinnedLoop *loop, unsigned first,
                                   const char *definition, const char *use)
{
    unsigned last = first, count = 0;
    for (unsigned i = first + 1;
         i < file->line_count && !text_matches(definition, file->lines[i]) &&
         !text_matches("^\\s*%endmacro", file->lines[i]);
         i++)
        last = text_matches(use, file->lines[i]) ? i : last;
    for (unsigned i = 0; i < G_N_ELEMENTS(loop->lines); i++)
        count += loop->lines[i] > (int)first && loop->lines[i] <= (int)last + 1;
    return count;
}

/* NASM gives an instruction the line in its innermost macro, but keeps the label as a symbol. */
static int find_label(const SourceFile *file, const PinnedLoop *loop)
{
    const char *dot = strrchr(loop->label, '.');
    g_autofree char *name = g_regex_escape_string(dot ? dot + 1 : loop->label, -1),
                    *definition = g_strdup_printf("^\\s*(\\.|%%%%)?%s\\s*(:|$|;)", name),
                    *use = g_strdup_printf("^[^;]*\\s(\\.|%%%%)?%s\\b", name);
    int best = -1;
    for (unsigned i = 0, most = 0; i < file->line_count; i++) {
        unsigned count = strstr(file->lines[i], dot ? dot + 1 : loop->label) &&
                                 text_matches(definition, file->lines[i])
                             ? count_lines_within(file, loop, i, definition, use)
                             : 0;
        best = count > most ? (int)i : best;
        most = MAX(most, count);
    }
    return best;
}

static int find_loop(const SourceFile *file, const Cure *cure, const PinnedLoop *loop)
{
    if (g_strcmp0(loop->file, cure->source.file) != 0)
        return -1;
    if (cure_assembly(cure) == ASSEMBLY_NASM)
        return loop->label ? find_label(file, loop) : -1;
    return loop->starts_line && (unsigned)loop->lines[0] <= file->line_count ? loop->lines[0] - 1
                                                                             : -1;
}

static bool can_place_loops(const SourceFile *file, const Cure *cure)
{
    array_each (PinnedLoop, loop, cure->source.loops)
        if (find_loop(file, cure, loop) < 0)
            return false;
    return cure->source.loops->len;
}

/* Alignment that happens to need no nops does not show in the binary. */
static bool aligns_before_loops(const SourceFile *file, const Cure *cure, int entry)
{
    array_each (PinnedLoop, loop, cure->source.loops)
        for (int line = entry; line < find_loop(file, cure, loop); line++)
            if (text_matches("(?i)^\\s*\\.?(p2|b)?align\\b", file->lines[line]))
                return true;
    return false;
}

bool edit_assembly(SourceFile *file, const Cure *cure, AssemblyEdit *made, GError **error)
{
    if (cure_assembly(cure) == ASSEMBLY_GO &&
        text_matches("go1\\.(\\d|1\\d|20)\\b", cure->source.producer))
        return fail(error, "PCALIGN needs Go 1.21 or later on amd64");
    int entry = cure_assembly(cure) == ASSEMBLY_GO ? -1 : find_entry(file, cure);
    bool has_entry = can_place_entry(file, cure, entry);
    bool absorbs =
        has_entry && (!cure->source.reproducible || aligns_before_loops(file, cure, entry));
    *made = (has_entry && !absorbs) || !can_place_loops(file, cure) ? PAD_AT_ENTRY
            : absorbs                                               ? PADS_PAST_ALIGNMENT
                                                                    : PADS_AT_LOOPS;
    if (*made == PAD_AT_ENTRY && !has_entry)
        return fail(error, "%s has no line at which its nops can go; a macro may hold them",
                    file->name);
    if (*made == PAD_AT_ENTRY)
        place_entry(file, cure, (unsigned)entry);
    else
        array_each (PinnedLoop, loop, cure->source.loops)
            place(file, cure, (unsigned)find_loop(file, cure, loop), loop->offset);
    return true;
}

char *assembly_advice(const Cure *cure)
{
    GString *text = g_string_new(NULL);
    array_each (PinnedLoop, loop, cure->source.loops) {
        g_autofree char *lines = dialect_offset_phrase(dialect_of(cure), loop->offset);
        g_string_append_printf(text, "%s %s before the label of its %u-byte loop",
                               text->len ? ", and" : "Put", lines, loop->bytes);
    }
    if (!text->len) {
        g_autofree char *lines = dialect_offset_phrase(dialect_of(cure), cure->offset);
        g_string_printf(text, "Put %s before it by hand, and any nops where annotate shows them",
                        lines);
    }
    return g_string_free(text, FALSE);
}
