#include "core/jobs/fix/ways.h"

#include "core/base/text.h"

static bool is_in_go(const Cure *cure)
{
    return module_is_go(cure->location.module) || text_matches("\\.go$", cure->source.file) ||
           text_matches("Go cmd/compile", cure->source.producer);
}

/* With gcc's -flto the producer is the same for every language. */
static bool is_in_c_family(const Cure *cure)
{
    return cure->source.file &&
           (text_matches("^GNU (C|Objective)|clang", cure->source.producer) ||
            (text_matches("^GNU GIMPLE", cure->source.producer) &&
             !text_matches("(?i)\\.(f|for|f\\d\\d|ad[bs]|d|go|mod)$", cure->source.file)));
}

bool cure_has_placeable_source(const Cure *cure)
{
    return cure_is_in_assembly(cure) ||
           (!is_in_go(cure) && (cure_is_in_rust(cure) || is_in_c_family(cure)));
}

/* A flag is named only if it gives this very layout. */
static char *way_without_source(const Cure *cure)
{
    g_autofree char *pads =
        cure->pads->len
            ? g_strdup_printf(", with nops in %u place%s", cure->pads->len, plural(cure->pads->len))
            : g_strdup("");
    if (is_in_go(cure))
        return g_strdup_printf(
            "Go has no way to place one function. Its entry belongs at %u modulo 64%s, which %s",
            cure->offset, pads,
            cure->offset || cure->pads->len
                ? "no flag gives. A loop in Go's assembly can be placed with PCALIGN"
                : "-ldflags=-funcalign=64 (Go 1.25 and later) gives to all; time the result");
    g_autofree char *offset = cure->offset ? g_strdup_printf(" -fpatchable-function-entry=%u,%u",
                                                             cure->offset, cure->offset)
                                           : g_strdup("");
    g_autofree char *flags =
        cure->source.reproducible
            ? g_strdup_printf(
                  "in C or C++ -falign-functions=64%s gives to all the functions of a file", offset)
            : g_strdup("no compiler's flag gives");
    return g_strdup_printf("%s. Its entry belongs at %u modulo 64%s, which %s. 'uopscope apply' "
                           "writes a copy with no rebuild",
                           cure->source.file ? "its source is not C, C++, Rust or assembly"
                                             : "no debug information says where its source is",
                           cure->offset, pads, flags);
}

char *way_without_patch(const Cure *cure)
{
    if (cure->kind == CURE_LAYOUT && !module_is_go(cure->location.module))
        return g_strdup("reordering needs no patch. Any one of these adds it to a build, with "
                        "COMMAND a run that is like the real work");
    if (!cure_moves_code(cure)) {
        char *clause = g_strjoin(" ", cure->how, cure->risk, NULL);
        clause[0] = g_ascii_tolower(clause[0]);
        clause[strlen(clause) - 1] = '\0';
        return clause;
    }
    if (cure->kind == CURE_PLT_BYPASS)
        return g_strdup("compile it with -fno-plt (Rust already does), or declare the functions "
                        "that it calls __attribute__((noplt))");
    if (text_matches("\\.cold\\b", cure->source.linkage_name))
        return g_strdup("the compiler took this part of a function to be cold, and nothing in the "
                        "source places it. Build with a profile, or mend the hint that misled it");
    if (!cure_has_placeable_source(cure))
        return way_without_source(cure);
    if (cure->source.reproducible || cure_is_in_assembly(cure))
        return NULL;
    return g_strdup_printf(
        "a compiler cannot reproduce its layout (entry at %u modulo 64, nops in %u "
        "place%s): its own alignment absorbs such shifts. Keep the copy "
        "from 'uopscope apply', or move the loop to assembly",
        cure->offset, cure->pads->len, plural(cure->pads->len));
}

/* A linker orders only functions, which won LLVM a quarter of what ordering its blocks too did. */
GPtrArray *ways_to_lay_out(const Cure *cure, const char *trial_path)
{
    static const char *const ways[] = {
        "after linking: uopscope record --count -- COMMAND && uopscope apply -i uopscope.data -o "
        "NEW FILE",
        "PGO: build with -fprofile-generate, run COMMAND, and build with -fprofile-use",
        "BOLT: link with -Wl,--emit-relocs; uopscope record --count -- COMMAND && uopscope export "
        "--to bolt --module NAME -o bolt.fdata && llvm-bolt FILE -data=bolt.fdata -o NEW "
        "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold",
        "functions only, for a part of the gain: uopscope record --count -- COMMAND && uopscope "
        "export --to order --module NAME -o link.order; "
        "build with -ffunction-sections -fuse-ld=lld -Wl,--symbol-ordering-file=link.order",
    };
    const char *name = text_basename(cure->source.module);
    g_autofree char *copy = g_strconcat(name, ".new", NULL);
    GPtrArray *commands = g_ptr_array_new_with_free_func(g_free);
    if (trial_path) {
        g_autofree char *words = text_shell_words((char *const *)(const char *[]){
            "uopscope", "apply", "--trial", trial_path, "-o", copy, cure->source.module, NULL});
        g_ptr_array_add(commands,
                        g_strconcat("for this very build, as it was timed: ", words, NULL));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_auto(GStrv) words = g_strsplit(ways[i], " ", -1);
        for (char **word = words; *word; word++) {
            const char *value = g_str_equal(*word, "FILE")   ? cure->source.module
                                : g_str_equal(*word, "NEW")  ? copy
                                : g_str_equal(*word, "NAME") ? name
                                                             : NULL;
            if (value) {
                g_free(*word);
                *word = text_shell_words((char *const *)(const char *[]){value, NULL});
            }
        }
        g_ptr_array_add(commands, g_strjoinv(" ", words));
    }
    return commands;
}
