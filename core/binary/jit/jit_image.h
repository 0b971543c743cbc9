/* Generated code as an Image, so that it is decoded and modelled like a file's. */
#pragma once

#include "core/binary/elf/image.h"

/* Of one generation, whose functions do not overlap, at their run-time addresses. */
Image *jit_image_new(const char *path, JitDump *dump, const GPtrArray *generation);
