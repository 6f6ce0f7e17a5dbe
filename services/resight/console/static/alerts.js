// One stream for the tab. Each event is the whole list; this browser remembers which alerts were opened.
import { ask, on } from "./server.js";

const RETRY_MILLISECONDS = 3000;

let list, interrupted, stream, retry;

const opened = () => JSON.parse(localStorage.getItem("opened alerts") ?? "[]");

function count() {
  const known = new Set(opened());
  const unseen = [...list.querySelectorAll("[data-alert]")].filter((alert) =>
    alert.classList.toggle("new", !known.has(alert.dataset.alert)),
  ).length;
  document.getElementById("unseen").textContent = unseen ? `${unseen} new` : "";
  document.title = document.title.replace(/^(\(\d+\) )?/, unseen ? `(${unseen}) ` : "");
}

/** `EventSource` cannot send the key, nor tell a refusal from an outage. */
async function read(signal) {
  const reader = (await ask("/alerts", { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const events = (rest + piece.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      if (event.startsWith("event: revoked")) location.assign("/sign-in");
      if (!event.startsWith("data: ")) continue;
      interrupted.hidden = true;
      list.ariaBusy = null;
      list.innerHTML = JSON.parse(event.slice("data: ".length));
      count();
    }
  }
}

export function followAlerts() {
  list = document.getElementById("alert-list");
  interrupted = document.getElementById("deaf");
  if (!list) return;
  stream?.abort();
  clearTimeout(retry);
  stream = new AbortController();
  const { signal } = stream;
  const tryAgain = () => {
    if (signal.aborted) return;
    interrupted.hidden = false;
    retry = setTimeout(followAlerts, RETRY_MILLISECONDS);
  };
  read(signal).then(tryAgain, tryAgain);
}

function remember(alerts) {
  const ids = new Set([...alerts.map((alert) => alert.dataset.alert), ...opened()]);
  localStorage.setItem("opened alerts", JSON.stringify([...ids].slice(0, 1000)));
  count();
}

on("click", "[data-alert]", (alert) => remember([alert]));
on("click", "#all-seen", () => remember([...list.querySelectorAll("[data-alert]")]));
document.addEventListener("page", () => list && count());
