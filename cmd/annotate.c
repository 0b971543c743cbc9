#include "cmd/reporting.h"

static bool prepare(Reporting *reporting, char **words, const char *binary, GError **error)
{
    if (g_strv_length(words) != (reporting->symbol ? 0 : 1))
        return fail(
            error,
            "name one function, or an address such as 0x1250; see 'uopscope annotate --help'");
    if (*words)
        reporting->symbol = g_strdup(*words);
    reporting->all = true;
    reporting->view.listings = LISTING_FUNCTIONS;
    reporting->scope.has_no_profile = binary && !reporting->inputs;
    return reporting_check(reporting, RESULT_ANNOTATION, stdout, error) &&
           (binary || reporting_default_input(reporting, error)) &&
           reporting_load(reporting, binary, error);
}

static int annotate_main(const Command *command, char **argv, GError **error)
{
    g_autofree char *binary = NULL;
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry options[] = {{"binary", 0, 0, G_OPTION_ARG_FILENAME, &binary,
                                     "Read the function from this file", "FILE"},
                                    {0}};
    const GOptionEntry *tables[] = {reporting.input_options, options, reporting.options,
                                    reporting.output.options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    if (!words || !prepare(&reporting, words, binary, error))
        return STATUS_FAILED;
    return reporting_finish(&reporting, RESULT_ANNOTATION, error);
}

const Command annotate_command = {
    "annotate",
    "SYMBOL|ADDRESS",
    "Disassemble a function, with its 32-byte windows and suggested nops",
    "  uopscope annotate decode\n"
    "  uopscope annotate --binary ./libcodec.so --cpu skylake 0x1250\n",
    annotate_main,
};
