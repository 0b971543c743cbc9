/* The PLTs of GNU ld, gold, lld and mold. Private to core/stubs. */
#pragma once

#include "core/stubs/stubs.h"

/* Stubs by start. The caller frees the array. */
GArray *plt_decode(Image *image);
