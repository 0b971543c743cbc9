/* Finds out whose fault a failed run was: the pairing's, the command's own, or the copy's. */
#include "core/experiment/variant.h"

enum {
    REPEATS = 2,
    FEWEST_LOOKS = 3,
    MOST_LOOKS = 30
};

/*
 * Whether the program fails when run alone. If no run can be made this is false, and the next run
 * reports the error.
 */
static bool fails_alone(Bench *bench, const Program *program, int expected, int *status)
{
    Outcome outcome;
    g_autoptr(GError) failure = NULL;
    if (bench->state.interrupted || !bench->operations->run(bench, program, &outcome, &failure))
        return false;
    return (*status = outcome.exit_status) != expected;
}

static bool fails_in_company(Bench *bench, const Program *program, int expected)
{
    Outcome outcomes[2];
    g_autoptr(GError) failure = NULL;
    return bench->operations->run_pair(bench, (Program[]){*program, *program}, outcomes,
                                       &failure) &&
           (outcomes[0].exit_status != expected || outcomes[1].exit_status != expected);
}

static bool note_flaky(Reference *reference, int status)
{
    reference->flaky_status = status;
    warn(reference->bench->results.warnings, "command-flaky",
         "The original itself fails now and then, so runs that failed as it does were made again. "
         "A copy that fails so only rarely would not be noticed.");
    return true;
}

bool variant_is_excused(Variant *variant, Bench *bench, const Outcome *outcome, bool was_paired)
{
    Reference *reference = variant->reference;
    int expected = reference ? reference->outcome.exit_status : 0, status;
    if (outcome->exit_status == expected || outcome->timed_out || variant->refusal)
        return false;
    if (was_paired && bench->state.pairing == PAIRING_CONCURRENT &&
        fails_in_company(bench, reference ? &reference->program : &variant->program, expected)) {
        bench->state.pairing = PAIRING_ALTERNATE;
        bench->state.pairing_reason = "the command failed when two of it ran at once";
        return true;
    }
    if (!reference)
        return false;
    if (outcome->exit_status == reference->flaky_status || variant->is_original)
        return note_flaky(reference, outcome->exit_status);
    int repeats = 0;
    while (repeats < REPEATS && fails_alone(bench, &variant->program, expected, &status))
        repeats++;
    if (repeats == REPEATS)
        return false;
    for (int look = 0; look < FEWEST_LOOKS || (look < MOST_LOOKS && bench_has_time(bench, 0));
         look++)
        if (fails_alone(bench, &reference->program, expected, &status) &&
            note_flaky(reference, status) && status == outcome->exit_status)
            return true;
    g_autofree char *ending = outcome_ending(outcome);
    variant->refusal =
        g_strdup_printf("one run %s, which did not happen again; the fault may be the "
                        "command's own, but the copy is not trusted",
                        ending);
    return false;
}
