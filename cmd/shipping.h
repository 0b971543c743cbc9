/* How apply and try save a copy: finished, checked, and with all that belongs to it. */
#pragma once

#include "cmd/destination.h"
#include "cmd/reporting.h"

typedef struct {
    Destination destination;
    const char *draft, *original;
    const Reporting *reporting; /* for the recordings and CPUs that shaped it */
    const char *trial;          /* the file that did, or NULL */
    const char *options;
    bool is_counting; /* verify cannot check such a copy */

    GPtrArray *warnings; /* gets what its user should know of the copy */
    char *debug_file;    /* filled in if one was written; the caller frees it */
} Shipment;

/* Writes nothing unless the copy passes `verify`. */
bool shipment_write(Shipment *shipment, GError **error);
