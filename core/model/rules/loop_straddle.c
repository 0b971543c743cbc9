/*
 * A core fetches from one 64-byte line a cycle, and starts anew at each taken branch. So a trip
 * takes a cycle for each of those and each boundary on its path, unless something else takes
 * longer.
 *
 * In sweeps on Zen 5, a loop of seven fused uops took half as long again if only its closing pair
 * crossed the line, even on a quiet core.
 */
#include "core/model/rules/rule.h"

#include <math.h>

/* Thresholds for a finding: the needless line crossings in a trip, and their share of its time. */
static const double FEWEST_EXTRA = 0.25, FEWEST_SURE_EXTRA = 0.5, LEAST_LOSS = 0.1;

/*
 * A long trip has mispredicts and misses that the model cannot see, so its thresholds are higher.
 */
static const double FEWEST_LONG_EXTRA = 1.9, LEAST_LONG_LOSS = 0.2, LONG_TRIP_UOPS = 20;

/*
 * Timed on Zen 5 with a busy sibling thread: the cycles per fetch, and the share of the issue
 * width.
 */
static const double SHARED_FETCH_CYCLES = 1.2, SHARED_WIDTH = 0.6;

/* An instruction that runs in a smaller share of the trips is not on the loop's usual path. */
static const double USUAL = 0.4;

/* If an end of the loop runs in fewer of the trips, the best offset may leave it in another line.
 */
static const double MOST_TRIPS = 0.75;

/* Nominal cycles for a call with its callee, and for a branch that goes its rarer way. */
static const double CALL_CYCLES = 6, SURPRISE_CYCLES = 8;

/* A large loop is examined only if it has this share of the time. */
static const double LEAST_SPRAWLING_SHARE = 0.05;

static bool sprawls(const Code *code, const Loop *loop)
{
    return code_span(code, loop->first, loop->last) > SMALL_LOOP_BYTES;
}

/* The line crossings and issue slots of an average trip. */
typedef struct {
    double crossings, slots;
} Walk;

static Walk walk_round(const Layout *layout, const Loop *loop, const Trip *trip)
{
    double crossings = 0, slots = 0;
    for (const LayoutInsn *placed = layout_of(layout, loop->first);
         placed <= layout_of(layout, loop->last); placed++) {
        unsigned offset = placed->address % LINE_BYTES;
        if (layout->heat[placed->index].trip != trip)
            continue;
        slots += placed->is_pad ? 0 : placed->weight * placed->slots;
        if (offset + placed->length > LINE_BYTES)
            crossings += placed->weight;
        else if (!offset && placed != layout_of(layout, loop->first))
            crossings += layout->heat[placed->index].fall_in;
    }
    return (Walk){crossings / trip->weight, slots / trip->weight};
}

/*
 * Zen 5 reads two entries of its uop cache a cycle, and an entry runs on into the next line. But a
 * line in which no entry starts, before a taken branch, takes a cycle of its own. A loop of one
 * entry has not been seen to pay that.
 */
typedef struct {
    double entries, stranded; /* in an average trip */
} Reads;

static Reads count_reads(const Layout *layout, const Loop *loop, const Trip *trip)
{
    Reads reads = {0};
    const LayoutInsn *last = layout_of(layout, loop->last);
    unsigned used = 0;
    uint64_t entry_line = 0;
    for (const LayoutInsn *placed = layout_of(layout, loop->first); placed <= last; placed++) {
        double runs = placed->weight / trip->weight;
        if (layout->heat[placed->index].trip != trip || runs < USUAL) {
            used = 0;
            continue;
        }
        if (placed->slots && used++ % layout->cpu->core->way_slots == 0) {
            reads.entries += runs;
            entry_line = placed->address / LINE_BYTES;
        }
        double onward = placed < last ? layout->heat[placed[1].index].fall_in / trip->weight : 0;
        if (!insn_is_branch(placed->insn) || (!insn_is_call(placed->insn) && runs - onward < USUAL))
            continue;
        if ((layout_insn_end(placed) - 1) / LINE_BYTES > entry_line)
            reads.stranded += insn_is_call(placed->insn) ? runs : runs - onward;
        used = insn_is_call(placed->insn) || onward < USUAL ? 0 : used;
    }
    return reads;
}

/* The share of a trip's time that such stranded lines take when the sibling thread is idle. */
static double stranded_loss(const Layout *layout, const Loop *loop, const Trip *trip, double other,
                            double stalls)
{
    if (!cpu_has(layout->cpu, TRAIT_SPANNING_ENTRIES) || trip->calls >= 0.5 || trip->repeats < 2 ||
        sprawls(layout->code, loop))
        return 0;
    Reads reads = count_reads(layout, loop, trip);
    double clean = fmax(fmax(reads.entries / 2, 1), other),
           bound = fmax(reads.entries / 2 + (reads.entries > 1.5 ? reads.stranded : 0), clean);
    return (bound - clean) / (isnan(trip->cycles) ? bound + stalls : fmax(trip->cycles, bound));
}

static const char *find_obstacle(const Layout *layout, const LayoutInsn *head, const Trip *trip,
                                 double extra, double loss)
{
    const CpuModel *cpu = layout->cpu;
    if (trip->repeats < 2)
        return "The loop seldom repeats, so the code around it sets the pace.";
    if (head->in_loop_buffer && cpu->core->window_bytes == WINDOW_BYTES &&
        !cpu_has(cpu, TRAIT_LINE_COST_SEEN))
        return "On this core the loop buffer should hide it.";
    if (trip->calls >= 0.5)
        return "The loop makes a call, which usually costs more than the extra line.";
    if (cpu_has(cpu, TRAIT_TWO_FETCHES) &&
        sprawls(layout->code, code_loop(layout->code, trip->loop)) &&
        trip->distinct_uops > LONG_TRIP_UOPS)
        return "On this core, moving so large a loop has seldom been timed to gain.";
    if (trip->distinct_uops > LONG_TRIP_UOPS ? extra >= FEWEST_LONG_EXTRA && loss >= LEAST_LONG_LOSS
                                             : extra >= FEWEST_SURE_EXTRA && loss >= LEAST_LOSS)
        return NULL;
    return trip->back_end > trip->jumps + 1
               ? DOUBT_BACK_END
               : "An iteration takes far longer than fetching it does.";
}

static void judge(const Layout *layout, const LayoutInsn *head, const Trip *trip, double extra,
                  double loss, Hazard *hazard)
{
    hazard->doubt = find_obstacle(layout, head, trip, extra, loss);
    hazard->confidence = hazard->doubt ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM;
    if (hazard->doubt)
        return;
    if (!cpu_has(layout->cpu, TRAIT_LINE_COST_SEEN))
        hazard->doubt = "The cost has been measured on other cores, not on this one.";
    else if (trip->fewest_crossings >= FEWEST_EXTRA)
        hazard->doubt = "The cost is surest for loops that would fit one line.";
    else if (cpu_has(layout->cpu, TRAIT_LINE_COST_HIDES) &&
             !cpu_has(layout->cpu, TRAIT_TWO_FETCHES))
        hazard->doubt = "On this core the cost comes and goes.";
    else
        hazard->confidence = CONFIDENCE_HIGH;
    if (!hazard->doubt && cpu_has(layout->cpu, TRAIT_TWO_FETCHES))
        hazard->doubt = "On this core it costs only while another thread shares the core.";
}

static void examine(const Layout *layout, const Trip *trip, GArray *hazards)
{
    const CpuCore *core = layout->cpu->core;
    const Loop *loop = code_loop(layout->code, trip->loop);
    const LayoutInsn *head = layout_of(layout, loop->first), *tail = layout_of(layout, loop->last);
    Walk walk = walk_round(layout, loop, trip);
    /*
     * The fewest crossings are those of the loop as built, so pads inside it cannot raise the
     * allowance.
     */
    double extra = walk.crossings - trip->fewest_crossings;
    double stalls = CALL_CYCLES * trip->calls + SURPRISE_CYCLES * trip->surprises,
           stranded = stranded_loss(layout, loop, trip,
                                    fmax(trip->back_end, walk.slots / core->issue_width), stalls);
    if (extra < FEWEST_EXTRA && stranded < LEAST_LOSS)
        return;
    extra = fmax(extra, 0);
    bool is_shared = cpu_has(layout->cpu, TRAIT_TWO_FETCHES); /* alone, it pays nothing */
    double fetch = is_shared ? SHARED_FETCH_CYCLES : 1,
           width =
               core->issue_width * (is_shared && trip->uops <= LONG_TRIP_UOPS ? SHARED_WIDTH : 1);
    double added = extra * fetch * core->penalties.extra_line,
           clean = (trip->jumps + trip->fewest_crossings) * fetch,
           other = fmax(trip->back_end, walk.slots / width);
    double bound = fmax(clean + added, other), hidden = fmax(other - clean, 0),
           cycles = isnan(trip->cycles) ? bound + stalls : fmax(trip->cycles, bound);
    double loss = fmax(added - hidden, 0) / cycles, time = trip->weight * trip->uops;
    Hazard hazard = {
        .cpu = layout->cpu,
        .address = head->address,
        .first = loop->first,
        .last = loop->last,
        .has_rare_end = fmin(head->weight, tail->weight) < MOST_TRIPS * trip->weight,
        .sprawls = sprawls(layout->code, loop),
        .loss = time * added / fmin(fmax(other, fetch) + added, bound),
        .found =
            (unsigned)((layout_insn_end(tail) - 1) / LINE_BYTES - head->address / LINE_BYTES + 1),
        .limit = (unsigned)(round_up(code_span(layout->code, loop->first, loop->last), LINE_BYTES) /
                            LINE_BYTES),
    };
    judge(layout, head, trip, extra, loss, &hazard);
    if (stranded >= LEAST_LOSS) {
        loss = stranded + (hazard.confidence > CONFIDENCE_LOW ? loss * (1 - stranded) : 0);
        hazard.loss = fmax(hazard.loss, time * loss);
        hazard.confidence = CONFIDENCE_HIGH;
        hazard.doubt = NULL;
        hazard.is_stranded = true;
    }
    hazard.cost = time *
                  (hazard.confidence > CONFIDENCE_LOW ? loss : fmax(loss, added / cycles / 4)) *
                  confidence_factor(hazard.confidence);
    g_array_append_val(hazards, hazard);
}

static void find(const Layout *layout, GArray *hazards)
{
    const Code *code = layout->code;
    for (int i = 0; i < (int)code->loops->len; i++) {
        const Loop *loop = code_loop(code, i);
        const Trip *trip = heat_trip(code, layout->heat, i);
        if (trip->weight > 0 && layout_holds_loop(layout, loop) && trip->uops <= LARGE_TRIP_UOPS &&
            (!sprawls(code, loop) || trip->weight * trip->uops >= LEAST_SPRAWLING_SHARE))
            examine(layout, trip, hazards);
    }
}

static char *describe(const Code *code, const Hazard *hazard)
{
    uint64_t bytes = code_span(code, hazard->first, hazard->last);
    if (hazard->is_stranded)
        return g_strdup_printf(
            "A taken branch of the loop at 0x%" PRIx64 " ends a few bytes into a "
            "64-byte line, and those bytes take the uop cache a cycle of their own.",
            hazard->address);
    if (hazard->found <= hazard->limit || hazard->sprawls || hazard->has_rare_end)
        return g_strdup_printf("The usual path through the loop at 0x%" PRIx64
                               " crosses more 64-byte boundaries than it would at another offset, "
                               "and each can cost a cycle.",
                               hazard->address);
    return g_strdup_printf(
        "The %" PRIu64 "-byte loop at 0x%" PRIx64
        " touches %u 64-byte lines and would fit in %u, which can cost a cycle per iteration.",
        bytes, hazard->address, hazard->found, hazard->limit);
}

const Rule loop_straddle_rule = {
    .kind = HAZARD_LOOP_STRADDLE,
    .find = find,
    .describe = describe,
};
