"""Seeing off the copies that a binding has given up."""

from federation.api.binding import Eviction
from federation.api.objects import is_terminating, seconds_of
from federation.hub.steps.departures import APPLICATION_FAILURE, GRACE_PERIOD
from federation.hub.steps.runs import accepts_overlap, record_end, restore_part, succeeded_unseen
from federation.hub.steps.subject import Subject, View
from federation.interpret.interpreter import Outcome

NO_LONGER_NEEDED = "NoLongerNeeded"


def settle(subject: Subject) -> None:
    """Strike off each eviction that is complete, or that its copy's outcome has made pointless."""
    spec = subject.binding.spec
    spec.graceful_eviction_tasks = [task for task in list(spec.graceful_eviction_tasks) if not _is_over(subject, task)]


def blocker(subject: Subject, member: str, part: int) -> Eviction | None:
    """The eviction that must complete before a copy is created in a member."""
    if subject.exclusive:
        for task in subject.binding.spec.graceful_eviction_tasks:
            view = subject.view(task.from_cluster)
            stopped = is_kept(task) and view.known and not view.pods
            if task.from_cluster == member or (task.part in (None, part) and not task.overlap and not stopped):
                return task
    return None


def is_kept(task: Eviction) -> bool:
    return task.purge_mode == "Never" if task.suppress_deletion is None else task.suppress_deletion


def is_ripe(subject: Subject, task: Eviction) -> bool:
    """Whether the copy may be removed now. A service's goes only when its successors are healthy."""
    if is_kept(task):
        return False
    if subject.exclusive or task.purge_mode != "Gracefully" or not task.creation_timestamp:
        return True
    entries = [subject.entry(target.name) for target in subject.binding.spec.clusters]
    if all(each.applied and each.health == "Healthy" and subject.view(each.cluster_name).known for each in entries):
        return True
    return subject.due(seconds_of(task.creation_timestamp) + (task.grace_period_seconds or GRACE_PERIOD))


def _is_over(subject: Subject, task: Eviction) -> bool:
    view = subject.view(task.from_cluster)
    task.overlap |= accepts_overlap(subject, view)
    if task.overlap and view.known and not _may_have_successor(subject, task):
        task.overlap = False  # The member is back in time, so nothing need be risked.
    if view.cluster is None:
        return bool(view.trouble) and (task.overlap or not subject.exclusive)
    if not subject.exclusive:
        returned = any(target.name == task.from_cluster for target in subject.targets)
        return returned or (view.known and view.settled and not view.busy and not subject.copy_in(view))
    return view.known and (_ended_meanwhile(subject, task, view) or (view.cleared and not (view.busy or view.pods)))


def _may_have_successor(subject: Subject, task: Eviction) -> bool:
    """One in a member that cannot be seen has to be found before it counts. It is then removed as a stray."""
    heirs = [target.name for target in subject.binding.spec.clusters if target.part == task.part]
    return not heirs or any(
        subject.entry(name).phase or subject.view(name).copy or subject.view(name).busy
        for name in heirs
        if name != task.from_cluster
    )


def _ended_meanwhile(subject: Subject, task: Eviction, view: View) -> bool:
    """A run that ended before the hub could stop it has no successor: its outcome stands."""
    part = next((target for target in subject.binding.spec.clusters if target.part == task.part), None)
    if part is None or task.overlap:
        return False
    copy = subject.copy_in(view)
    outcome = subject.interpreter.outcome(copy) if copy else None
    if succeeded_unseen(subject, view):
        outcome = Outcome.SUCCEEDED
    # A failure counts only if it is news, and not the hub's own doing.
    caused = task.reason == APPLICATION_FAILURE or not view.copy or is_terminating(view.copy)
    if outcome is None or (outcome is Outcome.FAILED and caused):
        return False
    restore_part(subject, part, task.from_cluster)
    record_end(subject, subject.entry(task.from_cluster), copy or subject.workload, outcome)
    return True
