"""A PropagationPolicy in words."""

from collections.abc import Iterator

from federation.api.objects import Obj
from federation.api.placement import ClusterAffinity, Placement
from federation.api.policy import Policy, ResourceSelector
from federation.api.selectors import LabelSelector


def read_policy(obj: Obj) -> Policy:
    obj["metadata"].pop("managedFields", None)
    return Policy.parse(obj)


def policy_id(policy: Policy) -> str:
    """As `Workload.policy` names it."""
    return f"{policy.metadata.namespace}/{policy.name}".removeprefix("/")


def policy_record(policy: Policy) -> Obj:
    return {
        "id": policy_id(policy),
        "kind": policy.kind,
        "namespace": policy.metadata.namespace,
        "name": policy.name,
        "priority": policy.spec.priority,
        "selects": [_selection(selector) for selector in policy.spec.resource_selectors],
        "placement": placement_in_words(policy.spec.placement),
        "created": policy.metadata.creation_timestamp,
    }


def placement_in_words(placement: Placement) -> str:
    groups = [f"{term.affinity_name} ({_members(term)})" for term in placement.cluster_affinities]
    members = ", or else ".join(groups) or _members(placement.cluster_affinity)
    spreads = placement.spread_constraints
    if [(each.by, each.max_groups) for each in spreads] == [("cluster", 1)] and not placement.static_weights:
        return f"whole, in one of {members}"
    if not placement.divided:
        words = f"a full copy in {'some' if spreads else 'each'} of {members}"
    elif placement.aggregated:
        words = f"packed into as few as possible of {members}"
    elif weights := placement.static_weights:
        shares = ", ".join(f"{each.weight} for {_members(each.target_cluster)}" for each in weights)
        words = f"divided by weight ({shares}) among {members}"
    else:
        words = f"divided {'by free room' if placement.by_room else 'evenly'} among {members}"
    for spread in spreads:
        least, most = max(spread.min_groups, 1), spread.max_groups
        count = f"at least {least}" if not most else str(most) if least == most else f"{least} to {most}"
        words += f"; spread by {spread.by} over {count}"
    return words


def _selection(selector: ResourceSelector) -> str:
    where = f" in {selector.namespace}" if selector.namespace else ""
    if selector.name:
        return f"{selector.kind} {selector.name}{where}"
    labels = ", ".join(_requirements(selector.label_selector))
    return f"every {selector.kind}{where}" + (f" with {labels}" if labels else "")


def _members(affinity: ClusterAffinity | None) -> str:
    affinity = affinity or ClusterAffinity()
    fields = affinity.field_selector.match_expressions if affinity.field_selector else ()
    needs = [*_requirements(affinity.label_selector), *(_test(n.key, n.operator, n.values) for n in fields)]
    words = ", ".join(affinity.cluster_names) or "the members"
    words += f" with {', '.join(needs)}" if needs else ""
    return words + (f" but {', '.join(affinity.exclude)}" if affinity.exclude else "")


def _requirements(selector: LabelSelector | None) -> Iterator[str]:
    if selector:
        yield from (f"{key}={value}" for key, value in selector.match_labels.items())
        yield from (_test(need.key, need.operator, need.values) for need in selector.match_expressions)


def _test(key: str, operator: str, values: list[str]) -> str:
    """As kubectl's -l spells it."""
    if operator in ("In", "NotIn"):
        return f"{key} {operator.lower()} ({', '.join(values)})"
    return key if operator == "Exists" else f"!{key}"
