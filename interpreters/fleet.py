"""Making one status out of those of several members. Times come from members, so equal reports give equal results."""

from collections.abc import Callable, Iterable, Sequence

from federation.api.objects import Obj, dig
from federation.interpret.interpreter import Interpreter, Outcome, Report


def settled(reports: Sequence[Report]) -> bool:
    """Whether every member has spoken of the workload's present spec."""
    return bool(reports) and all(_speaks(report) for report in reports)


def _speaks(report: Report) -> bool:
    return report.applied and report.current and report.status is not None


def live(reports: Sequence[Report]) -> list[Report]:
    """The reports whose pods can be vouched for: not those of a lost copy, or of a member that cannot be reached."""
    return [report for report in reports if not report.lost and (report.current or report.health != "Unknown")]


def values(reports: Iterable[Report], *path: str) -> list[str]:
    return [value for report in reports if (value := dig(report.status, *path))]


def totals(statuses: Iterable[Obj | None], *keys: str) -> dict[str, int]:
    """The sum under each key. As in Kubernetes' own statuses, a zero is left out."""
    sums = dict.fromkeys(keys, 0)
    for status in statuses:
        for key in keys:
            sums[key] += dig(status, key, default=0)
    return {key: total for key, total in sums.items() if total}


def present(**fields: object) -> Obj:
    return {key: value for key, value in fields.items() if value}


def observed_generation(workload: Obj, caught_up: bool) -> Obj:
    """A status's `observedGeneration`, which stays behind the workload's until the fleet has caught up."""
    generation = workload["metadata"].get("generation", 0)
    previous = dig(workload, "status", "observedGeneration", default=0)
    return present(observedGeneration=generation if caught_up else max(min(previous, generation - 1), 0))


def condition(status: Obj | None, name: str) -> Obj | None:
    return next((each for each in dig(status, "conditions", default=()) if each.get("type") == name), None)


def holds(status: Obj | None, name: str) -> bool:
    return bool(dig(condition(status, name), "status") == "True")


def new_condition(name: str, status: str, reason: str, message: str, time: str | None) -> Obj:
    return present(type=name, status=status, reason=reason, message=message, lastTransitionTime=time)


def attributed(found: Obj, report: Report) -> Obj:
    """A member's condition, with the member's name in its message."""
    return found | {"message": ": ".join(filter(None, (report.cluster, found.get("message"))))}


def joint_condition(workload: Obj, reports: Sequence[Report], name: str) -> Obj:
    """True when true of the present spec in every member, False when false in one, and otherwise Unknown."""
    said = [(found, report) for report in reports if _speaks(report) and (found := condition(report.status, name))]
    for found, report in said:
        if found["status"] != "True":
            return attributed(found, report)
    if said and len(said) == len(reports):
        return max((found for found, _ in said), key=lambda found: found.get("lastTransitionTime") or "")
    spoken = {report.cluster for _, report in said}
    silent = [report.cluster for report in reports if report.cluster not in spoken]
    others = f" and {len(silent) - 1} more" if len(silent) > 1 else ""
    message = f"waiting for {silent[0]}{others}" if silent else "not placed in any member yet"
    since = dig(condition(workload.get("status"), name), "lastTransitionTime") or created(workload)
    return new_condition(name, "Unknown", "WaitingForMembers", message, since)


def joint_conditions(workload: Obj, reports: Sequence[Report]) -> list[Obj]:
    """A `joint_condition` for each type that any member reports, without the members' own generations."""
    found = (each for report in reports for each in dig(report.status, "conditions", default=()))
    joint = (joint_condition(workload, reports, name) for name in dict.fromkeys(each["type"] for each in found))
    return [{key: value for key, value in each.items() if key != "observedGeneration"} for each in joint]


def created(workload: Obj) -> str:
    stamp: str = workload["metadata"].get("creationTimestamp") or "1970-01-01T00:00:00Z"
    return stamp


def removed_at(copy: Obj) -> str:
    return dig(copy, "metadata", "deletionTimestamp") or created(copy)


def concluded(copy: Obj, name: str, **fields: object) -> Obj:
    """A copy whose status ends in the true condition `name`, for `as_succeeded`."""
    end = removed_at(copy)
    start = dig(copy, "status", "startTime", default=created(copy))
    ending = new_condition(name, "True", name, "its pod succeeded just as it was removed", end)
    return copy | {"status": {"startTime": start, "completionTime": end, "conditions": [ending], **fields}}


class Copies:
    """A batch workload's copies, sorted by how they stand."""

    def __init__(self, interpreter: Interpreter, workload: Obj, reports: Sequence[Report]) -> None:
        self.all = reports
        self.unfinished: list[Report] = []
        self.failed: list[Report] = []
        for report in reports:
            outcome = interpreter.outcome(workload | {"status": report.status or {}})
            if outcome is Outcome.FAILED or (outcome is None and report.lost):
                self.failed.append(report)
            elif outcome is None:
                self.unfinished.append(report)

    @property
    def outcome(self) -> Outcome | None:
        """None until every copy has ended."""
        if self.unfinished or not self.all:
            return None
        return Outcome.FAILED if self.failed else Outcome.SUCCEEDED

    def leader(self, progress: Callable[[Report], int]) -> Report:
        """The copy that speaks for all: the least advanced of those still going, or else one that failed."""
        return min(self.unfinished or self.failed or self.all, key=progress, default=Report(""))

    def ending(self, name: str, time: str) -> Obj:
        """The true condition `name` that records `outcome`, in the words of the copy that decided it."""
        report = (self.failed or self.all)[0]
        if (found := condition(report.status, name)) is None or found["status"] != "True":
            found = {"reason": "CopyLost", "message": loss(report)} if report.lost else {}
        found = attributed(found, report) if self.failed else found
        return new_condition(name, "True", found.get("reason") or name, found.get("message") or name, time)

    def last_change(self, workload: Obj) -> str:
        """The latest time in any copy's conditions."""
        found = (each for report in self.all for each in dig(report.status, "conditions", default=()))
        return max((each.get("lastTransitionTime") or "" for each in found), default="") or created(workload)


def loss(report: Report) -> str:
    return report.message or "the copy was removed before it finished"
