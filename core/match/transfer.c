/*
 * Matched blocks keep their counts, and the flow between them is sent through the new blocks by the
 * shortest way.
 */
#include "core/match/transfer.h"

#include "core/base/parallel.h"
#include "core/binary/elf/relocations.h"
#include "core/profile/branches.h"
#include "core/profile/runs.h"

enum {
    MOST_ROUTES = 8,   /* from one block */
    MOST_VISITED = 200 /* in the search for one */
};

typedef struct {
    const Symbol *symbols[2];
    GArray *runs, *targets;
    GArray *calls;           /* CountedTarget: sites in the new build, with targets in the old */
    double counted, matched; /* instructions that the old build executed */
} Job;

/* One of the new function's blocks. */
typedef struct {
    uint64_t executions;
    uint64_t unsent, unreceived; /* outgoing and incoming counts that no new edge carries yet */
    bool is_matched;
    unsigned search, parent; /* the last search that reached it, and from where */
} Node;

typedef struct {
    const Code *code;
    Node *nodes;
    GHashTable *edges; /* counts, by both blocks' numbers */
    unsigned searches;
} Flow;

static uint64_t edge_count(const Flow *flow, unsigned from, unsigned to)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(flow->edges, KEY((uint64_t)from << 32 | to)));
}

static void add_to_edge(const Flow *flow, unsigned from, unsigned to, uint64_t count)
{
    g_hash_table_insert(flow->edges, KEY((uint64_t)from << 32 | to),
                        KEY(edge_count(flow, from, to) + count));
}

static const Insn *last_of(const Code *code, unsigned block)
{
    return code_insn(code, code_block(code, block)->last);
}

static bool may_lead_to(const Code *code, unsigned from, unsigned to)
{
    bool leads = last_of(code, from)->kind == INSN_INDIRECT_JUMP;
    for (unsigned i = 0; i < code_block(code, from)->edge_count && !leads; i++)
        leads = code_successor(code, code_block(code, from), i) == to;
    return leads;
}

/*
 * The nearest block that still lacks some of its count; or else the nearest new way out of the
 * function; or -1. A matched block's count is known, so no route passes through one that ran.
 */
static int find_route(Flow *flow, unsigned from)
{
    unsigned waiting[MOST_VISITED] = {from}, count = 1;
    int way_out = -1;
    flow->searches++;
    for (unsigned next = 0; next < count; next++)
        for (unsigned i = 0; i < code_block(flow->code, waiting[next])->edge_count; i++) {
            unsigned to = code_successor(flow->code, code_block(flow->code, waiting[next]), i);
            Node *node = &flow->nodes[to];
            if (node->search == flow->searches || (to == from && !node->unreceived))
                continue;
            node->search = flow->searches;
            node->parent = waiting[next];
            if (node->unreceived)
                return (int)to;
            if (way_out < 0 && !node->is_matched && !code_block(flow->code, to)->edge_count &&
                last_of(flow->code, to)->kind != INSN_TRAP &&
                !insn_is_call(last_of(flow->code, to)))
                way_out = (int)to;
            if (!(node->is_matched && node->executions) && count < MOST_VISITED)
                waiting[count++] = to;
        }
    return way_out;
}

static void send_surplus(Flow *flow, unsigned from)
{
    Node *source = &flow->nodes[from];
    for (int routes = 0, end;
         source->unsent && routes < MOST_ROUTES && (end = find_route(flow, from)) >= 0; routes++) {
        Node *sink = &flow->nodes[end];
        uint64_t amount = sink->unreceived ? MIN(source->unsent, sink->unreceived) : source->unsent;
        source->unsent -= amount;
        if (sink->unreceived)
            sink->unreceived -= amount;
        else
            sink->executions += amount;
        for (unsigned to = (unsigned)end, parent;; to = parent) {
            add_to_edge(flow, parent = flow->nodes[to].parent, to, amount);
            if (parent == from)
                break;
            flow->nodes[parent].executions += amount;
            flow->nodes[parent].is_matched = false;
        }
    }
}

static void add_runs(const Flow *flow, unsigned number, Job *job)
{
    const Code *code = flow->code;
    const Block *block = code_block(code, number);
    const Insn *last = last_of(code, number);
    uint64_t executions = flow->nodes[number].executions,
             on = MIN(edge_count(flow, number, number + 1), executions),
             away = last->target_index < 0
                        ? executions - on
                        : edge_count(flow, number,
                                     code_insn(code, (unsigned)last->target_index)->block),
             not_taken = on + away
                             ? (uint64_t)((double)executions * ((double)on / (double)(on + away)))
                             : executions;
    for (unsigned first = block->first, i = first; executions && i <= block->last; i++) {
        const Insn *insn = code_insn(code, i);
        if (i < block->last && !insn_is_call(insn))
            continue;
        array_push(job->runs, CountedRun, code_insn(code, first)->address, insn->address,
                   executions, insn->kind == INSN_CONDITIONAL ? MIN(not_taken, executions) : 0);
        first = i + 1;
    }
}

static void add_targets(const Flow *flow, Job *job)
{
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, flow->edges);
    for (void *key, *count; g_hash_table_iter_next(&walk, &key, &count);) {
        const Insn *jump = last_of(flow->code, (unsigned)(GPOINTER_TO_SIZE(key) >> 32));
        const Block *target = code_block(flow->code, (uint32_t)GPOINTER_TO_SIZE(key));
        if (jump->kind == INSN_INDIRECT_JUMP)
            array_push(job->targets, CountedTarget, jump->address, TARGET_OWN_MODULE,
                       code_insn(flow->code, target->first)->address, GPOINTER_TO_SIZE(count));
    }
}

/* Gives matched blocks their counts, and returns the new block for each old one, or -1. */
static int *take_blocks(Flow *flow, const Code *old, const uint64_t *executions,
                        const int *partners, Job *job)
{
    int *twins =
        memset(g_new(int, code_block_count(old)), 0xff, code_block_count(old) * sizeof(int));
    for (unsigned i = 0; i < code_block_count(flow->code); i++) {
        if (partners[i] < 0)
            continue;
        const Block *block = code_block(old, (unsigned)partners[i]);
        twins[partners[i]] = (int)i;
        flow->nodes[i] = (Node){executions[block->first], .is_matched = true};
        for (unsigned k = block->first; k <= block->last; k++)
            job->matched += (double)executions[k];
    }
    if (partners[0] < 0)
        flow->nodes[0].executions = flow->nodes[0].unsent = executions[0];
    return twins;
}

static void take_edges(Flow *flow, const GArray *old_edges, const int *twins)
{
    array_each (FlowEdge, edge, old_edges) {
        int from = twins[edge->from], to = twins[edge->to];
        if (from >= 0 && to >= 0 && may_lead_to(flow->code, (unsigned)from, (unsigned)to)) {
            add_to_edge(flow, (unsigned)from, (unsigned)to, edge->count);
            continue;
        }
        if (from >= 0)
            flow->nodes[from].unsent += edge->count;
        if (to >= 0)
            flow->nodes[to].unreceived += edge->count;
    }
}

/* Indirect calls are paired in order. Their targets decide which functions lie together. */
static void take_calls(const Module *module, const Code *old, const Block *before, const Code *new,
                       const Block *after, Job *job)
{
    unsigned twin = after->first;
    for (unsigned i = before->first; i <= before->last; i++) {
        if (code_insn(old, i)->kind != INSN_INDIRECT_CALL)
            continue;
        while (twin <= after->last && code_insn(new, twin)->kind != INSN_INDIRECT_CALL)
            twin++;
        const BranchSite *call = branch_site_find(module, code_insn(old, i)->address);
        if (twin <= after->last && call && call->dispatch)
            table_each (DispatchTarget, target, call->dispatch->targets)
                if (target->location.module == module)
                    array_push(job->calls, CountedTarget, code_insn(new, twin)->address,
                               TARGET_OWN_MODULE, target->location.address, target->count);
        twin++;
    }
}

static void transfer_function(void *item, void *context)
{
    Job *job = item;
    Module **modules = context;
    g_autoptr(Code) old = code_decode(modules[0]->image, job->symbols[0]),
                    new = job->symbols[1] ? code_decode(modules[1]->image, job->symbols[1]) : NULL;
    g_autofree uint64_t *executions = old ? function_executions(modules[0], old) : NULL;
    for (unsigned i = 0; executions && i < old->insns->len; i++)
        job->counted += (double)executions[i];
    if (!executions || !new || !code_block_count(new))
        return;
    g_autofree Node *nodes = g_new0(Node, code_block_count(new));
    g_autoptr(GHashTable) edges = g_hash_table_new(NULL, NULL);
    Flow flow = {new, nodes, edges, 0};
    g_autofree int *partners = match_blocks(modules[0], old, modules[1], new),
                   *twins = take_blocks(&flow, old, executions, partners, job);
    g_autoptr(GArray) old_edges = function_flow(modules[0], old, executions);
    take_edges(&flow, old_edges, twins);
    for (unsigned i = 0; i < code_block_count(new); i++)
        send_surplus(&flow, i);
    for (unsigned i = 0; i < code_block_count(new); i++)
        add_runs(&flow, i, job);
    add_targets(&flow, job);
    for (unsigned i = 0; i < code_block_count(new); i++)
        if (partners[i] >= 0)
            take_calls(modules[0], old, code_block(old, (unsigned)partners[i]), new,
                       code_block(new, i), job);
}

static void job_clear(void *job)
{
    g_array_unref(((Job *)job)->runs);
    g_array_unref(((Job *)job)->targets);
    g_array_unref(((Job *)job)->calls);
}

Counts *counts_transfer(Module *old, Module *new, double *matched_share)
{
    g_autoptr(Matching) matching = matching_new(old, new);
    g_autoptr(GArray) jobs = array_new(Job);
    g_array_set_clear_func(jobs, job_clear);
    uint64_t covered = 0;
    array_each (Run, run, old->runs) {
        const Symbol *symbol = run->start >= covered ? module_function_at(old, run->start) : NULL;
        if (!symbol)
            continue;
        array_push(jobs, Job, {symbol, matching_counterpart(matching, 0, symbol->start)},
                   array_new(CountedRun), .targets = array_new(CountedTarget),
                   .calls = array_new(CountedTarget));
        covered = symbol->end;
    }
    /* These tables are loaded on first use, which must come before the threads start. */
    image_relocations(old->image);
    image_relocations(new->image);
    parallel_each_element(jobs, transfer_function, (Module *[]){old, new});
    Counts *counts = counts_new();
    int number = counts_module(counts, new->path);
    ModuleCounts *own = counts->modules->pdata[number];
    own->is_counted = true;
    double counted = 0, matched = 0;
    array_each (Job, job, jobs) {
        g_array_append_vals(own->runs, job->runs->data, job->runs->len);
        g_array_append_vals(own->targets, job->targets->data, job->targets->len);
        array_each (CountedTarget, call, job->calls) {
            const Symbol *callee = matching_counterpart(matching, 0, call->target);
            if (callee)
                array_push(own->targets, CountedTarget, call->site, call->module, callee->start,
                           call->count);
        }
        counted += job->counted;
        matched += job->matched;
    }
    *matched_share = counted > 0 ? matched / counted : 0;
    return counts;
}
