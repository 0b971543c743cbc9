/*
 * A hazard costs nothing if something else holds its loop back. So a loop's average iteration is
 * bounded from below by fetch (a cycle for each taken branch and line boundary), by issue width, by
 * the back end's dependencies, loads, stores and divisions, and with counts by its real time.
 * loop-straddle costs what the needless boundaries add to the greatest bound. Other hazards get low
 * confidence if the bounds would hide them, or in unrolled code of over 96 uops.
 */
#include "core/model/trip.h"

#include "core/cpu/cpu.h"

#include <math.h>

static const double FEWEST_REPEATS = 4;

static void add_up(const Code *code, const Observation *observed, const InsnHeat *heat, Trip *trip)
{
    const Loop *loop = code_loop(code, trip->loop);
    double crossing[LINE_BYTES] = {0}, cycles = 0, executions = 0;
    for (unsigned i = loop->first; i <= loop->last; i++) {
        const Insn *insn = code_insn(code, i);
        if (heat[i].trip != trip)
            continue;
        double runs = heat[i].weight / trip->weight, falls = heat[i].fall_in / trip->weight;
        trip->uops += runs * insn->uops;
        trip->distinct_uops += fmin(runs, 1) * insn->uops;
        trip->jumps += runs - falls;
        trip->calls += runs * insn_is_call(insn);
        for (unsigned byte = 0; byte < insn->length; byte++)
            crossing[(insn->address + byte) % LINE_BYTES] += byte ? runs : falls;
        if (!observed)
            continue;
        if (!isnan(observed[i].taken_rate))
            trip->surprises += runs * fmin(observed[i].taken_rate, 1 - observed[i].taken_rate);
        cycles += observed[i].cycles;
        executions += observed[i].executions * insn->uops;
    }
    trip->jumps = fmax(trip->jumps, 1);
    trip->cycles = cycles > 0 && executions > 0 ? cycles / executions * trip->uops : NAN;
    trip->fewest_crossings = INFINITY;
    for (unsigned offset = 0; offset < LINE_BYTES; offset++)
        trip->fewest_crossings = fmin(trip->fewest_crossings, crossing[offset]);
}

static Trip *trip_of(const Code *code, Trip *trips, int loop)
{
    while (trips[loop].repeats < FEWEST_REPEATS && code_loop(code, loop)->parent >= 0)
        loop = code_loop(code, loop)->parent;
    return &trips[loop];
}

void trips_estimate(const Code *code, const Observation *observed, InsnHeat *heat, Trip *trips)
{
    for (unsigned i = 0; i < code->insns->len; i++) {
        int loop = code_loop_of(code, i);
        /*
         * Without a profile, every block is assumed to run only in a tight loop that is not split.
         */
        if (loop < 0 || !(heat[i].weight > 0) ||
            (!observed && (!code_loop_is_tight(code, loop) || code_loop(code, loop)->is_split)))
            continue;
        Trip *trip = trip_of(code, trips, loop);
        heat[i].trip = trip;
        if (trip == &trips[loop])
            trip->weight = fmax(trip->weight, heat[i].weight);
    }
    for (unsigned i = 0; i < code->insns->len; i++)
        if (heat[i].trip && !(heat[i].trip->weight > 0))
            heat[i].trip = NULL;
    for (Trip *trip = trips; trip < trips + code->loops->len; trip++) {
        trip->loop = (int)(trip - trips);
        trip->has_profile = observed;
        if (!(trip->weight > 0))
            continue;
        add_up(code, observed, heat, trip);
        trip->back_end = back_end_cycles(code, heat, trip);
    }
}
