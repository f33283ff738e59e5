"""The hub's own Prometheus metrics. They are worked out when they are scraped."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from federation.api.quantity import parse_quantity
from federation.hub.bindings import Bindings
from federation.hub.fleet.roster import Fleet
from federation.placement.scheduler import Scheduler


async def publish(fleet: Fleet, bindings: Bindings, scheduler: Scheduler) -> None:
    """Until cancelled, so that only the leader reports."""
    REGISTRY.register(collector := _State(fleet, bindings, scheduler))
    try:
        await asyncio.Future()
    finally:
        REGISTRY.unregister(collector)


@dataclass(eq=False)
class _State(Collector):
    fleet: Fleet
    bindings: Bindings
    scheduler: Scheduler

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("federation_workloads_queued", "Workloads that wait for room.", self.scheduler.waiting)

        workloads = GaugeMetricFamily(
            "federation_workloads", "Workloads that have a binding.", labels=["kind", "state"]
        )
        for labels, count in Counter((str(stored.ref.kind), stored.state) for stored in self.bindings).items():
            workloads.add_metric(labels, count)
        yield workloads

        ready = GaugeMetricFamily("federation_member_ready", "1 for a member that takes workloads.", labels=["member"])
        amounts = GaugeMetricFamily(
            "federation_member_resources", "A member's resourceSummary.", labels=["member", "resource", "total"]
        )
        for name, member in self.fleet.members.items():
            ready.add_metric([name], not member.unusable)
            for total, quantities in member.cluster.status.resource_summary or ():
                for resource, quantity in quantities.items():
                    amounts.add_metric([name, resource, total], parse_quantity(quantity) / 1000)
        yield from (ready, amounts)
