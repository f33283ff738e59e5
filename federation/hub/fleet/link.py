"""The connection to one member, and whether the member answers on it."""

import asyncio
import time
from base64 import b64decode
from collections.abc import Callable

from federation.api.cluster import Cluster
from federation.api.errors import FederationError
from federation.api.objects import Obj, dig, timestamp
from federation.api.resources import NAMESPACE, SECRET
from federation.kube.access import Access, tls_context
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.kube.informer import Informer, trimmed

PROBE_SECONDS = 3.0
DOWN_AFTER = 10.0
"""A member that has not settled this long after a failed probe is down. Anything briefer moves nothing."""
SETTLED_AFTER = 3.0
"""A member that has answered for this long is taken to have received every write that was sent to it."""
_HURRIED = 0.5


def access_to(cluster: Cluster, secret: Obj | None) -> Access:
    spec = cluster.spec
    name = f"the Secret {spec.secret_ref.namespace}/{spec.secret_ref.name}"
    if not dig(secret, "data", "token"):
        raise FederationError(f"{name} has no token" if secret else f"{name} does not exist")
    try:
        token, authority = (b64decode(dig(secret, "data", key, default="")).decode() for key in ("token", "caBundle"))
        tls = tls_context(authority, verify=not spec.insecure_skip_tls_verification)
    except (ValueError, OSError):
        raise FederationError(f"{name} must hold a text token and a PEM caBundle") from None
    if len(token.split()) != 1:
        raise FederationError(f"the token in {name} must be one word")
    authorization, proxy = f"Bearer {token.strip()}", spec.proxy_url or None
    return Access(spec.api_endpoint.rstrip("/"), tls, authorization, None, proxy, spec.proxy_header or None, authority)


async def cluster_identity(client: Client) -> str:
    """What tells one cluster from all others. Asking also tests the credential, the API server and its etcd."""
    return str((await client.get(NAMESPACE, "", "kube-system"))["metadata"]["uid"])


class Link:
    """The member's `Credentials`, which follow its Secret, and a probe.

    `vet(identity)` raises if the cluster that answers must not be used. `on_probe` is called after each probe.
    """

    def __init__(self, hub: Client, cluster: Cluster, vet: Callable[[str], None], on_probe: Callable[[], None]) -> None:
        self.client = Client(self, cluster.name)
        self.client.fence = hub.fence
        self.answering = False
        self.trouble = ""
        """Why the member is down, if it is."""
        self.last_seen = cluster.status.last_seen
        self.version = ""
        self._cluster, self._vet, self._on_probe = cluster, vet, on_probe
        self._access: Access | None = None
        self._since = time.monotonic() - (0 if cluster.ready else DOWN_AFTER)
        """When `answering` last changed."""
        self._failing_since: float | None = self._since
        """Only answers that last reset this, so a member that flaps is down too."""
        self._hurry = asyncio.Event()
        secret = cluster.spec.secret_ref
        named = f"metadata.name={secret.name}"
        self._secrets = Informer(
            hub, SECRET, trimmed, self._secret_changed, namespace=secret.namespace, fieldSelector=named
        )

    @property
    def steady_for(self) -> float:
        """For how long the member has been answering, or not."""
        return time.monotonic() - self._since

    @property
    def settled(self) -> bool:
        return self.answering and self.steady_for >= SETTLED_AFTER

    async def access(self) -> Access:
        if self._access is None:
            self._access = access_to(self._cluster, next(iter(self._secrets.items.values()), None))
        return self._access

    def rejected(self) -> None:
        pass

    async def run(self) -> None:
        async with self.client, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._secrets.run())
            await self._secrets.synced.wait()
            while True:
                self._hurry.clear()
                await self._probe()
                self._on_probe()
                calm = self.settled or (not self.answering and self.steady_for > 6 * DOWN_AFTER)
                alarm = asyncio.get_running_loop().call_later(PROBE_SECONDS if calm else _HURRIED, self._hurry.set)
                await self._hurry.wait()
                alarm.cancel()

    def _secret_changed(self, *_: object) -> None:
        self._access = None
        self._hurry.set()

    async def _probe(self) -> None:
        started = time.monotonic()
        try:
            async with asyncio.timeout(DOWN_AFTER / 2):
                self._vet(await cluster_identity(self.client))
                if not self.answering:  # An upgrade restarts the API server.
                    self.version = (await self.client.request("GET", "/version")).get("gitVersion", "")
        except (FederationError, TimeoutError) as error:
            if self.answering:
                self.answering, self._since = False, started
            self._failing_since = started if self._failing_since is None else self._failing_since
            if time.monotonic() - self._failing_since >= DOWN_AFTER:
                self.trouble = self._explain(error)
            return
        if not self.answering:
            self.answering, self._since = True, time.monotonic()
        elif self.steady_for >= SETTLED_AFTER:
            self.trouble, self._failing_since = "", None
        self.last_seen = timestamp(time.time())

    def _explain(self, error: Exception) -> str:
        name = self._cluster.name
        if isinstance(error, ApiError):
            return (
                f"{name} refuses the hub's credential" if error.code == 401 else f"{name} answers {error.code}: {error}"
            )
        return str(error) or f"cannot reach {name}: no answer in time"
