/* Code that only carries a call to its destination, recognised by decoding it. */
#pragma once

#include "core/binary/decode/insn.h"
#include "core/binary/elf/relocations.h"

typedef enum {
    STUB_PLT,
    STUB_GOT_CALL, /* no stub, but what -fno-plt leaves: the call instruction itself */
    STUB_LAZY_BINDING,
    STUB_TLS_GET_ADDR,
    STUB_TLS_DESCRIPTOR,
    STUB_RETPOLINE,
    STUB_ADJUSTOR,
    STUB_OBJC_LOOKUP,
} StubKind;

enum {
    STUB_KINDS = STUB_OBJC_LOOKUP + 1
};

typedef struct {
    uint64_t start, end;
    StubKind kind;
    const char *section;   /* for the PLT's parts, else NULL */
    const char *target;    /* as linked; NULL if it has none or it was stripped */
    uint64_t own_function; /* where the target lies, if is_own */
    bool is_ifunc;
    bool is_by_gold; /* which sends calls to its own IFUNCs through the PLT whatever the flags */
    bool is_musl;    /* it serves thread-local storage under that libc */
    bool is_own;     /* a library's way to a function that it defines itself */
    bool is_shared;  /* the retpoline that all of a PLT's entries go through */
} Stub;

typedef struct Stubs Stubs;

Stubs *stubs_new(Image *image);
void stubs_free(Stubs *stubs);

/* The stub that holds an address, or NULL. It lives as long as `stubs`. */
const Stub *stubs_at(Stubs *stubs, uint64_t address);

/* Whether the address is in one of the PLT's sections. Thread-safe. */
bool stubs_in_plt(const Stubs *stubs, uint64_t address);

/* The GOT slot through which the PLT entry at an address jumps, or NULL. Thread-safe. */
const Relocation *stubs_slot_behind(const Stubs *stubs, uint64_t address);

/* All the parts of the PLT: Stub by start. */
GArray *stubs_plt(const Stubs *stubs);

/* How far above the stack pointer the caller's return address is at this point; -1 if unknown. */
int stubs_return_offset(Stubs *stubs, const Stub *stub, uint64_t address);

/* Whether the loader fills this slot with a function's address, which then stays. */
bool stub_is_got_slot(const Relocation *slot);

/* Whether a call may go through the slot, past its PLT entry, before it is bound. */
bool stub_slot_works_unbound(const Image *image, const Relocation *slot);

/* Whether the name, which may be NULL, is that of an Objective-C method look-up. */
bool stub_is_lookup_name(const char *name);

/* Whether the binary defines or imports such a function. */
bool stubs_have_lookup(Stubs *stubs);

/* The register that the retpoline thunk at an address jumps through; none for other code. */
ZydisRegister stub_retpoline_register(const Image *image, uint64_t address);
