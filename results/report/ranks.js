// Mean ranks among the rows and over the columns that are shown.
function ranksOf({cells, gapsOfOneColumn}) {
  const passed = cells.filter(cell => shown(cell.about)), columns = distinct(passed.map(cell => cell.column));
  const rows = [...Map.groupBy(passed, cell => textOf(cell.row)).values()];
  const isComplete = row => row.length === columns.length && row.every(cell => cell.mean !== null);
  const complete = rows.filter(isComplete), rivals = Map.groupBy(complete.flat(), cell => cell.column);
  if (complete.length < 2 || columns.length < 2) return null;
  const rank = ({column, mean}) => 0.5 + sum(rivals.get(column).map(rival => rival.mean > mean ? 1 : rival.mean === mean ? 0.5 : 0));
  const leftOut = rows.filter(row => !isComplete(row)).map(([cell]) => cell.row);
  return {
    rows: complete.map(row => ({name: row[0].row, rank: sum(row.map(rank)) / columns.length})).sort((a, b) => a.rank - b.rank),
    columns: columns.length,
    gap: gapsOfOneColumn[complete.length - 2] / Math.sqrt(columns.length),
    unranked: leftOut.length ? joined([data.ranks.unranked, joined(leftOut, ", "), "."]) : "",
  };
}

const NO_RANKS = "Ranks need two models with every run finished in two columns.";
const twoDecimals = new Intl.NumberFormat("en", {minimumFractionDigits: 2, maximumFractionDigits: 2, roundingMode: "halfEven", useGrouping: false});
// Halves go to the even digit, as in the files. Only eighths can be halves exactly.
const rankText = rank => Number.isInteger(8 * rank) ? twoDecimals.format(rank) : rank.toFixed(2);

function rankTable(table) {
  const found = ranksOf(table.standings);
  if (!found) return {...table, rows: [], whyEmpty: NO_RANKS};
  const caption = data.ranks.caption.replace("{columns}", found.columns).replace("{gap}", found.gap.toFixed(2));
  const rows = found.rows.map(({name, rank}) => ({about: [], entries: [entryOf(name), entryOf(rankText(rank), rank)]}));
  return {...table, rows, caption: joined([worded(caption), found.unranked])};
}

// The diagram of figures/ranks.py for these ranks.
function rankPanel(panel, {rows, columns, gap}) {
  const ranks = rows.map(row => row.rank), names = rows.map(row => textOf(row.name));
  const series = names.map((name, y) => ({
    colour: "#555555", marker: "o", ...panel.series.find(line => line.name === name), name, points: [{x: ranks[y], y, text: rankText(ranks[y]), about: []}],
  }));
  const lasts = ranks.map(rank => ranks.findLastIndex(other => other - rank < gap));
  const cliques = [...lasts.entries()].filter(([first, last]) => last > first && last !== lasts[first - 1]);
  const bars = [
    {x: [1, 1 + gap], y: [-1, -1], width: 1}, ...[1, 1 + gap].map(end => ({x: [end, end], y: [-1.2, -0.8], width: 1})),
    ...cliques.map(([first, last], number) => ({x: Array(2).fill(0.8 - 0.03 * rows.length * number), y: [first - 0.2, last + 0.2], width: 2.5})),
  ];
  const span = [Math.min(...bars.map(bar => bar.x[0])) - 0.3, Math.max(rows.length, 1 + gap) + 0.3];
  const ticks = [`critical difference ${gap.toFixed(2)}`, ...names].map((text, at) => [at - 1, text]);
  return {
    ...panel, series, bars,
    x: {...panel.x, span, label: panel.x.label.replace(/\d+/, columns)},
    y: {...panel.y, ticks, span: [rows.length - 0.5, -1.6]},
  };
}
