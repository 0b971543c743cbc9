/* Stubs that are functions: thunks, look-ups and the loader's helpers. Private to core/binary. */
#pragma once

#include "core/binary/calls/stubs.h"
#include "core/binary/elf/symbols.h"

/* The starts of the functions that bind a symbol; empty unless the image is the dynamic loader. */
GHashTable *thunks_find_binders(Image *image);

/* False for an ordinary function. */
bool thunk_recognise(Image *image, const Symbol *function, GHashTable *binders, Stub *stub);
