/* Pairs stripped functions, from the surest evidence to the weakest. */
#include "core/match/pairing.h"

/* The share of features that two functions must have in common; less if their callers match. */
static const double LEAST_LIKENESS = 0.3, LEAST_LIKENESS_OF_CALLEES = 0.1;

enum {
    MOST_OWNERS = 16, /* a feature of more functions than this is ignored */
    FEW_FEATURES = 8  /* in a function this small, one edit can change them all */
};

static bool is_free(const Matching *matching, int side, unsigned number)
{
    return matching->partners[side][number] < 0 && matching_outline(matching, side, number)->exact;
}

/* Two functions with different names are different functions. */
static bool may_pair(const Matching *matching, unsigned old, unsigned new)
{
    return is_free(matching, 0, old) && is_free(matching, 1, new) &&
           !(matching_symbol(matching, 0, old)->name && matching_symbol(matching, 1, new)->name);
}

static double likeness_of(const Outline *old, const Outline *new)
{
    if (old->exact == new->exact)
        return 1;
    unsigned shared = 0;
    array_each (uint64_t, feature, old->features) {
        const uint64_t *found = array_floor(new->features, *feature);
        shared += found && *found == *feature;
    }
    return 2.0 * shared / (old->features->len + new->features->len + 1);
}

/* The call whose `place` hash is this one; NULL if there is none, or their targets differ. */
static const Callee *callee_placed(const Outline *outline, uint64_t place)
{
    const Callee *found = NULL;
    array_each (Callee, callee, outline->callees) {
        if (callee->place == place && found && found->target != callee->target)
            return NULL;
        found = callee->place == place ? callee : found;
    }
    return found;
}

static void pair_callees(Matching *matching, const Outline *old, const Outline *new)
{
    bool is_in_step = old->callees->len == new->callees->len;
    for (unsigned i = 0; i < old->callees->len; i++) {
        const Callee *from = array_at(old->callees, Callee, i);
        unsigned one = (unsigned)matching_number_at(matching, 0, from->target);
        if (!is_free(matching, 0, one))
            continue;
        const Callee *to = old->exact != new->exact &&callee_placed(old, from->place)
                               ? callee_placed(new, from->place)
                               : NULL;
        bool is_sure = to || (old->exact == new->exact &&is_in_step);
        if (!to && !(to = is_in_step ? array_at(new->callees, Callee, i) : NULL))
            continue;
        unsigned other = (unsigned)matching_number_at(matching, 1, to->target);
        const Outline *before = matching_outline(matching, 0, one),
                      *after = matching_outline(matching, 1, other);
        if (may_pair(matching, one, other) &&
            ((is_sure && before->features->len + after->features->len <= 2 * FEW_FEATURES) ||
             likeness_of(before, after) >= LEAST_LIKENESS_OF_CALLEES))
            matching_pair(matching, one, other);
    }
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const unsigned *)left, *(const unsigned *)right);
}

static void follow_calls(Matching *matching)
{
    g_array_sort(matching->unfollowed, ascending); /* for a deterministic result */
    for (unsigned i = 0; i < matching->unfollowed->len; i++) {
        unsigned old = g_array_index(matching->unfollowed, unsigned, i);
        pair_callees(matching, matching_outline(matching, 0, old),
                     matching_outline(matching, 1, (unsigned)matching->partners[0][old]));
    }
    g_array_set_size(matching->unfollowed, 0);
}

/* A hash, and a function that has it. */
typedef struct {
    uint64_t hash;
    unsigned number;
} Owner;

/* A build's unpaired functions, sorted by the hashes of their features or of their whole code. */
static GArray *owners_of(const Matching *matching, int side, bool by_features)
{
    GArray *owners = array_new(Owner);
    for (unsigned i = 0; i < matching->symbols[side]->len; i++) {
        const Outline *outline = matching_outline(matching, side, i);
        if (is_free(matching, side, i) && !by_features)
            array_push(owners, Owner, outline->exact, i);
        else if (is_free(matching, side, i))
            array_each (uint64_t, feature, outline->features)
                array_push(owners, Owner, *feature, i);
    }
    g_array_sort(owners, compare_leading_u64);
    return owners;
}

static const Owner *owners_with(GArray *owners, uint64_t hash, unsigned *count)
{
    unsigned first = hash ? array_count_up_to(owners, hash - 1) : 0;
    *count = array_count_up_to(owners, hash) - first;
    return array_at(owners, Owner, first);
}

/* Pairs identical functions. Equal numbers of duplicates pair in order, which linkers keep. */
static void pair_identical(Matching *matching, unsigned most_twins)
{
    g_autoptr(GArray) before = owners_of(matching, 0, false), after = owners_of(matching, 1, false);
    for (unsigned at = 0, count, others; at < before->len; at += count) {
        uint64_t hash = array_at(before, Owner, at)->hash;
        const Owner *old = owners_with(before, hash, &count),
                    *new = owners_with(after, hash, &others);
        for (unsigned i = 0; count == others && count <= most_twins && i < count; i++)
            if (may_pair(matching, old[i].number, new[i].number))
                matching_pair(matching, old[i].number, new[i].number);
    }
}

/* The function among the other side's `owners` that shares the most rare features, or -1. */
static int nearest_to(const Outline *outline, GArray *owners, double *votes)
{
    int best = -1;
    for (int is_clearing = 0; is_clearing < 2; is_clearing++)
        array_each (uint64_t, feature, outline->features) {
            unsigned count;
            const Owner *owner = owners_with(owners, *feature, &count);
            for (unsigned i = 0; count <= MOST_OWNERS && i < count; i++) {
                double *vote = &votes[owner[i].number];
                *vote = is_clearing ? 0 : *vote + 1.0 / count;
                if (!is_clearing && (best < 0 || *vote > votes[best]))
                    best = (int)owner[i].number;
            }
        }
    return best;
}

static void pair_alike(Matching *matching)
{
    g_autoptr(GArray) before = owners_of(matching, 0, true), after = owners_of(matching, 1, true);
    g_autofree double *votes =
        g_new0(double, MAX(matching->symbols[0]->len, matching->symbols[1]->len) + 1);
    for (unsigned old = 0; old < matching->symbols[0]->len; old++) {
        const Outline *one = matching_outline(matching, 0, old);
        int new = is_free(matching, 0, old) ? nearest_to(one, after, votes) : -1;
        const Outline *other = new < 0 ? NULL : matching_outline(matching, 1, (unsigned)new);
        if (other && may_pair(matching, old, (unsigned)new) &&
            nearest_to(other, before, votes) == (int)old &&
            likeness_of(one, other) >= LEAST_LIKENESS)
            matching_pair(matching, old, (unsigned)new);
    }
}

/* Pairs the functions that follow a matched pair, if they are alike. */
static void pair_neighbours(Matching *matching)
{
    for (unsigned old = 1; old < matching->symbols[0]->len; old++) {
        unsigned new = (unsigned)(matching->partners[0][old - 1] + 1);
        if (new &&new < matching->symbols[1]->len && may_pair(matching, old, new) &&
            likeness_of(matching_outline(matching, 0, old), matching_outline(matching, 1, new)) >=
                LEAST_LIKENESS)
            matching_pair(matching, old, new);
    }
}

void matching_compare_code(Matching *matching)
{
    pair_identical(matching, 1);
    follow_calls(matching);
    pair_identical(matching, UINT_MAX);
    follow_calls(matching);
    for (int round = 0; round < 2; round++) {
        pair_alike(matching);
        pair_neighbours(matching);
        follow_calls(matching);
    }
}
