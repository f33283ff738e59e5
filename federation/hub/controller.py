"""The hub controller: its parts, how they wake each other, and the order in which they start."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import structlog

from federation.api.objects import Kind, Ref, dig
from federation.api.resources import CONFIG_MAP
from federation.hub import metrics
from federation.hub.bindings import Bindings, Stored
from federation.hub.catalog import Catalog
from federation.hub.dependencies import Dependencies
from federation.hub.fleet.clusters import Clusters
from federation.hub.fleet.link import cluster_identity
from federation.hub.fleet.roster import Fleet
from federation.hub.local import Local
from federation.hub.ownership import Owners
from federation.hub.quotas import Quotas
from federation.hub.rebalancer import Rebalancers
from federation.hub.reconcile import Reconciler
from federation.hub.settings import Settings
from federation.hub.workloads import Workloads
from federation.hub.writer import Writer
from federation.interpret.registry import Interpreters
from federation.kube.client import Client
from federation.kube.events import Recorder
from federation.kube.informer import Informer, Key
from federation.kube.queue import Lane, WorkQueue
from federation.placement.scheduler import Scheduler

IDENTITY = "federation-identity"
"""The ConfigMap that carries a hub's identity through a backup."""
_FEW = 32
_GATHER_SECONDS = 0.02

log = structlog.get_logger()


async def run_hub(hub: Client, settings: Settings) -> None:
    """One term as the leader. Nothing in memory outlives it."""
    settings, interpreters = await _identified(hub, settings), Interpreters(rationed=True)
    try:
        async with asyncio.TaskGroup() as tasks:
            await _Hub(hub, settings, interpreters, tasks).start()
    finally:
        interpreters.close()


async def _identified(hub: Client, settings: Settings) -> Settings:
    server = await cluster_identity(hub)
    recorded = dig(await hub.find(CONFIG_MAP, settings.namespace, IDENTITY), "data", "identity")
    identity = settings.identity or recorded or server
    if identity != recorded:
        metadata = {"namespace": settings.namespace, "name": IDENTITY}
        await hub.apply(CONFIG_MAP, {"metadata": metadata, "data": {"identity": identity}})
    return replace(settings, identity=identity, server=server)


class _Hub:
    def __init__(self, hub: Client, settings: Settings, interpreters: Interpreters, tasks: asyncio.TaskGroup) -> None:
        self._tasks, self._identity = tasks, settings.identity
        self._stirred: dict[str, bool] = {}
        self._restored = asyncio.Event()
        self.queue: WorkQueue[Ref] = WorkQueue("workloads", lambda ref: self.reconciler.reconcile(ref))
        self.events = Recorder(hub, "federation-hub")
        self.scheduler = Scheduler(self._wake, asyncio.get_running_loop().call_later)
        self.fleet = Fleet(hub, settings, tasks, self.scheduler, interpreters, self._wake, self._stir)
        self.workloads = Workloads(hub, tasks, interpreters, self._survey, self._kind_ready, self._wake)
        self.dependencies = Dependencies(self.workloads, self._wake)
        self.bindings = Bindings(hub, self._binding_changed, self._wake)
        self.catalog = Catalog(hub, self.workloads, interpreters, self.events, self._revisit)
        self.local = Local(hub, settings.kind, lambda: self._revisit(stored.ref for stored in self.bindings))
        self.clusters = Clusters(self.fleet, self.bindings, lambda ref: ref.kind in self.workloads.ready)
        self.rebalancers = Rebalancers(hub, self.bindings)
        self.quotas = Quotas(hub, self.scheduler, self.fleet.reachable, settings.identity, self._ensure_namespace)
        self.fleet.listeners.append(lambda _: self.quotas.members_changed())
        self.reconciler: Reconciler = Reconciler(
            settings,
            self.workloads,
            self.bindings,
            self.catalog,
            self.fleet,
            self.dependencies,
            self.local,
            Owners(hub, settings.server, self.workloads, self.bindings, self.fleet),
            self.scheduler,
            interpreters,
            Writer(self.workloads, self.bindings, self.fleet, self.events, self.queue),
            self.queue,
        )

    async def start(self) -> None:
        """Nothing is decided until all that could bear on it has been read."""
        informers: list[Informer[Any]] = [*self.catalog.informers, self.fleet.informer, self.fleet.namespaces]
        informers += self.clusters.policies, self.rebalancers.informer
        watches = [informer.run() for informer in (*informers, *self.bindings.informers)]
        for reading in (*watches, self.local.run(), self.quotas.run()):
            self._tasks.create_task(reading)
        for synced in (*(informer.synced for informer in informers), self.local.synced, self.quotas.synced):
            await synced.wait()
        # The three long lists, of bindings, workloads and copies, are read side by side.
        self._tasks.create_task(self.workloads.run())
        for informer in self.bindings.informers:
            await informer.synced.wait()
        for stored in self.bindings:
            if not stored.finished:
                self.scheduler.restore(stored.open())
        self._restored.set()
        queues = self.queue, self.catalog.queue, self.clusters.queue, self.rebalancers.queue
        for worker in (self.events, self.fleet.pacer, *queues):
            self._tasks.create_task(worker.run())
        self._tasks.create_task(metrics.publish(self.fleet, self.bindings, self.scheduler))
        log.info("hub started", identity=self._identity, members=len(self.fleet.members))

    async def _survey(self, kind: Kind, api_version: str) -> None:
        self.fleet.follow(kind, api_version)
        await self._restored.wait()
        await self.fleet.survey(kind)

    def _wake(self, ref: Ref) -> None:
        if ref.kind in self.workloads.ready:
            self.queue.add(ref)

    def _revisit(self, refs: Iterable[Ref]) -> None:
        """A sweep over many workloads gives way to fresh changes."""
        found = [ref for ref in refs if ref.kind in self.workloads.ready]
        for ref in found:
            self.queue.add(ref, Lane.BACKLOG if len(found) > _FEW else Lane.FRESH)

    def _kind_ready(self, kind: Kind) -> None:
        unbound = [(obj["metadata"]["creationTimestamp"], ref) for ref, obj in self.workloads.each(kind)]
        for _, ref in sorted(unbound):
            if not self.bindings.of(ref):
                self.queue.add(ref)
        self._revisit(
            ref for ref in (*(stored.ref for stored in self.bindings), *self.fleet.holders) if ref.kind == kind
        )

    def _binding_changed(self, key: Key, _: Stored | None, new: Stored | None) -> None:
        if new:
            self.workloads.want(new.ref.kind, new.api_version)
        self.dependencies.update(key, new)

    def _stir(self, member: str, placement: bool) -> None:
        if not self._stirred:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._sweep)
        self._stirred[member] = placement or self._stirred.get(member, False)

    def _sweep(self) -> None:
        stirred, self._stirred = self._stirred, {}
        members, placement = stirred.keys(), any(stirred.values())
        refs = [s.ref for s in self.bindings if (placement and not s.finished) or not members.isdisjoint(s.members)]
        self._revisit([*refs, *(ref for ref, holders in self.fleet.holders.items() if not members.isdisjoint(holders))])

    async def _ensure_namespace(self, member: str, namespace: str) -> None:
        await self.fleet.members[member].namespaces.ensure(namespace)
