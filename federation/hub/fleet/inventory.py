"""The copies that one member has, and what the hub remembers of each beyond its present state."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from federation.api import marks
from federation.api.objects import Kind, Obj, Ref, annotations_of, is_terminating, labels_of
from federation.hub.steps.copies import is_held
from federation.kube.client import Client
from federation.kube.discovery import Discovery
from federation.kube.informer import Informer, Key, trimmed


@dataclass(slots=True)
class Trace:
    """`View` explains the fields that it shares."""

    vanished: Obj | None = None
    foreign: Obj | None = None
    cleared: bool = False
    written: str | None = None
    succeeded: frozenset[str] = frozenset()
    error: str = ""
    unmarked: bool = False
    """Whether the copy left the watch with its finalizer on, as it does when someone removes the hub's label."""
    repairs: int = 0
    repaired_at: float = 0
    doubted_until: float = 0
    """A write that got no clear answer may take effect until then."""

    @property
    def doubtful(self) -> bool:
        return time.monotonic() < self.doubted_until


class Inventory:
    """`on_change(ref, present)` hears of every change to a copy, and `on_sync` when a kind has been listed."""

    def __init__(
        self,
        client: Client,
        hub: str,
        tasks: asyncio.TaskGroup,
        on_change: Callable[[Ref, bool], None],
        on_sync: Callable[[], None],
    ) -> None:
        self.hub = hub
        self.discovery = Discovery(client)
        self.informers: dict[Kind, Informer[Obj]] = {}
        self.traces: dict[Ref, Trace] = {}
        self._client, self._tasks, self._on_change, self._on_sync = client, tasks, on_change, on_sync
        self._watches: dict[Kind, asyncio.Task[None]] = {}

    def follow(self, versions: dict[Kind, str]) -> None:
        """Watch the copies of these kinds, as far as the member serves them."""
        for kind, api_version in versions.items():
            resource, old = self.discovery.resources.get((api_version, kind.name)), self.informers.get(kind)
            if old and (resource not in (None, old.resource) or self.discovery.lacks(kind)):
                self._watches.pop(kind).cancel()
                del self.informers[kind]
                for key in old.items:
                    self._on_change(Ref(kind, *key), False)
            if resource and kind not in self.informers:
                changed, selector = partial(self._changed, kind), f"{marks.HUB}={self.hub}"
                informer = Informer(
                    self._client, resource, self._keep, changed, on_sync=self._on_sync, labelSelector=selector
                )
                self.informers[kind], self._watches[kind] = informer, self._tasks.create_task(informer.run())

    def close(self) -> None:
        for watch in self._watches.values():
            watch.cancel()

    def knows(self, kind: Kind) -> bool:
        """Whether every copy of a kind is in the cache."""
        informer = self.informers.get(kind)
        return informer.synced.is_set() if informer else self.discovery.lacks(kind)

    def copy(self, ref: Ref) -> Obj | None:
        informer = self.informers.get(ref.kind)
        return informer.items.get(ref.key) if informer else None

    def trace(self, ref: Ref) -> Trace:
        return self.traces.get(ref) or self.traces.setdefault(ref, Trace())

    def is_ours(self, obj: Obj) -> bool:
        return labels_of(obj).get(marks.HUB) == self.hub

    def _keep(self, obj: Obj) -> Obj | None:
        return trimmed(obj) if self.is_ours(obj) else None

    def _changed(self, kind: Kind, key: Key, old: Obj | None, new: Obj | None) -> None:
        ref = Ref(kind, *key)
        if new and (trace := self.traces.get(ref)):
            trace.cleared, trace.foreign = False, None
        elif old and not new and marks.RUN in annotations_of(old):
            trace = self.trace(ref)
            trace.vanished, trace.unmarked = old, is_held(old) and not is_terminating(old)
        self._on_change(ref, new is not None)
