/*
 * Where a swept function counts its work. A tick adds instructions, so it goes where the samples
 * show that little time is spent: at the entry, and in the outer loops around the hot ones.
 *
 * An outer loop serves if it holds under 2% of the function's time. An interpreter ticks in its
 * coldest blocks that are known to run. A lone loop that is entered once is interrupted every 200
 * us with SIGURG, whose handler reads its induction register; that is tried in the second swept run
 * if the first had too few slices.
 *
 * The timer serves one loop of a function, and a rare long call among short ones is a single slice.
 * A lone loop that is short and has no counter is not swept.
 */
#include "core/binary/decode/registers.h"
#include "core/binary/elf/relocations.h"
#include "core/jobs/sweep/sweep.h"

/* Parts of the function's time. */
static const double HOT_LOOP = 0.1, COOL = 0.02, SEEN = 0.004, INTERRUPTED_LOOP = 0.5;

enum {
    FREQUENT_CALL_SAMPLES = 3,
    FEWEST_SEEN_SAMPLES = 2,
    LARGE_LOOP_INSNS = 24,      /* a tick in it changes little */
    SPRAWLING_LOOP_INSNS = 100, /* it has blocks that are cool, and yet run often */
    MOST_INTERRUPTED_INSNS = 400,
    TICKS_IN_HOT_LOOP = 3
};

typedef struct {
    uint64_t address;
    unsigned number;
    double samples;
} BlockHeat;

typedef struct {
    const Code *code;
    GArray *blocks; /* BlockHeat, the coolest first */
    double samples;
} Heat;

static int coolest_first(const void *left, const void *right)
{
    const BlockHeat *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(a->samples, b->samples)
                                    : COMPARE(a->number, b->number);
}

static Heat heat_of(Location entry)
{
    const Code *code = module_code_at(entry.module, entry.address);
    Heat heat = {code, array_new(BlockHeat), 0};
    for (unsigned i = 0; i < code_block_count(code); i++) {
        const Block *block = code_block(code, i);
        uint64_t start = code_insn(code, block->first)->address;
        double samples =
            (double)module_tally(entry.module, start, insn_end(code_insn(code, block->last)))
                .samples;
        array_push(heat.blocks, BlockHeat, start, i, samples);
        heat.samples += samples;
    }
    g_array_sort(heat.blocks, coolest_first);
    return heat;
}

static int loop_of(const Heat *heat, const BlockHeat *block)
{
    return code_block(heat->code, block->number)->loop;
}

static double samples_in(const Heat *heat, int loop, bool with_inner_loops)
{
    double sum = 0;
    array_each (BlockHeat, block, heat->blocks)
        if (with_inner_loops ? code_loop_within(heat->code, loop_of(heat, block), loop)
                             : loop_of(heat, block) == loop)
            sum += block->samples;
    return sum;
}

static bool is_in_loop(const Code *code, unsigned index, int loop)
{
    return code_loop_within(code, code_loop_of(code, index), loop);
}

static bool has_computed_jump(const Code *code, int loop)
{
    for (unsigned i = code_loop(code, loop)->first; i <= code_loop(code, loop)->last; i++)
        if (is_in_loop(code, i, loop) && code_is_computed_jump(code, i))
            return true;
    return false;
}

static bool leads_into_inner_loop(const Code *code, const Block *block)
{
    for (unsigned i = 0; i < block->edge_count; i++) {
        int loop = code_block(code, code_successor(code, block, i))->loop;
        if (loop != block->loop && code_loop_within(code, loop, block->loop))
            return true;
    }
    return false;
}

/*
 * Places to tick in a cool loop: its header, which runs in every iteration, and the entries to its
 * inner loops.
 */
static GArray *places_in_cool_loop(const Heat *heat, int loop)
{
    const Code *code = heat->code;
    GArray *places = array_new(uint64_t);
    for (int rank = 0; rank < 3; rank++)
        for (unsigned i = heat->blocks->len; i-- > 0;) {
            const BlockHeat *block = array_at(heat->blocks, BlockHeat, i);
            int own_rank = block->number == code_loop(code, loop)->header                 ? 0
                           : leads_into_inner_loop(code, code_block(code, block->number)) ? 1
                                                                                          : 2;
            if (loop_of(heat, block) == loop && own_rank == rank)
                g_array_append_val(places, block->address);
        }
    return places;
}

/* The coolest blocks that are known to run, such as the rarer handlers of an interpreter. The
 * first may hold up to `most_share` of the function's time. */
static void tick_in_hot_loop(const Heat *heat, int loop, double most_share, SweptFunction *function)
{
    const Code *code = heat->code;
    for (int tick = 0; tick < TICKS_IN_HOT_LOOP; tick++) {
        GArray *places = array_new(uint64_t);
        array_each (BlockHeat, block, heat->blocks) {
            int own = loop_of(heat, block);
            if (code_loop_within(code, own, loop) &&
                (own == loop || !code_loop_is_tight(code, own)) &&
                block->samples >= MAX(FEWEST_SEEN_SAMPLES, SEEN * heat->samples) &&
                block->samples <= (tick ? COOL : most_share) * heat->samples)
                g_array_append_val(places, block->address);
        }
        g_ptr_array_add(function->tick_places, places);
    }
}

/* By how much the instruction steps the register that it writes; 0 if it does anything else. */
static int64_t step_of(const InsnDetail *detail)
{
    const ZydisDecodedOperand *first = detail->operands, *second = first + 1;
    if (first->type != ZYDIS_OPERAND_TYPE_REGISTER || first->size < 32)
        return 0;
    int64_t constant = second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? second->imm.value.s : 0;
    switch (detail->head.mnemonic) {
    case ZYDIS_MNEMONIC_INC:
        return 1;
    case ZYDIS_MNEMONIC_DEC:
        return -1;
    case ZYDIS_MNEMONIC_ADD:
        return constant;
    case ZYDIS_MNEMONIC_SUB:
        return -constant;
    case ZYDIS_MNEMONIC_LEA:
        return !second->mem.index &&
                       register_bit(second->mem.base) == register_bit(first->reg.value)
                   ? second->mem.disp.value
                   : 0;
    default:
        return 0;
    }
}

/* A register that the loop only ever steps one way, in small steps, and in as hot a block as any.
 */
static ZydisRegister find_counter(const Heat *heat, int loop)
{
    enum {
        LARGEST_STEP = 1024
    };
    const Code *code = heat->code;
    RegisterSet rising = 0, falling = 0, spoiled = register_bit(ZYDIS_REGISTER_RSP);
    g_autoptr(GArray) stepped = array_new(RegisterSet);
    array_each (BlockHeat, heated, heat->blocks) {
        const Block *block = code_block(code, heated->number);
        InsnDetail detail;
        for (unsigned i = block->first; i <= block->last && is_in_loop(code, i, loop); i++) {
            if (!insn_decode_detail(code_bytes_of(code, i), &detail) ||
                detail.head.meta.category == ZYDIS_CATEGORY_SYSCALL)
                return ZYDIS_REGISTER_NONE;
            RegisterSet written = registers_used(&detail).writes;
            int64_t step = step_of(&detail);
            *(!step || llabs(step) > LARGEST_STEP ? &spoiled
              : step > 0                          ? &rising
                                                  : &falling) |= written;
            g_array_append_val(stepped, written);
        }
    }
    RegisterSet counters = (rising ^ falling) & (RegisterSet)~spoiled;
    for (unsigned i = stepped->len; i-- > 0;)
        if (g_array_index(stepped, RegisterSet, i) & counters)
            return ZYDIS_REGISTER_RAX +
                   (unsigned)__builtin_ctz(g_array_index(stepped, RegisterSet, i) & counters);
    return ZYDIS_REGISTER_NONE;
}

/*
 * Whether dlclose could unmap the timer's signal handler while it is installed. A finaliser would
 * remove it; libc has none, but is never unloaded.
 */
static bool could_strand_handler(const Image *image)
{
    return image_is_library(image) && !image->header.e_entry &&
           !image_dynamic_entry(image, DT_FINI, &(uint64_t){0});
}

static bool interrupt(const Heat *heat, int number, SweptFunction *function)
{
    const Code *code = heat->code;
    const Loop *loop = code_loop(code, number);
    if (could_strand_handler(code->image) || loop->has_call ||
        loop->last - loop->first > MOST_INTERRUPTED_INSNS || loop->last + 1 == code->insns->len ||
        samples_in(heat, number, true) < INTERRUPTED_LOOP * heat->samples ||
        has_computed_jump(code, number) || !(function->loop_counter = find_counter(heat, number)))
        return false;
    function->loop_share = samples_in(heat, number, true) / heat->samples;
    for (unsigned i = loop->first; i <= loop->last; i++)
        if (is_in_loop(code, i, number))
            g_array_append_val(function->interrupted_loop, code_insn(code, i)->address);
    return true;
}

static void plan_apart(const Heat *heat, SweptFunction *function)
{
    const Code *code = heat->code;
    /* So many samples outside all loops mean that the function is called often. */
    if (samples_in(heat, -1, false) >= MAX(FREQUENT_CALL_SAMPLES, COOL * heat->samples))
        return;
    int sprawling = -1;
    for (int number = 0; number < (int)code->loops->len; number++) {
        const Loop *loop = code_loop(code, number);
        if (samples_in(heat, number, true) < HOT_LOOP * heat->samples ||
            (sprawling >= 0 && code_loop_within(code, number, sprawling)))
            continue;
        bool is_interpreter = has_computed_jump(code, number);
        if (samples_in(heat, number, false) <= COOL * heat->samples)
            g_ptr_array_add(function->tick_places, places_in_cool_loop(heat, number));
        else if (is_interpreter || loop->last - loop->first >= SPRAWLING_LOOP_INSNS)
            tick_in_hot_loop(heat, sprawling = number, is_interpreter ? 1 : COOL, function);
    }
}

static bool plan_anyhow(const Heat *heat, SweptFunction *function)
{
    const Code *code = heat->code;
    for (int loop = 0; loop < (int)code->loops->len; loop++)
        if (interrupt(heat, loop, function))
            return true;
    for (int number = 0; number < (int)code->loops->len; number++) {
        const Loop *loop = code_loop(code, number);
        if (samples_in(heat, number, false) >= MAX(COOL * heat->samples, FEWEST_SEEN_SAMPLES) &&
            samples_in(heat, number, true) >= HOT_LOOP * heat->samples &&
            (loop->has_call || loop->last - loop->first >= LARGE_LOOP_INSNS) &&
            !function->tick_places->len)
            tick_in_hot_loop(heat, number, 1, function);
    }
    return function->tick_places->len;
}

bool ticks_plan(Location entry, TickLevel level, SweptFunction *function)
{
    Heat heat = heat_of(entry);
    g_autoptr(GArray) blocks = heat.blocks;
    g_array_set_size(function->hot_blocks, 0);
    array_each (BlockHeat, block, blocks)
        if (block->samples > COOL * heat.samples)
            g_array_append_val(function->hot_blocks, block->address);
    g_ptr_array_set_size(function->tick_places, 0);
    if (level == TICKS_ANYHOW)
        return plan_anyhow(&heat, function);
    plan_apart(&heat, function);
    return true;
}
