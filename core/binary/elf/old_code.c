#include "core/binary/elf/old_code.h"

#include "core/binary/decode/insn.h"
#include "core/binary/elf/origins.h"

/* Where the jump at an entry ends, or 0. The bytes after it are the rest of some instruction. */
static uint64_t end_of_entry_jump(const Image *image, uint64_t entry)
{
    Insn insn = {0};
    insn_decode(image_bytes_at(image, entry), entry, &insn);
    if (insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        insn_decode(image_bytes_at(image, insn_end(&insn)), insn_end(&insn), &insn);
    return insn.kind == INSN_JUMP && image_origin_of(image, insn.target) == entry &&
                   insn.target != entry
               ? insn_end(&insn)
               : 0;
}

void old_code_mark(const Image *image, GArray **functions)
{
    OriginsHeader header;
    g_autoptr(GArray) origins = image_origins(image, &header), starts = array_new(uint64_t),
                      before = *functions;
    array_each (Origin, origin, origins)
        array_push(starts, uint64_t, header.lowest + origin->old_offset);
    g_array_sort(starts, compare_leading_u64);
    *functions = array_new(Symbol);
    array_each (Symbol, function, before) {
        const uint64_t *last = array_floor(starts, function->end - 1);
        function->is_old = last && *last >= function->start;
        uint64_t cut = function->is_old ? end_of_entry_jump(image, function->start) : 0;
        Symbol head = *function, rest = *function;
        head.end = cut ? MIN(cut, head.end) : head.end;
        g_array_append_val(*functions, head);
        if (!cut || *last < cut)
            continue;
        /* A computed jump may still lead there. */
        rest.start = g_array_index(starts, uint64_t, array_count_up_to(starts, cut - 1));
        g_array_append_val(*functions, rest);
    }
}
