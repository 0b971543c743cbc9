"use strict";
/* global svg, figure, hex, known, percent, LETTER_WIDTH */
// A function as rows of 64-byte lines, or of half lines in a narrow window.
// Pieces are {start, length, way, cached, instruction or pad}.

// `squeeze` is the pixels taken from each letter, so that "mov" fits two bytes on a phone.
const MAP = { bar: 24, mostArrows: 12, squeeze: 0.8 };

// A narrow window has no room for addresses beside the rows, so there they go above.
function gridOf(pieces, width) {
  const isNarrow = matchMedia("(max-width: 50rem)").matches;
  const [rowBytes, top, row] = isNarrow ? [32, 22, 68] : [64, 14, 62];
  const left = isNarrow ? 2 : LETTER_WIDTH * hex(pieces.at(-1)?.start ?? 0).length + 16;
  const byte = (width - left - 2) / rowBytes;
  const rowOf = (address) => address - (address % rowBytes);
  const starts = new Set();
  for (const { start, length } of pieces) {
    for (let row = rowOf(start); row < start + length; row += rowBytes) starts.add(row);
  }
  const tops = new Map(
    [...starts].sort((a, b) => a - b).map((start, index) => [start, top + index * row]),
  );
  return {
    isNarrow,
    left,
    byte,
    row,
    height: top + tops.size * row - 16,
    rowBytes,
    rowOf,
    tops,
    x: (address) => left + (address % rowBytes) * byte,
    y: (address) => tops.get(rowOf(address)),
  };
}

function drawPiece(piece, grid, hottest) {
  const { instruction } = piece;
  const label = instruction ? instruction.text.split(" ")[0] : `nop ${piece.length}`;
  const parts = [];
  for (let start = piece.start, end = start + piece.length; start < end;) {
    const bytes = Math.min(end, grid.rowOf(start) + grid.rowBytes) - start;
    const box = {
      x: grid.x(start),
      y: grid.y(start),
      width: bytes * grid.byte,
      height: MAP.bar,
    };
    const heat = instruction?.share ? 0.15 + 0.85 * Math.sqrt(instruction.share / hottest) : 0;
    parts.push(
      svg("rect", {
        ...box,
        class: instruction ? `insn${piece.flagged ? " flagged" : ""}` : "pad",
        "fill-opacity": heat,
      }),
    );
    if (piece.cached === false) parts.push(svg("rect", { ...box, class: "hatched" }));
    parts.push(
      svg(
        "text",
        { x: box.x + 1, y: box.y + 16, "letter-spacing": -MAP.squeeze },
        label.slice(0, Math.floor((box.width - 1) / (LETTER_WIDTH - MAP.squeeze))),
      ),
    );
    start += bytes;
  }
  const hint = instruction
    ? `${hex(piece.start)}  ${instruction.text}  ${percent(instruction.share)}`
    : label;
  return svg("g", {}, svg("title", {}, hint), parts);
}

// What the model says of one unit of the uop cache, and what counters measured in it.
function describeWindow(start, pieces, cache, measured) {
  const inside = pieces.filter(
    (piece) => piece.way && piece.start >= start && piece.start < start + cache.window_bytes,
  );
  if (!inside.length) return null;
  const ways = Math.max(...inside.map((piece) => piece.way));
  const cached = inside.every((piece) => piece.cached);
  const follows = cached && inside.some((piece) => piece.mite >= 0.5);
  const misses = measured
    .filter(
      (window) =>
        known(window.dsb_misses) &&
        Number(window.address) >= start &&
        Number(window.address) < start + cache.window_bytes,
    )
    .map((window) => window.dsb_misses);
  const words = [
    cache.way_limit ? `${ways} of ${cache.way_limit} ways` : `${ways} way${ways > 1 ? "s" : ""}`,
    follows ? "still MITE" : cached ? "DSB" : "MITE",
  ];
  if (misses.length) words.push(`${misses.reduce((a, b) => a + b)} misses measured`);
  return { text: words.join(", "), bad: !cached };
}

function drawRow(start, grid, pieces, cache, measured) {
  const [y, width] = [grid.y(start), grid.rowBytes * grid.byte];
  const parts = [
    svg("text", { x: 0, y: grid.isNarrow ? y - 5 : y + 16, class: "faint" }, hex(start)),
    svg("rect", { x: grid.left, y, width, height: MAP.bar, class: "frame" }),
    grid.rowBytes === 64
      ? svg("path", { d: `M${grid.x(32)} ${y - 5}v${MAP.bar + 18}`, class: "divider" })
      : start % 64 === 0 && svg("path", { d: `M0 ${y - 20}h${grid.left + width}`, class: "border" }),
  ];
  for (let at = start; cache.window_bytes && at < start + grid.rowBytes; at += cache.window_bytes) {
    const about = describeWindow(at - (at % cache.window_bytes), pieces, cache, measured);
    if (about)
      parts.push(
        svg(
          "text",
          { x: grid.x(at) + 4, y: y + MAP.bar + 13, class: about.bad ? "bad" : "faint" },
          about.text,
        ),
      );
  }
  return parts;
}

function drawArrows(pieces, grid) {
  const byAddress = new Map(
    pieces.filter((piece) => piece.instruction).map((piece) => [piece.instruction.address, piece]),
  );
  const jumps = [...byAddress.values()].filter(
    ({ instruction }) => byAddress.has(instruction.target) && !instruction.is_call,
  );
  // More arrows would hide the code. Prefer the most taken branches; without rates, backward ones.
  const interest = ({ instruction }) =>
    instruction.taken_rate ??
    (Number(instruction.target) <= Number(instruction.address) ? 0.1 : 0.05);
  return jumps
    .sort((a, b) => interest(b) - interest(a))
    .slice(0, MAP.mostArrows)
    .map((jump) => {
      const [last, target] = [
        jump.start + jump.length - 1,
        byAddress.get(jump.instruction.target).start,
      ];
      const [x1, x2] = [grid.x(last) + grid.byte / 2, grid.x(target) + 3];
      const [y1, top] = [grid.y(last), grid.y(target)];
      const [from, to] = [top > y1 ? y1 + MAP.bar : y1, top < y1 ? top + MAP.bar : top];
      const [bend1, bend2] = [top > y1 ? 16 : -16, top < y1 ? 22 : -16];
      return svg("path", {
        d: `M${x1} ${from}C${x1} ${from + bend1} ${x2} ${to + bend2} ${x2} ${to}`,
        class: Math.abs(top - y1) > grid.row ? "arrow far" : "arrow",
      });
    });
}

function drawMap(caption, pieces, cache, measured) {
  const hottest = Math.max(...pieces.map((piece) => piece.instruction?.share ?? 0));
  return figure(caption, (width) => {
    const grid = gridOf(pieces, width);
    return [
      grid.height,
      [...grid.tops.keys()].map((start) => drawRow(start, grid, pieces, cache, measured)),
      pieces.map((piece) => drawPiece(piece, grid, hottest)),
      drawArrows(pieces, grid),
    ];
  });
}

function mapsOf(listing, measured, withPlan) {
  const asBuilt = listing.instructions.map((instruction) => ({
    ...instruction,
    instruction,
    start: Number(instruction.address),
    flagged: known(instruction.findings),
    mite: instruction.modelled_mite_share,
  }));
  const planned = listing.instructions
    .filter((instruction) => withPlan && instruction.planned)
    .flatMap((instruction) => {
      const start = Number(instruction.planned.address),
        pad = instruction.planned.pad_bytes;
      return [
        ...(pad ? [{ start: start - pad, length: pad }] : []),
        { ...instruction.planned, instruction, start },
      ];
    });
  return [
    drawMap(
      `As built (uop cache ways and DSB or MITE are modelled for ${listing.cpu})`,
      asBuilt,
      listing.cache,
      measured,
    ),
    planned.length > 0 &&
      drawMap("With the advised padding (modelled, not timed)", planned, listing.cache, []),
  ];
}
