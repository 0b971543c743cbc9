/* Puts a verdict into words, with what the profile and the code show. */
#include "core/base/text.h"
#include "core/jobs/scale/scale.h"
#include "core/profile/symbolize.h"

static const char ADVICE[] =
    "Make the work depend on data, not only on a counter: read an array that is filled at run "
    "time, and use the result. If production code folds the same way, this is its true cost.";

enum {
    MOST_INSTRUCTIONS = 32
};

#define say(scale, ...) g_string_append_printf((scale)->explanation, __VA_ARGS__)

static void say_where(Scale *scale, Location location, const char *file, int line)
{
    say(scale, "%s", symbolize(location)->name);
    if (file && line > 0)
        say(scale, " at %s:%d", text_basename(file), line);
}

static void say_suspect(Scale *scale, const Suspect *suspect)
{
    static const char *const findings[] = {
        [FATE_EMPTY_LOOP] = "the loop remains, but its body is empty: it only counts",
        [FATE_NO_LOOP] = "no loop is left",
        [FATE_CLOSED_FORM] = "no loop is left: a formula (a closed form) gives its result",
        [FATE_CONSTANT] = "no loop is left: it returns a constant that the compiler worked out",
        [FATE_DELETED] = "no loop is left: it computes no result, so the loop was deleted",
    };
    say(scale, " In ");
    say_where(scale, suspect->location, suspect->file, suspect->line);
    say(scale, " %s%s.", findings[suspect->fate],
        suspect->has_source_loop || suspect->fate == FATE_EMPTY_LOOP
            ? ""
            : " (judged from its code alone; no loop was found in its source)");
}

/* A pattern such as '([0-9.]+) ns' ends with its unit. A rate is judged as the size over it. */
char *scale_metric_unit(const Scale *scale)
{
    if (scale->kind != FIGURE_OF_HARNESS)
        return NULL;
    const Harness *harness = scale->method.harness;
    g_autoptr(GRegex) ending =
        g_regex_new("\\)(?: |\\\\s)?[*+?]?(\\pL[\\pL/]*)(?:\\$|\\\\b)?$", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const char *pattern = scale->request->metric;
    g_autofree char *unit =
        harness ? g_strdup(harness->unit)
        : pattern && g_utf8_validate(pattern, -1, NULL) && g_regex_match(ending, pattern, 0, &match)
            ? g_match_info_fetch(match, 1)
            : NULL;
    if (harness ? harness->higher_is_better : scale->request->is_rate)
        return unit ? g_strdup_printf("n / (%s)", unit) : g_strdup("n / rate");
    return g_steal_pointer(&unit);
}

/* --symbol and --metric exclude each other. */
static bool may_add_symbol(const Scale *scale)
{
    return !scale->request->symbol && !scale->request->metric;
}

static void explain_flat(Scale *scale, Module *executable)
{
    const GrowthPoint *first = scale->points, *last = first + scale->count - 1;
    double rise = last->time.value / first->time.value - 1;
    if (last->time.low > first->time.high && isfinite(rise) && rise >= 0.01)
        say(scale, "The time grows by only %.0f%%", 100 * rise);
    else
        say(scale, "The time does not grow");
    say(scale, " from n = %.0f to n = %.0f.", first->size, last->size);
    Module *module = NULL;
    const char *symbol = scale->request->symbol;
    const Code *code =
        symbol ? code_of_symbol(scale_largest(scale)->profile, symbol, &module) : NULL;
    if (code && loop_fate_of(code) != FATE_LOOP)
        g_array_append_vals(scale->suspects, (Suspect[]){suspect_of(module, code)}, 1);
    else if (!symbol && executable)
        suspects_from_main(executable, scale->suspects);
    array_each (Suspect, suspect, scale->suspects)
        say_suspect(scale, suspect);
    if (!scale->suspects->len)
        say(scale, " %s%s. Check that the command uses {n}.",
            symbol ? "The function still has a loop, but its work does not depend on the size"
                   : "No function with a removed loop was found: it may be inlined, stripped or "
                     "in a library",
            may_add_symbol(scale) ? ", and --symbol NAME examines one" : "");
    scale->advice = ADVICE;
}

static void explain_linear(Scale *scale)
{
    const GrowthPoint *last = &scale->points[scale->count - 1];
    say(scale, "The time grows in proportion to the size; n log n would look the same.");
    unsigned jumps = 0;
    for (const GrowthPoint *point = scale->points + 1; point <= last; point++)
        if (!isnan(point->jump))
            say(scale, "%s %.1fx from %.0f to %.0f",
                jumps++ ? ", and" : " The time per element jumps", point->jump, point[-1].size,
                point->size);
    if (jumps)
        say(scale, ", as it does when the data outgrows a cache.");
    if (!isnan(last->jump))
        say(scale, " A larger size would show whether it levels off again.");
}

/* An empty loop grows like any other, so it is looked for where the time is. */
static void find_empty_loops(Scale *scale)
{
    array_each (GrowingFunction, function, scale->functions) {
        Location hottest = function->row.location;
        const SourceLocation *source = symbolize(hottest);
        const Code *code = module_code_at(hottest.module, hottest.address);
        int index = code ? code_index_over(code, hottest.address) : -1;
        int loop = index < 0 ? -1 : code_loop_of(code, (unsigned)index);
        if (loop < 0 || !loop_is_empty(code, loop))
            continue;
        Suspect suspect = {hottest, source->file, source->line, code, FATE_EMPTY_LOOP, false};
        g_array_append_val(scale->suspects, suspect);
        say_suspect(scale, &suspect);
        warn(scale->warnings, "empty-loop",
             "The loop that grows in %s has an empty body, so this times only its counter.",
             source->name);
        scale->advice = ADVICE;
    }
}

static void say_growing(Scale *scale)
{
    if (scale->request->symbol || !scale->functions->len)
        return;
    say(scale, " The hottest function whose time grows is ");
    Location hottest = array_at(scale->functions, GrowingFunction, 0)->row.location;
    say_where(scale, hottest, symbolize(hottest)->file, symbolize(hottest)->line);
    say(scale, "%s.",
        may_add_symbol(scale)
            ? "; if that is only set-up, --symbol NAME judges another function alone"
            : "");
}

GPtrArray *scale_listing(const Suspect *suspect)
{
    const Code *code = suspect->code;
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    int loop = code_loop_of(code, (unsigned)code_index_over(code, suspect->location.address));
    unsigned first = loop < 0 ? 0 : code_loop(code, loop)->first,
             last = loop < 0 ? code->insns->len - 1 : code_loop(code, loop)->last;
    for (unsigned i = first; i <= last && last - first < MOST_INSTRUCTIONS; i++) {
        const Insn *insn = code_insn(code, i);
        g_autofree char *text = insn_text(code_bytes_of(code, i), insn->address);
        if (insn->kind != INSN_NOP)
            g_ptr_array_add(lines, g_strdup_printf("0x%" PRIx64 "  %s", insn->address, text));
    }
    return lines;
}

void scale_explain(Scale *scale, Module *executable)
{
    switch (scale->growth.verdict) {
    case GROWTH_FLAT:
        explain_flat(scale, executable);
        return;
    case GROWTH_SUBLINEAR:
        say(scale, "The time grows, but more slowly than the size.");
        break;
    case GROWTH_LINEAR:
        explain_linear(scale);
        break;
    case GROWTH_SUPERLINEAR:
        say(scale, "The time per element keeps rising, by more than caches explain.");
        break;
    default:
        say(scale, "%s", scale->growth.doubt);
    }
    if (growth_fitted_sizes(&scale->growth) == 2)
        say(scale, " Two sizes cannot show that one exponent holds throughout; add %s.",
            scale->count == 2 ? "a third" : "larger ones, which stand clear of start-up");
    find_empty_loops(scale);
    say_growing(scale);
}
