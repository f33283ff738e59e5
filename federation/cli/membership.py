"""`federation join` and `federation unjoin`."""

import re
import signal
import sys

import click

from federation.api.cluster import OPERATOR_READY, Cluster
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.model import find_condition
from federation.cli.connection import with_hub
from federation.cli.options import cluster_options, output_option, timeout_option
from federation.cli.output import print_data
from federation.cli.terminal import indented, printable, warn
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.membership import drain
from federation.membership import join as joining
from federation.membership import unjoin as unjoining

_context_option = click.option("--cluster-context", metavar="NAME", help="The context of --cluster-kubeconfig to use.")


def _labels(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.strip().partition("=") for text in given for pair in text.split(",")]
    for key, equals, _ in pairs:
        if not (key and equals):
            raise click.BadParameter(f"{key!r} is not KEY=VALUE")
    return {key: value for key, _, value in pairs}


@click.command()
@click.argument("name")
@click.option("--cluster-kubeconfig", required=True, metavar="FILE", help="An administrator's. It is not stored.")
@_context_option
@cluster_options
@output_option
@click.option("-l", "--label", "--labels", "labels", multiple=True, callback=_labels, metavar="KEY=VALUE,...")
@click.option("--provider", metavar="NAME", help="By default, that of the member's nodes.")
@click.option("--region", metavar="NAME", help="By default, that of the member's nodes.")
@click.option("--zone", "zones", multiple=True, metavar="NAME", help="Repeatable. By default, those of its nodes.")
@click.option("--api-endpoint", metavar="URL", help="Where the hub reaches the member, if not as the kubeconfig does.")
@click.option("--proxy-url", metavar="URL", help="An HTTP proxy between the hub and the member.")
@click.option("--insecure-skip-tls-verify", is_flag=True, help="Have the hub accept any certificate from the member.")
@click.option(
    "--operator/--no-operator", default=None, help="Whether the hub runs a Spark operator there, as by default."
)
@click.option("--rotate", is_flag=True, help="Give the hub a new token, and end the old one.")
@click.option("--take-over", is_flag=True, help="Join a member of another hub, and end that hub's access.")
@click.option("--namespace", default=SYSTEM_NAMESPACE, show_default=True, help="Where the hub keeps the credential.")
@timeout_option(60, "How long to wait for Ready, and then for the operator. 0 waits for neither.")
def join(
    name: str,
    cluster_kubeconfig: str,
    cluster_context: str | None,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
    labels: dict[str, str],
    provider: str | None,
    region: str | None,
    zones: tuple[str, ...],
    api_endpoint: str | None,
    proxy_url: str | None,
    insecure_skip_tls_verify: bool,
    operator: bool | None,
    rotate: bool,
    take_over: bool,
    namespace: str,
    timeout: int,
) -> None:
    """Make a cluster a member of the fleet. Safe to repeat: that changes only what the options name."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise click.BadParameter("use at most 63 lower-case letters, digits and inner hyphens", param_hint="NAME")
    given = {
        "provider": provider,
        "region": region,
        "zones": list(zones) or None,
        "apiEndpoint": api_endpoint,
        "proxyURL": proxy_url,
        "insecureSkipTLSVerification": insecure_skip_tls_verify or None,
        "sparkOperator": None if operator is None else "Managed" if operator else "Own",
    }
    spec = {field: value for field, value in given.items() if value is not None}
    request = joining.Request(name, spec, labels, namespace, rotate, take_over, timeout)

    async def carry_out(hub: Client) -> Cluster:
        async with Client(_admin(cluster_kubeconfig, cluster_context), name) as member:
            cluster = await joining.join(hub, member, request, warn)
            if not output:
                click.echo(f"{name} joined" + (", and is Ready" if cluster.ready else ""))
            return await joining.await_operator(hub, cluster, timeout)

    _cancel_on_sigterm()
    cluster = with_hub(carry_out, kubeconfig, context)
    condition = find_condition(cluster.status.conditions, OPERATOR_READY)
    if condition and condition.status != "True":
        warn(f"Spark applications wait for an operator. {condition.message}")
    if output:
        print_data(cluster.dump(), output)
    elif condition and condition.status == "True":
        click.echo(printable(condition.message))


@click.command()
@click.argument("name")
@click.option("--cluster-kubeconfig", metavar="FILE", help="To reach the member with, if not the hub's credential.")
@_context_option
@cluster_options
@output_option
@click.option("--force", is_flag=True, help="Finish though the member cannot be reached. Its work may then run twice.")
@click.option("--dry-run", is_flag=True, help="Only list the workloads that would be stopped there.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask at a terminal before stopping workloads.")
@timeout_option(300, "How long to wait for the workloads to go, and then for the operator.", least=1)
def unjoin(
    name: str,
    cluster_kubeconfig: str | None,
    cluster_context: str | None,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
    force: bool,
    dry_run: bool,
    yes: bool,
    timeout: int,
) -> None:
    """Drain a member, remove the operator and the hub's account from it, and forget it.

    Its workloads start again in other members where their policies allow that, and otherwise wait.
    """
    if cluster_context and not cluster_kubeconfig:
        raise click.UsageError("--cluster-context needs --cluster-kubeconfig.")

    async def look(hub: Client) -> tuple[Cluster, list[drain.Occupant]]:
        return await drain.find_member(hub, name), await drain.occupants(hub, name)

    async def carry_out(hub: Client) -> list[str]:
        admin = None if cluster_kubeconfig is None else _admin(cluster_kubeconfig, cluster_context)
        return await unjoining.unjoin(hub, cluster, admin, force, timeout, warn)

    _cancel_on_sigterm()
    cluster, found = with_hub(look, kubeconfig, context)
    asks = bool(found) and not (dry_run or yes) and sys.stdin.isatty()
    if found and (asks or not output):
        click.echo(f"{'would stop' if dry_run or asks else 'stopping'} in {name}:\n{indented(found)}", err=bool(output))
    if asks:
        click.confirm("Go on?", abort=True, err=True)
    left = [] if dry_run else with_hub(carry_out, kubeconfig, context)
    if output:
        print_data({"member": name, "workloads": [each.record() for each in found], "left": left}, output)
    elif not dry_run:
        click.echo(f"{name} unjoined" + (f". Left there:\n{indented(left)}" if left else ""))
    elif not found:
        click.echo(f"{name} has nothing to stop")


def _admin(path: str, context: str | None) -> Kubeconfig:
    if not path:  # As from an unset variable. It would stand for KUBECONFIG.
        raise click.BadParameter("it is empty", param_hint="--cluster-kubeconfig")
    return Kubeconfig(path, context)


def _cancel_on_sigterm() -> None:
    """As Ctrl-C does, so that the work can take back what it has done."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
