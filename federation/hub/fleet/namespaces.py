"""The namespaces that the hub makes in one member, when a copy first needs them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from federation.api import marks
from federation.api.errors import FederationError
from federation.api.objects import Obj, annotations_of, labels_of
from federation.api.resources import NAMESPACE
from federation.kube.client import Client
from federation.kube.errors import Conflict, NotFound
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue


def pod_security(namespace: Obj) -> dict[str, str]:
    return {key: value for key, value in labels_of(namespace).items() if key.startswith("pod-security.kubernetes.io/")}


class Namespaces:
    """They have the Pod Security labels of the hub's, and are never deleted, since others may use them too."""

    def __init__(
        self, client: Client, on_hub: Informer[dict[str, str]], hub: str, welcome: Callable[[Obj], Awaitable[None]]
    ) -> None:
        """`on_hub` caches `pod_security` of the hub's namespaces."""
        self._client, self._on_hub, self._hub = client, on_hub, hub
        self.welcome = welcome
        """Gives a copy's namespace what the copy needs there. Raises NotFound if there is no such namespace."""
        self.queue: WorkQueue[str] = WorkQueue(f"namespaces/{client.name}", self._follow, workers=1)
        self._made = Informer(
            client,
            NAMESPACE,
            lambda obj: None if marks.TEMPLATE_UID in annotations_of(obj) else pod_security(obj),
            lambda key, *_: self.queue.add(key[1]),
            metadata_only=True,
            labelSelector=f"{marks.HUB}={hub}",
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._made.run())
            await self.queue.run()

    async def ensure(self, name: str) -> None:
        source = await self._on_hub.client.get(NAMESPACE, "", name)
        if labels_of(source).get(marks.SKIP_NAMESPACE, "").lower() == "true":
            if await self._client.find(NAMESPACE, "", name):
                return
            raise FederationError(
                f"the namespace {name} does not exist in {self._client.name}, and is labelled {marks.SKIP_NAMESPACE}"
            )
        labels = pod_security(source) | {marks.HUB: self._hub}
        with suppress(Conflict):
            await self._client.create(NAMESPACE, {"metadata": {"name": name, "labels": labels}})

    async def _follow(self, name: str) -> None:
        wanted, found = self._on_hub.get("", name), self._made.get("", name)
        if wanted is not None and found is not None and wanted != found:
            with suppress(NotFound):
                await self._client.patch(NAMESPACE, "", name, {"metadata": {"labels": dict.fromkeys(found) | wanted}})
