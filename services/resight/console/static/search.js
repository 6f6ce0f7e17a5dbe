// Takes a picture however it comes, and lets the operator point at someone in it.
import { go } from "./pages.js";
import { ask, checkSize, empty, on, working } from "./server.js";

const MIN_DRAG_PIXELS = 8; // less is a tap

const byId = (id) => document.getElementById(id);

function showChoice(form) {
  const chosen = [...form.querySelectorAll("[name=subject]")].findIndex((radio) => radio.checked);
  for (const box of form.querySelectorAll("[data-choice]")) {
    box.classList.toggle("chosen", Number(box.dataset.choice) === chosen);
  }
}

/** The verdicts so far were about someone else, so they go. */
function choose(form) {
  showChoice(form);
  empty(byId("results"));
  form.requestSubmit();
}

function look(form) {
  const { picture } = form.elements;
  const subjects = byId("subjects");
  empty(subjects), empty(byId("results"));
  if (!picture.files.length) return;
  const detect = async (signal) => {
    checkSize(picture);
    const body = new FormData();
    body.append("picture", picture.files[0]);
    subjects.innerHTML = await (await ask("/search/subjects", { method: "post", body, signal })).text();
    if (subjects.querySelector(":checked")) choose(form);
  };
  working(subjects, detect, form.querySelector(".problem"));
}

function take(event, files) {
  const form = byId("search");
  if (!form || !files.length) return;
  event.preventDefault();
  const one = new DataTransfer();
  one.items.add(files[0]);
  form.elements.picture.files = one.files;
  look(form);
}

on("change", "#search [name=picture]", (input) => look(input.form));
document.addEventListener("paste", (event) => take(event, event.clipboardData.files));
document.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
document.addEventListener("dragover", (event) => byId("search") && event.preventDefault());

on("change", "#search [name=subject]", (radio) => choose(radio.form));
on("reset", "#search", (form) => [byId("subjects"), byId("results"), form.querySelector(".problem")].forEach(empty));

on("pointerdown", "#subjects svg", (scene, down) => {
  const form = byId("search");
  const place = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(scene.getScreenCTM().inverse());
  const from = place(down);
  let box = null;
  scene.setPointerCapture(down.pointerId);
  scene.onpointermove = (event) => {
    if (!box && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < MIN_DRAG_PIXELS) return;
    const to = place(event);
    const [x, y] = [Math.min(from.x, to.x), Math.min(from.y, to.y)];
    box = { x, y, width: Math.abs(to.x - from.x), height: Math.abs(to.y - from.y) };
    for (const [name, value] of Object.entries(box)) byId("own-box").setAttribute(name, value);
  };
  scene.onpointerup = scene.onpointercancel = () => {
    scene.onpointermove = scene.onpointerup = scene.onpointercancel = null;
    const radio = box ? byId("own-choice") : form.querySelectorAll("[name=subject]")[down.target.dataset.choice];
    if (!radio) return;
    if (box) radio.value = `:${Object.values(box)}`;
    radio.parentElement.hidden = false;
    radio.checked = true;
    choose(form);
  };
});

on("click", "[data-search]", async (button) => {
  const value = button.dataset.search;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  if (!byId("search")) await go("/search");
  const form = byId("search");
  if (!form) return;
  const reason = form.elements.reason.value;
  form.reset();
  form.elements.reason.value = reason;
  const field = Object.assign(document.createElement("input"), { type: "hidden", name: "confirmed", value });
  byId("results").append(field);
  form.requestSubmit();
});
