"""Choosing members so that `spreadConstraints` hold."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from federation.api.placement import SpreadConstraint
from federation.placement.members import Member

_STEPS = 2000
"""Several constraints together are a covering problem, so the search for a set that meets them is bounded."""


class Selection(NamedTuple):
    members: list[Member]
    core: int
    """How many of the first members it takes to reach every `minGroups`."""


class Spread:
    def __init__(self, constraints: Sequence[SpreadConstraint]) -> None:
        self._constraints = constraints
        self._steps = 0

    def select(self, ranked: Iterable[Member], takes: Callable[[Member], bool]) -> Selection | None:
        """As many members as the constraints allow, the best first. `takes` is costly, and is asked sparingly."""
        if all(each.by == "cluster" for each in self._constraints):
            fewest = max((each.min_groups for each in self._constraints), default=0) or 1
            most = min((each.max_groups for each in self._constraints if each.max_groups), default=None)
            chosen = list(islice(filter(takes, ranked), most))
            return Selection(chosen, fewest) if len(chosen) >= fewest else None
        self._steps, ranked = _STEPS, list(ranked)
        if (core := self._reach([], ranked, takes)) is None:
            return None
        chosen, used = list(core), self._groups(core)
        for member in ranked:
            if member not in core and self._allows(used, member) and takes(member):
                chosen.append(member)
                for groups, constraint in zip(used, self._constraints, strict=True):
                    groups.update(constraint.groups_of(member.cluster))
        return Selection(chosen, len(core))

    def additions(self, chosen: Sequence[Member], ranked: Sequence[Member]) -> list[Member]:
        """The members that could join `chosen`, first those that bring a group which it lacks."""
        used = self._groups(chosen)
        return sorted((m for m in ranked if self._allows(used, m)), key=lambda m: -self._gain(used, m))

    def leaders(self, ranked: Sequence[Member]) -> list[Member]:
        """The first member of each region, zone or other place that the constraints tell apart."""
        firsts: dict[str, Member] = {}
        for member in ranked:
            firsts.setdefault(repr(self._place(member)), member)
        return list(firsts.values())

    def shortfall(self, members: Iterable[Member]) -> str:
        """Why these members do not meet the constraints."""
        for groups, constraint in zip(self._groups(members), self._constraints, strict=True):
            if len(groups) < constraint.min_groups:
                return f"spreadConstraints need {constraint.min_groups} groups by {constraint.by}"
        return "no set of members meets all of spreadConstraints"

    def _reach(self, chosen: list[Member], pool: list[Member], takes: Callable[[Member], bool]) -> list[Member] | None:
        """Extend `chosen` from the pool until every minimum is met."""
        used = self._groups(chosen)
        if self._enough(used):
            return chosen
        pool = [member for member in pool if self._allows(used, member)]
        if not self._enough(self._groups([*chosen, *pool])):
            return None
        while pool and self._steps > 0:
            member = pool.pop(0)
            if self._gain(used, member) and takes(member):
                self._steps -= 1
                if found := self._reach([*chosen, member], pool, takes):
                    return found
                place = self._place(member)  # Members of the same groups would fail in the same way.
                pool = [other for other in pool if self._place(other) != place]
        return None

    def _groups(self, members: Iterable[Member]) -> list[set[str]]:
        clusters = [member.cluster for member in members]
        return [{group for cluster in clusters for group in each.groups_of(cluster)} for each in self._constraints]

    def _place(self, member: Member) -> list[list[str]]:
        return [each.groups_of(member.cluster) for each in self._constraints if each.by != "cluster"]

    def _enough(self, used: list[set[str]]) -> bool:
        return all(len(groups) >= (c.min_groups or 1) for groups, c in zip(used, self._constraints, strict=True))

    def _allows(self, used: list[set[str]], member: Member) -> bool:
        return all(
            not c.max_groups or len(groups.union(c.groups_of(member.cluster))) <= c.max_groups
            for groups, c in zip(used, self._constraints, strict=True)
        )

    def _gain(self, used: list[set[str]], member: Member) -> int:
        return sum(
            len(groups) < (c.min_groups or 1) and not groups.issuperset(c.groups_of(member.cluster))
            for groups, c in zip(used, self._constraints, strict=True)
        )
