// Which view an address means, and keeping it current.

import { Refusal, get, url } from "./api.js";
import { h, update } from "./dom.js";
import { fleet } from "./fleet.js";
import { empty, sign } from "./parts.js";
import { keepDraft, policies, policy, preview, requestPlan } from "./policies.js";
import { workload, workloads } from "./workloads.js";

const VIEWS = { "": [fleet], workloads: [workloads, workload], policies: [policies, policy], preview: [preview] };
const PAUSE_MS = 200;
const RETRY_MS = 1000;

const element = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const filters = () => Object.fromEntries(new URLSearchParams(location.search));
const main = element("main");

let requested = 0;
let painted = 0;
let shownPath = null;
let freshAt = null;

/** Draws the present address. Resolves to why that failed, or to "". */
async function render() {
  const turn = ++requested;
  const { pathname: path, href } = location;
  const [, name, rest] = path.split("/");
  let view;
  try {
    view = await VIEWS[name][rest ? 1 : 0](filters(), path, render);
  } catch (error) {
    if (error.status === 401) view = signIn(error);
    else if (error.status < 500) view = notice("Nothing to show", error.message);
    else if (shownPath === path)
      return explain(error); // What was last known is better than nothing.
    else view = notice("Waiting for the fleet", explain(error));
  }
  if (turn < painted || href !== location.href) return "";
  painted = turn;
  if (shownPath !== path) main.replaceChildren();
  update(main, view.body);
  if (shownPath !== null && shownPath !== path) {
    main.focus();
    scrollTo(0, 0);
  }
  shownPath = path;
  document.title = `${view.title} · federation`;
  for (const link of document.querySelectorAll("header nav a"))
    link.ariaCurrent = link.pathname === `/${name}` ? "page" : null;
  return "";
}

const explain = (error) => (error instanceof Refusal ? error.message : "The dashboard's server cannot be reached.");
const notice = (title, message) => ({
  title,
  body: h("div.card", { "data-key": "notice" }, h("h1", title), empty(message)),
});

const signIn = (error) => ({
  title: "Sign in",
  body: h(
    "form.card.sign-in",
    { id: "sign-in", "data-key": "sign-in" },
    h("h1", "Sign in"),
    h(
      "p",
      "Paste a token for the hub, such as ",
      h("code", "kubectl create token NAME"),
      " prints. You will see what it may list.",
    ),
    h("input", {
      type: "password",
      name: "token",
      required: true,
      pattern: "\\s*[!-~]+\\s*",
      autocomplete: "off",
      "aria-label": "Token",
    }),
    h("button.primary", "Sign in"),
    sessionStorage.token && h("p.problem", { role: "alert" }, `Sorry, ${error.message}.`),
  ),
});

function showFreshness(stale, user) {
  if (!stale) freshAt = new Date();
  const since = freshAt ? ` It was last current at ${freshAt.toLocaleTimeString()}.` : "";
  update(
    element("stale"),
    stale && h("p", sign("warn"), h("strong", "This may be out of date. "), stale.replace(/\.?$/, "."), since),
  );
  update(
    element("pulse"),
    stale ? [sign("warn"), "Stale"] : [sign("good"), "Live"],
    user && h("span.quiet", ` · ${user}`),
  );
  element("sign-out").hidden = !sessionStorage.token;
}

/** The server answers at the first change, or after two seconds without one. A hidden tab asks for nothing. */
async function follow() {
  for (let version = null; ;) {
    if (document.hidden && version)
      await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
    try {
      const status = await get("/status", { after: version });
      version = status.version;
      const failure = await render();
      showFreshness(status.stale || failure, status.user);
      await sleep(PAUSE_MS);
    } catch (error) {
      version = null;
      if (error.status !== 401) showFreshness(explain(error));
      else ["stale", "pulse"].forEach((id) => update(element(id)));
      if (error.status === 401 || shownPath === null) await render();
      await sleep(RETRY_MS);
    }
  }
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  element("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  if (link.closest(".pager")) scrollTo(0, 0);
  render();
});

addEventListener("input", ({ target }) => {
  if (target.closest("#preview")) keepDraft(target.form);
  if (!target.closest(".filters")) return;
  history.replaceState(null, "", url(location.pathname, { ...filters(), [target.name]: target.value, offset: 0 }));
  render();
});

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "preview") requestPlan(render);
  if (event.target.id === "sign-in") {
    sessionStorage.token = event.target.token.value.trim();
    render();
  }
});

addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

addEventListener("popstate", render);
element("theme").onclick = () =>
  setTheme((localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark"));
element("sign-out").onclick = () => {
  sessionStorage.clear();
  location.reload();
};

setTheme(localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
follow();
