"""The kubelet of all of one member's nodes."""

import asyncio
import ipaddress
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from federation.api.objects import Obj, labels_of
from federation.api.resources import POD
from federation.kube.client import Client
from federation.kube.informer import Informer, Key, trimmed
from federation.sandbox.kubelet.pod import Pod, Runner

_STATEFUL = "statefulset.kubernetes.io/pod-name"


class Kubelet:
    """Gives each pod that the scheduler has bound a task of its own, and serves the pods' logs."""

    def __init__(
        self,
        client: Client,
        folder: Path,
        addresses: Iterator[ipaddress.IPv4Address],
        runner_for: Callable[[Obj], Runner],
    ) -> None:
        self._client, self._folder, self._addresses, self._runner_for = client, folder, addresses, runner_for
        self._pods: dict[Key, Pod] = {}
        self._lasting: dict[Key, str] = {}
        self._tasks = asyncio.TaskGroup()
        self.app = web.Application()
        self.app.add_routes([web.get("/containerLogs/{namespace}/{name}/{container}", self._logs)])

    async def run(self) -> None:
        async with self._tasks:
            await Informer(self._client, POD, trimmed, self._changed, fieldSelector="spec.nodeName!=").run()

    def _changed(self, key: Key, _old: Obj | None, new: Obj | None) -> None:
        if pod := self._pods.get(key):
            if new and new["metadata"]["uid"] == pod.uid:
                pod.update(new)
                return
            self._pods.pop(key).update(None)
        if new:
            folder = self._folder / new["metadata"]["uid"]
            owners = (each["name"] for each in new["metadata"].get("ownerReferences", []) if each["kind"] == "Pod")
            owner = self._pods.get((key[0], next(owners, "")))
            address = str(next(self._addresses))
            if _STATEFUL in labels_of(new):  # Others were given this address in place of a Service's name.
                address = self._lasting.setdefault(key, address)
            self._pods[key] = pod = Pod(new, self._client, folder, address, owner)
            self._tasks.create_task(self._live(pod))

    async def _live(self, pod: Pod) -> None:
        await pod.live(self._runner_for(pod.obj))
        pod.log.unlink(missing_ok=True)
        shutil.rmtree(pod.folder, ignore_errors=True)

    async def _logs(self, request: web.Request) -> web.StreamResponse:
        pod = self._pods.get((request.match_info["namespace"], request.match_info["name"]))
        if pod is None or not pod.log.exists():
            raise web.HTTPBadRequest(text=f'container "{request.match_info["container"]}" is waiting to start')
        follow = request.query.get("follow") == "true"
        reply = web.StreamResponse(headers={"Content-Type": "text/plain"})
        with pod.log.open("rb") as file, suppress(ConnectionError):
            await reply.prepare(request)
            if "tailLines" in request.query:
                lines = file.readlines()
                await reply.write(b"".join(lines[max(0, len(lines) - int(request.query["tailLines"])) :]))
            while True:
                last = not follow or pod.ended or pod.gone or request.transport is None
                await reply.write(file.read())
                if last:
                    break
                await asyncio.sleep(0.1)
        return reply
