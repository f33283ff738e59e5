"""One workload's reconcile: the whole path from its policy to its members, and back to its status."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from federation.api.binding import Binding
from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref, digest, is_terminating
from federation.hub.bindings import Bindings
from federation.hub.catalog import Catalog
from federation.hub.dependencies import OVERWRITE, PRESERVE, Dependencies
from federation.hub.fleet.roster import Fleet
from federation.hub.local import Local
from federation.hub.ownership import Owners, is_doomed
from federation.hub.prerequisites import Prerequisites
from federation.hub.settings import Settings
from federation.hub.steps import claims, reporting, saving
from federation.hub.steps.advance import advance
from federation.hub.steps.delivery import Delivery, abandoned, lets_go
from federation.hub.steps.orders import Order
from federation.hub.steps.reading import Reading, read, revision_of
from federation.hub.steps.scheduling import Scheduling
from federation.hub.steps.subject import Subject, View
from federation.hub.workloads import Workloads
from federation.interpret.interpreter import Interpreter
from federation.interpret.lua.ration import Resting
from federation.interpret.registry import Interpreters
from federation.kube.errors import Conflict, NotFound
from federation.kube.events import Recorder
from federation.kube.queue import WorkQueue
from federation.placement.scheduler import Scheduler
from federation.policy.reserved import why_reserved

BINDING_LAG = 1.0
"""News that only informs waits this long for more, before it is written to the binding."""
BUSY_BINDING_LAG = 8.0
"""The same, while the API server is busy with decisions and outcomes."""
_BUSY_SECONDS = 0.2
STATUS_LAG = 0.25
"""A workload's status waits this long for its other members, if only some have news."""


@dataclass(slots=True)
class _Memo:
    """What saves work between one reconcile and the next. Nothing is lost with it."""

    interpreter: Interpreter
    reading: Reading
    epoch: int = -1
    unsaved_since: float | None = None
    unreported_since: float | None = None
    reported: tuple[str, str] = "", ""
    """A digest of the status that was last sent, and the workload's version afterwards."""


@dataclass
class Reconciler:
    settings: Settings
    workloads: Workloads
    bindings: Bindings
    catalog: Catalog
    fleet: Fleet
    dependencies: Dependencies
    local: Local
    owners: Owners
    scheduler: Scheduler
    interpreters: Interpreters
    events: Recorder
    queue: WorkQueue[Ref]

    def __post_init__(self) -> None:
        self._memos: dict[Ref, _Memo] = {}
        self._busy_until = 0.0
        self._prerequisites = Prerequisites(self.workloads, self.dependencies, self.fleet, self._why_reserved)

    async def reconcile(self, ref: Ref) -> None:
        try:
            await self._reconcile(ref)
        except Resting as rest:  # Like a conflict, it leaves nothing that a fresh start does not redo.
            self.queue.add_after(ref, rest.seconds)

    async def _reconcile(self, ref: Ref) -> None:
        if ref.kind not in self.workloads.ready:
            return
        self.dependencies.stir(ref)
        # Each member is looked at once, so that an order is for the very state that was recorded.
        views: dict[str, View] = {}

        def view(member: str) -> View:
            return views.get(member) or views.setdefault(member, self.fleet.view(ref, member))

        workload = self.workloads.get(ref)
        if workload and is_doomed(workload):
            workload = None
        owned = await self.owners.sort_out(ref, workload, view)
        if workload and is_terminating(workload):
            return  # Its binding is being orphaned.
        subject = workload and self._subject(ref, workload, owned.binding, view)
        if not subject:
            self._forget(ref, owned.orders, view)
        else:
            subject.doomed = frozenset(owned.doomed)
            await self._carry_out(subject, owned.orders, views)
        if self.fleet.recorded(ref, views):
            self.queue.add(ref)

    def _subject(self, ref: Ref, workload: Obj, binding: Binding | None, view: Callable[[str], View]) -> Subject | None:
        """The workload under the terms of its policy and its users, or None if it has neither, nor a binding."""
        reserved = self._why_reserved(ref, workload)
        claimant = claims.claimant(binding) if binding else None
        policy = None if reserved else self.catalog.policies.choose(workload, claimant)
        users, wishes = self.dependencies.demand(ref, workload, binding.spec.required_by if binding else [])
        users = [user for user in users if not reserved and self._stays(user.clusters[0].name)]
        if binding is None:
            if not (policy or users):
                return None
            name = self.bindings.free_name(ref, workload["metadata"]["uid"])
            binding = claims.new_binding(workload, name, self.settings.server)

        memo, interpreter = self._memos.get(ref), self.interpreters[ref.kind]
        if not memo or memo.interpreter is not interpreter or memo.reading.revision != revision_of(workload):
            memo = self._memos[ref] = _Memo(interpreter, read(workload, interpreter))
        subject = Subject(ref, workload, interpreter, memo.reading, binding, view, time.time())
        subject.overrides, subject.holders = self.catalog.overrides.selecting(workload), self.fleet.holders.get(ref, ())

        claims.attach(binding, workload, self.settings.server)
        claims.follow_policy(subject, policy, self.catalog.priority, self.catalog.overrides.exists)
        claims.follow_users(binding, users, preserve=PRESERVE in wishes, overwrite=OVERWRITE in wishes)
        if subject.held:
            self.catalog.awaiting.add(ref)
        if stays := reserved or self.local.reason(workload):
            subject.held, subject.stays, subject.withheld = (reporting.STAYS_ON_HUB, stays), True, stays
        return subject

    async def _carry_out(self, subject: Subject, removals: Mapping[str, Order | None], views: dict[str, View]) -> None:
        ref, binding, memo, epoch = subject.ref, subject.binding, self._memos[subject.ref], self.fleet.epoch
        stored = self.bindings.as_stored(binding)
        pace = partial(self.fleet.pace, ref)
        advance(Scheduling(subject, self.scheduler, self.fleet.clusters, memo.epoch != epoch, pace))
        orders = Delivery(subject, self.settings.identity, partial(self._prerequisites.awaited, subject)).orders()
        orders |= {member: order for member, order in removals.items() if order}
        reporting.summarise(subject)

        current = binding.dump()
        unsaved = current != stored
        if unsaved and saving.comes_first(subject, current, stored):
            self._busy_until = subject.now + _BUSY_SECONDS
            unsaved = await self._save(subject, stored)
        # An outcome is stored before its copy is let go.
        releases = {member for member, order in orders.items() if lets_go(order, views[member])}
        self.fleet.dispatch(ref, {m: order for m, order in orders.items() if not (unsaved and m in releases)})
        memo.epoch = epoch
        failure = await self._report(subject, memo)
        if unsaved and self._is_save_due(subject, memo, views):
            unsaved = await self._save(subject, stored)
            self.fleet.dispatch(ref, orders)
        if failure:
            raise failure
        if not unsaved:
            memo.unsaved_since = None
            if reporting.has_expired(subject) and memo.unreported_since is None:
                await self.workloads.delete(subject.workload)
            elif claims.is_idle(binding):
                await self.bindings.delete(binding)
        if subject.again is not None:
            self.queue.add_after(ref, subject.again)

    def _is_save_due(self, subject: Subject, memo: _Memo, views: dict[str, View]) -> bool:
        memo.unsaved_since = memo.unsaved_since or subject.now
        if saving.is_fleeting(views.values()):
            self._busy_until = subject.now + _BUSY_SECONDS
            return True
        if subject.now < self._busy_until:
            waited = subject.now - memo.unsaved_since
            return subject.due(min(subject.now + max(waited, BINDING_LAG), memo.unsaved_since + BUSY_BINDING_LAG))
        return subject.due(memo.unsaved_since + BINDING_LAG)

    async def _save(self, subject: Subject, stored: Obj) -> bool:
        await self.bindings.save(subject.binding)
        for reason, message, warning in reporting.news(stored, subject.binding):
            self.events.record(subject.workload, reason, message, warning=warning)
        return False

    async def _report(self, subject: Subject, memo: _Memo) -> FederationError | None:
        """Write the workload's status. A failure is returned, since it must not keep an outcome from its binding."""
        workload, since, memo.unreported_since = subject.workload, memo.unreported_since, None
        try:
            status = reporting.workload_status(subject)
            if status is None or status == (workload.get("status") or {}):
                return None
            # The API server may store a status in another form than it was sent in.
            sent = digest(status)
            if memo.reported == (sent, workload["metadata"]["resourceVersion"]):
                return None
            if not (reporting.in_step(subject) or subject.due((since or subject.now) + STATUS_LAG)):
                memo.unreported_since = since or subject.now
                return None
            reply = await self.workloads.write_status(workload, status)
            memo.reported = sent, reply["metadata"]["resourceVersion"]
        except FederationError as error:
            if not isinstance(error, Conflict | NotFound) and memo.reported[0] != str(error):
                memo.reported = str(error), ""
                self.events.record(workload, "AggregateStatusFailed", str(error), warning=True)
            return error
        return None

    def _forget(self, ref: Ref, removals: Mapping[str, Order | None], view: Callable[[str], View]) -> None:
        self._memos.pop(ref, None)
        self.scheduler.forget(ref)
        self.catalog.awaiting.discard(ref)
        unmatched = {member: abandoned(view(member)) for member in self.fleet.holders.get(ref, ())}
        self.fleet.dispatch(ref, unmatched | dict(removals))
        if not unmatched and not self.bindings.of(ref):
            self.fleet.forget(ref)

    def _why_reserved(self, ref: Ref, obj: Obj) -> str:
        return (
            "it is a member's credential"
            if ref in self.fleet.credentials
            else why_reserved(obj, self.settings.namespace)
        )

    def _stays(self, name: str) -> bool:
        member = self.fleet.members.get(name)
        return member is not None and not member.vacated
