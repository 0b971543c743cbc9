/*
 * A suspect has a loop in its source, and none that does work in its instructions. The search
 * starts at main, and follows calls, addresses that are taken, the first 16 words of tables, and
 * the benchmarks of harnesses.
 */
#include "core/study/idle/suspects.h"

#include "core/binary/debug/source.h"
#include "core/profile/symbolize.h"

enum {
    MOST_SUSPECTS = 3,
    MOST_TABLE_SLOTS = 16,
    MOST_VISITED = 200
};

/*
 * The line of the first loop in the braces that open at or after a line; 0 if there is none, and -1
 * if the file cannot be read. Comments and strings are matched so that they are skipped.
 */
static int first_loop_line(const char *path, int line)
{
    g_autofree char *text = NULL;
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return -1;
    const char *start = text;
    for (int skipped = 1; skipped < line && strchr(start, '\n'); skipped++)
        start = strchr(start, '\n') + 1;
    g_autoptr(GRegex) token =
        g_regex_new("//[^\\n]*|/\\*.*?\\*/|\"(?:[^\"\\\\]|\\\\.)*+\"|'.'|[{}]|"
                    "(\\b(?:for|while|loop)\\b|\\.(?:sum|fold|for_each)\\b)",
                    G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int depth = 0, at = 0;
    for (g_regex_match(token, start, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &at, NULL);
        if (depth > 0 && g_match_info_get_match_count(match) > 1) {
            while (at-- > 0)
                line += start[at] == '\n';
            return line;
        }
        depth += (start[at] == '{') - (start[at] == '}');
        if (start[at] == '}' && depth <= 0)
            break;
    }
    return 0;
}

static Suspect examine(Module *module, const Code *code, bool *has_source)
{
    Location start = {module,
                      code_insn(code, code->loops->len ? code_loop(code, 0)->first : 0)->address};
    Suspect suspect = {start, symbolize(start)->file, symbolize(start)->line,
                       code,  loop_fate_of(code),     false};
    SourcePosition definition = image_definition_at(module->image, code->start);
    g_autofree char *path = source_path(&definition);
    int line = first_loop_line(path, definition.line);
    *has_source = line >= 0;
    suspect.has_source_loop = line > 0;
    if (path && !code->loops->len) {
        suspect.file = module_keep(module, g_steal_pointer(&path));
        suspect.line = line > 0 ? line : definition.line;
    }
    return suspect;
}

Suspect suspect_of(Module *module, const Code *code)
{
    bool has_source;
    return examine(module, code, &has_source);
}

/* Rust's main is CRATE::main; the plain one only starts its runtime. */
static const Code *find_main(Module *module)
{
    const Symbol *found = NULL;
    array_each (Symbol, function, image_functions(module->image)) {
        if (!function->name || !strstr(function->name, "main"))
            continue;
        g_autofree char *name = symbol_demangle(function->name);
        if (g_str_has_suffix(name, "::main") || (!found && g_str_equal(name, "main")))
            found = function;
    }
    return found ? module_code_at(module, found->start) : NULL;
}

static void visit(Module *module, uint64_t target, bool must_be_entry, GPtrArray *visited)
{
    const Code *code = target ? module_code_at(module, target) : NULL;
    if (code && (!must_be_entry || code->start == target) && visited->len < MOST_VISITED &&
        !g_ptr_array_find(visited, code, NULL))
        g_ptr_array_add(visited, (void *)code);
}

/* A harness gets its benchmarks as pointers: taken in code, or kept in a table that code names. */
static void add_callees(Module *module, const Code *code, GPtrArray *visited)
{
    array_each (Insn, insn, code->insns) {
        bool is_direct = insn->kind == INSN_CALL || insn->kind == INSN_JUMP;
        uint64_t address = insn->target;
        visit(module, address, !is_direct, visited);
        for (unsigned slot = 0; !is_direct && address && slot < MOST_TABLE_SLOTS; slot++)
            visit(module, image_pointer_at(module->image, address + 8 * (uint64_t)slot), true,
                  visited);
    }
}

/* Google Benchmark's are registered before main runs. */
static void add_benchmarks(Module *module, GPtrArray *visited)
{
    array_each (Symbol, function, image_functions(module->image))
        if (is_benchmark_name(function->name))
            visit(module, function->start, true, visited);
}

bool is_benchmark_name(const char *name)
{
    return name &&
           (strstr(name, "RN9benchmark5StateE") || strstr(name, ".Benchmark") ||
            (strstr(name, "criterion") && strstr(name, "Bencher") && strstr(name, "iter"))) &&
           !g_str_has_prefix(name, "_ZN9benchmark") && !g_str_has_prefix(name, "testing.");
}

static int likeliest_first(const void *left, const void *right)
{
    const Suspect *a = left, *b = right;
    return a->has_source_loop != b->has_source_loop
               ? COMPARE(b->has_source_loop, a->has_source_loop)
               : COMPARE(a->fate == FATE_NO_LOOP, b->fate == FATE_NO_LOOP);
}

void suspects_from_main(Module *module, GArray *suspects)
{
    const Code *entry = find_main(module);
    if (!entry)
        return;
    g_autoptr(GPtrArray) visited = g_ptr_array_new();
    g_ptr_array_add(visited, (void *)entry);
    add_benchmarks(module, visited);
    add_callees(module, entry, visited);
    for (unsigned i = 0, called_by_main = visited->len; i < visited->len; i++) {
        const Code *code = visited->pdata[i];
        add_callees(module, code, visited);
        if (loop_fate_of(code) == FATE_LOOP)
            continue;
        bool has_source;
        Suspect suspect = examine(module, code, &has_source);
        /*
         * Without source, any small function looks optimised away, so only main's direct callees
         * count.
         */
        if (suspect.has_source_loop ||
            (!has_source && i < called_by_main && suspect.fate != FATE_NO_LOOP))
            g_array_append_val(suspects, suspect);
    }
    g_array_sort(suspects, likeliest_first);
    g_array_set_size(suspects, MIN(suspects->len, MOST_SUSPECTS));
    if (!suspects->len && !entry->loops->len) /* the work may have been inlined into it */
        g_array_append_vals(suspects, (Suspect[]){suspect_of(module, entry)}, 1);
}
