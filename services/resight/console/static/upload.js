// Sends a recording, and shows its progress on whichever page is open. `fetch` cannot tell how much it has sent.
import { UNREACHABLE, checkSize, keyed, notify, on, working } from "./server.js";

function send(file, fields) {
  const note = notify("", { stay: true });
  const bar = note.appendChild(document.createElement("progress"));
  const request = new XMLHttpRequest();
  const keepOpen = (event) => event.preventDefault();
  const show = ({ text, share }) => {
    note.firstChild.textContent = `${file.name} · ${text}`;
    share == null ? bar.removeAttribute("value") : (bar.value = share);
  };
  const latest = () => JSON.parse(request.responseText.split("\n").at(-2) ?? "null");

  request.upload.onprogress = ({ loaded, total }) => show({ text: "Uploading…", share: total ? loaded / total : 1 });
  request.upload.onloadend = () => removeEventListener("beforeunload", keepOpen);
  request.onprogress = () => request.status === 200 && latest() && show(latest());
  request.onloadend = () => {
    const last = request.status === 200 ? latest() : request.status && { text: request.responseText, end: "failed" };
    show(last?.end ? last : { text: UNREACHABLE });
    note.classList.toggle("failed", last?.end !== "done");
    bar.replaceWith(Object.assign(document.createElement("button"), { textContent: "Dismiss", onclick: () => note.remove() }));
  };
  addEventListener("beforeunload", keepOpen);
  show({ text: "Uploading…" });
  request.open("post", `/upload?${new URLSearchParams({ ...fields, name: file.name, modified: file.lastModified / 1000 })}`);
  for (const header of Object.entries(keyed())) request.setRequestHeader(...header);
  request.send(file);
}

on("submit", "#upload", (form, event) => {
  event.preventDefault();
  const { video, ...fields } = Object.fromEntries(new FormData(form));
  const start = () => {
    checkSize(form.elements.video);
    send(video, fields);
    form.reset();
  };
  working(form, start, form.querySelector(".problem"));
});
