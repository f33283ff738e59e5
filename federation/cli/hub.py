"""`federation init` and `federation hub`."""

import asyncio
import gc

import click

from federation.api import marks
from federation.api.admission import admission_objects
from federation.api.crds import DEFINITIONS, hub_crds
from federation.api.errors import FederationError
from federation.api.resources import CRD
from federation.cli.options import cluster_options, listen_option, output_option
from federation.cli.output import print_data
from federation.hub.controller import run_hub
from federation.hub.settings import HubKind, Settings
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.kube.crds import OURS, install_crds
from federation.kube.discovery import Discovery
from federation.kube.errors import KubeError
from federation.kube.leader import Leader
from federation.kube.service import probes, run_service
from federation.spark.crds import spark_crds

LEASE_NAME = "federation-hub"


@click.command()
@cluster_options
@output_option
def init(kubeconfig: str | None, context: str | None, output: str | None) -> None:
    """Install the CRDs on a hub. Safe to repeat."""

    async def install() -> dict[str, str]:
        async with Client(Kubeconfig(kubeconfig, context), "the hub") as client:
            for crd in hub_crds():
                name = crd["metadata"]["name"]
                if (found := await client.find(CRD, "", name)) and OURS not in found["metadata"].get("labels", ()):
                    raise FederationError(f"{name} is Karmada's own CRD. The two cannot share a hub; use another")
            results = await install_crds(client, [*hub_crds(), *spark_crds()])
            for resource, obj in admission_objects():
                await client.apply(resource, obj)
            return results

    results = asyncio.run(install())
    if output:
        print_data(results, output)
    else:
        click.echo("\n".join(f"{name} {result}" for name, result in results.items()))


@click.command()
@cluster_options
@listen_option("127.0.0.1:8080")
@click.option("--namespace", default=marks.SYSTEM_NAMESPACE, show_default=True, help="Where the hub keeps its Lease.")
@click.option("--identity", default="", help="Take up the copies of an earlier hub, whose label they carry.")
@click.option(
    "--hub-kind",
    type=click.Choice(["auto", "ordinary", "dedicated"]),
    default="auto",
    show_default=True,
    help="Whether the hub's cluster runs workloads itself. With auto, it does if it has a Node.",
)
@click.option(
    "--eviction-rate",
    type=click.FloatRange(min=0, min_open=True),
    default=Settings.eviction_rate,
    show_default=True,
    help="How many workloads a second taints and outages may move.",
)
def hub(
    kubeconfig: str | None,
    context: str | None,
    listen: tuple[str, int],
    namespace: str,
    identity: str,
    hub_kind: HubKind,
    eviction_rate: float,
) -> None:
    """Run the hub controller. Of several replicas, one leads."""
    settings = Settings(identity, namespace=namespace, kind=hub_kind, eviction_rate=eviction_rate)

    async def term(client: Client) -> None:
        while True:
            try:
                await run_hub(client, settings)
            except KubeError:  # The API server failed before anything had started.
                await asyncio.sleep(1)

    async def serve() -> None:
        credentials = Kubeconfig(kubeconfig, context)
        async with Client(credentials, "hub") as client, Client(credentials, "hub") as elections:
            await _require_crds(client)
            leader = Leader(elections, namespace, LEASE_NAME)
            client.fence = leader.fence
            # What is loaded by now lasts for ever, and objects from JSON have no cycles to collect.
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            async with probes(*listen, lambda: True):
                await leader.lead(lambda: term(client))

    run_service(serve())


async def _require_crds(client: Client) -> None:
    discovery = Discovery(client)
    await discovery.refresh()
    for resource in (definition.resource for definition in DEFINITIONS):
        if resource.kind not in discovery.preferred and not await client.find(CRD, "", resource.crd_name):
            raise FederationError(f"the hub does not serve {resource.kind}; run `federation init` first")
