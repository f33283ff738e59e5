"""A member as its Cluster tells it. How the hub reaches it is left out, since that can hold credentials."""

from federation.api import marks
from federation.api.cluster import OPERATOR_READY, READY, Cluster, ResourceSummary
from federation.api.model import find_condition
from federation.api.objects import Obj
from federation.api.quantity import UNIT, parse_quantity

_TAINT_STATES = {marks.DRAIN_TAINT: "Draining", marks.CORDON_TAINT: "Cordoned"}
_TONES = {"Ready": "good", "NotReady": "bad", "Joining": "wait"}


def read_cluster(obj: Obj) -> Cluster:
    """Without the list of its APIs, which is most of it and is not shown."""
    obj["metadata"].pop("managedFields", None)
    obj.get("status", {}).pop("apiEnablements", None)
    return Cluster.parse(obj)


def member_state(cluster: Cluster) -> str:
    if cluster.metadata.deletion_timestamp:
        return "Leaving"
    if not cluster.ready:
        return "NotReady" if find_condition(cluster.status.conditions, READY) else "Joining"
    tainted = {taint.key for taint in cluster.spec.taints}
    return next((state for key, state in _TAINT_STATES.items() if key in tainted), "Ready")


def member_record(cluster: Cluster) -> Obj:
    status, state = cluster.status, member_state(cluster)
    ready, operator = (find_condition(status.conditions, name) for name in (READY, OPERATOR_READY))
    nodes = status.node_summary
    return {
        "name": cluster.name,
        "state": state,
        "tone": _TONES.get(state, "warn"),
        "message": ready.message if ready and not cluster.ready else "",
        "lastSeen": status.last_seen,
        "operator": operator and {"ready": operator.status == "True", "message": operator.message},
        "version": status.kubernetes_version,
        "provider": cluster.spec.provider,
        "region": cluster.spec.region,
        "labels": cluster.metadata.labels,
        "taints": [f"{taint.key}:{taint.effect}" for taint in cluster.spec.taints],
        "nodes": nodes and {"ready": nodes.ready_num, "total": nodes.total_num},
        "resources": _resources(status.resource_summary or ResourceSummary()),
        "unmatchedCopies": status.unmatched_copies,
        "created": cluster.metadata.creation_timestamp,
    }


def _resources(summary: ResourceSummary) -> Obj:
    """In CPUs, bytes and GPUs. Room is reserved for pods that wait for a node, and for those that do not exist yet."""

    def amount(resource: str, *totals: Obj) -> float:
        counted = ((name, value) for total in totals for name, value in total.items())
        return sum(parse_quantity(value) for name, value in counted if name.rpartition("/")[2] == resource) / UNIT

    found = {}
    for resource in ("cpu", "memory", "gpu"):
        if total := amount(resource, summary.allocatable):
            used, reserved = amount(resource, summary.allocated), amount(resource, summary.allocating, summary.reserved)
            free = round(max(total - used - reserved, 0), 3)
            found[resource] = {"total": total, "used": used, "reserved": reserved, "free": free}
    return found
