/* A breakpoint's sample holds the registers just before a branch, which tell what it will do. */
#include "core/binary/elf/relocations.h"
#include "core/profile/branches.h"
#include "core/profile/reading.h"

#include <asm/perf_regs.h>

/*
 * Finds or starts a hit's burst. Few are open at once, so a new one replaces the oldest in a ring.
 */
static Burst *burst_of(Reading *reading, const Sample *sample, BranchSite *branch)
{
    for (Burst *burst = reading->bursts; burst < reading->bursts + OPEN_BURSTS; burst++)
        if (burst->hits && burst->stream_id == sample->stream_id)
            return burst;
    Burst *burst = &reading->bursts[reading->next_burst++ % OPEN_BURSTS];
    g_free(burst->replay);
    *burst = (Burst){.stream_id = sample->stream_id};
    branch->bursts++;
    return burst;
}

static void add_moments(BranchSite *branch, const Burst *burst, double sign)
{
    double taken = (double)burst->taken, hits = (double)burst->hits;
    branch->burst_moments[0] += sign * taken * taken;
    branch->burst_moments[1] += sign * taken * hits;
    branch->burst_moments[2] += sign * hits * hits;
}

static void add_outcome(BranchSite *branch, Burst *burst, bool taken)
{
    *(taken ? &branch->taken : &branch->not_taken) += 1;
    branch->not_taken_known = true;
    add_moments(branch, burst, -1);
    burst->hits++;
    burst->taken += taken;
    add_moments(branch, burst, 1);
    if (burst->last_hit_with[taken]) {
        branch->gap_hits[taken] += burst->hits - burst->last_hit_with[taken];
        branch->gaps[taken]++;
    }
    burst->last_hit_with[taken] = burst->hits;
}

static bool register_value(const Sample *sample, ZydisRegister name, uint64_t *value)
{
    static const uint8_t legacy[] = {PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX,
                                     PERF_REG_X86_BX, PERF_REG_X86_SP, PERF_REG_X86_BP,
                                     PERF_REG_X86_SI, PERF_REG_X86_DI};
    *value = 0;
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
        return name == ZYDIS_REGISTER_NONE;
    unsigned number = name - ZYDIS_REGISTER_RAX;
    return sample_register(sample, number < 8 ? legacy[number] : PERF_REG_X86_R8 + number - 8,
                           value);
}

/* Memory that the program cannot change after loading, so the file says what it holds. */
static bool is_constant(const Image *image, uint64_t address)
{
    const Segment *segment = image_segment_at(image, address);
    GElf_Phdr relro;
    return segment && (!segment->writable || (image_program_header(image, PT_GNU_RELRO, &relro) &&
                                              address - relro.p_vaddr < relro.p_memsz));
}

/* What registers and the file alone reveal, for a hit that BPF did not see. */
static CallCapture capture_from_registers(const Sample *sample, Location site, const Insn *insn)
{
    Image *image = site.module->image;
    CallCapture capture = {0};
    InsnDetail detail;
    if (!insn_decode_detail(image_bytes_at(image, site.address), &detail))
        return capture;
    const ZydisDecodedOperand *operand = detail.operands;
    uint64_t bias = sample->ip - site.address, base, index;
    if (insn->kind == INSN_CALL) {
        register_value(sample, stub_retpoline_register(image, insn->target), &capture.target);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        register_value(sample, operand->reg.value, &capture.target);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
               register_value(sample, operand->mem.base, &base) &&
               register_value(sample, operand->mem.index, &index)) {
        uint64_t slot =
            base + index * operand->mem.scale + (uint64_t)operand->mem.disp.value - bias;
        uint64_t target = is_constant(image, slot) ? image_pointer_at(image, slot) : 0;
        const Symbol *table = image_object_at(image, slot);
        capture.target = target ? target + bias : 0;
        if (target && !operand->mem.index && table && g_str_has_prefix(table->name, "_ZTV"))
            capture.receiver_class = base;
    }
    return capture;
}

/* The class's address in the binary that holds `location`, or 0 if it lies elsewhere. */
static uint64_t class_within(uint64_t class, Location location, uint64_t run_time_address)
{
    uint64_t address = class - (run_time_address - location.address);
    return location.module->image && image_segment_at(location.module->image, address) ? address
                                                                                       : 0;
}

static void add_call(Reading *reading, const Sample *sample, Location site, BranchSite *branch,
                     Burst *burst)
{
    CallCapture capture = {0};
    if (cursor_left(&sample->raw) >= sizeof(capture))
        memcpy(&capture, sample->raw.at, sizeof(capture));
    else
        capture = capture_from_registers(sample, site, &branch->insn);
    if (!branch->dispatch) /* a direct call, to a look-up or a thunk */
        branch->dispatch = dispatch_new();
    Dispatch *dispatch = branch->dispatch;
    if (!dispatch->hits++)
        dispatch->role = dispatch_role(site);
    if (!burst->replay)
        burst->replay = g_new0(CacheReplay, 1);

    /*
     * The receiver's first word is taken for a class if it points into the caller's or callee's
     * file.
     */
    uint64_t word = capture.receiver_class, class = class_within(word, site, sample->ip),
             method = 0;
    if (capture.target) {
        Location target = reading_locate(reading, sample, capture.target);
        dispatch_add_target(dispatch, target, 1);
        dispatch_replay(dispatch, burst->replay, KEY_TARGET, capture.target);
        class = class ? class : class_within(word, target, capture.target);
        method = target.address;
    } else if (dispatch->role != SITE_LOOKUP) {
        dispatch->unresolved++;
    }
    if (!class && dispatch->role != SITE_PLAIN) /* a message's receiver is surely an object */
        class = word;
    if (class && word && word != capture.target) {
        dispatch_add_class(dispatch, class, method);
        dispatch_replay(dispatch, burst->replay, KEY_CLASS, word);
    }
}

void reading_add_hit(Reading *reading, const Sample *sample)
{
    Location site = reading_locate(reading, sample, sample->ip);
    uint64_t flags, rcx = 0;
    if (!site.module->image || !sample_register(sample, PERF_REG_X86_FLAGS, &flags))
        return;
    sample_register(sample, PERF_REG_X86_CX, &rcx);
    BranchSite *branch = branch_site(site);
    if (!insn_is_branch(&branch->insn))
        return;
    Burst *burst = burst_of(reading, sample, branch);
    bool conditional = branch->insn.kind == INSN_CONDITIONAL;
    add_outcome(branch, burst, !conditional || insn_is_taken(&branch->insn, flags, rcx));
    if (branch->dispatch || branch->insn.kind == INSN_CALL)
        add_call(reading, sample, site, branch, burst);
}
