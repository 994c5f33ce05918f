// A figure's section: its legend, and what the filter leaves of its panels.
function filteredPanel(panel, unticked) {
  const series = panel.series
    .filter(line => !unticked.has(line.name))
    .map(line => ({...line, points: line.points.filter(point => shown(point.about))}))
    .filter(line => line.points.length);
  const places = (lines, name) => new Set(lines.flatMap(line => column(line.points, name)));
  function withoutHiddenTicks(axis, name) {
    if (!axis?.ticks) return axis;
    const before = places(panel.series, name), now = places(series, name);
    return {...axis, ticks: axis.ticks.filter(([at]) => now.has(at) || !before.has(at))};
  }
  const y = panel.marks === "heatmap" ? panel.y : withoutHiddenTicks(panel.y, "y");
  return {...panel, series, y, top: withoutHiddenTicks(panel.top, "x")};
}

// Returns the function that draws the figure.
function setUpFigure(section) {
  const {panels, legend, caption, standings} = data.figures[section.dataset.name], unticked = new Set();
  const about = standings?.cells.flatMap(cell => cell.about) ?? distinct(panels.flatMap(panel => panel.series).flatMap(line => line.points).flatMap(point => point.about));
  const places = panels.map(panel => element("figure", {}, element("figcaption", {}, panel.title), element("div", {className: "plot"})));
  const toggles = legend.map(({name}) => element("label", {}, element("input", {type: "checkbox", checked: true, onchange: () => toggle(name)}), element("span", {}), name));
  $(".plots", section).append(...places);
  $(".legend", section).append(...toggles);

  function toggle(name) {
    if (!unticked.delete(name)) unticked.add(name);
    draw();
  }

  let latest;
  async function draw() {
    const reranked = standings && partlyHidden(about), ranks = reranked && ranksOf(standings);
    const whole = reranked ? [ranks ? rankPanel(panels[0], ranks) : {...panels[0], series: []}] : panels;
    const views = latest = whole.map(panel => filteredPanel(panel, unticked));
    const passed = new Set(whole.flatMap(panel => panel.series).filter(line => line.points.some(point => shown(point.about))).map(line => line.name));
    for (const [number, line] of legend.entries()) {
      toggles[number].hidden = !passed.has(line.name);
      $("span", toggles[number]).replaceChildren(swatch(line, panels[0].marks === "lines"));
    }
    for (const [number, view] of views.entries()) places[number].hidden = !view.series.length;
    const text = ranks ? caption.split(data.ranks.unranked)[0] + textOf(ranks.unranked) : caption;
    const filtered = partlyHidden(about) && "The PDF has the whole figure.";
    $(".caption", section).textContent = passed.size ? sentences(text, filtered) : reranked ? NO_RANKS : whyEmpty();
    for (const [number, view] of views.entries()) {
      if (views !== latest) return;
      if (view.series.length) await drawPlot(places[number].lastChild, view);
      await new Promise(resume => setTimeout(resume));  // so that the page answers meanwhile
    }
  }
  return draw;
}
