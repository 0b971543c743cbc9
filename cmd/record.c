#include "cmd/target.h"

static int record_main(const Command *command, char **argv, GError **error)
{
    g_autoptr(Target) target = target_new();
    const GOptionEntry *const tables[] = {target->entries, target->hook_entries, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, true, error);
    int status;
    if (!words || !target_check(target, words, error) ||
        !target_record(target, command, true, &status, error))
        return target_failure_status(target, argv, *error);
    return status;
}

const Command record_command = {
    .name = "record",
    .arguments = "-- COMMAND... | -p PID,... | -t TID,...",
    .summary = "Record a command or a running process, to report on later",
    .examples = "  uopscope record -- ./bench --fast\n"
                "  uopscope record -o server.data -p 1234 --duration 10\n"
                "  uopscope record --delay 2 --branches off -- ./bench\n",
    .main = record_main,
};
