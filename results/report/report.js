// The page as a whole. Its body has `data-drawn` once all of it shows the filter's present state.
const VERDICTS_SHOWN = 40;
const figures = all(".figure").map(setUpFigure);

// Shows the items of a section that pass the filter, up to `most`. Its caption says what is left out.
function drawList(section, items, abouts, pooled, most = Infinity) {
  const passed = [...abouts.keys()].filter(number => shown(abouts[number])), first = new Set(passed.slice(0, most));
  for (const [number, item] of items.entries()) item.hidden = !first.has(number);
  $(".caption", section).textContent = sentences(
    items.length && !passed.length && whyEmpty(),
    passed.length > most && `For the other ${passed.length - most} columns, see the table's marks or narrow the filter.`,
    passed.some(number => partlyHidden(abouts[number])) && pooled);
}

let drawings = 0;
async function drawAll() {
  const drawing = ++drawings;
  delete document.body.dataset.drawn;
  for (const section of all("section.table")) drawTable(section, data.tables[section.id]);
  drawList($("#best"), all("#best li"), data.verdicts, "This is among all the models, including those not shown.", VERDICTS_SHOWN);
  if ($("#failures")) drawList($("#failures"), all("#failures article"), data.failures, "The counts include runs that are not shown.");
  await new Promise(resume => setTimeout(resume, 50));  // the tables are shown before Plotly is read
  for (const draw of [drawPair, ...figures]) {
    if (drawing === drawings) await draw();
  }
  if (drawing === drawings) document.body.dataset.drawn = "";
}

for (const select of selects) select.onchange = () => drawPair(select);
dark.onchange = swipes.onchange = drawAll;
await setUpFilter(drawAll);
