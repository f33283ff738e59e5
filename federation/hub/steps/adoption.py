"""Rebuilding a record that is lost, or old, from the copies that the members have."""

from collections.abc import Iterable

from federation.api import marks
from federation.api.binding import CopyStatus, Target
from federation.api.cluster import Cluster
from federation.api.objects import Obj, is_terminating
from federation.hub.steps.copies import layout_of
from federation.hub.steps.runs import accepts_overlap, restore_part
from federation.hub.steps.subject import Subject
from federation.interpret.interpreter import Outcome


def adopt(subject: Subject) -> None:
    """Take copies that the binding does not know of for what they are. The hub's record may be lost, or old."""
    binding, run = subject.binding, subject.binding.status.run
    if subject.finished or (binding.spec.clusters and not run):
        return
    placed = {target.name for target in binding.spec.clusters}
    for member in subject.holders:
        if member in placed or binding.eviction_from(member):
            continue
        copy = subject.view(member).copy
        if not copy or not subject.owns(copy) or not subject.in_run(copy) or (is_terminating(copy) and not run):
            continue
        layout = layout_of(copy)
        if (found := next((target for target in layout if target.name == member), None)) is None:
            continue
        if run is None:
            binding.spec.clusters.append(found)
        elif not binding.spec.clusters:
            binding.spec.clusters = layout
            # A part with no copy may have finished and been removed, so it counts as lost rather than as new.
            binding.status.aggregated_status = [CopyStatus(cluster_name=t.name, phase="Running") for t in layout]
            placed = {target.name for target in layout}
        elif (recorded := _part(subject, found.part)) and _gave_way(subject, recorded.name, copy):
            restore_part(subject, recorded, member)
        else:
            continue
        binding.status.admitted = binding.status.admitted or "adopted"
        if run:
            run.parts = list(binding.spec.clusters)


def awaits_members(subject: Subject, clusters: Iterable[Cluster]) -> bool:
    """Hold what may be running in a member that this hub has not reached since it was restored from a backup.

    A Cluster is marked with the API server that last read its member's copies, and a backup keeps the old mark.
    """
    binding, placed = subject.binding, subject.binding.spec.clusters
    if not subject.exclusive or subject.finished:
        return False
    server = binding.metadata.annotations.get(marks.SERVER)
    unread = [
        cluster.name
        for cluster in clusters
        if cluster.metadata.annotations.get(marks.SERVER, server) != server
        and not ((view := subject.view(cluster.name)).known or accepts_overlap(subject, view))
    ]
    if not unread or (placed and all(subject.view(t.name).copy or subject.entry(t.name).ended for t in placed)):
        return False
    subject.withheld = (
        f"the hub was restored, and has not yet reached {', '.join(unread[:8])}, which may have a copy. To go on "
        f"regardless, annotate it {marks.ALLOW_OVERLAP}=true, or run `federation drain {unread[0]} --force`"
    )
    subject.held = "AwaitingMember", subject.withheld
    return True


def _part(subject: Subject, number: int) -> Target | None:
    return next((target for target in subject.binding.spec.clusters if target.part == number), None)


def _gave_way(subject: Subject, member: str, successor: Obj) -> bool:
    """Whether the part recorded in a member has moved on: it has no copy there, or one that a failover left."""

    def is_spent(copy: Obj) -> bool:
        outcome = subject.interpreter.outcome(copy)
        return outcome is Outcome.FAILED or (outcome is None and is_terminating(copy))

    view, entry = subject.view(member), subject.entry(member)
    if view.copy:
        return is_spent(view.copy) and not (entry.ended or is_spent(successor))
    return not view.busy and entry.phase != "Succeeded"
