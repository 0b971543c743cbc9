#include "core/model/trip.h"

#include <math.h>

enum {
    ASSUMED_TRIPS = 10,
    HEAVIEST = 10000, /* four loops deep */
    SMALL_LOOP_BLOCKS = 24,
    SPREADING_PASSES = 3,
};

typedef struct {
    double share, weight, samples;
    double density; /* how hot it looks by its samples, against its neighbours */
    unsigned uops;
} BlockHeat;

/* The blocks of one loop without those of its inner loops, or the blocks outside all loops. */
typedef struct {
    double share, weight, executed_uops;
    unsigned uops, blocks;
} Level;

typedef struct {
    const Code *code;
    const Observation *observed;
    BlockHeat *blocks;
    Level *levels; /* by loop, from -1 */
} Estimate;

static void add_up(const Estimate *estimate)
{
    const Code *code = estimate->code;
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        const Block *block = code_block(code, insn->block);
        BlockHeat *heat = &estimate->blocks[insn->block];
        Level *level = &estimate->levels[block->loop];
        heat->uops += insn->uops;
        level->uops += block->is_padding ? 0 : insn->uops;
        level->blocks += i == block->first;
        if (estimate->observed) {
            heat->share += estimate->observed[i].share;
            heat->samples += (double)estimate->observed[i].samples;
            level->share += estimate->observed[i].share;
            level->executed_uops += estimate->observed[i].executions * insn->uops;
        }
    }
    /* Samples gather behind slow instructions, so a short block may be hot and have none. */
    for (unsigned i = 0; estimate->observed && i < code->blocks->len; i++) {
        BlockHeat *heat = &estimate->blocks[i];
        heat->density = sqrt((heat->samples + 1) / (heat->uops + 1));
    }
}

/* How likely a block is to go on to a successor: as measured, or else by their samples. */
static double chance_of(const Estimate *estimate, const Block *block, unsigned which)
{
    const Code *code = estimate->code;
    const Insn *last = code_insn(code, block->last);
    double taken = estimate->observed[block->last].taken_rate;
    if (last->kind == INSN_CONDITIONAL && !isnan(taken))
        return which == 0 ? 1 - taken : taken;
    double own = 0, all = 0;
    for (unsigned i = 0; i < block->edge_count; i++) {
        unsigned successor = code_successor(code, block, i);
        double density = estimate->blocks[successor].density;
        if (!code_loop_within(code, code_block(code, successor)->loop, block->loop))
            density /= ASSUMED_TRIPS * ASSUMED_TRIPS;
        all += density;
        own += i == which ? density : 0;
    }
    return own / all;
}

/*
 * Within a small loop, samples show where instructions wait and not how often they run. So the flow
 * from its header gives the shape, and the samples only the total.
 */
static void weigh_by_flow(const Estimate *estimate, int loop)
{
    const Code *code = estimate->code;
    unsigned header = loop < 0 ? 0 : code_loop(code, loop)->header;
    unsigned first = loop < 0 ? 0 : code_insn(code, code_loop(code, loop)->first)->block;
    unsigned last =
        code_insn(code, loop < 0 ? code->insns->len - 1 : code_loop(code, loop)->last)->block;
    if (header > last)
        return;
    g_autofree double *flow = g_new0(double, last + 1), *moving = g_new0(double, last + 1);
    moving[header] = 1;
    bool is_moving = true;
    for (unsigned pass = 0; is_moving && pass < estimate->levels[loop].blocks; pass++) {
        is_moving = false;
        for (unsigned i = first; i <= last; i++) {
            is_moving |= moving[i] > 0;
            const Block *block = code_block(code, i);
            for (unsigned edge = 0; moving[i] > 0 && edge < block->edge_count; edge++) {
                unsigned to = code_successor(code, block, edge);
                if (to <= last && code_block(code, to)->loop == loop && to != header)
                    moving[to] += moving[i] * chance_of(estimate, block, edge);
            }
            flow[i] += moving[i];
            moving[i] = 0;
        }
    }
    double uops = 0;
    for (unsigned i = first; i <= last; i++)
        uops += flow[i] * estimate->blocks[i].uops;
    for (unsigned i = first; i <= last; i++)
        if (flow[i] > 0)
            estimate->blocks[i].weight = flow[i] * estimate->levels[loop].share / uops;
}

/* A block that is the only way into another runs at least as often as that one. */
static void weigh_sole_predecessors(const Estimate *estimate)
{
    const Code *code = estimate->code;
    BlockHeat *blocks = estimate->blocks;
    g_autofree unsigned *ways_in = g_new0(unsigned, code->blocks->len);
    ways_in[0] = 1;
    array_each (unsigned, to, code->edges)
        ways_in[*to]++;
    for (unsigned pass = 0; pass < SPREADING_PASSES; pass++)
        for (unsigned i = code_block_count(code); i-- > 0;)
            for (unsigned edge = 0; edge < code_block(code, i)->edge_count; edge++) {
                unsigned to = code_successor(code, code_block(code, i), edge);
                if (ways_in[to] == 1)
                    blocks[i].weight = MAX(blocks[i].weight, blocks[to].weight);
            }
}

/* Propagates weight forward from sampled blocks into `arriving`, and backward into `leaving`. */
static void spread(const Estimate *estimate, double *arriving, double *leaving)
{
    const Code *code = estimate->code;
    const BlockHeat *blocks = estimate->blocks;
    for (unsigned i = 0, count = code_block_count(code); i < count; i++) {
        const Block *block = code_block(code, i);
        double weight = blocks[i].weight > 0 ? blocks[i].weight : arriving[i];
        for (unsigned edge = 0; weight > 0 && block->edge_count <= 2 && edge < block->edge_count;
             edge++) {
            unsigned to = code_successor(code, block, edge);
            arriving[to] = MAX(arriving[to], weight * chance_of(estimate, block, edge));
        }
        unsigned back = count - 1 - i;
        block = code_block(code, back);
        if (block->edge_count != 1 && code_insn(code, block->last)->kind > INSN_CONDITIONAL)
            leaving[back] = INFINITY;
        for (unsigned edge = 0; edge < block->edge_count; edge++) {
            unsigned to = code_successor(code, block, edge);
            leaving[back] =
                MAX(leaving[back], blocks[to].weight > 0 ? blocks[to].weight : leaving[to]);
        }
    }
}

/* Samples gather behind slow instructions, so a quick block between hot ones may have few or none.
 */
static void weigh_gaps(const Estimate *estimate)
{
    unsigned count = estimate->code->blocks->len;
    g_autofree double *arriving = g_new0(double, count), *leaving = g_new0(double, count);
    for (unsigned pass = 0; pass < SPREADING_PASSES; pass++)
        spread(estimate, arriving, leaving);
    for (unsigned i = 0; i + 1 < count; i++) {
        BlockHeat *heat = &estimate->blocks[i];
        double through = MIN(arriving[i], leaving[i]);
        heat->weight = MAX(heat->weight, isinf(leaving[i]) ? through / 4 : through);
    }
}

static void weigh_by_samples(const Estimate *estimate)
{
    const Code *code = estimate->code;
    BlockHeat *blocks = estimate->blocks;
    unsigned count = code_block_count(code);
    for (unsigned i = 0; i < count; i++)
        blocks[i].weight = blocks[i].share / blocks[i].uops;
    weigh_sole_predecessors(estimate);
    weigh_gaps(estimate);

    double sampled = 0, weighed = 0;
    for (unsigned i = 0; i < count; i++) {
        sampled += blocks[i].share;
        weighed += blocks[i].weight * blocks[i].uops;
    }
    for (unsigned i = 0; weighed > 0 && i < count; i++)
        blocks[i].weight *= sampled / weighed;
    for (int loop = -1; loop < (int)code->loops->len; loop++)
        if (estimate->levels[loop].share > 0 &&
            estimate->levels[loop].blocks <= SMALL_LOOP_BLOCKS &&
            (loop < 0 ? !code->loops->len : code_loop(code, loop)->is_innermost))
            weigh_by_flow(estimate, loop);
}

/*
 * Weighs the blocks of each loop by their counts, scaled so that the total is the loop's samples.
 */
static void weigh_by_counts(const Estimate *estimate)
{
    for (unsigned i = 0; i < code_block_count(estimate->code); i++) {
        const Block *block = code_block(estimate->code, i);
        const Level *level = &estimate->levels[block->loop];
        if (level->executed_uops > 0)
            estimate->blocks[i].weight =
                estimate->observed[block->first].executions * level->share / level->executed_uops;
    }
}

static void weigh_by_depth(const Estimate *estimate)
{
    const Code *code = estimate->code;
    Level *levels = estimate->levels;
    levels[-1].weight = 1;
    for (int loop = 0; loop < (int)code->loops->len; loop++) {
        /* A trip through a sprawling loop runs only some of its blocks. */
        double reached = CLAMP((double)SMALL_LOOP_BLOCKS / (levels[loop].blocks + 1), 0.2, 1);
        double outside = levels[code_loop(code, loop)->parent].weight;
        levels[loop].weight = code_loop(code, loop)->is_split
                                  ? outside
                                  : MIN(outside * ASSUMED_TRIPS * reached, HEAVIEST);
    }
    for (unsigned i = 0; i < code_block_count(code); i++) {
        const Block *block = code_block(code, i);
        estimate->blocks[i].weight = block->is_padding ? 0 : levels[block->loop].weight;
    }
}

/* A loop is entered as often as it is left, which its closing branch tells if it was watched. */
static double entries_of(const Estimate *estimate, unsigned block)
{
    const Code *code = estimate->code;
    int loop = code_block(code, block)->loop;
    if (!estimate->observed || loop < 0 || loop == code_block(code, block - 1)->loop ||
        code_loop(code, loop)->header != block)
        return 0;
    double repeats = estimate->observed[code_loop(code, loop)->last].taken_rate;
    return isnan(repeats) ? 0 : estimate->blocks[block].weight * (1 - repeats);
}

static double fall_in_of(const Estimate *estimate, unsigned index)
{
    const Code *code = estimate->code;
    unsigned block = code_insn(code, index)->block;
    double weight = estimate->blocks[block].weight;
    if (!code_is_fallen_into(code, index))
        return 0;
    if (index != code_block(code, block)->first)
        return weight;
    if (weight == 0) /* as it is for most blocks */
        return 0;
    double chance = estimate->observed ? chance_of(estimate, code_block(code, block - 1), 0) : 1;
    return MIN(weight,
               MAX(estimate->blocks[block - 1].weight * chance, entries_of(estimate, block)));
}

/* Estimates a loop's trip count from the exits whose taken rate is known; else NAN. */
static double repeats_of(const Estimate *estimate, int loop)
{
    const Code *code = estimate->code;
    double leaving = 0;
    for (unsigned i = code_insn(code, code_loop(code, loop)->first)->block;
         estimate->observed && i <= code_insn(code, code_loop(code, loop)->last)->block; i++) {
        const Block *block = code_block(code, i);
        for (unsigned edge = 0; block->loop == loop && edge < block->edge_count; edge++) {
            int next = code_block(code, code_successor(code, block, edge))->loop;
            if (!code_loop_within(code, next, loop) &&
                !isnan(estimate->observed[block->last].taken_rate))
                leaving += estimate->blocks[i].weight * chance_of(estimate, block, edge);
        }
    }
    double weight = estimate->blocks[code_loop(code, loop)->header].weight;
    return leaving > 0 && weight > 0 ? weight / leaving : NAN;
}

InsnHeat *heat_estimate(const Code *code, const Observation *observed)
{
    g_autofree BlockHeat *blocks = g_new0(BlockHeat, code->blocks->len);
    g_autofree Level *levels = g_new0(Level, code->loops->len + 1);
    Estimate estimate = {code, observed, blocks, levels + 1};
    add_up(&estimate);
    if (observed && !isnan(observed->executions))
        weigh_by_counts(&estimate);
    else if (observed)
        weigh_by_samples(&estimate);
    else
        weigh_by_depth(&estimate);

    /* The trips follow in the same allocation. */
    InsnHeat *heat =
        g_malloc(code->insns->len * sizeof(InsnHeat) + code->loops->len * sizeof(Trip));
    Trip *trips = (Trip *)(heat + code->insns->len);
    for (int loop = 0; loop < (int)code->loops->len; loop++)
        trips[loop] = (Trip){.repeats = repeats_of(&estimate, loop)};
    for (unsigned i = 0; i < code->insns->len; i++)
        heat[i] = (InsnHeat){blocks[code_insn(code, i)->block].weight, fall_in_of(&estimate, i),
                             observed ? observed[i].share : NAN,
                             estimate.levels[code_loop_of(code, i)].uops, NULL};
    trips_estimate(code, observed, heat, trips);
    return heat;
}
