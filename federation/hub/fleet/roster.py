"""The members of the fleet, as the Clusters on the hub name them."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from federation.api import marks
from federation.api.cluster import Cluster
from federation.api.errors import FederationError
from federation.api.objects import Kind, Obj, Ref, annotations_of
from federation.api.resources import CLUSTER, NAMESPACE
from federation.hub.fleet.member import Member, Surroundings
from federation.hub.fleet.namespaces import pod_security
from federation.hub.fleet.pacing import Pacer
from federation.hub.settings import Settings
from federation.hub.steps.orders import Orders
from federation.hub.steps.subject import View
from federation.interpret.registry import Interpreters
from federation.kube.client import Client
from federation.kube.informer import Informer, Key
from federation.placement.scheduler import Scheduler
from federation.policy.reserved import credentials_of

_PATIENCE_WITH_SILENCE = 4
_PATIENCE_WITH_LISTS = 30


class _Standing(NamedTuple):
    placement: object
    """All that can change where workloads go."""
    sight: object
    """All that can change what may be concluded of the copies there."""


class Fleet:
    """`stir(member, placement)` asks to look again at a member's workloads or, with `placement`, at all."""

    def __init__(
        self,
        hub: Client,
        settings: Settings,
        tasks: asyncio.TaskGroup,
        scheduler: Scheduler,
        interpreters: Interpreters,
        wake: Callable[[Ref], None],
        stir: Callable[[str, bool], None],
    ) -> None:
        self.members: dict[str, Member] = {}
        self.clusters: dict[str, Cluster] = {}
        self.holders: dict[Ref, tuple[str, ...]] = {}
        self.credentials: set[Ref] = set()
        """The Secrets that Clusters name."""
        self.epoch = 0
        """Counts the changes that can change where workloads go."""
        self.listeners: list[Callable[[str], None]] = []
        """Each is told the name of a member whose Cluster or standing has changed."""
        self.pacer = Pacer(settings.eviction_rate, wake)
        self.informer = Informer(hub, CLUSTER, Cluster.parse, self._cluster_changed)
        self.namespaces = Informer(hub, NAMESPACE, pod_security, self._namespace_changed, metadata_only=True)
        self._scheduler, self._stir, self._server = scheduler, stir, settings.server
        self._around = Surroundings(
            hub,
            settings.identity,
            tasks,
            scheduler,
            interpreters,
            self.namespaces,
            {},
            self.holders,
            wake,
            self._vet,
            self._member_changed,
            settings.operator,
        )
        self._standings: dict[str, _Standing] = {}
        self._identities: dict[str, str] = {}
        self._ordered: dict[Ref, tuple[str, ...]] = {}

    def view(self, ref: Ref, name: str) -> View:
        member = self.members.get(name)
        return member.view(ref) if member else View(trouble=f"{name} is not in the fleet")

    def dispatch(self, ref: Ref, orders: Orders) -> None:
        """Give each member its order for a workload, and take back any other."""
        for name in {*self._ordered.pop(ref, ()), *orders} & self.members.keys():
            self.members[name].courier.order(ref, orders.get(name))
        if ordered := tuple(name for name, order in orders.items() if order):
            self._ordered[ref] = ordered

    def recorded(self, ref: Ref, views: Mapping[str, View]) -> bool:
        """The binding has all that these views showed. Returns whether that leaves more to do."""
        more = False
        for name, view in views.items():
            # Once a copy and its pods are gone, their success must not pass for that of a later run.
            spent = bool(view.succeeded) and not (view.copy or view.pods)
            if view.known and (view.vanished or spent) and (member := self.members.get(name)):
                trace, more = member.inventory.trace(ref), True
                if trace.vanished is view.vanished:
                    trace.vanished = None
                if spent:
                    trace.succeeded -= view.succeeded
        return more

    def forget(self, ref: Ref) -> None:
        for member in self.members.values():
            member.inventory.traces.pop(ref, None)

    def copies_in(self, member: Member) -> list[tuple[Ref, Obj]]:
        return [
            (Ref(kind, *key), copy)
            for kind, informer in member.inventory.informers.items()
            for key, copy in informer.items.items()
            if marks.TEMPLATE_UID in annotations_of(copy)
        ]

    def reachable(self) -> dict[str, Client]:
        return {name: member.link.client for name, member in self.members.items() if not member.unusable}

    def reader_of(self, member: Member) -> str:
        """The API server whose hub has read a member's copies. After a restore it is another, until this one has."""
        read = member.link.answering and all(map(member.knows, self._around.versions))
        return self._server if read else member.cluster.metadata.annotations.get(marks.SERVER, self._server)

    def pace(self, ref: Ref, name: str) -> str:
        """Why a workload cannot be evicted from a member yet, or ""."""
        down = sum(bool(member.link.trouble) for member in self.members.values())
        if down > max(1, len(self.members) / 2) and not self.clusters[name].drain:
            return "evictions are stopped while most members are down, since the fault is then likely the hub's"
        return self.pacer.objection(ref)

    def follow(self, kind: Kind, api_version: str) -> None:
        """Watch a kind's copies."""
        self._around.versions[kind] = api_version
        for member in self.members.values():
            member.follow()

    async def survey(self, kind: Kind) -> None:
        """Wait until a kind's copies are known, as far as the members answer."""
        started = time.monotonic()

        def awaited(member: Member) -> bool:
            patience = _PATIENCE_WITH_LISTS if member.link.answering else _PATIENCE_WITH_SILENCE
            copies = member.inventory.informers.get(kind)
            hopeless = member.link.trouble or (copies.error if copies else member.inventory.discovery.resources)
            return not (hopeless or member.knows(kind)) and time.monotonic() - started < patience

        while any(map(awaited, self.members.values())):  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    def _cluster_changed(self, key: Key, old: Cluster | None, new: Cluster | None) -> None:
        name = key[1]
        if old and (not new or _connection(old) != _connection(new)):
            self.members.pop(name).close()
            del self.clusters[name]
            self._standings.pop(name, None)
            self._identities.pop(name, None)
        if new:
            self.clusters[name] = new
            member = self.members[name] = self.members.get(name) or Member(new, self._around)
            member.cluster = new
            self._member_changed(member)
        else:
            self._scheduler.drop_member(name)
            self.epoch += 1
            self._stir(name, True)
        self.credentials = credentials_of(self.clusters.values())
        self._tell(name)

    def _member_changed(self, member: Member) -> None:
        name, cluster, kinds = member.name, member.cluster, self._around.versions
        served = [member.serves(version, kind.name) for kind, version in kinds.items()]
        new = _Standing(
            (
                cluster.spec,
                cluster.metadata.labels,
                cluster.metadata.annotations,
                cluster.ready,
                member.unusable,
                served,
            ),
            (
                member.listings,
                member.link.answering,
                member.link.trouble,
                member.link.settled,
                member.vacated,
                member.operator.report,
                [*map(member.trouble, kinds)],
            ),
        )
        old, self._standings[name] = self._standings.get(name), new
        if moves := old is None or old.placement != new.placement:
            self._scheduler.set_member(cluster, member.unusable, member.serves)
            self.epoch += 1
        if old != new:
            self._stir(name, moves)
            self._tell(name)

    def _tell(self, name: str) -> None:
        for listener in self.listeners:
            listener(name)

    def _namespace_changed(self, key: Key, old: dict[str, str] | None, new: dict[str, str] | None) -> None:
        if old != new:
            for member in self.members.values():
                member.namespaces.queue.add(key[1])

    def _vet(self, name: str, identity: str) -> None:
        """One cluster under two names would have each name's copies taken for strays of the other."""
        if identity == self._server:
            raise FederationError(f"{name} is the hub's own API server, which cannot be a member")
        for other, cluster in self.clusters.items():
            elder = _seniority(cluster) < _seniority(self.clusters[name])
            if other != name and (self._identities.get(other) == identity or (elder and cluster.spec.id == identity)):
                raise FederationError(f"{name} is the same cluster as {other}; delete one of the two Clusters")
        self._identities[name] = identity


def _seniority(cluster: Cluster) -> tuple[bool, str, str]:
    return not cluster.ready, cluster.metadata.creation_timestamp or "", cluster.name


def _connection(cluster: Cluster) -> object:
    spec = cluster.spec
    route = spec.api_endpoint, spec.proxy_url, spec.proxy_header
    return cluster.metadata.uid, route, spec.secret_ref, spec.insecure_skip_tls_verification
