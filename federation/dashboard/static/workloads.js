// The table of workloads, and one workload.

import { get, url } from "./api.js";
import { h } from "./dom.js";
import {
  age,
  badge,
  empty,
  facts,
  kindAndNamespace,
  pager,
  pairs,
  plural,
  policyLink,
  searchBox,
  section,
  sign,
  strip,
  table,
  workloadPath,
  workloadsLink,
} from "./parts.js";

const CHOICES = { state: "All states", member: "All members", namespace: "All namespaces", type: "All kinds" };
const SORTS = { Name: "name", Namespace: "namespace", Kind: "kind", State: "state", Policy: "policy", Age: "-created" };
const TITLES = { queue: "Queue", attention: "Workloads that need attention" };
const EVENTS_MS = 3000;

export async function workloads(filters) {
  const page = await get("/workloads", filters);
  const title = TITLES[filters.only] ?? "Workloads";
  const filtered = Object.keys(filters).some((name) => name !== "sort" && name !== "offset");
  return {
    title,
    body: [
      h(
        "div.title",
        h("h1", title),
        h(
          "span.quiet",
          { id: "total", role: "status" },
          plural(page.total, "workload"),
          filters.policy && ` of the policy ${filters.policy}`,
        ),
      ),
      h(
        "form.filters",
        { role: "search" },
        searchBox(filters.search, "Search names, policies and messages"),
        Object.entries(CHOICES).map(([name, all]) => choice(name, all, page.choices[name], filters[name])),
        filtered && h("a.button", { href: "/workloads" }, "Clear"),
      ),
      h(
        "div.card.flush",
        page.items.length
          ? workloadTable(page.items, (title) => heading(title, filters))
          : empty(
              filtered || page.total
                ? "No workload matches."
                : "Nothing is propagated yet. Apply a workload and a PropagationPolicy to the hub.",
            ),
      ),
      pager(page, "/workloads", filters),
    ],
  };
}

function choice(name, all, values, chosen) {
  const options = [...new Set([...values, chosen].filter(Boolean))];
  const kind = (value) => value.split(".")[0];
  const label = (value) =>
    name === "type" && options.filter((each) => kind(each) === kind(value)).length === 1 ? kind(value) : value;
  return h(
    "select",
    { name, "aria-label": name === "type" ? "kind" : name },
    h("option", { value: "" }, all),
    options.map((value) => h("option", { value, selected: value === chosen }, label(value))),
  );
}

function heading(title, filters) {
  const first = SORTS[title];
  if (!first) return h("th", { scope: "col" }, title);
  const second = first.startsWith("-") ? first.slice(1) : `-${first}`;
  const now = filters.sort ?? (filters.only === "queue" ? "queue" : "state");
  const direction = { [first]: "ascending", [second]: "descending" }[now];
  const href = url("/workloads", { ...filters, offset: 0, sort: now === first ? second : first });
  return h("th", { scope: "col", "aria-sort": direction }, h("a", { href }, title));
}

export function workloadTable(items, heading) {
  const columns = {
    Name: (each) => [
      h("a.name", { href: workloadPath(each) }, each.name),
      each.message && h("p.message", { title: each.message }, each.message),
    ],
    Namespace: (each) => each.namespace,
    Kind: (each) => h("span", { title: each.type }, each.kind),
    State: badge,
    Members: (each) => strip(each.members),
    Policy: (each) => policyLink(each.policy),
    Age: (each) => age(each.created),
  };
  return h("div.workloads", table(columns, items, { key: workloadPath, heading }));
}

let events = {};

/** Events are not watched, so they are asked for now and then, and never hold up the rest of the page. */
function latestEvents(path, refresh) {
  if (events.path !== path) events = { path, asked: 0 };
  const own = events;
  if (Date.now() - own.asked > EVENTS_MS) {
    own.asked = Infinity;
    get(`${path}/events`)
      .catch((error) => ({ events: [], eventsError: error.message }))
      .then((found) => (Object.assign(own, { found, asked: Date.now() }), refresh()));
  }
  return own.found;
}

export async function workload(_, path, refresh) {
  const found = await get(path);
  const why = found.waiting || found.message;
  const components = {
    Component: (each) => each.name,
    Pods: (each) => each.replicas,
    "Each needs": (each) => pairs(each.requests),
  };
  const conditions = {
    Condition: (each) =>
      h("span.whole", sign(each.status === "True" ? "done" : "warn"), `${each.type}: ${each.status}`),
    Reason: (each) => h("span.whole", each.reason),
    Message: (each) => each.message,
    Age: (each) => age(each.lastTransitionTime),
  };
  const others = [
    found.leaving.map((each) => [each.name, `is being left (${each.reason}): ${each.message}`]),
    Object.entries(found.passedOver).filter(([name]) => !found.leaving.some((each) => each.name === name)),
  ].flat();
  return {
    title: found.name,
    body: [
      h("p.quiet", workloadsLink({}, "Workloads"), " / ", kindAndNamespace(found)),
      h("div.title.near", h("h1", found.name), badge(found)),
      why && h(`p.callout.${found.tone}`, { id: "why", "data-key": "why" }, h("strong", "Why: "), why),
      h(
        "div.columns",
        { "data-key": "about" },
        section(
          "Placement",
          facts({
            Policy: policyLink(found.policy),
            Rule: found.placement,
            "Needed by": found.neededBy.join(", "),
            Priority: found.priority,
            "API version": found.apiVersion,
            Binding: found.binding,
            Age: age(found.created),
          }),
        ),
        section("Components", found.components.length ? table(components, found.components) : empty("It has no pods.")),
      ),
      found.members.length > 0 &&
        h(
          "div.members",
          { "data-key": "copies" },
          found.members.map((each) => copy(each, found.components, found.members.length === 1)),
        ),
      others.length > 0 && section("Other members", facts(Object.fromEntries(others))),
      found.conditions.length > 0 && section("Conditions", table(conditions, found.conditions)),
      section("Events", eventTable(latestEvents(path, refresh))),
    ],
  };
}

function copy(each, components, open) {
  const share = ([name, pods]) => {
    const whole = components.find((component) => component.name === name)?.replicas ?? pods;
    return h(
      "div.resource",
      h("span", name),
      h("span.quiet", pods < whole ? `${pods} of ${whole}` : pods),
      pods < whole &&
        h("div.bar", { "aria-hidden": "true" }, h("i.used", { grow: pods }), h("i.free", { grow: whole - pods })),
    );
  };
  const status = Object.entries(each.status).map(([name, value]) => [name, String(value)]);
  return h(
    "article.card.member",
    { "data-key": each.name },
    h("div.title", h("h2", each.name), badge(each)),
    each.message && h("p.problem", each.message, each.lastSeen && [". Last seen ", age(each.lastSeen), " ago."]),
    Object.entries(each.share).map(share),
    status.length > 0 &&
      h("details.status", { open }, h("summary", "Its status there"), facts(Object.fromEntries(status))),
  );
}

function eventTable(found) {
  if (!found) return empty("Loading…");
  if (!found.events.length)
    return empty(found.eventsError ? `Events cannot be read: ${found.eventsError}` : "There are none.");
  const reason = (each) => h("span.whole", sign(each.type === "Warning" ? "warn" : "idle"), each.reason);
  return table({ Reason: reason, Message: (each) => each.message, Age: (each) => age(each.time) }, found.events);
}
