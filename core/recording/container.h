/* The parts of a perf.data file outside its records. Private to the reader. */
#pragma once

#include "core/recording/reader.h"

/* Reads the file's header, events and features, and finds its data. */
bool container_read(Recording *recording, GError **error);

/*
 * Reads a record that carries attributes or features in perf's pipe format. Ignores other records.
 * False if it is damaged.
 */
bool container_read_record(Recording *recording, Record record);

bool fail_damaged(const Recording *recording, uint64_t offset, const char *what, GError **error);
