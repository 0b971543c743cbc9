#include "core/profile/branches.h"

#include "core/stats/interval.h"

#include <math.h>

BranchSite *branch_site(Location location)
{
    const Module *module = location.module;
    BranchSite *branch = g_hash_table_lookup(module->branches, KEY(location.address));
    if (branch)
        return branch;
    branch = g_new0(BranchSite, 1);
    branch->address = location.address;
    if (module->image &&
        insn_decode(image_bytes_at(module->image, location.address), location.address,
                    &branch->insn) &&
        (branch->insn.kind == INSN_INDIRECT_JUMP || branch->insn.kind == INSN_INDIRECT_CALL))
        branch->dispatch = dispatch_new();
    g_hash_table_insert(module->branches, KEY(location.address), branch);
    return branch;
}

void branch_site_free(BranchSite *branch)
{
    dispatch_free(branch->dispatch);
    g_free(branch);
}

const BranchSite *branch_site_find(const Module *module, uint64_t address)
{
    return g_hash_table_lookup(module->branches, KEY(address));
}

double branch_taken_rate(const BranchSite *branch)
{
    if (!branch || !branch->not_taken_known ||
        branch->taken + branch->not_taken < (branch->is_counted ? 1 : FEWEST_OUTCOMES) ||
        (branch->bursts && branch->bursts < FEWEST_BURSTS))
        return NAN;
    return (double)branch->taken / (double)(branch->taken + branch->not_taken);
}

/* The variance of a ratio estimate, with each burst as one observation. */
double branch_taken_margin(const BranchSite *branch)
{
    double rate = branch_taken_rate(branch);
    if (isnan(rate) || !branch->bursts)
        return NAN;
    const double *moments = branch->burst_moments;
    double bursts = (double)branch->bursts,
           scatter = moments[0] - 2 * rate * moments[1] + rate * rate * moments[2];
    /* Bursts that agree exactly would give a margin of 0, which so few of them cannot support. */
    if (scatter < 0.01)
        return NAN;
    return student_t((unsigned)branch->bursts - 1) * sqrt(scatter * bursts / (bursts - 1)) /
           (double)(branch->taken + branch->not_taken);
}
