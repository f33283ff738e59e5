"""A short visit to the hub, for the commands that do one thing and end."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import structlog

from federation.kube.access import Kubeconfig
from federation.kube.client import Client

T = TypeVar("T")


def with_hub(work: Callable[[Client], Awaitable[T]], kubeconfig: str | None, context: str | None) -> T:
    async def connected() -> T:
        async with Client(Kubeconfig(kubeconfig, context), "the hub") as hub:
            return await work(hub)

    # By default logs go to standard output, which is for the command's result.
    structlog.configure([_warning], logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    return asyncio.run(connected())


def _warning(_logger: object, _level: str, event: Any) -> str:
    if event["event"] == "watch failed":  # It is tried again, and a command that depends on it says so itself.
        raise structlog.DropEvent
    return f"Warning: {event!r}"
