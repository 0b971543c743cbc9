/*
 * The labels that data may hold. These are never patched: they only say where a block
 * must begin and which old bytes must stay, so one too many does no harm.
 */
#include "core/binary/decode/jump_tables.h"
#include "core/binary/unwind/exception_table.h"
#include "core/rewrite/survey/survey.h"

#include <dwarf.h>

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
    const CodeReference *next = references_from(survey, table + 1);
    return next < array_at(survey->references, CodeReference, survey->references->len)
               ? next->target
               : UINT64_MAX;
}

static void note_label(const Search *search, uint64_t target, uint64_t field, GArray *labels)
{
    const Symbol *function = image_function_at(search->code->image, target);
    if (code_index_at(search->code, target) >= 0 ||
        g_hash_table_contains(search->relatives, function))
        array_push(labels, CodeReference, target, field, .kind = REFERENCE_DATA);
}

/* Offsets from `base`, as far as they all lead to code. */
static GArray *read_offsets(const Search *search, uint64_t table, uint64_t base)
{
    const Code *code = search->code;
    GArray *entries = array_new(CodeReference);
    Cursor bytes = image_bytes_at(code->image, table);
    for (uint64_t field = table, limit = limit_of(search->survey, table); field + 4 <= limit;
         field += 4) {
        uint64_t target = base + (uint64_t)(int32_t)cursor_u32(&bytes);
        if (bytes.failed ||
            (code_index_over(code, target) >= 0 && code_index_at(code, target) < 0) ||
            (!image_function_at(code->image, target) &&
             !image_function_at(code->image, target - 1)))
            break;
        note_label(search, target, field, entries);
    }
    return entries;
}

static bool reaches_orphan(const Search *search, const GArray *entries)
{
    array_each (CodeReference, entry, entries) {
        int index = code_index_at(search->code, entry->target);
        if (index > 0 && search->is_orphan[index])
            return true;
    }
    return false;
}

/* As glibc's printf has them: offsets from a label. */
static bool is_table_of_label_offsets(const GArray *entries)
{
    g_autoptr(GHashTable) distinct = g_hash_table_new(NULL, NULL);
    array_each (CodeReference, entry, entries)
        g_hash_table_add(distinct, KEY(entry->target));
    return g_hash_table_size(distinct) >= FEWEST_LABEL_OFFSETS;
}

/* For a jump that cannot be followed back to its table: one that leads where nothing else does. */
static void try_offsets(const Search *search, uint64_t table, const GArray *labels)
{
    for (unsigned i = 0; i <= labels->len; i++) {
        g_autoptr(GArray) entries =
            read_offsets(search, table, i ? g_array_index(labels, uint64_t, i - 1) : table);
        if (entries->len >= 2 && reaches_orphan(search, entries) &&
            (!i || is_table_of_label_offsets(entries))) {
            g_array_append_vals(search->references, entries->data, entries->len);
            return;
        }
    }
}

static void find_unresolved_tables(const Search *search, GHashTable *known)
{
    const Code *code = search->code;
    g_autoptr(GArray) labels = array_new(uint64_t);
    array_each (Insn, insn, code->insns)
        if (insn->mnemonic == ZYDIS_MNEMONIC_LEA && code_index_at(code, insn->target) > 0 &&
            g_hash_table_add(known, KEY(insn->target)))
            g_array_append_val(labels, insn->target);
    array_each (Insn, insn, code->insns)
        if (insn_names_address(insn, code->image) && !insn_is_direct(insn) &&
            insn->target % 4 == 0 && (insn->mnemonic == ZYDIS_MNEMONIC_LEA || !insn->relative_at) &&
            !image_function_at(code->image, insn->target) &&
            g_hash_table_add(known, KEY(insn->target)))
            try_offsets(search, insn->target, labels);
}

/* Marks the blocks that nothing known leads to, and says whether there are any. */
static bool find_orphans(const Search *search)
{
    const Code *code = search->code;
    const Block *anywhere = code_block(code, code_block_count(code));
    for (unsigned i = 0; i < anywhere->edge_count; i++)
        search->is_orphan[code_block(code, code_successor(code, anywhere, i))->first] = true;
    g_autoptr(GArray) entered = array_new(uint64_t);
    survey_landings(search->survey, code, entered);
    references_each (use, search->survey, code->start, code->end)
        if (use->kind <= REFERENCE_JUMP)
            g_array_append_val(entered, use->target);
    array_each (CodeReference, label, search->references)
        g_array_append_val(entered, label->target);
    array_each (uint64_t, address, entered)
        if (code_index_at(code, *address) >= 0)
            search->is_orphan[code_index_at(code, *address)] = false;
    return memchr(search->is_orphan, true, code->insns->len);
}

void survey_labels(const Survey *survey, const Symbol *function, GArray *references)
{
    g_autoptr(Code) code = code_decode(survey->image, function);
    if (!code)
        return;
    g_autoptr(GHashTable) relatives = g_hash_table_new(NULL, NULL),
                          known = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_orphan = g_new0(bool, code->insns->len);
    Search search = {survey, code, relatives, is_orphan, references};
    find_relatives(&search);
    array_each (JumpTable, table, code->tables) {
        if (table != array_at(code->tables, JumpTable, table->first_user))
            continue;
        g_hash_table_add(known, KEY(table->address));
        uint64_t room = (limit_of(survey, table->address) - table->address) / table->entry_size,
                 end = MIN((uint64_t)jump_table_reach(code, table).end, table->most_entries);
        for (int64_t i = 0; i < (int64_t)MAX(MIN(end, room), table->entry_count); i++)
            note_label(&search, jump_table_target(code->image, table, i),
                       table->address + (uint64_t)i * table->entry_size, references);
    }
    facts_of(survey, function)->has_hidden_labels = find_orphans(&search);
    for (unsigned i = 0; i < code->insns->len; i++)
        if (code_is_computed_jump(code, i) &&
            (!code_table_of(code, i) || code_table_of(code, i)->entry_size == 8))
            facts_of(survey, function)->jumps_to_labels = true;
    if (facts_of(survey, function)->has_hidden_labels)
        find_unresolved_tables(&search, known);
}

void survey_absolute_labels(const Survey *survey, GArray *references)
{
    Image *image = survey->image;
    sections_each (section, image) {
        if (image->header.e_type != ET_EXEC || section.sh_type != SHT_PROGBITS ||
            (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC)
            continue;
        uint64_t field = round_up(section.sh_addr, 8);
        for (Cursor words = image_bytes_at(image, field);
             field + 8 <= section.sh_addr + section.sh_size && cursor_left(&words); field += 8) {
            uint64_t word = cursor_u64(&words);
            if (word == survey->text_end)
                array_push(references, CodeReference, word, field, .kind = REFERENCE_CONSTANT);
            const Symbol *function =
                word < survey->text_end ? image_function_at(image, word) : NULL;
            if (function && word > function->start)
                array_push(references, CodeReference, word, field, .kind = REFERENCE_DATA);
        }
    }
}

void survey_foreign_landings(const Survey *survey, GArray *references)
{
    Image *image = survey->image;
    array_each (FrameEntry, frame, survey->frames) {
        if (!frame->lsda)
            continue;
        g_auto(ExceptionTable) table;
        bool is_known = exception_table_read(image, frame, &table);
        const Symbol *own = image_function_at(image, frame->start),
                     *base = image_function_at(image, table.landing_base);
        /* The table cannot be read, so its landing pads may be anywhere in that function. */
        if (!is_known && base && !facts_of(survey, base)->fixed.kind)
            facts_of(survey, base)->fixed = OBSTACLE(EXCEPTION_TABLE, frame->lsda);
        array_each (CallSite, site, table.sites)
            if (site->landing && image_function_at(image, site->landing) != own)
                array_push(references, CodeReference, site->landing, frame->lsda,
                           .kind = REFERENCE_LANDING);
    }
}

Obstacle survey_landings(const Survey *survey, const Code *code, GArray *landings)
{
    GArray *frames = survey->frames;
    unsigned first =
        array_count_up_to(frames, code->start) - !!unwind_entry_at(frames, code->start);
    for (unsigned i = first; i < array_count_up_to(frames, code->end - 1); i++) {
        const FrameEntry *frame = array_at(frames, FrameEntry, i);
        if (!frame->lsda)
            continue;
        g_auto(ExceptionTable) table;
        if (!exception_table_read(code->image, frame, &table) ||
            (table.type_encoding != DW_EH_PE_omit &&
             !unwind_can_write(code->image, table.type_encoding)))
            return OBSTACLE(EXCEPTION_TABLE, frame->lsda);
        array_each (CallSite, site, table.sites)
            g_array_append_val(landings, site->landing);
    }
    return NO_OBSTACLE;
}
