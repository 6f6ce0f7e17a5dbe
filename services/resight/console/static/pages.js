// Changes pages without a reload, so that a search, an upload and the stream of alerts all go on.
import { UNREACHABLE, on, working } from "./server.js";

const REFRESH_MILLISECONDS = 5000;

let search = null; // its page, while another is shown

async function fetchPage(url, signal) {
  const response = await fetch(url, { signal, headers: { accept: "text/html" } }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("sign-in")) location.assign("/sign-in");
  if (!page.querySelector("main")) throw new Error(page.body.textContent);
  return { page, url: response.url };
}

export function go(to, { push = true, fresh = false } = {}) {
  return working(document.body, async (signal) => {
    const { page, url } = await fetchPage(to, signal);
    const old = document.querySelector("main");
    if (old.querySelector("#search") && !fresh) search = old;
    let main = page.querySelector("main");
    if (main.querySelector("#search") && search?.querySelector("#subjects *, #results *")) {
      const cameras = search.querySelector(".choices");
      if (!cameras.querySelector(":checked")) cameras.replaceWith(main.querySelector(".choices"));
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
