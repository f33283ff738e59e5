"""Every file in policies/ does what its README says. Spark's pods are pretended."""

import re
from pathlib import Path

import pytest
import yaml

from e2e import workloads
from e2e.placing import cluster_with, placed, shares, waits
from e2e.support import create, end_pod, eventually, pods, policy, pretending, reaches
from e2e.workloads import bound, seen
from federation.api.objects import dig
from federation.api.resources import FEDERATED_QUOTA, POD, PRIORITY_CLASS, RESOURCE_QUOTA

FOLDER = Path(__file__).parent.parent / "policies"
SHARES = {
    "duplicated": {"member1": 2, "member2": 2},
    "by-label": {"member1": 1},
    "by-region": {"member2": 1},
    "fallback": {"member2": 1},
    "overflow": {"member1": 4, "member2": 2},
    "static-weights": {"member1": 4, "member2": 2},
    "dynamic-weights": {"member1": 2, "member2": 2},
}
SIZES = {"aggregated": [4], "spread": [1, 3]}
"""Where the members are equally good."""


@pytest.fixture
def apply(fleet, hub, namespace):
    async def apply(name):
        """Create a file's objects, and return its workloads."""
        objects = list(yaml.safe_load_all((FOLDER / f"{name}.yaml").read_text()))
        for obj in objects:
            if obj["kind"] != "PriorityClass":
                obj["metadata"]["namespace"] = namespace
            if obj["kind"] == "SparkApplication":
                obj["spec"]["driver"]["annotations"] = pretending("forever")
        await create(hub, *objects)
        return [obj for obj in objects if obj["kind"] in ("Deployment", "SparkApplication")]

    return apply


def test_no_example_is_left_out():
    files = {path.stem for path in FOLDER.glob("*.yaml")}
    assert files == {*SHARES, *SIZES, *re.findall(r'await apply\("([a-z-]+)"\)', Path(__file__).read_text())}
    assert files == set(re.findall(r"\]\(([a-z-]+)\.yaml\)", (FOLDER / "README.md").read_text()))


@pytest.mark.parametrize("name", [*SHARES, *SIZES])
async def test_replicas(name, apply, fleet, hub):
    [workload] = await apply(name)
    given = await placed(hub, workload)
    assert given == SHARES[name] if name in SHARES else sorted(given.values()) == SIZES[name]
    for member, count in given.items():
        copy = await seen(fleet.members[member].client, workload, lambda it: dig(it, "status", "readyReplicas"))
        assert copy["spec"]["replicas"] == count
    # The next example divides by room.
    await workloads.delete(hub, workload)
    for member in given:
        client = fleet.members[member].client
        await eventually(lambda client=client: client.list(POD, workload["metadata"]["namespace"]), lambda it: not it)


async def test_tolerations(apply, hub, namespace):
    intolerant = workloads.deployment(namespace)
    async with cluster_with(hub, "member2", taints=[{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]):
        await create(hub, policy(intolerant, "member2"), intolerant)
        assert "member2: has the taint dedicated:NoSchedule" in await waits(hub, intolerant, "NoClusterFit")
        [workload] = await apply("tolerations")
        assert await placed(hub, workload) == {"member2": 1}
    assert await placed(hub, intolerant) == {"member2": 1}


async def test_together(apply, hub):
    front, back = [await placed(hub, each) for each in await apply("together")]
    assert len(front) == 1
    assert front == back


async def test_apart(apply, hub):
    members = [name for each in await apply("apart") for name in await placed(hub, each)]
    assert sorted(members) == ["member1", "member2"]


async def test_spark_whole(apply, hub):
    [application] = await apply("spark-whole")
    assert list((await placed(hub, application)).values()) == [2]
    await reaches(hub, application, "RUNNING")


async def test_spark_split(apply, hub):
    [application] = await apply("spark-split")
    assert await placed(hub, application) == {"member1": 2, "member2": 1}
    await reaches(hub, application, "RUNNING")


async def test_priority(apply, hub):
    try:
        [application] = await apply("priority")
        await bound(hub, application, lambda it: shares(it) and it["spec"]["schedulePriority"] == {"priority": 1000})
    finally:
        await hub.delete(PRIORITY_CLASS, {"metadata": {"name": "urgent-batch"}})


async def test_failover(apply, hub, member1, member2, namespace):
    [application] = await apply("failover")
    for member, exit_code in ((member1, 1), (member2, 0)):
        [driver] = await eventually(lambda member=member: pods(member, namespace, "driver", "Running"))
        await end_pod(member, driver, exit_code)
    await reaches(hub, application, "COMPLETED")


async def test_overrides(apply, member1, member2):
    [workload] = await apply("overrides")
    for member, image in ((member1, "nginx:1.27"), (member2, "mirror.example.com/nginx:1.27")):
        assert (await seen(member, workload))["spec"]["template"]["spec"]["containers"][0]["image"] == image


async def test_dependencies(apply, member1, namespace):
    await apply("dependencies")
    assert (await seen(member1, workloads.config_map(namespace, "greeting")))["data"] == {"GREETING": "hello"}


async def test_quota(apply, hub, member1, member2, namespace):
    await apply("quota")
    for member, cpus in ((member1, "6"), (member2, "4")):
        quota = await eventually(lambda member=member: member.find(RESOURCE_QUOTA, namespace, "budget"))
        assert quota["spec"]["hard"] == {"cpu": cpus}
    await eventually(
        lambda: hub.get(FEDERATED_QUOTA, namespace, "budget"), lambda it: it["status"]["overallUsed"] == {"cpu": "6"}
    )
