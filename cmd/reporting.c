#include "cmd/reporting.h"

#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/objects.h"
#include "probes/host/calibration.h"
#include "probes/host/descriptors.h"
#include "probes/host/host.h"

#include <sys/auxv.h>

enum {
    DEFAULT_ROWS = 10,
    SARIF_ROWS = 5000,  /* as many as GitHub shows; a finding that is left out counts as fixed */
    MOST_PAGE_ROWS = 60 /* with the limits on listings, this keeps a page small */
};

void reporting_init(Reporting *reporting, const Command *command)
{
    *reporting = (Reporting){
        .options =
            {
                {"cpu", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reporting->cpu_names,
                 "Advise for these CPUs, such as skylake,zen3", "MODEL,..."},
                {"symbol", 0, 0, G_OPTION_ARG_FILENAME, &reporting->symbol,
                 "Only this function, by name or 0x address", "NAME"},
                {"module", 0, 0, G_OPTION_ARG_FILENAME, &reporting->module,
                 "Only this executable or library", "NAME"},
                {"top", 0, 0, G_OPTION_ARG_FILENAME, &reporting->top,
                 "Show every table, with this many rows (default: a summary, or 10)", "N"},
                {"all", 0, 0, G_OPTION_ARG_NONE, &reporting->all,
                 "Show every table and row, however cold", NULL},
                {"binary-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reporting->binary_directories,
                 "Also look for the recorded binaries here", "DIR"},
                {"debuginfod", 0, 0, G_OPTION_ARG_NONE, &reporting->debuginfod,
                 "Download debug files from DEBUGINFOD_URLS", NULL},
            },
        .input_options = {{"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &reporting->inputs,
                           "Read this recording; - is standard input", "FILE"}},
        .scope = {.cpus = g_ptr_array_new()},
        .view = {.command = command->name},
        .profile = profile_new(),
    };
    output_init(&reporting->output);
}

void reporting_clear(Reporting *reporting)
{
    g_strfreev(reporting->inputs);
    g_strfreev(reporting->binary_directories);
    g_strfreev(reporting->cpu_names);
    g_free(reporting->symbol);
    g_free(reporting->module);
    g_free(reporting->top);
    output_clear(&reporting->output);
    g_ptr_array_unref(reporting->scope.cpus);
    profile_free(reporting->profile);
    calibration_free(reporting->calibration);
}

static bool parse_cpus(char **lists, GPtrArray *cpus, GError **error)
{
    for (; lists && *lists; lists++) {
        g_auto(GStrv) names = g_strsplit(**lists ? *lists : " ", ",", -1);
        for (char **name = names; *name; name++) {
            const CpuModel *cpu = cpu_model_named(g_strstrip(*name), error);
            if (!cpu)
                return false;
            if (!g_ptr_array_find(cpus, cpu, NULL))
                g_ptr_array_add(cpus, (void *)cpu);
        }
    }
    return true;
}

bool reporting_check(Reporting *reporting, ResultKind kind, FILE *stream, GError **error)
{
    Scope *scope = &reporting->scope;
    double top = reporting->all ? UINT_MAX : DEFAULT_ROWS;
    if (!command_number("--top", reporting->top, 1, 1e9, &top, error) ||
        !parse_cpus(reporting->cpu_names, scope->cpus, error))
        return false;
    for (char **directory = reporting->binary_directories; directory && *directory; directory++)
        if (!g_file_test(*directory, G_FILE_TEST_IS_DIR))
            return fail(error, "--binary-dir needs a directory, and %s is none", *directory);
    scope->top = (unsigned)top;
    scope->all = reporting->all;
    scope->symbol = reporting->symbol;
    scope->module = reporting->module;
    if (reporting->debuginfod && !getauxval(AT_BASE))
        return fail(error, "a static build cannot load the client that --debuginfod needs; fetch "
                           "the debug file with debuginfod-find, and put it beside the binary");
    image_allow_debuginfod(reporting->debuginfod);
    if (!destination_spare_each(reporting->inputs, error) ||
        !output_check(&reporting->output, kind, stream, error))
        return false;
    if (!reporting->top && g_str_equal(reporting->output.format->name, "sarif"))
        scope->top = MAX(scope->top, SARIF_ROWS);
    reporting->view.is_summary = !reporting->top && !scope_is_focused(scope) &&
                                 g_str_equal(reporting->output.format->name, "text");
    if (kind == RESULT_REPORT && g_str_equal(reporting->output.format->name, "html")) {
        reporting->view.listings = LISTING_HOT_PARTS;
        scope->top = MIN(scope->top, MOST_PAGE_ROWS);
    }
    return true;
}

static double age_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0
               ? -((double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9)
               : INFINITY;
}

bool reporting_default_input(Reporting *reporting, GError **error)
{
    if (reporting->inputs)
        return true;
    const char *path =
        age_of("perf.data") < age_of("uopscope.data") ? "perf.data" : "uopscope.data";
    if (isinf(age_of(path)))
        return fail(error, "there is no uopscope.data or perf.data here; make one with 'uopscope "
                           "record -- COMMAND', or name one with -i");
    command_note("reading %s", path);
    reporting->inputs = g_strsplit(path, "\n", 1);
    return destination_spare(path, error);
}

/* The recording's own comes first: it is of the very machine that ran the code. */
static Calibration *find_calibration(const RecordingHeader *header, const char *cpu_id)
{
    Calibration *carried = header ? calibration_from_json(header->calibration, cpu_id) : NULL;
    json_auto_t *stored = carried ? NULL : host_calibration(cpu_id);
    return carried ? carried : calibration_from_json(stored, cpu_id);
}

void reporting_default_cpu(Reporting *reporting)
{
    if (reporting->scope.cpus->len)
        return;
    const Profile *profile = reporting->profile;
    const RecordingHeader *header =
        profile->cpu ? ((Recording *)profile->recordings->pdata[0])->header : NULL;
    g_autofree char *id = header ? g_strdup(header->cpu_id) : host_cpu_id();
    reporting->calibration = find_calibration(header, id);
    g_ptr_array_add(reporting->scope.cpus, reporting->calibration
                                               ? &reporting->calibration->model
                                               : (void *)cpu_model_for(cpu_id_parse(id)));
    if (!header && profile->total.samples)
        warn(reporting->profile->warnings, "no-cpu-id",
             "The recording does not say which CPU it ran on, so the advice is for this machine's "
             "(%s); --cpu names the right one.",
             cpu_model_for(cpu_id_parse(id))->name);
}

bool reporting_load(Reporting *reporting, const char *binary, GError **error)
{
    Profile *profile = reporting->profile;
    Scope *scope = &reporting->scope;
    descriptors_raise_limit(); /* libdw keeps each separate debug file open */
    g_autoptr(Image) image = !binary ? NULL
                             : reporting->takes_objects && !reporting->inputs
                                 ? image_open_any(binary, error)
                                 : image_open(binary, error);
    if (binary && !image)
        return false;
    BinarySearch search = {reporting->binary_directories, binary, NULL, reporting->needs_proof,
                           .reads_ahead = !binary && !scope->module && !scope->symbol};
    if (image && !reporting->inputs)
        image_read_dwarf_ahead(image);
    for (char **input = reporting->inputs; input && *input; input++)
        if (!profile_read(profile, *input, &search, error))
            return false;
    if (image)
        scope->binary = profile_add_image(profile, g_steal_pointer(&image));
    profile_finish(profile);
    if (scope->binary && reporting->inputs && !scope->binary->samples &&
        !scope->binary->runs->len && !reporting->takes_idle_binary)
        return fail(
            error,
            "the recording has no samples in this build of %s; record it again, or leave out -i",
            binary);
    reporting_default_cpu(reporting);
    return destination_spare_mapped(profile, error);
}

int reporting_finish(Reporting *reporting, ResultKind kind, GError **error)
{
    reporting->scope.is_brief = g_str_equal(reporting->output.format->name, "text");
    g_autoptr(Study) study = study_new(reporting->profile, &reporting->scope, error);
    if (study && study->check.failed) /* a log of CI must show all that failed */
        reporting->view.is_summary = false;
    g_autoptr(View) view = study ? view_new(study, &reporting->view) : NULL;
    if (!view || !output_write(&reporting->output, kind, view, error))
        return STATUS_FAILED;
    if (g_str_equal(reporting->output.format->name, "csv")) /* a table has no place for them */
        pointers_each (Warning, warning, view->warnings)
            command_note("%s", warning->message);
    return study->check.failed ? STATUS_CHECK_FAILED : STATUS_DONE;
}
