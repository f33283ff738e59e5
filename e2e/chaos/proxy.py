"""A loopback proxy between the hub and a member, which can be cut or stalled."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

from e2e.support import eventually
from federation.api.cluster import READY, Cluster
from federation.api.model import find_condition
from federation.api.resources import CLUSTER


class Proxy:
    """It passes bytes, so TLS runs from end to end."""

    def __init__(self, port):
        self._port = port
        self._flowing, self._refusing = asyncio.Event(), False
        self._flowing.set()
        self._writers, self._connections = set(), set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.endpoint = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self._drop()
        self._flowing.set()
        await asyncio.gather(*self._connections)

    @contextmanager
    def cut(self):
        """Every connection is reset, and so is each new one."""
        self._refusing = True
        self._drop()
        try:
            yield
        finally:
            self._refusing = False

    @contextmanager
    def stalled(self):
        """Bytes are held, and arrive afterwards, even those of a sender that has given up or died."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def _drop(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        writers = {writer}
        self._connections.add(task := asyncio.current_task())
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
            writers.add(far_writer)
            self._writers |= writers
            if not self._refusing and self._server.is_serving():
                await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))
        for each in writers:
            each.transport.abort()
        self._writers -= writers
        self._connections.discard(task)

    async def _pass(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                writer.write(data)
                await writer.drain()
        await self._flowing.wait()
        writer.close()


@asynccontextmanager
async def proxied(fleet, *names):
    """By name, a proxy through which the hub now reaches each of these members."""
    async with AsyncExitStack() as stack:
        proxies = {name: await stack.enter_async_context(Proxy(fleet.members[name].port)) for name in names}
        try:
            for name, proxy in proxies.items():
                await fleet.register(name, proxy.endpoint)
                await readiness(fleet.hub.client, name, True)
            yield proxies
        finally:
            for name in names:
                await fleet.register(name)
    for name in names:
        await readiness(fleet.hub.client, name, True)


async def readiness(hub, name, ready):
    """Wait until a member's Cluster is Ready at its present endpoint, or is not Ready, and return it."""

    async def cluster():
        return Cluster.parse(await hub.get(CLUSTER, "", name))

    def is_current(found):
        return find_condition(found.status.conditions, READY).observed_generation == found.metadata.generation

    return await eventually(cluster, lambda found: found.ready and is_current(found) if ready else not found.ready)
