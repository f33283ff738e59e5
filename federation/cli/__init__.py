"""The `federation` command. Each subcommand is imported only when it is called."""

import atexit
import gc
import importlib
from typing import Any

import click

from federation.api.errors import FederationError
from federation.cli.terminal import printable

SECTIONS = {
    "Try it": {
        "sandbox:demo": "Run Spark on a local fleet, whole and split.",
        "sandbox:sandbox": "Run a fleet on this machine, with no containers.",
    },
    "Write policies": {
        "authoring:validate": "Check policies and workloads, with no cluster.",
        "authoring:plan": "Show what the hub would do with these files.",
        "interpret:interpret": "Run an interpreter operation on files.",
    },
    "Follow workloads": {
        "fleet:get": "List workloads, the queue, members or policies.",
        "fleet:explain": "Say why a workload is where it is, or why it waits.",
        "workloads:logs": "Print a workload's logs, from whichever member.",
        "workloads:suspend": "Stop a workload's pods in every member.",
        "workloads:resume": "Let a suspended workload run again.",
        "dashboard:dashboard": "Serve a read-only web view of the fleet.",
    },
    "Manage members": {
        "membership:join": "Make a cluster a member of the fleet.",
        "membership:unjoin": "Drain a member, and remove it from the fleet.",
        "maintenance:cordon": "Keep new workloads out of a member.",
        "maintenance:uncordon": "Let a member take workloads again.",
        "maintenance:drain": "Cordon a member, and move its workloads to others.",
    },
    "Run the controllers": {
        "init:init": "Install the CRDs on a hub.",
        "hub:hub": "Run the hub controller.",
        "operator:operator": "Run Spark applications in one cluster.",
    },
}
"""Each command as MODULE:NAME in this package, with its line in `--help`, which then needs to import none."""
MODULES = {name: module for section in SECTIONS.values() for module, name in (each.split(":") for each in section)}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{MODULES[cmd_name]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(path.partition(":")[2].ljust(9), line) for path, line in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(50_000)  # Imports and JSON make many objects, and few cycles.
        atexit.register(gc.freeze)  # Or Python looks through them all as it ends.
        try:
            return super().invoke(ctx)
        except (FederationError, ExceptionGroup) as error:
            cause: Exception = error
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, FederationError):
                raise click.ClickException(printable(str(cause), keep="\n")) from None
            raise


@click.group("federation", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kube-federation")
def main() -> None:
    """Place, split and run Spark and other workloads across Kubernetes clusters."""
