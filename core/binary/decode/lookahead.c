#include "core/binary/decode/lookahead.h"

enum {
    STRAIGHT_BYTES = 256,
    /* Cheap code draws few samples however often it runs, so look past the first branch. */
    MOST_DEPTH = 3,
    MOST_JUMPS = 4,
    MOST_FOUND = 2 << MOST_DEPTH, /* half of them for indirect branches */
    LATCH_BYTES = 512,
    LOOK_BACK_BYTES = 64
};

static Cursor read_at(int fd, uint64_t offset, uint8_t *bytes, size_t size)
{
    ssize_t got = pread(fd, bytes, size, (off_t)offset);
    return cursor_over(bytes, got < 0 ? 0 : (size_t)got);
}

/* A way that execution may go from a sample. */
typedef struct {
    uint64_t offset;
    unsigned depth, jumps; /* the conditional branches and the jumps passed so far */
} Path;

/* Drops a method look-up if the call of its result is watched, which shows the target as well. */
static void drop_lookup(GArray *found, uint64_t previous_call, CallOperand operand)
{
    const BranchAhead *last = found->len ? array_at(found, BranchAhead, found->len - 1) : NULL;
    if (last && last->offset == previous_call && last->operand.base == OPERAND_ZERO &&
        !last->operand.in_memory && operand.base < OPERAND_IP && !operand.in_memory)
        g_array_set_size(found, found->len - 1);
}

/* Decodes up to the path's next jump, and appends the paths that continue from it. */
static void follow(int fd, const CallTargets *targets, Path path, GArray *found, GArray *paths)
{
    uint8_t bytes[STRAIGHT_BYTES];
    Cursor code = read_at(fd, path.offset, bytes, sizeof(bytes));
    Insn insn;
    for (uint64_t at = path.offset, previous_call = 0; insn_decode(code, at, &insn);
         at += insn.length, code.at += insn.length) {
        if (insn.kind == INSN_CONDITIONAL && insn.mnemonic != ZYDIS_MNEMONIC_XBEGIN) {
            array_push(found, BranchAhead, .offset = at, .depth = path.depth);
            array_push(paths, Path, insn_end(&insn), path.depth + 1, path.jumps);
            array_push(paths, Path, insn.target, path.depth + 1, path.jumps);
            return;
        }
        CallOperand operand;
        if (dispatch_operand(targets, &insn, code, &operand)) {
            drop_lookup(found, previous_call, operand);
            array_push(found, BranchAhead, at, path.depth, true, operand);
        }
        if (insn_is_call(&insn))
            previous_call = at;
        if (insn.kind == INSN_JUMP)
            array_push(paths, Path, insn.target, path.depth, path.jumps + 1);
        if (!insn_falls_through(&insn))
            return;
    }
}

GArray *lookahead_branches(int fd, const CallTargets *targets, uint64_t offset)
{
    GArray *found = array_new(BranchAhead);
    g_autoptr(GArray) paths = array_new(Path);
    array_push(paths, Path, offset, 0, 0);
    for (unsigned i = 0; i < paths->len; i++) {
        Path path = *array_at(paths, Path, i);
        if (path.depth < MOST_DEPTH && path.jumps <= MOST_JUMPS)
            follow(fd, targets, path, found, paths);
    }
    return g_array_set_size(found, MIN(found->len, MOST_FOUND));
}

/* Finds the first backward jump, at or after the branch, whose loop holds the branch. */
static bool find_latch(int fd, uint64_t branch, Insn *latch)
{
    uint8_t bytes[LATCH_BYTES];
    Cursor code = read_at(fd, branch, bytes, sizeof(bytes));
    for (uint64_t at = branch; insn_decode(code, at, latch) && latch->kind != INSN_RETURN;
         at += latch->length, code.at += latch->length)
        if ((latch->kind == INSN_CONDITIONAL || latch->kind == INSN_JUMP) &&
            latch->target <= branch)
            return true;
    return false;
}

/*
 * Finds the last instruction that is no nop. Fails unless decoding ends exactly where the bytes do.
 */
static bool find_last(Cursor code, uint64_t at, Insn *last)
{
    for (Insn insn; insn_decode(code, at, &insn); at += insn.length, code.at += insn.length)
        if (insn.kind != INSN_NOP)
            *last = insn;
    return !cursor_left(&code) && last->length;
}

uint64_t lookahead_loop_entry(int fd, uint64_t branch)
{
    Insn latch;
    if (!find_latch(fd, branch, &latch) || latch.target < LOOK_BACK_BYTES)
        return 0;
    /*
     * x86 decoding soon resynchronises from any start. A wrong address does no harm: it is never
     * hit.
     */
    uint8_t bytes[LOOK_BACK_BYTES];
    Cursor code = read_at(fd, latch.target - sizeof(bytes), bytes, sizeof(bytes));
    for (; cursor_left(&code) > sizeof(bytes) / 2; code.at++) {
        Insn last = {0};
        if (!find_last(code, latch.target - cursor_left(&code), &last))
            continue;
        bool jumps_in =
            last.kind == INSN_JUMP && last.target >= latch.target && last.target <= latch.address;
        return jumps_in || insn_falls_through(&last) ? last.address : 0;
    }
    return 0;
}
