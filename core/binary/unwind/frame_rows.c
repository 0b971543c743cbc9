#include "core/binary/unwind/frame_rows.h"

#include <dwarf.h>

typedef struct {
    const Image *image;
    const FrameEntry *frame;
    FrameRow row;
    GArray *rows, *remembered;
} Machine;

/* What follows the register in a rule: 'n' for a number, 'b' for a block. NULL if it is no rule. */
static const char *rule_operands(uint8_t opcode)
{
    static const char *const operands[] = {
        [DW_CFA_offset_extended] = "n", [DW_CFA_undefined] = "",
        [DW_CFA_same_value] = "",       [DW_CFA_register] = "n",
        [DW_CFA_expression] = "b",      [DW_CFA_offset_extended_sf] = "n",
        [DW_CFA_val_offset] = "n",      [DW_CFA_val_offset_sf] = "n",
        [DW_CFA_val_expression] = "b",
    };
    return (opcode & 0xc0) == DW_CFA_offset  ? "n"
           : opcode < G_N_ELEMENTS(operands) ? operands[opcode]
                                             : NULL;
}

static FrameRule take_rule(const Machine *machine, const uint8_t *start, const char *operands,
                           Cursor *program)
{
    uint64_t number = *operands ? cursor_leb128(program, false) : 0;
    if (*operands == 'b')
        cursor_take(program, number, 1);
    return (FrameRule){(uint32_t)(start - machine->image->bytes), (uint32_t)(program->at - start)};
}

static bool set_register(Machine *machine, uint8_t opcode, Cursor *program)
{
    const uint8_t *start = program->at - 1;
    uint64_t number = opcode & 0xc0 ? opcode & 0x3f : cursor_leb128(program, false);
    bool restores = opcode >= DW_CFA_restore || opcode == DW_CFA_restore_extended;
    if (number >= FRAME_REGISTERS || (restores ? !machine->rows->len : !rule_operands(opcode)))
        return false;
    machine->row.registers[number] =
        restores ? array_at(machine->rows, FrameRow, 0)->registers[number]
                 : take_rule(machine, start, rule_operands(opcode), program);
    return true;
}

static bool advance(Machine *machine, uint64_t units)
{
    g_array_append_val(machine->rows, machine->row);
    machine->row.address += units * machine->frame->code_alignment;
    return true;
}

static bool restore_state(Machine *machine)
{
    GArray *stack = machine->remembered;
    if (!stack->len)
        return false;
    FrameRow now = machine->row;
    machine->row = *array_at(stack, FrameRow, stack->len - 1);
    machine->row.address = now.address;
    machine->row.args_size = now.args_size;
    g_array_set_size(stack, stack->len - 1);
    return true;
}

static bool step(Machine *machine, Cursor *program)
{
    FrameRow *row = &machine->row;
    uint8_t opcode = cursor_u8(program);
    if ((opcode & 0xc0) == DW_CFA_advance_loc)
        return advance(machine, opcode & 0x3f);
    if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4)
        return advance(machine, cursor_uint(program, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
        opcode == DW_CFA_def_cfa_register) {
        row->cfa_register = cursor_leb128(program, false);
        row->cfa_expression = (FrameRule){0};
    }
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_def_cfa_register:
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = cursor_leb128(program, false);
        return true;
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = cursor_leb128(program, true) * (uint64_t)machine->frame->data_alignment;
        return true;
    case DW_CFA_def_cfa_expression:
        row->cfa_expression = take_rule(machine, program->at - 1, "b", program);
        return true;
    case DW_CFA_GNU_args_size:
        row->args_size = cursor_leb128(program, false);
        return true;
    case DW_CFA_remember_state:
        g_array_append_val(machine->remembered, *row);
        return true;
    case DW_CFA_restore_state:
        return restore_state(machine);
    default:
        return set_register(machine, opcode, program);
    }
}

static bool run(Machine *machine, Cursor program)
{
    while (cursor_left(&program))
        if (!step(machine, &program))
            return false;
    return !program.failed && advance(machine, 0);
}

GArray *frame_rows(const Image *image, const FrameEntry *frame)
{
    g_autoptr(GArray) rows = array_new(FrameRow), remembered = array_new(FrameRow);
    Machine machine = {image, frame, {0}, rows, remembered};
    if (frame->code_alignment != 1 || image->size > UINT32_MAX ||
        !run(&machine, frame->common_instructions) || rows->len != 1)
        return NULL;
    machine.row.address = frame->start;
    return run(&machine, frame->instructions) ? g_steal_pointer(&rows) : NULL;
}
