"""What each member must do next to match a stored binding."""

from collections.abc import Callable
from dataclasses import dataclass

from federation.api import marks
from federation.api.binding import Binding, CopyStatus, Eviction, Target
from federation.api.errors import FederationError
from federation.api.objects import Kind, Obj, annotations_of, is_terminating, labels_of, seconds_of
from federation.hub.steps import copies
from federation.hub.steps.evictions import NO_LONGER_NEEDED, blocker, is_kept, is_ripe
from federation.hub.steps.orders import ConfirmGone, Create, Delete, Order, Update
from federation.hub.steps.subject import Subject, View

_HOLDS_OTHERS = {Kind("", "Namespace"), Kind("apiextensions.k8s.io", "CustomResourceDefinition")}
"""Deleting one of these would delete objects that the hub does not own."""
_PODS_PATIENCE = 30


def removal(copy: Obj, binding: Binding, *, preserve: bool) -> Order | None:
    """The next step in getting rid of a copy whose outcome no longer matters."""
    if is_terminating(copy):
        return Update(copies.released(copy)) if copies.is_held(copy) else None
    if preserve or binding.spec.resource.ref.kind in _HOLDS_OTHERS:
        return Update(copies.disowned(copy))
    return Delete(copy)


def abandoned(view: View) -> Order | None:
    """A copy that belongs to no binding is left alone, but the hub does not stand in the way of its deletion."""
    held = view.known and view.copy and is_terminating(view.copy) and copies.is_held(view.copy)
    return Update(copies.released(view.copy)) if held and view.copy else None


def lets_go(order: Order | None, view: View) -> bool:
    """Whether an order takes the hub's finalizer off a copy, which can then vanish with its outcome."""
    return (
        isinstance(order, Update) and bool(view.copy and copies.is_held(view.copy)) and not copies.is_held(order.copy)
    )


@dataclass
class Delivery:
    subject: Subject
    hub: str
    """This hub's identity."""
    awaited: Callable[[str], str]
    """Which of the workload's dependencies a member has yet to get, or ""."""

    def orders(self) -> dict[str, Order | None]:
        """One step for each member. It also records, in each target's entry, how far that copy has got."""
        subject = self.subject
        orders: dict[str, Order | None] = {}
        for target in subject.targets:
            entry, view = subject.entry(target.name), subject.view(target.name)
            if entry.ended or subject.finished:
                orders[target.name] = self._after_end(view)
            elif view.known:
                orders[target.name] = self._deliver(target, entry, view)
            elif view.trouble:
                _note(entry, entry.applied, "" if entry.applied else view.trouble)
        for task in subject.binding.spec.graceful_eviction_tasks:
            if (view := subject.view(task.from_cluster)).known:
                orders[task.from_cluster] = self._evict(task, view)
        for member in subject.holders:
            if member not in orders and subject.binding.copy_in(member) is None:
                orders[member] = self._stray(subject.view(member))
        return orders

    def _deliver(self, target: Target, entry: CopyStatus, view: View) -> Order | None:
        subject, suspension = self.subject, self.subject.binding.spec.suspension
        copy = view.copy if view.copy and subject.owns(view.copy) and subject.in_run(view.copy) else None
        if entry.phase == "Stopped" or view.cluster is None:
            return _note(entry, False, f"{target.name} has left the fleet")
        if (task := blocker(subject, target.name, target.part)) and (not copy or task.from_cluster == target.name):
            trouble = subject.view(task.from_cluster).trouble
            return _note(entry, False, f"waiting until the copy in {task.from_cluster} is gone. {trouble}".strip())
        if suspension and suspension.covers(target.name):
            return _note(entry, False, "the policy suspends dispatching")
        if subject.withheld:
            return _note(entry, False, subject.withheld)
        try:
            desired = copies.render(subject, target, view.cluster, self.hub)
            order = self._update(entry, view, desired, copy) if copy else self._create(entry, view, desired)
        except FederationError as error:
            return _note(entry, False, str(error))
        if problem := subject.problems.get(target.name):
            _note(entry, entry.applied, problem)
        return order

    def _create(self, entry: CopyStatus, view: View, desired: Obj) -> Order | None:
        subject, member = self.subject, entry.cluster_name
        if view.cluster and view.cluster.metadata.deletion_timestamp:
            return _note(entry, False, f"{member} is leaving the fleet")
        if view.copy and annotations_of(view.copy).get(marks.TEMPLATE_UID) in subject.doomed:
            return _note(entry, False, f"waiting until the deleted {subject.ref} is gone from {member}")
        if entry.phase or subject.copy_in(view._replace(copy=None)):
            return None  # It has only just gone, and the next reconcile will record how.
        if awaited := self.awaited(member):
            return _note(entry, False, awaited)
        if other := view.copy or view.foreign:
            return self._meet(entry, view, desired, other)
        _note(entry, False, view.error)
        return Create(desired)

    def _meet(self, entry: CopyStatus, view: View, desired: Obj, other: Obj) -> Order | None:
        """The member has an object of the workload's name that is not its copy."""
        subject, owner = self.subject, labels_of(other).get(marks.HUB)
        asked = annotations_of(subject.workload).get(marks.CONFLICT_RESOLUTION)
        overwrite = (asked or subject.binding.spec.conflict_resolution).lower() == "overwrite"
        made_for_others = owner == self.hub and subject.ref.kind in _HOLDS_OTHERS
        if owner not in (None, self.hub):
            why = f"it belongs to another hub, whose identity is {owner}"
        elif is_terminating(other):
            why = "it is being deleted"
        elif overwrite or made_for_others:
            _note(entry, False, view.error)
            return Update((copies.updated_in_run if subject.batch else copies.updated)(subject, desired, other))
        else:
            whose = "it is of a run that the hub has no record of" if owner else "the hub did not create it"
            why = f"{whose}; delete it there, or set conflictResolution: Overwrite to adopt it"
        _note(entry, False, f"conflict: {subject.ref} already exists in {entry.cluster_name}, and {why}")
        if view.copy:
            return Update(copies.released(other)) if is_terminating(other) and copies.is_held(other) else None
        return Create(desired)  # Its retries are how the hub learns that the object has gone.

    def _update(self, entry: CopyStatus, view: View, desired: Obj, copy: Obj) -> Order | None:
        subject = self.subject
        if is_terminating(copy):
            return _note(entry, False, f"the copy in {entry.cluster_name} is being deleted")
        edited = annotations_of(copy).get(marks.CONTENT) != annotations_of(desired)[marks.CONTENT]
        # Its operator may be starting it at this moment, with nothing yet to show for it, unless it is suspended.
        idle = subject.interpreter.suspended(copy) and not (entry.phase or view.pods)
        if subject.batch and (not idle or subject.interpreter.started(copy)):
            wanted = copies.updated_in_run(subject, desired, copy)
            drifted = wanted["spec"] != copy.get("spec")
        else:
            wanted = copies.updated(subject, desired, copy)
            if view.written is None:
                drifted = not copies.covers(copy, copies.content_of(wanted))
            else:
                drifted = view.written != copies.fingerprint(copy) and wanted != copy
        if not drifted and wanted["metadata"] == copy["metadata"]:
            return _note(entry, True, "")
        if edited and (awaited := self.awaited(entry.cluster_name)):
            return _note(entry, False, awaited)
        _note(entry, False, view.error)
        return Update(wanted, repair=drifted and not edited)

    def _after_end(self, view: View) -> Order | None:
        if not view.known or not view.copy or not self.subject.owns(view.copy):
            return None
        if copies.is_held(view.copy):
            return Update(copies.released(view.copy), last=not (view.vacated or is_terminating(view.copy)))
        return self._remove(view.copy) if view.vacated else None

    def _evict(self, task: Eviction, view: View) -> Order | None:
        subject = self.subject
        copy = view.copy if view.copy and subject.owns(view.copy) else None
        selector = subject.interpreter.pod_selector(subject.ref.name)
        if copy is None:
            return ConfirmGone(subject.uid, selector) if subject.exclusive and not view.cleared else None
        if is_kept(task) and not view.vacated:
            return Update(copies.released(copy)) if copies.is_held(copy) else None
        if not subject.exclusive:
            needed = task.reason == NO_LONGER_NEEDED and subject.binding.spec.preserve_resources_on_deletion
            return removal(copy, subject.binding, preserve=needed) if view.vacated or is_ripe(subject, task) else None
        if not is_terminating(copy):
            unseen_pods = subject.interpreter.outcome(copy) is None if subject.batch else selector is None
            return Delete(copy, pods_first=view.pods > 0 or unseen_pods)
        # The copy stays readable until its pods have ended, since one of them may yet succeed.
        # A stream has no outcome, and its pods may be waiting for the copy to go first.
        deleted = seconds_of(copy["metadata"]["deletionTimestamp"])
        if view.pods and (subject.batch or not subject.due(deleted + _PODS_PATIENCE)):
            return None
        return self._remove(copy)

    def _stray(self, view: View) -> Order | None:
        """A copy in a member that the binding does not name, such as one whose creation arrived late."""
        subject, copy = self.subject, view.copy
        if not view.known or not copy or annotations_of(copy).get(marks.TEMPLATE_UID) != subject.uid:
            return None
        ended = subject.interpreter.outcome(copy) is not None
        if subject.batch and (ended or not subject.in_run(copy)) and not is_terminating(copy):
            return Update(copies.released(copy)) if ended and copies.is_held(copy) else None
        return self._remove(copy) if subject.targets or is_terminating(copy) else None

    def _remove(self, copy: Obj) -> Order | None:
        return removal(copy, self.subject.binding, preserve=False)


def _note(entry: CopyStatus, applied: bool, message: str) -> Order | None:
    """Record how far a copy has got. Returns no order, for callers that have nothing to do."""
    entry.applied, entry.applied_message = applied, message[:1000]
    return None
