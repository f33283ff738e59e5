"""The operator of one cluster. Every replica answers probes; the leader runs the applications."""

import asyncio
from dataclasses import dataclass

import structlog

from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.objects import Obj
from federation.kube.access import Credentials
from federation.kube.client import Client
from federation.kube.crds import install_crds
from federation.kube.events import Recorder
from federation.kube.leader import Leader
from federation.kube.service import probes
from federation.member.applications import Applications
from federation.member.schedules import Schedules
from federation.spark.apis import OPERATOR, Api
from federation.spark.crds import spark_crds
from federation.spark.lifecycle import Options

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Operator:
    credentials: Credentials
    apis: tuple[Api, ...]
    options: Options
    namespace: str = SYSTEM_NAMESPACE
    """Where it keeps its Lease."""
    install_crds: bool = False

    async def run(self, listen: tuple[str, int]) -> None:
        ready = asyncio.Event()
        async with (
            probes(*listen, ready.is_set),
            Client(self.credentials, connections=2) as for_lease,
            Client(self.credentials, connections=4) as for_anyone,
            Client(self.credentials) as for_leader,
        ):
            await for_anyone.request("GET", "/version")
            if self.install_crds:
                log.info("CRDs", **await install_crds(for_anyone, self._crds()))
            leader = Leader(for_lease, self.namespace, OPERATOR)
            for_leader.fence = leader.fence
            ready.set()
            await leader.lead(lambda: self._lead(for_leader))

    def _crds(self) -> list[Obj]:
        groups = {api.group for api in self.apis}
        return [crd for crd in spark_crds() if crd["spec"]["group"] in groups]

    async def _lead(self, client: Client) -> None:
        """Each term starts from fresh caches, since another leader may have acted in between."""
        events = Recorder(client, OPERATOR)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(events.run())
            for api in self.apis:
                tasks.create_task(Applications(client, api.lifecycle(self.options), events).run())
                if api.schedules:
                    tasks.create_task(Schedules(client, events).run())
