/* Stubs, each charged to the call sites that reached it. */
#include "core/binary/elf/relocations.h"
#include "core/profile/branches.h"
#include "core/study/rows/callers.h"
#include "core/study/steps.h"

/* While rows are gathered, `rank` and `unattributed` hold time. */
static StubRow *row_for(Study *study, Module *module, const Stub *stub)
{
    GArray *rows = study->lists[LIST_STUBS];
    array_each (StubRow, row, rows)
        if (row->row.location.module == module && row->stub.kind == stub->kind &&
            (row->stub.start == stub->start || stub->kind == STUB_LAZY_BINDING))
            return row;
    StubRow row = {
        .row = row_at(module, stub->start, 0, 0), .stub = *stub, .callers = array_new(CallerRow)};
    if (stub->kind != STUB_LAZY_BINDING)
        row.target = module_keep(module, symbol_demangle(stub->target));
    g_array_append_val(rows, row);
    return array_at(rows, StubRow, rows->len - 1);
}

static void charge(StubRow *stub, const Caller *caller, double time)
{
    array_each (CallerRow, row, stub->callers)
        if (row->row.location.module == caller->site.module &&
            row->row.location.address == caller->site.address) {
            row->row.rank += time;
            row->inferred |= caller->inferred;
            return;
        }
    array_push(stub->callers, CallerRow,
               .row = row_at(caller->site.module, caller->site.address, 0, time),
               .via = caller->via, .inferred = caller->inferred, .loop_share = NAN, .calls = NAN);
}

static void charge_callers(Study *study)
{
    table_each (CallerSample, seen, study->profile->caller_samples) {
        Caller caller;
        if (!caller_verify(seen, &caller))
            continue;
        StubRow *sampled = row_for(study, seen->stub_module, seen->stub);
        sampled->row.rank -= seen->time;
        sampled->unattributed -= seen->time;
        StubRow *charged = row_for(study, seen->stub_module, caller.stub);
        charged->row.rank += seen->time;
        charge(charged, &caller, seen->time);
    }
}

/* The slot of the GOT that an instruction calls or jumps through, or NULL. */
static const Relocation *got_slot_of(const Code *code, const Insn *insn)
{
    const Relocation *slot = insn->relative_at && insn_is_indirect(insn)
                                 ? image_relocation_at(code->image, insn->target)
                                 : NULL;
    return slot && slot->type == R_X86_64_GLOB_DAT ? slot : NULL;
}

bool code_has_got_calls(const Code *code)
{
    array_each (Insn, insn, code->insns)
        if (got_slot_of(code, insn))
            return true;
    return false;
}

/* Calls through the GOT in blocks that were sampled. Their only time is the call's own. */
static void add_got_calls(Study *study, Module *module, const Code *code)
{
    array_each (Insn, insn, code->insns) {
        const Relocation *slot = got_slot_of(code, insn);
        const Block *block = code_block(code, insn->block);
        if (!slot || !(module_time_in(module, code, block->first, block->last) > 0 ||
                       (module->left && branch_site_find(module, insn->address))))
            continue;
        double time = module_tally(module, insn->address, insn_end(insn)).time;
        StubRow *row =
            row_for(study, module,
                    &(Stub){.start = slot->address, .kind = STUB_GOT_CALL, .target = slot->symbol});
        row->row.rank += time;
        charge(row,
               &(Caller){.site = {module, insn->address},
                         .via = insn_is_call(insn) ? VIA_CALL : VIA_TAIL_CALL},
               time);
    }
}

/* Every call to a stub was counted at its site, whether or not a sample shows it. */
static void add_counted_calls(Study *study, Module *module)
{
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    table_each (BranchSite, branch, module->branches) {
        const Insn *insn = &branch->insn;
        const Stub *stub = branch->is_counted && branch->taken && insn_is_direct(insn)
                               ? stubs_at(module->stubs, insn->target)
                               : NULL;
        if (!stub || stub == stubs_at(module->stubs, insn->address))
            continue;
        GArray *all = study->lists[LIST_STUBS];
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(rows, stub));
        if (!number) {
            const StubRow *row = row_for(study, module, stub);
            number = (size_t)(row - array_at(all, StubRow, 0)) + 1;
            g_hash_table_insert(rows, (void *)stub, KEY(number));
        }
        charge(array_at(all, StubRow, number - 1),
               &(Caller){.site = {module, insn->address},
                         .via = insn_is_call(insn) ? VIA_CALL : VIA_TAIL_CALL},
               0);
    }
}

static int busiest_first(const void *left, const void *right)
{
    const CallerRow *a = left, *b = right;
    return a->row.rank == b->row.rank && (a->calls > b->calls || a->calls < b->calls)
               ? COMPARE(b->calls, a->calls)
               : row_order(a, b);
}

static double stub_time_from(const Study *study, const Module *module, const Code *code, int loop)
{
    double time = 0;
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        array_each (CallerRow, caller, stub->callers) {
            int index = caller->row.location.module == module
                            ? code_index_at(code, caller->row.location.address)
                            : -1;
            if (index >= 0 && stub->stub.kind != STUB_GOT_CALL &&
                code_loop_within(code, code_loop_of(code, (unsigned)index), loop))
                time += caller->row.rank;
        }
    return time;
}

static void place_in_loop(const Study *study, CallerRow *caller)
{
    Module *module = caller->row.location.module;
    const Code *code = module_code_at(module, caller->row.location.address);
    int index = code ? code_index_at(code, caller->row.location.address) : -1,
        loop = index < 0 ? -1 : code_loop_of(code, (unsigned)index);
    caller->in_loop = loop >= 0;
    if (loop < 0)
        return;
    double own = loop_tally(module, code, loop).time;
    caller->loop_address = code_insn(code, code_loop(code, loop)->first)->address;
    caller->loop_share = !(caller->row.rank > 0)
                             ? (own > 0 ? 0 : NAN)
                             : caller->row.rank / (own + stub_time_from(study, module, code, loop));
}

static bool is_wanted(const Study *study, const StubRow *stub)
{
    array_each (CallerRow, caller, stub->callers)
        if (study_covers_module(study, caller->row.location.module) &&
            study_covers(study, caller->row.location))
            return true;
    return study_covers_module(study, stub->row.location.module) && !study->scope.symbol;
}

static void finish_rows(Study *study)
{
    GArray *rows = study->lists[LIST_STUBS];
    double all = study->profile->total.time;
    study->stub_share = 0 / all;
    array_each (StubRow, stub, rows) {
        stub->row.share = stub->row.rank / all;
        stub->unattributed /= all;
        if (stub->stub.kind != STUB_GOT_CALL && is_wanted(study, stub)) {
            study->stub_share += stub->row.share;
            study->stub_shares[stub->stub.kind] += stub->row.share;
        }
        stub->row.is_minor = !(stub->row.share >= HOT_SHARE);
        array_each (CallerRow, caller, stub->callers) {
            caller->row.share = caller->row.rank / all;
            place_in_loop(study, caller);
            const BranchSite *branch =
                branch_site_find(caller->row.location.module, caller->row.location.address);
            caller->calls = branch && branch->is_counted && caller->via != VIA_INDIRECT_CALL
                                ? (double)branch->taken
                                : NAN;
        }
        g_array_sort(stub->callers, busiest_first);
    }
    for (unsigned i = rows->len; i-- > 0;) {
        const StubRow *stub = array_at(rows, StubRow, i);
        if (!(stub->row.rank > 0 || stub->callers->len) || !is_wanted(study, stub))
            g_array_remove_index_fast(rows, i);
    }
}

void study_add_stubs(Study *study)
{
    if (!study->profile->total.samples && !study->counting.has_counts)
        return;
    pointers_each (Module, module, study->profile->modules)
        array_each (Site, site, module->sites)
            if (site->stub && site->tally.samples) {
                StubRow *row = row_for(study, module, site->stub);
                row->row.rank += site->tally.time;
                row->unattributed += site->tally.time;
            }
    charge_callers(study);
    pointers_each (Module, module, study->profile->modules)
        if (module->left)
            add_counted_calls(study, module);
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS]) {
        Location entry = function->row.location;
        const Symbol *symbol =
            function->has_got_calls ? module_function_at(entry.module, entry.address) : NULL;
        g_autoptr(Code) code = symbol ? code_decode(entry.module->image, symbol) : NULL;
        if (code)
            add_got_calls(study, entry.module, code);
    }
    finish_rows(study);
}
