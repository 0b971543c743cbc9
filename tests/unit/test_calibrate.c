/* calibrate, on a scripted CPU whose figures are known. */
#include "core/binary/decode/code.h"
#include "core/jobs/calibrate/calibrate.h"
#include "core/model/rules/rule.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SKYLAKE "GenuineIntel,6,94,3"
#define HIDDEN "GenuineIntel,15,107,1"

static struct {
    double penalties[HAZARD_KINDS], shared_penalties[HAZARD_KINDS];
    unsigned uop_cache_ops;
    bool decodes_fast;   /* as Skylake does, where what misses the cache takes a third longer */
    unsigned near_pages; /* beyond which a jump costs one cycle more */
    double width;
    double busy_share; /* of the calls, in long spells */
    unsigned calls, straddles;
    unsigned dear_straddles; /* of every three timings, those in which a busy thread adds a cycle */
} cpu;

static double cycles_of(const TestLoop *loop, bool is_busy)
{
    double size = loop->size * (is_busy ? 2 : 1), slot = (is_busy ? 2 : 1) / cpu.width;
    switch (loop->kind) {
    case LOOP_CLOCK:
        return 1;
    case LOOP_WIDTH:
        return slot;
    case LOOP_INSTRUCTIONS:
        return size <= cpu.uop_cache_ops ? slot
               : cpu.decodes_fast        ? slot * (4 - cpu.uop_cache_ops / size) / 3
                                         : 2 * slot;
    case LOOP_JUMPS: /* with one size that is slow by bad luck */
        return loop->size == 80 ? 13 : size <= 128 ? 1 : size <= 4096 ? 2 : 9;
    case LOOP_PAGES:
        return size <= cpu.near_pages ? 1 : size <= 128 ? 2 : 9;
    default:
        return 8 * slot +
               (loop->kind == LOOP_HAZARD) *
                   (cpu.penalties[loop->size] + is_busy * cpu.shared_penalties[loop->size]);
    }
}

static void *load(const TestLoop *loop, GError **error)
{
    return g_memdup2(loop, sizeof(*loop));
}

static double seconds(void *loaded, uint64_t trips)
{
    const TestLoop *loop = loaded;
    bool is_busy = cpu.calls++ % 997 < 997 * cpu.busy_share;
    bool straddles = loop->kind == LOOP_HAZARD && loop->size == HAZARD_LOOP_STRADDLE;
    bool is_dear = straddles && cpu.straddles++ % 3 < cpu.dear_straddles && is_busy;
    return (cycles_of(loop, is_busy) + is_dear) * loop->units * (double)trips / 3e9;
}

static void unload(void *loaded, const TestLoop *loop)
{
    g_free(loaded);
}

static CalibrationReport *run(const char *id, double busy_share)
{
    cpu.busy_share = busy_share;
    return calibrate(&(LoopTimer){load, seconds, unload}, id, 512, 3, NULL);
}

static int set_up(void **state)
{
    memset(&cpu, 0, sizeof(cpu));
    cpu.uop_cache_ops = 1280;
    cpu.width = 4;
    cpu.penalties[HAZARD_JCC_ERRATUM] = 2;
    cpu.penalties[HAZARD_LOOP_STRADDLE] = 0.75;
    return 0;
}

static void the_figures_are_found_between_busy_spells(void **state)
{
    g_autoptr(CalibrationReport) report = run(SKYLAKE, 0.6);
    const Calibration *found = report->calibration;
    assert_non_null(found);
    assert_float_equal(report->gigahertz, 3, 1e-6);
    assert_float_equal(found->uop_cache_ops, 1280, 0);
    assert_float_equal(found->mite_slowdown, 2, 1e-6);
    assert_memory_equal(found->btb_entries, ((unsigned[]){128, 4096, 0}), 3 * sizeof(unsigned));
    assert_memory_equal(found->itlb_pages, ((unsigned[]){128, 0}), 2 * sizeof(unsigned));
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++) {
        assert_float_equal(found->penalties[kind], cpu.penalties[kind], 1e-6);
        assert_int_equal(cpu_suffers(&found->model, kind), cpu.penalties[kind] > 0);
    }
    assert_int_equal(found->core.uop_cache_ops, 1536);
    assert_int_equal(found->core.btb_entries, 4096);
    assert_int_equal(report->warnings->len, 0);
}

static const char *effect_on(const CalibrationReport *report, const char *name)
{
    array_each (CalibrationRow, row, report->rows)
        if (g_str_equal(row->name, name))
            return row->effect;
    return "no such row";
}

static void only_the_figures_that_reports_take_are_claimed(void **state)
{
    g_autoptr(CalibrationReport) report = run(SKYLAKE, 0);
    assert_string_equal(effect_on(report, "uop cache"), "built-in value");
    assert_string_equal(effect_on(report, "jcc-erratum"), "built-in value");
    assert_string_equal(effect_on(report, "loop-straddle"), "measured value");
    assert_string_equal(effect_on(report, "lcp-stall"), "rule dropped");
    assert_non_null(strstr(report->summary, "Measured 3 of 3 capacities and 7 of 7 penalties"));
    assert_non_null(strstr(report->summary, "value for branch target buffer, loop-straddle; for"));

    calibration_describe_unused(report, "Not stored.");
    assert_null(effect_on(report, "loop-straddle"));
    assert_null(strstr(report->summary, "Reports"));
}

static void a_penalty_from_a_shared_core_is_named_as_such(void **state)
{
    cpu.width = 8;
    cpu.penalties[HAZARD_JCC_ERRATUM] = cpu.penalties[HAZARD_LOOP_STRADDLE] = 0;
    cpu.shared_penalties[HAZARD_LOOP_STRADDLE] = 0.75;
    g_autoptr(CalibrationReport) report = run("AuthenticAMD,26,2,1", 0.6);
    assert_string_equal(effect_on(report, "loop-straddle"), "measured SMT value");
    assert_non_null(strstr(report->summary, "loop-straddle (SMT);"));
}

static void a_hazard_that_needs_a_shared_core_is_kept(void **state)
{
    cpu.shared_penalties[HAZARD_SPLIT_FUSION] = 1;
    g_autoptr(CalibrationReport) shared = run(SKYLAKE, 0.6), alone = run(SKYLAKE, 0);
    assert_float_equal(shared->calibration->shared_penalties[HAZARD_SPLIT_FUSION], 1, 1e-6);
    assert_true(cpu_suffers(&shared->calibration->model, HAZARD_SPLIT_FUSION));
    assert_true(isnan(alone->calibration->shared_penalties[HAZARD_SPLIT_FUSION]));

    cpu.penalties[HAZARD_LOOP_STRADDLE] = 0;
    cpu.width = 8;
    g_autoptr(CalibrationReport) zen5 = run("AuthenticAMD,26,2,1", 0);
    assert_true(cpu_suffers(&zen5->calibration->model, HAZARD_LOOP_STRADDLE));
}

static void a_cost_that_comes_and_goes_is_not_cleared_by_a_quiet_spell(void **state)
{
    cpu.width = 6;
    cpu.penalties[HAZARD_JCC_ERRATUM] = cpu.penalties[HAZARD_LOOP_STRADDLE] = 0;
    for (const char **id = (const char *[]){"GenuineIntel,6,207,2", HIDDEN, NULL}; *id; id++) {
        g_autoptr(CalibrationReport) alone = run(*id, 0), shared = run(*id, 0.6);
        assert_true(cpu_suffers(&alone->calibration->model, HAZARD_LOOP_STRADDLE));
        assert_false(cpu_suffers(&shared->calibration->model, HAZARD_LOOP_STRADDLE));
    }
    g_autoptr(CalibrationReport) hidden = run(HIDDEN, 0);
    assert_false(cpu_has(&hidden->calibration->model, TRAIT_LINE_COST_SEEN));

    cpu.dear_straddles = 1;
    g_autoptr(CalibrationReport) fitful = run("GenuineIntel,6,207,2", 0.6);
    assert_true(cpu_suffers(&fitful->calibration->model, HAZARD_LOOP_STRADDLE));
}

static void a_sibling_that_never_rests_gives_only_shared_penalties(void **state)
{
    cpu.penalties[HAZARD_JCC_ERRATUM] = 0;
    g_autoptr(CalibrationReport) report = run(SKYLAKE, 1);
    const Calibration *found = report->calibration;
    assert_float_equal(found->shared_penalties[HAZARD_LOOP_STRADDLE], 0.75, 1e-6);
    assert_true(isnan(found->penalties[HAZARD_LOOP_STRADDLE]) && isnan(found->uop_cache_ops));
    assert_true(cpu_suffers(&found->model, HAZARD_JCC_ERRATUM));
    assert_int_equal(found->core.uop_cache_ops, 1536);
    assert_non_null(strstr(report->summary, "Measured 0 of 3 capacities and 0 of 7 penalties"));
    assert_non_null(strstr(report->summary, "keep their built-in values"));
    json_auto_t *stored = calibration_json(found);
    g_autoptr(Calibration) again = calibration_from_json(stored, SKYLAKE);
    assert_non_null(again);
}

static void a_sibling_that_seldom_rests_still_gives_the_capacities(void **state)
{
    g_autoptr(CalibrationReport) report = run(SKYLAKE, 0.93);
    assert_float_equal(report->calibration->uop_cache_ops, 1280, 0);
}

static void only_a_core_without_a_uop_cache_may_be_narrow(void **state)
{
    g_autoptr(CalibrationReport) shared = run(HIDDEN, 1), alone = run(HIDDEN, 0);
    assert_null(shared->calibration);
    assert_non_null(warnings_find(alone->warnings, "unknown-width"));
    cpu.width = 3;
    g_autoptr(CalibrationReport) tremont = run("GenuineIntel,6,134,1", 0),
                                 gracemont = run("GenuineIntel,6,190,0", 0);
    assert_true(tremont->calibration && gracemont->calibration);
    assert_null(warnings_find(tremont->warnings, "unknown-width"));
}

static void a_contradiction_is_reported_and_timing_wins(void **state)
{
    cpu.uop_cache_ops = 4096;
    g_autoptr(CalibrationReport) report = run(SKYLAKE, 0);
    assert_int_equal(report->calibration->core.uop_cache_ops, 4096);
    assert_non_null(warnings_find(report->warnings, "table-contradicted"));
}

static void the_uop_cache_is_found_at_the_foot_of_a_gentle_slope(void **state)
{
    cpu.decodes_fast = true;
    cpu.uop_cache_ops = 1536;
    g_autoptr(CalibrationReport) report = run(SKYLAKE, 0);
    assert_float_equal(report->calibration->uop_cache_ops, 1536, 0);
    cpu.uop_cache_ops = 65536;
    g_autoptr(CalibrationReport) flat = run(SKYLAKE, 0);
    assert_true(isnan(flat->calibration->uop_cache_ops));
}

static void a_small_step_is_the_itlb_only_where_the_table_has_it(void **state)
{
    cpu.width = 6;
    cpu.near_pages = 64;
    g_autoptr(CalibrationReport) expected = run("AuthenticAMD,25,1,1", 0);
    assert_int_equal(expected->calibration->itlb_pages[0], 64);
    cpu.near_pages = 32;
    g_autoptr(CalibrationReport) other = run("AuthenticAMD,25,1,1", 0);
    assert_int_equal(other->calibration->itlb_pages[0], 128);
}

static void a_hidden_model_gets_the_rules_that_timing_shows(void **state)
{
    g_autoptr(CalibrationReport) old = run(HIDDEN, 0);
    assert_true(cpu_suffers(&old->calibration->model, HAZARD_JCC_ERRATUM));
    cpu.penalties[HAZARD_JCC_ERRATUM] = 0;
    cpu.uop_cache_ops = 8192;
    g_autoptr(CalibrationReport) newer = run(HIDDEN, 0);
    const CpuCore *core = &newer->calibration->core;
    assert_false(cpu_suffers(&newer->calibration->model, HAZARD_JCC_ERRATUM));
    assert_true(core->uop_cache_ops == 8192 && core->l1i_lines == 512 && core->itlb_pages == 128);
}

static bool has_hazard(LoopKind side, HazardKind kind, const char *cpu_name)
{
    g_auto(TestLoop) loop = test_loop_new(NULL, side, kind);
    g_autoptr(Code) code = code_decode_bytes(loop.code->data, loop.code->len, 0x1000);
    assert_true(code->complete);
    g_autofree InsnHeat *heat = heat_estimate(code, NULL);
    g_autoptr(Layout) layout = layout_as_built(code, heat);
    g_autoptr(GArray) hazards = array_new(Hazard);
    rules_find(layout, cpu_model_named(cpu_name, NULL), hazards);
    array_each (Hazard, hazard, hazards)
        if (hazard->rule->kind == kind && code_loop_of(code, hazard->last) >= 0)
            return true;
    return false;
}

/* Most of these hazards cannot be timed on the machine that runs the tests. */
static void each_pair_of_loops_differs_in_its_rules_hazard(void **state)
{
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++) {
        const char *cpu_name = kind == HAZARD_BRANCH_DENSITY ? "zen3" : "skylake";
        if (!has_hazard(LOOP_HAZARD, kind, cpu_name) || has_hazard(LOOP_CLEAN, kind, cpu_name))
            fail_msg("%s", hazard_name(kind));
    }
}

static void the_l1i_holds_a_loop_that_fills_zen_4s_uop_cache(void **state)
{
    const CpuModel *zen4 = cpu_model_named("zen4", NULL);
    g_auto(TestLoop) loop = test_loop_new(zen4, LOOP_INSTRUCTIONS, zen4->core->uop_cache_ops);
    assert_in_range(loop.code->len, 1, zen4->core->l1i_lines * LINE_BYTES);
}

static void the_uop_cache_loop_fills_intels_ways(void **state)
{
    for (const char **name = (const char *[]){"skylake", "icelake", NULL}; *name; name++) {
        g_auto(TestLoop) none = test_loop_new(cpu_model_named(*name, NULL), LOOP_INSTRUCTIONS, 1);
        g_auto(TestLoop) loop = test_loop_new(cpu_model_named(*name, NULL), LOOP_INSTRUCTIONS, 601);
        assert_in_range(loop.code->len - none.code->len, 100 * WINDOW_BYTES,
                        100 * WINDOW_BYTES + 4);
    }
}

static void the_itlb_is_found_at_the_top_of_a_slope(void **state)
{
    const CurvePoint ice_lake[] = {{40, 0.99},   {48, 0.99},   {56, 0.99},   {64, 0.99},
                                   {80, 1.67},   {96, 2.22},   {112, 2.62},  {128, 2.93},
                                   {160, 17.15}, {192, 17.15}, {224, 17.16}, {256, 17.16}};
    g_autoptr(GArray) curve = array_new(CurvePoint);
    g_array_append_vals(curve, ice_lake, G_N_ELEMENTS(ice_lake));
    unsigned levels[MOST_LEVELS + 1];
    curve_levels(curve, 3, levels);
    assert_int_equal(levels[0], 128);
    assert_int_equal(levels[1], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_figures_are_found_between_busy_spells, set_up),
        cmocka_unit_test_setup(only_the_figures_that_reports_take_are_claimed, set_up),
        cmocka_unit_test_setup(a_penalty_from_a_shared_core_is_named_as_such, set_up),
        cmocka_unit_test_setup(a_hazard_that_needs_a_shared_core_is_kept, set_up),
        cmocka_unit_test_setup(a_cost_that_comes_and_goes_is_not_cleared_by_a_quiet_spell, set_up),
        cmocka_unit_test_setup(a_sibling_that_never_rests_gives_only_shared_penalties, set_up),
        cmocka_unit_test_setup(a_sibling_that_seldom_rests_still_gives_the_capacities, set_up),
        cmocka_unit_test_setup(only_a_core_without_a_uop_cache_may_be_narrow, set_up),
        cmocka_unit_test_setup(a_contradiction_is_reported_and_timing_wins, set_up),
        cmocka_unit_test_setup(the_uop_cache_is_found_at_the_foot_of_a_gentle_slope, set_up),
        cmocka_unit_test_setup(a_small_step_is_the_itlb_only_where_the_table_has_it, set_up),
        cmocka_unit_test_setup(a_hidden_model_gets_the_rules_that_timing_shows, set_up),
        cmocka_unit_test(the_l1i_holds_a_loop_that_fills_zen_4s_uop_cache),
        cmocka_unit_test(the_uop_cache_loop_fills_intels_ways),
        cmocka_unit_test(the_itlb_is_found_at_the_top_of_a_slope),
        cmocka_unit_test(each_pair_of_loops_differs_in_its_rules_hazard),
    };
    return cmocka_run_group_tests_name("calibrate", tests, NULL, NULL);
}
