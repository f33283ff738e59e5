"""Why one policy comes before another, in words."""

from federation.api.objects import Obj
from federation.api.policy import Policy
from federation.policy.match import BY_KIND, BY_LABELS, BY_NAME, Match, PolicyKey

_HOW = {BY_KIND: "kind", BY_LABELS: "labels", BY_NAME: "name"}


def why_behind(loser: Match, winner: Match) -> str:
    """The first part of `Match.rank` in which the two differ."""
    reasons = (
        "is cluster-wide, and a namespaced policy comes first",
        f"has a lower priority, {loser.policy.spec.priority} against {winner.policy.spec.priority}",
        f"selects by {_HOW[loser.specificity]}, and {_HOW[winner.specificity]} is more specific",
        "ties on priority and specificity, and its name sorts later",
    )
    return next(why for why, one, other in zip(reasons, loser.rank, winner.rank, strict=True) if one != other)


def verdict(chosen: Policy, matches: list[Match], claimed_by: PolicyKey | None) -> Obj:
    """Why the hub chose a policy, and why not each of the others that select the same workload."""
    winner = next(match for match in matches if match.policy is chosen)
    others = [match for match in matches if match is not winner]
    how = f"selects it by {_HOW[winner.specificity]}"
    if not others:
        why = f"{how}, and no other policy selects it"
    elif winner.key != claimed_by and any(match.key == claimed_by for match in others):
        why = f"{how}, and preempts the policy that had claimed it"
    elif winner is matches[0]:
        why = f"{how}, with priority {chosen.spec.priority}, and ranks first of {len(matches)}"
    else:
        why = f"{how}, and claimed it before the policies that now rank higher"

    def lost(match: Match) -> str:
        if match.rank > winner.rank:
            return why_behind(match, winner)
        return "ranks higher, but takes a claimed workload only with preemption: Always and a higher priority"

    return _named(chosen, why) | {"others": [_named(match.policy, lost(match)) for match in others]}


def _named(policy: Policy, why: str) -> Obj:
    return {"kind": policy.kind, "namespace": policy.metadata.namespace, "name": policy.name, "why": why}
