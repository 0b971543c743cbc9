#include "core/profile/branches.h"
#include "core/study/steps.h"

/* A branch is as hot as the block that it ends. */
static double block_share(const Profile *profile, Module *module, uint64_t address)
{
    const Code *code = module_code_at(module, address);
    int index = code ? code_index_at(code, address) : -1;
    if (index < 0)
        return NAN;
    const Block *block = code_block(code, code_insn(code, (unsigned)index)->block);
    return profile_share(profile, module_time_in(module, code, block->first, block->last));
}

static unsigned precise_readings(const Profile *profile, const Tally *tally)
{
    unsigned readings = 0;
    for (Measure measure = MEASURE_BRANCHES; measure <= MEASURE_MISPREDICTS; measure++)
        readings += profile_pinpoints(profile, measure) ? tally->readings[measure] : 0;
    return readings;
}

static void add_row(Study *study, Module *module, uint64_t address, const BranchSite *branch,
                    const Insn *insn)
{
    const Profile *profile = study->profile;
    Tally tally = module_tally(module, address, address + 1);
    BranchRow row = {
        .mnemonic = insn->length ? insn_mnemonic(insn) : NULL,
        .taken = branch ? (double)branch->taken : NAN,
        .not_taken = branch && branch->not_taken_known ? (double)branch->not_taken : NAN,
        .taken_rate = branch_taken_rate(branch),
        .taken_margin = branch_taken_margin(branch),
        .bursts = branch && branch->bursts ? (double)branch->bursts : NAN,
        .taken_mispredicted = branch && branch->mispredicted_known && !branch->is_counted
                                  ? (double)branch->mispredicted
                                  : NAN,
        /* A listed branch did run, so its count is unknown, not 0, if no sample fell on it. */
        .counted_executions =
            profile_pinpoints(profile, MEASURE_BRANCHES) && tally.readings[MEASURE_BRANCHES]
                ? tally.events[MEASURE_BRANCHES]
                : NAN,
        .counted_mispredicts = profile_pinpoints(profile, MEASURE_MISPREDICTS)
                                   ? tally.events[MEASURE_MISPREDICTS]
                                   : NAN,
        .basis = branch ? branch_basis(branch) : BASIS_MEASURED,
    };
    row.by_count = !branch || branch->is_counted || (!branch->bursts && profile->branches_by_count);
    /* How often a breakpoint was set on a branch says nothing of how often the branch runs. */
    double share = NAN, rank = precise_readings(profile, &tally);
    if (row.basis == BASIS_TRACED)
        rank = share = block_share(profile, module, address);
    else if (branch)
        rank += (double)(branch->taken + branch->not_taken);
    row.row = row_at(module, address, share, rank);
    row.row.is_minor = row.basis == BASIS_COUNTED && insn->kind != INSN_CONDITIONAL;
    g_array_append_val(study->lists[LIST_BRANCHES], row);
}

void study_add_branches(Study *study, Module *module)
{
    table_each (BranchSite, branch, module->branches)
        if (branch->taken + branch->not_taken &&
            study_covers(study, (Location){module, branch->address}))
            add_row(study, module, branch->address, branch, &branch->insn);

    /* Precise counters alone say how often a branch runs and fails. */
    array_each (Site, site, module->sites) {
        const BranchSite *branch = branch_site_find(module, site->address);
        Insn insn;
        if (precise_readings(study->profile, &site->tally) &&
            !(branch && branch->taken + branch->not_taken) && module->image &&
            insn_decode(image_bytes_at(module->image, site->address), site->address, &insn) &&
            insn_is_branch(&insn) && study_covers(study, (Location){module, site->address}))
            add_row(study, module, site->address, NULL, &insn);
    }
}
