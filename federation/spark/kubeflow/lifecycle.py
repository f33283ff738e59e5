"""The state machine of a Kubeflow SparkApplication."""

from collections.abc import Sequence

from federation.api.objects import Obj, dig, digest, is_terminating, seconds_of, timestamp
from federation.api.resources import KUBEFLOW_APPLICATION
from federation.spark.application import ROLES, Application
from federation.spark.crds import KUBEFLOW_SPEC
from federation.spark.driver import Identity, Submission, build
from federation.spark.kubeflow.exposure import exposure, ui_info
from federation.spark.kubeflow.status import (
    ADOPTED_SPEC,
    NAME_LABEL,
    SUBMISSION_LABEL,
    TERMINAL,
    State,
    bounded_executors,
    edited,
    fingerprint,
    next_submission_id,
    state_of,
    submitted_fingerprint,
)
from federation.spark.kubeflow.translate import translate
from federation.spark.lifecycle import Event, Lifecycle, Step, expiry, removal, wind_down
from federation.spark.observed import MISSING, Ending, Pod

_SUBMITTING = (State.NEW, State.PENDING_RERUN, State.RESUMING)
_ACTIVE = (State.SUBMITTED, State.RUNNING, State.UNKNOWN)
_BETWEEN_ATTEMPTS = (State.SUCCEEDING, State.FAILING, State.SUBMISSION_FAILED)
_EXECUTOR_STATES = {"Pending": "PENDING", "Running": "RUNNING", "Succeeded": "COMPLETED", "Failed": "FAILED"}
_FAULTS = ("failed", "evicted")
_EVENTS = {
    State.SUBMITTED: ("Submitted", "was submitted successfully"),
    State.SUBMISSION_FAILED: ("SubmissionFailed", "could not be submitted"),
    State.COMPLETED: ("Completed", "completed"),
    State.FAILED: ("Failed", "failed"),
    State.PENDING_RERUN: ("PendingRerun", "is pending rerun"),
    State.SUSPENDING: ("Suspending", "is suspending"),
    State.SUSPENDED: ("Suspended", "is suspended"),
    State.RESUMING: ("Resuming", "is resuming"),
}
_PRECISION = 1
"""Times in a status are cut to the second. Waiting one more keeps a back-off or a time-to-live from ending early."""


class KubeflowLifecycle(Lifecycle):
    resource = KUBEFLOW_APPLICATION
    schema = KUBEFLOW_SPEC
    name_label = NAME_LABEL
    attempt_label = SUBMISSION_LABEL

    def translate(self, app: Obj) -> Application:
        return translate(app["metadata"], app["spec"], "spec")

    def attempt(self, app: Obj) -> str:
        return dig(app, "status", "submissionID") or next_submission_id(app)

    def submitting(self, app: Obj) -> bool:
        return _state(app) in _SUBMITTING

    def following(self, app: Obj) -> bool:
        unfinished = _state(app) in _ACTIVE or (_state(app) == State.SUSPENDING and _unfinished(app))
        return unfinished and not edited(app)

    def step(self, app: Obj, pods: Sequence[Pod], now: float) -> Step:
        state, (driver, executors) = _state(app), self.present(app, pods)
        if state != State.NEW and submitted_fingerprint(app) is None and not is_terminating(app):
            return Step(metadata={"annotations": {ADOPTED_SPEC: fingerprint(app["spec"])}})
        stale = state != State.INVALIDATING and edited(app)
        if driver and self.submitting(app):
            return self.submitted(app, driver, (), now) if stale else self.adopt(app, driver, now)

        if self.following(app):
            ending = driver.ending if driver else MISSING
            ours = is_terminating(app) or state == State.SUSPENDING or app["spec"].get("suspend")
            if ending and not (ending.cause == "deleted" and ours):
                return _conclude(app, driver, executors, ending, now)
        if is_terminating(app):
            return wind_down(app, pods)
        if state == State.SUBMISSION_FAILED and pods:  # A driver that lacks what was refused, and cannot start.
            return removal(pods)
        if state in _BETWEEN_ATTEMPTS and not stale and not _retries(app, state):
            final = State.COMPLETED if state == State.SUCCEEDING else State.FAILED
            return _move(app, final, _error(app), terminationTime=timestamp(now))
        if state in TERMINAL and not stale:
            return _await_expiry(app, now)
        if app["spec"].get("suspend") or state in (State.SUSPENDING, State.SUSPENDED):
            return _suspension(app, pods)
        if stale:
            return _move(app, State.INVALIDATING)
        if state in _ACTIVE and driver:
            return _follow(app, driver, executors)
        if now < (due := _retry_time(app, state)):
            return Step(wake_at=due)
        if pods:
            return removal(pods)
        return Step(submit=True) if self.submitting(app) else _afresh(app, State.PENDING_RERUN)

    def _build(self, app: Obj, application: Application) -> Submission:
        attempt = self.attempt(app)
        labels = {
            NAME_LABEL: application.name,
            SUBMISSION_LABEL: attempt,
            "sparkoperator.k8s.io/launched-by-spark-operator": "true",
        }
        pod_name = application.settings.get("spark.kubernetes.driver.pod.name") or f"{application.name}-driver"
        identity = Identity(f"spark-{digest(attempt, 32)}", f"{application.name}-{digest(attempt)}", pod_name, labels)
        exposed = exposure(application, app["spec"], identity, self.options)
        submission = build(application, identity, self.options.default_service_account)
        submission.companions[:0] = exposed
        # The Kubeflow operator drops a template's unknown fields, so working manifests have them.
        submission.lenient = [role for role in ROLES if dig(app, "spec", role, "template")]
        return submission

    def submitted(self, app: Obj, driver: Pod, companions: Sequence[Obj], now: float) -> Step:
        return self._attempted(
            app,
            State.SUBMITTED,
            "",
            now,
            driverInfo={"podName": driver.name, **ui_info(app["metadata"]["name"], companions)},
            sparkApplicationId=driver.app_id,
            executionAttempts=_count(app, "executionAttempts") + 1,
        )

    def refused(self, app: Obj, cause: str, now: float) -> Step:
        return self._attempted(app, State.SUBMISSION_FAILED, cause, now)

    def _attempted(self, app: Obj, state: State, error: str, now: float, **fields: object) -> Step:
        return _move(
            app,
            state,
            error,
            submissionID=self.attempt(app),
            submissionAttempts=_count(app, "submissionAttempts") + 1,
            lastSubmissionAttemptTime=timestamp(now),
            **fields,
        )


def _state(app: Obj) -> str:
    return state_of(app.get("status"))


def _error(app: Obj) -> str:
    return str(dig(app, "status", "applicationState", "errorMessage", default=""))


def _count(app: Obj, counter: str) -> int:
    return int(dig(app, "status", counter, default=0))


def _unfinished(app: Obj) -> bool:
    """Whether the status is of an attempt that has a driver and no end."""
    return bool(dig(app, "status", "driverInfo", "podName")) and not dig(app, "status", "terminationTime")


def _move(app: Obj, state: State, error: str = "", **fields: object) -> Step:
    """The step to a state. A field that is given as None is removed."""
    name, error, before = app["metadata"]["name"], error[:2000], _state(app)
    summary = {"state": state} | ({"errorMessage": error} if error else {})
    status = {"driverInfo": {}, **(app.get("status") or {}), "applicationState": summary, **fields}
    step = Step({key: value for key, value in status.items() if value is not None})
    if before == State.NEW:
        step.events.append(Event("SparkApplicationAdded", f"SparkApplication {name} was added"))
    if state != before and state in _EVENTS:
        reason, text = _EVENTS[state]
        message = ": ".join(filter(None, (f"SparkApplication {name} {text}", error)))
        step.events.append(Event(f"SparkApplication{reason}", message, warning=bool(error)))
    return step


def _afresh(app: Obj, state: State) -> Step:
    """Leave an attempt behind, once its pods are gone. Only the counts outlive it, and not a change of spec."""
    anew = _state(app) == State.INVALIDATING or edited(app)
    # An attempt that was suspended uses up no retry.
    refund = int(_state(app) == State.SUSPENDING and _unfinished(app))
    kept: Obj = {
        name: max(_count(app, name) - refund, 0) or None for name in ("submissionAttempts", "executionAttempts")
    }
    kept["lastSubmissionAttemptTime"] = dig(app, "status", "lastSubmissionAttemptTime")
    cleared = dict.fromkeys(app.get("status") or ()) | {"driverInfo": {}, "submissionID": next_submission_id(app)}
    cleared.pop("applicationState", None)
    step = _move(app, state, "", **(cleared if anew else cleared | kept))
    step.confirm = True
    return step


def _suspension(app: Obj, pods: Sequence[Pod]) -> Step:
    state = _state(app)
    if state == State.SUSPENDED:
        if pods:
            return removal(pods)
        return Step() if app["spec"].get("suspend") else _afresh(app, State.RESUMING)
    if state == State.SUSPENDING:
        return removal(pods) if pods else _afresh(app, State.SUSPENDED)
    if state == State.INVALIDATING:  # Its counts are of the old spec, even if that has since been restored.
        return _move(app, State.SUSPENDING, submissionAttempts=None, executionAttempts=None)
    return _move(app, State.SUSPENDING, submissionID=dig(app, "status", "submissionID") or next_submission_id(app))


def _follow(app: Obj, driver: Pod, executors: Sequence[Pod]) -> Step:
    state = State.UNKNOWN if driver.phase == "Unknown" else State.RUNNING if driver.started else State.SUBMITTED
    states, events = _executors(app, executors, "UNKNOWN")
    step = _move(app, state, executorState=states or None)
    if state != _state(app) and state != State.SUBMITTED:
        step.events.append(Event(f"SparkDriver{state.title()}", f"Driver {driver.name} is {state.lower()}"))
    step.events += events
    return step


def _conclude(app: Obj, driver: Pod | None, executors: Sequence[Pod], ending: Ending, now: float) -> Step:
    """SUCCEEDING and FAILING are stored only when another attempt follows."""
    succeeded = ending.cause == "succeeded"
    passing, final = (State.SUCCEEDING, State.COMPLETED) if succeeded else (State.FAILING, State.FAILED)
    ended = [pod for pod in executors if pod.phase in ("Succeeded", "Failed")]
    states, events = _executors(app, ended, final)
    state = passing if _retries(app, passing) else final
    step = _move(app, state, ending.message, terminationTime=timestamp(now), executorState=states or None)
    reason, name = final.title() if driver else "NotFound", dig(app, "status", "driverInfo", "podName")
    step.events[:0] = [Event(f"SparkDriver{reason}", ending.message or f"Driver {name} completed", not succeeded)]
    step.events += events
    step.confirm = driver is None
    return step


def _executors(app: Obj, pods: Sequence[Pod], vanished: str) -> tuple[dict[str, str], list[Event]]:
    """The exit of an executor that its driver removed says nothing, so it counts as `vanished`."""
    before: dict[str, str] = dig(app, "status", "executorState", default={})
    failures = {pod.name: pod.ending.message for pod in pods if pod.ending and pod.ending.cause in _FAULTS}
    seen = {pod.name: _EXECUTOR_STATES.get(pod.phase, "UNKNOWN") for pod in pods if not pod.terminating}
    seen |= dict.fromkeys(failures, "FAILED")
    past = {name: state if state in TERMINAL else vanished for name, state in before.items()}
    states = bounded_executors(past | seen)
    events = [
        Event(f"SparkExecutor{state.title()}", _executor_news(name, state, failures.get(name)), state == "FAILED")
        for name, state in seen.items()
        if name in states and before.get(name) != state
    ]
    return states, events


def _executor_news(name: str, state: str, failure: str | None) -> str:
    news = f"Executor {name} {'' if state in TERMINAL else 'is '}{state.lower()}"
    return f"{news}: {failure}" if failure else news


def _failures(app: Obj, state: str) -> tuple[str, int]:
    """The start of the restartPolicy fields that govern a state, and how many attempts count against them."""
    runs = _count(app, "executionAttempts")
    if state == State.SUBMISSION_FAILED:
        return "onSubmissionFailure", _count(app, "submissionAttempts") - runs
    return "onFailure", runs


def _retries(app: Obj, state: str) -> bool:
    policy, (prefix, attempts) = app["spec"].get("restartPolicy") or {}, _failures(app, state)
    if policy.get("type") == "OnFailure" and state != State.SUCCEEDING:
        return attempts <= int(policy.get(f"{prefix}Retries") or 0)
    return policy.get("type") == "Always"


def _retry_time(app: Obj, state: str) -> float:
    """The back-off grows linearly, and counts from the failure."""
    failed_at = dig(app, "status", "terminationTime") or dig(app, "status", "lastSubmissionAttemptTime")
    if state not in (State.FAILING, State.SUBMISSION_FAILED) or not failed_at:
        return 0
    prefix, attempts = _failures(app, state)
    interval: int = dig(app, "spec", "restartPolicy", f"{prefix}RetryInterval", default=5)
    return seconds_of(failed_at) + _PRECISION + interval * attempts


def _await_expiry(app: Obj, now: float) -> Step:
    seconds, ended = app["spec"].get("timeToLiveSeconds"), dig(app, "status", "terminationTime")
    return Step() if seconds is None or not ended else expiry(seconds_of(ended) + _PRECISION, seconds, now)
