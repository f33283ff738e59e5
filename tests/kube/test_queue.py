import asyncio
from contextlib import asynccontextmanager

from federation.kube.errors import ApiError
from federation.kube.queue import Lane, WorkQueue


@asynccontextmanager
async def running(queue):
    task = asyncio.create_task(queue.run())
    async with asyncio.timeout(10):
        yield
    task.cancel()


async def taken(calls, count):
    return [await calls.get() for _ in range(count)]


async def test_a_key_waits_once():
    calls = asyncio.Queue()
    queue = WorkQueue("test", calls.put, workers=1)
    for key in "abaabc":
        queue.add(key)
    async with running(queue):
        assert await taken(calls, 3) == ["a", "b", "c"]


async def test_a_key_added_while_it_runs_runs_again_afterwards():
    calls, release = asyncio.Queue(), asyncio.Event()

    async def reconcile(key):
        await calls.put(key)
        if key == "slow":
            await release.wait()

    queue = WorkQueue("test", reconcile, workers=4)
    async with running(queue):
        queue.add("slow")
        assert await calls.get() == "slow"
        for key in ("slow", "slow", "other"):
            queue.add(key)
        assert await calls.get() == "other"
        release.set()
        assert await calls.get() == "slow"
        queue.add("last")
        assert await calls.get() == "last"


async def test_fresh_keys_overtake_the_backlog_without_starving_it():
    calls = asyncio.Queue()
    queue = WorkQueue("test", calls.put, workers=1)
    for key in ("old", "promoted"):
        queue.add(key, Lane.BACKLOG)
    for key in ("promoted", *range(20)):
        queue.add(key)
    async with running(queue):
        order = await taken(calls, 22)
    assert order[:2] == ["promoted", 0]
    assert order.index("old") < 10


async def test_the_spare_lane_waits_for_all_others():
    calls = asyncio.Queue()

    async def reconcile(key):
        await calls.put((key, queue.busy, queue.is_spare_turn(key)))
        if key == 0 and queue.busy:
            queue.add(key, Lane.SPARE)

    queue = WorkQueue("test", reconcile, workers=1)
    for key, lane in (("spare", Lane.SPARE), ("old", Lane.SPARE), ("old", Lane.BACKLOG), ("old", Lane.SPARE)):
        queue.add(key, lane)
    for key in range(20):
        queue.add(key)
    async with running(queue):
        order = await taken(calls, 23)
    assert order[0] == (0, True, False)
    assert order[-3:] == [(19, False, False), ("spare", False, True), (0, False, True)]


async def test_failures_are_retried_ever_later_and_never_before_the_server_asks():
    errors, delays, done = [ApiError(500, "down")] * 5 + [ApiError.of(429, "busy", 7)], [], asyncio.Event()

    async def reconcile(key):
        if errors:
            raise errors.pop(0)
        done.set()

    class Impatient(WorkQueue):
        def add_after(self, key, seconds):
            delays.append(seconds)
            self.add(key)

    queue = Impatient("test", reconcile)
    queue.add("key")
    async with running(queue):
        await done.wait()
    assert delays == sorted(delays)
    assert delays[4] > 4 * delays[0]
    assert delays[5] == 7


async def test_the_earliest_timer_holds():
    calls = asyncio.Queue()
    queue = WorkQueue("test", calls.put)
    for seconds in (3600, 0.01, 7200):
        queue.add_after("key", seconds)
    async with running(queue):
        assert await calls.get() == "key"
