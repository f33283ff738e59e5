"""Spark applications, in the APIs of the Kubeflow and the Apache operator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from federation.api.components import Component, Part
from federation.api.objects import Obj, clone, dig, is_terminating, seconds_of
from federation.interpret.dependencies import core_dependency, pod_dependencies
from federation.interpret.interpreter import Dependency, Health, Interpreter, Lifecycle, Outcome, Report
from federation.spark import sizing
from federation.spark.apache import status as apache
from federation.spark.apache import translate as apache_spec
from federation.spark.application import ROLE_LABEL, ROLES, Application
from federation.spark.kubeflow import schedule
from federation.spark.kubeflow import status as kubeflow
from federation.spark.kubeflow import translate as kubeflow_spec
from federation.spark.pods import ON_DEMAND, pod_spec, volumes
from federation.spark.support import checked_components

from .fields import apportion, carry, keep_admission, pick
from .fleet import Copies, created, loss, present, removed_at, totals, values
from .pods import part_bounds, part_values, part_variables, pod_images, shares_of

_NAMING_SETTINGS = {
    "spark.kubernetes.kerberos.krb5.configMapName": "ConfigMap",
    "spark.kubernetes.kerberos.tokenSecret.name": "Secret",
}


class _Spark(Interpreter, ABC):
    """What follows from an application's Spark settings, whichever API they came from."""

    @abstractmethod
    def _translate(self, workload: Obj) -> Application: ...

    @abstractmethod
    def _tls_entries(self, workload: Obj) -> Iterator[Obj]:
        """The `tls` entries of the Ingresses that it asks for."""

    def components(self, workload: Obj) -> list[Component]:
        return checked_components(self._translate(workload))

    def dependencies(self, workload: Obj) -> list[Dependency]:
        app = self._translate(workload)
        roles = ROLES if app.has_executors else ROLES[:1]
        specs = [pod_spec(app, role) for role in roles]
        specs.append({"containers": [{"env": app.templates["driver"].last_env or []}]})
        needed = [each for spec in specs for each in pod_dependencies(spec, app.namespace)]
        named = [(kind, app.settings.get(key)) for key, kind in _NAMING_SETTINGS.items()]
        named += [("Secret", dig(entry, "secretName")) for entry in self._tls_entries(workload)]
        needed += [core_dependency(kind, app.namespace, name) for kind, name in named if name]

        generated = {("ConfigMap", each["metadata"]["name"]) for each in app.config_maps}
        for volume in (volume for role in roles for volume in volumes(app.settings, role)):
            if f"{volume.prefix}options.storageClass" in app.settings:
                generated.add(("PersistentVolumeClaim", app.settings.get(f"{volume.prefix}options.claimName")))
        return [
            each
            for each in dict.fromkeys(needed)
            if (each.ref.kind.name, each.ref.name) not in generated and ON_DEMAND not in each.ref.name
        ]


class _Application(_Spark):
    lifecycle = Lifecycle.BATCH
    component_label = ROLE_LABEL

    def split(self, workload: Obj, part: Part) -> Obj:
        settings, workload = self._translate(workload).settings, clone(workload)
        conf = workload["spec"]["sparkConf"] = workload["spec"].get("sparkConf") or {}
        share, whole = part.share.get("executor", 0), sizing.executors(settings)
        counts = {sizing.INSTANCES: share}
        if whole.elastic:
            fewest, most = part_bounds(part, "executor", whole.fewest, whole.most)
            counts |= {sizing.INITIAL: share, sizing.FEWEST: fewest} | ({} if most is None else {sizing.MOST: most})
        for key, count in counts.items():
            in_field = self._set_count(workload["spec"], key, count)
            if key in conf or (not in_field and key == (sizing.INITIAL if whole.elastic else sizing.INSTANCES)):
                conf[key] = str(count)
        conf |= {f"spark.federation.part.{key}": value for key, value in part_values(part, ["executor"]).items()}
        for name, value in part_variables(part, ["executor"]).items():
            conf |= {prefix + name: value for prefix in kubeflow_spec.ENV_PREFIXES.values()}
        return workload

    def _set_count(self, spec: Obj, key: str, count: int) -> bool:
        """Rewrite the field that stands for a setting. Returns whether there is one in force."""
        return False

    def health(self, copy: Obj) -> Health:
        if not copy.get("status"):
            return "Unknown"
        return "Unhealthy" if self.outcome(copy) is Outcome.FAILED else "Healthy"


class _KubeflowSpec(_Spark):
    """For the kinds that hold a Kubeflow application's spec."""

    spec_path: tuple[str, ...] = ("spec",)

    def _tls_entries(self, workload: Obj) -> Iterator[Obj]:
        spec = dig(workload, *self.spec_path)
        for options in (spec.get("sparkUIOptions"), *(spec.get("driverIngressOptions") or ())):
            yield from dig(options, "ingressTLS", default=())

    def images(self, workload: Obj) -> list[str]:
        spec, root = dig(workload, *self.spec_path, default={}), "/" + "/".join(self.spec_path)
        found = [f"{root}/image"] if spec.get("image") else []
        for role in ROLES:
            own, pointer = spec.get(role) or {}, f"{root}/{role}"
            found += [f"{pointer}/image"] if own.get("image") else []
            sidecars = enumerate(own.get("sidecars") or ())
            found += [f"{pointer}/sidecars/{index}/image" for index, each in sidecars if each.get("image")]
            found += pod_images(dig(own, "template", "spec", default={}), f"{pointer}/template/spec")
        return found + _conf_images(spec, root)


class KubeflowApplication(_KubeflowSpec, _Application):
    suspend_field = "suspend"
    ttl_path = ("timeToLiveSeconds",)
    name_label = kubeflow.NAME_LABEL

    def _translate(self, workload: Obj) -> Application:
        return kubeflow_spec.translate(workload["metadata"], workload.get("spec") or {}, "spec")

    def _set_count(self, spec: Obj, key: str, count: int) -> bool:
        if key == sizing.INSTANCES:
            if key in spec["sparkConf"] and dig(spec, "executor", "instances") is None:
                return False
            spec["executor"] = (spec.get("executor") or {}) | {"instances": count}
            return True
        name = next(name for name, setting in kubeflow_spec.BOUNDS.items() if setting == key)
        allocation = spec.get("dynamicAllocation") or {}
        if in_force := bool(allocation.get("enabled")) and (name in allocation or key == sizing.INITIAL):
            allocation[name] = count
        return in_force

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        return keep_admission(desired, observed, *_KUEUE_FIELDS, "suspend", "nodeSelector")

    def status(self, copy: Obj) -> Obj | None:
        status = super().status(copy)
        if status and status.get("executorState"):
            return status | {"executorState": kubeflow.bounded_executors(status["executorState"], live=48, ended=16)}
        return status

    def health(self, copy: Obj) -> Health:
        return super().health(copy) if kubeflow.state_of(copy.get("status")) else "Unknown"

    def started(self, obj: Obj) -> bool:
        status = obj.get("status")
        waiting = kubeflow.state_of(status) in _NOT_YET_SUBMITTED
        return not waiting or bool(dig(status, "lastSubmissionAttemptTime") or dig(status, "executionAttempts"))

    def outcome(self, obj: Obj) -> Outcome | None:
        return _KUBEFLOW_OUTCOMES.get(kubeflow.state_of(obj.get("status")))

    def decisive_component(self, workload: Obj) -> str | None:
        return None if dig(workload, "spec", "restartPolicy", "type") == "Always" else "driver"

    def as_succeeded(self, copy: Obj) -> Obj:
        status = pick(copy.get("status"), "driverInfo", "lastSubmissionAttemptTime", *_KUBEFLOW_IDS, *_KUBEFLOW_COUNTS)
        ended = {"applicationState": {"state": "COMPLETED"}, "terminationTime": removed_at(copy)}
        return copy | {"status": {"driverInfo": {}} | status | ended}

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        if not any(report.status or report.lost for report in reports):
            return {}
        statuses = [report.status for report in reports if report.status]
        status = {key: value for key, value in (statuses[0] if statuses else {}).items() if value not in (None, "")}
        status["driverInfo"] = status.get("driverInfo") or {}
        if len(reports) == 1 and not reports[0].lost:
            return status

        copies = Copies(self, workload, reports)
        errors = [
            f"{report.cluster}: {error[:300]}"
            for report in reports
            if (error := self._error(report, report in copies.failed))
        ]
        state = {"state": _kubeflow_state(copies)} | present(errorMessage="; ".join(errors[:10]))
        ends = values(reports, "terminationTime") or values(reports, "lastSubmissionAttemptTime") or [created(workload)]
        executors = {
            f"{report.cluster}/{name}" if len(reports) > 1 else name: phase
            for report in reports
            for name, phase in dig(report.status, "executorState", default={}).items()
        }
        return pick(status, "driverInfo", *_KUBEFLOW_IDS) | present(
            applicationState=state,
            executorState=kubeflow.bounded_executors(executors),
            lastSubmissionAttemptTime=max(values(reports, "lastSubmissionAttemptTime"), default=None),
            terminationTime=copies.outcome and max(ends),
            **totals(statuses, *_KUBEFLOW_COUNTS),
        )

    def _error(self, report: Report, failed: bool) -> str:
        error: str = dig(report.status, "applicationState", "errorMessage", default="")
        return loss(report) if failed and report.lost and not error else error


_KUEUE_FIELDS = [f"{role}.{name}" for role in ROLES for name in kubeflow.KUEUE_FIELDS]
_KUBEFLOW_OUTCOMES: dict[str, Outcome] = {"COMPLETED": Outcome.SUCCEEDED, "FAILED": Outcome.FAILED}
_KUBEFLOW_IDS = ("sparkApplicationId", "submissionID")
_KUBEFLOW_COUNTS = ("executionAttempts", "submissionAttempts")
_NOT_YET_SUBMITTED = ("", "SUSPENDING", "SUSPENDED", "RESUMING")
_MOST_TELLING_FIRST = (
    *("FAILING", "SUBMISSION_FAILED", "UNKNOWN", "INVALIDATING", "SUSPENDING", "RUNNING", "SUCCEEDING"),
    *("PENDING_RERUN", "RESUMING", "SUBMITTED", "SUSPENDED"),
)


def _kubeflow_state(copies: Copies) -> str:
    if copies.outcome:
        return "COMPLETED" if copies.outcome is Outcome.SUCCEEDED else "FAILED"
    states = {kubeflow.state_of(report.status) for report in copies.unfinished}
    if len(copies.unfinished) < len(copies.all) and states <= {"", "SUBMITTED"}:
        return "RUNNING"  # Some parts have ended, and the rest are on their way.
    return next((state for state in _MOST_TELLING_FIRST if state in states), "SUBMITTED")


class ScheduledApplication(_KubeflowSpec):
    """It has no pods of its own, so it holds no room: its components say what a run needs, with no replicas."""

    lifecycle = Lifecycle.STATEFUL
    suspend_field = "suspend"
    spec_path = ("spec", "template")

    def _translate(self, workload: Obj) -> Application:
        return schedule.template(workload)

    def components(self, workload: Obj) -> list[Component]:
        schedule.timetable(workload["spec"])
        return [replace(each, replicas=0, divisible=False, elastic=False) for each in super().components(workload)]

    def indivisible(self, workload: Obj) -> bool:
        return True

    def health(self, copy: Obj) -> Health:
        state = dig(copy, "status", "scheduleState")
        return "Healthy" if state == "Scheduled" else "Unhealthy" if state == "FailedValidation" else "Unknown"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        statuses = [(report.cluster, report.status) for report in reports if report.status]
        if len(statuses) <= 1:
            return present(**statuses[0][1]) if statuses else {}
        latest = max((status for _, status in statuses), key=lambda status: status.get("lastRun") or "")
        invalid = [status for _, status in statuses if status.get("reason")]
        past = {
            key: [f"{cluster}/{name}" for cluster, status in statuses for name in status.get(key) or ()][:100]
            for key in ("pastSuccessfulRunNames", "pastFailedRunNames")
        }
        return present(
            **pick(latest, "lastRun", "lastRunName"),
            **pick(invalid[0] if invalid else latest, "scheduleState", "reason"),
            **past,
            nextRun=min(values(reports, "nextRun"), default=None),
        )


class ApacheApplication(_Application):
    ttl_path = ("applicationTolerations", "ttlAfterStopMillis")
    ttl_unit = 0.001
    live_fields = ("applicationTolerations",)
    name_label = apache.NAME_LABEL

    def _translate(self, workload: Obj) -> Application:
        return apache_spec.translate(workload["metadata"], workload.get("spec") or {}, "spec")

    def _tls_entries(self, workload: Obj) -> Iterator[Obj]:
        for entry in dig(workload, "spec", "driverServiceIngressList", default=()):
            yield from dig(entry, "ingressSpec", "tls", default=())

    def images(self, workload: Obj) -> list[str]:
        found = _conf_images(workload["spec"], "/spec")
        for role in ROLES:
            path = ("spec", f"{role}Spec", "podTemplateSpec", "spec")
            found += pod_images(dig(workload, *path, default={}), "/" + "/".join(path))
        return found

    def split(self, workload: Obj, part: Part) -> Obj:
        """Its executor thresholds divide too, or a part would wait for executors that it never asks for."""
        workload, shares = super().split(workload, part), shares_of(part, "executor")
        thresholds = apache.tolerations(workload, "instanceConfig")
        for name, count in thresholds.items():
            thresholds[name] = count and max(apportion(count, shares)[part.index], 1)
        return workload

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        """The -1 that the member's API server gives an unset time is no difference."""
        for *parent, name in _APACHE_DEFAULTED:
            path = ("spec", "applicationTolerations", *parent)
            if name not in dig(desired, *path, default={name}) and dig(observed, *path, name) == -1:
                desired = carry(desired, observed, *path, name)
        return desired

    def status(self, copy: Obj) -> Obj | None:
        if not (status := super().status(copy)):
            return None
        entries = apache.history(status)
        began = [pair for pair in entries if pair[1].get("currentStateSummary") in apache.INITIALIZING]
        return present(
            currentState=_brief(status.get("currentState")),
            stateTransitionHistory={str(key): _brief(state) for key, state in (*began[-1:], *entries[-12:])},
            currentAttemptSummary=pick(status.get("currentAttemptSummary"), "attemptInfo"),
            previousAttemptSummary=pick(status.get("previousAttemptSummary"), "attemptInfo"),
        )

    def started(self, obj: Obj) -> bool:
        return apache.state_of(obj.get("status")) != apache.State.SUBMITTED

    def outcome(self, obj: Obj) -> Outcome | None:
        state = apache.state_of(obj.get("status"))
        if state not in apache.TERMINATED and (state not in apache.STOPPING or _will_restart(obj)):
            return None
        if (stop := apache.stop_of(obj["status"])) is None:  # Upstream's record of a run that was deleted.
            return None if is_terminating(obj) else Outcome.FAILED
        return Outcome.SUCCEEDED if stop["currentStateSummary"] == apache.State.SUCCEEDED else Outcome.FAILED

    def decisive_component(self, workload: Obj) -> str | None:
        return None if apache.tolerations(workload, "restartConfig").get("restartPolicy") == "Always" else "driver"

    def as_succeeded(self, copy: Obj) -> Obj:
        status, when = copy.get("status") or {}, seconds_of(removed_at(copy))
        for state in (apache.State.SUCCEEDED, apache.State.RELEASED):
            status = apache.appended(status, apache.entry(state, "The driver completed successfully.", when))
        return copy | {"status": status}

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        """The status of the copy that stands for all: the one furthest behind, or else the one that decided."""
        if not any(report.status or report.lost for report in reports):
            return {}
        copies = Copies(self, workload, reports)
        candidates = copies.unfinished or copies.failed or list(reports)
        report = min([each for each in candidates if each.status] or candidates, key=_apache_progress)
        status, since = report.status or {}, seconds_of(created(workload))
        if copies.unfinished and not status:
            waiting = apache.entry(apache.State.DRIVER_REQUESTED, "The copy has no status yet.", since)
            status = apache.appended({}, waiting)
        elif report.lost and self.outcome(workload | {"status": status}) is None:
            since = max(since, apache.entered_at(status.get("currentState") or {}))
            for state in (apache.State.FAILED, apache.State.RELEASED):
                status = apache.appended(status, apache.entry(state, f"The copy was lost: {loss(report)}.", since))
        if len(reports) > 1:
            current = status.get("currentState") or {}
            status = status | {"currentState": current | {"message": f"{report.cluster}: {current.get('message', '')}"}}
        return status


_APACHE_DEFAULTED = (
    ("ttlAfterStopMillis",),
    ("resourceRetainDurationMillis",),
    ("restartConfig", "restartCounterResetMillis"),
)


def _will_restart(app: Obj) -> bool:
    return not isinstance(apache.next_attempt(app), str)


def _apache_progress(report: Report) -> tuple[int, float]:
    state, order = apache.state_of(report.status), list(apache.State)
    rank = order.index(apache.State(state)) if state in order else 0
    return rank, -apache.entered_at(dig(report.status, "currentState", default={}))


def _brief(state: Obj | None) -> Obj:
    brief = pick(state, "currentStateSummary", "lastTransitionTime", "message")
    return brief | present(message=brief.get("message", "")[:500])


def _conf_images(spec: Obj, pointer: str) -> list[str]:
    return [f"{pointer}/sparkConf/{key}" for key in apache_spec.image_keys(spec.get("sparkConf") or {})]
