"""Faults and likely mistakes that show only when a draft's objects are seen together, and beside the hub's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from typing import Any

from federation.api import marks
from federation.api.binding import Binding, ReplicaRequirements
from federation.api.components import Component
from federation.api.customization import Customization
from federation.api.errors import FederationError, Invalid
from federation.api.objects import Kind, Obj, Ref, annotations_of, labels_of
from federation.api.override import Override
from federation.api.placement import ClusterAffinity, Placement
from federation.api.policy import Policy, ResourceSelector
from federation.api.resources import CUSTOMIZATION
from federation.authoring.draft import KNOWN, MODELS, Draft, Entry
from federation.authoring.findings import MISSHAPEN, Finding, hint, nearest
from federation.authoring.precedence import why_behind
from federation.authoring.snapshot import Snapshot
from federation.authoring.workloads import all_faults
from federation.hub.steps.claims import claimant
from federation.hub.steps.reading import dependencies_of, template_of
from federation.interpret.interpreter import Lifecycle
from federation.interpret.lua.runner import Runner
from federation.interpret.lua.scripts import scripts_of
from federation.placement.size import size_of
from federation.policy.match import Match

_MARKS = [value for name, value in vars(marks).items() if name.isupper() and str(value).startswith(f"{marks.DOMAIN}/")]
_MOST_HINTS = 50
"""How many selectors that select nothing are told what they may mean. Each such search reads every workload."""


class Review:
    """`hub` has had the draft applied. Unless it is `complete`, it may lack workloads and other objects."""

    def __init__(self, draft: Draft, hub: Snapshot, complete: bool = False) -> None:
        self._draft, self._hub, self._complete = draft, hub, complete
        self._workloads = hub.workloads()
        self._kinds = {*KNOWN, *hub.interpreters.kinds()}
        self._hints = count()
        self._selected: defaultdict[str, list[tuple[Ref, list[Match]]]] = defaultdict(list)
        """By policy, each workload that it selects, and all the PropagationPolicies that select that one."""
        for ref, workload in self._workloads.items():
            matches = hub.policies.matching(workload)
            for policy in (*(match.policy for match in matches), *hub.overrides.selecting(workload)):
                self._selected[str(policy)].append((ref, matches))

    def findings(self) -> Iterator[Finding]:
        for entry, fields in self._draft.rejected:
            yield from (entry.finding(*fault) for fault in all_faults(entry.obj, self._first_fault, fields))
        for ref, entry in self._draft.entries.items():
            if policy := self._hub.selectors.get(ref):
                warnings = [*self._selection(policy), *self._member_names(entry.obj["spec"], "spec")]
                warnings += self._terms(policy) if isinstance(policy, Policy) else ()
                yield from (entry.finding(field, message, "warning") for field, message in warnings)
            elif ref.kind == CUSTOMIZATION.kind:
                yield from _broken_scripts(entry)
            elif ref in self._hub.quotas and (over := self._hub.quotas[ref].spec.overassigned()):
                yield entry.finding("spec.staticAssignments", f"they add up to more {', '.join(over)} than overall")
            elif ref.kind not in MODELS:
                yield from self._workload(ref, entry)

    def _workload(self, ref: Ref, entry: Entry) -> Iterator[Finding]:
        workload = self._workloads[ref]
        yield from (entry.finding(*fault) for fault in all_faults(workload, self._first_fault))
        if misspelt := self._misspelt_kind(workload["apiVersion"], ref.kind):
            yield entry.finding(*misspelt, "warning")
        for key in annotations_of(entry.obj):
            if key not in _MARKS and (meant := hint(key, (marks.SPLIT, marks.ALLOW_OVERLAP), 0.9)):
                yield entry.finding(f"metadata.annotations.{key}", f"the hub does not read this{meant}", "warning")
        if (reserved := self._hub.why_reserved(workload)) and self._hub.policies.matching(workload):
            yield entry.finding("metadata", f"it stays on the hub whatever selects it: {reserved}", "warning")

    def _first_fault(self, workload: Obj) -> str:
        try:
            interpreter = self._hub.interpreters[Kind.of(workload)]
            reading = self._hub.read(workload)
            if not reading.error:
                for component in reading.components:
                    _check_seating(component)
                dependencies_of(workload, interpreter)
                template_of(workload, interpreter)
        except FederationError as failure:
            return str(failure)
        except MISSHAPEN as failure:
            return f"it does not have the form of a {workload['kind']}: {failure!r}"
        return reading.error

    def _misspelt_kind(self, api_version: str, kind: Kind) -> tuple[str, str] | None:
        if kind in self._kinds:
            return None
        if name := nearest(kind.name, (each.name for each in self._kinds if each.group == kind.group), 0.85):
            return "kind", f"{kind.name} is not a known kind of {api_version}; did you mean {name}?"
        groups = [each.group for each in self._kinds if each.name == kind.name]
        if group := nearest(kind.group, groups, 0.8) if kind.group else next(iter(sorted(groups)), ""):
            return "apiVersion", f"{kind.name} is not a known kind of {api_version}; did you mean the group {group}?"
        return None

    def _selection(self, policy: Policy | Override) -> Iterator[tuple[str, str]]:
        selectors, selected = policy.spec.resource_selectors, self._selected[str(policy)]
        for index, selector in enumerate(selectors):
            field = f"spec.resourceSelectors[{index}]"
            if misspelt := self._misspelt_kind(selector.api_version, selector.selects):
                yield f"{field}.{misspelt[0]}", misspelt[1]
            if selector.name and selector.label_selector:
                yield f"{field}.labelSelector", "it is not consulted, because the selector has a name"
        # A workload with a fault of its own is missing here, and may be the very one that is meant.
        if not selected and (self._complete or self._workloads) and not self._draft.faulty:
            misses = (self._near_miss(policy, each) for each in selectors if next(self._hints) < _MOST_HINTS)
            where = "on the hub or in these files" if self._complete else "in these files"
            yield "spec.resourceSelectors", f"the policy selects nothing {where}{next(filter(None, misses), '')}"
        if isinstance(policy, Policy):
            contests = [matches for _, matches in selected] or [self._contest(policy, each) for each in selectors]
            behind = all(matches and matches[0].policy is not policy for matches in contests)
            if behind and not any(self._has_claimed(policy, ref) for ref, _ in selected):
                winner, own = contests[0][0], next(match for match in contests[0] if match.policy is policy)
                cause = f"{winner.policy} comes first, since this one {why_behind(own, winner)}"
                yield "spec.resourceSelectors", f"the policy is shadowed wherever it applies: {cause}"

    def _has_claimed(self, policy: Policy, ref: Ref) -> bool:
        stored = self._hub.bindings.get(ref)
        return stored is not None and claimant(Binding.parse(stored)) == (policy.metadata.namespace, policy.name)

    def _contest(self, policy: Policy, selector: ResourceSelector) -> list[Match]:
        """The policies that select the plainest workload that a selector does."""
        labels = selector.label_selector
        if labels and labels.match_expressions:
            return []
        metadata: Obj = {"namespace": policy.metadata.namespace or selector.namespace, "name": selector.name or "*"}
        metadata["labels"] = labels.match_labels if labels else {}
        matches = self._hub.policies.matching(
            {"apiVersion": selector.api_version, "kind": selector.kind, "metadata": metadata}
        )
        return matches if any(match.policy is policy for match in matches) else []

    def _near_miss(self, policy: Policy | Override, selector: ResourceSelector) -> str:
        kind, namespace = selector.selects, policy.metadata.namespace or selector.namespace
        same_kind = [ref for ref in self._workloads if ref.kind == kind]
        here = [ref for ref in same_kind if namespace in ("", ref.namespace)]
        elsewhere = [ref for ref in same_kind if ref.name == selector.name or not (selector.name or here)]
        if elsewhere:
            return f"; {elsewhere[0]} is not in the namespace {namespace}"
        if selector.name:
            return hint(selector.name, (ref.name for ref in here))
        pairs = {f"{key}={value}" for ref in here for key, value in labels_of(self._workloads[ref]).items()}
        wanted = selector.label_selector.match_labels.items() if selector.label_selector else ()
        return next((hint(pair, pairs) for pair in map("=".join, wanted) if pair not in pairs), "")

    def _terms(self, policy: Policy) -> Iterator[tuple[str, str]]:
        spec, hub = policy.spec, self._hub
        won = [ref for ref, matches in self._selected[str(policy)] if matches[0].policy is policy]
        subjects = {str(ref): ref.kind for ref in won}
        if not self._selected[str(policy)]:
            subjects = {f"a {each.kind}": each.selects for each in spec.resource_selectors}
        batch = [name for name, kind in subjects.items() if hub.interpreters[kind].lifecycle is Lifecycle.BATCH]
        if batch and self._duplicates(spec.placement):
            who = batch[0] + (f" and {len(batch) - 1} more" if batch[1:] else "")
            remedy = "set replicaScheduling.replicaSchedulingType: Divided to run it once"
            yield "spec.placement", f"{who} would run in full in several members, under Duplicated; {remedy}"
        if self._complete:
            for index, name in enumerate(spec.dependent_overrides):
                if policy.metadata.namespace and not hub.overrides.exists(policy.metadata.namespace, name):
                    known = (each.name for each in hub.selectors.values() if isinstance(each, Override))
                    yield f"spec.dependentOverrides[{index}]", f"there is no such override policy{hint(name, known)}"

    def _duplicates(self, placement: Placement) -> bool:
        if placement.divided or any(c.by == "cluster" and c.max_groups == 1 for c in placement.spread_constraints):
            return False
        only = placement.cluster_affinity or ClusterAffinity()
        terms: Sequence[ClusterAffinity] = placement.cluster_affinities or [only]
        if clusters := self._hub.clusters.values():
            return any(sum(map(term.matches, clusters)) > 1 for term in terms)
        return any(not term.cluster_names or len({*term.cluster_names} - {*term.exclude}) > 1 for term in terms)

    def _member_names(self, value: Any, field: str) -> Iterator[tuple[str, str]]:
        """The names, anywhere in a policy, that are no member's."""
        members = self._hub.clusters
        for key, item in value.items() if members and isinstance(value, dict) else ():
            for index, each in enumerate(item) if isinstance(item, list) else ():
                if key in ("clusterNames", "exclude") and each not in members:
                    yield f"{field}.{key}[{index}]", f"no member is named {each}{hint(each, members)}"
                yield from self._member_names(each, f"{field}.{key}[{index}]")
            if key != "overriders":
                yield from self._member_names(item, f"{field}.{key}")


def _check_seating(component: Component) -> None:
    """Raises unless the scheduler and a binding can take the pods' selectors, tolerations and priority class."""
    try:
        ReplicaRequirements.parse(component.requirements())
    except Invalid as error:
        raise Invalid(f"its pods' {error.field.removeprefix('nodeClaim.')}", error.cause) from None
    size_of(component)


def _broken_scripts(entry: Entry) -> Iterator[Finding]:
    with closing(Runner()) as runner:
        for operation, script in scripts_of(Customization.parse(entry.obj)):
            try:
                runner.call(script, None)
            except FederationError as error:
                yield entry.finding(f"spec.customizations.{operation.field}.luaScript", str(error))
