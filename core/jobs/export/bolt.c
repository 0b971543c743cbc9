/*
 * The edges that BOLT's own instrumentation would give. BOLT infers nothing from a profile with
 * branches, so a block that is only fallen into needs its edge too. Returns are left out.
 */
#include "core/binary/decode/jump_tables.h"
#include "core/jobs/export/export.h"
#include "core/profile/branches.h"
#include "core/profile/runs.h"

typedef struct {
    uint64_t from, to; /* either may be NO_ADDRESS */
    uint64_t count, mispredicted;
} Edge;

/* A block that may be entered from elsewhere. */
typedef struct {
    uint64_t address, executions;
} Entrance;

typedef struct {
    Module *module;
    GArray *edges;       /* Edge */
    GArray *entrances;   /* Entrance by address */
    GHashTable *rejoins; /* the addresses that cold parts jump to */
} Flow;

static void add_edge(Flow *flow, uint64_t from, uint64_t to, uint64_t count, uint64_t mispredicted)
{
    if (count)
        array_push(flow->edges, Edge, from, to, count, mispredicted);
}

/* Mispredictions are known for the branch, so its targets share them. */
static void add_targets(Flow *flow, const BranchSite *branch)
{
    uint64_t own = 0;
    double missed = (double)branch->mispredicted / (double)MAX(branch->taken, 1);
    table_each (DispatchTarget, target, branch->dispatch->targets)
        if (target->location.module == flow->module) {
            add_edge(flow, branch->address, target->location.address, target->count,
                     (uint64_t)(missed * (double)target->count));
            own += target->count;
        }
    add_edge(flow, branch->address, NO_ADDRESS, branch->taken - MIN(own, branch->taken), 0);
}

static void add_branch(Flow *flow, const Insn *insn)
{
    const BranchSite *branch = branch_site_find(flow->module, insn->address);
    if (!branch)
        return;
    if (insn_is_direct(insn))
        add_edge(flow, insn->address, insn->target, branch->taken, branch->mispredicted);
    else if (insn_is_indirect(insn) && branch->dispatch)
        add_targets(flow, branch);
    if (insn->kind == INSN_CONDITIONAL)
        add_edge(flow, insn->address, insn_end(insn), branch->not_taken, 0);
}

/* BOLT starts a block wherever a cold part jumps back, whether or not that part ever ran. */
static GHashTable *find_rejoins(const LinkedModule *linked)
{
    GHashTable *rejoins = g_hash_table_new(NULL, NULL);
    array_each (LinkName, name, linked->names->functions) {
        Insn insn;
        for (uint64_t address = strstr(name->name, ".cold") ? name->start : name->end;
             address < name->end &&
             insn_decode(image_bytes_at(linked->module->image, address), address, &insn);
             address += insn.length)
            if (insn_is_direct(&insn))
                g_hash_table_add(rejoins, KEY(insn.target));
    }
    return rejoins;
}

/*
 * Marks where BOLT starts blocks. One edge into the middle of a block would void the whole
 * function's profile.
 */
static bool *find_labels(const Flow *flow, const Code *code)
{
    bool *labelled = g_new0(bool, code->insns->len + 1);
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        labelled[i] |= g_hash_table_contains(flow->rejoins, KEY(insn->address)) != 0;
        if (insn->target_index >= 0)
            labelled[insn->target_index] = true;
    }
    array_each (JumpTable, table, code->tables)
        for (unsigned i = table->entry_count; i-- > 0;) {
            int index = code_index_at(code, jump_table_target(code->image, table, i));
            if (index >= 0)
                labelled[index] = true;
        }
    return labelled;
}

static void add_function(Flow *flow, const Symbol *function)
{
    g_autoptr(Code) code = code_decode(flow->module->image, function);
    g_autofree uint64_t *executions = code ? function_executions(flow->module, code) : NULL;
    if (!executions)
        return;
    g_autofree bool *labelled = find_labels(flow, code);
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        if (!executions[i])
            continue;
        if (insn_is_branch(insn))
            add_branch(flow, insn);
        if (labelled[i + 1] && insn->kind != INSN_CONDITIONAL && insn_falls_through(insn))
            add_edge(flow, insn->address, insn_end(insn), MIN(executions[i], executions[i + 1]), 0);
        /* Branch stacks are cut short, so their edges never add up, except roughly at calls. */
        if (i == 0 || (flow->module->left && !insn_falls_through(insn - 1)))
            array_push(flow->entrances, Entrance, insn->address, executions[i]);
    }
}

/* Adds the entries that no edge accounts for: from another module, the kernel or the unwinder. */
static void add_entries_from_outside(Flow *flow)
{
    array_each (Edge, edge, flow->edges) {
        Entrance *entrance = array_floor(flow->entrances, edge->to);
        if (entrance && entrance->address == edge->to)
            entrance->executions -= MIN(edge->count, entrance->executions);
    }
    array_each (Entrance, entrance, flow->entrances)
        add_edge(flow, NO_ADDRESS, entrance->address, entrance->executions, 0);
}

static BoltPlace place_of(const LinkedModule *linked, uint64_t address)
{
    Module *module = linked->module;
    if (address == NO_ADDRESS)
        return (BoltPlace){0};
    if (stubs_in_plt(module->stubs, address)) {
        const Stub *stub = stubs_at(module->stubs, address);
        g_autofree char *target = stub ? symbol_linkage_name(stub->target) : NULL;
        return (BoltPlace){target ? module_keep(module, g_strconcat(target, "@PLT", NULL)) : NULL,
                           0};
    }
    const LinkName *name = link_names_at(linked->names, address);
    if (!name)
        return (BoltPlace){0};
    return (BoltPlace){name->local_number ? module_keep(module, g_strdup_printf("%s/%u", name->name,
                                                                                name->local_number))
                                          : name->name,
                       address - name->start};
}

static int edge_order(const void *left, const void *right)
{
    const Edge *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

BoltProfile *bolt_profile_new(const ExportRequest *request, GError **error)
{
    LinkedModule linked;
    if (!export_choose_module(request, &linked, error))
        return NULL;
    BoltProfile *bolt = g_new(BoltProfile, 1);
    *bolt = (BoltProfile){linked, array_new(BoltEdge), 0};
    g_autoptr(GArray) edges = array_new(Edge), entrances = array_new(Entrance);
    g_autoptr(GHashTable) rejoins = find_rejoins(&linked);
    Flow flow = {linked.module, edges, entrances, rejoins};
    uint64_t covered = 0;
    array_each (Run, run, linked.module->runs) {
        const Symbol *function =
            run->start >= covered ? module_function_at(linked.module, run->start) : NULL;
        if (function) {
            add_function(&flow, function);
            covered = function->end;
            bolt->functions++;
        }
    }
    add_entries_from_outside(&flow);
    g_array_sort(edges, edge_order);
    array_each (Edge, edge, edges) {
        BoltPlace from = place_of(&linked, edge->from), to = place_of(&linked, edge->to);
        if (from.function || to.function)
            array_push(bolt->edges, BoltEdge, from, to, edge->count, edge->mispredicted);
    }
    return bolt;
}

void bolt_profile_free(BoltProfile *bolt)
{
    if (!bolt)
        return;
    g_array_unref(bolt->edges);
    link_names_free(bolt->linked.names);
    g_free(bolt);
}
