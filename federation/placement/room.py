"""Whether a workload's pods fit in one member, and if not, why not and what would have to change."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from federation.api.components import Component
from federation.api.objects import Ref
from federation.api.quantity import Amounts
from federation.placement.books import tally
from federation.placement.ledger import Ledger
from federation.placement.nodes import Node, Nodes, Overlay
from federation.placement.observed import MUST_DECLARE, Quota
from federation.placement.size import Pods, Size, accumulate, displaced, figure, in_words, total_requests, untolerated

PLENTY = 1 << 40
"""More pods than any workload has."""

Gauge: TypeAlias = tuple[Any, ...]
"""A function and its arguments. It reads a level, such as a member's free CPU."""


class Lack(Enum):
    EVER = auto()
    """No workload's end would help."""
    ROOM = auto()
    QUOTA = auto()
    TURN = auto()
    """The room is there, but is being kept for a workload that has waited longer."""


class Misfit(NamedTuple):
    text: str
    lack: Lack
    gauge: Gauge = ()
    needed: int = 0
    """There is no point in asking again until the gauge reads this much."""


class Room:
    """A member's room for a namespace, as it would be without some workloads' pods and claims."""

    def __init__(self, ledger: Ledger, namespace: str, without: Iterable[Ref] = ()) -> None:
        self._ledger, self._nodes, self._namespace = ledger, ledger.nodes, namespace
        self._overlay: Overlay = {}
        self._returned: Amounts = {}
        self._running: dict[Size, int] = {}
        self._promised: dict[Size, int] = {}
        self._what_if = False
        for ref in without:
            if ref in ledger.tenants:
                self._lift(ref)

    def free(self, resource: str) -> int:
        return self._nodes.free(resource) + self._returned.get(resource, 0)

    def count(self, size: Size, *, exact: bool = True) -> int:
        """How many pods of one size fit, on the nodes and within quota. Unless exact, as if all nodes were one."""
        count = PLENTY
        if not self._ledger.boundless:
            for resource, amount in size.requests.items():
                if (times := self.free(resource) // amount) < count:
                    count = max(0, times)
            if exact and count:
                count = min(count, self._nodes.count(size, self._overlay))
        for name, quota in self._quotas().items():
            if quota.covers(size):
                for resource in quota.hard:
                    if charge := self._charge(size, resource):
                        count = min(count, max(0, self.quota_left(name, resource)) // charge)
        return count

    def ceiling(self, size: Size, beside: Pods) -> int:
        """No more pods of one size than this would fit on the nodes beside some others, however much else ended."""
        if self._ledger.boundless:
            return PLENTY
        left = dict(self._nodes.whole)
        accumulate(left, total_requests(beside), -1)
        return min(self._nodes.ceiling(size), size.times_in(left))

    def misfit(self, pods: Pods, total: Amounts) -> Misfit | None:
        """Why the pods do not fit together. `total` is the sum of their requests."""
        crowded = None if self._ledger.boundless else self._crowded(pods, total)
        over = self._over_quota(pods) if self._quotas() else None
        misfit = over if over and not (crowded and (crowded.lack is Lack.EVER or over.lack is Lack.QUOTA)) else crowded
        if misfit and misfit.gauge and self._what_if:  # Gauges read the member as it is.
            return self.until_change(misfit.text, misfit.lack)
        return misfit

    def unseatable(self, sized: Iterable[tuple[Component, Size]]) -> Misfit | None:
        """Why not even empty nodes would take one pod of each component."""
        for component, size in sized:
            if not self.ceiling(size, beside=()):
                return Misfit(_unseatable(self._nodes, component, size), Lack.EVER)
        return None

    def until_change(self, text: str, lack: Lack) -> Misfit:
        return Misfit(text, lack, (self._ledger.openings,), self._ledger.openings() + 1)

    def quota_left(self, name: str, resource: str) -> int:
        if (quota := self._quotas().get(name)) is None or resource not in quota.hard:
            return PLENTY << 60

        def charged(counts: dict[Size, int]) -> int:
            return sum((self._charge(size, resource) or 0) * n for size, n in counts.items() if quota.covers(size))

        # The member's own figure runs ahead of the watch when pods come, and behind it when they go.
        used = max(quota.used.get(resource, 0), charged(self._ledger.running.get(self._namespace, {})))
        used += charged(self._ledger.promised.get(self._namespace, {}))
        return quota.hard[resource] - used + charged(self._running) + charged(self._promised)

    def _lift(self, ref: Ref) -> None:
        self._what_if = True
        tenant, here = self._ledger.tenants[ref], ref.namespace == self._namespace
        bookings = [claim.booking for claim in tenant.claims.values()]
        for booking in bookings if here else ():
            tally(self._promised, booking.size, booking.wanted)
        for pod, count in tenant.pods.items():
            if here:
                tally(self._running, pod.size, count)
            if pod.node:
                self._give_back(self._nodes.real[pod.node], pod.size, count)
            elif pod in self._ledger.contenders:
                bookings.append(self._ledger.contenders[pod])
        for booking in bookings:
            if booking.firm:
                accumulate(self._returned, booking.size.requests, booking.wanted - booking.seated)
            for node, count in booking.seats.items():
                self._give_back(node, booking.size, count)

    def _give_back(self, node: Node, size: Size, count: int) -> None:
        if node.open:
            accumulate(self._overlay.setdefault(node, dict(node.free)), size.requests, count)
            accumulate(self._returned, size.requests, count)

    def _crowded(self, pods: Pods, total: Amounts) -> Misfit | None:
        """The cheap tests come first: in a full fleet, most members fail the very first."""
        nodes = self._nodes
        for resource, amount in total.items():
            if amount > self.free(resource):
                return self._lacks(pods, total, f"{in_words(resource, amount)} in all", (nodes.free, resource), amount)
        tight = False
        for index, (component, size, count) in enumerate(pods):
            ample = count + displaced(size, by=pods[:index])
            if (fitting := nodes.count(size, self._overlay, enough=ample)) >= count:
                tight |= fitting < ample
                continue
            for resource, amount in () if self._what_if else size.requests.items():
                if resource != "pods" and amount > nodes.widest(resource):
                    what = f"{in_words(resource, amount)} on one node for {_name(component)}"
                    return self._lacks(pods, total, what, (nodes.widest, resource), amount)
            return self._lacks(pods, total, _counted(component, count), (nodes.count, size), count)
        if tight and (left_out := _left_out(nodes, pods, {n: dict(f) for n, f in self._overlay.items()})):
            return _never_together(nodes, pods) or self.until_change(f"waiting for room for {left_out}", Lack.ROOM)
        return None

    def _lacks(self, pods: Pods, total: Amounts, what: str, gauge: Gauge, needed: int) -> Misfit:
        nodes = self._nodes
        for component, size, count in pods:
            if count > (ceiling := nodes.ceiling(size)):
                text = f"needs {_counted(component, count)}, the nodes hold at most {ceiling}"
                return Misfit(text if ceiling else _unseatable(nodes, component, size), Lack.EVER)
        for resource, amount in total.items():
            if amount > (whole := nodes.whole.get(resource, 0)):
                text = f"needs {in_words(resource, amount)} in all, the nodes have {figure(resource, whole)}"
                return Misfit(text, Lack.EVER)
        return _never_together(nodes, pods) or Misfit(f"waiting for room for {what}", Lack.ROOM, gauge, needed)

    def _quotas(self) -> dict[str, Quota]:
        return self._ledger.quotas.get(self._namespace) or {}

    def _charge(self, size: Size, resource: str) -> int | None:
        if resource in size.charge:
            return size.charge[resource]
        ranges = self._ledger.defaults.get(self._namespace, {}).values()
        return next((defaults[resource] for defaults in ranges if resource in defaults), None)

    def _over_quota(self, pods: Pods) -> Misfit | None:
        waits = None
        for name, quota in self._quotas().items():
            covered = [each for each in pods if quota.covers(each[1])]
            for resource, hard in quota.hard.items():
                needed = 0
                for component, size, count in covered:
                    if (charge := self._charge(size, resource)) is None and resource in MUST_DECLARE:
                        return Misfit(f"quota {name} needs {_name(component)} to set {resource}", Lack.EVER)
                    needed += (charge or 0) * count
                if needed > hard:
                    text = f"needs {in_words(resource, needed)}, quota {name} allows {figure(resource, hard)}"
                    return Misfit(text, Lack.EVER)
                if needed and not waits and needed > self.quota_left(name, resource):
                    gauge = (_quota_left, self._ledger, self._namespace, name, resource)
                    text = f"waiting for {in_words(resource, needed)} within quota {name}"
                    waits = Misfit(text, Lack.QUOTA, gauge, needed)
        return waits


def room_for(ledger: Ledger, namespace: str, size: Size) -> int:
    return Room(ledger, namespace).count(size)


def _quota_left(ledger: Ledger, namespace: str, name: str, resource: str) -> int:
    return Room(ledger, namespace).quota_left(name, resource)


def _left_out(nodes: Nodes, pods: Pods, overlay: Overlay) -> str:
    """The first component that does not fit once those before it have their nodes, in words.

    The hub cannot tell the member's scheduler which packing it had in mind. So it does not look for the best one,
    but for the one that the scheduler will arrive at: a driver may well take the only node that suits an executor.
    """
    for index, (component, size, count) in enumerate(pods):
        if nodes.count(size, overlay, enough=count) < count:
            return f"{_counted(component, count)} beside {' and '.join(_name(each[0]) for each in pods[:index])}"
        if index + 1 < len(pods):
            nodes.seat(size, count, overlay)
    return ""


def _never_together(nodes: Nodes, pods: Pods) -> Misfit | None:
    """Why components that each fit on empty nodes do not fit there side by side. Only a tight case is played out."""
    for index, (_, size, count) in enumerate(pods[1:], 1):
        if count + displaced(size, by=pods[:index]) > nodes.ceiling(size):
            left_out = _left_out(nodes, pods, nodes.emptied())
            return Misfit(f"even empty nodes cannot hold {left_out}", Lack.EVER) if left_out else None
    return None


def _unseatable(nodes: Nodes, component: Component, size: Size) -> str:
    """Why no node, even an empty one, takes a single pod."""
    name, kinds = _name(component), sorted((node for node, _ in nodes.kinds(size)), key=lambda node: node.name)
    if not kinds:
        return "has no node that is Ready and schedulable"
    if not (selected := [node for node in kinds if size.selects(node.name, node.facts.labels)]):
        return f"no node matches the node selector and affinity of {name}"
    if not (accepting := [node.facts.allocatable for node in selected if node.accepts(size)]):
        keys = (taint.key for node in selected if (taint := untolerated(node.facts.taints, size.tolerations)))
        return f"{name} does not tolerate the nodes' taint {min(keys)}"
    for resource, amount in size.requests.items():
        if amount > (largest := max(each.get(resource, 0) for each in accepting)):
            node = "node" if len(accepting) == len(kinds) else "node that it may use"
            has = f"the largest {node} has {figure(resource, largest)}" if largest else f"no {node} has any"
            return f"{name} needs {in_words(resource, amount)}, {has}"
    needs = (in_words(resource, amount) for resource, amount in size.requests.items() if resource != "pods")
    return f"{name} needs {' and '.join(needs)}, no one node has all of that"


def _name(component: Component) -> str:
    return component.name or "a pod"


def _counted(component: Component, count: int) -> str:
    return " ".join(filter(None, (str(count), component.name, "pod" if count == 1 else "pods")))
