"""Which members a placement allows, whatever their room."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from federation.api import marks
from federation.api.cluster import Cluster
from federation.api.placement import AffinityTerm, ClusterAffinity, Placement
from federation.placement.ledger import Ledger
from federation.placement.request import Request
from federation.placement.size import untolerated

_TAINTED = {marks.CORDON_TAINT: "is cordoned", marks.DRAIN_TAINT: "is being drained"}


@dataclass(eq=False, slots=True)
class Member:
    name: str
    cluster: Cluster
    ledger: Ledger
    unusable: str
    serves: Callable[[str, str], str]
    turn: int = 0
    """When it was last given work. Of equally good members, the one that has waited longest gets the next."""

    def closed_to(self, request: Request) -> str:
        """Why it takes nothing new of a workload. What it already has may stay."""
        if self.unusable:
            return self.unusable
        taints = self.cluster.spec.taints
        if taints and (taint := untolerated(taints, request.placement.cluster_tolerations)):
            return _TAINTED.get(taint.key) or f"has the taint {taint.key}:{taint.effect}, which is not tolerated"
        return self.serves(request.api_version, request.ref.kind.name)


@dataclass(slots=True)
class Shortlist:
    """The members that one entry of `clusterAffinities`, or the one `clusterAffinity`, selects."""

    name: str
    members: list[Member] = field(default_factory=list)
    tiers: dict[str, int] = field(default_factory=dict)
    weights: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def shortlists(placement: Placement, members: Sequence[Member]) -> list[Shortlist]:
    """One for each group of members that the placement names, in its order."""
    terms: Sequence[ClusterAffinity] = placement.cluster_affinities or [placement.cluster_affinity or _ANY]
    return [_shortlist(placement, term, members) for term in terms]


_ANY = ClusterAffinity.model_construct()


def _shortlist(placement: Placement, term: ClusterAffinity, members: Iterable[Member]) -> Shortlist:
    named = isinstance(term, AffinityTerm)
    tiers = [term, *term.overflow_affinities] if isinstance(term, AffinityTerm) else [term]
    found = Shortlist(term.affinity_name if isinstance(term, AffinityTerm) else "")
    outside = f"is not in the affinity {found.name}" if named else "does not match clusterAffinity"
    for member in members:
        tier = next((index for index, each in enumerate(tiers) if each.matches(member.cluster)), None)
        if tier is None:
            found.left_out[member.name] = outside
        elif lacking := [each.by for each in placement.spread_constraints if not each.groups_of(member.cluster)]:
            found.left_out[member.name] = f"has no {lacking[0]} to spread by"
        else:
            found.members.append(member)
            found.tiers[member.name] = tier
            weights = (each.weight for each in placement.static_weights if each.target_cluster.matches(member.cluster))
            found.weights[member.name] = max(weights, default=0)
    if not any(found.weights.values()):
        found.weights = dict.fromkeys(found.weights, 1)
    return found
