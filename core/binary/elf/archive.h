/* The members of a static library. libelf takes a damaged one to end where the damage starts. */
#pragma once

#include "core/base/base.h"

#include <libelf.h>

/* The offset of each one's header, as a size_t. Fails unless the archive is whole. */
GArray *archive_members(Elf *archive, GError **error);
