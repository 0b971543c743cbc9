"use strict";
/* global html, section, chart, fixed, note, notesOn */
// Speed against offset, for each function that was swept.

const OFFSET_AXIS = {
  title: "function's address, modulo 64",
  range: [-2, 65],
  ticks: [0, 16, 32, 48],
};

function sweepChart(result, sweep) {
  const advised = result.cures.find((cure) => cure.id === sweep.cure && cure.kind === "shift");
  const roleOf = ({ offset }) =>
    offset === sweep.present_offset ? "now" : offset === advised?.offset ? "advised" : "other";
  const seriesOf = (name, shape, solid) => ({
    name,
    shape,
    solid,
    points: sweep.offsets
      .filter((row) => roleOf(row) === name && row.command.speedup)
      .map(({ offset, command }) => ({
        x: offset,
        y: command.speedup,
        low: command.low,
        high: command.high,
        hint: `entry at ${offset}: ${fixed(command.speedup, 3)}x`,
      })),
  });
  return chart(
    `${sweep.name}: speed against offset in a 64-byte line; higher is faster`,
    OFFSET_AXIS,
    { title: "speed-up of the whole command" },
    [seriesOf("other", "circle"), seriesOf("now", "square", true), seriesOf("advised", "diamond", true)],
    "the function where it is now",
  );
}

function sweepsPart(result) {
  return (
    result.sweeps.length > 0 &&
    section(
      "Alignment sweeps",
      result.command === "try" &&
        note(
          "A sweep times every offset within a few runs, to choose which copies to try. The verdicts above come from separate runs.",
          result.timing.figure === "metric" &&
            " A sweep reads the clock, not the number that the command prints.",
        ),
      result.sweeps.some((sweep) => sweep.cure) &&
        note(
          "A plot shows all the timings. An advised offset is chosen on half of them and its gain is taken from the rest, so that gain may differ from its point.",
        ),
      result.sweeps.map((sweep, index) =>
        html("div", {}, notesOn(result, `sweep ${index}`), !sweep.reason && sweepChart(result, sweep)),
      ),
    )
  );
}
