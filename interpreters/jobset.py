"""JobSet: a group of Jobs that start and end together."""

from collections.abc import Iterator, Sequence

from federation.api.objects import Obj, dig
from federation.interpret.interpreter import Health, Lifecycle, Outcome, Report

from . import fleet
from .batch import concurrent_pods, unmanaged
from .fields import count, keep_admission
from .template import Template, Templated

_ENDINGS = {Outcome.SUCCEEDED: "Completed", Outcome.FAILED: "Failed"}
_COUNTERS = ("ready", "active", "suspended", "succeeded", "failed")


class JobSet(Templated):
    lifecycle = Lifecycle.BATCH
    suspend_field = "suspend"
    ttl_path = ("ttlSecondsAfterFinished",)
    name_label = "jobset.sigs.k8s.io/jobset-name"
    component_label = "jobset.sigs.k8s.io/replicatedjob-name"

    def templates(self, workload: Obj) -> Iterator[Template]:
        for index, job in enumerate(dig(workload, "spec", "replicatedJobs", default=())):
            field = f"spec.replicatedJobs[{index}]"
            each = concurrent_pods(dig(job, "template", "spec", default={}), f"{field}.template.spec")
            path = ("spec", "replicatedJobs", index, "template", "spec", "template", "spec")
            yield Template(path, job["name"], count(job, "replicas", field) * each)

    def portable(self, workload: Obj) -> Obj:
        return unmanaged(workload)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        return keep_admission(desired, observed, "suspend", "replicatedJobs")

    def health(self, copy: Obj) -> Health:
        return "Unhealthy" if self.outcome(copy) is Outcome.FAILED else "Healthy"

    def started(self, obj: Obj) -> bool:
        jobs = dig(obj, "status", "replicatedJobsStatus", default=())
        return bool(self.outcome(obj) or fleet.totals(jobs, "active", "ready", "succeeded", "failed"))

    def outcome(self, obj: Obj) -> Outcome | None:
        return next((outcome for outcome, name in _ENDINGS.items() if fleet.holds(obj.get("status"), name)), None)

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        copies = fleet.Copies(self, workload, reports)
        jobs: dict[str, list[Obj]] = {}
        for report in reports:
            gone = dict.fromkeys(("ready", "active"), 0) if not fleet.live([report]) else {}
            for job in dig(report.status, "replicatedJobsStatus", default=()):
                jobs.setdefault(job["name"], []).append(job | gone)
        sums = [{"name": name, **dict.fromkeys(_COUNTERS, 0), **fleet.totals(jobs[name], *_COUNTERS)} for name in jobs]
        status = fleet.totals((report.status for report in reports), "restarts", "restartsCountTowardsMax")
        if copies.outcome is None:
            ending = fleet.present(conditions=fleet.joint_conditions(workload, copies.unfinished))
        else:
            name = _ENDINGS[copies.outcome]
            ending = {"terminalState": name, "conditions": [copies.ending(name, copies.last_change(workload))]}
        return status | ending | fleet.present(replicatedJobsStatus=sums)
