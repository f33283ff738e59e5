"""The state machine of a ScheduledSparkApplication."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from federation.api.errors import Invalid
from federation.api.marks import DOMAIN
from federation.api.objects import Obj, is_terminating, labels_of, owner_reference, seconds_of, shorten, timestamp
from federation.spark.application import Application
from federation.spark.kubeflow.status import TERMINAL, State, state_of
from federation.spark.kubeflow.translate import translate

SCHEDULE_LABEL = "sparkoperator.k8s.io/scheduled-app-name"

_POLICIES = ("Allow", "Forbid", "Replace")
_HISTORY = {
    State.COMPLETED: ("successfulRunHistoryLimit", "pastSuccessfulRunNames"),
    State.FAILED: ("failedRunHistoryLimit", "pastFailedRunNames"),
}
_ZONED = re.compile(r"(?:CRON_)?TZ=(\S+)\s+(.*)")
_EVERY = re.compile(r"@every\s+((?:\d{1,7}(?:\.\d{1,9})?[hms]){1,3})")
_RANDOM = re.compile(r"\bR\b", re.IGNORECASE)
"""croniter reads this as a value that it draws anew each time."""
_SECONDS = {"h": 3600, "m": 60, "s": 1}


@dataclass(slots=True)
class Plan:
    """To carry out in this order."""

    status: Obj | None = None
    start: Obj | None = None
    """The run to create. Its name follows from when it was due, so it cannot be created twice."""
    remove: list[Obj] = field(default_factory=list)
    """Runs that have ended."""
    stop: list[Obj] = field(default_factory=list)
    """Runs to replace. Each must linger until its pods are gone, so that its successor never overlaps it."""
    wake_at: float | None = None


def template(scheduled: Obj) -> Application:
    metadata = scheduled["metadata"]
    return translate(metadata, scheduled["spec"].get("template") or {}, "spec.template")


def timetable(spec: Obj) -> Callable[[float], float]:
    """The function that gives the first firing after a time. Raises Invalid."""
    # Importing this is too slow for commands that may never meet a schedule.
    from croniter import CroniterError, croniter

    if (policy := spec.get("concurrencyPolicy") or "Allow") not in _POLICIES:
        raise Invalid("spec.concurrencyPolicy", f"{policy!r} is not a policy; write {', '.join(_POLICIES)}")
    text, zone_name, zone_field = str(spec.get("schedule") or "").strip(), spec.get("timeZone"), "spec.timeZone"
    if zoned := _ZONED.fullmatch(text):
        zone_name, text, zone_field = zoned[1], zoned[2], "spec.schedule"
    try:
        zone = ZoneInfo("UTC" if zone_name in (None, "", "Local") else str(zone_name))
    except (KeyError, ValueError, OSError):
        raise Invalid(zone_field, f"{zone_name!r} is not a time zone; write one like Europe/Paris") from None
    if every := _EVERY.fullmatch(text):
        period = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"([\d.]+)(\w)", every[1]))
        return lambda after: int(after) + max(int(period), 1)

    fields = text.replace("?", "*").split()
    at_fixed_hours = text != "@hourly" and "*" not in "".join(fields[1:2])

    def following(after: float) -> float:
        due = float(croniter(" ".join(fields), datetime.fromtimestamp(after, zone)).get_next(float))
        # When clocks go back, a time of day comes twice.
        return following(due) if at_fixed_hours and datetime.fromtimestamp(due, zone).fold else due

    try:
        if len(text) <= 256 and len(fields) == (1 if text.startswith("@") else 5) and not _RANDOM.search(text):
            following(0)
            return following
    except CroniterError:
        pass
    raise Invalid("spec.schedule", f'{text!r} is not a schedule that fires; write one like "0 3 * * *" or "@every 1h"')


def plan(scheduled: Obj, runs: Sequence[Obj], now: float) -> Plan:
    """`runs` are the SparkApplications that the schedule owns."""
    if is_terminating(scheduled):
        return Plan()
    spec, status = scheduled["spec"], dict(scheduled.get("status") or {})
    try:
        following = timetable(spec)
    except Invalid as error:
        status.pop("nextRun", None)
        return Plan(status | {"scheduleState": "FailedValidation", "reason": str(error)})
    status.pop("reason", None)
    status["scheduleState"] = "Scheduled"
    result = Plan(status, remove=_trim_history(spec, status, runs))
    if spec.get("suspend"):
        status.pop("nextRun", None)
        return result

    due = seconds_of(status["nextRun"]) if status.get("nextRun") else None
    if due is None or (due > now and not _belongs(due, following, spec, now)):
        due = following(now)
    elif due <= now:
        name, policy = _run_name(scheduled, due), spec.get("concurrencyPolicy") or "Allow"
        active = [
            run for run in runs if state_of(run.get("status")) not in TERMINAL and run["metadata"]["name"] != name
        ]
        if active and policy != "Allow":  # The end of the last of them wakes the schedule.
            result.stop = [run for run in active if policy == "Replace" and not is_terminating(run)]
            return result
        result.start = _run(scheduled, name)
        status.update(lastRun=timestamp(now), lastRunName=name)
        due = following(now)
    status["nextRun"], result.wake_at = timestamp(due), due
    return result


def _belongs(due: float, following: Callable[[float], float], spec: Obj, now: float) -> bool:
    """Whether a firing that is still to come fits the schedule, which may have been edited."""
    return due <= following(now) if "@every" in spec["schedule"] else due == following(now)


def _run_name(scheduled: Obj, due: float) -> str:
    return f"{shorten(scheduled['metadata']['name'], 43)}-{int(due) * 10**9}"


def _run(scheduled: Obj, name: str) -> Obj:
    metadata = scheduled["metadata"]
    # A run that carried the marks of the hub's copy would pass for a copy itself.
    inherited = {key: value for key, value in labels_of(scheduled).items() if not _is_hub_mark(key)}
    return {
        "apiVersion": scheduled["apiVersion"],
        "kind": "SparkApplication",
        "metadata": {
            "namespace": metadata["namespace"],
            "name": name,
            "labels": inherited | {SCHEDULE_LABEL: metadata["name"]},
            "ownerReferences": [owner_reference(scheduled)],
        },
        "spec": scheduled["spec"]["template"],
    }


def _is_hub_mark(label: str) -> bool:
    return label.partition("/")[0].endswith((DOMAIN, "karmada.io"))


def _trim_history(spec: Obj, status: Obj, runs: Sequence[Obj]) -> list[Obj]:
    """List the newest ended runs in the status, and return the others."""
    surplus = []
    newest_first = sorted(runs, key=lambda run: run["metadata"]["name"], reverse=True)
    for state, (limit_field, names_field) in _HISTORY.items():
        ended = [run for run in newest_first if state_of(run.get("status")) == state and not is_terminating(run)]
        limit = max(spec.get(limit_field, 1), 0)
        status.pop(names_field, None)
        if ended[:limit]:
            status[names_field] = [run["metadata"]["name"] for run in ended[:limit]]
        surplus += ended[limit:]
    return surplus
