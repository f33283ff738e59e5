"""What `federation get` lists. It reads only the namespace that it is asked about, and so needs no wider rights."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from federation.api.errors import FederationError
from federation.api.objects import Kind, Obj
from federation.api.resources import BINDING, CLUSTER, CLUSTER_BINDING, CLUSTER_POLICY, POLICY, Resource
from federation.kube.client import Client
from federation.kube.informer import Informer
from federation.overview.lookup import Kinds
from federation.overview.members import member_record, read_cluster
from federation.overview.policies import policy_id, policy_record, read_policy
from federation.overview.workloads import Query, Workload

T = TypeVar("T")


class Listing:
    """Each method lists on its first call, and afterwards answers from watches that run in `tasks`.

    An empty `namespace` means all of them, and what has none.
    """

    def __init__(self, client: Client, kinds: Kinds, tasks: asyncio.TaskGroup, namespace: str, selector: str) -> None:
        self.changed = asyncio.Event()
        self._client, self._kinds, self._tasks = client, kinds, tasks
        self._namespace, self._labels = namespace, {"labelSelector": selector} if selector else {}
        self._informers: dict[Resource, Informer[Any]] = {}
        self._watches: list[asyncio.Task[Any]] = []

    @property
    def error(self) -> str:
        return next((each.error for each in self._informers.values() if each.error), "")

    def close(self) -> None:
        for watch in self._watches:
            watch.cancel()

    async def workloads(self, query: Query, cluster_scoped: bool = False) -> list[Obj]:
        found = query.pick(await self._workloads(cluster_scoped))
        if self._labels:
            labelled = {kind: await self._labelled(kind) for kind in {each.ref.kind for each in found}}
            found = [each for each in found if each.ref.key in labelled[each.ref.kind]]
        return [each.record() for each in found]

    async def clusters(self) -> list[Obj]:
        found = await self._items(CLUSTER, read_cluster, **self._labels)
        return [member_record(found[key]) for key in sorted(found)]

    async def policies(self) -> list[Obj]:
        counts, records = Counter(each.policy for each in await self._workloads()), []
        for resource in (POLICY,) if self._namespace else (POLICY, CLUSTER_POLICY):
            found = await self._items(resource, read_policy, **self._labels)
            records += [policy_record(found[k]) | {"workloads": counts[policy_id(found[k])]} for k in sorted(found)]
        return records

    async def _workloads(self, cluster_scoped: bool = False) -> list[Workload]:
        resources = (
            [BINDING, CLUSTER_BINDING] if not self._namespace else [CLUSTER_BINDING if cluster_scoped else BINDING]
        )
        return [each for resource in resources for each in (await self._items(resource, Workload.of)).values()]

    async def _labelled(self, kind: Kind) -> dict[tuple[str, str], bool]:
        """A binding lacks its workload's labels, so the API server is asked which workloads have them."""
        return await self._items(self._kinds.named(str(kind))[0], bool, metadata_only=True, **self._labels)

    async def _items(self, resource: Resource, keep: Callable[[Obj], T], **options: Any) -> dict[tuple[str, str], T]:
        if (informer := self._informers.get(resource)) is None:
            informer = self._informers[resource] = Informer(
                self._client, resource, keep, lambda *_: self.changed.set(), namespace=self._namespace, **options
            )
            self._watches.append(self._tasks.create_task(informer.run()))
            while not informer.synced.is_set():
                if informer.error:
                    by = f" by the labels {options['labelSelector']}" if "labelSelector" in options else ""
                    raise FederationError(f"cannot list {resource.plural}{by}: {informer.error}")
                with suppress(TimeoutError):
                    await asyncio.wait_for(informer.synced.wait(), 0.05)
        return informer.items
