// The page's scripts are concatenated into one module. User text enters the DOM only as textContent.
const { theme, charts, sources, gallery } = JSON.parse(document.getElementById("content").textContent);
/** Maps each chart container to its Vega view and a function that disposes of it. */
const views = new Map();
/** Maps each figure name to the rows that it displays and to the reader's selection. */
const figureStates = new Map();

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function getRows(figureName) {
  const columns = Object.entries(sources[charts[figureName].source]);
  return columns[0][1].map((_, index) => Object.fromEntries(columns.map(([key, cells]) => [key, cells[index]])));
}

/** Group rows by the value of `column`. If `column` is null, all rows form one group. */
function groupRows(rows, column) {
  return Map.groupBy(rows, (row) => String(row[column]));
}

/** Vega uses categories as keys of plain objects, so names such as __proto__ get a zero-width suffix. */
function toVegaData(rows) {
  const escapeCell = ([key, cell]) => [key, typeof cell === "string" && cell in {} ? `${cell}\u200b` : cell];
  return { values: rows.map((row) => Object.fromEntries(Object.entries(row).map(escapeCell))) };
}

async function drawChart(container, spec, rows, hasLegend = true) {
  const config = hasLegend ? theme : { ...theme, legend: { disable: true } };
  const getWidth = () => Math.max(container.clientWidth, spec.usermeta?.minWidth ?? 0);
  views.get(container)?.dispose();
  const { view, finalize } = await vegaEmbed(
    container,
    { ...spec, data: toVegaData(rows), width: getWidth(), autosize: { type: "fit-x", contains: "padding" } },
    { config, renderer: "svg", actions: false },
  );
  let width = getWidth();
  const observer = new ResizeObserver(() => {
    if (getWidth() && getWidth() !== width) requestAnimationFrame(() => view.width((width = getWidth())).runAsync());
  });
  observer.observe(container);
  views.set(container, { view, dispose: () => (observer.disconnect(), finalize(), views.delete(container)) });
  if (spec.usermeta?.isLinked) view.addEventListener("click", (_, item) => filterByCell(item?.datum));
}

function clearCharts(parent) {
  for (const container of parent.querySelectorAll(".chart")) views.get(container)?.dispose();
  parent.replaceChildren();
}

/** Draw small multiples. Each of `panels` is a pair of a title and rows. */
async function drawPanels(parent, spec, panels) {
  clearCharts(parent);
  const containers = panels.map(([title]) => {
    const container = createElement("div", { className: "chart" });
    parent.append(createElement("div", {}, createElement("p", { textContent: title }), container));
    return container;
  });
  for (const [index, container] of containers.entries()) await drawChart(container, spec, panels[index][1], false);
}

/** Fill `select` with `values`, and call `render` for `initialValue` and each change, in sequence. */
function bindSelect(select, values, initialValue, render) {
  select.append(...values.map((value) => new Option(value, value, false, value === initialValue)));
  let pending = render(initialValue);
  select.onchange = () => (pending = pending.then(() => render(values[select.selectedIndex])));
  return pending;
}

function setUpFigure(figure) {
  const name = figure.dataset.chart;
  const { spec, selectorColumn, facetColumn } = charts[name];
  const rowsByValue = groupRows(getRows(name), selectorColumn);
  const values = [...rowsByValue.keys()];
  const select = createElement("select", { ariaLabel: selectorColumn });
  if (values.length > 1) figure.querySelector("h3").after(select);
  return bindSelect(select, values, values[0], (value) => {
    const rows = rowsByValue.get(value) ?? [];
    const selection = ["view", "of"].includes(selectorColumn) ? value : `${selectorColumn} ${value}`;
    figureStates.set(name, { rows, selection: selectorColumn && selection });
    if (facetColumn) return drawPanels(figure.querySelector(".panels"), spec, [...groupRows(rows, facetColumn)]);
    return drawChart(figure.querySelector(".chart"), spec, rows);
  });
}

/** Render the figure again with its title and the reader's selection, and download it. */
async function saveImage(name, format) {
  const { imageSpec, facetColumn } = charts[name];
  const { rows, selection, threshold } = figureStates.get(name);
  const title = { ...imageSpec.title, ...(selection && { subtitle: selection }) };
  const data = toVegaData(rows.map((row) => ({ ...row, facet: row[facetColumn] })));
  const options = { config: theme, renderer: "svg", actions: false };
  const { view, finalize } = await vegaEmbed(createElement("div"), { ...imageSpec, title, data }, options);
  if (threshold !== undefined) await view.signal("sliderThreshold", threshold).runAsync();
  const stem = selection ? `${name}-${selection}`.replace(/[^\p{L}\p{N}.]+/gu, "-") : name;
  createElement("a", { href: await view.toImageURL(format, 2), download: `${stem}.${format}` }).click();
  finalize();
}
