"""`federation sandbox` and `federation demo`."""

import importlib.util
import shlex
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from federation.api.errors import FederationError
from federation.api.words import counted

if TYPE_CHECKING:
    from federation.sandbox.fleet import Sandbox

MOST_MEMBERS = 20

_FOLDER = click.Path(file_okay=False, path_type=Path)
_folder_option = click.option("--dir", "folder", type=_FOLDER, help="The folder for kubeconfigs, logs and state.")
_simulate_option = click.option("--simulate", is_flag=True, help="Only pretend to run Spark's pods. Needs no Java.")


@click.group()
def sandbox() -> None:
    """Run a fleet on this machine, with no containers."""


@sandbox.command()
@click.option("--members", type=click.IntRange(1, MOST_MEMBERS), default=2, show_default=True, help="How many.")
@_folder_option
@_simulate_option
def up(members: int, folder: Path | None, simulate: bool) -> None:
    """Start a hub and its members, and leave them running."""
    _require_extra(spark=not simulate)
    from federation.sandbox.fleet import Sandbox
    from federation.sandbox.folder import default_folder

    click.echo(f"Starting a hub and {counted(members, 'member')}...", err=True)
    fleet = Sandbox(folder or default_folder(), members, simulate=simulate)
    _run(fleet, lambda fleet: fleet.start(dashboard=True), keep=True)


@sandbox.command()
@click.option("--dir", "folder", type=_FOLDER, help="The sandbox's folder, if it is not the latest one.")
def down(folder: Path | None) -> None:
    """End a sandbox's processes, and delete its files."""
    _require_extra(spark=False)
    from federation.sandbox.folder import holds_sandbox, latest_folder, remove

    folder = folder or latest_folder()
    if holds_sandbox(folder):
        click.echo(f"Ended {remove(folder)} processes, and removed the sandbox in {folder}.")
    else:
        click.echo(f"There is no sandbox in {folder}.")


@click.command()
@_simulate_option
@click.option("--keep", is_flag=True, help="Leave the fleet running afterwards.")
@_folder_option
def demo(simulate: bool, keep: bool, folder: Path | None) -> None:
    """Run Spark on a local fleet: one application whole, and one split."""
    _require_extra(spark=not simulate)
    from rich.console import Console

    from federation.sandbox.demo.story import Story
    from federation.sandbox.fleet import Sandbox
    from federation.sandbox.folder import default_folder

    place = folder or (default_folder() if keep else Path(tempfile.mkdtemp(prefix="federation-demo-")))
    console = Console(highlight=False, soft_wrap=True)
    try:
        _run(Sandbox(place, simulate=simulate), lambda fleet: Story(fleet, console).tell(), keep=keep)
    finally:
        if not folder and place.exists() and not any(place.iterdir()):
            place.rmdir()
    if not keep:
        click.echo("\nThe fleet is gone again. Add --keep to leave it running and look around.")


def _run(fleet: "Sandbox", work: Callable[["Sandbox"], Awaitable[None]], *, keep: bool) -> None:
    """Whatever goes wrong, no process stays. The files stay only after a failure, for their logs."""
    import asyncio

    from federation.sandbox.folder import remember, remove

    async def main() -> None:
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))
        async with fleet:
            try:
                await work(fleet)
                if keep:
                    await fleet.dashboard.start()
            except FederationError as error:
                raise FederationError(f"{error}\nThe logs are in {fleet.folder / 'logs'}") from None
            except asyncio.CancelledError:
                remove(fleet.folder)
                raise
            if keep:
                fleet.keep()

    # A background job inherits an ignored SIGINT, and would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    asyncio.run(main())
    if keep:
        remember(fleet.folder)
        click.echo(_next_steps(fleet))
    else:
        remove(fleet.folder)


def _next_steps(fleet: "Sandbox") -> str:
    def quoted(path: Path) -> str:
        return shlex.quote(str(path))

    files = ", ".join(plane.kubeconfig.name for plane in fleet.planes.values())
    example = Path(__file__).parents[1] / "sandbox/demo/pi.yaml"
    return f"""
The fleet is running. {fleet.folder} holds {files} and logs/.

Dashboard: {fleet.dashboard.url}/

Try:

  export KUBECONFIG={quoted(fleet.hub.kubeconfig)} PATH="$PATH":{quoted(fleet.tools)}
  federation get clusters
  kubectl apply -f {quoted(example)}
  federation get
  federation explain pi
  federation logs -f pi

End it with: federation sandbox down"""


def _require_extra(*, spark: bool) -> None:
    if sys.platform != "linux":
        raise FederationError("the sandbox runs only on Linux; on this system, run it in a Linux container or VM")
    needed = ("psutil", "rattler", "trustme", *(["pyspark"] if spark else []))
    if missing := [name for name in needed if not importlib.util.find_spec(name)]:
        raise FederationError(f"the sandbox needs {', '.join(missing)}: pip install 'kube-federation[sandbox]'")
