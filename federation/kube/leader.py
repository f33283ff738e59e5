"""Leader election through a Lease."""

import asyncio
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NoReturn

import structlog
from prometheus_client import Gauge

from federation.api.errors import FederationError
from federation.api.objects import Obj, dig
from federation.api.resources import LEASE, NAMESPACE
from federation.kube.client import Client
from federation.kube.errors import Conflict
from federation.kube.informer import Informer, trimmed

LEASE_SECONDS = 12
"""A standby takes a lease that it has seen unchanged for this long."""
WRITE_SECONDS = 8
"""A leader writes for this long after it asked for its last renewal. The rest is for requests in flight."""
RENEW_SECONDS = 2

_LEADING = Gauge("federation_leader", "1 in the replica that holds the lease.")

log = structlog.get_logger()


class NotLeader(FederationError):
    """This replica may no longer write."""


class Leader:
    """Runs work in one replica at a time. Only durations are compared, so clocks need not agree."""

    def __init__(self, client: Client, namespace: str, name: str) -> None:
        """`client` must be the leader's own: neither fenced, nor shared with work that could starve it."""
        self._client, self._namespace, self._name = client, namespace, name
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._lease: Obj | None = None
        self._deadline = 0.0

    def fence(self) -> None:
        """For `Client.fence`. It also stops a process that was paused past its lease and has not noticed."""
        if time.monotonic() > self._deadline:
            raise NotLeader(f"this replica no longer holds the lease {self._namespace}/{self._name}")

    async def lead(self, work: Callable[[], Awaitable[object]]) -> NoReturn:
        """Call `work` afresh each time that this replica wins the lease, and cancel it when that is lost."""
        while True:
            await self._acquire()
            log.info("leading", lease=self._name, identity=self._identity)
            _LEADING.set(1)
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._renew())
                    tasks.create_task(self._expire())
                    await work()
            except* NotLeader:
                log.warning("lost the lease", lease=self._name)
            finally:
                _LEADING.set(0)
                await self._release()

    async def _acquire(self) -> None:
        changed, self._lease = asyncio.Event(), None
        leases = Informer(
            self._client,
            LEASE,
            trimmed,
            lambda *_: changed.set(),
            namespace=self._namespace,
            fieldSelector=f"metadata.name={self._name}",
        )
        watching, free_at = asyncio.create_task(leases.run()), 0.0
        try:
            while True:
                await leases.synced.wait()
                if changed.is_set():
                    changed.clear()
                    self._lease = leases.get(self._namespace, self._name)
                    if self._lease:  # One that was deleted binds for as long as it would have: its holder may not know.
                        taken = _holder(self._lease) not in ("", self._identity)
                        free_at = time.monotonic() + LEASE_SECONDS * taken
                if (left := free_at - time.monotonic()) > 0:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(changed.wait(), left)
                    continue
                try:
                    await self._claim()
                    return
                except (FederationError, TimeoutError) as error:
                    if not isinstance(error, Conflict):
                        log.warning("cannot take the lease", lease=self._name, error=str(error))
                    await asyncio.sleep(0.5)
        finally:
            watching.cancel()

    async def _expire(self) -> NoReturn:
        """End the term on time, with the writes that are still waiting for a connection, even if a renewal hangs."""
        while True:
            self.fence()
            await asyncio.sleep(min(self._deadline - time.monotonic(), RENEW_SECONDS))

    async def _renew(self) -> NoReturn:
        pause: float = RENEW_SECONDS
        while True:
            await asyncio.sleep(pause)
            self.fence()
            try:
                if pause != RENEW_SECONDS:
                    await self._reread()
                await self._claim()
                pause = RENEW_SECONDS
            except (FederationError, TimeoutError):
                pause = 0.25

    async def _reread(self) -> None:
        """A renewal that got no answer may still have been stored."""
        async with asyncio.timeout(RENEW_SECONDS):
            self._lease = await self._client.find(LEASE, self._namespace, self._name)
        if not self._lease or _holder(self._lease) != self._identity:
            self._deadline = 0
            self.fence()

    async def _claim(self) -> None:
        asked, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        async with asyncio.timeout(RENEW_SECONDS * 2):
            if self._lease:
                self._lease = await self._client.replace(LEASE, self._lease | {"spec": spec})
            else:
                metadata = {"namespace": self._namespace, "name": self._name}
                await self._ensure_namespace()
                self._lease = await self._client.create(LEASE, {"metadata": metadata, "spec": spec})
        self._deadline = asked + WRITE_SECONDS

    async def _ensure_namespace(self) -> None:
        with suppress(FederationError):  # It exists, or creating the lease will say what is wrong.
            await self._client.create(NAMESPACE, {"metadata": {"name": self._namespace}})

    async def _release(self) -> None:
        held, self._deadline = time.monotonic() < self._deadline, 0
        if held:
            with suppress(FederationError, TimeoutError):
                async with asyncio.timeout(RENEW_SECONDS):
                    while (
                        _holder(lease := await self._client.get(LEASE, self._namespace, self._name)) == self._identity
                    ):
                        with suppress(Conflict):  # A renewal was still on its way.
                            await self._client.replace(LEASE, lease | {"spec": {"holderIdentity": ""}})
                            return


def _holder(lease: Obj) -> str:
    return str(dig(lease, "spec", "holderIdentity", default=""))
