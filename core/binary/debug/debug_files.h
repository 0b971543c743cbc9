/* Finds an image's symbols and DWARF, in it or in other files, and hands them to libdw. */
#pragma once

#include "core/binary/elf/image.h"

/* libdw's view of the symbols and unwind tables, with the separate debug file; or NULL. */
Dwfl_Module *image_debug(Image *image);

/* The image's DWARF, or NULL if none can be read. */
Dwarf *image_dwarf(Image *image);

/*
 * Starts to read the DWARF on another thread, since decompressing it can take as long as a study.
 */
void image_read_dwarf_ahead(Image *image);

/* Waits for that thread, if there is one. */
void image_await_dwarf(Image *image);

/* The separate file from which its DWARF was read, or NULL. */
const char *image_debug_file(Image *image);

/* Why an image has no lines, and what to do, as a clause. The caller frees it. */
char *image_why_no_lines(Image *image);

/* The file that dwz moved shared DWARF to, whether or not it was found; NULL if there is none. */
const char *image_supplement_name(Image *image);

/* The bytes of a DWARF section, named without ".debug_"; empty if it is absent. */
Cursor dwarf_section_bytes(Dwarf *dwarf, const char *name);

/* Whether any section of the file at `path` is compressed; and whether with zstd. */
bool file_has_compressed_sections(const char *path);
bool file_has_zstd_sections(const char *path);

/* Whether libdw may download debug files from the servers in DEBUGINFOD_URLS. Off at first. */
void image_allow_debuginfod(bool allow);

void debug_files_free(DebugFiles *files);
