"""The operator of one cluster. Every replica answers probes and admission; the leader runs the applications."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from urllib.parse import urlsplit

import structlog

from federation.api.errors import FederationError
from federation.kube.access import Credentials
from federation.kube.client import Client
from federation.kube.crds import install_crds
from federation.kube.events import Recorder
from federation.kube.leader import Leader
from federation.kube.service import probes
from federation.member.admission import Admission
from federation.member.applications import Applications
from federation.member.schedules import Schedules
from federation.member.webhook import LOOPBACK, Route, Webhook
from federation.spark.apis import OPERATOR, Api
from federation.spark.crds import spark_crds
from federation.spark.lifecycle import Options

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Operator:
    credentials: Credentials
    apis: list[Api]
    options: Options
    namespace: str
    """Where it keeps its Lease and its certificate."""
    install_crds: bool
    route: Route | None
    """None serves no webhook."""
    enforce_quota: bool

    async def run(self, listen: tuple[str, int]) -> None:
        ready = asyncio.Event()
        async with (
            probes(*listen, ready.is_set),
            Client(self.credentials, connections=2) as for_lease,
            Client(self.credentials, connections=8) as for_any_replica,
            Client(self.credentials) as for_leader,
            AsyncExitStack() as stack,
            asyncio.TaskGroup() as tasks,
        ):
            await for_any_replica.request("GET", "/version")  # Bad credentials end the command here.
            if self.install_crds:
                groups = {api.group for api in self.apis}
                crds = [crd for crd in spark_crds() if crd["spec"]["group"] in groups]
                log.info("checked CRDs", **await install_crds(for_any_replica, crds))
            if webhook := await self._webhook(for_any_replica):
                lifecycles = [api.lifecycle(self.options) for api in self.apis]
                admission = Admission(for_any_replica, lifecycles, self.enforce_quota)
                await stack.enter_async_context(webhook.serving(admission))
                tasks.create_task(webhook.keep_certificate())
            leader = Leader(for_lease, self.namespace, OPERATOR)
            for_leader.fence = leader.fence
            ready.set()
            await leader.lead(lambda: self._lead(for_leader, webhook))

    async def _webhook(self, client: Client) -> Webhook | None:
        local = urlsplit((await self.credentials.access()).server).hostname in (LOOPBACK, "localhost")
        if self.route and (self.route.service or self.route.url or local):
            return Webhook(client, self.namespace, self.route, [each for api in self.apis for each in api.resources])
        if self.enforce_quota:
            raise FederationError("--enforce-quota needs the webhook; pass --webhook-service or --webhook-url")
        log.info("no webhook: applications are checked when they are submitted")
        return None

    async def _lead(self, client: Client, webhook: Webhook | None) -> None:
        """Each term starts from fresh caches, since another leader may have acted in between."""
        events = Recorder(client, OPERATOR)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(events.run())
            if webhook:
                tasks.create_task(webhook.keep_registered(client))
            for api in self.apis:
                tasks.create_task(Applications(client, api.lifecycle(self.options), events).run())
                if api.schedules:
                    tasks.create_task(Schedules(client, events).run())
