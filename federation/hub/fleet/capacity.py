"""Keeping the scheduler's picture of one member current."""

from collections.abc import Callable
from typing import Any

from federation.api.cluster import NodeSummary, ResourceSummary
from federation.api.objects import Ref
from federation.api.quantity import Amounts, format_amounts
from federation.api.resources import LIMIT_RANGE, NODE, POD, RESOURCE_QUOTA
from federation.interpret.registry import Interpreters
from federation.kube.client import Client
from federation.kube.informer import Informer, Key
from federation.placement.observed import NodeFacts, Pod, PodReader, Quota, container_defaults
from federation.placement.scheduler import Scheduler


class Capacity:
    """Watches a member's nodes, pods, quotas and limit ranges, and keeps only what placement needs of each.

    `on_pod(workload, component, phase)` hears when a workload's pod appears or changes phase, and with no phase
    when it is gone.
    """

    def __init__(
        self,
        name: str,
        client: Client,
        scheduler: Scheduler,
        interpreters: Interpreters,
        on_pod: Callable[[Ref, str, str | None], None],
    ) -> None:
        self._ledger, self._on_pod = scheduler.observe(name), on_pod
        self._nodes = Informer(client, NODE, NodeFacts.of, self._node_changed)
        self.informers: list[Informer[Any]] = [
            self._nodes,
            Informer(client, POD, PodReader(interpreters), self._pod_changed),
            Informer(client, RESOURCE_QUOTA, Quota.of, self._quota_changed),
            Informer(client, LIMIT_RANGE, container_defaults, self._defaults_changed),
        ]

    def pods(self, ref: Ref) -> int:
        """How many of a workload's pods have not ended."""
        return self._ledger.live_pods(ref)

    def summary(self) -> tuple[NodeSummary, ResourceSummary]:
        nodes, totals = self._nodes.items.values(), self._ledger.totals()
        return NodeSummary(total_num=len(nodes), ready_num=sum(node.ready for node in nodes)), ResourceSummary(
            allocatable=format_amounts(totals.allocatable),
            allocated=format_amounts(totals.used),
            allocating=format_amounts(totals.pending),
            reserved=format_amounts(totals.reserved),
        )

    def _node_changed(self, key: Key, old: NodeFacts | None, new: NodeFacts | None) -> None:
        if old != new:  # Most changes are heartbeats.
            self._ledger.set_node(key[1], new)

    def _pod_changed(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        self._ledger.change_pod(old, new)
        before, after = old.owners if old else (), new.owners if new else ()
        for owner in before:
            if owner not in after:
                self._on_pod(*owner, None)
        for owner in after:
            if new and not (old and owner in before and old.phase == new.phase):
                self._on_pod(*owner, new.phase)

    def _quota_changed(self, key: Key, old: Quota | None, new: Quota | None) -> None:
        if old != new:
            self._ledger.set_quota(*key, new)

    def _defaults_changed(self, key: Key, old: Amounts | None, new: Amounts | None) -> None:
        if old != new:
            self._ledger.set_defaults(*key, new)
