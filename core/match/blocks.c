/* Pairs the blocks of two versions of a function. */
#include "core/match/matching.h"
#include "core/match/outline.h"

typedef struct {
    const Code *codes[2];
    BlockHash *hashes[2];
    int *partners[2];
    GArray *unfollowed; /* unsigned: new blocks */
} BlockPairs;

typedef struct {
    uint64_t hash;
    unsigned block;
} Keyed;

static void pair_blocks(BlockPairs *pairs, unsigned old, unsigned new)
{
    if (pairs->partners[0][old] >= 0 || pairs->partners[1][new] >= 0)
        return;
    pairs->partners[0][old] = (int)new;
    pairs->partners[1][new] = (int)old;
    g_array_append_val(pairs->unfollowed, new);
}

static GArray *free_blocks(const BlockPairs *pairs, int side, bool is_exact)
{
    GArray *keyed = array_new(Keyed);
    for (unsigned i = 0; i < code_block_count(pairs->codes[side]); i++) {
        const BlockHash *hash = &pairs->hashes[side][i];
        if (pairs->partners[side][i] < 0 && hash->instructions)
            array_push(keyed, Keyed, is_exact ? hash->exact : hash->loose, i);
    }
    g_array_sort(keyed, compare_leading_u64);
    return keyed;
}

/* Pairs blocks of equal hash in order, if both builds have the same number of them. */
static void pair_by_hash(BlockPairs *pairs, bool is_exact, unsigned most_twins)
{
    g_autoptr(GArray) before = free_blocks(pairs, 0, is_exact),
                      after = free_blocks(pairs, 1, is_exact);
    for (unsigned at = 0, count; at < before->len; at += count) {
        uint64_t hash = array_at(before, Keyed, at)->hash;
        unsigned first = hash ? array_count_up_to(after, hash - 1) : 0;
        count = array_count_up_to(before, hash) - at;
        if (count <= most_twins && count == array_count_up_to(after, hash) - first)
            for (unsigned i = 0; i < count; i++)
                pair_blocks(pairs, array_at(before, Keyed, at + i)->block,
                            array_at(after, Keyed, first + i)->block);
    }
}

/* Successors correspond if their branches test the same thing, or else if they look the same. */
static void pair_successors(BlockPairs *pairs, unsigned old, unsigned new)
{
    const Code *const *codes = pairs->codes;
    const Block *before = code_block(codes[0], old), *after = code_block(codes[1], new);
    const Insn *was = code_insn(codes[0], before->last), *is = code_insn(codes[1], after->last);
    if (before->edge_count != after->edge_count)
        return;
    bool is_fork = after->edge_count == 2 && is->kind == INSN_CONDITIONAL;
    for (unsigned i = 0; i < after->edge_count; i++) {
        bool is_inverted = is_fork && was->condition == (is->condition ^ 1);
        unsigned from = code_successor(codes[0], before, i ^ is_inverted),
                 to = code_successor(codes[1], after, i);
        if (from < code_block_count(codes[0]) && to < code_block_count(codes[1]) &&
            (pairs->hashes[0][from].loose == pairs->hashes[1][to].loose ||
             (is_fork && was->condition / 2 == is->condition / 2) || after->edge_count == 1))
            pair_blocks(pairs, from, to);
    }
}

static void follow_edges(BlockPairs *pairs)
{
    for (unsigned i = 0; i < pairs->unfollowed->len; i++) {
        unsigned new = g_array_index(pairs->unfollowed, unsigned, i);
        pair_successors(pairs, (unsigned)pairs->partners[1][new], new);
    }
    g_array_set_size(pairs->unfollowed, 0);
}

static bool have_same_blocks(const BlockPairs *pairs)
{
    bool is_same = pairs->codes[0]->blocks->len == pairs->codes[1]->blocks->len;
    for (unsigned i = 0; is_same && i < code_block_count(pairs->codes[0]); i++)
        is_same = pairs->hashes[0][i].loose == pairs->hashes[1][i].loose;
    return is_same;
}

int *match_blocks(const Module *old_module, const Code *old, const Module *new_module,
                  const Code *new)
{
    g_autofree BlockHash *before = block_hashes(old_module, old),
                         *after = block_hashes(new_module, new);
    g_autoptr(GArray) unfollowed = array_new(unsigned);
    BlockPairs pairs = {{old, new}, {before, after}, .unfollowed = unfollowed};
    for (int side = 0; side < 2; side++) {
        size_t count = pairs.codes[side]->blocks->len;
        pairs.partners[side] = memset(g_new(int, count), -1, count * sizeof(int));
    }
    if (have_same_blocks(&pairs)) {
        for (unsigned i = 0; i < code_block_count(new); i++)
            pair_blocks(&pairs, i, i);
    } else {
        pair_blocks(&pairs, 0, 0);
        pair_by_hash(&pairs, true, 1);
        pair_by_hash(&pairs, false, 1);
        follow_edges(&pairs);
        pair_by_hash(&pairs, true, UINT_MAX);
        pair_by_hash(&pairs, false, UINT_MAX);
        follow_edges(&pairs);
    }
    g_free(pairs.partners[0]);
    return pairs.partners[1];
}
