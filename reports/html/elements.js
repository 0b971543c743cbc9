"use strict";
// Building blocks. Text from a result only ever becomes text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (known(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => known(child) && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

const known = (value) => value !== null && value !== undefined;
const percent = (share, digits = 1) => (known(share) ? `${(100 * share).toFixed(digits)}%` : "-");
const fixed = (value, digits = 0) => (known(value) ? value.toFixed(digits) : "-");
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const significant = (value, digits = 6) => String(Number(value.toPrecision(digits)));
const hex = (number) => `0x${number.toString(16)}`;
const basename = (path) => path.slice(path.lastIndexOf("/") + 1);
function positionOf(place) {
  const { file, line } = place.own_position ?? place;
  return line ? `${basename(file)}:${line}` : null;
}
const tag = (text) => html("span", { class: "tag" }, text);

const nameOf = (place) => html("span", { title: place.symbol }, place.name);
const phraseOf = (place) => [nameOf(place), ` at ${positionOf(place) ?? place.address}`];

const scrolling = (label, child) =>
  html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, child);

function section(title, ...children) {
  return html("section", {}, html("h2", {}, title), children);
}

const note = (...text) => html("p", { class: "faint" }, text);

const LETTER_WIDTH = 7.3; // of the 12 px monospace font in figures, in pixels

// Each figure's function that draws it at a width. Scaling one would shrink its text too.
const figureDrawers = [];

// `draw` takes a width in pixels, and gives [height, ...shapes]. drawFigures calls it.
function figure(caption, draw, legend) {
  const picture = svg("svg", { role: "img", "aria-label": caption });
  figureDrawers.push((width) => {
    if (picture.viewBox.baseVal?.width === width) return;
    const [height, ...shapes] = draw(width);
    picture.replaceChildren();
    fill(picture, { viewBox: `0 0 ${width} ${height}` }, shapes);
  });
  return html("figure", {}, html("figcaption", {}, caption), picture, legend && note(legend));
}

function drawFigures() {
  const width = Math.max(document.querySelector("main").clientWidth, 280);
  for (const draw of figureDrawers) draw(width);
}

function sharedShapes() {
  return svg(
    "svg",
    { class: "definitions", "aria-hidden": "true" },
    svg(
      "defs",
      {},
      svg(
        "pattern",
        { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse" },
        svg("path", { d: "M0 6L6 0", "stroke-width": 0.6 }),
      ),
      svg(
        "marker",
        {
          id: "head",
          viewBox: "0 0 8 8",
          refX: 7,
          refY: 4,
          markerWidth: 6,
          markerHeight: 6,
          orient: "auto",
        },
        svg("path", { d: "M0 0L8 4L0 8z" }),
      ),
    ),
  );
}
