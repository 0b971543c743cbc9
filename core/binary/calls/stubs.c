#include "core/binary/calls/stubs.h"

#include "core/binary/calls/plt.h"
#include "core/binary/calls/thunks.h"
#include "core/binary/decode/insn.h"
#include "core/binary/elf/relocations.h"
#include "core/binary/unwind/unwind.h"

struct Stubs {
    Image *image;
    GArray *plt;
    GHashTable *binders;
    GHashTable *functions; /* by start: a Stub, or NULL for an ordinary function */
    bool sought_lookup, has_lookup;
};

Stubs *stubs_new(Image *image)
{
    Stubs *stubs = g_new(Stubs, 1);
    *stubs = (Stubs){image, plt_decode(image), thunks_find_binders(image),
                     .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return stubs;
}

void stubs_free(Stubs *stubs)
{
    if (!stubs)
        return;
    g_array_unref(stubs->plt);
    g_hash_table_unref(stubs->binders);
    g_hash_table_unref(stubs->functions);
    g_free(stubs);
}

bool stubs_in_plt(const Stubs *stubs, uint64_t address)
{
    const Stub *stub = array_floor(stubs->plt, address);
    return stub && address < stub->end;
}

const Relocation *stubs_slot_behind(const Stubs *stubs, uint64_t address)
{
    const Stub *stub = array_floor(stubs->plt, address);
    for (Insn insn; stub && stub->kind == STUB_PLT && address < stub->end &&
                    insn_decode(image_bytes_at(stubs->image, address), address, &insn);
         address += insn.length)
        if (insn.relative_at)
            return image_relocation_at(stubs->image, insn.target);
    return NULL;
}

GArray *stubs_plt(const Stubs *stubs)
{
    return stubs->plt;
}

const Stub *stubs_at(Stubs *stubs, uint64_t address)
{
    if (stubs_in_plt(stubs, address))
        return array_floor(stubs->plt, address);
    const Symbol *function = image_function_at(stubs->image, address);
    void *known = NULL;
    if (function &&
        !g_hash_table_lookup_extended(stubs->functions, KEY(function->start), NULL, &known)) {
        Stub stub;
        known = thunk_recognise(stubs->image, function, stubs->binders, &stub)
                    ? g_memdup2(&stub, sizeof(stub))
                    : NULL;
        if (known && (stub.kind == STUB_TLS_GET_ADDR || stub.kind == STUB_TLS_DESCRIPTOR))
            ((Stub *)known)->is_musl = image_uses_musl(stubs->image);
        g_hash_table_insert(stubs->functions, KEY(function->start), known);
    }
    return known;
}

bool stubs_have_lookup(Stubs *stubs)
{
    if (stubs->sought_lookup)
        return stubs->has_lookup;
    stubs->sought_lookup = true;
    array_each (Relocation, relocation, image_relocations(stubs->image))
        stubs->has_lookup |= stub_is_lookup_name(relocation->symbol);
    array_each (Symbol, function, image_functions(stubs->image))
        stubs->has_lookup |= stub_is_lookup_name(function->name);
    return stubs->has_lookup;
}

int stubs_return_offset(Stubs *stubs, const Stub *stub, uint64_t address)
{
    if (stub->kind == STUB_LAZY_BINDING)
        return -1;
    if (stub->kind == STUB_RETPOLINE) {
        /* Past its opening call, a retpoline has a word of its own on the stack. */
        Insn insn;
        return insn_decode(image_bytes_at(stubs->image, address), address, &insn) &&
                       insn.kind == INSN_CALL
                   ? 0
                   : 8;
    }
    return stub->section || address == stub->start ? 0
                                                   : unwind_return_offset(stubs->image, address);
}
