/* The cycles that one loop iteration needs whatever its layout, from typical recent latencies. */
#include "core/model/trip.h"

#include <math.h>

enum {
    PLAYED_TRIPS = 6,
    LOAD_CYCLES = 4,
    MOST_OPERANDS = 3 * ZYDIS_MAX_OPERAND_COUNT,
    STACK_SLOTS = 64, /* numbered after the registers */
    VALUES = ZYDIS_REGISTER_MAX_VALUE + 1 + STACK_SLOTS
};

static const double LOADS_A_CYCLE = 3, STORES_A_CYCLE = 2, DIVIDE_CYCLES = 4;

typedef struct {
    struct {
        unsigned name;
        unsigned delay; /* from there to the results */
    } inputs[MOST_OPERANDS];
    unsigned outputs[ZYDIS_MAX_OPERAND_COUNT];
    unsigned input_count, output_count;
} Step;

static bool is_named(ZydisMnemonic mnemonic, const char *stem)
{
    const char *name = ZydisMnemonicGetString(mnemonic);
    return g_str_has_prefix(name + (*name == 'v'), stem);
}

/* What a mnemonic's name says of its latency. */
typedef struct {
    bool is_known : 1, divides : 1, is_arithmetic : 1, is_slow : 1, is_xor : 1;
} Operation;

/* Comparing names is slow, so each answer is kept. Threads that race store the same byte. */
static Operation operation_of(ZydisMnemonic mnemonic)
{
    static Operation known[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    Operation operation;
    __atomic_load(&known[mnemonic], &operation, __ATOMIC_RELAXED);
    if (operation.is_known)
        return operation;
    const char *name = ZydisMnemonicGetString(mnemonic);
    operation =
        (Operation){.is_known = true,
                    .divides = is_named(mnemonic, "div") || is_named(mnemonic, "idiv") ||
                               is_named(mnemonic, "sqrt"),
                    .is_arithmetic = is_named(mnemonic, "add") || is_named(mnemonic, "sub") ||
                                     is_named(mnemonic, "max") || is_named(mnemonic, "min"),
                    .is_slow = strstr(name, "mul") || is_named(mnemonic, "fm") ||
                               is_named(mnemonic, "crc") || is_named(mnemonic, "aes"),
                    .is_xor = strstr(name, "xor") != NULL};
    __atomic_store(&known[mnemonic], &operation, __ATOMIC_RELAXED);
    return operation;
}

static unsigned latency_of(const InsnDetail *detail)
{
    Operation operation = operation_of(detail->head.mnemonic);
    ZydisElementType type = detail->operands[0].element_type;
    bool is_float = type == ZYDIS_ELEMENT_TYPE_FLOAT32 || type == ZYDIS_ELEMENT_TYPE_FLOAT64;
    if (detail->head.meta.category == ZYDIS_CATEGORY_DATAXFER)
        return 0;
    if (operation.divides)
        return 12;
    return operation.is_slow || (is_float && operation.is_arithmetic) ? 3 : 1;
}

/* Whether it is a zeroing idiom, such as xor of a register with itself. */
static bool is_zeroing(const InsnDetail *detail)
{
    ZydisMnemonic mnemonic = detail->head.mnemonic;
    unsigned count = detail->head.operand_count_visible;
    const ZydisDecodedOperand *last = detail->operands + MAX(count, 2) - 2;
    return count >= 2 && last[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           last[1].type == ZYDIS_OPERAND_TYPE_REGISTER && last[0].reg.value == last[1].reg.value &&
           (mnemonic == ZYDIS_MNEMONIC_SUB || operation_of(mnemonic).is_xor);
}

static ZydisRegister whole(ZydisRegister part)
{
    return register_widened(part) ? register_widened(part) : part;
}

static void add_input(Step *step, unsigned name, unsigned delay)
{
    /* The front end tracks rip and rsp itself, so they add no dependency. */
    if (name && name != ZYDIS_REGISTER_RIP && name != ZYDIS_REGISTER_RSP) {
        step->inputs[step->input_count].name = name;
        step->inputs[step->input_count++].delay = delay;
    }
}

/*
 * The value number of a stack slot with slow store forwarding, or 0. Recent cores forward 32-bit
 * and 64-bit stack words at no cost.
 */
static unsigned slow_stack_slot(const ZydisDecodedOperand *operand)
{
    bool is_slot = operand->mem.base == ZYDIS_REGISTER_RSP && !operand->mem.index &&
                   operand->size != 32 && operand->size != 64;
    return is_slot ? VALUES - 1 - (unsigned)operand->mem.disp.value % STACK_SLOTS : 0;
}

static Step step_of(const InsnDetail *detail, double *loads, double *stores)
{
    Step step = {0};
    unsigned latency = latency_of(detail);
    for (const ZydisDecodedOperand *operand = detail->operands;
         operand < detail->operands + detail->head.operand_count; operand++) {
        bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
             writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            bool is_access = operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
            add_input(&step, whole(operand->mem.base), latency + is_access * LOAD_CYCLES);
            add_input(&step, whole(operand->mem.index), latency + is_access * LOAD_CYCLES);
            *loads += is_access && reads ? 1 + (operand->size > 128) : 0; /* wide: fewer ports */
            unsigned slot = is_access ? slow_stack_slot(operand) : 0;
            add_input(&step, reads ? slot : 0, latency + LOAD_CYCLES);
            if (slot && writes)
                step.outputs[step.output_count++] = slot;
            *stores += is_access && writes;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            /* Flags that an instruction leaves alone are renamed apart, and are no input. */
            bool is_flags = ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS;
            bool merges = operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE && !is_flags;
            if ((reads || merges) && !is_zeroing(detail))
                add_input(&step, whole(operand->reg.value), latency);
            if (writes)
                step.outputs[step.output_count++] = whole(operand->reg.value);
        }
    }
    return step;
}

/* The latency of the longest loop-carried dependency chain, in cycles per iteration. */
static double chain_of(const GArray *steps)
{
    unsigned ready[VALUES] = {0}, halfway[VALUES];
    for (unsigned trip = 0; trip < 2 * PLAYED_TRIPS; trip++) {
        if (trip == PLAYED_TRIPS)
            memcpy(halfway, ready, sizeof(ready));
        array_each (Step, step, steps) {
            unsigned done = 0;
            for (unsigned i = 0; i < step->input_count; i++)
                done = MAX(done, ready[step->inputs[i].name] + step->inputs[i].delay);
            for (unsigned i = 0; i < step->output_count; i++)
                ready[step->outputs[i]] = done;
        }
    }
    unsigned most = 0;
    for (unsigned i = 0; i < VALUES; i++)
        most = MAX(most, ready[i] - MIN(halfway[i], ready[i]));
    return (double)most / PLAYED_TRIPS;
}

/* Without a profile the path is not known, so only a loop that has no choice of path is judged. */
static bool has_one_path(const Code *code, const Loop *loop)
{
    for (unsigned i = loop->first; i < loop->last; i++) {
        int target = code_insn(code, i)->target_index;
        if (target >= (int)loop->first && target <= (int)loop->last)
            return false;
    }
    return true;
}

double back_end_cycles(const Code *code, const InsnHeat *heat, const Trip *trip)
{
    const Loop *loop = code_loop(code, trip->loop);
    if (trip->uops > LARGE_TRIP_UOPS || trip->calls >= 0.5 ||
        (!trip->has_profile && !has_one_path(code, loop)))
        return 0;
    g_autoptr(GArray) steps = array_new(Step);
    double loads = 0, stores = 0, divisions = 0;
    InsnDetail detail;
    for (unsigned i = loop->first; i <= loop->last; i++) {
        if (heat[i].trip != trip || heat[i].weight <= trip->weight / 2 ||
            code_insn(code, i)->kind == INSN_NOP ||
            !insn_decode_detail(code_bytes_of(code, i), &detail))
            continue;
        Step step = step_of(&detail, &loads, &stores);
        g_array_append_val(steps, step);
        divisions += operation_of(detail.head.mnemonic).divides;
    }
    return fmax(fmax(chain_of(steps), divisions * DIVIDE_CYCLES),
                fmax(loads / LOADS_A_CYCLE, stores / STORES_A_CYCLE));
}
