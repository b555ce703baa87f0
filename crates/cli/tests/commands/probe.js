// Uses every control of a report, logs what does not work, and leaves a count of what it used.
const all = (selector) => [...document.querySelectorAll(selector)];
const expect = (condition, message) => condition || console.error(message);
// Headless Chromium paints no frames while it dumps a page.
window.requestAnimationFrame = (draw) => queueMicrotask(draw);

addEventListener("load", async () => {
  expect(document.querySelector("main > :first-child").matches(".verdict"), "the verdict does not lead");
  for (const image of document.images) expect(image.naturalWidth > 0, `a broken picture: ${image.alt}`);
  for (const chart of all("svg")) expect(!/NaN|inf\b/.test(chart.innerHTML), `a broken chart: ${chart.ariaLabel}`);

  for (const heading of all("th.n")) {
    heading.click();
    const cells = [...heading.closest("table").tBodies[0].rows].map((row) => row.cells[heading.cellIndex]);
    const values = cells.map((cell) => parseFloat(cell.textContent.replaceAll(",", ""))).filter(Number.isFinite);
    expect(values.every((value, n) => n === 0 || value <= values[n - 1]), `${heading.textContent} does not sort`);
  }

  for (const figure of all(".slider")) {
    const range = figure.querySelector("input");
    figure.querySelectorAll("button").forEach((button) => button.click());
    range.value = range.max;
    range.dispatchEvent(new Event("input"));
    const last = figure.querySelector("template").content.lastElementChild;
    expect(figure.querySelector("img").src === last.value, "the slider does not move");
  }
  for (const link of all("a[data-slide]")) {
    link.click();
    expect(all(".slider output").some((shown) => shown.value.startsWith(link.dataset.slide)), "a link misses its slide");
  }

  let red = 0, blue = 0;
  for (const canvas of all(".scene canvas")) {
    const pixels = () => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const before = pixels();
    for (let at = 0; at < before.length; at += 4) {
      red += before[at] > before[at + 2] + 50;
      blue += before[at + 2] > before[at] + 70;
    }
    canvas.dispatchEvent(new PointerEvent("pointermove", { buttons: 1, movementX: 60 }));
    await null;
    expect(pixels().some((value, at) => value !== before[at]), "the 3D view does not rotate");
  }

  const used = { charts: all("svg").length, pictures: document.images.length, sliders: all(".slider").length, scenes: all(".scene").length, red, blue };
  const result = Object.assign(document.createElement("pre"), { id: "used", textContent: JSON.stringify(used) });
  document.body.append(result);
});
