#include "core/recording/counts_file.h"

#include "core/recording/shared_file.h"

#define MAGIC "UOPCOUNT"

enum {
    COUNTS_FILE_FORMAT = 1,
    MAGIC_BYTES = 8,
    SIZE_AT = 12,
    MOST_TABLE_BITS = 32
};

enum {
    COUNTER_PLAIN,
    COUNTER_CONDITIONAL,
    COUNTER_EDGE,
    COUNTER_KINDS
};

/* Addresses mostly rise, so each is stored as a step from the last, with its sign in the low bit.
 */
static void put_step(GByteArray *out, uint64_t *last, uint64_t address)
{
    bytes_put_leb128(out, address >= *last ? 2 * (address - *last) : 2 * (*last - address) - 1);
    *last = address;
}

static uint64_t take_step(Cursor *bytes, uint64_t *last)
{
    uint64_t step = cursor_leb128(bytes, false);
    return *last += step & 1 ? ~(step >> 1) : step >> 1;
}

GByteArray *counts_file_describe(const char *path, const BuildId *id, const ProbeMap *map,
                                 const GArray *left)
{
    GByteArray *out = g_byte_array_append(g_byte_array_new(), (const uint8_t *)MAGIC, MAGIC_BYTES);
    bytes_put(out, COUNTS_FILE_FORMAT, 4);
    bytes_put(out, 0, 4);
    g_byte_array_append(out, (const uint8_t *)path, (unsigned)strlen(path) + 1);
    bytes_put(out, id->size, 1);
    g_byte_array_append(out, id->bytes, id->size);
    const uint64_t numbers[] = {map->runtime,       map->table_offset, map->table_bits,
                                map->counters->len, map->notes->len,   left->len};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        bytes_put_leb128(out, numbers[i]);
    uint64_t address = 0, site = 0;
    array_each (Probe, counter, map->counters) {
        bytes_put_leb128(out, (counter->last - counter->start) * COUNTER_KINDS +
                                  (counter->is_edge ? COUNTER_EDGE : counter->is_conditional));
        if (!counter->is_edge)
            put_step(out, &address, counter->start);
    }
    array_each (Probe, note, map->notes) {
        put_step(out, &site, note->site);
        put_step(out, &address, note->start);
    }
    array_each (Extent, function, left) {
        put_step(out, &address, function->start);
        put_step(out, &address, function->end);
    }
    bytes_pad(out, SHARED_PAGE_BYTES);
    memcpy(out->data + SIZE_AT, &out->len, 4);
    return out;
}

bool is_counts_file(const Recording *recording)
{
    char start[MAGIC_BYTES];
    return pread(recording->fd, start, MAGIC_BYTES, 0) == MAGIC_BYTES &&
           memcmp(start, MAGIC, MAGIC_BYTES) == 0;
}

static void take_probes(Cursor *bytes, ProbeMap *map, GArray *left)
{
    map->runtime = cursor_leb128(bytes, false);
    map->table_offset = cursor_leb128(bytes, false);
    map->table_bits = (unsigned)cursor_leb128(bytes, false);
    uint64_t counters = cursor_leb128(bytes, false), notes = cursor_leb128(bytes, false),
             functions = cursor_leb128(bytes, false), address = 0, site = 0;
    while (counters-- && !bytes->failed) {
        uint64_t word = cursor_leb128(bytes, false), kind = word % COUNTER_KINDS,
                 start = kind == COUNTER_EDGE ? 0 : take_step(bytes, &address);
        array_push(map->counters, Probe, 0, start, start + word / COUNTER_KINDS,
                   kind == COUNTER_CONDITIONAL, kind == COUNTER_EDGE);
    }
    while (notes-- && !bytes->failed) {
        take_step(bytes, &site);
        array_push(map->notes, Probe, site, .start = take_step(bytes, &address));
    }
    while (functions-- && !bytes->failed) {
        uint64_t start = take_step(bytes, &address);
        array_push(left, Extent, start, take_step(bytes, &address));
    }
}

static bool holds_all(const ProbeMap *map, Cursor shared)
{
    return map->table_bits <= MOST_TABLE_BITS &&
           map->table_offset >= SHARED_DATA + UINT64_C(8) * map->counters->len &&
           cursor_take(&shared, map->table_offset, 1) &&
           cursor_take(&shared, (UINT64_C(1) << map->table_bits) + TARGET_PROBES,
                       TARGET_SLOT_BYTES);
}

static bool is_left(GArray *left, uint64_t address)
{
    const Extent *function = array_floor(left, address);
    return function && address < function->end;
}

static void read_counts(const ProbeMap *map, const uint8_t *shared, GArray *left,
                        ModuleCounts *counts)
{
    g_autoptr(GArray) runs = array_new(CountedRun), targets = readout_targets(map, shared);
    readout_runs(map, shared, runs);
    g_array_sort(targets, compare_leading_u64);
    counts->is_counted = true;
    array_each (CountedRun, run, runs)
        if (!is_left(left, run->start))
            g_array_append_vals(counts->runs, run, 1);
    array_each (SeenTarget, seen, targets)
        if (!is_left(left, seen->site))
            array_push(counts->targets, CountedTarget, seen->site, TARGET_OWN_MODULE, seen->address,
                       seen->count);
    array_each (Extent, function, left)
        g_array_append_val(counts->left, function->start);
}

bool counts_file_read(Recording *recording, GError **error)
{
    /* The file is read, not mapped, since a running copy may still be adding to its counts. */
    g_autofree char *name = g_strdup_printf("/proc/self/fd/%d", recording->fd), *content = NULL;
    gsize size;
    if (!g_file_get_contents(name, &content, &size, error))
        return false;
    Cursor shared = cursor_over(content, size), head = shared;
    cursor_take(&head, MAGIC_BYTES, 1);
    unsigned format = cursor_u32(&head);
    if (format > COUNTS_FILE_FORMAT)
        return fail(error, "%s was written by a newer uopscope (format %u); upgrade to read it",
                    recording->path, format);
    cursor_take(&shared, cursor_u32(&head), 1);
    const char *path = cursor_string(&head);
    Cursor id = cursor_split(&head, cursor_u8(&head));
    g_autoptr(GArray) counters = array_new(Probe), notes = array_new(Probe),
                      left = array_new(Extent);
    ProbeMap map = {.counters = counters, .notes = notes};
    take_probes(&head, &map, left);
    if (head.failed || !holds_all(&map, shared))
        return fail(error, "%s is a file of counts, but is damaged or cut short; copy it again",
                    recording->path);
    spaces_map(recording->spaces, 0,
               &(MapRecord){.pid = 1,
                            .length = 1,
                            .executable = true,
                            .path = path,
                            .build_id = build_id_from(id.at, cursor_left(&id))});
    Counts *counts = recording->header->counts = counts_new();
    counts->is_exact = false;
    if (readout_dropped_targets(shared.at))
        warn(recording->header->warnings, "targets-dropped",
             "The table of indirect targets in %s is full, so some were not counted.",
             recording->path);
    int number = counts_module(counts, path);
    read_counts(&map, shared.at, left, counts->modules->pdata[number]);
    return true;
}
