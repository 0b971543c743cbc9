"use strict";
/* global html, note, section, table, tag, known, percent, fixed, counted, basename, phraseOf */
/* global groupsOf, statementList, notesOn, linkTo, functionLink, listingPart, heatPart, stacked */
/* global TIME_COLUMN, functionColumns, loopColumns, windowColumns, branchColumns, stubColumns */
/* global dispatchColumns, sweepsPart */
// The page for run, report and lint.

function omittedNote(count) {
  return count > 0 && note(`Not on this page: ${count} more.`);
}

// The text report's line of the hottest functions, with links. A list of one statement, or none.
function hotStatements(result) {
  const rows = result.functions.slice(0, 3).filter((row) => row.share > 0);
  const text = rows.map((row, index) => [index ? ", " : "", `${percent(row.share)} `, functionLink(result, row)]);
  return rows.length ? [{ label: "Hot", style: "plain", text }] : [];
}

function headlineItem(result, headline, index) {
  const isMinor = !headline.matters && !result.check;
  const [title, ...statements] = result.said[`headline ${index}`];
  return html(
    "li",
    { class: isMinor ? "minor" : null },
    html(
      "strong",
      { title: headline.symbol },
      linkTo(result, headline, title.text, headline.is_finding ? 1 : 0),
    ),
    isMinor && tag("minor"),
    statementList(groupsOf(statements)),
  );
}

function advicePart(result) {
  const further = groupsOf(result.said.cures);
  return (
    result.headlines.length + further.length > 0 &&
    section(
      "Advice",
      html(
        "ol",
        { class: "advice" },
        result.headlines.map((headline, index) => headlineItem(result, headline, index)),
      ),
      further.length > 0 &&
        html(
          "details",
          {},
          html("summary", {}, `Other changes (modelled${result.sweeps.length ? " unless marked as" : ", not"} timed)`),
          statementList(further),
        ),
    )
  );
}

function findingsPart(result) {
  const cureOf = (row) => result.cures.find((cure) => cure.id === row.cure);
  const isMinor = (row) => !row.matters && !row.fails && !cureOf(row)?.worth_trying;
  const columns = [
    TIME_COLUMN,
    [
      "finding",
      (row) => [
        linkTo(result, row, [row.rule, " in ", row.address ? phraseOf(row) : row.name]),
        row.new && tag("new"),
        result.advice_cpus.length > 1 && tag(row.cpus.join(", ")),
        html("div", {}, row.message, " ", html("span", { class: "faint" }, row.note)),
        !isMinor(row) && html("div", { class: "good" }, cureOf(row)?.how ?? row.remedy),
      ],
    ],
    ["confidence", (row) => `${row.confidence}, ${row.basis}`],
  ];
  const [main, minor] = [false, true].map((kind) =>
    result.findings.filter((row) => isMinor(row) === kind),
  );
  const listOf = (title, rows) => html("div", { class: "findings" }, table(title, rows, columns));
  return (
    result.findings.length > 0 &&
    section(
      "Findings",
      main.length > 0 && listOf("Findings", main),
      minor.length > 0 && [
        html("h3", {}, "Minor findings"),
        note("Each is too small, or too unsure, to call for a change."),
        listOf("Minor findings", minor),
      ],
      omittedNote(result.omitted.findings),
    )
  );
}

function pressurePart(result) {
  const names = { "uop-cache": "uop cache", l1i: "L1i", itlb: "iTLB", btb: "branch target buffer" };
  const { stretches } = result.counting;
  const culprit = (row) => [`${percent(row.cost_share, 0)} `, functionLink(result, row)];
  return section(
    "Simulated front-end misses",
    note(
      `Per 1,000 instructions. Simulated for ${result.advice_cpus[0]} on ${counted(stretches, "traced part")} of the run; cycles assume a fixed cost for each miss.`,
    ),
    table("Misses", result.pressure, [
      ["structure", (row) => [names[row.structure], row.limits && tag("likely bottleneck")]],
      [">capacity", (row) => fixed(row.capacity)],
      [">misses", (row) => fixed(row.misses_per_1000, 1)],
      [">cycles", (row) => fixed(row.nominal_cycles_per_1000, 1)],
      [
        "top functions",
        (row) =>
          row.nominal_cycles_per_1000 >= 0.05
            ? stacked(row.functions.slice(0, 3).map(culprit))
            : null,
      ],
    ]),
    notesOn(result, "pressure"),
  );
}

function functionsPart(result) {
  const { functions, other_functions: others } = result;
  const unsampled = result.omitted.functions - others.length;
  for (const row of others) row.function = row.address;
  return (
    functions.length + others.length > 0 &&
    section(
      "Functions",
      others.length > 0 &&
        note(
          `Every function with samples is here, the first ${functions.length} with their source. `,
          `A link leads to the function's code; 'uopscope annotate NAME' lists any other.`,
        ),
      table("Functions", [...functions, ...others], functionColumns(result)),
      unsampled > 0 && note(`Not here: ${unsampled} with no samples.`),
    )
  );
}

function mapsPart(result) {
  return section(
    "Code",
    note(
      html("span", { class: "wide" }, "Each row is a 64-byte line, cut into two 32-byte windows. "),
      html("span", { class: "narrow" }, "Each row is 32 bytes, and a rule opens a 64-byte line. "),
      "Stronger shading is more time, hatching is code that is not in the uop cache, a heavy outline is a finding, and a dashed one is nops to insert. Under each window are the uop cache ways that it needs, and whether its uops come from that cache (DSB) or the legacy decoders (MITE). Arrows are the most taken branches.",
    ),
    result.listings.map((listing, index) => listingPart(result, listing, index)),
  );
}

function reportPage(result) {
  const { recording } = result;
  const rowsPart = (key, title, columnsOf, remark) =>
    result[key].length > 0 &&
    section(
      title,
      remark && note(remark),
      table(title, result[key], columnsOf(result)),
      omittedNote(result.omitted[key]),
    );
  const stubKinds = result.said.stubs?.[0]?.text;
  return {
    subject:
      (recording?.files.length === 1 ? recording.target.description : null) ??
      recording?.files.join(", ") ??
      basename(result.modules[0].path),
    hot: hotStatements(result),
    parts: [
      advicePart(result),
      sweepsPart(result),
      functionsPart(result),
      known(result.heat) && heatPart(result),
      result.pressure.length > 0 && pressurePart(result),
      findingsPart(result),
      rowsPart("loops", "Loops", loopColumns, "Time includes inner loops."),
      rowsPart(
        "stubs",
        "PLT stubs and thunks",
        stubColumns,
        stubKinds &&
          `In all, ${percent(result.stub_share)} of the time (${stubKinds}), which is not the gain from removing them.`,
      ),
      rowsPart(
        "dispatch",
        "Indirect calls and jumps",
        dispatchColumns,
        "Time is that of the code around each site and in its stubs, which is more than a change would save.",
      ),
      rowsPart("windows", "32-byte windows", windowColumns),
      rowsPart("branches", "Branches", branchColumns),
      result.listings.length > 0 && mapsPart(result),
    ],
  };
}
