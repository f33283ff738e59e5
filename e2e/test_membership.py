"""Joining, leaving, and the operator in between, on a fleet whose one member has not joined yet.

The operator's image is one that the sandbox only pretends to run. e2e/test_install.py runs the real one.
"""

import json
import socket
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from e2e import support
from e2e.support import create, eventually, federation, find, policy, pretending, spark_application
from federation.api.cluster import OPERATOR_READY, Cluster
from federation.api.errors import FederationError
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.model import find_condition
from federation.api.resources import (
    BINDING,
    CLUSTER,
    CLUSTER_ROLE_BINDING,
    DEPLOYMENT,
    LEASE,
    NAMESPACE,
    POD,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
)
from federation.hub.fleet.operator_objects import PART, apis_of
from federation.kube.access import Fixed, tls_context
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.membership.join import Request, await_operator, join
from federation.sandbox.fleet import Sandbox
from federation.sandbox.planes import connect

OPERATOR = DEPLOYMENT, SYSTEM_NAMESPACE, "federation-operator"


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory):
    async with Sandbox(tmp_path_factory.mktemp("membership"), members=1, simulate=True) as sandbox:
        support.watched.append(sandbox)
        await sandbox.start_planes()
        sandbox.hub_controller.command += ["--install-crds", "--operator-image=pretended"]
        await sandbox.hub_controller.start()
        yield sandbox
        support.watched.remove(sandbox)
        assert not support.tracebacks(sandbox)


@pytest.fixture
def hub(fleet):
    return fleet.hub.client


@pytest.fixture
def plane(fleet):
    return fleet.members["member1"]


@pytest.fixture
def member(plane):
    return plane.client


@pytest.fixture
async def joined(hub, member):
    """The tests after the first share one membership, which this makes or leaves as it is."""
    return await await_operator(hub, await join(hub, member, Request("member1"), pytest.fail), 30)


async def stored(hub):
    return (await hub.get(SECRET, SYSTEM_NAMESPACE, "member1-credential"))["data"]


async def operator_says(hub, words):
    async def message():
        conditions = Cluster.parse(await hub.get(CLUSTER, "", "member1")).status.conditions
        return getattr(find_condition(conditions, OPERATOR_READY), "message", "")

    return await eventually(message, lambda said: words in said)


async def test_a_join_that_fails_leaves_nothing(hub, plane, member):
    async def refused(words, client=member, **request):
        with pytest.raises(FederationError, match=words):
            await join(hub, client, Request("member1", **request), pytest.fail)

    await refused("the hub's own API server", hub)
    await refused("metadata.labels", labels={"team": "not a value"})
    await refused("apiEndpoint", spec={"apiEndpoint": "http://127.0.0.1"})
    unverified = replace(await member.credentials.access(), tls=tls_context("", verify=False))
    async with Client(Fixed(unverified)) as client:
        await refused("does not verify the member's certificate", client)
    async with Client(Fixed(replace(await member.credentials.access(), tls_server_name="127.0.0.1"))) as client:
        await refused("has tls-server-name", client)
    await member.apply(SERVICE_ACCOUNT, {"metadata": {"namespace": "default", "name": "reader"}})
    grant = {"roleRef": {"kind": "ClusterRole", "name": "view"}}
    grant["subjects"] = [{"kind": "ServiceAccount", "namespace": "default", "name": "reader"}]
    await member.create(CLUSTER_ROLE_BINDING, {"metadata": {"name": "reader"}, **grant})
    token = await member.request("POST", SERVICE_ACCOUNT.path("default", "reader", "token"), {"spec": {}})
    async with connect("member1", plane.server, plane.authority, token["status"]["token"]) as client:
        await eventually(lambda: client.list(NAMESPACE))
        await refused("must be an administrator's", client)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = {"apiEndpoint": f"https://127.0.0.1:{closed.getsockname()[1]}"}
        await refused("taken back: cannot reach member1", spec=nowhere, seconds=1.5)

    assert not await hub.list(CLUSTER)
    assert not await hub.list(SECRET, SYSTEM_NAMESPACE)
    for resource in (CLUSTER_ROLE_BINDING, SERVICE_ACCOUNT, SECRET):
        assert not await member.list(resource, labelSelector=PART)


async def test_join_records_the_member_and_stores_only_its_own_token(fleet, hub, plane, member):
    command = "join", "member1", f"--cluster-kubeconfig={plane.kubeconfig}", "-ojson"
    cluster = json.loads((await federation(*command, "-l", "a=1,b=2", "--provider=aws", plane=fleet.hub)).stdout)
    assert Cluster.parse(cluster).ready
    assert cluster["metadata"]["labels"] == {"a": "1", "b": "2"}
    assert [cluster["spec"][field] for field in ("provider", "region", "zones")] == ["aws", "us-east", ["us-east-1"]]
    credential = await stored(hub)
    assert credential.keys() == {"token", "caBundle"}
    assert b64decode(credential["token"]).decode() != plane.token

    again = await join(hub, member, Request("member1", labels={"b": "3"}), pytest.fail)
    assert (again.metadata.labels, again.spec.provider) == ({"a": "1", "b": "3"}, "aws")
    assert await stored(hub) == credential
    with pytest.raises(FederationError, match="already joined as member1"):
        await join(hub, member, Request("twin"), pytest.fail)


async def test_another_hub_s_member_is_not_taken_unasked(joined, hub, member):
    elsewhere = {"metadata": {"annotations": {"kube-federation.dev/server": "another"}}}
    await member.patch(CLUSTER_ROLE_BINDING, "", "federation-member", elsewhere)
    ended = {"metadata": {"annotations": {"kube-federation.dev/member": "a-token-that-has-ended"}}}
    await hub.patch(SECRET, SYSTEM_NAMESPACE, "member1-credential", ended)
    before = await stored(hub)
    with pytest.raises(FederationError, match="member1 of another hub"):
        await join(hub, member, Request("member1"), pytest.fail)
    await join(hub, member, Request("member1", take_over=True), pytest.fail)
    assert await stored(hub) != before


async def test_a_rotated_token_is_taken_up_without_a_restart(joined, hub, plane, member):
    before = await stored(hub)
    await join(hub, member, Request("member1", rotate=True), pytest.fail)
    [token] = await member.list(SECRET, SYSTEM_NAMESPACE)
    assert token["data"]["token"] == (await stored(hub))["token"] != before["token"]

    async def refuses(client):
        with suppress(ApiError):
            return not await client.list(NAMESPACE)
        return True

    # An API server remembers a good token for some seconds.
    async with connect("old", plane.server, plane.authority, b64decode(before["token"]).decode()) as old:
        await eventually(lambda: refuses(old))
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "rotated"}}
    await create(hub, policy(settings), settings)
    await eventually(lambda: find(member, settings))


async def test_only_an_account_that_the_hub_made_gets_rights(joined, fleet, hub, member):
    await fleet.hub.create_namespace("fresh")
    for namespace in ("fresh", "default"):  # The sandbox has an account `spark` in default.
        application = spark_application(namespace)
        await create(hub, policy(application), application)
        await eventually(lambda application=application: find(member, application))
    [grant] = await member.list(ROLE_BINDING, labelSelector=f"{PART}=driver")
    assert grant["subjects"] == [{"kind": "ServiceAccount", "namespace": "fresh", "name": "spark"}]


async def test_a_member_s_own_operator_keeps_its_api_and_is_waited_for(joined, hub, member):
    labels = {"app.kubernetes.io/name": "spark-operator"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "theirs"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"namespace": "default", "name": "theirs", "labels": labels}
    theirs = await member.create(DEPLOYMENT, {"metadata": metadata, "spec": spec})
    await operator_says(hub, "kubeflow: the member's own operator default/theirs has no ready pod")
    await eventually(lambda: member.get(*OPERATOR), lambda ours: apis_of(ours) == {"apache"})

    application = spark_application("default", "waits")
    await create(hub, policy(application), application)
    await eventually(
        lambda: hub.get(BINDING, "default", "waits-sparkapplication"),
        lambda binding: "has no ready Spark operator" in str(binding["status"]["conditions"]),
    )
    assert not await find(member, application)
    await member.patch(DEPLOYMENT, "default", "theirs", {"spec": {"replicas": 1}})
    await eventually(lambda: find(member, application))

    await member.delete(DEPLOYMENT, theirs)
    await operator_says(hub, "kubeflow and apache: the managed operator is ready")


async def test_the_operator_goes_when_it_is_no_longer_asked_for(joined, hub, member):
    await join(hub, member, Request("member1", {"sparkOperator": "Own"}), pytest.fail)
    await eventually(lambda: hub.get(CLUSTER, "", "member1"), lambda found: OPERATOR_READY not in str(found["status"]))
    assert not await member.list(POD, SYSTEM_NAMESPACE)
    assert not await member.list(CLUSTER_ROLE_BINDING, labelSelector=f"{PART}=operator")


async def test_only_force_leaves_a_member_that_cannot_be_reached(joined, fleet, hub, plane, member):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": "stranded"}}
    pod["metadata"]["annotations"] = pretending("forever")
    pod["spec"] = {"containers": [{"name": "main", "image": "none"}]}
    await create(hub, policy(pod), pod)
    await eventually(lambda: find(member, pod))
    await plane.api_server.kill()

    refused = await federation("unjoin", "member1", plane=fleet.hub, check=False)
    assert refused.returncode == 1
    assert "Nothing was changed" in refused.stderr
    assert "taints" not in (await hub.get(CLUSTER, "", "member1"))["spec"]

    done = json.loads((await federation("unjoin", "member1", "--force", "-ojson", plane=fleet.hub)).stdout)
    assert "Pod default/stranded" in done["left"]
    assert "kubectl delete clusterrolebinding federation-member" in done["left"][-1]
    assert not await hub.list(CLUSTER)
    assert not await hub.list(SECRET, SYSTEM_NAMESPACE)


async def test_the_hub_gives_way_to_karmada(fleet, hub):
    spec = {"holderIdentity": "karmada", "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
    await hub.create(LEASE, {"metadata": {"namespace": "default", "name": "karmada-controller-manager"}, "spec": spec})
    await eventually(lambda: not fleet.hub_controller.running)
    assert await fleet.hub_controller.wait() == 1
    assert "Error: Karmada's controllers run on this hub" in fleet.hub_controller.tail()
