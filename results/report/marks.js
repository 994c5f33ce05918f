// Bold and † among the rows that are shown, from the stored test of each pair.
function holm(p) {
  const adjusted = [];
  let highest = 0;
  for (const [place, at] of [...p.keys()].sort((a, b) => p[a] - p[b]).entries()) adjusted[at] = highest = Math.max(highest, p[at] * (p.length - place));
  return adjusted;
}

// The mark of each of a column's cells, by its number, and whether a † could be looked for.
function marksOf({cells, means, p, tied}) {
  const rows = [...cells.keys()].filter(row => shown(data.cells[cells[row]].about)), marks = new Map();
  if (rows.length < 2) return {marks, tested: true};
  const top = Math.max(...rows.map(row => means[row])), best = rows.filter(row => means[row] === top);
  const whole = rows.length === cells.length;
  if (whole) for (const cell of tied) marks.set(cell, "tied");
  else if (p.length) {
    const pairs = rows.flatMap(a => rows.filter(b => b < a).map(b => [a, b]));
    const raw = ([a, b]) => rows.length <= data.allPairsUpTo || a === best[0] || b === best[0] ? p[a][b] : 1;
    const tested = pairs.filter(pair => raw(pair) !== null), adjusted = holm(tested.map(raw));
    for (const [at, [a, b]] of tested.entries()) {
      if ((a === best[0] || b === best[0]) && adjusted[at] >= data.level) marks.set(cells[a === best[0] ? b : a], "tied");
    }
  }
  for (const row of best) marks.set(cells[row], "best");
  return {marks, tested: whole || p.length > 0};
}
