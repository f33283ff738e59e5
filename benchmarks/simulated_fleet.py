"""What watching a large fleet costs the hub in memory and CPU.

python -m benchmarks.simulated_fleet [MEMBERS [PODS_IN_EACH]]

The hub's own informers and ledgers read made-up members: 200 nodes each, and Spark pods of ten to an application,
as JSON that is decoded as a real reply is. TLS and HTTP are left out, and so is the time to make the JSON up.
"""

import asyncio
import gc
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any, cast

import orjson
import psutil

from benchmarks.placement import application, cluster
from federation.api.objects import Obj
from federation.api.resources import NODE, POD, Resource
from federation.hub.fleet.capacity import Capacity
from federation.interpret.registry import Interpreters
from federation.kube.client import PAGE_SIZE, Client
from federation.placement.scheduler import Scheduler

NODES = 200
EVENTS = 1000
"""In each member."""

_POD = orjson.dumps(
    {
        "metadata": {
            "name": "app%(app)d-exec-%(pod)d",
            "namespace": "team%(team)d",
            "resourceVersion": "%(version)d",
            "labels": {"sparkoperator.k8s.io/app-name": "app%(app)d", "spark-role": "executor"}
            | {f"example.com/label{n}": "some-value" for n in range(10)},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "app%(app)d-driver", "controller": True}],
            "managedFields": [{"fieldsV1": {f'k:{{"name":"VARIABLE_{n}"}}': {"f:value": {}} for n in range(50)}}],
        },
        "spec": {
            "nodeName": "node%(node)d",
            "containers": [
                {
                    "image": "spark:4.0.0",
                    "env": [{"name": f"VARIABLE_{n}", "value": "a value of the usual length"} for n in range(20)],
                    "resources": {"requests": {"cpu": "1", "memory": "%(memory)dMi"}},
                    "volumeMounts": [{"name": f"volume{n}", "mountPath": f"/var/data/{n}"} for n in range(4)],
                }
            ],
        },
        "status": {
            "phase": "Running",
            "conditions": [
                {"type": f"Condition{n}", "status": "True", "lastTransitionTime": "2025-01-01T00:00:00Z"}
                for n in range(5)
            ],
        },
    }
).decode()


class Member:
    """Answers an informer as a Client would."""

    making_up = 0.0
    """The CPU seconds that all members have spent on their JSON."""

    def __init__(self, name: str, pods: int) -> None:
        self.name, self._pods = name, pods
        self.churning, self.churned = asyncio.Event(), asyncio.Event()

    def _pod(self, number: int, version: int) -> str:
        app = number // 10
        facts = {"app": app, "pod": number, "team": app % 20, "node": number % NODES, "memory": 1024 + app % 50 * 64}
        return _POD % (facts | {"version": version})

    async def pages(self, resource: Resource, *_: Any) -> AsyncIterator[Obj]:
        for start in range(0, self._pods if resource is POD else 1, PAGE_SIZE):
            items: list[Obj] = []
            if resource is NODE:
                status = {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}}
                items = [
                    {"metadata": {"name": f"node{n}", "resourceVersion": 1}, "status": status} for n in range(NODES)
                ]
            elif resource is POD:
                with _making_up():
                    text = ",".join(self._pod(n, 1) for n in range(start, min(start + PAGE_SIZE, self._pods)))
                items = orjson.loads(f"[{text}]")
            yield {"metadata": {"resourceVersion": 1}, "items": items}
            await asyncio.sleep(0)

    async def watch(self, resource: Resource, *_: Any) -> AsyncIterator[Obj]:
        """Pods are deleted, made again, and have their status updated twice."""
        if resource is POD:
            await self.churning.wait()
            with _making_up():
                kinds = ("DELETED", "ADDED", "MODIFIED", "MODIFIED")
                lines = [f'{{"type":"{kinds[n % 4]}","object":{self._pod(n // 4, n + 2)}}}' for n in range(EVENTS)]
            for line in lines:
                yield orjson.loads(line)
            self.churned.set()
        await asyncio.Future()


@contextmanager
def _making_up() -> Iterator[None]:
    started = time.process_time()
    yield
    Member.making_up += time.process_time() - started


def cpu() -> float:
    return time.process_time() - Member.making_up


async def main(count: int = 100, pods: int = 10_000) -> None:
    scheduler, interpreters = Scheduler(lambda _: None, asyncio.get_running_loop().call_later), Interpreters()
    members = [Member(f"member{number}", pods) for number in range(count)]
    capacities = [Capacity(m.name, cast(Client, m), scheduler, interpreters, lambda *_: None) for m in members]
    informers = [informer for capacity in capacities for informer in capacity.informers]
    memory, started = psutil.Process().memory_info().rss, cpu()
    tasks = [asyncio.create_task(informer.run()) for informer in informers]
    for informer in informers:
        await informer.synced.wait()
    for member in members:
        scheduler.set_member(cluster(member.name))
        scheduler.ledger(member.name).nodes.settle()
    listed, memory = cpu() - started, psutil.Process().memory_info().rss - memory
    assert sum(int(each.summary()[1].allocated["pods"]) for each in capacities) == count * pods
    print(f"{count} members, {count * NODES} nodes, {count * pods} pods of {len(_POD)} bytes")
    print(f"memory: {memory >> 20} MiB, {memory // (count * pods)} bytes a pod")
    print(f"first list: {listed:.1f} s of CPU, {listed / (count * pods) * 1e6:.0f} µs a pod")

    started = cpu()
    for member in members:
        member.churning.set()
        await member.churned.wait()
    print(f"pod events: {count * EVENTS / (cpu() - started):.0f} a second of CPU")

    started = cpu()
    gc.collect()
    print(f"pause for a full garbage collection: {cpu() - started:.2f} s")

    rng = Random(0)
    new = range(pods, pods + 1000)  # Numbers that no running application has.
    requests, started = [application(rng, number) for number in new], cpu()
    placed = sum(scheduler.place(request).targets is not None for request in requests)
    print(f"decisions: {len(requests) / (cpu() - started):.0f} a second of CPU, of which {placed} in 1000 found room")

    started = cpu()
    for capacity in capacities:
        capacity.summary()
    print(f"every member's resourceSummary: {(cpu() - started) * 1000:.0f} ms")
    for task in tasks:
        task.cancel()


if __name__ == "__main__":
    gc.set_threshold(20_000, 20, 100)  # As the hub does.
    asyncio.run(main(*map(int, sys.argv[1:])))
