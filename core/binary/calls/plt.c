/*
 * Linkers differ in the size, order and padding of entries, so nothing is found by position. Each
 * run of instructions that ends in a jump is one piece, named by the relocation of the slot it
 * reads.
 */
#include "core/binary/calls/plt.h"

#include "core/binary/decode/insn.h"
#include "core/binary/elf/relocations.h"
#include "core/binary/elf/symbols.h"

bool stub_is_got_slot(const Relocation *slot)
{
    return slot->type == R_X86_64_GLOB_DAT || slot->type == R_X86_64_JUMP_SLOT ||
           slot->type == R_X86_64_IRELATIVE;
}

static void name_from_slot(Image *image, const Relocation *slot, Stub *stub)
{
    stub->kind = STUB_PLT;
    stub->is_shared = false;
    stub->is_ifunc = slot->type == R_X86_64_IRELATIVE;
    stub->is_by_gold =
        stub->is_ifunc && image_section(image, ".note.gnu.gold-version", &(GElf_Shdr){0});
    stub->is_musl = g_strcmp0(slot->symbol, "__tls_get_addr") == 0 && image_uses_musl(image);
    stub->target = slot->symbol;
    stub->is_own = slot->symbol && slot->value && image_is_library(image);
    stub->own_function = stub->is_own ? slot->value : 0;
    const Symbol *resolver = stub->is_ifunc ? image_function_at(image, slot->value) : NULL;
    if (resolver)
        stub->target = resolver->name;
}

static void decode_section(Image *image, const char *name, GArray *stubs)
{
    GElf_Shdr section;
    if (!image_section(image, name, &section))
        return;
    Cursor rest = image_bytes_at(image, section.sh_addr),
           bytes = cursor_split(&rest, section.sh_size);
    Stub *stub = NULL;
    bool ended = true;
    Insn insn;
    for (uint64_t address = section.sh_addr; cursor_left(&bytes);
         address += insn.length, bytes.at += insn.length) {
        if (!insn_decode(bytes, address, &insn))
            insn = (Insn){.length = 1, .kind = INSN_TRAP};
        if (!stub || (ended && insn.kind != INSN_NOP && insn.kind != INSN_TRAP)) {
            array_push(stubs, Stub, .start = address, .kind = STUB_RETPOLINE, .section = name,
                       .is_shared = true);
            stub = array_at(stubs, Stub, stubs->len - 1);
            ended = false;
        }
        stub->end = address + insn.length;
        ended |= !insn_falls_through(&insn);
        bool reads_slot = insn.relative_at &&
                          (insn.kind == INSN_INDIRECT_JUMP || insn.mnemonic == ZYDIS_MNEMONIC_MOV);
        const Relocation *slot = reads_slot ? image_relocation_at(image, insn.target) : NULL;
        if (slot) {
            name_from_slot(image, slot, stub);
        } else if (insn.mnemonic == ZYDIS_MNEMONIC_PUSH) {
            stub->kind = STUB_LAZY_BINDING;
            stub->is_shared = false;
        } else if (insn.kind == INSN_INDIRECT_JUMP && stub->is_shared) {
            stub->kind = STUB_PLT;
            stub->is_shared = false;
        }
    }
}

GArray *plt_decode(Image *image)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GArray *stubs = array_new(Stub);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        decode_section(image, sections[i], stubs);
    g_array_sort(stubs, compare_leading_u64);
    return stubs;
}

static bool binds_at_load(const Image *image)
{
    uint64_t flags = 0;
    return image_dynamic_entry(image, DT_BIND_NOW, &flags) ||
           (image_dynamic_entry(image, DT_FLAGS, &flags) && (flags & DF_BIND_NOW));
}

/*
 * An unbound slot points back into the PLT. A call may skip the PLT entry only if the code there
 * pushes the slot's number itself.
 */
bool stub_slot_works_unbound(const Image *image, const Relocation *slot)
{
    enum {
        PUSH_NUMBER_BYTES = 5
    };
    if (slot->type != R_X86_64_JUMP_SLOT || binds_at_load(image))
        return true;
    Cursor stored = image_bytes_at(image, slot->address);
    uint64_t lazy = cursor_u64(&stored);
    Insn insn;
    while (insn_decode(image_bytes_at(image, lazy), lazy, &insn))
        if (insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
            lazy += insn.length;
        else
            return insn.mnemonic == ZYDIS_MNEMONIC_PUSH && insn.length == PUSH_NUMBER_BYTES;
    return false;
}
