#include "core/experiment/test_loops.h"

#include "core/binary/decode/insn.h"

enum {
    TRAP = 0xcc,
    JUMP_SPACING = 16,
    MULTIPLY_CYCLES = 3,    /* of 32 bits, on every core in the table */
    UNCACHED_PAIRS = 12288, /* of instructions: several times any uop cache */
};

#define EMIT(code, ...)                                                                            \
    g_byte_array_append(code, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void nops(GByteArray *code, unsigned count, unsigned length)
{
    while (count--)
        g_byte_array_append(code, nop_bytes(length), length);
}

static void trap_until(GByteArray *code, unsigned position)
{
    unsigned from = code->len;
    memset(g_byte_array_set_size(code, position)->data + from, TRAP, position - from);
}

static void displacement_to(GByteArray *code, unsigned target)
{
    uint32_t displacement = target - code->len - 4;
    g_byte_array_append(code, (const uint8_t *)&displacement, 4);
}

/* Goes on at a later position, by a short jump if one reaches. */
static void jump_to(GByteArray *code, unsigned position)
{
    if (position - code->len - 2 <= INT8_MAX)
        EMIT(code, 0xeb, (uint8_t)(position - code->len - 2));
    else
        displacement_to(EMIT(code, 0xe9), position);
    trap_until(code, position);
}

/* Returns the loop's head. */
static unsigned open_loop(GByteArray *code, unsigned offset)
{
    jump_to(code, LINE_BYTES + offset);
    return code->len;
}

/* sub $1, %rdi; jnz head; ret */
static void close_loop(GByteArray *code, unsigned head)
{
    displacement_to(EMIT(code, 0x48, 0x83, 0xef, 0x01, 0x0f, 0x85), head);
    EMIT(code, 0xc3);
}

/* Each of these emits a loop's body, and returns how many hazards it has or would have. */
typedef unsigned Body(GByteArray *code, bool has_hazard);

/*
 * Overflows a window of the uop cache. The long nops after it make the cost visible, since they too
 * then come from the legacy decoders.
 */
static unsigned overflowing(GByteArray *code, bool has_hazard)
{
    nops(code, 40, has_hazard ? 1 : 4);
    nops(code, 8, 7);
    return 1;
}

/* test $1, %dil; jnz; test $2, %dil; jnz. Both go to the same place, in one block or in two. */
static unsigned sharing_a_target(GByteArray *code, bool has_hazard)
{
    nops(code, 1, has_hazard ? 2 : 8);
    EMIT(code, 0x40, 0xf6, 0xc7, 0x01, 0x75, 0x08, 0x40, 0xf6, 0xc7, 0x02, 0x75, 0x02);
    nops(code, 1, 2);
    nops(code, 1, has_hazard ? 8 : 2);
    return 1;
}

/* test %rdi, %rdi; jz, which is never taken. */
static void untaken_pair(GByteArray *code)
{
    EMIT(code, 0x48, 0x85, 0xff, 0x74, 0x00);
}

/* Lines that each have a pair whose branch ends on the middle of the line, or before it. */
static unsigned jumping_on_boundaries(GByteArray *code, bool has_hazard)
{
    for (int line = 0; line < 4; line++) {
        nops(code, 3, has_hazard ? 9 : 7);
        untaken_pair(code);
        nops(code, 2, has_hazard ? 7 : 10);
        nops(code, 2, 9);
    }
    return 4;
}

/* A plain loop. It straddles a line or not by its start offset alone. */
static unsigned straddling(GByteArray *code, G_GNUC_UNUSED bool has_hazard)
{
    nops(code, 2, 6);
    return 1;
}

/*
 * Full lines, so that every slot counts. With the hazard a branch starts each line, apart from its
 * compare; without it the fused pair does.
 */
static unsigned splitting_pairs(GByteArray *code, bool has_hazard)
{
    nops(code, 14, 4);
    nops(code, 1, has_hazard ? 5 : 8);
    for (int line = 0; line < 8; line++) {
        untaken_pair(code);
        nops(code, 14, 4);
        nops(code, 1, 3);
    }
    return 8;
}

/* or $0x1234, %ax, or else as long an instruction with a one-byte immediate. */
static unsigned changing_length(GByteArray *code, bool has_hazard)
{
    for (int i = 0; i < UNCACHED_PAIRS; i++) {
        if (has_hazard)
            EMIT(code, 0x66, 0x81, (uint8_t)(0xc8 + i % 3), 0x34, 0x12);
        else
            EMIT(code, 0x3e, 0x66, 0x83, (uint8_t)(0xc8 + i % 3), 0x12);
        nops(code, 1, 1);
    }
    return UNCACHED_PAIRS;
}

/* Sixteen jumps in a line, of which the rule allows eight. */
static unsigned crowding(GByteArray *code, bool has_hazard)
{
    for (int i = 0; i < 64; i++)
        jump_to(code, code->len + (has_hazard ? 4 : JUMP_SPACING));
    return 32;
}

/* Six nops to a window, which is all that a way of Intel's uop cache holds. */
static void fill_ways(GByteArray *code, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        nops(code, 1, i % 3 == 2 ? 6 : 5);
}

/*
 * Fills the uop cache with nops that are too long for the decoders to keep up, yet waste no
 * entries.
 */
static void fill_uop_cache(GByteArray *code, const CpuModel *cpu, unsigned count)
{
    if (cpu->core->way_limit && cpu->core->issue_width <= 5) /* these decode 16 bytes a cycle */
        fill_ways(code, count);
    else /* Zen 4 caches only what the L1i holds too, which long nops would fill first */
        nops(code, count, cpu_has(cpu, TRAIT_PAIRED_NOPS) ? 4 : 7);
}

static unsigned emit_body(GByteArray *code, const CpuModel *cpu, LoopKind kind, unsigned size)
{
    static Body *const hazards[HAZARD_KINDS] = {
        overflowing,     sharing_a_target, jumping_on_boundaries, straddling, splitting_pairs,
        changing_length, crowding};
    switch (kind) {
    case LOOP_CLOCK:
        for (int i = 0; i < 32; i++)
            EMIT(code, 0x0f, 0xaf, 0xc0); /* imul %eax, %eax */
        return 32 * MULTIPLY_CYCLES;
    case LOOP_WIDTH:
        fill_ways(code, 237);
        return 238;
    case LOOP_INSTRUCTIONS:
        fill_uop_cache(code, cpu, size - 1);
        return size;
    case LOOP_JUMPS:
        for (unsigned i = 1; i < size; i++)
            jump_to(code, code->len + JUMP_SPACING);
        return size;
    case LOOP_PAGES: /* at different lines of their pages, or one set of the L1i would hold all */
        for (unsigned i = 1; i < size; i++)
            jump_to(code, i * SMALL_PAGE_BYTES + (i + 1) * LINE_BYTES % SMALL_PAGE_BYTES);
        return size;
    default:
        return hazards[size](code, kind == LOOP_HAZARD);
    }
}

TestLoop test_loop_new(const CpuModel *cpu, LoopKind kind, unsigned size)
{
    GByteArray *code = g_byte_array_new();
    bool straddles = kind == LOOP_HAZARD && size == HAZARD_LOOP_STRADDLE;
    unsigned head = open_loop(code, straddles ? LINE_BYTES - 12 : 0);
    unsigned units = emit_body(code, cpu, kind, size);
    close_loop(code, head);
    return (TestLoop){kind, size, units, code};
}

void test_loop_clear(TestLoop *loop)
{
    g_clear_pointer(&loop->code, g_byte_array_unref);
}

double loop_timer_gigahertz(const LoopTimer *timer)
{
    enum {
        READINGS = 9,
        TRIPS = 200
    };
    g_auto(TestLoop) loop = test_loop_new(NULL, LOOP_CLOCK, 0);
    void *loaded = timer->load(&loop, NULL);
    double seconds = NAN;
    for (int i = 0; loaded && i < READINGS; i++)
        seconds = fmin(seconds, timer->seconds(loaded, TRIPS));
    if (loaded)
        timer->unload(loaded, &loop);
    return (double)TRIPS * loop.units / seconds / 1e9;
}
