"""`federation operator`."""

import click

from federation.api.marks import SYSTEM_NAMESPACE
from federation.cli.options import cluster_options, listen_option
from federation.kube.access import Kubeconfig
from federation.kube.service import run_service
from federation.member.operator import Operator
from federation.spark.apis import APIS
from federation.spark.lifecycle import Options


@click.command()
@cluster_options
@listen_option("127.0.0.1:8081")
@click.option("--install-crds", is_flag=True, help="Install the served APIs' CRDs where they are missing.")
def operator(kubeconfig: str | None, context: str | None, listen: tuple[str, int], install_crds: bool) -> None:
    """Run Spark applications in one cluster, with or without a hub."""
    service = Operator(Kubeconfig(kubeconfig, context), tuple(APIS.values()), Options(), SYSTEM_NAMESPACE, install_crds)
    run_service(service.run(listen))
