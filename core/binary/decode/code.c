#include "core/binary/decode/code.h"

#include "core/binary/decode/detours.h"
#include "core/binary/decode/jump_tables.h"
#include "core/binary/decode/loops.h"

/* This is several times the largest generated function. It bounds the memory for decoding. */
enum {
    LONGEST_FUNCTION = 2 << 20
};

/* Every handler of a threaded interpreter leads to every other, so the edges grow quadratically. */
enum {
    MOST_TABLE_EDGES = 1 << 18
};

enum {
    DECODED_AT_ONCE = 256,
    USUAL_BLOCK_BYTES = 20
};

void code_free(Code *code)
{
    if (!code)
        return;
    g_array_unref(code->insns);
    g_array_unref(code->blocks);
    g_array_unref(code->edges);
    g_array_unref(code->loops);
    g_clear_pointer(&code->tables, g_array_unref);
    g_free(code);
}

int code_index_over(const Code *code, uint64_t address)
{
    return address < code->start || address >= code->end
               ? -1
               : (int)array_count_up_to(code->insns, address) - 1;
}

int code_index_at(const Code *code, uint64_t address)
{
    int index = code_index_over(code, address);
    return index >= 0 && code_insn(code, (unsigned)index)->address == address ? index : -1;
}

static int by_jump(const void *jump, const void *table)
{
    return COMPARE(*(const unsigned *)jump, ((const JumpTable *)table)->jump);
}

const JumpTable *code_table_of(const Code *code, unsigned jump)
{
    return bsearch(&jump, code->tables->data, code->tables->len, sizeof(JumpTable), by_jump);
}

bool code_is_computed_jump(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    return insn->kind == INSN_INDIRECT_JUMP && code_block(code, insn->block)->edge_count;
}

Cursor code_bytes_of(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    return cursor_over(code->bytes.at + (insn->address - code->start), insn->length);
}

char *code_text_of(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    Cursor bytes = code_bytes_of(code, index);
    if (!insn_is_data(insn))
        return insn_text(bytes, insn->address);
    return insn->length == 8 ? g_strdup_printf(".quad 0x%" PRIx64, cursor_u64(&bytes))
                             : g_strdup_printf(".long %" PRId32, (int32_t)cursor_u32(&bytes));
}

/* Sets the target_index of each jump that stays within the function. */
static void find_targets(Code *code)
{
    uint64_t size = code->end - code->start;
    g_autofree int *index_by_offset = g_new(int, size + 1);
    memset(index_by_offset, -1, (size + 1) * sizeof(int));
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        uint64_t offset = insn->address - code->start;
        index_by_offset[offset] = (int)i;
        /* glibc jumps over a lock prefix when there is only one thread. */
        if (code->bytes.at[offset] == LOCK_PREFIX && insn->length > 1)
            index_by_offset[offset + 1] = (int)i;
    }
    array_each (Insn, insn, code->insns) {
        bool is_jump = insn->kind == INSN_CONDITIONAL || insn->kind == INSN_JUMP;
        uint64_t offset = insn->target - code->start;
        insn->target_index = index_by_offset[is_jump && offset < size ? offset : size];
    }
}

static void append(Code *code, Cursor *rest, const Insn *insn)
{
    g_array_append_vals(code->insns, insn, 1);
    rest->at += insn->length;
    code->end += insn->length;
}

/* Notes the last instruction's jump table, and appends any tables that come next as data. */
static void pass_tables(Code *code, Cursor *rest, GHashTable *ahead)
{
    JumpTable found;
    if (jump_table_ahead(code, &found))
        g_hash_table_insert(ahead, KEY(found.address), g_memdup2(&found, sizeof(found)));
    for (const JumpTable *table; (table = g_hash_table_lookup(ahead, KEY(code->end)));)
        for (unsigned i = 0; i < table->entry_count; i++)
            append(code, rest,
                   &(Insn){.address = code->end,
                           .mnemonic = ZYDIS_MNEMONIC_INVALID,
                           .length = (uint8_t)table->entry_size,
                           .kind = INSN_TRAP,
                           .condition = CONDITION_NONE,
                           .target_index = -1});
}

/*
 * Runtimes count safepoint tables and constants as part of a function. Two zero bytes decode, but
 * no compiler emits them: if nothing jumps past them, the code ended with the branch before.
 */
static void drop_trailing_data(Code *code)
{
    uint64_t furthest = code->start;
    for (unsigned i = 0, kept = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        Cursor bytes = code_bytes_of(code, i);
        if (kept && insn->length == 2 && furthest < code_insn(code, kept)->address &&
            cursor_uint(&bytes, 2) == 0) {
            code->end = code_insn(code, kept)->address;
            g_array_set_size(code->insns, kept);
            return;
        }
        if (insn_is_direct(insn) && insn->target - code->start < cursor_left(&code->bytes))
            furthest = MAX(furthest, insn->target);
        if (insn_is_call(insn) || !insn_falls_through(insn))
            kept = i + 1;
    }
}

/* Appends instructions in batches, since GLib takes longer to append one than we to decode it. */
static void decode_compiled(Code *code)
{
    Cursor rest = code->bytes;
    Insn batch[DECODED_AT_ONCE];
    for (unsigned count = DECODED_AT_ONCE; count == DECODED_AT_ONCE;) {
        for (count = 0; count < DECODED_AT_ONCE && code->end - code->start < LONGEST_FUNCTION &&
                        insn_decode(rest, code->end, &batch[count]);
             count++) {
            rest.at += batch[count].length;
            code->end += batch[count].length;
        }
        g_array_append_vals(code->insns, batch, count);
    }
}

/* A compiler keeps jump tables in a section of their own, but a runtime puts them in the code. */
static void decode_generated(Code *code)
{
    Cursor rest = code->bytes;
    g_autoptr(GHashTable) ahead = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (Insn insn;
         code->end - code->start < LONGEST_FUNCTION && insn_decode(rest, code->end, &insn);) {
        append(code, &rest, &insn);
        pass_tables(code, &rest, ahead);
    }
    drop_trailing_data(code);
}

static void decode_all(Code *code)
{
    code->end = code->start;
    if (code->image && code->image->generated)
        decode_generated(code);
    else
        decode_compiled(code);
    code->complete = code->end - code->start == cursor_left(&code->bytes);
}

/* Marks the instructions that something jumps to. */
static bool *find_labels(const Code *code)
{
    bool *labelled = g_new0(bool, code->insns->len);
    labelled[0] = true;
    array_each (Insn, insn, code->insns)
        if (insn->target_index >= 0)
            labelled[insn->target_index] = true;
    array_each (JumpTable, table, code->tables)
        if (table == array_at(code->tables, JumpTable, table->first_user))
            array_each (unsigned, target, table->targets)
                labelled[*target] = true;
    return labelled;
}

static void split_blocks(Code *code, const bool *labelled)
{
    Block *block = NULL;
    for (unsigned i = 0; i < code->insns->len; i++) {
        Insn *insn = code_insn(code, i);
        bool is_filler = insn_is_filler(insn);
        bool after_branch = block && !insn_is_call(insn - 1) && insn[-1].kind >= INSN_TRAP;
        if (!block || labelled[i] || after_branch || (block->is_padding && !is_filler)) {
            bool is_padding = is_filler && !labelled[i] && !code_is_fallen_into(code, i);
            array_push(code->blocks, Block, .first = i, .loop = -1, .is_padding = is_padding);
            block = code_block(code, code->blocks->len - 1);
        }
        block->last = i;
        insn->block = code->blocks->len - 1;
    }
}

static bool releases_frame(const Code *code, const Block *block)
{
    for (unsigned i = block->first; i < block->last; i++)
        if (code_insn(code, i)->releases_frame)
            return true;
    return false;
}

/* A jump through a pointer at a fixed place, or after an epilogue, leaves the function. */
static bool is_tail_call(const Code *code, const Block *block)
{
    return releases_frame(code, block) || code_insn(code, block->last)->relative_at != 0;
}

static void add_edge(Code *code, Block *block, unsigned successor)
{
    if (!block->edge_count++)
        block->first_edge = code->edges->len;
    g_array_append_val(code->edges, successor);
}

static bool has_too_many_table_edges(const Code *code)
{
    uint64_t repeated = 0;
    array_each (JumpTable, table, code->tables)
        if (table != array_at(code->tables, JumpTable, table->first_user))
            repeated += table->targets->len;
    return repeated > MOST_TABLE_EDGES;
}

static void add_table_edges(Code *code, Block *block, const JumpTable *table)
{
    array_each (unsigned, target, table->targets)
        add_edge(code, block, code_insn(code, *target)->block);
}

static void link_blocks(Code *code, const bool *labelled)
{
    bool shares_edges = has_too_many_table_edges(code);
    unsigned count = code->blocks->len;
    array_push(code->blocks, Block, .first = 1, .loop = -1);
    for (unsigned i = 0; i < count; i++) {
        Block *block = code_block(code, i);
        const Insn *last = code_insn(code, block->last);
        if (i + 1 < count && code_is_fallen_into(code, block->last + 1))
            add_edge(code, block, i + 1);
        bool leaves =
            last->target_index < 0 && (last->kind == INSN_CONDITIONAL ||
                                       (last->kind == INSN_JUMP && !releases_frame(code, block)));
        int target = leaves ? detour_return(code, last) : last->target_index;
        if (target >= 0)
            add_edge(code, block, code_insn(code, (unsigned)target)->block);
        if (last->kind != INSN_INDIRECT_JUMP)
            continue;
        const JumpTable *table = code_table_of(code, block->last);
        if (table && !shares_edges)
            add_table_edges(code, block, table);
        else if (table || !is_tail_call(code, block))
            add_edge(code, block, count);
    }
    array_each (JumpTable, table, code->tables)
        if (shares_edges && table == array_at(code->tables, JumpTable, table->first_user))
            add_table_edges(code, code_block(code, count), table);
    for (unsigned i = 0; i < count; i++) {
        const Block *block = code_block(code, i);
        if (!block->is_padding && !labelled[block->first] &&
            !code_is_fallen_into(code, block->first))
            add_edge(code, code_block(code, count), i);
    }
}

static Code *code_new(Image *image, Cursor bytes, uint64_t address, GArray *insns)
{
    unsigned blocks = (unsigned)MIN(cursor_left(&bytes), LONGEST_FUNCTION) / USUAL_BLOCK_BYTES + 2;
    Code *code = g_new(Code, 1);
    *code = (Code){.image = image,
                   .bytes = bytes,
                   .start = address,
                   .insns = insns,
                   .blocks = g_array_sized_new(FALSE, TRUE, sizeof(Block), blocks),
                   .edges = g_array_sized_new(FALSE, TRUE, sizeof(unsigned), 2 * blocks),
                   .loops = array_new(Loop)};
    return code;
}

static Code *find_structure(Code *code)
{
    find_targets(code);
    code->tables = jump_tables_find(code);
    g_autofree bool *labelled = find_labels(code);
    split_blocks(code, labelled);
    link_blocks(code, labelled);
    loops_find(code);
    return code;
}

static Code *decode(Image *image, Cursor bytes, uint64_t address)
{
    g_autoptr(Code) code = code_new(image, bytes, address, array_new(Insn));
    decode_all(code);
    return code->insns->len ? find_structure(g_steal_pointer(&code)) : NULL;
}

Code *code_of_insns(GArray *insns, Cursor bytes)
{
    Code *code = code_new(NULL, bytes, array_at(insns, Insn, 0)->address, insns);
    code->end = code->start + cursor_left(&bytes);
    code->complete = true;
    return find_structure(code);
}

Code *code_decode(Image *image, const Symbol *function)
{
    Cursor rest = image_bytes_at(image, function->start);
    return decode(image, cursor_split(&rest, function->end - function->start), function->start);
}

Code *code_decode_bytes(const uint8_t *bytes, size_t size, uint64_t address)
{
    return decode(NULL, cursor_over(bytes, size), address);
}

unsigned code_absolute_address(const Code *code, unsigned index, uint64_t *address)
{
    const Insn *insn = code_insn(code, index);
    const uint8_t *bytes = code_bytes_of(code, index).at;
    bool is_fixed = code->image && code->image->header.e_type == ET_EXEC && !insn->relative_at;
    for (unsigned at = 1; is_fixed && at + sizeof(uint32_t) <= insn->length; at++) {
        uint32_t value;
        memcpy(&value, bytes + at, sizeof(value));
        if (image_segment_at(code->image, value)) {
            *address = value;
            return at;
        }
    }
    return 0;
}

uint64_t code_data_address(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    uint64_t address = insn_is_direct(insn) ? 0 : insn->target;
    code_absolute_address(code, index, &address);
    return address && code->image && image_segment_at(code->image, address) &&
                   !image_function_at(code->image, address)
               ? address
               : 0;
}
