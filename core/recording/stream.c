#include "core/recording/stream.h"

#include <errno.h>
#include <zstd.h>

/* A record's size is a 16-bit field, so any record fits. */
enum {
    BUFFER_BYTES = 256 * 1024
};

/* Real samples shrink some ten times, and stack dumps a few hundred; zstd allows 30,000. */
enum {
    MOST_EXPANSION = 4000,
    EXPANSION_GRACE = 64 << 20
};

typedef struct {
    size_t start, end;
    uint8_t bytes[BUFFER_BYTES];
} Buffer;

struct RecordStream {
    int fd;
    uint64_t read_offset, end_offset, record_offset;
    Buffer file, unpacked;
    ZSTD_DStream *zstd;   /* one zstd stream runs through all compressed records */
    ZSTD_inBuffer packed; /* points into `file`, which is not refilled until this is spent */
    bool zstd_has_more;
    uint64_t packed_total, unpacked_total;
};

RecordStream *stream_new(int fd, FileSection data)
{
    RecordStream *stream = g_new0(RecordStream, 1);
    stream->fd = fd;
    stream->read_offset = data.offset;
    stream->end_offset = data.offset + data.size;
    return stream;
}

void stream_free(RecordStream *stream)
{
    if (stream)
        ZSTD_freeDStream(stream->zstd);
    g_free(stream);
}

static size_t buffered(const Buffer *buffer)
{
    return buffer->end - buffer->start;
}

static void compact(Buffer *buffer)
{
    memmove(buffer->bytes, buffer->bytes + buffer->start, buffered(buffer));
    buffer->end -= buffer->start;
    buffer->start = 0;
}

typedef enum {
    TAKEN,
    INCOMPLETE,
    DAMAGED
} Taking;

static Taking take(Buffer *buffer, Record *record)
{
    struct perf_event_header header;
    if (buffered(buffer) < sizeof(header))
        return INCOMPLETE;
    memcpy(&header, buffer->bytes + buffer->start, sizeof(header));
    if (header.size < sizeof(header))
        return DAMAGED;
    if (buffered(buffer) < header.size)
        return INCOMPLETE;
    *record = record_from(buffer->bytes + buffer->start);
    buffer->start += header.size;
    return TAKEN;
}

static bool unpack_more(RecordStream *stream, GError **error)
{
    compact(&stream->unpacked);
    ZSTD_outBuffer out = {stream->unpacked.bytes, BUFFER_BYTES, stream->unpacked.end};
    size_t status = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);
    if (ZSTD_isError(status))
        return fail(error, "compressed data cannot be unpacked (%s)", ZSTD_getErrorName(status));
    stream->unpacked_total += out.pos - stream->unpacked.end;
    if (stream->unpacked_total > EXPANSION_GRACE + stream->packed_total * MOST_EXPANSION)
        return fail(error, "compressed data unpacks to over %d times its size", MOST_EXPANSION);
    stream->unpacked.end = out.pos;
    stream->zstd_has_more = stream->packed.pos < stream->packed.size || out.pos == out.size;
    return true;
}

static bool read_more(RecordStream *stream, GError **error)
{
    Buffer *file = &stream->file;
    compact(file);
    if (stream->read_offset >= stream->end_offset)
        return false;
    size_t wanted = MIN(BUFFER_BYTES - file->end, stream->end_offset - stream->read_offset);
    ssize_t got = pread(stream->fd, file->bytes + file->end, wanted, (off_t)stream->read_offset);
    if (got < 0)
        return fail(error, "%s", g_strerror(errno));
    file->end += (size_t)got;
    stream->read_offset += (size_t)got;
    return got > 0;
}

static void start_unpacking(RecordStream *stream, Record record)
{
    if (record.type == RECORD_COMPRESSED2) /* padded, so it states its size */
        record.body = cursor_split(&record.body, cursor_u64(&record.body));
    if (!stream->zstd)
        stream->zstd = ZSTD_createDStream();
    stream->packed = (ZSTD_inBuffer){record.body.at, cursor_left(&record.body), 0};
    stream->packed_total += stream->packed.size;
    stream->zstd_has_more = true;
}

/* Trace data follows its record without counting in the record's size. */
static void skip_payload(RecordStream *stream, Record record)
{
    uint64_t size = cursor_uint(&record.body, record.type == RECORD_AUXTRACE ? 8 : 4);
    size_t here = MIN(size, buffered(&stream->file));
    stream->file.start += here;
    stream->read_offset += MIN(size - here, stream->end_offset - stream->read_offset);
}

bool stream_next(RecordStream *stream, Record *record, GError **error)
{
    for (;;) {
        Taking taking = take(&stream->unpacked, record);
        if (taking == TAKEN)
            return true;
        if (taking == INCOMPLETE && stream->zstd_has_more) {
            if (!unpack_more(stream, error))
                return false;
            continue;
        }
        if (taking == INCOMPLETE) {
            stream->record_offset = stream->read_offset - buffered(&stream->file);
            taking = take(&stream->file, record);
        }
        if (taking == DAMAGED)
            return fail(error, "a record is shorter than its own header");
        if (taking == INCOMPLETE) {
            if (!read_more(stream, error))
                return false;
        } else if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2) {
            start_unpacking(stream, *record);
        } else if (record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA) {
            skip_payload(stream, *record);
        } else {
            return true;
        }
    }
}

uint64_t stream_offset(const RecordStream *stream)
{
    return stream->record_offset;
}

bool stream_was_cut(const RecordStream *stream)
{
    return buffered(&stream->file) || buffered(&stream->unpacked);
}
