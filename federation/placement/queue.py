"""The workloads that wait, in order, and what each of them waits for.

Room appears thousands of times a second in a large fleet, so nothing here looks at every waiter when it does.
Waiters that ask the same share a lane, of which only the first is ever tried. A lane that does not fit somewhere
watches the one gauge that stopped it there, and is tried again only when that gauge has risen far enough.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile
from math import inf
from operator import attrgetter
from typing import TypeAlias

from federation.api.objects import Ref
from federation.api.quantity import Amounts
from federation.placement.fleet import fingerprint
from federation.placement.request import Request
from federation.placement.room import Gauge, Lack, Misfit

Rank: TypeAlias = tuple[int, float, int]
"""Lower goes first: by priority, by age, and within one second by arrival."""

RANK = attrgetter("rank")


def namespace_topic(namespace: str) -> str:
    """A topic is where a gauge's level changes: in a member, which goes by its name, or across a namespace."""
    return f"/{namespace}"


@dataclass(eq=False, slots=True)
class Waiter:
    request: Request
    since: int
    """When it began to wait, on the scheduler's count of events."""
    lane: "Lane" = field(init=False)
    rank: Rank = field(init=False)
    guarded: tuple[str, ...] = ()
    """The topics whose room is being kept for it."""

    def __post_init__(self) -> None:
        self.rank = (-self.request.priority, self.request.created, self.since)


@dataclass(eq=False, slots=True)
class Lane:
    key: Hashable
    waiters: list[Waiter] = field(default_factory=list)
    watches: "dict[str, Watch]" = field(default_factory=dict)
    hopeless: bool = False
    """Whether its waiters were last told that no workload's end would help."""


@dataclass(eq=False, slots=True)
class Watch:
    gauge: Gauge
    lack: Lack
    needs: dict[Lane, int] = field(default_factory=dict)
    least: float = inf
    """No lane needs less."""

    def level(self) -> float:
        read, *arguments = self.gauge
        level: float = read(*arguments)
        return level

    def risen(self) -> float | None:
        """The level, if that is enough for some lane."""
        if (level := self.level()) >= self.least:
            self.least = min(self.needs.values())
        return level if level >= self.least else None

    def level_with(self, returned: Amounts) -> float:
        """The most that it could read with this room back. That is known only for a gauge of one resource."""
        resource = self.gauge[-1]
        return self.level() + returned.get(resource, 0) if isinstance(resource, str) else inf


class Queue:
    def __init__(self) -> None:
        self.waiters: dict[Ref, Waiter] = {}
        self.lanes: dict[Hashable, Lane] = {}
        self._order: list[Waiter] = []
        self._watches: dict[str, dict[tuple[Gauge, Lack], Watch]] = {}

    def add(self, waiter: Waiter) -> None:
        key = _lane_key(waiter.request)
        waiter.lane = self.lanes.get(key) or self.lanes.setdefault(key, Lane(key))
        self.waiters[waiter.request.ref] = waiter
        insort(waiter.lane.waiters, waiter, key=RANK)
        insort(self._order, waiter, key=RANK)

    def remove(self, ref: Ref) -> Waiter | None:
        if waiter := self.waiters.pop(ref, None):
            for waiters in (waiter.lane.waiters, self._order):
                del waiters[bisect_left(waiters, waiter.rank, key=RANK)]
            if not waiter.lane.waiters:
                self.watch_only(waiter.lane, {})
                del self.lanes[waiter.lane.key]
        return waiter

    def has_ahead_of(self, rank: Rank) -> bool:
        return bool(self._order) and self._order[0].rank < rank

    def rivals(self, rank: Rank, topic: str) -> Iterator[Waiter]:
        """In order, the first of each lane that is ahead of a rank and may come to use a topic's room."""
        for waiter in takewhile(lambda each: each.rank < rank, self._order):
            lane = waiter.lane
            # One that needs several members watches only those that it has no room in yet.
            if waiter is lane.waiters[0] and (
                topic in lane.watches or (lane.watches and not waiter.request.needs_one_member)
            ):
                yield waiter

    def within_reach(self, topic: str, returned: Amounts) -> Iterator[Waiter]:
        """The first of each lane that lacks room or quota in a topic, unless so much more would still be too little."""
        for watch in self._watches.get(topic, {}).values():
            if watch.lack in (Lack.ROOM, Lack.QUOTA):
                level = watch.level_with(returned)
                yield from (lane.waiters[0] for lane, needed in watch.needs.items() if needed <= level)

    def watch_only(self, lane: Lane, misfits: dict[str, Misfit]) -> None:
        for topic in lane.watches.keys() | misfits.keys():
            self.watch(lane, topic, misfits.get(topic))

    def watch(self, lane: Lane, topic: str, misfit: Misfit | None) -> None:
        """Replace what a lane waits for in one topic."""
        if old := lane.watches.pop(topic, None):
            del old.needs[lane]
            if not old.needs:
                del self._watches[topic][old.gauge, old.lack]
                if not self._watches[topic]:
                    del self._watches[topic]
        if misfit and misfit.gauge:
            watches, key = self._watches.setdefault(topic, {}), (misfit.gauge, misfit.lack)
            watch = lane.watches[topic] = watches.get(key) or watches.setdefault(key, Watch(*key))
            watch.needs[lane] = misfit.needed
            watch.least = min(watch.least, misfit.needed)

    def watched(self, topic: str) -> bool:
        return topic in self._watches

    def unwatch(self, topic: str) -> None:
        for watch in self._watches.pop(topic, {}).values():
            for lane in watch.needs:
                del lane.watches[topic]

    def stirred(self, topic: str, last_served: Callable[[str], Rank]) -> list[Lane]:
        """The lanes whose gauge in a topic has risen far enough, up to the last rank that is served there."""
        risen = {
            watch: level for watch in self._watches.get(topic, {}).values() if (level := watch.risen()) is not None
        }
        if not risen:
            return []
        last = last_served(topic)
        lanes: Iterable[Lane] = chain.from_iterable(watch.needs for watch in risen)
        if (served := bisect_right(self._order, last, key=RANK)) < sum(len(watch.needs) for watch in risen):
            lanes = dict.fromkeys(waiter.lane for waiter in self._order[:served])  # The shorter way to the same lanes.
        return [
            lane
            for lane in lanes
            if (watch := lane.watches.get(topic))
            and watch in risen
            and watch.needs[lane] <= risen[watch]
            and lane.waiters[0].rank <= last
        ]


def _lane_key(request: Request) -> Hashable:
    if request.current:
        return request.ref
    traits = request.components, request.overridden, request.barred, request.groups
    return (
        request.ref[:2],
        request.api_version,
        request.sharing,
        request.gang,
        request.suspended,
        fingerprint(request.placement),
        repr(traits),
    )
