"use strict";
/* global html, section, chart, fixed, notesOn */
// Speed against offset, for each function that was swept.

const OFFSET_AXIS = {
  title: "entry offset, modulo 64",
  range: [-2, 65],
  ticks: [0, 16, 32, 48],
  format: String,
};
const relativeAxis = (title) => ({ title, format: (value) => String(Number(value.toFixed(3))) });

function sweepChart(result, sweep) {
  const advised = result.cures.find((cure) => cure.id === sweep.cure && cure.kind === "shift");
  const roleOf = ({ offset }) =>
    offset === sweep.present_offset ? "now" : offset === advised?.offset ? "advised" : "offsets";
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
    `${sweep.name}: speed against offset, with 95% intervals; higher is faster`,
    OFFSET_AXIS,
    relativeAxis("speed of the whole command"),
    [seriesOf("offsets", "circle"), seriesOf("now", "square", true), seriesOf("advised", "diamond", true)],
    1,
  );
}

function sweepsPart(result) {
  return (
    result.sweeps.length > 0 &&
    section(
      "Sweeps",
      result.sweeps.map((sweep, index) =>
        html("div", {}, notesOn(result, `sweep ${index}`), !sweep.reason && sweepChart(result, sweep)),
      ),
    )
  );
}
