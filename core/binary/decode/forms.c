/* A trie with a level for each byte. It only grows, so readers need no lock. */
#include "core/binary/decode/forms.h"

enum {
    MOST_NODES = 8192,
    MOST_FORMS = 8192
};

/* An entry is 0 if unknown, a node's number, or MOST_NODES plus a form's number. */
static uint16_t nodes[MOST_NODES][256];
static InsnForm forms[MOST_FORMS];
static unsigned node_count = 1, form_count;
static uint16_t recent[MOST_FORMS]; /* by hash, the last form that was added with it */
static GMutex writing;

const InsnForm *form_find(Cursor bytes)
{
    unsigned entry = 0;
    for (const uint8_t *at = bytes.at; at < bytes.end; at++) {
        entry = __atomic_load_n(&nodes[entry][*at], __ATOMIC_ACQUIRE);
        if (entry >= MOST_NODES)
            return &forms[entry - MOST_NODES];
        if (!entry)
            break;
    }
    return NULL;
}

/* Most leading bytes differ only in registers. Sharing their forms keeps those in the cache. */
static unsigned number_of(const InsnForm *form)
{
    const uint8_t *bytes = (const uint8_t *)form;
    unsigned hash = 0;
    for (size_t i = 0; i < sizeof(*form); i += sizeof(uint64_t))
        hash = (unsigned)((hash ^ load_u64(bytes + i, 0)) * UINT64_C(0x9e3779b97f4a7c15) >> 40);
    uint16_t *known = &recent[hash % MOST_FORMS];
    if (memcmp((const uint8_t *)&forms[*known], bytes, sizeof(*form)) != 0) {
        memcpy(&forms[form_count], form, sizeof(*form));
        *known = (uint16_t)form_count++;
    }
    return *known;
}

void form_remember(Cursor leading, const InsnForm *form)
{
    if (!g_mutex_trylock(&writing)) /* waiting would cost more than decoding it again */
        return;
    bool has_room = form_count < MOST_FORMS && node_count + LONGEST_INSN <= MOST_NODES;
    unsigned node = 0;
    for (const uint8_t *at = leading.at; has_room && at < leading.end && node < MOST_NODES; at++) {
        uint16_t *entry = &nodes[node][*at];
        if (!*entry && at + 1 < leading.end) {
            __atomic_store_n(entry, (uint16_t)node_count++, __ATOMIC_RELEASE);
        } else if (!*entry) {
            __atomic_store_n(entry, (uint16_t)(MOST_NODES + number_of(form)), __ATOMIC_RELEASE);
        }
        node = *entry;
    }
    g_mutex_unlock(&writing);
}
