"""A member's nodes, the room left on each, and the seats kept there for pods that have no node yet."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import compress, repeat
from operator import attrgetter, floordiv
from typing import TypeAlias

from federation.api.cluster import NodeShape
from federation.api.quantity import MIB, UNIT, Amounts, parse_amounts
from federation.placement.books import remember
from federation.placement.observed import NodeFacts
from federation.placement.size import Size, accumulate, untolerated

MOST_NODES = 5000
"""Kubernetes' own limit for a cluster, and so the most that are imagined of one shape."""
_ABSENT = NodeFacts({}, {}, [], ready=False)
_RANK = attrgetter("rank")

Overlay: TypeAlias = "dict[Node, Amounts]"
"""The free room of some nodes in a what-if. All other nodes are as they are."""


class Node:
    __slots__ = ("facts", "free", "guests", "imagined", "index", "name", "open", "rank")

    def __init__(self, name: str, imagined: bool = False) -> None:
        self.name = name
        self.imagined = imagined
        """Whether it is one that the autoscaler could add."""
        self.facts = _ABSENT
        self.open = False
        self.index = 0
        self.free: Amounts = {}
        self.guests: dict[Booking, None] = {}
        self.rank = (0.0, name)

    def accepts(self, size: Size) -> bool:
        facts = self.facts
        return (
            self.open
            and not (facts.taints and untolerated(facts.taints, size.tolerations))
            and (not size.selective or size.selects(self.name, facts.labels))
        )

    def rank_with(self, free: Amounts) -> tuple[float, str]:
        """Lower goes first. kube-scheduler takes the node that is left emptiest; an autoscaler packs new ones."""
        whole = self.facts.allocatable
        left = (free.get("cpu", 0) - UNIT) / (whole.get("cpu") or UNIT)
        left += (free.get("memory", 0) - MIB) / (whole.get("memory") or MIB)
        return (1e9 + left if self.imagined else -left), self.name


@dataclass(eq=False, slots=True)
class Booking:
    """Seats for a number of pods of one size."""

    size: Size
    firm: bool = False
    """Whether the hub admitted the pods. Room is then kept for those without a seat, though it is in pieces."""
    wanted: int = 0
    seated: int = 0
    seats: dict[Node, int] = field(default_factory=dict)


class Nodes:
    def __init__(self) -> None:
        self.real: dict[str, Node] = {}
        self.spare: Amounts = {}
        """The free room of the open, real nodes."""
        self.addable: Amounts = {}
        """The free room of the imagined nodes."""
        self._shapes: Sequence[NodeShape] = ()
        self._imagined: list[list[Node]] = []
        self._reshaped = False
        self._open: list[Node] = []
        self._ranked: list[Node] = []
        self._misranked: set[Node] = set()
        """The nodes of `_ranked` whose room has changed since they got their rank."""
        self._columns: dict[str, list[int]] = {}
        """By resource, what each open node has free, so that counting over nodes runs at the speed of C."""
        self._ranges: dict[str, tuple[int, int]] = {}
        """The least and the most in each column."""
        self._masks: dict[str, list[bool]] = {}
        self._counts: dict[Size, int] = {}
        self._unseated: dict[Booking, bool] = {}
        """The bookings that lack seats, and whether any have been looked for."""
        self._owed: Amounts = {}
        self._settled = True
        self._alike: list[tuple[Node, int]] = []
        self._ceilings: dict[Size, int] = {}
        self.whole: Amounts = {}
        """The room of the open nodes, real and imagined, if they were empty."""

    # Changes.

    def set(self, name: str, facts: NodeFacts | None) -> None:
        node = self._node(name)
        self._describe(node, facts or _ABSENT)
        self._drop_if_unused(node)

    def set_shapes(self, shapes: Sequence[NodeShape]) -> None:
        if list(shapes) != list(self._shapes):
            for node in (node for nodes in self._imagined for node in nodes):
                self._describe(node, _ABSENT)
            self._shapes, self._imagined = shapes, [[] for _ in shapes]
            self._reshaped, self._settled = True, False

    def run(self, name: str, size: Size, count: int) -> None:
        """Count real pods onto a node, or off it. Seats that they displace are found again elsewhere."""
        node = self._node(name)
        self._take(node, size.requests, count)
        if count < 0:
            self._drop_if_unused(node)
        elif node.guests and any(node.free[resource] < 0 for resource in size.requests):
            self._unseat_all(node)

    def book(self, booking: Booking, wanted: int, taken_on: str = "") -> None:
        """Seats that are no longer wanted go at once, first on the node that a real pod has taken."""
        booking.wanted, self._settled = wanted, False
        while (surplus := booking.seated - wanted) > 0:
            node = self.real.get(taken_on)
            if node is None or node not in booking.seats:
                node = next(reversed(booking.seats))
            self._sit(booking, node, -min(surplus, booking.seats[node]))
        if booking.seated < wanted:
            self._unseated.setdefault(booking, False)
        else:
            self._unseated.pop(booking, None)

    def settle(self) -> None:
        """Find seats for the bookings that lack them, oldest first. Call it before asking about room."""
        if self._settled:
            return
        if self._reshaped:
            self._survey()
        self._owed = {}
        for booking, tried in list(self._unseated.items()):
            self._unseated[booking] = True
            if not tried or self.count(booking.size, enough=1):  # That is the quicker way to find no seat.
                for node, count in self.seat(booking.size, booking.wanted - booking.seated, {}).items():
                    self._sit(booking, node, count)
                if booking.seated == booking.wanted:
                    del self._unseated[booking]
        for booking in self._unseated:
            if booking.firm:
                accumulate(self._owed, booking.size.requests, booking.wanted - booking.seated)
        self._settled = True

    # Questions.

    def free(self, resource: str) -> int:
        return self.spare.get(resource, 0) + self.addable.get(resource, 0) - self._owed.get(resource, 0)

    def widest(self, resource: str) -> int:
        """The most of a resource that any one node has free."""
        return self._range(resource)[1]

    def count(self, size: Size, overlay: "Overlay | None" = None, enough: int = 0) -> int:
        """How many more pods of a size fit. If `enough` is given, counting may stop there."""
        gain = _gain(size, overlay) if overlay else 0
        if size not in self._counts:
            total = gain
            for node in self._ranked if enough else ():  # The emptiest few nodes mostly suffice.
                if not (node.accepts(size) and (times := size.times_in(node.free))):
                    break
                if (total := total + times) >= enough:
                    return total
            remember(self._counts, size, self._count_all(size))
        return self._counts[size] + gain

    def seat(self, size: Size, count: int, overlay: Overlay) -> dict[Node, int]:
        """Seat up to `count` pods in a what-if, one by one, where the member's scheduler would."""
        self._rerank()
        known = [(n.rank_with(free), n) for n, free in overlay.items() if size.times_in(free) and n.accepts(size)]
        heapify(known)
        others, other = self._takers(size, overlay), None
        seats: dict[Node, int] = {}
        for _ in range(count):
            if (other := other or next(others, None)) and not (known and known[0][0] < other.rank):
                node, other = other, None
                overlay[node] = dict(node.free)
            elif known:
                _, node = heappop(known)
            else:
                break
            seats[node] = seats.get(node, 0) + 1
            accumulate(free := overlay[node], size.requests, -1)
            if size.times_in(free):
                heappush(known, (node.rank_with(free), node))
        return seats

    def kinds(self, size: Size) -> list[tuple[Node, int]]:
        """The open nodes, as one of each kind that such a pod can tell apart, with the number of that kind."""
        return [(node, 1) for node in self._open] if size.selective else self._alike

    def ceiling(self, size: Size) -> int:
        """How many pods of a size the nodes would hold if they were empty."""
        if (total := self._ceilings.get(size)) is None:
            total = sum(size.times_in(n.facts.allocatable) * count for n, count in self.kinds(size) if n.accepts(size))
            remember(self._ceilings, size, total)
        return total

    def emptied(self) -> Overlay:
        return {node: dict(node.facts.allocatable) for node in self._open}

    # Bookkeeping.

    def _count_all(self, size: Size) -> int:
        most, scarcest = min([(self.widest(name) // amount, name) for name, amount in size.requests.items()])
        if not most:
            return 0
        times: Iterable[int] = map(floordiv, self._columns[scarcest], repeat(size.requests[scarcest]))
        for name, n in size.requests.items():
            if name != scarcest and self._range(name)[0] < most * n:  # Or else it limits no node.
                times = [t if t * n <= free else free // n for t, free in zip(times, self._columns[name], strict=True)]
        return sum(compress(times, self._mask(size)))

    def _range(self, resource: str) -> tuple[int, int]:
        if resource not in self._ranges:
            column = self._columns.get(resource) or [0]
            self._ranges[resource] = min(column), max(column)
        return self._ranges[resource]

    def _mask(self, size: Size) -> list[bool]:
        return self._masks.get(size.seating) or remember(
            self._masks, size.seating, [node.accepts(size) for node in self._open]
        )

    def _takers(self, size: Size, overlay: Overlay) -> Iterator[Node]:
        """Best first, the nodes outside a what-if that have room for such a pod."""
        resource, amount = next(iter(size.requests.items()))  # In a busy member, one test rules out most nodes.
        for node in self._ranked:
            free = node.free
            if free.get(resource, 0) >= amount and node not in overlay and size.times_in(free) and node.accepts(size):
                yield node

    def _rerank(self) -> None:
        ranked = self._ranked
        for node in self._misranked:
            del ranked[bisect_left(ranked, node.rank, key=_RANK)]
            node.rank = node.rank_with(node.free)
            insort(ranked, node, key=_RANK)
        self._misranked.clear()

    def _node(self, name: str) -> Node:
        return self.real.get(name) or self.real.setdefault(name, Node(name))

    def _drop_if_unused(self, node: Node) -> None:
        if node.facts is _ABSENT and not node.free.get("pods"):
            del self.real[node.name]

    def _describe(self, node: Node, facts: NodeFacts) -> None:
        self._reshaped = True
        self._unseat_all(node)
        free = dict(node.free)
        accumulate(free, node.facts.allocatable, -1)
        accumulate(free, facts.allocatable, 1)
        self._take(node, dict(node.free), 1)
        node.facts, node.open = facts, facts.ready and not facts.cordoned
        self._take(node, free, -1)

    def _survey(self) -> None:
        """Rebuild what depends on which nodes there are."""
        for number, (shape, nodes) in enumerate(zip(self._shapes, self._imagined, strict=True)):
            labels = shape.labels.items()
            existing = sum(n.facts is not _ABSENT and labels <= n.facts.labels.items() for n in self.real.values())
            wanted = max(0, min(shape.max_nodes, MOST_NODES) - existing)
            facts = NodeFacts({"pods": 110 * UNIT} | parse_amounts(shape.allocatable), shape.labels, shape.taints)
            while len(nodes) > wanted:
                self._describe(nodes.pop(), _ABSENT)
            while len(nodes) < wanted:
                # Names break ties of rank, so they differ even where shapes share one.
                nodes.append(Node(f"{shape.name}/{len(nodes):04}/{number}", imagined=True))
                self._describe(nodes[-1], facts)
            for node in nodes:  # A node that has really come is the better seat.
                self._unseat_all(node)
        self._open = [node for nodes in (self.real.values(), *self._imagined) for node in nodes if node.open]
        alike: dict[object, list[Node]] = {}
        resources = {name for node in self._open for name in node.free}
        self._columns = {name: [max(0, node.free.get(name, 0)) for node in self._open] for name in resources}
        for index, node in enumerate(self._open):
            node.index, node.rank = index, node.rank_with(node.free)
            taints = tuple((taint.key, taint.value, taint.effect) for taint in node.facts.taints)
            alike.setdefault((tuple(node.facts.allocatable.items()), taints), []).append(node)
        self._ranked, self._misranked = sorted(self._open, key=_RANK), set()
        self._alike = [(nodes[0], len(nodes)) for nodes in alike.values()]
        self.whole, self._masks, self._ceilings, self._counts, self._ranges = {}, {}, {}, {}, {}
        for node, count in self._alike:
            accumulate(self.whole, node.facts.allocatable, count)
        self._reshaped = False

    def _sit(self, booking: Booking, node: Node, count: int) -> None:
        booking.seated += count
        if seats := booking.seats.get(node, 0) + count:
            booking.seats[node], node.guests[booking] = seats, None
        else:
            del booking.seats[node], node.guests[booking]
        self._take(node, booking.size.requests, count)

    def _unseat_all(self, node: Node) -> None:
        for booking in list(node.guests):
            self._sit(booking, node, -booking.seats[node])
            self._unseated.setdefault(booking, False)

    def _take(self, node: Node, amounts: Amounts, count: int) -> None:
        free, totals = node.free, self.addable if node.imagined else self.spare
        surveyed = node.open and not self._reshaped
        for resource, amount in amounts.items():
            old = free.get(resource, 0)
            new = free[resource] = old - amount * count
            if node.open:
                totals[resource] = totals.get(resource, 0) + (new if new > 0 else 0) - (old if old > 0 else 0)
            if surveyed and resource in self._columns:
                self._columns[resource][node.index] = new if new > 0 else 0
        if surveyed:
            self._misranked.add(node)
        self._settled = False
        self._counts.clear()
        self._ranges.clear()


def _gain(size: Size, overlay: Overlay) -> int:
    """How many more pods fit in a what-if than in fact."""
    return sum(size.times_in(free) - size.times_in(node.free) for node, free in overlay.items() if node.accepts(size))
