#include "core/recording/features.h"

static int get_int(const json_t *notes, const char *key, int otherwise)
{
    const json_t *value = json_object_get(notes, key);
    return json_is_integer(value) ? (int)json_integer_value(value) : otherwise;
}

void notes_decode(Cursor *section, RecordingHeader *header)
{
    json_auto_t *notes = json_loadb((const char *)section->at, cursor_left(section), 0, NULL);
    if (!json_is_object(notes)) {
        section->failed = true;
        return;
    }
    header->format = get_int(notes, "format", 0);
    header->finished = json_is_true(json_object_get(notes, "finished"));
    header->exit_status = get_int(notes, "exit_status", -1);
    header->signal = get_int(notes, "signal", 0);
    header->started = json_get_figure(notes, "started");
    header->seconds = json_get_figure(notes, "seconds");
    header->user_seconds = json_get_figure(notes, "user_seconds");
    header->kernel_seconds = json_get_figure(notes, "kernel_seconds");
    header->overhead_seconds = json_get_figure(notes, "overhead_seconds");
    header->queued_seconds = fmax(json_get_figure(notes, "queued_seconds"), 0);
    header->gigahertz = json_get_figure(notes, "gigahertz");
    json_decref(header->calibration);
    header->calibration = json_incref(json_object_get(notes, "calibration"));
    json_decref(header->jit_maps);
    header->jit_maps = json_incref(json_object_get(notes, "jit_maps"));
    json_decref(header->jit_dumps);
    header->jit_dumps = json_incref(json_object_get(notes, "jit_dumps"));
    json_decref(header->sweeps);
    header->sweeps = json_incref(json_object_get(notes, "sweeps"));
    g_free(header->target);
    header->target = g_strdup(json_get_text(notes, "target"));
    g_free(header->rerun);
    header->rerun = g_strdup(json_get_text(notes, "rerun"));

    for (unsigned i = 0; i < header->events->len; i++) {
        const json_t *event = json_array_get(json_object_get(notes, "events"), i);
        header_event(header, i)->count = json_get_figure(event, "count");
        header_event(header, i)->running = json_get_figure(event, "running");
        header_event(header, i)->group = (unsigned)get_int(event, "group", 0);
    }
    const json_t *warnings = json_object_get(notes, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *code = json_get_text(json_array_get(warnings, i), "code");
        const char *message = json_get_text(json_array_get(warnings, i), "message");
        if (code && message)
            warn(header->warnings, code, "%s", message);
    }
}

void notes_encode(const RecordingHeader *header, GByteArray *out)
{
    json_t *events = json_array();
    for (unsigned place = 0; place < header->events->len; place++) {
        const RecordedEvent *event = header_event(header, header_stored_at(header, place));
        json_array_append_new(events,
                              json_pack("{so so si}", "count", json_count(event->count), "running",
                                        json_figure(event->running), "group", (int)event->group));
    }
    json_auto_t *notes =
        json_pack("{si sb so si si so so so so}", "format", RECORDING_FORMAT, "finished",
                  header->finished, "target", json_text(header->target), "exit_status",
                  header->exit_status, "signal", header->signal, "started",
                  json_figure(header->started), "seconds", json_figure(header->seconds), "events",
                  events, "warnings", warnings_json(header->warnings));
    json_object_set_new(notes, "user_seconds", json_figure(header->user_seconds));
    json_object_set_new(notes, "kernel_seconds", json_figure(header->kernel_seconds));
    json_object_set_new(notes, "overhead_seconds", json_figure(header->overhead_seconds));
    json_object_set_new(notes, "queued_seconds", json_figure(header->queued_seconds));
    json_object_set_new(notes, "gigahertz", json_figure(header->gigahertz));
    if (header->rerun)
        json_object_set_new(notes, "rerun", json_text(header->rerun));
    if (header->calibration)
        json_object_set(notes, "calibration", header->calibration);
    if (header->jit_maps)
        json_object_set(notes, "jit_maps", header->jit_maps);
    if (header->jit_dumps)
        json_object_set(notes, "jit_dumps", header->jit_dumps);
    if (header->sweeps)
        json_object_set(notes, "sweeps", header->sweeps);
    g_autofree char *text = json_dumps(notes, JSON_COMPACT);
    g_byte_array_append(out, (const uint8_t *)text, (unsigned)strlen(text));
}
