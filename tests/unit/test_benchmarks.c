/* The statistics of scale and compare, on simulated noise. */
#include "core/stats/growth.h"
#include "core/stats/placements.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    SIMULATIONS = 400,
    RUNS = 20,
    LAYOUTS = 8
};

static GRand *source;

/* The logarithm of a run's slow-down: 3% of noise, and one run in twenty spoiled. */
static double noise(void)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(source)));
    double angle = g_rand_double_range(source, 0, 2 * G_PI);
    return 0.03 * radius * sin(angle) + (g_rand_int_range(source, 0, 20) ? 0 : 0.4);
}

typedef struct {
    double first, factor; /* the sizes */
    unsigned count;
    double start_up, unit, exponent; /* time = start_up + unit * size^exponent */
    double slowdowns[8];             /* by size; 0 for none */
} Model;

typedef struct {
    unsigned verdicts[GROWTH_VERDICTS], covered, jumps[8];
    double start_up;
} Summary;

static Summary simulate(Model model)
{
    Summary summary = {0};
    for (int i = 0; i < SIMULATIONS; i++) {
        GrowthPoint points[8];
        for (unsigned p = 0; p < model.count; p++) {
            double size = model.first * pow(model.factor, p),
                   work = model.unit * pow(size, model.exponent) * MAX(model.slowdowns[p], 1);
            g_autoptr(GArray) times = array_new(double);
            for (int run = 0; run < RUNS; run++)
                array_push(times, double, (model.start_up + work) * exp(noise()));
            points[p] = (GrowthPoint){.size = size, .time = estimate_of(times)};
        }
        Growth growth = growth_fit(points, model.count, FIGURE_OF_COMMAND);
        summary.verdicts[growth.verdict]++;
        summary.covered +=
            growth.exponent.low <= model.exponent && model.exponent <= growth.exponent.high;
        summary.start_up += growth.start_up / SIMULATIONS;
        for (unsigned p = 0; p < model.count; p++)
            summary.jumps[p] += !isnan(points[p].jump);
    }
    return summary;
}

#define assert_mostly(count) assert_in_range(count, SIMULATIONS * 9 / 10, SIMULATIONS)

static void exponents_are_found_behind_start_up(void **state)
{
    const struct {
        Model model;
        GrowthVerdict verdict;
    } cases[] = {
        {{1e3, 1e3, 3, 1e-3, 1e-9, 1}, GROWTH_LINEAR},
        {{1e3, 10, 6, 50e-3, 10e-9, 1}, GROWTH_LINEAR},
        {{1e6, 2, 5, 1e-3, 2e-9, 1}, GROWTH_LINEAR},
        {{1e2, 10, 3, 1e-3, 1e-9, 2}, GROWTH_SUPERLINEAR},
        {{1e3, 2, 4, 1e-3, 2e-9, 2}, GROWTH_SUPERLINEAR},
        {{1e3, 10, 4, 1e-3, 1e-9, 1.5}, GROWTH_SUPERLINEAR},
        {{1e3, 100, 4, 1e-3, 1e-5, 0.5}, GROWTH_SUBLINEAR},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Summary summary = simulate(cases[i].model);
        assert_mostly(summary.verdicts[cases[i].verdict]);
        assert_int_equal(summary.verdicts[cases[i].verdict] + summary.verdicts[GROWTH_INCONCLUSIVE],
                         SIMULATIONS);
        assert_mostly(summary.covered);
        assert_true(fabs(summary.start_up / cases[i].model.start_up - 1) < 0.1);
    }
}

static void cache_steps_are_not_a_worse_algorithm(void **state)
{
    Summary one_step = simulate((Model){1e5, 10, 4, 1e-3, 1e-9, 1, {1, 1, 1, 8}});
    assert_mostly(one_step.verdicts[GROWTH_LINEAR]);
    assert_mostly(one_step.jumps[3]);
    assert_int_equal(one_step.jumps[2], 0);
    assert_mostly(
        simulate((Model){1e3, 10, 5, 0, 1e-10, 1, {1, 1, 2, 4, 12}}).verdicts[GROWTH_LINEAR]);
    assert_mostly(
        simulate((Model){1e6, 2, 5, 1e-3, 1e-9, 1, {1, 1, 1, 3, 3}}).verdicts[GROWTH_LINEAR]);
    /* Work that turns quadratic late rises further than any cache explains. */
    assert_mostly(
        simulate((Model){1e3, 10, 5, 0, 1e-9, 1, {1, 1, 2, 11, 101}}).verdicts[GROWTH_SUPERLINEAR]);
}

static void equal_times_are_flat_only_where_work_would_show(void **state)
{
    assert_mostly(simulate((Model){1e3, 1e3, 3, 1e-3, 0, 0}).verdicts[GROWTH_FLAT]);
    assert_int_equal(simulate((Model){10, 10, 3, 1e-3, 1e-9, 1}).verdicts[GROWTH_INCONCLUSIVE],
                     SIMULATIONS);
    assert_int_equal(simulate((Model){1e3, 100, 3, 1, 1e-9, 1}).verdicts[GROWTH_FLAT], 0);
}

enum {
    PLACEMENTS = 8
};

/* Each side has a slow-down for each placement. Counts the intervals that hold `speedup`. */
static unsigned count_holding(const double *a, const double *b, double more_work, double speedup)
{
    unsigned holding = 0;
    for (int i = 0; i < SIMULATIONS; i++) {
        GArray *gains[PLACEMENTS];
        for (unsigned p = 0; p < PLACEMENTS; p++) {
            gains[p] = array_new(double);
            for (int pair = 0; pair < RUNS; pair++)
                array_push(gains[p], double, a[p] - b[p] - log(more_work) + noise() - noise());
        }
        Interval code = interval_over_placements(gains, PLACEMENTS);
        holding += code.low <= speedup && speedup <= code.high;
        for (unsigned p = 0; p < PLACEMENTS; p++)
            g_array_unref(gains[p]);
    }
    return holding;
}

static void code_is_sized_apart_from_layout(void **state)
{
    const double loop[PLACEMENTS] = {0, 0, 0, 0, 0, 0, 0.5, 0.5},
                 later_loop[PLACEMENTS] = {0, 0, 0, 0, 0.5, 0.5, 0, 0};
    assert_mostly(count_holding(loop, loop, 1, 1));
    /* A longer prologue: B is slow at other offsets than A, but at no more of them. */
    assert_mostly(count_holding(loop, later_loop, 1, 1));
    assert_mostly(count_holding(loop, loop, 1.3, 1 / 1.3));
    assert_int_equal(count_holding(loop, loop, 1.3, 1), 0);
}

static int seed(void **state)
{
    g_rand_set_seed(source, 1);
    return 0;
}

int main(void)
{
    g_autoptr(GRand) owned = source = g_rand_new();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(exponents_are_found_behind_start_up, seed),
        cmocka_unit_test_setup(cache_steps_are_not_a_worse_algorithm, seed),
        cmocka_unit_test_setup(equal_times_are_flat_only_where_work_would_show, seed),
        cmocka_unit_test_setup(code_is_sized_apart_from_layout, seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
