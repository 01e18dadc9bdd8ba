const PAGE_SIZE = 8;
const traces = new Map(gallery?.traces.map(([row, channels]) => [row, new Map(channels)]));
const filterSelects = [];
let refreshGallery;

/** Invert `quantize_trace`, and add the x coordinate of each point. */
function decodeTrace({ start = 0, end, low, step, levels }) {
  const value = Array.from(atob(levels), (level) => (level === "\0" ? null : low + step * (level.charCodeAt(0) - 1)));
  return { sample: value.map((_, index) => start + (index * (end - start)) / Math.max(value.length - 1, 1)), value };
}

function buildChannelPanel(item, [channel, saliency]) {
  const rows = item.lines.map(([line, row]) => ({ line, ...decodeTrace(traces.get(row).get(channel)) }));
  if (saliency) {
    const width = traces.get(item.row).get(channel).end / saliency.length;
    rows.push({ line: "Saliency", sample: saliency.map((_, index) => index * width), value: saliency, width });
  }
  return [channel, rows];
}

function createExplanationTable([headings, ...rows]) {
  const createCell = (tag, text, index) => createElement(tag, { textContent: text, className: index ? "number" : "" });
  const createRow = (tag, cells) => createElement("tr", {}, ...cells.map((text, index) => createCell(tag, text, index)));
  const table = createElement("table", {}, createRow("th", headings), ...rows.map((cells) => createRow("td", cells)));
  return createElement("div", { className: "scroll" }, table);
}

/** Return the element of one series, and callbacks that draw its charts once it is in the DOM. */
function createCase(item) {
  const details = [item.subtitle, item.identifier].map((text) => createElement("small", { textContent: text }));
  const header = createElement("header", {}, createElement("b", { textContent: item.title }), ...details);
  const article = createElement("article", { className: "case" }, header);
  const drawCallbacks = [];
  const appendChart = (className, title, spec, rows) => {
    const container = createElement("div", { className: "chart" });
    article.append(createElement("div", { className }, createElement("small", { textContent: title }), container));
    drawCallbacks.push(() => drawChart(container, spec, rows, false));
  };
  const [mainPanel, ...otherPanels] = item.channels.map((channel) => buildChannelPanel(item, channel));
  if (mainPanel) appendChart("signal", mainPanel[0], gallery.signalSpec, mainPanel[1]);
  if (item.explanation) article.append(createExplanationTable(item.explanation));
  if (item.strip) {
    const { title, spec, lines, marks } = item.strip;
    appendChart("strip", title, gallery[spec], [...lines.map((line, index) => ({ index, ...decodeTrace(line) })), ...marks]);
  }
  if (otherPanels.length) {
    const parent = createElement("div", { className: "panels" });
    const summary = createElement("summary", { textContent: `Other channels (${otherPanels.length})` });
    const disclosure = createElement("details", {}, summary, parent);
    disclosure.addEventListener("toggle", () => drawPanels(parent, gallery.signalSpec, otherPanels), { once: true });
    article.append(disclosure);
  }
  return { article, drawCallbacks };
}

function setUpGallery(card) {
  const [list, search] = [document.getElementById("cases"), card.querySelector("[type=search]")];
  const [previousButton, nextButton] = [document.getElementById("previous-page"), document.getElementById("next-page")];
  const addSelect = (title, values) => {
    const select = createElement("select", { name: title }, ...values.map((value) => new Option(value)));
    search.parentNode.before(createElement("label", {}, title, select));
    return select;
  };
  filterSelects.push(...gallery.filters.map(([title, values]) => addSelect(title, ["All", ...values])));
  const sortSelect = addSelect("Sort by", gallery.sortOrders);
  filterSelects[0].selectedIndex = gallery.totals.some(([code]) => code === 0) ? 1 : 0;
  card.classList.toggle("without-signals", !gallery.legend.length);
  for (const [title, color, shape] of gallery.legend) {
    const key = createElement("span", { className: `key ${shape}`, style: `background: ${color}` });
    key.dataset.color = color;
    card.querySelector(".legend").append(createElement("span", {}, key, title));
  }

  let [pageIndex, pending] = [0, Promise.resolve()];
  async function renderPage() {
    const matchesFilters = (codes) =>
      filterSelects.every(({ selectedIndex }, index) => !selectedIndex || codes[index] === selectedIndex - 1);
    const embedded = gallery.cases.filter((item) => matchesFilters(item.filterCodes));
    const total = gallery.totals.filter(matchesFilters).reduce((sum, codes) => sum + codes.at(-1), 0);
    const matches = embedded.filter((item) => item.identifier.toLowerCase().includes(search.value.toLowerCase()));
    matches.sort((a, b) => a.sortKeys[sortSelect.selectedIndex] - b.sortKeys[sortSelect.selectedIndex]);
    const formatCount = (count) => count.toLocaleString("en");
    const embeddedText = embedded.length < total ? `${formatCount(embedded.length)} of them` : "them all";
    document.getElementById("gallery-status").textContent =
      `${formatCount(total)} series.${total ? ` This page holds ${embeddedText}.` : ""}` +
      (search.value ? ` The search finds ${formatCount(matches.length)}.` : "");
    const pageCount = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
    pageIndex = Math.max(0, Math.min(pageIndex, pageCount - 1));
    document.getElementById("page-number").textContent = `${pageIndex + 1} of ${pageCount}`;
    [previousButton.disabled, nextButton.disabled] = [pageIndex === 0, pageIndex === pageCount - 1];
    const cases = matches.slice(pageIndex * PAGE_SIZE, (pageIndex + 1) * PAGE_SIZE).map(createCase);
    clearCharts(list);
    list.append(...cases.map(({ article }) => article));
    for (const draw of cases.flatMap(({ drawCallbacks }) => drawCallbacks)) await draw();
  }
  refreshGallery = (newPageIndex = 0) => {
    pageIndex = newPageIndex;
    card.ariaBusy = "true";
    const update = (pending = pending.then(renderPage).then(() => update === pending && (card.ariaBusy = "false")));
    return update;
  };
  for (const control of [...filterSelects, sortSelect, search]) control.oninput = () => refreshGallery();
  previousButton.onclick = () => refreshGallery(pageIndex - 1);
  nextButton.onclick = () => refreshGallery(pageIndex + 1);
  return refreshGallery();
}

/** Filter the gallery to the series of one cell of the confusion matrix. */
function filterByCell(cell) {
  if (cell?.row === undefined) return;
  [0, cell.row + 1, cell.column + 1].forEach((option, index) => (filterSelects[index].selectedIndex = option));
  refreshGallery();
  document.getElementById("gallery").scrollIntoView();
}
