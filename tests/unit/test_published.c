/*
 * The model against layouts that others have measured, which are listed below. Where it is wrong
 * or silent that is asserted too, so that the list stays true.
 *
 * - Nop loops (Downs, Abel). Explained: the limit of 18 uops, Skylake's tied halves, loop buffers
 *   and crossing a line. Not explained: some loops of 17 or 18 uops.
 * - Vector loop, Skylake (Bakhvalov). Not explained.
 * - "Performance Roulette" (Bazhenov). Explained: aligning overfills the window. Not explained:
 *   there was no gap with one nop fewer.
 * - "The Alignment Cliff" (Gambhir). Explained: every uop is cached. Not explained: a cycle lost
 *   when loopless code crosses a line.
 * - Divide loop, Skylake (Downs). Explained: it runs from microcode. Not explained: the 8% spread.
 * - Golden Cove and Zen 5 (Chen). Explained: the limits per line and entry. Not explained: set
 *   conflicts and capacity.
 * - Chains of jumps, Zen 3 (Chen). Explained: a jump every 4 bytes is slow, and every 8 is not. Not
 *   explained: short dense chains, and the predictor's capacity.
 */
#include "tests/unit/specimen.h"

#include <math.h>
#include <setjmp.h>

#undef fail
#include <cmocka.h>

/* dec, nops and jnz: `count` uops in all. */
static Specimen *nop_loop(const char *cpu, unsigned nop_bytes, unsigned count, unsigned head)
{
    const char *nop = nop_bytes == 1 ? "90" : "6690";
    return specimen_new(specimen_cpu(cpu), head - head % WINDOW_BYTES, "%s*%u [ ffc8 %s*%u ] c3",
                        nop, head % WINDOW_BYTES / nop_bytes, nop, count - 2);
}

static UopSources delivery(const char *cpu, unsigned nop_bytes, unsigned count, unsigned head)
{
    g_autoptr(Specimen) specimen = nop_loop(cpu, nop_bytes, count, head);
    return specimen_sources(specimen);
}

/* Takes over the specimen. */
static bool has(const Rule *rule, Specimen *taken)
{
    g_autoptr(Specimen) specimen = taken;
    return specimen_hazard(specimen, rule);
}

static void a_window_holds_18_uops(void **state)
{
    assert_int_equal(delivery("coffeelake", 1, 18, 0).dsb, 18);
    for (unsigned count = 19; count <= 200; count++)
        assert_int_equal(delivery("coffeelake", 1, count, 0).dsb, 0);
    assert_int_equal(delivery("coffeelake", 2, 64, 0).dsb, 64);
}

static void both_halves_of_a_line_fall_together(void **state)
{
    for (unsigned count = 20; count <= 200; count++) {
        assert_int_equal(delivery("coffeelake", 1, count, 30).dsb, 0);
        assert_int_equal(delivery("coffeelake", 1, count, 62).dsb, 1);
        assert_int_equal(delivery("broadwell", 1, count, 30).dsb, 1);
    }
    assert_int_equal(delivery("coffeelake", 1, 19, 62).dsb, 19);
    /* Not explained: this one was measured at 0.8. */
    assert_int_equal(delivery("coffeelake", 1, 18, 30).dsb, 18);
}

static void tiny_loops_pay_for_a_line_and_not_for_a_window(void **state)
{
    assert_false(has(&loop_straddle_rule, nop_loop("coffeelake", 1, 4, 30)));
    assert_false(has(&loop_straddle_rule, nop_loop("coffeelake", 2, 3, 28)));
    assert_false(has(&loop_straddle_rule, nop_loop("coffeelake", 2, 5, 28)));
    assert_true(has(&loop_straddle_rule, nop_loop("coffeelake", 1, 3, 62)));
    assert_true(has(&loop_straddle_rule, nop_loop("coffeelake", 2, 4, 60)));
    assert_true(has(&loop_straddle_rule, nop_loop("coffeelake", 2, 6, 60)));
}

/* Our own sweeps: only a closing pair that reaches into the next line made such a loop slow. */
static void zen_5_pays_for_a_line_in_which_no_entry_starts(void **state)
{
    for (unsigned spilled = 1; spilled < 12; spilled++) {
        g_autoptr(Specimen) specimen =
            specimen_new(specimen_cpu("zen5"), 64 - 23 + spilled, "[ 8d4701*6 4839f7 ] c3");
        const Hazard *hazard = specimen_hazard(specimen, &loop_straddle_rule);
        assert_int_equal(hazard->is_stranded, spilled < 5);
    }
}

static void long_unrolled_code_is_immune_outside_a_loop_too(void **state)
{
    g_autoptr(Specimen) specimen =
        specimen_new(specimen_cpu("skylake"), 0, "01c8*111 7400 01c8*100 c3");
    assert_int_equal(specimen_hazard(specimen, &jcc_erratum_rule)->confidence, CONFIDENCE_LOW);
}

static void older_cores_have_loop_buffers(void **state)
{
    assert_int_equal(delivery("sandybridge", 2, 28, 0).lsd, 28);
    assert_int_equal(delivery("sandybridge", 2, 29, 0).dsb, 29);
    static const char *const larger[] = {"ivybridge", "broadwell"};
    for (size_t i = 0; i < G_N_ELEMENTS(larger); i++) {
        assert_int_equal(delivery(larger[i], 2, 56, 0).lsd, 56);
        assert_int_equal(delivery(larger[i], 2, 57, 0).dsb, 57);
        assert_int_equal(delivery(larger[i], 1, 17, 30).lsd, 17);
        assert_int_equal(delivery(larger[i], 1, 20, 0).mite, 20);
        /* Not explained: aligned, these were measured to fail at 17 uops. */
        assert_int_equal(delivery(larger[i], 1, 17, 0).lsd, 17);
    }
}

static void the_vector_loop_is_not_explained(void **state)
{
    /* By entry and bytes of nops before the loop. The third was the second fastest. */
    static const unsigned variants[][3] = {{0, 5, 0}, {16, 5, 0}, {32, 5, 1}, {32, 21, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        g_autoptr(Specimen) specimen =
            specimen_new(specimen_cpu("coffeelake"), variants[i][0],
                         "48c7c080ffffff c5fd76c0 0f1f440000 0f1f840000000000*%u "
                         "[ c5fe6f8c0780000000 c5f5fac8 c5fe7f8c0780000000 4883c020 ] c5f877 c3",
                         variants[i][1] / 8);
        assert_int_equal(specimen->hazards->len, variants[i][2]);
        assert_int_equal(specimen_sources(specimen).mite, 0);
    }
}

static Specimen *factorial(unsigned head, unsigned nops)
{
    return specimen_new(specimen_cpu("ivybridge"), head,
                        "[ 48f7e1 480f40c6 48ffc9 90*%u 4883f901 ] c3", nops);
}

static void aligning_can_overfill_a_window(void **state)
{
    g_autoptr(Specimen) aligned = factorial(0, 14);
    assert_non_null(specimen_hazard(aligned, &dsb_overflow_rule));
    assert_false(has(&dsb_overflow_rule, factorial(16, 14)));

    g_autoptr(GPtrArray) cpus = g_ptr_array_new();
    g_ptr_array_add(cpus, (void *)aligned->layout->cpu);
    g_autoptr(GArray) remaining = array_new(Hazard);
    double work = 0;
    g_autoptr(Cure) plan =
        plan_function(&(Problem){aligned->code, aligned->heat, cpus, NULL}, NULL, remaining, &work);
    assert_int_equal(plan->offset, 16);
    assert_int_equal(remaining->len, 0);

    /* Not explained: with one nop fewer, no gap was measured. */
    assert_true(has(&dsb_overflow_rule, factorial(0, 13)));
}

static void a_function_across_a_line_is_not_explained(void **state)
{
    /* From 28 on it was a cycle slower, with every uop still from the cache. */
    for (unsigned entry = 0; entry < LINE_BYTES; entry += 4) {
        g_autoptr(Specimen) specimen =
            specimen_new(specimen_cpu("skylake-sp"), entry,
                         "f30f1efa b8b179379e 480faff8 4889f8 48c1e810 4831f8 "
                         "48ba157c4a7fb979379e 480fafc2 c3");
        assert_int_equal(specimen->bytes->len, 38);
        assert_int_equal(specimen->hazards->len, 0);
        assert_int_equal(specimen_sources(specimen).mite, 0);
    }
}

static void the_divide_loop_is_not_explained(void **state)
{
    /* It was fastest at 0 and slowest at 20. The model has that backwards, but is unsure. */
    static const char loop[] =
        "[ 660fefc0 f2480f2ac1 660f2ec8 7213 31d2 4889f8 48f7f1 4885d2 7406 4883c102 ] c3";
    g_autoptr(Specimen) fastest = specimen_new(specimen_cpu("coffeelake"), 0, "%s", loop),
                        slowest = specimen_new(specimen_cpu("coffeelake"), 20, "%s", loop);
    assert_int_equal(specimen_hazard(fastest, &dsb_overflow_rule)->confidence, CONFIDENCE_LOW);
    assert_null(specimen_hazard(slowest, &dsb_overflow_rule));
    assert_true(specimen_sources(slowest).ms > 0);
}

static void golden_cove_holds_36_uops_a_line(void **state)
{
    const CpuModel *cpu = specimen_cpu("alderlake-p");
    assert_false(has(&dsb_overflow_rule, specimen_new(cpu, 0, "90*35 eb1b cc*27 c3")));
    g_autoptr(Specimen) full = specimen_new(cpu, 0, "90*36 eb1a cc*26 c3");
    assert_int_equal(specimen_hazard(full, &dsb_overflow_rule)->confidence, CONFIDENCE_HIGH);

    g_autoptr(Specimen) sparse =
        specimen_new(cpu, 0, "6666666666662e0f1f840000000000*4 0f1f4000 c3");
    assert_int_equal(sparse->layout->windows[0].ways, 1);
    assert_false(has(&dsb_overflow_rule, specimen_new(cpu, 0, "eb06cccccccccccc*4 eb1e cc*30 c3")));

    /* Not explained: of jumps 4096 bytes apart, which share a set, only 8 were cached. */
    g_autoptr(GString) chain = g_string_new(NULL);
    for (unsigned i = 0; i < 9; i++)
        g_string_append(chain, "e9fb0f0000 cc*4091 ");
    assert_false(has(&dsb_overflow_rule, specimen_new(cpu, 0, "%sc3", chain->str)));
}

static void zen5_entries_hold_fused_moves_and_end_at_jumps(void **state)
{
    const CpuModel *cpu = specimen_cpu("zen5");
    g_autoptr(Specimen) jumps = specimen_new(cpu, 0, "4889c8eb00*8"),
                        moves = specimen_new(cpu, 0, "4889c84801d0*6"),
                        parted = specimen_new(cpu, 61, "[ 48ffc8 ] c3");
    assert_int_equal(jumps->layout->windows[0].ways, 8);
    assert_int_equal(moves->layout->windows[0].ways, 1);
    assert_false(parted->layout->insns[1].fused);
    assert_non_null(specimen_hazard(parted, &loop_straddle_rule));

    /* Not explained: the cache ran out at 1024 such pairs. */
    g_autoptr(Specimen) many = specimen_new(cpu, 0, "4889c8eb00*2048");
    assert_int_equal(specimen_sources(many).mite, 0);
}

static void zen3_needs_8_bytes_for_a_jump(void **state)
{
    const CpuModel *cpu = specimen_cpu("zen3");
    assert_true(has(&branch_density_rule, specimen_new(cpu, 0, "eb026690*64 c3")));
    assert_false(has(&branch_density_rule, specimen_new(cpu, 0, "eb026690*4 c3")));
    assert_false(has(&branch_density_rule, specimen_new(cpu, 0, "eb06660f1f440000*64 c3")));
    /* Not explained: a short dense chain and a sparse one beyond the BTB were slow too. */
    assert_false(has(&branch_density_rule, specimen_new(cpu, 0, "eb026690*6 c3")));
    assert_false(has(&branch_density_rule, specimen_new(cpu, 0, "eb06660f1f440000*2048 c3")));
}

enum {
    UARCH,
    NOP_BYTES,
    INSTRUCTIONS,
    HEAD_MOD32 = 4,
    HEAD_MOD64,
    LSD_UOPS = 8,
    DSB_UOPS,
    COLUMNS
};

static bool row_agrees(char **field)
{
    double value[COLUMNS];
    for (unsigned i = NOP_BYTES; i < COLUMNS; i++)
        value[i] = g_ascii_strtod(field[i], NULL);
    double uops = value[INSTRUCTIONS], measured = uops - value[LSD_UOPS] - value[DSB_UOPS];
    double head = value[*field[HEAD_MOD64] == '-' ? HEAD_MOD32 : HEAD_MOD64];
    UopSources modelled =
        delivery(field[UARCH], (unsigned)value[NOP_BYTES], (unsigned)uops, (unsigned)head);
    return fabs(modelled.mite - measured) <= 0.15 * uops;
}

static void mite_shares_match_counter_readings(void **state)
{
    const char *folder = g_getenv("HARDWARE");
    if (!folder || !*folder) {
        print_message("needs data from outside the project: make test HARDWARE=DIR\n");
        skip();
    }
    g_autofree char *path = g_build_filename(folder, "nop-loops.tsv", NULL), *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);
    unsigned rows = 0, agreeing = 0;
    for (char **line = lines + 1; *line; line++, rows++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", -1);
        assert_int_equal(g_strv_length(fields), COLUMNS);
        agreeing += row_agrees(fields);
    }
    print_message("%u of %u rows are within 15 points\n", agreeing, rows);
    assert_true(rows && agreeing >= 0.98 * rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_holds_18_uops),
        cmocka_unit_test(both_halves_of_a_line_fall_together),
        cmocka_unit_test(tiny_loops_pay_for_a_line_and_not_for_a_window),
        cmocka_unit_test(zen_5_pays_for_a_line_in_which_no_entry_starts),
        cmocka_unit_test(long_unrolled_code_is_immune_outside_a_loop_too),
        cmocka_unit_test(older_cores_have_loop_buffers),
        cmocka_unit_test(the_vector_loop_is_not_explained),
        cmocka_unit_test(aligning_can_overfill_a_window),
        cmocka_unit_test(a_function_across_a_line_is_not_explained),
        cmocka_unit_test(the_divide_loop_is_not_explained),
        cmocka_unit_test(golden_cove_holds_36_uops_a_line),
        cmocka_unit_test(zen5_entries_hold_fused_moves_and_end_at_jumps),
        cmocka_unit_test(zen3_needs_8_bytes_for_a_jump),
        cmocka_unit_test(mite_shares_match_counter_readings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
