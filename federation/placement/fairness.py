"""Small workloads may pass a large one, but cannot starve it.

A waiter is starving when it would run now, were it not for the workloads that have passed it. From then on nobody
else passes it there, so it starts when those have ended. Until then, passing costs it nothing that it could use:
one that waits for older work, for a stream or for pods that the hub did not place, or that can never fit, blocks
nobody.
"""

from collections.abc import Collection, Iterable
from itertools import islice

from federation.api.objects import Ref
from federation.api.quantity import Amounts, add_amounts
from federation.placement.choice import Choice
from federation.placement.fleet import Fleet
from federation.placement.queue import Queue, Rank, Waiter, namespace_topic
from federation.placement.room import Lack, Misfit
from federation.placement.trial import Trial

_TRIED = 32
"""The most waiters that are tried, in order, before one workload is let past."""


class Fairness:
    def __init__(self, fleet: Fleet, queue: Queue) -> None:
        self._fleet, self._queue = fleet, queue
        self._passers: dict[str, dict[Ref, tuple[Rank, int]]] = {}
        """By topic, the workloads that were admitted past a waiter, with their rank and the time."""

    def passed(self, ref: Ref, rank: Rank, now: int, members: Iterable[str]) -> None:
        if next(self._queue.ahead_of(rank), None):
            for topic in (*members, namespace_topic(ref.namespace)):
                self._passers.setdefault(topic, {}).setdefault(ref, (rank, now))

    def left(self, ref: Ref, topics: Iterable[str]) -> None:
        for topic in topics:
            if (passers := self._passers.get(topic)) and passers.pop(ref, None) and not passers:
                del self._passers[topic]

    def objection(self, ref: Ref, rank: Rank, topic: str) -> Misfit | None:
        """Why a workload that fits in a member, or in its namespace's cap, must still leave the room alone."""
        if not (passers := self._passers.get(topic)):
            return None
        last_rank, last_time = (max(each) for each in zip(*passers.values(), strict=True))
        passed = (
            waiter
            for waiter in self._queue.ahead_of(min(rank, last_rank))
            if waiter.since < last_time
            and (watch := waiter.lane.watches.get(topic))
            and (watch.lack is Lack.ROOM or (watch.lack is Lack.QUOTA and waiter.request.ref[1] == ref.namespace))
        )
        # Trying a waiter is costly, and most fail this test of whether all the passers' room would be enough.
        returned = self._returned(topic, passers)
        for waiter in islice((each for each in passed if self._within_reach(each, topic, returned)), _TRIED):
            if self._guards(waiter, topic):
                text = f"the room is kept for {waiter.request.ref}, which is ahead in the queue"
                return Misfit(text, Lack.TURN, (self._is_over, waiter, topic), True)
        return None

    def _is_over(self, waiter: Waiter, topic: str) -> bool:
        return self._queue.waiters.get(waiter.request.ref) is not waiter or not self._guards(waiter, topic)

    def _guards(self, waiter: Waiter, topic: str) -> bool:
        """A waiter keeps the room that it needs in one place, and leaves the rest of the fleet to others."""
        if waiter.guarded:
            waiter.guarded = self._starves(waiter, waiter.guarded)
        if not waiter.guarded:
            waiter.guarded = self._starves(waiter, [topic])
        return topic in waiter.guarded

    def _starves(self, waiter: Waiter, topics: Collection[str]) -> tuple[str, ...]:
        """Where it would run if its passers were gone."""
        request, fleet = waiter.request, self._fleet
        if (topic := namespace_topic(request.ref.namespace)) in topics:
            returned = self._returned(topic, self._passers_of(waiter, topic))
            return (topic,) if returned and self._within_reach(waiter, topic, returned) else ()
        if not any(self._passers_of(waiter, topic) for topic in topics):
            return ()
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

    def _within_reach(self, waiter: Waiter, topic: str, returned: Amounts) -> bool:
        """False if the waiter's gauge measures a resource, and what is returned would not bring it far enough."""
        watch = waiter.lane.watches.get(topic)
        if watch is None or watch.lack not in (Lack.ROOM, Lack.QUOTA):
            return False
        if not isinstance(resource := watch.gauge[-1], str):
            return True
        return watch.level() + returned.get(resource, 0) >= watch.needs[waiter.lane]
