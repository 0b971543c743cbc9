/* Binaries of which no copy could be right. */
#include "core/binary/elf/origins.h"
#include "core/binary/elf/relocations.h"
#include "core/rewrite/survey/survey.h"

#include <sys/xattr.h>

/* Whether it has a function of this name, or imports one. */
static bool names(Image *image, const char *name)
{
    array_each (Symbol, function, image_functions(image))
        if (g_strcmp0(function->name, name) == 0)
            return true;
    array_each (Relocation, relocation, image_relocations(image))
        if (g_strcmp0(relocation->symbol, name) == 0)
            return true;
    return false;
}

/* A stripped node still exports the function that finds the builtins, but does not name them. */
static bool hides_v8_builtins(Image *image)
{
    array_each (Symbol, function, image_functions(image))
        if (is_v8_builtin(function))
            return false;
    return names(image, "_ZN2v88internal23DefaultEmbeddedBlobCodeEv");
}

static bool check_runtime(Image *image, GError **error)
{
    GElf_Shdr section;
    if (image_section(image, ".gopclntab", &section) ||
        image_section(image, ".note.go.buildid", &section))
        return fail(error,
                    "Go's runtime looks its code up by address, in tables that a move would break");
    if (names(image, "caml_call_gc"))
        return fail(
            error,
            "OCaml's collector looks return addresses up, in tables that a move would break");
    if (hides_v8_builtins(image))
        return fail(error,
                    "V8 looks its builtins up by address, and no symbols say where they lie");
    if (names(image, "stg_upd_frame_info") ||
        image_section(image, ".debug-ghc-link-info", &section))
        return fail(error, "Haskell's runtime reads tables that lie just before return addresses");
    if (image_section(image, "xray_instr_map", &section))
        return fail(error, "it lists places in its code that are to be patched as it runs; build "
                           "it without -fxray-instrument");
    if (image_section(image, ".note.GNU-split-stack", &section))
        return fail(error, "it has split stacks, which count on the bytes after a call; build it "
                           "without -fsplit-stack");
    return true;
}

static bool is_loader(Image *image)
{
    GElf_Phdr interpreter;
    return image_is_library(image) && image->header.e_entry &&
           !image_program_header(image, PT_INTERP, &interpreter) && names(image, "_dl_debug_state");
}

static bool check_form(Image *image, GError **error)
{
    enum {
        ADDED_SECTIONS = 12
    };
    const GElf_Ehdr *header = &image->header;
    GElf_Shdr section;
    uint64_t flags = 0;
    if (!header->e_shstrndx || header->e_shstrndx >= header->e_shnum ||
        header->e_shnum + ADDED_SECTIONS >= SHN_LORESERVE)
        return fail(error, "it has no usable section headers, so its code cannot be told from its "
                           "data; start from the file as it was linked, or as strip left it");
    if (image_section(image, MOVED_CODE_SECTION, &section))
        return fail(error, "uopscope has rewritten it already; start from the original");
    if (image_dynamic_entry(image, DT_TEXTREL, &flags) ||
        (image_dynamic_entry(image, DT_FLAGS, &flags) && (flags & DF_TEXTREL)))
        return fail(error,
                    "the loader writes into its code (text relocations); compile it with -fPIC");
    array_each (Segment, segment, image->segments)
        if (segment->executable && segment->writable)
            return fail(error, "its code is writable, so it may change itself");
    if (is_loader(image))
        return fail(error, "it is a dynamic loader, and Linux before 6.7 cannot load one that has "
                           "code after its .bss; rewrite a program that is linked with -static");
    return true;
}

bool survey_check_file(Image *image, GError **error)
{
    if (image->status.st_mode & (S_ISUID | S_ISGID))
        return fail(error, "it is set-user-ID or set-group-ID, which a copy would not be; rewrite "
                           "a plain copy of it, and give the result its mode with chmod");
    if (getxattr(image->path, "security.capability", NULL, 0) > 0)
        return fail(error, "it has file capabilities, which a copy would lack; rewrite a plain "
                           "copy of it, and give them to the result with setcap");
    return check_runtime(image, error) && check_form(image, error);
}

/* gdb can be told to profile itself, and would then only miss the moved code. */
static bool only_starts_profiling(const Survey *survey, const CodeReference *use)
{
    enum {
        LOOK_AHEAD = 4
    };
    Insn insn = {.address = use->base};
    for (int i = 0; use->kind == REFERENCE_ADDRESS && i < LOOK_AHEAD && !insn_is_branch(&insn); i++)
        if (!insn_decode(image_bytes_at(survey->image, insn_end(&insn)), insn_end(&insn), &insn))
            return false;
    const Relocation *slot =
        insn_is_direct(&insn) ? stubs_slot_behind(survey->stubs, insn.target) : NULL;
    return slot && g_strcmp0(slot->symbol, "monstartup") == 0 && !names(survey->image, "mcount");
}

bool survey_check_code(const Survey *survey, GError **error)
{
    if (!survey->facts->len)
        return fail(error, "no symbols or unwind entries say where its functions lie; use a build "
                           "that is not stripped");
    array_each (FunctionFacts, facts, survey->facts)
        if (facts->is_large_model)
            return fail(error, "it has code of the large model (-mcmodel=large), which finds "
                               "functions and data by distances that a move would change");
    /* Without separate segments, data may start just there. */
    GElf_Shdr data;
    if (image_section(survey->image, ".rodata", &data) && data.sh_addr == survey->text_end)
        return true;
    references_each (use, survey, survey->text_end, survey->text_end + 1)
        if ((use->kind == REFERENCE_ADDRESS || use->kind == REFERENCE_RELOCATION ||
             use->kind == REFERENCE_CONSTANT) &&
            !only_starts_profiling(survey, use))
            return fail(error,
                        "at 0x%" PRIx64 " it takes the end of its code (etext), and moved code "
                        "would lie beyond that; build it without that use, which -pg adds",
                        use->field);
    return true;
}
