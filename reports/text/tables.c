/* The tables that follow the advice. */
#include "core/base/text.h"
#include "core/cure/stub_remedies.h"
#include "reports/text/report.h"

enum {
    FEWEST_SAMPLES = 20
};

void put_omitted(Page *page, const View *view, ListKind list)
{
    if (view->omitted[list])
        page_line(page, STYLE_DIM, "  (%u more; --all shows them)", view->omitted[list]);
}

static void end_table(Page *page, Table *table, const View *view, ListKind list)
{
    page_table(page, table);
    put_omitted(page, view, list);
}

void table_location(Table *table, Location location)
{
    const SourceLocation *source = symbolize(location);
    g_autofree char *position = own_position_phrase(source);
    table_cell(table, "%s", source->name);
    table_cell(table, "%s", position);
}

/* A column of unknowns is left out. */
static double if_modelled(const View *view, double figure)
{
    return cpu_limits_ways(study_cpu(view->study)) ? figure : NAN;
}

static void address_cells(Table *table, const Row *row, uint64_t address)
{
    table_percent(table, row->share);
    table_cell(table, "0x%" PRIx64, address);
}

static const char *mite_title(const View *view)
{
    return view->study->simulation ? ">MITE simulated" : ">MITE modelled";
}

/* Measured and modelled shares never share a column. A ratio of a few samples is not shown. */
static void mite_cells(Table *table, const View *view, const Delivery *delivery, bool trusted)
{
    table_percent(table, trusted && delivery->basis == BASIS_MEASURED &&
                                 delivery->uop_samples >= FEWEST_SAMPLES
                             ? delivery->mite_share
                             : NAN);
    table_percent(table, view->study->simulation
                             ? delivery->simulated_mite_share
                             : if_modelled(view, delivery->modelled_mite_share));
    table_number(table, 0, delivery->switches);
}

/* Counters that may skid, and so speak only for a loop or a function. */
static void counter_cells(Table *table, const View *view, const Delivery *delivery)
{
    table_percent(
        table, delivery->op_cache_samples >= FEWEST_SAMPLES ? delivery->op_cache_miss_share : NAN);
    /* Precise mispredicts are in the table of branches. */
    table_number(table, 0,
                 view->study->profile->skids[MEASURE_MISPREDICTS] ? delivery->mispredicts : NAN);
}

static void put_functions(Page *page, const View *view)
{
    page_heading(page, "Functions%s",
                 cpu_limits_ways(study_cpu(view->study))
                     ? " (ways: the most that one window needs, modelled)"
                     : "");
    Table *table =
        TABLE(">time", ">calls", ">ways", ">MITE measured", mite_title(view), ">switches",
              ">op cache misses", ">mispredicts", "function", "source", "module");
    array_each (CodeRow, function, view->lists[LIST_FUNCTIONS]) {
        table_percent(table, function->row.share);
        table_number(table, 0, function->calls);
        table_number(table, 0, if_modelled(view, function->delivery.ways));
        mite_cells(table, view, &function->delivery, true);
        counter_cells(table, view, &function->delivery);
        table_location(table, function->row.location);
        table_cell(table, "%s", text_basename(function->row.location.module->path));
    }
    end_table(page, table, view, LIST_FUNCTIONS);
}

static void put_loops(Page *page, const View *view)
{
    page_heading(page, "Loops (time includes inner loops; lines: the 64-byte lines spanned)");
    Table *table = TABLE(">time", ">address", ">bytes", ">lines", ">ways", ">trips", ">cycles",
                         ">MITE measured", mite_title(view), ">switches", ">op cache misses",
                         ">mispredicts", "function", "source");
    array_each (LoopRow, loop, view->lists[LIST_LOOPS]) {
        address_cells(table, &loop->row, loop->row.location.address);
        table_number(table, 0, (double)(loop->end - loop->row.location.address));
        table_number(table, 0, loop->lines);
        table_number(table, 0, if_modelled(view, loop->delivery.ways));
        table_number(table, 1, loop->trip_count);
        table_number(table, 1, loop->iteration_cycles);
        mite_cells(table, view, &loop->delivery, true);
        counter_cells(table, view, &loop->delivery);
        table_location(table, loop->row.location);
    }
    end_table(page, table, view, LIST_LOOPS);
}

static void put_windows(Page *page, const View *view)
{
    const CpuModel *cpu = study_cpu(view->study);
    if (cpu_limits_ways(cpu))
        page_heading(page, "32-byte windows (modelled for %s: the limit is %u ways in %u bytes)",
                     cpu->name, cpu->core->way_limit, cpu->core->window_bytes);
    else
        page_heading(page, "32-byte windows");
    Table *table = TABLE(">time", ">address", ">ways", ">ways in line", ">DSB misses",
                         ">MITE measured", mite_title(view), ">switches", "function", "source");
    array_each (CodeRow, window, view->lists[LIST_WINDOWS]) {
        address_cells(table, &window->row, window->start);
        table_number(table, 0, if_modelled(view, window->delivery.ways));
        table_number(table, 0, if_modelled(view, window->line_ways));
        table_number(table, 0, window->delivery.dsb_misses);
        mite_cells(table, view, &window->delivery, false);
        table_location(table, window->row.location);
    }
    end_table(page, table, view, LIST_WINDOWS);
}

static void put_branches(Page *page, const View *view)
{
    bool has_figures = false, has_flags = false;
    array_each (BranchRow, branch, view->lists[LIST_BRANCHES])
        has_flags |= !isnan(branch->taken_mispredicted);
    array_each (BranchRow, branch, view->lists[LIST_BRANCHES])
        has_figures |= !isnan(branch->taken_rate) || !isnan(branch->taken_mispredicted) ||
                       !isnan(branch->counted_executions) || branch->by_count;
    if (!has_figures)
        return;
    const BranchRow *first = array_at(view->lists[LIST_BRANCHES], BranchRow, 0);
    page_heading(page, "Branches (%s, weighted by %s%s)", basis_name(first->basis),
                 first->by_count ? "count" : "time",
                 first->basis == BASIS_TRACED ? "; time is that of the branch's block" : "");
    Table *table = TABLE(">time", ">address", "branch", ">taken", ">+-", ">seen", ">bursts",
                         ">seen missed", ">counted", ">mispredicted", "function", "source");
    array_each (BranchRow, branch, view->lists[LIST_BRANCHES]) {
        address_cells(table, &branch->row, branch->row.location.address);
        table_cell(table, "%s", branch->mnemonic ? branch->mnemonic : "-");
        table_percent(table, branch->taken_rate);
        table_number(table, 1, 100 * branch->taken_margin);
        table_number(table, 0, branch->taken + (isnan(branch->not_taken) ? 0 : branch->not_taken));
        table_number(table, 0, branch->bursts);
        table_number(table, 0, branch->taken_mispredicted);
        table_number(table, 0, branch->counted_executions);
        table_number(table, 0, branch->counted_mispredicts);
        table_location(table, branch->row.location);
    }
    end_table(page, table, view, LIST_BRANCHES);
    if (has_flags)
        page_line(
            page, STYLE_DIM,
            "  (seen missed: of those seen, the taken and mispredicted; a fall-through has no "
            "record)");
}

static char *target_name(Location target)
{
    const SourceLocation *source = symbolize(target);
    if (target.address == source->function_start)
        return g_strdup(source->name);
    return source->line > 0 ? own_position_phrase(source)
                            : g_strdup_printf("0x%" PRIx64, target.address);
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
        page_paragraph(
            page, STYLE_PLAIN, "   Cache    ", "replayed%s, by the %s's address >> n: %s",
            site->basis == BASIS_COUNTED ? " on a sample of the calls, so not exact" : "",
            last->key, text->str);
}

static void put_dispatch_site(Page *page, const DispatchRow *site)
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

static void put_dispatch(Page *page, const View *view)
{
    enum {
        MOST_SITES_SHOWN = 5
    };
    GArray *sites = view->lists[LIST_DISPATCH];
    unsigned shown =
        scope_is_focused(&view->study->scope) ? sites->len : MIN(sites->len, MOST_SITES_SHOWN);
    page_heading(
        page,
        "Dispatch sites (time is that of the code around a site and its stubs, not the gain)");
    for (unsigned i = 0; i < shown; i++)
        put_dispatch_site(page, array_at(sites, DispatchRow, i));
    if (shown < sites->len)
        page_line(page, STYLE_DIM, "  (%u more; --all shows them)",
                  sites->len - shown + view->omitted[LIST_DISPATCH]);
    else
        put_omitted(page, view, LIST_DISPATCH);
}

static void put_stub_total(Page *page, const View *view)
{
    const double least_shown = 0.0005;
    g_autoptr(GString) parts = g_string_new(NULL);
    for (unsigned kind = 0; kind < STUB_KINDS; kind++)
        if (view->study->stub_shares[kind] >= least_shown)
            g_string_append_printf(parts, "%s%.1f%% %s", parts->len ? ", " : "",
                                   100 * view->study->stub_shares[kind], stub_kind_name(kind));
    if (!parts->len)
        return;
    page_heading(page, "All stubs together: %.1f%% of the time (not the gain from removing them)",
                 100 * view->study->stub_share);
    page_paragraph(page, STYLE_PLAIN, "  ", "%s", parts->str);
}

static void put_pressure(Page *page, const View *view)
{
    const Simulation *simulation = view->study->simulation;
    if (!view->pressure->len)
        return;
    page_heading(page,
                 "Pressure in 1,000 instructions (simulated for %s, on %u stretch%s of the path; "
                 "cycles are nominal)",
                 simulation->cpu->name, simulation->stretches,
                 simulation->stretches == 1 ? "" : "es");
    Table *table = TABLE("structure", ">capacity", ">misses", ">cycles", ">part", "most from");
    array_each (Pressure, pressure, view->pressure) {
        table_cell(table, "%s", structure_phrase(pressure->structure));
        table_number(table, 0, pressure->capacity);
        table_number(table, 1, pressure->misses_per_1000);
        table_number(table, 1, pressure->cycles_per_1000);
        const Row *most = pressure->cycles_per_1000 >= 0.05 && pressure->culprits->len
                              ? array_at(pressure->culprits, Row, 0)
                              : NULL;
        table_percent(table, most ? most->rank : NAN);
        table_cell(table, "%s", most ? symbolize(most->location)->name : "-");
    }
    page_table(page, table);
    if (simulation->cpu->core->uop_cache_sets)
        page_paragraph(page, STYLE_PLAIN, "  ",
                       "%.1f%% of the uops come from the legacy decoders (MITE).",
                       100 * simulation->total.uops.mite / simulated_uops(&simulation->total));
    if (view->study->footprint.fit == FIT_BEYOND && !isnan(simulation->line_use))
        page_paragraph(page, STYLE_PLAIN, "  ",
                       "Of the bytes that L1i misses bring in, %.0f%% ever run.",
                       100 * simulation->line_use);
}

void put_tables(Page *page, const View *view)
{
    static const struct {
        ListKind list;
        void (*put)(Page *, const View *);
    } tables[] = {{LIST_FUNCTIONS, put_functions},
                  {LIST_LOOPS, put_loops},
                  {LIST_WINDOWS, put_windows},
                  {LIST_BRANCHES, put_branches},
                  {LIST_DISPATCH, put_dispatch}};
    page_topic(page, "stubs");
    put_stub_total(page, view);
    page_topic(page, "pressure");
    put_pressure(page, view);
    page_topic(page, "rows");
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (view->lists[tables[i].list]->len)
            tables[i].put(page, view);
}
