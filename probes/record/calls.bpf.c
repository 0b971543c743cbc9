/*
 * Runs at each hit of a breakpoint on a call, and reads what a sample's registers only point to.
 *
 * It faults no page in. Its licence is Dual MIT/GPL, since only GPL-compatible programs may read
 * user memory.
 */
#include "probes/record/call_slot.h"

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only GPL-compatible programs read user memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, CALL_SLOTS);
    __type(key, __u32);
    __type(value, CallSlot);
} slots SEC(".maps");

/* 0 if the address is not mapped or not resident; the read never faults a page in. */
static __always_inline __u64 word_at(__u64 address)
{
    __u64 word = 0;
    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

static __always_inline void copy_registers(const volatile struct pt_regs *from, __u64 *to)
{
    to[0] = from->rax;
    to[1] = from->rcx;
    to[2] = from->rdx;
    to[3] = from->rbx;
    to[4] = from->rsp;
    to[5] = from->rbp;
    to[6] = from->rsi;
    to[7] = from->rdi;
    to[8] = from->r8;
    to[9] = from->r9;
    to[10] = from->r10;
    to[11] = from->r11;
    to[12] = from->r12;
    to[13] = from->r13;
    to[14] = from->r14;
    to[15] = from->r15;
    to[OPERAND_IP] = from->rip;
}

/* Always returns 1. After 0 the kernel would write no sample, nor count the hit to the limit. */
SEC("perf_event")
int capture_call(struct bpf_perf_event_data *context)
{
    __u32 number = (__u32)bpf_get_attach_cookie(context);
    CallSlot *slot = bpf_map_lookup_elem(&slots, &number);
    if (!slot)
        return 1;
    __u64 hit = slot->hits, base = slot->operand.base, index = slot->operand.index;
    if (hit >= MOST_CALL_HITS || base >= OPERAND_REGISTERS || index >= OPERAND_REGISTERS)
        return 1;
    copy_registers(&context->regs, slot->registers);
    __u64 value = slot->registers[base] + slot->registers[index] * slot->operand.scale +
                  (__u64)slot->operand.displacement;
    slot->captures[hit].target = slot->operand.in_memory ? word_at(value) : value;

    /* A word that cannot be a class's address is the program's data, so it is not recorded. */
    __u64 first_word = word_at(context->regs.rdi);
    slot->captures[hit].receiver_class = first_word % 8 || first_word >> 47 ? 0 : first_word;
    slot->hits = hit + 1;
    return 1;
}
