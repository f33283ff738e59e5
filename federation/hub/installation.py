"""What a hub's API server must have before the controller starts, and what it must not."""

import asyncio
import time
from typing import NoReturn

from federation.api.admission import admission_objects
from federation.api.crds import DEFINITIONS, hub_crds
from federation.api.errors import FederationError
from federation.api.objects import Obj, dig, labels_of, seconds_of
from federation.api.resources import CRD, LEASE
from federation.kube.client import Client
from federation.kube.crds import OURS, install_crds
from federation.kube.discovery import Discovery
from federation.kube.informer import Informer
from federation.spark.crds import spark_crds

_KARMADA_LEASE = "metadata.name=karmada-controller-manager"
_LAPSED_SECONDS = 120
_ADVICE = "The two cannot share a hub; use another"


async def prepare_hub(hub: Client) -> dict[str, str]:
    """Install or update the CRDs, and say what became of each. Those of the chart are Helm's to update."""
    crds = {crd["metadata"]["name"]: crd for crd in (*hub_crds(), *spark_crds())}
    labels = {
        each["metadata"]["name"]: labels_of(each) async for page in hub.pages(CRD, "", True) for each in page["items"]
    }
    for name in (definition.resource.crd_name for definition in DEFINITIONS):
        if name in labels and OURS not in labels[name]:
            raise FederationError(f"{name} is Karmada's own CRD. {_ADVICE}")
    charted = {name for name in crds if labels.get(name, {}).get("app.kubernetes.io/managed-by") == "Helm"}
    results = await install_crds(hub, (crd for name, crd in crds.items() if name not in charted))
    for resource, obj in admission_objects():
        await hub.apply(resource, obj)
    return {name: results.get(name, "kept") for name in crds}


async def require_crds(hub: Client) -> None:
    discovery = Discovery(hub)
    await discovery.refresh()
    for resource in (definition.resource for definition in DEFINITIONS):
        if resource.kind not in discovery.preferred and not await hub.find(CRD, "", resource.crd_name):
            raise FederationError(f"the hub does not serve {resource.kind}; run `federation init` first")


async def refuse_karmada(hub: Client) -> None:
    """Its controllers would act on the same policies and bindings."""
    for lease in filter(_is_live, await hub.list(LEASE, fieldSelector=_KARMADA_LEASE)):
        raise _rival(lease)


async def watch_for_karmada(hub: Client) -> NoReturn:
    """Raises if Karmada's controllers start later."""
    found: asyncio.Queue[Obj] = asyncio.Queue()

    def look(lease: Obj) -> None:
        if _is_live(lease):
            found.put_nowait(lease)

    leases: Informer[None] = Informer(hub, LEASE, look, fieldSelector=_KARMADA_LEASE)
    watching = asyncio.create_task(leases.run())
    try:
        raise _rival(await found.get())
    finally:
        watching.cancel()


def _is_live(lease: Obj) -> bool:
    renewed = dig(lease, "spec", "holderIdentity") and dig(lease, "spec", "renewTime")
    return bool(renewed) and time.time() - seconds_of(renewed) < _LAPSED_SECONDS


def _rival(lease: Obj) -> FederationError:
    return FederationError(f"Karmada's controllers run on this hub, in {lease['metadata']['namespace']}. {_ADVICE}")
