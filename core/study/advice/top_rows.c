/* The rows that a report leads with. Wording a row in full is slow, so only these get that. */
#include "core/study/steps.h"

/* The row limit must not hide a finding that fails a check. */
static bool is_urgent(const Finding *finding)
{
    return finding->fails || (finding->is_new && finding->confidence > CONFIDENCE_LOW);
}

static GArray *first_notable(const Study *study, ListKind list, unsigned most)
{
    GArray *all = study->lists[list];
    unsigned size = g_array_get_element_size(all);
    GArray *chosen = g_array_sized_new(FALSE, FALSE, size, 1);
    for (int urgent = 1; urgent >= 0; urgent--)
        for (size_t i = 0; i < all->len && chosen->len < most; i++) {
            const void *row = all->data + i * size;
            if (study_is_notable(study, row) && (list == LIST_FINDINGS && is_urgent(row)) == urgent)
                g_array_append_vals(chosen, row, 1);
        }
    return chosen;
}

GArray *study_top_rows(const Study *study, ListKind list)
{
    return first_notable(study, list, study->scope.top);
}

GPtrArray *study_top_cures(const Study *study)
{
    g_autoptr(GHashTable) referred = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) findings = study_top_rows(study, LIST_FINDINGS),
                      stubs = study_top_rows(study, LIST_STUBS);
    array_each (Finding, finding, findings) {
        g_hash_table_add(referred, finding->cure);
        g_hash_table_add(referred, finding->function ? finding->function->plan : NULL);
    }
    array_each (StubRow, stub, stubs)
        g_hash_table_add(referred, stub->cure);

    g_autoptr(GPtrArray) all = cure_set_ranked(study->cures);
    GPtrArray *cures = g_ptr_array_new();
    unsigned best = 0;
    pointers_each (Cure, cure, all)
        if (((cure->worth_trying || scope_is_focused(&study->scope)) &&
             best++ < study->scope.top) ||
            g_hash_table_contains(referred, cure))
            g_ptr_array_add(cures, cure);
    return cures;
}

void study_finish_top_rows(Study *study)
{
    const Scope *scope = &study->scope;
    g_autoptr(GArray) findings =
        first_notable(study, LIST_FINDINGS, scope->plans_all ? UINT_MAX : scope->top);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    array_each (Finding, finding, findings)
        if (finding->function && g_hash_table_add(seen, finding->function))
            g_ptr_array_add(functions, finding->function);
    study_advise(study, functions);
    g_autoptr(GPtrArray) cures = study_top_cures(study);
    pointers_each (Cure, cure, cures)
        cure_read_source(cure);
}
