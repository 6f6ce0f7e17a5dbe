// The text is the truth: clicks write corners into it, and the drawing follows it.
import { on } from "./server.js";

function edit(change) {
  const form = document.getElementById("masks");
  if (!form) return;
  const { regions } = form.elements;
  const drawing = form.querySelector("svg");
  if (change) regions.value = change(regions.value);
  const shape = (tag, name, value) => {
    const element = document.createElementNS(drawing.namespaceURI, tag);
    element.setAttribute(name, value);
    return element;
  };
  const shapes = regions.value.split("\n").flatMap((line) => {
    const corners = line.match(/\d+(\.\d+)?,\d+(\.\d+)?/g) ?? [];
    return [shape("polygon", "points", corners.join(" ")), ...corners.map((at) => shape("path", "d", `M${at}h0`))];
  });
  drawing.replaceChildren(...shapes);
}

on("click", "#masks svg", (drawing, event) => {
  const { x, y, width, height } = drawing.getBoundingClientRect();
  // A finger cannot hit the very edge, and a sliver left there would stay visible.
  const percent = (share) => (share < 0.02 ? 0 : share > 0.98 ? 100 : (100 * share).toFixed(1));
  const corner = `${percent((event.clientX - x) / width)},${percent((event.clientY - y) / height)}`;
  edit((text) => text + (/\S$/.test(text) ? " " : "") + corner);
});
on("click", "[data-mask=undo]", () => edit((text) => text.replace(/ *\S+\s*$/, "")));
on("click", "[data-mask=next]", () => edit((text) => text.replace(/(\S)\s*$/, "$1\n")));
on("input", "#masks textarea", () => edit());
document.addEventListener("page", () => edit());
