/*
 * Line tables. Moved code gets the rows of its origins. The old code keeps its own, since it may
 * still run, but none of those starts a statement, so breakpoints go to the new.
 */
#include "core/base/parallel.h"
#include "core/rewrite/debug/dwarf.h"

#include <dwarf.h>

enum {
    EXTENDED_OPCODE = 0
};

typedef struct {
    uint64_t address;
    uint32_t file, line, column, discriminator;
    bool is_statement, ends_prologue, begins_epilogue, ends_sequence;
} LineRow;

typedef struct {
    Cursor whole; /* with its length */
    Cursor program;
    const uint8_t *operand_counts;
    int line_base;
    unsigned unit_length, line_range, opcode_base;
    bool starts_as_statement;

    GByteArray *new; /* NULL if it has no moved code */
    LineRow state;   /* of the machine that will read `new` */
    bool is_damaged;
} LineTable;

static LineRow first_state(const LineTable *table)
{
    return (LineRow){.file = 1, .line = 1, .is_statement = table->starts_as_statement};
}

static bool read_header(LineTable *table)
{
    Cursor bytes = table->whole;
    cursor_u32(&bytes);
    uint64_t version = cursor_uint(&bytes, 2);
    cursor_take(&bytes, version >= 5 ? 2 : 0, 1);
    Cursor header = cursor_split(&bytes, cursor_u32(&bytes));
    table->program = bytes;
    table->unit_length = cursor_u8(&header);
    cursor_take(&header, version >= 4, 1);
    table->starts_as_statement = cursor_u8(&header);
    table->line_base = (int)(cursor_u8(&header) ^ 0x80) - 0x80;
    table->line_range = cursor_u8(&header);
    table->opcode_base = cursor_u8(&header);
    table->operand_counts = cursor_take(&header, table->opcode_base - 1, 1);
    return !header.failed && version >= 2 && version <= 5 && table->unit_length == 1 &&
           table->line_range && table->opcode_base > DW_LNS_fixed_advance_pc;
}

static void add_row(const LineTable *table, LineRow *state, GArray *rows)
{
    g_array_append_vals(rows, state, 1);
    state->discriminator = 0;
    state->ends_prologue = state->begins_epilogue = false;
    if (state->ends_sequence)
        *state = first_state(table);
}

static void run_extended(LineTable *table, Cursor *program, LineRow *state, GArray *rows)
{
    Cursor operands = cursor_split(program, cursor_leb128(program, false));
    uint8_t opcode = cursor_u8(&operands);
    table->is_damaged |= opcode == DW_LNE_define_file;
    if (opcode == DW_LNE_set_address)
        state->address = cursor_u64(&operands);
    if (opcode == DW_LNE_set_discriminator)
        state->discriminator = (uint32_t)cursor_leb128(&operands, false);
    if ((state->ends_sequence = opcode == DW_LNE_end_sequence))
        add_row(table, state, rows);
}

static void run_standard(LineTable *table, unsigned opcode, Cursor *program, LineRow *state,
                         GArray *rows)
{
    switch (opcode) {
    case EXTENDED_OPCODE:
        run_extended(table, program, state, rows);
        break;
    case DW_LNS_copy:
        add_row(table, state, rows);
        break;
    case DW_LNS_advance_pc:
        state->address += cursor_leb128(program, false);
        break;
    case DW_LNS_advance_line:
        state->line += (uint32_t)cursor_leb128(program, true);
        break;
    case DW_LNS_set_file:
        state->file = (uint32_t)cursor_leb128(program, false);
        break;
    case DW_LNS_set_column:
        state->column = (uint32_t)cursor_leb128(program, false);
        break;
    case DW_LNS_const_add_pc:
        state->address += (UINT8_MAX - table->opcode_base) / table->line_range;
        break;
    case DW_LNS_fixed_advance_pc:
        state->address += cursor_uint(program, 2);
        break;
    default:
        state->is_statement ^= opcode == DW_LNS_negate_stmt;
        state->ends_prologue |= opcode == DW_LNS_set_prologue_end;
        state->begins_epilogue |= opcode == DW_LNS_set_epilogue_begin;
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_leb128(program, false);
    }
}

static GArray *read_rows(LineTable *table)
{
    GArray *rows = array_new(LineRow);
    LineRow state = first_state(table);
    Cursor program = table->program;
    while (cursor_left(&program)) {
        unsigned opcode = cursor_u8(&program), special = opcode - table->opcode_base;
        if (opcode < table->opcode_base) {
            run_standard(table, opcode, &program, &state, rows);
            continue;
        }
        state.address += special / table->line_range;
        state.line += (uint32_t)(table->line_base + (int)(special % table->line_range));
        add_row(table, &state, rows);
    }
    table->is_damaged |= program.failed;
    return rows;
}

static void put_operation(GByteArray *out, unsigned opcode, uint64_t operand)
{
    bytes_put(out, opcode, 1);
    bytes_put_leb128(out, operand);
}

static void put_line_step(GByteArray *out, int64_t step)
{
    bytes_put(out, DW_LNS_advance_line, 1);
    for (; step < -64 || step > 63; step >>= 7)
        bytes_put(out, (uint64_t)step | 0x80, 1);
    bytes_put(out, (uint64_t)step & 0x7f, 1);
}

static void put_columns(const LineTable *table, const LineRow *row)
{
    GByteArray *out = table->new;
    if (row->file != table->state.file)
        put_operation(out, DW_LNS_set_file, row->file);
    if (row->column != table->state.column)
        put_operation(out, DW_LNS_set_column, row->column);
    if (row->is_statement != table->state.is_statement)
        bytes_put(out, DW_LNS_negate_stmt, 1);
    if (row->ends_prologue)
        bytes_put(out, DW_LNS_set_prologue_end, 1);
    if (row->begins_epilogue)
        bytes_put(out, DW_LNS_set_epilogue_begin, 1);
    if (row->discriminator) {
        put_operation(out, EXTENDED_OPCODE, 1 + (g_bit_storage(row->discriminator) + 6) / 7);
        put_operation(out, DW_LNE_set_discriminator, row->discriminator);
    }
}

/* Between sequences, the state is that of the row that ended the last one. */
static void put_row(LineTable *table, const LineRow *row)
{
    GByteArray *out = table->new;
    if (table->state.ends_sequence || row->address < table->state.address) {
        table->state = table->state.ends_sequence ? first_state(table) : table->state;
        put_operation(out, EXTENDED_OPCODE, 9);
        bytes_put(out, DW_LNE_set_address, 1);
        bytes_put(out, table->state.address = row->address, 8);
    }
    uint64_t distance = row->address - table->state.address;
    int64_t step = (int64_t)row->line - table->state.line;
    uint64_t special = (uint64_t)(step - table->line_base),
             opcode = table->opcode_base + special + distance * table->line_range;
    if (!row->ends_sequence)
        put_columns(table, row);
    table->state = *row;
    if (!row->ends_sequence && special < table->line_range && distance <= UINT8_MAX &&
        opcode <= UINT8_MAX) {
        bytes_put(out, opcode, 1);
        return;
    }
    if (distance)
        put_operation(out, DW_LNS_advance_pc, distance);
    if (step && !row->ends_sequence)
        put_line_step(out, step);
    if (row->ends_sequence)
        put_operation(out, EXTENDED_OPCODE, 1);
    bytes_put(out, row->ends_sequence ? DW_LNE_end_sequence : DW_LNS_copy, 1);
}

static LineRow without_marks(LineRow row)
{
    row.is_statement = row.ends_prologue = row.begins_epilogue = false;
    return row;
}

static void put_old_rows(LineTable *table, const CodeMoves *moves, const GArray *rows)
{
    array_each (LineRow, row, rows) {
        LineRow unmarked = without_marks(*row);
        if (row->ends_sequence || !code_moves_left_behind(moves, row->address))
            put_row(table, row);
        else if (!code_moves_overwrote(moves, row->address))
            put_row(table, &unmarked);
    }
}

typedef struct {
    Move move;
    const LineRow *row; /* the last at or before its start */
} MovedRows;

static GArray *find_moved_rows(const CodeMoves *moves, const GArray *rows)
{
    GArray *found = array_new(MovedRows);
    g_autoptr(GArray) within = array_new(Move);
    const LineRow *first = array_at(rows, LineRow, 0);
    array_each (LineRow, last, rows) {
        if (!last->ends_sequence)
            continue;
        if (!is_discarded(first->address))
            code_moves_within(moves, (Extent){first->address, last->address}, within);
        array_each (Move, move, within) {
            while (first + 1 < last && first[1].address <= move->old.start)
                first++;
            array_push(found, MovedRows, *move, first);
        }
        g_array_set_size(within, 0);
        first = last + 1;
    }
    g_array_sort(found, move_by_new_start);
    return found;
}

static void put_moved_rows(LineTable *table, const MovedRows *moved, const LineRow *first_of_all,
                           bool runs_on)
{
    const Move *move = &moved->move;
    const LineRow *row = moved->row;
    if (move->is_added || row->address < move->old.start) {
        LineRow inside = without_marks(*row++);
        inside.address = move->new.start;
        put_row(table, &inside);
    } else {
        while (row > first_of_all && !row[-1].ends_sequence && row[-1].address == row->address)
            row--;
    }
    /* A statement whose only code was dropped keeps its place for breakpoints. */
    uint64_t end = move->is_added ? 0 : MAX(move->old.end, runs_on ? move->dropped_end : 0);
    for (; !row->ends_sequence && row->address < end; row++) {
        LineRow twin = *row;
        bool was_dropped = row->address >= move->old.end;
        twin.address =
            was_dropped ? move->new.end : move->new.start + row->address - move->old.start;
        if (!was_dropped || row->is_statement)
            put_row(table, &twin);
    }
}

static void rewrite_table(void *item, void *moves)
{
    LineTable *table = item;
    if ((table->is_damaged = !read_header(table)))
        return;
    g_autoptr(GArray) rows = read_rows(table), found = find_moved_rows(moves, rows);
    if (!found->len)
        return;
    table->new = g_byte_array_append(g_byte_array_new(), table->whole.at,
                                     (unsigned)(table->program.at - table->whole.at));
    table->state.ends_sequence = true;
    put_old_rows(table, moves, rows);
    table->is_damaged |= !table->state.ends_sequence;
    array_each (MovedRows, moved, found) {
        bool runs_on = moved + 1 < moved_after && moved[1].move.new.start == moved->move.new.end;
        put_moved_rows(table, moved, array_at(rows, LineRow, 0), runs_on);
        if (!runs_on)
            put_row(table, &(LineRow){moved->move.new.end, .ends_sequence = true});
    }
    bytes_close_table(table->new, 0);
}

bool dwarf_rewrite_lines(DwarfRewrite *rewrite, GError **error)
{
    g_autoptr(GArray) tables = array_new(LineTable);
    for (Cursor all = rewrite->old[DEBUG_LINE]; cursor_left(&all);) {
        Cursor length = all;
        array_push(tables, LineTable,
                   .whole = cursor_split(&all, UINT64_C(4) + cursor_u32(&length)));
    }
    parallel_each_element(tables, rewrite_table, (void *)rewrite->moves);
    GByteArray *out = rewrite->new[DEBUG_LINE];
    bool is_whole = true;
    array_each (LineTable, table, tables) {
        g_autoptr(GByteArray) new = table->new;
        g_hash_table_insert(rewrite->line_offsets,
                            KEY(table->whole.at - rewrite->old[DEBUG_LINE].at), KEY(out->len));
        g_byte_array_append(out, new ? new->data : table->whole.at,
                            new ? new->len : (unsigned)cursor_left(&table->whole));
        is_whole &= !table->is_damaged;
    }
    return is_whole || fail(error, "a line table is damaged, or is 64-bit DWARF");
}
