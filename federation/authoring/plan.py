"""What applying a draft would do: each workload that it touches, reconciled without it and then with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set

from federation.api.binding import Binding, BindingSnapshot, DependencyReference
from federation.api.errors import Invalid
from federation.api.objects import Kind, Obj, Ref, labels_of
from federation.api.override import Override
from federation.api.policy import Policy
from federation.api.resources import CLUSTER, CUSTOMIZATION
from federation.authoring.draft import MODELS, Draft
from federation.authoring.findings import records
from federation.authoring.outcome import describe, needs_of
from federation.authoring.rehearsal import Rehearsal, Turn
from federation.authoring.review import Review
from federation.authoring.snapshot import Snapshot
from federation.policy.match import specificity


def make_plan(draft: Draft, hub: Snapshot, admitted: Mapping[Ref, Obj] | None = None, live: bool = False) -> Obj:
    """`admitted` has those of the draft's objects that the API server has shown as it would store them."""
    source = "file" if not live else "members" if hub.members else "status"
    workloads = [] if draft.faulty else _rehearse(draft, hub, admitted or {}, live)
    return {"source": source, "notes": hub.notes, "findings": records(draft.findings), "workloads": workloads}


def reach(draft: Draft, hub: Snapshot) -> tuple[list[Policy | Override], Callable[[Ref], bool]]:
    """The draft's policies in their old and new versions, and a test for the workloads that it stirs otherwise."""
    drafted = (MODELS[ref.kind].parse(entry.obj) for ref, entry in draft.entries.items() if ref.kind in MODELS)
    policies = [each for each in drafted if isinstance(each, Policy | Override)]
    policies += (hub.selectors[ref] for ref in draft.entries if ref in hub.selectors)
    fleet = any(ref.kind == CLUSTER.kind for ref in draft.entries)
    scripts = (entry.obj for ref, entry in draft.entries.items() if ref.kind == CUSTOMIZATION.kind)
    kinds = {Kind.of(obj["spec"]["target"]) for obj in scripts}
    sweeping = {policy.metadata.namespace for policy in policies if not policy.spec.resource_selectors}
    return policies, lambda ref: fleet or ref.kind in kinds or not sweeping.isdisjoint(("", ref.namespace))


def _rehearse(draft: Draft, hub: Snapshot, admitted: Mapping[Ref, Obj], live: bool) -> list[Obj]:
    existing, touched = hub.workloads(), _touched(draft, hub)
    rehearsal = Rehearsal(hub)
    # Workloads from files that have no bindings are placed first: they take room, and can then be moved.
    unplaced = set() if live else existing.keys() - hub.bindings.keys()
    before = {
        ref: rehearsal.reconcile(ref, schedule=ref in unplaced) for ref in existing if ref in touched or ref in unplaced
    }
    for ref, users in _users(hub, before, before.keys()).items():
        before[ref].copies = rehearsal.reconcile(ref, users, schedule=False).copies
    first_claims = _apply(draft, hub, admitted)
    draft.findings += Review(draft, hub, complete=live).findings()
    if draft.faulty:
        return []
    rehearsal.follow_fleet()
    after = {ref: rehearsal.reconcile(ref) for ref in touched}
    for ref, users in _users(hub, before | after, after.keys()).items():
        after[ref].copies = rehearsal.reconcile(ref, users, schedule=False).copies
    for ref, early in first_claims.items():
        if (policy := after[ref].policy) and str(policy) != str(early) and policy.spec.preemption != "Always":
            hub.notes.append(f"apply {policy} before {ref}, or {early} may claim it first")
    return [describe(hub, before.get(ref), turn, ref in draft.entries) for ref, turn in after.items()]


def _touched(draft: Draft, hub: Snapshot) -> dict[Ref, None]:
    """The hub's workloads that the draft can affect, oldest first, and then its own."""
    policies, stirs = reach(draft, hub)
    selectors = defaultdict(list)
    for policy in policies:
        for each in policy.spec.resource_selectors:
            selectors[each.name].append((each, policy.metadata.namespace))
    existing = [
        ref
        for ref, workload in hub.workloads().items()
        if ref not in draft.entries
        and not hub.why_reserved(workload)
        and (
            any(specificity(each, workload, namespace) for each, namespace in selectors[""] + selectors[ref.name])
            or (stirs(ref) and (ref in hub.bindings or hub.policies.matching(workload)))
        )
    ]
    existing.sort(key=lambda ref: (str(hub.objects[ref]["metadata"].get("creationTimestamp")), ref))
    return dict.fromkeys([*existing, *(ref for ref in draft.entries if ref.kind not in MODELS)])


def _apply(draft: Draft, hub: Snapshot, admitted: Mapping[Ref, Obj]) -> dict[Ref, Policy]:
    """Returns, for each new workload, the policy that selects it at the moment of its creation."""
    first_claims = {}
    for ref, entry in draft.entries.items():
        if ref.kind not in MODELS and ref not in hub.objects and (policy := hub.policies.choose(entry.obj)):
            first_claims[ref] = policy
        try:
            hub.apply(admitted.get(ref) or hub.merged(entry.obj))
        except Invalid as error:
            draft.findings.append(entry.finding(error.field, f"once merged with the hub's version: {error.cause}"))
    return first_claims


def _users(hub: Snapshot, turns: Mapping[Ref, Turn], wanted: Set[Ref]) -> dict[Ref, list[BindingSnapshot]]:
    """For each of the wanted objects that propagateDeps sends along, the workloads that need it."""

    def resolve(need: DependencyReference) -> Iterable[Ref]:
        if need.label_selector is None:
            return [need.ref] if need.ref in wanted else []
        alike = (ref for ref in wanted if ref._replace(name="") == need.ref)
        return [ref for ref in alike if need.label_selector.matches(labels_of(hub.objects[ref]))]

    others = (
        Binding.parse(obj) for ref, obj in hub.bindings.items() if "dependencies" in obj["spec"] and ref not in turns
    )
    uses = [(binding, binding.spec.dependencies) for binding in others]
    uses += ((turn.subject.binding, needs_of(turn)) for turn in turns.values())
    users = defaultdict(list)
    for binding, needs in uses:
        for ref in (
            ref for need in needs if binding.metadata.namespace in ("", need.namespace) for ref in resolve(need)
        ):
            users[ref].append(BindingSnapshot(name=binding.name, clusters=binding.spec.clusters))
    return users
