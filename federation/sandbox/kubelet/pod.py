"""One pod's life on a node: run it, report its status, and complete its deletion."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import structlog

from federation.api.errors import FederationError
from federation.api.objects import Obj, dig, is_terminating, key_of, timestamp
from federation.api.resources import POD
from federation.kube.client import Client
from federation.kube.errors import ApiError, Conflict, KubeError, NotFound, Refused

T = TypeVar("T")
Runner: TypeAlias = Callable[["Pod"], Awaitable[int]]
"""Runs a pod's main container once: calls `started`, heeds `stopping`, and returns the exit code."""

START_ERROR = 128
TERMINATED = 143

log = structlog.get_logger()


class Stopped(Exception):
    """The pod was deleted while it waited for something."""


async def first(*steps: Coroutine[Any, Any, T]) -> T:
    """The result of whichever step ends first. The others are cancelled."""
    tasks = [asyncio.create_task(step) for step in steps]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()


class Pod:
    def __init__(self, obj: Obj, client: Client, folder: Path, address: str, owner: "Pod | None") -> None:
        self.obj = obj
        """The latest that the API server has said."""
        self.client = client
        self.namespace, self.name = key_of(obj)
        self.uid: str = obj["metadata"]["uid"]
        self.address: str = dig(obj, "status", "podIP", default=address)
        self.owner = owner
        self.folder = folder
        self.log = folder.with_name(f"{folder.name}.log")
        self.gone = False
        self.ended = dig(obj, "status", "phase") in ("Succeeded", "Failed")
        self.inherited = dig(obj, "status", "phase") == "Running"
        """Whether an earlier kubelet stand-in started it."""
        self.finishing = asyncio.Event()
        """Set by a pretended pod that is about to exit of its own accord."""
        self._changed = asyncio.Event()
        self._accepted = self._started = dig(obj, "status", "startTime", default=timestamp(time.time()))
        self._restarts = 0
        self._last_state: Obj = {}

    @property
    def container(self) -> Obj:
        """The first container. Any others are reported as sharing its fate."""
        container: Obj = self.obj["spec"]["containers"][0]
        return container

    @property
    def stopping(self) -> bool:
        return self.gone or is_terminating(self.obj)

    @property
    def grace(self) -> float:
        return 0 if self.gone else float(self.obj["metadata"].get("deletionGracePeriodSeconds", 0))

    def update(self, obj: Obj | None) -> None:
        self.obj, self.gone = obj or self.obj, obj is None
        self._changed.set()
        self._changed = asyncio.Event()

    async def changed(self, timeout: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._changed.wait()

    async def until(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._changed.wait()

    async def insist(self, request: Callable[[], Awaitable[T]]) -> T:
        """Repeat a request until it succeeds, as a kubelet waits for a volume. The pod's log says why."""
        for attempt in itertools.count():
            if self.stopping:
                break
            try:
                return await request()
            except Refused:
                raise
            except KubeError as error:
                if attempt == 5:
                    self.say(f"waiting: {error}")
                await self.changed(min(0.05 * 2 ** min(attempt, 5), 1))
        raise Stopped

    def say(self, line: str) -> None:
        with self.log.open("a") as file:
            print(f"sandbox: {line}", file=file)

    async def started(self, *, ready: bool = True) -> None:
        await self._report("Running", {"running": {"startedAt": self._started}}, ready=ready)

    async def live(self, run: Runner) -> None:
        if not self.ended:
            state = await self._run_to_the_end(run)
            self.ended = True
            await self._report("Failed" if state["terminated"]["exitCode"] else "Succeeded", state)
        await self.until(lambda: self.stopping)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
        await self._write(lambda: self.client.request("DELETE", POD.path(self.namespace, self.name), options))
        await self.until(lambda: self.gone)

    async def _run_to_the_end(self, run: Runner) -> Obj:
        policy = self.obj["spec"]["restartPolicy"]
        while True:
            state = await self._run_once(run)
            failed = state["terminated"]["exitCode"] != 0
            if self.stopping or policy == "Never" or (policy == "OnFailure" and not failed):
                return state
            self._last_state = state
            await self._report("Running", {"waiting": {"reason": "CrashLoopBackOff"}})
            await self.until(lambda: self.stopping, min(2**self._restarts, 300))
            if self.stopping:
                return state
            self._restarts += 1

    async def _run_once(self, run: Runner) -> Obj:
        self._started = timestamp(time.time())
        ending: Obj
        try:
            code = TERMINATED if self.stopping else await run(self)
            ending = {"exitCode": code, "reason": "Error" if code else "Completed"}
        except Stopped:
            ending = {"exitCode": TERMINATED, "reason": "Error"}
        except Exception as error:
            if not isinstance(error, FederationError):
                log.exception("cannot run pod", pod=self.name)
            self.say(str(error))
            ending = {"exitCode": START_ERROR, "reason": "StartError", "message": str(error)}
        return {"terminated": ending | {"startedAt": self._started, "finishedAt": timestamp(time.time())}}

    async def _report(self, phase: str, state: Obj, *, ready: bool = False) -> None:
        def statuses(field: str, state: Obj, **rest: object) -> list[Obj]:
            return [
                {"name": each["name"], "image": each["image"], "imageID": "", "state": state, **rest}
                for each in self.obj["spec"].get(field, [])
            ]

        def condition(name: str, holds: bool, since: str) -> Obj:
            return {"type": name, "status": str(holds), "lastTransitionTime": since}

        now = timestamp(time.time())
        initialized = {"exitCode": 0, "reason": "Completed", "startedAt": self._accepted, "finishedAt": self._accepted}
        status = {
            "phase": phase,
            "hostIP": "127.0.0.1",
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self._accepted,
            "conditions": [
                condition("Initialized", True, self._accepted),
                condition("ContainersReady", ready, now),
                condition("Ready", ready, now),
            ],
            "initContainerStatuses": statuses("initContainers", {"terminated": initialized}, ready=True),
            "containerStatuses": statuses(
                "containers",
                state,
                ready=ready,
                started="running" in state,
                restartCount=self._restarts,
                lastState=self._last_state,
            ),
        }
        # A strategic merge keeps the conditions that others wrote.
        path, patch = POD.path(self.namespace, self.name, "status"), {"metadata": {"uid": self.uid}, "status": status}
        merge = "application/strategic-merge-patch+json"
        await self._write(lambda: self.client.request("PATCH", path, patch, content_type=merge))

    async def _write(self, request: Callable[[], Awaitable[object]]) -> None:
        """Outlast an API server's restart. A refusal means that the pod was replaced, or that another ended it."""
        while not self.gone:
            try:
                await request()
            except (NotFound, Conflict, Refused) as error:
                if isinstance(error, Refused):
                    log.warning("write refused", pod=self.name, error=str(error))
            except KubeError as error:
                await self.changed(max(0.25, error.retry_after if isinstance(error, ApiError) else 0))
                continue
            return
