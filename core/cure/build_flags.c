#include "core/cure/build_flags.h"

static const struct {
    BuildFlag flag;
    const char *text;
} spellings[] = {
    {FLAG_SYMBOLIC_FUNCTIONS, "-Wl,-Bsymbolic-functions"},
    {FLAG_NO_PLT, "-fno-plt"},
    {FLAG_KEEP_COMPUTED_GOTOS, "-fno-gcse -fno-crossjumping"},
    {FLAG_INITIAL_EXEC_TLS, "-ftls-model=initial-exec"},
    {FLAG_BIND_NOW, "-Wl,-z,now"},
    {FLAG_ALIGN_LOOPS, "-falign-loops=64"},
    {FLAG_PAD_JUMPS, "-Wa,-mbranches-within-32B-boundaries"},
};

const char *build_flags_text(BuildFlags flags)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (flags & spellings[i].flag)
            g_string_append_printf(text, "%s%s", text->len ? " " : "", spellings[i].text);
    return g_intern_string(text->str);
}

BuildFlags build_flags_parse(const char *text)
{
    for (BuildFlags flags = 1; flags < FLAGS_END; flags++)
        if (g_str_equal(text, build_flags_text(flags)))
            return flags;
    return 0;
}

BuildFlags build_flags_avoiding(HazardKind kind)
{
    return kind == HAZARD_LOOP_STRADDLE ? FLAG_ALIGN_LOOPS
           : kind == HAZARD_JCC_ERRATUM ? FLAG_PAD_JUMPS
                                        : 0;
}
