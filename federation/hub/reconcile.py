"""One workload's reconcile: the whole path from its policy to its members, and back to its status."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from federation.api.binding import Binding
from federation.api.objects import Obj, Ref, is_terminating
from federation.hub.bindings import Bindings
from federation.hub.catalog import Catalog
from federation.hub.dependencies import OVERWRITE, PRESERVE, Dependencies
from federation.hub.fleet.roster import Fleet
from federation.hub.local import Local
from federation.hub.ownership import Owners, is_doomed
from federation.hub.prerequisites import Prerequisites
from federation.hub.settings import Settings
from federation.hub.steps import claims, reporting
from federation.hub.steps.advance import advance
from federation.hub.steps.delivery import Delivery, abandoned
from federation.hub.steps.orders import Order, Orders
from federation.hub.steps.reading import Reading, read, revision_of
from federation.hub.steps.scheduling import Scheduling
from federation.hub.steps.subject import Subject, View
from federation.hub.workloads import Workloads
from federation.hub.writer import Writer
from federation.interpret.interpreter import Interpreter
from federation.interpret.lua.ration import Resting
from federation.interpret.registry import Interpreters
from federation.kube.queue import WorkQueue
from federation.placement.scheduler import Scheduler
from federation.policy.reserved import why_reserved


@dataclass(slots=True)
class _Memo:
    """What saves work between one reconcile and the next. Nothing is lost with it."""

    interpreter: Interpreter
    reading: Reading
    epoch: int = -1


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
    writer: Writer
    queue: WorkQueue[Ref]

    def __post_init__(self) -> None:
        self._memos: dict[Ref, _Memo] = {}
        self._prerequisites = Prerequisites(self.workloads, self.dependencies, self.fleet, self._why_reserved)

    async def reconcile(self, ref: Ref) -> None:
        try:
            await self._reconcile(ref)
        except Resting as rest:  # Like a conflict, it leaves nothing that a fresh start does not redo.
            self.queue.add_after(ref, rest.seconds)

    async def _reconcile(self, ref: Ref) -> None:
        if ref.kind not in self.workloads.ready or await self.writer.close_run(ref):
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
            subject.doomed, epoch = frozenset(owned.doomed), self.fleet.epoch
            orders = self._orders(subject) | {member: order for member, order in owned.orders.items() if order}
            await self.writer.write(subject, orders, views)
            self._memos[ref].epoch = epoch
        if self.fleet.recorded(ref, views):
            self.queue.add(ref)

    def _subject(self, ref: Ref, workload: Obj, binding: Binding | None, view: Callable[[str], View]) -> Subject | None:
        """The workload under the terms of its policy and its users, or None if it has neither, nor a binding."""
        reserved = self._why_reserved(workload)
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
        subject.holders, subject.left_running = self.fleet.holders.get(ref, ()), self.writer.left_running(ref)

        claims.attach(binding, workload, self.settings.server)
        claims.follow_policy(subject, policy, self.catalog.overrides, self.catalog.priority)
        claims.follow_users(binding, users, preserve=PRESERVE in wishes, overwrite=OVERWRITE in wishes)
        if subject.held:
            self.catalog.awaiting.add(ref)
        if stays := reserved or self.local.reason(workload):
            claims.keep_on_hub(subject, stays)
        return subject

    def _orders(self, subject: Subject) -> dict[str, Order | None]:
        """Bring the binding up to date in memory, and say what each member must do to match it."""
        memo, pace = self._memos[subject.ref], partial(self.fleet.pace, subject.ref)
        advance(Scheduling(subject, self.scheduler, self.fleet.clusters, memo.epoch != self.fleet.epoch, pace))
        orders = Delivery(subject, self.settings.identity, partial(self._prerequisites.awaited, subject)).orders()
        reporting.summarise(subject)
        return orders

    def _forget(self, ref: Ref, removals: Orders, view: Callable[[str], View]) -> None:
        self._memos.pop(ref, None)
        self.writer.forget(ref)
        self.scheduler.forget(ref)
        self.catalog.awaiting.discard(ref)
        unmatched = {member: abandoned(view(member)) for member in self.fleet.holders.get(ref, ())}
        self.fleet.dispatch(ref, unmatched | dict(removals))
        if not unmatched and not self.bindings.of(ref):
            self.fleet.forget(ref)

    def _why_reserved(self, obj: Obj) -> str:
        return why_reserved(obj, self.fleet.credentials, self.settings.namespace)

    def _stays(self, name: str) -> bool:
        member = self.fleet.members.get(name)
        return member is not None and not member.vacated
