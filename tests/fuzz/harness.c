#include "tests/fuzz/harness.h"

#include "core/base/files.h"
#include "reports/formats.h"

#include <sys/mman.h>

/* GLib would stop with SIGTRAP, after which libFuzzer does not save the input. */
static void abort_on_complaint(const char *domain, GLogLevelFlags level, const char *message,
                               void *unused)
{
    fprintf(stderr, "%s\n", message);
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING))
        abort();
}

/* An input frees little, and faulting in a large quarantine would take half of the time. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=8:malloc_context_size=4:allocator_release_to_os_interval_ms=-1";
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    g_log_set_default_handler(abort_on_complaint, NULL);
    return 0;
}

const char *input_file(const uint8_t *bytes, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        g_snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    }
    if (ftruncate(fd, (off_t)size) != 0 || !file_write_at(fd, bytes, size, 0))
        g_error("cannot store the input");
    return path;
}

static void render(Renderer *renderer, const View *view)
{
    g_autoptr(GString) text = g_string_new(NULL);
    renderer(&(Page){.text = text}, view);
    if (!g_utf8_validate(text->str, (gssize)text->len, NULL) || strpbrk(text->str, "\033\a\b\r"))
        g_error("the output could steer a terminal");
}

void analyse_and_render(Profile *profile, const char *command, Scope scope)
{
    g_autoptr(GPtrArray) cpus = g_ptr_array_new();
    g_ptr_array_add(cpus, (void *)cpu_model_named("skylake", NULL));
    g_ptr_array_add(cpus, (void *)cpu_model_named("zen3", NULL));
    scope.cpus = cpus;
    scope.top = 2; /* each function that is shown gets planned, which is slow */
    profile_finish(profile);
    g_autoptr(Study) study = study_new(profile, &scope, NULL);
    g_autoptr(View) view = study ? view_new(study, &(ViewOptions){command}) : NULL;
    if (view) {
        render(report_text, view);
        render(report_json, view);
    }
}

enum {
    SAMPLES_PER_SEGMENT = 128
};

void pretend_to_record(Profile *profile, Module *module)
{
    Recording *recording = g_new(Recording, 1);
    *recording = (Recording){.path = g_strdup("made up"),
                             .header = header_new(),
                             .fd = -1,
                             .event_by_id = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(profile->recordings, recording);
    array_each (Segment, segment, module->image->segments)
        for (uint64_t offset = 0; segment->executable && offset < segment->file_size;
             offset += segment->file_size / SAMPLES_PER_SEGMENT + 1)
            module_site(module, segment->address + offset)->tally.samples++;
}

const char *copy_path(void)
{
    static char *path;
    if (!path)
        path = g_strdup_printf("%s/uopscope-fuzz-%d", g_get_tmp_dir(), getpid());
    return path;
}

void check_copy(bool written, const GError *refusal)
{
    if (written == (refusal != NULL))
        g_error("a refusal must come with its reason, and only a refusal");
    g_autoptr(GError) error = NULL;
    if (written)
        image_free(image_open(copy_path(), &error));
    unlink(copy_path());
    if (error)
        g_error("%s", error->message);
}
