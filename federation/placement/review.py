"""Going through the queue after the fleet has changed, and trying only those whom the change may help."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from heapq import heapify, heappop, heappush

from federation.placement.fairness import Fairness
from federation.placement.ledger import Change
from federation.placement.queue import Lane, Queue, Waiter, Watch

REVIEW_SECONDS = 0.02
"""Changes are gathered for this long before the queue is looked at."""

Later = Callable[[float, Callable[[], None]], object]


@dataclass
class Review:
    """Inside `with review:` the queue is left alone, so that it never sees a change of several steps half made."""

    queue: Queue
    fairness: Fairness
    later: Later | None
    settle: Callable[[], None]
    """Brings the members in `changed` up to date."""
    has_chance: Callable[[Lane, Sequence[str]], bool]
    """Whether the changes in some topics make a lane worth a whole decision."""
    offer: Callable[[Waiter], bool]
    """Admits and wakes a waiter, if it fits."""

    def __post_init__(self) -> None:
        self.changed: set[str] = set()
        """The topics that have changed since the last review."""
        self.untried: set[Lane] = set()
        """Lanes that get a whole decision, whatever has changed."""
        self._reshaped: set[str] = set()
        self._depth, self._due = 0, False
        self._rested_at = 0.0

    def note(self, topic: str, change: Change) -> None:
        self.changed.add(topic)
        if change is not Change.ROOM:
            self._reshaped.add(topic)
        if change is Change.RULES:
            self.queue.unwatch(topic)
        if self.queue.waiters:
            self._run_soon()

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._depth -= 1
        if self.queue.waiters and not failure:
            self._run_soon()

    def run(self) -> None:
        """Offer the room that has appeared to those who wait, in order."""
        while self.changed or self.untried:
            self.settle()
            changed, reshaped, untried = self.changed, self._reshaped, self.untried
            self.changed, self._reshaped, self.untried = set(), set(), set()
            if not self.queue.waiters:
                return
            stirred: dict[Lane, list[str]] = {lane: [] for lane in untried}
            for topic in sorted(changed):
                for lane in self._stirred(topic, topic in reshaped):
                    stirred.setdefault(lane, []).append(topic)
            self._try_in_order(stirred, untried)

    def _stirred(self, topic: str, reshaped: bool) -> list[Lane]:
        lanes = self.queue.stirred(topic, self.fairness.closed_after)
        if reshaped:  # Those that watch nothing there could never fit before.
            lanes += [lane for lane in self.queue.lanes.values() if topic not in lane.watches]
        return lanes

    def _try_in_order(self, stirred: dict[Lane, list[str]], untried: set[Lane]) -> None:
        """Each admission lowers the gauges again, so a lane's are read anew when its turn comes."""
        line = [(lane.waiters[0].rank, lane) for lane in stirred if lane.waiters]
        heapify(line)
        level, closed_after = cache(Watch.level), cache(self.fairness.closed_after)
        while line:
            rank, lane = heappop(line)
            topics = [
                topic
                for topic in stirred[lane]
                if (watch := lane.watches.get(topic)) is None
                or (level(watch) >= watch.needs[lane] and rank <= closed_after(topic))
            ]
            if not topics and lane not in untried:
                continue
            if (lane in untried or self.has_chance(lane, topics)) and self.offer(lane.waiters[0]):
                level.cache_clear()
                if lane.waiters:
                    untried.add(lane)
                    heappush(line, (lane.waiters[0].rank, lane))
            closed_after.cache_clear()

    def _run_soon(self) -> None:
        if self._due or self._depth or not (self.changed or self.untried):
            return
        if self.later is None:
            self._run_paced()
        else:
            self._due = True
            self.later(max(REVIEW_SECONDS, self._rested_at - time.monotonic()), self._run_paced)

    def _run_paced(self) -> None:
        self._due, started = False, time.process_time()
        with self:
            self.changed |= self.fairness.kept_topics()  # A change anywhere can end the need to keep room.
            self.run()
        # However hard the queue is to review, that takes at most a fifth of the time.
        self._rested_at = time.monotonic() + 4 * (time.process_time() - started)
