#include "core/jobs/compare/evidence.h"

#include "core/match/fingerprint.h"
#include "core/profile/symbolize.h"

#include <math.h>

static const double HOT_SHARE = 0.005;

/*
 * An unmatched function with less of the time is ignored: the other run may just not have sampled
 * its library.
 */
static const double LEAST_UNMATCHED_SHARE = 0.03;

enum {
    FEWEST_UNMATCHED_SAMPLES = 5
};

const char *cause_name(Cause cause)
{
    return (const char *[]){NULL, "unknown", "none", "layout", "code", "work", "data"}[cause];
}

static bool has_other_instructions(const FunctionChange *function)
{
    const Version *version = change_latest(function);
    return function->change == CHANGE_UNKNOWN
               ? version->code && change_share(function) >= LEAST_UNMATCHED_SHARE &&
                     version->samples >= FEWEST_UNMATCHED_SAMPLES
               : function->change >= CHANGE_CHANGED && change_share(function) >= HOT_SHARE;
}

static bool differs(Verdict verdict)
{
    return verdict >= VERDICT_FASTER;
}

static void add_moved_loop(CodeEvidence *evidence, HotCode *hot, const FunctionChange *function,
                           const LoopPair *loop, int better)
{
    const Version *version = &function->versions[1];
    MovedLoop moved = {function, loop, better, NULL};
    if (better >= 0) {
        uint64_t shift = (uint64_t)loop->offsets[better] - loop->offsets[1];
        moved.pin =
            cure_moving(version->location.module, version->code,
                        (unsigned)((version->code->start + shift) % LINE_BYTES), NULL, false);
        cure_read_source(moved.pin);
        g_ptr_array_add(hot->cures, moved.pin);
    }
    g_array_append_val(evidence->loops, moved);
}

static int hottest_first(const void *left, const void *right)
{
    return COMPARE(((const MovedLoop *)right)->loop->share, ((const MovedLoop *)left)->loop->share);
}

/* Finds the data that moved, for two functions that have the same instructions. */
static void find_moved_data(CodeEvidence *evidence, Module *const modules[2],
                            const Code *const codes[2])
{
    g_autoptr(GArray) before = fingerprint_instructions(codes[0]),
                      after = fingerprint_instructions(codes[1]);
    for (unsigned i = 0; i < MIN(before->len, after->len); i++) {
        uint64_t old = code_data_address(codes[0], g_array_index(before, unsigned, i)),
                 new = code_data_address(codes[1], g_array_index(after, unsigned, i));
        if (!old || !new || (old - new) % LINE_BYTES == 0)
            continue;
        const Segment *segment = image_segment_at(modules[1]->image, new);
        const Symbol *object = image_object_at(modules[1]->image, new);
        uint64_t within = object ? new - object->start : 0;
        /* Nameless constants and the GOT move with nearly every edit, and seldom matter. */
        bool is_dull = object ? object->end - object->start <= sizeof(uint64_t)
                              : !segment->writable || image_relocation_at(modules[1]->image, new);
        array_each (MovedData, known, evidence->data)
            is_dull |= location_equal(&known->location, &(Location){modules[1], new - within});
        if (!is_dull)
            array_push(evidence->data, MovedData, {modules[1], new - within},
                       object ? object->name : NULL,
                       {(old - within) % LINE_BYTES, (new - within) % LINE_BYTES});
    }
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(*(void *const *)left, *(void *const *)right);
}

/* Looks for changes in cold callers, which decide how much work and what data hot code gets. */
static void examine_callers(CodeEvidence *evidence, const Changes *changes, const ModulePair *pair)
{
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    array_each (FunctionChange, function, changes->functions)
        if (function->versions[0].location.module == pair->modules[0] &&
            function->versions[1].location.module == pair->modules[1] &&
            change_share(function) >= HOT_SHARE)
            g_hash_table_add(entries, KEY(function->versions[1].location.address));
    if (!g_hash_table_size(entries) || matching_is_of_one_file(pair->matching))
        return;
    matching_add_callers(pair->matching, 1, entries);
    guint count;
    g_autofree void **sorted = g_hash_table_get_keys_as_array(entries, &count);
    qsort(sorted, count, sizeof(*sorted), by_address);
    for (unsigned i = 0; i < count; i++) {
        uint64_t entry = GPOINTER_TO_SIZE(sorted[i]);
        const Symbol *earlier = matching_counterpart(pair->matching, 1, entry);
        const Code *codes[2] = {earlier ? module_code_at(pair->modules[0], earlier->start) : NULL,
                                module_code_at(pair->modules[1], entry)};
        g_autofree char *before = codes[0] ? fingerprint_of(pair->modules[0], codes[0]) : NULL,
                        *after = codes[1] ? fingerprint_of(pair->modules[1], codes[1]) : NULL;
        if (g_strcmp0(before, after) != 0)
            array_push(evidence->changed_callers, Location, pair->modules[1], entry);
        else if (before)
            find_moved_data(evidence, pair->modules, codes);
    }
}

static bool have_same_arguments(const HotCode *hot)
{
    const Program *a = &hot->references[0].program, *b = &hot->references[1].program;
    return g_strv_equal((const char *const *)a->words + 1, (const char *const *)b->words + 1) &&
           (!a->server ||
            g_strv_equal((const char *const *)a->server + 1, (const char *const *)b->server + 1));
}

static void conclude(CodeEvidence *evidence, Cause cause, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
static void conclude(CodeEvidence *evidence, Cause cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    evidence->cause = cause;
    evidence->reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

static void explain_same_instructions(CodeEvidence *evidence, const HotCode *hot,
                                      const Sizes *sizes)
{
    static const char opening[] = "Both run the same hot instructions";
    array_each (ModulePair, pair, hot->changes->module_pairs)
        examine_callers(evidence, hot->changes, pair);
    const UnmovedFunction *stuck = NULL;
    array_each (UnmovedFunction, unmoved, hot->unmoved)
        if (!stuck && unmoved_matters(unmoved) && change_share(unmoved->function) >= HOT_SHARE)
            stuck = unmoved;
    if (evidence->changed_callers->len)
        conclude(evidence, CAUSE_WORK, "%s, but %s, which leads to them, has changed.", opening,
                 symbolize_names(*array_at(evidence->changed_callers, Location, 0)).name);
    else if (!have_same_arguments(hot))
        conclude(evidence, CAUSE_WORK, "%s, but the commands' arguments differ.", opening);
    else if (differs(sizes->layout_verdict) &&
             fabs(log(sizes->layout.speedup)) > 4 * fabs(log(sizes->code.speedup)))
        conclude(evidence, CAUSE_LAYOUT, "%s, and little differs when both are placed alike.",
                 opening);
    else if (evidence->data->len)
        conclude(evidence, CAUSE_DATA,
                 "%s, but their data has moved within its 64-byte lines. Data was not moved to "
                 "test that; align it in both builds, and compare again.",
                 opening);
    else if (stuck)
        conclude(evidence, CAUSE_UNKNOWN, "%s, but %s could not be moved: %s.", opening,
                 symbolize_names(change_latest(stuck->function)->location).name, stuck->reason);
    else
        conclude(evidence, CAUSE_UNKNOWN,
                 "%s, yet differ at every alignment. The values of their data, the heap, the "
                 "environment or the kernel's work may be why.",
                 opening);
}

static void explain(CodeEvidence *evidence, const HotCode *hot, const Sizes *sizes)
{
    if (differs(sizes->code_verdict) && !evidence->changed->len)
        explain_same_instructions(evidence, hot, sizes);
    else if (differs(sizes->code_verdict))
        conclude(evidence, CAUSE_CODE, "The two differ when both are placed alike.%s",
                 differs(sizes->layout_verdict) ? " Their code's alignment matters too." : "");
    else if (differs(sizes->layout_verdict))
        conclude(evidence, CAUSE_LAYOUT,
                 "No difference shows when both are placed alike: it is the luck of where the "
                 "code lies.");
    else if (sizes->code_verdict == VERDICT_NO_DIFFERENCE)
        conclude(evidence, CAUSE_NONE, "No difference was shown, in code or in layout.");
    else
        conclude(evidence, CAUSE_UNKNOWN,
                 sizes->code.doubt
                     ? "The figures cannot show that the two agree, for the reason below."
                     : "The runs are too noisy to tell whether the code differs; a larger "
                       "--budget helps.");
}

void evidence_gather(CodeEvidence *evidence, HotCode *hot, const Sizes *sizes)
{
    *evidence = (CodeEvidence){.changed = g_ptr_array_new(),
                               .loops = array_new(MovedLoop),
                               .data = array_new(MovedData),
                               .changed_callers = array_new(Location)};
    int better = sizes && differs(sizes->layout_verdict) ? sizes->layout.speedup > 1 : -1;
    for (unsigned i = 0; hot->changes && i < hot->changes->functions->len; i++) {
        FunctionChange *function = array_at(hot->changes->functions, FunctionChange, i);
        if (has_other_instructions(function))
            g_ptr_array_add(evidence->changed, function);
        array_each (LoopPair, loop, function->loops)
            if (loop->offsets[0] != loop->offsets[1])
                add_moved_loop(evidence, hot, function, loop, better);
    }
    g_array_sort(evidence->loops, hottest_first);
    if (sizes && hot->changes)
        explain(evidence, hot, sizes);
    else
        conclude(evidence, CAUSE_UNKNOWN, "%s", hot->obstacle);
}

void evidence_clear(CodeEvidence *evidence)
{
    g_clear_pointer(&evidence->changed, g_ptr_array_unref);
    g_clear_pointer(&evidence->loops, g_array_unref);
    g_clear_pointer(&evidence->data, g_array_unref);
    g_clear_pointer(&evidence->changed_callers, g_array_unref);
    g_free(evidence->reason);
}
