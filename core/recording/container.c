#include "core/recording/container.h"

#include "core/recording/features.h"

/* Far above real use: the largest section lists a build-id and a path for each binary. */
enum {
    MOST_EVENTS = 4096,
    MOST_SECTION_BYTES = 256 << 20
};

bool fail_damaged(const Recording *recording, uint64_t offset, const char *what, GError **error)
{
    return fail(error, "%s is damaged at offset %" PRIu64 ": %s; record it again", recording->path,
                offset, what);
}

static bool contains(const Recording *recording, FileSection section)
{
    return section.offset <= recording->size && section.size <= recording->size - section.offset;
}

/* NULL if the section is not all in the file, or is too large. */
static GBytes *load(const Recording *recording, FileSection section)
{
    if (!contains(recording, section) || section.size > MOST_SECTION_BYTES)
        return NULL;
    g_autofree void *bytes = g_malloc(section.size + 1);
    if (pread(recording->fd, bytes, section.size, (off_t)section.offset) != (ssize_t)section.size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), section.size);
}

static Cursor over(GBytes *bytes)
{
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/*
 * perf_event_attr has grown with the kernel. Missing fields are zero, and newer ones are ignored.
 */
static bool add_event(Recording *recording, Cursor stored, Cursor ids)
{
    if (!stored.at || cursor_left(&stored) < PERF_ATTR_SIZE_VER0 ||
        recording->header->events->len == MOST_EVENTS)
        return false;
    struct perf_event_attr attr = {0};
    memcpy(&attr, stored.at, MIN(sizeof(attr), cursor_left(&stored)));
    RecordedEvent *event = header_add_event(recording->header, &attr, NULL);
    while (cursor_left(&ids) >= 8)
        g_hash_table_insert(recording->event_by_id, KEY(cursor_u64(&ids)), event);
    return true;
}

static bool read_events(Recording *recording, const FileHeader *header, GError **error)
{
    g_autoptr(GBytes) table = load(recording, header->attrs);
    if (!table || header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(FileSection))
        return fail_damaged(recording, offsetof(FileHeader, attr_size),
                            "its table of events is not where the header says", error);
    uint64_t id_bytes = 0;
    for (Cursor entries = over(table); cursor_left(&entries);) {
        uint64_t offset = header->attrs.offset + header->attrs.size - cursor_left(&entries);
        Cursor attr = cursor_split(&entries, header->attr_size - sizeof(FileSection));
        FileSection section = {.offset = cursor_u64(&entries)};
        section.size = cursor_u64(&entries);
        g_autoptr(GBytes) ids = load(recording, section);
        id_bytes += section.size;
        if (entries.failed || !ids || id_bytes > recording->size ||
            !add_event(recording, attr, over(ids)))
            return fail_damaged(recording, offset, "an event cannot be read", error);
    }
    return true;
}

static bool read_preamble(Recording *recording, const FileHeader *header, GError **error)
{
    uint64_t start = header->attrs.offset + header->attrs.size;
    g_autoptr(GBytes) gap = load(recording, (FileSection){start, header->data.offset - start});
    if (!gap)
        return true;
    Cursor preamble = over(gap);
    if (cursor_u64(&preamble) != PREAMBLE_MAGIC)
        return true;
    while (cursor_left(&preamble)) {
        uint64_t offset = header->data.offset - cursor_left(&preamble);
        uint32_t feature = cursor_u32(&preamble), size = cursor_u32(&preamble);
        Cursor padded = cursor_split(&preamble, round_up(size, 8));
        if (preamble.failed ||
            !feature_decode(feature, cursor_split(&padded, size), recording->header))
            return fail_damaged(recording, offset, "a header section cannot be read", error);
    }
    return true;
}

static bool read_features(Recording *recording, const FileHeader *header, GError **error)
{
    uint64_t entry = header->data.offset + header->data.size;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        FileSection section;
        if (pread(recording->fd, &section, sizeof(section), (off_t)entry) != sizeof(section) ||
            !contains(recording, section)) {
            recording->cut_short = true;
            return true;
        }
        entry += sizeof(section);
        if (!feature_is_known(feature))
            continue;
        g_autoptr(GBytes) bytes = load(recording, section);
        if (!bytes || !feature_decode(feature, over(bytes), recording->header))
            return fail_damaged(recording, section.offset,
                                feature == FEATURE_COUNTS ? "its counts cannot be read"
                                                          : "a header section cannot be read",
                                error);
    }
    return true;
}

bool container_read(Recording *recording, GError **error)
{
    FileHeader header = {0};
    ssize_t got = pread(recording->fd, &header, sizeof(header), 0);
    if (header.magic == GUINT64_SWAP_LE_BE(PERF_FILE_MAGIC))
        return fail(error,
                    "%s was recorded on a big-endian machine; uopscope reads x86-64 recordings, so "
                    "use perf report",
                    recording->path);
    if (header.magic != PERF_FILE_MAGIC)
        return fail(error, "%s is %s; make one with 'uopscope record' or 'perf record'",
                    recording->path, got ? "not a perf.data recording" : "empty, not a recording");
    if (header.size == PIPE_HEADER_SIZE && got >= PIPE_HEADER_SIZE) {
        recording->data = (FileSection){PIPE_HEADER_SIZE, recording->size - PIPE_HEADER_SIZE};
        return true;
    }
    if (got != sizeof(header) || header.data.offset > recording->size)
        return fail_damaged(recording, recording->size, "it ends before its data begins", error);
    if (!read_events(recording, &header, error) || !read_preamble(recording, &header, error))
        return false;

    recording->data = header.data;
    /* perf leaves the size at zero until it finishes. */
    if (!header.data.size || !contains(recording, header.data)) {
        recording->cut_short = true;
        recording->data.size = recording->size - header.data.offset;
        return true;
    }
    return read_features(recording, &header, error);
}

static bool read_event_update(Recording *recording, Cursor body)
{
    uint64_t kind = cursor_u64(&body);
    RecordedEvent *event = g_hash_table_lookup(recording->event_by_id, KEY(cursor_u64(&body)));
    if (kind == EVENT_UPDATE_NAME && event) {
        g_free(event->name);
        event->name = g_strndup((const char *)body.at, cursor_left(&body));
    }
    return !body.failed;
}

bool container_read_record(Recording *recording, Record record)
{
    Cursor body = record.body;
    switch (record.type) {
    case RECORD_ATTR: {
        uint32_t size = (uint32_t)(cursor_u64(&body) >> 32);
        Cursor attr = cursor_split(&record.body, size ? size : PERF_ATTR_SIZE_VER0);
        return add_event(recording, attr, record.body);
    }
    case RECORD_FEATURE: {
        uint32_t feature = (uint32_t)cursor_u64(&body);
        return feature_decode(feature, body, recording->header);
    }
    case RECORD_BUILD_ID:
        return build_id_record_decode(record, recording->header);
    case RECORD_EVENT_UPDATE:
        return read_event_update(recording, body);
    default:
        return true;
    }
}
