#include "core/binary/elf/symbols.h"

#include "core/base/sort.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/discovery.h"
#include "core/binary/elf/old_code.h"
#include "core/binary/names/namesakes.h"
#include "core/binary/names/runtime_name.h"
#include "core/binary/unwind/unwind.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

/* A mangled name can refer to its own parts so often that it expands to gigabytes. */
enum {
    LONGEST_DEMANGLED = 64 * 1024
};

typedef struct {
    Symbol symbol;
    uint64_t section_end;
    unsigned obscurity; /* of aliases, the least obscure one names the function */
    unsigned number;    /* in the order found, which breaks ties */
} Candidate;

static unsigned obscurity_of(const GElf_Sym *symbol, const char *name)
{
    return (symbol->st_size ? 0U : 1U << 24) +
           (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? 1U << 20 : 0U) +
           (unsigned)(MIN(strspn(name, "_"), 15) << 16) + (unsigned)MIN(strcspn(name, "@"), 0xffff);
}

static int least_obscure_first(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return a->obscurity != b->obscurity ? COMPARE(a->obscurity, b->obscurity)
                                        : COMPARE(a->number, b->number);
}

static void sort_candidates(GArray *candidates)
{
    array_sort_by_key(candidates);
    Candidate *all = array_at(candidates, Candidate, 0);
    for (unsigned first = 0, after; first < candidates->len; first = after) {
        for (after = first + 1;
             after < candidates->len && all[after].symbol.start == all[first].symbol.start;)
            after++;
        if (after - first > 1)
            qsort(all + first, after - first, sizeof(*all), least_obscure_first);
    }
}

static void collect_symbols(Image *image, GArray *candidates)
{
    Dwfl_Module *module = image_debug(image);
    int count = module ? dwfl_module_getsymtab(module) : 0;
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word index;
        Elf *elf;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &address, &index, &elf, NULL);
        if (!name || !*name || index == SHN_UNDEF || index == SHN_ABS)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        Symbol found = {address, address + symbol.st_size, name, .is_inferred = false};
        GElf_Shdr section = {.sh_size = UINT64_MAX,
                             .sh_flags = type == STT_NOTYPE ? 0 : SHF_EXECINSTR};
        gelf_getshdr(elf_getscn(elf, index), &section);
        /* Assembly often leaves its functions without a type. */
        bool is_code =
            type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && (symbol.st_size || GELF_ST_BIND(symbol.st_info) != STB_LOCAL));
        if (type == STT_OBJECT && symbol.st_size)
            g_array_append_val(image->objects, found);
        else if (is_code && (section.sh_flags & SHF_EXECINSTR))
            array_push(candidates, Candidate, found, section.sh_addr + section.sh_size,
                       obscurity_of(&symbol, name), candidates->len);
        else if (type == STT_NOTYPE)
            g_array_append_val(image->labels, found);
    }
}

/* A function without a size ends with its unwind entry, or at the latest where the next starts. */
static Symbol bounded(const Candidate *candidate, const Candidate *after_all)
{
    Symbol function = candidate->symbol;
    for (const Candidate *other = candidate; other < after_all; other++) {
        if (other->symbol.start > function.start)
            return (Symbol){function.start, MIN(other->symbol.start, candidate->section_end),
                            function.name, .is_inferred = true};
        if (other->symbol.end > function.start)
            return (Symbol){function.start, other->symbol.end, function.name, .is_inferred = false};
    }
    return (Symbol){function.start, candidate->section_end, function.name, .is_inferred = true};
}

static void load_symbols(Image *image)
{
    image->objects = array_new(Symbol);
    image->labels = array_new(Symbol);
    g_autoptr(GArray) candidates = array_new(Candidate), known = array_new(Symbol);
    collect_symbols(image, candidates);
    g_autoptr(GArray) frames = unwind_entries(image);
    array_each (FrameEntry, frame, frames)
        array_push(candidates, Candidate, {frame->start, frame->end, NULL, .is_inferred = false}, 0,
                   UINT_MAX, candidates->len);
    sort_candidates(candidates);
    array_sort_by_key(image->objects);

    uint64_t covered = 0;
    array_each (Candidate, candidate, candidates) {
        Symbol function = candidate->symbol;
        const Segment *segment = image_segment_at(image, function.start);
        if (function.start < covered || !segment || !segment->executable)
            continue;
        function = bounded(candidate, candidate_after);
        function.end = MIN(function.end, segment->address + segment->file_size);
        if (function.end > function.start) {
            g_array_append_val(known, function);
            covered = function.end;
        }
    }
    array_sort_by_key(image->labels);
    image->functions = functions_discover(image, known);
    if (cursor_left(&image->origins))
        old_code_mark(image, &image->functions);
}

GArray *image_functions(Image *image)
{
    if (!image->functions)
        load_symbols(image);
    return image->functions;
}

static const Symbol *symbol_at(GArray *symbols, uint64_t address)
{
    const Symbol *symbol = array_floor(symbols, address);
    return symbol && address < symbol->end ? symbol : NULL;
}

const Symbol *image_function_at(Image *image, uint64_t address)
{
    return symbol_at(image_functions(image), address);
}

const Symbol *image_function_with_entry(Image *image, uint64_t entry)
{
    const Symbol *function = image_function_at(image, entry);
    return function && function->start == entry ? function : NULL;
}

const Symbol *image_object_at(Image *image, uint64_t address)
{
    image_functions(image);
    return symbol_at(image->objects, address);
}

const char *image_label_at(Image *image, uint64_t address)
{
    const Symbol *label = image->labels ? array_floor(image->labels, address) : NULL;
    return label && label->start == address ? label->name : NULL;
}

char *symbol_linkage_name(const char *name)
{
    return name ? g_strndup(name, strcspn(name, "@")) : NULL;
}

typedef struct {
    GString *text;
    jmp_buf too_long; /* the demanglers have no other way to stop */
} Demangling;

static void append_part(const char *part, size_t size, void *context)
{
    Demangling *demangling = context;
    if (demangling->text->len + size > LONGEST_DEMANGLED)
        longjmp(demangling->too_long, 1);
    g_string_append_len(demangling->text, part, (gssize)size);
}

static bool demangle_into(GString *text, const char *linked, int options)
{
    Demangling demangling = {.text = text};
    if (setjmp(demangling.too_long))
        return false;
    /* Rust's older names are valid C++ names too. */
    if (rust_demangle_callback(linked, options, append_part, &demangling))
        return true;
    g_string_truncate(text, 0);
    return cplus_demangle_v3_callback(linked, options, append_part, &demangling);
}

static char *demangle(const char *name, int options)
{
    g_autofree char *linked = symbol_linkage_name(name);
    g_autoptr(GString) text = g_string_new(NULL);
    return linked && demangle_into(text, linked, DMGL_ANSI | options) ? g_strdup(text->str)
                                                                      : g_steal_pointer(&linked);
}

char *symbol_demangle(const char *name)
{
    return demangle(name, DMGL_PARAMS);
}

/* Matches a name as reports print it, where ".." stands for the part that was left out. */
static bool matches_as_printed(const char *name, const char *wanted)
{
    g_autofree char *whole = symbol_demangle(name), *printed = namesake_name_like(whole, wanted);
    if (!strstr(wanted, "..") || !wanted[strspn(wanted, ".")])
        return g_str_equal(printed, wanted);
    g_auto(GStrv) parts = g_strsplit(wanted, "..", -1);
    g_autofree char *pattern = g_strjoinv("*", parts);
    return g_pattern_match_simple(pattern, printed);
}

bool symbol_matches(const char *name, const char *wanted)
{
    if (!name)
        return false;
    /* A compiler's clones, such as scan.isra.0 and scan.cold, match the source's name. */
    if (g_str_has_prefix(name, wanted) && strchr("@.", name[strlen(wanted)]))
        return true;
    if (strpbrk(wanted, ".:<[") && matches_as_printed(name, wanted))
        return true;
    if (name[0] != '_') {
        g_autofree char *shorter = runtime_name_shorten(name);
        return runtime_name_matches(name, wanted) ||
               (shorter && matches_as_printed(shorter, wanted));
    }
    g_autofree char *bare = demangle(name, 0);
    g_autofree char *whole = strchr(wanted, '(') ? symbol_demangle(name) : NULL;
    g_autofree char *scoped = g_strconcat("::", wanted, NULL);
    return g_str_equal(bare, wanted) || g_str_has_suffix(bare, scoped) ||
           g_strcmp0(whole, wanted) == 0;
}
