"""What one pod needs, in the form in which nodes and quotas are asked about it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakValueDictionary

from federation.api.components import Component
from federation.api.objects import Obj
from federation.api.quantity import MIB, UNIT, Amounts, counts_bytes, format_quantity
from federation.api.selectors import Taint, Toleration, satisfies


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Size:
    """Equal sizes are one object, so a million pods share a few of these, and they are cheap keys."""

    requests: Amounts
    """Includes the pod's slot, and no zeros."""
    charge: Amounts
    """What a quota counts, by the names that `quota_name` gives."""
    node_selector: Mapping[str, str]
    node_affinity: Sequence[Obj]
    tolerations: Sequence[Toleration]
    priority_class: str
    has_deadline: bool
    seating: str
    """Equal for pods that the same nodes accept."""

    @property
    def selective(self) -> bool:
        return bool(self.node_selector or self.node_affinity)

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        return self.node_selector.items() <= labels.items() and (
            not self.node_affinity or any(_matches(term, name, labels) for term in self.node_affinity)
        )

    def times_in(self, free: Amounts) -> int:
        """How many such pods that much room holds."""
        times = free.get("pods", 0) // UNIT
        for resource, amount in self.requests.items():
            if (fit := free.get(resource, 0) // amount) < times:
                times = fit
        return times if times > 0 else 0


Pods = Sequence[tuple[Component, Size, int]]
"""What one member is asked to hold: so many pods of each component, in the order in which they are created."""

_SIZES: WeakValueDictionary[Hashable, Size] = WeakValueDictionary()


def size_of(pod: Component, has_deadline: bool = False) -> Size:
    constraints = pod.node_selector, pod.node_affinity, pod.tolerations
    seating = repr(constraints) if any(constraints) else ""
    key = frozenset(pod.requests.items()), frozenset(pod.limits.items()), seating, pod.priority_class, has_deadline
    if (size := _SIZES.get(key)) is None:
        charge = {f"requests.{name}": amount for name, amount in pod.requests.items()}
        charge |= {f"limits.{name}": amount for name, amount in pod.limits.items()}
        size = _SIZES[key] = Size(
            {name: amount for name, amount in pod.requests.items() if amount > 0} | {"pods": UNIT},
            charge | {"pods": UNIT},
            pod.node_selector,
            pod.node_affinity,
            [Toleration.model_construct(**{k: v for k, v in each.items() if v}) for each in pod.tolerations],
            pod.priority_class,
            has_deadline,
            seating,
        )
    return size


def size_of_spec(spec: Obj) -> Size:
    return size_of(Component.of_pod("", 1, spec), "activeDeadlineSeconds" in spec)


def displaced(size: Size, by: Pods) -> int:
    """The most pods of one size that some others can keep off the nodes, wherever those go."""
    total = 0
    for _, other, count in by:
        total += count * max([-(-other.requests.get(name, 0) // amount) for name, amount in size.requests.items()])
    return total


def total_requests(pods: Pods) -> Amounts:
    total: Amounts = {}
    for _, size, count in pods:
        accumulate(total, size.requests, count)
    return total


def accumulate(total: Amounts, amounts: Amounts, times: int) -> None:
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount * times


def untolerated(taints: Sequence[Taint], tolerations: Sequence[Toleration]) -> Taint | None:
    """The first taint that keeps new work away."""
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerations):
            return taint
    return None


def figure(resource: str, amount: int) -> str:
    """An amount as a person would say it: 1.5 rather than 1500m, 62.8Gi rather than 65851340Ki."""
    if not counts_bytes(resource):
        return f"{amount / UNIT:.12g}"
    exact = format_quantity(resource, amount)
    return exact if len(exact) <= 7 or amount < 1024 * MIB else f"{amount / (1024 * MIB):.2f}Gi"


@lru_cache(maxsize=1024)
def in_words(resource: str, amount: int) -> str:
    if noun := {"cpu": "CPU", "pods": "pod"}.get(resource):
        return f"{figure(resource, amount)} {noun}{'' if amount == UNIT else 's'}"
    return f"{figure(resource, amount)} of {resource}"


def _matches(term: Obj, name: str, labels: Mapping[str, str]) -> bool:
    needs = [(labels, need) for need in term.get("matchExpressions") or ()]
    needs += [({"metadata.name": name}, need) for need in term.get("matchFields") or ()]
    return bool(needs) and all(
        satisfies(facts, need.get("key", ""), need.get("operator", ""), need.get("values") or ())
        for facts, need in needs
    )
