/* A function's hazards on all the CPUs advised for, as findings. */
#include "core/binary/elf/objects.h"
#include "core/study/steps.h"

enum {
    FEWEST_SAMPLES = 5
};

static const double LEAST_MATTERING_COST = 0.005;

static uint64_t hash_mnemonics(uint64_t hash, const Code *code, unsigned first, unsigned last)
{
    for (unsigned i = first; i <= last; i++)
        if (code_insn(code, i)->kind != INSN_NOP)
            hash = hash_text(hash, ZydisMnemonicGetString(code_insn(code, i)->mnemonic));
    return hash;
}

typedef struct {
    uint64_t seed;
    unsigned first, last;
} Stretch;

/* An id comes from the rule, the function and the instructions concerned, but from no address. */
static void assign_ids(const ModelledFunction *function, GArray *findings)
{
    const Code *code = function->code;
    g_autofree char *name =
        symbol_linkage_name(module_function_at(function->module, code->start)->name);
    uint64_t seed = name ? hash_text(0, name) : hash_mnemonics(0, code, 0, code->insns->len - 1);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    Stretch previous = {0};
    uint64_t content = 0;
    array_each (Finding, finding, findings) {
        const Hazard *hazard = &finding->hazard;
        /* A shift changes which instructions share a window, so their whole block counts. */
        const Block *block = code_block(code, code_insn(code, hazard->last)->block);
        bool regional = !hazard->rule || hazard->rule->regional;
        Stretch stretch = {hash_text(seed, finding->rule),
                           regional ? block->first : MIN(block->first, hazard->first),
                           regional ? block->last : hazard->last};
        if (memcmp(&stretch, &previous, sizeof(stretch)) != 0)
            content = hash_mnemonics(stretch.seed, code, stretch.first, stretch.last);
        previous = stretch;
        /*
         * Findings with the same content chain their ids from the previous one, since there may be
         * thousands.
         */
        void *last;
        uint64_t hash = g_hash_table_lookup_extended(latest, KEY(content), NULL, &last)
                            ? hash_text(GPOINTER_TO_SIZE(last), "again")
                            : content;
        g_hash_table_insert(latest, KEY(content), KEY(hash));
        finding->id = id_from(hash);
    }
}

/* The time in what the hazard slows: the tight loop around it, or else its own lines. */
static Tally affected_by(const ModelledFunction *function, const Hazard *hazard)
{
    const Code *code = function->code;
    int loop = code_loop_of(code, hazard->last);
    if (code_loop_is_tight(code, loop))
        return loop_tally(function->module, code, loop);
    uint64_t start = round_down(code_insn(code, hazard->first)->address, LINE_BYTES),
             end = round_up(insn_end(code_insn(code, hazard->last)), LINE_BYTES);
    return module_tally(function->module, MAX(start, code->start), MIN(end, code->end));
}

static bool is_hot(const Study *study, const ModelledFunction *function, const Hazard *hazard,
                   const Tally *affected)
{
    if (scope_is_focused(&study->scope))
        return true;
    if (study->scope.has_no_profile)
        return code_loop_of(function->code, hazard->last) >= 0;
    return affected->samples >= FEWEST_SAMPLES &&
           profile_share(study->profile, affected->time) >= 2 * HOT_SHARE;
}

static int minor_last(const void *a, const void *b)
{
    return COMPARE(((const Row *)a)->is_minor, ((const Row *)b)->is_minor);
}

/* Merges findings of the same hazard on several CPUs into one, worded for the worst CPU. */
static void merge_or_add(GArray *findings, unsigned after_other_cpus, Finding *finding)
{
    for (unsigned i = 0; i < after_other_cpus; i++) {
        Finding *known = array_at(findings, Finding, i);
        if (known->row.is_minor == finding->row.is_minor &&
            hazard_is_same(&known->hazard, &finding->hazard)) {
            known->cpus = finding->cpus |= known->cpus;
            if (finding->confidence != known->confidence ? finding->confidence > known->confidence
                                                         : finding->row.rank > known->row.rank)
                *known = *finding;
            return;
        }
    }
    g_array_append_val(findings, *finding);
}

/* In an unlinked object, drops the hazards that some offset open to the linker would avoid. */
static void drop_uncertain(const ModelledFunction *function, const CpuModel *cpu, GArray *hazards)
{
    const Code *code = function->code;
    uint64_t step = code->image ? image_alignment_at(code->image, code->start) : LINE_BYTES;
    if (step >= LINE_BYTES || !hazards->len)
        return;
    g_autoptr(Layout) layout = layout_new(code, function->heat, 0, code->insns->len - 1);
    g_autoptr(GArray) there = array_new(Hazard);
    for (uint64_t shift = step; shift < LINE_BYTES && hazards->len; shift += step) {
        g_array_set_size(there, 0);
        if (layout_place(layout, code->start + shift, NULL))
            rules_find(layout, cpu, there);
        for (unsigned i = hazards->len; i-- > 0;)
            if (!hazards_include(there, array_at(hazards, Hazard, i)))
                g_array_remove_index(hazards, i);
    }
}

void findings_add(const Study *study, ModelledFunction *function, GArray *findings)
{
    const GPtrArray *cpus = study->scope.cpus;
    g_autoptr(GArray) hazards = array_new(Hazard);
    /* The first CPU goes last, which leaves the layout modelled for it. */
    for (unsigned cpu = cpus->len; cpu-- > 0;) {
        unsigned after_other_cpus = findings->len;
        g_array_set_size(hazards, 0);
        rules_find(function->layout, cpus->pdata[cpu], hazards);
        drop_uncertain(function, cpus->pdata[cpu], hazards);
        array_each (Hazard, hazard, hazards) {
            Tally affected = affected_by(function, hazard);
            Finding finding = {
                .row = row_at(function->module, hazard->address,
                              profile_share(study->profile, affected.time), hazard->cost),
                .rule = hazard_name(hazard->rule->kind),
                .doubt = hazard->doubt,
                .cpus = UINT64_C(1) << cpu,
                .confidence = hazard->confidence,
                .basis = BASIS_MODELLED,
                .hazard = *hazard,
            };
            evidence_judge(study, function, &finding);
            if (finding.confidence != hazard->confidence) {
                finding.row.rank *=
                    confidence_factor(finding.confidence) / confidence_factor(hazard->confidence);
                finding.hazard.confidence = finding.confidence;
                g_array_append_val(function->judged, finding.hazard);
            }
            finding.row.is_minor = !is_hot(study, function, hazard, &affected);
            /* Without samples, code outside loops is examined only on request. */
            if (!finding.row.is_minor || !study->scope.has_no_profile)
                merge_or_add(findings, after_other_cpus, &finding);
        }
    }
    evidence_add_unexplained(study, function, findings);
    double whole = study->scope.has_no_profile && findings->len ? modelled_work(function) : 1;
    array_each (Finding, finding, findings) {
        finding->expected_loss = finding->row.rank / whole;
        finding->matters = finding->confidence > CONFIDENCE_LOW && !finding->row.is_minor &&
                           finding->expected_loss >= LEAST_MATTERING_COST;
    }
    g_array_sort(findings,
                 minor_last); /* so that a cold look-alike does not change a hot one's id */
    if (findings->len)
        assign_ids(function, findings);
}
