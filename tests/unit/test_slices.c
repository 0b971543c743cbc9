/* Sweeps of simulated slices, whose true costs are known. */
#include "core/cure/sweep.h"
#include "core/stats/slices.h"
#include "tests/unit/scripted_bench.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    PLACEMENTS = TWIN_PLACEMENT + 1,
    ROUNDS = 20,
    SIMULATIONS = 200
};

/* Standard deviations of logarithms: of a slice's work, the machine, and a placement's page. */
typedef struct {
    double work, machine, luck;
    bool repeats_work;
    bool is_shared; /* in every fifth round, in which offsets under 16 take twice as long */
} Noise;

/* Offsets from 32 to 47 take a tenth less. A tenth of the slices are preempted, and time drifts. */
static GArray *simulate(GRand *random, Noise noise, unsigned work_seed)
{
    GArray *slices = array_new(Slice);
    g_autoptr(GRand) work = g_rand_new_with_seed(work_seed);
    double luck[PLACEMENTS], drift = 0;
    unsigned deal[PLACEMENTS];
    for (unsigned i = 0; i < PLACEMENTS; i++) {
        luck[i] = scripted_noise(random, noise.luck, 0);
        deal[i] = i;
    }
    for (unsigned i = 0; i < ROUNDS * PLACEMENTS; i++) {
        unsigned at = i % PLACEMENTS, other = g_rand_int_range(random, (int)at, PLACEMENTS),
                 placement = deal[other];
        deal[other] = deal[at];
        deal[at] = placement;
        drift += scripted_noise(random, 0.003, 0);
        double cost = (placement / 16 == 2 ? log(0.9) : 0) + luck[placement] + drift +
                      scripted_noise(work, noise.work, 0) +
                      scripted_noise(random, noise.machine, 0.1);
        cost += noise.is_shared && i / PLACEMENTS % 5 == 0 && placement % 64 < 16 ? log(2) : 0;
        array_push(slices, Slice, (uint32_t)(3e5 * exp(cost)), 100, placement);
    }
    return slices;
}

static Sweep *sweep_with(GRand *random, Noise noise)
{
    Sweep *sweep = sweep_new((Location){0}, 1);
    sweep->cover = 1;
    g_ptr_array_set_size(sweep->placements, PLACEMENTS);
    unsigned seed = g_rand_int(random);
    g_autoptr(GArray) first = simulate(random, noise, seed),
                      second = simulate(random, noise, seed + !noise.repeats_work);
    assert_true(slices_estimate((const GArray *[]){first, second}, PLACEMENTS,
                                (double *[]){sweep->costs[0], sweep->costs[1]}));
    return sweep;
}

/* Returns the mean half-width. */
static double check_coverage(Noise noise)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned covered = 0, covered_afresh = 0, like_itself = 0;
    double reach = 0;
    for (unsigned i = 0; i < SIMULATIONS; i++) {
        g_autoptr(Sweep) sweep = sweep_with(random, noise);
        Interval gain = sweep_command_gain(sweep, 40, FROM_ALL_SLICES, 1),
                 twin = sweep_self_check(sweep);
        covered += gain.low <= 1 / 0.9 && 1 / 0.9 <= gain.high;
        Interval fresh = sweep_command_gain(sweep, 32 + i % 16, FROM_FRESH_SLICES, 1);
        covered_afresh += fresh.low <= 1 / 0.9 && 1 / 0.9 <= fresh.high;
        like_itself += twin.low <= 1 && 1 <= twin.high;
        reach += (gain.high / gain.speedup - 1) / SIMULATIONS;
    }
    assert_in_range(covered, 0.9 * SIMULATIONS, 0.99 * SIMULATIONS);
    assert_in_range(covered_afresh, 0.88 * SIMULATIONS, 0.99 * SIMULATIONS);
    assert_in_range(like_itself, 0.9 * SIMULATIONS, 0.99 * SIMULATIONS);
    return reach;
}

static void intervals_allow_for_the_luck_of_a_page(void **state)
{
    check_coverage((Noise){.machine = 0.01, .luck = 0.01});
}

static void the_same_work_twice_narrows_the_intervals(void **state)
{
    double paired = check_coverage((Noise){.work = 0.2, .machine = 0.02, .repeats_work = true});
    assert_true(2 * paired < check_coverage((Noise){.work = 0.2, .machine = 0.02}));
}

static void one_unlucky_page_widens_only_its_own_interval(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Sweep) sweep = sweep_with(random, (Noise){.machine = 0.01});
    sweep->costs[1][9] += log(2.5);
    Interval unlucky = sweep_command_gain(sweep, 9, FROM_ALL_SLICES, 1),
             other = sweep_command_gain(sweep, 10, FROM_ALL_SLICES, 1);
    assert_true(unlucky.low < 1 / 2.5 + 0.01 && unlucky.high > 0.99 && unlucky.high < 1.02);
    assert_true(other.high - other.low < 0.02);
}

static void a_cost_that_comes_now_and_then_is_not_trimmed_away(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Sweep) sweep = sweep_with(random, (Noise){.machine = 0.01, .is_shared = true});
    assert_float_equal(sweep_command_gain(sweep, 20, FROM_ALL_SLICES, 1).speedup, 1.2, 0.05);
}

static void too_few_slices_give_no_estimate(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) slices = g_array_set_size(simulate(random, (Noise){0}, 0), PLACEMENTS);
    double costs[2][PLACEMENTS];
    assert_false(slices_estimate((const GArray *[]){slices, slices}, PLACEMENTS,
                                 (double *[]){costs[0], costs[1]}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_allow_for_the_luck_of_a_page),
        cmocka_unit_test(the_same_work_twice_narrows_the_intervals),
        cmocka_unit_test(one_unlucky_page_widens_only_its_own_interval),
        cmocka_unit_test(a_cost_that_comes_now_and_then_is_not_trimmed_away),
        cmocka_unit_test(too_few_slices_give_no_estimate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
