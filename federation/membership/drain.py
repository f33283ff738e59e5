"""Taking a member out of service. Taints on its Cluster give the order, and the hub controller carries it out."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from federation.api import marks
from federation.api.binding import SCHEDULED, Binding
from federation.api.cluster import Cluster
from federation.api.errors import FederationError
from federation.api.model import find_condition
from federation.api.objects import Obj, Ref
from federation.api.resources import BINDING, CLUSTER, CLUSTER_BINDING
from federation.api.selectors import Taint
from federation.hub.steps.occupancy import occupies
from federation.kube.client import Client
from federation.kube.errors import Conflict
from federation.kube.informer import Informer

_BINDINGS = BINDING, CLUSTER_BINDING
_CORDON = Taint(key=marks.CORDON_TAINT, effect="NoSchedule")
_LOOK_SECONDS = 0.2


class Occupant(NamedTuple):
    """A workload that a member has yet to give up."""

    ref: Ref
    running: bool
    """Whether it is a batch run that has begun. Moving it loses its progress."""
    why: str
    """What keeps it there, as far as the hub has said."""

    def record(self) -> Obj:
        kind, namespace, name = self.ref
        return {"kind": str(kind), "namespace": namespace, "name": name, "running": self.running, "why": self.why}


async def find_member(hub: Client, name: str) -> Cluster:
    clusters = {cluster.name: cluster for cluster in map(Cluster.parse, await hub.list(CLUSTER))}
    if name not in clusters:
        raise FederationError(f"the fleet has no member {name}; it has {', '.join(clusters) or 'none'}")
    return clusters[name]


async def cordon(hub: Client, name: str) -> bool:
    """Keep new workloads out of a member. Returns whether that changed anything, as the next two do."""
    return await _retaint(hub, name, lambda taints: _with(taints, _CORDON))


async def uncordon(hub: Client, name: str) -> bool:
    """End a cordon, and a drain."""
    ours = marks.CORDON_TAINT, marks.DRAIN_TAINT
    return await _retaint(hub, name, lambda taints: [taint for taint in taints if taint.key not in ours])


async def start_drain(hub: Client, name: str, *, force: bool = False) -> bool:
    """With `force`, workloads start elsewhere though the member cannot be reached to stop them."""
    drain = Taint(key=marks.DRAIN_TAINT, value=marks.FORCED if force else "", effect="NoExecute")
    return await _retaint(hub, name, lambda taints: _with(_with(taints, _CORDON), drain))


async def occupants(hub: Client, name: str) -> list[Occupant]:
    """What a drain would move, or stop."""
    bindings = [binding for resource in _BINDINGS for binding in await hub.list(resource)]
    return sorted(filter(None, (_occupant(binding, name) for binding in bindings)))


async def await_drained(
    hub: Client, name: str, seconds: float, on_change: Callable[[list[Occupant]], object] = lambda _: None
) -> list[Occupant]:
    """Wait until a member has given up its workloads. Returns those that are left when the time is up."""
    informers = [Informer(hub, resource, lambda binding: _occupant(binding, name)) for resource in _BINDINGS]
    watches = [asyncio.create_task(informer.run()) for informer in informers]
    left = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    if all(informer.synced.is_set() for informer in informers):
                        before, left = left, sorted(each for informer in informers for each in informer.items.values())
                        if not left:
                            return []
                        if left != before:
                            on_change(left)
                    await asyncio.sleep(_LOOK_SECONDS)
    finally:
        for watch in watches:
            watch.cancel()
    return await occupants(hub, name)


def _occupant(obj: Obj, member: str) -> Occupant | None:
    binding = Binding.parse(obj)
    if not occupies(binding, member):
        return None
    entry, scheduled = binding.copy_in(member), find_condition(binding.status.conditions, SCHEDULED)
    if binding.eviction_from(member):
        why = "its copy is being removed"
    else:
        why = scheduled.message if scheduled and scheduled.status != "True" else ""
    return Occupant(binding.spec.resource.ref, entry is not None and entry.phase == "Running", why)


def _with(taints: list[Taint], new: Taint) -> list[Taint]:
    if any((taint.key, taint.value, taint.effect) == (new.key, new.value, new.effect) for taint in taints):
        return taints
    return [*(taint for taint in taints if (taint.key, taint.effect) != (new.key, new.effect)), new]


async def _retaint(hub: Client, name: str, change: Callable[[list[Taint]], list[Taint]]) -> bool:
    while True:
        cluster = await find_member(hub, name)
        if (taints := change(cluster.spec.taints)) == cluster.spec.taints:
            return False
        unchanged = {"resourceVersion": cluster.metadata.resource_version}
        with suppress(Conflict):  # The hub controller writes to Clusters too.
            spec = {"taints": [taint.dump() for taint in taints] or None}
            await hub.patch(CLUSTER, "", name, {"metadata": unchanged, "spec": spec})
            return True
