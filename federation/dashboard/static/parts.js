// The pieces that several views are made of.

import { url } from "./api.js";
import { h } from "./dom.js";

// Every tone has a shape as well as a colour.
const SIGNS = { bad: "✕", warn: "▲", wait: "◔", good: "●", done: "✓", idle: "○" };
const NAMED_MEMBERS = 4;
const SHOWN_MEMBERS = 24;

export const count = (number) => number.toLocaleString("en");
export const plural = (number, word) => `${count(number)} ${word}${number === 1 ? "" : "s"}`;
export const sign = (tone) => h(`span.sign.${tone}`, { "aria-hidden": "true" }, SIGNS[tone]);
export const badge = ({ state, tone }) => h(`span.badge.${tone}`, sign(tone), state);
export const empty = (...words) => h("p.empty", words);
export const pairs = (object) =>
  Object.entries(object)
    .map(([name, value]) => `${name} ${value}`)
    .join(", ");

export function age(stamp) {
  if (!stamp) return "";
  const seconds = Math.max(0, (Date.now() - Date.parse(stamp)) / 1000);
  const [unit, size] = [
    ["d", 86400],
    ["h", 3600],
    ["m", 60],
  ].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return h("time", { datetime: stamp, title: new Date(stamp).toLocaleString() }, Math.floor(seconds / size), unit);
}

const steps = (...names) => names.map((name) => encodeURIComponent(name || "-")).join("/");
export const workloadPath = (each) => `/workloads/${steps(each.type, each.namespace, each.name)}`;
export const workloadsLink = (filters, ...words) => h("a", { href: url("/workloads", filters) }, words);

export function policyLink(id) {
  const [name, namespace] = id.split("/").reverse();
  return id ? h("a", { href: `/policies/${steps(namespace, name)}` }, name) : h("span.quiet", "none");
}

export const kindAndNamespace = (each) => [each.kind, each.namespace && ` in ${each.namespace}`];

/** One chip for each member that has a copy. */
export function strip(members) {
  const named = members.length <= NAMED_MEMBERS;
  const urgentFirst = (one, other) => Object.keys(SIGNS).indexOf(one.tone) - Object.keys(SIGNS).indexOf(other.tone);
  const shown = members.length > SHOWN_MEMBERS ? members.toSorted(urgentFirst).slice(0, SHOWN_MEMBERS) : members;
  const chips = shown.map(({ name, state, tone }) => {
    const label = `${name}: ${state}`;
    return h(`span.chip.${tone}`, { title: label, role: "img", "aria-label": label }, sign(tone), named && name);
  });
  const more = members.length - shown.length;
  return h("span.strip", chips, more > 0 && `+${more}`, !members.length && h("span.quiet", "none"));
}

export const section = (title, ...body) => h("section.card", { "data-key": [title].flat()[0] }, h("h2", title), body);
export const facts = (entries) =>
  h(
    "dl",
    Object.entries(entries)
      .filter(([, value]) => value)
      .map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/** `columns` maps each title to a function that gives a row's cell. In a narrow window, rows become small cards. */
export function table(columns, rows, { key, heading = (title) => h("th", { scope: "col" }, title) } = {}) {
  const cells = (row) =>
    Object.entries(columns).map(([title, cell]) => h("td", { "data-title": title }, h("div", cell(row))));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        Object.keys(columns).map((title) => heading(title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", { "data-key": key?.(row) }, cells(row))),
    ),
  );
}

export function pager({ total, offset, limit, items }, path, filters) {
  const link = (to, text, possible) =>
    possible ? h("a.button", { href: url(path, { ...filters, offset: to }) }, text) : h("span.button.off", text);
  const last = Math.max(0, Math.ceil(total / limit) - 1) * limit;
  return (
    (total > limit || offset > 0) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.quiet", items.length ? `${count(offset + 1)} to ${count(offset + items.length)} of ${count(total)}` : ""),
      link(Math.min(last, Math.max(0, offset - limit)), "Previous", offset > 0),
      link(offset + limit, "Next", offset + limit < total),
    )
  );
}

export const searchBox = (value = "", hint) =>
  h("input", { type: "search", name: "search", value, maxlength: 200, placeholder: hint, "aria-label": hint });
