import asyncio

import pytest
from aiohttp import web

from federation.kube.access import Access, Fixed, tls_context
from federation.kube.client import Client
from federation.kube.errors import Unreachable
from federation.kube.service import listening


async def test_a_closed_client_is_unreachable_to_a_reader_and_to_a_new_request():
    over = asyncio.Event()

    async def stream(request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        await reply.write(b"first\n")
        await over.wait()
        return reply

    app = web.Application()
    app.router.add_get("/", stream)
    async with listening(app, "127.0.0.1", 0) as port:
        client = Client(Fixed(Access(f"http://127.0.0.1:{port}", tls_context(""))))
        lines = client.lines("/")
        assert await anext(lines) == b"first"
        await client.close()
        for attempt in (anext(lines), client.request("GET", "/")):
            with pytest.raises(Unreachable, match="was closed"):
                await attempt
        over.set()
