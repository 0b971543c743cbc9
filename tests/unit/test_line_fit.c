#include "core/cure/line_fit.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const double PRICE = 0.05;

/* Three stretches of random instructions. The last two take pads. */
static GArray *random_code(GRand *random)
{
    GArray *insns = array_new(FittedInsn);
    for (unsigned stretch = 0; stretch < 3; stretch++) {
        double count = g_rand_double_range(random, 1, 1000);
        for (int i = 0; i < 6; i++)
            array_push(insns, FittedInsn, (unsigned)g_rand_int_range(random, 1, 16), count,
                       i ? count : count * g_rand_double_range(random, 0, 0.1),
                       .takes_pad = stretch && !i);
    }
    return insns;
}

static void no_other_pads_cost_less(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20; round++) {
        g_autoptr(GArray) insns = random_code(random);
        unsigned offset = line_fit(insns, 16, PRICE);
        double fitted = line_fit_cost(insns, offset, PRICE), least = INFINITY;
        for (unsigned pads = 0; pads < LINE_BYTES * LINE_BYTES; pads++) {
            array_at(insns, FittedInsn, 6)->pad = pads % LINE_BYTES;
            array_at(insns, FittedInsn, 12)->pad = pads / LINE_BYTES;
            for (unsigned other = 0; other < LINE_BYTES; other += 16)
                least = fmin(least, line_fit_cost(insns, other, PRICE));
        }
        assert_int_equal(offset % 16, 0);
        assert_true(fabs(fitted - least) < 1e-6);
    }
}

static void a_boundary_costs_only_the_paths_over_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(GArray) insns = array_new(FittedInsn);
    array_push(insns, FittedInsn, 8, 100, 0);
    array_push(insns, FittedInsn, 8, 70, 30);
    assert_int_equal(line_fit_cost(insns, 48, PRICE), 0);
    assert_int_equal(line_fit_cost(insns, 52, PRICE), 70);
    assert_int_equal(line_fit_cost(insns, 56, PRICE), 30);
    assert_int_equal(line_fit_cost(insns, 60, PRICE), 100);
    array_at(insns, FittedInsn, 1)->is_return_site = true;
    assert_int_equal(line_fit_cost(insns, 56, PRICE), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_other_pads_cost_less),
                                       cmocka_unit_test(a_boundary_costs_only_the_paths_over_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
