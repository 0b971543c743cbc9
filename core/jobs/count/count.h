/* `--count`: runs a command again, with copies that count their branches and note their path. */
#pragma once

#include "core/experiment/reference.h"

typedef struct {
    bool takes_path;    /* also trace basic blocks, in a further run, for the simulator */
    double least_share; /* of the time, for a module to be counted */
} CountRequest;

/*
 * `profile` is of the original. Fails only if runs cannot be made; what cannot be counted becomes a
 * warning, and the result then has no modules. After Ctrl-C it holds what was counted until then.
 */
Counts *count_run(Reference *reference, Profile *profile, const CountRequest *request,
                  GPtrArray *warnings, GError **error);
