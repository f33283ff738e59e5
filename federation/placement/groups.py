"""Where the workloads of each `workloadAffinity` group are."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from federation.api.binding import AffinityGroups
from federation.api.objects import Ref
from federation.placement.books import tally


class _Group(NamedTuple):
    namespace: str
    name: str
    together: bool


class Groups:
    def __init__(self) -> None:
        self._workloads: dict[Ref, dict[_Group, frozenset[str]]] = {}
        self._layouts: dict[_Group, dict[frozenset[str], int]] = {}
        """How many of a group's workloads are in exactly these members."""
        self._changes = 0

    def changes(self) -> int:
        return self._changes

    def set(self, ref: Ref, groups: AffinityGroups | None, members: Collection[str]) -> bool:
        """Returns whether that is a change."""
        old, new = self._workloads.pop(ref, {}), dict.fromkeys(_groups(ref, groups), frozenset(members))
        if new:
            self._workloads[ref] = new
        if old == new:
            return False
        for entries, step in ((old, -1), (new, 1)):
            for group, layout in entries.items():
                tally(layouts := self._layouts.setdefault(group, {}), layout, step)
                if not layouts:
                    del self._layouts[group]
        self._changes += 1
        return True

    def refusal(self, ref: Ref, groups: AffinityGroups, member: str, lost: Collection[str]) -> str:
        """Why a member is not for a workload. Others that are only in `lost` members must follow it, not it them."""
        own = self._workloads.get(ref, {})
        for group in _groups(ref, groups):
            others = [each for each, count in self._layouts.get(group, {}).items() if count > (each == own.get(group))]
            if group.together and any(member not in each and each.difference(lost) for each in others):
                return f"does not have the other workloads of the affinity group {group.name}"
            if not group.together and any(member in each for each in others):
                return f"already has a workload of the anti-affinity group {group.name}"
        return ""


def _groups(ref: Ref, groups: AffinityGroups | None) -> Iterator[_Group]:
    if groups and groups.affinity_group:
        yield _Group(ref.namespace, groups.affinity_group, together=True)
    if groups and groups.anti_affinity_group:
        yield _Group(ref.namespace, groups.anti_affinity_group, together=False)
