// The dialog with a cell's score, settings and runs.
const SEED_COLOURS = ["#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#888888", "#AA4499", "#999933", "#44AA99"];
const SEED_DASHES = [[], [4, 2], [1, 1]];

function openCell(cell) {
  const dialog = $("dialog"), plot = element("div", {className: "plot"}), unit = cell.inPercent ? " (%)" : "";
  const runs = element("div", {}, element("div", {className: "scroll", tabIndex: 0}), element("p", {className: "caption"}));
  const fact = ([name, text]) => element("p", {}, element("b", {}, `${name}: `), text);
  const folded = (title, text) => element("details", {}, element("summary", {}, title), element("pre", {}, text));
  const isScore = column => column === 1 || column === 2;
  drawTable(runs, {
    header: ["seed", `test ${cell.metric}`, "validation", "best epoch", "training s", "outcome"].map(text => entryOf(text)), labels: 0, whyEmpty: "No runs yet.",
    rows: cell.runs.map(run => ({about: [], entries: run.map((value, column) => plain(value, isScore(column) ? cell.decimals : undefined))})),
  });
  const series = cell.curves.map(({name, x, y}, number) => ({
    name, colour: SEED_COLOURS[number % SEED_COLOURS.length], dash: SEED_DASHES[Math.floor(number / SEED_COLOURS.length) % SEED_DASHES.length],
    points: x.map((epoch, at) => ({x: epoch, y: y[at], text: entryText(plain(y[at], cell.decimals))})),
  })).filter(line => line.points.length);
  const legend = element("div", {className: "legend"}, ...series.map(line => element("span", {}, swatch(line, true), line.name)));
  const noCurves = cell.mean ? [element("p", {className: "caption"}, "No curves here. A suite keeps them with save: [curves].")] : [];
  $("h2", dialog).textContent = textOf(joined([cell.row, " on ", cell.graph, ", ", cell.split, " split"]));
  $("dialog > div").replaceChildren(
    ...Object.entries({[`Test ${cell.metric}${unit}`]: cell.score, Runs: cell.outcome, ...cell.settings}).map(fact),
    ...cell.tracebacks.map(text => folded("Traceback", text)),
    runs,
    cell.missing ? element("p", {className: "note"}, `${cell.missing} more runs wait for the search.`) : "",
    ...series.length ? [legend, plot] : noCurves,
    ...cell.printed.map(([seed, text]) => folded(`Printed by seed ${seed}`, text)));
  dialog.showModal();
  if (series.length) drawPlot(plot, {marks: "lines", series, bars: [], x: {label: "Epoch", whole: true}, y: {label: `Validation ${cell.metric}${unit}`}});
}
