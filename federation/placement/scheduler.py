"""The scheduler: the one way into placement. It decides where a workload goes and keeps its room, or queues it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from federation.api.binding import Binding
from federation.api.cluster import Cluster
from federation.api.objects import Obj, Ref, key_of
from federation.api.quantity import Amounts
from federation.interpret.registry import Interpreters
from federation.placement.books import file_under
from federation.placement.choice import Choice, with_split_hint
from federation.placement.fairness import Fairness
from federation.placement.fleet import Fleet
from federation.placement.holdings import Holding, Holdings
from federation.placement.ledger import Change, Ledger
from federation.placement.members import Member, shortlists
from federation.placement.observed import NodeFacts, PodReader, Quota, container_defaults
from federation.placement.queue import Lane, Queue, Waiter, namespace_topic
from federation.placement.request import Decision, Request
from federation.placement.restore import is_waiting, request_of
from federation.placement.review import Later, Review
from federation.placement.room import Lack, Misfit
from federation.placement.size import Size
from federation.placement.trial import Trial

OFFER_SECONDS = 60.0
"""How long room is kept for a workload that was woken, if the hub does not come back for it."""


class _Verdict(NamedTuple):
    decision: Decision
    choice: Choice
    obstacles: dict[str, Misfit]


@dataclass(eq=False, slots=True)
class _Offer:
    """A decision that the hub has not stored yet. Its room is held, so that no newcomer slips in."""

    waiter: Waiter
    decision: Decision
    before: Holding | None
    fleet_version: int
    taken: bool = False
    """Whether `place` has returned it. Until then it can be taken back."""


class Scheduler:
    def __init__(self, wake: Callable[[Ref], None], later: Later | None = None) -> None:
        """`wake` asks for another `place` of a waiting workload: there is room now, or its reason has changed.

        `later` is the event loop's `call_later`. Without it nothing lapses, and each change is acted on at once.
        """
        self._wake, self._later = wake, later
        self._fleet, self._queue = Fleet(), Queue()
        self._fairness = Fairness(self._fleet, self._queue, self.changed)
        self._ledgers: dict[str, Ledger] = {}
        self._holdings = Holdings(self._fleet, self.ledger, self._fairness, self.changed)
        self._offers: dict[Ref, _Offer] = {}
        self._events = count()
        self._review = Review(self._queue, self._fairness, later, self._settle, self._has_chance, self._offer)

    # Members.

    def set_member(
        self, cluster: Cluster, usable: str = "", serves: Callable[[str, str], str] = lambda _version, _kind: ""
    ) -> None:
        """`usable` and `serves(api_version, kind)` are empty if the member takes new work, and else say why not."""
        name, old = cluster.name, self._fleet.members.get(cluster.name)
        self._fleet.members[name] = Member(name, cluster, self.ledger(name), usable, serves, old.turn if old else 0)
        self.ledger(name).nodes.set_shapes(cluster.spec.node_shapes)
        self._fleet.changed()
        self.changed(name, Change.RULES)

    def drop_member(self, name: str) -> None:
        with self._review:
            self._holdings.vacate(name)
            self._ledgers.pop(name, None)
            self._fleet.members.pop(name, None)
            self._fleet.changed()
            self.changed(name, Change.RULES)

    def ledger(self, name: str) -> Ledger:
        return self._ledgers.get(name) or self._ledgers.setdefault(name, Ledger(name, self))

    def observe(self, name: str) -> Ledger:
        """A ledger with the member's claims and nothing else, for a new watch of the member to fill."""
        with self._review:
            holdings = self._holdings.vacate(name)
            ledger = self._ledgers[name] = Ledger(name, self)
            if member := self._fleet.members.get(name):
                self.set_member(member.cluster, member.unusable, member.serves)
            for ref, holding in holdings.items():
                self._holdings.set(ref, holding)
        return ledger

    def load(self, name: str, objects: Iterable[Obj] | None, interpreters: Interpreters | None = None) -> None:
        """Take a member's Nodes, Pods, ResourceQuotas and LimitRanges from plain objects.

        With None its nodes are unknown, and it is taken to have room for anything.
        """
        with self._review:
            ledger, read = self.observe(name), None
            ledger.boundless = objects is None
            for obj in objects or ():
                match obj["kind"]:
                    case "Node":
                        ledger.set_node(obj["metadata"]["name"], NodeFacts.of(obj))
                    case "Pod":
                        read = read or PodReader(interpreters or Interpreters())
                        ledger.change_pod(None, read(obj))
                    case "ResourceQuota":
                        ledger.set_quota(*key_of(obj), Quota.of(obj))
                    case "LimitRange":
                        ledger.set_defaults(*key_of(obj), container_defaults(obj))

    # Quotas across the fleet.

    def set_cap(self, namespace: str, name: str, limits: Amounts | None) -> None:
        """A FederatedResourceQuota's `overall`, as `pod_limits` spells it. None removes it."""
        file_under(self._fleet.caps.limits, namespace, name, limits)
        self.changed(namespace_topic(namespace))

    def usage(self, namespace: str) -> Mapping[str, int]:
        """What counts against a namespace's caps."""
        return self._fleet.caps.used.get(namespace, {})

    # Workloads.

    def place(self, request: Request) -> Decision:
        """Decide and reserve at once, or queue the request and leave it the room that it has.

        Asked again, as after a failed write, it gives the same answer.
        """
        ref = request.ref
        with self._review:
            self._review.run()
            offer = self._offers.get(ref)
            if offer and offer.fleet_version == self._fleet.version and offer.waiter.request == request:
                return self._take(offer)
            waiter = self._withdraw(ref)
            if not waiter or waiter.request != request:
                waiter = Waiter(request, waiter.since if waiter else next(self._events))
            self._holdings.trim(request)
            self._settle()
            verdict = self._decide(waiter)
            if verdict.decision.targets is not None:
                return self._take(self._admit(waiter, verdict))
            self._queue.add(waiter)
            self._fairness.queued(waiter)
            if waiter.lane.waiters[0] is waiter:
                self._queue.watch_only(waiter.lane, verdict.obstacles)
                waiter.lane.hopeless = not waiter.lane.watches
            trial = verdict.choice.trial
            return with_split_hint(verdict.decision, trial) if trial.misfits else verdict.decision

    def hold(self, request: Request) -> None:
        """Decide nothing: keep room for exactly the copies of `request.current` that can still run."""
        ref, holding = request.ref, Holding.of(request, request.current)
        with self._review:
            self._withdraw(ref)
            if holding != self._holdings.get(ref):
                self._holdings.set(ref, holding)

    def restore(self, binding: Binding) -> None:
        """Take up a stored binding after a restart. One that was waiting keeps its turn until it is placed again."""
        request = request_of(binding)
        self.hold(request)
        if is_waiting(binding):
            self._queue.add(waiter := Waiter(replace(request, suspended=False), next(self._events)))
            self._review.untried.add(waiter.lane)

    def forget(self, ref: Ref) -> None:
        with self._review:
            self._withdraw(ref)
            self._holdings.set(ref, None)

    def excludes(self, request: Request, member: str) -> str:
        """Why the placement's affinities no longer allow a member, if they do not."""
        if member not in self._fleet.members:
            return "is not a member of the fleet"
        reasons = [each.left_out.get(member, "") for each in self._fleet.shortlists(request)]
        return reasons[0] if all(reasons) else ""

    @property
    def waiting(self) -> int:
        return len(self._queue.waiters)

    # What ledgers report.

    def changed(self, topic: str, change: Change = Change.ROOM) -> None:
        self._fairness.fleet_changed()
        self._review.note(topic, change)

    def charge(self, namespace: str, size: Size, count: int) -> None:
        self._fleet.caps.charge(namespace, size, count)
        if count < 0 and self._queue.waiters and self._queue.watched(topic := namespace_topic(namespace)):
            self._review.changed.add(topic)

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        if self._later:
            self._later(seconds, action)

    # Deciding.

    def _decide(self, waiter: Waiter) -> _Verdict:
        request, fleet = waiter.request, self._fleet
        choice = Choice(trial := self._trial(waiter))
        decision, topic = choice.decide(), namespace_topic(request.ref.namespace)
        if decision.targets is None:
            obstacles = dict(trial.misfits)
            if request.groups:
                obstacles[topic] = Misfit("", Lack.EVER, (fleet.groups.changes,), fleet.groups.changes() + 1)
            return _Verdict(decision, choice, obstacles)
        if request.ref.namespace in fleet.caps.limits and (misfit := self._over_cap(waiter, decision)):
            return _Verdict(
                Decision(None, request.affinity_name, "QuotaExceeded", misfit.text), choice, {topic: misfit}
            )
        return _Verdict(decision, choice, {})

    def _trial(self, waiter: Waiter) -> Trial:
        return Trial(self._fleet, waiter.request, partial(self._fairness.objection, waiter))

    def _over_cap(self, waiter: Waiter, decision: Decision) -> Misfit | None:
        request, ref = waiter.request, waiter.request.ref
        holding = Holding.of(request, decision.targets or ())
        needed, held = holding.charge() if holding else {}, self._holdings.charge(request)
        if all(amount <= held.get(resource, 0) for resource, amount in needed.items()):
            return None
        misfit = self._fleet.caps.misfit(ref.namespace, needed, held)
        if misfit or not request.gang:
            return misfit
        return self._fairness.objection(waiter, namespace_topic(ref.namespace))

    def _admit(self, waiter: Waiter, verdict: _Verdict) -> _Offer:
        request, targets = waiter.request, verdict.decision.targets or ()
        offer = _Offer(waiter, verdict.decision, self._holdings.get(request.ref), self._fleet.version)
        self._offers[request.ref] = offer
        self._holdings.set(request.ref, Holding.of(request, targets), renew=not request.admitted)
        if self._queue.waiters and request.gang and not (request.endless or request.suspended or request.admitted):
            running = [target.name for target in targets if target.name not in request.ended]
            self._fairness.passed(request.ref, waiter.rank, next(self._events), running)
        self._fleet.take_turns(request, targets, verdict.choice.weights)
        return offer

    def _take(self, offer: _Offer) -> Decision:
        offer.taken = True
        if offer.waiter.request.current:  # Its present targets already keep the next answer the same.
            del self._offers[offer.waiter.request.ref]
        return offer.decision

    def _withdraw(self, ref: Ref) -> Waiter | None:
        """Take a workload out of the queue, and take back any room that it was offered."""
        if offer := self._offers.pop(ref, None):
            if not offer.taken:
                self._holdings.set(ref, offer.before)
            return offer.waiter
        if waiter := self._queue.remove(ref):
            self._fairness.withdrawn(waiter)
        return waiter

    # What a review asks.

    def _settle(self) -> None:
        for topic in self._review.changed:
            if ledger := self._ledgers.get(topic):
                ledger.nodes.settle()

    def _has_chance(self, lane: Lane, topics: Sequence[str]) -> bool:
        """Look at only the members that changed, which is far cheaper than a decision over the fleet."""
        waiter, members = lane.waiters[0], self._fleet.members
        request, trial = waiter.request, self._trial(waiter)
        if request.current:
            return True
        for topic in topics:
            if (member := members.get(topic)) is None:
                return True
            allowed = topic in lane.watches or any(each.members for each in shortlists(request.placement, [member]))
            is_open = allowed and not trial.refusal(member)
            misfit = trial.misfit(member) if is_open and not request.splits else None
            if is_open and (misfit is None or (request.runs_whole and request.needs_several_groups)):
                return True
            if allowed and request.needs_every_member and (misfit is None or misfit.lack is Lack.EVER):
                return True  # It need not wait for that member any more.
            self._queue.watch(lane, topic, misfit)
        self._wake_if_outlook_changed(lane)
        return False

    def _offer(self, waiter: Waiter) -> bool:
        verdict, ref = self._decide(waiter), waiter.request.ref
        if verdict.decision.targets is None:
            self._queue.watch_only(waiter.lane, verdict.obstacles)
            self._wake_if_outlook_changed(waiter.lane)
            return False
        self._withdraw(ref)
        self.after(OFFER_SECONDS, partial(self._expire, self._admit(waiter, verdict)))
        self._settle()
        self._wake(ref)
        return True

    def _wake_if_outlook_changed(self, lane: Lane) -> None:
        """So that no binding says that a workload can never fit when it only waits, or the other way round."""
        if lane.hopeless == bool(lane.watches):
            lane.hopeless = not lane.watches
            for waiter in lane.waiters:
                self._wake(waiter.request.ref)

    def _expire(self, offer: _Offer) -> None:
        ref = offer.waiter.request.ref
        if self._offers.get(ref) is offer and not offer.taken:
            with self._review:
                self._withdraw(ref)
            self._wake(ref)
