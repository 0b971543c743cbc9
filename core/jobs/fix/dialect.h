/* How each assembler spells a pad. Private to core/jobs/fix. */
#pragma once

#include "core/cure/cure.h"

typedef struct {
    const char *comment_start, *comment_end;
    const char *idle_line; /* a pattern for lines that emit nothing */
    const char *own_line;  /* a pattern for those that the functions below give */
    /* These append lines, each with a tab before it and a newline after. */
    void (*put_nops)(GString *text, unsigned bytes);
    void (*put_offset)(GString *text, unsigned offset); /* what follows lies there, modulo 64 */
} Dialect;

const Dialect *dialect_of(const Cure *cure);

/* The lines of put_offset, quoted for a sentence. The caller frees it. */
char *dialect_offset_phrase(const Dialect *dialect, unsigned offset);
