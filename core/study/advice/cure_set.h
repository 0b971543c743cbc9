/* Cures by id. A study has one set, and a job that changes cures works on a copy of it. */
#pragma once

#include "core/cure/cure.h"

typedef GHashTable CureSet;

CureSet *cure_set_new(void);

/* Copies every cure too. */
CureSet *cure_set_copy(CureSet *set);

/* Takes over the cure, which may be NULL. If the set has the same one already, returns that. */
Cure *cure_set_add(CureSet *set, Cure *cure);

/* The set's own cure with the same id as this one; NULL if there is none, or for NULL. */
Cure *cure_set_find(CureSet *set, const Cure *cure);

/* All of them, those worth trying first and then by gain. The caller frees the array. */
GPtrArray *cure_set_ranked(CureSet *set);

/* That order, for g_ptr_array_sort. */
int cure_order(const void *left, const void *right);
