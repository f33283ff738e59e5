"""The steps that bring a binding up to date, in order."""

from federation.api.binding import SCHEDULED
from federation.api.errors import FederationError
from federation.api.model import find_condition
from federation.hub.steps import adoption, runs
from federation.hub.steps.claims import has_terms
from federation.hub.steps.departures import may_retry
from federation.hub.steps.evictions import NO_LONGER_NEEDED, settle
from federation.hub.steps.reading import dependencies_of
from federation.hub.steps.scheduling import Scheduling
from federation.hub.steps.subject import Subject


def advance(scheduling: Scheduling) -> None:
    """Record what the members have done, and then decide what they are to do."""
    subject = scheduling.subject
    runs.open_record(subject)
    adoption.adopt(subject)
    if not adoption.awaits_members(subject, scheduling.clusters.values()):
        runs.observe(subject)
    settle(subject)
    runs.honour_status(subject)
    decide(scheduling)


def decide(scheduling: Scheduling) -> None:
    """The part that `federation plan` shares, since it looks at no member's copy."""
    subject = scheduling.subject
    if has_terms(subject.binding):
        _name_dependencies(subject)
        scheduling.run()
    _retire(subject)
    entries = subject.binding.status.aggregated_status
    runs.close_record(subject, retrying=any(may_retry(subject, entry) for entry in entries) and _can_retry(subject))
    if subject.finished:
        scheduling.scheduler.forget(subject.ref)
        if subject.awaits_end:
            subject.again = 0


def _name_dependencies(subject: Subject) -> None:
    spec = subject.binding.spec
    if not spec.propagate_deps:
        # A run that is under way would lose its Secrets to an edit of its policy.
        spec.dependencies = spec.dependencies if subject.batch and runs.is_fixed(subject) else []
    elif not subject.reading.error:
        try:
            needs = dependencies_of(subject.workload, subject.interpreter)
        except FederationError as error:
            subject.held = "Invalid", str(error)
        else:
            # An edit that waits for room leaves the members with the previous spec, and with what that needs.
            scheduled = find_condition(subject.binding.status.conditions, SCHEDULED)
            lagging = spec.clusters and (runs.edited(subject) or (scheduled and scheduled.status != "True"))
            spec.dependencies = needs + [need for need in spec.dependencies if lagging and need not in needs]


def _retire(subject: Subject) -> None:
    """Evict from members that are wanted no more, though scheduling here did not say so."""
    binding, wanted = subject.binding, {target.name for target in subject.targets}
    for entry in binding.status.aggregated_status:
        if entry.cluster_name not in wanted and entry.phase != "Stopped":
            heirs = (target.part for target in binding.spec.clusters if not binding.copy_in(target.name))
            part = next(heirs, None) if subject.batch else None
            runs.evict(subject, entry.cluster_name, NO_LONGER_NEEDED, "it is no longer wanted there", part)


def _can_retry(subject: Subject) -> bool:
    scheduled = find_condition(subject.binding.status.conditions, SCHEDULED)
    return scheduled is not None and scheduled.reason != "OtherScheduler"
