"""Which PropagationPolicy a resource belongs to."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from federation.api.objects import Kind, Obj, key_of, labels_of
from federation.api.policy import Policy, ResourceSelector
from federation.policy.shelves import Shelves

BY_KIND, BY_LABELS, BY_NAME = 1, 2, 3

PolicyKey: TypeAlias = tuple[str, str]
"""A policy's namespace, empty for a ClusterPropagationPolicy, and its name."""
_Shelf: TypeAlias = tuple[Kind, str, str, tuple[str, str] | None]
"""A kind, and the namespace, name and one label that a selector insists on, where it does."""


def specificity(selector: ResourceSelector, workload: Obj, policy_namespace: str) -> int:
    """How closely a selector names a workload, or 0 if it does not select it."""
    namespace, name = key_of(workload)
    if selector.selects != Kind.of(workload) or not {policy_namespace, selector.namespace} <= {"", namespace}:
        return 0
    if selector.name:
        return BY_NAME if selector.name == name else 0
    if selector.label_selector:
        return BY_LABELS if selector.label_selector.matches(labels_of(workload)) else 0
    return BY_KIND


class Match(NamedTuple):
    policy: Policy
    specificity: int

    @property
    def key(self) -> PolicyKey:
        return self.policy.metadata.namespace, self.policy.name

    @property
    def standing(self) -> tuple[bool, int]:
        """A policy preempts only one of lower standing."""
        return bool(self.policy.metadata.namespace), self.policy.spec.priority

    @property
    def rank(self) -> tuple[bool, int, int, str]:
        """Lowest first: namespaced policies, then by priority, by specificity and by name."""
        namespaced, priority = self.standing
        return not namespaced, -priority, -self.specificity, self.policy.name


class Policies:
    """All the policies, shelved so that matching looks only at those that could select a resource."""

    def __init__(self) -> None:
        self._shelves = Shelves[Policy]()
        self.kinds: Counter[Kind] = Counter()
        """The kinds that policies select."""

    def set(self, namespace: str, name: str, policy: Policy | None) -> None:
        if old := self._shelves.remove((namespace, name)):
            self.kinds -= Counter(selector.selects for selector in old.spec.resource_selectors)
        if policy:
            selectors = policy.spec.resource_selectors
            ways = [min(_ways_to_shelve(selector, namespace), key=self._shelves.crowding) for selector in selectors]
            self._shelves.add((namespace, name), policy, (shelf for way in ways for shelf in way))
            self.kinds += Counter(selector.selects for selector in selectors)

    def matching(self, workload: Obj) -> list[Match]:
        """The policies that select a workload, best first."""
        matches = []
        for policy in self._shelves.on(_shelves_for(workload)):
            namespace = policy.metadata.namespace
            if closest := max(specificity(each, workload, namespace) for each in policy.spec.resource_selectors):
                matches.append(Match(policy, closest))
        return sorted(matches, key=lambda match: match.rank)

    def choose(self, workload: Obj, claimed_by: PolicyKey | None = None) -> Policy | None:
        """A policy keeps what it has claimed for as long as it selects it, unless a higher one preempts."""
        matches = self.matching(workload)
        if holder := next((match for match in matches if match.key == claimed_by), None):
            rivals = (m for m in matches if m.policy.spec.preemption == "Always" and m.standing > holder.standing)
            return next(rivals, holder).policy
        return matches[0].policy if matches else None


def _ways_to_shelve(selector: ResourceSelector, policy_namespace: str) -> list[list[_Shelf]]:
    """Whatever the selector selects leads to one of the shelves of each way."""
    place = selector.selects, policy_namespace or selector.namespace, selector.name
    ways: list[list[_Shelf]] = []
    if (labels := selector.label_selector) and not selector.name:
        ways += [[(*place, label)] for label in labels.match_labels.items()]
        listed = (need for need in labels.match_expressions if need.operator == "In")
        ways += [[(*place, (need.key, value)) for value in need.values] for need in listed]
    return ways or [[(*place, None)]]


def _shelves_for(workload: Obj) -> Iterator[_Shelf]:
    kind, (own_namespace, name) = Kind.of(workload), key_of(workload)
    for namespace in {own_namespace, ""}:
        yield kind, namespace, name, None
        for label in (None, *labels_of(workload).items()):
            yield kind, namespace, "", label
