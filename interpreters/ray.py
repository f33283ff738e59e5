"""KubeRay's RayCluster and RayJob."""

from collections.abc import Iterator, Sequence

from federation.api import marks
from federation.api.components import Component, Part
from federation.api.objects import Obj, clone, dig, labels_of
from federation.api.quantity import add_amounts, format_quantity, parse_amounts
from federation.interpret.interpreter import Dependency, Health, Lifecycle, Outcome, Report

from . import fleet
from .fields import count, inherit, keep_admission, pick, put
from .pods import dependencies_of, part_bounds, part_variables, set_variables
from .template import Template, Templated

HEAD = "ray-head"
SUBMITTER = "ray-submitter"
_UNBOUNDED = 2**31 - 1

# What KubeRay gives the containers that it adds.
_AUTOSCALER = {"limits": {"cpu": "500m", "memory": "512Mi"}}
_SUBMITTER = {"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}}


class _Ray(Templated):
    """A kind that holds the spec of a Ray cluster: a head, and groups of workers."""

    suspend_field = "suspend"
    cluster_path: tuple[str, ...]

    def _cluster(self, workload: Obj) -> Obj:
        cluster: Obj = dig(workload, *self.cluster_path, default={})
        return cluster

    def templates(self, workload: Obj) -> Iterator[Template]:
        if not (cluster := self._cluster(workload)):
            return
        yield Template((*self.cluster_path, "headGroupSpec", "template", "spec"), HEAD, 1)
        groups = cluster.get("workerGroupSpecs") or ()
        # A split counts pods, and so could part the hosts of one replica.
        divisible = all(dig(group, "numOfHosts", default=1) == 1 for group in groups)
        for index, group in enumerate(groups):
            field = f"{'.'.join(self.cluster_path)}.workerGroupSpecs[{index}]"
            hosts = 0 if group.get("suspend") else count(group, "numOfHosts", field)
            most = count(group, "maxReplicas", field, _UNBOUNDED)
            replicas = max(min(count(group, "replicas", field, 0), most), count(group, "minReplicas", field, 0))
            traits: Obj = {"divisible": divisible}
            if cluster.get("enableInTreeAutoscaling") and hosts:
                traits |= {"elastic": True, "max_replicas": most * hosts if most < _UNBOUNDED else None}
            path: tuple[str | int, ...] = (*self.cluster_path, "workerGroupSpecs", index, "template", "spec")
            yield Template(path, group["groupName"], replicas * hosts, traits)

    def head_sidecars(self, workload: Obj) -> list[Obj]:
        """The containers that KubeRay adds to the head's pod."""
        cluster = self._cluster(workload)
        autoscaler = {"resources": _AUTOSCALER} | pick(cluster.get("autoscalerOptions"), "resources", "env", "envFrom")
        return [autoscaler] if cluster.get("enableInTreeAutoscaling") else []

    def _as_run(self, workload: Obj) -> Obj:
        if not (sidecars := self.head_sidecars(workload)):
            return workload
        path = (*self.cluster_path, "headGroupSpec", "template", "spec", "containers")
        return put(workload, *path, value=[*dig(workload, *path, default=()), *sidecars])

    def components(self, workload: Obj) -> list[Component]:
        return super().components(self._as_run(workload))

    def dependencies(self, workload: Obj) -> list[Dependency]:
        cluster = self._cluster(workload)
        redis = pick(cluster.get("gcsFaultToleranceOptions"), "redisUsername", "redisPassword")
        claim = dig(cluster, "gcsFaultToleranceOptions", "storage", "claimName")
        implied = {
            "containers": [{"env": list(redis.values())}],
            "volumes": [
                {"persistentVolumeClaim": {"claimName": claim}},
                {"secret": pick(cluster.get("authOptions"), "secretName")},
            ],
        }
        run = self._as_run(workload)
        return dependencies_of([*(template.spec(run) for template in self.templates(run)), implied], workload)

    def split(self, workload: Obj, part: Part) -> Obj:
        workload = clone(workload)
        groups = self._cluster(workload).get("workerGroupSpecs") or ()
        for group in groups:
            name, most = group["groupName"], dig(group, "maxReplicas", default=_UNBOUNDED)
            fewest, ours = part_bounds(part, name, dig(group, "minReplicas", default=0), most)
            group.update(replicas=part.share.get(name, 0), minReplicas=fewest)
            if most < _UNBOUNDED:
                group["maxReplicas"] = ours
        variables = part_variables(part, [group["groupName"] for group in groups])
        for template in self.templates(workload):
            for container in template.spec(workload).get("containers") or ():
                set_variables(container, variables)
        return workload

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        labels = labels_of(pod)
        if self.name_label not in labels:
            return None
        component = HEAD if labels.get("ray.io/node-type") == "head" else labels.get("ray.io/group", "")
        return labels[self.name_label], component


class RayCluster(_Ray):
    cluster_path = ("spec",)
    name_label = "ray.io/cluster"

    _WORKERS = tuple(f"{which}WorkerReplicas" for which in ("ready", "available", "desired", "min", "max"))
    _RESOURCES = ("desiredCPU", "desiredMemory", "desiredGPU", "desiredTPU")

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        if dig(desired, "spec", "enableInTreeAutoscaling"):
            # Ray's autoscaler works by editing the copy.
            scaled = {
                group["groupName"]: pick(group, "replicas", "scaleStrategy")
                for group in dig(observed, "spec", "workerGroupSpecs", default=())
            }
            groups = dig(desired, "spec", "workerGroupSpecs", default=())
            groups = [group | scaled.get(group["groupName"], {}) for group in groups]
            desired = put(desired, "spec", "workerGroupSpecs", value=groups or None)
        return keep_admission(desired, observed, "suspend", "headGroupSpec", "workerGroupSpecs")

    def status(self, copy: Obj) -> Obj | None:
        fields = ("state", "reason", "conditions", "head", "endpoints", *self._WORKERS, *self._RESOURCES)
        return pick(copy.get("status"), *fields) or None

    def health(self, copy: Obj) -> Health:
        status = copy.get("status")
        if self.suspended(copy):
            return "Healthy"
        if fleet.condition(status, "HeadPodReady") is None:
            return "Healthy" if dig(status, "state") == "ready" else "Unhealthy"
        up = fleet.holds(status, "HeadPodReady") and fleet.holds(status, "RayClusterProvisioned")
        return "Healthy" if up and not fleet.holds(status, "ReplicaFailure") else "Unhealthy"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        statuses = [report.status for report in fleet.live(reports)]
        workers = fleet.totals(statuses, *self._WORKERS)
        amounts = add_amounts(parse_amounts(pick(status, *self._RESOURCES), "status") for status in statuses)
        states = {dig(report.status, "state") for report in reports}
        agreed = states.pop() if len(states) == 1 and fleet.settled(reports) else None
        return {
            **fleet.observed_generation(workload, fleet.settled(reports)),
            **fleet.present(state="failed" if "failed" in states else agreed),
            **fleet.present(conditions=fleet.joint_conditions(workload, reports)),
            **{key: min(total, _UNBOUNDED) for key, total in workers.items()},
            **{key: format_quantity(key.lower(), amount) for key, amount in amounts.items()},
            **(pick(reports[0].status, "head", "endpoints", "reason") if len(reports) == 1 else {}),
        }


class RayJob(_Ray):
    """Its `ttlSecondsAfterFinished` removes the Ray cluster and not the job, so members keep it."""

    lifecycle = Lifecycle.BATCH
    status_decides = True
    cluster_path = ("spec", "rayClusterSpec")
    live_fields = (
        "ttlSecondsAfterFinished",
        "shutdownAfterJobFinishes",
        "deletionStrategy",
        "activeDeadlineSeconds",
        "preRunningDeadlineSeconds",
        "backoffLimit",
        "jobId",
    )
    name_label = f"{marks.DOMAIN}/ray-job"

    @staticmethod
    def _mode(workload: Obj) -> str:
        return str(dig(workload, "spec", "submissionMode", default="K8sJobMode"))

    def templates(self, workload: Obj) -> Iterator[Template]:
        yield from super().templates(workload)
        if self._mode(workload) == "K8sJobMode":
            yield Template(("spec", "submitterPodTemplate", "spec"), SUBMITTER, 1)

    def head_sidecars(self, workload: Obj) -> list[Obj]:
        return super().head_sidecars(workload) + ([_SUBMITTER] if self._mode(workload) == "SidecarMode" else [])

    def _as_run(self, workload: Obj) -> Obj:
        submitter = dig(workload, "spec", "submitterPodTemplate") or {"spec": {"containers": [_SUBMITTER]}}
        return put(super()._as_run(workload), "spec", "submitterPodTemplate", value=submitter)

    def portable(self, workload: Obj) -> Obj:
        # KubeRay marks these pods only with their cluster's name, which ends in random letters.
        workload = clone(workload)
        cluster = self._cluster(workload)
        for group in filter(None, (cluster.get("headGroupSpec"), *(cluster.get("workerGroupSpecs") or ()))):
            group.update(
                put(group, "template", "metadata", "labels", self.name_label, value=workload["metadata"]["name"])
            )
        return workload

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        desired = inherit(desired, observed, "jobId")
        return keep_admission(desired, observed, "suspend", "rayClusterSpec", "submitterPodTemplate")

    def status(self, copy: Obj) -> Obj | None:
        fields = ("jobId", "jobStatus", "jobDeploymentStatus", "reason", "startTime", "endTime", "succeeded", "failed")
        # A failed job's message ends with its logs.
        message = fleet.present(message=dig(copy, "status", "message", default="")[:1024])
        return pick(copy.get("status"), *fields, "rayClusterName", "dashboardURL") | message or None

    def health(self, copy: Obj) -> Health:
        return "Unhealthy" if self.outcome(copy) is Outcome.FAILED else "Healthy"

    def started(self, obj: Obj) -> bool:
        return bool(dig(obj, "status", "jobDeploymentStatus"))

    def outcome(self, obj: Obj) -> Outcome | None:
        # `jobStatus` alone is not final: a retry may follow FAILED.
        match dig(obj, "status", "jobDeploymentStatus"):
            case "Complete" if dig(obj, "status", "jobStatus") == "SUCCEEDED":
                return Outcome.SUCCEEDED
            case "Complete" | "Failed" | "ValidationFailed":
                return Outcome.FAILED
        return None

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        copies = fleet.Copies(self, workload, reports)
        leader = copies.leader(lambda report: dig(report.status, "jobDeploymentStatus") == "Running")
        status = put(leader.status or {}, "endTime", value=None)
        if leader.lost and self.outcome({"status": status}) is None:
            status = status | {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "message": fleet.loss(leader)}
        if copies.outcome is Outcome.FAILED:
            status = fleet.attributed(status, leader)
        times = fleet.present(
            startTime=min(fleet.values(reports, "startTime"), default=None),
            endTime=copies.outcome and max(fleet.values(reports, "endTime"), default=None),
        )
        counts = fleet.totals((report.status for report in reports), "succeeded", "failed")
        return status | times | {"succeeded": 0, "failed": 0} | counts

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        labels = labels_of(pod)
        submits = labels.get("ray.io/originated-from-crd") == "RayJob" and "ray.io/node-type" not in labels
        name = labels.get("ray.io/originated-from-cr-name")
        return (name, SUBMITTER) if submits and name else super().pod_owner(pod)
