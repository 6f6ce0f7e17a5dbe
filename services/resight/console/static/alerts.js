// One stream for the tab. Each event is the whole list; this browser remembers which alerts were opened.
import { on } from "./server.js";

const RETRY_MILLISECONDS = 3000;

const list = document.getElementById("alert-list");
const interrupted = document.getElementById("deaf");
let stream, retry;

const opened = () => JSON.parse(localStorage.getItem("opened alerts") ?? "[]");

function count() {
  const known = new Set(opened());
  const unseen = [...list.querySelectorAll("[data-alert]")].filter((alert) =>
    alert.classList.toggle("new", !known.has(alert.dataset.alert)),
  ).length;
  document.getElementById("unseen").textContent = unseen ? `${unseen} new` : "";
  document.title = document.title.replace(/^(\(\d+\) )?/, unseen ? `(${unseen}) ` : "");
}

export function followAlerts() {
  if (!list) return;
  stream?.close();
  clearTimeout(retry);
  stream = new EventSource("/alerts");
  stream.onmessage = ({ data }) => {
    interrupted.hidden = true;
    list.ariaBusy = null;
    list.innerHTML = JSON.parse(data);
    count();
  };
  stream.onerror = () => {
    stream.close(); // by itself, it would give up after an answer with an error
    interrupted.hidden = false;
    retry = setTimeout(followAlerts, RETRY_MILLISECONDS);
  };
  stream.addEventListener("revoked", () => location.assign("/sign-in"));
}

function remember(alerts) {
  const ids = new Set([...alerts.map((alert) => alert.dataset.alert), ...opened()]);
  localStorage.setItem("opened alerts", JSON.stringify([...ids].slice(0, 1000)));
  count();
}

on("click", "[data-alert]", (alert) => remember([alert]));
on("click", "#all-seen", () => remember([...list.querySelectorAll("[data-alert]")]));
document.addEventListener("page", () => list && count());
followAlerts();
