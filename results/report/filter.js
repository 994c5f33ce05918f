// The one filter. Whatever it can hide has `about`: the numbers of its subjects, each a dataset, split, model and axis values.
let ticked = [];  // [facet, values], for each facet that has some ticked
let passing = data.subjects.map(() => true);

const shown = about => !about.length || about.some(subject => passing[subject]);
const partlyHidden = about => about.some(subject => !passing[subject]);
const whyEmpty = () => `Nothing here has ${ticked.map(([facet, values]) => `${facet} ${listOf(values, " or ")}`).join(" and ")}. "Show all" clears the filter.`;

// The filter is kept in the address, so that a reload or a link has it too.
function setUpFilter(redraw) {
  const form = $("#filters"), facets = new Map();
  for (const [facet, value] of data.subjects.flatMap(Object.entries)) {
    if (!facets.has(facet)) facets.set(facet, new Set());
    facets.get(facet).add(value);
  }
  const kept = new URLSearchParams(location.search);
  const box = (facet, value) => element("label", {}, element("input", {type: "checkbox", value, checked: kept.getAll(facet).includes(value)}), value);
  const lists = [...facets].map(([facet, values]) => {
    const list = element("details", {}, element("summary", {}, `Filter by ${facet}`), element("div", {}, ...[...values].map(value => box(facet, value))));
    list.dataset.facet = facet;
    return list;
  });
  form.prepend(...lists);

  function apply() {
    ticked = [];
    for (const list of lists) {
      const facet = list.dataset.facet, values = all(":checked", list).map(input => input.value);
      $("summary", list).textContent = `Filter by ${facet}${values.length ? ` (${values.length})` : ""}`;
      if (values.length) ticked.push([facet, values]);
    }
    // A subject without some axis passes it, so that a sweep keeps its baselines.
    passing = data.subjects.map(subject => ticked.every(([facet, values]) => !Object.hasOwn(subject, facet) || values.includes(subject[facet])));
    const drawn = redraw(), query = new URLSearchParams(ticked.flatMap(([facet, values]) => values.map(value => [facet, value])));
    if (/^(file|http)/.test(location.protocol)) history.replaceState(null, "", Object.assign(new URL(location), {search: query}));
    return drawn;
  }
  form.onchange = apply;
  form.onreset = () => {
    for (const input of all(":checked", form)) input.checked = false;
    apply();
  };
  return apply();
}

// A part of a table's note, without what it says of hidden cells.
function phraseText({text, about, parts, separator, end}) {
  const kept = parts.filter(phraseText), values = distinct(kept.map(part => textOf(part.value)));
  if (about.length ? !shown(about) : parts.length && !kept.length) return "";
  return joined([text, values.length === 1 && values[0] ? kept[0].value : listOf(kept.map(phraseText), separator), end]);
}
