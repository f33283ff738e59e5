"""What the commands for daily work share: the hub's kinds, `-n`, and KIND/NAME."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import click

from federation.api.errors import FederationError
from federation.cli.connection import with_hub
from federation.cli.options import F, cluster_options
from federation.kube.client import Client
from federation.overview.lookup import Kinds, propagated, short_name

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
    async def in_namespace(client: Client) -> T:
        kinds, access = await Kinds.of(client), await client.credentials.access()
        return await work(Hub(client, kinds, namespace or access.namespace))

    try:
        return with_hub(in_namespace, kubeconfig, context)
    except* BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(0) from None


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
            refs = await propagated(hub.client, hub.namespace)
        spellings = ((f"{ref.kind.name.lower()}/{ref.name}", short_name(ref), ref.name) for ref in refs)
        matches = (next((word for word in each if word.startswith(typed)), "") for each in spellings)
        return sorted({word for word in matches if word and word.isprintable()})

    with suppress(FederationError, TimeoutError):
        return on_hub(names, *(ctx.params.get(name) for name in ("kubeconfig", "context", "namespace")))
    return []
