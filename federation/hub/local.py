"""What the hub's own cluster would run itself. Sending that to a member too would run it twice."""

import asyncio
from collections.abc import Callable

from federation.api import marks
from federation.api.objects import Kind, Obj, dig
from federation.api.resources import DEPLOYMENT, NODE
from federation.hub.operators import operated
from federation.hub.settings import HubKind
from federation.kube.client import Client
from federation.kube.informer import Informer

_BUILT_IN = {
    *(Kind("apps", name) for name in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    *(Kind("batch", name) for name in ("Job", "CronJob")),
    *(Kind("", name) for name in ("Pod", "ReplicationController")),
}


def why_local(workload: Obj, operators: dict[str, str]) -> str:
    """Why a workload stays on an ordinary hub. `operators` names its own, by the group or the kind that each runs."""
    kind = Kind.of(workload)
    if operator := operators.get(kind.group) or operators.get(str(kind)):
        return f"the hub's cluster runs it itself, through the operator {operator}"
    if kind not in _BUILT_IN or dig(workload, "spec", "managedBy") == marks.MANAGED_BY:
        return ""
    remedy = f"set spec.managedBy: {marks.MANAGED_BY}, or use" if kind.name == "Job" else "use"
    return f"the hub's cluster has nodes, and runs a {kind.name} itself; to propagate it, {remedy} a dedicated hub"


class Local:
    def __init__(self, hub: Client, kind: HubKind, on_change: Callable[[], None]) -> None:
        self._kind, self._on_change = kind, on_change
        self._nodes = Informer(hub, NODE, bool, self._changed, metadata_only=True)
        self._operators = Informer(hub, DEPLOYMENT, lambda obj: operated(obj) or None, self._changed)
        self._state: tuple[bool, dict[str, str]] = kind == "ordinary", {}
        self._ordinary = asyncio.Event()
        self.synced = asyncio.Event()

    def reason(self, workload: Obj) -> str:
        ordinary, operators = self._state
        return why_local(workload, operators) if ordinary else ""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if self._kind == "auto":
                tasks.create_task(self._nodes.run())
                await self._nodes.synced.wait()
            if not self._state[0]:
                self.synced.set()
                await self._ordinary.wait()
            tasks.create_task(self._operators.run())
            await self._operators.synced.wait()
            self.synced.set()

    def _changed(self, *_: object) -> None:
        operators = {group: "/".join(key) for key, groups in sorted(self._operators.items.items()) for group in groups}
        # A cluster whose nodes have all been scaled away will have more, so a hub that was ordinary stays so.
        state = self._state[0] or bool(self._nodes.items), operators
        if state != self._state:
            self._state = state
            self._ordinary.set()
            self._on_change()
