"""Deployment, ReplicaSet, StatefulSet and DaemonSet."""

from collections.abc import Sequence

from federation.api import marks
from federation.api.components import Component, Part
from federation.api.objects import Obj, dig, labels_of
from federation.interpret.interpreter import Dependency, Health, Report

from . import fleet
from .fields import carry, count, drop, pick, put
from .pods import controller_name
from .template import POD_SPEC, Template, Templated


class _Rollout(Templated):
    """A kind whose status counts pods, and whose progress `kubectl rollout status` reads from those counts."""

    owner_kind: str
    """The kind that owns the pods."""
    counters: tuple[str, ...]
    required: tuple[str, ...] = ()
    """The counters that are written even when zero."""
    details: tuple[str, ...] = ()
    """The other fields of a copy's status that `summary` needs."""

    def rolled_out(self, spec: Obj, status: Obj) -> bool:
        """Whether the counts are those of a finished rollout."""
        raise NotImplementedError

    def summary(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        """The fields of the hub's status that are not sums."""
        return {}

    def status(self, copy: Obj) -> Obj | None:
        return pick(copy.get("status"), "observedGeneration", *self.counters, *self.details) or None

    def health(self, copy: Obj) -> Health:
        status = copy.get("status") or {}
        seen = status.get("observedGeneration", 0) >= copy["metadata"].get("generation", 0)
        return "Healthy" if status and seen and self.rolled_out(copy["spec"], status) else "Unhealthy"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        # Pods that are up to date for a spec that has since been replaced are not up to date.
        statuses = (
            {key: value for key, value in (report.status or {}).items() if report.current or "updated" not in key}
            for report in fleet.live(reports)
        )
        status = dict.fromkeys(self.required, 0) | fleet.totals(statuses, *self.counters)
        status |= self.summary(workload, reports)
        # Under Duplicated, one finished member's counts alone reach `spec.replicas`. Then only an older
        # generation keeps kubectl waiting for the others.
        misleading = self.rolled_out(workload["spec"], status) and any(each.health != "Healthy" for each in reports)
        return fleet.observed_generation(workload, fleet.settled(reports) and not misleading) | status

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        name = controller_name(pod, "apps/v1", self.owner_kind)
        return (name, "") if name else None


class _Replicated(_Rollout):
    def replicas(self, workload: Obj) -> Component:
        return Template(POD_SPEC, replicas=count(workload["spec"], "replicas", "spec")).component(workload)

    def revise(self, workload: Obj, replicas: int, part: Part | None = None) -> Obj:
        return put(workload, "spec", "replicas", value=replicas)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        autoscaled = labels_of(desired).get(marks.RETAIN_REPLICAS) == "true"
        return carry(desired, observed, "spec", "replicas") if autoscaled else desired


class Deployment(_Replicated):
    counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas")
    details = ("conditions",)
    owner_kind = "ReplicaSet"

    def portable(self, workload: Obj) -> Obj:
        return drop(workload, "metadata", "annotations", keys=["deployment.kubernetes.io/revision"])

    def rolled_out(self, spec: Obj, status: Obj) -> bool:
        wanted = max(dig(spec, "replicas", default=1), status.get("replicas", 0))
        stuck = dig(fleet.condition(status, "Progressing"), "reason") == "ProgressDeadlineExceeded"
        return not stuck and min(status.get("updatedReplicas", 0), status.get("availableReplicas", 0)) >= wanted

    def summary(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        progressing = fleet.joint_condition(workload, reports, "Progressing")
        if progressing["status"] == "True":
            # Tools read the end of a rollout from the reason, so a member that is still on its way speaks first.
            behind = [report for report in reports if report.health != "Healthy"]
            progressing = fleet.joint_condition(workload, behind or reports, "Progressing")
        conditions = [fleet.joint_condition(workload, reports, "Available"), progressing]
        return {"conditions": [{"lastUpdateTime": each.get("lastTransitionTime")} | each for each in conditions]}

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        revision = labels_of(pod).get("pod-template-hash")
        owner = revision and super().pod_owner(pod)
        return (owner[0].removesuffix(f"-{revision}"), "") if owner else None


class ReplicaSet(_Replicated):
    counters = ("replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas")
    required = ("replicas",)
    owner_kind = "ReplicaSet"

    def rolled_out(self, spec: Obj, status: Obj) -> bool:
        return bool(status.get("availableReplicas", 0) >= dig(spec, "replicas", default=1))


class StatefulSet(_Replicated):
    counters = ("replicas", "readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas")
    required = ("replicas", "availableReplicas")
    details = ("currentRevision", "updateRevision")
    owner_kind = "StatefulSet"

    def dependencies(self, workload: Obj) -> list[Dependency]:
        # A claim template replaces the volume of its name, and each member makes those claims itself.
        templates = dig(workload, "spec", "volumeClaimTemplates", default=())
        claimed = {dig(template, "metadata", "name") for template in templates}
        path = (*POD_SPEC, "volumes")
        volumes = [volume for volume in dig(workload, *path, default=()) if volume.get("name") not in claimed]
        return super().dependencies(put(workload, *path, value=volumes))

    def rolled_out(self, spec: Obj, status: Obj) -> bool:
        wanted = dig(spec, "replicas", default=1)
        held = dig(spec, "updateStrategy", "rollingUpdate", "partition", default=0)
        updated = dig(spec, "updateStrategy", "type") == "OnDelete" or status.get("updatedReplicas", 0) >= wanted - held
        return bool(updated and status.get("readyReplicas", 0) >= wanted)

    def summary(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        revisions = [found for report in reports if (found := pick(report.status, *self.details))]
        return max(revisions, key=lambda found: len(set(found.values())), default={})


class DaemonSet(_Rollout):
    required = ("desiredNumberScheduled", "currentNumberScheduled", "numberMisscheduled", "numberReady")
    counters = (*required, "updatedNumberScheduled", "numberAvailable", "numberUnavailable")
    owner_kind = "DaemonSet"

    def portable(self, workload: Obj) -> Obj:
        return drop(workload, "metadata", "annotations", keys=["deprecated.daemonset.template.generation"])

    def rolled_out(self, spec: Obj, status: Obj) -> bool:
        wanted = status.get("desiredNumberScheduled", 0)
        updated = dig(spec, "updateStrategy", "type") == "OnDelete" or status.get("updatedNumberScheduled", 0) >= wanted
        return bool(updated and status.get("numberAvailable", 0) >= wanted)
