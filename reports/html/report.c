/* What a report's page needs beyond the report's JSON. */
#include "reports/json/report.h"

#include "core/base/text.h"
#include "reports/html/html.h"

/* Arrays and not objects, since a compiler has thousands of these. */
static json_t *grid_json(const HeatGrid *grid, const HeatMap *map, Module *module, json_t *names)
{
    json_t *cells = json_array();
    array_each (HeatCell, cell, grid->cells) {
        g_autofree char *entry = g_strdup_printf("0x%" PRIx64, cell->hottest);
        if (cell->hottest != NO_ADDRESS && !json_object_get(names, entry))
            json_object_set_new(names, entry,
                                json_text(symbolize_names((Location){module, cell->hottest}).name));
        json_array_append_new(
            cells, json_pack("[I o o]", (json_int_t)((cell->start - grid->start) / map->cell_bytes),
                             json_figure(cell->share), address_json(cell->hottest)));
    }
    return json_pack("{so so so}", "start", json_address(grid->start), "bytes",
                     json_count((double)(grid->end - grid->start)), "cells", cells);
}

static json_t *spread_json(const HeatSpread *spread)
{
    json_t *lines = json_array(), *pages = json_array();
    for (unsigned part = 0; part < FOOTPRINT_PARTS; part++) {
        json_array_append_new(lines, json_integer(spread->lines[part]));
        json_array_append_new(pages, json_integer(spread->pages[part]));
    }
    return json_pack("{so so}", "lines", lines, "pages", pages);
}

static json_t *heat_json(const HeatMap *map, const Study *study)
{
    if (!map)
        return json_null();
    json_t *modules = json_array();
    array_each (ModuleHeat, heat, map->modules) {
        json_t *names = json_object();
        json_array_append_new(
            modules,
            json_pack("{so so so so}", "module", json_text(heat->module->path), "built",
                      grid_json(&heat->built, map, heat->module, names), "laid_out",
                      grid_json(&heat->laid_out, map, heat->module, names), "names", names));
    }
    return json_pack("{ss sb sI so so so so so}", "basis", basis_name(map->basis), "by_executions",
                     map->by_executions, "cell_bytes", (json_int_t)map->cell_bytes, "time_share",
                     json_figure(map->time_share), "capacity", capacities_json(study), "modules",
                     modules, "built", spread_json(&map->built), "laid_out",
                     spread_json(&map->laid_out));
}

static json_t *other_functions_json(const View *view)
{
    json_t *list = json_array();
    pointers_each (CodeRow, function, view->other_functions) {
        Location entry = function->row.location;
        FunctionNames names = symbolize_names(entry);
        json_t *row =
            json_pack("{so so so so so}", "module", json_text(entry.module->path), "address",
                      address_json(entry.address), "name", json_text(names.name), "symbol",
                      json_text(g_strcmp0(names.symbol, names.name) ? names.symbol : NULL), "share",
                      json_figure(function->row.share));
        json_array_append_new(list, json_with(row, function_figures_json(view, function)));
    }
    return list;
}

static json_t *headlines_json(const View *view)
{
    json_t *list = json_array();
    array_each (Headline, headline, view->headlines) {
        const Finding *finding = headline->finding;
        json_array_append_new(
            list,
            json_with(location_json(finding ? finding->row.location : headline->cure->location),
                      json_pack("{sb sb}", "matters", headline_matters(headline), "is_finding",
                                finding != NULL)));
    }
    return list;
}

static void shorten_names(json_t *document, const View *view)
{
    json_t *row = NULL;
    size_t at = 0;
    array_each (StubRow, stub, view->lists[LIST_STUBS])
        json_object_set_new(
            json_array_get(json_object_get(document, "stubs"), at++), "name",
            json_text(symbolize_short_name(stub->row.location.module, stub->target)));
    json_array_foreach(json_object_get(document, "listings"), at, row)
    {
        const Listing *listing = array_at(view->listings, Listing, at);
        for (unsigned i = 0; i < listing->lines->len; i++) {
            const ListingLine *line = array_at(listing->lines, ListingLine, i);
            json_t *instruction = json_array_get(json_object_get(row, "instructions"), i);
            json_object_set_new(instruction, "file",
                                json_text(line->file ? text_basename(line->file) : NULL));
            if (line->is_call)
                json_object_set_new(instruction, "is_call", json_true());
            if (!line->callee)
                continue;
            FunctionNames names =
                symbolize_names((Location){listing->row.location.module, line->target});
            g_autofree char *text = listing_line_text(line, names.name);
            json_with(instruction, json_pack("{so so}", "text", json_text(text), "symbol",
                                             json_text(names.symbol)));
        }
    }
}

void report_html(Page *page, const void *result)
{
    const View *view = result;
    json_t *document = with_statements(report_document(view), report_text, view);
    shorten_names(document, view);
    put_page(page, json_with(document, json_pack("{si so so so}", "way_limit",
                                                 (int)study_cpu(view->study)->core->way_limit,
                                                 "heat", heat_json(view->heat_map, view->study),
                                                 "other_functions", other_functions_json(view),
                                                 "headlines", headlines_json(view))));
}
