/*
 * Tells apart functions whose names shorten to the same text: overloads, a template's instances
 * and lambdas. Such a name gains the first of these that no namesake shares:
 *
 *     Value::getMetadata(unsigned int) const     its parameters, if they are short
 *     DenseMapBase<..>::grow [BasicBlock]        a word of its whole name
 *     DenseMapBase<..>::grow [Value 0x8d6ce0]    its address, after its rarest word
 */
#pragma once

#include "core/base/base.h"

typedef struct Namesakes Namesakes;

Namesakes *namesakes_new(void);
void namesakes_free(Namesakes *namesakes);

/* Takes over a demangled name. */
void namesakes_add(Namesakes *namesakes, char *demangled);

/*
 * The short name of one that was added; all must be added first. A function whose address is 0 may
 * keep a name that it shares. The caller frees the result.
 */
char *namesakes_name(Namesakes *namesakes, const char *demangled, uint64_t address);

/* The name that a function would have, were it told apart in the same way as `printed`. */
char *namesake_name_like(const char *demangled, const char *printed);

/*
 * Cuts a name that was told apart to `width` characters, at the cost of its scopes and of a word
 * before an address. NULL for any other text. The caller frees the result.
 */
char *namesake_fit(const char *printed, int width);

/* The address in a printed name, with what follows it; NULL if it holds none. */
const char *namesake_address_in(const char *printed);

/*
 * A hash of the scopes that open a mangled C++ name, which namesakes share. It is far cheaper than
 * demangling. 0 for any other name.
 */
guint namesake_key(const char *linked);
