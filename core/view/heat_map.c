#include "core/view/heat_map.h"

#include "core/cure/order.h"
#include "core/profile/runs.h"

enum {
    MOST_MODULES = 6,
    MOST_CELLS = 4096
};

static const double LEAST_MODULE_SHARE = 0.01;

/* Some heat within one line. */
typedef struct {
    uint64_t address, function;
    double weight;
} Spot;

typedef struct {
    Module *module;
    double weight;
} Candidate;

static int heaviest_first(const void *a, const void *b)
{
    return COMPARE(((const Candidate *)b)->weight, ((const Candidate *)a)->weight);
}

static int largest_first(const void *a, const void *b)
{
    return COMPARE(*(const double *)b, *(const double *)a);
}

static void module_heat_clear(void *item)
{
    ModuleHeat *heat = item;
    g_array_unref(heat->built.cells);
    g_array_unref(heat->laid_out.cells);
}

static HeatGrid grid_over_code(const Image *image)
{
    HeatGrid grid = {UINT64_MAX, 0, array_new(HeatCell)};
    array_each (Segment, segment, image->segments)
        if (segment->executable) {
            grid.start = MIN(grid.start, segment->address);
            grid.end = MAX(grid.end, segment->address + segment->file_size);
        }
    grid.start = MIN(grid.start, grid.end);
    return grid;
}

static void choose_modules(HeatMap *map, const Profile *profile)
{
    g_autoptr(GArray) candidates = array_new(Candidate);
    double all = 0;
    pointers_each (Module, module, profile->modules) {
        double weight = map->by_executions ? 0 : module->time;
        array_each (Run, run, module->runs)
            weight += run_weight(run);
        all += weight;
        if (module->image && !module_is_generated(module) && weight > 0)
            array_push(candidates, Candidate, module, weight);
    }
    g_array_sort(candidates, heaviest_first);
    array_each (Candidate, each, candidates)
        if (each->weight >= LEAST_MODULE_SHARE * all && map->modules->len < MOST_MODULES) {
            array_push(map->modules, ModuleHeat, each->module, grid_over_code(each->module->image),
                       {.cells = array_new(HeatCell)});
            map->time_share += profile_share(profile, each->module->time);
        }
}

/* An instruction across two lines needs both, so they share its weight. */
static void add_spots(GArray *spots, Spot whole, unsigned length)
{
    for (uint64_t at = whole.address, end = at + length, next; at < end; at = next) {
        next = MIN(end, round_down(at, LINE_BYTES) + LINE_BYTES);
        Spot *last = spots->len ? array_at(spots, Spot, spots->len - 1) : NULL;
        double weight = whole.weight * (double)(next - at) / length;
        if (last && last->function == whole.function &&
            last->address / LINE_BYTES == at / LINE_BYTES)
            last->weight += weight;
        else if (weight > 0)
            array_push(spots, Spot, at, whole.function, weight);
    }
}

static void add_samples(Module *module, GArray *spots)
{
    array_each (Site, site, module->sites) {
        const Symbol *function = module_function_at(module, site->address);
        add_spots(spots,
                  (Spot){site->address, function ? function->start : NO_ADDRESS, site->tally.time},
                  1);
    }
}

/* Blocks keep their sizes: the jumps and pads that a copy gains or loses are not allowed for. */
static void add_executions(ModuleHeat *heat, GArray *built, GArray *laid_out)
{
    Module *module = heat->module;
    g_autoptr(ModuleOrder) order = module_order_plan(module, false);
    uint64_t next = 0;
    array_each (FunctionOrder, function, order->functions) {
        g_autoptr(Code) code =
            code_decode(module->image, module_function_at(module, function->entry));
        g_autofree uint64_t *executions = code ? function_executions(module, code) : NULL;
        if (!executions)
            continue;
        next = round_up(next, ENTRY_ALIGNMENT);
        array_each (uint32_t, offset, function->blocks) {
            const Insn *first =
                code_insn(code, (unsigned)code_index_at(code, code->start + *offset));
            const Block *block = code_block(code, first->block);
            for (unsigned i = block->first; i <= block->last; i++) {
                const Insn *insn = code_insn(code, i);
                double count = (double)executions[i];
                add_spots(built, (Spot){insn->address, code->start, count}, insn->length);
                add_spots(laid_out, (Spot){next, code->start, count}, insn->length);
                next += insn->length;
            }
        }
    }
    heat->laid_out.end = next;
    g_array_sort(built, compare_leading_u64);
}

/* Sums spots, which are by address, over aligned units. */
static void add_cells(GArray *cells, const GArray *spots, uint64_t unit)
{
    HeatCell *cell = NULL;
    uint64_t function = NO_ADDRESS;
    double own = 0, most = 0;
    array_each (Spot, spot, spots) {
        if (!cell || cell->start != round_down(spot->address, unit)) {
            array_push(cells, HeatCell, round_down(spot->address, unit), 0, NO_ADDRESS);
            cell = array_at(cells, HeatCell, cells->len - 1);
            own = most = 0;
        }
        own = (spot->function == function ? own : 0) + spot->weight;
        function = spot->function;
        cell->share += spot->weight;
        cell->hottest = own > most ? function : cell->hottest;
        most = MAX(most, own);
    }
}

/* `spots` has an array for each module. */
static void count_units(const GPtrArray *spots, uint64_t unit, unsigned holding[FOOTPRINT_PARTS])
{
    g_autoptr(GArray) cells = array_new(HeatCell), weights = array_new(double);
    pointers_each (GArray, own, spots)
        add_cells(cells, own, unit);
    double all = 0, sum = 0;
    array_each (HeatCell, cell, cells) {
        g_array_append_val(weights, cell->share);
        all += cell->share;
    }
    g_array_sort(weights, largest_first);
    array_each (double, weight, weights) {
        for (unsigned part = 0; part < FOOTPRINT_PARTS; part++)
            holding[part] += sum < FOOTPRINT_SHARES[part] * all;
        sum += *weight;
    }
}

static HeatSpread spread_of(const GPtrArray *spots)
{
    HeatSpread spread = {0};
    count_units(spots, LINE_BYTES, spread.lines);
    count_units(spots, SMALL_PAGE_BYTES, spread.pages);
    return spread;
}

static void fill_grid(HeatGrid *grid, const GArray *spots, uint64_t cell_bytes, double all)
{
    grid->start = round_down(grid->start, cell_bytes);
    add_cells(grid->cells, spots, cell_bytes);
    array_each (HeatCell, cell, grid->cells)
        cell->share /= all;
}

static void fill_grids(HeatMap *map, const Profile *profile)
{
    g_autoptr(GPtrArray) built = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                         laid_out = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    double all = map->by_executions ? 0 : profile->total.time;
    uint64_t bytes = 0;
    array_each (ModuleHeat, heat, map->modules) {
        GArray *before = array_new(Spot), *after = array_new(Spot);
        g_ptr_array_add(built, before);
        g_ptr_array_add(laid_out, after);
        if (map->by_executions)
            add_executions(heat, before, after);
        else
            add_samples(heat->module, before);
        array_each (Spot, spot, after)
            all += spot->weight;
        bytes += heat->built.end - heat->built.start;
    }
    while (bytes / map->cell_bytes > MOST_CELLS)
        map->cell_bytes *= 2;
    for (unsigned i = 0; i < map->modules->len; i++) {
        ModuleHeat *heat = array_at(map->modules, ModuleHeat, i);
        fill_grid(&heat->built, built->pdata[i], map->cell_bytes, all);
        fill_grid(&heat->laid_out, laid_out->pdata[i], map->cell_bytes, all);
    }
    if (map->by_executions) {
        map->built = spread_of(built);
        map->laid_out = spread_of(laid_out);
    }
}

HeatMap *heat_map_new(const Study *study)
{
    const Profile *profile = study->profile;
    HeatMap *map = g_new(HeatMap, 1);
    *map = (HeatMap){
        .basis = profile->time_basis, .cell_bytes = LINE_BYTES, .modules = array_new(ModuleHeat)};
    g_array_set_clear_func(map->modules, module_heat_clear);
    pointers_each (Module, module, profile->modules)
        map->by_executions |= module->image && module->runs->len;
    if (map->by_executions)
        map->basis = study->counting.has_counts ? BASIS_COUNTED : BASIS_MEASURED;
    choose_modules(map, profile);
    if (!map->modules->len) {
        heat_map_free(map);
        return NULL;
    }
    fill_grids(map, profile);
    return map;
}

void heat_map_free(HeatMap *map)
{
    if (map)
        g_array_unref(map->modules);
    g_free(map);
}
