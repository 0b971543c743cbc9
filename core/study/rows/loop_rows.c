#include "core/profile/branches.h"
#include "core/profile/runs.h"
#include "core/study/steps.h"

enum {
    FEWEST_EXITS = 5
};

/* A conditional branch that can leave a loop. */
typedef struct {
    const BranchSite *branch;
    bool leaves_when_taken, in_inner_loop;
    uint64_t times_left;
} Exit;

/* NULL if the loop has a way out that a branch profile cannot count. */
static GArray *find_exits(const ModelledFunction *function, int loop)
{
    const Code *code = function->code;
    g_autoptr(GArray) exits = array_new(Exit);
    for (unsigned i = code_insn(code, code_loop(code, loop)->first)->block;
         i <= code_insn(code, code_loop(code, loop)->last)->block; i++) {
        const Block *block = code_block(code, i);
        const Insn *last = code_insn(code, block->last);
        if (!code_loop_within(code, block->loop, loop))
            continue;
        if (last->kind == INSN_INDIRECT_JUMP)
            return NULL;
        bool taken_stays =
            last->target_index >= 0 &&
            code_loop_within(code, code_loop_of(code, (unsigned)last->target_index), loop);
        if (last->kind != INSN_CONDITIONAL ||
            (taken_stays && code_loop_within(code, code_block(code, i + 1)->loop, loop)))
            continue;
        const BranchSite *branch = branch_site_find(function->module, last->address);
        array_push(exits, Exit, branch, !taken_stays, block->loop != loop,
                   !branch       ? 0
                   : taken_stays ? branch->not_taken
                                 : branch->taken);
    }
    return g_steal_pointer(&exits);
}

/* Hardware samples all branches alike, so their counts compare: iterations over exits. */
static double trips_from_counts(const GArray *exits)
{
    uint64_t iterations = 0, left = 0;
    array_each (Exit, exit, exits) {
        if (exit->branch && !exit->branch->not_taken_known)
            return NAN;
        left += exit->times_left;
        if (exit->branch && !exit->in_inner_loop)
            iterations = MAX(iterations, exit->branch->taken + exit->branch->not_taken);
    }
    return left >= FEWEST_EXITS && iterations >= left ? (double)iterations / (double)left : NAN;
}

/*
 * Bursts on different branches do not compare, and one that starts outside a loop sees its first
 * trips most. So only whole runs count, and only if one exit is used and they cover most hits.
 */
static double trips_from_bursts(const GArray *exits)
{
    const Exit *used = NULL;
    array_each (Exit, exit, exits) {
        if (!exit->branch || isnan(branch_taken_rate(exit->branch)) ||
            (exit->times_left && (used || exit->in_inner_loop)))
            return NAN;
        used = exit->times_left ? exit : used;
    }
    if (!used)
        return NAN;
    const BranchSite *branch = used->branch;
    uint64_t runs = branch->gaps[used->leaves_when_taken],
             hits = branch->gap_hits[used->leaves_when_taken];
    return runs >= FEWEST_EXITS && 4 * hits >= branch->taken + branch->not_taken
               ? (double)hits / (double)runs
               : NAN;
}

/*
 * Iterations per entry: each execution of the header is an iteration, and each edge from outside an
 * entry.
 */
static double trips_from_flow(const ModelledFunction *function, int loop, const GArray *flow)
{
    const Code *code = function->code;
    unsigned header = code_loop(code, loop)->header;
    if (header >= code_block_count(code))
        return NAN;
    double trips = (double)function->executions[code_block(code, header)->first], entries = trips;
    array_each (FlowEdge, edge, flow) {
        bool from_within = code_loop_within(code, code_block(code, edge->from)->loop, loop);
        if (edge->to == header && from_within)
            entries -= (double)edge->count;
        else if (edge->to != header && !from_within &&
                 code_loop_within(code, code_block(code, edge->to)->loop, loop))
            entries += (double)edge->count;
    }
    return entries > 0 ? MAX(trips / entries, 1) : NAN;
}

/* Returns whether any of it ran. */
static bool simulate_loop(const Study *study, const ModelledFunction *function, int loop,
                          Simulated *sum)
{
    const Code *code = function->code;
    bool ran = false;
    for (unsigned i = code_insn(code, code_loop(code, loop)->first)->block;
         function->executions && i <= code_insn(code, code_loop(code, loop)->last)->block; i++) {
        const Block *block = code_block(code, i);
        if (!function->executions[block->first] || !code_loop_within(code, block->loop, loop))
            continue;
        Simulated part = simulation_sum(study->simulation, function->module,
                                        code_insn(code, block->first)->address,
                                        insn_end(code_insn(code, block->last)));
        simulated_add(sum, &part);
        ran = true;
    }
    return ran;
}

static void add_branch_figures(const ModelledFunction *function, int loop, const GArray *flow,
                               LoopRow *row)
{
    g_autoptr(GArray) exits = flow ? NULL : find_exits(function, loop);
    if (flow) {
        row->trip_count = trips_from_flow(function, loop, flow);
        row->trip_basis = BASIS_COUNTED;
    }
    if (exits)
        array_each (Exit, exit, exits)
            if (exit->branch && exit->branch->bursts)
                row->trip_basis = BASIS_TRACED;
    if (exits)
        row->trip_count =
            row->trip_basis == BASIS_TRACED ? trips_from_bursts(exits) : trips_from_counts(exits);
    const Trip *trip = heat_trip(function->code, function->heat, loop);
    if (trip->weight > 0 && code_loop(function->code, loop)->is_innermost &&
        !code_loop(function->code, loop)->has_call && row->delivery.samples >= FEW_SAMPLES / 2)
        row->iteration_cycles = trip->cycles;
    const Insn *latch = code_insn(function->code, code_loop(function->code, loop)->last);
    const BranchSite *branch = branch_site_find(function->module, latch->address);
    if (branch && branch->iterations >= FEWEST_OUTCOMES)
        row->iteration_cycles = (double)branch->iteration_cycles / (double)branch->iterations;
}

void loops_add(const Study *study, const ModelledFunction *function, GArray *loops)
{
    const Code *code = function->code;
    g_autoptr(GArray) flow =
        function->executions ? function_flow(function->module, code, function->executions) : NULL;
    for (int i = 0; i < (int)code->loops->len; i++) {
        const Loop *loop = code_loop(code, i);
        Tally tally = loop_tally(function->module, code, i);
        double share = profile_share(study->profile, tally.time);
        bool has_no_profile = study->scope.has_no_profile;
        Simulated simulated = {0};
        if (!simulate_loop(study, function, i, &simulated) && !has_no_profile && !tally.samples)
            continue;
        uint64_t start = code_insn(code, loop->first)->address,
                 end = insn_end(code_insn(code, loop->last));
        LoopRow row = {
            .row = {{function->module, start},
                    share,
                    has_no_profile ? loop->depth : fmax(share, 0),
                    has_no_profile || !(share >= HOT_SHARE)},
            .delivery = delivery_of(study, &tally, modelled_mite_share(function, i),
                                    modelled_most_ways(function, i)),
            .end = end,
            .depth = loop->depth,
            .lines = (unsigned)((end - 1) / LINE_BYTES - start / LINE_BYTES + 1),
            .trip_count = NAN,
            .iteration_cycles = NAN,
            .trip_basis = BASIS_MEASURED,
        };
        add_branch_figures(function, i, flow, &row);
        if (profile_has_only_counts(study->profile))
            row_rank_by_counts(study, &row.row, counted_instructions(function, i));
        row_add_simulated(study, &row.row, &row.delivery, simulated);
        g_array_append_val(loops, row);
    }
}
