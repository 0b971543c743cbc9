/* Writing a cure into each language. Private to core/jobs/fix. */
#pragma once

#include "core/jobs/fix/built_attributes.h"
#include "core/jobs/fix/fix.h"

/* The function has an attribute that ours must not join, by hand or otherwise. */
#define ATTRIBUTE_CLASH g_quark_from_static_string("uopscope-attribute-clash")

typedef enum {
    PAD_AT_ENTRY,
    PADS_AT_LOOPS,
    PADS_PAST_ALIGNMENT /* at the loops too */
} AssemblyEdit;

/* These add splices to the file, or none and say why not. */
bool edit_c(SourceFile *file, const Cure *cure, BuiltAttributes built, GError **error);
bool edit_assembly(SourceFile *file, const Cure *cure, AssemblyEdit *made, GError **error);
bool edit_linker_script(SourceFile *file, const Cure *cure, GError **error);

/* For compiled code. The second needs the first to hold. */
bool loop_pads_fit(const SourceFile *file, const Cure *cure, GError **error);
void edit_loop_pads(SourceFile *file, Change *change); /* and adds to its advice */

/* What to type by hand, in its assembler's terms. The caller frees it. */
char *assembly_advice(const Cure *cure);

extern const char EMPTY_LINKER_SCRIPT[];

/* The caller frees it. */
char *placing_attribute(unsigned alignment, const Cure *cure);

/* Why something is pinned at an offset; and that for the entry, as C. The caller frees them. */
char *rationale_for(const Cure *cure, unsigned offset);
char *cure_rationale(const Cure *cure);
bool is_rationale(const char *line);

/* Rewrites such a comment in this part of the file's text. False if there is none. */
bool update_rationale(SourceFile *file, const char *start, const char *end, const Cure *cure);
