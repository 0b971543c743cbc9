#include "core/model/rules/rule.h"

static const double STALLED = 4;

const Rule *const all_rules[] = {
    &dsb_overflow_rule, &same_target_rule, &jcc_erratum_rule,    &loop_straddle_rule,
    &split_fusion_rule, &lcp_stall_rule,   &branch_density_rule, NULL,
};

const char *confidence_name(Confidence confidence)
{
    return (const char *[]){"low", "medium", "high"}[confidence];
}

double confidence_factor(Confidence confidence)
{
    return (const double[]){0.15, 0.6, 1}[confidence];
}

void rules_find(Layout *layout, const CpuModel *cpu, GArray *hazards)
{
    frontend_model(layout, cpu);
    for (const Rule *const *rule = all_rules; *rule; rule++) {
        if (!cpu_suffers(cpu, (*rule)->kind))
            continue;
        unsigned known = hazards->len;
        (*rule)->find(layout, hazards);
        for (; known < hazards->len; known++)
            array_at(hazards, Hazard, known)->rule = *rule;
    }
}

bool hazard_is_same(const Hazard *a, const Hazard *b)
{
    if (a->rule != b->rule)
        return false;
    return a->rule->regional ? a->first <= b->last && b->first <= a->last
                             : a->last == b->last &&
                                   (a->first == b->first || a->last - MIN(a->first, b->first) == 1);
}

bool hazards_include(const GArray *hazards, const Hazard *hazard)
{
    array_each (Hazard, other, hazards)
        if (other->cpu == hazard->cpu && hazard_is_same(other, hazard))
            return true;
    return false;
}

/* Long code with few branches, whether it is a loop's body or a routine that a loop calls. */
static bool is_unrolled(const Code *code, unsigned index, unsigned region_uops)
{
    enum {
        MOST_BLOCKS = 5
    };
    unsigned last = MIN(index + LARGE_TRIP_UOPS / 2, code->insns->len - 1),
             first = last - MIN(last, LARGE_TRIP_UOPS);
    return region_uops > LARGE_TRIP_UOPS &&
           code_insn(code, last)->block - code_insn(code, first)->block < MOST_BLOCKS;
}

/* Returns why the rest of the loop should hide a loss of `penalty` slots, or NULL. */
static const char *find_cover(const Layout *layout, const LayoutInsn *at, double penalty)
{
    const InsnHeat *heat = &layout->heat[at->index];
    const Trip *trip = heat->trip;
    double width = layout->cpu->core->issue_width;
    if (is_unrolled(layout->code, at->index, heat->region_uops))
        return "Unrolled code this long has been measured to be immune.";
    if (!trip)
        return NULL;
    /* The penalty is doubled, since a loop often has a second hazard and the model is rough. */
    double front = MAX(trip->uops / width, trip->jumps) + 2 * penalty / width;
    if (trip->back_end > front)
        return DOUBT_BACK_END;
    return trip->calls < 0.5 && trip->cycles > STALLED * front
               ? "An iteration takes several times what the front end needs, even with this."
               : NULL;
}

void hazard_add(const Layout *layout, GArray *hazards, const LayoutInsn *at, double penalty,
                Hazard hazard)
{
    if (at->weight <= 0)
        return;
    const char *cover = hazard.confidence > CONFIDENCE_LOW ? find_cover(layout, at, penalty) : NULL;
    if (cover) {
        hazard.confidence = CONFIDENCE_LOW;
        hazard.doubt = cover;
    }
    /* The time that was observed includes the penalty, so it cannot all be won back. */
    double work = layout->heat[at->index].region_uops;
    hazard.cost =
        at->weight * penalty * work / (work + penalty) * confidence_factor(hazard.confidence);
    /* A pass through the code takes a cycle, however few its uops. */
    hazard.loss =
        at->weight * penalty * work / (MAX(work, layout->cpu->core->issue_width) + penalty);
    hazard.cpu = layout->cpu;
    g_array_append_val(hazards, hazard);
}

double penalty_of_uncached(const Layout *layout, const CacheWindow *window)
{
    return SLOTS_LOST(layout, decode_switch) +
           window->slots * layout->cpu->core->penalties.legacy_uop;
}
