"""A scheduler on a fake clock, and builders that keep a case to a few lines."""

import itertools
from dataclasses import replace
from heapq import heappop, heappush
from random import Random

from federation.api.cluster import Cluster
from federation.api.components import Component
from federation.api.objects import Kind, Ref
from federation.api.placement import Placement
from federation.api.quantity import format_amounts, parse_amounts
from federation.placement.observed import NodeFacts, Pod, Quota
from federation.placement.request import Request, Sharing, share_of
from federation.placement.scheduler import Scheduler
from federation.placement.size import size_of

NAMESPACE = "team"
DIVIDED = {"replicaScheduling": {"replicaSchedulingType": "Divided"}}
AGGREGATED = {"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}
BY_ROOM = {"replicaScheduling": {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}}

_ages = itertools.count()


def weighted(**weights):
    entries = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in weights.items()]
    return {"replicaScheduling": {"weightPreference": {"staticWeightList": entries}}}


def only(*members):
    return {"clusterAffinity": {"clusterNames": list(members)}}


def spread(by="cluster", fewest=0, most=0):
    return {"spreadByField": by, "minGroups": fewest, "maxGroups": most}


def cluster(name, labels=None, **spec):
    reach = {"apiEndpoint": f"https://{name}.example", "secretRef": {"namespace": "federation-system", "name": name}}
    metadata = {"name": name, "labels": labels or {}}
    return Cluster.parse({"apiVersion": "v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": reach | spec})


def node(cpu, labels=None, spec=None, ready="True", **allocatable):
    """A node, for `World.join`. A bare number there is a node with that many CPUs."""
    status = {
        "allocatable": {"cpu": cpu, "memory": "256Gi", "pods": 110} | allocatable,
        "conditions": [{"type": "Ready", "status": ready}],
    }
    return NodeFacts.of({"metadata": {"labels": labels}, "spec": spec, "status": status})


def pods(name, replicas, cpu=1, needs=None, limits=None, **traits):
    return Component(name, replicas, parse_amounts({"cpu": cpu} | (needs or {})), parse_amounts(limits), **traits)


def app(name="app", executors=1, cpu=1, placement=DIVIDED, *, driver=1, split=False, executor=None, **fields):
    """A driver and its executors. `executor` has further traits of theirs."""
    components = [pods("driver", 1, driver), pods("executor", executors, cpu, divisible=True, **(executor or {}))]
    sharing = Sharing.SHARDS if split else Sharing.WHOLE
    return _request("SparkApplication", name, placement, sharing, components, gang=True, **fields)


def job(name, cpu, placement=DIVIDED, **fields):
    """A single pod that must fit."""
    return _request("Job", name, placement, Sharing.WHOLE, [pods("", 1, cpu)], gang=True, **fields)


def deployment(replicas, placement=DIVIDED, name="web", cpu=1, **fields):
    return _request("Deployment", name, placement, Sharing.REPLICAS, [pods("", replicas, cpu)], **fields)


def config(placement):
    return _request("ConfigMap", "config", placement, Sharing.COPIES, [])


def _request(kind, name, placement, sharing, components, namespace=NAMESPACE, **fields):
    fields.setdefault("created", next(_ages))
    return Request(
        Ref(Kind("", kind), namespace, name), "v1", Placement.parse(placement), sharing, components, **fields
    )


def staying(request, decision, **fields):
    """The request as the hub makes it once the decision is stored."""
    return replace(request, current=decision.targets, affinity_name=decision.affinity_name, **fields)


def shares(decision):
    """By member, the replicas or the executors. None if the workload waits."""
    if decision.targets is None:
        return None
    return {each.name: share_of(each).get("executor", each.replicas) for each in decision.targets}


def seeds(count):
    """A failure shows its seed among pytest's captured output."""
    for seed in range(count):
        print("seed", seed)
        yield Random(seed)


def any_division(rng):
    return rng.choice([DIVIDED, BY_ROOM, AGGREGATED, weighted(**{name: rng.randint(1, 5) for name in "abc"})])


class World:
    def __init__(self, **members):
        self.woken = []
        self.now, self._timers, self._order = 0, [], itertools.count()
        self.scheduler = Scheduler(self.woken.append, self._later)
        self.place, self.ledger = self.scheduler.place, self.scheduler.ledger
        for name, nodes in members.items():
            self.join(name, nodes)

    def join(self, name, nodes=(64,), usable="", **spec):
        self.scheduler.set_member(cluster(name, **spec), usable)
        for index, each in enumerate(nodes):
            self.ledger(name).set_node(f"node{index}", each if isinstance(each, NodeFacts) else node(each))
        return self

    def quota(self, member, hard, used=None, **spec):
        quota = Quota.of({"spec": {"hard": hard, **spec}, "status": {"used": used}})
        self.ledger(member).set_quota(NAMESPACE, "limit", quota)

    def run(self, member, on, request=None, component="executor", cpu=1, **traits):
        """Start a workload's pod, or else one that the hub knows nothing of. It is pending if `on` is empty."""
        if request:
            size = size_of(next(each for each in request.components if each.name == component))
            pod = Pod(request.ref.namespace, on, size, ((request.ref, component),), contends=not on)
        else:
            pod = Pod(NAMESPACE, on, size_of(pods("", 1, cpu)), contends=not on)
        self.ledger(member).change_pod(None, pod := replace(pod, **traits))
        return pod

    def stop(self, member, *running):
        for pod in running:
            self.ledger(member).change_pod(pod, None)

    def finish(self, request):
        self.scheduler.forget(request.ref)

    def reserved(self, member):
        return float(format_amounts(self.ledger(member).totals().reserved).get("cpu", 0))

    def wakes(self, after=1):
        """Let time pass, and give the names of those who were woken since the last call."""
        self.now += after
        while self._timers and self._timers[0][0] <= self.now:
            _, _, action = heappop(self._timers)
            action()
        names, self.woken[:] = [ref.name for ref in self.woken], []
        return names

    def _later(self, seconds, action):
        # A review is put off for as long as the last one took, which must not decide a test.
        heappush(self._timers, (self.now + (seconds if seconds >= 5 else 0), next(self._order), action))
