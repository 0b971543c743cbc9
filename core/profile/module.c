#include "core/profile/module.h"

#include "core/base/sort.h"
#include "core/base/text.h"
#include "core/profile/branches.h"
#include "core/profile/name_index.h"
#include "core/profile/runs.h"

void tally_add(Tally *sum, const Tally *part)
{
    sum->samples += part->samples;
    sum->time += part->time;
    for (int i = 0; i < MEASURE_COUNT; i++) {
        sum->events[i] += part->events[i];
        sum->readings[i] += part->readings[i];
    }
}

Module *module_new(const char *path, ModuleKind kind, Image *image)
{
    Module *module = g_new(Module, 1);
    *module = (Module){
        .path = g_strdup(path),
        .kind = kind,
        .image = image,
        .stubs = image ? stubs_new(image) : NULL,
        .site_by_address = g_hash_table_new(NULL, NULL),
        .sites = array_new(Site),
        .branches = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)branch_site_free),
        .runs = array_new(Run),
        .names = g_string_chunk_new(4096),
        .sources = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .code = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)code_free),
    };
    module->name = text_basename(module->path);
    if (image)
        module->build_id = image->build_id;
    return module;
}

void module_free(Module *module)
{
    name_index_free(module->name_index);
    g_hash_table_unref(module->code);
    g_hash_table_unref(module->branches);
    g_hash_table_unref(module->site_by_address);
    g_array_unref(module->sites);
    g_array_unref(module->runs);
    g_clear_pointer(&module->left, g_hash_table_unref);
    g_clear_pointer(&module->jit_symbols, g_array_unref);
    g_string_chunk_free(module->names);
    g_hash_table_unref(module->sources);
    stubs_free(module->stubs);
    image_free(module->image);
    g_free(module->absence);
    g_free(module->path);
    g_free(module);
}

Site *module_site(Module *module, uint64_t address)
{
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(module->site_by_address, KEY(address)));
    if (!number) {
        const Stub *stub = module->stubs ? stubs_at(module->stubs, address) : NULL;
        array_push(module->sites, Site, .address = address, .stub = stub,
                   .return_offset = stub ? stubs_return_offset(module->stubs, stub, address) : -1);
        number = module->sites->len;
        g_hash_table_insert(module->site_by_address, KEY(address), KEY(number));
    }
    return array_at(module->sites, Site, number - 1);
}

void module_finish(Module *module)
{
    g_hash_table_remove_all(module->site_by_address);
    array_sort_by_key(module->sites);
}

Tally module_tally(const Module *module, uint64_t start, uint64_t end)
{
    Tally sum = {0};
    for (unsigned i = start ? array_count_up_to(module->sites, start - 1) : 0;
         i < module->sites->len && array_at(module->sites, Site, i)->address < end; i++)
        tally_add(&sum, &array_at(module->sites, Site, i)->tally);
    return sum;
}

double module_time_in(const Module *module, const Code *code, unsigned first, unsigned last)
{
    return module_tally(module, code_insn(code, first)->address, insn_end(code_insn(code, last)))
        .time;
}

const char *module_keep(Module *module, char *text)
{
    g_autofree char *owned = text;
    return owned ? g_string_chunk_insert_const(module->names, owned) : NULL;
}

const Symbol *module_function_at(Module *module, uint64_t address)
{
    if (module->image)
        return stubs_in_plt(module->stubs, address) ? NULL
                                                    : image_function_at(module->image, address);
    const Symbol *symbol = module->jit_symbols ? array_floor(module->jit_symbols, address) : NULL;
    return symbol && address < symbol->end ? symbol : NULL;
}

const Code *module_code_at(Module *module, uint64_t address)
{
    const Symbol *function = module->image ? module_function_at(module, address) : NULL;
    void *code = NULL;
    if (function &&
        !g_hash_table_lookup_extended(module->code, KEY(function->start), NULL, &code)) {
        code = code_decode(module->image, function);
        g_hash_table_insert(module->code, KEY(function->start), code);
    }
    return code;
}

void module_keep_code(Module *module, Code *code)
{
    if (g_hash_table_contains(module->code, KEY(code->start)))
        code_free(code);
    else
        g_hash_table_insert(module->code, KEY(code->start), code);
}

static bool path_is_named(const char *path, const char *wanted)
{
    const char *name = text_basename(path);
    if (g_str_has_prefix(name, wanted) && strchr(".- ", name[strlen(wanted)]))
        return true;
    const char *tail = path + strlen(path) - MIN(strlen(path), strlen(wanted));
    return g_str_equal(tail, wanted) && (tail == path || tail[-1] == '/');
}

bool module_is_named(const Module *module, const char *wanted)
{
    return *wanted && path_is_named(module->path, wanted);
}

static bool is_at(const Module *module, const char *path)
{
    g_autofree char *resolved = path ? realpath(path, NULL) : NULL;
    if (!resolved || g_str_equal(module->path, resolved))
        return resolved;
    g_autoptr(Image) image = image_open(resolved, NULL);
    if (!image || module->build_id.size)
        return image && build_id_equal(&image->build_id, &module->build_id);
    return module->image && module->image->status.st_ino == image->status.st_ino &&
           module->image->status.st_dev == image->status.st_dev;
}

bool module_matches(const Module *module, const char *wanted)
{
    enum {
        SHORTEST_ID = 8
    };
    /* A path that exists means that file, and no other whose path ends the same. */
    if (strchr(wanted, '/') && access(wanted, F_OK) == 0)
        return is_at(module, wanted);
    if (module_is_named(module, wanted))
        return true;
    g_autofree char *id = build_id_hex(&module->build_id),
                    *bracketed = g_strconcat("[", wanted, "]", NULL),
                    *directory = g_path_get_dirname(module->path),
                    *beside = g_build_filename(directory, wanted, NULL),
                    *command = g_find_program_in_path(wanted);
    const char *soname = module->image ? image_soname(module->image) : NULL;
    return g_str_equal(module->path, bracketed) || (soname && path_is_named(soname, wanted)) ||
           (id && strlen(wanted) >= SHORTEST_ID && g_str_has_prefix(id, wanted)) ||
           (module->image && path_is_named(module->image->path, wanted)) || is_at(module, wanted) ||
           is_at(module, beside) || is_at(module, command);
}

guint location_hash(gconstpointer location)
{
    return (guint)((const Location *)location)->address;
}

gboolean location_equal(gconstpointer left, gconstpointer right)
{
    const Location *a = left, *b = right;
    return a->module == b->module && a->address == b->address;
}
