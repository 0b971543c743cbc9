/* The compiler and linker flags that uopscope can advise. A set of them is joined with `|`. */
#pragma once

#include "core/cpu/calibration.h"

typedef enum {
    FLAG_SYMBOLIC_FUNCTIONS = 1 << 0,
    FLAG_NO_PLT = 1 << 1,
    FLAG_KEEP_COMPUTED_GOTOS = 1 << 2,
    FLAG_INITIAL_EXEC_TLS = 1 << 3,
    FLAG_BIND_NOW = 1 << 4,
    FLAG_ALIGN_LOOPS = 1 << 5,
    FLAG_PAD_JUMPS = 1 << 6,
    FLAGS_END = 1 << 7
} BuildFlag;

typedef unsigned BuildFlags;

/* The flags as gcc takes them, separated by spaces. The text is never freed. */
const char *build_flags_text(BuildFlags flags);

/* The set that build_flags_text spells so, or 0 if there is none. */
BuildFlags build_flags_parse(const char *text);

/* The flag that avoids this kind of hazard throughout a build, or 0. */
BuildFlags build_flags_avoiding(HazardKind kind);
