"""What the commands for daily work share: a connection to the hub, `-n`, and KIND/NAME."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import click
import structlog

from federation.api.errors import FederationError
from federation.api.resources import BINDING
from federation.cli.options import cluster_options
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.overview.lookup import Kinds, short_name
from federation.overview.workloads import Workload

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_COMPLETION_SECONDS = 5


class Hub(NamedTuple):
    client: Client
    kinds: Kinds
    namespace: str


def hub_options(command: F) -> F:
    """Adds the parameters `kubeconfig`, `context` and `namespace`, which `on_hub` reads."""
    namespace = click.option("-n", "--namespace", metavar="NAME", help="Instead of the context's namespace.")
    return cluster_options(namespace(command))


def on_hub(
    work: Callable[[Hub], Awaitable[T]], kubeconfig: str | None, context: str | None, namespace: str | None
) -> T:
    async def main() -> T:
        credentials = Kubeconfig(kubeconfig, context)
        async with Client(credentials, "the hub") as client:
            return await work(Hub(client, await Kinds.of(client), namespace or (await credentials.access()).namespace))

    structlog.configure([_warning], logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    try:
        return asyncio.run(main())
    except* BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(0) from None


def _warning(_logger: object, _level: str, event: Any) -> str:
    if event["event"] == "watch failed":  # The command says so itself.
        raise structlog.DropEvent
    return f"Warning: {event!r}"


def targets_of(words: Sequence[str]) -> list[str]:
    """Both of kubectl's forms, KIND NAME... and KIND/NAME..., as the second. A lone NAME stays as it is."""
    if len(words) == 1 or all("/" in word for word in words):
        return list(words)
    if any("/" in word for word in words):
        raise click.UsageError("write either KIND NAME... or KIND/NAME..., not both")
    return [f"{words[0]}/{name}" for name in words[1:]]


def target_of(words: Sequence[str]) -> str:
    if len(targets := targets_of(words)) != 1:
        raise click.UsageError("name one workload, as KIND/NAME")
    return targets[0]


def complete_targets(ctx: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    """The namespace's workloads. A shell must not be shown errors, nor wait long."""

    async def names(hub: Hub) -> list[str]:
        async with asyncio.timeout(_COMPLETION_SECONDS):
            refs = [Workload.of(each).ref for each in await hub.client.list(BINDING, hub.namespace)]
        spellings = ((f"{ref.kind.name.lower()}/{ref.name}", short_name(ref), ref.name) for ref in refs)
        matches = (next((word for word in each if word.startswith(typed)), "") for each in spellings)
        return sorted({word for word in matches if word and word.isprintable()})

    with suppress(FederationError, TimeoutError):
        return on_hub(names, *(ctx.params.get(name) for name in ("kubeconfig", "context", "namespace")))
    return []
