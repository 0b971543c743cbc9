/* A report as a JSON tree (docs/output.md), for the formats that are built on it. */
#pragma once

#include "core/base/json.h"
#include "core/profile/symbolize.h"
#include "core/view/view.h"

/* New objects: with the keys of a location, and with only `file` and `line`. */
json_t *location_json(Location location);
json_t *position_json(const char *file, int line);

/* Null for NO_ADDRESS. */
json_t *address_json(uint64_t address);

/* Bit n of `chosen` selects the scope's nth CPU. */
json_t *cpus_json(const Study *study, uint64_t chosen);

/* All of a function's row but its location and share. */
json_t *function_figures_json(const View *view, const CodeRow *function);

/* In advice.c. */
json_t *finding_json(const View *view, const void *data);
json_t *plan_json(const Cure *plan);
json_t *cure_json(const Cure *cure);
json_t *assessment_json(const Study *study);
json_t *capacities_json(const Study *study);
json_t *footprint_json(const Study *study);
json_t *counting_json(const Study *study);
json_t *pressure_json(const View *view);

/* In sweeps.c. */
json_t *sweeps_json(const Study *study, const GArray *rows);

json_t *report_document(const View *view);

/* The keys that describe the recordings and their modules. */
json_t *recording_json(const Profile *profile);
json_t *modules_json(const Profile *profile);

/* Adds the keys of `more` to `object`, releases `more` and returns `object`. */
static inline json_t *json_with(json_t *object, json_t *more)
{
    json_object_update_new(object, more);
    return object;
}
