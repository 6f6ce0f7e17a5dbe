// Changes pages without a reload, so that a search, an upload and the stream of alerts all go on.
import { UNREACHABLE, fetchPage, on, working } from "./server.js";

const REFRESH_MILLISECONDS = 5000;

let search = null; // its page, while another is shown

/** Footage may have come while the search waited. */
function refresh(kept, fresh) {
  const listed = new Set([...kept.querySelectorAll("[name=camera]")].map((box) => box.value));
  const cameras = kept.querySelector(".choices");
  const added = [...fresh.querySelectorAll("[name=camera]")].filter((box) => !listed.has(box.value));
  if (cameras.querySelector(":checked")) cameras.append(...added.map((box) => box.parentElement));
  else cameras.replaceWith(fresh.querySelector(".choices"));
  kept.querySelector("#welcome").replaceWith(fresh.querySelector("#welcome"));
  kept.querySelector("aside .problem").replaceChildren();
}

export function go(to, { push = true } = {}) {
  return working(document.body, async (signal) => {
    const { page, url } = await fetchPage(to, signal);
    const old = document.querySelector("main");
    if (old.querySelector("#search")) search = old;
    let main = page.querySelector("main");
    if (main.querySelector("#search") && search?.querySelector("#subjects *, #results *")) {
      refresh(search, main);
      main = search;
    }
    if (main !== old) old.replaceWith(main);
    if (page.querySelector("nav")) document.querySelector("nav").replaceWith(page.querySelector("nav"));
    document.title = page.title;
    if (push) history.pushState(null, "", url), scrollTo(0, 0);
    main.focus({ preventScroll: true });
    document.dispatchEvent(new Event("page"));
  });
}

/** Takes erased sightings off the screen. With no ids, any of them may be gone. */
export function forget(ids) {
  for (const root of [document, search]) {
    const selector = ids.map((id) => `[data-sighting="${CSS.escape(id)}"]`).join() || "[data-sighting]";
    const shown = root?.querySelectorAll(selector) ?? [];
    if (shown.length) root.querySelector("#results")?.replaceChildren();
    shown.forEach((each) => each.remove());
  }
}

on("click", 'a[href^="/"]:not([download])', (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || !document.querySelector("nav")) return;
  event.preventDefault();
  go(link.href);
});

on("submit", 'form[method="get"]', (form, event) => {
  event.preventDefault();
  go(`${form.action}?${new URLSearchParams(new FormData(form))}`);
});

addEventListener("popstate", () => document.querySelector("nav") && go(location.href, { push: false }));

setInterval(async () => {
  const live = document.querySelector("[data-live]");
  if (!live || document.hidden) return;
  const fresh = await fetchPage(location.href).catch((error) => error);
  if (live.querySelector(":focus-visible, dialog[open]")) return; // the keyboard would lose its place
  const warning = Object.assign(document.createElement("p"), { className: "warning", textContent: UNREACHABLE });
  live.replaceChildren(...(fresh.page?.querySelector("[data-live]")?.childNodes ?? [warning]));
}, REFRESH_MILLISECONDS);
