"""FederatedResourceQuotas: `overall` goes to the scheduler, and `staticAssignments` to the members."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from federation.api.model import set_condition
from federation.api.objects import dig
from federation.api.quantity import add_amounts, format_quantity, parse_amounts
from federation.api.quota import ENFORCED, FederatedQuota, MemberQuota, QuotaStatus
from federation.api.resources import FEDERATED_QUOTA
from federation.hub.assignments import Assignments
from federation.kube.client import Client
from federation.kube.errors import NotFound
from federation.kube.informer import Informer, Key
from federation.kube.queue import WorkQueue
from federation.placement.observed import pod_limits, quota_name
from federation.placement.scheduler import Scheduler

STATUS_SECONDS = 2.0
"""Usage changes with every pod, so a quota's status is written at most this often."""

EnsureNamespace = Callable[[str, str], Awaitable[object]]


class Quotas:
    def __init__(
        self,
        hub: Client,
        scheduler: Scheduler,
        members: Callable[[], Mapping[str, Client]],
        identity: str,
        ensure_namespace: EnsureNamespace,
    ) -> None:
        """`members` gives those that can be reached, and `ensure_namespace(member, namespace)` creates one there."""
        self._hub, self._scheduler, self._members = hub, scheduler, members
        self._identity, self._ensure_namespace = identity, ensure_namespace
        self._quotas = Informer(hub, FEDERATED_QUOTA, FederatedQuota.parse, self._changed)
        self.synced = self._quotas.synced
        self._assignments: dict[str, Assignments] = {}
        self._members_changed = asyncio.Event()
        self._statuses: WorkQueue[Key] = WorkQueue("quota-status", self._report, workers=2)

    def members_changed(self) -> None:
        self._members_changed.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._quotas.run())
            await self.synced.wait()  # Before that, every quota in a member would look unwanted.
            tasks.create_task(self._statuses.run())
            tasks.create_task(self._follow_usage())
            await self._follow_members(tasks)

    def _changed(self, key: Key, old: FederatedQuota | None, new: FederatedQuota | None) -> None:
        if old and new and (old.spec, old.metadata.uid) == (new.spec, new.metadata.uid):
            return
        self._scheduler.set_cap(*key, pod_limits(new.spec.overall) if new else None)
        self._statuses.add(key)
        for assignments in self._assignments.values():
            assignments.queue.add(key)

    async def _follow_members(self, tasks: asyncio.TaskGroup) -> NoReturn:
        running: dict[str, asyncio.Task[None]] = {}
        while True:
            self._members_changed.clear()
            clients = self._members()
            for name in [name for name, each in self._assignments.items() if clients.get(name) is not each.client]:
                running.pop(name).cancel()
                del self._assignments[name]
            for name in clients.keys() - running.keys():
                ensure = partial(self._ensure_namespace, name)
                self._assignments[name] = Assignments(name, clients[name], self._identity, self._quotas, ensure)
                running[name] = tasks.create_task(self._assignments[name].run())
            await self._members_changed.wait()

    async def _follow_usage(self) -> NoReturn:
        while True:
            await asyncio.sleep(STATUS_SECONDS)
            for key, quota in list(self._quotas.items.items()):
                if self._status(key, quota) != quota.status:
                    self._statuses.add(key)

    async def _report(self, key: Key) -> None:
        quota = self._quotas.get(*key)
        if quota and (status := self._status(key, quota)) != quota.status:
            with suppress(NotFound):
                body = quota.dump() | {"status": status.dump()}
                self._quotas.store(await self._hub.replace(FEDERATED_QUOTA, body, "status"))

    def _status(self, key: Key, quota: FederatedQuota) -> QuotaStatus:
        spec, reported = quota.spec, {each.cluster_name: each for each in quota.status.aggregated_status}
        entries, problems = [], []
        for name in sorted(each.cluster_name for each in spec.static_assignments):
            assignments = self._assignments.get(name)
            if assignments is None or not assignments.owned.synced.is_set():
                entries += [reported[name]] if name in reported else []
                problems += [] if name in reported else [f"{name}: has not joined, or cannot be reached"]
                continue
            if found := assignments.owned.get(*key):
                hard, used = dig(found, "spec", "hard", default={}), dig(found, "status", "used", default={})
                entries.append(MemberQuota(cluster_name=name, hard=hard, used=used))
            if problem := assignments.problems.get(key, "" if found else "its ResourceQuota does not exist yet"):
                problems.append(f"{name}: {problem}")
        if over := spec.overassigned():
            problems = [f"staticAssignments are not applied: they add up to more {', '.join(over)} than overall"]
        assigned = {resource for each in spec.static_assignments for resource in each.hard}
        if uncounted := [name for name in spec.overall if not quota_name(name) and name not in assigned]:
            problems.append(f"the hub counts only pods and their resources: assign {', '.join(uncounted)} to members")

        counted, in_members = self._scheduler.usage(key[0]), add_amounts(parse_amounts(each.used) for each in entries)
        overall = {resource: most for resource, most in spec.overall.items() if resource not in uncounted}
        used = {r: counted.get(pods, 0) if (pods := quota_name(r)) else in_members.get(r, 0) for r in overall}
        conditions = list(quota.status.conditions)
        reason = "Incomplete" if problems else "Success"
        set_condition(conditions, ENFORCED, not problems, reason, "; ".join(problems[:8]), time.time())
        return QuotaStatus(
            overall=overall,
            overall_used={resource: format_quantity(resource, amount) for resource, amount in used.items()},
            aggregated_status=entries,
            conditions=conditions,
        )
