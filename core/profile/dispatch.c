/*
 * Each burst is replayed through direct-mapped caches of 1 to 16 entries, indexed by (key >> n) %
 * entries with the best n from 3 to 8. The key is the class's address if known, else the target's:
 * three classes that inherit one method have one target, and still need three entries. An entry's
 * first use is not scored, as a real cache would have filled it long before.
 */
#include "core/profile/dispatch.h"

#include "core/binary/elf/relocations.h"

static bool calls_lookup(Module *module, const Insn *call)
{
    const Stub *stub = call->kind == INSN_CALL ? stubs_at(module->stubs, call->target) : NULL;
    const Relocation *slot = call->kind == INSN_INDIRECT_CALL && call->relative_at
                                 ? image_relocation_at(module->image, call->target)
                                 : NULL;
    return stub_is_lookup_name(stub ? stub->target : slot ? slot->symbol : NULL);
}

/* Whether the instruction branches to what the last call returned. */
static bool follows_lookup(Module *module, const Code *code, unsigned index)
{
    InsnDetail branch;
    if (!insn_decode_detail(code_bytes_of(code, index), &branch) ||
        branch.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        return false;
    for (unsigned i = index; i-- > code_block(code, code_insn(code, index)->block)->first;)
        if (insn_is_call(code_insn(code, i)))
            return calls_lookup(module, code_insn(code, i));
    return false;
}

SiteRole dispatch_role(Location site)
{
    /* Decoding the function is slow, and of no use in a binary without Objective-C. */
    if (!site.module->stubs || !stubs_have_lookup(site.module->stubs))
        return SITE_PLAIN;
    const Code *code = module_code_at(site.module, site.address);
    int index = code ? code_index_at(code, site.address) : -1;
    if (index < 0)
        return SITE_PLAIN;
    if (calls_lookup(site.module, code_insn(code, (unsigned)index)))
        return SITE_LOOKUP;
    return follows_lookup(site.module, code, (unsigned)index) ? SITE_SEND : SITE_PLAIN;
}

Dispatch *dispatch_new(void)
{
    Dispatch *dispatch = g_new0(Dispatch, 1);
    dispatch->targets = g_hash_table_new_full(location_hash, location_equal, g_free, NULL);
    dispatch->target_by_class = g_hash_table_new(NULL, NULL);
    return dispatch;
}

void dispatch_free(Dispatch *dispatch)
{
    if (!dispatch)
        return;
    g_hash_table_unref(dispatch->targets);
    g_hash_table_unref(dispatch->target_by_class);
    g_free(dispatch);
}

void dispatch_add_target(Dispatch *dispatch, Location target, uint64_t count)
{
    DispatchTarget *known = g_hash_table_lookup(dispatch->targets, &target);
    if (!known) {
        known = g_memdup2(&(DispatchTarget){target, 0}, sizeof(*known));
        g_hash_table_add(dispatch->targets, known);
    }
    known->count += count;
    dispatch->observations += count;
}

void dispatch_add_class(Dispatch *dispatch, uint64_t class, uint64_t target)
{
    void *before;
    dispatch->with_class++;
    if (g_hash_table_lookup_extended(dispatch->target_by_class, KEY(class), NULL, &before))
        dispatch->classless |= before != KEY(target);
    else if (g_hash_table_size(dispatch->target_by_class) < MOST_CLASSES)
        g_hash_table_insert(dispatch->target_by_class, KEY(class), KEY(target));
    else
        dispatch->classless = true;
}

void dispatch_replay(Dispatch *dispatch, CacheReplay *replay, CacheKey kind, uint64_t key)
{
    for (unsigned size = 0; size < CACHE_SIZES; size++)
        for (unsigned shift = 0; shift < CACHE_SHIFTS; shift++) {
            unsigned entries = 1U << size;
            uint64_t *entry =
                &replay->entries[kind][shift][entries + (key >> (LOWEST_SHIFT + shift)) % entries];
            /*
             * A probe of an empty entry is not counted, since a real cache would be warm by then.
             */
            CacheScore *score = &dispatch->scores[kind][size][shift];
            score->probes += *entry != 0;
            score->hits += *entry == key;
            *entry = key;
        }
}
