/* The tables that follow the advice. */
#include "core/base/text.h"
#include "core/cure/stub_remedies.h"
#include "reports/text/report.h"

enum {
    FEWEST_SAMPLES = 20
};

static const double LEAST_STUB_SHARE = 0.0005; /* less would print as 0.0% */

void put_omitted(Page *page, const View *view, ListKind list)
{
    if (view->omitted[list] && !view->options.is_summary)
        page_line(page, STYLE_DIM, "  (%u more; --all shows them)", view->omitted[list]);
}

/* Walks the first `most` rows of one of the view's lists. */
#define each_row(type, item, list, most)                                                           \
    for (type *item = array_at(view->lists[list], type, 0),                                        \
              *item##_after = item + MIN(view->lists[list]->len, most);                            \
         item < item##_after; item++)

static void end_table(Page *page, Table *table, const View *view, ListKind list)
{
    page_table(page, table);
    put_omitted(page, view, list);
}

/* Two cells: the function, and the source line. */
static void table_location(Table *table, Location location)
{
    const SourceLocation *source = symbolize(location);
    g_autofree char *position = own_position_phrase(source);
    table_cell(table, "%s", source->name);
    table_cell(table, "%s", position);
}

/* The same cells, but a summary leaves out the source line, to make room for long names. */
static void code_cells(Table *table, const View *view, const CodeRow *code)
{
    if (!view->options.is_summary)
        return table_location(table, code->row.location);
    table_cell(table, "%s", symbolize(code->row.location)->name);
    table_cell(table, "-");
}

/* NAN on a CPU whose uop cache is not modelled, so that the whole column is left out. */
static double if_modelled(const View *view, double figure)
{
    return cpu_limits_ways(study_cpu(view->study)) ? figure : NAN;
}

static void address_cells(Table *table, const Row *row, uint64_t address)
{
    table_percent(table, row->share);
    table_cell(table, "0x%" PRIx64, address);
}

#define SWITCHES_TITLE ">DSB-to-MITE simulated"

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

/* These counters may skid, so they are shown only for a whole loop or function. */
static void counter_cells(Table *table, const View *view, const Delivery *delivery)
{
    table_percent(
        table, delivery->op_cache_samples >= FEWEST_SAMPLES ? delivery->op_cache_miss_share : NAN);
    /* Precise mispredicts are in the table of branches. */
    table_number(table, 0,
                 view->study->profile->skids[MEASURE_MISPREDICTS] ? delivery->mispredicts : NAN);
}

/* Whether any of the first rows of a list of functions or windows has a figure for ways. */
static bool has_ways(const View *view, ListKind list, unsigned most)
{
    each_row (CodeRow, code, list, most)
        if (!isnan(if_modelled(view, code->delivery.ways)))
            return true;
    return false;
}

void put_functions(Page *page, const View *view, unsigned most)
{
    if (!view->lists[LIST_FUNCTIONS]->len)
        return;
    page_heading(page, "Functions%s",
                 has_ways(view, LIST_FUNCTIONS, most)
                     ? " (ways: the most uop cache ways that one window needs, modelled)"
                     : "");
    Table *table = TABLE(">time", ">instructions", ">calls", ">ways", ">MITE measured",
                         mite_title(view), SWITCHES_TITLE, ">op cache misses", ">mispredicts",
                         "~function", "~source", "~module");
    each_row (CodeRow, function, LIST_FUNCTIONS, most) {
        table_percent(table, function->row.share);
        table_number(table, 0, isnan(function->row.share) ? function->instructions : NAN);
        table_number(table, 0, function->calls);
        table_number(table, 0, if_modelled(view, function->delivery.ways));
        mite_cells(table, view, &function->delivery, true);
        counter_cells(table, view, &function->delivery);
        code_cells(table, view, function);
        table_cell(table, "%s", text_basename(function->row.location.module->path));
    }
    end_table(page, table, view, LIST_FUNCTIONS);
}

void put_loops(Page *page, const View *view, unsigned most)
{
    if (!view->lists[LIST_LOOPS]->len)
        return;
    bool has_cycles = false;
    each_row (LoopRow, loop, LIST_LOOPS, most)
        has_cycles |= !isnan(loop->iteration_cycles);
    page_heading(page, "Loops (time includes inner loops; lines: 64-byte cache lines%s)",
                 has_cycles ? "; cycles: per iteration" : "");
    Table *table = TABLE(">time", ">address", ">bytes", ">lines", ">ways", ">iterations", ">cycles",
                         ">MITE measured", mite_title(view), SWITCHES_TITLE, ">op cache misses",
                         ">mispredicts", "~function", "~source");
    each_row (LoopRow, loop, LIST_LOOPS, most) {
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

/* The study's branches are in order of rank. NULL if none was seen in the window. */
static const BranchRow *hottest_branch_in(const View *view, const CodeRow *window)
{
    array_each (BranchRow, branch, view->study->lists[LIST_BRANCHES]) {
        const Location *at = &branch->row.location;
        if (at->module == window->row.location.module && at->address >= window->start &&
            at->address < window->end && branch->mnemonic && !branch->row.is_minor)
            return branch;
    }
    return NULL;
}

const BranchRow *first_branch_in_windows(const View *view, unsigned most)
{
    each_row (CodeRow, window, LIST_WINDOWS, most) {
        const BranchRow *branch = hottest_branch_in(view, window);
        if (branch)
            return branch;
    }
    return NULL;
}

void put_windows(Page *page, const View *view, unsigned most)
{
    if (!view->lists[LIST_WINDOWS]->len)
        return;
    const CpuModel *cpu = study_cpu(view->study);
    bool with_branches = view->options.is_summary; /* which has no table of branches */
    g_autoptr(GString) notes = g_string_new(NULL);
    if (has_ways(view, LIST_WINDOWS, most))
        g_string_printf(notes, "; modelled for %s, with %u ways per %u bytes", cpu->name,
                        cpu->core->way_limit, cpu->core->window_bytes);
    const BranchRow *first = with_branches ? first_branch_in_windows(view, most) : NULL;
    if (first)
        g_string_append_printf(notes, "; hottest branch, %s", basis_name(first->basis));
    page_heading(page, notes->len ? "32-byte windows (%s)" : "32-byte windows%s",
                 notes->str + (notes->len ? strlen("; ") : 0));
    Table *table = TABLE(">time", ">address", ">ways", ">ways in line", ">DSB misses",
                         ">MITE measured", mite_title(view), SWITCHES_TITLE, "branch", ">taken",
                         ">mispredicts", "~function", "~source");
    each_row (CodeRow, window, LIST_WINDOWS, most) {
        address_cells(table, &window->row, window->start);
        table_number(table, 0, if_modelled(view, window->delivery.ways));
        table_number(table, 0, if_modelled(view, window->line_ways));
        table_number(table, 0, window->delivery.dsb_misses);
        mite_cells(table, view, &window->delivery, false);
        const BranchRow *branch = with_branches ? hottest_branch_in(view, window) : NULL;
        table_cell(table, "%s", branch ? branch->mnemonic : "-");
        table_percent(table, branch ? branch->taken_rate : NAN);
        table_number(table, 0, branch ? branch->counted_mispredicts : NAN);
        table_location(table, window->row.location);
    }
    end_table(page, table, view, LIST_WINDOWS);
}

void put_branches(Page *page, const View *view, unsigned most)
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
                         ">LBR missed", ">executions", ">mispredicts", "~function", "~source");
    each_row (BranchRow, branch, LIST_BRANCHES, most) {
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
        page_line(page, STYLE_DIM,
                  "  (LBR missed: taken branches that were flagged mispredicted; fall-throughs "
                  "leave no record)");
}

void put_findings(Page *page, const GPtrArray *findings)
{
    Table *table =
        TABLE(">time", "rule", "confidence", ">address", "change", "~function", "~source");
    pointers_each (Finding, finding, findings) {
        g_autofree char *cure = finding->cure ? cure_brief(finding->cure) : g_strdup("-");
        table_percent(table, finding->row.share);
        table_cell(table, "%s%s", finding->is_new ? "NEW " : "", finding->rule);
        table_cell(table, "%s", confidence_name(finding->confidence));
        table_cell(table, "0x%" PRIx64, finding->row.location.address);
        table_cell(table, "%s", cure);
        table_location(table, finding->row.location);
    }
    page_table(page, table);
}

void put_stubs(Page *page, const View *view, unsigned most)
{
    const Study *study = view->study;
    bool has_total = view->options.is_summary && study->stub_share >= LEAST_STUB_SHARE;
    if (has_total)
        page_heading(page,
                     "Stubs (PLT entries and thunks): %.1f%% of the time in all (not the gain from "
                     "removing them)",
                     100 * study->stub_share);
    if (!view->lists[LIST_STUBS]->len)
        return;
    if (!has_total)
        page_heading(page, "Stubs (PLT entries and thunks)");
    Table *table = TABLE(">time", "kind", "~target", "~module", "~top caller", "~at", "by",
                         ">its calls", "in loop");
    each_row (StubRow, stub, LIST_STUBS, most) {
        Module *module = stub->row.location.module;
        const CallerRow *caller = stub->callers->len ? array_at(stub->callers, CallerRow, 0) : NULL;
        g_autofree char *site = caller ? site_phrase(caller->row.location) : g_strdup("-");
        table_percent(table, stub->row.share);
        table_cell(table, "%s", stub_kind_name(stub->stub.kind));
        table_cell(table, "%s", stub->target ? symbolize_short_name(module, stub->target) : "-");
        table_cell(table, "%s", text_basename(module->path));
        table_cell(table, "%s", caller ? symbolize(caller->row.location)->name : "-");
        table_cell(table, "%s", site);
        table_cell(table, "%s", caller && caller->via == VIA_TAIL_CALL ? "tail call" : "-");
        table_number(table, 0, caller ? caller->calls : NAN);
        table_cell(table, "%s", !caller ? "-" : caller->in_loop ? "yes" : "no");
    }
    end_table(page, table, view, LIST_STUBS);
}

void put_stub_total(Page *page, const View *view)
{
    g_autoptr(GString) parts = g_string_new(NULL);
    for (unsigned kind = 0; kind < STUB_KINDS; kind++)
        if (view->study->stub_shares[kind] >= LEAST_STUB_SHARE)
            g_string_append_printf(parts, "%s%.1f%% %s", parts->len ? ", " : "",
                                   100 * view->study->stub_shares[kind], stub_kind_name(kind));
    if (!parts->len)
        return;
    page_heading(page, "All stubs together: %.1f%% of the time (not the gain from removing them)",
                 100 * view->study->stub_share);
    page_paragraph(page, STYLE_PLAIN, "  ", "%s", parts->str);
}

void put_pressure(Page *page, const View *view)
{
    const Simulation *simulation = view->study->simulation;
    if (!view->pressure->len)
        return;
    page_heading(
        page,
        "Misses per 1,000 instructions (simulated for %s on %u trace%s; cycles are estimates)",
        simulation->cpu->name, simulation->stretches, plural(simulation->stretches));
    Table *table = TABLE("structure", ">capacity", ">misses", ">cycles", ">share", "~top function");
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
