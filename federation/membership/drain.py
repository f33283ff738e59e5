"""Taking a member out of service. Taints on its Cluster give the order, and the hub controller carries it out."""

import asyncio
import time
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
from federation.kube.errors import Conflict, NotFound
from federation.kube.informer import Informer

_BINDINGS = BINDING, CLUSTER_BINDING
_CORDON = Taint(key=marks.CORDON_TAINT, effect="NoSchedule")
_LOOK_SECONDS = 0.05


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

    def __str__(self) -> str:
        return f"{self.ref}{' (running)' if self.running else ''}{f': {self.why}' if self.why else ''}"


async def list_members(hub: Client) -> dict[str, Obj]:
    try:
        return {each["metadata"]["name"]: each for each in await hub.list(CLUSTER)}
    except NotFound:
        raise FederationError("this is no hub: check --context, install the chart, or run `federation init`") from None


async def list_bindings(hub: Client) -> list[Binding]:
    return [Binding.parse(each) for resource in _BINDINGS for each in await hub.list(resource)]


async def find_member(hub: Client, name: str) -> Cluster:
    clusters = await list_members(hub)
    if name not in clusters:
        raise FederationError(f"the fleet has no member {name}; it has {', '.join(clusters) or 'none'}")
    return Cluster.parse(clusters[name])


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
    return sorted(filter(None, (_occupant(binding, name) for binding in await list_bindings(hub))))


async def await_drained(hub: Client, name: str, seconds: float) -> list[Occupant]:
    """Wait until a member has given up its workloads. Returns those that are left when the time is up."""
    informers = [Informer(hub, each, lambda obj: _occupant(Binding.parse(obj), name)) for each in _BINDINGS]
    watches = [asyncio.create_task(informer.run()) for informer in informers]
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            if all(informer.synced.is_set() and not informer.items for informer in informers):
                return []
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        for watch in watches:
            watch.cancel()
    return await occupants(hub, name)


def _occupant(binding: Binding, member: str) -> Occupant | None:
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
