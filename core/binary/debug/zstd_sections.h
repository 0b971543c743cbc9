/* Debug sections compressed with zstd, which elfutils reads only from version 0.189 on. */
#pragma once

#include "core/base/base.h"

#include <gelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

bool zstd_sections_exist(Elf *elf);

/* A nameless copy of the file, in memory, with such sections unpacked; or -1. */
int zstd_sections_unpack(Elf *elf, GError **error);
