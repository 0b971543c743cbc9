/* The members of a static library. libelf takes a damaged one to end where the damage starts. */
#pragma once

#include "core/base/base.h"

#include <libelf.h>

/* Returns the offset of each member's header, as a size_t. Fails if the archive is cut short. */
GArray *archive_members(Elf *archive, GError **error);
