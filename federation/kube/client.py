"""A Kubernetes client that sends and returns plain dicts."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal, Self

import aiohttp
import orjson
from prometheus_client import Counter

from federation.api.objects import Obj, key_of
from federation.api.resources import Resource
from federation.kube.access import Credentials
from federation.kube.errors import ApiError, NotFound, Unreachable

FIELD_MANAGER = "federation"
PAGE_SIZE = 500
REQUEST_SECONDS = 30
WATCH_SECONDS = 45
"""Watches are renewed this often."""
WATCH_SLACK = 10
"""A watch that is silent for this long past its end has a dead connection."""
_LARGEST_EVENT = 16 << 20
_METADATA = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"

_REQUESTS = Counter("federation_requests", "Requests to API servers.", ["cluster", "method", "code"])

Propagation = Literal["Background", "Foreground", "Orphan"]


class Client:
    """One API server, with a connection pool of its own. Use it as an async context manager."""

    def __init__(self, credentials: Credentials, name: str = "cluster", connections: int = 16) -> None:
        self.credentials = credentials
        self.name = name
        self.fence: Callable[[], None] = lambda: None
        """Called just before each write is sent. It raises if this process may no longer write."""
        # Streams hold a connection each for as long as they last, so only other requests take turns.
        self._turns = asyncio.Semaphore(connections)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={
                "User-Agent": FIELD_MANAGER,
                "Accept": "application/json",
                "Accept-Encoding": "identity",
            },
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.close()

    async def get(self, resource: Resource, namespace: str, name: str, *, metadata_only: bool = False) -> Obj:
        return await self.request("GET", resource.path(namespace, name), accept=_METADATA if metadata_only else None)

    async def find(self, resource: Resource, namespace: str, name: str) -> Obj | None:
        with suppress(NotFound):
            return await self.get(resource, namespace, name)
        return None

    async def pages(
        self, resource: Resource, namespace: str = "", metadata_only: bool = False, /, **query: str
    ) -> AsyncIterator[Obj]:
        """A list, page by page. `query` takes `labelSelector` and `fieldSelector`."""
        query = {"limit": str(PAGE_SIZE), **query}
        accept = f"{_METADATA}List" if metadata_only else None
        while True:
            page = await self.request("GET", resource.path(namespace), query=query, accept=accept)
            page["items"] = page.get("items") or []
            for item in page["items"]:
                item.update(apiVersion=resource.api_version, kind=resource.kind_name)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def list(self, resource: Resource, namespace: str = "", **query: str) -> list[Obj]:
        return [item async for page in self.pages(resource, namespace, **query) for item in page["items"]]

    async def watch(
        self, resource: Resource, namespace: str, since: str, metadata_only: bool = False, /, **query: str
    ) -> AsyncIterator[Obj]:
        """Events after a resource version, until the server ends the watch."""
        seconds = random.randint(WATCH_SECONDS * 2 // 3, WATCH_SECONDS)
        query |= {"watch": "1", "resourceVersion": since, "allowWatchBookmarks": "true"}
        query["timeoutSeconds"] = str(seconds)
        accept = _METADATA if metadata_only else "application/json"
        async for line in self.lines(resource.path(namespace), query, seconds + WATCH_SLACK, accept):
            event = self._decode(line)
            if event.get("type") == "ERROR":
                raise ApiError.of(event["object"].get("code", 500), event["object"].get("message", ""))
            yield event

    async def create(self, resource: Resource, obj: Obj, **query: str) -> Obj:
        return await self.request("POST", resource.path(obj["metadata"].get("namespace", "")), obj, query)

    async def replace(self, resource: Resource, obj: Obj, subresource: str = "", **query: str) -> Obj:
        """Raises Conflict unless the object is still at the resource version that `obj` carries."""
        return await self.request("PUT", resource.path(*key_of(obj), subresource), obj, query)

    async def patch(self, resource: Resource, namespace: str, name: str, patch: Obj, subresource: str = "") -> Obj:
        """A JSON merge patch. A `uid` or `resourceVersion` in its metadata is a precondition."""
        path = resource.path(namespace, name, subresource)
        return await self.request("PATCH", path, patch, content_type="application/merge-patch+json")

    async def apply(self, resource: Resource, obj: Obj, subresource: str = "", manager: str = FIELD_MANAGER) -> Obj:
        """Server-side apply, taking over the fields that `obj` sets."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind_name, **obj}
        path, query = resource.path(*key_of(obj), subresource), {"fieldManager": manager, "force": "true"}
        return await self.request("PATCH", path, body, query, "application/apply-patch+yaml")

    async def delete(
        self,
        resource: Resource,
        obj: Obj,
        *,
        unchanged: bool = False,
        propagation: Propagation = "Background",
    ) -> Obj | None:
        """Delete this very object, not a later one of its name; with `unchanged`, only as it was read.

        Returns the object if it lingers, as it does while it has finalizers.
        """
        metadata = obj["metadata"]
        checked = ("uid", "resourceVersion") if unchanged else ("uid",)
        preconditions = {field: metadata[field] for field in checked if field in metadata}
        options = {"propagationPolicy": propagation, "preconditions": preconditions}
        with suppress(NotFound):
            reply = await self.request("DELETE", resource.path(*key_of(obj)), options)
            if "deletionTimestamp" in reply.get("metadata", ()):
                return reply
        return None

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        accept: str | None = None,
    ) -> Obj:
        headers = {"Content-Type": content_type} | ({"Accept": accept} if accept else {})
        data = None if body is None else orjson.dumps(body)
        timeout = aiohttp.ClientTimeout(total=REQUEST_SECONDS)
        async with self._turns, self._send(method, path, query, headers, data, timeout) as reply:
            return self._decode(await reply.read())

    async def lines(
        self, path: str, query: Mapping[str, str] | None = None, silence: float | None = None, accept: str = "*/*"
    ) -> AsyncIterator[bytes]:
        """A reply as a stream of lines, such as a watch or a log. `silence` bounds the wait for data."""
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=silence)
        async with self._send("GET", path, query, {"Accept": accept}, None, timeout) as reply:
            rest = b""
            async for chunk in reply.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > _LARGEST_EVENT:
                    raise Unreachable(f"{self.name} sent a line of more than {_LARGEST_EVENT >> 20} MiB")
                for line in lines:
                    yield line
            if rest:
                yield rest

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: dict[str, str],
        data: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        access = await self.credentials.access()
        if access.authorization:
            headers["Authorization"] = access.authorization
        if method != "GET":
            self.fence()
        try:
            async with self._http.request(
                method,
                access.server + path,
                params=query,
                data=data,
                headers=headers,
                timeout=timeout,
                ssl=access.tls,
                server_hostname=access.tls_server_name,
                proxy=access.proxy,
                proxy_headers=access.proxy_headers,
                allow_redirects=False,
            ) as reply:
                _REQUESTS.labels(self.name, method, reply.status).inc()
                if reply.status >= 300:
                    raise await self._failure(reply)
                yield reply
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"cannot reach {self.name}: {_cause(error) or 'no answer in time'}") from None
        except RuntimeError:
            # Others may still hold a member's client, or be reading from it, when its link ends.
            if self._http.closed:
                raise Unreachable(f"the connection to {self.name} was closed") from None
            raise

    async def _failure(self, reply: aiohttp.ClientResponse) -> ApiError:
        if reply.status == 401:
            self.credentials.rejected()
        text = await reply.text(errors="replace")
        try:
            message = orjson.loads(text)["message"]
        except (ValueError, KeyError, TypeError):  # A proxy's page, or /readyz.
            message = f"{self.name} answered {reply.status}: {text[:200].strip()}"
        delay = reply.headers.get("Retry-After", "")
        return ApiError.of(reply.status, message, int(delay) if delay.isdecimal() else 0)

    def _decode(self, data: bytes) -> Obj:
        with suppress(ValueError):
            if isinstance(value := orjson.loads(data), dict):
                return value
        raise Unreachable(f"{self.name} did not answer as a Kubernetes API server does")


def _cause(error: Exception) -> str:
    """aiohttp's own texts quote the request, and a proxy's address may hold a password."""
    match error:
        case aiohttp.ClientResponseError():
            return error.message
        case aiohttp.ClientConnectorCertificateError():
            return f"{error.host}:{error.port}: {error.certificate_error}"
        case aiohttp.ClientConnectorError():
            refused = isinstance(error.os_error, ConnectionRefusedError)
            return f"{error.host}:{error.port}: {'connection refused' if refused else error.os_error}"
    return str(error)
