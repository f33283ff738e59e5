"""The chart, installed by Helm. Its pods run as processes, with their own ServiceAccounts' rights.

The sandbox's member1 is the cluster that the chart goes into, and member2 is the one that joins.
"""

import base64
from types import SimpleNamespace

import pytest
import yaml

from e2e.installing import CHART, RESTRICTED, assert_nothing_was_refused, helm, live_through, rolled_out
from e2e.support import create, eventually, federation, find, policy
from federation.api.objects import dig
from federation.api.resources import BINDING, CRD, KUBEFLOW_APPLICATION, NAMESPACE, POD, POLICY, SECRET, Resource
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.sandbox.fleet import Sandbox
from federation.spark.crds import spark_crds

VOLUME = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
SMALL = "--set=hub.replicas=1,dashboard.enabled=false"


@pytest.fixture(scope="module")
async def site(tmp_path_factory):
    async with Sandbox(tmp_path_factory.mktemp("install")) as sandbox:
        await sandbox.start_planes()
        yield SimpleNamespace(host=sandbox.members["member1"], member=sandbox.members["member2"], bare=sandbox.hub)


async def test_install_join_run_upgrade_unjoin_uninstall(site, tmp_path):
    await live_through(site.host, site.member, tmp_path)


async def provision(client, namespace, name):
    """The sandbox has no storage provisioner."""
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    await client.create(
        VOLUME,
        {"metadata": {"name": name}, "spec": size | {"capacity": {"storage": "8Gi"}, "hostPath": {"path": "/unused"}}},
    )
    metadata = {"namespace": namespace, "name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    spec = size | {"volumeName": name, "resources": {"requests": {"storage": "8Gi"}}}
    await client.create(CLAIM, {"metadata": metadata, "spec": spec})


async def test_a_dedicated_api_server_propagates_every_kind_and_outlives_the_release(site, tmp_path):
    host, namespace = site.host.client, "dedicated"
    await host.create(NAMESPACE, {"metadata": {"name": namespace, "labels": RESTRICTED}})
    await provision(host, namespace, "etcd-federation-apiserver-0")
    release = "federation", CHART, SMALL, "--set=dedicated.enabled=true"
    await helm(site.host, "install", *release, namespace=namespace)
    controllers = await rolled_out(host, "federation-hub", "0.1.0", namespace)

    # In place of a port-forward.
    server = await host.get(POD, namespace, "federation-apiserver-0")
    admin = yaml.safe_load(
        base64.b64decode((await host.get(SECRET, namespace, "federation-admin"))["data"]["kubeconfig"])
    )
    admin["clusters"][0]["cluster"]["server"] = f"https://{server['status']['podIP']}:6443"
    hub = SimpleNamespace(kubeconfig=tmp_path / "hub.kubeconfig")
    hub.kubeconfig.write_text(yaml.safe_dump(admin))

    await federation("join", "east", f"--cluster-kubeconfig={site.member.kubeconfig}", "--no-operator", plane=hub)
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "web"}]}}
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "default", "name": "web"}}
    web["spec"] = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    async with Client(Kubeconfig(hub.kubeconfig)) as client:
        await create(client, policy(web), web)
        await eventually(lambda: find(client, web), lambda found: dig(found, "status", "readyReplicas") == 2)
        assert not await client.list(POD)
        await assert_nothing_was_refused(host, controllers)

        async def keys():
            return (await host.get(SECRET, namespace, "federation-pki"))["data"]

        first = await keys()
        await helm(site.host, "upgrade", *release, namespace=namespace)
        assert await keys() == first

        await helm(site.host, "uninstall", "federation", namespace=namespace)
        await eventually(lambda: host.list(POD, namespace), lambda found: not found, timeout=60)
        assert dig(await find(site.member.client, web), "status", "readyReplicas") == 2

        again = "--set=hub.replicas=0,dedicated.url=https://hub.example.com"
        await helm(site.host, "install", *release, again, namespace=namespace)
        assert {key for key, value in (await keys()).items() if first[key] != value} == {"host", "tls.crt", "tls.key"}
        await eventually(lambda: client.get(BINDING, "default", "web-deployment"), timeout=90)
    await helm(site.host, "uninstall", "federation", namespace=namespace)


async def test_an_existing_api_server_gets_the_crds(site):
    host, namespace = site.host.client, "external"
    await host.create(NAMESPACE, {"metadata": {"name": namespace}})
    kubeconfig = {"kubeconfig": site.bare.kubeconfig.read_text()}
    await host.create(SECRET, {"metadata": {"namespace": namespace, "name": "hub"}, "stringData": kubeconfig})
    [theirs] = [crd for crd in spark_crds() if crd["metadata"]["name"] == KUBEFLOW_APPLICATION.crd_name]
    theirs = await site.bare.client.create(CRD, theirs)

    await helm(
        site.host, "install", "federation", CHART, SMALL, "--set=external.kubeconfigSecret=hub", namespace=namespace
    )
    await rolled_out(host, "federation-hub", "0.1.0", namespace)
    assert await site.bare.client.list(POLICY) == []
    await helm(site.host, "uninstall", "federation", namespace=namespace)

    # Installed in that cluster itself, the chart would take none of these CRDs for its own, and refuses Karmada's.
    rehearsal = "install", "federation", CHART, "--dry-run=server"
    assert "kind: CustomResourceDefinition" not in (await helm(site.bare, *rehearsal)).stdout
    assert "labels" not in (await site.bare.client.get(CRD, "", theirs["metadata"]["name"]))["metadata"]
    await site.bare.client.patch(CRD, "", POLICY.crd_name, {"metadata": {"labels": None}})
    refused = await helm(site.bare, *rehearsal, check=False)
    assert refused.returncode == 1
    assert f"{POLICY.crd_name} is Karmada's own CRD" in refused.stderr
