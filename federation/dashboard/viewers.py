"""Who is looking, and what they may see. The hub's API server decides both, from the viewer's own token."""

import asyncio
import secrets
import ssl
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from federation.api.errors import FederationError
from federation.api.objects import dig, digest
from federation.api.resources import Resource
from federation.kube.access import Access, Fixed, tls_context
from federation.kube.client import Client
from federation.kube.errors import ApiError

TRUSTED_SECONDS = 60
"""How long an answer about a token is relied on, and so how long a revoked right can linger."""
_MOST_VIEWERS = 1024
_SIGN_INS_AT_ONCE = 8
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_CAN_I = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Viewer:
    """On loopback, whoever started the dashboard, who sees all that it has read."""

    name = ""

    def __init__(self, hub: Client) -> None:
        self._hub = hub

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        yield self._hub

    async def listable(self, resource: Resource, namespaces: Collection[str]) -> Collection[str]:
        """Those of the namespaces in which the viewer may list a resource. The empty one stands for none."""
        return namespaces


class TokenViewer(Viewer):
    def __init__(self, access: Access) -> None:
        self.since = time.monotonic()
        self._access = access
        self._rights: dict[tuple[Resource, str], bool] = {}
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        async with Client(Fixed(self._access), "the hub") as client:
            yield client

    async def sign_in(self) -> None:
        async with self.client() as client:
            review = await client.request("POST", _WHO_AM_I, {"kind": "SelfSubjectReview"})
        self.name = dig(review, "status", "userInfo", "username", default="")
        if self.name in ("", "system:anonymous"):
            raise ApiError(401, "Unauthorized")

    async def listable(self, resource: Resource, namespaces: Collection[str]) -> Collection[str]:
        await self._learn(resource, [""])
        if self._rights[resource, ""]:
            return namespaces
        await self._learn(resource, namespaces)
        return {namespace for namespace in namespaces if self._rights[resource, namespace]}

    async def _learn(self, resource: Resource, namespaces: Collection[str]) -> None:
        async def ask(client: Client, namespace: str) -> None:
            wish = {"verb": "list", "group": resource.kind.group, "resource": resource.plural, "namespace": namespace}
            review = await client.request("POST", _CAN_I, {"spec": {"resourceAttributes": wish}})
            self._rights[resource, namespace] = dig(review, "status", "allowed") is True

        async with self._asking:
            if unknown := [each for each in namespaces if (resource, each) not in self._rights]:
                async with self.client() as client:
                    await asyncio.gather(*(ask(client, namespace) for namespace in unknown))


class Tokens:
    """The viewers whose tokens the hub has lately accepted."""

    def __init__(self, hub: Client) -> None:
        self._hub = hub
        self._viewers: dict[str, TokenViewer] = {}
        self._turns = asyncio.Semaphore(_SIGN_INS_AT_ONCE)
        self._tls: tuple[ssl.SSLContext, ssl.SSLContext] | None = None

    async def check(self) -> None:
        """Behind `kubectl proxy` or the like, every token would get the rights of whoever runs the proxy."""
        with suppress(ApiError):
            await self.viewer(secrets.token_hex())
            raise FederationError(
                "the hub accepts a made-up token, so the dashboard could not tell viewers apart; "
                "connect to its API server directly, or listen on 127.0.0.1"
            )

    async def viewer(self, token: str) -> Viewer:
        """Raises ApiError 401 for a token that the hub refuses."""
        key = digest(token, 64)
        if (known := self._viewers.get(key)) and time.monotonic() - known.since < TRUSTED_SECONDS:
            return known
        self._viewers.pop(key, None)
        viewer = TokenViewer(await self._access(token))
        async with self._turns:
            await viewer.sign_in()
        self._viewers[key] = viewer
        if len(self._viewers) > _MOST_VIEWERS:
            del self._viewers[next(iter(self._viewers))]
        return viewer

    async def _access(self, token: str) -> Access:
        own = await self._hub.credentials.access()
        # The dashboard's own TLS context may hold a client certificate, which would outrank the token.
        if self._tls is None or self._tls[0] is not own.tls:
            self._tls = own.tls, tls_context(own.authority, verify=own.tls.verify_mode != ssl.CERT_NONE)
        return replace(own, tls=self._tls[1], authorization=f"Bearer {token}")
