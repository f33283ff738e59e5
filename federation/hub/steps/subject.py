"""What the steps of one reconcile share. They are pure functions that read it and amend its binding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from federation.api import marks
from federation.api.binding import Binding, CopyStatus, Target
from federation.api.cluster import Cluster
from federation.api.model import set_condition
from federation.api.objects import Obj, Ref, annotations_of
from federation.api.override import Override
from federation.hub.steps.reading import Reading
from federation.interpret.interpreter import Interpreter, Lifecycle


class View(NamedTuple):
    """What the hub knows of one workload in one member."""

    cluster: Cluster | None = None
    """None if the member is not in the fleet."""
    known: bool = False
    """Whether the rest is current. Nothing may be concluded from a view that is not."""
    trouble: str = ""
    """Why it is not known, once that has lasted long enough to report."""
    last_seen: str | None = None
    copy: Obj | None = None
    """The object of the workload's name that carries this hub's mark."""
    vanished: Obj | None = None
    """The last state of a batch copy that has just gone, until a binding has recorded it."""
    foreign: Obj | None = None
    """Somebody else's object, which stood in the way of creating the copy."""
    busy: bool = False
    """Whether a write is under way."""
    settled: bool = False
    """Whether the member has answered for long enough that no lost write can still arrive."""
    cleared: bool = False
    """Whether the member itself has confirmed that the copy and its pods are gone."""
    written: str | None = None
    """The fingerprint of the copy as this process last left it."""
    pods: int = 0
    succeeded: frozenset[str] = frozenset()
    """The components of which a pod was seen to succeed."""
    error: str = ""
    """Why the last write failed."""
    vacated: bool = False
    """Whether the member is leaving the fleet, and nothing runs there any more."""


@dataclass
class Subject:
    ref: Ref
    workload: Obj
    interpreter: Interpreter
    reading: Reading
    binding: Binding
    view: Callable[[str], View]
    now: float
    overrides: Sequence[Override] = ()
    holders: Sequence[str] = ()
    """The members that have a copy by this name."""
    doomed: frozenset[str] = frozenset()
    """The UIDs of deleted workloads of this name, whose copies are being removed."""
    held: tuple[str, str] | None = None
    """A reason and a message, if it cannot be scheduled."""
    stays: bool = False
    """Whether it is held because it belongs on the hub, where its status is then another controller's."""
    withheld: str = ""
    """Why no member may be given anything new."""
    left_running: bool = False
    """Whether this process last left the run unfinished. A final status is then somebody else's."""
    awaits_end: bool = False
    """Whether an edit or another policy waits for the present run to end."""
    problems: dict[str, str] = field(default_factory=dict)
    """By member, why its copy is not as the hub wants it."""
    again: float | None = None
    """When to look again, though nothing has changed, in seconds from now."""

    @property
    def uid(self) -> str:
        return self.binding.spec.resource.uid

    @property
    def batch(self) -> bool:
        return self.interpreter.lifecycle is Lifecycle.BATCH

    @property
    def exclusive(self) -> bool:
        """Whether an old copy must be gone before its successor starts."""
        return self.interpreter.lifecycle is not Lifecycle.SERVICE

    @property
    def finished(self) -> bool:
        run = self.binding.status.run
        return run is not None and run.finished_at is not None

    @property
    def targets(self) -> list[Target]:
        """The members that placement chose, and those where other workloads need this one."""
        placed = self.binding.spec.clusters
        needed = {target.name for user in self.binding.spec.required_by for target in user.clusters}
        return [*placed, *(Target(name=name) for name in sorted(needed - {target.name for target in placed}))]

    def entry(self, member: str) -> CopyStatus:
        if (entry := self.binding.copy_in(member)) is None:
            self.binding.status.aggregated_status.append(entry := CopyStatus(cluster_name=member))
        return entry

    def owns(self, copy: Obj) -> bool:
        """Whether a copy is this workload's, of any run. One left by a hub since restored is adopted."""
        uid = annotations_of(copy).get(marks.TEMPLATE_UID)
        if uid == self.uid:
            return True
        return uid is not None and uid not in self.doomed and (not self.batch or self.in_run(copy))

    def in_run(self, copy: Obj) -> bool:
        run = self.binding.status.run
        return run is None or annotations_of(copy).get(marks.RUN) == run.id

    def copy_in(self, view: View) -> Obj | None:
        """This workload's copy, or its last state if it has only just gone."""
        copy = view.copy or view.vanished
        return copy if copy and self.owns(copy) else None

    def due(self, when: float) -> bool:
        """Whether a time has come. If not, the workload is looked at again when it does."""
        if when > self.now:
            self.again = when - self.now if self.again is None else min(when - self.now, self.again)
        return when <= self.now

    def say(self, condition: str, holds: bool, reason: str, message: str) -> None:
        set_condition(self.binding.status.conditions, condition, holds, reason, message[:2000], self.now)
