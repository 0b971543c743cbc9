"use strict";
/* global tables */
// Links within the page, and the way back. Each entry of the browser's history holds the tables'
// views and the number of the link that left it, so it still means the same after a reload.

const allLinks = () => [...document.querySelectorAll("a")];
const tableViews = () => tables.map(({ view }) => view);

function rememberPlace(link) {
  history.replaceState({ views: tableViews(), link: allLinks().indexOf(link) }, "");
}

function reveal() {
  const { views = [], link = -1 } = history.state ?? {};
  views.forEach((view, index) => tables[index]?.show(view));
  const origin = allLinks()[link];
  const target = origin ?? document.getElementById(location.hash.slice(1));
  if (!target) return;
  target.closest("details")?.setAttribute("open", "");
  target.scrollIntoView({ block: origin ? "center" : "start" });
  target.focus({ preventScroll: true });
}

function follow(event) {
  const link = event.target.closest?.("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // Otherwise the browser could scroll away from the link, to a position that it saved earlier.
  history.scrollRestoration = "manual";
  rememberPlace(link);
  history.pushState({ views: tableViews() }, "", link.getAttribute("href"));
  reveal();
}
