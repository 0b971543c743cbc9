"use strict";
/* global groupsOf, statementList */
/* global html, section, sharedShapes, reportPage, tryPage, comparePage, scalePage */
/* global calibrationPage, drawFigures, follow, reveal */

function contentsOf(sections) {
  const links = sections.map((each, index) => {
    Object.assign(each, { id: `part-${index}`, tabIndex: -1 });
    return html("a", { href: `#${each.id}` }, each.firstChild.textContent);
  });
  return links.length > 2 && html("nav", { "aria-label": "Contents" }, links);
}

// The verdict, then what to do and what is hot, then the contents, then what it all rests on.
function openingOf({ said }, page, contents) {
  return html(
    "header",
    {},
    html("h1", { title: document.title }, document.title),
    html("div", { class: "verdict" }, statementList(groupsOf(said.verdict))),
    statementList(groupsOf([...(said.next ?? []), ...(page.hot ?? [])])),
    contents,
    statementList(groupsOf(said.opening)),
  );
}

function limitsOf({ said }) {
  const items = (said.limits ?? []).map(({ text }) => html("li", {}, text));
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
