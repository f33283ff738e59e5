"""The order of the writes that end a run."""

from types import SimpleNamespace

import pytest

from federation.hub.steps.copies import is_held
from federation.hub.writer import BUSY_BINDING_LAG, Writer
from tests.hub.world import World, spark


class Ending:
    """A run whose copy has just completed, and the real writer in front of a record of what it writes."""

    def __init__(self, *, busy, workload=None):
        self.world, self.writes = World(workload).settle(), []
        self.world.workload["metadata"]["resourceVersion"] = "1"
        self.world.a.end()
        self.world.a.operate()
        self.world.a.watch()
        self.spare = True
        self.queue = SimpleNamespace(busy=busy, add=lambda *_: None, add_after=lambda *_: None)
        self.queue.is_spare_turn = lambda _: self.spare
        self.writer = Writer(self, self, self, self, self.queue)

    async def reconcile(self):
        subject, orders, views = self.world.decide()
        if not await self.writer.close_run(subject.ref):
            await self.writer.write(subject, orders, views)
        writes, self.writes = self.writes, []
        return writes

    def as_stored(self, _):
        return self.world.stored

    async def save(self, _, binding):
        self.writes.append("binding")
        self.world.stored = binding

    async def put(self, _, binding):
        self.writes.append("kept binding")
        self.world.stored = binding

    async def write_status(self, workload, status):
        self.writes.append("status")
        self.world.workload = workload | {"status": status}
        return self.world.workload

    def dispatch(self, _, orders):
        self.writes += ["release" for order in orders.values() if order and not is_held(order.copy)]


async def test_an_idle_hub_writes_all_at_once():
    assert await Ending(busy=False).reconcile() == ["status", "binding", "release"]


async def test_a_busy_hub_writes_the_status_and_the_rest_in_a_spare_turn():
    ending = Ending(busy=True)
    assert await ending.reconcile() == ["status"]
    assert await ending.reconcile() == ["kept binding", "release"]
    assert ending.world.binding.status.run.finished_at


@pytest.mark.parametrize("cause", ["a change", "a time-to-live"])
async def test_what_was_kept_is_not_written_if_there_is_more_to_do(cause):
    ending = Ending(busy=True, workload=spark(timeToLiveSeconds=60) if cause == "a time-to-live" else None)
    await ending.reconcile()
    ending.queue.busy, ending.spare = False, cause != "a change"
    assert await ending.reconcile() == ["binding", "release"]


async def test_a_hub_that_stays_busy_gives_way_only_so_long():
    ending = Ending(busy=True)
    ending.spare = False
    assert [await ending.reconcile() for _ in range(2)] == [["status"], []]
    ending.world.now += BUSY_BINDING_LAG
    assert await ending.reconcile() == ["binding", "release"]
