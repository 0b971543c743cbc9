/* The feature section that holds what perf's format has no place for. */
#pragma once

#include "core/base/cursor.h"
#include "core/recording/header.h"

void notes_decode(Cursor *section, RecordingHeader *header);
void notes_encode(const RecordingHeader *header, GByteArray *out);
