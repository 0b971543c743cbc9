#include "core/profile/jit_map.h"

#include "core/base/files.h"
#include "core/base/text.h"

enum {
    MOST_BYTES = 1 << 30
};

char *jit_module_name(uint32_t pid)
{
    return g_strdup_printf("[anonymous %u]", pid);
}

static GArray *parse_lines(Module *module, char *text)
{
    GArray *symbols = array_new(Symbol);
    for (char *rest = text, *line; (line = text_next_line(&rest));) {
        char *after_start, *name;
        uint64_t start = g_ascii_strtoull(line, &after_start, 16),
                 end = start + g_ascii_strtoull(after_start, &name, 16);
        if (end > start && g_ascii_isspace(*name) && *g_strstrip(name))
            array_push(symbols, Symbol, start, end, g_string_chunk_insert(module->names, name),
                       .is_inferred = false);
    }
    return symbols;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(GPOINTER_TO_SIZE(a), GPOINTER_TO_SIZE(b));
}

/* Adds the parts of a symbol that none of `pieces`, which are keyed by their ends, covers. */
static void add_uncovered(GTree *pieces, Symbol symbol)
{
    while (symbol.start < symbol.end) {
        GTreeNode *node = g_tree_upper_bound(pieces, KEY(symbol.start));
        const Symbol *next = node ? g_tree_node_value(node) : NULL;
        Symbol piece = {symbol.start, next ? MIN(next->start, symbol.end) : symbol.end, symbol.name,
                        .is_inferred = false};
        if (piece.start < piece.end)
            g_tree_insert(pieces, KEY(piece.end), g_memdup2(&piece, sizeof(piece)));
        symbol.start = next ? next->end : symbol.end;
    }
}

/* Runtimes reuse memory and only ever append, so where lines overlap the later one holds. */
static void take_names(Module *module, char *text)
{
    g_autoptr(GArray) lines = text ? parse_lines(module, text) : NULL;
    if (!lines || !lines->len)
        return;
    g_autoptr(GTree) pieces = g_tree_new(by_address);
    for (unsigned i = lines->len; i-- > 0;)
        add_uncovered(pieces, *array_at(lines, Symbol, i));
    g_clear_pointer(&module->jit_symbols, g_array_unref);
    module->jit_symbols = array_new(Symbol);
    for (GTreeNode *node = g_tree_node_first(pieces); node; node = g_tree_node_next(node)) {
        g_autofree Symbol *piece = g_tree_node_value(node);
        g_array_append_vals(module->jit_symbols, piece, 1);
    }
}

void jit_map_read(Module *module, const RecordingHeader *header, uint32_t pid)
{
    g_autofree char *key = g_strdup_printf("%u", pid),
                    *path = g_strdup_printf("/tmp/perf-%u.map", pid);
    const char *kept = json_get_text(header->jit_maps, key);
    g_autofree char *text = kept ? g_strdup(kept) : file_read_text(path, MOST_BYTES);
    take_names(module, text);
}

void jit_map_keep(RecordingHeader *header, const Profile *profile, uint32_t pid, const char *path)
{
    g_autofree char *name = jit_module_name(pid), *key = g_strdup_printf("%u", pid);
    Module *module = g_hash_table_lookup(profile->module_by_identity, name);
    g_autofree char *text = module ? file_read_text(path, MOST_BYTES) : NULL;
    if (!text)
        return;
    take_names(module, text);
    g_autoptr(GString) kept = g_string_new(NULL);
    if (module->jit_symbols)
        array_each (Symbol, symbol, module->jit_symbols)
            if (array_count_up_to(module->sites, symbol->end - 1) >
                (symbol->start ? array_count_up_to(module->sites, symbol->start - 1) : 0))
                g_string_append_printf(kept, "%" PRIx64 " %" PRIx64 " %s\n", symbol->start,
                                       symbol->end - symbol->start, symbol->name);
    if (!kept->len)
        return;
    if (!header->jit_maps)
        header->jit_maps = json_object();
    json_object_set_new(header->jit_maps, key, json_text(kept->str));
}
