/* Words, pads and plans for a function's findings. */
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/study/steps.h"

enum {
    MOST_PLANNED_INSNS =
        40000,   /* planning is quadratic at worst; large interpreters have a third as many */
    BATCH = 128, /* of functions; work is counted between batches, so results repeat */
};

/* Limits on planning, in instructions laid out. A core does some 50 million a second. */
static const double UNASKED_WORK = 5e6, ASKED_WORK = 1.2e8;

/*
 * The least that a plan must be expected to save, of all the time and of its function's. Timed
 * gains are about half of the expected ones.
 */
static const double LEAST_SAVING = 0.005, LEAST_OWN_SAVING = 0.06;

/*
 * The most of its time that a function can save. Hazards in one loop overlap, and the worst
 * placement yet timed was 2.23 times as slow.
 */
static const double MOST_SAVED = 0.6;

/* The work on one function. A thread fills it in, and take_over then adds it to the study. */
typedef struct {
    FunctionFindings *function;
    bool plans, is_too_large;
    double work;
    char **messages; /* for each finding, if it had none */
} Job;

/* Changes nothing in the study. `remaining` gets the hazards that the plan does not clear. */
static Cure *make_plan(const Study *study, const FunctionFindings *function, const Problem *problem,
                       GArray *remaining, double *work)
{
    Cure *cure = plan_function(problem, function->entry.module, remaining, work);
    if (!cure)
        return NULL;
    cure->share = profile_share(
        study->profile,
        module_tally(function->entry.module, problem->code->start, problem->code->end).time);
    cure->gain = study_gain(study, fmin(cure->time_saved, MOST_SAVED * cure->share));
    const Finding *lead = NULL;
    double expected = 0;
    pointers_each (Finding, finding, function->findings)
        if (!hazards_include(remaining, &finding->hazard)) {
            expected += finding->confidence > CONFIDENCE_LOW ? finding->expected_loss : 0;
            lead = finding_leads(finding, lead) ? finding : lead;
        }
    if (lead)
        cure->confidence = lead->confidence;
    if (!study->scope.has_no_profile) /* the plan may bring hazards of its own */
        expected = fmin(expected, cure->saving);
    bool matters = expected >= LEAST_SAVING &&
                   expected >= LEAST_OWN_SAVING * (study->scope.has_no_profile ? 1 : cure->share);
    cure->worth_trying = matters && study_gains_enough(study, cure);
    return cure;
}

/* Finding its hazards again also records what the counters say of each, which the planner uses. */
static ModelledFunction *model_for_planning(const Study *study, Module *module, const Code *code)
{
    ModelledFunction *modelled = modelled_new(study, module, code);
    g_autoptr(GArray) findings = array_new(Finding);
    findings_add(study, modelled, findings);
    return modelled;
}

static void work_on(void *item, void *context)
{
    Job *job = item;
    const Study *study = context;
    FunctionFindings *function = job->function;
    Module *module = function->entry.module;
    g_autoptr(Code) code =
        code_decode(module->image, module_function_at(module, function->entry.address));
    g_autoptr(ModelledFunction) modelled = model_for_planning(study, module, code);
    Problem problem = modelled_problem(study, modelled);
    job->messages = g_new0(char *, function->findings->len);
    for (unsigned i = 0; !function->advised && i < function->findings->len; i++) {
        Finding *finding = function->findings->pdata[i];
        job->messages[i] = finding->hazard.rule->describe(code, &finding->hazard);
        if (!pad_for_hazard(&problem, &finding->hazard, &finding->pad))
            finding->remedy = finding->hazard.rule->remedy;
    }
    job->is_too_large = job->plans && code->insns->len > MOST_PLANNED_INSNS;
    if (!job->plans || job->is_too_large || module_is_generated(module))
        return;
    g_autoptr(GArray) remaining = array_new(Hazard);
    function->plan = make_plan(study, function, &problem, remaining, &job->work);
    pointers_each (Finding, finding, function->findings)
        if (function->plan && !hazards_include(remaining, &finding->hazard))
            finding->cure = function->plan;
}

/* Advises a change to the source, for a finding that no pad clears. */
static void add_source_cure(Study *study, Finding *finding)
{
    Cure *cure = finding->cure =
        cure_set_add(study->cures, cure_advising(CURE_SOURCE, finding->row.location, finding->rule,
                                                 0, text_sentence(finding->remedy)));
    cure->share = finding->row.share;
    cure->gain = study_gain(study, fmin(finding->hazard.loss, MOST_SAVED * cure->share));
    cure->saving = finding->row.rank;
    cure->confidence = finding->confidence;
    cure->worth_trying = finding->matters && study_gains_enough(study, cure);
}

static void take_over(Study *study, const Job *job)
{
    FunctionFindings *function = job->function;
    if (job->plans && function->plan)
        function->plan = cure_set_add(study->cures, function->plan);
    for (unsigned i = 0; i < function->findings->len; i++) {
        Finding *finding = function->findings->pdata[i];
        if (job->messages[i])
            finding->message = module_keep(function->entry.module, job->messages[i]);
        if (job->plans && !finding->cure && finding->remedy &&
            !module_is_generated(function->entry.module))
            add_source_cure(study, finding);
    }
    g_free((void *)job->messages);
    function->advised = true;
    function->is_too_large |= job->is_too_large;
    function->planned |= job->plans;
    study->unplanned -= job->plans;
    if (job->is_too_large)
        warn(study->warnings, "too-large-to-plan",
             "The function at 0x%" PRIx64
             " has over %d instructions, so its findings get nops one by one, and no padding for "
             "the function as a whole.",
             function->entry.address, MOST_PLANNED_INSNS);
}

static uint64_t size_of(const Job *job)
{
    Location entry = job->function->entry;
    return module_function_at(entry.module, entry.address)->end - entry.address;
}

/* Large functions go first, so that the cores finish at about the same time. */
static int largest_first(const void *a, const void *b)
{
    return COMPARE(size_of(*(Job *const *)b), size_of(*(Job *const *)a));
}

/* Returns the work that it took. */
static double advise_batch(Study *study, void *const *functions, unsigned count, bool plans)
{
    Job jobs[BATCH];
    void *items[BATCH];
    unsigned pending = 0;
    for (unsigned i = 0; i < count; i++) {
        FunctionFindings *function = functions[i];
        jobs[pending] = (Job){.function = function, .plans = plans && !function->planned};
        items[pending] = &jobs[pending];
        pending += jobs[pending].plans || !function->advised;
    }
    qsort((void *)items, pending, sizeof(*items), largest_first);
    parallel_each(items, pending, work_on, study);
    double work = 0;
    for (unsigned i = 0; i < pending; i++) {
        take_over(study, &jobs[i]);
        work += jobs[i].work;
    }
    return work;
}

void study_advise(Study *study, const GPtrArray *functions)
{
    double work = 0;
    for (unsigned first = 0; first < functions->len; first += BATCH)
        work += advise_batch(study, functions->pdata + first, MIN(BATCH, functions->len - first),
                             work < ASKED_WORK);
    pointers_each (FunctionFindings, function, functions)
        if (!function->planned)
            warn(study->warnings, "too-many-to-plan",
                 "There are too many functions to work out the padding of them all, so the minor "
                 "findings get nops one by one. --symbol gives the padding of any one function.");
}

FunctionFindings *study_findings_of(const Study *study, Location entry)
{
    pointers_each (FunctionFindings, function, study->suspect)
        if (location_equal(&function->entry, &entry))
            return function;
    return NULL;
}

Cure *study_new_plan(const Study *study, Location entry)
{
    const FunctionFindings *function = study_findings_of(study, entry);
    if (!function || function->planned)
        return function && function->plan ? cure_copy(function->plan) : NULL;
    const Code *code = module_code_at(entry.module, entry.address);
    if (code->insns->len > MOST_PLANNED_INSNS || module_is_generated(entry.module))
        return NULL;
    g_autoptr(ModelledFunction) modelled = model_for_planning(study, entry.module, code);
    Problem problem = modelled_problem(study, modelled);
    g_autoptr(GArray) remaining = array_new(Hazard);
    double work = 0;
    return make_plan(study, function, &problem, remaining, &work);
}

static Cure *new_move(const Study *study, Location entry, unsigned offset, bool bypass_plt)
{
    const Code *code = module_code_at(entry.module, entry.address);
    Cure *cure = cure_moving(entry.module, code, offset, NULL, bypass_plt);
    cure->share =
        profile_share(study->profile, module_tally(entry.module, code->start, code->end).time);
    cure_read_source(cure);
    return cure;
}

Cure *study_new_shift(const Study *study, Location entry, unsigned offset)
{
    return new_move(study, entry, offset, false);
}

Cure *study_new_plt_bypass(const Study *study, Location entry)
{
    return new_move(study, entry, (unsigned)entry.address, true);
}

void study_costs_by_offset(const Study *study, Location entry, double costs[LINE_BYTES])
{
    g_autoptr(ModelledFunction) function =
        modelled_new(study, entry.module, module_code_at(entry.module, entry.address));
    Problem problem = modelled_problem(study, function);
    for (unsigned offset = 0; offset < LINE_BYTES; offset++)
        costs[offset] = plan_cost_at(&problem, offset);
}

static int costliest_first(const void *a, const void *b)
{
    return COMPARE((*(FunctionFindings *const *)b)->cost, (*(FunctionFindings *const *)a)->cost);
}

static void group_by_function(Study *study)
{
    g_autoptr(GHashTable) known = g_hash_table_new(location_hash, location_equal);
    array_each (Finding, finding, study->lists[LIST_FINDINGS]) {
        Location entry = finding->row.location;
        if (!finding->hazard.rule) {
            if (!finding->cure && isfinite(finding->row.rank))
                add_source_cure(study, finding);
            continue;
        }
        entry.address = module_function_at(entry.module, entry.address)->start;
        FunctionFindings *function = g_hash_table_lookup(known, &entry);
        if (!function) {
            function = g_new(FunctionFindings, 1);
            *function = (FunctionFindings){.entry = entry, .findings = g_ptr_array_new()};
            g_hash_table_add(known, function);
            g_ptr_array_add(study->suspect, function);
        }
        finding->function = function;
        function->cost += finding->row.rank;
        g_ptr_array_add(function->findings, finding);
    }
    g_ptr_array_sort(study->suspect, costliest_first);
    study->unplanned = study->suspect->len;
}

/* Whether to plan functions that cannot be worth changing. A brief study would only count them. */
static bool wants_lesser_plans(const Study *study)
{
    table_each (Cure, cure, study->cures)
        if (cure->worth_trying)
            return true;
    return !study->scope.is_brief || scope_is_focused(&study->scope);
}

/* Plans every function that could be worth changing, then more until UNASKED_WORK is spent. */
void study_plan_what_matters(Study *study)
{
    enum {
        SMALL_BATCH = 4
    };
    group_by_function(study);
    const GPtrArray *functions = study->suspect;
    double work = 0;
    for (unsigned first = 0; first < functions->len; first += SMALL_BATCH) {
        const FunctionFindings *function = functions->pdata[first];
        bool is_lesser = !study->scope.has_no_profile && function->cost < LEAST_SAVING;
        if ((work > UNASKED_WORK && (study->scope.has_no_profile || is_lesser)) ||
            (is_lesser && !wants_lesser_plans(study)))
            break;
        work += advise_batch(study, functions->pdata + first,
                             MIN(SMALL_BATCH, functions->len - first), true);
    }
}

bool finding_leads(const Finding *finding, const Finding *other)
{
    if (!other)
        return true;
    bool is_sure = finding->confidence > CONFIDENCE_LOW;
    return is_sure != (other->confidence > CONFIDENCE_LOW) ? is_sure
                                                           : finding->row.share > other->row.share;
}

bool finding_pad_is_alternative(const Finding *finding)
{
    const Cure *cure = finding->cure;
    if (!cure || !cure_moves_code(cure))
        return true;
    uint64_t shift = (cure->offset - cure->location.address) % LINE_BYTES;
    const Pad *only = cure->pads->len == 1 && !shift ? array_at(cure->pads, Pad, 0) : NULL;
    return cure->pads->len
               ? !only || only->address != finding->pad.address || only->bytes != finding->pad.bytes
               : finding->pad.address != cure->location.address || finding->pad.bytes != shift;
}
