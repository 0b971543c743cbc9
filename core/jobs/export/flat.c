#include "core/binary/debug/source.h"
#include "core/binary/elf/relocations.h"
#include "core/jobs/export/export.h"
#include "core/profile/branches.h"
#include "core/profile/runs.h"

#include <math.h>

typedef struct {
    FlatProfile *flat;
    Module *module;
    Module *named;    /* the module itself, or its unstripped twin */
    LinkNames *names; /* or NULL */
    GHashTable *rows; /* FlatRow by address */
} Gathering;

static void add(Gathering *gathering, uint64_t address, unsigned kind, uint64_t value)
{
    if (!value)
        return;
    FlatRow *row = g_hash_table_lookup(gathering->rows, KEY(address));
    if (!row) {
        g_hash_table_insert(gathering->rows, KEY(address), row = g_new0(FlatRow, 1));
        row->address = address;
    }
    row->values[kind] += value;
    gathering->flat->has[kind] = true;
}

/* Neighbours from one source line share a row, which keeps the file small. */
static void add_instructions(Gathering *gathering, const Run *run, bool has_lines)
{
    Module *module = gathering->module;
    uint64_t leader = run->start;
    SourcePosition shared = {0};
    Insn insn;
    for (uint64_t address = run->start;
         address <= run->last &&
         insn_decode(image_bytes_at(module->image, address), address, &insn);
         address += insn.length) {
        SourcePosition position =
            has_lines ? image_position_at(gathering->named->image, address) : shared;
        if (position.line != shared.line || position.file != shared.file) {
            leader = address;
            shared = position;
        }
        add(gathering, leader, module->left ? VALUE_INSTRUCTIONS : VALUE_STACK_INSTRUCTIONS,
            run->count);
    }
}

static void add_calls(Gathering *gathering, uint64_t address)
{
    Module *module = gathering->module;
    const Symbol *function = module->left ? module_function_at(module, address) : NULL;
    g_autoptr(Code) code =
        function && function->start == address ? code_decode(module->image, function) : NULL;
    double calls = code ? function_calls(module, code) : 0;
    if (calls > 0)
        add(gathering, address, VALUE_CALLS, (uint64_t)calls);
}

static void add_values(Gathering *gathering)
{
    Module *module = gathering->module;
    array_each (Site, site, module->sites) {
        if (gathering->flat->periods_vary)
            add(gathering, site->address, VALUE_PERIODS,
                (uint64_t)fmin(round(site->tally.time), 0x1p62));
        add(gathering, site->address, VALUE_SAMPLES, site->tally.samples);
        for (unsigned i = 0; i < MEASURE_COUNT; i++)
            add(gathering, site->address, VALUE_FIRST_MEASURE + i,
                (uint64_t)fmin(round(site->tally.events[i]), 0x1p62));
    }
    bool has_lines = module->runs->len && image_has_lines(gathering->named->image);
    uint64_t previous = NO_ADDRESS;
    array_each (Run, run, module->runs) {
        add_instructions(gathering, run, has_lines);
        if (run->start != previous)
            add_calls(gathering, run->start);
        previous = run->start;
    }
    /* Breakpoints watch a few branches for a while, so their hits do not compare. */
    table_each (BranchSite, branch, module->branches)
        if (branch_basis(branch) != BASIS_TRACED)
            add(gathering, branch->address,
                branch->is_counted ? VALUE_TAKEN_BRANCHES : VALUE_STACK_BRANCHES, branch->taken);
}

static void find_names(Gathering *gathering, char **directories)
{
    Module *module = gathering->module;
    gathering->names =
        module->image && !module_is_generated(module) ? link_names_find(module, directories) : NULL;
    Image *twin = gathering->names && !g_str_equal(gathering->names->path, module->image->path)
                      ? image_open(gathering->names->path, NULL)
                      : NULL;
    if (twin) {
        gathering->named = module_new(module->path, MODULE_FILE, twin);
        g_ptr_array_add(gathering->flat->twins, gathering->named);
    }
}

static void name_row(const Gathering *gathering, FlatRow *row)
{
    Module *module = gathering->named;
    if (module->kind == MODULE_FILE && !module->image)
        return;
    bool is_whole = !module->image && !module_function_at(module, row->address);
    row->source = symbolize((Location){module, is_whole ? NO_ADDRESS : row->address});
    row->linkage_name = row->source->linkage_name;
    const LinkName *name = !row->linkage_name && gathering->names
                               ? link_names_at(gathering->names, row->address)
                               : NULL;
    if (name && name->end > name->start)
        row->linkage_name = module_keep(module, symbol_linkage_name(name->name));
}

/* As the loader would map it with no bias, so that addresses stay those that objdump prints. */
static FlatMapping mapping_for(const Module *module, uint64_t address, uint64_t highest)
{
    const Segment *segment = module->image && !module_is_generated(module)
                                 ? image_segment_at(module->image, address)
                                 : NULL;
    if (!segment)
        return (FlatMapping){module, 0, MAX(highest, highest + 1), 0, array_new(FlatRow)};
    uint64_t slack = MIN(segment->address % SMALL_PAGE_BYTES, segment->offset);
    return (FlatMapping){module, segment->address - slack, segment->address + segment->memory_size,
                         segment->offset - slack, array_new(FlatRow)};
}

static void add_module(FlatProfile *flat, Module *module, char **directories)
{
    if (!module->sites->len && !module->runs->len && !g_hash_table_size(module->branches))
        return;
    g_autoptr(GHashTable) table = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Gathering gathering = {flat, module, module, NULL, table};
    find_names(&gathering, directories);
    add_values(&gathering);
    g_autoptr(GArray) rows = array_new(FlatRow);
    table_each (FlatRow, row, table)
        g_array_append_vals(rows, row, 1);
    g_array_sort(rows, compare_leading_u64);
    FlatMapping mapping = {0};
    array_each (FlatRow, row, rows) {
        if (!mapping.rows || row->address >= mapping.end) {
            mapping = mapping_for(module, row->address, row_after[-1].address);
            g_array_append_val(flat->mappings, mapping);
        }
        name_row(&gathering, row);
        g_array_append_vals(mapping.rows, row, 1);
    }
    link_names_free(gathering.names);
}

static bool is_executable(const Module *module)
{
    return module->image && module->path[0] == '/' && !module_is_generated(module) &&
           !image_is_library(module->image);
}

/* A process maps its executable first, and all its time may still lie in libraries. */
static void add_idle_executable(FlatProfile *flat, const Recording *recording)
{
    g_autoptr(GPtrArray) mappings = spaces_mappings(recording->spaces);
    const Mapping *first = mappings->len ? mappings->pdata[0] : NULL;
    if (!first || first->owner || first->path[0] != '/')
        return;
    Module *module = module_new(first->path, MODULE_FILE, NULL);
    module->build_id = mapping_build_id(recording, first);
    g_ptr_array_add(flat->twins, module);
    FlatMapping mapping = mapping_for(module, 0, 0);
    g_array_prepend_val(flat->mappings, mapping);
}

FlatProfile *flat_profile_new(const ExportRequest *request, GError **error)
{
    if (!export_check_module(request, error))
        return NULL;
    g_autoptr(FlatProfile) flat = g_new(FlatProfile, 1);
    *flat = (FlatProfile){.mappings = array_new(FlatMapping),
                          .warnings = request->profile->warnings,
                          .periods_vary = request->profile->periods_vary,
                          .twins = g_ptr_array_new_with_free_func((GDestroyNotify)module_free)};
    /* pprof takes the first mapping for the main binary. */
    for (int is_rest = 0; is_rest < 2; is_rest++)
        pointers_each (Module, module, request->profile->modules)
            if (is_rest != is_executable(module) &&
                (!request->module || module_matches(module, request->module)))
                add_module(flat, module, request->directories);
    pointers_each (Recording, recording, request->profile->recordings) {
        const RecordingHeader *header = recording->header;
        if (header->started > 0 && (flat->started == 0 || header->started < flat->started))
            flat->started = header->started;
        flat->seconds += header->seconds > 0 ? header->seconds : 0;
    }
    if (!flat->mappings->len)
        return fail_null(error, "the recording has no samples or counts%s%s; record for longer",
                         request->module ? " in " : "", request->module ? request->module : "");
    if (!request->module && !is_executable(array_at(flat->mappings, FlatMapping, 0)->module))
        add_idle_executable(flat, request->profile->recordings->pdata[0]);
    return g_steal_pointer(&flat);
}

void flat_profile_free(FlatProfile *flat)
{
    if (!flat)
        return;
    array_each (FlatMapping, mapping, flat->mappings)
        g_array_unref(mapping->rows);
    g_array_unref(flat->mappings);
    g_ptr_array_unref(flat->twins);
    g_free(flat);
}
