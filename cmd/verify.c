#include "core/verify/verify.h"
#include "cmd/command.h"
#include "core/base/text.h"
#include "core/binary/elf/origins.h"

static void print_provenance(const Image *copy)
{
    Cursor lines = image_provenance(copy);
    cursor_string(&lines);
    BuildId original = image_original_build_id(copy);
    g_autofree char *hex = build_id_hex(&original);
    if (!cursor_left(&lines) && hex)
        printf("  original: build-id %s\n", hex);
    while (cursor_left(&lines)) {
        g_autofree char *line = text_printable(cursor_string(&lines));
        printf("  %s\n", line);
    }
}

/* Refuses to verify the copy, but still prints what it was made from. */
static int refuse(const Image *copy)
{
    Cursor provenance = image_provenance(copy);
    g_autofree char *line = g_strdup_printf("%s was made by %s.", copy->path,
                                            cursor_string(&provenance)),
                    *printable = text_printable(line);
    if (!provenance.failed) {
        puts(printable);
        print_provenance(copy);
    }
    return STATUS_CHECK_FAILED;
}

static void print_summary(const Image *original, const Image *copy, const Verified *verified)
{
    Cursor provenance = image_provenance(copy);
    const char *maker = cursor_string(&provenance);
    g_autofree char *headline =
                        g_strdup_printf("%s is a faithful copy of %s, made by %s.", copy->path,
                                        original->path, *maker ? maker : "uopscope"),
                    *printable = text_printable(headline);
    const struct {
        const char *what;
        uint64_t count;
    } rows[] = {{"moved instructions", verified->instructions},
                {"jump tables of its own", verified->tables},
                {"functions with new addresses", verified->pointers},
                {"jumps from old code to new", verified->crossings},
                {"new unwind entries", verified->frames}};
    puts(printable);
    print_provenance(copy);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        printf("  %-30s %" PRIu64 "\n", rows[i].what, rows[i].count);
    if (verified->binds_own_calls)
        puts("It calls its own functions directly, so another module cannot interpose them.");
}

static int verify_main(const Command *command, char **argv, GError **error)
{
    g_auto(GStrv) words =
        command_parse(command, argv, (const GOptionEntry *[]){NULL}, false, error);
    if (words && g_strv_length(words) != 2)
        (void)fail(error, "name the original and its copy; see 'uopscope verify --help'");
    g_autoptr(Image) original = !words || *error ? NULL : image_open(words[0], error),
                     copy = original ? image_open(words[1], error) : NULL;
    if (!copy)
        return STATUS_FAILED;
    if (!cursor_left(&copy->origins)) {
        (void)fail(error, "%s cannot be checked: %s", words[1],
                   cursor_left(&original->origins)
                       ? "it is not the copy; name the original first"
                       : "it has no section " ORIGINS_SECTION
                         ", so uopscope did not make it, or llvm-strip has removed that");
        return refuse(copy);
    }
    if (image_section(copy, COUNTERS_SECTION, &(GElf_Shdr){0})) {
        (void)fail(error, "%s cannot be checked: it is a counting copy, which has added code",
                   words[1]);
        return refuse(copy);
    }
    Verified verified;
    if (!verify_copy(original, copy, &verified, error)) {
        g_prefix_error(error, "%s is not a faithful copy of %s: ", words[1], words[0]);
        return refuse(copy);
    }
    print_summary(original, copy, &verified);
    return STATUS_DONE;
}

const Command verify_command = {
    "verify",
    "ORIGINAL COPY",
    "Check a rewritten copy against its original, with no run",
    "  uopscope verify ./server server.fast\n",
    verify_main,
};
