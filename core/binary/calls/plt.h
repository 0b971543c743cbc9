/* The PLTs of GNU ld, gold, lld and mold. Private to core/binary. */
#pragma once

#include "core/binary/calls/stubs.h"

/* Stubs by start. The caller frees the array. */
GArray *plt_decode(Image *image);
