"""Keeping each Cluster's status, taints and finalizer."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from federation.api import marks
from federation.api.cluster import READY, ApiEnablement, ClusterStatus, ServedResource
from federation.api.failover import TaintPolicy
from federation.api.model import set_condition
from federation.api.objects import Ref
from federation.api.resources import CLUSTER, TAINT_POLICY, Resource
from federation.hub.bindings import Bindings
from federation.hub.fleet.member import Member
from federation.hub.fleet.roster import Fleet
from federation.hub.fleet.taints import tainted
from federation.hub.steps.occupancy import occupies
from federation.kube.errors import NotFound
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue

SUMMARY_SECONDS = 10.0
"""Totals change with every pod, so by themselves they are written at most this often."""
_LEAVING_SECONDS = 0.25
_NAMED = 20


class Clusters:
    def __init__(self, fleet: Fleet, bindings: Bindings, watched: Callable[[Ref], bool]) -> None:
        """`watched` says whether a workload's kind is being reconciled yet."""
        self._fleet, self._bindings, self._watched, self._hub = fleet, bindings, watched, fleet.informer.client
        self.queue: WorkQueue[str] = WorkQueue("clusters", self._reconcile, workers=4)
        self.policies = Informer(self._hub, TAINT_POLICY, TaintPolicy.parse, self._policy_changed)
        self._summarised: dict[str, float] = {}
        fleet.listeners.append(self.queue.add)

    def _policy_changed(self, *_: object) -> None:
        for name in self._fleet.members:
            self.queue.add(name)

    async def _reconcile(self, name: str) -> None:
        if (member := self._fleet.members.get(name)) is None:
            self._summarised.pop(name, None)
            return
        cluster = member.cluster
        leaving = cluster.metadata.deletion_timestamp is not None
        remaining = self._remaining(member) if leaving else ""
        finalizers = [each for each in cluster.metadata.finalizers if each != marks.COPIES_FINALIZER]
        if not leaving or (remaining and finalizers != cluster.metadata.finalizers):
            finalizers.append(marks.COPIES_FINALIZER)
        taints = tainted(cluster, self.policies.items.values(), time.time())
        reader, was = self._fleet.reader_of(member), cluster.metadata.annotations.get(marks.SERVER)
        with suppress(NotFound):
            if (taints, set(finalizers), reader) != (cluster.spec.taints, set(cluster.metadata.finalizers), was):
                version, annotations = cluster.metadata.resource_version, {marks.SERVER: reader}
                metadata = {"resourceVersion": version, "finalizers": finalizers, "annotations": annotations}
                patch = {"metadata": metadata, "spec": {"taints": [taint.dump() for taint in taints] or None}}
                self._fleet.informer.store(await self._hub.patch(CLUSTER, "", name, patch))
            elif (status := self._status(member, remaining)) != cluster.status:
                reply = await self._hub.replace(CLUSTER, cluster.dump() | {"status": status.dump()}, "status")
                self._fleet.informer.store(reply)
        self.queue.add_after(name, _LEAVING_SECONDS if leaving else SUMMARY_SECONDS)

    def _remaining(self, member: Member) -> str:
        """What a member that is leaving still waits for."""
        name, down = member.name, member.link.trouble
        refs = [binding.spec.resource.ref for binding in self._bindings.naming(name) if occupies(binding, name)]
        member.vacated |= not refs
        if not refs and not (down and member.cluster.drained_by_force):
            refs = [ref for ref, _ in self._fleet.copies_in(member) if self._bindings.of(ref)]
            unseen = (binding.spec.resource.ref for binding in self._bindings.naming(name))
            refs = refs or [ref for ref in unseen if not (self._watched(ref) and member.knows(ref.kind))]
        if not refs:
            return ""
        first = ", ".join(map(str, sorted(refs)[:3])) + (" and more" if len(refs) > 3 else "")
        return f"waiting until {first} can be removed from it. `federation unjoin {name} --force` does not wait"

    def _status(self, member: Member, remaining: str) -> ClusterStatus:
        status, now, trouble = member.cluster.status.model_copy(), time.time(), member.trouble()
        status.conditions = list(status.conditions)
        if remaining:
            set_condition(status.conditions, READY, False, "Leaving", f"{remaining}. {trouble}".strip(), now)
        elif trouble:
            set_condition(status.conditions, READY, False, "ClusterNotReachable", trouble[:1000], now)
        if trouble:
            status.last_seen = status.last_seen or member.link.last_seen
        if member.unusable or not member.link.answering:
            return status
        message, generation = "the member answers, and takes workloads", member.cluster.metadata.generation
        set_condition(status.conditions, READY, True, "ClusterReady", message, now, generation)
        member.operator.describe(status.conditions, now)
        status.last_seen, status.kubernetes_version = None, member.link.version
        status.api_enablements = _enablements(member.inventory.discovery.resources.values())
        if status != member.cluster.status or now - self._summarised.get(member.name, 0) > SUMMARY_SECONDS - 1:
            self._summarised[member.name] = now
            status.node_summary, status.resource_summary = member.capacity.summary()
            unmatched = (ref for ref, _ in self._fleet.copies_in(member) if not self._bindings.of(ref))
            status.unmatched_copies = sorted(map(str, unmatched))[:_NAMED]
        return status


def _enablements(resources: Iterable[Resource]) -> list[ApiEnablement]:
    served = defaultdict(list)
    for resource in sorted(resources):
        served[resource.api_version].append(ServedResource(name=resource.plural, kind=resource.kind_name))
    return [ApiEnablement(group_version=version, resources=each) for version, each in served.items()]
