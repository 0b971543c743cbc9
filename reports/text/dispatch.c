/* Indirect calls and jumps, with their targets. */
#include "reports/text/report.h"

static char *target_name(Location target)
{
    const SourceLocation *source = symbolize(target);
    return target.address == source->function_start ? g_strdup(source->name) : site_phrase(target);
}

static void put_targets(Page *page, const DispatchRow *site)
{
    enum {
        MOST_TARGETS_SHOWN = 4
    };
    g_autoptr(GString) text = g_string_new(NULL);
    double rest = 1 - site->unresolved;
    for (unsigned i = 0; i < MIN(site->targets->len, MOST_TARGETS_SHOWN); i++) {
        const Row *target = &array_at(site->targets, TargetRow, i)->row;
        if (i && target->rank < 0.005)
            break;
        g_autofree char *name = target_name(target->location);
        g_string_append_printf(text, ", %.0f%% %s", 100 * target->rank, name);
        rest -= target->rank;
    }
    if (text->len && rest >= 0.005)
        g_string_append_printf(text, ", %.0f%% others", 100 * rest);
    if (site->unresolved >= 0.005)
        g_string_append_printf(text, ", %.0f%% unknown", 100 * site->unresolved);
    if (text->len)
        page_paragraph(page, STYLE_PLAIN, "   Targets  ", "%s", text->str + strlen(", "));
}

static void put_caches(Page *page, const DispatchRow *site)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const CacheRow *last = NULL;
    array_each (CacheRow, cache, site->caches) {
        if (last && last->hit_rate == 1)
            break;
        if (last)
            g_string_append_printf(text, ", %u hit %.0f%% (>>%u)", cache->entries,
                                   100 * cache->hit_rate, cache->shift);
        else
            g_string_append_printf(text, "1 entry hits %.0f%%", 100 * cache->hit_rate);
        last = cache;
    }
    if (last && last->entries > 1)
        page_paragraph(page, STYLE_PLAIN, "   Cache    ",
                       "an inline cache keyed by the %s's address >> n, simulated%s: %s", last->key,
                       site->basis == BASIS_COUNTED ? " on a sample of the calls, so not exact"
                                                    : "",
                       text->str);
}

void put_dispatch_site(Page *page, const DispatchRow *site)
{
    g_autofree char *where = location_phrase(site->row.location);
    g_autoptr(GString) seen = g_string_new(NULL);
    if (site->shape && site->targets->len)
        g_string_append_printf(seen, "%s target%s, ", site->shape, site->has_one_target ? "" : "s");
    if (!isnan(site->classes))
        g_string_append_printf(seen, "%.0f class%s, ", site->classes,
                               site->classes == 1 ? "" : "es");
    g_string_append_printf(seen, "%.0f %s %s", site->observations,
                           site->is_call ? "calls" : "jumps", basis_name(site->basis));
    if (!isnan(site->bursts))
        g_string_append_printf(seen, " in %.0f bursts", site->bursts);
    g_autofree char *share = isnan(site->row.share)
                                 ? g_strdup("")
                                 : g_strdup_printf(", %.1f%% of the time", 100 * site->row.share);
    page_paragraph(page, STYLE_BOLD, "-  ", "%s in %s%s", site->kind, where, share);
    if (symbolize(site->row.location)->line > 0) /* a line can hold several sites */
        g_string_append_printf(seen, ", at 0x%" PRIx64, site->row.location.address);
    page_paragraph(page, STYLE_PLAIN, "   Seen     ", "%s", seen->str);
    put_targets(page, site);
    if (site->is_call)
        put_caches(page, site);
    if (site->advice)
        page_paragraph(page, STYLE_GOOD, "   Change   ", "%s", site->advice);
}

void put_dispatch(Page *page, const View *view)
{
    enum {
        MOST_SITES_SHOWN = 5
    };
    GArray *sites = view->lists[LIST_DISPATCH];
    if (!sites->len)
        return;
    unsigned shown =
        scope_is_focused(&view->study->scope) ? sites->len : MIN(sites->len, MOST_SITES_SHOWN);
    page_heading(
        page,
        "Indirect branches (time is that of the code around each and its stubs, not the gain)");
    for (unsigned i = 0; i < shown; i++)
        put_dispatch_site(page, array_at(sites, DispatchRow, i));
    if (shown < sites->len)
        page_line(page, STYLE_DIM, "  (%u more; --all shows them)",
                  sites->len - shown + view->omitted[LIST_DISPATCH]);
    else
        put_omitted(page, view, LIST_DISPATCH);
}
