// The server makes all the markup. These scripts only fetch it, and follow the pointer.
import "./forms.js";
import "./search.js";
import "./upload.js";
import "./masks.js";
import "./alerts.js";
import { go } from "./pages.js";

const zone = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
if (!document.cookie.split("; ").includes(zone)) {
  document.cookie = `${zone}; path=/; samesite=strict`;
  if (document.querySelector("nav")) go(location.href, { push: false, fresh: true });
}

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
