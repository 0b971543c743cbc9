#include "cmd/output.h"
#include "cmd/timing.h"
#include "core/jobs/compare/comparison.h"

#include <math.h>

/* A gate that could not look must not pass. `most_loss` is NAN without --rule-out. */
static int check_gate(const Comparison *result, double most_loss, GError **error)
{
    const Gate *gate = &result->gate;
    const char *subject = result->placement_count ? "B's code" : "B",
               *in = gate->benchmark ? " in " : "", *name = gate->benchmark ? gate->benchmark : "";
    g_autofree char *size =
        isnan(gate->most_loss) ? g_strdup("any size")
                               : g_strdup_printf("up to %.1f%%", ceil(1000 * gate->most_loss) / 10);
    if (gate->is_regression) {
        command_note("--check failed: %s is slower%s%s", subject, in, name);
        return STATUS_CHECK_FAILED;
    }
    if (gate->why_unjudged) {
        (void)fail(error, "--check cannot judge: %s", gate->why_unjudged);
        return STATUS_FAILED;
    }
    if (!isnan(most_loss) && !(gate->most_loss <= most_loss)) {
        command_note("--check failed: a regression of %s%s%s was not ruled out", size, in, name);
        return STATUS_CHECK_FAILED;
    }
    if (gate->is_decided)
        command_note("--check passed: %s is not slower by more than the threshold", subject);
    else
        command_note("--check passed undecided: a regression of %s%s%s was not ruled out%s", size,
                     in, name, isnan(most_loss) ? "; --rule-out fails on that" : "");
    return STATUS_DONE;
}

static int compare_main(const Command *command, char **argv, GError **error)
{
    gboolean layouts = FALSE, check = FALSE;
    g_autofree char *rule_out = NULL;
    double percent = NAN;
    g_auto(Output) output;
    g_auto(Timing) timing;
    output_init(&output);
    timing_init(&timing);
    const GOptionEntry options[] = {
        {"layouts", 0, 0, G_OPTION_ARG_NONE, &layouts,
         "Split the difference into code and layout, by varying hot code's alignment", NULL},
        {"check", 0, 0, G_OPTION_ARG_NONE, &check,
         "Exit 1 if B is slower; with --layouts, if its code is", NULL},
        {"rule-out", 0, 0, G_OPTION_ARG_FILENAME, &rule_out,
         "As --check, and also exit 1 unless a regression this large is ruled out", "PERCENT"},
        {0},
    };
    const GOptionEntry *tables[] = {options, timing.options, timing.pair_options, output.options,
                                    NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    unsigned count = words ? g_strv_length(words) : 0;
    if (words && count != 2 && !(count == 1 && timing.servers && timing.servers[1]))
        (void)fail(error,
                   "name two commands, each in quotes: uopscope compare './old 9' './new 9'");
    g_auto(GStrv) first = words && !*error ? timing_split("A", words[0], error) : NULL;
    g_auto(GStrv) second = first ? timing_split("B", words[count - 1], error) : NULL;
    if (!second || !command_number("--rule-out", rule_out, 0, 1000, &percent, error) ||
        !output_check(&output, RESULT_COMPARISON, stdout, error) || !timing_start(&timing, error))
        return STATUS_FAILED;

    Program programs[2] = {{first, NULL, timing.server_words[0]},
                           {second, NULL, timing.server_words[1]}};
    g_autoptr(Comparison) result = comparison_run(timing.bench, programs, layouts, error);
    timing_stop();
    if (!result || !output_write(&output, RESULT_COMPARISON, result, error))
        return STATUS_FAILED;
    return check || rule_out ? check_gate(result, percent / 100, error) : STATUS_DONE;
}

const Command compare_command = {
    "compare",
    "'COMMAND A' 'COMMAND B'",
    "Time two commands, and tell a change of code from the luck of layout",
    "  uopscope compare './old input' './new input'\n"
    "  uopscope compare --layouts --budget 60 ./old ./new\n"
    "  uopscope compare --check --benchmark parse old/bench new/bench\n"
    "  uopscope compare --server old/server --server new/server --ready ./ping ./load\n",
    compare_main,
};
