"""The JSON API, which docs/dashboard.md describes. Nothing here changes a cluster."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from federation.api.cluster import Cluster
from federation.api.dialect import dump_yaml
from federation.api.errors import Invalid
from federation.api.objects import Kind, Obj, Ref
from federation.api.policy import Policy
from federation.api.resources import CLUSTER
from federation.authoring.preview import preview
from federation.dashboard.viewers import Viewer
from federation.kube.informer import Informer
from federation.overview.explanation import explanation, recent_events
from federation.overview.fleet import Overview, copies_by_member, newest, summary
from federation.overview.members import member_record
from federation.overview.policies import policy_id, policy_record
from federation.overview.workloads import Query, Workload

T = TypeVar("T")

PAGE = 100
LARGEST_PAGE = 1000
LONGEST_SEARCH = 200
HEARTBEAT_SECONDS = 2
NO_NAMESPACE = "-"
_PREVIEWS_AT_ONCE = 2
_PAGING = ("limit", "offset")


def reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


class Api:
    """Each endpoint answers only from what its viewer may list."""

    def __init__(self, overview: Overview, viewer_of: Callable[[web.Request], Awaitable[Viewer]]) -> None:
        self._overview, self._viewer_of = overview, viewer_of
        self._previews = asyncio.Semaphore(_PREVIEWS_AT_ONCE)

    def routes(self) -> list[web.RouteDef]:
        readers = {
            "/api/status": self.status,
            "/api/summary": self.summary,
            "/api/clusters": self.clusters,
            "/api/workloads": self.workloads,
            "/api/workloads/{type}/{namespace}/{name}": self.workload,
            "/api/workloads/{type}/{namespace}/{name}/events": self.events,
            "/api/policies": self.policies,
            "/api/policies/{namespace}/{name}": self.policy,
        }
        routes = [web.get(path, self._guarded(endpoint)) for path, endpoint in readers.items()]
        return [*routes, web.post("/api/preview", self._guarded(self.preview))]

    def _guarded(self, endpoint: Callable[[web.Request, Viewer], Awaitable[web.Response]]) -> Handler:
        async def handler(request: web.Request) -> web.Response:
            viewer = await self._viewer_of(request)
            if not self._overview.loaded and endpoint != self.status:
                raise web.HTTPServiceUnavailable(text=self._overview.stale)
            return await endpoint(request, viewer)

        return handler

    async def status(self, request: web.Request, viewer: Viewer) -> web.Response:
        overview = self._overview
        if _parameters(request, "after").get("after") == str(overview.version):
            with suppress(TimeoutError):
                await asyncio.wait_for(overview.changed.wait(), HEARTBEAT_SECONDS)
        user = viewer.name
        return reply({"version": overview.version, "loaded": overview.loaded, "stale": overview.stale, "user": user})

    async def summary(self, request: web.Request, viewer: Viewer) -> web.Response:
        _parameters(request)
        return reply(summary(await self._workloads(viewer)))

    async def clusters(self, request: web.Request, viewer: Viewer) -> web.Response:
        _parameters(request)
        if (clusters := await self._clusters(viewer)) is None:
            raise web.HTTPForbidden(text="you may not list clusters")
        copies = copies_by_member(await self._workloads(viewer))
        return reply({"items": [member_record(each) | {"workloads": copies[each.name]} for each in clusters]})

    async def workloads(self, request: web.Request, viewer: Viewer) -> web.Response:
        filters = ("namespace", "type", "state", "member", "policy", "search", "only", "sort")
        given = _parameters(request, *filters, *_PAGING)
        if (only := given.get("only", "")) not in ("", "queue", "attention"):
            raise Invalid("only", f"{only!r} is neither queue nor attention")
        query = Query(
            namespace=given.get("namespace", ""),
            kinds=given["type"].split(",") if "type" in given else (),
            states=given["state"].split(",") if "state" in given else (),
            member=given.get("member", ""),
            policy=given.get("policy", ""),
            search=given.get("search", ""),
            queued=only == "queue",
            attention=only == "attention",
            sort=given.get("sort", "queue" if only == "queue" else "state"),
        )
        workloads = await self._workloads(viewer)
        choices = {
            "namespace": sorted({each.ref.namespace for each in workloads} - {""}),
            "type": sorted(map(str, {each.ref.kind for each in workloads})),
            "state": sorted({each.state for each in workloads}),
            "member": sorted(copies_by_member(workloads)),
        }
        return reply(_page(given, query.pick(workloads), Workload.record) | {"choices": choices})

    async def workload(self, request: web.Request, viewer: Viewer) -> web.Response:
        return reply(explanation(await self._named_workload(request, viewer), await self._clusters(viewer) or ()))

    async def events(self, request: web.Request, viewer: Viewer) -> web.Response:
        workload = await self._named_workload(request, viewer)
        async with viewer.client() as client:
            return reply(await recent_events(client, workload.ref))

    async def policies(self, request: web.Request, viewer: Viewer) -> web.Response:
        given = _parameters(request, "search", *_PAGING)
        words = given.get("search", "").lower().split()
        named = {policy_id(each): each for each in await self._policies(viewer)}
        found = [named[name] for name in sorted(named) if all(word in name for word in words)]
        counts = Counter(each.policy for each in await self._workloads(viewer))
        return reply(_page(given, found, lambda each: policy_record(each) | {"workloads": counts[policy_id(each)]}))

    async def policy(self, request: web.Request, viewer: Viewer) -> web.Response:
        _parameters(request)
        key = _namespace(request), request.match_info["name"]
        policy = next((p for p in await self._policies(viewer) if (p.metadata.namespace, p.name) == key), None)
        if policy is None:
            raise web.HTTPNotFound(text="there is no such policy, or you may not list it")
        metadata = policy.metadata.model_dump(include={"namespace", "name"}, exclude_defaults=True)
        manifest = {"apiVersion": policy.api_version, "kind": policy.kind, "metadata": metadata}
        return reply(policy_record(policy) | {"manifest": dump_yaml(manifest | {"spec": policy.spec.dump()})})

    async def preview(self, request: web.Request, viewer: Viewer) -> web.Response:
        namespace = _parameters(request, "namespace").get("namespace", "default")
        # Another site's page cannot send this type without asking first, and is never told that it may.
        if request.content_type not in ("application/yaml", "application/json"):
            raise web.HTTPUnsupportedMediaType(text="send the manifests as application/yaml or application/json")
        try:
            text = (await request.read()).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Invalid("body", "it is not UTF-8 text") from None
        if self._previews.locked():
            raise web.HTTPTooManyRequests(text=f"{_PREVIEWS_AT_ONCE} previews are under way; try again shortly")
        async with self._previews, viewer.client() as client:
            return reply(await preview(text, client, namespace=namespace))

    async def _named_workload(self, request: web.Request, viewer: Viewer) -> Workload:
        _parameters(request)
        name, _, group = request.match_info["type"].partition(".")
        ref = Ref(Kind(group, name), _namespace(request), request.match_info["name"])
        if workload := newest([each for each in await self._workloads(viewer) if each.ref == ref]):
            return workload
        raise web.HTTPNotFound(text=f"{ref} is not propagated, or you may not list its binding")

    async def _workloads(self, viewer: Viewer) -> list[Workload]:
        return await _visible(viewer, self._overview.bindings)

    async def _policies(self, viewer: Viewer) -> list[Policy]:
        return await _visible(viewer, self._overview.policies)

    async def _clusters(self, viewer: Viewer) -> list[Cluster] | None:
        if await viewer.listable(CLUSTER, {""}):
            return sorted(self._overview.clusters.items.values(), key=lambda cluster: cluster.name)
        return None


async def _visible(viewer: Viewer, informers: Sequence[Informer[T]]) -> list[T]:
    found: list[T] = []
    for informer in informers:
        allowed = await viewer.listable(informer.resource, {namespace for namespace, _ in informer.items})
        found += [item for (namespace, _), item in informer.items.items() if namespace in allowed]
    return found


def _namespace(request: web.Request) -> str:
    return "" if request.match_info["namespace"] == NO_NAMESPACE else request.match_info["namespace"]


def _parameters(request: web.Request, *known: str) -> dict[str, str]:
    for name, value in request.query.items():
        if name not in known:
            raise Invalid(name, f"no such parameter; this takes {', '.join(known) or 'none'}")
        if len(request.query.getall(name)) > 1:
            raise Invalid(name, "it is given more than once")
        if len(value) > (limit := LONGEST_SEARCH if name == "search" else 1024):
            raise Invalid(name, f"it is longer than {limit} characters")
    return {name: value for name, value in request.query.items() if value}


def _page(given: dict[str, str], found: Sequence[T], record: Callable[[T], Obj]) -> Obj:
    def number(name: str, default: int, most: int) -> int:
        text = given.get(name, str(default))
        if not (text.isdecimal() and int(text) <= most):
            raise Invalid(name, f"{text!r} is not a whole number from 0 to {most}")
        return int(text)

    offset, limit = number("offset", 0, 10**9), number("limit", PAGE, LARGEST_PAGE)
    items = [record(each) for each in found[offset : offset + limit]]
    return {"total": len(found), "offset": offset, "limit": limit, "items": items}
