/* A cure in the terms of source code: where it goes, whether a compiler can give it, and its words.
 */
#include "core/binary/debug/source.h"
#include "core/base/text.h"
#include "core/cure/cure.h"
#include "core/profile/symbolize.h"

enum {
    MOST_LOOPS = 8
};

Assembly cure_assembly(const Cure *cure)
{
    const CureSource *source = &cure->source;
    return text_matches("^(NASM|yasm)", source->producer) || text_matches("\\.n?asm$", source->file)
               ? ASSEMBLY_NASM
           : !text_matches("\\.(s|S|sx)$", source->file) ? ASSEMBLY_NONE
           : text_matches("^Go ", source->producer)      ? ASSEMBLY_GO
                                                         : ASSEMBLY_GNU;
}

/* Cargo's release builds have no debug information, but their names are mangled as only Rust's are.
 */
bool cure_is_in_rust(const Cure *cure)
{
    const CureSource *source = &cure->source;
    if (source->producer)
        return strstr(source->producer, "rustc") && !cure_is_in_assembly(cure);
    return source->linkage_name && g_strcmp0(source->linkage_name, source->symbol) != 0 &&
           g_regex_match_simple("^_R|^_ZN.*17h[0-9a-f]{16}E", source->linkage_name, G_REGEX_RAW, 0);
}

bool module_is_go(const Module *module)
{
    GElf_Shdr section;
    return module && module->image &&
           (image_section(module->image, ".gopclntab", &section) ||
            image_section(module->image, ".note.go.buildid", &section));
}

char *pad_phrase(Module *module, const Pad *pad)
{
    const SourceLocation *source = symbolize((Location){module, pad->address});
    g_autofree char *position = own_position_phrase(source);
    g_autofree char *where = source->line > 0 ? g_strdup_printf(" (%s)", position) : g_strdup("");
    return g_strdup_printf(
        "%u byte%s of nops before %s0x%" PRIx64 "%s, %s", pad->bytes, plural(pad->bytes),
        pad->address == source->function_start ? "the entry, " : "", pad->address, where,
        !pad->executed ? "never executed"
        : pad->in_loop ? "executed in a loop"
                       : "executed outside the loop");
}

char *cure_brief(const Cure *cure)
{
    if (cure->kind == CURE_PLT_BYPASS)
        return g_strdup("bypass the PLT");
    if (cure->kind == CURE_LAYOUT)
        return g_strdup("reordered");
    if (!cure_moves_code(cure))
        return g_strdup(cure->kind == CURE_FLAG ? "build flag" : "source change");
    unsigned pads = cure->pads->len;
    return pads ? g_strdup_printf("entry at %u mod 64, nops in %u place%s", cure->offset, pads,
                                  plural(pads))
                : g_strdup_printf("entry at %u mod 64", cure->offset);
}

static char *how_to_move(const Cure *cure)
{
    const char *name = symbolize(cure->location)->name;
    if (cure->kind == CURE_PLT_BYPASS)
        return g_strdup_printf("Make %s bypass the PLT: compile it with -fno-plt, or declare "
                               "what it calls __attribute__((noplt)).",
                               name);
    unsigned now = (unsigned)(cure->location.address % LINE_BYTES);
    GString *how = g_string_new(NULL);
    if (now == cure->offset)
        g_string_printf(how, "Keep the entry of %s at offset %u modulo 64", name, now);
    else
        g_string_printf(how, "Move the entry of %s to offset %u modulo 64 (now %u)", name,
                        cure->offset, now);
    g_autofree char *only = cure->pads->len == 1
                                ? pad_phrase(cure->location.module, array_at(cure->pads, Pad, 0))
                                : NULL;
    if (only)
        g_string_append_printf(how, ", and insert %s", only);
    else if (cure->pads->len)
        g_string_append_printf(how, ", and insert nops in %u places", cure->pads->len);
    return g_string_free(g_string_append_c(how, '.'), FALSE);
}

/*
 * Whether a file holds macros that wrap every instruction, as x264's and dav1d's x86inc.asm does.
 */
static bool is_macro_library(const char *file)
{
    return text_matches("x86(inc|util)\\.asm$|\\.(inc|mac|h)$", file);
}

static void locate_loop(Cure *cure, const Code *code, const Loop *loop, PinnedLoop *pinned)
{
    Module *module = cure->location.module;
    uint64_t start = code_insn(code, loop->first)->address;
    unsigned count = 0;
    for (unsigned i = loop->first; i <= loop->last && count < G_N_ELEMENTS(pinned->lines); i++) {
        const SourceLocation *position = symbolize((Location){module, code_insn(code, i)->address});
        if (g_strcmp0(position->file, cure->source.file) != 0 ||
            (count && pinned->lines[count - 1] == position->line))
            continue;
        pinned->file = position->file;
        pinned->lines[count++] = position->line;
        if (i == loop->first)
            pinned->starts_line =
                image_position_at(module->image, start - 1).line != position->line;
    }
    pinned->label = image_label_at(module->image, start);
}

/* Notes where the cure puts each innermost loop that holds over a tenth of the function's time. */
static void pin_hot_loops(Cure *cure, const Code *code)
{
    const Module *module = cure->location.module;
    double time = module_tally(module, code->start, code->end).time;
    g_autofree InsnHeat *no_heat = g_new0(InsnHeat, code->insns->len);
    g_autofree uint8_t *pads = cure_pad_bytes(cure, code);
    g_autoptr(Layout) layout = layout_new(code, no_heat, 0, code->insns->len - 1);
    layout_place(layout, cure->offset, pads);
    for (unsigned i = 0; i < code->loops->len && cure->source.loops->len < MOST_LOOPS; i++) {
        const Loop *loop = code_loop(code, (int)i);
        uint64_t start = layout_of(layout, loop->first)->address,
                 end = layout_insn_end(layout_of(layout, loop->last));
        PinnedLoop pinned = {i, (unsigned)(start % LINE_BYTES), .bytes = (unsigned)(end - start)};
        if (!loop->is_innermost ||
            10 * module_time_in(module, code, loop->first, loop->last) <= time)
            continue;
        if (cure_is_in_assembly(cure))
            locate_loop(cure, code, loop, &pinned);
        g_array_append_val(cure->source.loops, pinned);
    }
}

/* In compiled code, a loop that starts on a boundary may be aligned there without needing nops. */
static bool may_align_inside(const Code *code, bool is_compiled)
{
    array_each (Loop, loop, code->loops)
        if (is_compiled && code_insn(code, loop->first)->address % 8 == 0)
            return true;
    array_each (Insn, insn, code->insns)
        if (insn->kind == INSN_NOP && insn_end(insn) % 8 == 0)
            return true;
    return false;
}

/* The least shift that the padding inside would survive. A compiler's usually is under 16 bytes. */
static unsigned least_shift(const Code *code, bool is_compiled)
{
    unsigned shift = COMPILER_ALIGNMENT, run = 0;
    array_each (Insn, insn, code->insns) {
        run = insn->kind == INSN_NOP ? run + insn->length : 0;
        while (run && shift < LINE_BYTES && insn_end(insn) % (2 * (uint64_t)shift) == 0 &&
               (!is_compiled || run >= shift))
            shift *= 2;
    }
    return shift;
}

static bool is_reproducible(const Cure *cure, const Code *code)
{
    bool is_compiled = !cure_is_in_assembly(cure), has_pads = false;
    array_each (Pad, pad, cure->pads)
        has_pads |= !is_compiled || !pad->starts_line || pad->bytes % COMPILER_ALIGNMENT;
    if (cure_is_in_rust(cure)) /* it is placed by the linker, which moves it whole */
        return !has_pads;
    return (!has_pads && (cure->offset - code->start) % least_shift(code, is_compiled) == 0) ||
           ((!has_pads || !is_compiled) && !may_align_inside(code, is_compiled) &&
            (code->loops->len || !is_compiled));
}

/* The earliest line of a loop that starts here, in the function's own text; or 0. */
static int loop_line_at(const Cure *cure, const Code *code, uint64_t address)
{
    int line = 0;
    array_each (Loop, loop, code->loops)
        for (unsigned i = loop->first;
             code_insn(code, loop->first)->address == address && i <= loop->last; i++) {
            const SourceLocation *at =
                symbolize((Location){cure->location.module, code_insn(code, i)->address});
            InlinedFrame own = at->inlined_count ? at->inlined[at->inlined_count - 1]
                                                 : (InlinedFrame){NULL, at->file, at->line};
            if (g_strcmp0(own.file, cure->source.file) == 0 && own.line > cure->source.line)
                line = line ? MIN(line, own.line) : own.line;
        }
    return line;
}

/* In compiled code, source can only put a pad before a loop's statement. */
static void locate_pad(const Cure *cure, const Code *code, Pad *pad)
{
    Module *module = cure->location.module;
    const SourceLocation *position = symbolize((Location){module, pad->address});
    bool is_compiled = !cure_is_in_assembly(cure);
    int loop_line = is_compiled ? loop_line_at(cure, code, pad->address) : 0;
    pad->file = loop_line ? cure->source.file : position->file;
    pad->line = loop_line ? loop_line : position->line;
    pad->starts_line =
        is_compiled ? loop_line > 0
                    : image_position_at(module->image, pad->address - 1).line != position->line;
}

static SourcePosition definition_of(Image *image, const Code *code)
{
    SourcePosition definition = image_definition_at(image, code->start);
    if (!definition.file)
        definition = image_position_at(image, code->start);
    bool is_nasm = text_matches("^(NASM|yasm)", image_producer_at(image, code->start));
    for (unsigned i = 0; is_nasm && i < code->insns->len && is_macro_library(definition.file); i++)
        definition = image_position_at(image, code_insn(code, i)->address);
    return definition;
}

void cure_read_source(Cure *cure)
{
    CureSource *source = &cure->source;
    if (source->module)
        return;
    Module *module = cure->location.module;
    source->module = module->path;
    source->symbol = symbolize(cure->location)->symbol;
    source->linkage_name = symbolize(cure->location)->linkage_name;
    if (!cure_moves_code(cure))
        return;

    Image *image = module->image;
    const Code *code = module_code_at(module, cure->location.address);
    SourcePosition definition = definition_of(image, code);
    source->file = module_keep(module, source_path(&definition));
    source->line = definition.line;
    source->producer = image_producer_at(image, code->start);
    source->built =
        (double)image->status.st_mtim.tv_sec + (double)image->status.st_mtim.tv_nsec / 1e9;
    array_each (Pad, pad, cure->pads)
        locate_pad(cure, code, pad);
    source->reproducible = !module_is_go(module) && is_reproducible(cure, code);
    if (module_is_go(module))
        cure->risk =
            cure_is_in_assembly(cure)
                ? "PCALIGN places a loop from Go 1.21 on, and 'uopscope fix' writes it. "
                  "'uopscope try' cannot move Go's code."
                : "Go has no way to place one function, and 'uopscope try' cannot move its code.";
    if (cure->kind != CURE_PLT_BYPASS)
        pin_hot_loops(cure, code);
    cure->how = how_to_move(cure);
}
