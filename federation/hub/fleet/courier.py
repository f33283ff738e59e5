"""Carrying orders to one member. Each member has its own queue, so a slow one delays no other."""

import asyncio
import time
from collections.abc import Callable
from enum import Enum, auto

from federation.api import marks
from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref, annotations_of, dig, labels_of
from federation.api.resources import POD, Resource
from federation.hub.fleet.inventory import Inventory
from federation.hub.fleet.link import SETTLED_AFTER, Link
from federation.hub.fleet.namespaces import Namespaces
from federation.hub.steps.copies import fingerprint
from federation.hub.steps.orders import ConfirmGone, Create, Delete, Order, Update
from federation.kube.client import Propagation
from federation.kube.errors import ApiError, Conflict, NotFound, Unreachable
from federation.kube.informer import Informer, trimmed
from federation.kube.queue import LONGEST_RETRY, WorkQueue

_ASK_AGAIN = 0.25


class _Outcome(Enum):
    NOT_YET = auto()
    NEWS = auto()
    NO_NEWS = auto()


class Courier:
    """Keeps one order for each workload: a newer one replaces it, and one that fails is retried until then."""

    def __init__(self, link: Link, inventory: Inventory, namespaces: Namespaces, wake: Callable[[Ref], None]) -> None:
        self._link, self._client, self._inventory = link, link.client, inventory
        self._namespaces, self._wake = namespaces, wake
        self.queue: WorkQueue[Ref] = WorkQueue(f"member/{link.client.name}", self._carry, workers=8)
        self._waiting: dict[Ref, Order] = {}
        self._under_way: dict[Ref, Order] = {}
        self._done: dict[Ref, Order] = {}
        """Orders whose effect the cache may not show yet, and which would therefore be given again."""

    def busy(self, ref: Ref) -> bool:
        orders = self._waiting.get(ref), self._under_way.get(ref)
        return any(order and not isinstance(order, ConfirmGone) for order in orders)

    def order(self, ref: Ref, order: Order | None) -> None:
        if order is not None and order in (self._waiting.get(ref), self._done.get(ref)):
            return
        self._done.pop(ref, None)
        if order is None:
            if self._waiting.pop(ref, None) and ref not in self._under_way:
                self._wake(ref)  # It is no longer busy.
            return
        self._waiting[ref], trace = order, self._inventory.trace(ref)
        if isinstance(order, Create):
            trace.cleared, trace.succeeded = False, frozenset()
        if time.monotonic() - trace.repaired_at > 2 * LONGEST_RETRY:
            trace.repairs = 0
        if isinstance(order, Update) and order.repair and trace.repairs:
            self.queue.add_after(ref, min(0.1 * 2 ** min(trace.repairs, 16), LONGEST_RETRY))
        else:
            self.queue.add(ref)

    async def _carry(self, ref: Ref) -> None:
        informer, trace = self._inventory.informers.get(ref.kind), self._inventory.traces.get(ref)
        if informer and trace and trace.unmarked and trace.vanished:
            await self._look(informer, ref, annotations_of(trace.vanished).get(marks.TEMPLATE_UID))
            trace.unmarked = False
            self._wake(ref)
        if (order := self._waiting.get(ref)) is None:
            return
        if not self._link.answering:  # It would be stale by the time that the member is back.
            del self._waiting[ref]
            return
        self._under_way[ref], trace = order, self._inventory.trace(ref)
        try:
            outcome = await self._execute(informer, ref, order)
        except FederationError as error:
            if isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.code >= 500):
                self._doubt(ref, order)
            # An API server quotes the values that it refuses.
            secret = isinstance(error, ApiError) and error.code in (400, 422) and ref.kind.name == "Secret"
            cause = f"{self._client.name} refuses the Secret as invalid" if secret else str(error)
            if cause != trace.error or self._waiting.get(ref) is not order:
                trace.error = cause
                self._wake(ref)
            if secret:
                raise FederationError(cause) from None
            raise
        finally:
            del self._under_way[ref]
        if outcome is _Outcome.NOT_YET:
            self.queue.add_after(ref, _ASK_AGAIN)
            return
        trace.error = ""
        if self._waiting.get(ref) is order:
            del self._waiting[ref]
            if outcome is _Outcome.NO_NEWS:
                return
            if isinstance(order, Update | Delete):
                self._done[ref] = order
        self._wake(ref)

    def _doubt(self, ref: Ref, order: Order) -> None:
        """Only a creation can do harm by arriving late. It holds up its own workload, and no other."""
        if isinstance(order, Create):
            self._inventory.trace(ref).doubted_until = time.monotonic() + SETTLED_AFTER
            asyncio.get_running_loop().call_later(SETTLED_AFTER + _ASK_AGAIN, self._wake, ref)

    async def _execute(self, informer: Informer[Obj] | None, ref: Ref, order: Order) -> _Outcome:
        trace = self._inventory.trace(ref)
        if isinstance(order, ConfirmGone):
            trace.cleared = self._link.settled and not trace.doubtful and await self._is_gone(informer, ref, order)
            return _Outcome.NEWS if trace.cleared else _Outcome.NOT_YET
        trace.cleared &= not isinstance(order, Create)  # A confirmation may have ended since it was ordered.
        if informer is None:
            raise FederationError(f"{self._client.name} does not serve {order.copy['apiVersion']} {ref.kind.name}")
        try:
            if isinstance(order, Delete):
                propagation: Propagation = "Foreground" if order.pods_first else "Background"
                reply = await self._client.delete(
                    informer.resource, order.copy, unchanged=True, propagation=propagation
                )
            elif isinstance(order, Update) and order.last:
                _, superseded = await informer.write(ref.key, self._write(informer.resource, order))
                return _Outcome.NEWS if superseded else _Outcome.NO_NEWS
            else:
                reply = await self._write(informer.resource, order)
                trace.written, trace.foreign = fingerprint(reply), None
        except (Conflict, NotFound) as error:
            if isinstance(order, Create) and isinstance(error, NotFound):
                raise
            await self._look(informer, ref, annotations_of(order.copy).get(marks.TEMPLATE_UID))
            if isinstance(order, Create) and self._inventory.copy(ref) is None:
                raise
            return _Outcome.NEWS
        if isinstance(order, Update) and order.repair:
            trace.repairs, trace.repaired_at = trace.repairs + 1, time.monotonic()
        if reply:
            informer.store(reply)
        return _Outcome.NEWS

    async def _write(self, resource: Resource, order: Create | Update) -> Obj:
        # A field that the member's CRD lacks must not be dropped unseen. Kubernetes' own kinds differ between
        # versions by fields that the hub's API server filled in, which an older member can do without.
        group = resource.kind.group
        query = {"fieldValidation": "Strict"} if "." in group and not group.endswith(".k8s.io") else {}
        if isinstance(order, Update):
            return await self._client.replace(resource, order.copy, **query)

        async def create() -> Obj:
            await self._namespaces.welcome(order.copy)
            return await self._client.create(resource, order.copy, **query)

        try:
            return await create()
        except NotFound:
            if not resource.namespaced:
                raise
        await self._namespaces.ensure(order.copy["metadata"]["namespace"])
        return await create()

    async def _look(self, informer: Informer[Obj], ref: Ref, uid: str | None) -> Obj | None:
        """Ask the member what it has of this name. A copy that has lost the hub's label gets it back."""
        found = await self._client.find(informer.resource, *ref.key)
        if found and uid and marks.HUB not in labels_of(found):
            annotations, metadata = annotations_of(found), found["metadata"]
            if marks.CONTENT in annotations and annotations.get(marks.TEMPLATE_UID) == uid:
                label = {"resourceVersion": metadata["resourceVersion"], "labels": {marks.HUB: self._inventory.hub}}
                found = await self._client.patch(informer.resource, *ref.key, {"metadata": label})
        ours = found is not None and self._inventory.is_ours(found)
        trace, foreign = self._inventory.trace(ref), None if ours else found and trimmed(found)
        if trace.foreign != foreign:
            trace.foreign = foreign
            self._wake(ref)
        return informer.store(found) if found and ours else found

    async def _is_gone(self, informer: Informer[Obj] | None, ref: Ref, order: ConfirmGone) -> bool:
        cached = self._inventory.copy(ref)
        if informer and (found := await self._look(informer, ref, order.uid)):
            # Another's object has the name, and the pods of that name are that object's.
            another = cached is not None and annotations_of(found).get(marks.TEMPLATE_UID) != order.uid
            return another or not self._inventory.is_ours(found)
        if order.pod_selector is None:
            return True
        pods = await self._client.list(POD, ref.namespace, labelSelector=order.pod_selector)
        # A pod that has ended and has an owner is about to be collected, and must not pass for the successor's.
        return all(
            dig(pod, "status", "phase") in ("Succeeded", "Failed") and not pod["metadata"].get("ownerReferences")
            for pod in pods
        )
