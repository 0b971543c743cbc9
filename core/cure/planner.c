/*
 * Code after a jump or return can be shifted at no cost, which makes the stretches between such
 * places nearly independent. Each stretch's suspect places are marked and their sizes solved, first
 * to last. A pad can grow a jump and so move what was settled; the passes repeat until none helps.
 *
 * All 64 entry offsets are tried. From the ten best shifts of a stretch, the pad that helps most is
 * added repeatedly, for up to four passes. A plan costs the hazards that it leaves, averaged over
 * the CPUs, plus its executed nops: a slot each, and 1/32 of a slot for each byte.
 */
#include "core/cure/pad_sites.h"

#include <math.h>

enum {
    MOST_PASSES = 4,
    LONGEST_STRETCH = 160, /* instructions; the search is quadratic in this */
    STARTS_KEPT = 10,
    MOST_PADS_PER_STRETCH = 8,
    HAZARDS_PER_STEP = 2,
    PLACES_PER_HAZARD = 8,
    MOST_KNOWN = 4096, /* rows of scores, of about 1 KB each */
};

/* Changes that win less than this fraction of the function's cost are not worth asking for. */
static const double NEGLIGIBLE = 0.002;

/*
 * A branch that starts a line is not fused, which avoids the JCC erratum. This extra cost keeps the
 * planner from using that trick lightly.
 */
static const double SPLIT_SURCHARGE = 16;

/* A candidate. The entry's offset is kept in pads[0], as a pad from the start of a line. */
typedef struct {
    const Problem *problem;
    uint8_t *pads;
    unsigned count;
    GArray *hazards; /* of the last layout scored */
    double negligible;
    bool is_solving; /* the score then has preferences in it, besides costs */

    Layout *layout; /* what is scored, and where it starts */
    uint64_t address;
    unsigned last_counted;  /* hazards that start after it cost nothing */
    unsigned last_involved; /* in those that do not */
    double *work;
    GHashTable *known; /* see known_scores */
} Search;

static Confidence confidence_in(const Problem *problem, const Hazard *hazard)
{
    if (problem->judged)
        array_each (Hazard, judged, problem->judged)
            if (judged->cpu == hazard->cpu && hazard_is_same(judged, hazard))
                return judged->confidence;
    return hazard->confidence;
}

static double trust_in(const Problem *problem, const Hazard *hazard)
{
    return confidence_factor(confidence_in(problem, hazard)) /
           confidence_factor(hazard->confidence);
}

static bool splits_pair(const Code *code, const Hazard *hazard)
{
    return hazard->rule == &split_fusion_rule && hazard->last == hazard->first + 1 &&
           code_insn(code, hazard->last)->address % LINE_BYTES;
}

static double cost_of_pads(const Search *search)
{
    const Layout *layout = search->layout;
    /* Breaks ties toward fewer bytes, and offsets that compilers can give. */
    double byte_price = search->is_solving ? search->negligible / 1000 : 0, cost = 0;
    for (unsigned i = MAX(layout->first, 1); i <= layout->last; i++) {
        unsigned bytes = search->pads[i], nops = (bytes + LONGEST_NOP - 1) / LONGEST_NOP;
        /* A nop takes a slot, and its bytes take a little fetch bandwidth. */
        if (bytes)
            cost += pad_price(search->problem, i) * (nops + bytes / 32.0) +
                    byte_price * (LINE_BYTES + bytes);
    }
    unsigned offset = search->pads[0];
    if (offset != search->problem->code->start % LINE_BYTES)
        cost += byte_price * ((offset % 16 ? 32 : 1) + offset / 16.0);
    return cost;
}

static void count_work(const Search *search)
{
    *search->work +=
        (double)(search->layout->last - search->layout->first + 1) * search->problem->cpus->len;
}

static double score(Search *search)
{
    const Problem *problem = search->problem;
    g_array_set_size(search->hazards, 0);
    count_work(search);
    search->layout->is_candidate = true;
    search->layout->last_wanted = search->last_involved;
    if (!layout_place(search->layout, search->address, search->pads))
        return INFINITY;
    pointers_each (const CpuModel, cpu, problem->cpus)
        rules_find(search->layout, cpu, search->hazards);
    double cost = 0;
    array_each (Hazard, hazard, search->hazards) {
        hazard->cost *= hazard->first <= search->last_counted ? trust_in(problem, hazard) : 0;
        if (search->is_solving && splits_pair(problem->code, hazard))
            hazard->cost *= SPLIT_SURCHARGE;
        cost += hazard->cost / problem->cpus->len;
    }
    return cost + cost_of_pads(search);
}

/*
 * The scores for each size of one pad, with all else as it is now; NAN where not yet known. Starts,
 * steps and passes often come back to the same choice.
 */
static double *known_scores(const Search *search, unsigned index)
{
    const Layout *layout = search->layout;
    const unsigned head[] = {layout->first,
                             layout->last,
                             search->last_counted,
                             index,
                             search->address % LINE_BYTES,
                             index ? search->pads[0] : 0};
    size_t size = sizeof(head) + layout->last - layout->first + 1;
    uint8_t *state = g_malloc(size), *pads = mempcpy(state, head, sizeof(head));
    memcpy(pads, search->pads + layout->first, size - sizeof(head));
    pads[index - layout->first] = 0;
    g_autoptr(GBytes) key = g_bytes_new_take(state, size);
    double *scores = g_hash_table_lookup(search->known, key);
    if (scores)
        return scores;
    if (g_hash_table_size(search->known) == MOST_KNOWN)
        g_hash_table_remove_all(search->known);
    scores = g_new(double, LINE_BYTES);
    for (unsigned bytes = 0; bytes < LINE_BYTES; bytes++)
        scores[bytes] = NAN;
    g_hash_table_insert(search->known, g_steal_pointer(&key), scores);
    return scores;
}

/* Leaves the hazards undefined. */
static double score_with(Search *search, unsigned index, unsigned bytes, double *known)
{
    search->pads[index] = (uint8_t)bytes;
    if (isnan(known[bytes]))
        known[bytes] = score(search);
    else
        count_work(search);
    return known[bytes];
}

/* Gives one place its best size, and returns the score with it. */
static double solve_place(Search *search, unsigned index, double best)
{
    uint8_t chosen = search->pads[index];
    double *known = known_scores(search, index);
    for (unsigned bytes = 0; bytes < LINE_BYTES; bytes++) {
        unsigned nops = (bytes + LONGEST_NOP - 1) / LONGEST_NOP;
        if (nops * pad_price(search->problem, index) >= best)
            break;
        double cost = score_with(search, index, bytes, known);
        if (cost < best) {
            best = cost;
            chosen = (uint8_t)bytes;
        }
    }
    search->pads[index] = chosen;
    return best;
}

static int costliest_first(const void *a, const void *b)
{
    return COMPARE(((const Hazard *)b)->cost, ((const Hazard *)a)->cost);
}

static bool is_marked(const GArray *marked, unsigned index)
{
    array_each (unsigned, known, marked)
        if (*known == index)
            return true;
    return false;
}

static GArray *mark_places(Search *search, unsigned first)
{
    GArray *marked = array_new(unsigned);
    score(search);
    g_array_sort(search->hazards, costliest_first);
    unsigned taken = 0;
    array_each (Hazard, hazard, search->hazards) {
        if (hazard->cost <= search->negligible || hazard->last < first || hazard->sprawls)
            continue;
        g_autoptr(GArray) places = array_new(unsigned);
        pad_sites_for_hazard(search->problem, hazard, first, places);
        /* Of a long run of equal places, a few spread along it will do. */
        unsigned stride = places->len / PLACES_PER_HAZARD + 1;
        for (unsigned i = 0; i < places->len; i++) {
            unsigned index = g_array_index(places, unsigned, i);
            bool is_special = index <= hazard->first || pad_price(search->problem, index) == 0;
            if (index <= search->last_counted && (is_special || i % stride == 0) &&
                !is_marked(marked, index))
                g_array_append_val(marked, index);
        }
        if (++taken == HAZARDS_PER_STEP)
            break;
    }
    return marked;
}

/* Adds the pad that helps most, again and again. */
static double descend(Search *search, unsigned first, double best)
{
    for (unsigned step = 0; step < MOST_PADS_PER_STRETCH; step++) {
        g_autoptr(GArray) places = mark_places(search, first);
        unsigned chosen = 0;
        uint8_t chosen_bytes = 0;
        double lowest = best - search->negligible;
        bool found = false;
        array_each (unsigned, index, places) {
            uint8_t before = search->pads[*index];
            double cost = solve_place(search, *index, lowest);
            if (cost < lowest) {
                lowest = cost;
                chosen = *index;
                chosen_bytes = search->pads[*index];
                found = true;
            }
            search->pads[*index] = before;
        }
        if (!found)
            break;
        search->pads[chosen] = chosen_bytes;
        best = lowest;
    }
    return best;
}

typedef struct {
    double cost;
    uint8_t bytes;
} Start;

static int cheapest_first(const void *left, const void *right)
{
    const Start *a = left, *b = right;
    return a->cost != b->cost ? COMPARE(a->cost, b->cost) : COMPARE(a->bytes, b->bytes);
}

/*
 * Tries several shifts as starting points, since the best shift alone may not be the best once pads
 * are added.
 */
static void solve_sizes(Search *search, unsigned first, unsigned last)
{
    size_t size = last - first + 1;
    uint8_t *pads = search->pads + first;
    g_autofree uint8_t *best_pads = g_memdup2(pads, size);
    double best = score(search) - search->negligible;

    Start starts[LINE_BYTES];
    memset(pads, 0, size);
    double *known = known_scores(search, first);
    for (unsigned bytes = 0; bytes < LINE_BYTES; bytes++)
        starts[bytes] = (Start){score_with(search, first, bytes, known), (uint8_t)bytes};
    qsort(starts, LINE_BYTES, sizeof(Start), cheapest_first);
    for (unsigned i = 0, kept = 0;
         i < LINE_BYTES && kept < STARTS_KEPT && best > search->negligible; i++) {
        /*
         * Skips a shift that costs the same as its neighbour: it has the same hazards, and would
         * get the same pads.
         */
        if (i && starts[i].bytes == starts[i - 1].bytes + 1 &&
            starts[i].cost - starts[i - 1].cost < search->negligible / 100)
            continue;
        kept++;
        memset(pads, 0, size);
        pads[0] = starts[i].bytes;
        double cost = descend(search, first, starts[i].cost);
        if (cost < best) {
            best = cost;
            memcpy(best_pads, pads, size);
        }
    }
    memcpy(pads, best_pads, size);
}

/* The end of any loop or pair that starts by `last`, within the layout. */
static unsigned find_last_involved(const Layout *layout, unsigned last)
{
    unsigned involved = MIN(last + 1, layout->last);
    while (involved < layout->last && code_insn(layout->code, involved)->kind == INSN_NOP)
        involved++;
    array_each (Loop, loop, layout->code->loops)
        if (loop->first >= layout->first && loop->first <= last && loop->last <= layout->last)
            involved = MAX(involved, loop->last);
    return involved;
}

/* `whole` has just been scored with the current pads. */
static void solve_stretch(const Search *whole, unsigned first, unsigned last)
{
    g_autoptr(Layout) layout = layout_around(whole->problem, first, last);
    g_autoptr(GArray) hazards = array_new(Hazard);
    Search search = *whole;
    search.layout = layout;
    search.hazards = hazards;
    search.last_counted = last;
    search.last_involved = find_last_involved(layout, last);
    if (!layout_place(layout, 0, search.pads))
        return;
    search.address = layout_of(whole->layout, first)->address - layout_of(layout, first)->address;
    solve_sizes(&search, first, last);
}

static unsigned stretch_end(const Code *code, unsigned first)
{
    unsigned reach = first; /* the end of the tight loops met so far, which stay in one piece */
    for (unsigned next = first + 1; next < code->insns->len; next++) {
        int loop = code_loop_of(code, next - 1);
        if (code_loop_is_tight(code, loop))
            reach = MAX(reach, code_loop(code, loop)->last);
        if (next > reach && pad_is_allowed(code, next) &&
            (!code_is_fallen_into(code, next) || next - first >= LONGEST_STRETCH))
            return next - 1;
    }
    return code->insns->len - 1;
}

static bool is_suspect(const Search *search, unsigned first, unsigned last)
{
    array_each (Hazard, hazard, search->hazards)
        if (hazard->first <= last && hazard->last >= first && hazard->cost > search->negligible &&
            !hazard->sprawls)
            return true;
    return false;
}

static double make_pass(Search *search)
{
    double cost = score(search);
    for (unsigned first = 0, last; first < search->count && isfinite(cost); first = last + 1) {
        last = stretch_end(search->problem->code, first);
        if (!is_suspect(search, first, last))
            continue;
        g_autofree uint8_t *before = g_memdup2(search->pads + first, last - first + 1);
        solve_stretch(search, first, last);
        if (memcmp(before, search->pads + first, last - first + 1) != 0)
            cost = score(search);
        else
            count_work(search);
    }
    return cost;
}

/* Removes the pads that later choices have made useless. */
static double drop_idle_pads(Search *search, double best)
{
    for (unsigned i = 1; i < search->count; i++) {
        uint8_t bytes = search->pads[i];
        search->pads[i] = 0;
        double cost = bytes ? score(search) : INFINITY;
        if (cost <= best)
            best = cost;
        else
            search->pads[i] = bytes;
    }
    return best;
}

static double solve(Search *search, double best)
{
    best = solve_place(search, 0, best);
    for (unsigned pass = 0; pass < MOST_PASSES; pass++) {
        g_autofree uint8_t *before = g_memdup2(search->pads, search->count);
        double cost = make_pass(search);
        if (!(cost < best - search->negligible)) {
            memcpy(search->pads, before, search->count);
            break;
        }
        best = cost;
    }
    return drop_idle_pads(search, best);
}

static void search_clear(Search *search)
{
    g_free(search->pads);
    g_clear_pointer(&search->hazards, g_array_unref);
    g_clear_pointer(&search->known, g_hash_table_unref);
    layout_free(search->layout);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static Search search_from(const Problem *problem, unsigned offset, double *work)
{
    const Code *code = problem->code;
    unsigned count = code->insns->len;
    Search search = {
        .problem = problem,
        .pads = g_new0(uint8_t, count),
        .count = count,
        .hazards = array_new(Hazard),
        .layout = layout_new(code, problem->heat, 0, count - 1),
        .address = round_down(code->start, LINE_BYTES),
        .last_counted = count - 1,
        .last_involved = count - 1,
        .work = work,
        .known = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                       g_free),
    };
    search.pads[0] = (uint8_t)(offset % LINE_BYTES);
    return search;
}

double plan_cost_at(const Problem *problem, unsigned offset)
{
    g_auto(Search) search = search_from(problem, offset, &(double){0});
    return score(&search);
}

static void note_hazard(GArray *notes, const Problem *problem, const Hazard *hazard, bool is_new)
{
    PlanHazard note = {hazard_name(hazard->rule->kind),
                       code_insn(problem->code, hazard->first)->address,
                       confidence_in(problem, hazard), is_new};
    array_each (PlanHazard, known, notes)
        if (known->rule == note.rule && known->address == note.address)
            return;
    g_array_append_val(notes, note);
}

static void compare_hazards(const Problem *problem, const GArray *before, const GArray *after,
                            Cure *plan)
{
    plan->clears = array_new(PlanHazard);
    plan->leaves = array_new(PlanHazard);
    array_each (Hazard, hazard, before) {
        plan->time_saved += hazard->loss / problem->cpus->len;
        if (!hazards_include(after, hazard))
            note_hazard(plan->clears, problem, hazard, false);
    }
    array_each (Hazard, hazard, after) {
        plan->time_saved -= hazard->loss / problem->cpus->len;
        note_hazard(plan->leaves, problem, hazard, !hazards_include(before, hazard));
    }
    array_each (PlanHazard, cleared, plan->clears)
        plan->confidence = MAX(plan->confidence, cleared->confidence);
}

Cure *plan_function(const Problem *problem, Module *module, GArray *remaining, double *work)
{
    g_auto(Search) search =
        search_from(problem, (unsigned)(problem->code->start % LINE_BYTES), work);
    double before = score(&search);
    if (before <= 0)
        return NULL;
    g_autoptr(GArray) as_built = g_array_copy(search.hazards);
    search.negligible = before * NEGLIGIBLE;
    search.is_solving = true;
    if (solve(&search, before) >= before - search.negligible)
        return NULL;

    search.is_solving = false;
    Cure *plan = cure_moving(module, problem->code, search.pads[0], search.pads, false);
    plan->saving = before - score(&search);
    plan->time_saved = -cost_of_pads(&search);
    compare_hazards(problem, as_built, search.hazards, plan);
    /*
     * A plan that trades a sure hazard for doubtful ones saves the most if those turn out to cost
     * nothing.
     */
    plan->time_saved = MAX(plan->time_saved, plan->saving);
    g_array_append_vals(remaining, search.hazards->data, search.hazards->len);
    return plan;
}
