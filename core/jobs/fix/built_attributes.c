#include "core/jobs/fix/built_attributes.h"

#include "core/binary/debug/source.h"
#include "core/binary/elf/relocations.h"
#include "core/jobs/fix/source_file.h"

enum {
    ENDBR64_BYTES = 4,
    NOP = 0x90
};

/* The binary may have been rebuilt since. Static functions can share a name. */
static const Symbol *find_function(Image *image, const Cure *cure)
{
    const Symbol *found = NULL;
    array_each (Symbol, function, image_functions(image)) {
        g_autofree char *name = symbol_linkage_name(function->name);
        if (g_strcmp0(name, cure->source.linkage_name) == 0 &&
            (function->start == cure->location.address || (name && !found)))
            found = function;
    }
    return found;
}

/* Where its nops begin, by the compiler's table of them; or 0. */
static uint64_t patch_site(Image *image, const Symbol *function)
{
    GElf_Shdr table;
    if (!image_section(image, "__patchable_function_entries", &table))
        return 0;
    /* Before an entry, gcc and clang both write nops of one byte. */
    uint64_t earliest = function->start,
             latest = MIN(function->start + ENDBR64_BYTES, function->end - 1);
    for (;; earliest--) {
        Cursor before = image_bytes_at(image, earliest - 1);
        if (cursor_u8(&before) != NOP)
            break;
    }
    for (uint64_t at = 0; at < MIN(table.sh_size, image->size); at += sizeof(uint64_t)) {
        uint64_t site = image_pointer_at(image, table.sh_addr + at);
        if (site && site >= earliest && site <= latest)
            return site;
    }
    return 0;
}

static bool starts_with_nop(Image *image, const Symbol *function)
{
    g_autoptr(Code) code = code_decode(image, function);
    if (!code || !code->insns->len)
        return false;
    unsigned first = code->insns->len > 1 && code_insn(code, 0)->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    return code_insn(code, first)->mnemonic == ZYDIS_MNEMONIC_NOP;
}

BuiltAttributes built_attributes_of(const Cure *cure, GPtrArray *warnings)
{
    g_autofree char *path = path_from_json(cure->source.module);
    g_autoptr(Image) opened = cure->location.module ? NULL : image_open(path, NULL);
    Image *image = cure->location.module ? cure->location.module->image : opened;
    const Symbol *function = image ? find_function(image, cure) : NULL;
    if (!function) {
        warn(
            warnings, "attributes-unchecked",
            "%s is gone or lacks a function of the trial, so the patch may clash with an alignment "
            "or a patchable entry that comes from a macro, a prototype or a flag. Build it, and "
            "run "
            "fix again.",
            cure->source.module);
        return (BuiltAttributes){0};
    }
    uint64_t site = patch_site(image, function);
    bool is_as_cured = site + cure->offset == function->start && !starts_with_nop(image, function);
    return (BuiltAttributes){
        (unsigned)MIN(image_declared_alignment_at(image, function->start), INT_MAX),
        site && !is_as_cured};
}
