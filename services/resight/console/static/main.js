// The server makes all the markup. These scripts only fetch it, and follow the pointer.
import "./forms.js";
import "./search.js";
import "./upload.js";
import "./masks.js";
import { followAlerts } from "./alerts.js";
import { fetchPage } from "./server.js";

document.cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; samesite=strict`;

// Only a script can send the key to the sign-in cookie, so an address that is opened comes without its page.
const opening = document.getElementById("opening");
if (opening) {
  try {
    const { page, url } = await fetchPage(location.href);
    document.querySelector("main").replaceWith(page.querySelector("main"));
    document.body.prepend(...page.querySelectorAll("body > header, #deaf, #alerts"));
    document.title = page.title;
    history.replaceState(null, "", url);
  } catch (error) {
    opening.textContent = error.message;
  }
}
followAlerts();
document.dispatchEvent(new Event("page"));

function useLink() {
  const form = document.getElementById("sign-in");
  if (!form || !location.hash) return;
  form.elements.link.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.requestSubmit();
  form.elements.link.value = "";
}
addEventListener("hashchange", useLink);
useLink();
