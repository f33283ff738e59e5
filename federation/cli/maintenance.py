"""`federation cordon`, `uncordon` and `drain`."""

import click

from federation.api.errors import FederationError
from federation.cli.connection import with_hub
from federation.cli.options import cluster_options, output_option, timeout_option
from federation.cli.output import print_data
from federation.cli.terminal import indented
from federation.kube.client import Client
from federation.membership import drain as service
from federation.membership.drain import Occupant

_LISTED = 20


@click.command()
@click.argument("name")
@cluster_options
def cordon(name: str, kubeconfig: str | None, context: str | None) -> None:
    """Keep new workloads out of a member. Those that are there stay."""
    changed = with_hub(lambda hub: service.cordon(hub, name), kubeconfig, context)
    click.echo(f"{name} {'cordoned' if changed else 'is already cordoned'}")


@click.command()
@click.argument("name")
@cluster_options
def uncordon(name: str, kubeconfig: str | None, context: str | None) -> None:
    """Let a cordoned or drained member take workloads again."""
    changed = with_hub(lambda hub: service.uncordon(hub, name), kubeconfig, context)
    click.echo(f"{name} {'uncordoned' if changed else 'is not cordoned'}")


@click.command()
@click.argument("name")
@cluster_options
@output_option
@click.option("--force", is_flag=True, help="If the member cannot be reached, risk that its workloads run twice.")
@click.option("--dry-run", is_flag=True, help="Only list the workloads that would have to leave.")
@timeout_option(300, "How long to wait. The drain goes on afterwards.")
def drain(
    name: str, kubeconfig: str | None, context: str | None, output: str | None, force: bool, dry_run: bool, timeout: int
) -> None:
    """Cordon a member, and move its workloads to others.

    A batch run that has begun is stopped, and starts again from its beginning. To let it finish, cordon instead.
    """

    async def carry_out(hub: Client) -> tuple[list[Occupant], list[Occupant]]:
        await service.find_member(hub, name)
        found = await service.occupants(hub, name)
        if found and not output:
            verb, most = ("would have to leave", None) if dry_run else ("moving from", _LISTED)
            click.echo(f"{verb} {name}:\n{indented(found, most)}")
        if dry_run:
            return found, found
        await service.start_drain(hub, name, force=force)
        return found, await service.await_drained(hub, name, timeout)

    found, left = with_hub(carry_out, kubeconfig, context)
    if output:
        records = {"workloads": [each.record() for each in found], "remaining": [each.record() for each in left]}
        print_data({"member": name} | records, output)
    elif not left:
        click.echo(f"{name} {'has nothing to move' if dry_run else 'drained'}")
    if left and not dry_run:
        raise FederationError(
            f"after {timeout} s, {name} still has:\n{indented(left, _LISTED)}\n"
            f"The drain goes on while the hub controller runs; `federation uncordon {name}` ends it"
        )
