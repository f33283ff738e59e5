"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def cluster_options(command: F) -> F:
    """Adds the parameters `kubeconfig` and `context`."""
    kubeconfig = click.option("--kubeconfig", metavar="FILE", help="The kubeconfig to use, instead of KUBECONFIG.")
    context = click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    return kubeconfig(context(command))


def output_option(command: F) -> F:
    """Adds the parameter `output`: json, yaml or None."""
    choices = click.Choice(["json", "yaml"])
    return click.option("-o", "--output", type=choices, help="Print data for a program to read.")(command)


def timeout_option(default: int, meaning: str, least: int = 0) -> Callable[[F], F]:
    """Adds the parameter `timeout`, in seconds."""
    return click.option(
        "--timeout", type=click.IntRange(least), default=default, show_default=True, metavar="SECONDS", help=meaning
    )


def listen_option(default: str, purpose: str = "health and metrics") -> Callable[[F], F]:
    """Adds the parameter `listen`: a host and a port."""
    return click.option(
        "--listen",
        default=default,
        show_default=True,
        metavar="HOST:PORT",
        callback=lambda _context, _option, value: parse_address(value),
        help=f"Where to serve {purpose}. Port 0 picks a free one.",
    )


def parse_address(value: str) -> tuple[str, int]:
    host, _, port = value.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter(f"{value!r} is not HOST:PORT; write it like 127.0.0.1:8080")
    return host.strip("[]"), int(port)
