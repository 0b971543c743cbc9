#include "core/profile/symbolize.h"

#include "core/base/text.h"
#include "core/binary/debug/source.h"
#include "core/binary/names/runtime_name.h"
#include "core/profile/name_index.h"

const char *symbolize_short_name(Module *module, const char *demangled)
{
    if (!demangled)
        return NULL;
    /*
     * Only a jitdump's names lose their source position. A perf map has no other line information.
     */
    g_autofree char *shorter = module_is_generated(module) ? runtime_name_shorten(demangled) : NULL;
    return name_index_target(module, shorter ? shorter : demangled);
}

static void name_function(Location location, SourceLocation *source)
{
    Module *module = location.module;
    const Symbol *function = module_function_at(module, location.address);
    if (function) {
        source->function_start = function->start;
        /* A runtime's own names are free text, in which '@' starts no version. */
        bool is_linked = module->kind == MODULE_FILE ||
                         (module->image && function->name && *function->name == '_');
        source->symbol =
            is_linked ? module_keep(module, symbol_demangle(function->name)) : function->name;
        source->linkage_name =
            is_linked ? module_keep(module, symbol_linkage_name(function->name)) : function->name;
        if (is_linked && source->symbol)
            source->name = name_index_function(module, function, source->symbol);
    } else if (module->stubs && stubs_in_plt(module->stubs, location.address)) {
        const Stub *stub = stubs_at(module->stubs, location.address);
        g_autofree char *readable = symbol_demangle(stub->target),
                        *linked = symbol_linkage_name(stub->target);
        source->function_start = stub->start;
        source->symbol = readable ? module_keep(module, g_strconcat(readable, "@plt", NULL)) : NULL;
        source->linkage_name =
            linked ? module_keep(module, g_strconcat(linked, "@plt", NULL)) : NULL;
    }
}

static char *name_by_address(Location location, uint64_t function_start)
{
    const char *file = text_basename(location.module->path), *suffix = strstr(file, ".so");
    if (location.address == NO_ADDRESS)
        return g_strdup(file);
    return g_strdup_printf("%.*s+0x%" PRIx64,
                           (int)(suffix ? (size_t)(suffix - file) : strlen(file)), file,
                           function_start ? function_start : location.address);
}

/* Names are slow to demangle and shorten, and callers often walk through one function. */
static void add_names(Location location, SourceLocation *source)
{
    Module *module = location.module;
    const Symbol *function = module_function_at(module, location.address);
    const SourceLocation *last = module->last_source;
    if (function && last && last->symbol && last->function_start == function->start) {
        source->function_start = last->function_start;
        source->symbol = last->symbol;
        source->linkage_name = last->linkage_name;
        source->name = last->name;
        return;
    }
    name_function(location, source);
    if (source->name)
        return;
    source->name = source->symbol
                       ? symbolize_short_name(module, source->symbol)
                       : module_keep(module, name_by_address(location, source->function_start));
}

FunctionNames symbolize_names(Location location)
{
    SourceLocation source = {0};
    add_names(location, &source);
    return (FunctionNames){source.name, source.symbol};
}

static SourceLocation *look_up(Location location)
{
    Module *module = location.module;
    bool has_source = module->image && location.address != NO_ADDRESS &&
                      !stubs_in_plt(module->stubs, location.address);
    g_autoptr(GArray) frames =
        has_source ? image_inlined_at(module->image, location.address) : array_new(SourcePosition);
    SourceLocation *source = g_malloc0(sizeof(*source) + frames->len * sizeof(InlinedFrame));
    array_each (SourcePosition, frame, frames)
        source->inlined[source->inlined_count++] =
            (InlinedFrame){module_keep(module, symbol_demangle(frame->function)),
                           module_keep(module, source_path(frame)), frame->line};
    if (has_source) {
        SourcePosition position = image_position_at(module->image, location.address);
        source->file = module_keep(module, source_path(&position));
        source->line = position.line;
    }
    add_names(location, source);
    return module->last_source = source;
}

const SourceLocation *symbolize(Location location)
{
    SourceLocation *source = g_hash_table_lookup(location.module->sources, KEY(location.address));
    if (!source)
        g_hash_table_insert(location.module->sources, KEY(location.address),
                            source = look_up(location));
    return source;
}

char *position_phrase(const char *file, int line)
{
    return file && line > 0 ? g_strdup_printf("%s:%d", text_basename(file), line) : g_strdup("-");
}

/* Matches the paths of Rust's and C++'s standard libraries, and of a compiler's intrinsics. */
static bool is_standard_library(const char *file)
{
    return file && g_regex_match_simple("/rust[^/]*/(\\w+/)?library/|/include/c\\+\\+/|"
                                        "/lib(64)?/(gcc|clang)/.*/include/",
                                        file, G_REGEX_RAW, 0);
}

InlinedFrame own_frame(const SourceLocation *source)
{
    InlinedFrame innermost = {source->inlined_count ? source->inlined[0].symbol : NULL,
                              source->file, source->line},
                 frame = innermost;
    for (unsigned i = 0; i < source->inlined_count && is_standard_library(frame.file); i++)
        frame = (InlinedFrame){i + 1 < source->inlined_count ? source->inlined[i + 1].symbol : NULL,
                               source->inlined[i].file, source->inlined[i].line};
    bool is_own = frame.file != source->file && frame.file && frame.line > 0 &&
                  !is_standard_library(frame.file);
    return is_own ? frame : innermost;
}

char *own_position_phrase(const SourceLocation *source)
{
    InlinedFrame frame = own_frame(source);
    return position_phrase(frame.file, frame.line);
}

char *site_phrase(Location location)
{
    const SourceLocation *source = symbolize(location);
    return source->line > 0 ? own_position_phrase(source)
                            : g_strdup_printf("0x%" PRIx64, location.address);
}

char *location_phrase(Location location)
{
    const SourceLocation *source = symbolize(location);
    InlinedFrame frame = own_frame(source);
    g_autofree char *position = position_phrase(frame.file, frame.line);
    if (location.address == NO_ADDRESS)
        return g_strdup(source->name);
    if (!frame.file || frame.line <= 0)
        return g_strdup_printf("%s at 0x%" PRIx64, source->name, location.address);
    if (frame.symbol)
        return g_strdup_printf("%s at %s (inlined %s)", source->name, position,
                               symbolize_short_name(location.module, frame.symbol));
    return g_strdup_printf("%s at %s", source->name, position);
}
