"""Volcano's Job."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from federation.api.components import Component
from federation.api.objects import Obj, dig
from federation.interpret.dependencies import core_dependency
from federation.interpret.interpreter import Dependency, Health, Lifecycle, Outcome, Report

from . import fleet
from .fields import count, inherit, pick
from .template import Template, Templated

# An aborted job can be resumed, so it has no outcome.
_OUTCOMES = {"Completed": Outcome.SUCCEEDED, "Failed": Outcome.FAILED, "Terminated": Outcome.FAILED}
_PROGRESS = {"Running": 1, "Completing": 2}
_PRESENT_PODS = ("pending", "running", "terminating", "unknown")
_COUNTERS = ("succeeded", "failed", "minAvailable", "retryCount")


def _phase(status: Obj | None) -> str:
    return str(dig(status, "state", "phase", default="Pending"))


class Job(Templated):
    lifecycle = Lifecycle.BATCH
    status_decides = True
    ttl_path = ("ttlSecondsAfterFinished",)
    live_fields = ("minAvailable", "priorityClassName")
    name_label = "volcano.sh/job-name"
    component_label = "volcano.sh/task-spec"

    def templates(self, workload: Obj) -> Iterator[Template]:
        for index, task in enumerate(dig(workload, "spec", "tasks", default=())):
            replicas = count(task, "replicas", f"spec.tasks[{index}]", 0)
            yield Template(
                ("spec", "tasks", index, "template", "spec"), task.get("name") or f"default{index}", replicas
            )

    def components(self, workload: Obj) -> list[Component]:
        inherited = dig(workload, "spec", "priorityClassName", default="")
        return [replace(each, priority_class=each.priority_class or inherited) for each in super().components(workload)]

    def dependencies(self, workload: Obj) -> list[Dependency]:
        found, namespace = super().dependencies(workload), workload["metadata"].get("namespace", "")
        for volume in dig(workload, "spec", "volumes", default=()):
            claim = core_dependency("PersistentVolumeClaim", namespace, volume.get("volumeClaimName", ""))
            if claim.ref.name and claim not in found:
                found.append(claim)
        return found

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        """Keeps what the member's admission webhook filled in."""
        return inherit(desired, observed, "minAvailable", "queue", "schedulerName", "maxRetry")

    def status(self, copy: Obj) -> Obj | None:
        return pick(copy.get("status"), "state", *_PRESENT_PODS, *_COUNTERS) or None

    def health(self, copy: Obj) -> Health:
        return "Healthy" if _phase(copy.get("status")) in ("Running", "Completing", "Completed") else "Unhealthy"

    def started(self, obj: Obj) -> bool:
        status = obj.get("status")
        return _phase(status) != "Pending" or bool(fleet.totals([status], "running", "succeeded", "failed"))

    def outcome(self, obj: Obj) -> Outcome | None:
        return _OUTCOMES.get(_phase(obj.get("status")))

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        copies = fleet.Copies(self, workload, reports)
        leader = copies.leader(lambda report: _PROGRESS.get(_phase(report.status), 0))
        state = dig(leader.status, "state", default={"phase": "Pending"})
        if leader.lost and _phase(leader.status) not in _OUTCOMES:
            state = state | {"phase": "Failed", "reason": "CopyLost", "message": fleet.loss(leader)}
        return {
            "state": fleet.attributed(state, leader) if copies.outcome is Outcome.FAILED else state,
            **fleet.totals((report.status for report in fleet.live(reports)), *_PRESENT_PODS),
            **fleet.totals((report.status for report in reports), *_COUNTERS),
        }
