"""Everything that a decision reads: the members, and what ties workloads together across them."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import count

from federation.api.binding import Target
from federation.api.placement import Placement
from federation.placement.books import CACHED, remember
from federation.placement.caps import Caps
from federation.placement.groups import Groups
from federation.placement.members import Member, Shortlist, shortlists
from federation.placement.request import Request, share_of


class Fleet:
    def __init__(self) -> None:
        self.members: dict[str, Member] = {}
        self.caps = Caps()
        self.groups = Groups()
        self.version = 0
        self._turns = count(1)
        self.credits: Callable[[str], dict[str, int]] = lru_cache(CACHED)(lambda _: {})
        """For a set of static weights, how far each member is behind its share of whole workloads."""
        self._shortlists: dict[str, list[Shortlist]] = {}

    def changed(self) -> None:
        self.members = dict(sorted(self.members.items()))
        self.version += 1
        self._shortlists.clear()

    def shortlists(self, request: Request) -> list[Shortlist]:
        """The entry of `clusterAffinities` that is in use comes first: a workload does not move back by itself."""
        key = fingerprint(request.placement)
        if (found := self._shortlists.get(key)) is None:
            found = remember(self._shortlists, key, shortlists(request.placement, list(self.members.values())))
        if len(found) > 1 and request.current and not request.fresh:
            return sorted(found, key=lambda each: each.name != request.affinity_name)
        return found

    def take_turns(self, request: Request, targets: Sequence[Target], weights: Mapping[str, int]) -> None:
        """Note who got new work, so that the next workload, or the next remainder, goes to another."""
        before = {target.name: _pod_count(target) for target in request.current}
        changed: dict[Member, tuple[int, int]] = {}
        for target in targets:
            if (member := self.members.get(target.name)) and (pods := _pod_count(target)) != before.get(member.name):
                changed[member] = pods, member.turn
        for member in sorted(changed, key=changed.__getitem__):
            member.turn = next(self._turns)
        if weights and targets[0].name not in before:
            # Smooth weighted round robin. A member that is often full does not save up for a burst.
            owed, total = self.credits(repr(weights)), sum(weights.values())
            for name, weight in weights.items():
                credit = owed.get(name, 0) + weight - (total if name == targets[0].name else 0)
                owed[name] = max(-total, min(total, credit))


def _pod_count(target: Target) -> int:
    return sum(share_of(target).values())


def fingerprint(placement: Placement) -> str:
    return placement.model_dump_json(exclude_defaults=True)
