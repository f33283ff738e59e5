"""The hub's bindings, members and policies, kept current by watches."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection
from typing import Any

from federation.api import marks
from federation.api.objects import Obj, dig, seconds_of
from federation.api.resources import BINDING, CLUSTER, CLUSTER_BINDING, CLUSTER_POLICY, LEASE, POLICY
from federation.kube.client import Client
from federation.kube.informer import Informer, Key, trimmed
from federation.kube.leader import LEASE_SECONDS
from federation.overview.members import read_cluster
from federation.overview.policies import read_policy
from federation.overview.workloads import Query, Workload, tone_of, urgency

NO_CONTROLLER = "No hub controller has been heard from lately. Without one, nothing is placed or reported."
_SHOWN = 8
_GRACE_SECONDS = 2
"""A watch that is renewed within this time was never missed."""


class Overview:
    """`version` counts changes, and `changed` is set and replaced at each one."""

    def __init__(self, client: Client, hub_namespace: str = marks.SYSTEM_NAMESPACE) -> None:
        self.version = time.time_ns() // 1000  # No earlier process has used it.
        self.changed = asyncio.Event()
        self.bindings = [Informer(client, each, Workload.of, self._change) for each in (BINDING, CLUSTER_BINDING)]
        self.clusters = Informer(client, CLUSTER, read_cluster, self._change)
        self.policies = [Informer(client, each, read_policy, self._change) for each in (POLICY, CLUSTER_POLICY)]
        named = f"metadata.name={marks.HUB_LEASE}"
        self._lease = Informer(client, LEASE, trimmed, self._renewed, namespace=hub_namespace, fieldSelector=named)
        self.informers: list[Informer[Any]] = [*self.bindings, self.clusters, *self.policies, self._lease]
        self._renewed_at = 0.0
        self.loaded = False
        """Whether everything has been listed once."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self.informers:
                tasks.create_task(informer.run())
            for informer in self.informers:
                await informer.synced.wait()
            self.loaded = True
            self._change()

    @property
    def stale(self) -> str:
        """Why the data may be out of date, or ""."""
        error = next((each.error for each in self.informers if each.error), "")
        if not self.loaded:
            return f"The fleet cannot be read: {error}" if error else "The fleet is still being read."
        if any(each.failing_for > _GRACE_SECONDS for each in self.informers):
            return f"The hub's API server is not being followed: {error or 'the watch was lost'}"
        return NO_CONTROLLER if time.time() - self._renewed_at > LEASE_SECONDS else ""

    def _change(self, *_: object) -> None:
        self.version += 1
        self.changed.set()
        self.changed = asyncio.Event()

    def _renewed(self, _: Key, old: Obj | None, new: Obj | None) -> None:
        # A renewal that is seen to happen is timed here, so that clocks need not agree.
        stamp = renewed_at(new)
        self._renewed_at = time.time() if old and stamp else stamp


def renewed_at(lease: Obj | None) -> float:
    stamp = dig(lease, "spec", "renewTime")
    return seconds_of(stamp) if stamp else 0


def newest(namesakes: Collection[Workload]) -> Workload | None:
    """A deleted workload's binding can outlast the creation of another of its name."""
    return max(namesakes, key=lambda each: (each.state != "Deleting", each.created), default=None)


def summary(workloads: Collection[Workload]) -> Obj:
    """Counts by state, the head of the queue, and what needs attention first."""

    def head(query: Query) -> Obj:
        found = query.pick(workloads)
        return {"total": len(found), "items": [each.record() for each in found[:_SHOWN]]}

    states = Counter(each.state for each in workloads)
    return {
        "total": len(workloads),
        "states": [
            {"state": state, "tone": tone_of(state), "count": states[state]}
            for state in sorted(states, key=lambda state: (urgency(state), state))
        ],
        "queue": head(Query(queued=True, sort="queue")),
        "attention": head(Query(attention=True, sort="state")),
    }


def copies_by_member(workloads: Collection[Workload]) -> Counter[str]:
    return Counter(copy.member for each in workloads for copy in each.copies)
