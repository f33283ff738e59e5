"""Reading a stored binding as a request, for the time between a restart and the workload's first reconcile."""

from federation.api.binding import SCHEDULED, Binding, ReplicaRequirements
from federation.api.components import Component
from federation.api.model import find_condition
from federation.api.objects import seconds_of
from federation.placement.request import Request, Sharing


def request_of(binding: Binding) -> Request:
    """A binding does not say which components divide, so a waiting workload is taken to run whole."""
    spec, created = binding.spec, binding.metadata.creation_timestamp
    components = [_component(each.name, each.replicas, each.replica_requirements) for each in spec.components]
    sharing = Sharing.WHOLE if components else Sharing.COPIES
    if not components and spec.replicas is not None:
        components, sharing = [_component("", spec.replicas, spec.replica_requirements)], Sharing.REPLICAS
    return Request(
        spec.resource.ref,
        spec.resource.api_version,
        spec.placement,
        sharing,
        components,
        gang=bool(spec.components or binding.status.run),
        suspended=binding.status.suspended,
        priority=spec.schedule_priority.priority if spec.schedule_priority else 0,
        created=seconds_of(created) if created else 0,
        groups=spec.workload_affinity_groups,
        current=spec.clusters,
        affinity_name=binding.status.scheduler_observing_affinity_name,
        endless=binding.status.run is None,
        ended=frozenset(copy.cluster_name for copy in binding.status.aggregated_status if copy.ended),
    )


def is_waiting(binding: Binding) -> bool:
    condition = find_condition(binding.status.conditions, SCHEDULED)
    return condition is not None and condition.reason in ("Queued", "QuotaExceeded")


def _component(name: str, replicas: int, needs: ReplicaRequirements | None) -> Component:
    return Component.of_requirements(name, replicas, needs.dump() if needs else None)
