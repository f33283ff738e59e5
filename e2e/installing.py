"""An installation's whole life, which e2e/test_install.py runs in a sandbox and e2e/kind/install.py on kind.

A cluster here is anything with a `kubeconfig` and an administrator's `client`.
"""

import shutil
from pathlib import Path

import yaml

from e2e.support import create, eventually, federation, find, pods, policy, pretending, reaches, run
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.objects import dig
from federation.api.resources import (
    BINDING,
    CLUSTER,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRD,
    DEPLOYMENT,
    FEDERATED_QUOTA,
    NAMESPACE,
    POD,
    POLICY,
    RESOURCE_QUOTA,
    SECRET,
    SERVICE_ACCOUNT,
)
from federation.sandbox import tools

ROOT = Path(__file__).parents[1]
CHART = ROOT / "charts/federation"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


async def helm(cluster, *arguments, namespace=SYSTEM_NAMESPACE, **options):
    program = await tools.fetch(*tools.HELM) / "helm"
    home = str(cluster.kubeconfig.with_name("helm"))
    env = dict.fromkeys(("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"), home)
    return await run(program, f"--kubeconfig={cluster.kubeconfig}", "-n", namespace, *arguments, env=env, **options)


async def rolled_out(client, name, tag, namespace=SYSTEM_NAMESPACE):
    """Wait until all of a Deployment's pods are Ready, and of this tag. Returns them."""

    async def probe():
        wanted = (await client.get(DEPLOYMENT, namespace, name))["spec"]["replicas"]
        found = await client.list(POD, namespace, labelSelector=f"app.kubernetes.io/name={name}")
        states = [(pod["spec"]["containers"][0]["image"], pod["status"]["containerStatuses"][0]) for pod in found]
        assert [(image.rpartition(":")[2], status["ready"]) for image, status in states] == [(tag, True)] * wanted
        return found

    return await eventually(probe, timeout=120)


async def log_of(client, pod):
    path = POD.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")
    return "\n".join([line.decode() async for line in client.lines(path)])


async def assert_nothing_was_refused(client, running):
    for pod in running:
        log = await log_of(client, pod)
        assert "forbidden" not in log.lower(), log
        assert "Traceback" not in log, log


def documented_example():
    """The objects that docs/install.md has its reader apply."""
    block = (ROOT / "docs/install.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    return list(yaml.safe_load_all(block))


def older_chart(folder):
    """One whose PropagationPolicy has no short name yet."""
    chart = shutil.copytree(CHART, folder / "older")
    file = chart / f"definitions/{POLICY.crd_name}.yaml"
    crd = yaml.safe_load(file.read_text())
    del crd["spec"]["names"]["shortNames"]
    file.write_text(yaml.safe_dump(crd))
    return chart


async def live_through(hub, member, folder, *join_options):
    """The image must be there as kube-federation:1 and kube-federation:2."""
    for cluster in (hub, member):
        await cluster.client.create(NAMESPACE, {"metadata": {"name": SYSTEM_NAMESPACE, "labels": RESTRICTED}})

    installed = await helm(hub, "install", "federation", older_chart(folder), "--set-string=image.tag=1", "--wait")
    assert "federation join NAME" in installed.stdout
    replicas = await rolled_out(hub.client, "federation-hub", "1")
    assert len(replicas) == 2

    joining = "join", "east", f"--cluster-kubeconfig={member.kubeconfig}", "--timeout=120", *join_options
    joined = await federation(*joining, plane=hub)
    assert joined.stdout == "east joined, and is Ready\nkubeflow and apache: the managed operator is ready\n"

    # It names no ServiceAccount, and its namespace is not in the member yet.
    *_, pi = example = documented_example()
    namespace = pi["metadata"]["namespace"]
    await create(hub.client, *example)
    await reaches(hub.client, pi, "COMPLETED", timeout=300)
    [driver] = await pods(member.client, namespace, "driver")
    assert driver["spec"]["serviceAccountName"] == "spark"
    assert "Pi is roughly 3." in await log_of(member.client, driver)
    await assert_nothing_was_refused(member.client, [driver])

    lasting = pi | {"metadata": {"namespace": namespace, "name": "lasting"}}
    lasting["spec"] = pi["spec"] | {"arguments": ["1000000"]}
    lasting["spec"]["driver"] = pi["spec"]["driver"] | {"annotations": pretending("forever")}
    await create(hub.client, lasting)
    await reaches(hub.client, lasting, "RUNNING", timeout=120)

    async def running():
        return [pod["metadata"]["uid"] for pod in await pods(member.client, namespace, "driver", "Running")]

    before = await running()
    assert len(before) == 1

    # The hub's cluster would run a Deployment itself.
    labels = {"app": "local"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    local = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": "local"}}
    local["spec"] = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    await create(hub.client, policy(local), local)
    await eventually(
        lambda: hub.client.get(BINDING, namespace, "local-deployment"),
        lambda binding: "runs a Deployment itself" in str(binding["status"]["conditions"]),
    )
    assert not await find(member.client, local)

    exported = policy(local | {"metadata": {"namespace": namespace, "name": "exported"}})
    exported["metadata"]["finalizers"] = ["karmada.io/propagation-policy-controller"]
    await hub.client.delete(POLICY, await create(hub.client, exported))
    await eventually(lambda: find(hub.client, exported), lambda found: found is None)
    await assert_nothing_was_refused(hub.client, replicas + await rolled_out(hub.client, "federation-dashboard", "1"))
    await assert_nothing_was_refused(member.client, await rolled_out(member.client, "federation-operator", "1"))

    assert "shortNames" not in (await hub.client.get(CRD, "", POLICY.crd_name))["spec"]["names"]
    await helm(hub, "upgrade", "federation", CHART, "--set-string=image.tag=2", "--set=dashboard.enabled=false")
    assert (await hub.client.get(CRD, "", POLICY.crd_name))["spec"]["names"]["shortNames"] == ["pp"]
    replicas = await rolled_out(hub.client, "federation-hub", "2")
    await rolled_out(member.client, "federation-operator", "2")
    assert await running() == before
    await assert_nothing_was_refused(hub.client, replicas)

    assigned = {"staticAssignments": [{"clusterName": "east", "hard": {"pods": "50"}}], "overall": {"pods": "50"}}
    quota = {"apiVersion": FEDERATED_QUOTA.api_version, "kind": FEDERATED_QUOTA.kind_name, "spec": assigned}
    await create(hub.client, quota | {"metadata": {"namespace": namespace, "name": "share"}})
    await eventually(lambda: member.client.list(RESOURCE_QUOTA, namespace))

    left = await federation("unjoin", "east", plane=hub)
    assert left.stdout == f"stopping in east:\n  SparkApplication {namespace}/lasting (running)\neast unjoined\n"
    assert not await hub.client.list(CLUSTER)
    assert not await member.client.list(RESOURCE_QUOTA, namespace)
    assert not await hub.client.find(SECRET, SYSTEM_NAMESPACE, "east-credential")
    for resource in (POD, SECRET, SERVICE_ACCOUNT, CLUSTER_ROLE, CLUSTER_ROLE_BINDING):
        await eventually(
            lambda resource=resource: member.client.list(resource, labelSelector="kube-federation.dev/part"),
            lambda found: not found,
            timeout=60,
        )
    await eventually(running, lambda found: not found, timeout=60)

    kept = [await hub.client.list(resource, namespace) for resource in (POLICY, BINDING)]
    await helm(hub, "uninstall", "federation")
    assert not await hub.client.find(CLUSTER_ROLE, "", "federation-hub")
    await eventually(lambda: hub.client.list(POD, SYSTEM_NAMESPACE), lambda found: not found, timeout=60)
    for resource, earlier in zip((POLICY, BINDING), kept, strict=True):
        now = await hub.client.list(resource, namespace)
        assert [each["metadata"]["uid"] for each in now] == [each["metadata"]["uid"] for each in earlier] != []
    assert dig(await find(hub.client, pi), "status", "applicationState", "state") == "COMPLETED"
