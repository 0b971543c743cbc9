"use strict";
/* global html, note, svg, section, table, percent, hex, basename, known, mapOf, anchorOf */
// The whole program as cells of equal size, beside the caches at the same scale.

const HEAT = { columns: 128, cell: 8, decades: 4, pageBytes: 4096 };

function sizeOf(bytes) {
  const [unit, size] = [
    ["MiB", 2 ** 20],
    ["KiB", 2 ** 10],
  ].find(([, each]) => bytes >= each) ?? ["bytes", 1];
  return `${Number((bytes / size).toPrecision(3))} ${unit}`;
}

// An area of `cells`, which need not be whole, in rows from the top left.
function cellArea(caption, cells, kind, ...children) {
  const [rows, rest] = [Math.floor(cells / HEAT.columns), cells % HEAT.columns];
  const [width, cell] = [HEAT.columns * HEAT.cell, HEAT.cell];
  const outline =
    `M0 0H${rows ? width : rest * cell}V${rows * cell}` +
    `H${rest * cell}v${rest ? cell : 0}H0z`;
  return html(
    "figure",
    { class: "heat" },
    html("figcaption", {}, caption),
    svg(
      "svg",
      {
        viewBox: `-1 -1 ${width + 2} ${Math.ceil(cells / HEAT.columns) * cell + 2}`,
        role: "img",
        "aria-label": caption,
      },
      svg("path", { d: outline, class: kind }),
      children,
    ),
  );
}

function heatGrid(result, module, grid, caption, hottest) {
  const { cell_bytes } = result.heat;
  const cells = grid.cells.map(([index, share, entry]) => {
    const offset = index * cell_bytes;
    const where = grid === module.built ? hex(Number(grid.start) + offset) : `+${hex(offset)}`;
    const box = svg(
      "rect",
      {
        x: (index % HEAT.columns) * HEAT.cell,
        y: Math.floor(index / HEAT.columns) * HEAT.cell,
        width: HEAT.cell,
        height: HEAT.cell,
        "fill-opacity": Math.max(1 + Math.log10(share / hottest) / HEAT.decades, 0.1).toFixed(2),
      },
      svg(
        "title",
        {},
        `${where}: ${share < 1e-4 ? "under 0.01%" : percent(share, 2)}`,
        entry && `, most in ${module.names[entry]}`,
      ),
    );
    const map = mapOf(result, { module: module.module, function: entry });
    return map ? svg("a", { href: anchorOf(result, map), tabindex: -1 }, box) : box;
  });
  return cellArea(caption, Math.ceil(grid.bytes / cell_bytes), "frame", cells);
}

function cacheAreas({ capacity, cell_bytes, modules }) {
  const code = modules.reduce((sum, { built }) => sum + built.bytes, 0);
  return [
    [capacity.uop_cache_lines * 64, "The uop cache holds about", " of such code"],
    [capacity.l1i_lines * 64, "The L1i holds", ""],
    [capacity.itlb_pages * HEAT.pageBytes, "The iTLB covers", ", in pages of 4 KiB"],
  ]
    .filter(([bytes]) => bytes > 0)
    .map(([bytes, before, after]) => {
      const caption = `${before} ${sizeOf(bytes)}${after}`;
      return bytes > Math.max(code, 4 * HEAT.columns * cell_bytes)
        ? note(`${caption}: more than all this code.`)
        : cellArea(caption, bytes / cell_bytes, "cache");
    });
}

function spreadTable({ built, laid_out, capacity }) {
  const rows = [
    ["lines", "64-byte lines", capacity.l1i_lines, "L1i"],
    ["pages", "pages", capacity.itlb_pages, "iTLB"],
  ];
  return table("Code that holds the instructions executed", rows, [
    ["50 / 90 / 99% of executed instructions lie in", ([, unit]) => unit],
    [">as built", ([key]) => built[key].join(" / ")],
    [">reordered", ([key]) => laid_out[key].join(" / ")],
    [">capacity", ([, , room, cache]) => room && `${room} in the ${cache}`],
  ]);
}

function heatBasis({ heat, functions }) {
  const what = !heat.by_executions
    ? "time samples, which miss code that ran only briefly"
    : heat.basis === "counted"
      ? "the instructions executed, as counted"
      : "the instructions in sampled branch stacks";
  return [
    `A cell is ${sizeOf(heat.cell_bytes)} of code, in order of address. It is shaded by ${what}, `,
    `on a log scale from the hottest cell down to a ${(10 ** HEAT.decades).toLocaleString("en")}th of it.`,
    known(heat.time_share) && ` The code drawn has ${percent(heat.time_share, 0)} of the samples.`,
    functions.some((row) => row.module?.startsWith("[jit ")) && " Generated code is not drawn.",
  ];
}

function heatPart(result) {
  const { heat } = result;
  const hottest = heat.modules
    .flatMap(({ built, laid_out }) => [...built.cells, ...laid_out.cells])
    .reduce((most, [, share]) => Math.max(most, share), 0);
  const grids = (key, words) =>
    heat.modules.map((module) => {
      const caption = `${basename(module.module)}: ${sizeOf(module[key].bytes)} ${words}`;
      return heatGrid(result, module, module[key], caption, hottest);
    });
  return section(
    "Code heat map",
    note(heatBasis(result)),
    html("h3", {}, "As built"),
    grids("built", "of code"),
    heat.by_executions && [
      html("h3", {}, "After reordering (computed, not timed)"),
      note(
        "The blocks that ran, in the order that try and apply give them for this run. They keep their sizes here; a real copy gains and loses some jumps and nops, and may leave some functions in place.",
      ),
      grids("laid_out", "that ran"),
    ],
    html("h3", {}, `The caches of ${result.advice_cpus[0]}, at the same scale`),
    cacheAreas(heat),
    heat.by_executions
      ? spreadTable(heat)
      : html("p", {}, "Record with --count to see this code after its basic blocks are reordered."),
  );
}
