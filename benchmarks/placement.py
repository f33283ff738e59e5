"""How fast the scheduler decides, what a long queue adds to each pod event, and how fast a policy is matched.

python -m benchmarks.placement

Times are CPU time of one core. Each application is a driver and 2 to 20 executors, in one of some 300 pod sizes.
"""

import gc
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random
from typing import TypeVar

from federation.api.cluster import Cluster
from federation.api.components import Component
from federation.api.objects import Kind, Obj, Ref
from federation.api.placement import Placement
from federation.api.policy import Policy
from federation.api.quantity import MIB, UNIT, parse_amounts
from federation.placement.observed import NodeFacts, Pod
from federation.placement.request import Request, Sharing
from federation.placement.scheduler import OFFER_SECONDS, Scheduler
from federation.placement.size import size_of
from federation.policy.match import Policies

T = TypeVar("T")

SPARK = Kind("sparkoperator.k8s.io", "SparkApplication")
NODE = parse_amounts({"cpu": 64, "memory": "256Gi", "pods": 110})
DIVIDED: Obj = {"replicaScheduling": {"replicaSchedulingType": "Divided"}}
_BY_ROOM = {"dynamicWeight": "AvailableReplicas"}
PLACEMENTS: dict[str, tuple[Obj, Sharing]] = {
    "whole, by room": (DIVIDED, Sharing.WHOLE),
    "one member by spread": ({"spreadConstraints": [{"spreadByField": "cluster", "maxGroups": 1}]}, Sharing.WHOLE),
    "split over 3": (DIVIDED | {"spreadConstraints": [{"spreadByField": "cluster", "maxGroups": 3}]}, Sharing.SHARDS),
    "split, aggregated": ({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}, Sharing.SHARDS),
    "split, dynamic weight": ({"replicaScheduling": {"weightPreference": _BY_ROOM}}, Sharing.SHARDS),
}
SELECTORS: dict[str, Callable[[str], Obj]] = {
    "name": lambda app: {"name": app},
    "matchLabels": lambda app: {"labelSelector": {"matchLabels": {"app": app}}},
    "matchLabels, one shared": lambda app: {"labelSelector": {"matchLabels": {"app": app, "access": "all"}}},
    "matchExpressions": lambda app: {
        "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]}
    },
}


def cluster(name: str) -> Cluster:
    spec = {"apiEndpoint": "https://127.0.0.1", "secretRef": {"namespace": "federation-system", "name": name}}
    return Cluster.parse({"apiVersion": "v1alpha1", "kind": "Cluster", "metadata": {"name": name}, "spec": spec})


def application(rng: Random, number: int, placement: Obj = DIVIDED, sharing: Sharing = Sharing.WHOLE) -> Request:
    executor = {"cpu": rng.choice([1, 2, 4, 8]) * UNIT, "memory": rng.randint(4, 78) * 256 * MIB}
    components = [
        Component("driver", 1, {"cpu": UNIT, "memory": rng.randint(1, 4) * 1408 * MIB}),
        Component("executor", rng.randint(2, 20), executor, divisible=True),
    ]
    ref = Ref(SPARK, f"team{number % 20}", f"app{number}")
    return Request(ref, "v1beta2", Placement.parse(placement), sharing, components, gang=True, created=number)


class Fleet:
    """Members whose nodes each run a few pods that the hub did not place."""

    def __init__(self, members: int, nodes: int, busy_cpus: tuple[int, int]) -> None:
        self.rng, self.woken = Random(0), list[Ref]()
        self._due: list[Callable[[], None]] = []
        self.scheduler = Scheduler(self.woken.append, self._later)
        self.pods: list[tuple[str, Pod]] = []
        for name in (f"member{number}" for number in range(members)):
            self.scheduler.set_member(cluster(name))
            ledger = self.scheduler.ledger(name)
            for node in (f"node{number}" for number in range(nodes)):
                ledger.set_node(node, NodeFacts(NODE, {}, []))
                for cpus in (1, self.rng.randint(*busy_cpus) - 1):
                    size = size_of(Component("", 1, {"cpu": cpus * UNIT, "memory": cpus * 2048 * MIB}))
                    self.pods.append((name, Pod("others", node, size)))
                    ledger.change_pod(None, self.pods[-1][1])
            ledger.nodes.settle()

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        """Only reviews of the queue fall due. Nothing lapses."""
        if seconds < OFFER_SECONDS:
            self._due.append(action)

    def submit(self, request: Request) -> bool:
        """What the hub does: ask, and hold what it has stored."""
        if targets := self.scheduler.place(request).targets:
            self.scheduler.hold(replace(request, current=targets, admitted=True))
        return bool(targets)

    def review(self) -> None:
        while self._due:
            self._due.pop()()

    def replace_pod(self, event: int) -> None:
        """A small pod ends and another takes its place. The queue is reviewed as at 5,000 events a second."""
        member, pod = self.pods[2 * self.rng.randrange(len(self.pods) // 2)]
        self.scheduler.ledger(member).change_pod(pod, None)
        if event % 50 == 0:
            self.review()
        self.scheduler.ledger(member).change_pod(None, pod)


def microseconds(action: Callable[[T], object], items: Iterable[T]) -> float:
    items, started = list(items), time.process_time()
    for item in items:
        action(item)
    return (time.process_time() - started) / len(items) * 1e6


def decisions(members: int, nodes: int, kind: str) -> None:
    fleet = Fleet(members, nodes, busy_cpus=(2, 30))
    requests = [application(fleet.rng, n, *PLACEMENTS[kind]) for n in range(min(2000, members * nodes // 8))]
    each = microseconds(fleet.submit, requests)
    assert not fleet.scheduler.waiting
    print(f"{kind:22}{members:8}{nodes:7}{each:12.0f}{1e6 / each:12.0f}")


def queue(length: int) -> None:
    fleet = Fleet(100, 200, busy_cpus=(64, 64))
    requests = {each.ref: each for each in (application(fleet.rng, number) for number in range(length))}
    queueing = microseconds(fleet.submit, requests.values()) if length else 0
    assert fleet.scheduler.waiting == length
    event = microseconds(fleet.replace_pod, range(20_000)) / 2

    def free_a_node(index: int) -> None:
        member, pod = fleet.pods[index]
        fleet.scheduler.ledger(member).change_pod(pod, None)
        fleet.review()
        while fleet.woken:
            assert fleet.submit(requests[fleet.woken.pop()])

    freeing = microseconds(free_a_node, fleet.rng.sample(range(1, len(fleet.pods), 2), 200))
    print(f"{length:8}{queueing:14.0f}{event:14.1f}{freeing:16.0f}{length - fleet.scheduler.waiting:9}")


def matching(selector: str, count: int) -> float:
    """All the policies are for one kind in one namespace, and each selects one application."""
    policies, kind = Policies(), {"apiVersion": f"{SPARK.group}/v1beta2", "kind": SPARK.name}
    for name in (f"app{number}" for number in range(count)):
        spec = {"resourceSelectors": [kind | SELECTORS[selector](name)]}
        metadata = {"namespace": "team", "name": name}
        policy = {"apiVersion": "v1alpha1", "kind": "PropagationPolicy", "metadata": metadata, "spec": spec}
        policies.set("team", name, Policy.parse(policy))
    labels = {"app": "app0", "access": "all"} | {f"label{number}": "value" for number in range(6)}
    workload = kind | {"metadata": {"namespace": "team", "name": "app0", "labels": labels}}
    assert [each.policy.name for each in policies.matching(workload)] == ["app0"]
    return microseconds(policies.choose, [workload] * 300)


if __name__ == "__main__":
    gc.set_threshold(20_000, 20, 100)  # As the hub does.
    print(f"{'placement':22}{'members':>8}{'nodes':>7}{'µs each':>12}{'a second':>12}")
    for kind in PLACEMENTS:
        decisions(100, 200, kind)
    for members, nodes in ((10, 200), (30, 200), (300, 200), (1000, 200), (100, 20), (100, 2000)):
        decisions(members, nodes, "whole, by room")
    print("\nA full fleet of 100 members of 200 nodes, in which 200 nodes then become free one by one")
    print(f"{'queued':>8}{'µs to queue':>14}{'µs an event':>14}{'µs a free node':>16}{'started':>9}")
    for length in (0, 500, 5000):
        queue(length)
    print(f"\n{'µs to match by':26}{'1 policy':>10}{'5,000':>10}")
    for selector in SELECTORS:
        print(f"{selector:26}{matching(selector, 1):10.1f}{matching(selector, 5000):10.1f}")
