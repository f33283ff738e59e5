"""WorkloadRebalancers: each asks, once, that its workloads be placed afresh."""

import time

from federation.api.binding import ObjectReference, binding_resource
from federation.api.failover import RebalancedWorkload, Rebalancer, RebalancerStatus
from federation.api.objects import seconds_of, timestamp
from federation.api.resources import REBALANCER
from federation.hub.bindings import Bindings
from federation.kube.client import Client
from federation.kube.informer import Informer, Key
from federation.kube.queue import WorkQueue


class Rebalancers:
    def __init__(self, hub: Client, bindings: Bindings) -> None:
        self._hub, self._bindings = hub, bindings
        self.queue: WorkQueue[Key] = WorkQueue("rebalancers", self._reconcile, workers=1)
        self.informer = Informer(hub, REBALANCER, Rebalancer.parse, lambda key, *_: self.queue.add(key))

    async def _reconcile(self, key: Key) -> None:
        if (rebalancer := self.informer.get(*key)) is None:
            return
        spec, status, generation = rebalancer.spec, rebalancer.status, rebalancer.metadata.generation
        if status.observed_generation != generation:
            done = {each.workload.ref: each for each in status.observed_workloads if each.result == "Successful"}
            results = done | {each.ref: await self._trigger(each) for each in spec.workloads if each.ref not in done}
            status = RebalancerStatus(
                observed_workloads=[*results.values()],
                observed_generation=generation,
                finish_time=timestamp(time.time()),
            )
            self.informer.store(
                await self._hub.replace(REBALANCER, rebalancer.dump() | {"status": status.dump()}, "status")
            )
        elif spec.ttl_seconds_after_finished is not None and status.finish_time:
            if (left := seconds_of(status.finish_time) + spec.ttl_seconds_after_finished - time.time()) > 0:
                self.queue.add_after(key, left)
            else:
                await self._hub.delete(REBALANCER, rebalancer.dump(), unchanged=True)

    async def _trigger(self, workload: ObjectReference) -> RebalancedWorkload:
        bindings = (stored.open() for stored in self._bindings.of(workload.ref))
        if (binding := next((each for each in bindings if not each.metadata.deletion_timestamp), None)) is None:
            return RebalancedWorkload(workload=workload, result="Failed", reason="ReferencedBindingNotFound")
        if binding.status.run and binding.status.run.parts:
            return RebalancedWorkload(workload=workload, result="Failed", reason="RunAlreadyStarted")
        # Times are in whole seconds, and this one must be later than the last decision.
        last = binding.status.last_scheduled_time
        patch = {"spec": {"rescheduleTriggeredAt": timestamp(max(time.time(), seconds_of(last) + 1 if last else 0))}}
        await self._hub.patch(binding_resource(workload.namespace), workload.namespace, binding.name, patch)
        return RebalancedWorkload(workload=workload, result="Successful")
