#include "core/binary/calls/dispatch_operand.h"

#include "core/binary/calls/stubs.h"
#include "core/binary/elf/relocations.h"
#include "core/binary/elf/symbols.h"

struct CallTargets {
    GArray *segments;
    GHashTable *got_slots; /* a set of addresses */
    /*
     * Maps a retpoline thunk to its register. A method look-up, its PLT entry and its GOT slot map
     * to no register.
     */
    GHashTable *callees;
};

static void find_slots(CallTargets *targets, Image *image)
{
    array_each (Relocation, slot, image_relocations(image)) {
        if (stub_is_got_slot(slot))
            g_hash_table_add(targets->got_slots, KEY(slot->address));
        if (stub_is_lookup_name(slot->symbol))
            g_hash_table_insert(targets->callees, KEY(slot->address), NULL);
    }
}

static void find_callees(CallTargets *targets, Image *image)
{
    Stubs *stubs = stubs_new(image);
    array_each (Stub, entry, stubs_plt(stubs))
        if (stub_is_lookup_name(entry->target))
            g_hash_table_insert(targets->callees, KEY(entry->start), NULL);
    stubs_free(stubs);
    array_each (Symbol, function, image_functions(image)) {
        ZydisRegister through = stub_retpoline_register(image, function->start);
        if (through || stub_is_lookup_name(function->name))
            g_hash_table_insert(targets->callees, KEY(function->start), KEY(through));
    }
}

CallTargets *call_targets_new(const char *path)
{
    g_autoptr(Image) image = image_open(path, NULL);
    if (!image)
        return NULL;
    CallTargets *targets = g_new(CallTargets, 1);
    *targets = (CallTargets){g_array_copy(image->segments), g_hash_table_new(NULL, NULL),
                             g_hash_table_new(NULL, NULL)};
    find_slots(targets, image);
    find_callees(targets, image);
    return targets;
}

void call_targets_free(CallTargets *targets)
{
    if (!targets)
        return;
    g_array_unref(targets->segments);
    g_hash_table_unref(targets->got_slots);
    g_hash_table_unref(targets->callees);
    g_free(targets);
}

static uint64_t address_of(const CallTargets *targets, uint64_t offset)
{
    array_each (Segment, segment, targets->segments)
        if (segment->executable && offset - segment->offset < segment->file_size)
            return offset - segment->offset + segment->address;
    return offset;
}

/* A register's number in a CallOperand; OPERAND_REGISTERS if the BPF program cannot read it. */
static uint8_t number_of(ZydisRegister name)
{
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return (uint8_t)(name - ZYDIS_REGISTER_RAX);
    return name == ZYDIS_REGISTER_RIP    ? OPERAND_IP
           : name == ZYDIS_REGISTER_NONE ? OPERAND_ZERO
                                         : OPERAND_REGISTERS;
}

static bool read_operand(Cursor bytes, CallOperand *operand)
{
    InsnDetail branch;
    if (!insn_decode_detail(bytes, &branch))
        return false;
    const ZydisDecodedOperand *source = branch.operands;
    if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        *operand = (CallOperand){.base = number_of(source->reg.value), .index = OPERAND_ZERO};
        return true;
    }
    *operand = (CallOperand){source->mem.disp.value, number_of(source->mem.base),
                             number_of(source->mem.index), source->mem.scale, true};
    if (operand->base == OPERAND_IP)
        operand->displacement += branch.head.length;
    return operand->base < OPERAND_REGISTERS && operand->index < OPERAND_REGISTERS &&
           source->mem.segment != ZYDIS_REGISTER_FS && source->mem.segment != ZYDIS_REGISTER_GS;
}

bool dispatch_operand(const CallTargets *targets, const Insn *branch, Cursor bytes,
                      CallOperand *operand)
{
    bool is_indirect = branch->kind == INSN_INDIRECT_JUMP || branch->kind == INSN_INDIRECT_CALL;
    if (!branch->relative_at)
        return is_indirect && read_operand(bytes, operand);
    if (!targets)
        return false;
    uint64_t fixed = address_of(targets, branch->address) + branch->target - branch->address;
    void *through;
    if (insn_is_call(branch) &&
        g_hash_table_lookup_extended(targets->callees, KEY(fixed), NULL, &through)) {
        *operand =
            (CallOperand){.base = number_of(GPOINTER_TO_UINT(through)), .index = OPERAND_ZERO};
        return true;
    }
    return is_indirect && !g_hash_table_contains(targets->got_slots, KEY(fixed)) &&
           read_operand(bytes, operand);
}
