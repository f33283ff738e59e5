"""What every long-running command shares: logs, signals, health and metrics."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
import uvloop
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from federation.api.errors import FederationError

log = structlog.get_logger()


def run_service(main: Coroutine[Any, Any, object]) -> None:
    """Run until SIGTERM or SIGINT cancels `main`. Logs go to standard error, as JSON unless it is a terminal."""
    processors = structlog.processors
    renderer = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else processors.JSONRenderer()
    )
    structlog.configure(
        # Tracebacks are formatted here, without local variables, which may hold credentials.
        [processors.add_log_level, processors.TimeStamper("iso"), processors.format_exc_info, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )

    logging.getLogger("aiohttp.server").addFilter(lambda record: not _is_reset(record.exc_info and record.exc_info[1]))

    async def until_signalled() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)
        loop.set_exception_handler(_log_unhandled)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(until_signalled())


def _log_unhandled(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A connection that breaks is worth no traceback: whoever still uses it gets an error of its own."""
    error = context.get("exception")
    # uvloop's TLS layer raises RuntimeError when it reads from a connection that was just closed.
    if not (_is_reset(error) or ("transport" in context and isinstance(error, OSError | RuntimeError))):
        log.error(context["message"], exc_info=error)


def _is_reset(error: object) -> bool:
    return isinstance(error, ConnectionError)


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int, **options: Any) -> AsyncIterator[int]:
    """Serve an application, and yield its port, which is chosen here if `port` is 0."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, **options).start()
        except OSError as error:
            raise FederationError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@asynccontextmanager
async def probes(host: str, port: int, ready: Callable[[], bool]) -> AsyncIterator[None]:
    """Serve /healthz, /readyz and /metrics."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok") if ready() else web.Response(status=503, text="not ready")

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    app.add_routes([web.get("/metrics", make_aiohttp_handler())])
    async with listening(app, host, port) as bound:
        log.info("listening", address=f"{host}:{bound}")
        yield
