// The page's data, and helpers for the scripts after this one. Users' text reaches the page only as text nodes.
const $ = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const distinct = items => [...new Set(items)];
const sum = values => values.reduce((a, b) => a + b, 0);

const packed = Uint8Array.from(atob($("#data").textContent), character => character.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A piece is some text in its three forms, as page_tables.py writes them, or a string where those are the same.
const FORMS = {text: 0, markdown: 1, latex: 2};
const inForm = (piece, form) => typeof piece === "string" ? piece : piece[FORMS[form]];
const textOf = piece => inForm(piece, "text");

function joined(pieces, separator = "") {
  const forms = Object.keys(FORMS).map(form => pieces.map(piece => inForm(piece, form)).join(inForm(separator, form)));
  return distinct(forms).length > 1 ? forms : forms[0];
}

const sentences = (...pieces) => joined(pieces.filter(Boolean), " ");

// The page's own words as a piece.
const worded = text => joined([...text].map(symbol => data.symbols[symbol] ?? symbol));

function listOf(pieces, separator = ", ") {
  const more = pieces.length - data.mostParts;
  return joined([joined(pieces.slice(0, data.mostParts), separator), more > 0 ? ` and ${more} more` : ""]);
}
