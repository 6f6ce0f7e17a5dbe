// Sends forms, and opens dialogs. A form may have:
//   data-into   the id of the element that takes the answer; otherwise it opens in the viewer
//   data-joins  the id of another form, whose fields are sent too
//   data-then   what follows a success, from AFTERWARDS
import { followAlerts } from "./alerts.js";
import { forget, go } from "./pages.js";
import { ask, notify, on, working } from "./server.js";

const viewer = document.getElementById("viewer");

const AFTERWARDS = {
  home: () => location.assign("/"),
  rekey: () => localStorage.removeItem("key"),
  reload: () => go(location.href, { push: false }),
  realert: followAlerts,
  forget: (fields) => (viewer.close(), forget(fields.getAll("id"))),
};

function view(html) {
  viewer.innerHTML = html;
  viewer.showModal();
  viewer.querySelector("[data-select]")?.select();
}

async function download(response) {
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition").split("filename=")[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

on("submit", 'form[method="post"]:not(#upload)', (form, event) => {
  event.preventDefault();
  const into = document.getElementById(form.dataset.into);
  if (!into && form.ariaBusy) return; // a second click must not make a second token or watch
  const body = new FormData(form, event.submitter);
  const joined = document.getElementById(form.dataset.joins);
  if (joined) for (const field of new FormData(joined)) body.append(...field);
  const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const send = async (signal) => {
    const response = await ask(url, { method: "post", body, signal });
    if (response.headers.has("content-disposition")) return download(response);
    const text = await response.text();
    if (form.closest("dialog")) form.closest("dialog").close(), form.reset();
    for (const step of form.dataset.then?.match(/\w+/g) ?? []) await AFTERWARDS[step](body);
    if (!response.headers.get("content-type")?.startsWith("text/html")) return text && notify(text);
    if (!into) return view(text);
    const focused = into.contains(document.activeElement);
    into.innerHTML = text;
    if (focused) into.focus({ preventScroll: true });
  };
  working(into ?? form, send, form.querySelector(".problem"));
});

on("click", 'a[href^="/"][download]', (link, event) => {
  event.preventDefault();
  working(link, async (signal) => download(await ask(link.href, { signal })));
});

on("click", "[data-show]", (button) => {
  let dialog = document.getElementById(button.dataset.show);
  if (dialog instanceof HTMLTemplateElement) {
    dialog = document.body.appendChild(dialog.content.firstElementChild.cloneNode(true));
    dialog.addEventListener("close", () => dialog.remove());
  }
  dialog.showModal();
});

on("click", "[data-close]", (button) => button.closest("dialog").close());
viewer.addEventListener("close", () => viewer.open || viewer.replaceChildren());

on("click", "[data-open]", (opener, event) => {
  event.preventDefault();
  const reason = opener.closest("form")?.elements.reason.value ?? "";
  const body = new URLSearchParams({ id: opener.dataset.open, reason });
  const open = async (signal) => view(await (await ask("/sighting", { method: "post", body, signal })).text());
  working(document.body, open, opener.closest("dialog")?.querySelector(".problem"));
});
