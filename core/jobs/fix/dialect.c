#include "core/jobs/fix/dialect.h"

/* nopl 0(%rax,%rax), as a number. NASM and Go would otherwise give a uop for each byte. */
#define WIDE_NOP "0x841f0f"

enum {
    WIDE_NOP_BYTES = 8
};

static void gnu_nops(GString *text, unsigned bytes)
{
    if (bytes)
        g_string_append_printf(text, "\t.nops %u, %d\n", bytes, LONGEST_NOP);
}

static void gnu_offset(GString *text, unsigned offset)
{
    gnu_nops(g_string_append(text, "\t.p2align 6\n"), offset);
}

static void nasm_nops(GString *text, unsigned bytes)
{
    if (bytes >= WIDE_NOP_BYTES)
        g_string_append_printf(text, "\ttimes %u dq " WIDE_NOP "\n", bytes / WIDE_NOP_BYTES);
    for (unsigned i = 0; i < bytes % WIDE_NOP_BYTES; i++)
        g_string_append_printf(text, "%s0x%02x%s", i ? ", " : "\tdb ",
                               nop_bytes(bytes % WIDE_NOP_BYTES)[i],
                               i + 1 == bytes % WIDE_NOP_BYTES ? "\n" : "");
}

/* With no label, so that a macro can repeat it. */
static void nasm_offset(GString *text, unsigned offset)
{
    g_string_append_printf(text,
                           "\tsectalign 64\n"
                           "\ttimes ((%u - ($ - $$)) & 63) / 8 dq " WIDE_NOP "\n"
                           "\ttimes (%u - ($ - $$)) & 63 nop\n",
                           offset, offset);
}

static void go_nops(GString *text, unsigned bytes)
{
    for (; bytes >= WIDE_NOP_BYTES; bytes -= WIDE_NOP_BYTES)
        g_string_append(text, "\tQUAD $" WIDE_NOP "\n");
    for (unsigned i = 0; i < bytes; i++)
        g_string_append_printf(text, "%sBYTE $0x%02x%s", i ? "; " : "\t", nop_bytes(bytes)[i],
                               i + 1 == bytes ? "\n" : "");
}

static void go_offset(GString *text, unsigned offset)
{
    go_nops(g_string_append(text, "\tPCALIGN $64\n"), offset);
}

const Dialect *dialect_of(const Cure *cure)
{
    static const Dialect dialects[] = {
        [ASSEMBLY_GNU] = {"/* ", " */", "^\\s*($|#|//|/\\*|\\.(loc|cfi_\\w+)\\b)",
                          "^\\t\\.(p2align 6|nops \\d+, \\d+)\\s*$", gnu_nops, gnu_offset},
        [ASSEMBLY_NASM] = {"; ", "", "^\\s*($|;)", "^\\t(sectalign 64|times .*\\$\\$\\)\\) & 63)",
                           nasm_nops, nasm_offset},
        [ASSEMBLY_GO] = {"// ", "", "^\\s*($|//)",
                         "^\\t(PCALIGN \\$64|QUAD \\$" WIDE_NOP "|BYTE \\$0x(90|66|0f)\\b)",
                         go_nops, go_offset},
    };
    return &dialects[cure_assembly(cure)];
}

char *dialect_offset_phrase(const Dialect *dialect, unsigned offset)
{
    g_autoptr(GString) text = g_string_new(NULL);
    dialect->put_offset(text, offset);
    g_string_replace(text, "\n\t", "', '", 0);
    return g_strdup_printf("'%s'", g_strstrip(text->str));
}
