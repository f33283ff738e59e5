"""Installing CustomResourceDefinitions."""

import asyncio
from collections.abc import Iterable

from federation.api.errors import FederationError
from federation.api.marks import DOMAIN
from federation.api.objects import Obj, dig, labels_of
from federation.api.resources import CRD
from federation.kube.client import Client

OURS = f"{DOMAIN}/crd"
"""The label on CRDs that this project installed, and may therefore update."""


async def install_crds(client: Client, crds: Iterable[Obj]) -> dict[str, str]:
    """Create or update CRDs and wait until they are served. One that others installed is left alone.

    Returns what happened to each, by name: created, updated, unchanged or kept.
    """

    async def install(crd: Obj) -> tuple[str, str]:
        name = crd["metadata"]["name"]
        old = await client.find(CRD, "", name)
        if old and OURS not in labels_of(old):
            return name, "kept"
        new = await client.apply(CRD, crd | {"metadata": crd["metadata"] | {"labels": {OURS: "true"}}})
        await _established(client, new)
        if old is None:
            return name, "created"
        return name, "unchanged" if old["spec"] == new["spec"] else "updated"

    return dict(await asyncio.gather(*map(install, crds)))


async def _established(client: Client, crd: Obj) -> None:
    name = crd["metadata"]["name"]
    for _ in range(600):
        conditions = dig(crd, "status", "conditions", default=[])
        if any(each["type"] == "Established" and each["status"] == "True" for each in conditions):
            return
        await asyncio.sleep(0.1)
        crd = await client.get(CRD, "", name)
    raise FederationError(f"the API server has not begun to serve {name} after a minute")
