"""Small workloads may pass a large one, but cannot starve it.

A waiter is starving when it would run now, were it not for the workloads that have passed it. From then on nobody
else passes it there, so it starts when those have ended. Until then, passing costs it nothing that it could use:
one that waits for older work, for a stream or for pods that the hub did not place, or that can never fit, blocks
nobody.

A stream never gives its room back, so it passes no waiter that would run once the batch work there has ended.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from heapq import nsmallest
from itertools import chain, islice
from typing import TypeAlias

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

_Leavers: TypeAlias = Callable[[Waiter, str], Collection[Ref]]
"""The workloads in a topic that are imagined gone, to see whether a waiter would then run."""


class Fairness:
    def __init__(self, fleet: Fleet, queue: Queue, changed: Callable[[str], None]) -> None:
        self._fleet, self._queue, self._changed = fleet, queue, changed
        self._passers: dict[str, dict[Ref, tuple[Rank, int]]] = {}
        """By topic, the workloads that were admitted past a waiter, with their rank and the time."""
        self._keepers: set[Waiter] = set()
        """The waiters that were starving when last asked."""
        self._delayers: dict[Waiter, set[str]] = {}
        """The waiters behind which a stream has had to wait, and where."""
        self._batch: set[Ref] = set()
        """The placed workloads that will end by themselves."""
        self._tried: dict[tuple[Waiter, tuple[str, ...], _Leavers], tuple[str, ...]] = {}

    def fleet_changed(self) -> None:
        self._tried.clear()

    def placed(self, ref: Ref, *, ends: bool) -> None:
        (self._batch.add if ends else self._batch.discard)(ref)

    def passed(self, ref: Ref, rank: Rank, now: int, members: Iterable[str]) -> None:
        if self._queue.has_ahead_of(rank):
            for topic in (*members, namespace_topic(ref.namespace)):
                self._passers.setdefault(topic, {}).setdefault(ref, (rank, now))

    def queued(self, waiter: Waiter) -> None:
        if waiter.guarded:
            self._keepers.add(waiter)

    def withdrawn(self, waiter: Waiter) -> None:
        self._keepers.discard(waiter)
        for topic in (*waiter.guarded, *self._delayers.pop(waiter, ())):
            self._changed(topic)

    def left(self, ref: Ref, topics: Iterable[str]) -> None:
        for topic in topics:
            if (passers := self._passers.get(topic)) and passers.pop(ref, None) and not passers:
                del self._passers[topic]

    def objection(self, asking: Waiter, topic: str) -> Misfit | None:
        """Why a workload that fits in a member, or in its namespace's cap, must still leave the room alone."""
        rank, namespace = asking.rank, asking.request.ref.namespace
        if not self._queue.has_ahead_of(rank):
            return None
        lets_pass: Callable[[Waiter, str, str], bool] = self._lets_pass
        keepers = sorted((w for w in self._keepers if topic in w.guarded and w.rank < rank), key=RANK)
        others = self._passed(rank, topic)
        if asking.request.endless:
            lets_pass, others = self._lets_stream_pass, islice(self._queue.rivals(rank, topic), _TRIED)
        for waiter in chain(keepers, others):
            if not lets_pass(waiter, topic, namespace):
                text = f"the room is kept for {waiter.request.ref}, which is ahead in the queue"
                return Misfit(text, Lack.TURN, (lets_pass, waiter, topic, namespace), True)
        return None

    def kept_topics(self) -> set[str]:
        return {topic for waiter in self._keepers for topic in waiter.guarded}.union(*self._delayers.values())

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

    def _has_a_say(self, waiter: Waiter, topic: str, namespace: str | None) -> bool:
        """Whether it still waits, and for something that a workload of this namespace would take."""
        if self._queue.waiters.get(waiter.request.ref) is not waiter:
            return False
        watch = waiter.lane.watches.get(topic)
        return not (watch and watch.lack is Lack.QUOTA) or namespace == waiter.request.ref.namespace

    def _lets_pass(self, waiter: Waiter, topic: str, namespace: str | None) -> bool:
        if not self._has_a_say(waiter, topic, namespace):
            return True
        # A waiter keeps the room that it needs in one place, and leaves the rest of the fleet to others.
        before = waiter.guarded
        waiter.guarded = self._starves(waiter, before) or self._starves(waiter, (topic,))
        for released in set(before).difference(waiter.guarded):
            self._changed(released)
        (self._keepers.add if waiter.guarded else self._keepers.discard)(waiter)
        return topic not in waiter.guarded

    def _lets_stream_pass(self, waiter: Waiter, topic: str, namespace: str) -> bool:
        if self._has_a_say(waiter, topic, namespace) and topic in self._would_run(waiter, (topic,), self._batch_in):
            self._delayers.setdefault(waiter, set()).add(topic)
            return False
        return True

    def _starves(self, waiter: Waiter, topics: tuple[str, ...]) -> tuple[str, ...]:
        passed = any(self._passers_of(waiter, topic) for topic in topics)
        return self._would_run(waiter, topics, self._passers_of) if passed else ()

    def _would_run(self, waiter: Waiter, topics: tuple[str, ...], leavers: _Leavers) -> tuple[str, ...]:
        """Where it would run if some workloads were gone."""
        if (topic := namespace_topic(waiter.request.ref.namespace)) in topics:
            returned, watch = self._returned(topic, leavers(waiter, topic)), waiter.lane.watches.get(topic)
            short = not watch or watch.lack is not Lack.QUOTA or watch.level_with(returned) < watch.needs[waiter.lane]
            return (topic,) if returned and not short else ()
        if (key := (waiter, topics, leavers)) not in self._tried:
            self._tried[key] = self._try(waiter, topics, leavers)
        return self._tried[key]

    def _try(self, waiter: Waiter, topics: tuple[str, ...], leavers: _Leavers) -> tuple[str, ...]:
        request, fleet = waiter.request, self._fleet
        trial = Trial(fleet, request, without=partial(leavers, waiter))
        if request.needs_one_member:
            return tuple(name for name in topics if name in fleet.members and trial.fits(fleet.members[name]))
        return tuple(target.name for target in Choice(trial).decide().targets or ())

    def _batch_in(self, waiter: Waiter, topic: str) -> list[Ref]:
        own = waiter.request.ref
        if member := self._fleet.members.get(topic):
            return [ref for ref in member.ledger.tenants if ref in self._batch and ref != own]
        return [ref for ref in self._batch if ref.namespace == own.namespace and ref != own]

    def _passers_of(self, waiter: Waiter, topic: str) -> list[Ref]:
        passers = self._passers.get(topic, {})
        return [ref for ref, (rank, time) in passers.items() if rank > waiter.rank and time > waiter.since]

    def _returned(self, topic: str, refs: Collection[Ref]) -> Amounts:
        """What some workloads take of a member, or of the fleet, by the names of both nodes and quotas."""
        members = self._fleet.members
        ledgers = [members[topic].ledger] if topic in members else [each.ledger for each in members.values()]
        return add_amounts(ledger.held_by(ref) for ledger in ledgers for ref in ledger.tenants.keys() & refs)
