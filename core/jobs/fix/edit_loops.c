/*
 * Pads before loops in C, C++ and Rust. Each is a multiple of 16 bytes, so that the compiler's own
 * alignment keeps it.
 */
#include "core/base/text.h"
#include "core/jobs/fix/edits.h"

enum {
    MOST_LINES_BACK =
        4 /* a `do` or `loop` has no code, so it lies before its first line that has */
};

/* A statement must not come between an `if`, a label or a pragma and what it governs. */
static bool follows_statement(const SourceFile *file, unsigned line)
{
    while (line-- > 0)
        if (!text_matches("^\\s*($|//|/?\\*)", file->lines[line]))
            return text_matches("[;{}]\\s*(//.*|/\\*.*\\*/\\s*)?$|^\\s*#\\s*endif",
                                file->lines[line]);
    return false;
}

static int find_statement(const SourceFile *file, const Cure *cure, const Pad *pad)
{
    if (g_strcmp0(pad->file, cure->source.file) != 0 || (unsigned)pad->line > file->line_count)
        return -1;
    for (int line = pad->line - 1; line >= MAX(pad->line - MOST_LINES_BACK, cure->source.line);
         line--)
        if (text_matches("^\\s*('\\w+:\\s*)?(for|while|do|loop)\\b(?!.*\\\\\\s*$)",
                         file->lines[line]))
            return follows_statement(file, (unsigned)line) ? line : -1;
    return -1;
}

bool loop_pads_fit(const SourceFile *file, const Cure *cure, GError **error)
{
    array_each (Pad, pad, cure->pads)
        if (find_statement(file, cure, pad) < 0)
            return fail(error, "%s:%d has no loop statement before which %u bytes of nops can go",
                        file->name, pad->line, pad->bytes);
    return true;
}

/* Only a rebuild shows whether the compiler kept the code around the statement as it was. */
static void ask_for_check(Change *change)
{
    GString *text = g_string_new(change->advice);
    g_string_append_printf(text,
                           "%sn asm statement can change the code around it, so check where "
                           "'uopscope annotate' shows the hot loops after the rebuild, and change "
                           "its count by 16 if need be. Modulo 64 they belong at",
                           text->len ? ". A" : "a");
    array_each (PinnedLoop, loop, change->cure->source.loops)
        g_string_append_printf(
            text, "%s %u",
            loop->index == array_at(change->cure->source.loops, PinnedLoop, 0)->index ? "" : " and",
            loop->offset);
    g_free(change->advice);
    change->advice = g_string_free(text, FALSE);
}

void edit_loop_pads(SourceFile *file, Change *change)
{
    const Cure *cure = change->cure;
    if (cure->pads->len && cure->source.loops->len)
        ask_for_check(change);
    array_each (Pad, pad, cure->pads) {
        unsigned line = (unsigned)find_statement(file, cure, pad);
        const char *start = source_line_start(file, line);
        g_autofree char *indent = g_strndup(start, strspn(start, " \t"));
        GString *text = g_string_new(NULL);
        if (cure_is_in_rust(cure))
            g_string_printf(text,
                            "%s#[cfg(target_arch = \"x86_64\")] // Shifts the loop (uopscope).\n"
                            "%sunsafe { core::arch::asm!(\".nops %u\", options(nomem, nostack, "
                            "preserves_flags)) };\n",
                            indent, indent, pad->bytes);
        else
            g_string_printf(text,
                            "#if defined(__x86_64__) && defined(__GNUC__)\n"
                            "%s__asm__ volatile(\".nops %u\"); /* Shifts the loop (uopscope). */\n"
                            "#endif\n",
                            indent, pad->bytes);
        g_string_replace(text, "\n", source_newline(file, start), 0);
        source_splice(file, start, start, g_string_free(text, FALSE));
    }
}
