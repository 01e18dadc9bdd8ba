function formatPercent(value) {
  if (value === null) return "\u2013";
  const text = (100 * value).toFixed(1);
  if (value < 1 && text === "100.0") return ">99.9%";
  return value > 0 && text === "0.0" ? "<0.1%" : `${text}%`;
}

function fillTableRow(elementId, row) {
  for (const cell of document.querySelectorAll(`#${elementId} [data-column]`)) {
    const column = cell.dataset.column;
    const isRate = column === "precision" || column === "recall";
    cell.textContent = isRate ? formatPercent(row[column]) : row[column].toLocaleString("en");
  }
}

function setUpSlider(card) {
  const commands = new Map(JSON.parse(card.dataset.commands));
  const figures = [...card.querySelectorAll("[data-chart]")];
  const names = figures.map((figure) => figure.dataset.chart);
  const containers = figures.map((figure) => figure.querySelector(".chart"));
  const rowsByClass = groupRows(getRows(names[0]), "class");
  const input = card.querySelector("input");
  const copyButton = document.getElementById("copy");
  copyButton.onclick = () => {
    // navigator.clipboard is unavailable in a notebook's sandboxed iframe.
    getSelection().selectAllChildren(document.getElementById("command"));
    if (document.execCommand("copy")) copyButton.textContent = "Copied";
  };

  return bindSelect(card.querySelector("select"), [...commands.keys()], card.dataset.initialClass, async (label) => {
    const rows = rowsByClass.get(label);
    const steps = rows.filter((row) => !row.chosen);
    const ruleRow = rows.find((row) => row.chosen);
    input.oninput = null;
    for (const [index, container] of containers.entries()) await drawChart(container, charts[names[index]].spec, rows);
    fillTableRow("rule-counts", ruleRow);
    input.max = steps.length - 1;
    input.value = steps.findLastIndex((row) => row.threshold <= ruleRow.threshold);
    input.oninput = () => {
      const { threshold } = steps[input.value];
      fillTableRow("slider-counts", steps[input.value]);
      copyButton.textContent = "Copy";
      input.ariaValueText = document.getElementById("threshold").textContent = threshold;
      document.getElementById("command").textContent = commands.get(label).join(threshold);
      for (const name of names) figureStates.set(name, { rows, selection: `class ${label}`, threshold });
      for (const container of containers) views.get(container).view.signal("sliderThreshold", threshold).runAsync();
    };
    input.oninput();
  });
}
