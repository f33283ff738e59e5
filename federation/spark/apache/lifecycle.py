"""The state machine of an Apache SparkApplication."""

from collections.abc import Sequence

from federation.api.errors import Invalid
from federation.api.marks import DOMAIN
from federation.api.objects import Obj, dig, digest, is_terminating, shorten
from federation.api.resources import APACHE_APPLICATION
from federation.spark.apache.exposure import exposure
from federation.spark.apache.status import (
    ACTIVE,
    FAILURES,
    INITIALIZING,
    NAME_LABEL,
    STARTING,
    STOPPING,
    State,
    appended,
    entered_at,
    entry,
    history,
    next_attempt,
    state_of,
    stop_of,
    tolerations,
)
from federation.spark.apache.translate import translate
from federation.spark.application import Application
from federation.spark.crds import APACHE_SPEC
from federation.spark.driver import Companion, Identity, Submission, build
from federation.spark.lifecycle import Event, Lifecycle, Step, expiry, removal, wind_down
from federation.spark.observed import MISSING, Pod
from federation.spark.sizing import DYNAMIC

_MESSAGES = {
    State.SUBMITTED: "The application has been submitted.",
    State.SCHEDULED_TO_RESTART: "The application is scheduled to restart.",
    State.DRIVER_REQUESTED: "The driver pod has been requested.",
    State.DRIVER_STARTED: "The driver has started.",
    State.DRIVER_READY: "The driver is ready.",
    State.INITIALIZED_BELOW_THRESHOLD: "Fewer executors than initExecutors are ready.",
    State.BELOW_THRESHOLD: "The application is running with fewer executors than minExecutors.",
    State.PARTIAL_CAPACITY: "The application is running with fewer executors than maxExecutors.",
    State.HEALTHY: "The application is running.",
    State.SUCCEEDED: "The driver completed successfully.",
    State.DRIVER_START_TIMED_OUT: "The driver did not start within driverStartTimeoutMillis.",
    State.DRIVER_READY_TIMED_OUT: "The driver was not ready within driverReadyTimeoutMillis.",
    State.EXECUTORS_START_TIMED_OUT: "The executors were not ready within executorStartTimeoutMillis.",
    State.RETAINED: "The application has ended, and its resources are retained as configured.",
    State.RELEASED: "The application has ended, and its resources have been released.",
}
_TIMEOUTS: dict[str, tuple[str, State]] = {
    State.DRIVER_REQUESTED: ("driverStartTimeoutMillis", State.DRIVER_START_TIMED_OUT),
    State.DRIVER_STARTED: ("driverReadyTimeoutMillis", State.DRIVER_READY_TIMED_OUT),
    State.DRIVER_READY: ("executorStartTimeoutMillis", State.EXECUTORS_START_TIMED_OUT),
    State.INITIALIZED_BELOW_THRESHOLD: ("executorStartTimeoutMillis", State.EXECUTORS_START_TIMED_OUT),
}
_PREDECESSORS_FINALIZER = "sparkapplications.spark.apache.org/finalizer"
_ENDINGS = {"succeeded": State.SUCCEEDED, "evicted": State.DRIVER_EVICTED}


class ApacheLifecycle(Lifecycle):
    resource = APACHE_APPLICATION
    schema = APACHE_SPEC
    name_label = NAME_LABEL
    attempt_label = f"{DOMAIN}/attempt"

    def translate(self, app: Obj) -> Application:
        return translate(app["metadata"], app.get("spec") or {}, "spec")

    def attempt(self, app: Obj) -> str:
        return digest([app["metadata"].get("uid"), _attempt_number(app)])

    def submitting(self, app: Obj) -> bool:
        return _state(app) in INITIALIZING

    def following(self, app: Obj) -> bool:
        return _state(app) in ACTIVE

    def step(self, app: Obj, pods: Sequence[Pod], now: float) -> Step:
        state, (driver, executors) = _state(app), self.present(app, pods)
        if driver and state in INITIALIZING:
            return self.adopt(app, driver, now)
        ending = driver.ending if driver else MISSING
        if state in ACTIVE and ending and not (ending.cause == "deleted" and is_terminating(app)):
            message = ending.message and f"The {ending.message.rstrip('.')}."
            step = _move(app, now, _ENDINGS.get(ending.cause, State.FAILED), message, driver)
            step.confirm = driver is None
            return step
        if is_terminating(app):
            return _let_go(app) or wind_down(app, pods)
        if state in INITIALIZING:
            if now < (due := _restart_time(app)):
                return Step(wake_at=due)
            return removal(pods) if pods else Step(submit=True)
        if state in ACTIVE and driver:
            return _follow(app, driver, executors, now)
        return _stop(app, pods, now) if state in STOPPING else _rest(app, pods, now)

    def _build(self, app: Obj, application: Application) -> Submission:
        settings = application.settings
        prefix = shorten(f"{application.name}-{_attempt_number(app)}", 46)
        labels = {
            NAME_LABEL: application.name,
            self.attempt_label: self.attempt(app),
            "spark.operator/name": "spark-kubernetes-operator",
        }
        if settings.get("spark.master", "k8s").startswith("k8s"):  # Elsewhere Spark cannot make its own secret.
            for key in ("spark.authenticate", "spark.io.encryption.enabled"):
                settings.setdefault(key, "true")
        for key in ("driver.annotateExitException", "executor.useDriverPodIP"):
            settings.setdefault(f"spark.kubernetes.{key}", "true")
        if not settings.flag(DYNAMIC) and not _restarts(app):
            settings.setdefault("spark.kubernetes.executor.deleteOnTermination", "false")
        pod_name = settings.get("spark.kubernetes.driver.pod.name") or f"{prefix}-driver"
        identity = Identity(settings.get("spark.app.id") or prefix, prefix, pod_name, labels)
        submission = build(application, identity, self.options.default_service_account)

        pod = submission.pod["spec"]
        for group in filter(pod.get, ("containers", "initContainers")):
            pod[group] = [_without_escalation(container) for container in pod[group]]
        submission.companions[:0] = exposure(application, app["spec"], submission.pod["metadata"]["labels"])
        _check_names(submission.companions)
        return submission

    def submitted(self, app: Obj, driver: Pod, companions: Sequence[Obj], now: float) -> Step:
        return _move(app, now, State.DRIVER_REQUESTED)

    def refused(self, app: Obj, cause: str, now: float) -> Step:
        return _move(app, now, State.SCHEDULING_FAILURE, f"The driver could not be requested: {cause.rstrip('.')}.")


def _state(app: Obj) -> str:
    return state_of(app.get("status"))


def _attempt_number(app: Obj) -> int:
    return int(dig(app, "status", "currentAttemptSummary", "attemptInfo", "id", default=0))


def _restarts(app: Obj) -> bool:
    return bool(tolerations(app, "restartConfig").get("restartPolicy", "Never") != "Never")


def _check_names(companions: Sequence[Companion]) -> None:
    """Of two objects with one name, the second would never be created."""
    named: dict[tuple[str, str], Obj] = {}
    for resource, obj in companions:
        if named.setdefault(key := (resource.kind_name, obj["metadata"]["name"]), obj) != obj:
            raise Invalid("spec", f"it asks for two different {key[0]} objects named {key[1]}; rename one")


def _without_escalation(container: Obj) -> Obj:
    """This API's default, except where Kubernetes would refuse it as a contradiction."""
    context = container.get("securityContext") or {}
    if context.get("privileged") or "CAP_SYS_ADMIN" in dig(context, "capabilities", "add", default=()):
        return container
    return container | {"securityContext": {"allowPrivilegeEscalation": False} | context}


def _move(app: Obj, now: float, state: State, message: str = "", driver: Pod | None = None) -> Step:
    status = app.get("status") or {}
    if "currentState" not in status:
        first = {"currentAttemptSummary": {"attemptInfo": {"id": 0}}}
        status = appended(first, entry(State.SUBMITTED, _MESSAGES[State.SUBMITTED], now))
    message = (message or _MESSAGES[state])[:2000]
    events = [Event(state, message, warning=True)] if state in FAILURES else []
    evidence = {"lastObservedDriverStatus": driver.trouble} if driver and driver.trouble else {}
    return Step(appended(status, entry(state, message, now) | evidence), events)


def _let_go(app: Obj) -> Step | None:
    """The operator that we replaced is not there to remove its finalizer."""
    finalizers = app["metadata"].get("finalizers", ())
    kept = [each for each in finalizers if each != _PREDECESSORS_FINALIZER]
    return Step(metadata={"finalizers": kept}) if len(kept) < len(finalizers) else None


def _follow(app: Obj, driver: Pod, executors: Sequence[Pod], now: float) -> Step:
    """Every state that the pods have passed is recorded, in one write."""
    ready, moved = sum(pod.ready and not pod.terminating for pod in executors), app
    while (state := _progress(moved, driver, ready)) != _state(moved):
        moved = moved | {"status": _move(moved, now, State(state)).status}
    if moved is not app:
        return Step(moved["status"])
    if state not in _TIMEOUTS:
        return Step()
    name, timed_out = _TIMEOUTS[state]
    if (millis := tolerations(app, "applicationTimeoutConfig").get(name, 300_000)) <= 0:
        return Step()
    deadline = entered_at(app["status"]["currentState"]) + millis / 1000
    return _move(app, now, timed_out, driver=driver) if now >= deadline else Step(wake_at=deadline)


def _progress(app: Obj, driver: Pod, ready: int) -> str:
    state, config = _state(app), tolerations(app, "instanceConfig")
    if state == State.DRIVER_REQUESTED:
        return State.DRIVER_STARTED if driver.started else state
    if state == State.DRIVER_STARTED:
        return State.DRIVER_READY if driver.ready else state
    if state in STARTING and ready < config.get("initExecutors", 0):
        return State.INITIALIZED_BELOW_THRESHOLD if ready else state
    if not config.get("initExecutors") or not config.get("minExecutors"):
        return State.HEALTHY
    if ready < config["minExecutors"]:
        return State.BELOW_THRESHOLD
    elastic = dig(app, "spec", "sparkConf", DYNAMIC, default="").strip().lower() == "true"
    return State.PARTIAL_CAPACITY if not elastic and ready < config.get("maxExecutors", 0) else State.HEALTHY


def _stop(app: Obj, pods: Sequence[Pod], now: float) -> Step:
    """An application that is configured to restart retains nothing, not even of its last attempt."""
    policy, status = tolerations(app).get("resourceRetainPolicy"), app["status"]
    retains = policy == "Always" or (policy == "OnFailure" and _state(app) in FAILURES)
    # A driver that lacks what was refused cannot start, and would hold its node's room for nothing.
    if retains and not _restarts(app) and not (pods and _state(app) == State.SCHEDULING_FAILURE):
        return _move(app, now, State.RETAINED)
    if pods:
        return _release(app, pods, entered_at(status["currentState"]), now)
    if isinstance(following := next_attempt(app), str):
        step = _move(app, now, State.RELEASED, f"{following} {_MESSAGES[State.RELEASED]}".strip())
    else:
        state = entry(State.SCHEDULED_TO_RESTART, _MESSAGES[State.SCHEDULED_TO_RESTART], now)
        entries = history(status)
        previous = status.get("currentAttemptSummary", {}) | {"stateTransitionHistory": {str(k): v for k, v in entries}}
        step = Step(
            {
                "currentState": state,
                "stateTransitionHistory": {str(entries[-1][0] + 1 if entries else 0): state},
                "currentAttemptSummary": {"attemptInfo": following},
                "previousAttemptSummary": previous,
            }
        )
    step.confirm = True
    return step


def _release(app: Obj, pods: Sequence[Pod], since: float, now: float) -> Step:
    grace = tolerations(app, "applicationTimeoutConfig").get("forceTerminationGracePeriodMillis", 300_000) / 1000
    if now >= since + grace:
        return Step(remove=pods, force=True)
    return Step(remove=removal(pods).remove, wake_at=since + grace)


def _rest(app: Obj, pods: Sequence[Pod], now: float) -> Step:
    """After the end: release what was retained, and then delete the application, when their times come."""
    config, current = tolerations(app), app["status"]["currentState"]
    ttl = config.get("ttlAfterStopMillis", -1)
    if _state(app) == State.RELEASED:
        return Step() if ttl < 0 else expiry(entered_at(stop_of(app["status"]) or current), ttl / 1000, now)
    if not (limits := [each for each in (ttl, config.get("resourceRetainDurationMillis", -1)) if each >= 0]):
        return Step()
    if now < (due := entered_at(current) + min(limits) / 1000):
        return Step(wake_at=due)
    if pods:
        return _release(app, pods, due, now)
    return _move(app, now, State.RELEASED, "The time for retaining resources has passed, and they have been released.")


def _restart_time(app: Obj) -> float:
    if _state(app) != State.SCHEDULED_TO_RESTART:
        return 0
    config, status = tolerations(app, "restartConfig"), app["status"]
    cause = dig(stop_of(status.get("previousAttemptSummary")), "currentStateSummary")
    millis: int = config.get("restartBackoffMillis", 30_000)
    if cause in FAILURES:
        millis = config.get("restartBackoffMillisForFailure", millis)
    if cause == State.SCHEDULING_FAILURE:
        millis = config.get("restartBackoffMillisForSchedulingFailure", millis)
    return entered_at(status["currentState"]) + millis / 1000
