/* The comment that a patch leaves beside what it adds. */
#include "core/jobs/fix/edits.h"

#define OPENING "Starting at \\d+ modulo 64[^/]*\\(uopscope"

char *rationale_for(const Cure *cure, unsigned offset)
{
    if (isnan(cure->speedup))
        return g_strdup_printf(
            "Starting at %u modulo 64 suits the x86 front end (uopscope; modelled, not timed).",
            offset);
    return g_strdup_printf("Starting at %u modulo 64 timed %.2fx as fast on x86 (uopscope).",
                           offset, cure->speedup);
}

char *cure_rationale(const Cure *cure)
{
    g_autofree char *text = rationale_for(cure, cure->offset);
    return g_strdup_printf("/* %s */", text);
}

bool is_rationale(const char *line)
{
    return g_regex_match_simple(OPENING, line, G_REGEX_RAW, 0);
}

bool update_rationale(SourceFile *file, const char *start, const char *end, const Cure *cure)
{
    /* A formatter may have wrapped it since. */
    g_autoptr(GRegex) pattern = g_regex_new("/\\* " OPENING "[^/]*\\*/", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int from, to;
    if (!g_regex_match_full(pattern, start, end - start, 0, 0, &match, NULL) ||
        !g_match_info_fetch_pos(match, 0, &from, &to))
        return false;
    source_splice(file, start + from, start + to, cure_rationale(cure));
    return true;
}
