"""One member's books: its real pods, and the claims of workloads whose pods are still to come."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Protocol

from federation.api.objects import Ref
from federation.api.quantity import Amounts
from federation.placement.books import file_under, tally, tally_under
from federation.placement.nodes import Booking, Nodes
from federation.placement.observed import NodeFacts, Pod, Quota
from federation.placement.size import Pods, Size, accumulate

ARRIVAL_SECONDS = 60.0
"""How long room is kept for pods that may never come: a service's replicas, an elastic component's first pods."""
SUCCESSOR_SECONDS = 5.0
"""How long the room of a pod that succeeded is kept, since a Job may start its next pod there."""


class Change(Enum):
    ROOM = auto()
    NODES = auto()
    """It can help even a workload that could never fit before."""
    RULES = auto()
    """It can also change what a waiting workload lacks."""


class Keeper(Protocol):
    """What a ledger needs of the scheduler."""

    def changed(self, topic: str, change: Change) -> None: ...
    def charge(self, namespace: str, size: Size, count: int) -> None: ...
    def after(self, seconds: float, action: Callable[[], None]) -> None: ...


@dataclass(eq=False, slots=True)
class Claim:
    """The pods of one component that a member has been promised to hold.

    If its booking is firm, the room of a pod that is lost is kept for the replacement.
    """

    booking: Booking
    count: int
    elastic: bool
    expected: int
    """How many pods room is kept for, the real ones included."""
    outdated: int = 0
    """Real pods from before the component was resized. They are no part of the claim."""
    charged: int = 0
    lapsing: bool = False


@dataclass(slots=True)
class Tenant:
    """What one workload has in the member."""

    pods: dict[Pod, int] = field(default_factory=dict)
    live: dict[str, int] = field(default_factory=dict)
    """How many of `pods` each component has."""
    claims: dict[str, Claim] = field(default_factory=dict)
    started: bool = False
    """Whether a pod has run since the workload was admitted."""

    def pods_unlike(self, component: str, size: Size) -> int:
        """How many of a component's pods ask for something else than this."""
        return sum(
            count
            for pod, count in self.pods.items()
            if pod.size.requests != size.requests and any(name == component for _, name in pod.owners)
        )


@dataclass(frozen=True, slots=True)
class Totals:
    allocatable: Amounts
    used: Amounts
    """By pods on nodes."""
    pending: Amounts
    """By pods that wait for a node."""
    reserved: Amounts
    """For pods that do not exist yet."""


class Ledger:
    def __init__(self, name: str, keeper: Keeper) -> None:
        self.name = name
        self.nodes = Nodes()
        self.boundless = False
        """Whether the nodes are unknown, and taken to have room for anything."""
        self.tenants: dict[Ref, Tenant] = {}
        self.contenders: dict[Pod, Booking] = {}
        """Seats for pods that wait for a node."""
        self.quotas: dict[str, dict[str, Quota]] = {}
        self.defaults: dict[str, dict[str, Amounts]] = {}
        """By namespace and LimitRange."""
        self.running: dict[str, dict[Size, int]] = {}
        """By namespace, the pods that have not ended."""
        self.promised: dict[str, dict[Size, int]] = {}
        """By namespace, the pods that are still to come."""
        self._pending: dict[Pod, int] = {}
        self._openings = 0
        self._keeper = keeper

    # What the member reports.

    def set_node(self, name: str, facts: NodeFacts | None) -> None:
        was_open = name in self.nodes.real and self.nodes.real[name].open
        self.nodes.set(name, facts)
        self._opened(Change.RULES if was_open else Change.NODES)

    def set_quota(self, namespace: str, name: str, quota: Quota | None) -> None:
        old = self.quotas.get(namespace, {}).get(name)
        file_under(self.quotas, namespace, name, quota)
        self._opened(Change.ROOM if quota and quota.same_limits(old) else Change.RULES)

    def set_defaults(self, namespace: str, name: str, defaults: Amounts | None) -> None:
        file_under(self.defaults, namespace, name, defaults)
        self._opened(Change.RULES)

    def change_pod(self, old: Pod | None, new: Pod | None) -> None:
        succeeded = new if new and new.phase == "Succeeded" and not (old and old.ended) else None
        old, new = None if old and old.ended else old, None if new and new.ended else new
        started = new is not None and new.phase == "Running" and not (old and old.phase == "Running")
        steps = [] if old == new else [(pod, step) for pod, step in ((old, -1), (new, 1)) if pod]
        if not (steps or succeeded or started):
            return
        taken_on = new.node if new else ""
        for pod, step in steps:
            self._count(pod, step, taken_on)
        for ref, _ in new.owners if new and started else ():
            self.tenants[ref].started = True
        for ref, component in succeeded.owners if succeeded else ():
            self._note_success(ref, component)
        for ref in {ref for pod in (old, new) if pod for ref, _ in pod.owners}:
            self._balance(ref, taken_on)
        for pod, step in steps:
            if pod.node:
                self.nodes.run(pod.node, pod.size, step)
        if steps:
            self._opened()

    # What the hub promises.

    def claim(self, ref: Ref, pods: Pods, *, gang: bool = False, renew: bool = False) -> None:
        """Make these the workload's claims. `renew` is for a new admission, all of whose pods may be still to come."""
        tenant = self.tenants.setdefault(ref, Tenant())
        before, tenant.claims = tenant.claims, {}
        tenant.started &= not renew
        for component, size, count in pods:
            name, firm = component.name, gang and not component.elastic
            if (claim := before.pop(name, None)) is None:
                claim = Claim(Booking(size, firm), count, component.elastic, expected=count)
            elif renew or (claim.booking.size, claim.count, claim.booking.firm) != (size, count, firm):
                self._promise(ref.namespace, claim, 0, 0)
                resized = renew and claim.booking.size.requests != size.requests
                unlike = tenant.pods_unlike(name, size)
                outdated = unlike if resized else min(unlike, claim.outdated)
                if renew or claim.count != count:
                    claim = Claim(claim.booking, count, component.elastic, expected=count)
                # Otherwise they are the same pods, known better than from a binding. What has lapsed stays so.
                claim.booking, claim.elastic, claim.outdated = Booking(size, firm), component.elastic, outdated
            tenant.claims[name] = claim
            if not gang:
                self._lapse_later(ref, claim)
        for claim in before.values():
            self._promise(ref.namespace, claim, 0, 0)
        for pod in tenant.pods:
            if not pod.node:
                self._seat_pending(pod)
        self._balance(ref)
        self._opened()

    # Questions.

    def openings(self) -> int:
        """A number that grows whenever room may have appeared."""
        return self._openings

    def live_pods(self, ref: Ref) -> int:
        tenant = self.tenants.get(ref)
        return sum(tenant.live.values()) if tenant else 0

    def held_by(self, ref: Ref) -> Amounts:
        """What a workload's pods and claims take, under the names that nodes use and those that quotas use."""
        tenant, total = self.tenants[ref], dict[str, int]()
        counts = [(pod.size, count) for pod, count in tenant.pods.items()]
        for size, count in counts + [(claim.booking.size, claim.booking.wanted) for claim in tenant.claims.values()]:
            accumulate(total, size.requests | size.charge, count)
        return total

    def totals(self) -> Totals:
        allocatable: Amounts = {}
        for node in self.nodes.real.values():
            accumulate(allocatable, node.facts.allocatable, 1)
        used, pending = _requested(self.running.values()), dict[str, int]()
        for pod, count in self._pending.items():
            accumulate(pending, pod.size.requests, count)
        accumulate(used, pending, -1)
        used = {resource: amount for resource, amount in used.items() if amount}
        return Totals(allocatable, used, pending, _requested(self.promised.values()))

    # Bookkeeping.

    def _opened(self, change: Change = Change.ROOM) -> None:
        self._openings += 1
        self._keeper.changed(self.name, change)

    def _count(self, pod: Pod, step: int, taken_on: str) -> None:
        tally_under(self.running, pod.namespace, pod.size, step)
        if not pod.node:
            tally(self._pending, pod, step)
            self._seat_pending(pod, taken_on)
        for ref, component in pod.owners:
            tenant = self.tenants.get(ref) or self.tenants.setdefault(ref, Tenant())
            tally(tenant.pods, pod, step)
            tally(tenant.live, component, step)
            claim = tenant.claims.get(component)
            if claim and claim.outdated and step < 0 and pod.size.requests != claim.booking.size.requests:
                claim.outdated -= 1

    def _seat_pending(self, pod: Pod, taken_on: str = "") -> None:
        """A pod that the hub admitted keeps its room, whatever it waits for."""
        booking = self.contenders.pop(pod, None) or Booking(pod.size)
        booking.firm = any(self._is_firm(*owner) for owner in pod.owners)
        self.nodes.book(booking, self._pending.get(pod, 0) if pod.contends or booking.firm else 0, taken_on)
        if booking.wanted:
            self.contenders[pod] = booking

    def _is_firm(self, ref: Ref, component: str) -> bool:
        claim = self.tenants[ref].claims.get(component) if ref in self.tenants else None
        return claim is not None and claim.booking.firm

    def _balance(self, ref: Ref, taken_on: str = "") -> None:
        """Let the workload's real pods stand in for its claims."""
        if (tenant := self.tenants.get(ref)) is None:
            return
        # Pods that name no component stand in for the components in order.
        unnamed = 0 if "" in tenant.claims else tenant.live.get("", 0)
        for name, claim in tenant.claims.items():
            live = tenant.live.get(name, 0) - claim.outdated
            adopted = max(0, min(unnamed, claim.count - live))
            live, unnamed = live + adopted, unnamed - adopted
            if claim.booking.firm:
                claim.expected = max(claim.expected, min(live, claim.count))
            elif live >= claim.expected:
                claim.expected = 0
            elif live or tenant.started:
                self._lapse_later(ref, claim)
            missing = max(0, claim.expected - live)
            owed = live + missing if claim.booking.firm or claim.elastic else claim.count
            self._promise(ref.namespace, claim, missing, owed, taken_on)
        if not tenant.claims and not tenant.pods:
            del self.tenants[ref]

    def _promise(self, namespace: str, claim: Claim, missing: int, owed: int, taken_on: str = "") -> None:
        booking = claim.booking
        if missing != booking.wanted:
            tally_under(self.promised, namespace, booking.size, missing - booking.wanted)
            self.nodes.book(booking, missing, taken_on)
        if owed != claim.charged:
            self._keeper.charge(namespace, booking.size, owed - claim.charged)
            claim.charged = owed

    def _note_success(self, ref: Ref, component: str) -> None:
        tenant = self.tenants.get(ref)
        if tenant and (claim := tenant.claims.get(component)) and claim.expected:
            self._keeper.after(SUCCESSOR_SECONDS, partial(self._lapse, ref, claim, 1))

    def _lapse_later(self, ref: Ref, claim: Claim) -> None:
        if not claim.lapsing:
            claim.lapsing = True
            self._keeper.after(ARRIVAL_SECONDS, partial(self._lapse, ref, claim, claim.count))

    def _lapse(self, ref: Ref, claim: Claim, most: int) -> None:
        """Stop waiting for up to `most` pods that have not come."""
        if lapsed := min(most, claim.booking.wanted):
            claim.expected -= lapsed
            self._balance(ref)
            self._opened()


def _requested(books: Iterable[dict[Size, int]]) -> Amounts:
    total: Amounts = {}
    for counts in books:
        for size, count in counts.items():
            accumulate(total, size.requests, count)
    return total
