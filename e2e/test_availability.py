"""The hub's replicas, and what happens while none of them leads."""

import time

from e2e.chaos.faults import leader_of
from e2e.support import create, eventually, find
from e2e.workloads import applied, bound, delete, edit, gone, seen
from federation.api import marks
from federation.api.objects import annotations_of, seconds_of
from federation.api.resources import CLUSTER, LEASE
from federation.kube.leader import LEASE_SECONDS
from federation.sandbox.fleet import together

pytest_plugins = ["e2e.chaos.watching"]


async def takeover(hub, end_leader):
    """The seconds from the leader's end until the Lease has another holder, by the Lease's own time."""

    async def lease():
        return (await hub.get(LEASE, marks.SYSTEM_NAMESPACE, marks.HUB_LEASE))["spec"]

    old, ended = (await lease())["holderIdentity"], time.time()
    await end_leader()
    new = await eventually(lease, lambda spec: spec["holderIdentity"] not in (old, ""))
    return seconds_of(new["renewTime"]) - ended


async def test_a_standby_takes_over_from_a_killed_leader_and_catches_up(watch, fleet, hub, member1):
    standby = fleet.add_hub_replica()
    standby.spawn()
    ends, deleted, restored = [await watch.start(name) for name in ("ends", "deleted", "restored")]
    binding = await bound(hub, restored, applied)
    await standby.start()

    async def kill_and_meddle():
        await fleet.hub_controller.kill()
        await watch.end(ends)
        await watch.ran(ends, "member1 Succeeded")
        await delete(member1, ends)
        await delete(hub, deleted)
        # As after a restore from a backup of workloads and policies: a new UID, no status and no binding.
        await edit(hub, binding, metadata={"finalizers": None})
        await delete(hub, binding, restored)
        await create(hub, restored)
        await edit(hub, await hub.get(CLUSTER, "", "member1"), metadata={"annotations": {marks.SERVER: "another"}})

    try:
        assert await takeover(hub, kill_and_meddle) < 15
        fleet.hub_controller.spawn()
        await together(watch.reports(ends, "Succeeded"), gone(member1, ends), gone(member1, deleted))
        uid = (await find(hub, restored))["metadata"]["uid"]
        await seen(member1, restored, lambda copy: annotations_of(copy)[marks.TEMPLATE_UID] == uid)
        await watch.ran(restored, "member1 Running")
        await watch.ran(ends, "member1 Succeeded")
        server = annotations_of(binding)[marks.SERVER]
        await eventually(lambda: hub.get(CLUSTER, "", "member1"), lambda c: annotations_of(c)[marks.SERVER] == server)

        await fleet.hub_controller.start()
        assert await takeover(hub, standby.stop) < LEASE_SECONDS / 2
    finally:
        await standby.stop()
        await fleet.hub_controller.start()


async def test_a_restart_with_nothing_changed_writes_nothing(watch, fleet, hub, member1):
    running, finished = await watch.start("running"), await watch.start("finished")
    await watch.end(finished)
    await bound(hub, finished, lambda found: found["status"]["run"]["finishedAt"])
    await seen(member1, finished, lambda copy: not copy["metadata"].get("finalizers"))
    await seen(hub, running, lambda found: "RUNNING" in found["status"]["executorState"].values())
    status = (await find(hub, running))["status"]
    await bound(hub, running, lambda found: found["status"]["aggregatedStatus"][0]["status"] == status)

    async def versions():
        objects = [await find(each, workload) for workload in (running, finished) for each in (hub, member1)]
        objects += [await bound(hub, workload) for workload in (running, finished)]
        return [each["metadata"]["resourceVersion"] for each in objects]

    before = await versions()
    await fleet.hub_controller.restart()
    await leader_of(fleet.hub_controller)
    # A deletion completes only after the new leader has seen every workload, and its members have settled.
    binding = await bound(hub, marker := await watch.start("marker"))
    await delete(hub, marker)
    await gone(hub, binding)
    assert await versions() == before
