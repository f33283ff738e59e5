"""The Kubernetes runtime against a real API server, reached through a proxy that can fail."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import pytest
import yaml

from e2e.chaos.proxy import Proxy
from e2e.support import create, eventually, resource_of
from e2e.workloads import config_map, define, delete, edit, manifest
from federation.api.errors import FederationError
from federation.api.objects import Kind
from federation.api.resources import CONFIG_MAP, NAMESPACE
from federation.kube import client as client_module
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.kube.discovery import Discovery
from federation.kube.errors import ApiError, Conflict, Unreachable
from federation.kube.informer import Informer
from federation.sandbox.planes import connect


@asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    yield
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


@pytest.fixture
async def watched(planes, namespace):
    """A proxy in front of the hub, and an informer behind it that holds each ConfigMap's data."""
    plane = planes.hub
    async with Proxy(plane.port) as proxy, connect("hub", proxy.endpoint, plane.authority, plane.token) as client:
        informer = Informer(client, CONFIG_MAP, lambda obj: obj.get("data", {}).get("value"), namespace=namespace)
        await create(plane.client, *(config_map(namespace, name, value="old") for name in ("edited", "deleted")))
        async with running(informer.run()):
            await eventually(informer.synced.is_set)
            yield proxy, informer


async def change(hub, namespace):
    await edit(hub, config_map(namespace, "edited"), data={"value": "new"})
    await delete(hub, config_map(namespace, "deleted"))
    await create(hub, config_map(namespace, "added", value="new"))


async def catches_up(informer, namespace):
    await eventually(lambda: informer.items == {(namespace, "edited"): "new", (namespace, "added"): "new"})
    await eventually(informer.synced.is_set)


async def test_an_informer_says_that_it_is_cut_off_and_then_catches_up(watched, hub, namespace):
    proxy, informer = watched
    with proxy.cut():
        await eventually(lambda: not informer.synced.is_set() and "cannot reach hub" in informer.error)
        await change(hub, namespace)
    await catches_up(informer, namespace)
    assert informer.error == ""


async def test_an_informer_notices_a_connection_that_died_in_silence(watched, hub, namespace, monkeypatch):
    proxy, informer = watched
    monkeypatch.setattr(client_module, "WATCH_SECONDS", 2)
    monkeypatch.setattr(client_module, "WATCH_SLACK", 0.5)
    informer.resync()
    await eventually(informer.synced.is_set)
    await edit(hub, config_map(namespace, "edited"), data={"value": "watched"})
    await eventually(lambda: informer.get(namespace, "edited") == "watched")
    with proxy.stalled():
        await change(hub, namespace)
        await eventually(lambda: not informer.synced.is_set())
    await catches_up(informer, namespace)


async def test_an_informer_lists_again_when_its_version_has_expired(hub, namespace):
    # The server's history of a kind begins with its CRD.
    await define("Youngster", hub)
    young, lists = manifest("example.com/v1", "Youngster", namespace, "one"), []

    def fall_behind():
        lists.append(informer._position)
        informer._position = 1 if len(lists) == 1 else informer._position

    informer = Informer(hub, resource_of(young), bool, on_sync=fall_behind)
    async with running(informer.run()):
        await eventually(lambda: len(lists) == 2)
        await create(hub, young)
        await eventually(lambda: informer.get(namespace, "one"))


async def test_an_informer_whose_watches_are_throttled_lists_instead(planes, hub, namespace):
    async def throttled(*_, **__):
        raise ApiError.of(429, "too many requests")
        yield

    async with connect("hub", planes.hub.server, planes.hub.authority, planes.hub.token) as client:
        client.watch = throttled
        informer = Informer(client, CONFIG_MAP, bool, namespace=namespace)
        async with running(informer.run()):
            await eventually(informer.synced.is_set)
            await create(hub, config_map(namespace))
            await eventually(lambda: informer.get(namespace, "settings"))


async def test_a_list_of_several_pages_is_whole_and_a_bad_object_stops_nothing(hub, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    await create(hub, *(config_map(namespace, f"map-{number}", value=str(number)) for number in range(5)))
    informer = Informer(hub, CONFIG_MAP, lambda obj: 12 // int(obj["data"]["value"]), namespace=namespace)
    async with running(informer.run()):
        await eventually(informer.synced.is_set)
    assert sorted(informer.items.values()) == [3, 4, 6, 12]


async def test_a_new_kind_is_discovered_and_can_be_watched_at_once(hub, namespace):
    discovery, kind = Discovery(hub), Kind("example.com", "Novelty")
    async with running(discovery.follow(lambda: None)):
        await eventually(lambda: discovery.lacks(kind))
        await define(kind.name, hub)
        resource = await eventually(lambda: discovery.preferred[kind])
    informer = Informer(hub, resource, bool)
    async with running(informer.run()):
        await eventually(informer.synced.is_set)
        await create(hub, manifest("example.com/v1", kind.name, namespace, "one"))
        await eventually(lambda: informer.get(namespace, "one"))


async def test_apply_keeps_others_fields_and_a_stale_delete_is_refused(hub, namespace):
    first = await create(hub, config_map(namespace, theirs="kept"))
    await hub.apply(CONFIG_MAP, config_map(namespace, dropped="soon"), manager="test")
    applied = await hub.apply(CONFIG_MAP, config_map(namespace, ours="set"), manager="test")
    assert applied["data"] == {"theirs": "kept", "ours": "set"}
    with pytest.raises(Conflict):
        await hub.delete(CONFIG_MAP, first, unchanged=True)


@pytest.mark.parametrize("source", ["tokenFile", "exec"])
async def test_credentials_are_read_again_once_they_are_refused(planes, tmp_path, source):
    token, kubeconfig = tmp_path / "token", tmp_path / "kubeconfig"
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}
    program = f"import sys; print({json.dumps(credential)!r} % open(sys.argv[1]).read())"
    plugin = {"apiVersion": credential["apiVersion"], "command": sys.executable, "args": ["-c", program, str(token)]}
    config = yaml.safe_load(planes.hub.kubeconfig.read_text())
    config["users"][0]["user"] = {source: plugin if source == "exec" else str(token)}
    kubeconfig.write_text(yaml.safe_dump(config))

    token.write_text("expired")
    async with Client(Kubeconfig(kubeconfig)) as client:
        with pytest.raises(ApiError) as refusal:
            await client.get(NAMESPACE, "", "default")
        assert refusal.value.code == 401
        token.write_text(planes.hub.token)
        assert await client.get(NAMESPACE, "", "default")


async def test_a_server_is_trusted_only_under_its_own_authority(planes):
    async with connect("hub", planes.hub.server, "", planes.hub.token) as client:
        with pytest.raises(Unreachable, match="certificate"):
            await client.get(NAMESPACE, "", "default")


async def test_a_broken_kubeconfig_is_not_quoted(tmp_path):
    (path := tmp_path / "kubeconfig").write_text("users:\n- user: {token: hunter2\n")
    with pytest.raises(FederationError, match="cannot load credentials") as error:
        await Kubeconfig(path).access()
    assert "hunter2" not in str(error.value)
