"""The web application: who is let in, what a browser is allowed to do with the replies, and the page's files."""

import ipaddress
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from federation.api.errors import FederationError
from federation.dashboard.api import Api, reply
from federation.dashboard.viewers import Tokens, Viewer
from federation.kube.errors import ApiError, KubeError
from federation.overview.fleet import Overview

LARGEST_PREVIEW = 256 << 10

_STATIC = Path(__file__).with_name("static")
_VIEWS = ("/", "/workloads", "/workloads/{path:.+}", "/policies", "/policies/{path:.+}", "/preview")
_HEADERS = {
    # Under Trusted Types the browser itself refuses to turn any string into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def application(overview: Overview, viewers: Viewer | Tokens) -> web.Application:
    """With one `Viewer` it asks for no token, and must listen on loopback alone."""

    async def viewer_of(request: web.Request) -> Viewer:
        return viewers if isinstance(viewers, Viewer) else await viewers.viewer(_token(request))

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok") if overview.loaded else web.Response(status=503, text="not ready")

    guards = [_local_only] if isinstance(viewers, Viewer) else []
    app = web.Application(middlewares=[_errors, *guards], client_max_size=LARGEST_PREVIEW)
    app.add_routes(Api(overview, viewer_of).routes())
    app.add_routes([*(web.get(path, page) for path in _VIEWS), web.static("/static", _STATIC)])
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    app.on_response_prepare.append(_secure)
    return app


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site whose name was made to resolve to 127.0.0.1 still sends that name."""
    host = request.headers.get("Host", "")
    name, _, port = host.rpartition(":")
    if not is_loopback((name if port.isdecimal() else host).strip("[]")):
        raise web.HTTPForbidden(text="the Host header must be localhost or a loopback address")
    return await handler(request)


def _token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or len(token.split()) != 1 or not (token.isascii() and token.isprintable()):
        raise web.HTTPUnauthorized(text="a Kubernetes token is required, as Authorization: Bearer TOKEN")
    return token.strip()


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return reply({"error": f"a preview takes at most {LARGEST_PREVIEW >> 10} KiB; use `federation plan`"}, 413)
    except web.HTTPError as error:
        return reply({"error": error.text}, error.status)
    except KubeError as error:
        code = error.code if isinstance(error, ApiError) and error.code in (401, 403) else 502
        return reply({"error": "the hub does not accept this token" if code == 401 else str(error)}, code)
    except FederationError as error:
        return reply({"error": str(error)}, 400)


async def _secure(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-store" if request.path.startswith("/api/") else "no-cache"
    if response.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
