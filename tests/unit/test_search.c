/* Decisions on simulated noise, and the intervals that they rest on. */
#include "core/experiment/experiment.h"
#include "tests/unit/scripted_bench.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    SIMULATIONS = 1000,
    CANDIDATES = 4
};

/* A pair takes about a second. Only the command "best" has the gain. */
static double half_a_second(const Script *script, char **words, unsigned offset)
{
    return 0.5 / (g_str_equal(words[0], "best") ? 1 + script->gain : 1);
}

/* How many experiments call a candidate faster. With a gain, only the one that has it counts. */
static unsigned count_wins(Script script, double gain, unsigned among, unsigned groups)
{
    Variant usual = {{(char *[]){"usual", NULL}}}, best = {{(char *[]){"best", NULL}}};
    script.seconds = half_a_second;
    script.gain = gain;
    unsigned wins = 0;
    for (; script.seed < SIMULATIONS; script.seed++) {
        g_autoptr(ScriptedBench) bench = scripted_bench_new(script);
        g_autoptr(Experiment) experiment = experiment_new(bench, 1);
        for (unsigned i = 0; i < CANDIDATES; i++) {
            Candidate *candidate =
                experiment_add(experiment, &usual, i == script.seed % among ? &best : &usual);
            candidate->group = i % groups;
        }
        experiment_decide(experiment, experiment->candidates);
        bool won = false;
        pointers_each (Candidate, candidate, experiment->candidates)
            won |=
                candidate->verdict == VERDICT_FASTER && (gain == 0 || candidate->variant == &best);
        wins += won;
        assert_true(bench_has_time(bench, -1.5)); /* its last pair may end late */
    }
    print_message("gain %.0f%%, noise %.0f%%, %.0f pairs: %u of %u\n", 100 * gain,
                  100 * script.noise, script.budget, wins, SIMULATIONS);
    return wins;
}

static void no_difference_is_rarely_called_faster(void **state)
{
    assert_in_range(count_wins((Script){.noise = 0.02, .budget = 150}, 0, 1, 1), 0, 15);
    assert_in_range(count_wins((Script){.noise = 0.10, .budget = 150}, 0, 1, 3), 0, 15);
    assert_in_range(count_wins((Script){.noise = 0.05, .budget = 30}, 0, 1, 3), 0, 15);
    assert_in_range(count_wins((Script){.noise = 0.02, .spoiled = 0.1, .budget = 150}, 0, 1, 3), 0,
                    15);
}

/* 150 pairs are the default budget for a command of 0.1 s. */
static void one_layout_with_three_percent_is_found_under_two_percent_noise(void **state)
{
    assert_in_range(count_wins((Script){.noise = 0.02, .budget = 150}, 0.03, CANDIDATES, 1), 800,
                    SIMULATIONS);
}

static void the_limit_on_copies_is_not_called_a_lack_of_time(void **state)
{
    Variant usual = {{(char *[]){"usual", NULL}}};
    g_autoptr(ScriptedBench) bench = scripted_bench_new((Script){half_a_second, .budget = 150});
    bench->state.copied_bytes = UINT64_C(3) << 30;
    g_autoptr(Experiment) experiment = experiment_new(bench, 1);
    const Candidate *candidate = experiment_add(experiment, &usual, &usual);
    experiment_decide(experiment, experiment->candidates);
    assert_int_equal(candidate->verdict, VERDICT_NOT_TRIED);
    assert_non_null(warnings_find(experiment->warnings, "copy-limit"));
}

static void intervals_cover_the_truth(void **state)
{
    static const unsigned sizes[] = {3, 8, 20, 100};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        unsigned covered = 0;
        for (unsigned round = 0; round < 4000; round++) {
            g_autoptr(GArray) gains = array_new(double);
            while (gains->len < sizes[i])
                array_push(gains, double, 0.1 + scripted_noise(random, 0.07, 0));
            Interval interval = interval_of(gains);
            covered += interval.low <= exp(0.1) && exp(0.1) <= interval.high;
        }
        assert_in_range(covered, 3740, 3860);
    }
}

static void students_t_matches_the_tables(void **state)
{
    assert_float_equal(student_t(5), 2.571, 0.002);
    assert_float_equal(student_t(10), 2.228, 0.001);
    assert_float_equal(student_t(60), 2.000, 0.001);
}

static void a_wide_interval_is_never_no_difference(void **state)
{
    assert_int_equal(verdict_of((Interval){1, 0.95, 1.05, 9, 8}, 0.01), VERDICT_INCONCLUSIVE);
    assert_int_equal(verdict_of((Interval){1, NAN, NAN, 1}, 0.01), VERDICT_INCONCLUSIVE);
    assert_int_equal(verdict_of((Interval){1.004, 1.001, 1.007, 9, 8}, 0.01),
                     VERDICT_NO_DIFFERENCE);
    assert_int_equal(verdict_of((Interval){0.9, 0.85, 0.95, 9, 8}, 0.01), VERDICT_SLOWER);
}

static void a_difference_needs_the_99_percent_interval(void **state)
{
    static const double tables[][2] = {{2, 9.925}, {5, 4.032}, {10, 3.169}, {60, 2.660}};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        double error = 0.1 / tables[i][1];
        assert_int_equal(verdict_of(interval_around(0.1002, error, tables[i][0], 0), 0.01),
                         VERDICT_FASTER);
        assert_int_equal(verdict_of(interval_around(0.0998, error, tables[i][0], 0), 0.01),
                         VERDICT_INCONCLUSIVE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_difference_is_rarely_called_faster),
        cmocka_unit_test(one_layout_with_three_percent_is_found_under_two_percent_noise),
        cmocka_unit_test(the_limit_on_copies_is_not_called_a_lack_of_time),
        cmocka_unit_test(intervals_cover_the_truth),
        cmocka_unit_test(students_t_matches_the_tables),
        cmocka_unit_test(a_difference_needs_the_99_percent_interval),
        cmocka_unit_test(a_wide_interval_is_never_no_difference),
    };
    return cmocka_run_group_tests_name("search", tests, NULL, NULL);
}
