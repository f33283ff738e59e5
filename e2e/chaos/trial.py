"""One run of the suite: applications arrive, people meddle and faults strike. Then everything is counted."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from e2e.chaos import applications
from e2e.chaos.faults import PATIENCE, Faults
from e2e.chaos.observer import MARK, Observer
from e2e.chaos.proxy import proxied
from e2e.support import create, eventually, resource_of
from federation.api.objects import annotations_of, key_of
from federation.api.resources import BINDING, JOB, KUBEFLOW_APPLICATION, OVERRIDE, POD
from federation.kube.errors import Conflict, KubeError, NotFound
from federation.membership.drain import start_drain, uncordon

_WORKLOADS = KUBEFLOW_APPLICATION, JOB
_BACKGROUND = {"propagationPolicy": "Background"}
_LEAD = 60
"""How many arrivals are ahead of the faults."""
_QUIET_SECONDS = 60
"""Once the faults are over, what makes no progress for this long never will."""


@dataclass
class Report:
    applications: int
    faults: Counter
    meddling: Counter
    moved: int
    """The runs that were stopped, and started again in another member."""
    double_runs: list[str]
    lost_results: list[str]
    orphans: list[str]


class Trial:
    def __init__(self, fleet, namespace, seed, leisure=1, say=print):
        """`leisure` stretches the pauses between faults, and the longer runs, so that more of them get to move."""
        self._leisure = leisure
        self._fleet, self._hub, self._namespace = fleet, fleet.hub.client, namespace
        self._members, self._seed, self._began = sorted(fleet.members), seed, time.monotonic()
        self._say = lambda what: say(f"{time.monotonic() - self._began:6.1f} s  {what}")
        self._applications, self._meddling = {}, Counter()
        self._ended = asyncio.Queue()
        self._observer = Observer(fleet, namespace, lambda *ended: self._ended.put_nowait(ended))

    async def run(self, count, faults):
        fleet, standby = self._fleet, self._fleet.add_hub_replica()
        await create(self._hub, *applications.policies(self._namespace, self._members))
        try:
            standby.spawn()
            async with proxied(fleet, *self._members) as proxies, self._observer:
                await standby.start()
                inflicted = Faults(fleet, (fleet.hub_controller, standby), proxies, self._say)
                await self._storm(count, faults, inflicted)
                self._say("the faults are over")
                await _dwindles(self._lost_results)
                lost = await self._lost_results()
                self._say("deleting everything")
                with proxies[self._random("sweep").choice(self._members)].cut():
                    for resource in _WORKLOADS:
                        await self._hub.request("DELETE", resource.path(self._namespace), _BACKGROUND)
                await _dwindles(self._leftovers)
                self._say("done")
                return Report(
                    len(self._applications),
                    inflicted.done,
                    self._meddling,
                    sum(len(part) > 1 for parts in self._observer.runs.values() for part in parts.values()),
                    self._observer.double_runs() + self._restarts(),
                    lost,
                    await self._leftovers(),
                )
        finally:
            await standby.stop()
            await fleet.hub_controller.start()

    async def _storm(self, count, faults, inflicted):
        over = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tidying = tasks.create_task(self._tidy())
            tasks.create_task(self._submit(count, lambda: inflicted.done.total() / faults))
            # The first faults strike while workloads are on the move.
            await eventually(lambda: len(self._observer.runs) >= min(count, _LEAD) // 2, timeout=PATIENCE)
            await self._override(self._random("first"))
            await self._drain(self._random("first"))
            for meddle, pause in ((self._drain, 6), (self._override, 4), (self._unbind, 2), (self._withdraw, 2)):
                tasks.create_task(self._repeat(meddle, pause, over))
            await inflicted.inflict(faults, self._leisure, self._random("faults"))
            over.set()
            tidying.cancel()

    async def _submit(self, count, progress):
        """Arrivals keep a little ahead of the faults, so that the last fault too finds work in every stage."""
        random = self._random("applications")
        for number in range(count):
            await eventually(lambda number=number: number - _LEAD <= count * progress(), timeout=5 * PATIENCE)
            await self._add(f"app{number}", f"app{number}", random)
            await asyncio.sleep(random.uniform(0, 0.1))

    async def _add(self, name, mark, random):
        application = applications.invent(self._namespace, name, mark, self._members, self._leisure, random)

        async def created():
            # An earlier try may have got through, and the workload may even have expired since.
            with suppress(Conflict):
                return self._observer.results.get(mark) is not None or await create(self._hub, application.workload)
            return True

        await eventually(created, timeout=PATIENCE)
        self._applications[mark] = application

    async def _repeat(self, meddle, pause, over):
        random = self._random(meddle.__name__)
        while not over.is_set():
            await asyncio.sleep(random.uniform(0, pause))
            with suppress(KubeError):
                await meddle(random)
                self._meddling[meddle.__name__.lstrip("_")] += 1

    async def _drain(self, random):
        member = random.choice(self._members)
        try:
            await start_drain(self._hub, member)
            await asyncio.sleep(random.uniform(1, 3))
        finally:
            await eventually(lambda: uncordon(self._hub, member), lambda _: True, PATIENCE)

    async def _override(self, random):
        await self._hub.apply(OVERRIDE, applications.override(self._namespace, str(random.random())))

    async def _unbind(self, random):
        namespace, name = key_of(workload := self._recent(random).workload)
        await self._hub.request("DELETE", BINDING.path(namespace, f"{name}-{workload['kind'].lower()}"))

    async def _withdraw(self, random):
        """Delete a workload, and as often as not create another of its name at once."""
        application = self._recent(random)
        application.withdrawn, (namespace, name) = True, key_of(application.workload)

        async def deleted():
            with suppress(NotFound):
                await self._hub.request("DELETE", resource_of(application.workload).path(namespace, name), _BACKGROUND)
            return True

        await eventually(deleted, timeout=PATIENCE)
        if random.random() < 0.5:
            await self._add(name, f"{application.mark}+", random)

    async def _tidy(self):
        """As a member's own clean-up might, delete some copies the moment that their pod has ended."""
        random = self._random("tidy")
        while True:
            member, mark = await self._ended.get()
            application, client = self._applications.get(mark), self._fleet.members[member].client
            if application and random.random() < 0.3:
                resource = resource_of(application.workload)
                with suppress(KubeError):
                    copy = await client.get(resource, *key_of(application.workload))
                    if annotations_of(copy)[MARK] == mark:
                        await client.delete(resource, copy)
                        self._meddling["tidy"] += 1

    def _recent(self, random):
        if not (recent := [each for each in list(self._applications.values())[-30:] if not each.withdrawn]):
            raise NotFound(404, "nothing has been submitted yet")
        return random.choice(recent)

    def _random(self, purpose):
        return Random(f"{self._seed} {purpose}")

    async def _lost_results(self):
        """Each application whose result the hub lacks, took back, or made up."""
        lost = []
        for mark, application in self._applications.items():
            results, parts = self._observer.results.get(mark), self._observer.runs[mark]
            ran = [any(each.phase == application.result for each in parts[part]) for part in range(application.parts)]
            if not application.withdrawn and (results != [application.result] or not all(ran)):
                lost.append(f"{mark}: the hub said {results}, and the members ran {self._observer.attempts(mark)}")
        return lost

    def _restarts(self):
        pinned = (mark for mark, application in self._applications.items() if application.pinned)
        return [f"{mark} restarted: {found}" for mark in pinned if len(found := self._observer.attempts(mark)) > 1]

    async def _leftovers(self):
        places = [(self._hub, BINDING)]
        places += [(plane.client, each) for plane in self._fleet.members.values() for each in (*_WORKLOADS, POD)]
        return [
            f"{client.name}: {resource.kind_name} {obj['metadata']['name']}"
            for client, resource in places
            async for page in client.pages(resource, self._namespace, True)
            for obj in page["items"]
        ]


async def _dwindles(remaining):
    """Wait until nothing remains, for as long as there is progress."""
    fewest, since = None, time.monotonic()
    while (count := len(await remaining())) and time.monotonic() - since < _QUIET_SECONDS:
        if fewest is None or count < fewest:
            fewest, since = count, time.monotonic()
        await asyncio.sleep(0.5)
