#include "core/match/outline.h"

#include "core/base/parallel.h"

enum {
    SHORTEST_STRING = 4,
    LONGEST_STRING = 48,
    FEWEST_TELLING = 3 /* instructions; shorter blocks are found everywhere */
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t string_hash_at(const Image *image, uint64_t address)
{
    const Segment *segment = image_segment_at(image, address);
    Cursor bytes = image_bytes_at(image, address);
    size_t length = 0, most = MIN(cursor_left(&bytes), LONGEST_STRING);
    uint64_t hash = 1;
    for (; length < most && (g_ascii_isprint(bytes.at[length]) || bytes.at[length] == '\n');
         length++)
        hash = mix(hash, bytes.at[length]);
    return segment && !segment->writable && length >= SHORTEST_STRING &&
                   (length == most || !bytes.at[length])
               ? hash
               : 0;
}

/* The hash of the import or string that an instruction names, or 0. */
static uint64_t landmark_of(const Module *module, const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    uint64_t target = insn_is_direct(insn) ? insn->target : code_data_address(code, index);
    if (!target || insn->target_index >= 0 || module_is_generated(module))
        return 0;
    const Relocation *slot = insn_is_direct(insn) ? stubs_slot_behind(module->stubs, target)
                                                  : image_relocation_at(module->image, target);
    return slot && slot->symbol   ? mix(2, g_str_hash(slot->symbol))
           : insn_is_direct(insn) ? 0
                                  : string_hash_at(module->image, target);
}

static uint64_t mix_bytes(uint64_t hash, const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    const uint8_t *bytes = code_bytes_of(code, index).at;
    uint64_t address;
    unsigned skipped =
        insn->relative_at ? insn->relative_at : code_absolute_address(code, index, &address);
    for (unsigned at = 0; at < insn->length; at++)
        if (!skipped || at < skipped || at >= skipped + 4)
            hash = mix(hash, bytes[at]);
    return hash;
}

BlockHash *block_hashes(const Module *module, const Code *code)
{
    BlockHash *hashes = g_new0(BlockHash, code->blocks->len);
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        BlockHash *hash = &hashes[insn->block];
        if (insn_is_filler(insn) || (insn->kind == INSN_JUMP && insn->target_index >= 0))
            continue;
        /* A compiler inverts a branch, or changes its length, when it orders blocks otherwise. */
        bool is_conditional = insn->kind == INSN_CONDITIONAL;
        uint64_t operation = is_conditional ? UINT16_MAX + insn->condition / 2U : insn->mnemonic;
        hash->loose = mix(hash->loose, operation);
        hash->exact =
            insn_is_direct(insn) ? mix(hash->exact, operation) : mix_bytes(hash->exact, code, i);
        hash->exact = mix(hash->exact, landmark_of(module, code, i));
        hash->instructions++;
    }
    return hashes;
}

static void keep_distinct(GArray *values)
{
    g_array_sort(values, compare_leading_u64);
    unsigned kept = 0;
    array_each (uint64_t, value, values)
        if (!kept || *value != g_array_index(values, uint64_t, kept - 1))
            g_array_index(values, uint64_t, kept++) = *value;
    g_array_set_size(values, kept);
}

static void add_references(Outline *outline, Module *module, const Code *code,
                           const BlockHash *hashes)
{
    unsigned in_block = 0;
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        in_block = i == code_block(code, insn->block)->first ? 0 : in_block;
        uint64_t landmark = landmark_of(module, code, i);
        const Symbol *callee = insn->target && insn->target_index < 0
                                   ? module_function_at(module, insn->target)
                                   : NULL;
        if (landmark)
            g_array_append_val(outline->features, landmark);
        else if (callee && callee != outline->symbol)
            array_push(outline->callees, Callee, callee->start,
                       mix(hashes[insn->block].loose, ++in_block));
    }
}

static void draw_outline(void *item, void *context)
{
    Outline *outline = item;
    Module *module = context;
    g_autoptr(Code) code = code_decode(module->image, outline->symbol);
    if (!code)
        return;
    g_autofree BlockHash *hashes = block_hashes(module, code);
    for (const BlockHash *hash = hashes; hash < hashes + code_block_count(code); hash++) {
        outline->exact = hash->instructions ? mix(outline->exact, hash->exact) : outline->exact;
        if (hash->instructions >= FEWEST_TELLING)
            g_array_append_vals(outline->features, (uint64_t[]){hash->exact, hash->loose}, 2);
    }
    add_references(outline, module, code, hashes);
    keep_distinct(outline->features);
}

static void outline_clear(void *outline)
{
    g_array_unref(((Outline *)outline)->features);
    g_array_unref(((Outline *)outline)->callees);
}

GArray *outlines_of(Module *module)
{
    GArray *outlines = array_new(Outline);
    g_array_set_clear_func(outlines, outline_clear);
    image_relocations(module->image);
    array_each (Symbol, symbol, image_functions(module->image))
        array_push(outlines, Outline, symbol, 0, array_new(uint64_t), array_new(Callee));
    parallel_each_element(outlines, draw_outline, module);
    return outlines;
}
