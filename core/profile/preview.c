/*
 * Decompressing a binary's DWARF takes about as long as all the rest of a short report. So it
 * starts on another core before the samples are read, for the binaries that a preview of them finds
 * hot.
 */
#include "core/binary/debug/debug_files.h"
#include "core/profile/reading.h"

/* A binary with this share of the samples nearly always gets a row with a source line. */
static const double HOT_BINARY_SHARE = 0.08;

enum {
    MOST_OPENED = 4 /* each holds descriptors while it reads */
};

typedef struct {
    const Mapping *mapping; /* the first that was hit */
    unsigned samples;
    Image *image;
} Previewed;

static void previewed_free(void *binary)
{
    image_free(((Previewed *)binary)->image);
    g_free(binary);
}

GHashTable *reading_open_hot(Reading *reading)
{
    const Recording *recording = reading->recording;
    GHashTable *binaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, previewed_free);
    g_autoptr(GHashTable) by_mapping = g_hash_table_new(NULL, NULL);
    unsigned opened = 0, enough = (unsigned)(HOT_BINARY_SHARE * recording->preview->len) + 1;
    array_each (SamplePlace, place, recording->preview) {
        Mapping *mapping = spaces_find(recording->spaces, place->pid, place->time, place->ip);
        if (!mapping || path_is_anonymous(mapping->path) || path_is_injected(mapping->path))
            continue;
        Previewed *binary = g_hash_table_lookup(by_mapping, mapping);
        if (!binary) {
            g_autofree char *identity = reading_identity_of(reading, mapping);
            if (g_hash_table_contains(reading->profile->module_by_identity, identity))
                continue;
            if (!(binary = g_hash_table_lookup(binaries, identity))) {
                binary = g_memdup2(&(Previewed){.mapping = mapping}, sizeof(*binary));
                g_hash_table_insert(binaries, g_steal_pointer(&identity), binary);
            }
            g_hash_table_insert(by_mapping, mapping, binary);
        }
        if (++binary->samples != enough || opened++ >= MOST_OPENED)
            continue;
        binary->image =
            locate_image(recording, binary->mapping, reading->search, &reading->supplied, NULL);
        if (binary->image)
            image_read_dwarf_ahead(binary->image);
    }
    return binaries;
}

Image *reading_take_opened(Reading *reading, const char *identity, const Mapping *mapping)
{
    Previewed *binary = reading->opened ? g_hash_table_lookup(reading->opened, identity) : NULL;
    /* Of two files with one build-id, one may be stripped, so the path must be the same too. */
    return binary && g_str_equal(binary->mapping->path, mapping->path)
               ? g_steal_pointer(&binary->image)
               : NULL;
}
