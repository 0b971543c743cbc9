#include "core/cpu/calibration.h"

/* Beyond these, a stored figure is damaged. */
static const double MOST_PENALTY = 100, LEAST_CAPACITY = 8, MOST_CAPACITY = 1 << 20;

const char *hazard_name(HazardKind kind)
{
    return (const char *[]){"dsb-overflow",  "same-target-branches", "jcc-erratum",
                            "loop-straddle", "split-fusion",         "lcp-stall",
                            "branch-density"}[kind];
}

double hazard_penalty(const CpuCore *core, HazardKind kind)
{
    const Penalties *costs = &core->penalties;
    switch (kind) {
    case HAZARD_DSB_OVERFLOW:
        return core->way_limit ? costs->decode_switch : NAN;
    case HAZARD_SAME_TARGET:
        return core->traits & TRAIT_SAME_TARGET ? costs->same_target : NAN;
    case HAZARD_JCC_ERRATUM:
        return core->traits & TRAIT_JCC_ERRATUM ? costs->decode_switch : NAN;
    case HAZARD_SPLIT_FUSION:
        return core->fusion == FUSION_INTEL ? 1.0 / core->issue_width : NAN;
    case HAZARD_LCP_STALL:
        return core->traits & TRAIT_LCP ? costs->length_prefix : NAN;
    case HAZARD_BRANCH_DENSITY:
        return core->traits & (TRAIT_PAIRED_BTB | TRAIT_FOUR_JUMP_LIMIT) ? costs->crowded_branch
                                                                         : NAN;
    default:
        return costs->extra_line;
    }
}

void calibration_free(Calibration *calibration)
{
    if (calibration)
        g_free(calibration->cpu_id);
    g_free(calibration);
}

unsigned calibration_count_figures(const Calibration *calibration)
{
    unsigned count =
        (unsigned)!isnan(calibration->uop_cache_ops) + (calibration->itlb_pages[0] ? 1U : 0U);
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++)
        count += isnan(calibration->penalties[kind]) ? 0U : 1U;
    return count;
}

unsigned levels_largest(const unsigned *levels)
{
    return *levels ? MAX(*levels, levels_largest(levels + 1)) : 0;
}

/* Our code fills a structure only in part, and a level can add to the one before it. */
bool capacities_disagree(double timed, double nominal)
{
    return timed < nominal / 2 || timed > nominal * 2;
}

/* Programs run both alone and beside others, so the worse counts. */
static double timed_penalty(const Calibration *calibration, HazardKind kind)
{
    double shared = calibration->shared_penalties[kind];
    return fmax(calibration->penalties[kind], shared >= LEAST_SHARED_PENALTY ? shared : 0);
}

/*
 * A cost is at least the table's until it is timed on a lone thread; and, if it can hide from one,
 * beside a busy one.
 */
static double used_penalty(const Calibration *calibration, HazardKind kind)
{
    bool may_hide = kind == HAZARD_LOOP_STRADDLE && isnan(calibration->shared_penalties[kind]) &&
                    cpu_has(calibration->table, TRAIT_LINE_COST_HIDES);
    return fmax(timed_penalty(calibration, kind),
                may_hide || isnan(calibration->penalties[kind])
                    ? hazard_penalty(calibration->table->core, kind)
                    : 0);
}

bool cpu_suffers(const CpuModel *cpu, HazardKind kind)
{
    const Calibration *calibration = cpu->core->calibration;
    return !isnan(hazard_penalty(cpu->core, kind)) &&
           (!calibration || used_penalty(calibration, kind) >= LEAST_PENALTY);
}

static void adjust_capacity(unsigned *capacity, double timed)
{
    if (timed > 0 && (!*capacity || capacities_disagree(timed, *capacity)))
        *capacity = (unsigned)timed;
}

/* A hypervisor can hide the model, so the rules that need no geometry go by what was timed. */
static void learn_traits(Calibration *calibration)
{
    CpuCore *core = &calibration->core;
    if (timed_penalty(calibration, HAZARD_LOOP_STRADDLE) >= LEAST_PENALTY)
        core->traits |= TRAIT_LINE_COST_SEEN;
    if (calibration->table->core->l1i_lines)
        return;
    if (calibration->penalties[HAZARD_LCP_STALL] >= 1)
        core->traits |= TRAIT_LCP;
    /* Only one family has the erratum, so that tells the rest. */
    if (calibration->penalties[HAZARD_JCC_ERRATUM] >= 1 && calibration->uop_cache_ops <= 2048) {
        *core = *cpu_model_named("skylake", NULL)->core;
        core->calibration = calibration;
        calibration->model.vendor = VENDOR_INTEL;
    }
}

void calibration_apply(Calibration *calibration)
{
    calibration->table = cpu_model_for(cpu_id_parse(calibration->cpu_id));
    calibration->model = *calibration->table;
    calibration->model.core = &calibration->core;
    CpuCore *core = &calibration->core;
    *core = *calibration->table->core;
    core->calibration = calibration;
    learn_traits(calibration);

    /* On a core that is known to have no uop cache, the step is that of the L1i. */
    if (core->uop_cache_ops || !core->l1i_lines)
        adjust_capacity(&core->uop_cache_ops, calibration->uop_cache_ops);
    adjust_capacity(&core->l1i_lines, calibration->l1i_lines);
    adjust_capacity(&core->itlb_pages, calibration->itlb_pages[0]);
    adjust_capacity(&core->btb_entries, levels_largest(calibration->btb_entries));

    core->penalties.extra_line = used_penalty(calibration, HAZARD_LOOP_STRADDLE);
    core->penalties.length_prefix = used_penalty(calibration, HAZARD_LCP_STALL);
    core->penalties.crowded_branch = used_penalty(calibration, HAZARD_BRANCH_DENSITY);
    core->penalties.same_target = used_penalty(calibration, HAZARD_SAME_TARGET);
}

static json_t *levels_json(const unsigned *levels)
{
    json_t *list = json_array();
    for (; *levels; levels++)
        json_array_append_new(list, json_integer(*levels));
    return list;
}

static json_t *penalties_json(const double *penalties)
{
    json_t *by_rule = json_object();
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++)
        json_object_set_new(by_rule, hazard_name(kind), json_figure(penalties[kind]));
    return by_rule;
}

json_t *calibration_json(const Calibration *calibration)
{
    if (!calibration)
        return json_null();
    return json_pack(
        "{so so so so so so so so}", "cpu_id", json_text(calibration->cpu_id), "l1i_lines",
        json_count(calibration->l1i_lines ? (double)calibration->l1i_lines : NAN), "uop_cache_ops",
        json_count(calibration->uop_cache_ops), "mite_slowdown",
        json_figure(calibration->mite_slowdown), "btb_entries",
        levels_json(calibration->btb_entries), "itlb_pages", levels_json(calibration->itlb_pages),
        "penalties", penalties_json(calibration->penalties), "shared_penalties",
        penalties_json(calibration->shared_penalties));
}

static bool is_capacity(double value)
{
    return value >= LEAST_CAPACITY && value <= MOST_CAPACITY;
}

static bool read_levels(const json_t *list, unsigned *levels)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        double level = json_number_value(json_array_get(list, i));
        if (i == MOST_LEVELS || !is_capacity(level))
            return false;
        levels[i] = (unsigned)level;
    }
    return json_is_array(list);
}

Calibration *calibration_from_json(const json_t *json, const char *cpu_id)
{
    g_autoptr(Calibration) calibration = g_new0(Calibration, 1);
    double lines = json_get_figure(json, "l1i_lines");
    calibration->cpu_id = g_strdup(json_get_text(json, "cpu_id"));
    calibration->l1i_lines = is_capacity(lines) ? (unsigned)lines : 0;
    calibration->uop_cache_ops = json_get_figure(json, "uop_cache_ops");
    calibration->mite_slowdown = json_get_figure(json, "mite_slowdown");
    bool is_whole =
        cpu_id && g_strcmp0(calibration->cpu_id, cpu_id) == 0 &&
        (isnan(calibration->uop_cache_ops) || is_capacity(calibration->uop_cache_ops)) &&
        read_levels(json_object_get(json, "btb_entries"), calibration->btb_entries) &&
        read_levels(json_object_get(json, "itlb_pages"), calibration->itlb_pages);
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++) {
        double cycles = json_get_figure(json_object_get(json, "penalties"), hazard_name(kind));
        calibration->penalties[kind] = cycles;
        double shared = calibration->shared_penalties[kind] =
            json_get_figure(json_object_get(json, "shared_penalties"), hazard_name(kind));
        is_whole &= json_object_get(json_object_get(json, "penalties"), hazard_name(kind)) &&
                    !(cycles < 0) && !(cycles > MOST_PENALTY) && !(shared > MOST_PENALTY);
    }
    if (!is_whole)
        return NULL;
    calibration_apply(calibration);
    return g_steal_pointer(&calibration);
}
