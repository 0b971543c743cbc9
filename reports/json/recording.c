#include "reports/json/report.h"

static json_t *event_json(const RecordedEvent *event)
{
    bool counted = event->samples || event->count > 0;
    return json_pack(
        "{so ss ss so so sI so so sb}", "name", json_text(event->name), "role",
        event_role_name(event->role), "cpu", event->cpu->name, "config",
        json_address(event->attr.type == PERF_TYPE_BREAKPOINT ? 0 : event->attr.config), "config1",
        json_address(event->attr.type == PERF_TYPE_BREAKPOINT ? 0 : event->attr.config1), "samples",
        (json_int_t)event->samples, "count", json_count(counted ? event->count : NAN), "running",
        json_figure(event->running), "counted", counted);
}

static json_t *target_json(const RecordingHeader *header)
{
    return json_pack(
        "{so so so}", "description", json_text(header->target), "exit_status",
        json_count(header->exit_status < 0 || header->signal ? NAN : (double)header->exit_status),
        "signal", json_count(header->signal ? (double)header->signal : NAN));
}

static void add_once(json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (g_str_equal(json_string_value(json_array_get(list, i)), name))
            return;
    json_array_append_new(list, json_string(name));
}

json_t *recording_json(const Profile *profile)
{
    if (!profile->recordings->len)
        return json_null();
    json_t *files = json_array(), *cpus = json_array(), *events = json_array();
    RecordingTotals sum = {0};
    double seconds = 0;
    bool cut_short = false;
    pointers_each (Recording, recording, profile->recordings) {
        json_array_append_new(files, json_text(recording->path));
        pointers_each (RecordedEvent, event, recording->header->events) {
            json_array_append_new(events, event_json(event));
            add_once(cpus, event->cpu->name);
        }
        sum.samples += recording->totals.samples;
        sum.lost += recording->totals.lost;
        sum.throttles += recording->totals.throttles;
        sum.branch_entries += recording->totals.branch_entries;
        sum.mispredicted_entries += recording->totals.mispredicted_entries;
        seconds += recording_seconds(recording);
        cut_short |= recording->cut_short;
    }
    const RecordingHeader *first = ((Recording *)profile->recordings->pdata[0])->header;
    return json_pack("{so so so so so so sI sI sI sI sI sI sb}", "files", files, "cpus", cpus,
                     "cpu_id", json_text(first->cpu_id), "events", events, "target",
                     target_json(first), "seconds", json_figure(seconds), "samples",
                     (json_int_t)sum.samples, "time_samples", (json_int_t)profile->total.samples,
                     "lost", (json_int_t)sum.lost, "throttles", (json_int_t)sum.throttles,
                     "branch_entries", (json_int_t)sum.branch_entries, "mispredicted_entries",
                     (json_int_t)sum.mispredicted_entries, "cut_short", cut_short);
}

json_t *modules_json(const Profile *profile)
{
    json_t *list = json_array();
    pointers_each (Module, module, profile->modules) {
        if (module->kind == MODULE_UNMAPPED && !module->samples)
            continue;
        g_autofree char *id = build_id_hex(&module->build_id);
        const char *addresses = module->kind != MODULE_FILE ? "run-time"
                                : module->image             ? "elf"
                                                            : "file-offset";
        json_array_append_new(list,
                              json_pack("{so so so so sb ss}", "path", json_text(module->path),
                                        "name", json_text(module->name), "build_id", json_text(id),
                                        "share", json_figure(profile_share(profile, module->time)),
                                        "found", module->image != NULL, "addresses", addresses));
    }
    return list;
}
