"""The hub's own steps and scheduler, run over a snapshot. Nothing leaves memory."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from federation.api.binding import Binding, BindingSnapshot, Target, binding_names
from federation.api.cluster import READY, Cluster
from federation.api.components import Component
from federation.api.errors import FederationError, Invalid
from federation.api.model import find_condition
from federation.api.objects import Obj, Ref, dig
from federation.api.policy import Policy
from federation.api.quantity import add_amounts, parse_amounts
from federation.authoring.findings import MISSHAPEN
from federation.authoring.snapshot import Snapshot
from federation.hub.steps import claims, runs
from federation.hub.steps.advance import decide
from federation.hub.steps.copies import shaped
from federation.hub.steps.scheduling import Scheduling
from federation.hub.steps.subject import Subject, View
from federation.placement.observed import NodeFacts, pod_limits
from federation.placement.request import Decision, Request
from federation.placement.restore import is_waiting, request_of
from federation.placement.scheduler import Scheduler
from federation.placement.size import size_of
from federation.policy.match import PolicyKey
from federation.policy.override import Overridden, apply_overrides

_POOL = "all nodes"


@dataclass
class Copy:
    """What one member gets."""

    target: Target
    share: Obj = field(default_factory=dict)
    """The workload cut to the member's share."""
    overridden: Overridden = field(default_factory=lambda: Overridden({}))
    error: str = ""


@dataclass
class Turn:
    """What one reconcile made of a workload."""

    subject: Subject
    policy: Policy | None
    claimed_by: PolicyKey | None
    """The policy that had the workload until now."""
    passed_over: dict[str, str]
    copies: dict[str, Copy]


class _Scheduler(Scheduler):
    def __init__(self) -> None:
        super().__init__(wake=lambda _: None)
        self.decisions: dict[Ref, Decision] = {}
        self.pooled: list[str] = []
        """The members of which only totals are known. Any of their nodes is taken to suit any pod."""

    def place(self, request: Request) -> Decision:
        def anywhere(member: str) -> Sequence[Component]:
            return [replace(each, node_selector={}, node_affinity=[]) for each in request.components_in(member)]

        eased = {name: pods for name in self.pooled if (pods := anywhere(name)) != list(request.components_in(name))}
        decision = super().place(replace(request, overridden={**request.overridden, **eased}))
        self.decisions[request.ref] = decision
        return decision

    def replay(self, binding: Binding) -> None:
        """Equally good members take turns, so the order of earlier decisions bears on the next."""
        self.restore(binding)
        self._fleet.take_turns(replace(request_of(binding), current=()), binding.spec.clusters, {})


class Rehearsal:
    def __init__(self, hub: Snapshot) -> None:
        self._hub, self._scheduler, self._now = hub, _Scheduler(), time.time()
        self._turns: dict[Ref, Binding] = {}
        self._seen: set[str] = set()
        self.follow_fleet()
        unfinished = (obj for obj in hub.bindings.values() if not dig(obj, "status", "run", "finishedAt"))
        bindings = sorted(map(Binding.parse, unfinished), key=lambda each: each.status.last_scheduled_time or "")
        for binding in bindings:
            if not is_waiting(binding):
                self._scheduler.replay(binding)
        for name in self._scheduler.pooled:
            self._count_the_rest(hub.clusters[name])
        for binding in filter(is_waiting, bindings):
            self._scheduler.restore(binding)

    def follow_fleet(self) -> None:
        """Tell the scheduler of the snapshot's members and quotas, as they now are."""
        hub, scheduler = self._hub, self._scheduler
        for name, cluster in hub.clusters.items():
            if name not in self._seen:
                self._seen.add(name)
                self._measure(cluster)
            leaving = "is leaving the fleet" if cluster.metadata.deletion_timestamp else ""
            scheduler.set_member(cluster, leaving or _trouble(cluster), partial(_serves, cluster))
        for ref, quota in hub.quotas.items():
            scheduler.set_cap(*ref.key, pod_limits(quota.spec.overall))

    def reconcile(self, ref: Ref, users: Sequence[BindingSnapshot] = (), schedule: bool = True) -> Turn:
        """What the members have done is not looked at again: the binding's record of it stands."""
        try:
            return self._reconcile(ref, users, schedule)
        except (Invalid, *MISSHAPEN) as error:
            raise FederationError(f"{ref} does not have the form of a {ref.kind.name}: {error!r}") from None

    def _reconcile(self, ref: Ref, users: Sequence[BindingSnapshot], schedule: bool) -> Turn:
        hub, workload = self._hub, self._hub.objects[ref]
        binding, interpreter = self._binding(ref, workload), hub.interpreters[ref.kind]
        reserved, claimed_by = hub.why_reserved(workload), claims.claimant(binding)
        policy = None if reserved else hub.policies.choose(workload, claimed_by)
        views = {name: _view(cluster, binding, workload) for name, cluster in hub.clusters.items()}

        def view(member: str) -> View:
            return views.get(member) or View(trouble=f"{member} is not in the fleet")

        subject = Subject(ref, workload, interpreter, hub.read(workload), binding, view, self._now)
        claims.attach(binding, workload, "")
        claims.follow_policy(subject, policy, hub.overrides, hub.priority)
        if users and not reserved:
            binding.spec.required_by = list(users)
        if stays := reserved or hub.why_local(workload):
            claims.keep_on_hub(subject, stays)

        runs.open_record(subject)
        if schedule:
            decide(Scheduling(subject, self._scheduler, hub.clusters, True, lambda _: ""))
        self._turns[ref] = binding

        decision = self._scheduler.decisions.pop(ref, None)
        copies = {target.name: self._copy(subject, target) for target in subject.targets}
        return Turn(subject, policy, claimed_by, dict(decision.passed_over) if decision else {}, copies)

    def _binding(self, ref: Ref, workload: Obj) -> Binding:
        if ref in self._turns:
            return Binding.parse(self._turns[ref].dump())
        if stored := self._hub.bindings.get(ref):
            return Binding.parse(stored)
        return claims.new_binding(workload, binding_names(ref, "")[0], "")

    def _copy(self, subject: Subject, target: Target) -> Copy:
        copy = Copy(target)
        if cluster := self._hub.clusters.get(target.name):
            try:
                copy.share = shaped(subject, target)
                copy.overridden = apply_overrides(copy.share, subject.overrides, cluster, subject.interpreter)
            except FederationError as error:
                copy.error = str(error)
        return copy

    def _measure(self, cluster: Cluster) -> None:
        name, summary = cluster.name, cluster.status.resource_summary
        if name in self._hub.members or summary is None:
            self._scheduler.load(name, self._hub.members.get(name), self._hub.interpreters)
            return
        self._scheduler.pooled.append(name)
        allocatable = parse_amounts({"pods": "1M"} | summary.allocatable)
        self._scheduler.observe(name).set_node(_POOL, NodeFacts(allocatable, {}, []))

    def _count_the_rest(self, cluster: Cluster) -> None:
        """A member's totals include the workloads that the bindings have claimed room for already."""
        if summary := cluster.status.resource_summary:
            ledger = self._scheduler.ledger(cluster.name)
            taken = add_amounts(map(parse_amounts, (summary.allocated, summary.allocating, summary.reserved)))
            claimed = ledger.totals().reserved
            rest = {each: amount - claimed.get(each, 0) for each, amount in taken.items()}
            ledger.nodes.run(_POOL, size_of(Component("", 1, {each: n for each, n in rest.items() if n > 0})), 1)
            self._scheduler.changed(cluster.name)


def _trouble(cluster: Cluster) -> str:
    """A Cluster that was written by hand has no conditions, and counts as Ready."""
    return "is not Ready" if find_condition(cluster.status.conditions, READY) and not cluster.ready else ""


def _serves(cluster: Cluster, api_version: str, kind: str) -> str:
    served = cluster.status.api_enablements
    kinds = (resource.kind for each in served if each.group_version == api_version for resource in each.resources)
    return "" if not served or kind in kinds else f"does not serve {api_version} {kind}"


def _view(cluster: Cluster, binding: Binding, workload: Obj) -> View:
    """The workload stands in for its copy, of which scheduling asks only whether it is there and suspended."""
    placed = any(target.name == cluster.name for target in binding.spec.clusters)
    trouble = _trouble(cluster) and f"{cluster.name} is not Ready"
    return View(cluster, not trouble, trouble, copy=workload if placed else None, settled=True)
