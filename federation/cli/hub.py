"""`federation hub`."""

import asyncio
import gc

import click
import orjson

from federation.api import marks
from federation.api.operator import OperatorPods
from federation.cli.options import cluster_options, listen_option
from federation.hub.controller import run_hub
from federation.hub.installation import prepare_hub, refuse_karmada, require_crds, watch_for_karmada
from federation.hub.settings import HubKind, Settings
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.kube.errors import KubeError
from federation.kube.leader import Leader
from federation.kube.service import probes, run_service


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
@click.option("--install-crds", is_flag=True, help="Do first what `federation init` does.")
@click.option("--operator-image", metavar="IMAGE", help="The operator to run in members that ask for one.")
@click.option("--operator-pods", metavar="JSON", help="More about that operator's pods, as in the chart's `operator`.")
def hub(
    kubeconfig: str | None,
    context: str | None,
    listen: tuple[str, int],
    namespace: str,
    identity: str,
    hub_kind: HubKind,
    eviction_rate: float,
    install_crds: bool,
    operator_image: str | None,
    operator_pods: str | None,
) -> None:
    """Run the hub controller. Of several replicas, one leads."""
    operator = _operator(operator_image, operator_pods)
    settings = Settings(identity, namespace=namespace, kind=hub_kind, eviction_rate=eviction_rate, operator=operator)

    async def term(client: Client) -> None:
        while True:
            try:
                await run_hub(client, settings)
            except KubeError:  # The API server failed before anything had started.
                await asyncio.sleep(1)

    async def serve() -> None:
        credentials = Kubeconfig(kubeconfig, context)
        async with Client(credentials, "hub") as client, Client(credentials, "hub-lease") as elections:
            await refuse_karmada(client)
            await (prepare_hub if install_crds else require_crds)(client)
            leader = Leader(elections, namespace, marks.HUB_LEASE)
            client.fence = leader.fence
            # What is loaded by now lasts for ever, and objects from JSON have no cycles to collect.
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            async with probes(*listen, lambda: True), asyncio.TaskGroup() as tasks:
                tasks.create_task(watch_for_karmada(elections))
                await leader.lead(lambda: term(client))

    run_service(serve())


def _operator(image: str | None, pods: str | None) -> OperatorPods | None:
    if image is None:
        if pods:
            raise click.UsageError("--operator-pods needs --operator-image.")
        return None
    try:
        return OperatorPods.parse({**orjson.loads(pods or "{}"), "image": image})
    except (ValueError, TypeError):
        raise click.BadParameter("it is not a JSON object", param_hint="--operator-pods") from None
