// Copying what is shown of a table, by joining its pieces. A test compares that with the files of the same table.
const pieceOf = entry => entry.pieces[entry.mark ?? ""];

function markdown({header, left, rows, caption, note}) {
  const line = texts => `| ${texts.join(" | ")} |`;
  const texts = entries => entries.map(entry => inForm(pieceOf(entry), "markdown"));
  const rule = line(left.map(isLeft => isLeft ? ":--" : "--:"));
  return [line(texts(header)), rule, ...rows.map(row => line(texts(row.entries))), "", inForm(sentences(caption, note), "markdown"), ""].join("\n");
}

const filled = (template, values) => data.latex.templates[template].replace(/<(\w+)>/g, (_, name) => inForm(values[name], "latex"));

function latex(view) {
  const {templates, rowsAPage, beyondPdflatex} = data.latex, blocks = blocksOf(view), floats = [];
  const line = (entries, columns) => filled("line", {entries: joined(blocks[0].map((_, at) => at < columns.length ? pieceOf(entries[columns[at]]) : ""), " & ")});
  let room = 0;
  for (const columns of blocks) {
    for (const {rows, height} of pagesOf(view.rows)) {
      if (height > room) [floats[floats.length], room] = [[], rowsAPage];
      floats.at(-1).push(filled("block", {header: line(view.header, columns), rows: rows.map(row => line(row.entries, columns)).join("")}));
      room -= height + 2;
    }
  }
  const alignment = blocks[0].map(column => view.left[column] ? "l" : "r").join("");
  const text = floats.map((parts, number) => floatOf(view, number + 1, alignment, parts)).join("");
  return (new RegExp(beyondPdflatex).test(text) ? templates.needs_more : templates.needs) + text;
}

function blocksOf({header, rows, scores}) {
  const [name, ...graphs] = header.keys();
  if (!scores) return [[name, ...graphs]];
  const length = column => Math.max(...[header, ...rows.map(row => row.entries)].map(entries => entries[column].lengths[entries[column].mark ?? ""]));
  for (let count = 1; ; count++) {
    const size = Math.ceil(graphs.length / count), blocks = [];
    for (let start = 0; start < graphs.length; start += size) blocks.push([name, ...graphs.slice(start, start + size)]);
    const widest = blocks[0].map((_, at) => Math.max(...blocks.filter(block => at < block.length).map(block => length(block[at]))));
    if (size === 1 || sum(widest) <= data.latex.scoresLength) return blocks;
  }
}

function pagesOf(rows) {
  const pages = [];
  for (const row of rows) {
    const height = row.height ?? 1;
    if (!pages.length || pages.at(-1).height + height > data.latex.rowsAPage) pages.push({rows: [], height: 0});
    pages.at(-1).rows.push(row);
    pages.at(-1).height += height;
  }
  return pages;
}

function floatOf({name, title, caption, note}, number, alignment, blocks) {
  if (number > 1) [caption, note] = [filled("continued", {title}), ""];
  else if (!caption || [...textOf(caption)].length > data.latex.captionLength) [caption, note] = [joined([title, "."]), sentences(caption, note)];
  const label = number > 1 ? `${name}-${number}` : name;
  return filled("float", {caption, label, alignment, blocks: blocks.join(data.latex.templates.between_blocks), note: note && filled("note", {note})});
}

function copy(button, view) {
  const text = {latex, markdown}[button.dataset.copy](view);
  document.addEventListener("copy", event => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, {once: true});
  button.dataset.label ??= button.textContent;
  button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
  setTimeout(() => button.textContent = button.dataset.label, 1500);
}
