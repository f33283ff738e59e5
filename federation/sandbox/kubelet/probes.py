"""Containers' HTTP probes. Other kinds of probe always pass."""

import asyncio
import time
from collections.abc import Sequence

import aiohttp

from federation.api.objects import Obj, dig
from federation.sandbox.kubelet.pod import Pod

_EAGER_SECONDS = 0.25
"""What is not up yet is asked this often, whatever its period."""


class Readiness:
    """A pod is Ready while all its containers are."""

    def __init__(self, pod: Pod, containers: Sequence[Obj]) -> None:
        self._pod = pod
        self._unready = {each["name"] for each in containers if each.keys() & {"startupProbe", "readinessProbe"}}

    @property
    def ready(self) -> bool:
        return not self._unready

    async def set(self, container: Obj, ready: bool) -> None:
        before = self.ready
        (self._unready.discard if ready else self._unready.add)(container["name"])
        if self.ready != before:
            await self._pod.started(ready=self.ready)

    async def probe(self, container: Obj) -> int:
        """Returns only when the container has failed to start, or to stay alive, for as long as its probes allow."""
        field, alive_at = "startupProbe", time.monotonic()
        while True:
            vital = container.get(field)
            if await self._passes(container, vital):
                field, alive_at = "livenessProbe", time.monotonic()
            elif vital and time.monotonic() - alive_at > _patience(vital):
                self._pod.say(f"{container['name']} failed its {field}")
                return 1
            ready = field == "livenessProbe" and await self._passes(container, container.get("readinessProbe"))
            await self.set(container, ready)
            period = dig(container, "readinessProbe", "periodSeconds", default=10)
            await asyncio.sleep(period if ready else _EAGER_SECONDS)

    async def _passes(self, container: Obj, probe: Obj | None) -> bool:
        if not probe or not (get := probe.get("httpGet")):
            return True
        ports = {each.get("name"): each["containerPort"] for each in container.get("ports", ())}
        url = f"{get['scheme'].lower()}://{self._pod.address}:{ports.get(get['port'], get['port'])}"
        timeout = aiohttp.ClientTimeout(probe["timeoutSeconds"])
        try:
            async with aiohttp.ClientSession(timeout=timeout) as http:
                # A kubelet does not verify the certificate either.
                reply = await http.get(f"{url}/{get['path'].lstrip('/')}", ssl=False, allow_redirects=False)
                reply.close()
                return reply.ok
        except (aiohttp.ClientError, OSError, ValueError):
            return False


def _patience(probe: Obj) -> float:
    return float(probe.get("initialDelaySeconds", 0) + probe["periodSeconds"] * probe["failureThreshold"])
