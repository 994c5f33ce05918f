// Two models against each other, on the seeds that both have finished.
const PAIRS_PLOTTED = 40;
const trained = data.cells.slice(0, data.trained);
const selects = all("#pair select");

function pairOf(a, b) {
  const units = Object.keys(a?.samples ?? {}).filter(unit => b && unit in b.samples), n = units.length;
  if (!n) return {units, cell: a ?? b};
  const gaps = units.map(unit => a.samples[unit] - b.samples[unit]), gap = sum(gaps) / n;
  const variance = sum(gaps.map(each => (each - gap) ** 2)) / (n - 1);
  const interval = n > 1 ? data.t[Math.min(n - 2, data.t.length - 1)] * Math.sqrt(variance / n) : null;
  return {units, cell: a, gaps, gap, interval};
}

function pairRow(a, b, {units, cell, gaps, gap, interval}) {
  const count = side => Object.keys(side?.samples ?? {}).length, n = units.length;
  function mean(side) {
    if (!count(side)) return plain(side?.outcome ?? "not run");
    if (n === count(side)) return entryOf(side.mean, Number(side.mean));  // the very digits of its cell
    return plain(n ? sum(units.map(unit => side.samples[unit])) / n : null, cell.decimals);
  }
  const most = Math.max(count(a), count(b)), signs = gaps?.map(each => Math.sign(cell.higherIsBetter ? each : -each));
  const tally = sign => plain(signs?.filter(each => each === sign).length);
  const numbers = [plain(gap, cell.decimals), plain(interval, cell.decimals), entryOf(n < most ? `${n} of ${most}` : `${n}`, n), tally(1), tally(-1)];
  return {about: [], entries: [entryOf(cell.graph), entryOf(cell.split), mean(a), mean(b), ...numbers]};
}

// Each seed has a place of its own across its graph's slot, so that equal differences do not cover one another.
function pairPanel(pairs, label) {
  const name = ({cell}) => `${textOf(cell.graph)}, ${textOf(cell.split)}`, text = (value, {cell}) => fixed(value, cell.decimals);
  const seeds = pairs.flatMap((pair, slot) => pair.gaps.map((y, at) => (
    {x: slot - 0.4 + 0.6 * (at + 0.5) / pair.gaps.length, y, text: text(y, pair), where: `${name(pair)}: seed ${pair.units[at]}`})));
  const means = pairs.map((pair, slot) => (
    {x: slot + 0.3, y: pair.gap, interval: pair.interval, where: name(pair), text: sentences(text(pair.gap, pair), pair.interval !== null && `± ${text(pair.interval, pair)}`)}));
  return {
    marks: "points", bars: [], zero_line: true, y: {label}, x: {label: "", ticks: pairs.map((pair, slot) => [slot, name(pair)])},
    series: [{name: "one seed", colour: "#0072B2", marker: "o", size: 3, points: seeds}, {name: "mean", colour: "#D55E00", marker: "D", points: means}],
  };
}

// Offers the rows that pass the filter, and keeps the chosen ones where it can. The two are never the same.
function offerModels(rows, changed) {
  const chosen = selects.map(select => rows.includes(select.value) ? select.value : null);
  if (chosen[0] === chosen[1]) chosen[changed === selects[1] ? 0 : 1] = null;
  chosen[0] ??= rows.find(row => row !== chosen[1]);
  chosen[1] ??= rows.find(row => row !== chosen[0]);
  for (const [position, select] of selects.entries()) select.replaceChildren(...rows.map(row => new Option(row, row, false, row === chosen[position])));
}

function drawPair(changed) {
  const cells = trained.filter(cell => shown(cell.about)), names = new Map(cells.map(cell => [textOf(cell.row), cell.row])), models = [...names.keys()];
  offerModels(models, changed);
  const [first, second] = selects.map(select => select.value), place = cell => JSON.stringify([cell.graph, cell.split]);
  const [as, bs] = [first, second].map(row => new Map(cells.filter(cell => textOf(cell.row) === row).map(cell => [place(cell), cell])));
  const places = models.length < 2 ? [] : distinct(cells.map(place)).filter(key => as.has(key) || bs.has(key));
  const pairs = places.map(key => pairOf(as.get(key), bs.get(key))), inPoints = cells.every(cell => cell.inPercent);
  const [one, other] = [first, second].map(row => names.get(row) ?? "");
  drawTable($("#pair"), {
    name: "pair", title: "Two models", labels: 2, whyEmpty: models.length ? "This takes two models, and only one is shown." : whyEmpty(),
    header: ["dataset", "split", one, other, "difference", worded("± 95%"), "pairs", "ahead", "behind"].map(piece => entryOf(piece)),
    rows: places.map((key, number) => pairRow(as.get(key), bs.get(key), pairs[number])),
    caption: joined([one, " minus ", other, `, in ${inPoints ? "points of " : ""}test score. Both means are over the seeds that both have finished, `,
      "and so can differ from the main table's. The interval is the plain paired one, with no allowance for looking at many pairs."]),
  });
  const scored = pairs.filter(pair => pair.units.length), figure = $("#pair figure");
  figure.hidden = !scored.length;
  $("figcaption", figure).textContent = sentences("A dot is one seed, and a diamond the mean with its 95% interval.",
    scored.length > PAIRS_PLOTTED && `These are the first ${PAIRS_PLOTTED} of ${scored.length} graphs.`, "nodebench compare gives p-values.");
  return scored.length && drawPlot($(".plot", figure), pairPanel(scored.slice(0, PAIRS_PLOTTED), inPoints ? "Difference (points)" : "Difference"));
}
