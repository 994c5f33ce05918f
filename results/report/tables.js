// Tables. An entry has a piece for each mark that it can have, a value to sort by, and the number of its cell.
const NAME_COLUMNS = ["model", "dataset", "split"];
const UNTESTED = "So many rows have no stored tests, so no † is given. Choose the rows with table.models.";
const entryOf = (piece, value = null) => ({pieces: {"": piece}, value});
const entryText = entry => textOf(pieceOf(entry));
const fixed = (value, digits) => value.toFixed(digits).replace(/^-(?=[0.]*$)/, "");

function plain(value, digits) {
  if (typeof value !== "number") return entryOf(worded(value ?? "–"));
  return entryOf(digits === undefined ? String(value) : fixed(value, digits), value);
}

// What the filter and the sorting leave of a table. The page draws this, and copies this.
function viewOf(table) {
  if (table.standings?.cells.some(cell => partlyHidden(cell.about))) table = rankTable(table);
  const {header, labels, scores, sort, note = [], tests = []} = table;
  const kept = table.rows.filter(row => shown(row.about));
  const hasScore = column => kept.some(({entries}) => entries[column].about.length && shown(entries[column].about));
  const columns = [...header.keys()].filter(column => !scores || column < labels || hasScore(column));
  if (sort && columns.includes(sort.column)) kept.sort((a, b) => compare(a.entries[sort.column], b.entries[sort.column], sort.order === "ascending" ? 1 : -1));
  const found = tests.map(marksOf), marks = new Map(found.flatMap(column => [...column.marks]));
  const pooled = table.rows.some(row => partlyHidden(row.about)) && table.pooled;
  return {
    ...table,
    columns,
    header: columns.map(column => header[column]),
    left: columns.map(column => scores || column < labels),
    rows: kept.map(row => ({...row, entries: columns.map(column => ({...row.entries[column], mark: marks.get(row.entries[column].cell)}))})),
    note: sentences(...note.filter(phrase => marks.size || !phrase.ofMarks).map(phraseText), pooled, found.some(column => !column.tested) && UNTESTED),
  };
}

function compare(a, b, sign) {
  if ((a.value === null) !== (b.value === null)) return a.value === null ? 1 : -1;  // entries without a number stay last
  return sign * (a.value === null ? entryText(a).localeCompare(entryText(b), "en", {numeric: true}) : a.value - b.value);
}

// Draws into the section's scrolling box, writes its caption, and sets its buttons to copy the same.
function drawTable(section, table) {
  const place = $(".scroll", section), view = viewOf(table), {labels, scores, sort} = table;
  for (const button of all("[data-copy]", section)) Object.assign(button, {disabled: !view.rows.length, onclick: () => copy(button, view)});
  $(".caption", section).textContent = view.rows.length ? textOf(sentences(view.caption, view.note)) : "";
  if (!view.rows.length) return place.replaceChildren(element("p", {className: "empty"}, view.whyEmpty ?? whyEmpty()));

  const isText = column => column < labels || (!scores && table.rows.every(row => row.entries[column].value === null));
  // On a narrow screen these join the first column, which stays in view.
  const further = [...view.header.keys()].filter(at => at && at < labels && NAME_COLUMNS.includes(entryText(view.header[at])));
  const kinds = view.columns.map((column, at) => sentences(isText(column) && "text", further.includes(at) && "further"));
  const redraw = (changes, focus) => {
    drawTable(section, Object.assign(table, changes));
    (all("th button", place)[focus] ?? place).focus();
  };
  const heading = (column, position) => {
    const lowestFirst = kinds[position] || table.standings || view.rows.some(row => data.cells[row.entries[position].cell]?.higherIsBetter === false);
    const first = lowestFirst ? "ascending" : "descending", current = sort?.column === column ? sort.order : null;
    const order = {ascending: "descending", descending: "ascending"}[current] ?? first;
    return element("th", {scope: "col", className: kinds[position], ariaSort: current},
      element("button", {onclick: () => redraw({sort: {column, order}}, position)}, entryText(view.header[position])));
  };
  const entry = (each, position, entries) => {
    const text = entryText(each), className = sentences(kinds[position], each.mark === "best" && "bold", kinds[position] && text.length > 45 && "long");
    const made = element("td", {className}, each.cell == null ? text : element("button", {onclick: () => openCell(data.cells[each.cell])}, text));
    if (!position) made.dataset.further = further.map(at => entryText(entries[at])).join(", ");
    return made;
  };
  const limit = table.limit ?? data.rowsAtFirst, more = view.rows.length - limit;
  place.replaceChildren(element("table", {className: scores ? "scores" : ""},
    element("thead", {}, element("tr", {}, ...view.columns.map(heading))),
    element("tbody", {}, ...view.rows.slice(0, limit).map(row => element("tr", {}, ...row.entries.map(entry))))));
  if (more > 0) place.append(element("button", {onclick: () => redraw({limit: 5 * limit})}, `Show more of the other ${more} rows`));
}

// A browser leaves a focused entry under the heading or the first column, which stay in place as the rest scrolls.
function keepInView({target}) {
  const place = target.closest(".scroll"), entry = target.closest("td, th");
  if (!place || !entry || !target.matches(":focus-visible")) return;
  const corner = $("th", place);
  place.style.scrollPadding = `${corner.offsetHeight}px 0 0 ${corner.offsetWidth}px`;
  if (entry.cellIndex) entry.scrollIntoView({block: "nearest", inline: "nearest"});
}
document.addEventListener("focusin", keepInView);
