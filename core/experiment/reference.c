#include "core/experiment/reference.h"

#include "core/experiment/variant.h"

static const char *const output_names[OUTPUT_KINDS] = {"standard output", "standard error",
                                                       "--check-file content"};

enum {
    USUAL_RUNS = 16 /* to sweep, and to confirm one winner */
};

static void note_variation(Reference *reference, const Outcome *again)
{
    for (int kind = 0; kind < OUTPUT_KINDS; kind++) {
        reference->varies[kind] |=
            !g_str_equal(again->digests[kind], reference->outcome.digests[kind]);
        if (reference->varies[kind])
            warn(reference->bench->results.warnings, "output-varies",
                 "The original's %s varies from run to run, so copies were not checked against it; "
                 "their exit status was.",
                 output_names[kind]);
    }
}

void reference_init(Reference *reference, Bench *bench, Program program)
{
    *reference = (Reference){
        .bench = bench,
        .program = program,
        .flaky_status = NOT_FLAKY,
        .variants = g_ptr_array_new_with_free_func((GDestroyNotify)variant_free),
        .surveys = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)survey_free)};
}

Survey *reference_survey(Reference *reference, Module *module, GError **error)
{
    Survey *survey = g_hash_table_lookup(reference->surveys, module);
    if (!survey && (survey = survey_new(module->image, module->stubs, error)))
        g_hash_table_insert(reference->surveys, module, survey);
    return survey;
}

bool reference_establish(Reference *reference, Bench *bench, Program original, Profile **profile,
                         GError **error)
{
    reference_init(reference, bench, original);
    const Program *program = &reference->program;
    Outcome *first = &reference->outcome, second;
    if (!bench_choose_pairing(bench, program, 1, first, error) ||
        !bench_check(bench, program, first, true, error))
        return false;
    if (!bench->options.is_budget_open && bench->results.runs <= 2)
        bench_foresee(bench, first->seconds, USUAL_RUNS);
    if (first->lacks_file)
        return fail(error,
                    "a --check-file cannot be read after the command has run; check its path");
    if (profile ? (*profile = bench_profile(bench, program, &second, error)) == NULL
                : !bench->operations->run(bench, program, &second, error))
        return false;
    g_autofree char *ending = outcome_ending(first), *then = outcome_ending(&second);
    if (first->exit_status != second.exit_status)
        return fail(error,
                    "the command %s and then %s; it must end the same way each time, which "
                    "--prepare can help with",
                    ending, then);
    if (first->exit_status)
        warn(bench->results.warnings, "command-failed",
             "The command %s in every run; check that it did its real work.", ending);
    note_variation(reference, &second);
    if (bench->state.timeout == 0)
        bench->state.timeout = bench_timeout_after(MAX(first->seconds, second.seconds));
    return bench_look_for_fixed_time(bench, program, first, &second, error);
}

void reference_clear(Reference *reference)
{
    g_clear_pointer(&reference->variants, g_ptr_array_unref);
    g_clear_pointer(&reference->surveys, g_hash_table_unref);
}

static int differing_output(const Reference *reference, const Outcome *outcome)
{
    for (int kind = 0; kind < OUTPUT_KINDS; kind++)
        if (!reference->varies[kind] &&
            !g_str_equal(outcome->digests[kind], reference->outcome.digests[kind]))
            return kind;
    return -1;
}

char *reference_objection(Reference *reference, const Outcome *outcome)
{
    enum {
        SECOND_LOOKS = 3
    };
    Bench *bench = reference->bench;
    if (outcome->exit_status != reference->outcome.exit_status) {
        g_autofree char *ending = outcome_ending(outcome);
        return g_strdup_printf("the copy %s, unlike the original", ending);
    }
    const char *broken = bench_lone_failure(bench, outcome, &reference->outcome);
    if (broken)
        return g_strdup_printf("%s reported an error in the copy, unlike the original", broken);
    if (bench_has_metric(bench) && !(outcome->metric > 0))
        return g_strdup("no figure was found in the copy's output");
    /* Output that holds a rounded time can agree twice by chance. */
    Outcome again;
    g_autoptr(GError) failure = NULL; /* the next run reports any error */
    for (int look = 0; look < SECOND_LOOKS && differing_output(reference, outcome) >= 0 &&
                       bench->operations->run(bench, &reference->program, &again, &failure);
         look++)
        note_variation(reference, &again);
    int kind = differing_output(reference, outcome);
    return kind < 0
               ? NULL
               : g_strdup_printf("the copy's %s differs from the original's", output_names[kind]);
}
