#include "probes/record/record_sink.h"

#include "core/binary/elf/image.h"
#include "core/recording/event_plan.h"
#include "probes/host/process.h"

enum {
    MOST_IMAGES = 4096
};

static BuildId read_build_id(const MapRecord *map)
{
    g_autofree char *path = process_mapped_file(map);
    g_autoptr(Image) image = path ? image_open(path, NULL) : NULL;
    return image ? image->build_id : (BuildId){0};
}

static void hold_image(GHashTable *images, const MapRecord *map)
{
    g_autofree char *key = build_id_hex(&map->build_id);
    if (!key || g_hash_table_contains(images, key) || g_hash_table_size(images) == MOST_IMAGES)
        return;
    g_auto(GStrv) names = process_file_names(map);
    for (char **name = names; *name; name++) {
        g_autoptr(Image) image = image_open(*name, NULL);
        if (!image || !build_id_equal(&image->build_id, &map->build_id))
            continue;
        g_hash_table_insert(images, g_steal_pointer(&key), g_steal_pointer(&image));
        return;
    }
}

static void add_map(RecordSink *sink, MapRecord map, uint64_t time)
{
    if (!map.build_id.size)
        map.build_id = read_build_id(&map);
    if (map.build_id.size)
        header_add_build_id(sink->header, map.path, map.build_id);
    if (sink->images)
        hold_image(sink->images, &map);
    if (sink->images && path_is_jitdump(map.path))
        jit_files_hold_dump(sink->jit_dumps, &map);
    writer_add_map(sink->writer, TRACKING_EVENT, &map, time);
}

/* False unless all of it is a file's code, which the process has moved to huge pages. */
static bool add_remapped_text(RecordSink *sink, const MapRecord *anonymous, uint64_t time)
{
    g_autoptr(GArray) maps = map_fits_huge_pages(anonymous->start, anonymous->length)
                                 ? process_maps((pid_t)anonymous->pid)
                                 : NULL;
    const MapRecord *text = maps ? array_floor(maps, anonymous->start) : NULL;
    if (!text || text->start != anonymous->start || text->length != anonymous->length ||
        path_is_anonymous(text->path))
        return false;
    add_map(sink, *text, time);
    return true;
}

static bool admit_sample(RecordSink *sink, const RecordedEvent *event, Record record)
{
    Sample sample;
    /* IBS samples the kernel too, and other events skid into it. */
    if (!sample_parse(&event->attr, record, &sample) || sample.in_kernel || sample.ip >> 63)
        return false;
    if (event->role != ROLE_CYCLES && event->role != ROLE_TIMER)
        return true;
    if (sink->bursts && !scheduler_admit(sink->bursts, &sample))
        return false;
    sink->time_samples++;
    return true;
}

void sink_take(RecordSink *sink, unsigned index, Record record)
{
    const RecordedEvent *event = header_event(sink->header, index);
    MapRecord map;
    if (record.type == PERF_RECORD_SAMPLE && !admit_sample(sink, event, record))
        return;
    if (record.type != PERF_RECORD_SAMPLE)
        execs_follow(sink->execs, record, record_time(&event->attr, record));
    bool is_map = record.type == PERF_RECORD_MMAP2 && map_record_parse(record, &map);
    if (is_map && path_is_anonymous(map.path)) {
        if (add_remapped_text(sink, &map, record_time(&event->attr, record)))
            return;
        jit_files_note(sink->jit_files, (pid_t)map.pid);
    }
    if (is_map && process_maps_file(&map)) {
        if (sink->bursts)
            scheduler_forget_process(sink->bursts, map.pid);
        add_map(sink, map, record_time(&event->attr, record));
        return;
    }
    if (record.type == PERF_RECORD_EXIT && sink->bursts) /* a main thread's tid is its pid */
        scheduler_forget_process(sink->bursts, task_record_parse(record).tid);
    if (record.type == PERF_RECORD_EXIT)
        sink->last_exit = MAX(sink->last_exit, record_time(&event->attr, record));
    accounting_follow(sink->accounting, record);
    if (record.type == PERF_RECORD_LOST)
        sink->lost += load_u64(record.body.at, 1);
    writer_add(sink->writer, index, record);
}

void sink_describe_process(RecordSink *sink, pid_t pid)
{
    g_autoptr(GArray) threads = process_threads(pid);
    array_each (pid_t, tid, threads) {
        g_autofree char *name = process_thread_name(*tid);
        if (name)
            writer_add_thread_name(sink->writer, TRACKING_EVENT, (uint32_t)pid, (uint32_t)*tid,
                                   name);
    }
    g_autoptr(GArray) maps = process_maps(pid);
    array_each (MapRecord, map, maps) {
        add_map(sink, *map, 0);
        if (path_is_anonymous(map->path) && *map->path != '[')
            jit_files_note(sink->jit_files, pid);
    }
}
