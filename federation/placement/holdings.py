"""What each placed workload holds across the fleet: claims in members, and its place in affinity groups."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

from federation.api.binding import AffinityGroups, Target
from federation.api.components import Component
from federation.api.objects import Ref
from federation.api.quantity import Amounts
from federation.placement.fairness import Fairness
from federation.placement.fleet import Fleet
from federation.placement.ledger import Ledger
from federation.placement.queue import namespace_topic
from federation.placement.request import Request, Share, share_of
from federation.placement.size import Pods, accumulate, size_of
from federation.placement.trial import pods_of


class Holding(NamedTuple):
    parts: Mapping[str, tuple[Sequence[Component], Share]]
    """By member."""
    gang: bool
    ends: bool
    """Whether it is batch work, whose room comes back by itself."""
    groups: AffinityGroups | None

    @classmethod
    def of(cls, request: Request, targets: Sequence[Target]) -> Self | None:
        """A suspended workload has no pods in it, but keeps its place in its groups."""
        if not request.groups and (request.suspended or not request.components):
            return None
        parts = {
            target.name: (() if request.suspended else request.components_in(target.name), share_of(target))
            for target in targets
            if target.name not in request.ended
        }
        return cls(parts, request.gang, request.gang and not request.endless, request.groups) if parts else None

    def only(self, keep: Callable[[str], bool]) -> Self | None:
        parts = {member: part for member, part in self.parts.items() if keep(member)}
        return self._replace(parts=parts) if parts else None

    def pods(self, member: str) -> Pods:
        components, share = self.parts[member]
        return pods_of([(component, size_of(component)) for component in components], share)

    def charge(self) -> Amounts:
        total: Amounts = {}
        for member in self.parts:
            for _, size, count in self.pods(member):
                accumulate(total, size.charge, count)
        return total


class Holdings:
    def __init__(
        self, fleet: Fleet, ledger: Callable[[str], Ledger], fairness: Fairness, changed: Callable[[str], None]
    ) -> None:
        self._fleet, self._ledger, self._fairness, self._changed = fleet, ledger, fairness, changed
        self._holdings: dict[Ref, Holding] = {}

    def get(self, ref: Ref) -> Holding | None:
        return self._holdings.get(ref)

    def set(self, ref: Ref, new: Holding | None, *, renew: bool = False) -> None:
        old = self._holdings.pop(ref, None)
        claims = {member: pods for member in new.parts if (pods := new.pods(member))} if new else {}
        left = [member for member in (old.parts if old else ()) if member not in claims]
        for member in left:
            self._ledger(member).claim(ref, ())
        self._fairness.left(ref, left if claims else [*left, namespace_topic(ref.namespace)])
        self._fairness.placed(ref, ends=bool(new and new.ends and claims))
        if new:
            self._holdings[ref] = new
            for member, pods in claims.items():
                self._ledger(member).claim(ref, pods, gang=new.gang, renew=renew)
        groups, members = (new.groups, new.parts) if new else (None, {})
        if (groups or (old and old.groups)) and self._fleet.groups.set(ref, groups, members):
            self._changed(namespace_topic(ref.namespace))

    def trim(self, request: Request) -> None:
        """Give up the room of copies that have ended or are suspended, or that the workload no longer has."""
        if request.suspended:
            self.set(request.ref, Holding.of(request, request.current))
        elif old := self._holdings.get(request.ref):
            running = {target.name for target in request.current} - request.ended
            if not running.issuperset(old.parts):
                self.set(request.ref, old.only(running.__contains__))

    def charge(self, request: Request) -> Amounts:
        """What a workload may use of its namespace's caps without asking."""
        holding = Holding.of(request, request.current) if request.admitted else self._holdings.get(request.ref)
        return holding.charge() if holding else {}

    def vacate(self, member: str) -> dict[Ref, Holding]:
        """Give up every claim in a member. Returns those workloads' holdings as they were."""
        there = {ref: holding for ref, holding in self._holdings.items() if member in holding.parts}
        for ref, holding in there.items():
            self.set(ref, holding.only(member.__ne__))
        return there
