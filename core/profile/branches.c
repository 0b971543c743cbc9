#include "core/profile/branches.h"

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
        branch->taken + branch->not_taken < FEWEST_OUTCOMES ||
        (branch->bursts && branch->bursts < FEWEST_BURSTS))
        return NAN;
    return (double)branch->taken / (double)(branch->taken + branch->not_taken);
}
