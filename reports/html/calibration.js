"use strict";
/* global section, table, chart, fixed, notesOn */

function calibrationPage(result) {
  const plot = (title, unit, each, curve) =>
    curve.length > 0 &&
    section(
      title,
      chart(
        `Median cycles per ${each} against the ${unit} in the test loop`,
        {
          title: `${unit} (log scale)`,
          log: true,
          ticks: curve.map(({ size }) => size).filter((size) => !(size & (size - 1))),
        },
        { title: `cycles per ${each} (log scale)`, log: true },
        [
          {
            shape: "circle",
            solid: true,
            points: curve.map(({ size, cycles }) => ({
              x: size,
              y: cycles,
              hint: `${size} ${unit}: ${fixed(cycles, 2)} cycles each`,
            })),
          },
        ],
      ),
    );
  return {
    subject: `${result.cpu} (${result.cpu_id})`,
    parts: [
      result.figures.length > 0 &&
        section(
          "Capacities and penalties",
          table("Figures", result.figures, [
            ["figure", (row) => row.name],
            [">measured", (row) => row.timed ?? "no limit seen"],
            [">built-in", (row) => fixed(row.table, row.table < 10 ? 2 : 0)],
            ["unit", (row) => row.unit],
            ["reports use", (row) => row.effect],
          ]),
          notesOn(result, "figures"),
        ),
      plot("Uop cache", "instructions", "instruction", result.curves.uop_cache),
      plot("Branch target buffer", "jumps", "jump", result.curves.btb),
      plot("iTLB", "pages", "jump", result.curves.itlb),
    ],
  };
}
