for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => saveImage(button.closest("figure").dataset.chart, button.dataset.save);
}

// In a notebook's iframe, a plain link to an anchor would load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  };
}

// A printed table cannot scroll, so a wide one is scaled to the width of its card.
const PRINTED_WIDTH = 640;
for (const table of document.querySelectorAll("table")) {
  table.style.width = "min-content";
  const scale = Math.min(1, PRINTED_WIDTH / table.offsetWidth);
  table.style = `--print-scale: ${scale}`;
}

for (const block of document.querySelectorAll("#slider, #gallery, .card[data-chart]")) {
  await ({ slider: setUpSlider, gallery: setUpGallery }[block.id] ?? setUpFigure)(block);
  await new Promise((resolve) => setTimeout(resolve)); // Yield, so that the browser can paint.
}
document.body.dataset.ready = "";
