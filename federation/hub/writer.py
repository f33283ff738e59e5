"""Writing what a reconcile has worked out: to the binding, to the members and to the workload, each in its turn."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref, digest, encoded
from federation.hub.bindings import Bindings
from federation.hub.fleet.roster import Fleet
from federation.hub.steps import claims, reporting, saving
from federation.hub.steps.delivery import lets_go
from federation.hub.steps.orders import Orders
from federation.hub.steps.subject import Subject, View
from federation.hub.workloads import Workloads
from federation.kube.errors import Conflict, NotFound
from federation.kube.events import Recorder
from federation.kube.queue import Lane, WorkQueue

BINDING_LAG = 1.0
"""News that only informs waits this long for more, before it is written to the binding."""
BUSY_BINDING_LAG = 8.0
"""It gives way to other workloads for this long at most."""
STATUS_LAG = 0.25
"""A workload's status waits this long for its other members, if only some have news."""


@dataclass(slots=True)
class _Progress:
    running: bool = False
    unsaved_since: float | None = None
    unreported_since: float | None = None
    reported: tuple[str, str] = "", ""
    """A digest of the status that was last sent, and the workload's version afterwards."""
    closing: tuple[bytes, Orders] | None = None
    """A finished run's binding, and the release of its copies, where nothing else is left to write."""


class Writer:
    def __init__(
        self, workloads: Workloads, bindings: Bindings, fleet: Fleet, events: Recorder, queue: WorkQueue[Ref]
    ) -> None:
        self._workloads, self._bindings, self._fleet = workloads, bindings, fleet
        self._events, self._queue = events, queue
        self._progress: defaultdict[Ref, _Progress] = defaultdict(_Progress)

    async def write(self, subject: Subject, orders: Orders, views: Mapping[str, View]) -> None:
        """First a decision, then the members' orders, then the status, and last the news that only informs."""
        ref, binding, progress = subject.ref, subject.binding, self._progress[subject.ref]
        progress.running = not subject.finished
        stored, current = self._bindings.as_stored(binding), binding.dump()
        unsaved, expired = current != stored, reporting.has_expired(subject)
        if unsaved and saving.comes_first(subject, current, stored, views.values()):
            await self._save(subject, current, stored)
            unsaved = False
        # An outcome is stored before its copy is let go.
        self._fleet.dispatch(ref, {m: o for m, o in orders.items() if not (unsaved and lets_go(o, views[m]))})
        failure = await self._report(subject, progress)
        if unsaved and (saving.is_fleeting(views.values()) or self._is_news_due(subject, progress)):
            await self._save(subject, current, stored)
            self._fleet.dispatch(ref, orders)
            unsaved = False
        if failure:
            raise failure
        if not unsaved:
            progress.unsaved_since = None
            if expired and progress.unreported_since is None:
                await self._workloads.delete(subject.workload)
            elif claims.is_idle(binding):
                await self._bindings.delete(binding)
        elif subject.finished and not (expired or subject.again or any(reporting.news(stored, binding))):
            progress.closing = encoded(current), orders
        if subject.again is not None:
            self._queue.add_after(ref, subject.again)

    async def close_run(self, ref: Ref) -> bool:
        """Store an end that gave way to other workloads. Returns False if there is none, or it takes a reconcile."""
        progress = self._progress.get(ref)
        if not (progress and progress.closing):
            return False
        (binding, orders), progress.closing = progress.closing, None
        if unchanged := self._queue.is_spare_turn(ref):
            await self._bindings.put(ref, orjson.loads(binding))
            self._fleet.dispatch(ref, orders)
            progress.unsaved_since = None
        return unchanged

    def left_running(self, ref: Ref) -> bool:
        return ref in self._progress and self._progress[ref].running

    def forget(self, ref: Ref) -> None:
        self._progress.pop(ref, None)

    def _is_news_due(self, subject: Subject, progress: _Progress) -> bool:
        since = progress.unsaved_since = progress.unsaved_since or subject.now
        if not self._queue.busy:
            return subject.finished or subject.due(since + BINDING_LAG)
        if (patience := since + BUSY_BINDING_LAG - subject.now) > 0:
            self._queue.add(subject.ref, Lane.SPARE)
            self._queue.add_after(subject.ref, patience)
        return patience <= 0

    async def _save(self, subject: Subject, current: Obj, stored: Obj) -> None:
        await self._bindings.save(subject.binding, current)
        for reason, message, warning in reporting.news(stored, subject.binding):
            self._events.record(subject.workload, reason, message, warning=warning)

    async def _report(self, subject: Subject, progress: _Progress) -> FederationError | None:
        """Write the workload's status. A failure is returned, since it must not keep an outcome from its binding."""
        workload, since, progress.unreported_since = subject.workload, progress.unreported_since, None
        try:
            status = reporting.workload_status(subject)
            if status is None or status == (workload.get("status") or {}):
                return None
            # The API server may store a status in another form than it was sent in.
            sent = digest(status)
            if progress.reported == (sent, workload["metadata"]["resourceVersion"]):
                return None
            if not (reporting.in_step(subject) or subject.due((since or subject.now) + STATUS_LAG)):
                progress.unreported_since = since or subject.now
                return None
            reply = await self._workloads.write_status(workload, status)
            progress.reported = sent, reply["metadata"]["resourceVersion"]
        except FederationError as error:
            if not isinstance(error, Conflict | NotFound) and progress.reported[0] != str(error):
                progress.reported = str(error), ""
                self._events.record(workload, "AggregateStatusFailed", str(error), warning=True)
            return error
        return None
