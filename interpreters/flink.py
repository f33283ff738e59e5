"""The Flink Kubernetes operator's FlinkDeployment."""

from collections.abc import Sequence

from federation.api.components import Component, Part
from federation.api.objects import Obj, dig, labels_of
from federation.interpret.interpreter import Dependency, Health, Interpreter, Lifecycle, Outcome, Report

from . import fleet
from .fields import count, drop, pick, put
from .flink_pods import Settings, pod_spec
from .pods import dependencies_of, part_variables, pod_images, shares_of

_ROLES = {"jobmanager": "jobManager", "taskmanager": "taskManager"}
_POD_TYPES = ("flink-native-kubernetes", "flink-standalone-kubernetes")
_SLOTS = "taskmanager.numberOfTaskSlots"


def _task_managers(spec: Obj, settings: Settings) -> int:
    if dig(spec, "taskManager", "replicas"):
        return count(spec["taskManager"], "replicas", "spec.taskManager")
    if spec.get("job"):
        return -(-max(count(spec["job"], "parallelism", "spec.job"), 1) // settings.whole(_SLOTS))
    # A native session cluster starts task managers only as jobs arrive.
    return 1 if spec.get("mode") == "standalone" else 0


class FlinkDeployment(Interpreter):
    lifecycle = Lifecycle.STATEFUL

    def components(self, workload: Obj) -> list[Component]:
        spec = workload["spec"]
        settings, application = Settings(spec), bool(spec.get("job"))
        managers = count(spec.get("jobManager") or {}, "replicas", "spec.jobManager") or 1
        autoscaled = settings.text("job.autoscaler.enabled", "kubernetes.operator.job.autoscaler.enabled") == "true"
        return [
            Component.of_pod("jobmanager", managers, pod_spec(spec, "jobManager"), "spec.jobManager.podTemplate.spec"),
            Component.of_pod(
                "taskmanager",
                _task_managers(spec, settings),
                pod_spec(spec, "taskManager"),
                "spec.taskManager.podTemplate.spec",
                divisible=application,
                elastic=autoscaled if application else spec.get("mode") != "standalone",
            ),
        ]

    def dependencies(self, workload: Obj) -> list[Dependency]:
        return dependencies_of((pod_spec(workload["spec"], role) for role in _ROLES.values()), workload)

    def images(self, workload: Obj) -> list[str]:
        pointers = ["/spec/image"] if dig(workload, "spec", "image") else []
        for holder in ("spec", "spec/jobManager", "spec/taskManager"):
            path = f"{holder}/podTemplate/spec"
            pointers += pod_images(dig(workload, *path.split("/"), default={}), f"/{path}")
        return pointers

    def suspended(self, workload: Obj) -> bool:
        return bool(dig(workload, "spec", "job", "state") == "suspended")

    def suspension_patch(self, suspended: bool) -> Obj:
        return {"spec": {"job": {"state": "suspended" if suspended else "running"}}}

    def split(self, workload: Obj, part: Part) -> Obj:
        spec = workload["spec"]
        settings, shares = Settings(spec), shares_of(part, "taskmanager")
        if dig(spec, "taskManager", "replicas"):
            spec = put(spec, "taskManager", "replicas", value=shares[part.index])
        else:
            # The slots that the parallelism leaves idle are the last part's, so that the parts add up to it.
            slots = settings.whole(_SLOTS)
            idle = -dig(spec, "job", "parallelism", default=1) % slots if part.index == len(shares) - 1 else 0
            spec = put(spec, "job", "parallelism", value=shares[part.index] * slots - idle)
        added = {
            f"containerized.{side}.env.{name}": value
            for side in ("master", "taskmanager")
            for name, value in part_variables(part, ["taskmanager"]).items()
        }
        # Parts share a cluster id, and each would clean up the other's recovery data under it.
        if (recovery := settings.text("high-availability.storageDir")) and part.index:
            added["high-availability.storageDir"] = f"{recovery.rstrip('/')}/part-{part.index}"
        return workload | {"spec": spec | {"flinkConfiguration": settings.flat | added}}

    def status(self, copy: Obj) -> Obj | None:
        # `reconciliationStatus` repeats the whole spec, with any credentials in its configuration.
        fields = ("observedGeneration", "lifecycleState", "jobManagerDeploymentStatus", "jobStatus", "taskManager")
        status = pick(copy.get("status"), *fields, "conditions", "error")
        return drop(status, "jobStatus", "savepointInfo", keys=["savepointHistory"]) or None

    def health(self, copy: Obj) -> Health:
        if dig(copy, "status", "lifecycleState") == "SUSPENDED":
            return "Healthy"
        if dig(copy, "spec", "job"):
            return "Healthy" if dig(copy, "status", "jobStatus", "state") in ("RUNNING", "FINISHED") else "Unhealthy"
        return "Healthy" if dig(copy, "status", "jobManagerDeploymentStatus") == "READY" else "Unhealthy"

    def outcome(self, obj: Obj) -> Outcome | None:
        # A job that is stopped for an upgrade or a suspension is FINISHED too, and a FAILED one may be restarted.
        finished = dig(obj, "status", "jobStatus", "state") == "FINISHED"
        return Outcome.SUCCEEDED if finished and dig(obj, "status", "lifecycleState") == "STABLE" else None

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        def progress(report: Report) -> tuple[bool, bool, bool]:
            ended = self.outcome({"status": report.status}) is not None
            return ended, report.health == "Healthy", dig(report.status, "lifecycleState") == "STABLE"

        leader, caught_up = min(reports, key=progress, default=Report("")), fleet.settled(reports)
        status = pick(leader.status, "lifecycleState", "jobManagerDeploymentStatus", "jobStatus", "error")
        if not caught_up and status.get("lifecycleState") == "STABLE":
            status["lifecycleState"] = "UPGRADING"
        if len(reports) > 1 and status.get("error"):
            status["error"] = f"{leader.cluster}: {status['error']}"
        managers = fleet.totals((dig(report.status, "taskManager") for report in fleet.live(reports)), "replicas")
        others = fleet.present(taskManager=managers, conditions=fleet.joint_conditions(workload, reports))
        return fleet.observed_generation(workload, caught_up) | status | others

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        labels = labels_of(pod)
        ours = labels.get("type") in _POD_TYPES and "app" in labels
        return (labels["app"], labels.get("component", "")) if ours else None

    def pod_selector(self, name: str) -> str:
        return f"app={name},type in ({','.join(_POD_TYPES)})"
