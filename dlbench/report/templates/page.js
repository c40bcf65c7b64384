function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!heading.classList.contains("n")) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.order?.replace("inf", "Infinity")));
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0; // blanks go last either way
  };
  body.append(...[...body.rows].sort(compare));
}

// The attributes are set on the SVG itself, so that a saved figure shows what the page does.
function showCurves(section) {
  for (const { value, checked } of section.querySelectorAll("fieldset input")) {
    for (const part of section.querySelectorAll(`[data-series="${value}"]`)) part.setAttribute("display", checked ? "inline" : "none");
    for (const part of section.querySelectorAll(`[data-key="${value}"]`)) part.setAttribute("opacity", checked ? 1 : 0.3);
  }
}

function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
}

async function copy(button, item) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.write([new ClipboardItem(item)]);
    button.textContent = "Copied";
  } catch {
    button.textContent = "The browser refused";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

async function asPng(svg) {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 4 * image.width, height: 4 * image.height });
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "white" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

async function takePicture(button) {
  const figure = button.closest("figure"), name = figure.dataset.name;
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  if (button.dataset.picture === "svg") save(new Blob([svg], { type: "image/svg+xml" }), `${name}.svg`);
  else if (button.dataset.picture === "png") save(await asPng(svg), `${name}.png`);
  else copy(button, { "image/png": asPng(svg) });
}

const actions = {
  "table.sortable th": sortBy,
  "[data-copy]": (button) => copy(button, { "text/plain": new Blob([button.dataset.copy], { type: "text/plain" }) }),
  // Without a byte-order mark, Excel takes UTF-8 for another encoding.
  "[data-save]": (button) => save(new Blob(["\ufeff", button.dataset.save], { type: "text/csv" }), button.dataset.file),
  "[data-picture]": takePicture,
  "fieldset input": (box) => showCurves(box.closest("section")),
  "[data-key]": (key) => key.closest("section").querySelector(`fieldset input[value="${key.dataset.key}"]`).click(),
  "[data-show]": (button) => {
    for (const box of button.closest("fieldset").querySelectorAll("input")) box.checked = button.dataset.show === "all";
    showCurves(button.closest("section"));
  },
  "td a": (link) => (document.getElementById(link.hash.slice(1)).open = true),
};
document.addEventListener("click", ({ target }) => {
  for (const [selector, act] of Object.entries(actions)) {
    if (target.closest(selector)) act(target.closest(selector));
  }
});

// A browser may restore the boxes when the page is loaded again.
addEventListener("pageshow", () => document.querySelectorAll("section.task").forEach(showCurves));

// Paper cannot be unfolded.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details:not([open]):not(.setting .meanings)")];
  for (const part of opened) part.open = true;
});
addEventListener("afterprint", () => opened.forEach((part) => (part.open = false)));
