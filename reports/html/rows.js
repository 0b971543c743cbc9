"use strict";
/* global html, known, percent, fixed, counted, basename, nameOf, phraseOf, positionOf */
/* global linkTo, functionLink, measuredMite, FEWEST_READINGS */
// The columns of a report's tables.

const stacked = (items) => (items.length ? items.map((item) => html("div", {}, item)) : null);

const TIME_COLUMN = [">time", (row) => percent(row.share), (row) => row.share];

const placeColumns = (result, bytesOf) => [
  ["function", (row) => functionLink(result, row)],
  [">address", (row) => row.address && linkTo(result, row, row.address, bytesOf(row))],
];

// These counters may skid, so only loops and functions show them.
const COUNTER_COLUMNS = [
  [">MITE measured", (row) => percent(measuredMite(row))],
  [
    ">op cache misses",
    (row) => (row.op_cache_samples >= FEWEST_READINGS ? percent(row.op_cache_miss_share) : null),
  ],
  [">mispredicts", (row) => fixed(row.mispredicts)],
];

const modelColumns = ({ way_limit }) => [
  [">MITE simulated", (row) => percent(row.simulated_mite_share)],
  [">DSB-to-MITE switches, simulated", (row) => fixed(row.switches)],
  [">MITE modelled", (row) => (way_limit ? percent(row.modelled_mite_share) : null)],
  [">DSB ways modelled", (row) => (way_limit ? fixed(row.ways) : null)],
];

const functionColumns = (result) => [
  TIME_COLUMN,
  ...placeColumns(result, () => 0),
  [">samples", (row) => fixed(row.samples)],
  [">calls", (row) => fixed(row.calls)],
  ...COUNTER_COLUMNS,
  ...modelColumns(result),
  ["module", (row) => basename(row.module)],
  ["source", positionOf],
];

const loopColumns = (result) => [
  TIME_COLUMN,
  ...placeColumns(result, (row) => row.end - row.address),
  [">bytes", (row) => fixed(row.end - row.address)],
  [">cache lines", (row) => fixed(row.lines)],
  [">trip count", (row) => fixed(row.trip_count, 1)],
  [">cycles per iteration", (row) => fixed(row.cycles_per_iteration, 1)],
  ...COUNTER_COLUMNS,
  ...modelColumns(result),
  ["source", positionOf],
];

const windowColumns = (result) => [
  TIME_COLUMN,
  ...placeColumns(result, () => 32),
  [">DSB misses", (row) => fixed(row.dsb_misses)],
  ...modelColumns(result),
  ["source", positionOf],
];

const branchColumns = (result) => [
  TIME_COLUMN,
  ...placeColumns(result, () => 1),
  [">taken", (row) => percent(row.taken_rate)],
  [">\u00b1 at 95%", (row) => percent(row.taken_margin)],
  [">observed", (row) => (known(row.taken) ? fixed(row.taken + (row.not_taken ?? 0)) : null)],
  [">trace bursts", (row) => fixed(row.bursts)],
  [">observed mispredicts", (row) => fixed(row.taken_mispredicted)],
  [">total executions", (row) => fixed(row.counted_executions)],
  [">total mispredicts", (row) => fixed(row.counted_mispredicts)],
  ["basis", (row) => `${row.basis}, weighted by ${row.weighting}`],
  ["source", positionOf],
];

function stubColumns(result) {
  const callerOf = (caller) => [
    `${percent(caller.share)} `,
    linkTo(result, caller, phraseOf(caller)),
    known(caller.calls) ? `, ${counted(caller.calls, "call")}` : "",
    caller.in_loop ? ", in a loop" : "",
    caller.via === "call" ? "" : `, ${caller.via}`,
  ];
  const unknown = (row) =>
    row.unattributed_share > 0 ? [`${percent(row.unattributed_share)} unknown`] : [];
  return [
    TIME_COLUMN,
    ["target", (row) => row.target && nameOf({ name: row.name, symbol: row.target })],
    ["kind", (row) => row.kind],
    ["module", (row) => basename(row.module)],
    [
      "top callers",
      (row) => stacked([...row.callers.slice(0, 3).map(callerOf), ...unknown(row)]),
    ],
  ];
}

function dispatchColumns(result) {
  const targetOf = (to) => [
    `${percent(to.call_fraction, 0)} `,
    to.address === to.function ? functionLink(result, to) : (positionOf(to) ?? to.address),
  ];
  const cacheOf = ({ entries, hit_rate, index, key }) =>
    `${entries}: ${percent(hit_rate, 0)}, ${entries > 1 ? index : key}`;
  const siteOf = (row) => [
    linkTo(result, row, phraseOf(row)),
    html("div", { class: "faint" }, `${row.kind}, ${fixed(row.observations)} ${row.basis}`),
    row.advice && html("div", {}, row.advice),
  ];
  const cachesOf = ({ cache }) =>
    cache.length > 0 &&
    html(
      "details",
      { class: "faint" },
      html("summary", {}, `Hit rate of an inline cache, by its entries${result.counting ? " (not exact)" : ""}`),
      stacked(cache.map(cacheOf)),
    );
  return [
    TIME_COLUMN,
    ["site", siteOf],
    ["top targets", (row) => [stacked(row.targets.slice(0, 5).map(targetOf)), cachesOf(row)]],
  ];
}
