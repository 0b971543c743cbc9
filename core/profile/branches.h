/* What is known of one branch, from hardware branch stacks, breakpoints or a counting copy. */
#pragma once

#include "core/profile/dispatch.h"
#include "core/profile/profile.h"

/* Bursts weigh by time and their hits are correlated, so fewer than this give no rate. */
enum {
    FEWEST_BURSTS = 5,
    FEWEST_OUTCOMES = 20
};

typedef struct {
    uint64_t address;
    Insn insn; /* of length 0 without the binary */
    uint64_t taken, not_taken;
    uint64_t mispredicted; /* of the taken: a stack has no entry for a fall-through */
    bool not_taken_known, mispredicted_known, is_counted;
    uint64_t bursts; /* 0 when the figures come from hardware */

    /* From hardware: cycles between two takings of a backward branch in a row. */
    uint64_t iteration_cycles, iterations;
    /* Sums over bursts of taken squared, taken times hits, and hits squared. */
    double burst_moments[3];
    /*
     * From bursts, by outcome (1 is taken): the summed distances between its repeats, and their
     * number.
     */
    uint64_t gap_hits[2], gaps[2];

    Dispatch *dispatch; /* for an indirect branch, else NULL */
} BranchSite;

static inline Basis branch_basis(const BranchSite *branch)
{
    return branch->is_counted ? BASIS_COUNTED : branch->bursts ? BASIS_TRACED : BASIS_MEASURED;
}

/* Finds or adds the branch. */
BranchSite *branch_site(Location location);
void branch_site_free(BranchSite *branch);

/* Returns NULL if nothing was recorded of the branch. */
const BranchSite *branch_site_find(const Module *module, uint64_t address);

/* NAN when too little was seen. `branch` may be NULL. */
double branch_taken_rate(const BranchSite *branch);

/* Half the 95% interval of a rate from bursts, by how much they disagree; else NAN. */
double branch_taken_margin(const BranchSite *branch);
