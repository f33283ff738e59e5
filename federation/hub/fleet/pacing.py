"""The limit on how fast taints and outages move workloads."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn

from federation.api.objects import Ref

_TURN_SECONDS = 30


class Pacer:
    """Lets evictions through at a steady rate, in the order in which they asked."""

    def __init__(self, rate: float, wake: Callable[[Ref], None]) -> None:
        self._interval, self._wake = 1 / rate, wake
        self._message = f"evictions are limited to {rate:g} a second, and it waits its turn"
        self._line: dict[Ref, None] = {}
        self._turns: dict[Ref, float] = {}
        self._waiting = asyncio.Event()
        self._next = 0.0

    def objection(self, ref: Ref) -> str:
        """Why a workload cannot be evicted yet. It is woken when it can."""
        now = time.monotonic()
        if now < self._turns.get(ref, 0):
            return ""
        if self._line or now < self._next:
            self._line[ref] = None
            self._waiting.set()
            return self._message
        self._grant(ref)
        return ""

    async def run(self) -> NoReturn:
        while True:
            await self._waiting.wait()
            await asyncio.sleep(self._next - time.monotonic())
            del self._line[ref := next(iter(self._line))]
            if not self._line:
                self._waiting.clear()
            self._grant(ref)
            self._wake(ref)

    def _grant(self, ref: Ref) -> None:
        """A turn lasts a while, so that a workload whose write fails, or that has nowhere to go, needs no other."""
        now = time.monotonic()
        self._next = now + self._interval
        self._turns.pop(ref, None)
        self._turns[ref] = now + _TURN_SECONDS
        while self._turns[oldest := next(iter(self._turns))] < now:
            del self._turns[oldest]
