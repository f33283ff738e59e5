"""Removing the copies of a workload that was deleted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from federation.api import marks
from federation.api.binding import Binding
from federation.api.objects import annotations_of, is_terminating
from federation.hub.steps.copies import is_held
from federation.hub.steps.delivery import removal
from federation.hub.steps.orders import Order
from federation.hub.steps.subject import View


@dataclass
class Teardown:
    orders: dict[str, Order | None] = field(default_factory=dict)
    uids: set[str] = field(default_factory=set)
    """What the copies are marked with. After a restore, finished ones still have the UID from before it."""
    complete: bool = True
    delays: list[str] = field(default_factory=list)
    """Why it may take long."""


def tear_down(binding: Binding, members: Iterable[str], view: Callable[[str], View], spared: str | None) -> Teardown:
    """`spared` is the UID of the workload that now has the name, if there is one."""
    teardown = Teardown(uids={binding.spec.resource.uid})
    for member in members:
        seen = view(member)
        if seen.cluster is None:
            continue
        uid = annotations_of(seen.copy).get(marks.TEMPLATE_UID) if seen.copy else None
        copy = seen.copy if uid not in (None, spared) else None
        teardown.complete &= seen.known and seen.settled and not seen.busy and not copy
        if copy and uid:
            teardown.uids.add(uid)
        if seen.known and copy:
            preserve = binding.spec.preserve_resources_on_deletion
            teardown.orders[member] = removal(copy, binding, preserve=preserve)
            if seen.error or (is_terminating(copy) and not is_held(copy)):
                finalizers = ", ".join(copy["metadata"].get("finalizers", ())) or "its grace period"
                teardown.delays.append(f"{member}: {seen.error or f'the copy is held by {finalizers}'}")
        elif seen.trouble:
            teardown.delays.append(f"{member}: {seen.trouble}")
        elif seen.error and (seen.busy or not seen.settled):
            teardown.delays.append(f"{member}: a write that failed may yet arrive: {seen.error}")
    return teardown
