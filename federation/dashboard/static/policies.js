// The policies, one policy, and the preview of a pasted one.

import { get, post, url } from "./api.js";
import { h } from "./dom.js";
import {
  badge,
  count,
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
  table,
  workloadsLink,
} from "./parts.js";
import { workloadTable } from "./workloads.js";

const SHOWN_WORKLOADS = 20;
const SHOWN_PLANS = 50;
const CHANGE_TONES = { new: "good", update: "wait", move: "warn", restart: "warn" };

const lines = (texts) => texts.map((text) => h("div", text));

export async function policies(filters) {
  const page = await get("/policies", filters);
  const columns = {
    Name: (each) => h("span.name", policyLink(each.id)),
    Namespace: (each) => each.namespace || h("span.quiet", "cluster-wide"),
    Selects: (each) => lines(each.selects),
    Placement: (each) => each.placement,
    Priority: (each) => each.priority,
    Workloads: (each) =>
      each.workloads
        ? workloadsLink({ policy: each.id }, count(each.workloads))
        : h("span.whole", sign("warn"), "none"),
  };
  return {
    title: "Policies",
    body: [
      h(
        "div.title",
        h("h1", "Policies"),
        h("span.quiet", { role: "status" }, count(page.total), page.total === 1 ? " policy" : " policies"),
      ),
      h(
        "form.filters",
        { role: "search" },
        searchBox(filters.search, "Search names and namespaces"),
        h("a.button", { href: "/preview" }, "Preview a policy"),
      ),
      h(
        "div.card.flush",
        page.items.length
          ? table(columns, page.items, { key: (each) => each.id })
          : empty(filters.search ? "No policy matches." : "The hub has no PropagationPolicy yet."),
      ),
      pager(page, "/policies", filters),
    ],
  };
}

export async function policy(_, path) {
  const found = await get(path);
  const { items, total } = await get("/workloads", { policy: found.id, limit: SHOWN_WORKLOADS });
  const edit = h("a", { href: url("/preview", { from: path.replace("/policies/", "") }) }, "Preview an edit");
  return {
    title: found.name,
    body: [
      h("p.quiet", h("a", { href: "/policies" }, "Policies"), " / ", kindAndNamespace(found)),
      h("div.title", h("h1", found.name)),
      h(
        "div.columns",
        section(
          "In words",
          facts({ Selects: lines(found.selects), Placement: found.placement, Priority: String(found.priority) }),
        ),
        section(["Manifest", edit], h("pre", { tabindex: 0 }, found.manifest)),
      ),
      section(
        ["Workloads", total > 0 && workloadsLink({ policy: found.id }, `all ${count(total)}`)],
        total ? workloadTable(items) : empty("It has claimed none."),
      ),
    ],
  };
}

const draft = { text: "", namespace: "default" };

export async function preview({ from }) {
  if (from && draft.from !== from)
    Object.assign(draft, { from, text: (await get(`/policies/${from}`)).manifest, plan: null });
  const hint = "Paste a PropagationPolicy, and any workloads that the hub does not have yet.";
  return {
    title: "Preview",
    body: [
      h("div.title", h("h1", "Preview"), h("span.quiet", "What the hub would do with a policy. Nothing is changed.")),
      h(
        "div.columns.top",
        h(
          "form.card.editor",
          { id: "preview", "data-key": `from ${draft.from}` },
          h(
            "textarea",
            {
              name: "text",
              rows: 24,
              wrap: "off",
              required: true,
              spellcheck: "false",
              placeholder: hint,
              "aria-label": "Manifests",
            },
            draft.text,
          ),
          h("label", "Default namespace ", h("input", { name: "namespace", value: draft.namespace, required: true })),
          h(
            "button.primary",
            { title: "Ctrl+Enter", "aria-busy": draft.busy && "true" },
            draft.busy ? "Planning…" : "Preview",
          ),
        ),
        h(
          "div.stack",
          { id: "plan", "aria-live": "polite" },
          draft.plan ? plan(draft.plan) : h("div.card", empty("The plan appears here.")),
        ),
      ),
    ],
  };
}

export const keepDraft = (form) => Object.assign(draft, Object.fromEntries(new FormData(form)));

export async function requestPlan(refresh) {
  if (draft.busy) return;
  draft.busy = true;
  refresh();
  const failure = (error) => ({ findings: [{ severity: "error", message: error.message }], workloads: [], notes: [] });
  draft.plan = await post("/preview", { namespace: draft.namespace }, draft.text).catch(failure);
  draft.busy = false;
  refresh();
}

function plan({ findings, workloads, notes }) {
  const finding = ({ severity, line, object, field, message }) =>
    h(
      `p.callout.${severity === "error" ? "bad" : "warn"}`,
      h("strong", severity === "error" ? "Error" : "Warning", line ? ` on line ${line}. ` : ". "),
      [object, field, message].filter(Boolean).join(": "),
    );
  const changedFirst = workloads.toSorted(
    (one, other) => (other.change in CHANGE_TONES) - (one.change in CHANGE_TONES),
  );
  const changes = Object.entries(Object.groupBy(changedFirst, (each) => each.change)).map(
    ([change, each]) => `${count(each.length)} ${change}`,
  );
  return [
    findings.map(finding),
    !findings.length && !workloads.length && h("div.card", empty("No workload is affected.")),
    workloads.length > 1 &&
      h(
        "p",
        `${plural(workloads.length, "workload")}: ${changes.join(", ")}.`,
        workloads.length > SHOWN_PLANS && ` The first ${SHOWN_PLANS} follow.`,
      ),
    changedFirst.slice(0, SHOWN_PLANS).map(planned),
    notes.map((note) => h("p.quiet", note)),
  ];
}

function planned(each) {
  const { policy } = each;
  const diff = (text) =>
    h(
      "pre",
      { tabindex: 0 },
      text.split("\n").map((line) => h(`span.${{ "+": "good", "-": "bad" }[line[0]] ?? "quiet"}`, line, "\n")),
    );
  const share = (member) => [
    member.share || "a copy",
    member.before && member.before !== member.share && h("span.quiet", ` (now ${member.before})`),
    member.error && h("p.problem", member.error),
    member.diff && [h("p.quiet", `Overridden by ${member.overrides.join(", ")}`), diff(member.diff)],
    member.edit && [h("p.quiet", "Its copy changes"), diff(member.edit)],
  ];
  return h(
    "article.card.planned",
    h(
      "div.title",
      h("h2", each.name, " ", h("span.quiet", kindAndNamespace(each))),
      badge({ state: each.change, tone: CHANGE_TONES[each.change] ?? "idle" }),
    ),
    h("p", each.summary),
    facts({
      Policy: policy && [
        `${policy.name}: ${policy.why}`,
        policy.others.map((other) => h("div.quiet", `${other.name}: ${other.why}`)),
      ],
      Needs:
        each.components.length > 0 &&
        lines(
          each.components.map(
            ({ name, replicas, requests }) =>
              `${replicas} ${name || "pods"}${pairs(requests) && `, each ${pairs(requests)}`}`,
          ),
        ),
      Waits: each.waiting,
      Leaves: each.leaves.join(", "),
      Brings: each.dependencies.join(", "),
    }),
    h(
      "dl.shares",
      each.members.map((member) => [h("dt", sign("done"), member.name), h("dd", share(member))]),
      Object.entries(each.passedOver).map(([name, why]) => [h("dt", sign("idle"), name), h("dd.quiet", why)]),
    ),
  );
}
