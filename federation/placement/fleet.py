"""Everything that a decision reads: the members, and what ties workloads together across them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

from federation.api.binding import AffinityGroups, Target
from federation.api.placement import Placement
from federation.api.quantity import Amounts
from federation.placement.ledger import tally
from federation.placement.members import Member, Shortlist, shortlists
from federation.placement.request import Request, share_of
from federation.placement.room import Lack, Misfit
from federation.placement.size import Size, accumulate, figure, in_words

_CACHED = 1024


class Caps:
    """FederatedResourceQuotas' `overall`, and what the hub's workloads use of them."""

    def __init__(self) -> None:
        self.limits: dict[str, dict[str, Amounts]] = {}
        """By namespace and name."""
        self.used: dict[str, Amounts] = {}

    def charge(self, namespace: str, size: Size, pods: int) -> None:
        accumulate(used := self.used.setdefault(namespace, {}), size.charge, pods)
        if not used["pods"]:
            del self.used[namespace]

    def left(self, namespace: str, resource: str) -> float:
        limits = (hard[resource] for hard in self.limits.get(namespace, {}).values() if resource in hard)
        return min(limits, default=float("inf")) - self.used.get(namespace, {}).get(resource, 0)

    def misfit(self, namespace: str, needed: Amounts, held: Amounts) -> Misfit | None:
        """Why a workload cannot go from what it holds to what it needs. It may always shrink."""
        waits = None
        for name, hard in sorted(self.limits.get(namespace, {}).items()):
            for resource, limit in hard.items():
                more = needed.get(resource, 0) - held.get(resource, 0)
                if more > max(0, limit - self.used.get(namespace, {}).get(resource, 0)):
                    amount, gauge = in_words(resource, needed[resource]), (self.left, namespace, resource)
                    if needed[resource] > limit:
                        text = f"needs {amount}, FederatedResourceQuota {name} allows {figure(resource, limit)}"
                        return Misfit(text, Lack.EVER, gauge, more)
                    text = f"waiting for {amount} within FederatedResourceQuota {name}"
                    waits = waits or Misfit(text, Lack.QUOTA, gauge, more)
        return waits


@dataclass(slots=True)
class _Group:
    workloads: int = 0
    members: dict[str, int] = field(default_factory=dict)


class Groups:
    """Where the workloads of each `workloadAffinity` group are."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, bool, str], _Group] = {}
        self._changes = 0

    def changes(self) -> int:
        return self._changes

    def count(self, namespace: str, groups: AffinityGroups, members: Collection[str], step: int) -> None:
        self._changes += 1
        for key in _keys(namespace, groups):
            group = self._groups.setdefault(key, _Group())
            group.workloads += step
            for member in members:
                tally(group.members, member, step)
            if not group.workloads:
                del self._groups[key]

    def refusal(self, namespace: str, groups: AffinityGroups, member: str) -> str:
        for key in _keys(namespace, groups):
            _, together, name = key
            if group := self._groups.get(key):
                present = group.members.get(member, 0)
                if together and present < group.workloads:
                    return f"does not have the other workloads of the affinity group {name}"
                if not together and present:
                    return f"already has a workload of the anti-affinity group {name}"
        return ""


def _keys(namespace: str, groups: AffinityGroups) -> Iterator[tuple[str, bool, str]]:
    if groups.affinity_group:
        yield namespace, True, groups.affinity_group
    if groups.anti_affinity_group:
        yield namespace, False, groups.anti_affinity_group


class Fleet:
    def __init__(self) -> None:
        self.members: dict[str, Member] = {}
        self.caps = Caps()
        self.groups = Groups()
        self.version = 0
        self._turns = count(1)
        self.credits: Callable[[str], dict[str, int]] = lru_cache(_CACHED)(lambda _: {})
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
            if len(self._shortlists) >= _CACHED:
                del self._shortlists[next(iter(self._shortlists))]
            found = self._shortlists[key] = shortlists(request.placement, list(self.members.values()))
        if len(found) > 1 and request.current and not request.fresh:
            return sorted(found, key=lambda each: each.name != request.affinity_name)
        return found

    def take_turns(self, request: Request, targets: Sequence[Target], weights: Mapping[str, int]) -> None:
        """Note who got new work, so that the next workload, or the next remainder, goes to another."""
        before, after = ({t.name: sum(share_of(t).values()) for t in each} for each in (request.current, targets))
        changed = [self.members[name] for name in after if name in self.members and before.get(name) != after[name]]
        for member in sorted(changed, key=lambda member: (after[member.name], member.turn)):
            member.turn = next(self._turns)
        if weights and targets[0].name not in before:
            # Smooth weighted round robin. A member that is often full does not save up for a burst.
            owed, total = self.credits(repr(weights)), sum(weights.values())
            for name, weight in weights.items():
                credit = owed.get(name, 0) + weight - (total if name == targets[0].name else 0)
                owed[name] = max(-total, min(total, credit))


def fingerprint(placement: Placement) -> str:
    return placement.model_dump_json(exclude_defaults=True)
