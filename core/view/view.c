#include "core/view/view.h"

#include <math.h>

enum {
    MOST_HEADLINES = 3
};

static GArray *first_rows(GArray *rows, unsigned most, unsigned *omitted)
{
    GArray *first = g_array_sized_new(FALSE, FALSE, g_array_get_element_size(rows), 1);
    *omitted = rows->len - MIN(rows->len, most);
    return g_array_append_vals(first, rows->data, rows->len - *omitted);
}

static void choose_rows(View *view, ListKind list)
{
    view->lists[list] = study_top_rows(view->study, list);
    view->omitted[list] = view->study->lists[list]->len - view->lists[list]->len;
}

static void trim_inner_lists(View *view)
{
    view->pressure = g_array_copy(view->study->pressure);
    array_each (Pressure, pressure, view->pressure)
        pressure->culprits =
            first_rows(pressure->culprits, view->study->scope.top, &pressure->omitted_culprits);
    array_each (StubRow, stub, view->lists[LIST_STUBS])
        stub->callers = first_rows(stub->callers, view->study->scope.top, &stub->omitted_callers);
    array_each (DispatchRow, site, view->lists[LIST_DISPATCH])
        site->targets = first_rows(site->targets, view->study->scope.top, &site->omitted_targets);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int hottest_plan_first(const void *left, const void *right)
{
    const Cure *a = *(Cure *const *)left, *b = *(Cure *const *)right;
    return a->share > b->share ? -1 : a->share < b->share ? 1 : cure_order(left, right);
}

static void choose_plans(View *view)
{
    const Study *study = view->study;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        if (finding->function && finding->function->plan &&
            g_hash_table_add(seen, finding->function))
            g_ptr_array_add(view->plans, finding->function->plan);
    g_ptr_array_sort(view->plans, hottest_plan_first);
    view->omitted_plans = study->unplanned ? NAN : -(double)view->plans->len;
    pointers_each (FunctionFindings, function, study->suspect)
        view->omitted_plans += function->plan != NULL;
}

static void list_finding_ids(View *view)
{
    const Study *study = view->study;
    array_each (Finding, finding, study->lists[LIST_FINDINGS])
        if (study_is_notable(study, &finding->row))
            g_ptr_array_add(view->finding_ids, finding->id.text);
    g_ptr_array_sort(view->finding_ids, by_text);
}

bool headline_gives(const Headline *headline, const Cure *cure, const Finding *finding)
{
    return (cure && headline->cure == cure) ||
           (finding && headline->finding &&
            g_str_equal(headline->finding->id.text, finding->id.text));
}

bool view_headlines(const View *view, const Cure *cure, const Finding *finding)
{
    array_each (Headline, headline, view->headlines)
        if (headline_gives(headline, cure, finding))
            return true;
    return false;
}

static void add_headline(View *view, const Cure *cure, const Finding *finding)
{
    if (view->headlines->len == MOST_HEADLINES)
        return;
    Headline headline = {cure, finding, NULL};
    array_each (Finding, cured, view->study->lists[LIST_FINDINGS])
        if (!finding && cured->cure == cure && finding_leads(cured, headline.finding))
            headline.finding = cured;
    array_each (StubRow, stub, view->study->lists[LIST_STUBS])
        if (!headline.stub && cure && stub->cure == cure)
            headline.stub = stub;
    g_array_append_val(view->headlines, headline);
}

/* A check is about findings. Any other report is about cures, and then findings that have none. */
static void choose_headlines(View *view)
{
    const Study *study = view->study;
    pointers_each (Cure, cure, view->cures)
        if (cure->worth_trying && !study->check.summary)
            add_headline(view, cure, NULL);
    while (view->headlines->len < MOST_HEADLINES) {
        const Finding *next = NULL;
        array_each (Finding, finding, view->lists[LIST_FINDINGS])
            if ((finding->matters || scope_is_focused(&study->scope)) &&
                !view_headlines(view, study->check.summary ? NULL : finding->cure, finding) &&
                (!next || (!study->check.summary && finding->matters >= next->matters &&
                           finding->row.share > next->row.share)))
                next = finding;
        if (!next)
            break;
        add_headline(view, next->cure, next);
    }
}

static void add_whole_program(View *view)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(location_hash, location_equal);
    array_each (CodeRow, function, view->lists[LIST_FUNCTIONS])
        g_hash_table_add(listed, &function->row.location);
    array_each (CodeRow, function, view->study->lists[LIST_FUNCTIONS])
        if (function->delivery.samples && !g_hash_table_contains(listed, &function->row.location))
            g_ptr_array_add(view->other_functions, function);
    view->heat_map = heat_map_new(view->study);
}

static void listing_clear(void *listing)
{
    g_array_unref(((Listing *)listing)->lines);
}

View *view_new(const Study *study, const ViewOptions *options)
{
    View *view = g_new(View, 1);
    *view = (View){.options = *options,
                   .study = study,
                   .warnings = warnings_new(),
                   .cures = study_top_cures(study),
                   .plans = g_ptr_array_new(),
                   .headlines = array_new(Headline),
                   .listings = array_new(Listing),
                   .finding_ids = g_ptr_array_new(),
                   .other_functions = g_ptr_array_new()};
    g_array_set_clear_func(view->listings, listing_clear);
    warnings_add_all(view->warnings, study->warnings);
    for (ListKind list = 0; list < LIST_COUNT; list++)
        choose_rows(view, list);
    view->omitted[LIST_WINDOWS] += study->unlisted_windows;
    trim_inner_lists(view);
    choose_plans(view);
    list_finding_ids(view);
    view->omitted_cures =
        study->unplanned ? NAN : (double)(g_hash_table_size(study->cures) - view->cures->len);
    choose_headlines(view);
    view_add_listings(view);
    if (options->listings == LISTING_HOT_PARTS)
        add_whole_program(view);
    return view;
}

void view_free(View *view)
{
    if (!view)
        return;
    array_each (StubRow, stub, view->lists[LIST_STUBS])
        g_array_unref(stub->callers);
    array_each (DispatchRow, site, view->lists[LIST_DISPATCH])
        g_array_unref(site->targets);
    for (ListKind list = 0; list < LIST_COUNT; list++)
        g_array_unref(view->lists[list]);
    array_each (Pressure, pressure, view->pressure)
        g_array_unref(pressure->culprits);
    g_array_unref(view->pressure);
    g_ptr_array_unref(view->warnings);
    g_ptr_array_unref(view->cures);
    g_ptr_array_unref(view->plans);
    g_array_unref(view->headlines);
    g_array_unref(view->listings);
    g_ptr_array_unref(view->finding_ids);
    g_ptr_array_unref(view->other_functions);
    heat_map_free(view->heat_map);
    g_free(view);
}
