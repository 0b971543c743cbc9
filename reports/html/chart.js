"use strict";
/* global svg, figure, known, significant, LETTER_WIDTH */
// Points with their intervals. Series differ in shape, so nothing rests on colour.

const CHART = { height: 340, right: 16, top: 46, bottom: 44 };

// 1500000 becomes "1.5M".
function countOf(number) {
  const [prefix, size] = [
    ["T", 1e12],
    ["G", 1e9],
    ["M", 1e6],
    ["k", 1e3],
  ].find(([, each]) => number >= each && number % (each / 100) === 0) ?? ["", 1];
  return `${number / size}${prefix}`;
}

function roundTicks(low, high) {
  const rough = (high - low) / 8,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) ticks.push(count * step);
  return ticks;
}

// The coarsest round values, between two powers of ten, that give enough ticks to read a slope by.
function logTicks(low, high) {
  if (high - low > 7) return roundTicks(low, high).map((power) => 10 ** power);
  for (const factors of [[1], [1, 3], [1, 2, 5], [1, 1.5, 2, 3, 5, 7]]) {
    const ticks = [];
    for (let power = Math.floor(low); power <= high; power++)
      ticks.push(...factors.map((factor) => Number(`${factor}e${power}`)));
    const inside = ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high);
    if (inside.length >= 3) return inside;
  }
  return [];
}

// `axis` is {title, format, log, range, ticks}; all but the title are optional.
// Gives its labelled ticks, and `partOf`, which is how far along it a value lies, from 0 to 1.
function scaleOf(axis, values) {
  const warp = axis.log ? Math.log10 : (value) => value;
  let [low, high] = (axis.range ?? [Math.min(...values), Math.max(...values)]).map(warp);
  const margin = axis.range
    ? 0
    : Math.max((high - low) * 0.08, axis.log ? 0.35 - (high - low) / 2 : 0.005);
  [low, high] = [low - margin, high + margin];
  const ticks = axis.ticks ?? (axis.log ? logTicks : roundTicks)(low, high);
  return {
    ticks: ticks.map((value) => ({ value, label: (axis.format ?? significant)(value) })),
    partOf: (value) => Math.min(Math.max((warp(value) - low) / (high - low), 0), 1),
  };
}

// Places ticks between two coordinates, and drops those whose labels would touch or repeat.
function placeTicks(scale, from, to, roomOf) {
  const at = (value) => from + scale.partOf(value) * (to - from);
  const ticks = [];
  for (const { value, label } of scale.ticks) {
    const last = ticks.at(-1);
    const isClear =
      !last ||
      (label !== last.label &&
        Math.abs(at(value) - last.at) >= (roomOf(label) + roomOf(last.label)) / 2);
    if (isClear) ticks.push({ label, at: at(value) });
  }
  return { ticks, at };
}

function marker(shape, x, y, solid, r = 5) {
  const paths = {
    circle: `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
    square: `M${x - r} ${y - r}h${2 * r}v${2 * r}h${-2 * r}z`,
    diamond: `M${x} ${y - 7}l7 7l-7 7l-7 -7z`,
  };
  return svg("path", { d: paths[shape], class: solid ? "point solid" : "point" });
}

const isWide = (point, yAxis) => !(point.low > 0 && point.high / point.low < (yAxis.log ? 10 : 1.25));

function drawChart(width, xAxis, yAxis, series, level) {
  const points = series.flatMap((each) => each.points);
  // One very wide interval would flatten the rest, so such whiskers end at the frame.
  const heights = points.flatMap((point) =>
    isWide(point, yAxis) ? [point.y] : [point.y, point.low, point.high],
  );
  const yScale = scaleOf(yAxis, known(level) ? [...heights, level] : heights);
  const xScale = scaleOf(
    xAxis,
    points.map((point) => point.x),
  );
  const widthOf = (label) => LETTER_WIDTH * (label.length + 1);
  const left = Math.max(...yScale.ticks.map(({ label }) => widthOf(label)), 20) + 4,
    edge = width - CHART.right,
    floor = CHART.height - CHART.bottom;
  const x = placeTicks(xScale, left, edge, widthOf),
    y = placeTicks(yScale, floor, CHART.top, () => 16);
  const drawn = series.filter((each) => each.points.length);
  const radiusOf = (each) => Math.min(Math.max((edge - left) / each.points.length / 2, 2.5), 5);
  return [
    CHART.height,
    y.ticks.map(({ label, at }) => [
      svg("path", { d: `M${left} ${at}H${edge}`, class: "grid" }),
      svg("text", { x: left - 6, y: at + 4, "text-anchor": "end", class: "faint" }, label),
    ]),
    x.ticks.map(({ label, at }) => [
      svg("path", { d: `M${at} ${CHART.top}V${floor}`, class: "grid" }),
      svg(
        "text",
        {
          x: Math.min(at, width - widthOf(label) / 2),
          y: floor + 16,
          "text-anchor": "middle",
          class: "faint",
        },
        label,
      ),
    ]),
    svg("text", { x: (left + edge) / 2, y: CHART.height - 6, "text-anchor": "middle" }, xAxis.title),
    svg("text", { x: 0, y: 14 }, yAxis.title),
    known(level) && svg("path", { d: `M${left} ${y.at(level)}H${edge}`, class: "guide" }),
    drawn.length > 1 &&
      drawn.map((each, index) => {
        const start = drawn.slice(0, index).reduce((sum, { name }) => sum + widthOf(name) + 24, 8);
        return [
          marker(each.shape, start, 31, each.solid),
          svg("text", { x: start + 12, y: 35 }, each.name),
        ];
      }),
    drawn.map((each) =>
      each.points.map((point) =>
        svg(
          "g",
          {},
          svg("title", {}, point.hint),
          known(point.low) &&
            svg("path", {
              d: `M${x.at(point.x)} ${y.at(Math.max(point.low, Number.MIN_VALUE))}V${y.at(point.high)}`,
              class: "whisker",
            }),
          marker(each.shape, x.at(point.x), y.at(point.y), each.solid, radiusOf(each)),
        ),
      ),
    ),
  ];
}

// Series are {name, shape, solid, points}, and points {x, y, low, high, hint}.
// `baseline` is what a dashed line at 1 stands for; without it there is no line.
function chart(caption, xAxis, yAxis, series, baseline) {
  const bounded = series.flatMap((each) => each.points).filter((point) => known(point.low));
  const legend = [
    bounded.length > 0 && "Each vertical bar is the 95% confidence interval of its point.",
    bounded.some((point) => isWide(point, yAxis)) && "The widest may be cut off at the frame.",
    baseline &&
      `The dashed line is ${baseline}; a point whose bar crosses it may not differ from that.`,
  ].filter(Boolean);
  return figure(
    caption,
    (width) => drawChart(width, xAxis, yAxis, series, baseline ? 1 : null),
    legend.join(" ") || null,
  );
}
