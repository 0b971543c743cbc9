/*
 * A place is the first instruction that does any work, by its address in the original. Nops and
 * jumps on the way there may differ freely between the two files.
 */
#include "core/verify/checker.h"

static const uint64_t THROUGH_SLOT = UINT64_C(1) << 63, ENDLESS = UINT64_MAX - 1,
                      NOWHERE = UINT64_MAX;

enum {
    MOST_JUMPS = 1024,
    MOST_BINDINGS = 16
};

bool insn_only_leads_on(const Insn *insn)
{
    return insn->kind == INSN_NOP || insn->kind == INSN_JUMP ||
           insn->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           (insn->kind == INSN_INDIRECT_JUMP && insn->relative_at);
}

bool is_covered(const Checker *checker, uint64_t address)
{
    const Covered *covered = array_floor(checker->covered, address - 1);
    return covered && address > covered->start && address < covered->end;
}

/* glibc jumps over a lock prefix when there is only one thread. */
static uint64_t place_inside(const Checker *checker, uint64_t address)
{
    bool skips_lock = address > checker->header.start &&
                      checker->marks[address - 1 - checker->header.start] == MARK_WORK &&
                      *image_bytes_at(checker->copy, address - 1).at == LOCK_PREFIX;
    return skips_lock ? image_origin_of(checker->copy, address - 1) + 1 : NOWHERE;
}

static uint64_t place_of(const Checker *checker, const Image *image, uint64_t address)
{
    for (unsigned jumps = 0; jumps < MOST_JUMPS;) {
        if (image == checker->copy && is_new_code(checker, address)) {
            Mark mark = checker->marks[address - checker->header.start];
            if (mark != MARK_PASSAGE)
                return mark ? image_origin_of(image, address) : place_inside(checker, address);
        } else if (image == checker->copy && is_covered(checker, address)) {
            return NOWHERE;
        }
        const Relocation *slot = stubs_slot_behind(checker->stubs, address);
        Insn insn;
        if (slot)
            return THROUGH_SLOT | slot->address;
        if (!decode_at(image, address, &insn) || !insn_only_leads_on(&insn))
            return address;
        if (insn.kind == INSN_INDIRECT_JUMP)
            return THROUGH_SLOT | insn.target;
        jumps += insn.kind == INSN_JUMP;
        address = insn.kind == INSN_JUMP ? insn.target : insn_end(&insn);
    }
    return ENDLESS;
}

bool is_same_place(Checker *checker, uint64_t twin, uint64_t old)
{
    /* The old code is checked on its own. */
    if (twin == old)
        return !is_covered(checker, twin);
    uint64_t place = place_of(checker, checker->copy, twin),
             expected = place_of(checker, checker->original, old);
    for (unsigned i = 0; place != expected && expected & THROUGH_SLOT && i < MOST_BINDINGS; i++) {
        const Relocation *slot = image_relocation_at(checker->original, expected & ~THROUGH_SLOT);
        if (!slot || !slot->value || slot->symbol_type != STT_FUNC)
            return false;
        expected = place_of(checker, checker->original, slot->value);
        __atomic_store_n(&checker->verified.binds_own_calls, true, __ATOMIC_RELAXED);
    }
    return place == expected;
}

static bool starts_with_endbr(const Image *image, uint64_t address)
{
    Insn insn;
    return decode_at(image, address, &insn) && insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
}

bool is_same_landing(Checker *checker, uint64_t twin, uint64_t old)
{
    return is_same_place(checker, twin, old) &&
           (!starts_with_endbr(checker->original, old) || starts_with_endbr(checker->copy, twin));
}

bool is_slot_behind(const Checker *checker, uint64_t slot, uint64_t old)
{
    const Relocation *relocation = image_relocation_at(checker->original, slot);
    return relocation && stub_slot_works_unbound(checker->original, relocation) &&
           place_of(checker, checker->original, old) == (THROUGH_SLOT | slot);
}

static uint64_t alignment_at(const Image *image, uint64_t address)
{
    sections_each (section, image)
        if ((section.sh_flags & SHF_EXECINSTR) && address - section.sh_addr < section.sh_size)
            return MAX(MIN(section.sh_addralign, address & -address), 1);
    return 1;
}

static bool check_first_pointer(Checker *checker, uint64_t at, uint64_t twin, uint64_t old)
{
    const Symbol *function = image_function_at(checker->original, old);
    if (twin == old)
        return !is_covered(checker, old) ||
               checker_fault(checker, at, "a pointer leads into the jump added near 0x%" PRIx64,
                             old);
    if (checker->original->header.e_type != ET_DYN || (function && function->start != old))
        return checker_fault(checker, at,
                             "the address 0x%" PRIx64 " has changed, which only that "
                             "of a position-independent function may",
                             old);
    if (!is_new_code(checker, twin) || !is_same_landing(checker, twin, old))
        return checker_fault(checker, at, "a pointer to 0x%" PRIx64 " leads elsewhere", old);
    CHECKER_COUNT(checker, pointers, 1);
    return twin % alignment_at(checker->original, old) == 0 ||
           checker_fault(checker, at, "a pointer to 0x%" PRIx64 " has lost its alignment", old);
}

bool check_pointer(Checker *checker, uint64_t at, uint64_t twin, uint64_t old)
{
    const Segment *segment = image_segment_at(checker->original, old);
    if (!segment || !segment->executable)
        return twin == old ||
               checker_fault(checker, at, "a pointer to the data at 0x%" PRIx64 " has changed",
                             old);
    void *known;
    g_mutex_lock(&checker->lock);
    bool is_known = g_hash_table_lookup_extended(checker->pointers, KEY(old), NULL, &known);
    if (!is_known)
        g_hash_table_insert(checker->pointers, KEY(old), KEY(twin));
    g_mutex_unlock(&checker->lock);
    if (is_known && known == KEY(twin))
        return true;
    return check_first_pointer(checker, at, twin, old) &&
           (!is_known ||
            checker_fault(checker, at, "a pointer to 0x%" PRIx64 " differs from another", old));
}
