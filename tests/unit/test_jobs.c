/* try, compare and scale against a scripted bench, with known answers. */
#include "core/jobs/compare/comparison.h"
#include "core/jobs/scale/scale.h"
#include "probes/run/runner.h"
#include "reports/trial_summary.h"
#include "tests/unit/scripted_bench.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_holds(text, words) assert_non_null(strstr(text, words))

static bool warns(const GPtrArray *warnings, const char *code)
{
    pointers_each (Warning, warning, warnings)
        if (g_str_equal(warning->code, code))
            return true;
    return false;
}

/* The gain is had with `hot` at 48 alone. */
static double best_at_48(const Script *script, char **words, unsigned offset)
{
    return 0.1 / (offset == 48 ? 1 + script->gain : 1);
}

typedef struct {
    Bench *bench;
    char *words[2];
    Profile *profile;
    Reference reference;
    GPtrArray *cpus;
    Study *study;
    TrialReport *result;
} Tried;

static void tried_free(Tried *tried)
{
    trial_report_free(tried->result);
    study_free(tried->study);
    reference_clear(&tried->reference);
    profile_free(tried->profile);
    g_ptr_array_unref(tried->cpus);
    scripted_bench_free(tried->bench);
    g_free(tried);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tried, tried_free)

static Tried *studied(Script script)
{
    script.seconds = best_at_48;
    Tried *tried = g_new(Tried, 1);
    *tried = (Tried){scripted_bench_new(script), {scripted_program()}, .cpus = g_ptr_array_new()};
    g_ptr_array_add(tried->cpus, (void *)cpu_model_named("zen4", NULL));
    assert_true(reference_establish(&tried->reference, tried->bench, (Program){tried->words},
                                    &tried->profile, NULL));
    tried->study = study_new(tried->profile, &(Scope){.cpus = tried->cpus}, NULL);
    return tried;
}

static Tried *try_with(Script script)
{
    Tried *tried = studied(script);
    tried->result = trials_run(tried->study, &tried->reference, &(TryOptions){0}, NULL);
    assert_non_null(tried->result);
    return tried;
}

static const Trial *trial_at(const Tried *tried, const char *function, int offset)
{
    pointers_each (Trial, trial, tried->result->trials)
        if (g_str_equal(trial->cure->source.symbol, function) &&
            (offset < 0 ? trial->kind == TRIAL_PLAN : trial->cure->offset == (unsigned)offset))
            return trial;
    g_assert_not_reached();
}

static void try_finds_a_real_gain_and_calls_it_an_alternative(void **state)
{
    g_autoptr(Tried) tried = try_with((Script){.gain = 0.1, .noise = 0.02, .budget = 20});
    const Trial *best = tried->result->best, *plan = trial_at(tried, "hot", -1);
    assert_ptr_equal(best, trial_at(tried, "hot", 48));
    assert_true(best->candidate->confirmed && best->cure->gain.basis == BASIS_TIMED);
    assert_true(best->cure->gain.low < 1.1 && 1.1 < best->cure->gain.high);
    assert_string_equal(best->cure->alternative_to.text, plan->cure->id.text);
    g_autofree char *summary = trials_summary(tried->result);
    assert_holds(summary, "entry at 48 mod 64 (the model chose entry at");
    assert_true(bench_elapsed(tried->bench) <= 20);
}

static char *describe_cures(const Study *study)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) cures = cure_set_ranked(study->cures);
    pointers_each (Cure, cure, cures)
        g_string_append_printf(text, "%s %g %d %d %s\n", cure->id.text, cure->gain.high,
                               cure->gain.basis, cure->worth_trying, cure->alternative_to.text);
    g_string_append_printf(text, "%u sweeps, %u warnings", study->sweeps->len,
                           study->warnings->len);
    return g_string_free(text, FALSE);
}

static void try_leaves_its_study_as_it_was(void **state)
{
    g_autoptr(Tried) tried = studied((Script){.gain = 0.1, .noise = 0.02, .budget = 20});
    g_autofree char *before = describe_cures(tried->study);
    tried->result = trials_run(tried->study, &tried->reference, &(TryOptions){0}, NULL);
    g_autofree char *after = describe_cures(tried->study);
    assert_non_null(tried->result->best);
    assert_string_equal(before, after);
}

static void cures_join_unless_they_make_the_same_edit(void **state)
{
    g_autoptr(Tried) tried = studied((Script){.budget = 1});
    const CodeRow *rows = array_at(tried->study->lists[LIST_FUNCTIONS], CodeRow, 0);
    Location hot = rows[0].row.location, whole = {hot.module, NO_ADDRESS};
    g_autoptr(Cure) at_16 = study_new_shift(tried->study, hot, 16),
                    at_32 = study_new_shift(tried->study, hot, 32),
                    other = study_new_shift(tried->study, rows[1].row.location, 16),
                    bypass = study_new_plt_bypass(tried->study, hot),
                    no_plt = cure_building_with(whole, FLAG_NO_PLT),
                    now = cure_building_with(whole, FLAG_BIND_NOW),
                    both = cure_building_with(whole, FLAG_NO_PLT | FLAG_BIND_NOW);
    g_autoptr(GPtrArray) joined = g_ptr_array_new();
    assert_true(cures_join(joined, at_16) && cures_join(joined, other));
    assert_true(cures_join(joined, bypass));
    assert_true(cures_join(joined, no_plt) && cures_join(joined, now));
    assert_false(cures_join(joined, at_32) || cures_join(joined, both));
    assert_int_equal(joined->len, 5);
    assert_int_equal(build_flags_parse("-fno-plt -Wl,-z,now"), both->flags);
    assert_int_equal(build_flags_parse("-fno-such-flag"), 0);
}

static void try_calls_no_identical_layout_faster(void **state)
{
    for (unsigned seed = 0; seed < 3; seed++) {
        g_autoptr(Tried) tried =
            try_with((Script){.noise = 0.05, .spoiled = 0.05, .budget = 10, .seed = seed});
        assert_null(tried->result->best);
        g_autofree char *summary = trials_summary(tried->result);
        assert_holds(summary, "None of the");
        assert_true(bench_has_time(tried->bench, -0.3)); /* its last pair may end late */
    }
}

static void try_says_that_its_only_layout_is_slower(void **state)
{
    g_autoptr(Tried) tried = try_with((Script){.gain = -0.2, .noise = 0.005, .budget = 20});
    const Trial *slow = trial_at(tried, "hot", 48);
    pointers_each (Trial, trial, tried->result->trials)
        if (trial != slow)
            trial->candidate->interval.pairs = 0;
    g_autofree char *summary = trials_summary(tried->result);
    assert_holds(summary, "is slower: it runs at 0.");
}

static void try_times_a_cure_worth_trying_of_a_lesser_function(void **state)
{
    g_autoptr(Tried) tried = try_with((Script){.budget = 3});
    const Trial *plan = trial_at(tried, "warm", -1);
    assert_true(plan->cure->worth_trying && plan->cure->share < 0.1);
    assert_true(plan->candidate->interval.pairs > 0);
}

static void try_refuses_a_copy_that_misbehaves(void **state)
{
    const struct {
        unsigned fault, after;
        const char *reason;
    } cases[] = {{FAULT_OUTPUT, 0, "standard output differs"},
                 {FAULT_STATUS, 0, "exited with status 1"},
                 {FAULT_STATUS, 45, "exited with status 1"}, /* only after it has looked good */
                 {FAULT_OLD_CODE, 0, "only 0% of its hot code's time"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Tried) tried = try_with((Script){.gain = 0.5,
                                                   .budget = 12,
                                                   .fault = cases[i].fault,
                                                   .bad_offset = 48,
                                                   .bad_after = cases[i].after});
        const Trial *trial = trial_at(tried, "hot", 48);
        assert_null(tried->result->best);
        assert_int_equal(trial->candidate->verdict, VERDICT_NOT_TRIED);
        assert_int_not_equal(trial->cure->gain.basis, BASIS_TIMED);
        assert_holds(trial->reason, cases[i].reason);
    }
}

static void try_reports_what_it_has_at_ctrl_c(void **state)
{
    g_autoptr(Tried) tried =
        try_with((Script){.gain = 0.5, .noise = 0.01, .budget = 600, .interrupt_at = 3});
    assert_true(warns(tried->result->experiment->warnings, "interrupted"));
    assert_true(trial_is_unconfirmed(trial_at(tried, "hot", 48)) && !tried->result->best);
}

static void a_variant_has_a_copy_of_each_module_with_cures(void **state)
{
    g_autoptr(Tried) tried = studied((Script){.budget = 1});
    Location hot = array_at(tried->study->lists[LIST_FUNCTIONS], CodeRow, 0)->row.location;
    Location warm = array_at(tried->study->lists[LIST_FUNCTIONS], CodeRow, 1)->row.location;
    Module *other = module_new("/proc/self/exe", MODULE_FILE, image_open("/proc/self/exe", NULL));
    g_autoptr(Cure) cure = cure_moving(other, module_code_at(other, hot.address), 8, NULL, false);
    g_autoptr(Cure) first = study_new_shift(tried->study, warm, 16),
                    last = study_new_shift(tried->study, hot, 32);
    Cure *cures[] = {first, cure, last};
    Variant *variant = variant_new(&tried->reference, cures, 3);
    assert_true(variant_build(variant, NULL));
    assert_null(variant->refusal);
    assert_true(variant->program.stand_ins->len == 2 && variant->moved_share == 1);
    module_free(other);
}

/* This one starts a process, but times nothing. */
static void the_runner_binds_every_stand_in(void **state)
{
    RunnerOptions options = {.bench.budget = 1};
    g_autoptr(Bench) bench = runner_new(&options, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *name = (const char *[]){"a", "b", "c", NULL}; *name; name++) {
        g_ptr_array_add(paths, g_build_filename(bench->directory, *name, NULL));
        g_file_set_contents(paths->pdata[paths->len - 1], *name, -1, NULL);
    }
    g_autoptr(GArray) stand_ins = array_new(StandIn);
    array_push(stand_ins, StandIn, paths->pdata[0], paths->pdata[2]);
    array_push(stand_ins, StandIn, paths->pdata[1], paths->pdata[2]);
    Program program = {(char *[]){"cat", paths->pdata[0], paths->pdata[1], NULL}, stand_ins};
    bool can_bind = bench->operations->can_stand_in(bench, program.words, paths->pdata[0], NULL);
    g_autofree char *expected = g_compute_checksum_for_string(G_CHECKSUM_MD5, "cc", -1);
    Outcome outcome;
    if (!can_bind) {
        print_message("skipped: mount namespaces are refused here\n");
        return;
    }
    assert_true(bench->operations->run(bench, &program, &outcome, NULL));
    assert_string_equal(outcome.digests[OUTPUT_STANDARD], expected);
}

/* "more" does 30% more work. "unlucky" is the same code, linked where it is slow, as at 32. */
/* Offset 32 doubles the time. As built, "unlucky" lies there, and "hidden" halves its own. */
static double by_build(const Script *script, char **words, unsigned offset)
{
    double luck = offset == 32                            ? 2
                  : offset != AS_BUILT                    ? 1
                  : g_str_has_suffix(words[1], "unlucky") ? 2
                  : g_str_has_suffix(words[1], "hidden")  ? 0.5
                                                          : 1;
    return 0.1 * (g_str_has_prefix(words[1], "more") ? 1.08 : 1) * luck;
}

static Comparison *compare_with(Bench *bench, const char *second, bool layouts, GError **error)
{
    static char *words[2][3];
    words[0][0] = words[1][0] = scripted_program();
    words[0][1] = "plain";
    words[1][1] = (char *)second;
    return comparison_run(bench, (Program[]){{words[0]}, {words[1]}}, layouts, error);
}

static void compare_sizes_code_and_layout(void **state)
{
    const struct {
        const char *second;
        Cause cause;
        double code, layout;
    } cases[] = {{"plain", CAUSE_NONE, 1, 1},
                 {"unlucky", CAUSE_LAYOUT, 1, 0.5},
                 {"more", CAUSE_WORK, 1 / 1.08, 1},
                 {"more, unlucky", CAUSE_WORK, 1 / 1.08, 0.5},
                 {"more, hidden", CAUSE_WORK, 1 / 1.08, 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ScriptedBench) bench =
            scripted_bench_new((Script){by_build, .noise = 0.005, .budget = 8});
        g_autoptr(Comparison) result = compare_with(bench, cases[i].second, true, NULL);
        const Sizes *sizes = &result->sizes;
        assert_int_equal(result->evidence.cause, cases[i].cause);
        assert_float_equal(sizes->code.speedup, cases[i].code, 0.01);
        assert_float_equal(sizes->layout.speedup, cases[i].layout, 0.03);
        assert_float_equal(sizes->code.speedup * sizes->layout.speedup,
                           result->as_built->interval.speedup, 1e-6);
        assert_int_equal(result->gate.is_regression, cases[i].code < 1);
        assert_true(result->gate.is_decided && !result->gate.why_unjudged);
        assert_true(bench_has_time(bench, 0));
    }
}

static void an_undecided_comparison_spends_its_budget_and_gives_a_bound(void **state)
{
    g_autoptr(ScriptedBench) bench =
        scripted_bench_new((Script){by_build, .noise = 0.2, .budget = 8, .seed = 1});
    g_autoptr(Comparison) result = compare_with(bench, "plain", false, NULL);
    assert_false(result->gate.is_decided);
    assert_float_equal(result->gate.most_loss, 1 / result->as_built->interval.low - 1, 1e-6);
    assert_true(bench_elapsed(bench) > 7.5);
}

static void compare_without_layouts_still_times_them_as_built(void **state)
{
    const struct {
        Script script;
        const char *reason;
    } cases[] = {
        {{by_build, .budget = 30, .fault = FAULT_OUTPUT, .bad_offset = 16}, "cannot be moved"},
        {{by_build, .budget = 30, .fault = FAULT_STATUS, .bad_offset = 16, .bad_after = 99},
         "status 1"},
        {{by_build, .budget = 2}, "do not fit the budget"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ScriptedBench) bench = scripted_bench_new(cases[i].script);
        g_autoptr(Comparison) result = compare_with(bench, "more", true, NULL);
        assert_int_equal(result->as_built->verdict, VERDICT_SLOWER);
        assert_true(result->evidence.cause == CAUSE_UNKNOWN && !result->placement_count);
        assert_holds(result->evidence.reason, cases[i].reason);
        assert_holds(result->gate.why_unjudged, "the cause is unknown");
        assert_true(bench_has_time(bench, 0));
    }
}

static void compare_rarely_calls_identical_programs_different(void **state)
{
    for (unsigned pairs = 3; pairs < 100; pairs *= 5) {
        unsigned different = 0;
        for (unsigned seed = 0; seed < 4000; seed++) {
            g_autoptr(ScriptedBench) bench = scripted_bench_new(
                (Script){by_build, .noise = 0.1, .budget = 0.2 * (pairs + 2), .seed = seed});
            g_autoptr(Comparison) result = compare_with(bench, "plain", false, NULL);
            different += result->as_built->verdict >= VERDICT_FASTER;
        }
        print_message("about %u pairs: %u of 4000\n", pairs, different);
        assert_in_range(different, 0, 60);
    }
}

static unsigned count_warned(Script script, const char *second, const char *code)
{
    unsigned warned = 0;
    for (script.seed = 0; script.seed < 500; script.seed++) {
        g_autoptr(ScriptedBench) bench = scripted_bench_new(script);
        g_autoptr(Comparison) result = compare_with(bench, second, false, NULL);
        if (warns(result->experiment->warnings, code)) {
            assert_int_not_equal(result->as_built->verdict, VERDICT_NO_DIFFERENCE);
            warned++;
        }
    }
    print_message("%s: %u of 500\n", code, warned);
    return warned;
}

static void a_fixed_time_is_found_behind_a_set_up_and_not_in_noise(void **state)
{
    const char *code = "fixed-duration";
    assert_in_range(
        count_warned((Script){by_build, .noise = 0.01, .fixed_part = 0.5}, "plain", code), 495,
        500);
    assert_int_equal(count_warned((Script){by_build, .cut_part = 0.3}, "plain", code), 0);
    assert_in_range(count_warned((Script){by_build, .noise = 0.2}, "plain", code), 0, 1);
    assert_in_range(count_warned((Script){by_build, .noise = 0.01, .spoiled = 0.5}, "plain", code),
                    0, 1);
}

/* "fitful" takes three times as long in one run of 20. */
static double by_fits(const Script *script, char **words, unsigned offset)
{
    return g_str_equal(words[1], "fitful") && !g_random_int_range(0, 20) ? 0.03 : 0.01;
}

static void a_rare_slow_run_on_one_side_is_no_all_clear(void **state)
{
    Script script = {by_fits, .noise = 0.005, .spoiled = 0.05, .budget = 8};
    assert_in_range(count_warned(script, "fitful", "lopsided-outliers"), 475, 500);
    assert_in_range(count_warned(script, "plain", "lopsided-outliers"), 0, 8);
}

static void compare_reports_what_it_has_at_ctrl_c(void **state)
{
    g_autoptr(ScriptedBench) late =
        scripted_bench_new((Script){by_build, .budget = 600, .interrupt_at = 3});
    g_autoptr(Comparison) result = compare_with(late, "more", false, NULL);
    assert_int_equal(result->as_built->verdict, VERDICT_SLOWER);
    assert_true(warns(result->experiment->warnings, "interrupted"));

    g_autoptr(ScriptedBench) early =
        scripted_bench_new((Script){by_build, .budget = 600, .interrupt_at = 0.3});
    g_autoptr(GError) error = NULL;
    assert_null(compare_with(early, "more", false, &error));
    assert_int_equal(error->code, ERROR_INTERRUPTED);
}

/* Start-up, and work whose exponent is the script's gain. The size 1e6 takes 0.1 s. */
static double by_size(const Script *script, char **words, unsigned offset)
{
    return 0.001 + (script->gain ? 0.1 * pow(atof(words[1]) / 1e6, script->gain) : 0);
}

static void scale_finds_how_the_time_grows(void **state)
{
    const struct {
        double exponent;
        const char *sizes, *symbol;
        GrowthVerdict verdict;
        const char *words;
    } cases[] = {
        {1, "1e3,1e4,1e5,1e6", NULL, GROWTH_LINEAR, "whose time grows is hot"},
        {2, "1e3,1e5,3e5,1e6", NULL, GROWTH_SUPERLINEAR, "whose time grows is hot"},
        {0, "1e3,1e6,1e12", NULL, GROWTH_FLAT, "does not grow"},
        {0, "1,2,3", NULL, GROWTH_INCONCLUSIVE, "too short to judge"},
        {1, "1e3,1e6", "formula", GROWTH_FLAT, "a closed form"},
        {0, "1e3,1e12", "warm", GROWTH_INCONCLUSIVE, "never sampled"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ScriptedBench) bench =
            scripted_bench_new((Script){by_size, cases[i].exponent, .noise = 0.02, .budget = 5});
        g_autoptr(GArray) sizes = sizes_parse(cases[i].sizes, NULL);
        ScaleRequest request = {(char *[]){scripted_program(), "{n}", NULL}, sizes,
                                cases[i].symbol};
        g_autoptr(Scale) scale = scale_run(bench, &request, NULL);
        assert_int_equal(scale->growth.verdict, cases[i].verdict);
        assert_holds(scale->explanation->str, cases[i].words);
        assert_int_equal(warns(scale->warnings, "impossible-rate"),
                         cases[i].verdict == GROWTH_FLAT && !cases[i].symbol);
        assert_true(bench_has_time(bench, 0));
    }
}

static void scale_checks_a_harness_that_prints_zero_against_the_clock(void **state)
{
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        g_autoptr(ScriptedBench) bench =
            scripted_bench_new((Script){by_size, .noise = 0.02, .budget = 0.1, .has_metric = true});
        g_autoptr(GArray) sizes = sizes_parse(is_wide ? "1e3,1e12" : "1,100", NULL);
        ScaleRequest request = {(char *[]){scripted_program(), "{n}", NULL}, sizes};
        g_autoptr(Scale) scale = scale_run(bench, &request, NULL);
        assert_int_equal(scale->growth.verdict, is_wide ? GROWTH_FLAT : GROWTH_INCONCLUSIVE);
    }
}

static void a_command_that_only_starts_is_warned_of(void **state)
{
    g_autoptr(ScriptedBench) bench = scripted_bench_new((Script){by_size, .budget = 1});
    g_autoptr(Profile) profile = profile_new();
    Outcome outcome;
    bench->operations->sample(bench, &(Program){(char *[]){"brief", NULL}}, profile, &outcome,
                              NULL);
    RecordingHeader *header = ((Recording *)profile->recordings->pdata[0])->header;
    header->seconds = outcome.seconds;
    header->exit_status = 0;
    array_each (Site, site, ((Module *)profile->modules->pdata[0])->sites)
        site->tally = (Tally){0};
    profile_finish(profile);
    g_autoptr(GPtrArray) cpus = g_ptr_array_new();
    g_ptr_array_add(cpus, (void *)cpu_model_named("zen4", NULL));
    g_autoptr(Study) study = study_new(profile, &(Scope){.cpus = cpus}, NULL);
    assert_true(warns(study->warnings, "mostly-start-up"));
}

static void scale_stops_at_ctrl_c(void **state)
{
    g_autoptr(ScriptedBench) bench =
        scripted_bench_new((Script){by_size, 1, .budget = 600, .interrupt_at = 0.5});
    g_autoptr(GArray) sizes = sizes_parse("1e3,1e6", NULL);
    g_autoptr(GError) error = NULL;
    assert_null(scale_run(
        bench, &(ScaleRequest){(char *[]){scripted_program(), "{n}", NULL}, sizes}, &error));
    assert_int_equal(error->code, ERROR_INTERRUPTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(try_finds_a_real_gain_and_calls_it_an_alternative),
        cmocka_unit_test(try_leaves_its_study_as_it_was),
        cmocka_unit_test(cures_join_unless_they_make_the_same_edit),
        cmocka_unit_test(try_calls_no_identical_layout_faster),
        cmocka_unit_test(try_says_that_its_only_layout_is_slower),
        cmocka_unit_test(try_times_a_cure_worth_trying_of_a_lesser_function),
        cmocka_unit_test(try_refuses_a_copy_that_misbehaves),
        cmocka_unit_test(try_reports_what_it_has_at_ctrl_c),
        cmocka_unit_test(a_variant_has_a_copy_of_each_module_with_cures),
        cmocka_unit_test(the_runner_binds_every_stand_in),
        cmocka_unit_test(compare_sizes_code_and_layout),
        cmocka_unit_test(an_undecided_comparison_spends_its_budget_and_gives_a_bound),
        cmocka_unit_test(compare_without_layouts_still_times_them_as_built),
        cmocka_unit_test(compare_rarely_calls_identical_programs_different),
        cmocka_unit_test(a_fixed_time_is_found_behind_a_set_up_and_not_in_noise),
        cmocka_unit_test(a_rare_slow_run_on_one_side_is_no_all_clear),
        cmocka_unit_test(compare_reports_what_it_has_at_ctrl_c),
        cmocka_unit_test(scale_finds_how_the_time_grows),
        cmocka_unit_test(scale_checks_a_harness_that_prints_zero_against_the_clock),
        cmocka_unit_test(a_command_that_only_starts_is_warned_of),
        cmocka_unit_test(scale_stops_at_ctrl_c),
    };
    return cmocka_run_group_tests_name("jobs", tests, NULL, NULL);
}
