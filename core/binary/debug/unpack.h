/*
 * Decompresses a file's debug sections before libdw sees them. elfutils reads zstd only from
 * version 0.189 on, and its zlib takes three times as long as libdeflate.
 */
#pragma once

#include "core/base/base.h"

#include <gelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

bool elf_has_zstd_sections(Elf *elf);

/* A copy of an ELF file in memory, with its zlib and zstd sections decompressed. */
typedef struct {
    Elf *elf;
    uint8_t *bytes;
    size_t size;
} UnpackedElf;

UnpackedElf *unpacked_elf_new(Elf *elf, GError **error);
void unpacked_elf_free(UnpackedElf *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnpackedElf, unpacked_elf_free)
