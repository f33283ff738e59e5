// The fleet at a glance.

import { get } from "./api.js";
import { h } from "./dom.js";
import {
  age,
  badge,
  count,
  empty,
  kindAndNamespace,
  plural,
  section,
  sign,
  workloadPath,
  workloadsLink,
} from "./parts.js";

const RESOURCES = { cpu: ["CPUs", 1], memory: ["Memory, GiB", 2 ** 30], gpu: ["GPUs", 1] };
const PARTS = ["used", "reserved", "free"];

export async function fleet() {
  const forbidden = (error) => (error.status === 403 ? null : Promise.reject(error));
  const [summary, clusters] = await Promise.all([get("/summary"), get("/clusters").catch(forbidden)]);
  const members = clusters?.items ?? [];
  const ready = members.filter((each) => each.state === "Ready").length;
  const lead = [
    members.length && `${ready} of ${plural(members.length, "member")} ready`,
    plural(summary.total, "workload"),
  ];
  return {
    title: "Fleet",
    body: [
      h("div.title", h("h1", "Fleet"), h("span.quiet", lead.filter(Boolean).join(" · "))),
      states(summary),
      h("div.columns", { "data-key": "lists" }, attention(summary.attention, members), queue(summary.queue)),
      h("div.title", h("h2", "Members"), members.length > 0 && legend()),
      !clusters
        ? empty("You may not list clusters.")
        : !members.length
          ? empty("No member has joined. Add one with ", h("code", "federation join"), ".")
          : h("div.members", members.toSorted((one, other) => troubled(other) - troubled(one)).map(member)),
    ],
  };
}

function states({ states, total }) {
  if (!total)
    return section(
      "Workloads by state",
      empty("Nothing is propagated yet. Apply a workload and a PropagationPolicy to the hub."),
    );
  return h(
    "section.states",
    { "aria-label": "Workloads by state", "data-key": "states" },
    states.map((each) =>
      workloadsLink({ state: each.state }, h("strong", count(each.count)), h("span", sign(each.tone), each.state)),
    ),
  );
}

const troubled = (each) => Number(each.state === "NotReady" || each.operator?.ready === false);

function attention({ items, total }, members) {
  const down = members.filter(troubled);
  const rows = [
    down.slice(0, 4).map((each) => {
      const [state, message] =
        each.state === "NotReady" ? [each.state, each.message] : ["NoOperator", each.operator.message];
      return item(
        each.name,
        workloadsLink({ member: each.name }, each.name),
        "member",
        badge({ state, tone: "bad" }),
        message,
      );
    }),
    items.map((each) => workloadItem(each, badge(each))),
  ]
    .flat()
    .slice(0, 5);
  const all = total > 0 && workloadsLink({ only: "attention" }, plural(total, "workload"));
  return section(["Needs attention", all], rows.length ? h("ul.items", rows) : empty(sign("good"), "All is well."));
}

function queue({ items, total }) {
  const rows = items
    .slice(0, 5)
    .map((each) =>
      workloadItem(each, h("span.quiet", each.priority ? `priority ${each.priority} · ` : "", age(each.created))),
    );
  const all = total > 0 && workloadsLink({ only: "queue" }, `${count(total)} waiting`);
  return section(["Queue", all], rows.length ? h("ol.items", rows) : empty("Nothing waits for room."));
}

const workloadItem = (each, aside) =>
  item(
    workloadPath(each),
    h("a", { href: workloadPath(each) }, each.name),
    kindAndNamespace(each),
    aside,
    each.message,
  );

const item = (key, link, what, aside, message) =>
  h(
    "li",
    { "data-key": key },
    h("div.name", link, " ", h("span.quiet", what)),
    aside,
    h("p.message", { title: message }, message),
  );

const legend = () =>
  h(
    "span.legend",
    PARTS.map((part) => h("span", h(`i.${part}`), part)),
  );

function member(each) {
  const place = [each.provider, each.region, each.version].filter(Boolean).join(" · ");
  const { operator, nodes } = each;
  const operatorState = operator
    ? h(
        "span",
        { title: operator.message },
        sign(operator.ready ? "good" : "bad"),
        operator.ready ? "operator ready" : "operator not ready",
      )
    : h("span.quiet", "its own operator");
  return h(
    `article.card.member${each.state === "NotReady" ? ".down" : ""}`,
    { "data-key": each.name },
    h("div.title", h("h3", each.name), badge(each)),
    h("p.quiet", place),
    each.message &&
      h("p.problem", each.message, each.lastSeen && [". The figures are from ", age(each.lastSeen), " ago."]),
    Object.entries(RESOURCES).map(([name, look]) => each.resources[name] && bar(each.resources[name], ...look)),
    each.taints.length > 0 && h("p.quiet", `Taints: ${each.taints.join(", ")}`),
    each.unmatchedCopies.length > 0 && h("p.quiet", `Copies with no workload: ${each.unmatchedCopies.join(", ")}`),
    h(
      "footer",
      workloadsLink({ member: each.name }, plural(each.workloads, "workload")),
      nodes && h("span", `${nodes.ready}/${nodes.total} nodes`),
      each.state !== "NotReady" && operatorState,
    ),
  );
}

function bar(amounts, title, unit) {
  const figure = (part) =>
    (amounts[part] / unit).toLocaleString("en", { maximumFractionDigits: amounts[part] / unit < 100 ? 1 : 0 });
  const shown = PARTS.filter((part) => amounts[part] || part !== "reserved");
  return h(
    "div.resource",
    h("span", title),
    h("span.quiet", shown.map((part) => `${figure(part)} ${part}`).join(" · ")),
    h(
      "div.bar",
      { "aria-hidden": "true" },
      PARTS.map((part) => h(`i.${part}`, { grow: (1000 * amounts[part]) / amounts.total })),
    ),
  );
}
