"""Running the Spark operator in a member whose Cluster asks for that, and knowing whether it is ready."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from federation.api.cluster import OPERATOR_READY, Cluster
from federation.api.errors import FederationError
from federation.api.model import Condition, find_condition, set_condition
from federation.api.objects import Kind, Obj, dig, labels_of
from federation.api.operator import OperatorPods
from federation.api.resources import CLUSTER_ROLE, CRD, DEPLOYMENT, LEASE, NAMESPACE, ROLE_BINDING, SERVICE_ACCOUNT
from federation.hub.fleet import operator_objects as objects
from federation.hub.fleet.operator_duties import Duty, Operator, duties
from federation.hub.fleet.operator_objects import DRIVER_ACCOUNT, DRIVER_PART, DRIVER_ROLE, HOME, OPERATOR_PART, PART
from federation.kube.client import Client
from federation.kube.crds import OURS, install_crds
from federation.kube.errors import Conflict
from federation.kube.informer import Informer
from federation.kube.leader import LEASE_SECONDS
from federation.kube.queue import WorkQueue
from federation.spark.apis import APIS, OPERATOR
from federation.spark.crds import spark_crds

STARTING = "Starting"
"""The reason of an OperatorReady that is false while the hub is at work on it."""
_REPAIR_SECONDS = 300
"""Only the Deployment and the CRDs are watched. The operator's rights are applied again this often."""
_API_OF = {api.group: name for name, api in APIS.items()}
_CRDS = {resource.crd_name for api in APIS.values() for resource in api.resources}


class ManagedOperator:
    """It watches nothing, and objects to nothing, in a member that brings its own."""

    def __init__(
        self, member: Client, pods: OperatorPods | None, cluster: Callable[[], Cluster], on_change: Callable[[], None]
    ) -> None:
        self._member, self._pods, self._cluster, self._on_change = member, pods, cluster, on_change
        self._operators = Informer(member, DEPLOYMENT, Operator.of, self.look)
        self._crds = Informer(member, CRD, _is_our_crd, self.look, metadata_only=True)
        lease, grants = f"metadata.name={OPERATOR}", f"{PART}={DRIVER_PART}"
        self._lease = Informer(member, LEASE, _held_at, self.look, namespace=HOME, fieldSelector=lease)
        self._grants = Informer(member, ROLE_BINDING, bool, metadata_only=True, labelSelector=grants)
        self.informers: list[Informer[Any]] = [self._operators, self._crds, self._lease, self._grants]
        for informer in self.informers:
            informer.on_sync = self.look
        self._queue: WorkQueue[None] = WorkQueue(f"operator/{member.name}", self._reconcile, workers=1)
        self._duties: dict[str, Duty] = {}
        self._seen: object = None
        self._error = ""
        self._to_remove = find_condition(cluster().status.conditions, OPERATOR_READY) is not None
        self._asked = asyncio.Event()

    @property
    def wanted(self) -> bool:
        return self._cluster().spec.spark_operator == "Managed"

    @property
    def surveyed(self) -> bool:
        """Until then an objection is no reason to place a workload elsewhere."""
        return not self.wanted or bool(self._duties) or any(informer.error for informer in self.informers)

    def objection(self, group: str) -> str:
        """Why the member takes no application of an API group."""
        if not self.wanted or group not in _API_OF:
            return ""
        duty = self._duties.get(_API_OF[group])
        return "" if duty and duty.ready else "has no ready Spark operator"

    @property
    def report(self) -> tuple[bool, str] | None:
        """Whether every API has a ready operator, and in words. None where the hub has nothing to do with it."""
        if not self.wanted:
            return (False, self._error or "the managed operator is being removed") if self._to_remove else None
        said = defaultdict(list)
        for api, duty in self._duties.items():
            said[duty.message].append(api)
        errors = [self._error, *(informer.error for informer in self.informers if not self._duties)]
        lines = [*(f"{' and '.join(apis)}: {message}" for message, apis in said.items()), *filter(None, errors)]
        ready = bool(self._duties) and all(duty.ready for duty in self._duties.values())
        return ready, "; ".join(lines)[:2000] or "the member's operators are not known yet"

    def describe(self, conditions: list[Condition], now: float) -> None:
        if (report := self.report) is None:
            conditions[:] = [each for each in conditions if each.type != OPERATOR_READY]
        else:
            ready, message = report
            coming = not self._duties or any(duty.ours and not duty.ready for duty in self._duties.values())
            reason = "Ready" if ready else STARTING if coming else "NotReady"
            set_condition(conditions, OPERATOR_READY, ready, reason, message, now)

    async def welcome(self, copy: Obj) -> None:
        """Give a Spark application's namespace the driver's account. One that others made gets no rights."""
        namespace = copy["metadata"].get("namespace", "")
        if not self.wanted or Kind.of(copy).group not in _API_OF or self._grants.get(namespace, DRIVER_ROLE):
            return
        account = await self._member.find(SERVICE_ACCOUNT, namespace, DRIVER_ACCOUNT)
        if account is None:
            with suppress(Conflict):
                await self._member.create(SERVICE_ACCOUNT, objects.driver_account(namespace))
            account = await self._member.get(SERVICE_ACCOUNT, namespace, DRIVER_ACCOUNT)
        if objects.is_managed(account):
            self._grants.store(await self._member.apply(ROLE_BINDING, objects.driver_grant(account)))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            await self._asked.wait()
            for informer in self.informers:
                tasks.create_task(informer.run())

    def look(self, *_: object) -> None:
        """Call it every few seconds too: the Cluster may have changed, and a Lease lapses in silence."""
        if self.wanted:
            self._to_remove = True
            self._asked.set()
        operators = {"/".join(key): each for key, each in self._operators.items.items()}
        if all(informer.synced.is_set() for informer in self.informers):
            foreign = [name for (_, name), ours in self._crds.items.items() if not ours]
            held = any(time.monotonic() - at < 2 * LEASE_SECONDS for at in self._lease.items.values())
            self._duties = duties(operators, foreign, held, self._pods is not None)
        if (seen := (self.wanted, self._duties, operators, dict(self._crds.items))) != self._seen:
            self._seen = seen
            self._queue.add(None)
            self._on_change()

    async def _reconcile(self, _: None) -> None:
        if self._cluster().metadata.deletion_timestamp:  # Whoever removes the member removes its operator.
            return
        try:
            if self.wanted and self._duties:
                await self._install([api for api, duty in self._duties.items() if duty.ours])
                self._queue.add_after(None, _REPAIR_SECONDS)
            elif not self.wanted and self._to_remove:
                await objects.remove_part(self._member, OPERATOR_PART)
                self._to_remove = False
            self._error = ""
        except FederationError as error:
            self._error = f"cannot {'install' if self.wanted else 'remove'} the operator: {error}"
            raise
        finally:
            self._on_change()

    async def _install(self, apis: list[str]) -> None:
        member, running = self._member, self._operators.get(HOME, OPERATOR)
        await member.apply(CLUSTER_ROLE, objects.driver_role())
        if running and running.managed and not running.apis <= set(apis):
            # A rolling update would leave it at work beside the operator that has taken an API over.
            await objects.remove_part(member, OPERATOR_PART)
        if not (apis and self._pods):
            return
        await install_crds(member, (crd for crd in spark_crds() if _API_OF[crd["spec"]["group"]] in apis))
        if not await member.find(NAMESPACE, "", HOME):
            await member.create(NAMESPACE, {"metadata": {"name": HOME}})
        wanted = objects.operator_objects(self._pods, apis)
        for resource, _ in wanted:
            if (found := await member.find(resource, HOME, OPERATOR)) and not objects.is_managed(found):
                raise FederationError(f"the member has a {resource.kind_name} {OPERATOR} of its own; remove it")
        for resource, obj in wanted:
            await member.apply(resource, obj)


def _is_our_crd(crd: Obj) -> bool | None:
    return OURS in labels_of(crd) if crd["metadata"]["name"] in _CRDS else None


def _held_at(lease: Obj) -> float | None:
    """When the hub saw it renewed, since clocks need not agree."""
    return time.monotonic() if dig(lease, "spec", "holderIdentity") else None
