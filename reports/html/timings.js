"use strict";
/* global html, section, table, chart, known, percent, fixed, basename, nameOf, phraseOf */
/* global notesOn, sweepsPart, OFFSET_AXIS, relativeAxis */
// The pages for try, compare and scale.

const intervalOf = (row) =>
  known(row.low) ? `${fixed(row.low, 3)} to ${fixed(row.high, 3)}` : null;

// The verdict comes first, where a narrow window cannot hide it.
const VERDICT_COLUMNS = [
  [
    "verdict",
    ({ verdict }) => verdict === "faster" ? html("strong", { class: "good" }, verdict) : verdict,
  ],
  [">speed-up", (row) => fixed(row.speedup, 3)],
  [">95% interval", intervalOf],
  [">pairs", (row) => (row.pairs ? fixed(row.pairs) : null)],
];

const withReason = (text, { reason }) => [text, reason && html("div", { class: "faint" }, reason)];

function layoutOf({ kind, plan, alternative_to }) {
  const role = alternative_to ? "alternative" : kind === "plan" && "the plan";
  const label = role ? ` (${role})` : "";
  if (plan.bypass_plt) return `bypass the PLT${label}`;
  return `entry at ${plan.offset}${plan.pads.length ? `, ${plan.pads.length} pads` : ""}${label}`;
}

const isOfSameFunction = (one, other) => one.module === other.module && one.address === other.address;

function trialSection(first, trials) {
  return section(
    [nameOf(first), ` in ${basename(first.module)}, ${percent(first.share)} of the sampled time`],
    table("Layouts", trials.filter((trial) => isOfSameFunction(trial, first)), [
      ["against the original", (row) => withReason(layoutOf(row), row)],
      ...VERDICT_COLUMNS,
      [">in copy", (row) => percent(row.moved_share)],
      ["from source", (row) => (row.reproducible ? "yes" : "no")],
    ]),
  );
}

function benchmarkSection(result, names) {
  const { benchmarks, timing } = result;
  const unit = timing.unit ? `, ${timing.unit}` : "";
  return (
    benchmarks.length > 0 &&
    section(
      "By benchmark",
      table("Benchmarks", benchmarks, [
        ["benchmark", (row) => nameOf({ name: row.name, symbol: row.name })],
        ...VERDICT_COLUMNS,
        ...(result.code ? ["code", "layout"] : []).flatMap((size) => [
          [`>${size}`, (row) => fixed(row[size]?.speedup, 3)],
          [">95% interval", (row) => row[size] && intervalOf(row[size])],
        ]),
        ...names.map((name, side) => [
          `>median ${name}${unit}`,
          (row) => row.medians[side]?.toPrecision(4),
        ]),
      ]),
      notesOn(result, "benchmarks"),
    )
  );
}

function moduleSection(result) {
  const { trials, kept } = result;
  const layouts = trials.filter((trial) => trial.kind === "layout");
  const rows = layouts.slice(0, 1).map((trial) => ({
    ...trial,
    what: `${layouts.map((each) => basename(each.module)).join(", ")} laid out afresh, against the original`,
  }));
  if (kept?.cures.length > 1 && trials.some((trial) => trial.kept && trial.kind !== "layout"))
    rows.push({ ...kept, what: "the winners together, against the original" });
  for (const trial of trials.filter((each) => each.flags))
    rows.push({ ...trial, what: `built with ${trial.flags}, against the same build without` });
  return (
    rows.length > 0 &&
    section(
      "Whole programs",
      table("Copies", rows, [
        ["copy", (row) => (row.flags && row.pairs ? withReason(row.what, row) : row.what)],
        ...VERDICT_COLUMNS,
        [">in copy", (row) => percent(row.moved_share)],
      ]),
      notesOn(result, "programs"),
    )
  );
}

function tryPage(result) {
  const moves = result.trials.filter((trial) => !["layout", "build"].includes(trial.kind));
  const firsts = moves.filter((trial) => trial === moves.find((each) => isOfSameFunction(each, trial)));
  return {
    subject: result.target,
    parts: [
      benchmarkSection(result, ["before", "after"]),
      moduleSection(result),
      ...firsts.map((each) => trialSection(each, moves)),
      sweepsPart(result),
    ],
  };
}

function comparePage(result) {
  const names = ["A", "B"];
  const series = result.sides.map((side, index) => ({
    name: names[index],
    shape: index ? "square" : "circle",
    solid: index === 1,
    points: side.placements
      .filter((each) => each.relative_time)
      .map((each) => ({
        x: each.offset + (index ? 0.4 : -0.4),
        y: each.relative_time,
        low: each.low,
        high: each.high,
        hint: `${names[index]} at offset ${each.offset}`,
      })),
  }));
  const placed = result.by_placement.map((row, index) => ({
    ...row,
    sides: result.sides.map((side) => side.placements[index]),
  }));
  return {
    subject: `${result.sides[0].target} against ${result.sides[1].target}`,
    parts: [
      benchmarkSection(result, names),
      placed.length > 0 &&
        section(
          "Placements",
          series[0].points.length > 0 &&
            chart(
              "Time against offset, with 95% intervals; lower is faster",
              OFFSET_AXIS,
              relativeAxis("time, where A as built is 1"),
              series,
              1,
            ),
          table("Placements", placed, [
            ...names.flatMap((name, side) => [
              [`>${name} at`, (row) => fixed(row.sides[side].offset)],
              [">time", (row) => fixed(row.sides[side].relative_time, 3)],
            ]),
            [">B's speed-up", (row) => fixed(row.speedup, 3)],
            [">95% interval", intervalOf],
          ]),
          notesOn(result, "placements"),
        ),
    ],
  };
}

function durationOf(seconds) {
  const [unit, scale] = [
    ["s", 1],
    ["ms", 1e-3],
    ["\u00b5s", 1e-6],
  ].find(([, size]) => seconds >= size * 0.9995) ?? ["ns", 1e-9];
  return `${Number((seconds / scale).toPrecision(3))} ${unit}`;
}

function scalePage(result) {
  const timeOf = (value) =>
    !known(value) ? null : result.unit ? durationOf(value) : String(Number(value.toPrecision(3)));
  const sizeAxis = {
    title: "size n (log scale)",
    log: true,
    format: (n) => (n >= 1e5 ? n.toExponential(0) : String(n)),
  };
  const plot = (title, key, low, high) => {
    const points = result.points
      .filter((point) => point[key] > 0 && point.n > 0)
      .map((point) => ({
        x: point.n,
        y: point[key],
        low: point[low],
        high: point[high],
        hint: `n = ${point.n}: ${timeOf(point[key])}`,
      }));
    return (
      points.length > 1 &&
      chart(
        `${title} against size, with 95% intervals`,
        sizeAxis,
        { title: `${title.toLowerCase()} (log scale)`, log: true, format: timeOf },
        [{ shape: "circle", solid: true, points }],
      )
    );
  };
  const timeColumn = (title, key) => [
    `>${title}`,
    (row) => (row[key] > 0 || key === "time" ? timeOf(row[key]) : null),
    (row) => row[key],
  ];
  return {
    subject: result.target,
    parts: [
      section(
        result.symbol ? `Time in ${result.symbol}, sampled` : "Time by size",
        plot("Time", "time", "low", "high"),
        plot("Time per element", "per_element", "per_element_low", "per_element_high"),
        table("Sizes", result.points, [
          [">n", (row) => fixed(row.n)],
          timeColumn("time", "time"),
          timeColumn("start-up", "start_up"),
          timeColumn("per element", "per_element"),
          [">jump", (row) => row.jump && `${fixed(row.jump, 1)}x`],
          [">runs", (row) => fixed(row.runs)],
        ]),
        result.points.some((point) => point.start_up > 0) &&
          html("p", { class: "faint" }, "Per element is the time less start-up, over n."),
      ),
      result.functions.length > 0 &&
        section(
          "Functions whose time grows",
          table("Functions", result.functions, [
            ["function", phraseOf],
            [">share", (row) => percent(row.share)],
            [">exponent", (row) => fixed(row.exponent, 1)],
          ]),
        ),
      result.folded.map((each) =>
        section([phraseOf(each), `: ${each.kind}`], html("pre", {}, each.code.join("\n"))),
      ),
    ],
  };
}
