"use strict";
const REFRESH_MS = 30000;
const root = document.documentElement;
const framed = window.parent !== window;

// Airflow marks its theme with a class on <html>, and keeps the choice in localStorage.
function followTheme() {
  const chosen = localStorage.getItem("theme") ?? "system";
  const dark = framed
    ? parent.document.documentElement.classList.contains("dark")
    : chosen === "dark" || (chosen === "system" && matchMedia("(prefers-color-scheme: dark)").matches);
  root.classList.toggle("dark", dark);
}
root.classList.toggle("framed", framed);
followTheme();
if (framed) {
  new MutationObserver(followTheme).observe(parent.document.documentElement, { attributeFilter: ["class"] });
}

let onlyState = null;

function filterSources() {
  const input = document.getElementById("filter");
  if (!input) return;
  const wanted = input.value.trim().toLowerCase();
  const rows = [...document.querySelectorAll("[data-source]")];
  if (!rows.some((row) => row.dataset.state === onlyState)) onlyState = null;
  for (const row of rows) {
    const { source, state } = row.dataset;
    row.hidden = !source.toLowerCase().includes(wanted) || (onlyState !== null && state !== onlyState);
  }
  for (const chip of document.querySelectorAll("[data-only]")) {
    chip.ariaPressed = String(chip.dataset.only === onlyState);
  }
  document.getElementById("no-match").hidden = rows.some((row) => !row.hidden);
}
addEventListener("input", filterSources);

addEventListener("click", (event) => {
  const chip = event.target.closest("[data-only]");
  if (chip) {
    onlyState = onlyState === chip.dataset.only ? null : chip.dataset.only;
    filterSources();
  }
  // A link to one of Airflow's pages goes to its router, or Airflow would open inside this frame.
  const link = event.target.closest("a[data-airflow]");
  if (link && framed && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const state = { idx: (parent.history.state?.idx ?? 0) + 1, key: String(Date.now()) };
    parent.history.pushState(state, "", link.dataset.airflow || link.href);
    parent.dispatchEvent(new PopStateEvent("popstate", { state }));
  }
});

// A page that is left open must not go on saying that all is well.
async function refresh() {
  const main = document.querySelector("main[data-refresh]");
  const busy = () => document.activeElement?.matches("input") && document.hasFocus() || !getSelection().isCollapsed;
  if (!main || document.hidden || busy()) return;
  const answer = await fetch(location.href).then((response) => response.text(), () => "");
  const fresh = new DOMParser().parseFromString(answer, "text/html").querySelector("main");
  if (busy()) return;
  if (!fresh) {
    main.classList.add("offline");
    return;
  }
  fresh.dataset.refresh = "";
  for (const open of main.querySelectorAll("details[open]")) fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
  const typed = main.querySelector("input")?.value;
  const scrolled = main.querySelector(".runs")?.scrollTop;
  main.replaceWith(fresh);
  if (typed && fresh.querySelector("input")) fresh.querySelector("input").value = typed;
  fresh.querySelector(".runs")?.scrollTo(0, scrolled);
  filterSources();
}
setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
