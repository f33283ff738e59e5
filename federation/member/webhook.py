"""Serving the validating webhook over TLS, and telling the API server where it is."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

from aiohttp import web

from federation.api.errors import FederationError
from federation.api.marks import DOMAIN
from federation.api.objects import Obj, dig
from federation.api.resources import NAMESPACE, SECRET, Resource
from federation.kube.client import Client
from federation.kube.informer import Informer, trimmed
from federation.kube.queue import WorkQueue
from federation.kube.service import listening
from federation.member import certificate
from federation.member.admission import Admission
from federation.spark.apis import OPERATOR, WEBHOOK_CONFIGURATION, WEBHOOK_SECRET

LOOPBACK = "127.0.0.1"

_PATH = "/validate"
_LARGEST_REVIEW = 8 << 20
"""An object of etcd's largest size, twice, with room to spare."""
_RECHECK_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Route:
    """How the API server reaches the webhook: by a Service in the operator's namespace, a URL, or else loopback."""

    listen: tuple[str, int] | None = None
    service: str = ""
    url: str = ""


class Webhook:
    """Every replica serves it, with the certificate of one shared Secret. The leader registers it."""

    def __init__(self, client: Client, namespace: str, route: Route, resources: Sequence[Resource]) -> None:
        self._client, self._namespace, self._route, self._resources = client, namespace, route, resources
        self._host = f"{route.service}.{namespace}.svc" if route.service else urlsplit(route.url).hostname or LOOPBACK
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._trusted = ""
        self._port = 0
        self._on_renewal: Callable[[], object] = lambda: None

    @asynccontextmanager
    async def serving(self, admission: Admission) -> AsyncIterator[None]:
        await self._load_certificate()
        app = web.Application(client_max_size=_LARGEST_REVIEW)
        app.add_routes([web.post(_PATH, admission.handle)])
        *preferred, last = await self._addresses()
        async with AsyncExitStack() as stack:
            for address in preferred:
                with suppress(FederationError):
                    self._port = await stack.enter_async_context(listening(app, *address, ssl_context=self._tls))
            self._port = self._port or await stack.enter_async_context(listening(app, *last, ssl_context=self._tls))
            yield

    async def keep_certificate(self) -> None:
        queue = _queue("webhook-certificate", self._load_certificate)
        await _follow(self._client, SECRET, self._namespace, WEBHOOK_SECRET, queue)

    async def keep_registered(self, client: Client) -> None:
        queue = _queue("webhook-registration", lambda: self._register(client))
        self._on_renewal = lambda: queue.add(None)
        await _follow(client, WEBHOOK_CONFIGURATION, "", OPERATOR, queue)

    async def _addresses(self) -> list[tuple[str, int]]:
        """Where to listen, in order of preference. On loopback, a restart takes the port that is registered."""
        if self._route.listen:
            return [self._route.listen]
        hooks = dig(await self._client.find(WEBHOOK_CONFIGURATION, "", OPERATOR), "webhooks", default=())
        ports = [urlsplit(dig(hook, "clientConfig", "url", default="")).port for hook in hooks]
        return [(LOOPBACK, port) for port in (*filter(None, ports), 0)]

    async def _load_certificate(self) -> None:
        """Of replicas that write the Secret at once, one wins, and the others read what it wrote."""
        secret = await self._client.find(SECRET, self._namespace, WEBHOOK_SECRET)
        data = certificate.renewed(stored := dig(secret, "data", default={}), self._host, datetime.now(UTC))
        if data != stored:
            try:
                await self._store(secret, data)
            except FederationError:
                winner = await self._client.find(SECRET, self._namespace, WEBHOOK_SECRET)
                if winner == secret:
                    raise
                return await self._load_certificate()
        certificate.load(self._tls, data)
        self._trusted = data["ca.crt"]
        self._on_renewal()
        return None

    async def _store(self, secret: Obj | None, data: dict[str, str]) -> None:
        if secret:
            await self._client.replace(SECRET, secret | {"data": data})
            return
        with suppress(FederationError):  # It exists, or creating the Secret will say what is wrong.
            await self._client.create(NAMESPACE, {"metadata": {"name": self._namespace}})
        metadata = {"namespace": self._namespace, "name": WEBHOOK_SECRET}
        await self._client.create(SECRET, {"metadata": metadata, "type": "kubernetes.io/tls", "data": data})

    async def _register(self, client: Client) -> None:
        old, hook = await client.find(WEBHOOK_CONFIGURATION, "", OPERATOR), self._hook()
        if not old:
            await client.create(WEBHOOK_CONFIGURATION, {"metadata": {"name": OPERATOR}, "webhooks": [hook]})
            return
        # What is not ours stays, such as a namespace selector that an administrator added.
        present: Obj = next((each for each in old.get("webhooks") or () if each["name"] == hook["name"]), {})
        if present | hook != present:
            await client.replace(WEBHOOK_CONFIGURATION, old | {"webhooks": [present | hook]})

    def _hook(self) -> Obj:
        route = self._route
        service = {"namespace": self._namespace, "name": route.service, "path": _PATH, "port": 443}
        url = (route.url.rstrip("/") or f"https://{LOOPBACK}:{self._port}") + _PATH
        return {
            "name": f"spark.{DOMAIN}",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"caBundle": self._trusted} | ({"service": service} if route.service else {"url": url}),
            # Submission checks everything again, so an operator that is down or removed need block nobody.
            "failurePolicy": "Ignore",
            "matchConditions": [{"name": "spec", "expression": "oldObject == null || object.spec != oldObject.spec"}],
            "rules": [
                {
                    "apiGroups": [resource.kind.group],
                    "apiVersions": [resource.api_version.rpartition("/")[2]],
                    "operations": ["CREATE", "UPDATE"],
                    "resources": [resource.plural],
                    "scope": "Namespaced",
                }
                for resource in self._resources
            ],
            "sideEffects": "None",
            "timeoutSeconds": 5,
        }


def _queue(name: str, work: Callable[[], Awaitable[None]]) -> WorkQueue[None]:
    async def reconcile(_: None) -> None:
        await work()
        queue.add_after(None, _RECHECK_SECONDS)

    queue: WorkQueue[None] = WorkQueue(name, reconcile, workers=1)
    return queue


async def _follow(client: Client, resource: Resource, namespace: str, name: str, queue: WorkQueue[None]) -> None:
    """Run the queue's work now, and whenever one object changes."""

    def wake(*_: object) -> None:
        queue.add(None)

    selector = f"metadata.name={name}"
    informer = Informer(client, resource, trimmed, wake, on_sync=wake, namespace=namespace, fieldSelector=selector)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(informer.run())
        await queue.run()
