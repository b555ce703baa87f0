"use strict";

function makeSortable(table) {
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const text = (row) => row.cells[column]?.textContent ?? "";
    const value = (row) => {
      const number = parseFloat(text(row).replaceAll(",", ""));
      return Number.isNaN(number) ? -Number.MAX_VALUE : number;
    };
    const order = heading.classList.contains("n")
      ? (a, b) => value(a) - value(b)
      : (a, b) => text(a).localeCompare(text(b), undefined, { numeric: true });
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
    };
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
  });
}

function setUpSlider(figure) {
  const [range, image, output, track] = ["input", "img", "output", "canvas"].map((tag) => figure.querySelector(tag));
  const slides = [...figure.querySelector("template").content.children];
  const flagged = slides.flatMap((slide, index) => (slide.classList.contains("flagged") ? [index] : []));
  const show = (index) => {
    range.value = index;
    const slide = slides[range.valueAsNumber];
    image.src = slide.value;
    output.className = slide.className;
    output.textContent = image.alt = [slide.title, slide.textContent].filter(Boolean).join(" · ");
  };

  track.width = 1000;
  const context = track.getContext("2d");
  const width = Math.max(2, Math.min(10, 1000 / slides.length + 1));
  context.fillStyle = "#e2342f";
  for (const index of flagged) context.fillRect((index / Math.max(1, slides.length - 1)) * (1000 - width), 0, width, 1);

  range.oninput = () => show(range.valueAsNumber);
  for (const button of figure.querySelectorAll("button")) {
    const nextFlagged = () => flagged.find((index) => index > range.valueAsNumber) ?? flagged[0];
    const step = Number(button.dataset.step);
    button.onclick = () => show(step ? range.valueAsNumber + step : nextFlagged());
  }
  const indices = new Map(slides.map((slide, index) => [slide.title, index]));
  for (const link of document.querySelectorAll("a[data-slide]")) {
    if (!indices.has(link.dataset.slide)) continue;
    link.onclick = (event) => {
      event.preventDefault();
      show(indices.get(link.dataset.slide));
      figure.scrollIntoView({ block: "center" });
    };
  }
  show(flagged[0] ?? 0);
}

// An enlarged picture shows its pixels; a reduced one is smoothed, or thin lines would vanish.
function sharpen(image) {
  const fits = image.naturalWidth <= image.clientWidth && image.naturalHeight <= image.clientHeight;
  image.classList.toggle("coarse", fits);
}

for (const image of document.images) {
  image.onload = () => sharpen(image);
  sharpen(image);
}
document.querySelectorAll("table").forEach(makeSortable);
document.querySelectorAll(".slider").forEach(setUpSlider);
for (const link of document.querySelectorAll("a[data-slide]")) {
  if (!link.onclick) link.replaceWith(link.textContent);
}
