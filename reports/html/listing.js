"use strict";
/* global html, note, scrolling, tag, known, percent, counted, nameOf, positionOf, mapsOf */
// A function's map and disassembly, and the links that lead there.

const FEWEST_READINGS = 20; // as in the text, a ratio of fewer samples is not shown

const measuredMite = (row) =>
  row.basis === "measured" && row.uop_samples >= FEWEST_READINGS ? row.mite_share : null;

const mapOf = (result, place) =>
  known(place.function) &&
  result.listings.find((each) => each.module === place.module && each.function === place.function);

// The first listed instruction within `bytes` of a place. With no bytes, its function's map.
// Null if the page does not hold that code.
function anchorOf(result, place, bytes = 0) {
  const listing = mapOf(result, place);
  if (!listing) return null;
  const [map, address] = [`#code-${result.listings.indexOf(listing)}`, Number(place.address)];
  const over = listing.instructions.find(
    (each) => Number(each.address) < address + bytes && address < Number(each.address) + each.length,
  );
  return bytes === 0 ? map : over ? `${map}-${over.address}` : null;
}

function linkTo(result, place, text, bytes = 1) {
  const href = anchorOf(result, place, bytes);
  return href ? html("a", { href }, text) : text;
}

const functionLink = (result, place) => linkTo(result, place, nameOf(place), 0);

function padPhrase(pad) {
  const where = pad.executed
    ? `executed ${pad.in_loop ? "in a" : "outside the"} loop`
    : "never executed";
  return `${counted(pad.bytes, "byte")} of nops before ${pad.address}${pad.line ? ` (${positionOf(pad)})` : ""}, ${where}`;
}

function listingRow(index, each, before, withPlan) {
  const [address, start] = [Number(each.address), Number(before?.address)];
  const follows = before && start + before.length === address;
  const crossed = (unit) => !follows || Math.floor(start / unit) !== Math.floor(address / unit);
  const isNewSource = !follows || before.line !== each.line || before.file !== each.file;
  const notes = [
    each.fused && "fused",
    known(each.taken_rate) && `${percent(each.taken_rate, 0)} taken`,
    withPlan &&
      each.planned?.pad_bytes > 0 &&
      `insert ${counted(each.planned.pad_bytes, "nop byte")} before`,
  ].filter(Boolean);
  return html(
    "tr",
    {
      id: `code-${index}-${each.address}`,
      tabindex: -1,
      class: crossed(64) ? "line" : crossed(32) ? "window" : null,
    },
    html("td", { class: "number" }, each.address),
    html("td", { class: "number" }, each.share >= 0.0005 ? percent(each.share) : ""),
    html(
      "td",
      { class: each.cached === false ? "number bad" : "number" },
      `${each.way ?? ""}${each.cached === false ? "!" : ""}`,
    ),
    html(
      "td",
      { title: each.symbol },
      each.text,
      notes.length > 0 && html("span", { class: "faint" }, `  ${notes.join(", ")}`),
      each.findings && html("div", { class: "bad" }, `^ ${each.findings}`),
    ),
    html(
      "td",
      {},
      isNewSource &&
        each.line && [html("span", { class: "faint" }, `${positionOf(each)}  `), each.source],
    ),
  );
}

function disassembly(listing, index, withPlan) {
  const titles = ["address", "time", "DSB way", "instruction", "source"];
  const headers = titles.map((title) => html("th", { scope: "col" }, title));
  const rows = listing.instructions.map((each, at, all) =>
    listingRow(index, each, all[at - 1], withPlan),
  );
  return html(
    "details",
    {},
    html("summary", {}, "Disassembly and source"),
    scrolling(
      "Disassembly",
      html(
        "table",
        { class: "listing" },
        html("thead", {}, html("tr", {}, headers)),
        html("tbody", {}, rows),
      ),
    ),
  );
}

function omissionNote({ instructions, share, omitted }) {
  const shown = instructions.reduce((sum, each) => sum + (each.share ?? 0), 0);
  return note(
    share > 0
      ? `Its hottest lines are shown, with some that have findings: ${percent(shown / share, 0)} of its time`
      : "Only some of its lines are shown",
    `; annotate lists the other ${omitted} instructions.`,
  );
}

function planNote(plan, isWorthTrying, isDrawn) {
  const steps = [`entry at ${plan.offset} modulo ${plan.align}`, ...plan.pads.map(padPhrase)];
  const words = isDrawn
    ? `${steps.slice(0, 4).join("; ")}${steps.length > 4 ? `; and ${steps.length - 4} more` : ""}.`
    : "'uopscope annotate' shows it.";
  return isWorthTrying
    ? html("p", { class: "good" }, `Advised padding: ${words}`)
    : note(`Padding that gains too little to advise: ${words}`);
}

function miteTag(result, row) {
  const share =
    row.basis === "measured"
      ? measuredMite(row)
      : result.way_limit > 0 || row.basis !== "modelled"
        ? row.mite_share
        : null;
  return known(share) && tag(`${percent(share)} from MITE, ${row.basis}`);
}

function listingPart(result, listing, index) {
  const isHere = (row) => row.module === listing.module && row.function === listing.function;
  const [plan, row] = [result.padding.find(isHere), result.functions.find(isHere)];
  const isWorthTrying = result.cures.some((cure) => cure.id === plan?.cure && cure.worth_trying);
  const withPlan = isWorthTrying || result.headlines.some(isHere);
  return html(
    "article",
    { id: `code-${index}`, tabindex: -1 },
    html(
      "h3",
      {},
      nameOf(listing),
      known(listing.share) && tag(`${percent(listing.share)} of the time`),
      row && miteTag(result, row),
    ),
    known(listing.symbol) &&
      listing.symbol !== listing.name &&
      html("details", { class: "faint" }, html("summary", {}, "Full name"), listing.symbol),
    listing.omitted > 0 && omissionNote(listing),
    plan && planNote(plan, isWorthTrying, withPlan),
    mapsOf(
      listing,
      result.windows.filter((window) => window.module === listing.module),
      withPlan,
    ),
    disassembly(listing, index, withPlan),
  );
}
