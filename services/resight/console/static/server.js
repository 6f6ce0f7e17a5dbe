// Requests, and how their progress and failures are shown.

export const UNREACHABLE = "The server cannot be reached. Check the connection, and try again.";

/** The header that opens the sign-in cookie; see sealing.py. */
export function keyed() {
  if (!localStorage.getItem("key")) localStorage.setItem("key", crypto.getRandomValues(new Uint32Array(8)).join("-"));
  return { "resight-key": localStorage.getItem("key") };
}

export async function fetchPage(url, signal) {
  const response = await fetch(url, { signal, headers: { accept: "text/html", ...keyed() } }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("sign-in")) location.replace("/sign-in");
  if (!page.querySelector("main")) throw new Error(page.body.textContent);
  return { page, url: response.url };
}

/** Rejects with a message that is fit to show. */
export async function ask(url, options) {
  const response = await fetch(url, { ...options, headers: keyed() }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (response.status === 401 && !document.getElementById("sign-in")) location.assign("/sign-in");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export function checkSize(input) {
  const limit = Number(input.dataset.maxBytes);
  if (input.files[0]?.size > limit) throw new Error(`The file is too large; the limit is ${limit / 2 ** 20} MiB.`);
}

export function notify(text, { failed = false, stay = false } = {}) {
  const note = document.createElement("div");
  note.className = failed ? "note failed" : "note";
  note.append(Object.assign(document.createElement("p"), { textContent: text }));
  document.getElementById("tray").append(note);
  if (!stay) setTimeout(() => note.remove(), 8000);
  return note;
}

const running = new WeakMap();

/** Marks the element as busy during the work, which replaces any earlier work of that element's. */
export async function working(element, work, problem) {
  running.get(element)?.abort();
  const own = new AbortController();
  running.set(element, own);
  element.ariaBusy = "true";
  problem?.replaceChildren();
  try {
    await work(own.signal);
  } catch (error) {
    if (own.signal.aborted) return;
    if (problem) problem.replaceChildren(error.message), problem.scrollIntoView({ block: "nearest" });
    else notify(error.message, { failed: true });
  } finally {
    if (running.get(element) === own) element.ariaBusy = null;
  }
}

export function empty(element) {
  running.get(element)?.abort();
  element.replaceChildren();
}

/** Listens on the whole document, as pages come and go. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}
