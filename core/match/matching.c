#include "core/match/fingerprint.h"
#include "core/match/pairing.h"

enum {
    MOST_NAMESAKES = 64 /* whose code is compared; more are paired in order */
};

int matching_number_at(const Matching *matching, int side, uint64_t address)
{
    const Symbol *symbol = array_floor(matching->symbols[side], address);
    return symbol && address < symbol->end ? (int)(symbol - matching_symbol(matching, side, 0))
                                           : -1;
}

void matching_pair(Matching *matching, unsigned old, unsigned new)
{
    matching->partners[0][old] = (int)new;
    matching->partners[1][new] = (int)old;
    g_array_append_val(matching->unfollowed, old);
}

typedef struct {
    unsigned number;
    double time;
    char *fingerprint;
} Namesake;

static int hottest_first(const void *left, const void *right)
{
    return COMPARE(((const Namesake *)right)->time, ((const Namesake *)left)->time);
}

/* Static functions can share a name; the same code, and then the most time, decides among them. */
static void pair_namesakes(Matching *matching, GArray *const namesakes[2])
{
    unsigned count = namesakes[0]->len + namesakes[1]->len;
    for (int side = 0; side < 2 && count > 2 && count <= MOST_NAMESAKES; side++) {
        Module *module = matching->modules[side];
        array_each (Namesake, each, namesakes[side]) {
            const Symbol *symbol = matching_symbol(matching, side, each->number);
            g_autoptr(Code) code = code_decode(module->image, symbol);
            each->time = module_tally(module, symbol->start, symbol->end).time;
            each->fingerprint = code ? fingerprint_of(module, code) : NULL;
        }
        g_array_sort(namesakes[side], hottest_first);
    }
    for (int any_code = 0; any_code < 2; any_code++)
        array_each (Namesake, old, namesakes[0])
            array_each (Namesake, new, namesakes[1])
                if (matching->partners[0][old->number] < 0 &&
                    matching->partners[1][new->number] < 0 &&
                    (any_code || g_strcmp0(old->fingerprint, new->fingerprint) == 0))
                    matching_pair(matching, old->number, new->number);
}

/* A name without the suffixes and hashes that vary between builds: "f.isra.0" becomes "f". */
static char *stem_of(const char *name)
{
    g_autofree char *linked = symbol_linkage_name(name);
    bool is_cold = strstr(linked, ".cold") != NULL;
    g_autofree char *readable = symbol_demangle(linked);
    char *clone = strstr(readable, " [clone ");
    readable[clone                                                      ? (size_t)(clone - readable)
             : g_str_equal(readable, linked) && !strpbrk(linked, " :/") ? strcspn(readable, ".")
                                                                        : strlen(readable)] = 0;
    return g_strconcat(readable, is_cold ? ".cold" : "", NULL);
}

static void namesake_clear(void *namesake)
{
    g_free(((Namesake *)namesake)->fingerprint);
}

static void pair_by_name(Matching *matching, char *(*key_of)(const char *name))
{
    GHashTable *groups[2];
    for (int side = 0; side < 2; side++) {
        groups[side] =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
        for (unsigned i = 0; i < matching->symbols[side]->len; i++) {
            const char *name = matching_symbol(matching, side, i)->name;
            if (!name || matching->partners[side][i] >= 0)
                continue;
            g_autofree char *key = key_of(name);
            GArray *group = g_hash_table_lookup(groups[side], key);
            if (!group) {
                g_hash_table_insert(groups[side], g_strdup(key), group = array_new(Namesake));
                g_array_set_clear_func(group, namesake_clear);
            }
            array_push(group, Namesake, .number = i);
        }
    }
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, groups[0]);
    for (void *key, *old, *new; g_hash_table_iter_next(&walk, &key, &old);)
        if ((new = g_hash_table_lookup(groups[1], key)))
            pair_namesakes(matching, (GArray *[]){old, new});
    g_hash_table_unref(groups[0]);
    g_hash_table_unref(groups[1]);
}

bool matching_is_of_one_file(const Matching *matching)
{
    const Image *old = matching->modules[0]->image, *new = matching->modules[1]->image;
    return !old->generated && old->size == new->size &&
           matching->symbols[0]->len ==
               matching->symbols[1]->len &&memcmp(old->bytes, new->bytes, old->size) == 0;
}

Matching *matching_new(Module *old, Module *new)
{
    Matching *matching = g_new(Matching, 1);
    *matching = (Matching){{old, new}, .unfollowed = array_new(unsigned)};
    for (int side = 0; side < 2; side++) {
        matching->symbols[side] = image_functions(matching->modules[side]->image);
        size_t count = matching->symbols[side]->len + 1;
        matching->partners[side] = memset(g_new(int, count), -1, count * sizeof(int));
    }
    for (unsigned i = 0, same = matching_is_of_one_file(matching) ? matching->symbols[0]->len : 0;
         i < same; i++)
        matching_pair(matching, i, i);
    pair_by_name(matching, symbol_linkage_name);
    pair_by_name(matching, stem_of);
    return matching;
}

void matching_free(Matching *matching)
{
    if (!matching)
        return;
    for (int side = 0; side < 2; side++) {
        g_free(matching->partners[side]);
        g_clear_pointer(&matching->outlines[side], g_array_unref);
    }
    g_array_unref(matching->unfollowed);
    g_free(matching);
}

static void read_outlines(Matching *matching, int side)
{
    if (!matching->outlines[side])
        matching->outlines[side] = outlines_of(matching->modules[side]);
}

static bool has_unmatched_stripped(const Matching *matching, int side)
{
    for (unsigned i = 0; i < matching->symbols[side]->len; i++)
        if (!matching_symbol(matching, side, i)->name && matching->partners[side][i] < 0)
            return true;
    return false;
}

const Symbol *matching_counterpart(Matching *matching, int side, uint64_t address)
{
    int number = matching_number_at(matching, side, address);
    if (number < 0)
        return NULL;
    const int *partner = &matching->partners[side][number];
    if (*partner < 0 && !matching->has_compared_code &&
        (!matching_symbol(matching, side, (unsigned)number)->name ||
         has_unmatched_stripped(matching, !side))) {
        read_outlines(matching, 0);
        read_outlines(matching, 1);
        matching_compare_code(matching);
        matching->has_compared_code = true;
    }
    return *partner < 0 ? NULL : matching_symbol(matching, !side, (unsigned)*partner);
}

void matching_add_callers(Matching *matching, int side, GHashTable *entries)
{
    read_outlines(matching, side);
    for (unsigned before = 0; before < g_hash_table_size(entries);) {
        before = g_hash_table_size(entries);
        array_each (Outline, outline, matching->outlines[side])
            array_each (Callee, callee, outline->callees)
                if (g_hash_table_contains(entries, KEY(callee->target)))
                    g_hash_table_add(entries, KEY(outline->symbol->start));
    }
}
