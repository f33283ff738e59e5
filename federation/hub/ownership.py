"""Which of the bindings that name a workload is its own, and what becomes of the others."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from federation.api import marks
from federation.api.binding import FULLY_APPLIED, Binding, binding_names
from federation.api.model import Metadata, set_condition
from federation.api.objects import Obj, Ref, is_terminating
from federation.api.resources import NAMESPACE
from federation.hub.bindings import Bindings, Stored
from federation.hub.fleet.roster import Fleet
from federation.hub.steps.claims import attach, is_idle
from federation.hub.steps.orders import Order
from federation.hub.steps.subject import View
from federation.hub.steps.teardown import tear_down
from federation.hub.workloads import Workloads
from federation.kube.client import Client
from federation.kube.errors import Conflict, NotFound


class Unsettled(Conflict):
    """The caches disagree with each other, or with a write that was just made."""

    def __init__(self) -> None:
        super().__init__(409, "the hub's caches are catching up")


@dataclass
class Ownership:
    binding: Binding | None = None
    doomed: set[str] = field(default_factory=set)
    orders: dict[str, Order | None] = field(default_factory=dict)
    """The removal of the doomed copies."""


class Owners:
    """Copies are deleted only under a terminating binding whose workload the API server says is gone."""

    def __init__(self, hub: Client, server: str, workloads: Workloads, bindings: Bindings, fleet: Fleet) -> None:
        self._hub, self._server, self._workloads, self._bindings, self._fleet = hub, server, workloads, bindings, fleet

    async def sort_out(self, ref: Ref, workload: Obj | None, view: Callable[[str], View]) -> Ownership:
        found, uid = Ownership(), workload["metadata"]["uid"] if workload else None
        bindings = [(stored, stored.open()) for stored in self._bindings.of(ref)]
        for stored, binding in sorted(bindings, key=lambda pair: _precedence(pair[1], uid)):
            terminating, own = binding.metadata.deletion_timestamp, binding.spec.resource.uid == uid
            restored = binding.metadata.annotations.get(marks.SERVER) != self._server
            heir = None if found.binding else workload
            if terminating and (own or restored):
                twinned = any(_is_twin(other, binding) for _, other in bindings)
                found.binding = await self._survive(binding, None if twinned else heir, own) or found.binding
            elif terminating:
                await self._tear_down(stored, binding, uid, view, found)
            elif own or restored or not binding.metadata.owner_references:
                found.binding = binding if heir else found.binding
                if own and heir and not binding.metadata.owner_references:
                    await self._confirm_current(heir)  # It may be on its way out under --cascade=orphan.
                if workload is None:
                    await self._say(binding, "Orphaned", _ORPHANED)
            elif self._workloads.serves(ref.kind):
                if not await self._lives(binding):
                    await self._bindings.delete(binding)
                raise Unsettled
        kept = found.binding
        if kept and uid and kept.name == _stand_in(ref, uid) and not kept.metadata.deletion_timestamp:
            await self._bindings.delete(kept)  # It survives in its turn, under the name that is free again.
            raise Unsettled
        return found

    async def _confirm_current(self, workload: Obj) -> None:
        live = await self._workloads.fetch(Ref.of(workload))
        if live is None or is_terminating(live) != is_terminating(workload):
            raise Unsettled

    async def _lives(self, binding: Binding) -> bool:
        resource = binding.spec.resource
        live = self._workloads.serves(resource.ref.kind) and await self._workloads.fetch(resource.ref)
        return bool(live and live["metadata"]["uid"] == resource.uid and not is_doomed(live))

    async def _survive(self, binding: Binding, workload: Obj | None, own: bool) -> Binding | None:
        """A binding was deleted by hand, or by a garbage collector that misses its old owner. It is made again.

        The record must never be absent, so a stand-in under another name holds it while its own name is freed.
        """
        if own and not await self._lives(binding):
            raise Unsettled
        namespace = binding.metadata.namespace
        if workload and namespace and is_terminating(await self._hub.get(NAMESPACE, "", namespace)):
            return binding  # The workload's turn will come.
        if workload and not is_idle(binding):
            ref, uid = Ref.of(workload), workload["metadata"]["uid"]
            old, successor, stand_in = binding.metadata, binding.model_copy(deep=True), _stand_in(ref, uid)
            successor.metadata = Metadata(
                name=self._bindings.free_name(ref, uid) if old.name == stand_in else stand_in,
                namespace=old.namespace,
                labels=old.labels,
                annotations=old.annotations,
                finalizers=[marks.COPIES_FINALIZER],
            )
            attach(successor, workload, self._server)
            await self._bindings.save(successor)
        await self._release(binding)
        raise Unsettled

    async def _tear_down(
        self, stored: Stored, binding: Binding, spared: str | None, view: Callable[[str], View], found: Ownership
    ) -> None:
        if marks.COPIES_FINALIZER not in binding.metadata.finalizers:
            return
        teardown = tear_down(binding, {*stored.members, *self._fleet.holders.get(stored.ref, ())}, view, spared)
        found.doomed |= teardown.uids
        found.orders |= teardown.orders
        if teardown.complete:
            await self._release(binding)
        elif teardown.delays:
            await self._say(binding, "Deleting", f"{'; '.join(sorted(teardown.delays))[:1500]}. {_WAY_OUT}")

    async def _release(self, binding: Binding) -> None:
        metadata = binding.metadata
        metadata.finalizers = [each for each in metadata.finalizers if each != marks.COPIES_FINALIZER]
        with suppress(NotFound):
            await self._bindings.save(binding)

    async def _say(self, binding: Binding, reason: str, message: str) -> None:
        before = list(binding.status.conditions)
        set_condition(binding.status.conditions, FULLY_APPLIED, False, reason, message, time.time())
        if binding.status.conditions != before:
            binding.status.summary = reason
            await self._bindings.save(binding)


def _precedence(binding: Binding, uid: str | None) -> tuple[bool, bool]:
    return binding.spec.resource.uid != uid, binding.metadata.deletion_timestamp is not None


def _is_twin(other: Binding, binding: Binding) -> bool:
    """Whether another binding holds the same record."""
    held = marks.COPIES_FINALIZER in other.metadata.finalizers
    return held and other is not binding and other.spec.resource.uid == binding.spec.resource.uid


def _stand_in(ref: Ref, uid: str) -> str:
    return binding_names(ref, f"stand-in for {uid}")[1]


def is_doomed(workload: Obj) -> bool:
    """Whether a workload is being deleted together with what it owns, unlike under --cascade=orphan."""
    return is_terminating(workload) and "orphan" not in workload["metadata"].get("finalizers", ())


_ORPHANED = "the workload is not on the hub, and its copies are left as they are. Create it again to take them up"
_WAY_OUT = f"To leave the copies behind, remove this binding's finalizer {marks.COPIES_FINALIZER}"
