"""One member, as the hub sees it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from federation.api.cluster import Cluster
from federation.api.objects import Kind, Ref
from federation.api.operator import OperatorPods
from federation.hub.fleet.capacity import Capacity
from federation.hub.fleet.courier import Courier
from federation.hub.fleet.inventory import Inventory, Trace
from federation.hub.fleet.link import DOWN_AFTER, Link
from federation.hub.fleet.namespaces import Namespaces
from federation.hub.fleet.operator import ManagedOperator
from federation.hub.steps.subject import View
from federation.interpret.registry import Interpreters
from federation.kube.client import Client
from federation.kube.informer import Informer
from federation.placement.scheduler import Scheduler

_NO_TRACE = Trace()


@dataclass(frozen=True)
class Surroundings:
    """What all the members share."""

    hub: Client
    identity: str
    tasks: asyncio.TaskGroup
    scheduler: Scheduler
    interpreters: Interpreters
    namespaces: Informer[dict[str, str]]
    versions: dict[Kind, str]
    """The kinds that are propagated, each with its API version."""
    holders: dict[Ref, tuple[str, ...]]
    """The members that have a copy of each name."""
    wake: Callable[[Ref], None]
    vet: Callable[[str, str], None]
    on_change: "Callable[[Member], None]"
    """Called when anything may have changed in how far a member is known, or usable."""
    operator: OperatorPods | None = None


class Member:
    def __init__(self, cluster: Cluster, around: Surroundings) -> None:
        self.name, self.cluster, self._around = cluster.name, cluster, around
        self.vacated = False
        self.listings = 0
        """How often a watch has had to list. Whatever was put off while one was not current is then due."""
        self.link = Link(around.hub, cluster, lambda identity: around.vet(self.name, identity), self._probed)
        client = self.link.client
        self.inventory = Inventory(client, around.identity, around.tasks, self._copy_changed, self._listed)
        self.operator = ManagedOperator(client, around.operator, lambda: self.cluster, self._changed)
        self.namespaces = Namespaces(client, around.namespaces, around.identity, self.operator.welcome)
        self.courier = Courier(self.link, self.inventory, self.namespaces, around.wake)
        self.capacity = Capacity(self.name, client, around.scheduler, around.interpreters, self._pod_changed)
        for informer in self.capacity.informers:
            informer.on_sync = self._listed
        self._was_down = self._watching = self._measured = False
        self._running: list[asyncio.Task[None]] = [around.tasks.create_task(self.link.run())]

    def close(self) -> None:
        for task in self._running:
            task.cancel()
        self.inventory.close()
        for kind, informer in self.inventory.informers.items():
            for key in informer.items:
                self._hold(Ref(kind, *key), False)

    def view(self, ref: Ref) -> View:
        trace = self.inventory.traces.get(ref, _NO_TRACE)
        known = self.knows(ref.kind) and not trace.unmarked
        return View(
            self.cluster,
            known,
            "" if known else self.trouble(ref.kind),
            self.link.last_seen,
            self.inventory.copy(ref),
            trace.vanished,
            trace.foreign,
            self.courier.busy(ref),
            self.link.settled and not trace.doubtful,
            trace.cleared,
            trace.written,
            self.capacity.pods(ref),
            trace.succeeded,
            trace.error,
            self.vacated,
        )

    def knows(self, kind: Kind) -> bool:
        current = self.link.answering and not self._was_down and self._pods_known
        return current and self.operator.surveyed and self.inventory.knows(kind)

    def trouble(self, kind: Kind | None = None) -> str:
        """Why the member, or its copies of a kind, have been out of sight for long enough to say so."""
        if self.link.trouble or not self.link.answering or self.link.steady_for < DOWN_AFTER:
            return self.link.trouble
        copies = self.inventory.informers.get(kind) if kind else None
        for informer in (*self.capacity.informers, *([copies] if copies else ())):
            if informer.error and informer.failing_for > DOWN_AFTER:
                return f"cannot watch {informer.resource.plural} in {self.name}: {informer.error}"
        if kind and not copies and not self.inventory.knows(kind):
            return f"{self.name} does not serve {kind} as {self._around.versions.get(kind)}"
        return ""

    @property
    def unusable(self) -> str:
        """Why the member takes nothing new, if it does not."""
        if self.cluster.metadata.deletion_timestamp:
            return "is leaving the fleet"
        return "" if self._measured and not self.trouble() else "is not Ready"

    def serves(self, api_version: str, kind: str) -> str:
        if objection := self.operator.objection(Kind.parse(api_version, kind).group):
            return objection
        served = (api_version, kind) in self.inventory.discovery.resources
        return "" if served else f"does not serve {api_version} {kind}"

    def follow(self) -> None:
        self.inventory.follow(self._around.versions)
        self._changed()

    @property
    def _pods_known(self) -> bool:
        return all(informer.synced.is_set() for informer in self.capacity.informers)

    def _informers(self) -> list[Informer[Any]]:
        copies = self.inventory.informers.values()
        return [*self.capacity.informers, *copies, self.inventory.discovery.crds, *self.operator.informers]

    def _probed(self) -> None:
        if self.link.answering and not self._watching:
            self._watching = True
            work = self.inventory.discovery.follow(self.follow), self.namespaces.run(), self.courier.queue.run()
            watches = (informer.run() for informer in self.capacity.informers)
            self._running += [self._around.tasks.create_task(each) for each in (*work, self.operator.run(), *watches)]
        elif self._was_down and not self.link.trouble:
            # Connections that outlived an outage may be dead without having said so.
            for informer in self._informers():
                informer.resync()
        self._was_down = bool(self.link.trouble)
        self.operator.look()
        self._changed()

    def _listed(self) -> None:
        self.listings += 1
        self._changed()

    def _changed(self) -> None:
        self._measured |= self._pods_known and self.operator.surveyed and bool(self.inventory.discovery.resources)
        self._around.on_change(self)

    def _copy_changed(self, ref: Ref, present: bool) -> None:
        self._hold(ref, present)
        if self.inventory.traces.get(ref, _NO_TRACE).unmarked:
            self.courier.queue.add(ref)
        informer = self.inventory.informers.get(ref.kind)
        # The end of a list wakes them all, at leisure, and so does the end of a write that was not the only change.
        if informer is None or (informer.synced.is_set() and ref.key not in informer.writing):
            self._around.wake(ref)

    def _hold(self, ref: Ref, present: bool) -> None:
        holders = self._around.holders
        others = [name for name in holders.pop(ref, ()) if name != self.name]
        if names := (*others, self.name) if present else others:
            holders[ref] = tuple(sorted(names))

    def _pod_changed(self, ref: Ref, component: str, phase: str | None) -> None:
        inventory = self.inventory
        trace, copy = inventory.traces.get(ref), inventory.copy(ref)
        if phase == "Succeeded":
            inventory.trace(ref).succeeded |= {component}
        elif phase is None and trace and not copy and trace == Trace(succeeded=trace.succeeded):
            del inventory.traces[ref]  # The pod was of a workload of the member's own.
        # Only a workload's first and last live pods, and a success, make a difference to it.
        if (copy or trace) and self._pods_known and (phase == "Succeeded" or self.capacity.pods(ref) <= 1):
            self._around.wake(ref)
