/* Demangling every symbol of a compiler takes longer than a report, so it is done by key. */
#include "core/profile/name_index.h"

#include "core/binary/names/namesakes.h"
#include "core/binary/names/short_name.h"

typedef struct NameIndex {
    guint *keys;        /* of each of the image's functions; NULL until needed */
    GHashTable *by_key; /* the Namesakes of each key that has been asked for */
    Namesakes *targets; /* NULL until needed */
} NameIndex;

static NameIndex *index_of(Module *module)
{
    if (!module->name_index) {
        module->name_index = g_new0(NameIndex, 1);
        module->name_index->by_key =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)namesakes_free);
    }
    return module->name_index;
}

void name_index_free(NameIndex *index)
{
    if (!index)
        return;
    g_free(index->keys);
    g_hash_table_unref(index->by_key);
    namesakes_free(index->targets);
    g_free(index);
}

static Namesakes *functions_with_key(Module *module, guint key)
{
    NameIndex *index = index_of(module);
    Namesakes *namesakes = g_hash_table_lookup(index->by_key, KEY(key));
    if (namesakes)
        return namesakes;
    const GArray *functions = image_functions(module->image);
    if (!index->keys) {
        index->keys = g_new(guint, functions->len);
        for (unsigned i = 0; i < functions->len; i++) {
            const Symbol *function = array_at(functions, Symbol, i);
            index->keys[i] = function->is_old ? 0 : namesake_key(function->name);
        }
    }
    namesakes = namesakes_new();
    for (unsigned i = 0; i < functions->len; i++)
        if (index->keys[i] == key)
            namesakes_add(namesakes, symbol_demangle(array_at(functions, Symbol, i)->name));
    g_hash_table_insert(index->by_key, KEY(key), namesakes);
    return namesakes;
}

const char *name_index_function(Module *module, const Symbol *function, const char *demangled)
{
    guint key = namesake_key(function->name);
    return module_keep(
        module, key ? namesakes_name(functions_with_key(module, key), demangled, function->start)
                    : symbol_shorten(demangled, SHORT_NAME_BYTES));
}

static Namesakes *plt_targets(Module *module)
{
    Namesakes *targets = namesakes_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    array_each (Stub, stub, stubs_plt(module->stubs))
        if (namesake_key(stub->target) && g_hash_table_add(seen, (char *)stub->target))
            namesakes_add(targets, symbol_demangle(stub->target));
    return targets;
}

const char *name_index_target(Module *module, const char *demangled)
{
    if (!module->stubs || !strchr(demangled, '('))
        return module_keep(module, symbol_shorten(demangled, SHORT_NAME_BYTES));
    NameIndex *index = index_of(module);
    if (!index->targets)
        index->targets = plt_targets(module);
    g_autofree char *target = symbol_linkage_name(demangled),
                    *name = namesakes_name(index->targets, target, 0);
    return module_keep(module, g_strconcat(name, demangled + strlen(target), NULL));
}
