"""Telling the user: the binding's FullyApplied condition and summary, and the workload's own status."""

from collections import Counter
from collections.abc import Iterator

from federation.api.binding import FULLY_APPLIED, SCHEDULED, SUSPENDED, Binding, CopyStatus, copy_state
from federation.api.model import find_condition
from federation.api.objects import Obj, dig, seconds_of
from federation.hub.steps import runs
from federation.hub.steps.departures import may_retry
from federation.hub.steps.evictions import NO_LONGER_NEEDED
from federation.hub.steps.subject import Subject
from federation.interpret.interpreter import Report

STAYS_ON_HUB = "StaysOnHub"
_NAMED_MEMBERS = 3
_ALARMING = {"Invalid", STAYS_ON_HUB, "AlreadyStarted", "AwaitingMember", "WaitingToMove", "Conflict", "CopyLost"}


def summarise(subject: Subject) -> None:
    status = subject.binding.status
    entries = status.aggregated_status = [subject.entry(target.name) for target in subject.targets]
    awaits_room = status.suspended and bool(subject.withheld)
    status.suspended = (subject.reading.suspended or awaits_room) and not subject.finished
    scheduled = find_condition(status.conditions, SCHEDULED)
    if not entries:
        status.conditions = [condition for condition in status.conditions if condition.type != FULLY_APPLIED]
        status.summary = scheduled.reason if scheduled else ""
        return

    if missing := [entry for entry in entries if not entry.applied]:
        causes = [f"{entry.cluster_name}: {entry.applied_message}" for entry in missing if entry.applied_message]
        subject.say(FULLY_APPLIED, False, _reason(missing), "; ".join(causes) or "the copies are on their way")
    else:
        subject.say(FULLY_APPLIED, True, "FullyAppliedSuccess", "every member has its copy")
    states = Counter(
        copy_state(entry.model_dump(by_alias=True, exclude_none=True, exclude={"status"})) for entry in entries
    )
    state = ", ".join(name if len(states) == 1 else f"{count} {name}" for name, count in states.items())
    state = SUSPENDED if status.suspended else state
    members = [entry.cluster_name for entry in entries]
    status.summary = f"{state} in {', '.join(members) if len(members) <= _NAMED_MEMBERS else f'{len(members)} members'}"


def workload_status(subject: Subject) -> Obj | None:
    """What the workload's status should be, or None to leave it as it is."""
    run, entries = subject.binding.status.run, subject.binding.status.aggregated_status
    if subject.stays or (run and run.inherited) or not (entries or subject.workload.get("status")):
        return None
    outcome = subject.interpreter.outcome
    if _is_out_of_sight(subject) and not (subject.batch and outcome(subject.workload)):
        return None
    status = subject.interpreter.aggregate(subject.workload, [_report(subject, entry) for entry in entries])
    if subject.batch:
        # A status is final only once the run is, and then it stays so.
        end, reported = outcome(subject.workload | {"status": status}), runs.reported_end(subject)
        if (reported and end is not reported and subject.finished) or (end and not subject.finished):
            return None
    return status


def has_expired(subject: Subject) -> bool:
    """Whether a finished workload has outlived its own time-to-live."""
    run, interpreter = subject.binding.status.run, subject.interpreter
    ttl = dig(subject.workload, "spec", *interpreter.ttl_path) if interpreter.ttl_path else None
    if subject.stays or not (run and run.finished_at) or not isinstance(ttl, int) or ttl < 0:
        return False
    # The time is stored rounded down.
    return subject.due(seconds_of(run.finished_at) + 1 + ttl * interpreter.ttl_unit)


def news(before: Obj, binding: Binding) -> Iterator[tuple[str, str, bool]]:
    """The Events that a change of a binding is worth: a reason, a message, and whether it is a warning."""
    known = {each["reason"] for each in dig(before, "status", "conditions", default=())}
    for condition in binding.status.conditions:
        if condition.reason in _ALARMING - known:
            yield condition.reason, condition.message, True
    unseen = {
        each["clusterName"] for each in dig(before, "status", "aggregatedStatus", default=()) if "lastSeen" in each
    }
    for entry in binding.status.aggregated_status:
        if entry.last_seen and entry.cluster_name not in unseen:
            yield "MemberUnreachable", f"{entry.cluster_name} is down; its status dates from {entry.last_seen}", True
    leaving = {task["fromCluster"] for task in dig(before, "spec", "gracefulEvictionTasks", default=())}
    for task in binding.spec.graceful_eviction_tasks:
        if task.from_cluster not in leaving and task.reason != NO_LONGER_NEEDED:
            yield task.reason, f"leaving {task.from_cluster}: {task.message}", False


def in_step(subject: Subject) -> bool:
    """Whether all the copies are equally far along. If not, more news is probably on its way."""
    entries = subject.binding.status.aggregated_status
    return len({(entry.phase, entry.health, entry.status is None) for entry in entries}) <= 1


def _is_out_of_sight(subject: Subject) -> bool:
    """Whether the workload's status may be newer than the binding's, which lags, and no member can tell now."""
    entries = subject.binding.status.aggregated_status
    views = [subject.view(each.cluster_name) for each in entries if not each.ended and each.phase != "Stopped"]
    unseen = [view for view in views if not view.known]
    return any(not view.trouble for view in unseen) or (subject.batch and 0 < len(unseen) == len(views))


def _report(subject: Subject, entry: CopyStatus) -> Report:
    member = entry.cluster_name
    # Neither an earlier run's end nor a failure that will be retried may pass for the workload's.
    if entry.ended and (may_retry(subject, entry) or runs.edited(subject)):
        return Report(member, applied=False, current=False)
    current = entry.last_seen is None and (subject.batch or (entry.applied and _caught_up(subject.view(member).copy)))
    health = entry.health or "Unknown"
    lost = entry.phase == "Lost" and not runs.may_yet_succeed(subject, entry)
    return Report(member, entry.status, health, entry.applied, entry.applied_message, current, lost)


def _caught_up(copy: Obj | None) -> bool:
    observed = dig(copy, "status", "observedGeneration")
    return copy is not None and (not isinstance(observed, int) or observed >= copy["metadata"].get("generation", 0))


def _reason(missing: list[CopyStatus]) -> str:
    if any(entry.phase == "Lost" for entry in missing):
        return "CopyLost"
    if any(entry.applied_message.startswith("conflict:") for entry in missing):
        return "Conflict"
    return "FullyAppliedFailed" if any(entry.applied_message for entry in missing) else "Applying"
