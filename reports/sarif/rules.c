#include "reports/sarif/rules.h"

static const struct {
    const char *name, *title, *description;
} rules[] = {
    {"dsb-overflow", "Code too dense for the uop cache",
     "A window of code needs more ways of the uop cache than it may have, so it runs from the "
     "legacy decoders."},
    {"same-target-branches", "Two close branches with one target",
     "Two conditional branches of one 16-byte block share a target, which can confuse the "
     "predictor."},
    {"jcc-erratum", "Jump on a 32-byte boundary",
     "On the Skylake family, a jump that crosses or ends on a 32-byte boundary keeps its line out "
     "of the uop cache."},
    {"loop-straddle", "Loop across a 64-byte line",
     "A tight loop touches more 64-byte lines than it needs, which can cost a cycle per "
     "iteration."},
    {"split-fusion", "Compare parted from its branch",
     "A line boundary or a nop keeps a compare and its branch from fusing into one uop."},
    {"lcp-stall", "Length-changing prefix",
     "An instruction with a 16-bit immediate stalls the legacy decoders."},
    {"branch-density", "Crowded branches",
     "More hot branches end close together than the predictor handles at full speed."},
    {"unexplained-dsb-misses", "Unexplained uop cache misses",
     "Many uop cache misses were measured in a window, and no rule accounts for them."},
    {"self-plt", "Library calls itself through its PLT",
     "A shared library reaches its own exported functions through stubs."},
    {"stale-layout", "Timed layout no longer holds",
     "Code whose alignment was chosen by timing has since changed or moved."},
};

json_t *sarif_rules(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        json_array_append_new(
            list, json_pack("{ss s{ss} s{ss} s{ss+}}", "id", rules[i].name, "shortDescription",
                            "text", rules[i].title, "fullDescription", "text", rules[i].description,
                            "help", "text", rules[i].description, " See man uopscope-rules."));
    return list;
}
