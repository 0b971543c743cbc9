/*
 * Orders blocks by the extended TSP of Newell and Pupyrev ("Improved basic block reordering",
 * 2020): an edge scores in full if it falls through, and a little if it is short. Each block starts
 * as a chain, and the two chains that gain most are joined, with one perhaps cut in two, until none
 * gain.
 */
#include "core/cure/order.h"
#include "core/profile/runs.h"

static const double NEAR_SCORE = 0.1, FORWARD_REACH = 1024, BACKWARD_REACH = 640;

/* Falling through also saves the jmp itself. */
static const double SOLE_EDGE_BONUS = 1.05;

enum {
    LONGEST_CUT_CHAIN = 512,  /* jumps; trying a cut takes time in proportion */
    LONGEST_CHAIN = 4096,     /* blocks; so does a join */
    MOST_WEIGHED_LINKS = 1024 /* of one chain, such as a large switch's */
};

typedef struct Chain Chain;

typedef struct {
    Chain *chain;
    uint64_t offset, size; /* within it */
    unsigned successors;
} Node;

/* Two chains with jumps between them, and the best way to join them. */
typedef struct {
    Chain *ends[2]; /* NULL once it has served */
    GPtrArray *jumps;
    bool is_stale;
    double gain;
    unsigned cut_end, form;
    uint64_t cut;
    unsigned number;
    GSequenceIter *rank; /* by falling gain */
} Link;

struct Chain {
    GArray *blocks;
    GPtrArray *jumps, *links; /* FlowEdge within it; Link */
    uint64_t size;
    double executions, score;
};

/* Where the cut chain's two parts and the other chain go. */
enum {
    HEAD,
    TAIL,
    OTHER,
    PIECES
};
static const unsigned forms[][PIECES] = {
    {HEAD, TAIL, OTHER}, {HEAD, OTHER, TAIL}, {OTHER, TAIL, HEAD}, {TAIL, HEAD, OTHER}};

typedef struct {
    const Node *nodes;
    const Chain *cut_chain;
    uint64_t cut, starts[PIECES];
} Join;

static Join join_of(const Node *nodes, const Chain *cut_chain, const Chain *other, uint64_t cut,
                    unsigned form)
{
    Join join = {nodes, cut_chain, cut, {0}};
    const uint64_t sizes[PIECES] = {cut, cut_chain->size - cut, other->size};
    for (unsigned i = 1; i < PIECES; i++)
        join.starts[forms[form][i]] = join.starts[forms[form][i - 1]] + sizes[forms[form][i - 1]];
    return join;
}

static uint64_t address_in(const Join *join, unsigned block)
{
    const Node *node = &join->nodes[block];
    return node->chain != join->cut_chain ? join->starts[OTHER] + node->offset
           : node->offset < join->cut     ? join->starts[HEAD] + node->offset
                                          : join->starts[TAIL] + node->offset - join->cut;
}

static double score_of(const Join *join, const GPtrArray *jumps)
{
    double score = 0;
    pointers_each (const FlowEdge, jump, jumps) {
        const Node *from = &join->nodes[jump->from];
        double distance = (double)address_in(join, jump->to) -
                          (double)(address_in(join, jump->from) + from->size);
        double nearness =
            1 - (distance > 0 ? distance / FORWARD_REACH : -distance / BACKWARD_REACH);
        score +=
            (double)jump->count * (distance == 0 ? (from->successors == 1 ? SOLE_EDGE_BONUS : 1)
                                                 : NEAR_SCORE * MAX(nearness, 0));
    }
    return score;
}

static void consider(const Node *nodes, Link *link, unsigned cut_end, uint64_t cut, unsigned form)
{
    const Chain *cut_chain = link->ends[cut_end], *other = link->ends[!cut_end];
    Join join = join_of(nodes, cut_chain, other, cut, form);
    if ((nodes->chain == cut_chain || nodes->chain == other) && address_in(&join, 0) != 0)
        return;
    double gain = score_of(&join, link->jumps) +
                  (form ? score_of(&join, cut_chain->jumps) - cut_chain->score : 0);
    if (gain <= link->gain)
        return;
    link->gain = gain;
    link->cut_end = cut_end;
    link->form = form;
    link->cut = cut;
}

/* A cut can only help where it lets one of the jumps between the two fall through. */
static void weigh(const Node *nodes, Link *link)
{
    link->gain = 0;
    link->is_stale = false;
    if (link->ends[0]->blocks->len + link->ends[1]->blocks->len > LONGEST_CHAIN)
        return;
    for (unsigned end = 0; end < 2; end++) {
        const Chain *chain = link->ends[end];
        consider(nodes, link, end, 0, 0);
        pointers_each (const FlowEdge, jump, link->jumps) {
            const Node *from = &nodes[jump->from], *to = &nodes[jump->to];
            bool leaves = from->chain == chain;
            uint64_t cut = leaves ? from->offset + from->size : to->offset;
            if (!cut || cut == chain->size || chain->jumps->len > LONGEST_CUT_CHAIN ||
                (leaves ? to->offset != 0 : from->offset + from->size != from->chain->size))
                continue;
            consider(nodes, link, end, cut, 1);
            consider(nodes, link, end, cut, leaves ? 3 : 2);
        }
    }
}

static Link *link_between(const Chain *one, const Chain *other)
{
    if (other->links->len < one->links->len)
        return link_between(other, one);
    pointers_each (Link, link, one->links)
        if (link->ends[0] == other || link->ends[1] == other)
            return link;
    return NULL;
}

static void take_over_links(Chain *kept, Chain *gone)
{
    pointers_each (Link, link, gone->links) {
        if (!link->ends[0])
            continue;
        unsigned end = link->ends[1] == gone;
        Link *known = link_between(kept, link->ends[!end]);
        if (known) {
            g_ptr_array_extend(known->jumps, link->jumps, NULL, NULL);
            link->ends[0] = link->ends[1] = NULL;
        } else {
            link->ends[end] = kept;
            g_ptr_array_add(kept->links, link);
        }
    }
    for (unsigned i = kept->links->len; i-- > 0;)
        if (((Link *)kept->links->pdata[i])->ends[0])
            ((Link *)kept->links->pdata[i])->is_stale = true;
        else
            g_ptr_array_remove_index_fast(kept->links, i);
}

static Chain *join_chains(Node *nodes, Link *link)
{
    Chain *kept = link->ends[link->cut_end], *gone = link->ends[!link->cut_end];
    Join join = join_of(nodes, kept, gone, link->cut, link->form);
    g_array_append_vals(kept->blocks, gone->blocks->data, gone->blocks->len);
    g_array_set_size(gone->blocks, 0);
    g_ptr_array_extend(kept->jumps, gone->jumps, NULL, NULL);
    g_ptr_array_extend(kept->jumps, link->jumps, NULL, NULL);
    kept->score = score_of(&join, kept->jumps);
    kept->size += gone->size;
    kept->executions += gone->executions;
    array_each (unsigned, block, kept->blocks) {
        nodes[*block].offset = address_in(&join, *block);
        nodes[*block].chain = kept;
    }
    link->ends[0] = link->ends[1] = NULL;
    take_over_links(kept, gone);
    return kept;
}

static int by_falling_gain(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const Link *a = left, *b = right;
    return a->gain != b->gain ? COMPARE(b->gain, a->gain) : COMPARE(a->number, b->number);
}

static void rank(const Node *nodes, GSequence *ranking, Link *link)
{
    g_clear_pointer(&link->rank, g_sequence_remove);
    if (link->ends[0])
        weigh(nodes, link);
    if (link->ends[0] && link->gain > 0)
        link->rank = g_sequence_insert_sorted(ranking, link, by_falling_gain, NULL);
}

/* The links of a chain that has very many keep their old ranks until they come first. */
static void join_all(Node *nodes, const GPtrArray *links)
{
    g_autoptr(GSequence) ranking = g_sequence_new(NULL);
    pointers_each (Link, link, links)
        rank(nodes, ranking, link);
    while (!g_sequence_is_empty(ranking)) {
        Link *best = g_sequence_get(g_sequence_get_begin_iter(ranking));
        if (!best->ends[0] || best->is_stale) {
            rank(nodes, ranking, best);
            continue;
        }
        const Chain *joined = join_chains(nodes, best);
        if (joined->links->len <= MOST_WEIGHED_LINKS)
            pointers_each (Link, link, joined->links)
                rank(nodes, ranking, link);
    }
}

static void link_free(void *link)
{
    g_ptr_array_unref(((Link *)link)->jumps);
    g_free(link);
}

static void chain_free(void *data)
{
    Chain *chain = data;
    g_array_unref(chain->blocks);
    g_ptr_array_unref(chain->jumps);
    g_ptr_array_unref(chain->links);
    g_free(chain);
}

static void add_jump(Node *nodes, const FlowEdge *jump, GPtrArray *links)
{
    Chain *from = nodes[jump->from].chain, *to = nodes[jump->to].chain;
    nodes[jump->from].successors++;
    if (!from || !to || from == to)
        return;
    Link *link = link_between(from, to);
    if (!link) {
        link =
            g_memdup2(&(Link){{from, to}, g_ptr_array_new(), .number = links->len}, sizeof(*link));
        g_ptr_array_add(links, link);
        g_ptr_array_add(from->links, link);
        g_ptr_array_add(to->links, link);
    }
    g_ptr_array_add(link->jumps, (void *)jump);
}

static int densest_first(const void *left, const void *right, void *nodes)
{
    const Node *a = (Node *)nodes + *(const unsigned *)left,
               *b = (Node *)nodes + *(const unsigned *)right;
    if (a->chain == b->chain)
        return COMPARE(a->offset, b->offset);
    if (a->chain == ((Node *)nodes)->chain || b->chain == ((Node *)nodes)->chain)
        return a->chain == ((Node *)nodes)->chain ? -1 : 1;
    int order = COMPARE(b->chain->executions / (double)b->chain->size,
                        a->chain->executions / (double)a->chain->size);
    return order ? order
                 : COMPARE(*array_at(a->chain->blocks, unsigned, 0),
                           *array_at(b->chain->blocks, unsigned, 0));
}

GArray *blocks_in_order(const Code *code, const uint64_t *executions, const GArray *flow)
{
    g_autofree Node *nodes = g_new0(Node, code_block_count(code));
    g_autoptr(GPtrArray) chains = g_ptr_array_new_with_free_func(chain_free),
                         links = g_ptr_array_new_with_free_func(link_free);
    GArray *order = array_new(unsigned);
    for (unsigned i = 0; i < code_block_count(code); i++) {
        const Block *block = code_block(code, i);
        uint64_t count = MAX(executions[block->first], executions[block->last]),
                 size = code_span(code, block->first, block->last);
        if (i && !count)
            continue;
        Chain chain = {g_array_append_val(array_new(unsigned), i),
                       g_ptr_array_new(),
                       g_ptr_array_new(),
                       size,
                       (double)count,
                       0};
        nodes[i] = (Node){g_memdup2(&chain, sizeof(chain)), 0, size, 0};
        g_ptr_array_add(chains, nodes[i].chain);
        g_array_append_val(order, i);
    }
    array_each (FlowEdge, jump, flow)
        add_jump(nodes, jump, links);
    join_all(nodes, links);
    g_array_sort_with_data(order, densest_first, nodes);
    return order;
}
