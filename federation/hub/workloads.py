"""The hub's own objects, of every kind that a policy, a binding or a dependency names."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from federation.api.objects import Kind, Obj, Ref, key_of
from federation.interpret.registry import Interpreters
from federation.kube.client import Client
from federation.kube.discovery import Discovery
from federation.kube.informer import Informer, Key, trimmed
from federation.policy.reserved import is_reserved_kind


class Workloads:
    """A kind is `ready` once it is listed here and `survey` has returned. `on_ready` stands for its changes so far."""

    def __init__(
        self,
        hub: Client,
        tasks: asyncio.TaskGroup,
        interpreters: Interpreters,
        survey: Callable[[Kind, str], Awaitable[None]],
        on_ready: Callable[[Kind], None],
        wake: Callable[[Ref], None],
    ) -> None:
        self._hub, self._tasks, self._interpreters = hub, tasks, interpreters
        self._survey, self._on_ready, self._wake = survey, on_ready, wake
        self.discovery = Discovery(hub)
        self.ready: set[Kind] = set()
        self._wanted: dict[Kind, str] = {}
        self._informers: dict[Kind, Informer[Obj]] = {}
        self._watches: dict[Kind, asyncio.Task[None]] = {}
        self._following = False

    def want(self, kind: Kind, api_version: str) -> None:
        """`api_version` finds the kind's copies should the hub no longer serve it."""
        if kind not in self._wanted and not is_reserved_kind(kind):
            self._wanted[kind] = api_version
            self._follow()

    async def run(self) -> None:
        self._following = True
        await self.discovery.follow(self._follow)

    def serves(self, kind: Kind) -> bool:
        return kind in self._informers

    def is_pending(self, kind: Kind) -> bool:
        """Whether the hub may have objects of a kind that are not known yet."""
        return kind in self._wanted and kind not in self.ready

    def get(self, ref: Ref) -> Obj | None:
        informer = self._informers.get(ref.kind)
        return informer.items.get(ref.key) if informer else None

    def each(self, kind: Kind, namespace: str = "") -> Iterator[tuple[Ref, Obj]]:
        if informer := self._informers.get(kind):
            yield from ((Ref(kind, *key), obj) for key, obj in informer.items.items() if namespace in ("", key[0]))

    async def fetch(self, ref: Ref) -> Obj | None:
        """Ask the API server. Caches of different kinds can be out of step, which must never delete anything."""
        return await self._hub.find(self._informers[ref.kind].resource, *ref.key)

    async def write_status(self, workload: Obj, status: Obj) -> Obj:
        informer = self._informers[Kind.of(workload)]
        subresource = "status" if informer.resource.has_status else ""
        body = workload | {"status": status}
        if not status:  # A schema can require fields of any status that is there.
            del body["status"]
        request = self._hub.replace(informer.resource, body, subresource, fieldValidation="Ignore")
        reply, superseded = await informer.write(key_of(workload), request)
        if superseded:
            self._wake(Ref.of(workload))
        return reply

    async def delete(self, workload: Obj) -> None:
        await self._hub.delete(self._informers[Kind.of(workload)].resource, workload, unchanged=True)

    def _follow(self) -> None:
        for kind in self._wanted if self._following else ():
            resource, old = self.discovery.preferred.get(kind), self._informers.get(kind)
            if resource is None and not self.discovery.lacks(kind):
                continue
            if kind in self._watches:
                if resource == (old and old.resource):
                    continue
                self._watches[kind].cancel()
                self._informers.pop(kind, None)
                self.ready.discard(kind)
            if resource:
                keep = partial(self._keep, kind)
                self._informers[kind] = Informer(self._hub, resource, keep, partial(self._changed, kind))
            self._watches[kind] = self._tasks.create_task(self._watch(kind))

    async def _watch(self, kind: Kind) -> None:
        async with asyncio.TaskGroup() as tasks:
            if informer := self._informers.get(kind):
                tasks.create_task(informer.run())
            await self._survey(kind, informer.resource.api_version if informer else self._wanted[kind])
            if informer:
                await informer.synced.wait()
            self.ready.add(kind)
            self._on_ready(kind)

    def _keep(self, kind: Kind, obj: Obj) -> Obj:
        return obj if self._interpreters[kind].reads_managed_fields else trimmed(obj)

    def _changed(self, kind: Kind, key: Key, *_: object) -> None:
        if key not in self._informers[kind].writing:
            self._wake(Ref(kind, *key))
