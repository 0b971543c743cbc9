/* Indirect branches: their targets, and which cure for them would pay. */
#include "core/binary/decode/jump_tables.h"
#include "core/profile/branches.h"
#include "core/profile/symbolize.h"
#include "core/study/steps.h"

/*
 * Hit rates of an inline cache, as measured in docs/results.md: it never won below the first, and
 * always did from the second on.
 */
static const double BREAK_EVEN = 0.3, GOOD_HIT_RATE = 0.95;

/* The part of a site's calls that may lack a target or class before figures on them are withheld.
 */
static const double MOST_MISSING = 0.02;

static const double DOMINANT = 0.8, LEAST_ADVISED_SHARE = 0.01;

enum {
    FEW_TARGETS = 4,
    LONGEST_HANDLER = 200, /* instructions */
};

static bool has_classes(const Dispatch *dispatch)
{
    return !dispatch->classless && dispatch->with_class &&
           (double)dispatch->with_class >= (1 - MOST_MISSING) * (double)dispatch->hits;
}

static void add_caches(const Dispatch *dispatch, DispatchRow *row)
{
    CacheKey key = isnan(row->classes) ? KEY_TARGET : KEY_CLASS;
    const char *name = key == KEY_CLASS ? "class" : "target";
    /*
     * Counts have no order, so counted calls are replayed from the traces, which are only a sample.
     */
    Basis basis = row->basis != BASIS_COUNTED ? row->basis
                  : dispatch->hits            ? BASIS_TRACED
                                              : BASIS_SIMULATED;
    for (unsigned size = 0; size < CACHE_SIZES; size++) {
        CacheRow best = {.entries = 1U << size, .key = name, .hit_rate = -1, .basis = basis};
        for (unsigned shift = 0; shift < CACHE_SHIFTS; shift++) {
            const CacheScore *score = &dispatch->scores[key][size][shift];
            double rate =
                score->probes >= FEWEST_OUTCOMES ? (double)score->hits / (double)score->probes : -1;
            if (rate > best.hit_rate + 0.002) {
                best.hit_rate = rate;
                best.shift = LOWEST_SHIFT + shift;
            }
        }
        if (best.hit_rate < 0)
            return;
        best.index =
            size ? module_keep(row->row.location.module,
                               g_strdup_printf("(%s >> %u) %% %u", name, best.shift, best.entries))
                 : "0";
        best.would_lose = best.hit_rate < BREAK_EVEN;
        g_array_append_val(row->caches, best);
    }
}

static char *cache_advice(const DispatchRow *row)
{
    if (isnan(row->classes))
        return g_strdup("A cache of methods is keyed by class, and classes may share a method. "
                        "Record with --calls to see the classes.");
    const CacheRow *best = NULL;
    array_each (CacheRow, cache, row->caches)
        if (!best || (best->hit_rate < GOOD_HIT_RATE && cache->hit_rate > best->hit_rate + 0.01))
            best = cache;
    if (!best)
        return NULL;
    if (best->would_lose)
        return g_strdup_printf("A cache would lose: the best of these hits only %.0f%%. Group the "
                               "objects by class instead.",
                               100 * best->hit_rate);
    if (best->hit_rate < GOOD_HIT_RATE)
        return g_strdup_printf("A cache may win or lose: the best of these hits %.0f%%. Group the "
                               "objects by class first.",
                               100 * best->hit_rate);
    if (best->entries == 1)
        return g_strdup_printf("Hoist the method pointer, and look it up again when the class "
                               "changes; %.0f%% of the calls would reuse it. It goes stale if the "
                               "method is replaced.",
                               100 * best->hit_rate);
    return g_strdup_printf("Cache the method in %u entries indexed by %s, which would hit %.0f%%. "
                           "Entries go stale if a method is replaced, and a new link may need "
                           "another index.",
                           best->entries, best->index, 100 * best->hit_rate);
}

static char *call_advice(const DispatchRow *row)
{
    double top = array_at(row->targets, TargetRow, 0)->row.rank;
    if (top == 1)
        return g_strdup("Hoist the pointer, or guard a direct call that can be inlined. Keep the "
                        "indirect call for other inputs.");
    if (top >= DOMINANT)
        return g_strdup_printf("Guard a direct call to the first target (%.0f%% of calls); the "
                               "others then pay one more compare.",
                               100 * top);
    const CacheRow *last = row->caches->len ? array_at(row->caches, CacheRow, 0) : NULL;
    if (last && last->hit_rate >= GOOD_HIT_RATE)
        return g_strdup("The calls already come in runs. Testing the target once for each run "
                        "would let the loop call it directly.");
    return g_strdup("No target dominates. Group the calls by target if their order is free; a "
                    "cache helps only if finding the pointer takes more than a load or two.");
}

/* All zero unless the jump is an interpreter's. */
typedef struct {
    unsigned cases, jumps;
} Interpreter;

static bool leads_back(const Code *code, uint64_t target, unsigned jump)
{
    int at = code_index_at(code, target);
    for (int steps = 0; at >= 0 && (unsigned)at != jump && steps < LONGEST_HANDLER; steps++) {
        const Insn *insn = code_insn(code, (unsigned)at);
        at = insn->kind == INSN_JUMP    ? code_index_at(code, insn->target)
             : insn_falls_through(insn) ? code_index_at(code, insn_end(insn))
                                        : -1;
    }
    return at == (int)jump;
}

/*
 * Recognises an interpreter from its observed targets, for when no jump table is found: it may be
 * on the stack, or each case may load its successor before a shared jump.
 */
static Interpreter interpreter_seen(const Code *code, unsigned jump, const DispatchRow *row)
{
    Interpreter found = {0};
    array_each (TargetRow, target, row->targets)
        found.cases += target->row.location.module == row->row.location.module &&
                       leads_back(code, target->row.location.address, jump);
    array_each (Insn, insn, code->insns)
        found.jumps += insn->kind == INSN_INDIRECT_JUMP && !insn->relative_at;
    return found.cases > FEW_TARGETS ? found : (Interpreter){0};
}

static Interpreter interpreter_by_table(const Code *code, const JumpTable *own)
{
    Interpreter found = {.cases = own->targets->len};
    array_each (JumpTable, table, code->tables)
        found.jumps += table->address == own->address;
    /* A lone jump outside any loop is an ordinary switch. */
    return found.cases > FEW_TARGETS && (found.jumps > 1 || code_loop_of(code, own->jump) >= 0)
               ? found
               : (Interpreter){0};
}

static Interpreter interpreter_at(const Code *code, unsigned jump, const DispatchRow *row)
{
    const JumpTable *own = code_table_of(code, jump);
    return own ? interpreter_by_table(code, own) : interpreter_seen(code, jump, row);
}

/*
 * Whether the cases have their own jumps. Two do not count: a merged jump often has a twin for the
 * first opcode.
 */
static bool is_threaded(Interpreter loop)
{
    return loop.jumps > 2 && loop.jumps * FEW_TARGETS > loop.cases;
}

bool study_has_merged_dispatch(const Study *study, Module *module)
{
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS]) {
        const Code *code =
            function->row.location.module == module && function->row.share >= LEAST_ADVISED_SHARE
                ? module_code_at(module, function->row.location.address)
                : NULL;
        if (!code)
            continue;
        array_each (JumpTable, table, code->tables) {
            Interpreter loop = interpreter_by_table(code, table);
            if (loop.jumps && !is_threaded(loop))
                return true;
        }
    }
    return false;
}

/* Compilers merge the jumps of a threaded interpreter, which leaves the predictor fewer histories.
 */
static void classify_jump(const Code *code, unsigned index, double kinds, DispatchRow *row)
{
    Interpreter loop = interpreter_at(code, index, row);
    row->kind = is_threaded(loop) ? "threaded-dispatch" : "indirect-jump";
    if (!loop.jumps || is_threaded(loop) || kinds <= FEW_TARGETS)
        return;
    row->kind = "merged-dispatch";
    row->is_merged = true;
    row->advice = module_keep(
        row->row.location.module,
        g_strdup_printf(
            "%u cases dispatch through %u jump%s. Computed gotos give each its own at "
            "-O2, if gcc is kept from merging them with -fno-gcse -fno-crossjumping. Recent "
            "predictors do well on a shared jump, so time the change.",
            loop.cases, loop.jumps, plural(loop.jumps)));
}

static void classify(const Code *code, unsigned index, const Dispatch *dispatch, SiteRole role,
                     DispatchRow *row)
{
    double kinds = role == SITE_LOOKUP ? row->classes : g_hash_table_size(dispatch->targets);
    bool is_known = kinds > 0 && !(row->unresolved > MOST_MISSING);
    if (is_known) {
        row->has_one_target = kinds == 1;
        row->shape = kinds == 1 ? "one" : kinds <= FEW_TARGETS ? "few" : "many";
        add_caches(dispatch, row);
    }
    if (role != SITE_PLAIN) {
        row->kind = role == SITE_LOOKUP ? "method-lookup" : "message-send";
        row->advice = module_keep(row->row.location.module, cache_advice(row));
    } else if (row->is_call) {
        row->kind = isnan(row->classes) ? "indirect-call" : "virtual-call";
        row->advice = is_known ? module_keep(row->row.location.module, call_advice(row)) : NULL;
    } else {
        classify_jump(code, index, kinds, row);
    }
    if (row->unresolved > MOST_MISSING)
        row->advice = row->basis == BASIS_COUNTED
                          ? NULL
                          : "The targets lie in memory; record with --calls to read them.";
}

static bool has_targets(Module *module, const Insn *insn)
{
    const BranchSite *branch = branch_site_find(module, insn->address);
    return branch && branch->dispatch && branch->dispatch->observations;
}

/* The time in the site's block and in the stubs that return there. Its sites divide a block. */
static double share_of(const Profile *profile, Module *module, const Code *code, unsigned index)
{
    const Block *block = code_block(code, code_insn(code, index)->block);
    uint64_t start = code_insn(code, block->first)->address,
             end = insn_end(code_insn(code, block->last));
    for (unsigned i = block->first; i <= block->last; i++) {
        if (i == index || !has_targets(module, code_insn(code, i)))
            continue;
        if (i < index)
            start = insn_end(code_insn(code, i));
        else
            end = insn_end(code_insn(code, index));
    }
    double time = module_tally(module, start, end).time;
    table_each (CallerSample, seen, profile->caller_samples) {
        uint64_t call = seen->location.address - (seen->kind != CALLER_FROM_BRANCH);
        if (seen->location.module == module && seen->kind != CALLER_FROM_FRAME && call >= start &&
            call < end)
            time += seen->time;
    }
    return profile_share(profile, time);
}

static bool is_got_call(Module *module, const Insn *insn)
{
    const Relocation *slot = insn->relative_at && insn->kind != INSN_CALL
                                 ? image_relocation_at(module->image, insn->target)
                                 : NULL;
    return slot && stub_is_got_slot(slot);
}

/* With GNU's runtime the next call is the send, which shows the targets as well as the classes. */
static bool is_told_by_send(Module *module, const Code *code, unsigned index)
{
    unsigned last = code_block(code, code_insn(code, index)->block)->last, next = index + 1;
    while (next < last && !insn_is_branch(code_insn(code, next)))
        next++;
    const BranchSite *send =
        next <= last ? branch_site_find(module, code_insn(code, next)->address) : NULL;
    return send && send->dispatch && send->dispatch->role == SITE_SEND &&
           (send->bursts >= FEWEST_BURSTS || send->is_counted);
}

static void add_targets(const Dispatch *dispatch, DispatchRow *row)
{
    table_each (DispatchTarget, target, dispatch->targets)
        array_push(row->targets, TargetRow,
                   row_at(target->location.module, target->location.address, NAN,
                          (double)target->count / row->observations));
    g_array_sort(row->targets, row_order);
    /* A jump to the start of another function is a tail call. */
    const Location *top =
        row->targets->len ? &array_at(row->targets, TargetRow, 0)->row.location : NULL;
    row->is_call |= top && top->address == symbolize(*top)->function_start;
}

static void add_row(Study *study, Module *module, const BranchSite *branch)
{
    const Dispatch *dispatch = branch->dispatch;
    const Code *code = module_code_at(module, branch->address);
    int found = code ? code_index_at(code, branch->address) : -1;
    /* A look-up's own jump serves all its callers at once. */
    if (found < 0 || stubs_at(module->stubs, branch->address))
        return;
    unsigned index = (unsigned)found;
    SiteRole role = dispatch_role((Location){module, branch->address});
    uint64_t observations =
        role == SITE_LOOKUP ? dispatch->with_class : dispatch->observations + dispatch->unresolved;
    /* A call through the GOT has one target by construction, and is listed with the stubs. */
    if (observations < (branch->is_counted ? 1 : FEWEST_OUTCOMES) ||
        (role == SITE_LOOKUP ? is_told_by_send(module, code, index)
                             : is_got_call(module, &branch->insn)))
        return;
    bool is_rough =
        !branch->is_counted && observations <= dispatch->hits && branch->bursts < FEWEST_BURSTS;
    double share = share_of(study->profile, module, code, index);
    DispatchRow row = {
        .row = row_at(module, branch->address, share, isnan(share) ? (double)observations : share),
        .observations = (double)observations,
        .bursts = branch->bursts ? (double)branch->bursts : NAN,
        .unresolved =
            role == SITE_LOOKUP ? NAN : (double)dispatch->unresolved / (double)observations,
        .targets = array_new(TargetRow),
        .caches = array_new(CacheRow),
        .is_call = insn_is_call(&branch->insn),
        .basis = branch_basis(branch),
    };
    row.row.is_minor = is_rough;
    if (role != SITE_LOOKUP)
        add_targets(dispatch, &row);
    row.classes = row.is_call && has_classes(dispatch)
                      ? (double)g_hash_table_size(dispatch->target_by_class)
                      : NAN;
    classify(code, index, dispatch, role, &row);
    row.row.is_minor |=
        branch->is_counted &&
        (double)observations < HOT_SHARE / 50 * (double)study->profile->instructions &&
        !(share >= HOT_SHARE);
    /* A merged jump may be a block of its own, while its misses are charged to the cases. */
    if (row.is_merged)
        share = profile_share(study->profile, module_tally(module, code->start, code->end).time);
    if (is_rough || share < LEAST_ADVISED_SHARE)
        row.advice = NULL;
    g_array_append_val(study->lists[LIST_DISPATCH], row);
}

void study_add_dispatch(Study *study, Module *module)
{
    table_each (BranchSite, branch, module->branches)
        if (branch->dispatch && study_covers(study, (Location){module, branch->address}))
            add_row(study, module, branch);
}
