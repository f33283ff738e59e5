"""Job and CronJob."""

from collections.abc import Iterator, Sequence

from federation.api import marks
from federation.api.components import Component, Part
from federation.api.objects import Obj, dig
from federation.interpret.interpreter import Health, Lifecycle, Outcome, Report

from . import fleet
from .fields import apportion, carry, count, drop, keep_admission, pick, put
from .pods import controller_name
from .template import POD_SPEC, Template, Templated

_GENERATED_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")
_POD_LABELS = ("spec", "template", "metadata", "labels")
_INDEXES = ("completedIndexes", "failedIndexes")


def concurrent_pods(spec: Obj, field: str) -> int:
    """How many pods the Job with this spec runs at once."""
    parallelism = count(spec, "parallelism", field)
    return min(parallelism, count(spec, "completions", field, parallelism))


def unmanaged(workload: Obj) -> Obj:
    """The workload without the `managedBy` that keeps the hub cluster's own controller from running it."""
    ours = dig(workload, "spec", "managedBy") == marks.MANAGED_BY
    return put(workload, "spec", "managedBy", value=None) if ours else workload


class Job(Templated):
    lifecycle = Lifecycle.BATCH
    status_decides = True
    suspend_field = "suspend"
    ttl_path = ("ttlSecondsAfterFinished",)
    live_fields = (
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "maxFailedIndexes",
        "podReplacementPolicy",
        "manualSelector",
    )
    name_label = "batch.kubernetes.io/job-name"

    def replicas(self, workload: Obj) -> Component:
        return Template(POD_SPEC, replicas=concurrent_pods(workload["spec"], "spec")).component(workload)

    def indivisible(self, workload: Obj) -> bool:
        return bool(dig(workload, "spec", "completionMode") == "Indexed")

    def portable(self, workload: Obj) -> Obj:
        workload = unmanaged(workload)
        # The selector is known by its label, since `manualSelector` can be switched on after it was generated.
        selector = dig(workload, "spec", "selector", "matchLabels", default={})
        generated = workload["metadata"].get("uid") in selector.values()
        if generated or not dig(workload, "spec", "manualSelector"):
            workload = drop(workload, "spec", keys=["selector", "manualSelector"])
            workload = drop(workload, *_POD_LABELS, keys=_GENERATED_LABELS)
            workload = drop(workload, "metadata", "labels", keys=_GENERATED_LABELS)
        return workload

    def revise(self, workload: Obj, replicas: int, part: Part | None = None) -> Obj:
        spec = workload["spec"]
        if part is None:
            return put(workload, "spec", "parallelism", value=replicas)
        if len(part.layout) == 1:
            return workload
        # The layout is fixed once the run has begun, but `parallelism` can still be edited.
        weights, pods = [sum(counts.values()) for counts in part.layout], concurrent_pods(spec, "spec")
        shares = {"parallelism": max(apportion(pods, weights)[part.index], min(pods, 1))}
        if spec.get("completions") is not None:
            shares["completions"] = apportion(spec["completions"], weights)[part.index]
        return put(workload, "spec", value=spec | shares)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        if dig(observed, "spec", "selector"):
            desired = carry(desired, observed, "spec", "selector")
            desired = carry(desired, observed, *_POD_LABELS)
        # With partial admission, Kueue also chooses the size.
        resized = dig(observed, "metadata", "annotations", "kueue.x-k8s.io/job-min-parallelism") is not None
        size = ("parallelism", "completions") if resized else ()
        return keep_admission(desired, observed, "suspend", "template", *size)

    def status(self, copy: Obj) -> Obj | None:
        counts = ("active", "ready", "succeeded", "failed")
        return pick(copy.get("status"), "conditions", "startTime", "completionTime", *counts, *_INDEXES) or None

    def health(self, copy: Obj) -> Health:
        failing = any(fleet.holds(copy.get("status"), name) for name in ("Failed", "FailureTarget"))
        return "Unhealthy" if failing else "Healthy"

    def started(self, obj: Obj) -> bool:
        return any(dig(obj, "status", key) for key in ("startTime", "active", "succeeded", "failed"))

    def outcome(self, obj: Obj) -> Outcome | None:
        if fleet.holds(obj.get("status"), "Complete"):
            return Outcome.SUCCEEDED
        return Outcome.FAILED if fleet.holds(obj.get("status"), "Failed") else None

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        # The API server lets no Job's ending be undone, its start move, or its counts of finished pods fall.
        before: Obj = workload.get("status") or {}
        if self.outcome(workload):
            return before
        copies = fleet.Copies(self, workload, reports)
        status: Obj = fleet.totals((report.status for report in fleet.live(copies.unfinished)), "active", "ready")
        finished = fleet.totals((report.status for report in reports), "succeeded", "failed")
        status |= fleet.present(
            succeeded=max(finished.get("succeeded", 0), before.get("succeeded", 0)),
            failed=max(finished.get("failed", 0), before.get("failed", 0)),
            startTime=before.get("startTime") or min(fleet.values(reports, "startTime"), default=None),
        )
        if len(reports) == 1 and reports[0].current:
            status |= pick(reports[0].status, *_INDEXES)
        conditions = []
        if copies.outcome is not None:
            start = status.setdefault("startTime", fleet.created(workload))
            end = max(start, copies.last_change(workload), *fleet.values(reports, "completionTime"))
            interim, final = ("FailureTarget", "Failed") if copies.failed else ("SuccessCriteriaMet", "Complete")
            ending = copies.ending(final, end)
            conditions = [ending | {"type": interim}, ending]
            status |= {} if copies.failed else {"completionTime": end}
        elif reports and all(fleet.holds(report.status, "Suspended") for report in copies.unfinished):
            conditions = [fleet.joint_condition(workload, copies.unfinished, "Suspended")]
        probed = [{"lastProbeTime": each.get("lastTransitionTime")} | each for each in conditions]
        return status | fleet.present(conditions=probed)

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        name = controller_name(pod, "batch/v1", "Job")
        return (name, "") if name else None

    def decisive_component(self, workload: Obj) -> str | None:
        spec = workload["spec"]
        return "" if dig(spec, "completions", default=dig(spec, "parallelism", default=1)) == 1 else None

    def as_succeeded(self, copy: Obj) -> Obj:
        return fleet.concluded(copy, "Complete", succeeded=1)


class CronJob(Templated):
    """It reports no replicas, and so holds no room between firings."""

    lifecycle = Lifecycle.STATEFUL
    suspend_field = "suspend"
    name_label = f"{marks.DOMAIN}/cron-job"

    def templates(self, workload: Obj) -> Iterator[Template]:
        yield Template(("spec", "jobTemplate", "spec", "template", "spec"))

    def indivisible(self, workload: Obj) -> bool:
        return True

    def portable(self, workload: Obj) -> Obj:
        # Kubernetes marks a pod with its Job alone, and a move must know when the schedule's last pod is gone.
        return put(workload, "spec", "jobTemplate", *_POD_LABELS, self.name_label, value=workload["metadata"]["name"])

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        active = [job for report in fleet.live(reports) for job in dig(report.status, "active", default=())]
        status = fleet.present(active=active)
        for key in ("lastScheduleTime", "lastSuccessfulTime"):
            if latest := max([dig(workload, "status", key, default=""), *fleet.values(reports, key)]):
                status[key] = latest
        return status
