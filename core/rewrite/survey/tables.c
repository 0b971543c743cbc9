/*
 * The entries of jump tables. One that is missed leads to the old code, which is only slow; data
 * that is taken for one is corrupted. So every doubt ends a table.
 */
#include "core/binary/jump_tables.h"
#include "core/rewrite/survey/survey.h"

enum {
    FEWEST_LABEL_OFFSETS = 8 /* distinct; small numbers often lead to an instruction by chance */
};

typedef struct {
    const Survey *survey;
    const Code *code;
    GHashTable *relatives; /* the functions that it jumps to or from, such as its cold part */
    bool *is_orphan;       /* by instruction: nothing that we know of leads there */
    GArray *references;
} Search;

static void find_relatives(const Search *search)
{
    const Code *code = search->code;
    array_each (Insn, insn, code->insns)
        if (insn_is_direct(insn) && insn->kind != INSN_CALL && insn->target_index < 0)
            g_hash_table_add(search->relatives,
                             (void *)image_function_at(code->image, insn->target));
    references_each (jump, search->survey, code->start + 1, code->end)
        if (jump->kind == REFERENCE_JUMP)
            g_hash_table_add(search->relatives,
                             (void *)image_function_at(code->image, jump->field));
    g_hash_table_remove(search->relatives, NULL);
}

/* The next table may follow at once, so one ends at the next address that anything names. */
static uint64_t limit_of(const Survey *survey, uint64_t table)
{
    const Reference *next = references_from(survey, table + 1);
    return next < array_at(survey->references, Reference, survey->references->len) ? next->target
                                                                                   : UINT64_MAX;
}

/* The entries, as far as they all lead to code. A base of 0 is for a table of pointers. */
static GArray *read_table(const Search *search, uint64_t table, uint64_t base)
{
    const Code *code = search->code;
    GArray *entries = array_new(Reference);
    uint8_t size = base ? 4 : 8;
    Cursor bytes = image_bytes_at(code->image, table);
    for (uint64_t field = table, limit = limit_of(search->survey, table); field + size <= limit;
         field += size) {
        uint64_t target = base ? base + (uint64_t)(int32_t)cursor_u32(&bytes) : cursor_u64(&bytes);
        const Segment *segment = image_segment_at(code->image, target);
        const Symbol *function = image_function_at(code->image, target);
        bool is_own = code_index_over(code, target) >= 0;
        if (!base && !target && !bytes.failed)
            continue; /* an opcode that is not used */
        if (bytes.failed || !segment || !segment->executable ||
            (is_own && code_index_at(code, target) < 0) ||
            (!function && target != code->end && !image_function_at(code->image, target - 1)))
            break;
        /* A pointer to a function's start is compared with others, and is no label. */
        if (function && (is_own || g_hash_table_contains(search->relatives, function)) &&
            (base || target != function->start))
            array_push(entries, Reference, target, field, base, size, REFERENCE_TABLE);
    }
    return entries;
}

static bool reaches_orphan(const Search *search, const GArray *entries)
{
    array_each (Reference, entry, entries) {
        int index = code_index_at(search->code, entry->target);
        if (index > 0 && search->is_orphan[index])
            return true;
    }
    return false;
}

/* As glibc's printf has them: offsets from a label. Zeros at the end may be padding. */
static bool is_table_of_label_offsets(const Search *search, GArray *entries, uint64_t table,
                                      uint64_t label)
{
    g_autoptr(GHashTable) distinct = g_hash_table_new(NULL, NULL);
    array_each (Reference, entry, entries)
        g_hash_table_add(distinct, KEY(entry->target));
    bool is_whole = table + 4 * (uint64_t)entries->len >= limit_of(search->survey, table) - 3;
    while (entries->len && array_at(entries, Reference, entries->len - 1)->target == label)
        g_array_set_size(entries, entries->len - 1);
    return is_whole && g_hash_table_size(distinct) >= FEWEST_LABEL_OFFSETS;
}

/* For a jump that cannot be followed back to its table: one that leads where nothing else does. */
static void guess_table(const Search *search, uint64_t table, const GArray *labels)
{
    for (unsigned i = 0; i < 2 + labels->len; i++) {
        uint64_t base = i == 0 ? table : i == 1 ? 0 : g_array_index(labels, uint64_t, i - 2);
        if (!base && search->code->image->header.e_type != ET_EXEC)
            continue;
        g_autoptr(GArray) entries = read_table(search, table, base);
        if (entries->len >= 2 && reaches_orphan(search, entries) &&
            (i < 2 || is_table_of_label_offsets(search, entries, table, base))) {
            g_array_append_vals(search->references, entries->data, entries->len);
            return;
        }
    }
}

static void guess_tables(const Search *search, GHashTable *known)
{
    const Code *code = search->code;
    const Block *anywhere = code_block(code, code_block_count(code));
    for (unsigned i = 0; i < anywhere->edge_count; i++)
        search->is_orphan[code_block(code, code_successor(code, anywhere, i))->first] = true;
    g_autoptr(GArray) labels = array_new(uint64_t);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    array_each (Insn, insn, code->insns)
        if (insn->mnemonic == ZYDIS_MNEMONIC_LEA && code_index_at(code, insn->target) > 0 &&
            g_hash_table_add(seen, KEY(insn->target)))
            g_array_append_val(labels, insn->target);
    array_each (Insn, insn, code->insns)
        if (anywhere->edge_count && insn_names_address(insn, code->image) &&
            !insn_is_direct(insn) && insn->target % 4 == 0 &&
            (insn->mnemonic == ZYDIS_MNEMONIC_LEA || !insn->relative_at) &&
            !image_function_at(code->image, insn->target) &&
            g_hash_table_add(known, KEY(insn->target)))
            guess_table(search, insn->target, labels);
}

/* Code that is not position-independent holds a label's address as a constant. */
static void find_constants(const Code *code, GArray *references)
{
    for (uint64_t offset = 0; offset + 4 <= code->end - code->start; offset++) {
        uint32_t value;
        memcpy(&value, code->bytes.at + offset, sizeof(value));
        if (value > code->start && value < code->end)
            array_push(references, Reference, value, code->start + offset, 0, 0,
                       REFERENCE_CONSTANT);
    }
}

void tables_survey(const Survey *survey, const Symbol *function, GArray *references)
{
    g_autoptr(Code) code = code_decode(survey->image, function);
    if (!code)
        return;
    g_autoptr(GHashTable) relatives = g_hash_table_new(NULL, NULL),
                          known = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_orphan = g_new0(bool, code->insns->len);
    Search search = {survey, code, relatives, is_orphan, references};
    bool is_fixed = code->image->header.e_type == ET_EXEC;
    find_relatives(&search);
    g_autoptr(GArray) tables = jump_tables_find(code);
    array_each (JumpTable, table, tables) {
        /* Where pointers have relocations, those say where they are. */
        if (!g_hash_table_add(known, KEY(table->address)) || (table->entry_size == 8 && !is_fixed))
            continue;
        g_autoptr(GArray) entries =
            read_table(&search, table->address, table->entry_size == 4 ? table->address : 0);
        g_array_append_vals(references, entries->data, entries->len);
    }
    guess_tables(&search, known);
    if (is_fixed)
        find_constants(code, references);
}
