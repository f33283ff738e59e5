"""Placement against real schedulers. A member has 4 nodes of 64 CPUs, so each holds one executor of 40."""

import pytest

from e2e import workloads
from e2e.placing import cluster_with, placed, shares, waits
from e2e.support import create, end_pod, eventually, find, pods, policy, reaches, spark_application
from e2e.workloads import bound, edit, seen
from federation.api import marks
from federation.api.objects import dig
from federation.api.quantity import UNIT, parse_amounts
from federation.api.resources import CLUSTER, FEDERATED_QUOTA, RESOURCE_QUOTA

DIVIDED = {"replicaScheduling": {"replicaSchedulingType": "Divided"}}


@pytest.fixture
def submit(fleet, hub, namespace):
    async def submit(name, executors, cores=40, members=("member1",), placement=None, executor=None, **options):
        executor = {"cores": cores} | (executor or {})
        application = spark_application(
            namespace, name, executors=executors, run_seconds="forever", executor=executor, **options
        )
        return await create(hub, policy(application, *members, placement=placement), application)

    return submit


async def running(member, namespace, executors):
    """Wait until exactly so many executors run, and return the drivers that do."""
    __tracebackhide__ = True
    await eventually(lambda: pods(member, namespace, "executor", "Running"), lambda found: len(found) == executors)
    return await pods(member, namespace, "driver", "Running")


def quota(namespace, kind="FederatedResourceQuota", **spec):
    version = "v1" if kind == "ResourceQuota" else FEDERATED_QUOTA.api_version
    return workloads.manifest(version, kind, namespace, "budget", spec=spec)


async def test_the_real_scheduler_finds_room_for_all_that_was_admitted(submit, hub, member1, namespace):
    sizes = {"first": (4, 20), "second": (4, 20), "third": (4, 20)}
    for name, (executors, cores) in sizes.items():
        await submit(name, executors, cores)
    assert len(await running(member1, namespace, 12)) == 3

    # 13 CPUs are free, and no node has 8 of them.
    pieces, huge = await submit("pieces", 1, 8), await submit("huge", 1, 80)
    assert "member1: waiting for room for 8 CPUs on one node for executor" in await waits(hub, pieces, "Queued")
    assert "member1: executor needs 80 CPUs, the largest node has 64" in await waits(hub, huge, "NoClusterFit")
    assert await find(member1, pieces) is None

    def counted(cluster):
        summary = cluster["status"]["resourceSummary"]
        cpus = [parse_amounts(summary.get(each)).get("cpu", 0) // UNIT for each in ("allocatable", "allocated")]
        return cpus == [256, 243] and not summary.get("reserved") and cluster["status"]["nodeSummary"]["readyNum"] == 4

    await eventually(lambda: hub.get(CLUSTER, "", "member1"), counted)


async def test_with_room_for_one_the_other_follows_its_end(submit, hub, member1, namespace):
    applications = {name: await submit(name, 3) for name in ("one", "two")}
    [driver] = await running(member1, namespace, 3)
    first = applications.pop(driver["metadata"]["labels"]["sparkoperator.k8s.io/app-name"])
    [second] = applications.values()
    await waits(hub, second, "Queued")
    assert await find(member1, second) is None
    await end_pod(member1, driver)
    await reaches(hub, first, "COMPLETED")
    await reaches(hub, second, "RUNNING")
    await running(member1, namespace, 3)


async def test_a_duplicated_application_waits_until_both_members_have_room(submit, hub, member1, namespace):
    await placed(hub, other := await submit("other", 3, members=["member2"]))
    application = await submit("both", 3, members=["member1", "member2"])
    assert "member2: waiting for room" in await waits(hub, application, "Queued")
    assert await find(member1, application) is None
    await workloads.delete(hub, other)
    assert await placed(hub, application) == {"member1": 3, "member2": 3}


async def test_a_member_that_opens_again_gets_only_the_growth(fleet, hub, namespace):
    web = workloads.deployment(namespace, replicas=6)
    async with cluster_with(hub, "member2", taints=[{"key": "closed", "effect": "NoSchedule"}]):
        await create(hub, policy(web, placement=DIVIDED), web)
        assert await placed(hub, web) == {"member1": 6}
    await edit(hub, web, spec={"replicas": 8})
    await bound(hub, web, lambda binding: shares(binding) == {"member1": 6, "member2": 2})


async def test_growth_waits_while_the_member_keeps_the_previous_spec(submit, hub, member1, namespace):
    growing, other = await submit("growing", 2), await submit("other", 2)
    drivers = await running(member1, namespace, 4)
    await edit(hub, growing, spec={"executor": {"instances": 4}})
    assert "keep the previous spec" in await waits(hub, growing, "Queued")
    assert (await find(member1, growing))["spec"]["executor"]["instances"] == 2
    assert [each["metadata"]["uid"] for each in await running(member1, namespace, 4)] == [
        each["metadata"]["uid"] for each in drivers
    ]
    await workloads.delete(hub, other)
    await seen(member1, growing, lambda copy: copy["spec"]["executor"]["instances"] == 4)
    assert await placed(hub, growing) == {"member1": 4}


async def test_a_suspended_application_holds_no_room_and_queues_on_resume(submit, hub, member1, namespace):
    first = await submit("first", 3)
    await running(member1, namespace, 3)
    second = await submit("second", 3)
    await waits(hub, second, "Queued")
    await edit(hub, first, spec={"suspend": True})
    await reaches(hub, second, "RUNNING")
    await edit(hub, first, spec={"suspend": False})
    await waits(hub, first, "Queued")
    assert (await find(member1, first))["spec"]["suspend"] is True
    await workloads.delete(hub, second)
    await reaches(hub, first, "RUNNING")


async def test_node_shapes_are_room_and_a_restart_rebuilds_reservations(submit, fleet, hub):
    """Nothing adds the node, so the room is held by a reservation and a pending pod alone."""
    shape = {"name": "large", "allocatable": {"cpu": 100, "memory": "64Gi"}, "labels": {"size": "xl"}, "maxNodes": 2}
    first = await submit("first", 1, 90)
    await waits(hub, first, "NoClusterFit")
    async with cluster_with(hub, "member1", nodeShapes=[shape]):
        await placed(hub, first)
        # The driver of this one never starts, so its executor is only a reservation.
        second = await submit("second", 1, 90, driver={"schedulerName": "absent"})
        await placed(hub, second)
        await fleet.hub_controller.restart()
        third = await submit("third", 1, 90)
        await waits(hub, third, "Queued")
        await workloads.delete(hub, second)
        assert await placed(hub, third) == {"member1": 1}


async def test_a_members_own_quota_counts_requests_and_limits(submit, hub, member1, namespace):
    await create(member1, quota(namespace, "ResourceQuota", hard={"requests.cpu": 8, "limits.memory": "3Gi"}))
    await eventually(lambda: member1.get(RESOURCE_QUOTA, namespace, "budget"), lambda it: it["status"]["used"])
    assert "needs 9 of requests.cpu, quota budget allows 8" in await waits(hub, await submit("a", 1, 8), "NoClusterFit")
    await submit("first", 1, 1)
    [driver] = await running(member1, namespace, 1)
    second = await submit("second", 1, 1)
    assert "of limits.memory within quota budget" in await waits(hub, second, "QuotaExceeded")
    await end_pod(member1, driver)
    await reaches(hub, second, "RUNNING")


async def test_overall_caps_a_namespace_across_members(submit, hub, member1, namespace):
    budget = await create(hub, quota(namespace, overall={"cpu": 5}))
    await seen(hub, budget, lambda it: dig(it, "status", "overall"))
    await submit("first", 2, 1)
    [driver] = await running(member1, namespace, 2)
    second = await submit("second", 2, 1, members=["member2"])
    assert "within FederatedResourceQuota budget" in await waits(hub, second, "QuotaExceeded")
    await end_pod(member1, driver)
    assert await placed(hub, second) == {"member2": 2}


async def test_static_assignments_become_quotas_in_members(fleet, hub, member1, member2, namespace):
    def assign(**cpus):
        return [{"clusterName": name, "hard": {"cpu": cpu}} for name, cpu in cpus.items()]

    def enforced(words):
        return lambda it: words in it["status"]["conditions"][0]["message"]

    theirs = await create(member2, local := quota(namespace, "ResourceQuota", hard={"pods": "7"}))
    budget = await create(hub, quota(namespace, overall={"cpu": 10}, staticAssignments=assign(member1=6, member2=4)))
    await seen(member1, local, lambda it: it["spec"]["hard"] == {"cpu": "6"})
    await seen(hub, budget, enforced("member2: a ResourceQuota named budget is already there"))

    await edit(hub, budget, spec={"staticAssignments": assign(member1=11)})
    await seen(hub, budget, enforced("they add up to more cpu than overall"))
    await edit(hub, budget, spec={"staticAssignments": assign(member1=9)})
    await seen(member1, local, lambda it: it["spec"]["hard"] == {"cpu": "9"})
    await workloads.delete(hub, budget)
    await workloads.gone(member1, local)
    assert (await find(member2, local))["spec"] == theirs["spec"]


async def test_twelve_executors_at_two_to_one_are_eight_and_four(submit, hub, member1, member2, namespace):
    weights = [{"targetCluster": {"clusterNames": [f"member{n}"]}, "weight": 3 - n} for n in (1, 2)]
    placement = {"replicaScheduling": {"weightPreference": {"staticWeightList": weights}}}
    application = await submit("split", 12, 1, (), placement, annotations={marks.SPLIT: "shards"})
    assert await placed(hub, application) == {"member1": 8, "member2": 4}
    drivers = {}
    for index, (member, share) in enumerate(((member1, 8), (member2, 4))):
        [drivers[member]] = await running(member, namespace, share)
        env = {each["name"]: each.get("value") for each in drivers[member]["spec"]["containers"][0]["env"]}
        assert (env["FEDERATION_PART_INDEX"], env["FEDERATION_PART_SHARE"]) == (str(index), str(share))
    await seen(hub, application, lambda it: len(it["status"]["executorState"]) == 12)
    for member, driver in drivers.items():
        await end_pod(member, driver)
    await reaches(hub, application, "COMPLETED")


async def test_what_is_too_large_for_one_member_runs_once_it_may_split(submit, hub, member1, member2, namespace):
    application = await submit("large", 6, members=(), placement=DIVIDED)
    assert f"annotate it {marks.SPLIT}: shards" in await waits(hub, application, "NoClusterFit")
    await edit(hub, application, metadata={"annotations": {marks.SPLIT: "shards"}})
    await bound(hub, application, lambda binding: shares(binding) == {"member1": 3, "member2": 3})
    for member in (member1, member2):
        await running(member, namespace, 3)
