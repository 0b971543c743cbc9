"use strict";
/* global svg, figure, hex, known, percent */
// A function as rows of 64-byte lines. Pieces are {start, length, way, cached, instruction or pad}.

const MAP = { left: 76, byte: 14, row: 62, top: 14, bar: 24, mostArrows: 12 };

function rowsOf(pieces) {
  const lines = new Set();
  for (const { start, length } of pieces) {
    for (let line = Math.floor(start / 64); line * 64 < start + length; line++) lines.add(line);
  }
  return new Map(
    [...lines].sort((a, b) => a - b).map((line, index) => [line, MAP.top + index * MAP.row]),
  );
}

const columnOf = (address) => MAP.left + (address % 64) * MAP.byte;

function drawPiece(piece, rows, hottest) {
  const { instruction } = piece;
  const label = instruction ? instruction.text.split(" ")[0] : `nop ${piece.length}`;
  const parts = [];
  for (let start = piece.start, end = start + piece.length; start < end;) {
    const bytes = Math.min(end, (Math.floor(start / 64) + 1) * 64) - start;
    const box = {
      x: columnOf(start),
      y: rows.get(Math.floor(start / 64)),
      width: bytes * MAP.byte,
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
        { x: box.x + 3, y: box.y + 16 },
        label.slice(0, Math.floor((box.width - 3) / 6.7)),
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
    follows ? "MITE, carried over" : cached ? "DSB" : "MITE",
  ];
  if (misses.length) words.push(`${misses.join(" + ")} DSB misses measured`);
  return { text: words.join(", "), bad: !cached };
}

function drawRow(line, y, pieces, cache, measured) {
  const parts = [
    svg(
      "text",
      { x: MAP.left - 6, y: y + 16, "text-anchor": "end", class: "faint" },
      hex(line * 64),
    ),
    svg("rect", { x: MAP.left, y, width: 64 * MAP.byte, height: MAP.bar, class: "frame" }),
    svg("path", { d: `M${columnOf(32)} ${y - 5}v${MAP.bar + 18}`, class: "divider" }),
  ];
  for (let offset = 0; cache.window_bytes && offset < 64; offset += cache.window_bytes) {
    const about = describeWindow(line * 64 + offset, pieces, cache, measured);
    if (about)
      parts.push(
        svg(
          "text",
          { x: columnOf(offset) + 4, y: y + MAP.bar + 13, class: about.bad ? "bad" : "faint" },
          about.text,
        ),
      );
  }
  return parts;
}

function drawArrows(pieces, rows) {
  const byAddress = new Map(
    pieces.filter((piece) => piece.instruction).map((piece) => [piece.instruction.address, piece]),
  );
  const jumps = [...byAddress.values()].filter(
    ({ instruction }) => byAddress.has(instruction.target) && !instruction.text.startsWith("call"),
  );
  // More would hide the code, so the most taken come first, and of the unwatched those that loop.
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
      const [x1, x2] = [columnOf(last) + MAP.byte / 2, columnOf(target) + 3];
      const [y1, top] = [rows.get(Math.floor(last / 64)), rows.get(Math.floor(target / 64))];
      const [from, to] = [top > y1 ? y1 + MAP.bar : y1, top < y1 ? top + MAP.bar : top];
      const [bend1, bend2] = [top > y1 ? 16 : -16, top < y1 ? 22 : -16];
      return svg("path", {
        d: `M${x1} ${from}C${x1} ${from + bend1} ${x2} ${to + bend2} ${x2} ${to}`,
        class: Math.abs(top - y1) > MAP.row ? "arrow far" : "arrow",
      });
    });
}

function drawMap(caption, pieces, cache, measured) {
  const rows = rowsOf(pieces);
  const hottest = Math.max(...pieces.map((piece) => piece.instruction?.share ?? 0));
  return figure(
    caption,
    MAP.left + 64 * MAP.byte + 8,
    MAP.top + rows.size * MAP.row - 16,
    [...rows].map(([line, y]) => drawRow(line, y, pieces, cache, measured)),
    pieces.map((piece) => drawPiece(piece, rows, hottest)),
    drawArrows(pieces, rows),
  );
}

function mapsOf(listing, measured) {
  const asBuilt = listing.instructions.map((instruction) => ({
    ...instruction,
    instruction,
    start: Number(instruction.address),
    flagged: known(instruction.findings),
    mite: instruction.modelled_mite_share,
  }));
  const planned = listing.instructions
    .filter((instruction) => instruction.planned)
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
      `As built (ways and sources modelled for ${listing.cpu})`,
      asBuilt,
      listing.cache,
      measured,
    ),
    planned.length > 0 &&
      drawMap("With the plan (modelled, not timed)", planned, listing.cache, []),
  ];
}
