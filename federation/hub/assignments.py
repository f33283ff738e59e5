"""The ResourceQuotas that `staticAssignments` put in one member."""

import asyncio
from collections.abc import Awaitable, Callable

from federation.api import marks
from federation.api.errors import FederationError
from federation.api.objects import Obj, dig, is_terminating
from federation.api.quantity import parse_amounts
from federation.api.quota import FederatedQuota
from federation.api.resources import RESOURCE_QUOTA
from federation.kube.client import Client
from federation.kube.errors import Conflict
from federation.kube.informer import Informer, Key, trimmed
from federation.kube.queue import WorkQueue

ASSIGNED_BY = f"{marks.DOMAIN}/assigned-by"
"""The label with the hub's identity. It is not that of copies, since an assignment belongs to no binding."""


class Assignments:
    """Each member has its own queue, so a slow one delays no other."""

    def __init__(
        self,
        name: str,
        client: Client,
        identity: str,
        quotas: Informer[FederatedQuota],
        ensure_namespace: Callable[[str], Awaitable[object]],
    ) -> None:
        self.client = client
        self._name, self._identity, self._quotas, self._ensure_namespace = name, identity, quotas, ensure_namespace
        self.queue: WorkQueue[Key] = WorkQueue(f"quotas/{name}", self._reconcile, workers=2)
        self.owned = Informer(
            client,
            RESOURCE_QUOTA,
            trimmed,
            lambda key, *_: self.queue.add(key),
            labelSelector=f"{ASSIGNED_BY}={identity}",
        )
        self.problems: dict[Key, str] = {}

    async def run(self) -> None:
        for key in self._quotas.items:
            self.queue.add(key)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.owned.run())
            await self.owned.synced.wait()
            await self.queue.run()

    async def _reconcile(self, key: Key) -> None:
        try:
            await self._apply(key)
        except FederationError as error:
            if not isinstance(error, Conflict):
                self.problems[key] = str(error)
            raise
        self.problems.pop(key, None)

    async def _apply(self, key: Key) -> None:
        quota, found = self._quotas.get(*key), self.owned.get(*key)
        if quota and quota.spec.overassigned():
            return
        assignments = quota.spec.static_assignments if quota else ()
        hard = next((each.hard for each in assignments if each.cluster_name == self._name), None)
        if hard is None:
            if found and not is_terminating(found):
                await self.client.delete(RESOURCE_QUOTA, found, unchanged=True)
        elif found is None:
            await self._create(key, hard)
        elif parse_amounts(dig(found, "spec", "hard")) != parse_amounts(hard):
            self.owned.store(await self.client.replace(RESOURCE_QUOTA, found | {"spec": {"hard": hard}}))

    async def _create(self, key: Key, hard: Obj) -> None:
        namespace, name = key
        await self._ensure_namespace(namespace)
        metadata = {"namespace": namespace, "name": name, "labels": {ASSIGNED_BY: self._identity}}
        try:
            self.owned.store(await self.client.create(RESOURCE_QUOTA, {"metadata": metadata, "spec": {"hard": hard}}))
        except Conflict:
            raise FederationError(f"a ResourceQuota named {name} is already there, and is not this quota's") from None
