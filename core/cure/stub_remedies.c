#include "core/cure/stub_remedies.h"

static const StubRemedy remedies[] = {
    [STUB_PLT] =
        {"plt", CURE_PLT_BYPASS, FLAG_NO_PLT, 0.6,
         "compile the caller with -fno-plt, or declare the function __attribute__((noplt))",
         "The symbol is then bound at load time, and tools that hook the PLT no longer see the "
         "call."},
    [STUB_GOT_CALL] =
        {"got-call", CURE_SOURCE, 0, 1,
         "it already bypasses the PLT; only static linking or inlining removes the indirection",
         "The library can then no longer be updated on its own."},
    [STUB_LAZY_BINDING] =
        {"lazy-binding", CURE_FLAG, FLAG_BIND_NOW, 1,
         "link with -z now to bind at start-up, and export fewer symbols to make that cheap",
         "Start-up then resolves every symbol, used or not. Look-ups at start-up run the same code "
         "and count here too."},
    [STUB_TLS_GET_ADDR] =
        {"tls-get-addr", CURE_FLAG, FLAG_INITIAL_EXEC_TLS, 1,
         "compile the caller with -ftls-model=initial-exec or with gcc's -mtls-dialect=gnu2, or "
         "declare the variable __attribute__((tls_model(\"initial-exec\")))",
         "With initial-exec, dlopen of the library can fail when static TLS runs out."},
    [STUB_TLS_DESCRIPTOR] =
        {"tls-descriptor", CURE_SOURCE, FLAG_INITIAL_EXEC_TLS, 1,
         "take the variable's address once outside the loop, or use -ftls-model=initial-exec",
         "With initial-exec, dlopen of the library can fail when static TLS runs out."},
    [STUB_RETPOLINE] =
        {"retpoline", CURE_FLAG, 0, 1,
         "guard a direct call to the likeliest target, or build without retpolines",
         "Without retpolines the code relies on the processor's own Spectre v2 mitigations."},
    [STUB_ADJUSTOR] = {"adjustor-thunk", CURE_SOURCE, 0, 1,
                       "make the interface the first base class, or call through the final class",
                       "Reordering the bases changes the ABI."},
    [STUB_OBJC_LOOKUP] = {"objc-lookup", CURE_SOURCE, 0, 1,
                          "look the method up once outside the loop, or cache its address by class",
                          "A cached address goes stale if the method is replaced, and a cache that "
                          "keeps missing is slower than none."},
};

#define OWN_FUNCTION_FIX(callee)                                                                   \
    "give " callee " hidden visibility, compile with -fno-semantic-interposition, or link with "   \
    "-Bsymbolic-functions"

static const StubRemedy own_function = {
    "own-plt",
    CURE_FLAG,
    FLAG_SYMBOLIC_FUNCTIONS,
    1,
    OWN_FUNCTION_FIX("the function"),
    "LD_PRELOAD can then no longer replace it for the library's own calls."};

static const StubRemedy indirect_function = {
    "ifunc-plt",
    CURE_PLT_BYPASS,
    FLAG_NO_PLT,
    0.6,
    "it is an IFUNC: compile the caller with -fno-plt where the linker allows it, or inline a "
    "version for your CPU",
    "An inlined version is no longer chosen for the CPU at run time."};

static const StubRemedy gold_indirect_function = {
    "gold-ifunc-plt",
    CURE_FLAG,
    0,
    0.6,
    "it is an IFUNC, which gold always calls through the PLT: link with GNU ld or lld instead, and "
    "compile the caller with -fno-plt",
    "Another linker also moves all other code."};

static const StubRemedy musl_tls = {
    "musl-tls-get-addr",
    CURE_SOURCE,
    0,
    1,
    "take the variable's address once outside the loop, or compile the caller with gcc's "
    "-mtls-dialect=gnu2 if it is not yet",
    "Under musl a library that is opened with dlopen cannot use the initial-exec model."};

const StubRemedy *stub_remedy(const Stub *stub)
{
    if (stub->is_musl || stub->is_by_gold)
        return stub->is_musl ? &musl_tls : &gold_indirect_function;
    /* The compiler makes these calls itself, so they go away only with the look-up. */
    if (stub->target && g_str_has_prefix(stub->target, "__tls_get_addr"))
        return &remedies[STUB_TLS_GET_ADDR];
    return stub->is_own     ? &own_function
           : stub->is_ifunc ? &indirect_function
                            : &remedies[stub->kind];
}

char *own_function_fix(const char *callee)
{
    return g_strdup_printf(OWN_FUNCTION_FIX("%s"), callee);
}

const char *stub_kind_name(StubKind kind)
{
    return remedies[kind].name;
}
