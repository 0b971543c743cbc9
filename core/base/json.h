/* Jansson values for the project's conventions: unknown is null, and addresses are hex strings. */
#pragma once

#include "core/base/base.h"

#include <jansson.h>
#include <math.h>

/* Null for NULL. Bytes that are not UTF-8, which JSON cannot hold, become U+FFFD. */
static inline json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

/* Null for NAN. */
static inline json_t *json_figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* A whole number, or null for NAN. */
static inline json_t *json_count(double value)
{
    return fabs(value) < 0x1p63 ? json_integer(llround(value)) : json_figure(value);
}

static inline json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

static inline const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* NAN when the key is missing or not a number. */
static inline double json_get_figure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* `maker` is the command that writes such a file, for the error message. */
json_t *json_read_file(const char *path, const char *maker, GError **error);
