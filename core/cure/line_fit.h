/* Pads code so that its paths run over as few boundaries of 64-byte lines as they can. */
#pragma once

#include "core/cpu/cpu.h"

typedef struct {
    unsigned length;
    double executions;
    double arrivals;     /* by falling through from the instruction before */
    bool is_return_site; /* a return starts a new fetch there wherever it lies */
    bool takes_pad;      /* never the first */
    uint8_t pad;         /* before it */
} FittedInsn;

/* The crossings of a boundary with the present pads, plus `byte_price` or more for each of their
 * bytes. */
double line_fit_cost(const GArray *insns, unsigned offset, double byte_price);

/* Sets the pads, and returns the entry's offset in its line, which is a multiple of `alignment`. */
unsigned line_fit(GArray *insns, unsigned alignment, double byte_price);
