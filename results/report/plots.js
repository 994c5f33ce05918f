// A panel of figures/description.py, drawn with Plotly. Users' text reaches Plotly only through `escaped`.
const SYMBOLS = {
  "o": "circle", "s": "square", "^": "triangle-up", "D": "diamond", "v": "triangle-down", "<": "triangle-left",
  "X": "x", "p": "pentagon", ">": "triangle-right", "P": "cross", "*": "star",
};
const swipes = matchMedia("(any-pointer: coarse), (max-width: 600px)");  // there a drag scrolls the page, and does not zoom
const escaped = text => text.replace(/[&<>]/g, symbol => `&#${symbol.charCodeAt(0)};`);
const column = (points, name) => points.map(point => point[name] ?? null);

async function drawPlot(place, panel) {
  if (!window.Plotly) document.head.append(element("script", {textContent: $("#plotly").textContent}));
  if (!place.firstChild) place.append(element("div", {}), element("div", {className: "rings"}), element("div", {className: "readout", role: "status"}));
  const [graph] = place.children, style = getComputedStyle(document.body);
  Object.assign(place, {tabIndex: 0, role: "application", ariaLabel: `${panel.title || panel.x.label || "Plot"}. The arrow keys read its values.`});
  place.style.setProperty("--height", `${Math.max(20, 4 + 1.3 * (panel.y.ticks?.length ?? 0))}rem`);
  const traces = panel.marks === "heatmap" ? [heatmapTrace(panel)] : [
    ...panel.series.filter(line => panel.marks === "lines" && line.points.some(hasInterval)).map(bandTrace),
    ...panel.series.map(line => seriesTrace(line, panel, style)),
    ...panel.bars.map(({x, y, width}) => ({x, y, meta: "bar", mode: "lines", line: {color: style.color, width: 1.4 * width}, hoverinfo: "skip"})),
  ];
  if (panel.top) traces.push({x: [], y: [], xaxis: "x2"});  // Plotly shows an axis only if some trace is on it
  await Plotly.react(graph, traces, layoutOf(panel, style), {responsive: true, displayModeBar: false, showTips: false});
  const show = attachReadout(place, panel);
  graph.removeAllListeners("plotly_hover");
  graph.on("plotly_hover", ({points, xvals}) => show(panel.marks === "lines" ? xvals[0] : points[0].x));
  graph.removeAllListeners("plotly_click");
  graph.on("plotly_click", ({points}) => show(points[0].x));
}

const hasInterval = point => typeof point?.interval === "number";

// The band has a gap where a point has no interval.
function bandTrace({points, colour}) {
  const stretches = [[]];
  for (const point of points) {
    if (hasInterval(point)) stretches.at(-1).push(point);
    else stretches.push([]);
  }
  const edge = (stretch, sign) => stretch.map(({x, y, interval}) => ({x, y: y + sign * interval}));
  const outline = stretches.flatMap(stretch => [...edge(stretch, 1), ...edge(stretch, -1).reverse(), {}]);
  return {
    x: column(outline, "x"), y: column(outline, "y"), meta: "band",
    mode: "none", fill: "toself", fillcolor: legible(colour), opacity: 0.15, hoverinfo: "skip",
  };
}

function seriesTrace(line, panel, style) {
  const {points, marker, dash = []} = line, color = legible(line.colour);
  const modes = [panel.marks === "lines" && "lines", marker && "markers"].filter(Boolean);
  const inBand = at => panel.marks === "lines" && (hasInterval(points[at - 1]) || hasInterval(points[at + 1]));
  const bars = points.map((point, at) => hasInterval(point) && !inBand(at) ? point.interval : undefined);
  return {
    x: column(points, "x"), y: column(points, "y"), name: escaped(line.name), meta: "series", mode: modes.join("+"), hoverinfo: "none",
    line: {color, width: 2, dash: dash.map(part => `${2 * part}px`).join(",") || "solid"},
    marker: {
      symbol: SYMBOLS[marker], size: line.size ?? (panel.marks === "dots" ? 4 : 7), line: {color, width: 1},
      color: points.some(point => point.incomplete) ? points.map(point => point.incomplete ? style.backgroundColor : color) : color,
    },
    error_y: {visible: bars.some(bar => bar !== undefined), array: bars, thickness: 1.5, width: 0, color},
  };
}

function heatmapTrace({series, x, y, shade}) {
  const points = new Map(series.flatMap(row => row.points).map(point => [`${point.x} ${point.y}`, point]));
  const [xs, ys] = [x, y].map(axis => axis.ticks.map(([at]) => at));
  const grid = pick => ys.map(up => xs.map(across => pick(points.get(`${across} ${up}`))));
  return {
    type: "heatmap", x: xs, y: ys, z: grid(point => point?.value ?? null), colorscale: "Viridis", hoverinfo: "none",
    text: grid(point => point?.text.split(" ")[0] ?? ""), texttemplate: xs.length <= 8 ? "%{text}" : "",
    colorbar: {title: {text: escaped(shade), side: "right"}, thickness: 12, outlinewidth: 0},
  };
}

function layoutOf({marks, x, y, top, zero_line, series}, style) {
  function axis({label, ticks, log, span, bounds = []}) {
    return {
      title: {text: escaped(label), standoff: 8}, type: log ? "log" : "linear", exponentformat: "none",
      ...ticks && {tickmode: "array", tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => escaped(text))},
      ...span ? {range: [...span]} : {autorangeoptions: {clipmin: bounds[0] ?? undefined, clipmax: bounds[1] ?? undefined}},
      gridcolor: style.getPropertyValue("--line"), showgrid: marks !== "heatmap", automargin: true, zeroline: false,
    };
  }
  const few = x.whole && series.every(({points}) => points.at(-1).x - points[0].x < 6);
  return {
    xaxis: {...axis(x), ...few && {dtick: 1}, autotickangles: [0, -40, -90], ticklabeloverflow: "allow"},
    yaxis: {...axis(y), ticklabelstandoff: 3, zeroline: zero_line, zerolinecolor: style.color},
    ...top && {xaxis2: {...axis(top), overlaying: "x", matches: "x", side: "top", showgrid: false, tickfont: {size: 10}}},
    hovermode: marks === "lines" ? "x" : "closest", hoverdistance: -1, dragmode: swipes.matches ? false : "zoom",
    showlegend: false, margin: {t: top ? 45 : 10, r: 10, b: 10, l: 10},
    paper_bgcolor: "transparent", plot_bgcolor: "transparent", font: {color: style.color, family: style.fontFamily},
  };
}
