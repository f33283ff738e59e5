"""Which resources an API server serves."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

import structlog

from federation.api.errors import FederationError
from federation.api.objects import Kind, Obj
from federation.api.resources import CRD, Resource
from federation.kube.client import Client
from federation.kube.informer import Informer

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_LONGEST_PAUSE = 60

log = structlog.get_logger()


class Discovery:
    """The resources that can be listed and watched, as of the last `refresh`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.resources: dict[tuple[str, str], Resource] = {}
        """By API version and kind."""
        self.preferred: dict[Kind, Resource] = {}
        """Each kind in the version that the server prefers."""
        self.short_names: dict[Kind, list[str]] = {}
        self._stale = asyncio.Event()
        self.crds = Informer(client, CRD, bool, self._crds_changed, on_sync=self._crds_changed, metadata_only=True)
        self._served_crds: set[str] = set()

    def lacks(self, kind: Kind) -> bool:
        """Whether the server surely has no such kind. One that has just started leaves its CRDs out for a while."""
        if kind in self.preferred or not self.resources or not self.crds.synced.is_set():
            return False
        return all(name in self._served_crds for _, name in self.crds.items if name.partition(".")[2] == kind.group)

    async def follow(self, on_change: Callable[[], object]) -> None:
        """Refresh when a CRD changes, and then ever more rarely, since discovery lags behind CRDs."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.crds.run())
            pause = 0.1
            while True:
                self._stale.clear()
                try:
                    await self.refresh()
                    on_change()
                except FederationError as error:
                    log.debug("discovery failed", cluster=self._client.name, error=str(error))
                pause = min(pause * 4, _LONGEST_PAUSE)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stale.wait(), pause)
                    pause = 0.1
                    await asyncio.sleep(pause)

    async def refresh(self) -> None:
        found = {
            resource: short_names
            for root in ("/api", "/apis")
            for group in (await self._client.request("GET", root, accept=_AGGREGATED)).get("items", ())
            for resource, short_names in _resources(group)
        }
        self.short_names = {resource.kind: names for resource, names in found.items() if names}
        self.resources = {(resource.api_version, resource.kind_name): resource for resource in found}
        self.preferred = {resource.kind: resource for resource in reversed(found)}
        self._served_crds = {resource.crd_name for resource in found}

    def of(self, obj: Obj) -> Resource | None:
        return self.resources.get((obj["apiVersion"], obj["kind"]))

    def _crds_changed(self, *_: object) -> None:
        self._stale.set()


def _resources(group: Obj) -> Iterator[tuple[Resource, list[str]]]:
    name = group["metadata"].get("name")
    for version in group.get("versions", ()):
        api_version = f"{name}/{version['version']}" if name else version["version"]
        for entry in version.get("resources", ()):
            if "watch" in (entry.get("verbs") or ()):
                has_status = any(sub["subresource"] == "status" for sub in entry.get("subresources", ()))
                kind, namespaced = entry["responseKind"]["kind"], entry["scope"] == "Namespaced"
                yield (
                    Resource(api_version, kind, entry["resource"], namespaced, has_status),
                    entry.get("shortNames", []),
                )
