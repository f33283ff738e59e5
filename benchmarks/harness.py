"""A hub controller over real API servers, with the benchmark playing the members' operators. No pod is made."""

import asyncio
import re
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp
import psutil

from federation.api.objects import Obj, dig
from federation.api.resources import KUBEFLOW_APPLICATION, NAMESPACE, POLICY, Resource
from federation.kube.crds import install_crds
from federation.kube.errors import NotFound
from federation.kube.informer import Informer, Key
from federation.sandbox.fleet import Sandbox, together
from federation.sandbox.planes import Plane
from federation.spark.crds import spark_crds

ONE_MEMBER = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]}
_NODES, _NODE_ROOM = 20, {"cpu": "512", "memory": "2Ti", "pods": "500"}
_LANES = 16
_PATIENCE = 1800


def manifest(resource: Resource, namespace: str, name: str, **fields: object) -> Obj:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": resource.api_version, "kind": resource.kind_name, "metadata": metadata, **fields}


def application(namespace: str, name: str, **spec: object) -> Obj:
    size = {"cores": 1, "memory": "512m"}
    program = {"type": "Scala", "mainClass": "org.example.Main", "mainApplicationFile": "local:///opt/app/main.jar"}
    pods = {"driver": size | {"serviceAccount": "spark"}, "executor": size | {"instances": 2}}
    spec = {"image": "spark:4.0.0", "sparkVersion": "4.0.0", **program, **pods, **spec}
    return manifest(KUBEFLOW_APPLICATION, namespace, name, spec=spec)


def policy(namespace: str, resource: Resource, placement: Obj, **spec: object) -> Obj:
    selector = {"apiVersion": resource.api_version, "kind": resource.kind_name}
    return manifest(POLICY, namespace, "all", spec={"resourceSelectors": [selector], "placement": placement, **spec})


async def in_lanes(steps: Iterable[Callable[[], Awaitable[object]]]) -> None:
    """Take the steps a few at a time, as a busy client would."""
    remaining = iter(steps)

    async def lane() -> None:
        for step in remaining:
            await step()

    await together(*(lane() for _ in range(_LANES)))


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(_PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    """The controller's, in seconds."""
    writes: int = 0
    """The controller's, to the hub and the members, apart from its Lease."""


class Bench:
    def __init__(self, sandbox: Sandbox, tasks: asyncio.TaskGroup) -> None:
        self.sandbox, self.hub, self._tasks = sandbox, sandbox.hub.client, tasks
        self.running: set[Key] = set()
        """The applications that the hub shows as RUNNING."""
        self._watches: list[asyncio.Task[None]] = []

    async def namespace(self, name: str) -> str:
        await self.hub.create(NAMESPACE, {"metadata": {"name": name}})
        return name

    async def create(self, resource: Resource, objects: Iterable[Obj]) -> None:
        await in_lanes(partial(self.hub.create, resource, obj) for obj in objects)

    def watch(
        self, plane: Plane, resource: Resource, on_change: Callable[..., object] = lambda *_: None, namespace: str = ""
    ) -> dict[Key, bool]:
        """The names of a plane's objects, kept current."""
        informer = Informer(plane.client, resource, bool, on_change, metadata_only=True, namespace=namespace)
        self._watches.append(self._tasks.create_task(informer.run()))
        return informer.items

    def play_operators(self) -> None:
        """Report each application that reaches a member as RUNNING, and follow what the hub shows."""

        async def report(member: Plane, key: Key) -> None:
            status = {"applicationState": {"state": "RUNNING"}, "driverInfo": {"podName": f"{key[1]}-driver"}}
            with suppress(NotFound):
                await member.client.patch(KUBEFLOW_APPLICATION, *key, {"status": status}, "status")

        def arrived(member: Plane, key: Key, old: bool | None, _: bool | None) -> None:
            if old is None:
                self._tasks.create_task(report(member, key))

        def shown(key: Key, _: str | None, state: str | None) -> None:
            (self.running.add if state == "RUNNING" else self.running.discard)(key)

        for member in self.sandbox.members.values():
            self.watch(member, KUBEFLOW_APPLICATION, partial(arrived, member))
        states = Informer(
            self.hub, KUBEFLOW_APPLICATION, lambda o: dig(o, "status", "applicationState", "state"), shown
        )
        self._watches.append(self._tasks.create_task(states.run()))

    async def run_applications(self, applications: list[Obj]) -> None:
        expected = len(self.running) + len(applications)
        await self.create(KUBEFLOW_APPLICATION, applications)
        await until(lambda: len(self.running) >= expected)

    @property
    def memory(self) -> float:
        """The controller's resident MiB, with its Lua workers'."""
        return sum(each.memory_info().rss for each in self._processes()) / (1 << 20)

    @property
    def cpu(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self._processes())

    async def metric(self, pattern: str) -> float:
        """The sum of the controller's series that match."""
        async with aiohttp.request("GET", f"{self.sandbox.hub_controller.url}/metrics") as reply:
            return sum(map(float, re.findall(rf"^{pattern}\S* (\S+)$", await reply.text(), re.MULTILINE)))

    async def writes(self) -> int:
        return int(
            await self.metric(r'federation_requests_total\{cluster="(?!hub-lease)[^"]*",code="\d+",method="[PD]')
        )

    async def reconciles(self) -> float:
        return await self.metric(r'federation_reconcile_seconds_count\{queue="workloads"')

    async def settle(self) -> None:
        """Wait until the controller has reconciled no workload for longer than it ever puts off a write."""
        before = None
        while (now := await self.reconciles()) != before:
            before = now
            await asyncio.sleep(9)

    @asynccontextmanager
    async def measured(self) -> AsyncIterator[Cost]:
        """The time ends with the block. CPU and writes include what the controller had put off."""
        cost, writes, cpu, started = Cost(), await self.writes(), self.cpu, time.monotonic()
        yield cost
        cost.seconds = time.monotonic() - started
        await self.settle()
        cost.cpu, cost.writes = self.cpu - cpu, await self.writes() - writes

    def close(self) -> None:
        for watch in self._watches:
            watch.cancel()

    def _processes(self) -> list[psutil.Process]:
        process = psutil.Process(self.sandbox.hub_controller.pid)
        return [process, *process.children()]


@asynccontextmanager
async def bench(members: int, *hub_options: str) -> AsyncIterator[Bench]:
    async def start(plane: Plane) -> None:
        await plane.api_server.start()
        if plane is not sandbox.hub:
            await install_crds(plane.client, spark_crds())
            await together(*(sandbox.add_node(plane.name, f"node{n}", _NODE_ROOM) for n in range(_NODES)))

    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), members, simulate=True) as sandbox, asyncio.TaskGroup() as tasks:
            sandbox.hub_controller.command += hub_options
            await sandbox.etcd.process.start()
            await together(*map(start, sandbox.planes.values()))
            await sandbox.start_hub()
            await sandbox.hub.manager.start()
            yield (running := Bench(sandbox, tasks))
            running.close()
