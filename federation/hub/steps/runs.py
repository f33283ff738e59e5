"""Keeping the record of what each copy has done, so that no run happens twice."""

import orjson

from federation.api import marks
from federation.api.binding import CopyStatus, Eviction, Phase, Run, Target
from federation.api.errors import FederationError
from federation.api.objects import Obj, annotations_of, is_terminating, timestamp
from federation.hub.steps.copies import is_held
from federation.hub.steps.subject import Subject, View
from federation.interpret.interpreter import Outcome

STATUS_BYTES = 512 << 10
"""What all the members' statuses may take up in one binding: a third of etcd's limit."""
_PODS_AWAITED = ", and the run ends once its pods are seen to have"


def open_record(subject: Subject) -> None:
    """Give a batch workload its first run, and keep a run's parts as they were when it began."""
    status, workload, interpreter = subject.binding.status, subject.workload, subject.interpreter
    if not subject.batch:
        return
    if status.run is None or (subject.stays and not subject.binding.spec.clusters):
        status.run = status.run or _run(subject)
        status.run.inherited = interpreter.started(workload) or interpreter.outcome(workload) is not None
        # An edit of a live field, such as a restart policy, could make a status read as final that was not.
        steady = interpreter.status_decides or not interpreter.live_fields
        _mark_first(subject, steady and not status.run.inherited)
    if not edited(subject):
        status.run.spec_hash, status.run.generation = subject.reading.spec_hash, _generation(subject)
    if status.run.parts:
        subject.binding.spec.clusters = list(status.run.parts)


def edited(subject: Subject) -> bool:
    """Whether the user has asked for a new run."""
    run = subject.binding.status.run
    return run is not None and run.spec_hash != subject.reading.spec_hash and run.generation != _generation(subject)


def is_first(subject: Subject) -> bool:
    """Whether a final status on the workload can only be the present run's."""
    run, marked = subject.binding.status.run, subject.binding.metadata.annotations.get(marks.FIRST_RUN)
    return run is not None and run.id == marked and not subject.stays


def reported_end(subject: Subject) -> Outcome | None:
    """A first run's final status is written before its record, and is as binding as that."""
    return subject.interpreter.outcome(subject.workload) if not subject.left_running and is_first(subject) else None


def begin_anew(subject: Subject) -> None:
    """Start the record of a new run. The old one's copies must go first."""
    binding = subject.binding
    for task in binding.spec.graceful_eviction_tasks:
        task.part, task.suppress_deletion, task.purge_mode = None, None, "Directly"
    for target in binding.spec.clusters:
        if (entry := subject.entry(target.name)).phase != "Stopped":
            task = evict(subject, target.name, "NewRun", "the workload's spec was edited")
            task.overlap |= entry.phase in ("Succeeded", "Failed")
    binding.spec.clusters = []
    binding.status.run = _run(subject)
    _mark_first(subject, False)
    binding.status.aggregated_status, binding.status.failovers, binding.status.inherited_labels = [], [], {}


def evict(subject: Subject, member: str, reason: str, message: str, part: int | None = None) -> Eviction:
    """Record that a member's copy must go. An exclusive workload's successor waits until it has."""
    if (task := subject.binding.eviction_from(member)) is None:
        task = Eviction(from_cluster=member, reason=reason, message=message, producer="federation", part=part)
        task.creation_timestamp, task.purge_mode = timestamp(subject.now), "Directly"
        task.overlap = accepts_overlap(subject, subject.view(member))
        subject.binding.spec.graceful_eviction_tasks.append(task)
    return task


def accepts_overlap(subject: Subject, view: View) -> bool:
    """Overlap is accepted only where the hub cannot make sure: a member that answers is waited for."""
    forced = view.cluster is not None and view.cluster.drained_by_force
    return bool(view.trouble) and (forced or annotations_of(subject.workload).get(marks.ALLOW_OVERLAP) == "true")


def restore_part(subject: Subject, part: Target, member: str) -> None:
    """Give a part to the member that really has it. Another part that was waiting to go there changes places."""
    spec, status = subject.binding.spec, subject.binding.status
    swap = {member: part.name, part.name: member}
    spec.clusters = [each.model_copy(update={"name": swap.get(each.name, each.name)}) for each in spec.clusters]
    status.aggregated_status = [entry for entry in status.aggregated_status if entry.cluster_name not in swap]
    if status.run:
        status.run.parts = list(spec.clusters)


def observe(subject: Subject) -> None:
    """Bring each member's entry up to date."""
    for target in subject.targets:
        entry, view = subject.entry(target.name), subject.view(target.name)
        if subject.exclusive and subject.binding.eviction_from(target.name):
            continue
        if entry.phase == "Stopped" and view.cluster and not view.cluster.metadata.deletion_timestamp:
            entry.phase = None  # Its member has joined again.
        if entry.ended:
            _follow_end(subject, entry, view)
        elif entry.phase != "Stopped":
            _follow_copy(subject, target, entry, view)
        if entry.phase == "Lost":
            waits = may_yet_succeed(subject, entry)
            entry.applied_message = entry.applied_message.removesuffix(_PODS_AWAITED) + _PODS_AWAITED * waits
            entry.last_seen = (entry.last_seen or view.last_seen) if waits and view.trouble else None


def reflect(subject: Subject, entry: CopyStatus, copy: Obj) -> None:
    try:
        status, entry.health = subject.interpreter.status(copy), subject.interpreter.health(copy)
    except FederationError as error:
        status, entry.health = None, "Unknown"
        subject.problems[entry.cluster_name] = str(error)
    entry.status = status and _bounded(status, STATUS_BYTES // max(len(subject.binding.status.aggregated_status), 1))


def succeeded_unseen(subject: Subject, view: View) -> bool:
    """Whether the pod that decides the run has succeeded, whatever the copy's status says."""
    if not (subject.batch and view.succeeded):
        return False
    copy = view.copy or view.vanished
    anothers = copy and not (subject.owns(copy) and subject.in_run(copy))
    return not anothers and subject.interpreter.decisive_component(subject.workload) in view.succeeded


def ended_before(subject: Subject) -> bool:
    """Whether the workload's status was final before its binding existed. Nothing then changes it."""
    run = subject.binding.status.run
    return run is not None and run.inherited and subject.interpreter.outcome(subject.workload) is not None


def honour_status(subject: Subject) -> None:
    """Finish a run whose end was reported and not yet stored, whatever has become of its copies since."""
    run, targets = subject.binding.status.run, subject.binding.spec.clusters
    if run and targets and not run.finished_at and (outcome := reported_end(subject)):
        run.parts, run.finished_at = list(targets), timestamp(subject.now)
        entry = subject.entry(targets[0].name)
        if len(targets) == 1 and entry.phase != outcome and (entry.phase, outcome) != ("Lost", Outcome.FAILED):
            record_end(subject, entry, subject.workload, outcome)


def may_yet_succeed(subject: Subject, entry: CopyStatus) -> bool:
    """Whether a lost copy's pods have still to be seen to end. Their watch can lag behind that of the copies."""
    if entry.phase != "Lost" or subject.finished:
        return False
    view = subject.view(entry.cluster_name)
    if view.known:
        return view.pods > 0
    return view.cluster is not None and not accepts_overlap(subject, view)


def record_end(subject: Subject, entry: CopyStatus, copy: Obj, outcome: Outcome) -> None:
    if subject.interpreter.outcome(copy) is not outcome:
        copy = subject.interpreter.as_succeeded(copy)
    reflect(subject, entry, copy)
    phase: Phase = "Succeeded" if outcome is Outcome.SUCCEEDED else "Failed"
    entry.phase, entry.applied, entry.applied_message, entry.last_seen = phase, True, "", None


def is_fixed(subject: Subject) -> bool:
    """Whether a run may have begun. From then on its members and their shares stay as they are."""
    run = subject.binding.status.run
    if run is None or run.parts:
        return run is not None

    def untouched(target: Target) -> bool:
        view = subject.view(target.name)
        idle = subject.interpreter.suspended(view.copy) if view.copy else view.settled
        return view.known and idle and not view.busy and subject.entry(target.name).phase is None

    return not all(map(untouched, subject.binding.spec.clusters))


def close_record(subject: Subject, retrying: bool) -> None:
    """Fix the parts of a run once one has started, and finish the run once all have ended."""
    binding, run = subject.binding, subject.binding.status.run
    if run is None or run.finished_at:
        return
    entries = [subject.entry(target.name) for target in binding.spec.clusters]
    if run.parts or any(entry.phase for entry in entries):
        run.parts = list(binding.spec.clusters)
    if ended_before(subject):
        run.finished_at = timestamp(subject.now)
    elif entries:
        run.inherited = False
        if all(entry.ended and not may_yet_succeed(subject, entry) for entry in entries) and not retrying:
            run.finished_at = timestamp(subject.now)


def _follow_copy(subject: Subject, target: Target, entry: CopyStatus, view: View) -> None:
    if not view.known:
        if view.trouble:
            entry.health, entry.last_seen = "Unknown", entry.last_seen or view.last_seen
        return
    entry.last_seen = None
    copy = subject.copy_in(view)
    if copy and subject.in_run(copy):
        reflect(subject, entry, copy)
        if subject.batch:
            _follow_run(subject, target, entry, view, copy)
    elif entry.phase == "Running" and not view.copy:
        _lose(entry, witnessed=False)
    else:
        entry.status = entry.health = None


def _follow_run(subject: Subject, target: Target, entry: CopyStatus, view: View, copy: Obj) -> None:
    removed = view.copy is None or is_terminating(copy)
    outcome = subject.interpreter.outcome(copy)
    if removed and succeeded_unseen(subject, view):
        outcome = Outcome.SUCCEEDED
    if outcome:
        record_end(subject, entry, copy, outcome)
    elif removed and is_held(copy) and not is_terminating(copy):  # Its finalizer was stripped out of the hub's sight.
        _lose(entry, witnessed=False)
    elif entry.phase or view.pods or subject.interpreter.started(copy):
        entry.phase = "Running"
        if removed:
            _lose(entry, witnessed=True)
    elif removed:
        evict(subject, target.name, "Removed", "it was deleted in the member before it started", target.part)


def _follow_end(subject: Subject, entry: CopyStatus, view: View) -> None:
    """A lost copy's pod may yet succeed, and a status may move on after the end, as when resources are released."""
    copy = subject.copy_in(view)
    if entry.phase == "Lost" and not subject.finished and succeeded_unseen(subject, view):
        record_end(subject, entry, copy or subject.workload, Outcome.SUCCEEDED)
        return
    current = view.known and copy and subject.in_run(copy) and not is_terminating(copy)
    if copy and current and subject.interpreter.outcome(copy) == entry.phase:  # Else it was rerun in the member.
        reflect(subject, entry, copy)


def _lose(entry: CopyStatus, *, witnessed: bool) -> None:
    """A copy whose last state nobody saw may have succeeded. Its health is Unknown, so no failover retries it."""
    entry.phase, entry.health, entry.applied = "Lost", "Unhealthy" if witnessed else "Unknown", False
    when = "it finished" if witnessed else "the hub could read how it ended"
    entry.applied_message = f"the copy in {entry.cluster_name} was removed before {when}"


def _mark_first(subject: Subject, first: bool) -> None:
    annotations, run = subject.binding.metadata.annotations, subject.binding.status.run
    if first and run:
        annotations[marks.FIRST_RUN] = run.id
    else:
        annotations.pop(marks.FIRST_RUN, None)


def _run(subject: Subject) -> Run:
    return Run(id=subject.reading.spec_hash, spec_hash=subject.reading.spec_hash, generation=_generation(subject))


def _generation(subject: Subject) -> int:
    return int(subject.workload["metadata"].get("generation", 0))


def _bounded(status: Obj, limit: int) -> Obj:
    """The status without its largest fields, if it is too large with them."""
    if len(orjson.dumps(status)) <= limit:
        return status
    kept: Obj = {}
    for size, field in sorted((len(field) + len(orjson.dumps(value)), field) for field, value in status.items()):
        if (limit := limit - size) >= 0:
            kept[field] = status[field]
    return kept
