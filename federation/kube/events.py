"""Kubernetes Events, for what a person must know."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import NoReturn

import structlog

from federation.api.errors import FederationError
from federation.api.objects import Obj, timestamp
from federation.api.resources import EVENT
from federation.kube.client import Client

log = structlog.get_logger()


class Recorder:
    """Sends events in the background while `run` runs. They never hold up work: under a flood they are dropped."""

    def __init__(self, client: Client, component: str) -> None:
        self._client, self._component = client, component
        self._outbox: asyncio.Queue[Obj] = asyncio.Queue(maxsize=4096)

    def record(self, about: Obj, reason: str, message: str, *, warning: bool = False) -> None:
        metadata, now = about["metadata"], timestamp(time.time())
        subject = {field: metadata[field] for field in ("namespace", "name", "uid") if field in metadata}
        event = {
            "metadata": {
                "namespace": metadata.get("namespace", "default"),
                "name": f"{metadata['name'][:230].rstrip('-.')}.{secrets.token_hex(8)}",
            },
            "involvedObject": {"apiVersion": about["apiVersion"], "kind": about["kind"], **subject},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._outbox.put_nowait(event)

    async def run(self) -> NoReturn:
        while True:
            event = await self._outbox.get()
            try:
                await self._client.create(EVENT, event)
            except FederationError as error:
                log.info("event dropped", reason=event["reason"], error=str(error))
