"""Which copies must leave their members, and whether they can do so now."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from federation.api import marks
from federation.api.binding import CopyStatus
from federation.api.cluster import READY, Cluster
from federation.api.errors import FederationError
from federation.api.model import find_condition
from federation.api.objects import seconds_of, timestamp
from federation.api.policy import PurgeMode, StatePreservation
from federation.api.selectors import Taint
from federation.hub.steps.runs import accepts_overlap, ended_before, succeeded_unseen
from federation.hub.steps.subject import Subject

MAX_FAILOVERS = 3
"""How often failover.application moves one run, or one revision of a service within FORGIVEN_AFTER."""
FORGIVEN_AFTER = 3600
DOWN_TOLERATION = 300
"""How long failover.cluster waits for a member that is down, unless a toleration says otherwise."""
GRACE_PERIOD = 600

APPLICATION_FAILURE = "ApplicationFailure"
TAINT_UNTOLERATED = "TaintUntolerated"
MEMBER_LEAVING = "MemberLeaving"


@dataclass
class Departure:
    reason: str
    message: str
    purge_mode: PurgeMode = "Gracefully"
    grace: int = GRACE_PERIOD
    preservation: StatePreservation | None = None
    labels: dict[str, str] = field(default_factory=dict)
    """What `preservation` hands to the successor."""


def departure(subject: Subject, member: str, excluded: Callable[[str], str]) -> Departure | None:
    """Why a copy must leave its member, if it must. `excluded` says why placement no longer allows a member."""
    entry, view = subject.entry(member), subject.view(member)
    if ended_before(subject) or succeeded_unseen(subject, view):
        return None
    if (failed := _application_failure(subject, entry)) or entry.ended:
        return failed
    if view.cluster is None:
        return Departure(MEMBER_LEAVING, f"{member} is not in the fleet") if view.trouble else None
    if view.cluster.metadata.deletion_timestamp or entry.phase == "Stopped":
        return Departure(MEMBER_LEAVING, f"{member} is leaving the fleet")
    if evicted := _untolerated(subject, view.cluster):
        return evicted
    why = excluded(member)
    return Departure("PlacementChanged", f"{member}: {why}") if why else None


def obstacle(subject: Subject, member: str, leaving: Departure) -> str:
    """Why a copy that must leave cannot be given a successor yet, or ""."""
    entry, view = subject.entry(member), subject.view(member)
    if entry.phase == "Stopped":
        return ""
    if subject.exclusive and not accepts_overlap(subject, view):
        if not view.known:
            return (
                f"it may still be running in {member}, which cannot be reached. To start it elsewhere regardless, "
                f"annotate it {marks.ALLOW_OVERLAP}=true"
            ) + (f", or run `federation drain {member} --force`" if view.cluster else "")
        if leaving.purge_mode == "Never" and view.copy and not entry.ended:
            return f"purgeMode is Never, so it moves only once its copy in {member} has stopped"
    # A copy that never reported has no state to lose.
    if leaving.preservation and entry.status:
        try:
            rules = leaving.preservation.rules_
            leaving.labels = {rule.alias_label_name: _select(entry.status, rule.json_path) for rule in rules}
        except FederationError as error:
            return f"statePreservation: {error} in {member}"
    return ""


def repellers(subject: Subject, clusters: Iterable[Cluster]) -> dict[str, str]:
    """The members that the workload's tolerations let it enter, but that would at once evict it again."""
    if not subject.binding.spec.placement.cluster_tolerations:
        return {}
    found = {cluster.name: _untolerated(subject, cluster) for cluster in clusters if cluster.spec.taints}
    return {name: why.message.removeprefix(f"{name} ") for name, why in found.items() if why}


def may_retry(subject: Subject, entry: CopyStatus) -> bool:
    """Whether failover.application will start again a batch copy that has failed, or was lost."""
    return entry.phase in ("Failed", "Lost") and entry.health == "Unhealthy" and _has_failovers_left(subject)


def _has_failovers_left(subject: Subject) -> bool:
    failover, used = subject.binding.spec.failover, subject.binding.status.failovers
    return bool(failover and failover.application) and len(used) < MAX_FAILOVERS and not subject.finished


def _application_failure(subject: Subject, entry: CopyStatus) -> Departure | None:
    failover = subject.binding.spec.failover
    terms = failover and failover.application
    if not terms or entry.health != "Unhealthy" or entry.phase == "Succeeded" or subject.reading.suspended:
        entry.unhealthy_since = None
        return None
    entry.unhealthy_since = entry.unhealthy_since or timestamp(subject.now)
    tolerated = seconds_of(entry.unhealthy_since) + terms.decision_conditions.toleration_seconds
    # Times are stored in whole seconds, and a new copy is unhealthy for a moment even with no toleration.
    if not _has_failovers_left(subject) or not subject.due(tolerated + (not entry.ended)):
        return None
    message = f"the copy in {entry.cluster_name} is {(entry.phase if entry.ended else None) or 'unhealthy'}".lower()
    grace = terms.grace_period_seconds or GRACE_PERIOD
    return Departure(APPLICATION_FAILURE, message, terms.purge_mode, grace, terms.state_preservation)


def _untolerated(subject: Subject, cluster: Cluster) -> Departure | None:
    spec = subject.binding.spec
    terms = spec.failover and spec.failover.cluster
    taints = [(taint, 0) for taint in cluster.spec.taints if taint.effect == "NoExecute"]
    ready = find_condition(cluster.status.conditions, READY)
    if terms and ready and ready.status != "True":
        since = ready.last_transition_time
        down = [Taint(key=key, effect="NoExecute", time_added=since) for key in _DOWN_TAINTS]
        named = [taint for taint in down if any(each.tolerates(taint) for each in spec.placement.cluster_tolerations)]
        taints += [(taint, DOWN_TOLERATION) for taint in named or down]
    for taint, default in taints:
        limits = [each.toleration_seconds for each in spec.placement.cluster_tolerations if each.tolerates(taint)]
        if taint.key == marks.DRAIN_TAINT:
            limits = []  # A drain is an administrator's order, which no policy can refuse.
        seconds = min((limit for limit in limits if limit is not None), default=None if limits else default)
        if seconds is None or (seconds and not taint.time_added):
            continue
        if not seconds or subject.due(seconds_of(taint.time_added or "") + seconds):
            message = f"{cluster.name} has the taint {taint.key}:NoExecute"
            if not terms:
                return Departure(TAINT_UNTOLERATED, message)
            return Departure(TAINT_UNTOLERATED, message, terms.purge_mode, preservation=terms.state_preservation)
    return None


_DOWN_TAINTS = (marks.NOT_READY_TAINT, marks.UNREACHABLE_TAINT)


def _select(status: Any, path: str) -> str:
    value = status
    try:
        for name, index in re.findall(r"\.([\w-]+)|\[(-?\d+)\]", path):
            value = value[name or int(index)]
    except (KeyError, IndexError, TypeError):
        raise FederationError(f"the status has nothing at {path}") from None
    return str(value).lower() if isinstance(value, bool) else str(value)
