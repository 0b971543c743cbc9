/*
 * A loop is a strongly connected set of blocks, so it does not matter where it is entered or in
 * what order it lies. Cutting the edges back to its header leaves the loops nested in it.
 */
#include "core/binary/decode/loops.h"

enum {
    MOST_DEPTH = 16,
    MOST_PEELINGS = 16,
    LARGE_LOOP_BLOCKS = 48
};

typedef struct {
    unsigned order, lowest; /* Tarjan's numbers; `order` is 0 until visited */
    unsigned next_edge;
    bool on_stack, is_header;
} Node;

typedef struct {
    Code *code;
    Node *nodes;
    unsigned *stack, *path;
    unsigned stack_size, visited;
    int parent; /* the loop being searched for inner ones */
    unsigned parent_blocks, peelings;
} Search;

static bool has_edge(const Code *code, unsigned from, unsigned to)
{
    const Block *block = code_block(code, from);
    for (unsigned i = 0; i < block->edge_count; i++)
        if (code_successor(code, block, i) == to)
            return true;
    return false;
}

static void add_loop(Code *code, int parent, unsigned header, const unsigned *members,
                     unsigned count)
{
    Loop loop = {.first = UINT_MAX,
                 .parent = parent,
                 .depth = 1,
                 .header = header,
                 .is_innermost = true,
                 .is_split = true};
    if (parent >= 0) {
        loop.depth = code_loop(code, parent)->depth + 1;
        code_loop(code, parent)->is_innermost = false;
    }
    for (const unsigned *member = members; member < members + count; member++) {
        Block *block = code_block(code, *member);
        block->loop = (int)code->loops->len;
        if (*member == code_block_count(code))
            continue;
        loop.first = MIN(loop.first, block->first);
        const Insn *last = code_insn(code, block->last);
        loop.is_split &=
            last->kind != INSN_INDIRECT_JUMP && (unsigned)last->target_index > block->last;
        loop.last = MAX(loop.last, block->last);
        for (unsigned i = block->first; i <= block->last; i++)
            loop.has_call |= insn_is_call(code_insn(code, i));
    }
    g_array_append_val(code->loops, loop);
}

/* The root of a component is the block by which the search entered it, and so its header. */
static void close_component(Search *search, unsigned root)
{
    unsigned count = 0;
    do
        search->nodes[search->stack[search->stack_size - ++count]].on_stack = false;
    while (search->stack[search->stack_size - count] != root);
    search->stack_size -= count;
    /* An interpreter's loop has many back edges, and each would look like another nested loop. */
    if (search->parent >= 0 && count >= LARGE_LOOP_BLOCKS &&
        count >= search->parent_blocks / 4 * 3) {
        search->nodes[root].is_header = true;
        search->peelings++;
    } else if (count > 1 || (has_edge(search->code, root, root) && !search->nodes[root].is_header))
        add_loop(search->code, search->parent, root, search->stack + search->stack_size, count);
}

static void enter(Search *search, unsigned block)
{
    Node *node = &search->nodes[block];
    node->order = node->lowest = ++search->visited;
    node->on_stack = true;
    search->stack[search->stack_size++] = block;
}

static void search_from(Search *search, unsigned start)
{
    const Code *code = search->code;
    unsigned depth = 0;
    enter(search, search->path[depth++] = start);
    while (depth) {
        unsigned current = search->path[depth - 1];
        Node *node = &search->nodes[current];
        const Block *block = code_block(code, current);
        if (node->next_edge == block->edge_count) {
            if (node->lowest == node->order)
                close_component(search, current);
            if (--depth) {
                Node *caller = &search->nodes[search->path[depth - 1]];
                caller->lowest = MIN(caller->lowest, node->lowest);
            }
            continue;
        }
        unsigned successor = code_successor(code, block, node->next_edge++);
        const Node *next = &search->nodes[successor];
        bool dispatches =
            search->peelings && code_insn(code, block->last)->kind == INSN_INDIRECT_JUMP;
        if (code_block(code, successor)->loop != search->parent || next->is_header || dispatches)
            continue;
        if (!next->order)
            enter(search, search->path[depth++] = successor);
        else if (next->on_stack)
            node->lowest = MIN(node->lowest, next->order);
    }
}

static void find_within(Search *search, int parent)
{
    const Code *code = search->code;
    unsigned first = 0, last = code_block_count(code) - 1, header = 0;
    if (parent >= 0) {
        const Loop *loop = code_loop(code, parent);
        first = code_insn(code, loop->first)->block;
        last = code_insn(code, loop->last)->block;
        header = loop->header;
    }
    search->parent = parent;
    search->parent_blocks = search->peelings = 0;
    for (unsigned i = first; i <= last; i++)
        search->parent_blocks += code_block(code, i)->loop == parent;
    memset(search->nodes + first, 0, (last - first + 1) * sizeof(Node));
    search->nodes[code_block_count(code)] = (Node){0};
    search->nodes[header].is_header = parent >= 0;
    for (unsigned round = 0; round <= search->peelings && round < MOST_PEELINGS; round++) {
        for (unsigned i = first; round && i <= last + 1; i++) {
            Node *node = &search->nodes[i <= last ? i : code_block_count(code)];
            *node = (Node){.is_header = node->is_header};
        }
        search_from(search, header);
        for (unsigned i = first; i <= last; i++)
            if (code_block(code, i)->loop == parent && !search->nodes[i].order)
                search_from(search, i);
    }
}

/*
 * A `continue` makes a tight cycle that shares its header with a sprawling loop, and is often where
 * the time goes. A short run of blocks that fall into each other and jump back is a loop of its
 * own.
 */
static void split_tight_cycles(Code *code)
{
    for (unsigned last = 0; last < code_block_count(code); last++) {
        int parent = code_block(code, last)->loop;
        unsigned latch = code_block(code, last)->last;
        int target = code_insn(code, latch)->target_index;
        if (parent < 0 || target < 0 || (unsigned)target > latch ||
            code_span(code, (unsigned)target, latch) > SMALL_LOOP_BYTES)
            continue;
        const Loop *outer = code_loop(code, parent);
        unsigned members[SMALL_LOOP_BYTES], count = 0,
                                            first = code_insn(code, (unsigned)target)->block;
        unsigned header = outer->header >= first && outer->header <= last ? outer->header : first;
        for (unsigned i = first; i <= last && code_block(code, i)->loop == parent &&
                                 (i == first || has_edge(code, i - 1, i));
             i++)
            members[count++] = i;
        if (count == last - first + 1 &&
            code_span(code, outer->first, outer->last) > SMALL_LOOP_BYTES)
            add_loop(code, parent, header, members, count);
    }
}

void loops_find(Code *code)
{
    unsigned count = code->blocks->len;
    g_autofree Node *nodes = g_new(Node, count);
    g_autofree unsigned *lists = g_new(unsigned, 2 * (size_t)count);
    Search search = {.code = code, .nodes = nodes, .stack = lists, .path = lists + count};
    for (int parent = -1; parent < (int)code->loops->len; parent++)
        if (parent < 0 || code_loop(code, parent)->depth < MOST_DEPTH)
            find_within(&search, parent);
    split_tight_cycles(code);
}
