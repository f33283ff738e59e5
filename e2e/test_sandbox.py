import pytest

from e2e.support import create, end_pod, eventually, kubectl, pods, pretending, reread
from federation.api.objects import dig
from federation.api.resources import DEPLOYMENT, NODE, POD


def pod(namespace, name="pod", annotations=None, restart="Never", **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations or {}, **metadata},
        "spec": {"restartPolicy": restart, "containers": [{"name": "main", "image": "example"}]},
    }


async def in_phase(client, obj, phase):
    return await eventually(lambda: reread(client, obj), lambda found: dig(found, "status", "phase") == phase)


def exit_code(obj):
    return obj["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]


async def test_only_members_have_nodes(hub, member1):
    assert await hub.list(NODE) == []
    assert {node["status"]["allocatable"]["cpu"] for node in await member1.list(NODE)} >= {"64"}


async def test_a_deployment_becomes_available_and_is_collected(member1, namespace):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod(namespace, restart="Always")["spec"]}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    web = await member1.create(DEPLOYMENT, {"metadata": {"namespace": namespace, "name": "web"}, "spec": spec})
    await eventually(lambda: reread(member1, web), lambda found: found["status"]["availableReplicas"] == 3)
    await member1.delete(DEPLOYMENT, web)
    await eventually(lambda: pods(member1, namespace), lambda found: found == [])


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (3, "Failed")])
async def test_a_pod_runs_until_it_is_ended(planes, member1, namespace, code, phase):
    created = await create(member1, pod(namespace, annotations=pretending("forever")))
    await in_phase(member1, created, "Running")
    logs = await kubectl(planes.members["member1"], "logs", "-n", namespace, "pod")
    assert logs.stdout == "sandbox: pretending to run example\n"
    await end_pod(member1, created, code)
    assert exit_code(await in_phase(member1, created, phase)) == code


async def test_a_deleted_pod_ends_before_it_goes(member1, namespace):
    created = await create(member1, pod(namespace, restart="Always"))
    running = await in_phase(member1, created, "Running")
    await member1.delete(POD, running)
    seen = []
    async for event in member1.watch(POD, namespace, running["metadata"]["resourceVersion"]):
        seen.append((event["type"], dig(event, "object", "status", "phase")))
        if event["type"] == "DELETED":
            break
    assert ("MODIFIED", "Failed") in seen
    assert exit_code(event["object"]) == 143
