"""Running single workloads under the observer, for the tests of single promises."""

import pytest

from e2e.chaos import applications
from e2e.chaos.observer import MARK, Observer
from e2e.support import create, end_pod, eventually, policy
from federation.api.objects import annotations_of
from federation.api.resources import POD


class Watch:
    def __init__(self, fleet, namespace, observer):
        self._fleet, self._namespace, self._observer = fleet, namespace, observer

    async def start(self, name, build=applications.spark, placement=None, terms=None, annotations=None, **spec):
        """Submit a workload that prefers member1 and never ends by itself, and wait until it runs there."""
        workload = build(self._namespace, name, run_seconds="forever", annotations={MARK: name} | (annotations or {}))
        workload["spec"] |= spec
        placement = applications.FIRST_THEN_SECOND | (placement or {})
        await create(self._fleet.hub.client, policy(workload, placement=placement, **terms or {}), workload)
        await self.ran(workload, "member1 Running")
        return workload

    async def end(self, workload, exit_code=0):
        """End its latest pod."""
        attempt = self._observer.attempts(annotations_of(workload)[MARK])[-1]
        member = self._fleet.members[attempt.member].client
        await end_pod(member, await member.get(POD, self._namespace, attempt.name), exit_code)

    async def ran(self, workload, *history):
        """Wait until these are all the pods that it ever had, each as its member and its phase."""
        __tracebackhide__ = True

        def attempts():
            return tuple(f"{a.member} {a.phase}" for a in self._observer.attempts(annotations_of(workload)[MARK]))

        await eventually(attempts, lambda found: found == history)

    async def reports(self, workload, *results):
        """Wait until these are all the results that the hub ever gave it."""
        __tracebackhide__ = True
        await eventually(lambda: tuple(self._observer.results[annotations_of(workload)[MARK]]), results.__eq__)

    def double_runs(self):
        return self._observer.double_runs()


@pytest.fixture
async def watch(fleet, namespace):
    async with Observer(fleet, namespace) as observer:
        yield Watch(fleet, namespace, observer)
