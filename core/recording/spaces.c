#include "core/recording/spaces.h"

typedef enum {
    CHANGE_MAP,
    CHANGE_FORK,
    CHANGE_EXEC
} ChangeKind;

typedef struct {
    uint64_t time;
    ChangeKind kind;
    uint32_t parent;
    Mapping mapping;
} Change;

typedef struct {
    uint64_t start;
    uint64_t reach; /* the highest end among this entry and those before it */
    Change *change;
    unsigned first; /* of the entries with this very range, which are in order of time */
} Entry;

/* A process from one fork or exec to the next. A child refers to its parent and copies nothing. */
typedef struct Life {
    uint64_t born;
    const struct Life *parent, *earlier;
    GArray *entries; /* Entry, by start */
    bool awaits_program;
    const Mapping *program; /* the code of its executable, which an exec maps first; or NULL */
} Life;

struct Spaces {
    GArray *changes;
    GStringChunk *paths;
    GPtrArray *lives;
    GHashTable *latest_life; /* by pid */
};

static void life_free(void *data)
{
    g_array_unref(((Life *)data)->entries);
    g_free(data);
}

Spaces *spaces_new(void)
{
    Spaces *spaces = g_new(Spaces, 1);
    *spaces = (Spaces){array_new(Change), g_string_chunk_new(4096),
                       g_ptr_array_new_with_free_func(life_free), g_hash_table_new(NULL, NULL)};
    return spaces;
}

void spaces_free(Spaces *spaces)
{
    if (!spaces)
        return;
    g_array_unref(spaces->changes);
    g_string_chunk_free(spaces->paths);
    g_ptr_array_unref(spaces->lives);
    g_hash_table_unref(spaces->latest_life);
    g_free(spaces);
}

void spaces_map(Spaces *spaces, uint64_t time, const MapRecord *map)
{
    Mapping mapping = {
        .start = map->start,
        .end = map->start + map->length,
        .file_offset = map->file_offset,
        .inode = map->inode,
        .time = time,
        .build_id = map->build_id,
        .pid = map->pid,
        .path = g_string_chunk_insert_const(spaces->paths, map->path),
    };
    array_push(spaces->changes, Change, time, CHANGE_MAP, 0, mapping);
}

void spaces_fork(Spaces *spaces, uint64_t time, uint32_t pid, uint32_t parent)
{
    array_push(spaces->changes, Change, time, CHANGE_FORK, parent, {.pid = pid});
}

void spaces_exec(Spaces *spaces, uint64_t time, uint32_t pid)
{
    array_push(spaces->changes, Change, time, CHANGE_EXEC, 0, {.pid = pid});
}

static Life *begin_life(Spaces *spaces, uint32_t pid, uint64_t time, const Life *parent)
{
    Life *life = g_new(Life, 1);
    *life = (Life){time,
                   parent,
                   g_hash_table_lookup(spaces->latest_life, KEY(pid)),
                   array_new(Entry),
                   false,
                   parent ? parent->program : NULL};
    g_ptr_array_add(spaces->lives, life);
    g_hash_table_insert(spaces->latest_life, KEY(pid), life);
    return life;
}

unsigned spaces_change_count(const Spaces *spaces)
{
    return spaces->changes->len;
}

static int compare_ranges(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
                                : COMPARE(a->change->mapping.end, b->change->mapping.end);
}

static void index_entries(GArray *entries)
{
    g_array_sort(entries, compare_ranges);
    uint64_t reach = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        Entry *entry = array_at(entries, Entry, i);
        entry->reach = reach = MAX(reach, entry->change->mapping.end);
        entry->first = i && compare_ranges(entry - 1, entry) == 0 ? entry[-1].first : i;
    }
}

/*
 * Anonymous huge pages over an executable's code hold that code, since it cannot be unloaded. A
 * library can be, so for libraries only the recorder can tell.
 */
static void match_remapped_text(Mapping *mapping, const Mapping *program)
{
    uint64_t offset = program->file_offset + mapping->start - program->start;
    if (!map_fits_huge_pages(mapping->start, mapping->end - mapping->start) ||
        !path_is_anonymous(mapping->path) || offset > INT64_MAX ||
        mapping->start < round_down(program->start, HUGE_PAGE) ||
        mapping->end > round_up(program->end, HUGE_PAGE))
        return;
    mapping->file_offset = offset;
    mapping->inode = program->inode;
    mapping->build_id = program->build_id;
    mapping->path = program->path;
}

void spaces_finish(Spaces *spaces)
{
    g_array_sort(spaces->changes, compare_leading_u64); /* stable, so ties keep file order */
    array_each (Change, change, spaces->changes) {
        uint32_t pid = change->mapping.pid;
        if (change->kind != CHANGE_MAP) {
            const Life *parent = change->kind == CHANGE_FORK
                                     ? g_hash_table_lookup(spaces->latest_life, KEY(change->parent))
                                     : NULL;
            begin_life(spaces, pid, change->time, parent)->awaits_program =
                change->kind == CHANGE_EXEC;
            continue;
        }
        Life *life = g_hash_table_lookup(spaces->latest_life, KEY(pid));
        if (!life)
            life = begin_life(spaces, pid, 0, NULL);
        if (life->program)
            match_remapped_text(&change->mapping, life->program);
        if (life->awaits_program && !path_is_anonymous(change->mapping.path)) {
            life->program = &change->mapping;
            life->awaits_program = false;
        }
        array_push(life->entries, Entry, change->mapping.start, 0, change, 0);
    }
    pointers_each (Life, life, spaces->lives)
        index_entries(life->entries);
}

/*
 * Returns the latest mapping by `time` among entries `first` up to `after`, which share a range; or
 * NULL.
 */
static Change *latest_among(const Entry *entries, unsigned first, unsigned after, uint64_t time)
{
    unsigned low = first;
    while (low < after) {
        unsigned middle = low + (after - low) / 2;
        if (entries[middle].change->time <= time)
            low = middle + 1;
        else
            after = middle;
    }
    return low > first ? entries[low - 1].change : NULL;
}

/*
 * The kernel reports no unmapping, so of the mappings over an address the latest one holds. JIT
 * compilers and plug-in hosts map one range thousands of times, so each range is searched as one.
 */
static Change *latest_over(const Life *life, uint64_t time, uint64_t address)
{
    const Entry *entries = array_at(life->entries, Entry, 0);
    Change *latest = NULL;
    for (unsigned after = array_count_up_to(life->entries, address);
         after && entries[after - 1].reach > address; after = entries[after - 1].first) {
        Change *change = latest_among(entries, entries[after - 1].first, after, time);
        if (change && address < change->mapping.end && (!latest || change > latest))
            latest = change;
    }
    return latest;
}

Mapping *spaces_find(const Spaces *spaces, uint32_t pid, uint64_t time, uint64_t address)
{
    const Life *life = g_hash_table_lookup(spaces->latest_life, KEY(pid));
    while (life && life->born > time)
        life = life->earlier;
    for (; life; time = life->born, life = life->parent) {
        Change *change = latest_over(life, time, address);
        if (change)
            return &change->mapping;
    }
    return NULL;
}

void spaces_find_ever(const Spaces *spaces, uint32_t pid, uint64_t address, GPtrArray *found)
{
    unsigned known = found->len;
    for (const Life *life = g_hash_table_lookup(spaces->latest_life, KEY(pid));
         life && found->len == known; life = life->earlier) {
        const Entry *entries = array_at(life->entries, Entry, 0);
        for (unsigned after = array_count_up_to(life->entries, address);
             after && entries[after - 1].reach > address; after--)
            if (address < entries[after - 1].change->mapping.end)
                g_ptr_array_add(found, &entries[after - 1].change->mapping);
    }
}

GPtrArray *spaces_mappings(const Spaces *spaces)
{
    GPtrArray *mappings = g_ptr_array_new();
    array_each (Change, change, spaces->changes)
        if (change->kind == CHANGE_MAP)
            g_ptr_array_add(mappings, &change->mapping);
    return mappings;
}

Mapping *spaces_find_path(const Spaces *spaces, const char *path)
{
    array_each (Change, change, spaces->changes)
        if (change->kind == CHANGE_MAP && g_str_equal(change->mapping.path, path))
            return &change->mapping;
    return NULL;
}

unsigned spaces_count_users(const Spaces *spaces, const char *path)
{
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    pointers_each (Life, life, spaces->lives) {
        bool uses = g_hash_table_contains(users, life->parent);
        array_each (Entry, entry, life->entries)
            uses |= g_str_equal(entry->change->mapping.path, path);
        if (uses)
            g_hash_table_add(users, life);
    }
    return g_hash_table_size(users);
}
