"use strict";
/* global groupsOf, statementList */
/* global html, section, sharedShapes, reportPage, tryPage, comparePage, scalePage */
/* global calibrationPage, drawFigures, follow, reveal */

const FIRST_LABELS = ["Next", "Saved", "Hot"];
const VERDICT_LABELS = ["Verdict", "Check", "Cause", "Together"];

function contentsOf(sections) {
  const links = sections.map((each, index) => {
    Object.assign(each, { id: `part-${index}`, tabIndex: -1 });
    return html("a", { href: `#${each.id}` }, each.firstChild.textContent);
  });
  return links.length > 2 && html("nav", { "aria-label": "Contents" }, links);
}

// The verdict, then what to do and what is hot, then the contents, then what it all rests on.
function openingOf(result, page, contents) {
  const groups = groupsOf(result.said.opening);
  const among = (labels) => groups.filter(({ label }) => labels.includes(label));
  const [verdict, first] = [among(VERDICT_LABELS), among(FIRST_LABELS)];
  const rest = groups.filter((group) => !verdict.includes(group) && !first.includes(group));
  return html(
    "header",
    {},
    html("h1", { title: document.title }, document.title),
    html("div", { class: "verdict" }, statementList(verdict)),
    statementList(first, page.decorate),
    contents,
    statementList(rest),
  );
}

function limitsOf({ warnings, summary }) {
  const limits = warnings.filter(({ message }) => !summary?.includes(message));
  const items = limits.map(({ message }) => html("li", {}, message));
  return items.length > 0 && section("Limits of this result", html("ul", {}, items));
}

function show(result) {
  const pages = { try: tryPage, compare: comparePage, scale: scalePage, calibrate: calibrationPage };
  const pageOf = pages[result.command] ?? reportPage;
  const page = pageOf(result);
  document.title = `uopscope ${result.command}: ${page.subject}`;
  const main = html("main", {}, page.parts, limitsOf(result));
  main.prepend(openingOf(result, page, contentsOf([...main.querySelectorAll("section")])));
  main.append(html("p", { class: "faint" }, `uopscope ${result.version}`));
  document.body.append(sharedShapes(), main);
  drawFigures();
  addEventListener("resize", drawFigures);
  addEventListener("click", follow);
  addEventListener("popstate", reveal);
  reveal();
}

show(JSON.parse(document.getElementById("result").textContent));
