#include "core/jobs/diff/changes.h"

#include "core/base/text.h"
#include "core/match/fingerprint.h"
#include "core/profile/symbolize.h"

#include <math.h>

static const double HOT_LOOP_SHARE = 0.005;

/* Two versions of a loop share this much of their operations, and this much of the hotter's time.
 */
static const double LEAST_LIKENESS = 0.7, LEAST_HEAT_RATIO = 0.1;

const char *change_name(Change change)
{
    return (const char *[]){"unknown", "same", "moved", "changed", "added", "removed"}[change];
}

/* For functions with the same instructions: whether each keeps its place in its line. */
static bool lie_alike(const Code *old, const Code *new)
{
    g_autoptr(GArray) before = fingerprint_instructions(old), after = fingerprint_instructions(new);
    for (unsigned i = 0; i < MIN(before->len, after->len); i++)
        if ((code_insn(old, g_array_index(before, unsigned, i))->address -
             code_insn(new, g_array_index(after, unsigned, i))->address) %
            LINE_BYTES)
            return false;
    return true;
}

static double loop_share(const Changes *changes, const Version *version, int side, const Loop *loop)
{
    return profile_share(
        changes->profiles[side],
        module_time_in(version->location.module, version->code, loop->first, loop->last));
}

static void measure_loop(const Changes *changes, const Version *version, int side, int index,
                         LoopPair *pair)
{
    const Code *code = version->code;
    const Loop *loop = code_loop(code, index);
    uint64_t start = code_insn(code, loop->first)->address,
             end = insn_end(code_insn(code, loop->last));
    pair->old_address = pair->location.address;
    pair->location = (Location){version->location.module, start};
    pair->offsets[side] = (unsigned)(start % LINE_BYTES);
    pair->lines[side] = (unsigned)((end - 1) / LINE_BYTES - start / LINE_BYTES + 1);
    pair->bytes = (unsigned)(end - start);
    pair->share = fmax(pair->share, loop_share(changes, version, side, loop));
    pair->is_tight |= code_loop_is_tight(code, index);
}

static int hottest_loop_first(const void *left, const void *right)
{
    return COMPARE(((const LoopPair *)right)->share, ((const LoopPair *)left)->share);
}

/* Blocks are also matched by position, which can pair unrelated loops in a changed function. */
static bool is_same_loop(const Changes *changes, const FunctionChange *function, const int loops[2])
{
    g_autofree int *surplus = g_new0(int, ZYDIS_MNEMONIC_MAX_VALUE + 1);
    double shares[2], operations = 0, unshared = 0;
    for (int side = 0; side < 2; side++) {
        const Version *version = &function->versions[side];
        const Loop *loop = code_loop(version->code, loops[side]);
        shares[side] = loop_share(changes, version, side, loop);
        for (unsigned i = loop->first; i <= loop->last; i++) {
            const Insn *insn = code_insn(version->code, i);
            if (insn->kind != INSN_NOP) {
                surplus[insn->mnemonic] += side ? 1 : -1;
                operations++;
            }
        }
    }
    for (int i = 0; i <= ZYDIS_MNEMONIC_MAX_VALUE; i++)
        unshared += abs(surplus[i]);
    return 1 - unshared / operations >= LEAST_LIKENESS &&
           fmin(shares[0], shares[1]) >= LEAST_HEAT_RATIO * fmax(shares[0], shares[1]);
}

static void pair_loops(const Changes *changes, FunctionChange *function)
{
    const Version *old = &function->versions[0], *new = &function->versions[1];
    if (!(change_share(function) >= HOT_LOOP_SHARE))
        return;
    g_autofree int *blocks =
        match_blocks(old->location.module, old->code, new->location.module, new->code);
    for (int i = 0; i < (int)new->code->loops->len; i++) {
        const Loop *loop = code_loop(new->code, i);
        int block = blocks[loop->header],
            earlier = block < 0 ? -1 : code_block(old->code, (unsigned)block)->loop;
        if (!loop->is_innermost || earlier < 0 || !code_loop(old->code, earlier)->is_innermost ||
            !(function->has_same_operations ||
              is_same_loop(changes, function, (int[]){earlier, i})))
            continue;
        LoopPair pair = {0};
        measure_loop(changes, old, 0, earlier, &pair);
        measure_loop(changes, new, 1, i, &pair);
        if (pair.share >= HOT_LOOP_SHARE)
            g_array_append_val(function->loops, pair);
    }
    g_array_sort(function->loops, hottest_loop_first);
}

static char *describe_move(const FunctionChange *function, const char *opening)
{
    GString *text = g_string_new(opening);
    bool has_loop = false;
    array_each (LoopPair, loop, function->loops) {
        if (!loop_changes_lines(function, loop))
            continue;
        has_loop = true;
        const SourceLocation *source = symbolize(loop->location);
        if (source->file && source->line > 0)
            g_string_append_printf(text, "; the loop at %s:%d", text_basename(source->file),
                                   source->line);
        else
            g_string_append_printf(text, "; the loop at 0x%" PRIx64, loop->location.address);
        if (MIN(loop->lines[0], loop->lines[1]) == 1)
            g_string_append_printf(text, " %s crosses a 64-byte line",
                                   loop->lines[0] == 1 ? "now" : "no longer");
        else
            g_string_append_printf(text, " now touches %u 64-byte lines, not %u", loop->lines[1],
                                   loop->lines[0]);
    }
    uint64_t before = function->versions[0].location.address % LINE_BYTES,
             after = function->versions[1].location.address % LINE_BYTES;
    if (!has_loop && before == after)
        g_string_append(text, ", padded differently");
    else if (!has_loop)
        g_string_append_printf(text, "; the entry moved from %" PRIu64 " to %" PRIu64 " modulo 64",
                               before, after);
    return g_string_free(text, FALSE);
}

static bool differ_only_in_constants(const Version *old, const Version *new)
{
    g_autofree char *before = fingerprint_without_constants(old->location.module, old->code),
                    *after = fingerprint_without_constants(new->location.module, new->code);
    return g_str_equal(before, after);
}

static char *compare_code(const Changes *changes, FunctionChange *function)
{
    const Version *old = &function->versions[0], *new = &function->versions[1];
    if (function->change != CHANGE_UNKNOWN)
        return g_strdup_printf("only in the %s build; the other may have inlined or renamed it",
                               function->change == CHANGE_ADDED ? "new" : "old");
    if (!old->location.module || !new->location.module)
        return g_strdup_printf("nothing that can be read in the %s recording matches it",
                               old->location.module ? "new" : "old");
    if (!old->code || !new->code)
        return g_strdup("its instructions were not compared: it is a stub or has no file");
    g_autofree char *before = fingerprint_of(old->location.module, old->code),
                    *after = fingerprint_of(new->location.module, new->code);
    bool is_same = g_str_equal(before, after);
    function->change = CHANGE_CHANGED;
    function->has_same_operations = is_same || differ_only_in_constants(old, new);
    pair_loops(changes, function);
    if (!function->has_same_operations)
        return g_strdup_printf("different instructions: %.0f before, %.0f now", old->instructions,
                               new->instructions);
    bool has_moved = !lie_alike(old->code, new->code);
    if (is_same)
        function->change = has_moved ? CHANGE_MOVED : CHANGE_SAME;
    const char *what = is_same ? "same instructions" : "same instructions but for constants";
    if (!has_moved)
        return g_strconcat(what, ", at the same offsets in their 64-byte lines", NULL);
    return describe_move(function, what);
}

static int hottest_first(const void *left, const void *right)
{
    return COMPARE(change_share(right), change_share(left));
}

static void function_change_clear(void *data)
{
    FunctionChange *function = data;
    g_free(function->summary);
    g_array_unref(function->loops);
    g_ptr_array_unref(function->only[0]);
    g_ptr_array_unref(function->only[1]);
}

Changes *changes_between(Profile *const profiles[2], GArray *const hot[2])
{
    Changes *changes = g_new(Changes, 1);
    *changes =
        (Changes){{profiles[0], profiles[1]}, array_new(ModulePair), array_new(FunctionChange)};
    changes_find_counterparts(changes, hot);
    g_array_sort(changes->functions, hottest_first);
    g_array_set_clear_func(changes->functions, function_change_clear);
    array_each (FunctionChange, function, changes->functions) {
        function->loops = array_new(LoopPair);
        function->only[0] = g_ptr_array_new();
        function->only[1] = g_ptr_array_new();
        function->summary = compare_code(changes, function);
    }
    return changes;
}

void changes_free(Changes *changes)
{
    if (!changes)
        return;
    array_each (ModulePair, pair, changes->module_pairs)
        matching_free(pair->matching);
    g_array_unref(changes->module_pairs);
    g_array_unref(changes->functions);
    g_free(changes);
}
