#include "core/rewrite/survey/survey.h"

#include "core/base/parallel.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/relocations.h"

typedef struct {
    Survey *survey;
    GMutex lock;
    Findings found;
} Surveying;

static void scan_function(void *function, void *context)
{
    Surveying *all = context;
    g_autoptr(GArray) references = array_new(CodeReference), fixed = array_new(FixedCode);
    survey_scan(all->survey, function, &(Findings){references, fixed});
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    g_array_append_vals(all->found.references, references->data, references->len);
    g_array_append_vals(all->found.fixed, fixed->data, fixed->len);
}

static void find_labels(void *function, void *context)
{
    Surveying *all = context;
    if (!facts_of(all->survey, function)->has_computed_jump)
        return;
    g_autoptr(GArray) references = array_new(CodeReference);
    survey_labels(all->survey, function, references);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    g_array_append_vals(all->found.references, references->data, references->len);
}

static void note_relocations(Image *image, GArray *references)
{
    array_each (Relocation, relocation, image_relocations(image))
        if (relocation->value && relocation->type != R_X86_64_DTPOFF64 &&
            relocation->type != R_X86_64_TPOFF64 && relocation->type != R_X86_64_DTPMOD64 &&
            relocation->type != R_X86_64_TLSDESC)
            array_push(references, CodeReference, relocation->value, relocation->address, 0,
                       relocation->symbol ? 0 : 8, REFERENCE_RELOCATION);
}

/* Every export; and of the other symbols, those that name a second entry. */
static void note_symbols(Image *image, GArray *references)
{
    sections_each (section, image)
        symbols_each (symbol, image, &section) {
            const Symbol *function =
                symbol_has_address(&symbol) ? image_function_at(image, symbol.st_value) : NULL;
            if (function && (section.sh_type == SHT_DYNSYM ||
                             (symbol.st_value > function->start &&
                              symbol.st_info != ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE))))
                array_push(references, CodeReference, symbol.st_value, .kind = REFERENCE_SYMBOL);
        }
}

/* A total order, so that the result does not depend on which thread came first. */
static int reference_order(const void *left, const void *right)
{
    const CodeReference *a = left, *b = right;
    return a->target != b->target ? COMPARE(a->target, b->target)
           : a->field != b->field ? COMPARE(a->field, b->field)
                                  : COMPARE(a->kind, b->kind);
}

static int fixed_order(const void *left, const void *right)
{
    const FixedCode *a = left, *b = right;
    return a->obstacle.address != b->obstacle.address
               ? COMPARE(a->obstacle.address, b->obstacle.address)
               : COMPARE(a->obstacle.kind, b->obstacle.kind);
}

static void take_in(Surveying *all)
{
    GArray *known = all->survey->references, *found = all->found.references;
    g_array_append_vals(known, found->data, found->len);
    g_array_set_size(found, 0);
    g_array_sort(known, reference_order);
}

/*
 * No byte of a fixed function is patched: it may be read as data, or be data that looks like a
 * call.
 */
static void freeze_fixed_code(Survey *survey)
{
    array_each (CodeReference, use, survey->references) {
        const FunctionFacts *target = facts_at(survey, use->target),
                            *source =
                                target && use->size == 4 ? facts_at(survey, use->field) : NULL;
        if (source && source->fixed.kind)
            use->size = 0;
        survey->passes_flags_by_pointer |=
            target && target->takes_flags && use->kind >= REFERENCE_ADDRESS &&
            use->kind <= REFERENCE_CONSTANT &&
            image_function_at(survey->image, use->target)->start == use->target;
    }
}

static Survey *survey_begin(Image *image, Stubs *stubs)
{
    Survey *survey = g_new(Survey, 1);
    *survey =
        (Survey){.image = image,
                 .stubs = stubs,
                 .lowest = UINT64_MAX,
                 .references = array_new(CodeReference),
                 .frames = unwind_entries(image),
                 .facts = g_array_set_size(array_new(FunctionFacts), image_functions(image)->len),
                 .tracepoints = tracepoints_find(image)};
    array_each (Segment, segment, image->segments)
        survey->lowest = MIN(survey->lowest, segment->address);
    sections_each (section, image)
        if (section.sh_flags & SHF_EXECINSTR)
            survey->text_end = MAX(survey->text_end, section.sh_addr + section.sh_size);
    return survey;
}

Survey *survey_new(Image *image, Stubs *stubs, GError **error)
{
    if (!survey_check_file(image, error))
        return NULL;
    g_autoptr(Survey) survey = survey_begin(image, stubs);
    GElf_Shdr lines;
    survey->has_debug_info = image_debug_file(image) ||
                             image_section(image, ".debug_line", &lines) ||
                             image_section(image, ".zdebug_line", &lines);
    g_autoptr(GArray) found = array_new(CodeReference), fixed = array_new(FixedCode);
    Surveying all = {survey, .found = {found, fixed}};
    note_relocations(image, found);
    parallel_each_element(image_functions(image), scan_function, &all);
    take_in(&all);
    parallel_each_element(image_functions(image), find_labels, &all);
    g_mutex_clear(&all.lock);
    survey_absolute_labels(survey, found);
    survey_foreign_landings(survey, found);
    survey_unread_code(survey, found);
    note_symbols(image, found);
    take_in(&all);
    g_array_sort(fixed, fixed_order);
    survey_fix_functions(survey, fixed);
    freeze_fixed_code(survey);
    survey_pin_addresses(survey);
    return survey_check_code(survey, error) ? g_steal_pointer(&survey) : NULL;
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
