/* Times for people to read. */
#pragma once

#include "core/base/base.h"

#include <math.h>

/* "1.25 ms", in the unit that suits it; "-" for NAN. The caller frees it. */
static inline char *seconds_phrase(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    unsigned unit = 0;
    for (; seconds > 0 && seconds < 0.9995 && unit + 1 < G_N_ELEMENTS(units); unit++)
        seconds *= 1000;
    return isnan(seconds) ? g_strdup("-") : g_strdup_printf("%.3g %s", seconds, units[unit]);
}
