/* A radix sort of the keys, after which each element is moved once. */
#include "core/base/sort.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

typedef struct {
    uint64_t key;
    size_t index;
} Keyed;

static void sort_by_digit(const Keyed *from, Keyed *to, size_t count, unsigned shift)
{
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS + 1]++;
    for (unsigned digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void array_sort_by_key(GArray *array)
{
    size_t count = array->len, size = g_array_get_element_size(array);
    g_autofree Keyed *keys = g_new(Keyed, count);
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (Keyed){*(const uint64_t *)(void *)(array->data + i * size), i};
        varying |= keys[i].key ^ keys[0].key;
        is_sorted &= !i || keys[i - 1].key <= keys[i].key;
    }
    if (is_sorted)
        return;
    g_autofree Keyed *spare = g_new(Keyed, count);
    Keyed *from = keys, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        sort_by_digit(from, to, count, shift);
        Keyed *sorted = to;
        to = from;
        from = sorted;
    }
    /* The elements move in place, one cycle of the permutation at a time. */
    g_autofree char *held = g_malloc(size);
    for (size_t first = 0; first < count; first++) {
        if (from[first].index == first)
            continue;
        memcpy(held, array->data + first * size, size);
        for (size_t at = first, source; (source = from[at].index) != at; at = source) {
            memcpy(array->data + at * size, source == first ? held : array->data + source * size,
                   size);
            from[at].index = at;
        }
    }
}
