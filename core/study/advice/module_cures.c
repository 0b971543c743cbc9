/* Cures for what is spread over a whole module, where no one function is worth a change. */
#include "core/base/text.h"
#include "core/cure/stub_remedies.h"
#include "core/profile/branches.h"
#include "core/study/steps.h"

/*
 * Of the time in lines beyond the L1i's capacity, the most that a layout from a profile has been
 * seen to win back (docs/output.md).
 */
static const double LAYOUT_WINS = 0.28;

/*
 * The time that a layout saves: per avoidable taken branch per instruction, more with each L1i
 * miss, and per call that skips the PLT. Fitted to the programs in docs/results.md.
 */
static const double TAKEN_WINS = 1.5, MISSED_TAKEN_WINS = 100, PLT_CALL_WINS = 4,
                    MOST_LAYOUT_WINS = 0.25;

static const double LEAST_LISTED = 1.005, LEAST_WORTH = 1.02;

/* Advises a flag for all of a module. Returns NULL if it would gain too little to list. */
static Cure *add(Study *study, Module *module, const char *cause, BuildFlags flags, char *how,
                 double share_saved, const char *risk)
{
    g_autoptr(Cure) cure =
        cure_advising(CURE_FLAG, (Location){module, NO_ADDRESS}, cause, flags, how);
    cure->share = profile_share(study->profile, module->time);
    cure->gain = study_gain(study, share_saved);
    cure->confidence = CONFIDENCE_MEDIUM;
    cure->risk = risk;
    cure->worth_trying =
        cure->gain.high >= LEAST_WORTH && study->profile->total.samples >= FEW_SAMPLES;
    return cure->gain.high >= LEAST_LISTED ? cure_set_add(study->cures, g_steal_pointer(&cure))
                                           : NULL;
}

/* The number of 64-byte lines with samples, by which L1i misses are divided among modules. */
static double lines_seen(const Module *module)
{
    unsigned lines = 0;
    uint64_t latest = NO_ADDRESS;
    array_each (Site, site, module->sites)
        if (site->tally.time > 0) {
            lines += site->address / LINE_BYTES != latest;
            latest = site->address / LINE_BYTES;
        }
    return lines;
}

static void add_flag(Study *study, Module *module, const Rule *rule)
{
    double loss = 0, share = 0;
    array_each (Finding, finding, study->lists[LIST_FINDINGS])
        if (!finding->is_timed && finding->hazard.rule == rule &&
            finding->row.location.module == module && finding->confidence > CONFIDENCE_LOW &&
            !(finding->cure && finding->cure->worth_trying)) {
            loss += finding->hazard.loss;
            share += finding->row.share;
        }
    if (share * (double)study->profile->total.samples < FEWEST_CURE_SAMPLES)
        return;
    BuildFlags flags = build_flags_avoiding(rule->kind);
    add(study, module, hazard_name(rule->kind), flags,
        g_strdup_printf("Build %s with %s%s, for its many small %s findings.",
                        text_basename(module->path), build_flags_text(flags),
                        flags == FLAG_PAD_JUMPS ? " (for clang, without -Wa,)" : "",
                        hazard_name(rule->kind)),
        loss, "The nops make all its code larger, which can cost more than they win.");
}

static bool is_left_over(const StubRow *stub, const Module *module)
{
    return stub->row.location.module == module && stub->cure &&
           stub->cure->kind == CURE_PLT_BYPASS && !stub->cure->worth_trying &&
           stub->cure->gain.basis != BASIS_TIMED;
}

/* For stubs whose time is shared among callers, none of which is worth changing alone. */
static void add_no_plt(Study *study, Module *module)
{
    const StubRemedy *remedy = stub_remedy(&(Stub){.kind = STUB_PLT});
    double share = 0;
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        share += is_left_over(stub, module) ? stub->row.share : 0;
    Cure *cure =
        add(study, module, "shared-stubs", FLAG_NO_PLT,
            g_strdup_printf("Build all of %s with -fno-plt, since many callers share its stubs.",
                            text_basename(module->path)),
            share * remedy->most_won, remedy->risk);
    if (!cure)
        return;
    cure->share = share;
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        if (cure->worth_trying && is_left_over(stub, module))
            stub->cure = cure;
}

bool module_is_bolted(const Module *module)
{
    GElf_Shdr section;
    return module && module->image && image_section(module->image, ".note.bolt_info", &section);
}

bool module_is_laid_out(const Module *module)
{
    return module_is_bolted(module) ||
           (module && module->image && cursor_left(&module->image->origins));
}

Cure *study_new_layout(const Study *study, Module *module)
{
    const char *name = text_basename(module->path);
    Cure *cure = cure_new(
        CURE_LAYOUT, (Location){module, NO_ADDRESS},
        module_is_go(module)
            ? g_strdup_printf("Build %s with 'go build -pgo', so that its hot code lies together.",
                              name)
            : g_strdup_printf("Reorder the basic blocks and functions of %s from a profile, so "
                              "that hot code is "
                              "contiguous and falls through. 'uopscope try' does that to a copy; "
                              "-fprofile-use or BOLT does it in a build.",
                              name));
    cure->share = profile_share(study->profile, module->time);
    cure->confidence = CONFIDENCE_MEDIUM;
    cure->risk = "The order suits the training input. A build that already uses PGO gains less.";
    cure_read_source(cure);
    return cure;
}

/* Taken branches that reordering could remove: mostly-taken forward ones, and local jumps. */
static double avoidable_taken_branches(Module *module)
{
    double count = 0;
    table_each (BranchSite, branch, module->branches) {
        const Insn *insn = &branch->insn;
        if (branch->is_counted && insn->kind == INSN_CONDITIONAL && insn->target > insn->address)
            count += (double)(branch->taken - MIN(branch->taken, branch->not_taken));
        else if (branch->is_counted && insn->kind == INSN_JUMP &&
                 module_function_at(module, insn->target) ==
                     module_function_at(module, insn->address))
            count += (double)branch->taken;
    }
    return count;
}

static double plt_calls(Module *module)
{
    double count = 0;
    table_each (BranchSite, branch, module->branches)
        if (branch->is_counted && insn_is_direct(&branch->insn) &&
            !stubs_in_plt(module->stubs, branch->address) &&
            stubs_in_plt(module->stubs, branch->insn.target))
            count += (double)branch->taken;
    return count;
}

/* The share of the time that reordering a module may save, from its counts or else its footprint.
 */
static double layout_saving(const Study *study, Module *module)
{
    if (!study->counting.decides)
        return study->footprint.exceeds_l1i ? LAYOUT_WINS * study->footprint.lines.share_beyond *
                                                  lines_seen(module) / study->footprint.lines.seen
                                            : 0;
    Simulated own = simulation_sum(study->simulation, module, 0, UINT64_MAX);
    double avoidable = avoidable_taken_branches(module) / MAX(own.instructions, 1),
           misses = own.misses[STRUCTURE_L1I] / MAX(own.instructions, 1);
    return profile_share(study->profile, module->time) *
           MIN(avoidable * (TAKEN_WINS + MISSED_TAKEN_WINS * misses) +
                   PLT_CALL_WINS * plt_calls(module) / MAX(own.instructions, 1),
               MOST_LAYOUT_WINS);
}

static void add_layout(Study *study, Module *module)
{
    Gain gain = study_gain(study, layout_saving(study, module));
    if (!(gain.high >= LEAST_LISTED))
        return;
    if (module_is_laid_out(module)) {
        warn(study->warnings, "laid-out-already",
             "%s has reordered %s already, so no new layout is advised for it.",
             module_is_bolted(module) ? "BOLT" : "uopscope", text_basename(module->path));
        return;
    }
    Cure *cure = cure_set_add(study->cures, study_new_layout(study, module));
    cure->gain = gain;
    cure->worth_trying = gain.high >= LEAST_WORTH && study->profile->total.samples >= FEW_SAMPLES;
}

void study_cure_modules(Study *study)
{
    pointers_each (Module, module, study->profile->modules) {
        if (!module->image || module_is_generated(module) || !study_covers_module(study, module) ||
            study->scope.symbol)
            continue;
        add_no_plt(study, module);
        add_layout(study, module);
        for (const Rule *const *rule = all_rules; *rule; rule++)
            if (build_flags_avoiding((*rule)->kind))
                add_flag(study, module, *rule);
    }
}
