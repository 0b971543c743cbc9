/* What every file needs: GLib, errors, scope guards and typed walks over GLib's containers. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define UOPSCOPE_VERSION "0.2.0"

#define UOPSCOPE_ERROR g_quark_from_static_string("uopscope")

typedef enum {
    ERROR_FAILED,
    ERROR_COMMAND_NOT_FOUND,
    ERROR_COMMAND_NOT_RUNNABLE,
    ERROR_INTERRUPTED,
    ERROR_UNSUPPORTED_FILE, /* no other copy of the file would do better */
    ERROR_NOT_SUPPLIED,     /* --binary-dir was searched for it in vain */
} ErrorCode;

/* Sets *error and is false, so that a caller can `return fail(error, ...)`. */
#define fail(error, ...) (g_set_error(error, UOPSCOPE_ERROR, ERROR_FAILED, __VA_ARGS__), false)

/* The same with an ErrorCode, for callers that must tell this failure from others. */
#define fail_as(error, code, ...) (g_set_error(error, UOPSCOPE_ERROR, code, __VA_ARGS__), false)

/* As `fail`, for functions that return a pointer. */
#define fail_null(error, ...) (g_set_error(error, UOPSCOPE_ERROR, ERROR_FAILED, __VA_ARGS__), NULL)

static inline void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define auto_fd __attribute__((cleanup(fd_close)))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Reserving one element keeps `data` from being NULL, which pointer arithmetic would not allow. */
#define array_new(type) g_array_sized_new(FALSE, TRUE, sizeof(type), 1)
#define array_at(array, type, index) (&g_array_index(array, type, index))
#define array_push(array, type, ...) g_array_append_vals(array, &(type){__VA_ARGS__}, 1)

/* The array must not grow during the walk. */
#define array_each(type, item, array)                                                              \
    for (type *item = (type *)(void *)(array)->data, *item##_after = item + (array)->len;          \
         item < item##_after; item++)

#define pointers_each(type, item, array)                                                           \
    for (type * item, **item##_at = (type **)(array)->pdata;                                       \
         item##_at && item##_at < (type **)(array)->pdata + (array)->len &&                        \
         (item = *item##_at, true);                                                                \
         item##_at++)

/* Walks the values of a hash table, which must not be NULL. */
#define table_each(type, item, table)                                                              \
    for (GHashTableIter item##_at, *item##_once = table_walk(&item##_at, table); item##_once;      \
         item##_once = NULL)                                                                       \
        for (type * item; (item = table_next(&item##_at));)

static inline GHashTableIter *table_walk(GHashTableIter *walk, GHashTable *table)
{
    g_hash_table_iter_init(walk, table);
    return walk;
}

static inline void *table_next(GHashTableIter *walk)
{
    void *value;
    return g_hash_table_iter_next(walk, NULL, &value) ? value : NULL;
}

/* An integer as a hash table's key. */
#define KEY(number) GSIZE_TO_POINTER((gsize)(number))

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
    return value - value % unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return round_down(value + unit - 1, unit);
}

/* Addresses or offsets from `start` up to `end`. */
typedef struct {
    uint64_t start, end;
} Extent;

/* Orders elements whose first member is a uint64_t. */
static inline int compare_leading_u64(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* In an array so ordered: how many elements have a key of at most `key`. */
static inline unsigned array_count_up_to(GArray *array, uint64_t key)
{
    size_t size = g_array_get_element_size(array);
    unsigned low = 0, high = array->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (*(const uint64_t *)(void *)(array->data + middle * size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last element whose key is at most `key`, or NULL. */
static inline void *array_floor(GArray *array, uint64_t key)
{
    size_t count = array_count_up_to(array, key);
    return count ? array->data + (count - 1) * g_array_get_element_size(array) : NULL;
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
