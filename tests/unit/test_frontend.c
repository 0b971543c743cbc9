/* Way filling and fusion. The R-numbers are those of core/model/frontend.c. */
#include "tests/unit/specimen.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

/* One character for each instruction: its way, '+' if it is fused, '.' if it is not resident. */
static void assert_ways(const char *cpu, unsigned offset, const char *text, const char *expected)
{
    g_autoptr(Specimen) specimen = specimen_new(specimen_cpu(cpu), offset, "%s", text);
    g_autoptr(GString) ways = g_string_new(NULL);
    for (unsigned i = 0; i < specimen->layout->count; i++) {
        const LayoutInsn *placed = &specimen->layout->insns[i];
        g_string_append_c(ways, placed->fused ? '+' : placed->way ? '0' + placed->way : '.');
    }
    assert_string_equal(ways->str, expected);
}

/* One character for each instruction: from the DSB, MITE, LSD or microcode (U). */
static void assert_sources(const char *cpu, unsigned offset, const char *text, const char *expected)
{
    g_autoptr(Specimen) specimen = specimen_new(specimen_cpu(cpu), offset, "%s", text);
    g_autoptr(GString) letters = g_string_new(NULL);
    for (unsigned i = 0; i < specimen->layout->count; i++) {
        UopSources from = {0};
        frontend_add_sources(&specimen->layout->insns[i], &from);
        g_string_append_c(letters, from.ms > 0            ? 'U'
                                   : from.lsd > 0         ? 'L'
                                   : from.mite > from.dsb ? 'M'
                                                          : 'D');
    }
    assert_string_equal(letters->str, expected);
}

static void r1_a_way_keeps_to_one_window(void **state)
{
    assert_ways("skylake", 24, "98*15", "111111221111112");
    assert_ways("icelake", 24, "98*15", "111111222222333");
    assert_ways("icelake", 56, "98*15", "111111221111112");
}

static void r2_slots_count_fused_uops(void **state)
{
    assert_ways("skylake", 0, "98*5 39c8 7400 98", "111111+2");
    assert_ways("skylake", 0, "0307*3 8907*3 98", "1111112");   /* load+add, store */
    assert_ways("skylake", 0, "0107*3 98", "1112");             /* read-modify-write */
    assert_ways("skylake", 0, "0f1f440000*5 90 98", "1111112"); /* nops of any length */
}

static void r3_an_instruction_is_not_split(void **state)
{
    assert_ways("skylake", 0, "98*4 48f7e1 98", "111112"); /* mul is two uops */
    assert_ways("skylake", 0, "98*5 48f7e1 98*5", "11111222223");
}

static void r4_a_jump_closes_its_way(void **state)
{
    assert_ways("skylake", 0, "98 eb00 98 ffd0 98 c3 98", "1122334");

    const CpuModel *cpu = specimen_cpu("haswell");
    g_autoptr(Specimen) jumps = specimen_new(cpu, 0, "eb00*4"),
                        calls = specimen_new(cpu, 0, "ffd0*4");
    assert_int_equal(specimen_hazard(jumps, &dsb_overflow_rule)->confidence, CONFIDENCE_HIGH);
    assert_int_equal(specimen_hazard(calls, &dsb_overflow_rule)->confidence, CONFIDENCE_MEDIUM);
}

static void r5_a_way_holds_two_branches(void **state)
{
    assert_ways("skylake", 0, "7400*7", "1122334");
}

static void r6_wide_constants_take_two_slots(void **state)
{
    assert_ways("skylake", 0, "48b80000000001000000 98*5", "111112");
    assert_ways("skylake", 0, "48b80100000000000000 98*5", "111111");
    assert_ways("skylake", 0, "c70700000100 98*5", "111112"); /* movl $0x10000,(%rdi) */
    assert_ways("skylake", 0, "c707ffffffff 98*5", "111111");
    assert_ways("skylake", 0, "b800000100 98*5", "111111");
}

static void r7_microcode_takes_a_way(void **state)
{
    assert_ways("skylake", 0, "98 48f7f1 98", "123");
    assert_ways("icelake", 0, "98 48f7f1 98", "111"); /* it has a divider of few uops */
    assert_ways("icelake", 0, "98 f3a4 98", "123");
}

static void r8_an_overfull_window_is_not_cached(void **state)
{
    assert_sources("haswell", 0, "eb00*3", "DDD");
    assert_sources("haswell", 0, "eb00*4", "MMMM");
    assert_sources("icelake", 0, "eb00*6", "DDDDDD");
    assert_sources("icelake", 0, "eb00*7", "MMMMMMM");
    assert_sources("zen3", 0, "eb00*9", "DDDDDDDDD");
}

static void r9_skylake_ties_the_halves_of_a_line(void **state)
{
    assert_sources("skylake", 30, "98*2 eb00*4", "MMMMMM");
    assert_sources("skylake", 62, "98*2 eb00*4", "DDMMMM");
    assert_sources("broadwell", 30, "98*2 eb00*4", "DDMMMM");
}

static void r10_only_a_taken_branch_returns_to_the_cache(void **state)
{
    assert_sources("haswell", 24, "eb00*3 98*2 98*2 eb00 98", "MMMMMMMMD");
}

static void r11_a_straddler_belongs_to_its_first_byte(void **state)
{
    const CpuModel *cpu = specimen_cpu("haswell");
    g_autoptr(Specimen) inside = specimen_new(cpu, 11, "98*18 4889c8"),
                        across = specimen_new(cpu, 12, "98*18 4889c8");
    assert_int_equal(specimen_hazard(inside, &dsb_overflow_rule)->confidence, CONFIDENCE_HIGH);
    assert_int_equal(specimen_hazard(across, &dsb_overflow_rule)->confidence, CONFIDENCE_MEDIUM);
    assert_non_null(specimen_hazard(across, &dsb_overflow_rule)->doubt);
}

static void r12_pads_take_slots_unless_they_never_run(void **state)
{
    const CpuModel *cpu = specimen_cpu("icelake");
    g_autoptr(Specimen) specimen = specimen_new(cpu, 0, "98 98 c3 98");
    Layout *layout = specimen->layout;
    assert_true(layout_place(layout, 0x1000, (uint8_t[]){0, 21, 0, 11}));
    frontend_model(layout, cpu);
    assert_int_equal(layout->count, 4 + 3 + 2);
    assert_int_equal(layout->windows[0].slots, 4 + 3);
}

static void r13_the_loop_buffer_is_choosy(void **state)
{
    assert_sources("haswell", 0, "[ 98 88c3 ] c3", "LLLD");
    assert_sources("skylake", 0, "[ 98 88c3 ] c3", "DDDD");
    assert_sources("haswell", 0, "[ 98 88c7 ] c3", "DDDD"); /* writes BH */
    assert_sources("haswell", 0, "[ 50 58 ] c3", "DDDD");
    assert_sources("haswell", 0, "[ 48f7f1 ] c3", "UDD");
    assert_sources("haswell", 0, "[ 7400*6 ] c3", "MMMMMMMM");
    assert_sources("cascadelake", 27, "[ 98 98 ] c3", "LLLD");
    assert_sources("cascadelake", 28, "[ 98 98 ] c3", "MMMM"); /* the jump ends on a boundary */
}

static void cold_code_takes_no_room(void **state)
{
    assert_ways("skylake", 0, "98*10 [ 98*6 ] 98 c3", "..........1111112..");
}

static bool fuses(const char *cpu, unsigned offset, const char *pair)
{
    g_autoptr(Specimen) specimen = specimen_new(specimen_cpu(cpu), offset, "%s", pair);
    return specimen->layout->insns[specimen->layout->count - 1].fused;
}

static void fusion_follows_the_vendor(void **state)
{
    static const char *const cpus[] = {"skylake", "zen2", "zen3", "gracemont", "unknown"};
    static const struct {
        const char *pair, *fuses_on;
    } cases[] = {
        {"85c0 7800", "yyy--"},                                 /* test, js */
        {"39c8 7200", "yyy--"},                                 /* cmp, jb */
        {"39c8 7800", "-yy--"},                                 /* cmp, js */
        {"ffc8 7500", "y-y--"},                                 /* dec, jne */
        {"ffc8 7200", "--y--"},                                 /* dec, jb */
        {"31c8 7400", "--y--"},                                 /* xor, je */
        {"3907 7400", "yyy--"},                                 /* cmp with memory */
        {"833f00 7400", "-----"},                               /* and with an immediate too */
        {"3b0500000000 7400", "-----"},                         /* relative to RIP */
        {"0107 7400", "-----"},                                 /* add to memory */
        {"39c8 90 7400", "-----"},      {"39c8 e300", "-----"}, /* jrcxz */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        for (size_t cpu = 0; cpu < G_N_ELEMENTS(cpus); cpu++)
            if (fuses(cpus[cpu], 0, cases[i].pair) != (cases[i].fuses_on[cpu] == 'y'))
                fail_msg("%s on %s", cases[i].pair, cpus[cpu]);
}

/* Chen's loop of 145 instructions, ending in dec and jnz, filled the 144 slots of the LSD. */
static void the_coves_still_fuse_dec_and_loads(void **state)
{
    assert_true(fuses("alderlake-p", 0, "ffc8 7500"));
    assert_true(fuses("icelake-sp", 0, "ffc8 7500"));
    assert_true(fuses("icelake-sp", 0, "483b06 7400"));
}

static void a_line_boundary_parts_a_pair_and_spares_it_the_erratum(void **state)
{
    assert_true(fuses("skylake", 30, "39c8 7400"));
    assert_false(fuses("skylake", 62, "39c8 7400"));
    assert_sources("skylake", 30, "39c8 7400 98", "MDM");
    assert_sources("skylake", 62, "39c8 7400 98", "DDD");
}

static void a_pad_grows_jumps_in_a_chain(void **state)
{
    /* The second jump reaches over the pad, and the first only over the second. */
    g_autoptr(Specimen) specimen =
        specimen_new(specimen_cpu("skylake"), 0, "747f eb7f 98*125 98 98 c3");
    uint8_t pads[130] = {[128] = 1};
    assert_true(layout_place(specimen->layout, 0, pads));
    assert_int_equal(layout_of(specimen->layout, 0)->length, 6);
    assert_int_equal(layout_of(specimen->layout, 1)->length, 5);

    g_autoptr(Specimen) rigid = specimen_new(specimen_cpu("skylake"), 0, "e37f 98*127 c3");
    assert_false(layout_place(rigid->layout, 0, pads));
}

static void assert_same_model(const Layout *a, const Layout *b)
{
    assert_int_equal(a->count, b->count);
    assert_int_equal(a->window_count, b->window_count);
    for (const LayoutInsn *x = a->insns, *y = b->insns; x < a->insns + a->count; x++, y++) {
        assert_int_equal(x->address, y->address);
        assert_int_equal(x->window, y->window);
        assert_int_equal(x->slots, y->slots);
        assert_int_equal(x->way, y->way);
        assert_int_equal(x->on_boundary, y->on_boundary);
        assert_int_equal(x->in_loop_buffer, y->in_loop_buffer);
        assert_int_equal(a->windows[x->window].cached, b->windows[y->window].cached);
        assert_true(x->mite == y->mite);
    }
}

static void a_layout_that_is_placed_again_is_as_a_new_one(void **state)
{
    const CpuModel *cpus[] = {specimen_cpu("skylake"), specimen_cpu("haswell"),
                              specimen_cpu("icelake"), specimen_cpu("zen4")};
    g_autoptr(Specimen) specimen = specimen_new(
        cpus[0], 0, "747e 4801d8*42 [ 4801d8*12 39d8 7402 98*2 ffc9 ] 98*40 [ 4801d8*35 ffc9 ] c3");
    unsigned count = specimen->code->insns->len;
    g_autofree uint8_t *pads = g_new0(uint8_t, count);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned round = 0; round < 2000; round++) {
        const CpuModel *cpu = cpus[round / 50 % G_N_ELEMENTS(cpus)];
        uint64_t address = 0x1000 + round / 30;
        if (round % 4 == 0)
            memset(pads, 0, count);
        pads[g_rand_int(random) % count] = g_rand_int(random) % LINE_BYTES;
        g_autoptr(Layout) fresh = layout_new(specimen->code, specimen->heat, 0, count - 1);
        assert_true(layout_place(fresh, address, pads));
        assert_true(layout_place(specimen->layout, address, pads));
        frontend_model(fresh, cpu);
        frontend_model(specimen->layout, cpu);
        assert_same_model(specimen->layout, fresh);
    }
}

static void a_candidate_has_the_hazards_of_a_whole_layout(void **state)
{
    const CpuModel *cpus[] = {specimen_cpu("skylake"), specimen_cpu("haswell"),
                              specimen_cpu("icelake"), specimen_cpu("zen4")};
    g_autoptr(Specimen) specimen = specimen_new(
        cpus[0], 0, "747e 4801d8*42 [ 4801d8*12 39d8 7402 98*2 ffc9 ] 98*40 [ 4801d8*35 ffc9 ] c3");
    unsigned count = specimen->code->insns->len, compared = 0;
    g_autofree uint8_t *pads = g_new0(uint8_t, count);
    g_autoptr(Layout) candidate = layout_new(specimen->code, specimen->heat, 0, count - 1);
    candidate->is_candidate = true;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned round = 0; round < 2000; round++) {
        const CpuModel *cpu = cpus[round / 50 % G_N_ELEMENTS(cpus)];
        if (round % 4 == 0)
            memset(pads, 0, count);
        pads[g_rand_int(random) % count] = g_rand_int(random) % LINE_BYTES;
        candidate->last_wanted = g_rand_int(random) % count;
        g_autoptr(Layout) whole = layout_new(specimen->code, specimen->heat, 0, count - 1);
        assert_true(layout_place(whole, 0x1000, pads));
        assert_true(layout_place(candidate, 0x1000, pads));
        g_autoptr(GArray) expected = array_new(Hazard), found = array_new(Hazard);
        rules_find(whole, cpu, expected);
        rules_find(candidate, cpu, found);
        array_each (Hazard, hazard, found)
            assert_true(hazard->last > candidate->last_wanted || hazards_include(expected, hazard));
        array_each (Hazard, hazard, expected) {
            assert_true(hazard->last > candidate->last_wanted || hazards_include(found, hazard));
            compared += hazard->last <= candidate->last_wanted;
        }
    }
    assert_true(compared > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(r1_a_way_keeps_to_one_window),
        cmocka_unit_test(r2_slots_count_fused_uops),
        cmocka_unit_test(r3_an_instruction_is_not_split),
        cmocka_unit_test(r4_a_jump_closes_its_way),
        cmocka_unit_test(r5_a_way_holds_two_branches),
        cmocka_unit_test(r6_wide_constants_take_two_slots),
        cmocka_unit_test(r7_microcode_takes_a_way),
        cmocka_unit_test(r8_an_overfull_window_is_not_cached),
        cmocka_unit_test(r9_skylake_ties_the_halves_of_a_line),
        cmocka_unit_test(r10_only_a_taken_branch_returns_to_the_cache),
        cmocka_unit_test(r11_a_straddler_belongs_to_its_first_byte),
        cmocka_unit_test(r12_pads_take_slots_unless_they_never_run),
        cmocka_unit_test(r13_the_loop_buffer_is_choosy),
        cmocka_unit_test(cold_code_takes_no_room),
        cmocka_unit_test(a_candidate_has_the_hazards_of_a_whole_layout),
        cmocka_unit_test(fusion_follows_the_vendor),
        cmocka_unit_test(the_coves_still_fuse_dec_and_loads),
        cmocka_unit_test(a_line_boundary_parts_a_pair_and_spares_it_the_erratum),
        cmocka_unit_test(a_pad_grows_jumps_in_a_chain),
        cmocka_unit_test(a_layout_that_is_placed_again_is_as_a_new_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
