#include "core/jobs/compare/hot_code.h"

#include "core/base/text.h"
#include "core/profile/symbolize.h"
#include "core/recording/reader.h"
#include "core/stats/placements.h"

#include <math.h>

static const double LEAST_SHARE = 0.0002, LEAST_MODULE_SHARE = 0.01;
static const double LEAST_KERNEL_SECONDS = 0.005; /* more than starting a program takes */

enum {
    FEWEST_SAMPLES = 10,
    FEWEST_IN_FUNCTION = 2
};

void hot_code_clear(HotCode *hot)
{
    for (int side = 0; side < 2; side++) {
        reference_clear(&hot->references[side]);
        g_clear_pointer(&hot->moving[side], g_array_unref);
    }
    g_clear_pointer(&hot->cures, g_ptr_array_unref);
    g_clear_pointer(&hot->unmoved, g_array_unref);
    changes_free(hot->changes);
    profile_free(hot->profiles[0]);
    profile_free(hot->profiles[1]);
    g_free(hot->obstacle);
}

void hot_code_refuse(HotCode *hot, int side, const char *reason)
{
    if (!hot->obstacle)
        hot->obstacle = g_strdup_printf("The code of %c cannot be moved: %s.", 'A' + side, reason);
}

/* Generated code that cannot be read counts as one function for each module. */
static GArray *sampled_functions(const Profile *profile, const Harness *harness)
{
    GArray *hot = array_new(Version);
    pointers_each (Module, module, profile->modules) {
        uint64_t covered = 0;
        if (module->kind == MODULE_ANONYMOUS && !module->image && module->samples) {
            Version whole = version_at(profile, module, 0, NO_ADDRESS);
            whole.location.address = NO_ADDRESS;
            g_array_append_val(hot, whole);
            continue;
        }
        array_each (Site, site, module->sites) {
            const Symbol *symbol =
                site->address >= covered ? module_function_at(module, site->address) : NULL;
            if (!symbol)
                continue;
            covered = symbol->end;
            Tally tally = module_tally(module, symbol->start, symbol->end);
            if (tally.samples < FEWEST_IN_FUNCTION ||
                profile_share(profile, tally.time) < LEAST_SHARE ||
                harness_owns(harness, symbolize_names((Location){module, symbol->start}).symbol))
                continue;
            Version version = version_at(profile, module, symbol->start, symbol->end);
            g_array_append_val(hot, version);
        }
    }
    return hot;
}

static const char *why_unsampled(const Profile *profile)
{
    const RecordingHeader *header = ((Recording *)profile->recordings->pdata[0])->header;
    return profile->total.samples >= FEWEST_SAMPLES ? NULL
           : header->kernel_seconds > LEAST_KERNEL_SECONDS
               ? "nearly all its CPU time is in the kernel"
               : "its own code runs too briefly for the hot part to be found; give it more work";
}

static const FunctionChange *change_of(const HotCode *hot, const MovingFunction *function)
{
    return array_at(hot->changes->functions, FunctionChange, function->rank);
}

/*
 * Leaves a function unmoved in both builds, since moving has a small cost that one side must not
 * pay alone.
 */
static void leave(HotCode *hot, int side, unsigned rank, const char *reason)
{
    array_push(hot->unmoved, UnmovedFunction,
               array_at(hot->changes->functions, FunctionChange, rank), side, g_strdup(reason));
    for (int each = 0; each < 2; each++)
        for (unsigned i = hot->moving[each]->len; i-- > 0;)
            if (array_at(hot->moving[each], MovingFunction, i)->rank == rank)
                g_array_remove_index(hot->moving[each], i);
}

static void choose_functions(HotCode *hot)
{
    for (unsigned rank = 0; rank < hot->changes->functions->len; rank++) {
        const FunctionChange *function = array_at(hot->changes->functions, FunctionChange, rank);
        const LoopPair *loop = function->loops->len ? array_at(function->loops, LoopPair, 0) : NULL;
        double module_share = 0;
        for (int side = 0; side < 2; side++) {
            const Module *module = function->versions[side].location.module;
            module_share =
                fmax(module_share, module ? profile_share(hot->profiles[side], module->time) : 0);
        }
        for (int side = 0; side < 2 && module_share >= LEAST_MODULE_SHARE; side++) {
            const Version *version = &function->versions[side];
            const Module *module = version->location.module;
            if (module && (!version->code || module->kind != MODULE_FILE || *module->path != '/')) {
                leave(hot, side, rank, "it lies in no file that can be copied");
                break;
            }
            if (module)
                array_push(hot->moving[side], MovingFunction, version, rank,
                           !loop  ? version->code->start
                           : side ? loop->location.address
                                  : loop->old_address);
        }
    }
}

static void unmoved_clear(void *unmoved)
{
    g_free(((UnmovedFunction *)unmoved)->reason);
}

bool hot_code_find(HotCode *hot, Bench *bench, const Program programs[2], GError **error)
{
    *hot = (HotCode){.moving = {array_new(MovingFunction), array_new(MovingFunction)},
                     .unmoved = array_new(UnmovedFunction),
                     .cures = cures_new(),
                     .phase = g_random_int() % PLACEMENTS};
    g_array_set_clear_func(hot->unmoved, unmoved_clear);
    for (int side = 0; side < 2 && !hot->obstacle; side++) {
        g_autoptr(GError) cause = NULL;
        if (reference_establish(&hot->references[side], bench, programs[side], &hot->profiles[side],
                                &cause)) {
            program_name_modules(&programs[side], hot->profiles[side]);
            if (why_unsampled(hot->profiles[side]))
                hot_code_refuse(hot, side, why_unsampled(hot->profiles[side]));
        } else if (bench->state.interrupted) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        } else { /* a machine that cannot sample can still time the two as built */
            hot_code_refuse(hot, side, cause->message);
        }
    }
    if (hot->obstacle)
        return true;
    g_autoptr(GArray) before = sampled_functions(hot->profiles[0], bench->results.harness),
                      after = sampled_functions(hot->profiles[1], bench->results.harness);
    hot->changes = changes_between(hot->profiles, (GArray *[]){before, after});
    choose_functions(hot);
    return true;
}

/* Each function visits every offset, in an order of its own, so they do not move in step. */
unsigned hot_code_offset(const HotCode *hot, const MovingFunction *function, unsigned index)
{
    unsigned salt = function->rank * 2654435761U >> 16, stride = 1 + 2 * salt;
    uint64_t anchor_offset = placement_position(index) * stride + salt / PLACEMENTS + hot->phase;
    return (unsigned)((anchor_offset - (function->anchor - function->version->code->start)) %
                      LINE_BYTES);
}

static Variant *variant_moving(HotCode *hot, int side, unsigned index, const Module *only)
{
    unsigned first = hot->cures->len;
    array_each (MovingFunction, function, hot->moving[side]) {
        Module *module = function->version->location.module;
        if (!only || module == only)
            g_ptr_array_add(hot->cures,
                            cure_moving(module, function->version->code,
                                        hot_code_offset(hot, function, index), NULL, false));
    }
    return variant_new(&hot->references[side], (Cure **)hot->cures->pdata + first,
                       hot->cures->len - first);
}

Variant *hot_code_placement(HotCode *hot, int side, unsigned index)
{
    return variant_moving(hot, side, index, NULL);
}

/* An address of NO_ADDRESS stands for all of the module. */
static void leave_at(HotCode *hot, int side, Location entry, const char *reason)
{
    for (unsigned i = hot->moving[side]->len; i-- > 0;) {
        const MovingFunction *function = array_at(hot->moving[side], MovingFunction, i);
        const Location *own = &function->version->location;
        if (own->module == entry.module &&
            (entry.address == NO_ADDRESS || entry.address == own->address))
            leave(hot, side, function->rank, reason);
    }
}

static void leave_refused(HotCode *hot, int side, const Variant *variant)
{
    array_each (LeftAlone, left, variant->left) {
        g_autofree char *reason = obstacle_phrase(left->obstacle);
        leave_at(hot, side, (Location){variant->culprit, left->entry}, reason);
    }
    if (!variant->left->len)
        leave_at(hot, side, (Location){variant->culprit, NO_ADDRESS}, variant->refusal);
}

/* Tries each module's copy alone, to find those to blame for a run that went wrong. */
static bool leave_misbehaving(HotCode *hot, int side, const Variant *whole, GError **error)
{
    unsigned before = hot->unmoved->len;
    pointers_each (Module, module, hot->profiles[side]->modules) {
        Variant *alone = variant_moving(hot, side, 0, module);
        bool is_all = alone->cures->len == whole->cures->len;
        if (!is_all && !variant_build(alone, error))
            return false;
        variant_discard(alone);
        /* A module with few samples cannot be checked alone, and is unlikely to be at fault. */
        if (is_all || (alone->refusal && module->samples >= UINT64_C(4) * FEWEST_SAMPLES))
            leave_at(hot, side, (Location){module, NO_ADDRESS},
                     is_all ? whole->refusal : alone->refusal);
    }
    if (hot->unmoved->len == before)
        hot_code_refuse(hot, side, whole->refusal);
    return true;
}

double hot_code_share(const HotCode *hot, int side)
{
    double share = 0;
    array_each (MovingFunction, function, hot->moving[side])
        share += function->version->share;
    return share;
}

GPtrArray *hot_code_modules(const HotCode *hot, int side)
{
    GPtrArray *modules = g_ptr_array_new();
    array_each (MovingFunction, function, hot->moving[side])
        if (!g_ptr_array_find(modules, function->version->location.module, NULL))
            g_ptr_array_add(modules, function->version->location.module);
    return modules;
}

/*
 * Refuses to time placements if most of the code that the builds may align differently cannot be
 * moved.
 */
static void check_coverage(HotCode *hot)
{
    const UnmovedFunction *hottest = NULL;
    double staying = 0, moving = 0;
    array_each (UnmovedFunction, unmoved, hot->unmoved) {
        staying += unmoved_matters(unmoved) ? change_share(unmoved->function) : 0;
        if (!hottest || change_share(unmoved->function) > change_share(hottest->function))
            hottest = unmoved;
    }
    for (int side = 0; side < 2; side++) {
        double share = 0;
        array_each (MovingFunction, function, hot->moving[side])
            share += change_share(change_of(hot, function));
        moving = side ? fmin(moving, share) : share;
    }
    if (moving <= staying)
        hot_code_refuse(hot, hottest ? hottest->side : hot->moving[0]->len > 0,
                        hottest ? hottest->reason
                                : "no function of its own holds enough of its time");
}

bool hot_code_check(HotCode *hot, Variant *first[2], GError **error)
{
    /*
     * Writing a copy is cheaper than running it, so all the rewriter's refusals are collected
     * first.
     */
    for (int step = 0; step < 4;) {
        int side = step % 2;
        check_coverage(hot);
        if (hot->obstacle)
            return true;
        Variant *variant = first[side] = hot_code_placement(hot, side, 0);
        if (step < 2)
            variant_write(variant);
        else if (!variant_build(variant, error))
            return false;
        variant_discard(variant);
        if (variant->culprit)
            leave_refused(hot, side, variant);
        else if (variant->refusal && !leave_misbehaving(hot, side, variant, error))
            return false;
        step = variant->refusal ? step - side : step + 1;
    }
    return true;
}
