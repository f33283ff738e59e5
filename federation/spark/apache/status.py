"""The states of an Apache SparkApplication, its history, and when it restarts."""

from datetime import UTC, datetime
from enum import StrEnum

from federation.api.objects import Obj, dig, seconds_of

NAME_LABEL = "spark.operator/spark-app-name"


class State(StrEnum):
    """In the order in which an attempt passes through them."""

    SUBMITTED = "Submitted"
    SCHEDULED_TO_RESTART = "ScheduledToRestart"
    DRIVER_REQUESTED = "DriverRequested"
    DRIVER_STARTED = "DriverStarted"
    DRIVER_READY = "DriverReady"
    INITIALIZED_BELOW_THRESHOLD = "InitializedBelowThresholdExecutors"
    BELOW_THRESHOLD = "RunningWithBelowThresholdExecutors"
    PARTIAL_CAPACITY = "RunningWithPartialCapacity"
    HEALTHY = "RunningHealthy"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    DRIVER_EVICTED = "DriverEvicted"
    DRIVER_READY_TIMED_OUT = "DriverReadyTimedOut"
    DRIVER_START_TIMED_OUT = "DriverStartTimedOut"
    EXECUTORS_START_TIMED_OUT = "ExecutorsStartTimedOut"
    SCHEDULING_FAILURE = "SchedulingFailure"
    RETAINED = "TerminatedWithoutReleaseResources"
    RELEASED = "ResourceReleased"


def _span(first: State, last: State) -> tuple[State, ...]:
    states = tuple(State)
    return states[states.index(first) : states.index(last) + 1]


INITIALIZING = (State.SUBMITTED, State.SCHEDULED_TO_RESTART)
STARTING = _span(State.DRIVER_REQUESTED, State.INITIALIZED_BELOW_THRESHOLD)
ACTIVE = _span(State.DRIVER_REQUESTED, State.HEALTHY)
STOPPING = _span(State.SUCCEEDED, State.SCHEDULING_FAILURE)
FAILURES = _span(State.FAILED, State.SCHEDULING_FAILURE)
TERMINATED = (State.RETAINED, State.RELEASED)

_RESTARTS_AFTER = {
    "Always": STOPPING,
    "OnFailure": FAILURES,
    "OnInfrastructureFailure": _span(State.DRIVER_START_TIMED_OUT, State.SCHEDULING_FAILURE),
}


def state_of(status: Obj | None) -> str:
    state: str = dig(status, "currentState", "currentStateSummary", default=State.SUBMITTED)
    return state


def tolerations(app: Obj, *path: str) -> Obj:
    found: Obj = dig(app, "spec", "applicationTolerations", *path, default={})
    return found


def history(status: Obj | None) -> list[tuple[int, Obj]]:
    """Numbered states, oldest first."""
    entries = dig(status, "stateTransitionHistory", default={})
    return sorted(((int(key), entry) for key, entry in entries.items() if key.isdecimal()), key=lambda pair: pair[0])


def entry(state: State, message: str, now: float) -> Obj:
    time = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"currentStateSummary": state, "lastTransitionTime": time, "message": message}


def entered_at(state: Obj) -> float:
    return seconds_of(state["lastTransitionTime"]) if state.get("lastTransitionTime") else 0


def appended(status: Obj, state: Obj, limit: int = 64) -> Obj:
    """The history keeps its first entry, when the attempt began, and the newest."""
    entries = history(status)
    entries.append((entries[-1][0] + 1 if entries else 0, state))
    del entries[1 : max(len(entries) - limit + 1, 1)]
    return status | {"currentState": state, "stateTransitionHistory": {str(key): each for key, each in entries}}


def stop_of(status: Obj | None) -> Obj | None:
    """The state in which the present attempt stopped, if it has."""
    for state in filter(None, (dig(status, "currentState"), *(state for _, state in reversed(history(status))))):
        if (summary := state.get("currentStateSummary")) not in TERMINATED:
            return state if summary in STOPPING else None
    return None


def next_attempt(app: Obj) -> Obj | str:
    """For an attempt in a stopping state: the next one's attemptInfo, or else a sentence on why there is none."""
    config, status = tolerations(app, "restartConfig"), app["status"]
    state, info = state_of(status), dig(status, "currentAttemptSummary", "attemptInfo", default={})
    if state not in _RESTARTS_AFTER.get(config.get("restartPolicy", "Never"), ()):
        return ""
    began = [each for _, each in history(status) if each.get("currentStateSummary") in INITIALIZING]
    lasted = entered_at(status["currentState"]) - entered_at(began[-1]) if began else 0
    reset = 0 <= config.get("restartCounterResetMillis", -1) <= lasted * 1000

    def counted(counter: str, counts: bool) -> int:
        return int(info.get(counter, 0)) + 1 if counts and not reset else 0

    unscheduled = state == State.SCHEDULING_FAILURE
    following = {
        "id": info.get("id", 0) + 1,
        "restartCounter": counted("restartCounter", True) or 1,
        "failureRestartCounter": counted("failureRestartCounter", state in FAILURES),
        "schedulingFailureRestartCounter": counted("schedulingFailureRestartCounter", unscheduled),
    }
    limits = {"restartCounter": ("maxRestartAttempts", 3)}
    if unscheduled and "maxRestartOnSchedulingFailure" in config:
        limits["schedulingFailureRestartCounter"] = ("maxRestartOnSchedulingFailure", 0)
    elif "maxRestartOnFailure" in config:
        limits["failureRestartCounter"] = ("maxRestartOnFailure", 0)
    for counter, (name, default) in limits.items():
        if following[counter] > (limit := config.get(name, default)):
            return f"The application has reached its {name} of {limit}."
    return following
