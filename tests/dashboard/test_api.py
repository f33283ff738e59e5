import asyncio
import re
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient as HttpClient
from aiohttp.test_utils import TestServer as HttpServer

import federation.dashboard
from federation.api.errors import FederationError
from federation.dashboard.server import LARGEST_PREVIEW, application
from federation.dashboard.viewers import Tokens, Viewer
from federation.kube.access import Access, Fixed, tls_context
from federation.kube.client import Client
from tests.overview.builders import binding, cluster, lease, overview_of, policy, tell


@pytest.fixture
def overview():
    bindings = [binding(f"app{number}", m1="Running") for number in range(5)]
    return overview_of(lease(), cluster("m1"), policy("spark"), policy("unused"), *bindings)


@pytest.fixture
async def http(overview):
    async with HttpClient(HttpServer(application(overview, Viewer(None)))) as client:
        yield client


async def read(http, path):
    reply = await http.get(path)
    assert reply.status == 200
    return await reply.json()


async def test_lists_are_paged_and_counted(http):
    page = await read(http, "/api/workloads?sort=-name&limit=2&offset=1")
    assert (page["total"], [each["name"] for each in page["items"]]) == (5, ["app3", "app2"])
    assert [each["workloads"] for each in (await read(http, "/api/policies"))["items"]] == [5, 0]
    assert [each["workloads"] for each in (await read(http, "/api/clusters"))["items"]] == [5]


async def test_a_waiting_request_returns_at_the_next_change(http, overview):
    version = (await read(http, "/api/status"))["version"]
    waiting = asyncio.create_task(read(http, f"/api/status?after={version}"))
    assert not (await asyncio.wait([waiting], timeout=0.05))[0]
    tell(overview, binding("new"))
    assert (await waiting)["version"] == version + 1


async def test_a_fleet_that_is_half_read_is_not_passed_off_as_whole(http, overview):
    overview.loaded = False
    assert [(await http.get(path)).status for path in ("/api/workloads", "/readyz", "/healthz")] == [503, 503, 200]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("limit=1001", "limit: '1001' is not a whole number from 0 to 1000"),
        ("offset=-1", "offset:"),
        ("stat=Failed", "stat: no such parameter"),
        ("state=a&state=b", "state: it is given more than once"),
        ("search=" + "x" * 201, "search: it is longer than 200"),
        ("only=mine", "only:"),
    ],
)
async def test_bad_parameters_are_named(http, query, words):
    reply = await http.get(f"/api/workloads?{query}")
    assert reply.status == 400
    assert words in (await reply.json())["error"]


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost", 200), ("[::1]:80", 200), ("127.0.0.1:9", 200), ("example.com", 403), ("localhost.example:1", 403)],
)
async def test_on_loopback_only_a_loopback_name_is_answered(http, host, status):
    assert [(await http.get(path, headers={"Host": host})).status for path in ("/", "/api/summary")] == [status] * 2


@pytest.mark.parametrize(
    ("content_type", "body", "status"),
    [
        ("text/plain", b"", 415),
        ("application/yaml", b"\xff", 400),
        ("application/yaml", bytes(LARGEST_PREVIEW + 1), 413),
    ],
    ids=["a plain form", "not text", "too large"],
)
async def test_previews_that_are_refused(http, content_type, body, status):
    assert (await http.post("/api/preview", data=body, headers={"Content-Type": content_type})).status == status


@pytest.fixture
async def trusting_hub():
    """One that takes any token for the same user, as `kubectl proxy` does."""

    async def review(_):
        return web.json_response({"status": {"userInfo": {"username": "admin"}}})

    app = web.Application()
    app.router.add_post("/{path:.*}", review)
    async with HttpServer(app) as server:
        access = Access(str(server.make_url("")).rstrip("/"), tls_context(""), "Bearer own")
        async with Client(Fixed(access)) as client:
            yield client


async def test_a_hub_that_takes_any_token_is_refused(trusting_hub):
    with pytest.raises(FederationError, match="accepts a made-up token"):
        await Tokens(trusting_hub).check()


async def test_a_viewer_never_borrows_the_dashboards_certificate(trusting_hub):
    async with (await Tokens(trusting_hub).viewer("theirs")).client() as client:
        access = await client.credentials.access()
    assert access.authorization == "Bearer theirs"
    assert access.tls is not trusting_hub.credentials.current.tls


async def test_every_endpoint_wants_the_token(overview):
    app = application(overview, Tokens(None))
    routes = [route for route in app.router.routes() if route.resource.canonical.startswith("/api")]
    async with HttpClient(HttpServer(app)) as http:
        statuses = [(await http.request(r.method, re.sub("[{}]", "", r.resource.canonical))).status for r in routes]
    assert set(statuses) == {401}


async def test_the_page_loads_nothing_from_elsewhere(http):
    reply = await http.get("/workloads/Job.batch/ads/app")
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    files = [
        each for each in (Path(federation.dashboard.__file__).parent / "static").iterdir() if each.suffix != ".svg"
    ]
    assert [each.name for each in files if re.search("https?://|innerHTML", each.read_text())] == []
