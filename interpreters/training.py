"""Kubeflow's training jobs: PyTorchJob, TFJob and MPIJob."""

from collections.abc import Iterator, Sequence

from federation.api.objects import Obj, dig, labels_of
from federation.interpret.interpreter import Health, Lifecycle, Outcome, Report

from . import fleet
from .fields import count, keep_admission, pick, put
from .template import Template, Templated

_LABEL = "training.kubeflow.org"


class _TrainingJob(Templated):
    """Its workers talk to each other all the time, so it is never split."""

    lifecycle = Lifecycle.BATCH
    status_decides = True
    ttl_path = ("runPolicy", "ttlSecondsAfterFinished")
    live_fields = ("runPolicy",)
    name_label = f"{_LABEL}/job-name"

    roles_field: str
    operators: tuple[str, ...]
    """How the kind's operators sign their pods."""
    chiefs: tuple[str, ...]
    """The roles whose success is the job's."""

    def default_replicas(self, role: str) -> int:
        return 1

    def templates(self, workload: Obj) -> Iterator[Template]:
        for role, spec in dig(workload, "spec", self.roles_field, default={}).items():
            name = role.lower()
            replicas = count(spec, "replicas", f"spec.{self.roles_field}.{role}", self.default_replicas(name))
            yield Template(("spec", self.roles_field, role, "template", "spec"), name, replicas)

    def suspended(self, workload: Obj) -> bool:
        return dig(workload, "spec", "runPolicy", "suspend") is True

    def suspension_patch(self, suspended: bool) -> Obj:
        return {"spec": {"runPolicy": {"suspend": suspended}}}

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        defaulted = pick(dig(observed, "spec", "runPolicy"), "cleanPodPolicy", "schedulingPolicy", "managedBy")
        policy = defaulted | dig(desired, "spec", "runPolicy", default={})
        desired = put(desired, "spec", "runPolicy", value=policy or None)
        return keep_admission(desired, observed, "runPolicy.suspend", self.roles_field)

    def status(self, copy: Obj) -> Obj | None:
        return pick(copy.get("status"), "conditions", "replicaStatuses", "startTime", "completionTime") or None

    def health(self, copy: Obj) -> Health:
        return "Unhealthy" if self.outcome(copy) is Outcome.FAILED else "Healthy"

    def started(self, obj: Obj) -> bool:
        return bool(dig(obj, "status", "startTime")) or fleet.condition(obj.get("status"), "Running") is not None

    def outcome(self, obj: Obj) -> Outcome | None:
        return next((outcome for outcome in Outcome if fleet.holds(obj.get("status"), outcome.value)), None)

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        copies = fleet.Copies(self, workload, reports)
        leader = copies.leader(lambda report: fleet.holds(report.status, "Running"))
        conditions = dig(leader.status, "conditions", default=[])
        status = fleet.present(startTime=min(fleet.values(reports, "startTime"), default=None))
        if copies.outcome is not None:
            end = status["completionTime"] = max(
                [copies.last_change(workload), *fleet.values(reports, "completionTime")]
            )
            # The last condition is the one that kubectl shows as the state.
            conditions = [each for each in conditions if each["type"] == "Created"]
            conditions.append(copies.ending(copies.outcome.value, end) | {"lastUpdateTime": end})
        running = fleet.live(copies.unfinished)
        roles = {role for report in reports for role in dig(report.status, "replicaStatuses", default=())}
        counts = {
            role: fleet.totals((dig(each.status, "replicaStatuses", role) for each in running), "active")
            | fleet.totals((dig(each.status, "replicaStatuses", role) for each in reports), "succeeded", "failed")
            for role in sorted(roles)
        }
        return status | {"conditions": conditions, "replicaStatuses": counts}

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        labels = labels_of(pod)
        if labels.get(f"{_LABEL}/operator-name") not in self.operators or self.name_label not in labels:
            return None
        role = labels.get(f"{_LABEL}/replica-type") or labels.get(f"{_LABEL}/job-role", "")
        return labels[self.name_label], role.lower()

    def decisive_component(self, workload: Obj) -> str | None:
        return next(
            (each.name for each in self.templates(workload) if each.name in self.chiefs and each.replicas), None
        )

    def as_succeeded(self, copy: Obj) -> Obj:
        return fleet.concluded(copy, Outcome.SUCCEEDED.value)

    def pod_selector(self, name: str) -> str:
        return f"{self.name_label}={name},{_LABEL}/operator-name in ({','.join(self.operators)})"


class PyTorchJob(_TrainingJob):
    roles_field = "pytorchReplicaSpecs"
    operators = ("pytorchjob-controller",)
    chiefs = ("master",)


class TFJob(_TrainingJob):
    roles_field = "tfReplicaSpecs"
    operators = ("tfjob-controller",)
    chiefs = ("chief", "master")


class MPIJob(_TrainingJob):
    """Both the MPI operator's v2beta1 and the training operator's v1."""

    roles_field = "mpiReplicaSpecs"
    operators = ("mpi-operator", "mpijob-controller")
    chiefs = ("launcher",)

    def default_replicas(self, role: str) -> int:
        return 1 if role == "launcher" else 0
