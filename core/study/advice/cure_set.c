#include "core/study/advice/cure_set.h"

#include "core/study/rows/rows.h"

CureSet *cure_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)cure_free);
}

CureSet *cure_set_copy(CureSet *set)
{
    CureSet *copy = cure_set_new();
    table_each (Cure, cure, set)
        cure_set_add(copy, cure_copy(cure));
    return copy;
}

Cure *cure_set_find(CureSet *set, const Cure *cure)
{
    return cure ? g_hash_table_lookup(set, cure->id.text) : NULL;
}

int cure_order(const void *left, const void *right)
{
    const Cure *a = *(Cure *const *)left, *b = *(Cure *const *)right;
    if (a->worth_trying != b->worth_trying)
        return COMPARE(b->worth_trying, a->worth_trying);
    /* A modelled gain is the most that could be had, and would hide every timed one. */
    if (a->worth_trying && (a->gain.basis == BASIS_TIMED) != (b->gain.basis == BASIS_TIMED))
        return a->gain.basis == BASIS_TIMED ? -1 : 1;
    int order =
        isnan(a->gain.high) ? COMPARE(b->saving, a->saving) : COMPARE(b->gain.high, a->gain.high);
    order = order ? order : location_order(&a->location, &b->location);
    return order ? order : strcmp(a->id.text, b->id.text);
}

GPtrArray *cure_set_ranked(CureSet *set)
{
    GPtrArray *cures = g_ptr_array_new();
    table_each (Cure, cure, set)
        g_ptr_array_add(cures, cure);
    g_ptr_array_sort(cures, cure_order);
    return cures;
}

Cure *cure_set_add(CureSet *set, Cure *cure)
{
    if (!cure)
        return NULL;
    /* An id knows its module by file name alone, and two modules may share that. */
    Cure *known;
    while ((known = g_hash_table_lookup(set, cure->id.text)) &&
           known->location.module != cure->location.module)
        cure->id = id_from(hash_text(hash_text(0, cure->id.text), cure->location.module->path));
    if (known)
        cure_free(cure);
    else
        g_hash_table_insert(set, cure->id.text, cure);
    return known ? known : cure;
}
