"use strict";
/* global html, section, table, chart, known, percent, fixed, counted, nameOf, phraseOf */
/* global notesOn, sweepsPart, OFFSET_AXIS, note, significant, countOf */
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
  [">pairs of runs", (row) => (row.pairs ? fixed(row.pairs) : null)],
];

const MOVED_COLUMN = [">samples in moved code", (row) => percent(row.moved_share)];

const withReason = (text, { reason }) => [text, reason && html("div", { class: "faint" }, reason)];

function layoutOf({ kind, plan, alternative_to }) {
  const role = alternative_to ? "alternative" : kind === "plan" && "the model's advice";
  const label = role ? ` (${role})` : "";
  const pads = plan.pads.length ? `, nops in ${counted(plan.pads.length, "place")}` : "";
  if (plan.bypass_plt) return `bypass the PLT${label}`;
  return `entry at ${plan.offset} modulo 64${pads}${label}`;
}

const isOfSameFunction = (one, other) => one.module === other.module && one.address === other.address;

const moduleOf = ({ modules }, trial) => modules.find(({ path }) => path === trial.module).name;

function trialSection(result, first, trials) {
  return section(
    [nameOf(first), ` in ${moduleOf(result, first)}, ${percent(first.share)} of the sampled time`],
    table("Layouts", trials.filter((trial) => isOfSameFunction(trial, first)), [
      ["change", (row) => withReason(layoutOf(row), row)],
      ...VERDICT_COLUMNS,
      MOVED_COLUMN,
      ["possible in source", (row) => (row.reproducible ? "yes" : "no")],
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

const changeOf = (result, trial) =>
  trial.kind === "layout"
    ? `${moduleOf(result, trial)}: basic blocks and functions reordered`
    : `${trial.name}: ${layoutOf(trial)}`;

// The changes that won alone are timed once more in one copy, which is the copy that is kept.
function togetherSection(result) {
  const { trials, kept } = result;
  const winners = trials.filter((trial) => trial.kept);
  return (
    kept?.cures.length > 1 &&
    winners.some((trial) => trial.kind !== "layout") &&
    section(
      "Changes together",
      html(
        "p",
        {},
        "Gains need not add up, so these changes, each faster alone, were also timed in one copy against the original. That is the copy that --save and apply write.",
      ),
      html(
        "ul",
        {},
        winners.map((trial) =>
          html("li", {}, `${changeOf(result, trial)}; ${fixed(trial.speedup, 3)}x alone`),
        ),
      ),
      table("Together", [kept], VERDICT_COLUMNS),
    )
  );
}

function moduleSection(result) {
  const { trials } = result;
  const layouts = trials.filter((trial) => trial.kind === "layout");
  const rows = layouts.slice(0, 1).map((trial) => ({
    ...trial,
    what: `${layouts.map((each) => moduleOf(result, each)).join(", ")} reordered, against the original`,
  }));
  for (const trial of trials.filter((each) => each.flags))
    rows.push({ ...trial, what: `built with ${trial.flags}, against the same build without` });
  return (
    rows.length > 0 &&
    section(
      "Whole programs",
      table("Copies", rows, [
        ["copy", (row) => (row.flags && row.pairs ? withReason(row.what, row) : row.what)],
        ...VERDICT_COLUMNS,
        MOVED_COLUMN,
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
      result.trials.length > 0 &&
        note(
          "A speed-up is of the whole command, from pairs of runs of the original and a copy. Above 1 is faster.",
        ),
      togetherSection(result),
      benchmarkSection(result, ["before", "after"]),
      moduleSection(result),
      ...firsts.map((each) => trialSection(result, each, moves)),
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
              "Time against offset in a 64-byte line; lower is faster",
              OFFSET_AXIS,
              { title: "time, where A as built is 1" },
              series,
              "A as built",
            ),
          table("Placements", placed, [
            ...names.flatMap((name, side) => [
              [`>${name}'s offset`, (row) => fixed(row.sides[side].offset)],
              [">relative time", (row) => fixed(row.sides[side].relative_time, 3)],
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
  return `${significant(seconds / scale, 3)} ${unit}`;
}

function scalePage(result) {
  const timeOf = (value) =>
    !known(value) ? null : result.unit ? durationOf(value) : significant(value, 4);
  const unit = result.unit ? "" : `, in ${result.metric_unit ?? "the command's own unit"}`;
  const plot = (title, key, low, high) => {
    const rows = result.points.filter((point) => point[key] > 0 && point.n > 0);
    const seriesOf = (name, solid) => ({
      name,
      shape: "circle",
      solid,
      points: rows
        .filter((point) => point.fitted === solid)
        .map((point) => ({
          x: point.n,
          y: point[key],
          low: point[low],
          high: point[high],
          hint: `n = ${point.n}: ${timeOf(point[key])}`,
        })),
    });
    return (
      rows.length > 1 &&
      chart(
        `${title} against size, on log scales`,
        { title: "size n", log: true, format: countOf, ticks: rows.map(({ n }) => n) },
        { title: `${title.toLowerCase()}${unit}`, log: true, format: timeOf },
        [seriesOf("fitted for the exponent", true), seriesOf("not fitted", false)],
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
        result.symbol ? `Time in ${result.symbol}, sampled` : `Time by size${unit}`,
        plot("Time", "time", "low", "high"),
        plot("Time per element", "per_element", "per_element_low", "per_element_high"),
        table("Sizes", result.points, [
          [">n", (row) => fixed(row.n)],
          timeColumn("time", "time"),
          [
            ">95% interval",
            (row) => (known(row.low) ? `${timeOf(row.low)} to ${timeOf(row.high)}` : null),
            (row) => row.low,
          ],
          timeColumn("start-up", "start_up"),
          timeColumn("per element", "per_element"),
          [">rise per element", (row) => row.jump && `${fixed(row.jump, 1)}x`],
          [">runs", (row) => fixed(row.runs)],
        ]),
        result.points.some((point) => point.start_up > 0) &&
          note("Per element is (time - start-up) / n."),
      ),
      result.functions.length > 0 &&
        section(
          "Functions whose time grows",
          table("Functions", result.functions, [
            ["function", phraseOf],
            [">share", (row) => percent(row.share)],
            [">exponent", (row) => fixed(row.exponent, 2)],
            [
              ">95% interval",
              (row) =>
                known(row.exponent) ? `${fixed(row.exponent_low, 2)} to ${fixed(row.exponent_high, 2)}` : null,
            ],
          ]),
          note("Shares are of the largest size. An exponent needs enough samples at three sizes."),
        ),
      result.folded.map((each) =>
        section([phraseOf(each), `: ${each.kind}`], html("pre", {}, each.code.join("\n"))),
      ),
    ],
  };
}
