"""Why a workload is where it is, or what it waits for."""

from collections.abc import Iterable, Iterator
from typing import Any

from federation.api.binding import SCHEDULED, Binding, BindingSpec, CopyStatus, Target
from federation.api.cluster import Cluster
from federation.api.model import find_condition
from federation.api.objects import Obj, Ref, dig
from federation.api.resources import EVENT
from federation.kube.client import Client
from federation.kube.errors import KubeError
from federation.overview.members import member_state
from federation.overview.policies import placement_in_words
from federation.overview.workloads import Workload, shown_state, tone_of, trouble
from federation.placement.size import untolerated

_EVENTS = 30
_STATUS_FIELDS = 40


def explanation(workload: Workload, clusters: Iterable[Cluster]) -> Obj:
    binding = Binding.parse(workload.binding())
    spec, status = binding.spec, binding.status
    scheduled = find_condition(status.conditions, SCHEDULED)
    placed = {entry.cluster_name for entry in status.aggregated_status}
    others = [cluster for cluster in clusters if cluster.name not in placed] if spec.clusters else []
    return workload.record() | {
        "binding": binding.name,
        "waiting": scheduled.message if scheduled and scheduled.status != "True" else "",
        "placement": placement_in_words(spec.placement) if scheduled else "",
        "neededBy": sorted({each.name for each in spec.required_by}),
        "components": _components(spec),
        "members": [_copy(binding, entry, workload.state) for entry in status.aggregated_status],
        "passedOver": {cluster.name: _why_not(binding, cluster) for cluster in sorted(others, key=lambda c: c.name)},
        "leaving": [
            {"name": task.from_cluster, "reason": task.reason, "message": task.message}
            for task in spec.graceful_eviction_tasks
        ],
        "conditions": [condition.dump() for condition in status.conditions],
    }


async def recent_events(client: Client, ref: Ref) -> Obj:
    """A workload's Events on the hub, newest first, or why they cannot be read."""
    selector = f"involvedObject.kind={ref.kind.name},involvedObject.name={ref.name}"
    try:
        found = await client.list(EVENT, ref.namespace or "default", fieldSelector=selector)
    except KubeError as error:
        return {"events": [], "eventsError": str(error)}
    events = [
        {
            "time": event.get("lastTimestamp") or event["metadata"]["creationTimestamp"],
            **{field: event.get(field, "") for field in ("type", "reason", "message")},
        }
        for event in found
        if event["involvedObject"].get("apiVersion", "").rpartition("/")[0] == ref.kind.group
    ]
    return {"events": sorted(events, key=lambda event: event["time"], reverse=True)[:_EVENTS], "eventsError": ""}


def _components(spec: BindingSpec) -> list[Obj]:
    groups = [(each.name, each.replicas, each.replica_requirements) for each in spec.components]
    if spec.replicas is not None:
        groups.append(("pods", spec.replicas, spec.replica_requirements))
    return [
        {"name": name, "replicas": replicas, "requests": needs.resource_request if needs else {}}
        for name, replicas, needs in groups
    ]


def _copy(binding: Binding, entry: CopyStatus, workload_state: str) -> Obj:
    target = next((each for each in binding.spec.clusters if each.name == entry.cluster_name), None)
    stored = entry.dump()
    state = shown_state(stored, workload_state)
    shallowest = sorted(dict(_leaves(entry.status or {})).items(), key=lambda leaf: leaf[0].count("."))[:_STATUS_FIELDS]
    return {
        "name": entry.cluster_name,
        "state": state,
        "tone": tone_of(state),
        "share": _share(binding.spec, target) if target else {},
        "message": trouble(stored, workload_state),
        "lastSeen": entry.last_seen,
        "status": dict(sorted(shallowest)),
    }


def _share(spec: BindingSpec, target: Target) -> dict[str, int]:
    if target.replicas is not None:
        return {"pods": target.replicas}
    if target.components:
        return {each.name: each.replicas for each in target.components}
    return {each["name"]: each["replicas"] for each in _components(spec)}


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """A status as paths and values. A condition goes by its type."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            named = dig(inner, "type") and dig(inner, "status")
            yield from _leaves(inner["status"] if named else inner, f"{path}.{inner['type'] if named else index}")
    elif value not in (None, ""):
        yield path, value


def _why_not(binding: Binding, cluster: Cluster) -> str:
    """As things are now: the binding records the decision, and not how full the others were at the time."""
    placement, status = binding.spec.placement, binding.status
    in_use = [t for t in placement.cluster_affinities if t.affinity_name == status.scheduler_observing_affinity_name]
    allowed = [*in_use, *in_use[0].overflow_affinities] if in_use else [placement.cluster_affinity]
    if not any(affinity is None or affinity.matches(cluster) for affinity in allowed):
        return f"is not in the affinity {in_use[0].affinity_name}" if in_use else "does not match clusterAffinity"
    if any(each.cluster_name == cluster.name for each in status.failovers):
        return "the workload failed there"
    if (state := member_state(cluster)) != "Ready":
        return f"is {state}"
    if taint := untolerated(cluster.spec.taints, placement.cluster_tolerations):
        return f"has the taint {taint.key}:{taint.effect}, which is not tolerated"
    return "is allowed, but was not needed or could not take it when it was placed"
