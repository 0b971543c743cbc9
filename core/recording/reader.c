#include "core/recording/reader.h"

#include "core/base/files.h"
#include "core/recording/container.h"
#include "core/recording/counts_file.h"
#include "core/recording/stream.h"

#include <errno.h>

/* Mappings, forks and execs stay in memory, at about 120 bytes each. A process makes about five. */
enum {
    MOST_CHANGES = 10000000
};

enum {
    MOST_PREVIEWED = 1024
};

void recording_free(Recording *recording)
{
    if (!recording)
        return;
    fd_close(&recording->fd);
    header_free(recording->header);
    spaces_free(recording->spaces);
    g_hash_table_unref(recording->event_by_id);
    g_array_unref(recording->preview);
    g_free(recording->path);
    g_free(recording);
}

/* Both passes need the data, so a pipe is copied to a file first. */
static int spool(FILE *input, struct stat *status, GError **error)
{
    int fd = file_open_scratch(error);
    char block[1 << 16];
    uint64_t offset = 0;
    for (size_t got; fd >= 0 && (got = fread(block, 1, sizeof(block), input)); offset += got)
        if (!file_write_at(fd, block, got, offset)) {
            (void)fail(error, "cannot buffer the recording in %s: %s; set TMPDIR", g_get_tmp_dir(),
                       g_strerror(errno));
            fd_close(&fd);
        }
    if (fd >= 0)
        fstat(fd, status);
    return fd;
}

static int open_input(const char *path, struct stat *status, GError **error)
{
    if (g_str_equal(path, "-"))
        return spool(stdin, status, error);
    g_autoptr(FILE) pipe =
        stat(path, status) == 0 && S_ISFIFO(status->st_mode) ? fopen(path, "re") : NULL;
    if (pipe)
        return spool(pipe, status, error);
    g_autoptr(GError) cause = NULL;
    int fd = file_open_regular(path, status, &cause);
    if (fd < 0)
        (void)fail(error, "%s; name a recording, or make one with 'uopscope record'",
                   cause->message);
    return fd;
}

/* The first event stands in for records without an id, as it does in perf. */
static RecordedEvent *event_of(const Recording *recording, Record record)
{
    const GPtrArray *events = recording->header->events;
    if (!events->len)
        return NULL;
    RecordedEvent *first = events->pdata[0];
    uint64_t id = events->len > 1 ? record_event_id(&first->attr, record) : 0;
    RecordedEvent *event = id ? g_hash_table_lookup(recording->event_by_id, KEY(id)) : first;
    return event || record.type == PERF_RECORD_SAMPLE ? event : first;
}

static bool note_kernel_record(Recording *recording, Record record, uint64_t *lost_in_summaries)
{
    RecordedEvent *event = event_of(recording, record);
    uint64_t time = event ? record_time(&event->attr, record) : 0;
    Cursor *body = &record.body;
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: {
        MapRecord map;
        if (!map_record_parse(record, &map))
            return false;
        if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL &&
            map.executable)
            spaces_map(recording->spaces, time, &map);
        break;
    }
    case PERF_RECORD_COMM:
        if (record.misc & PERF_RECORD_MISC_COMM_EXEC)
            spaces_exec(recording->spaces, time, cursor_u32(body));
        break;
    case PERF_RECORD_FORK: {
        uint32_t pid = cursor_u32(body), parent = cursor_u32(body);
        recording->totals.threads += pid == parent;
        /* perf marks the forks that it makes up for processes that were already running. */
        if (pid != parent && !(record.misc & PERF_RECORD_MISC_FORK_EXEC))
            spaces_fork(recording->spaces, time, pid, parent);
        break;
    }
    case PERF_RECORD_LOST:
        cursor_u64(body);
        recording->totals.lost += cursor_u64(body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        *lost_in_summaries += cursor_u64(body);
        break;
    case PERF_RECORD_THROTTLE:
        recording->totals.throttles++;
        if (event)
            event->throttles++;
        break;
    default:
        break;
    }
    return !body->failed;
}

/* Reports why a pass stopped early, if it did. */
static bool end_pass(Recording *recording, const RecordStream *stream, const GError *cause,
                     GError **error)
{
    recording->cut_short |= !cause && stream_was_cut(stream);
    return !cause || fail_damaged(recording, stream_offset(stream), cause->message, error);
}

/* When the preview is full, every other entry goes, and the stride between samples doubles. */
static void add_to_preview(Recording *recording, Record record, uint64_t *stride)
{
    GArray *preview = recording->preview;
    const RecordedEvent *event = event_of(recording, record);
    Sample sample;
    if (!event || !sample_parse(&event->attr, record, &sample) ||
        event->attr.type == PERF_TYPE_BREAKPOINT)
        return;
    array_push(preview, SamplePlace, sample.time, sample.ip, sample.pid);
    if (preview->len < MOST_PREVIEWED)
        return;
    for (size_t i = 0; i < MOST_PREVIEWED / 2; i++)
        *array_at(preview, SamplePlace, i) = *array_at(preview, SamplePlace, 2 * i);
    g_array_set_size(preview, MOST_PREVIEWED / 2);
    *stride *= 2;
}

static bool read_all_but_samples(Recording *recording, GError **error)
{
    g_autoptr(RecordStream) stream = stream_new(recording->fd, recording->data);
    g_autoptr(GError) cause = NULL;
    uint64_t lost_in_summaries = 0, samples = 0, stride = 1;
    for (Record record; stream_next(stream, &record, &cause);) {
        if (record.type == PERF_RECORD_SAMPLE) {
            if ((samples++ & (stride - 1)) == 0)
                add_to_preview(recording, record, &stride);
            continue;
        }
        if (record.type >= RECORD_ATTR ? !container_read_record(recording, record)
                                       : !note_kernel_record(recording, record, &lost_in_summaries))
            return fail_damaged(recording, stream_offset(stream), "a record is cut off", error);
        if (spaces_change_count(recording->spaces) > MOST_CHANGES)
            return fail(error,
                        "%s has over %d mappings, forks and execs, which is uopscope's limit; "
                        "record for a shorter time",
                        recording->path, MOST_CHANGES);
    }
    /* Since version 6.1 perf repeats the rings' losses as per-event summaries. */
    recording->totals.lost = MAX(recording->totals.lost, lost_in_summaries);
    return end_pass(recording, stream, cause, error);
}

static bool check_readable(const Recording *recording, GError **error)
{
    const RecordingHeader *header = recording->header;
    if (header->format > RECORDING_FORMAT)
        return fail(error, "%s was written by a newer uopscope (format %d); upgrade to read it",
                    recording->path, header->format);
    if (header->is_directory)
        return fail(error,
                    "%s is part of a 'perf record --threads' directory; record without --threads",
                    recording->path);
    if (header->arch && !g_str_equal(header->arch, "x86_64"))
        return fail(error, "%s was recorded on %s; uopscope knows x86-64 only, so use perf report",
                    recording->path, header->arch);
    return header->events->len ||
           fail_damaged(recording, recording->data.offset, "it describes no events", error);
}

Recording *recording_open(const char *path, GError **error)
{
    g_autoptr(Recording) recording = g_new0(Recording, 1);
    struct stat status = {0};
    recording->path = g_strdup(g_str_equal(path, "-") ? "standard input" : path);
    recording->header = header_new();
    recording->spaces = spaces_new();
    recording->preview = array_new(SamplePlace);
    recording->event_by_id = g_hash_table_new(NULL, NULL);
    recording->fd = open_input(path, &status, error);
    recording->size = (uint64_t)status.st_size;
    if (recording->fd < 0 ||
        !(is_counts_file(recording)
              ? counts_file_read(recording, error)
              : container_read(recording, error) && read_all_but_samples(recording, error) &&
                    check_readable(recording, error)))
        return NULL;
    recording->modified = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
    recording->cut_short |= recording->header->format && !recording->header->finished;
    header_recognise_events(recording->header);
    spaces_finish(recording->spaces);
    return g_steal_pointer(&recording);
}

double recording_seconds(const Recording *recording)
{
    const RecordingTotals *totals = &recording->totals;
    return recording->header->finished ? recording->header->seconds
                                       : (double)(totals->last_time - totals->first_time) / 1e9;
}

static void count_sample(RecordingTotals *totals, const Sample *sample)
{
    if (!totals->samples++ || sample->time < totals->first_time)
        totals->first_time = sample->time;
    totals->last_time = MAX(totals->last_time, sample->time);
    totals->branch_entries += sample->branch_count;
    for (uint64_t i = 0; i < sample->branch_count; i++)
        totals->mispredicted_entries += sample_branch(sample, i).mispred;
}

/* `totals` holds each counter's last value. */
static void visit_group(const Recording *recording, const RecordedEvent *leader, Sample sample,
                        GHashTable *totals, SampleVisitor *visit, void *context)
{
    for (uint64_t id, value; sample_next_counter(&leader->attr, &sample.counters, &id, &value);) {
        RecordedEvent *member = g_hash_table_lookup(recording->event_by_id, KEY(id));
        /* Inherited counters share an id, but each thread has its own total. */
        void *counter = KEY(leader->attr.inherit ? id ^ (uint64_t)sample.tid << 40 : id);
        uint64_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(totals, counter));
        g_hash_table_insert(totals, counter, KEY(value));
        if (!member || value <= before)
            continue;
        Sample own = sample;
        own.period = value - before;
        if (member != leader)
            own.branch_count = 0;
        member->samples++;
        visit(context, member, &own);
    }
}

bool recording_read_samples(Recording *recording, SampleVisitor *visit, void *context,
                            GError **error)
{
    g_autoptr(RecordStream) stream = stream_new(recording->fd, recording->data);
    g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL);
    g_autoptr(GError) cause = NULL;
    for (Record record; stream_next(stream, &record, &cause);) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        RecordedEvent *event = event_of(recording, record);
        Sample sample;
        if (!event || !sample_parse(&event->attr, record, &sample))
            return fail_damaged(recording, stream_offset(stream),
                                event ? "a sample is cut off" : "a sample belongs to no event",
                                error);
        count_sample(&recording->totals, &sample);
        if (sample.counters.at) {
            visit_group(recording, event, sample, totals, visit, context);
        } else {
            event->samples++;
            visit(context, event, &sample);
        }
    }
    return end_pass(recording, stream, cause, error);
}
