/* Why a function stays where it is. */
#pragma once

#include "core/base/base.h"

typedef enum __attribute__((packed)) {
    OBSTACLE_NONE,
    OBSTACLE_UNDECODED,
    OBSTACLE_READS_OWN_ADDRESS,
    OBSTACLE_INSIDE_INSTRUCTION,
    OBSTACLE_READ_AS_DATA,
    OBSTACLE_NARROW_BRANCH,
    OBSTACLE_SIGNAL_RETURN,
    OBSTACLE_V8_BUILTIN,
    OBSTACLE_CFI_TABLE,
    OBSTACLE_RESTARTABLE,
    OBSTACLE_EXCEPTION_TABLE,
    OBSTACLE_UNWIND_ENTRY,
    OBSTACLE_LAZY_PLT,
    OBSTACLE_ADDRESS_ARITHMETIC,
    OBSTACLE_ADDRESS_BOUND,
    OBSTACLE_BOUNDED_SECTION,
    OBSTACLE_SIGNAL_CONTEXT,
    OBSTACLE_LABEL_TAKEN,
    OBSTACLE_INLINE_ARGUMENTS,
    OBSTACLE_PATCHABLE,
    OBSTACLE_COMPUTED_JUMP,
    OBSTACLE_TAKES_FLAGS,
    OBSTACLE_NO_ROOM_AT_ENTRY,
    OBSTACLE_OLD_CODE_RAN,
    OBSTACLE_CALLED_BY_POINTER,
    OBSTACLE_NOT_COUNTED,
    OBSTACLE_NO_FUNCTION,
} ObstacleKind;

typedef struct {
    uint64_t address; /* of the instruction or table that shows it */
    ObstacleKind kind;
} Obstacle;

#define NO_OBSTACLE ((Obstacle){0})
#define OBSTACLE(name, at) ((Obstacle){(at), OBSTACLE_##name})

/* A clause about the function, with a remedy where one exists. The caller frees it. */
char *obstacle_phrase(Obstacle obstacle);
