"use strict";
/* global html */
// What the text format says. Statements are {label, style, text}; a blank label continues one.

function groupsOf(statements = []) {
  const groups = [];
  for (const statement of statements) {
    const label = statement.label.trim();
    if (label || !groups.length) groups.push({ label, statements: [] });
    groups.at(-1).statements.push(statement);
  }
  return groups;
}

function statementList(groups) {
  return (
    groups.length > 0 &&
    html(
      "dl",
      {},
      groups.map(({ label, statements }) => [
        html("dt", {}, label),
        html(
          "dd",
          {},
          statements.map(({ style, text }) => html("p", { class: style }, text)),
        ),
      ]),
    )
  );
}

const notesOn = (result, topic) =>
  result.said[topic]?.map(({ label, style, text }) => html("p", { class: style }, label, text));
