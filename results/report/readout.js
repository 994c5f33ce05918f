// Reading a plot's values: of every series at one x, by pointer or by arrow keys.
const GLYPHS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "<": "◀", "X": "✖", "p": "⬟", ">": "▶", "P": "✚", "*": "★"};
const dark = matchMedia("(prefers-color-scheme: dark)");
const legible = colour => dark.matches && {"#555555": "#BBBBBB", "#332288": "#8877EE", "#882255": "#DD6699"}[colour] || colour;

// A sample of a series' line and marker.
function swatch({colour, marker, dash = []}, withLine) {
  const shape = (tag, attributes, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  };
  const line = shape("path", {"d": "M0 7H32", "stroke": legible(colour), "stroke-width": 2, "stroke-dasharray": dash.map(part => 2 * part).join(" ")});
  const glyph = shape("text", {"x": 16, "y": 11, "fill": legible(colour), "font-size": 11, "text-anchor": "middle"}, GLYPHS[marker] ?? "");
  return shape("svg", {"class": "swatch", "width": 32, "height": 14, "aria-hidden": true}, withLine ? line : "", glyph);
}

const nearest = (items, x, at = item => item) => items.reduce((a, b) => Math.abs(at(b) - x) < Math.abs(at(a) - x) ? b : a);
const tickAt = (axis, x) => axis?.ticks?.find(([at]) => at === x)?.[1];
const numberText = x => x.toLocaleString("en", Number.isInteger(x) ? {} : {maximumSignificantDigits: 4});

// Each series' points at x. A curve that passes x between two of its points gives the nearer.
function pointsAt({marks, series}, x) {
  return series.flatMap(line => {
    const {points, marker} = line;
    const passes = marks === "lines" && !marker && points[0].x <= x && x <= points.at(-1).x;
    return (passes ? [nearest(points, x, point => point.x)] : points.filter(point => point.x === x)).map(point => [line, point]);
  });
}

// Rings the points, and puts the box where it covers none of them: beside them, or on a narrow screen at its far edge.
function pointOut(points, place) {
  const [graph, rings, box] = place.children, {xaxis, yaxis} = graph._fullLayout;
  const pixel = (axis, value) => axis._offset + axis.d2p(value), left = pixel(xaxis, points[0].x);
  const ring = point => element("i", {style: `left: ${pixel(xaxis, point.x)}px; top: ${pixel(yaxis, point.y)}px`});
  rings.replaceChildren(...points.map(ring));
  const onLeft = left > place.clientWidth / 2, middle = place.getBoundingClientRect().top + place.clientHeight / 2;
  box.dataset.side = onLeft ? "left" : "right";
  box.dataset.edge = middle > innerHeight / 2 ? "top" : "bottom";
  box.style.setProperty("--room", `${(onLeft ? left : place.clientWidth - left) - 16}px`);
}

const closeReadouts = () => all(".rings, .readout").forEach(part => part.replaceChildren());
document.addEventListener("keydown", event => {
  if (event.key !== "Escape" || !$(".readout:not(:empty)")) return;
  event.preventDefault();  // an open dialog stays
  closeReadouts();
});

// Makes `place` show the values of `panel`. Returns the function that shows those nearest to an x.
function attachReadout(place, panel) {
  const [, rings, box] = place.children;
  const stops = distinct(panel.series.flatMap(line => line.points.map(point => point.x))).sort((a, b) => a - b);
  let stop = 0;
  function show(x) {
    x = nearest(stops, x);
    stop = stops.indexOf(x);
    const found = pointsAt(panel, x), above = tickAt(panel.top, x);
    const heading = found[0][1].where ?? `${panel.x.label}: ${tickAt(panel.x, x) ?? numberText(x)}`;
    const row = ([line, point]) => element("p", {}, panel.marks === "heatmap" ? "" : swatch(line, panel.marks === "lines"),
      element("span", {}, sentences(line.name, point.x !== x && `at ${numberText(point.x)}`, point.incomplete && "(incomplete)"), " "),
      element("span", {}, point.text));
    box.replaceChildren(element("b", {}, heading, above ? `. ${panel.top.label}: ${above}` : ""), ...found.map(row));
    pointOut(found.map(([, point]) => point), place);
  }
  const hide = () => [rings, box].forEach(part => part.replaceChildren());
  hide();
  place.onfocus = () => place.matches(":focus-visible") && show(stops[stop]);
  place.onblur = place.onmouseleave = hide;
  place.onkeydown = event => {
    const to = {ArrowLeft: stop - 1, ArrowRight: stop + 1, PageUp: stop - 10, PageDown: stop + 10, Home: 0, End: Infinity}[event.key];
    if (to === undefined) return;
    event.preventDefault();
    show(stops[Math.max(0, Math.min(to, stops.length - 1))]);
  };
  return show;
}
