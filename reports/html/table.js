"use strict";
/* global html, known, scrolling, rememberPlace */
// Tables that sort by any column and, if they are long, filter.

const TABLE = { fewestToFilter: 6, firstRows: 15, moreRows: 200 };

// For each table, its `view` {words, most, column, direction} and `show`, which sets that.
const tables = [];

const plainText = (cell) =>
  [cell]
    .flat(Infinity)
    .map((part) => part?.textContent ?? (part || ""))
    .join(" ");

// The number that a cell opens with: "0x1250", "12.5%" or "1.02 to 1.05".
function numberIn(text) {
  const number = /^0x/.test(text) ? Number(text) : parseFloat(text);
  return Number.isNaN(number) ? null : number;
}

function tableColumn([heading, cellOf, keyOf]) {
  const isNumber = heading.startsWith(">");
  const ownKey = (text) => (isNumber ? numberIn(text) : text === "-" ? null : text.toLowerCase());
  return {
    title: heading.replace(/^>/, ""),
    kind: isNumber ? "number" : null,
    cellOf,
    keyOf: (row, cell) => (keyOf ? keyOf(row) : ownKey(plainText(cell))),
  };
}

// Unknowns come last either way.
function sorted(entries, column, index, direction) {
  const keys = new Map(entries.map((each) => [each, column.keyOf(each.row, each.cells[index])]));
  return [...entries].sort((first, second) => {
    const [a, b] = [keys.get(first), keys.get(second)];
    if (!known(a) || !known(b)) return known(b) - known(a);
    return direction * ((a > b) - (a < b));
  });
}

// Columns are [title, cell, sort key]; a title that starts with ">" is of numbers, and the key is
// optional. Empty columns are left out. The filter also looks in a row's whole `symbol`.
function table(label, rows, definitions) {
  const columns = definitions.map(tableColumn);
  const entries = rows.map((row) => ({
    row,
    cells: columns.map((column) => column.cellOf(row) ?? "-"),
  }));
  const shown = [...columns.keys()].filter((i) => entries.some(({ cells }) => cells[i] !== "-"));
  const body = html("tbody");
  const filter = html("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter: ${label}`,
  });
  const tally = html("span", { class: "faint", role: "status" });
  const more = html("button", { type: "button", class: "more" }, "Show more");
  const isLong = rows.length > 2 * TABLE.firstRows;
  const view = { words: "", most: isLong ? TABLE.firstRows : rows.length, column: -1, direction: 0 };

  const headers = shown.map((i) => {
    const { title, kind } = columns[i];
    const button = html("button", { type: "button" }, title);
    button.onclick = () =>
      change({ column: i, direction: view.column === i ? -view.direction : kind ? -1 : 1 });
    return html("th", { scope: "col", class: kind }, title && button);
  });

  function show(changes) {
    const { column, direction, most } = Object.assign(view, changes);
    const words = view.words.toLowerCase().split(/\s+/).filter(Boolean);
    const found = entries.filter((each) =>
      words.every((word) =>
        (each.text ??= plainText([each.cells, each.row.symbol]).toLowerCase()).includes(word),
      ),
    );
    const matches = direction ? sorted(found, columns[column], column, direction) : found;
    const lineOf = ({ cells }) =>
      html(
        "tr",
        { tabindex: -1 },
        shown.map((i) => html("td", { class: columns[i].kind }, cells[i])),
      );
    const lines = matches.slice(0, most).map((each) => (each.line ??= lineOf(each)));
    body.replaceChildren(...lines);
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[shown.indexOf(column)]?.setAttribute(
      "aria-sort",
      direction < 0 ? "descending" : "ascending",
    );
    filter.value = view.words;
    more.hidden = lines.length === matches.length;
    tally.textContent = words.length
      ? ` ${matches.length} of ${rows.length} match`
      : isLong
        ? ` ${lines.length} of ${rows.length}`
        : "";
  }

  function change(changes) {
    show(changes);
    rememberPlace();
  }

  filter.oninput = () => change({ words: filter.value });
  // The button moves far down or disappears, so the focus goes to the first new row.
  more.onclick = () => {
    const before = body.rows.length;
    change({ most: view.most + TABLE.moreRows });
    body.rows[before].focus();
  };
  show({});
  tables.push({ view, show });
  return html(
    "div",
    {},
    rows.length >= TABLE.fewestToFilter && html("p", {}, filter, tally),
    scrolling(label, html("table", {}, html("thead", {}, html("tr", {}, headers)), body)),
    more,
  );
}
