"""The `federation` command. Each subcommand is imported only when it is called."""

import importlib
from typing import Any

import click

from federation.api.errors import FederationError
from federation.cli.terminal import printable

COMMANDS = {
    "demo": "sandbox:demo",
    "sandbox": "sandbox:sandbox",
    "init": "hub:init",
    "hub": "hub:hub",
    "operator": "operator:operator",
    "interpret": "interpret:interpret",
    "join": "membership:join",
    "unjoin": "membership:unjoin",
    "cordon": "maintenance:cordon",
    "uncordon": "maintenance:uncordon",
    "drain": "maintenance:drain",
    "validate": "authoring:validate",
    "plan": "authoring:plan",
    "get": "fleet:get",
    "explain": "fleet:explain",
    "logs": "workloads:logs",
    "suspend": "workloads:suspend",
    "resume": "workloads:resume",
    "dashboard": "dashboard:dashboard",
}
"""Each command's module in this package, and its name there."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
        return command

    def invoke(self, ctx: click.Context) -> Any:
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
