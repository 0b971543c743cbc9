/* What sweeps measured. */
#include "reports/json/report.h"

static json_t *speedup_json(Interval gain)
{
    return json_pack("{so so so}", "speedup", json_figure(gain.speedup), "low",
                     json_figure(gain.low), "high", json_figure(gain.high));
}

static json_t *offsets_json(const Study *study, const Sweep *sweep)
{
    json_t *offsets = json_array();
    for (unsigned offset = 0; !sweep->reason && offset < LINE_BYTES; offset++) {
        Interval whole =
            sweep_command_gain(sweep, offset, FROM_ALL_SLICES, study_running_share(study));
        json_array_append_new(offsets, json_with(json_pack("{si so}", "offset", (int)offset,
                                                           "command", speedup_json(whole)),
                                                 speedup_json(sweep_function_gain(sweep, offset))));
    }
    return offsets;
}

static json_t *id_json(const Cure *cure)
{
    return json_text(cure ? cure->id.text : NULL);
}

json_t *sweeps_json(const Study *study, const GArray *rows)
{
    json_t *list = json_array();
    array_each (SweepRow, row, rows) {
        const Sweep *sweep = row->sweep;
        json_t *figures = json_pack(
            "{so so si so so so so so so}", "share", json_figure(row->row.share), "timed_part",
            json_figure(sweep->reason ? 0 : sweep_timed_part(sweep)), "slices", (int)sweep->slices,
            "reason", json_text(sweep->reason), "present_offset",
            sweep->entry.address == NO_ADDRESS ? json_null() : json_integer(sweep_present(sweep)),
            "cure", id_json(row->advice), "bound", json_figure(row->bound), "self_check",
            sweep->reason ? json_null() : speedup_json(sweep_self_check(sweep)), "offsets",
            offsets_json(study, sweep));
        json_array_append_new(list, json_with(location_json(sweep->entry), figures));
    }
    return list;
}
