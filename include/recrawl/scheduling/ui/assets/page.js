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
  if (!document.querySelector("main[data-refresh]") || document.hidden) return;
  const answer = await fetch(location.href).then((response) => response.text(), () => "");
  const fresh = new DOMParser().parseFromString(answer, "text/html").querySelector("main");
  const main = document.querySelector("main");
  if (!fresh) {
    main.classList.add("offline");
  } else if (getSelection().isCollapsed) {
    replaceKeepingPlace(main, fresh);
    filterSources();
  }
}

function replaceKeepingPlace(main, fresh) {
  fresh.dataset.refresh = "";
  for (const open of main.querySelectorAll("details[open]")) {
    fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
  }
  const input = main.querySelector("input");
  const typing = input === document.activeElement && document.hasFocus();
  const scrolled = main.querySelector(".runs")?.scrollTop;
  main.replaceWith(fresh);
  if (input) fresh.querySelector("input")?.replaceWith(input);
  if (typing) input.focus({ preventScroll: true });
  fresh.querySelector(".runs")?.scrollTo(0, scrolled);
}

setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
