#include "core/rewrite/obstacle.h"

/* "@" stands for the address. */
static const char *const phrases[] = {
    [OBSTACLE_NONE] = "nothing keeps it in place",
    [OBSTACLE_UNDECODED] = "the bytes at @ do not decode",
    [OBSTACLE_READS_OWN_ADDRESS] = "the call at @ reads its own address",
    [OBSTACLE_INSIDE_INSTRUCTION] = "the instruction at @ points into the middle of another",
    [OBSTACLE_READ_AS_DATA] = "the code near @ may read its bytes as data",
    [OBSTACLE_NARROW_BRANCH] = "the branch at @ has a 16-bit offset",
    [OBSTACLE_SIGNAL_RETURN] =
        "signal handlers return through it, and unwinders know it by its bytes",
    [OBSTACLE_V8_BUILTIN] = "V8 looks its builtins up by address",
    [OBSTACLE_CFI_TABLE] =
        "it looks like a slot of a CFI jump table, against which pointers are checked",
    [OBSTACLE_RESTARTABLE] =
        "it holds a restartable sequence (rseq), which the kernel knows by address",
    [OBSTACLE_EXCEPTION_TABLE] = "its exception table at @ has a form that cannot be rewritten",
    [OBSTACLE_UNWIND_ENTRY] =
        "its unwind entry at @ cannot be rewritten, so exceptions could not pass through it",
    [OBSTACLE_LAZY_PLT] =
        "none of its PLT calls can go through the GOT before it is bound; link with -z now",
    [OBSTACLE_ADDRESS_ARITHMETIC] = "the instruction at @ does arithmetic on its address",
    [OBSTACLE_ADDRESS_BOUND] = "the code at @ may check addresses against a range that holds it",
    [OBSTACLE_BOUNDED_SECTION] =
        "the program may check addresses against the bounds of its section at @",
    [OBSTACLE_SIGNAL_CONTEXT] =
        "a signal handler takes its address at @, and reads the program counter",
    [OBSTACLE_LABEL_TAKEN] =
        "an address inside it is taken near @, and may be used for more than a jump",
    [OBSTACLE_INLINE_ARGUMENTS] = "the function that it calls at @ reads the bytes after the call",
    [OBSTACLE_PATCHABLE] = "it starts with nops, which the program may patch as it runs",
    [OBSTACLE_COMPUTED_JUMP] = "its indirect jump at @ cannot safely be redirected to moved code",
    [OBSTACLE_TAKES_FLAGS] = "it may read flags that its caller set",
    [OBSTACLE_NO_ROOM_AT_ENTRY] =
        "it may be called through a pointer, and its entry has no room for a jump",
    [OBSTACLE_OLD_CODE_RAN] = "it is reached by a pointer or a jump that cannot be redirected",
    [OBSTACLE_CALLED_BY_POINTER] =
        "calls through pointers would pay a jump from its old address, which outweighs the gain",
    [OBSTACLE_NOT_COUNTED] = "the recording has no branch counts for it",
    [OBSTACLE_NO_FUNCTION] = "no function was found there; use a build that is not stripped",
};

char *obstacle_phrase(Obstacle obstacle)
{
    g_autofree char *address = g_strdup_printf("0x%" PRIx64, obstacle.address);
    g_auto(GStrv) halves = g_strsplit(phrases[obstacle.kind], "@", 2);
    return g_strjoinv(address, halves);
}
