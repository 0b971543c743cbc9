#include "core/binary/decode/jump_tables.h"

#include "core/binary/elf/relocations.h"

enum {
    LOOK_BACK = 24,
    MOST_STRAYS = 64,
    REACH_STRAYS = 256, /* a biased byte index can reach this far */
    REACH_MARGIN = 16
};

uint64_t jump_table_target(Image *image, const JumpTable *table, int64_t entry)
{
    uint64_t address = table->address + (uint64_t)entry * table->entry_size;
    if (table->entry_size == 8)
        return image_pointer_at(image, address);
    Cursor bytes = image_bytes_at(image, address);
    int32_t offset = (int32_t)cursor_u32(&bytes);
    return bytes.failed ? 0 : table->address + (uint64_t)offset;
}

static ZydisRegister destination_of(const InsnDetail *detail)
{
    const ZydisDecodedOperand *first = detail->operands;
    bool written = detail->head.operand_count_visible &&
                   first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   (first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
    return written ? register_widened(first->reg.value) : ZYDIS_REGISTER_NONE;
}

/* Walks back from the jump to the indexed load that feeds it. */
static bool find_load(const Code *code, unsigned jump, InsnDetail *detail,
                      ZydisDecodedOperandMem *memory, unsigned *load)
{
    ZydisRegister wanted = ZYDIS_REGISTER_NONE, addend = ZYDIS_REGISTER_NONE;
    for (unsigned back = 0; back <= MIN(jump, LOOK_BACK); back++) {
        if ((back && !insn_falls_through(code_insn(code, jump - back))) ||
            !insn_decode_detail(code_bytes_of(code, jump - back), detail))
            return false;
        ZydisRegister written = destination_of(detail);
        if (back && (!written || (written != wanted && written != addend)))
            continue;
        const ZydisDecodedOperand *source = &detail->operands[back ? 1 : 0];
        if (source->type == ZYDIS_OPERAND_TYPE_MEMORY && source->mem.type == ZYDIS_MEMOP_TYPE_MEM) {
            *memory = source->mem;
            *load = jump - back;
            return memory->index != ZYDIS_REGISTER_NONE;
        }
        if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
            *(detail->head.mnemonic == ZYDIS_MNEMONIC_ADD && !addend ? &addend : &wanted) =
                register_widened(source->reg.value);
    }
    return false;
}

static unsigned entry_size_of(const InsnDetail *load)
{
    return load->head.mnemonic == ZYDIS_MNEMONIC_MOVSXD ? 4 : 8;
}

static bool is_same_place(const ZydisDecodedOperand *a, const ZydisDecodedOperand *b)
{
    if (a->type != b->type)
        return false;
    if (a->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_widened(a->reg.value) == register_widened(b->reg.value);
    return a->type == ZYDIS_OPERAND_TYPE_MEMORY && a->mem.base != ZYDIS_REGISTER_RIP &&
           a->mem.base == b->mem.base && a->mem.index == b->mem.index &&
           a->mem.scale == b->mem.scale && a->mem.disp.value == b->mem.disp.value;
}

/* How many entries "cmp $N; ja" or "and $N" lets the index reach, on the only way to the load. */
static unsigned find_bound(const Code *code, const bool *is_joined, unsigned load,
                           ZydisRegister index_register)
{
    ZydisDecodedOperand index = {.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = index_register};
    unsigned most = MOST_TABLE_ENTRIES;
    bool is_checked = false;
    InsnDetail detail;
    for (unsigned at = load; at > 0 && load - at < LOOK_BACK && !is_joined[at];) {
        const Insn *insn = code_insn(code, --at);
        if ((insn_is_branch(insn) && insn->kind != INSN_CONDITIONAL) || !insn_falls_through(insn) ||
            !insn_decode_detail(code_bytes_of(code, at), &detail))
            break;
        const ZydisDecodedOperand *first = detail.operands, *second = first + 1;
        bool limits = insn->mnemonic == ZYDIS_MNEMONIC_AND ||
                      (insn->mnemonic == ZYDIS_MNEMONIC_CMP && is_checked);
        bool is_of_index = detail.head.operand_count_visible && is_same_place(first, &index);
        if (is_of_index && limits && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            uint64_t highest = second->imm.value.u & UINT64_MAX >> (64 - first->size);
            return (unsigned)MIN(highest, MOST_TABLE_ENTRIES - 1) + 1;
        }
        bool is_move = insn->mnemonic == ZYDIS_MNEMONIC_MOV ||
                       insn->mnemonic == ZYDIS_MNEMONIC_MOVZX ||
                       insn->mnemonic == ZYDIS_MNEMONIC_MOVSXD;
        if (is_of_index && insn->mnemonic == ZYDIS_MNEMONIC_MOVZX && second->size == 8)
            most = 256;
        if (is_of_index && is_move)
            index = *second;
        else if (insn->mnemonic == ZYDIS_MNEMONIC_JNBE)
            is_checked = true;
        else if (is_of_index || (!is_move && insn->mnemonic != ZYDIS_MNEMONIC_LEA &&
                                 insn->mnemonic != ZYDIS_MNEMONIC_PUSH))
            break;
    }
    return most;
}

/* An address that the function takes with lea. */
typedef struct {
    uint64_t index, address;
    ZydisRegister taken_into;
} Base;

typedef struct {
    const Code *code;
    GArray *bases;     /* by index */
    GArray *named;     /* uint64_t, sorted: the addresses that it takes or reads from */
    bool *is_joined;   /* by instruction: a direct jump leads there */
    GHashTable *known; /* by address, bound and entry size: first user + 1, or 0 */
    GArray *tables;
} Finder;

static void finder_begin(Finder *finder)
{
    const Code *code = finder->code;
    finder->bases = array_new(Base);
    finder->named = array_new(uint64_t);
    finder->is_joined = g_new0(bool, code->insns->len);
    finder->known = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        if (insn->target_index >= 0)
            finder->is_joined[insn->target_index] = true;
        if (!insn->target || (insn_is_branch(insn) && insn->kind != INSN_INDIRECT_JUMP))
            continue;
        g_array_append_val(finder->named, insn->target);
        InsnDetail detail;
        if (insn->mnemonic == ZYDIS_MNEMONIC_LEA &&
            insn_decode_detail(code_bytes_of(code, i), &detail))
            array_push(finder->bases, Base, i, insn->target, destination_of(&detail));
    }
    g_array_sort(finder->named, compare_leading_u64);
}

static void finder_clear(Finder *finder)
{
    if (!finder->known)
        return;
    g_array_unref(finder->bases);
    g_array_unref(finder->named);
    g_free(finder->is_joined);
    g_hash_table_unref(finder->known);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finder, finder_clear)

/* A table has no stated length. It ends with the range of its index, at the next known object, or
 * at the first implausible entry. */
static bool read_entries(const Finder *finder, JumpTable *table)
{
    const Code *code = finder->code;
    unsigned next = array_count_up_to(finder->named, table->address);
    uint64_t limit =
        next < finder->named->len ? g_array_index(finder->named, uint64_t, next) : UINT64_MAX;
    g_autoptr(GArray) targets = array_new(unsigned);
    /* Entries may also lead to the function's cold part, or be unused. */
    uint64_t before = 0;
    for (unsigned i = 0, strays = 0;
         i < MIN(table->most_entries, (limit - table->address) / table->entry_size) &&
         strays < MOST_STRAYS;
         i++) {
        uint64_t target = jump_table_target(code->image, table, i);
        const Segment *segment = image_segment_at(code->image, target);
        int index = code_index_at(code, target);
        if (index > 0) {
            array_push(targets, unsigned, (unsigned)index);
            table->entry_count = i + 1;
            strays = 0;
        } else if (!target ||
                   (segment && segment->executable && code_index_over(code, target) < 0) ||
                   target == code->end) {
            strays += target && target != before;
        } else {
            break;
        }
        before = target;
    }
    table->targets = targets->len ? g_steal_pointer(&targets) : NULL;
    return table->targets != NULL;
}

static bool try_table(const Finder *finder, JumpTable table)
{
    void *key = KEY(table.address << 18 | table.most_entries << 1 | (table.entry_size == 8)), *user;
    table.first_user = finder->tables->len;
    if (!g_hash_table_lookup_extended(finder->known, key, NULL, &user)) {
        user = read_entries(finder, &table) ? KEY(table.first_user + 1) : NULL;
        g_hash_table_insert(finder->known, key, user);
    } else if (user) {
        const JumpTable *known = array_at(finder->tables, JumpTable, GPOINTER_TO_SIZE(user) - 1);
        table.first_user = known->first_user;
        table.entry_count = known->entry_count;
        table.targets = g_array_ref(known->targets);
    }
    if (user)
        g_array_append_val(finder->tables, table);
    return user;
}

static void resolve(const Finder *finder, unsigned jump)
{
    InsnDetail load;
    ZydisDecodedOperandMem memory;
    JumpTable table = {.jump = jump};
    if (!find_load(finder->code, jump, &load, &memory, &table.load))
        return;
    table.address = (uint64_t)memory.disp.value;
    table.entry_size = entry_size_of(&load);
    table.most_entries = find_bound(finder->code, finder->is_joined, table.load, memory.index);
    if (memory.scale != table.entry_size)
        return;
    if (!memory.base) {
        try_table(finder, table);
        return;
    }
    /* The base is often set once, far away: try the nearest earlier lea first, then any other. */
    unsigned count = finder->bases->len, earlier = array_count_up_to(finder->bases, jump);
    for (unsigned tried = 1; tried <= count; tried++) {
        const Base *base = array_at(finder->bases, Base, (earlier + count - tried) % count);
        table.address = base->address + (uint64_t)memory.disp.value;
        if (base->taken_into == memory.base && try_table(finder, table))
            return;
    }
}

/*
 * A table within code ends at the first entry that leads out of the function, or where the code of
 * a case begins.
 */
static unsigned count_inner_entries(const Code *code, const JumpTable *table)
{
    uint64_t end = code->start + cursor_left(&code->bytes), limit = end;
    unsigned count = 0;
    for (uint64_t after = table->address + table->entry_size;
         after <= limit && count < MOST_TABLE_ENTRIES; after += table->entry_size, count++) {
        uint64_t target = jump_table_target(code->image, table, count);
        if (target < code->start || target >= end || (target >= table->address && target < after))
            break;
        limit = target >= after ? MIN(limit, target) : limit;
    }
    return count;
}

bool jump_table_ahead(const Code *code, JumpTable *table)
{
    unsigned jump = code->insns->len - 1, at;
    InsnDetail detail;
    ZydisDecodedOperandMem memory;
    if (code_insn(code, jump)->kind != INSN_INDIRECT_JUMP ||
        !find_load(code, jump, &detail, &memory, &at) || memory.scale != entry_size_of(&detail))
        return false;
    for (unsigned i = at; i-- > 0 && at - i < LOOK_BACK;) {
        const Insn *insn = code_insn(code, i);
        if (!insn_decode_detail(code_bytes_of(code, i), &detail) ||
            destination_of(&detail) != memory.base)
            continue;
        if (insn->mnemonic != ZYDIS_MNEMONIC_LEA ||
            insn->target <= code_insn(code, jump)->address ||
            insn->target - code->start >= cursor_left(&code->bytes))
            return false;
        *table = (JumpTable){jump, at, insn->target, memory.scale, MOST_TABLE_ENTRIES, 0, 0, NULL};
        table->entry_count = count_inner_entries(code, table);
        return table->entry_count > 0;
    }
    return false;
}

static void table_clear(void *table)
{
    g_array_unref(((JumpTable *)table)->targets);
}

GArray *jump_tables_find(const Code *code)
{
    GArray *tables = array_new(JumpTable);
    g_array_set_clear_func(tables, table_clear);
    g_auto(Finder) finder = {code, .tables = tables};
    for (unsigned i = 0; code->image && i < code->insns->len; i++) {
        if (code_insn(code, i)->kind != INSN_INDIRECT_JUMP || code_insn(code, i)->relative_at)
            continue;
        if (!finder.known)
            finder_begin(&finder);
        resolve(&finder, i);
    }
    return tables;
}

/*
 * Counts the entries from `from` on, going by `step`, that the jump could use. The count stops
 * after `patience` entries in a row that lead outside the function, not counting empty and repeated
 * ones. Entries right after the last good one are included if they lead to other code, such as the
 * function's cold part.
 */
static int count_usable(const Code *code, const JumpTable *table, int from, int step, int patience)
{
    int count = 0;
    uint64_t before = 0;
    for (int i = 0, strays = 0; strays < patience && i < MOST_TABLE_ENTRIES; i++) {
        uint64_t target = jump_table_target(code->image, table, from + i * step);
        const Segment *segment = image_segment_at(code->image, target);
        bool is_own = code_index_at(code, target) >= 0;
        strays = is_own ? 0 : strays + (target && target != before);
        before = target;
        if (is_own || (count == i && segment && segment->executable))
            count = i + 1;
    }
    return count;
}

EntryRange jump_table_reach(const Code *code, const JumpTable *table)
{
    /* The compare before the jump may have tested another value, so it is only a lower bound. */
    if (table->most_entries < MOST_TABLE_ENTRIES) {
        int end = (int)table->most_entries;
        while (end < MOST_TABLE_ENTRIES &&
               code_index_at(code, jump_table_target(code->image, table, end)) >= 0)
            end++;
        return (EntryRange){0, end};
    }
    int before = count_usable(code, table, -1, -1, REACH_MARGIN),
        after = count_usable(code, table, 0, 1, REACH_STRAYS);
    return MAX(before, after) < MOST_TABLE_ENTRIES ? (EntryRange){-before, after + REACH_MARGIN}
                                                   : (EntryRange){0};
}
