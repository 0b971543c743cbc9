/* Indirect branches: their targets, and which cure for them would pay. */
#include "core/analysis/analysis.h"
#include "core/code/jump_tables.h"
#include "core/profile/branches.h"

/* A miss pays for the check, the look-up and the refill, so a cache must hit more often than not.
 */
static const double BREAK_EVEN = 0.5, GOOD_HIT_RATE = 0.9;

enum {
    FEW_TARGETS = 4,
    INTERPRETER_CASES = 16
};

static bool is_keyed_by_class(const BranchSite *branch)
{
    const Dispatch *dispatch = branch->dispatch;
    return insn_is_call(&branch->insn) && !dispatch->classless && dispatch->with_class &&
           dispatch->with_class >= dispatch->observations;
}

static void add_caches(Report *report, const BranchSite *branch, DispatchRow *row)
{
    CacheKey key = is_keyed_by_class(branch) ? KEY_CLASS : KEY_TARGET;
    const char *name = key == KEY_CLASS ? "class" : "target";
    for (unsigned size = 0; size < CACHE_SIZES; size++) {
        CacheRow best = {.entries = 1U << size, .key = name, .hit_rate = -1};
        for (unsigned shift = 0; shift < CACHE_SHIFTS; shift++) {
            const CacheScore *score = &branch->dispatch->scores[key][size][shift];
            double rate =
                score->probes >= FEWEST_OUTCOMES ? (double)score->hits / (double)score->probes : -1;
            if (rate > best.hit_rate + 0.002) {
                best.hit_rate = rate;
                best.index =
                    report_keep(report, size ? g_strdup_printf("(%s >> %u) %% %u", name,
                                                               LOWEST_SHIFT + shift, best.entries)
                                             : g_strdup("0"));
            }
        }
        best.would_lose = best.hit_rate < BREAK_EVEN;
        if (best.index)
            g_array_append_val(row->caches, best);
    }
}

static char *cache_advice(const DispatchRow *row)
{
    const CacheRow *best = NULL;
    array_each (CacheRow, cache, row->caches)
        if (!best || (best->hit_rate < GOOD_HIT_RATE && cache->hit_rate > best->hit_rate + 0.01))
            best = cache;
    if (!best)
        return NULL;
    if (best->would_lose)
        return g_strdup_printf("A cache would lose: even the best, of %u, hits only %.0f%%. Group "
                               "the objects by class instead.",
                               best->entries, 100 * best->hit_rate);
    if (best->entries == 1 && best->hit_rate > 0.999)
        return g_strdup("One class: hoist the look-up out of the loop, and check the class in it. "
                        "The pointer goes stale if the method is replaced.");
    return g_strdup_printf("A cache of %u entr%s, indexed by %s, would hit %.0f%%. Its entries go "
                           "stale if a method is replaced.",
                           best->entries, best->entries == 1 ? "y" : "ies",
                           best->entries == 1 ? "nothing" : best->index, 100 * best->hit_rate);
}

static char *call_advice(const DispatchRow *row)
{
    double top = row->targets->len ? array_at(row->targets, TargetRow, 0)->row.rank : 0;
    if (top == 1)
        return g_strdup("One target: hoist the pointer, or guard a direct call that can be "
                        "inlined. Keep the indirect call for other inputs.");
    if (top >= 0.8)
        return g_strdup_printf("Guard a direct call to the first target (%.0f%% of calls); the "
                               "others then pay one more compare.",
                               100 * top);
    return g_strdup("No target dominates, and a cache cannot beat one load from a table. Group the "
                    "calls by target if their order is free.");
}

/* Compilers merge the jumps of a threaded interpreter, which leaves the predictor one history. */
static bool is_merged_dispatch(const Code *code, unsigned jump)
{
    g_autoptr(GArray) tables = jump_tables_find(code);
    const JumpTable *own = NULL;
    array_each (JumpTable, table, tables)
        own = table->jump == jump ? table : own;
    if (!own || own->targets->len < INTERPRETER_CASES || code_loop_of(code, jump) < 0)
        return false;
    array_each (JumpTable, table, tables)
        if (table != own && table->address == own->address)
            return false;
    return true;
}

static bool is_lookup_call(Module *module, const Insn *insn)
{
    const Stub *stub = insn->kind == INSN_CALL ? stubs_at(module->stubs, insn->target) : NULL;
    return stub && stub->target && g_str_has_prefix(stub->target, "objc_msg");
}

/* A message is sent by looking its method up and calling the result. */
static bool follows_lookup(Module *module, const Code *code, unsigned index)
{
    for (unsigned i = index; i-- > code_block(code, code_insn(code, index)->block)->first;)
        if (insn_is_call(code_insn(code, i)))
            return is_lookup_call(module, code_insn(code, i));
    return false;
}

static void classify(Report *report, Module *module, const Code *code, unsigned index,
                     const BranchSite *branch, DispatchRow *row)
{
    double kinds = row->targets->len ? g_hash_table_size(branch->dispatch->targets) : row->classes;
    row->shape = kinds == 1 ? "one" : kinds <= FEW_TARGETS ? "few" : "many";
    if (branch->insn.kind == INSN_CALL || follows_lookup(module, code, index)) {
        row->kind = branch->insn.kind == INSN_CALL ? "method-lookup" : "message-send";
        row->advice = report_keep(report, cache_advice(row));
    } else if (branch->insn.kind == INSN_INDIRECT_CALL) {
        row->kind = is_keyed_by_class(branch) ? "virtual-call" : "indirect-call";
        row->advice = report_keep(report, call_advice(row));
    } else if (kinds > FEW_TARGETS && is_merged_dispatch(code, index)) {
        row->kind = "merged-dispatch";
        row->advice = "All cases dispatch through this one jump. Computed gotos give each its own; "
                      "under gcc add -fno-gcse -fno-crossjumping, or they may be merged again.";
    } else {
        row->kind = "indirect-jump";
    }
}

static void add_row(Analysis *analysis, Module *module, const BranchSite *branch)
{
    Report *report = analysis->report;
    const Dispatch *dispatch = branch->dispatch;
    const Code *code = module_code_at(module, branch->address);
    int index = code ? code_index_at(code, branch->address) : -1;
    uint64_t observations = MAX(dispatch->observations, dispatch->with_class);
    /* A call through the GOT has one target by construction, and is listed with the stubs. */
    if (index < 0 || !observations ||
        (branch->insn.relative_at && branch->insn.kind != INSN_CALL &&
         !image_object_at(module->image, branch->insn.target)))
        return;
    if (observations < FEWEST_OUTCOMES || (branch->bursts && branch->bursts < FEWEST_BURSTS)) {
        report->omitted[LIST_DISPATCH]++;
        return;
    }
    const Block *block = code_block(code, code_insn(code, (unsigned)index)->block);
    double share = profile_share(analysis->profile,
                                 module_tally(module, code_insn(code, block->first)->address,
                                              insn_end(code_insn(code, block->last)))
                                     .samples);
    DispatchRow row = {
        .row =
            row_at(module, branch->address, share, branch->bursts ? share : (double)observations),
        .observations = (double)observations,
        .bursts = branch->bursts ? (double)branch->bursts : NAN,
        .classes =
            is_keyed_by_class(branch) ? (double)g_hash_table_size(dispatch->target_by_class) : NAN,
        .targets = report_keep_array(report, array_new(TargetRow)),
        .caches = report_keep_array(report, array_new(CacheRow)),
        .is_call = insn_is_call(&branch->insn),
        .basis = branch->bursts ? BASIS_TRACED : BASIS_MEASURED,
    };
    table_each (DispatchTarget, target, dispatch->targets)
        array_push(row.targets, TargetRow,
                   row_at(target->location.module, target->location.address, NAN,
                          (double)target->count / (double)dispatch->observations));
    report_trim(report, row.targets, analysis->most_rows);
    add_caches(report, branch, &row);
    classify(report, module, code, (unsigned)index, branch, &row);
    g_array_append_val(report->lists[LIST_DISPATCH], row);
}

void analysis_add_dispatch(Analysis *analysis, Module *module)
{
    table_each (BranchSite, branch, module->branches)
        if (branch->dispatch && analysis_wants_address(analysis, module, branch->address))
            add_row(analysis, module, branch);
}
