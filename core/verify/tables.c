/* A jump table of the copy's own must lead, entry by entry, where the original's does. */
#include "core/binary/decode/jump_tables.h"
#include "core/verify/checker.h"

/* Each entry is `size` bytes, and is counted from `base`. */
typedef struct {
    uint64_t address, base;
    unsigned size;
} NewTable;

void table_cursor_clear(TableCursor *cursor)
{
    g_clear_pointer(&cursor->code, code_free);
    g_clear_pointer(&cursor->checked, g_hash_table_unref);
}

static void check_entries(Checker *checker, TableCursor *cursor, const JumpTable *old,
                          NewTable twin)
{
    if (!g_hash_table_add(cursor->checked, KEY(twin.address ^ (uint64_t)old->first_user << 40)))
        return;
    CHECKER_COUNT(checker, tables, 1);
    EntryRange reach = jump_table_reach(cursor->code, old);
    for (int64_t i = reach.first; i < MAX(reach.end, (int)old->entry_count); i++) {
        uint64_t field = twin.address + (uint64_t)i * twin.size,
                 expected = jump_table_target(checker->original, old, i);
        const Segment *segment = image_segment_at(checker->copy, field);
        Cursor bytes = image_bytes_at(checker->copy, field);
        uint64_t target =
            twin.size == 8 ? cursor_u64(&bytes) : twin.base + (uint64_t)(int32_t)cursor_u32(&bytes);
        /* What lies past the table's true end may lead anywhere, as long as it still does. */
        bool is_unused = i < 0 || i >= old->entry_count;
        bool is_kept = twin.size == 8 ? target == expected : (uint32_t)target == (uint32_t)expected;
        if (bytes.failed || !segment || segment->writable ||
            !((is_unused && is_kept) || is_same_landing(checker, target, expected))) {
            checker_fault(checker, field,
                          "entry %" PRId64 " of a jump table does not lead where that of 0x%" PRIx64
                          " did",
                          i, old->address);
            return;
        }
    }
}

static uint64_t check_lea(Checker *checker, TableCursor *cursor, const Insn *twin, const Insn *old)
{
    bool is_table = false;
    array_each (JumpTable, table, cursor->code->tables)
        if (table->address == old->target && table->entry_size == 4) {
            check_entries(checker, cursor, table, (NewTable){twin->target, twin->target, 4});
            is_table = true;
        }
    return is_table && twin->length == old->length && twin->relative_at &&
                   memcmp(image_bytes_at(checker->copy, twin->address).at,
                          image_bytes_at(checker->original, old->address).at,
                          twin->relative_at) == 0
               ? insn_end(twin)
               : 0;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_indexed(const ZydisDecodedOperand *operand, const ZydisDecodedOperandMem *like,
                       ZydisRegister index, unsigned scale)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.segment == like->segment &&
           operand->mem.base == like->base && operand->mem.index == index &&
           operand->mem.scale == scale;
}

static bool take(const Checker *checker, uint64_t *address, ZydisMnemonic mnemonic,
                 InsnDetail *detail)
{
    if (!insn_decode_detail(image_bytes_at(checker->copy, *address), detail))
        return false;
    *address += detail->head.length;
    return detail->head.mnemonic == mnemonic && detail->operands->size == 64;
}

/* A load from a table of offsets beside the old one. For a pointer, the base is then added. */
static uint64_t check_offset_load(Checker *checker, TableCursor *cursor, const JumpTable *table,
                                  uint64_t address, const InsnDetail *old)
{
    bool is_jump = table->load == table->jump;
    const ZydisDecodedOperandMem *entry = &old->operands[!is_jump].mem;
    InsnDetail load, add, jump;
    if (!take(checker, &address, ZYDIS_MNEMONIC_MOVSXD, &load) ||
        !is_indexed(&load.operands[1], entry, entry->index, 4))
        return 0;
    ZydisRegister offset = load.operands->reg.value,
                  result = is_jump ? offset : old->operands->reg.value;
    bool is_right = offset != entry->base && (offset == result || result == entry->base);
    if (table->entry_size == 8)
        is_right = is_right && take(checker, &address, ZYDIS_MNEMONIC_LEA, &add) &&
                   is_indexed(&add.operands[1], entry, offset, 1) &&
                   !add.operands[1].mem.disp.value && is_register(add.operands, result);
    if (!is_right || (is_jump && !(take(checker, &address, ZYDIS_MNEMONIC_JMP, &jump) &&
                                   is_register(jump.operands, result))))
        return 0;
    check_entries(
        checker, cursor, table,
        (NewTable){table->address + (uint64_t)load.operands[1].mem.disp.value, table->address, 4});
    return address;
}

static uint64_t check_load(Checker *checker, TableCursor *cursor, const Insn *twin, unsigned index)
{
    const Code *code = cursor->code;
    unsigned jump = index;
    while (jump + 1 < code->insns->len && insn_falls_through(code_insn(code, jump)))
        jump++;
    const JumpTable *table = code_table_of(code, jump);
    Cursor bytes = code_bytes_of(code, index);
    InsnDetail old;
    if (!table || table->load != index || !insn_decode_detail(bytes, &old))
        return 0;
    if (old.operands[index != jump].mem.base)
        return check_offset_load(checker, cursor, table, twin->address, &old);
    if (table->entry_size != 8 || twin->length != old.head.length ||
        memcmp(image_bytes_at(checker->copy, twin->address).at, bytes.at,
               old.head.raw.disp.offset) != 0)
        return 0;
    check_entries(checker, cursor, table, (NewTable){twin->target, 0, 8});
    return insn_end(twin);
}

uint64_t check_table_use(Checker *checker, TableCursor *cursor, const Insn *twin, const Insn *old)
{
    const Symbol *function = image_function_at(checker->original, old->address);
    if (function && (!cursor->code || cursor->code->start != function->start)) {
        table_cursor_clear(cursor);
        *cursor =
            (TableCursor){code_decode(checker->original, function), g_hash_table_new(NULL, NULL)};
    }
    int index = function && cursor->code ? code_index_at(cursor->code, old->address) : -1;
    return index < 0 ? 0
           : old->mnemonic == ZYDIS_MNEMONIC_LEA
               ? check_lea(checker, cursor, twin, old)
               : check_load(checker, cursor, twin, (unsigned)index);
}
