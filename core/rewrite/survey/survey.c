#include "core/rewrite/survey/survey.h"

#include "core/base/parallel.h"
#include "core/binary/origins.h"
#include "core/binary/relocations.h"

/* Whether it has a function of this name, or imports one. */
static bool names(Image *image, const char *name)
{
    array_each (Symbol, function, image_functions(image))
        if (g_strcmp0(function->name, name) == 0)
            return true;
    array_each (Relocation, relocation, image_relocations(image))
        if (g_strcmp0(relocation->symbol, name) == 0)
            return true;
    return false;
}

static bool is_v8_builtin(const Symbol *function)
{
    return function->name && (g_str_has_prefix(function->name, "Builtins_") ||
                              g_str_equal(function->name, "v8_Default_embedded_blob_code_"));
}

/* A stripped node still exports the function that finds the builtins, but does not name them. */
static bool hides_v8_builtins(Image *image)
{
    array_each (Symbol, function, image_functions(image))
        if (is_v8_builtin(function))
            return false;
    return names(image, "_ZN2v88internal23DefaultEmbeddedBlobCodeEv");
}

static bool check_binary(Image *image, GError **error)
{
    GElf_Shdr section;
    uint64_t flags = 0;
    if (image_section(image, ".gopclntab", &section) ||
        image_section(image, ".note.go.buildid", &section))
        return fail(error,
                    "Go's runtime looks its code up by address, in tables that a move would break");
    if (names(image, "caml_call_gc"))
        return fail(
            error,
            "OCaml's collector looks return addresses up, in tables that a move would break");
    if (hides_v8_builtins(image))
        return fail(error,
                    "V8 looks its builtins up by address, and no symbols say where they lie");
    if (names(image, "stg_upd_frame_info") ||
        image_section(image, ".debug-ghc-link-info", &section))
        return fail(error, "Haskell's runtime reads tables that lie just before return addresses");
    /* Not patchable entries: the patch from fix has those, and they are rarely patched. */
    if (image_section(image, "xray_instr_map", &section))
        return fail(error, "it lists places in its code that are to be patched as it runs");
    if (image_section(image, ".note.GNU-split-stack", &section))
        return fail(error, "it has split stacks, which count on the bytes after a call");
    if (image_dynamic_entry(image, DT_TEXTREL, &flags) ||
        (image_dynamic_entry(image, DT_FLAGS, &flags) && (flags & DF_TEXTREL)))
        return fail(error, "the loader writes into its code (text relocations)");
    if (image->status.st_mode & (S_ISUID | S_ISGID))
        return fail(error, "it is set-user-ID or set-group-ID, which a copy would not be");
    if (image_section(image, MOVED_CODE_SECTION, &section))
        return fail(error, "uopscope has rewritten it already; start from the original");
    array_each (Segment, segment, image->segments)
        if (segment->executable && segment->writable)
            return fail(error, "its code is writable, so it may change itself");
    return true;
}

typedef struct {
    Survey *survey;
    GMutex lock;
    GArray *found;        /* Reference */
    GArray *flag_sources; /* uint64_t: functions whose callers read the flags afterwards */
} Surveying;

static void note_reference(const Symbol *function, const Insn *insn, GArray *references)
{
    bool is_inside = insn->target >= function->start && insn->target < function->end;
    ReferenceKind kind = insn->kind == INSN_CALL                ? REFERENCE_CALL
                         : insn_is_direct(insn)                 ? REFERENCE_JUMP
                         : insn->mnemonic == ZYDIS_MNEMONIC_LEA ? REFERENCE_ADDRESS
                                                                : REFERENCE_LOAD;
    bool is_patchable =
        insn->relative_at && insn->length - insn->relative_at >= 4 && !insn->is_short;
    if (!(kind == REFERENCE_JUMP && is_inside))
        array_push(references, Reference, insn->target, insn->address + insn->relative_at,
                   insn_end(insn), is_patchable ? 4 : 0, kind);
}

/* Whether a movabs in the function holds the distance from `base` to the GOT. */
static bool has_distance_to_got(const Image *image, const Symbol *function, uint64_t base)
{
    GElf_Shdr got = {0};
    uint64_t plt_got = 0;
    image_section(image, ".got", &got);
    image_dynamic_entry(image, DT_PLTGOT, &plt_got);
    GElf_Shdr lazy_got = {0};
    image_section(image, ".got.plt", &lazy_got);
    Cursor rest = image_bytes_at(image, function->start),
           bytes = cursor_split(&rest, function->end - function->start);
    for (; cursor_left(&bytes) >= 10; bytes.at++) {
        if ((bytes.at[0] & 0xfe) != 0x48 || (bytes.at[1] & 0xf8) != 0xb8)
            continue;
        uint64_t sum = base + load_u64(bytes.at + 2, 0);
        if (sum && (sum == got.sh_addr || sum == lazy_got.sh_addr || sum == plt_got))
            return true;
    }
    return false;
}

/* The size of the slot of a CFI jump table that lies here, or 0. */
static unsigned cfi_slot_at(const Image *image, uint64_t address)
{
    Cursor bytes = image_bytes_at(image, address);
    bool is_marked = cursor_left(&bytes) >= 16 && memcmp(bytes.at, "\xf3\x0f\x1e\xfa", 4) == 0;
    unsigned size = is_marked ? 16 : 8, jump = is_marked ? 4 : 0;
    bool is_slot = address % size == 0 && cursor_left(&bytes) >= size && bytes.at[jump] == 0xe9 &&
                   memcmp(bytes.at + jump + 5, "\xcc\xcc\xcc", 3) == 0;
    return is_slot ? size : 0;
}

/* A lone tail call with padding after it looks like a slot, but does not own the padding. */
static bool is_cfi_table(const Image *image, const Symbol *function)
{
    unsigned size = cfi_slot_at(image, function->start);
    return size &&
           (function->end - function->start >= size || cfi_slot_at(image, function->start + size) ||
            cfi_slot_at(image, function->start - size));
}

static void survey_code(void *item, void *context)
{
    const Symbol *function = item;
    Surveying *all = context;
    const Image *image = all->survey->image;
    FunctionFacts *facts = facts_of(all->survey, function);
    g_autoptr(GArray) references = array_new(Reference), sources = array_new(uint64_t);
    Cursor rest = image_bytes_at(image, function->start),
           bytes = cursor_split(&rest, function->end - function->start);
    Insn insn;
    for (uint64_t address = function->start, callee = 0; insn_decode(bytes, address, &insn);
         address += insn.length, bytes.at += insn.length) {
        if (insn_names_address(&insn, image))
            note_reference(function, &insn, references);
        if (insn.mnemonic == ZYDIS_MNEMONIC_LEA && insn.relative_at &&
            insn.target >= function->start && insn.target <= address)
            facts->is_large_model |= has_distance_to_got(image, function, insn.target);
        facts->has_switch |= insn.kind == INSN_INDIRECT_JUMP && !insn.relative_at;
        if (insn.kind != INSN_NOP)
            facts->ends_open = insn_falls_through(&insn) && insn.kind != INSN_CALL &&
                               insn.mnemonic != ZYDIS_MNEMONIC_INT3;
        if (callee && insn.reads_flags)
            g_array_append_val(sources, callee);
        if (insn.sets_flags || insn_is_branch(&insn))
            callee = insn.kind == INSN_CALL ? insn.target : 0;
    }
    if (is_v8_builtin(function))
        facts->fixed = OBSTACLE(V8_BUILTIN, 0);
    if (is_cfi_table(image, function))
        facts->fixed = OBSTACLE(CFI_TABLE, 0);
    facts->is_decoded = !cursor_left(&bytes);
    facts->takes_flags = flags_are_live_at(image, function->start);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    g_array_append_vals(all->found, references->data, references->len);
    g_array_append_vals(all->flag_sources, sources->data, sources->len);
}

static void survey_tables(void *item, void *context)
{
    Surveying *all = context;
    if (!facts_of(all->survey, item)->has_switch)
        return;
    g_autoptr(GArray) references = array_new(Reference);
    tables_survey(all->survey, item, references);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    g_array_append_vals(all->found, references->data, references->len);
}

/* The kernel knows a restartable sequence by the address in its struct rseq_cs. */
static void survey_sequences(const Survey *survey)
{
    enum {
        RECORD_BYTES = 32,
        START_FIELD = 8
    };
    Image *image = survey->image;
    GElf_Shdr section;
    if (!image_section(image, "__rseq_cs", &section))
        return;
    for (uint64_t at = 0; at < MIN(section.sh_size, image->size); at += RECORD_BYTES) {
        const Symbol *function =
            image_function_at(image, image_pointer_at(image, section.sh_addr + at + START_FIELD));
        if (function)
            facts_of(survey, function)->fixed = OBSTACLE(RESTARTABLE, 0);
    }
}

/* In full, so that the order does not depend on which thread came first. */
static int reference_order(const void *left, const void *right)
{
    const Reference *a = left, *b = right;
    return a->target != b->target ? COMPARE(a->target, b->target)
           : a->field != b->field ? COMPARE(a->field, b->field)
                                  : COMPARE(a->kind, b->kind);
}

static void take_in(Surveying *all)
{
    GArray *known = all->survey->references;
    g_array_append_vals(known, all->found->data, all->found->len);
    g_array_set_size(all->found, 0);
    g_array_sort(known, reference_order);
}

Survey *survey_new(Image *image, Stubs *stubs, GError **error)
{
    if (!check_binary(image, error))
        return NULL;
    GArray *functions = image_functions(image);
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){image,
                       stubs,
                       array_at(image->segments, Segment, 0)->address,
                       array_new(Reference),
                       unwind_entries(image),
                       g_array_set_size(array_new(FunctionFacts), functions->len),
                       tracepoints_find(image)};
    array_each (Relocation, relocation, image_relocations(image))
        if (relocation->value && relocation->type != R_X86_64_DTPOFF64 &&
            relocation->type != R_X86_64_TPOFF64 && relocation->type != R_X86_64_DTPMOD64 &&
            relocation->type != R_X86_64_TLSDESC)
            array_push(survey->references, Reference, relocation->value, relocation->address, 0,
                       relocation->symbol ? 0 : 8, REFERENCE_RELOCATION);
    g_autoptr(GArray) found = array_new(Reference), sources = array_new(uint64_t);
    Surveying all = {survey, .found = found, sources};
    parallel_each_element(functions, survey_code, &all);
    take_in(&all);
    parallel_each_element(functions, survey_tables, &all);
    exceptions_survey(survey, found);
    take_in(&all);
    g_mutex_clear(&all.lock);
    survey_sequences(survey);
    array_each (uint64_t, source, sources)
        if (image_function_at(image, *source))
            facts_of(survey, image_function_at(image, *source))->gives_flags = true;
    array_each (FunctionFacts, facts, survey->facts)
        if (facts->is_large_model) {
            survey_free(survey);
            return fail_null(error, "it has code of the large model (-mcmodel=large), which finds "
                                    "functions and data by distances that a move would change");
        }
    return survey;
}

void survey_free(Survey *survey)
{
    if (!survey)
        return;
    g_array_unref(survey->references);
    g_array_unref(survey->frames);
    g_array_unref(survey->facts);
    g_array_unref(survey->tracepoints);
    g_free(survey);
}

bool survey_port_keeps;
#include "core/binary/exception_table.h"
Obstacle survey_check_function(const Survey *survey, const Code *code, GArray *entries)
{
    const FrameEntry *frame = unwind_entry_at(survey->frames, code->start), *known = NULL;
    if (frame && frame->is_signal_frame)
        return OBSTACLE(SIGNAL_RETURN, 0);
    Obstacle fixed = facts_of(survey, image_function_at(survey->image, code->start))->fixed;
    if (fixed.kind)
        return fixed;
    if (!code->complete)
        return OBSTACLE(UNDECODED, code->end);
    array_each (Insn, insn, code->insns) {
        bool inside = insn_names_address(insn, code->image) && insn->target >= code->start &&
                      insn->target < code->end;
        if (insn->kind == INSN_CALL && insn->target == insn_end(insn) && inside)
            return OBSTACLE(READS_OWN_ADDRESS, insn->address);
        if (inside && insn->target_index < 0 && code_index_at(code, insn->target) < 0)
            return OBSTACLE(INSIDE_INSTRUCTION, insn->address);
        if (inside && !insn_is_direct(insn) && insn->mnemonic != ZYDIS_MNEMONIC_LEA)
            return OBSTACLE(READ_AS_DATA, insn->address);
        if (insn_is_direct(insn) && !insn->is_short && insn->length - insn->relative_at != 4)
            return OBSTACLE(NARROW_BRANCH, insn->address);
        if (!survey_port_keeps && insn->kind == INSN_NOP && is_tracepoint(survey, insn->address))
            g_array_append_val(entries, insn->address);
        if (known && insn->address < known->end)
            continue;
        known = unwind_entry_at(survey->frames, insn->address);
        g_auto(ExceptionTable) table = {0};
        if (!known || !known->lsda)
            continue;
        if (!exception_table_read(code->image, known, &table) ||
            (table.type_encoding != 0xff && !unwind_can_write(code->image, table.type_encoding)))
            return OBSTACLE(EXCEPTION_TABLE, known->lsda);
        array_each (CallSite, site, table.sites)
            g_array_append_val(entries, site->landing);
    }
    references_each (label, survey, code->start + 1, code->end)
        g_array_append_val(entries, label->target);
    return NO_OBSTACLE;
}
