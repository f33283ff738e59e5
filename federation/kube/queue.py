"""A work queue of keys, for level-triggered reconciliation."""

import asyncio
import random
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from enum import IntEnum
from typing import Generic, NoReturn, TypeVar

import structlog
from prometheus_client import Counter, Gauge, Histogram

from federation.api.errors import FederationError
from federation.kube.errors import ApiError, Conflict

K = TypeVar("K", bound=Hashable)

FIRST_RETRY = 0.02
LONGEST_RETRY = 30.0
_BACKLOG_TURN = 8

_DEPTH = Gauge("federation_queue_depth", "Keys that wait to be reconciled.", ["queue"])
_SECONDS = Histogram("federation_reconcile_seconds", "Time taken by one reconcile.", ["queue"])
_FAILURES = Counter("federation_reconcile_failures", "Reconciles that will be retried.", ["queue"])

log = structlog.get_logger()


class Lane(IntEnum):
    """The most urgent first."""

    FRESH = 0
    BACKLOG = 1
    """For sweeps over many keys. It gets a few turns, however many fresh changes there are."""
    SPARE = 2
    """It gets a turn only when nothing else waits."""


class WorkQueue(Generic[K]):
    """Calls `reconcile(key)` for keys that were added.

    A key waits at most once and never runs twice at a time; one added while it runs, runs again. A failure is
    retried with back-off.
    """

    def __init__(self, name: str, reconcile: Callable[[K], Awaitable[None]], workers: int = 16) -> None:
        self.name = name
        self._reconcile, self._workers = reconcile, workers
        self._lanes = self._fresh, self._backlog, self._spare = [OrderedDict[K, None]() for _ in Lane]
        self._running: dict[K, Lane | None] = {}
        """Where each running key goes next, if it was added again."""
        self._spared: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}
        self._waiting = asyncio.Semaphore(0)
        self._turn = 0
        self._seconds = _SECONDS.labels(name)
        _DEPTH.labels(name).set_function(lambda: sum(map(len, self._lanes)))

    @property
    def busy(self) -> bool:
        """Whether a key in the spare lane would have to wait."""
        return bool(self._fresh or self._backlog)

    def is_spare_turn(self, key: K) -> bool:
        """Whether a running key came from the spare lane, so that nothing has changed since it was put there."""
        return key in self._spared

    def add(self, key: K, lane: Lane = Lane.FRESH) -> None:
        """A key that waits already moves only to a more urgent lane."""
        if key in self._running:
            asked = self._running[key]
            self._running[key] = lane if asked is None else min(asked, lane)
            return
        for rank, keys in enumerate(self._lanes):
            if key in keys:
                if lane < rank:
                    self._lanes[lane][key] = keys.pop(key)
                return
        self._lanes[lane][key] = None
        self._waiting.release()

    def add_after(self, key: K, seconds: float) -> None:
        """The earliest request holds. Any run of the key cancels it, so each run must ask again."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(max(seconds, 0.001), self._fire, key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._workers):
                tasks.create_task(self._work())

    def _fire(self, key: K) -> None:
        del self._timers[key]
        self.add(key)

    async def _work(self) -> NoReturn:
        while True:
            await self._waiting.acquire()
            self._turn += 1
            starved = self._backlog and self._turn % _BACKLOG_TURN == 0
            keys = self._backlog if starved else self._fresh or self._backlog or self._spare
            key, _ = keys.popitem(last=False)
            if keys is self._spare:
                self._spared.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            self._running[key] = None
            await self._attempt(key)
            self._spared.discard(key)
            if (lane := self._running.pop(key)) is not None:
                self.add(key, lane)
            # A run that finds nothing to do never yields, and thousands in a row would starve the watches.
            await asyncio.sleep(0)

    async def _attempt(self, key: K) -> None:
        started = time.perf_counter()
        try:
            await self._reconcile(key)
        except Exception as error:
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            delay = min(FIRST_RETRY * 2 ** min(failures, 16), LONGEST_RETRY) * random.uniform(0.5, 1)
            self.add_after(key, max(delay, error.retry_after) if isinstance(error, ApiError) else delay)
            _FAILURES.labels(self.name).inc()
            if not isinstance(error, FederationError):
                log.exception("reconcile crashed", queue=self.name, key=str(key))
            elif not isinstance(error, Conflict) or failures > 5:  # A stale read is routine.
                log.warning("reconcile failed", queue=self.name, key=str(key), error=str(error))
        else:
            self._failures.pop(key, None)
        self._seconds.observe(time.perf_counter() - started)
