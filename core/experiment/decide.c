/* Times candidates until each is decided, or the time for them is spent. */
#include "core/experiment/experiment.h"

enum {
    FIRST_LOOK = 5, /* pairs; each later look doubles them */
    MOST_LOOKS = 8
};

static const uint64_t MOST_COPIED_BYTES = UINT64_C(2) << 30;

/*
 * Builds the candidates that fit the budget. One of each group is always built, to learn whether
 * its function can be moved.
 */
static GPtrArray *admit(Experiment *experiment, const GPtrArray *candidates)
{
    GPtrArray *admitted = g_ptr_array_new();
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    pointers_each (Candidate, candidate, candidates) {
        bool is_first = g_hash_table_add(groups, KEY(candidate->group));
        if (experiment->bench->state.copied_bytes > MOST_COPIED_BYTES) {
            warn(experiment->warnings, "copy-limit",
                 "The copies reached their limit of 2 GiB, so some layouts were not tried. Use a "
                 "stripped binary, or choose one function with --symbol.");
            break;
        }
        bool has_time = experiment_pairs_left(experiment) >= FIRST_LOOK * (admitted->len + 1);
        experiment->is_out_of_time |= !is_first && !has_time;
        if ((is_first || has_time) && !experiment->bench->state.interrupted &&
            experiment_admit(experiment, candidate))
            g_ptr_array_add(admitted, candidate);
    }
    return admitted;
}

/*
 * Stopping whenever the result looks good would find false gains. So a candidate is judged only
 * after fixed numbers of pairs, and those looks share the chance of a false win: a half for the
 * first, a sixth for the second, and so on.
 */
static void judge(const Experiment *experiment, Candidate *candidate, unsigned look,
                  unsigned rivals)
{
    const Bench *bench = experiment->bench;
    if (!candidate->gains->len || candidate_refusal(candidate))
        return;
    candidate_judge(candidate, bench, interval_of(candidate->gains));
    Verdict strict = verdict_among(candidate->interval, bench->options.threshold,
                                   rivals * (look + 1) * (look + 2));
    if (strict != candidate->verdict)
        candidate->verdict = VERDICT_INCONCLUSIVE;
    candidate->confirmed = candidate->verdict != VERDICT_INCONCLUSIVE;
}

static bool is_settled(const Experiment *experiment, const Candidate *candidate,
                       const GPtrArray *all)
{
    bool is_beaten = false;
    pointers_each (Candidate, other, all)
        is_beaten |= other->group == candidate->group && other->verdict == VERDICT_FASTER &&
                     other->interval.low > candidate->interval.speedup;
    return is_beaten || candidate_refusal(candidate) || candidate->confirmed ||
           candidate->interval.high <= 1 + experiment->bench->options.threshold;
}

/* Times the candidates in turn, so that all have as many pairs. Returns false once time is up. */
static bool time_up_to(Experiment *experiment, const GPtrArray *open, unsigned pairs)
{
    Outcome outcomes[2];
    for (unsigned have = 0; have < pairs; have++)
        pointers_each (Candidate, candidate, open) {
            if (candidate->gains->len > have || candidate_refusal(candidate))
                continue;
            if (experiment_pairs_left(experiment) < (have < FIRST_LOOK ? 0 : 1))
                return false;
            experiment_time_pair(experiment, candidate, outcomes);
        }
    return true;
}

void experiment_decide(Experiment *experiment, const GPtrArray *candidates)
{
    g_autoptr(GPtrArray) all = admit(experiment, candidates),
                         open = g_ptr_array_copy(all, NULL, NULL);
    bool has_time = true;
    for (unsigned look = 0; look < MOST_LOOKS && open->len && has_time; look++) {
        has_time = time_up_to(experiment, open, (unsigned)FIRST_LOOK << look);
        pointers_each (Candidate, candidate, open)
            judge(experiment, candidate, look, all->len);
        for (unsigned i = open->len; i-- > 0;)
            if (is_settled(experiment, open->pdata[i], all))
                g_ptr_array_remove_index(open, i);
    }
    experiment->is_out_of_time |= !has_time;
    pointers_each (Candidate, candidate, all)
        if (experiment->bench->options.precision > 0 && candidate->verdict == VERDICT_FASTER)
            experiment_confirm(experiment, candidate, 0);
}
