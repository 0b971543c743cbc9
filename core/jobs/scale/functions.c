/* Where the time goes at each size. */
#include "core/binary/debug/source.h"
#include "core/jobs/scale/scale.h"

static const double LEAST_SHARE = 0.02, LEAST_RISE = 1.5;

enum {
    FEWEST_SAMPLES = 8,
    FEWEST_FITTED_SIZES = 3
};

/* Compilers name their specialised copies sum.constprop.0, sum.cold and so on. */
static bool is_version_of(const char *name, const char *symbol)
{
    g_autofree char *stem = name ? g_strndup(name, strcspn(name, ".")) : NULL;
    return name && (symbol_matches(name, symbol) || symbol_matches(stem, symbol));
}

static bool lies_in_symbol(Module *module, uint64_t address, const char *symbol)
{
    const Symbol *function = module_function_at(module, address);
    if (function && is_version_of(function->name, symbol))
        return true;
    if (!module->image)
        return false;
    g_autoptr(GArray) frames = image_inlined_at(module->image, address);
    array_each (SourcePosition, frame, frames)
        if (is_version_of(frame->function, symbol))
            return true;
    return false;
}

uint64_t samples_in_symbol(const Profile *profile, const char *symbol)
{
    uint64_t samples = 0;
    pointers_each (Module, module, profile->modules)
        array_each (Site, site, module->sites)
            samples += lies_in_symbol(module, site->address, symbol) ? site->tally.samples : 0;
    return samples;
}

const Code *code_of_symbol(const Profile *profile, const char *symbol, Module **module)
{
    const Code *found = NULL;
    pointers_each (Module, holder, profile->modules)
        if (holder->image)
            array_each (Symbol, function, image_functions(holder->image)) {
                const Code *code = is_version_of(function->name, symbol)
                                       ? module_code_at(holder, function->start)
                                       : NULL;
                /* If any of its versions kept a loop, it cannot be called folded. */
                if (code && (!found || loop_fate_of(code) < loop_fate_of(found))) {
                    found = code;
                    *module = holder;
                }
            }
    return found;
}

static Estimate time_in(const SizeRuns *runs, const Module *like, const Symbol *extent,
                        uint64_t *samples)
{
    *samples = 0;
    pointers_each (Module, module, runs->profile->modules)
        if (g_str_equal(module->path, like->path))
            *samples += module_tally(module, extent->start, extent->end).samples;
    return runs->sampled_runs ? estimate_of_samples(*samples, runs->sampled_runs, runs->period)
                              : NO_ESTIMATE;
}

/* Any two points lie on a line, so a cache that one size outgrows would pass for an exponent. */
static Estimate exponent_of(const Scale *scale, const Estimate *times)
{
    GrowthPoint points[MOST_SIZES];
    for (unsigned i = 0; i < scale->count; i++)
        points[i] = (GrowthPoint){.size = scale->points[i].size, .time = times[i]};
    Growth growth = growth_fit(points, scale->count, FIGURE_OF_FUNCTION);
    return growth_fitted_sizes(&growth) >= FEWEST_FITTED_SIZES && !isnan(growth.exponent.high)
               ? growth.exponent
               : NO_ESTIMATE;
}

static void consider(Scale *scale, Module *module, const Symbol *extent)
{
    unsigned last = scale->count - 1;
    uint64_t samples[MOST_SIZES] = {0};
    Estimate times[MOST_SIZES] = {0};
    GrowingFunction function = {0};
    for (unsigned i = 0; i <= last; i++) {
        times[i] = time_in(&scale->runs[i], module, extent, &samples[i]);
        function.seconds[i] = times[i].value;
    }
    double share = profile_share(scale_largest(scale)->profile,
                                 module_tally(module, extent->start, extent->end).time);
    if (!(share >= LEAST_SHARE && samples[last] >= FEWEST_SAMPLES &&
          times[last].low > times[0].high && times[last].value > LEAST_RISE * times[0].value))
        return;
    function.exponent = exponent_of(scale, times);
    function.row = (Row){{module, NO_ADDRESS}, share, share, false};
    /* Its hottest instruction names the line that matters. */
    uint64_t most = 0;
    array_each (Site, site, module->sites)
        if (module->image && site->address >= extent->start && site->address < extent->end &&
            site->tally.samples > most) {
            most = site->tally.samples;
            function.row.location.address = site->address;
        }
    g_array_append_val(scale->functions, function);
}

void scale_find_growing(Scale *scale)
{
    pointers_each (Module, module, scale_largest(scale)->profile->modules) {
        const Symbol *previous = NULL;
        /* Generated code lies elsewhere in each run, so it counts as a whole. */
        if (!module->image)
            consider(scale, module, &(Symbol){0, UINT64_MAX, NULL, .is_inferred = false});
        else
            array_each (Site, site, module->sites) {
                const Symbol *function = module_function_at(module, site->address);
                if (function && function != previous)
                    consider(scale, module, previous = function);
            }
    }
    g_array_sort(scale->functions, row_order);
}
