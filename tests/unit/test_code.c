/* Decoding, blocks and loops, on machine code written out by hand. */
#include "core/base/sort.h"
#include "core/binary/decode/code.h"
#include "core/binary/decode/forms.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define DECODE(text) code_decode_bytes((const uint8_t *)(text), sizeof(text) - 1, 0x1000)

static void assert_loop(const Code *code, int index, uint64_t start, uint64_t end, unsigned depth)
{
    const Loop *loop = code_loop(code, index);
    assert_int_equal(code_insn(code, loop->first)->address, start);
    assert_int_equal(insn_end(code_insn(code, loop->last)), end);
    assert_int_equal(loop->depth, depth);
}

static void a_rotated_loop_is_entered_in_its_middle(void **state)
{
    /* jmp 2f; 1: inc %eax; 2: cmp %edi,%eax; jne 1b; ret */
    g_autoptr(Code) code = DECODE("\xeb\x02\xff\xc0\x39\xf8\x75\xfa\xc3");
    assert_int_equal(code->loops->len, 1);
    assert_loop(code, 0, 0x1002, 0x1008, 1);
    assert_int_equal(code_block(code, code_loop(code, 0)->header)->first, 2);
}

static void loops_nest(void **state)
{
    /* 1: xor %ecx,%ecx; 2: inc %ecx; jne 2b; dec %edi; jne 1b; ret */
    g_autoptr(Code) code = DECODE("\x31\xc9\xff\xc1\x75\xfc\xff\xcf\x75\xf6\xc3");
    assert_int_equal(code->loops->len, 2);
    assert_loop(code, 0, 0x1000, 0x100a, 1);
    assert_loop(code, 1, 0x1002, 0x1006, 2);
    assert_false(code_loop(code, 0)->is_innermost);
}

static void a_jump_back_to_a_shared_exit_is_no_loop(void **state)
{
    /* je 2f; 1: ret; 2: inc %eax; jmp 1b */
    g_autoptr(Code) code = DECODE("\x74\x01\xc3\xff\xc0\xeb\xfb");
    assert_int_equal(code->loops->len, 0);
}

static void nothing_falls_through_alignment_after_a_return(void **state)
{
    /* je 1f; ret; nop; nop; 1: ret */
    g_autoptr(Code) code = DECODE("\x74\x03\xc3\x90\x90\xc3");
    assert_true(code_is_fallen_into(code, 1));
    assert_false(code_is_fallen_into(code, 4));
}

static void undecodable_bytes_end_the_function(void **state)
{
    g_autoptr(Code) code = DECODE("\xff\xc0\x06\xc3");
    assert_false(code->complete);
    assert_int_equal(code->end, 0x1002);
    assert_null(DECODE("\x06"));
}

/* The processor itself is the oracle: setcc tests the same conditions as jcc. */
#define SET(condition, slot) "set" #condition " " #slot "(%[holds]);"

static void flags_give_the_direction_that_the_processor_takes(void **state)
{
    static const int32_t values[] = {0, 1, 2, 3, -1, INT32_MIN, INT32_MAX};
    for (size_t pair = 0; pair < G_N_ELEMENTS(values) * G_N_ELEMENTS(values); pair++) {
        uint8_t holds[16] = {0};
        uint64_t flags;
        // clang-format off
        __asm__ volatile("cmp %[b], %[a];"
                         SET(o, 0) SET(no, 1) SET(b, 2) SET(ae, 3) SET(e, 4) SET(ne, 5) SET(be, 6)
                         SET(a, 7) SET(s, 8) SET(ns, 9) SET(p, 10) SET(np, 11) SET(l, 12)
                         SET(ge, 13) SET(le, 14) SET(g, 15)
                         "lea -128(%%rsp), %%rsp; pushf; pop %[flags]; lea 128(%%rsp), %%rsp"
                         : [flags] "=r"(flags)
                         : [a] "r"(values[pair / G_N_ELEMENTS(values)]),
                           [b] "r"(values[pair % G_N_ELEMENTS(values)]), [holds] "r"(holds)
                         : "cc", "memory");
        // clang-format on
        for (int condition = 0; condition < 16; condition++) {
            const uint8_t jump[] = {(uint8_t)(0x70 + condition), 0};
            Insn insn;
            assert_true(insn_decode(cursor_over(jump, sizeof(jump)), 0, &insn));
            assert_int_equal(insn_is_taken(&insn, flags, 0), holds[condition]);
        }
    }
}

static uint64_t expected_target(const ZydisDecodedInstruction *decoded, uint64_t address)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool has_memory = (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) && raw->modrm.mod == 0;
    if (raw->imm[0].is_relative)
        return address + decoded->length + raw->imm[0].value.u;
    if (has_memory && raw->modrm.rm == 5)
        return address + decoded->length + (uint64_t)raw->disp.value;
    return has_memory && raw->modrm.rm == 4 && raw->sib.base == 5 ? (uint64_t)raw->disp.value : 0;
}

/* Each random start gets many random ends, so that most instructions come from the cache. */
static void cached_forms_agree_with_zydis(void **state)
{
    static const char *const starts[] = {"",         "\x48",     "\x0f", "\x66",
                                         "\x0f\x0f", "\xc4\xe2", "\x62"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t bytes[LONGEST_INSN] = {0};
    unsigned cached = 0;
    for (unsigned round = 0; round < 200000; round++) {
        const char *start = starts[round / 40 % G_N_ELEMENTS(starts)];
        for (size_t i = 0; start[i]; i++)
            bytes[i] = (uint8_t)start[i];
        for (size_t i = strlen(start) + (round % 40 ? 2 + round % 2 : 0); i < sizeof(bytes); i++)
            bytes[i] = (uint8_t)g_rand_int(random);
        Cursor cursor = cursor_over(bytes, round % 5 ? sizeof(bytes) : 1 + round / 5 % 8);
        cached += form_find(cursor) != NULL;
        Insn insn;
        InsnDetail detail;
        bool is_valid = insn_decode_detail(cursor, &detail);
        assert_int_equal(insn_decode(cursor, 0x1000, &insn), is_valid);
        if (!is_valid)
            continue;
        assert_int_equal(insn.mnemonic, detail.head.mnemonic);
        assert_int_equal(insn.length, detail.head.length);
        assert_int_equal(insn.target, expected_target(&detail.head, 0x1000));
    }
    assert_true(cached > 50000);
}

static void sorting_by_key_is_as_glibs_stable_sort(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned count = 0; count < 300; count++) {
        g_autoptr(GArray) ours = array_new(Extent);
        for (unsigned i = 0; i < count; i++)
            array_push(ours, Extent, (uint64_t)(g_rand_int(random) % 600) << count % 55, i);
        g_autoptr(GArray) theirs = array_new(Extent);
        g_array_append_vals(theirs, ours->data, count);
        array_sort_by_key(ours);
        g_array_sort(theirs, compare_leading_u64);
        assert_memory_equal(ours->data, theirs->data, count * sizeof(Extent));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rotated_loop_is_entered_in_its_middle),
        cmocka_unit_test(loops_nest),
        cmocka_unit_test(a_jump_back_to_a_shared_exit_is_no_loop),
        cmocka_unit_test(nothing_falls_through_alignment_after_a_return),
        cmocka_unit_test(undecodable_bytes_end_the_function),
        cmocka_unit_test(flags_give_the_direction_that_the_processor_takes),
        cmocka_unit_test(cached_forms_agree_with_zydis),
        cmocka_unit_test(sorting_by_key_is_as_glibs_stable_sort),
    };
    return cmocka_run_group_tests_name("code", tests, NULL, NULL);
}
