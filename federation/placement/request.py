"""The question that placement answers, and its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from federation.api.binding import AffinityGroups, Target
from federation.api.components import Component
from federation.api.objects import Ref
from federation.api.placement import Placement

Share: TypeAlias = Mapping[str, int]
"""One member's pods, by component."""


def share_of(target: Target) -> Share:
    if target.replicas is not None:
        return {"": target.replicas}
    return {each.name: each.replicas for each in target.components}


def target_of(member: str, share: Share, part: int) -> Target:
    if "" in share:
        return Target(name=member, replicas=share[""], components=[], part=part)
    components = [{"name": name, "replicas": replicas} for name, replicas in share.items()]
    return Target.model_validate({"name": member, "components": components, "part": part})


class Sharing(Enum):
    """What `Divided` means for a workload."""

    COPIES = auto()
    """It has no pods to share, as a ConfigMap has none: every chosen member gets it."""
    REPLICAS = auto()
    """Its one component's replicas are shared out."""
    SHARDS = auto()
    """Its divisible components are shared out, and each part gets the others in full."""
    WHOLE = auto()
    """It runs in exactly one member."""


@dataclass(frozen=True, slots=True)
class Request:
    ref: Ref
    api_version: str
    placement: Placement
    sharing: Sharing
    components: Sequence[Component] = ()
    """A workload with one pod template has one component, whose name is empty."""
    overridden: Mapping[str, Sequence[Component]] = field(default_factory=dict)
    """The components in those members where overrides change them."""
    gang: bool = False
    """Whether it may go only where all of its pods fit. Otherwise room matters only to division by room."""
    suspended: bool = False
    """It needs members, but no room."""
    priority: int = 0
    created: float = 0
    groups: AffinityGroups | None = None
    barred: Mapping[str, str] = field(default_factory=dict)
    """Members that it must leave or keep out of, each with the reason in plain words."""

    current: Sequence[Target] = ()
    """Where it is now. It stays there as far as the placement allows, even in members that take nothing new."""
    affinity_name: str = ""
    """The entry of `clusterAffinities` that chose `current`."""
    admitted: bool = False
    """Whether `current` was admitted with these same components, and so need not be fitted again."""
    same_placement: bool = False
    """Whether `current` was chosen by this same placement. Weights then steer only what scaling adds or removes."""
    fixed: bool = False
    """Whether a run has begun. Then the parts and their shares stay as they are, and the only change is that
    a part in a barred member goes to a member that has no other part."""
    ended: frozenset[str] = frozenset()
    """The members of `current` whose copy has ended, and so holds no room."""
    fresh: bool = False
    """Choose as if it were nowhere yet, though its own pods' room counts as free."""
    endless: bool = False
    """Whether it runs until it is deleted, as a stream does. Its room never comes back to those who wait."""

    def components_in(self, member: str) -> Sequence[Component]:
        return self.overridden.get(member, self.components)

    @property
    def splits(self) -> bool:
        """Whether members get shares of it."""
        if self.sharing is Sharing.SHARDS:
            return self.placement.divided and any(component.divisible for component in self.components)
        return self.placement.divided and self.sharing is Sharing.REPLICAS and bool(self.components)

    @property
    def runs_whole(self) -> bool:
        """Whether it goes to exactly one member."""
        return self.placement.divided and self.sharing in (Sharing.WHOLE, Sharing.SHARDS) and not self.splits

    @property
    def needs_every_member(self) -> bool:
        """Whether it waits for a selected member that is full, since Duplicated promises a run in each."""
        return not (self.placement.divided or self.placement.spread_constraints)

    @property
    def needs_several_groups(self) -> bool:
        return any(each.min_groups > 1 for each in self.placement.spread_constraints)

    @property
    def needs_one_member(self) -> bool:
        """Whether room for all of it in any one member lets it start."""
        spreads = self.needs_every_member or (self.needs_several_groups and not self.runs_whole)
        return not (self.splits or self.current or spreads)


@dataclass(frozen=True, slots=True)
class Decision:
    targets: Sequence[Target] | None
    """None if the workload must wait. Parts are numbered from 0, and a target that stays keeps its number
    while `fixed`."""
    affinity_name: str = ""
    reason: str = "Success"
    """For the Scheduled condition: Success, NoClusterFit, Queued or QuotaExceeded."""
    message: str = ""
    """Why it waits. Bounded in length, and free of figures that change with every pod."""
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """Each member that got nothing, with the reason in plain words."""
