"""Small workloads may pass a large one, but cannot starve it.

A waiter is starving when it would run now, were it not for the workloads that have passed it. From then on nobody
else passes it there, so it starts when those have ended. Until then, passing costs it nothing that it could use:
one that waits for older work, for a stream or for pods that the hub did not place, or that can never fit, blocks
nobody.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from heapq import nsmallest
from itertools import chain

from federation.api.objects import Ref
from federation.api.quantity import Amounts, add_amounts
from federation.placement.choice import Choice
from federation.placement.fleet import Fleet
from federation.placement.queue import RANK, Queue, Rank, Waiter, namespace_topic
from federation.placement.room import Lack, Misfit
from federation.placement.trial import Trial

_LAST: Rank = (sys.maxsize, 0, 0)
_TRIED = 32
"""The most waiters that are tried, in order, before one workload is let past."""


class Fairness:
    def __init__(self, fleet: Fleet, queue: Queue, changed: Callable[[str], None]) -> None:
        self._fleet, self._queue, self._changed = fleet, queue, changed
        self._passers: dict[str, dict[Ref, tuple[Rank, int]]] = {}
        """By topic, the workloads that were admitted past a waiter, with their rank and the time."""
        self._keepers: set[Waiter] = set()
        """The waiters that were starving when last asked."""
        self._tried: dict[tuple[Waiter, tuple[str, ...]], tuple[str, ...]] = {}

    def fleet_changed(self) -> None:
        self._tried.clear()

    def passed(self, ref: Ref, rank: Rank, now: int, members: Iterable[str]) -> None:
        if self._queue.has_ahead_of(rank):
            for topic in (*members, namespace_topic(ref.namespace)):
                self._passers.setdefault(topic, {}).setdefault(ref, (rank, now))

    def queued(self, waiter: Waiter) -> None:
        if waiter.guarded:
            self._keepers.add(waiter)

    def withdrawn(self, waiter: Waiter) -> None:
        self._keepers.discard(waiter)

    def left(self, ref: Ref, topics: Iterable[str]) -> None:
        for topic in topics:
            if (passers := self._passers.get(topic)) and passers.pop(ref, None) and not passers:
                del self._passers[topic]

    def objection(self, ref: Ref, rank: Rank, topic: str) -> Misfit | None:
        """Why a workload that fits in a member, or in its namespace's cap, must still leave the room alone."""
        keepers = sorted((w for w in self._keepers if topic in w.guarded and w.rank < rank), key=RANK)
        for waiter in chain(keepers, self._passed(rank, topic)):
            if not self._lets_pass(waiter, topic, ref.namespace):
                text = f"the room is kept for {waiter.request.ref}, which is ahead in the queue"
                return Misfit(text, Lack.TURN, (self._lets_pass, waiter, topic, ref.namespace), True)
        return None

    def kept_topics(self) -> set[str]:
        return {topic for waiter in self._keepers for topic in waiter.guarded}

    def closed_after(self, topic: str) -> Rank:
        """The rank behind which nobody gets a member's room, so that none of them need be tried."""
        for waiter in sorted((w for w in self._keepers if topic in w.guarded), key=RANK):
            if not self._lets_pass(waiter, topic, namespace=None):
                return waiter.rank
        return _LAST

    def _passed(self, rank: Rank, topic: str) -> Iterator[Waiter]:
        """Those ahead of a rank for whom the room of all passers might be enough. Trying a waiter is costly."""
        if passers := self._passers.get(topic):
            last_rank, last_time = (max(each) for each in zip(*passers.values(), strict=True))
            near, rank = self._queue.within_reach(topic, self._returned(topic, passers)), min(rank, last_rank)
            yield from nsmallest(_TRIED, (w for w in near if w.rank < rank and w.since < last_time), key=RANK)

    def _lets_pass(self, waiter: Waiter, topic: str, namespace: str | None) -> bool:
        if self._queue.waiters.get(waiter.request.ref) is not waiter:
            return True
        watch = waiter.lane.watches.get(topic)
        if watch and watch.lack is Lack.QUOTA and namespace != waiter.request.ref.namespace:
            return True
        # A waiter keeps the room that it needs in one place, and leaves the rest of the fleet to others.
        before = waiter.guarded
        waiter.guarded = self._starves(waiter, before) or self._starves(waiter, (topic,))
        for released in set(before).difference(waiter.guarded):
            self._changed(released)
        (self._keepers.add if waiter.guarded else self._keepers.discard)(waiter)
        return topic not in waiter.guarded

    def _starves(self, waiter: Waiter, topics: tuple[str, ...]) -> tuple[str, ...]:
        """Where it would run if its passers were gone."""
        if (topic := namespace_topic(waiter.request.ref.namespace)) in topics:
            returned = self._returned(topic, self._passers_of(waiter, topic))
            watch = waiter.lane.watches.get(topic)
            short = not watch or watch.lack is not Lack.QUOTA or watch.level_with(returned) < watch.needs[waiter.lane]
            return (topic,) if returned and not short else ()
        if not any(self._passers_of(waiter, topic) for topic in topics):
            return ()
        if (waiter, topics) not in self._tried:
            self._tried[waiter, topics] = self._try_without_passers(waiter, topics)
        return self._tried[waiter, topics]

    def _try_without_passers(self, waiter: Waiter, topics: tuple[str, ...]) -> tuple[str, ...]:
        request, fleet = waiter.request, self._fleet
        trial = Trial(fleet, request, without=lambda member: self._passers_of(waiter, member))
        if request.needs_one_member:
            return tuple(name for name in topics if name in fleet.members and trial.fits(fleet.members[name]))
        return tuple(target.name for target in Choice(trial).decide().targets or ())

    def _passers_of(self, waiter: Waiter, topic: str) -> list[Ref]:
        passers = self._passers.get(topic, {})
        return [ref for ref, (rank, time) in passers.items() if rank > waiter.rank and time > waiter.since]

    def _returned(self, topic: str, refs: Collection[Ref]) -> Amounts:
        """What some workloads take of a member, or of the fleet, by the names of both nodes and quotas."""
        members = self._fleet.members
        ledgers = [members[topic].ledger] if topic in members else [each.ledger for each in members.values()]
        return add_amounts(ledger.held_by(ref) for ledger in ledgers for ref in ledger.tenants.keys() & refs)
