"""One workload tried against the fleet as it is now: which members are open to it, and what fits in each."""

from collections.abc import Callable, Collection
from math import log

from federation.api.components import Component
from federation.api.objects import Ref
from federation.api.quantity import Amounts
from federation.placement.fleet import Fleet
from federation.placement.members import Member
from federation.placement.request import Request, Share, share_of
from federation.placement.room import PLENTY, Lack, Misfit, Room
from federation.placement.size import Pods, Size, size_of, total_requests

_EQUAL_ROOM = 16
"""Members whose room differs by less than about one part in this many are equally good."""


def pods_of(sized: list[tuple[Component, Size]], share: Share) -> Pods:
    """An elastic component needs room for one pod even if it starts with none, or it could never run."""
    counts = ((component, size, share.get(component.name, component.replicas)) for component, size in sized)
    return [(c, size, count or 1) for c, size, count in counts if count or (c.elastic and c.max_replicas != 0)]


class Trial:
    def __init__(
        self,
        fleet: Fleet,
        request: Request,
        kept_for_another: Callable[[str], Misfit | None] = lambda _: None,
        without: Callable[[str], Collection[Ref]] = lambda _: (),
    ) -> None:
        """`without` names, for a member, other workloads whose room is to count as free."""
        self.fleet, self.request = fleet, request
        self.current = {} if request.fresh and not request.fixed else {t.name: share_of(t) for t in request.current}
        self.strict = request.gang and not request.suspended
        """Whether pods must fit."""
        self.misfits: dict[str, Misfit] = {}
        self._kept_for_another, self._without = kept_for_another, without
        self._sized = [(component, size_of(component)) for component in request.components]
        self._whole = self.demand("", None)
        self._rooms: dict[str, Room] = {}

    def closed(self, member: Member) -> str:
        """Why a member takes nothing that it does not have."""
        request = self.request
        if not request.groups or any(target.name == member.name for target in request.current):
            return member.closed_to(request)
        members = self.fleet.members
        lost = [name for name in request.barred if name not in members or members[name].closed_to(request)]
        return self.fleet.groups.refusal(request.ref, request.groups, member.name, lost) or member.closed_to(request)

    def refusal(self, member: Member) -> str:
        """Why a member is out of the question."""
        if member.name in self.request.barred:
            return self.request.barred[member.name]
        return "" if member.name in self.current else self.closed(member)

    def sized(self, member: str) -> list[tuple[Component, Size]]:
        if (overridden := self.request.overridden.get(member)) is None:
            return self._sized
        return [(component, size_of(component)) for component in overridden]

    def size(self, member: str, component: str) -> Size | None:
        """None where an override has removed the component."""
        for each, size in self.sized(member):
            if each.name == component:
                return size
        return None

    def whole(self, member: str) -> Share:
        return {component.name: component.replicas for component in self.request.components_in(member)}

    def room(self, member: Member) -> Room:
        if (room := self._rooms.get(member.name)) is None:
            ref = self.request.ref
            room = self._rooms[member.name] = Room(member.ledger, ref.namespace, (ref, *self._without(member.name)))
        return room

    def holds(self, member: Member) -> bool:
        """Whether the workload has room in the member already."""
        tenant = member.ledger.tenants.get(self.request.ref)
        return member.name in self.current and (self.request.admitted or bool(tenant and tenant.claims))

    def fits(self, member: Member, share: Share | None = None) -> bool:
        """Whether a share, or the whole workload, can be admitted. If not, `misfits` says why."""
        if misfit := self.misfit(member, share):
            self.misfits[member.name] = misfit
        return misfit is None

    def misfit(self, member: Member, share: Share | None = None) -> Misfit | None:
        if not self.strict:
            return None
        name = member.name
        pods, total = self.demand(name, share) if share or name in self.request.overridden else self._whole
        if name in self.current:
            if self._admitted(member, pods):
                return None
            if member.unusable:  # What the hub knows of its room is out of date.
                return Misfit(member.unusable, Lack.EVER)
        if not pods:  # As a schedule has none yet. It takes no room, but is of no use where they could never run.
            return self.room(member).unseatable(self.sized(name))
        return self.room(member).misfit(pods, total) or self._kept_for_another(name)

    def roominess(self, member: Member) -> int:
        """Lower is roomier. Nodes that would first have to be added do not count."""
        ledger, total = member.ledger, self._whole[1]
        if not total or ledger.boundless:
            return -PLENTY
        spare, times = ledger.nodes.spare, float(PLENTY)
        if self.request.ref in ledger.tenants:
            spare = {each: self.room(member).free(each) - ledger.nodes.addable.get(each, 0) for each in total}
        for resource, amount in total.items():
            if (fit := spare.get(resource, 0) / amount) < times:
                times = fit
        return -int(log(1 + max(times, 0)) * _EQUAL_ROOM)  # A member can owe more room than it has.

    def fleet_has_room(self) -> bool:
        """False if not even all members' free room together would do."""
        ledgers = [member.ledger for member in self.fleet.members.values()]
        return any(each.boundless or self.request.ref in each.tenants for each in ledgers) or all(
            sum(each.nodes.free(resource) for each in ledgers) >= amount for resource, amount in self._whole[1].items()
        )

    def demand(self, member: str, share: Share | None) -> tuple[Pods, Amounts]:
        pods = pods_of(self.sized(member), share or {})
        return pods, total_requests(pods)

    def _admitted(self, member: Member, pods: Pods) -> bool:
        """Whether the member has room kept for at least these pods."""
        if self.request.admitted:
            held = pods_of(self.sized(member.name), self.current[member.name])
            counts = {component.name: count for component, _, count in held}
            return all(count <= counts.get(component.name, 0) for component, _, count in pods)
        tenant = member.ledger.tenants.get(self.request.ref)
        claims = tenant.claims if tenant else {}
        return all(
            (claim := claims.get(component.name)) and claim.booking.size is size and count <= claim.count
            for component, size, count in pods
        )
