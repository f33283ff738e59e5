"""A cache of one resource that a watch keeps current."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar

import structlog

from federation.api.errors import FederationError
from federation.api.objects import Obj, key_of
from federation.api.resources import Resource
from federation.kube.client import Client
from federation.kube.errors import ApiError, Expired

T = TypeVar("T")
Key: TypeAlias = tuple[str, str]
"""A namespace and a name."""

_THROTTLED_TRIES = 10

log = structlog.get_logger()


def trimmed(obj: Obj) -> Obj:
    """The object without `managedFields`, which can be half of it. A write that omits them keeps them."""
    obj["metadata"].pop("managedFields", None)
    return obj


class Informer(Generic[T]):
    """Lists, then watches, for as long as `run` runs.

    `keep` turns each object into what is cached, or None to cache nothing for it. `on_change(key, old, new)`
    is told of every change, with None for an absent object; it must not block.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        keep: Callable[[Obj], T | None],
        on_change: Callable[[Key, T | None, T | None], Any] = lambda *_: None,
        *,
        on_sync: Callable[[], Any] = lambda: None,
        namespace: str = "",
        metadata_only: bool = False,
        **selectors: str,
    ) -> None:
        self.client = client
        self.resource = resource
        self.items: dict[Key, T] = {}
        self.synced = asyncio.Event()
        """Set while the cache follows the server: after a list, until the watch fails."""
        self.error = ""
        """Why the cache does not follow the server, where that is known."""
        self.writing: set[Key] = set()
        """The objects that a `write` is under way for. What `on_change` hears of them is likely its echo."""
        self.on_sync = on_sync
        self._keep, self._on_change = keep, on_change
        self._lost_at = time.monotonic()
        self._namespace, self._selectors = namespace, selectors
        self._metadata_only = metadata_only
        self._versions: dict[Key, int] = {}
        self._position = 0
        self._written_while_listing: set[Key] | None = None
        self._following: asyncio.Timeout | None = None

    def get(self, namespace: str, name: str) -> T | None:
        return self.items.get((namespace, name))

    def store(self, obj: Obj) -> Obj:
        """Cache the reply to a write, so that the writer reads it back before the watch delivers it.

        `on_change` hears of it now, and not again from the watch.
        """
        # A reply that the watch has passed may be of an object that has since been deleted.
        # So is one with no version, which a deletion gets when another has just finished the job.
        if "resourceVersion" in obj["metadata"] and _version(obj) > self._position:
            self._update(obj)
            if self._written_while_listing is not None:
                self._written_while_listing.add(key_of(obj))
        return obj

    async def write(self, key: Key, request: Awaitable[Obj]) -> tuple[Obj, bool]:
        """Await a write and `store` its reply. Also returns whether someone else has changed the object since."""
        self.writing.add(key)
        try:
            reply = self.store(await request)
        finally:
            self.writing.discard(key)
        return reply, self._versions.get(key) != _version(reply)

    @property
    def failing_for(self) -> float:
        return 0 if self.synced.is_set() else time.monotonic() - self._lost_at

    def resync(self) -> None:
        """Distrust the connection: drop it, and list again."""
        self._lose()
        if self._following and not self._following.expired():
            self._following.reschedule(0)

    async def run(self) -> NoReturn:
        failures = 0
        while True:
            started, pause = time.monotonic(), 0.0
            try:
                async with asyncio.timeout(None) as self._following:
                    await self._list()
                    await self._watch()
            except (TimeoutError, Expired):
                pass
            except FederationError as error:
                if str(error) != self.error:
                    log.warning("watch failed", cluster=self.client.name, of=self.resource.plural, error=str(error))
                self.error = str(error)
                pause = error.retry_after if isinstance(error, ApiError) else 0
            self._following = self._written_while_listing = None
            self._lose()
            failures = 0 if time.monotonic() - started > 10 else failures + 1
            await asyncio.sleep(max(pause, min(0.05 * 2 ** min(failures, 8), 4) * random.uniform(0.5, 1)))

    def _lose(self) -> None:
        if self.synced.is_set():
            self.synced.clear()
            self._lost_at = time.monotonic()

    async def _list(self) -> None:
        """Every failure leads here rather than to a resumed watch: a restored etcd counts versions anew."""
        written: set[Key] = set()
        self._written_while_listing, self._position = written, 0
        unseen, position = set(self._versions), 0
        async for page in self.client.pages(self.resource, self._namespace, self._metadata_only, **self._selectors):
            position = _version(page)
            for obj in page["items"]:
                unseen.discard(key := key_of(obj))
                if key not in written and self._versions.get(key, 0) > _version(obj):
                    self._versions[key] = 0
                self._update(obj)
            page["items"].clear()  # Or every member that lists holds a decoded page while it awaits the next.
        for key in list(unseen - written):
            self._remove(key)
        self._written_while_listing, self._position, self.error = None, position, ""
        self.synced.set()
        self.on_sync()

    async def _watch(self) -> NoReturn:
        throttled = 0
        while True:
            started = time.monotonic()
            try:
                scope = self.resource, self._namespace, str(self._position), self._metadata_only
                async for event in self.client.watch(*scope, **self._selectors):
                    obj = event["object"]
                    self._position = _version(obj)
                    if event["type"] == "DELETED":
                        if self._versions.get(key := key_of(obj), 0) <= self._position:
                            self._update(obj)  # Its last state may be news, as a pod's final phase is.
                            self._remove(key)
                    elif event["type"] != "BOOKMARK":
                        self._update(obj)
                throttled = 0
            except ApiError as error:
                # A new CRD's storage answers 429 for a moment. Any longer, and the cache is falling behind.
                throttled += 1
                if error.code != 429 or throttled > _THROTTLED_TRIES:
                    raise
            if time.monotonic() - started < 1:
                await asyncio.sleep(0.2)

    def _update(self, obj: Obj) -> None:
        key, version = key_of(obj), _version(obj)
        if version > self._versions.get(key, 0):
            self._versions[key] = version
            self._change(key, obj)

    def _remove(self, key: Key) -> None:
        self._versions.pop(key, None)
        self._change(key, None)

    def _change(self, key: Key, obj: Obj | None) -> None:
        try:
            old, new = self.items.get(key), None if obj is None else self._keep(obj)
            if new is not None:
                self.items[key] = new
            elif self.items.pop(key, None) is None:
                return
            self._on_change(key, old, new)
        except FederationError as error:
            log.warning("invalid object", cluster=self.client.name, of=self.resource.plural, key=key, error=str(error))
        except Exception:  # One malformed object must not stop the watch for all the others.
            log.exception("cannot handle object", cluster=self.client.name, of=self.resource.plural, key=key)


def _version(obj: Obj) -> int:
    return int(obj["metadata"]["resourceVersion"])
