/*
 * The path is a sample, but the counts are exact. So the simulator gives each run's rates, and the
 * counts weigh them. A run that no stretch holds takes the rates of those that execute about as
 * often.
 */
#include "core/study/capacity/simulation.h"

#include "core/base/parallel.h"
#include "core/profile/runs.h"

#include <math.h>

enum {
    MODULE_SHIFT = 36, /* each module's addresses get a range of their own */
    TIERS = 64,
    FEWEST_TIER_PLAYS = 30
};

/* Rates that are borrowed from much colder code are far too high, so few may be. */
static const double MOST_UNKNOWN = 0.02;

const char *structure_name(Structure structure)
{
    return (const char *[]){"uop-cache", "l1i", "itlb", "btb"}[structure];
}

const char *structure_phrase(Structure structure)
{
    return (const char *[]){"uop cache", "L1i", "iTLB", "BTB"}[structure];
}

double structure_cycles(const CpuCore *core, const Simulated *simulated, Structure structure)
{
    const Penalties *penalties = &core->penalties;
    if (structure == STRUCTURE_UOP_CACHE)
        return simulated->switches * penalties->decode_switch +
               simulated->uops.mite * penalties->legacy_uop / core->issue_width;
    return simulated->misses[structure] *
           (double[]){0, penalties->l1i_miss, penalties->itlb_miss, penalties->btb_miss}[structure];
}

void simulated_add(Simulated *sum, const Simulated *part)
{
    sum->instructions += part->instructions;
    sum->uops.dsb += part->uops.dsb;
    sum->uops.mite += part->uops.mite;
    sum->uops.lsd += part->uops.lsd;
    sum->uops.ms += part->uops.ms;
    sum->switches += part->switches;
    for (Structure structure = 0; structure < STRUCTURES; structure++)
        sum->misses[structure] += part->misses[structure];
}

/* The runs of one function. */
typedef struct {
    uint64_t key; /* its entry, with its module's bias */
    Module *module;
    const Run *runs;
    unsigned count;
    PlayedRun *played;
    unsigned *instructions; /* of each run */
    GArray *pieces;
} PlayedFunction;

static uint64_t bias_of(const PlayedFunction *function)
{
    return function->key >> MODULE_SHIFT << MODULE_SHIFT;
}

static void function_clear(void *data)
{
    PlayedFunction *function = data;
    g_free(function->played);
    g_free(function->instructions);
    g_array_unref(function->pieces);
}

static GArray *find_functions(const Profile *profile)
{
    GArray *functions = array_new(PlayedFunction);
    g_array_set_clear_func(functions, function_clear);
    for (uint64_t i = 0; i < profile->modules->len; i++) {
        Module *module = profile->modules->pdata[i];
        for (unsigned first = 0, after; module->left && first < module->runs->len; first = after) {
            const Run *run = array_at(module->runs, Run, first);
            const Symbol *symbol = module_function_at(module, run->start);
            after = symbol ? array_count_up_to(module->runs, symbol->end - 1) : first + 1;
            if (symbol && !(symbol->end >> MODULE_SHIFT))
                array_push(functions, PlayedFunction, (i + 1) << MODULE_SHIFT | symbol->start,
                           module, run, after - first, g_new0(PlayedRun, after - first),
                           g_new0(unsigned, after - first), array_new(Piece));
        }
    }
    return functions;
}

static void prepare(void *item, void *cpu)
{
    PlayedFunction *function = item;
    Module *module = function->module;
    uint64_t bias = bias_of(function);
    g_autoptr(Code) code =
        code_decode(module->image, module_function_at(module, function->key - bias));
    g_autofree uint64_t *executions = code ? function_executions(module, code) : NULL;
    if (!executions)
        return;
    g_autofree InsnHeat *heat = g_new0(InsnHeat, code->insns->len);
    for (unsigned i = 0; i < code->insns->len; i++)
        heat[i].weight = (double)executions[i];
    g_autoptr(Layout) layout = layout_as_built(code, heat);
    frontend_model(layout, cpu);
    for (unsigned i = 0; i < function->count; i++) {
        int first = code_index_at(code, function->runs[i].start),
            last = code_index_at(code, function->runs[i].last);
        if (first < 0 || last < first)
            continue;
        const Insn *insn = code_insn(code, (unsigned)last);
        bool uses_plt = insn->kind != INSN_CONDITIONAL && insn_is_direct(insn) &&
                        stubs_in_plt(module->stubs, insn->target);
        unsigned known = function->pieces->len;
        simulator_add_pieces(layout, (unsigned)first, (unsigned)last, bias, function->pieces);
        function->instructions[i] = (unsigned)(last - first + 1);
        function->played[i] = (PlayedRun){bias + function->runs[i].start,
                                          bias + insn->address,
                                          bias + insn_end(insn),
                                          uses_plt ? bias + insn->target : 0,
                                          insn->kind > INSN_CONDITIONAL,
                                          insn->kind == INSN_RETURN,
                                          .piece_count = function->pieces->len - known};
    }
    for (unsigned i = 0, first = 0; i < function->count; first += function->played[i++].piece_count)
        function->played[i].pieces = array_at(function->pieces, Piece, first);
}

static PlayedRun *find_played(const Profile *profile, GArray *functions, const PathRun *wanted)
{
    unsigned number;
    if (!wanted->module || !g_ptr_array_find(profile->modules, wanted->module, &number))
        return NULL;
    const PlayedFunction *function =
        array_floor(functions, (number + UINT64_C(1)) << MODULE_SHIFT | wanted->run->start);
    const Run *run = array_floor(wanted->module->runs, wanted->run->start);
    if (!function || function->module != wanted->module || !run || run < function->runs ||
        run >= function->runs + function->count)
        return NULL;
    return function->played[run - function->runs].piece_count
               ? &function->played[run - function->runs]
               : NULL;
}

static void play_path(const Profile *profile, const CpuModel *cpu, GArray *functions,
                      const Path *path)
{
    g_autoptr(GArray) runs = path_runs(path);
    g_autoptr(GPtrArray) played = g_ptr_array_new();
    array_each (PathRun, run, runs)
        g_ptr_array_add(played, find_played(profile, functions, run));
    simulator_play(cpu, (PlayedRun **)played->pdata, path->counts->steps);
}

/* A tier: all the runs of instructions whose execution counts have the same number of bits. */
typedef struct {
    double plays, misses[STRUCTURES];
    double pieces, from_mite, switches;
    double executions, unseen;    /* of all its runs, and of those that no stretch holds */
    double estimated[STRUCTURES]; /* the misses of the others, by their own rates */
} Tier;

/* A tier is thinly sampled if the traces miss this part of its executions. */
static const double THIN = 0.05;

static void add_to_tier(Tier *tier, const PlayedRun *run, double count)
{
    double each = run->plays ? count / run->plays : 0;
    tier->executions += count;
    tier->unseen += run->plays ? 0 : count;
    tier->plays += run->plays;
    tier->pieces += (double)run->plays * run->piece_count;
    for (Structure structure = 0; structure < STRUCTURES; structure++) {
        tier->misses[structure] += run->misses[structure];
        tier->estimated[structure] += each * run->misses[structure];
    }
    for (const Piece *piece = run->pieces; piece < run->pieces + run->piece_count; piece++) {
        tier->from_mite += piece->from_mite;
        tier->switches += piece->switches;
        tier->misses[STRUCTURE_UOP_CACHE] += piece->misses;
        tier->estimated[STRUCTURE_UOP_CACHE] += each * piece->misses;
    }
}

/*
 * Code runs in bursts that miss only once, and a thin sample mostly meets short bursts. That
 * inflates each run's miss rate, so the rates are scaled to add up to the whole tier's.
 */
static double correction(const Tier *tier, Structure structure)
{
    if (tier->plays < FEWEST_TIER_PLAYS || !(tier->estimated[structure] > 0))
        return 1;
    double pooled = tier->misses[structure] / tier->plays * (tier->executions - tier->unseen),
           thinness = MIN(tier->unseen / tier->executions / THIN, 1);
    return 1 - thinness * (1 - MIN(pooled / tier->estimated[structure], 1));
}

/*
 * The tier to take miss rates from: this count's own, or the nearest that the traces saw enough of.
 */
static const Tier *tier_for(const Tier *tiers, uint64_t count)
{
    int own = (int)g_bit_storage(count) - 1;
    const Tier *best = &tiers[own];
    for (int distance = 1; best->plays < FEWEST_TIER_PLAYS && distance < TIERS; distance++)
        for (int other = own - distance; other <= own + distance; other += 2 * distance)
            if (other >= 0 && other < TIERS && tiers[other].plays > best->plays)
                best = &tiers[other];
    return best;
}

static Simulated scale_piece(const Piece *piece, const PlayedRun *run, const Tier *tier,
                             const Tier *own, double count)
{
    double each = run->plays ? count / run->plays * correction(own, STRUCTURE_UOP_CACHE)
                             : count / MAX(tier->pieces, 1);
    double in_mite =
               !piece->entry ? count : each * (run->plays ? piece->from_mite : tier->from_mite),
           uops = count * piece->uops;
    Simulated simulated = {.switches = each * (run->plays ? piece->switches : tier->switches),
                           .misses[STRUCTURE_UOP_CACHE] =
                               each *
                               (run->plays ? piece->misses : tier->misses[STRUCTURE_UOP_CACHE])};
    simulated.uops = piece->is_microcoded    ? (UopSources){.ms = uops}
                     : piece->in_loop_buffer ? (UopSources){.lsd = uops}
                                             : (UopSources){.dsb = uops - in_mite * piece->uops,
                                                            .mite = in_mite * piece->uops};
    return simulated;
}

static void scale_function(Simulation *simulation, const PlayedFunction *function,
                           const Tier *tiers)
{
    GArray *sites = simulation_sites(simulation, function->module);
    if (!sites)
        g_hash_table_insert(simulation->sites, function->module, sites = array_new(SimulatedSite));
    for (unsigned i = 0; i < function->count; i++) {
        const PlayedRun *run = &function->played[i];
        double count = (double)function->runs[i].count;
        const Tier *tier = tier_for(tiers, function->runs[i].count),
                   *own = &tiers[g_bit_storage(function->runs[i].count) - 1];
        for (const Piece *piece = run->pieces; piece < run->pieces + run->piece_count; piece++) {
            SimulatedSite site = {piece->address - bias_of(function),
                                  scale_piece(piece, run, tier, own, count)};
            for (Structure structure = STRUCTURE_L1I;
                 piece == run->pieces && structure < STRUCTURES; structure++)
                site.simulated.misses[structure] =
                    count * (run->plays
                                 ? correction(own, structure) * run->misses[structure] / run->plays
                                 : tier->misses[structure] / MAX(tier->plays, 1));
            site.simulated.instructions =
                piece == run->pieces ? count * function->instructions[i] : 0;
            simulated_add(&simulation->total, &site.simulated);
            g_array_append_val(sites, site);
        }
    }
}

/* Each run's misses are shared among its lines. */
static double line_use_of(const GArray *functions)
{
    double fetched = 0, used = 0, misses = 0, bytes = 0;
    uint64_t line = 0;
    array_each (PlayedFunction, function, functions)
        for (const PlayedRun *run = function->played; run < function->played + function->count;
             run++)
            for (uint64_t at = run->start; at < run->end; at = round_up(at + 1, LINE_BYTES)) {
                if (at / LINE_BYTES != line) {
                    used += misses * MIN(bytes / LINE_BYTES, 1);
                    misses = bytes = 0;
                    line = at / LINE_BYTES;
                }
                uint64_t lines = (run->end - 1) / LINE_BYTES - run->start / LINE_BYTES + 1;
                double part = run->misses[STRUCTURE_L1I] / (double)lines;
                bytes += (double)(MIN(run->end, round_up(at + 1, LINE_BYTES)) - at);
                misses += part;
                fetched += part;
            }
    return (used + misses * MIN(bytes / LINE_BYTES, 1)) / fetched;
}

/* The part of the executed instructions that no trace holds, and whose tier has too few plays. */
static double unknown_share(const GArray *functions, const Tier *tiers)
{
    double unknown = 0, all = 0;
    array_each (PlayedFunction, function, functions)
        for (unsigned i = 0; i < function->count; i++) {
            uint64_t count = function->runs[i].count;
            double instructions = (double)count * function->instructions[i];
            all += instructions;
            if (!function->played[i].plays &&
                tiers[g_bit_storage(count) - 1].plays < FEWEST_TIER_PLAYS)
                unknown += instructions;
        }
    return unknown / all;
}

Simulation *simulation_new(const Profile *profile, const CpuModel *cpu, GPtrArray *warnings)
{
    unsigned stretches = 0;
    array_each (Path, path, profile->paths)
        array_each (uint32_t, step, path->counts->steps) {
            stretches += *step == STEP_BREAK;
            step += *step == STEP_CLASS;
        }
    g_autoptr(GArray) functions = find_functions(profile);
    if (!stretches || !functions->len)
        return NULL;
    parallel_each_element(functions, prepare, (void *)cpu);
    array_each (Path, path, profile->paths)
        play_path(profile, cpu, functions, path);

    Tier tiers[TIERS] = {0};
    array_each (PlayedFunction, function, functions)
        for (unsigned i = 0; i < function->count; i++)
            add_to_tier(&tiers[g_bit_storage(function->runs[i].count) - 1], &function->played[i],
                        (double)function->runs[i].count);
    double unknown = unknown_share(functions, tiers);
    if (unknown > MOST_UNKNOWN) {
        warn(warnings, "thin-traces",
             "The traces missed the code that ran %.0f%% of the instructions, so nothing is "
             "simulated. Record it again with --count, and more work if it is short.",
             100 * unknown);
        return NULL;
    }

    Simulation *simulation = g_new(Simulation, 1);
    *simulation =
        (Simulation){cpu, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                     .line_use = line_use_of(functions), .stretches = stretches};
    array_each (PlayedFunction, function, functions)
        scale_function(simulation, function, tiers);
    return simulation;
}

void simulation_free(Simulation *simulation)
{
    if (simulation)
        g_hash_table_unref(simulation->sites);
    g_free(simulation);
}

GArray *simulation_sites(const Simulation *simulation, const Module *module)
{
    return simulation ? g_hash_table_lookup(simulation->sites, module) : NULL;
}

Simulated simulation_sum(const Simulation *simulation, const Module *module, uint64_t start,
                         uint64_t end)
{
    Simulated sum = {0};
    GArray *sites = simulation_sites(simulation, module);
    for (unsigned i = sites && start ? array_count_up_to(sites, start - 1) : 0;
         sites && i < sites->len && array_at(sites, SimulatedSite, i)->address < end; i++)
        simulated_add(&sum, &array_at(sites, SimulatedSite, i)->simulated);
    return sum;
}
