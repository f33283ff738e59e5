"""`federation cordon`, `uncordon` and `drain`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from federation.api.errors import FederationError
from federation.cli.options import cluster_options, output_option
from federation.cli.output import print_data
from federation.cli.terminal import printable
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.membership import drain as service
from federation.membership.drain import Occupant

T = TypeVar("T")
_LISTED = 20


@click.command()
@click.argument("name")
@cluster_options
def cordon(name: str, kubeconfig: str | None, context: str | None) -> None:
    """Keep new workloads out of a member. Those that are there stay."""
    changed = _on_hub(kubeconfig, context, lambda hub: service.cordon(hub, name))
    click.echo(f"{name} {'cordoned' if changed else 'is already cordoned'}")


@click.command()
@click.argument("name")
@cluster_options
def uncordon(name: str, kubeconfig: str | None, context: str | None) -> None:
    """Let a cordoned or drained member take workloads again."""
    changed = _on_hub(kubeconfig, context, lambda hub: service.uncordon(hub, name))
    click.echo(f"{name} {'uncordoned' if changed else 'is not cordoned'}")


@click.command()
@click.argument("name")
@cluster_options
@output_option
@click.option("--force", is_flag=True, help="If the member cannot be reached, risk that its workloads run twice.")
@click.option("--dry-run", is_flag=True, help="Only list the workloads that would move.")
@click.option(
    "--timeout",
    type=click.IntRange(min=0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait. The drain goes on afterwards.",
)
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
            click.echo(f"{'would move' if dry_run else 'moving'} from {name}:\n{_listing(found)}")
        if dry_run:
            return found, found
        await service.start_drain(hub, name, force=force)
        return found, await service.await_drained(hub, name, timeout)

    found, left = _on_hub(kubeconfig, context, carry_out)
    if output:
        records = {"workloads": [each.record() for each in found], "remaining": [each.record() for each in left]}
        print_data({"member": name} | records, output)
    elif not left:
        click.echo(f"{name} {'has nothing to move' if dry_run else 'drained'}")
    if left and not dry_run:
        raise FederationError(
            f"after {timeout} s, {name} still has:\n{_listing(left)}\n"
            f"The drain goes on while the hub controller runs; `federation uncordon {name}` ends it"
        )


def _listing(occupants: list[Occupant]) -> str:
    lines = [
        f"  {each.ref}{' (running)' if each.running else ''}{f': {each.why}' if each.why else ''}"
        for each in occupants[:_LISTED]
    ]
    more = [f"  and {len(occupants) - _LISTED} more"] if len(occupants) > _LISTED else []
    return "\n".join(map(printable, lines + more))


def _on_hub(kubeconfig: str | None, context: str | None, work: Callable[[Client], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with Client(Kubeconfig(kubeconfig, context), "the hub") as hub:
            return await work(hub)

    return asyncio.run(connected())
