"""Never twice, never lost, on a fleet in good health. tests/hub tries the same in many more orders."""

import asyncio
from contextlib import aclosing

import pytest

from e2e.chaos.applications import job, override, spark
from e2e.support import create, eventually, find, policy
from e2e.workloads import bound, delete, edit, gone, seen
from federation.api import marks
from federation.api.objects import annotations_of, dig, labels_of
from federation.api.resources import BINDING

pytest_plugins = ["e2e.chaos.watching"]
both_kinds = pytest.mark.parametrize("build", [spark, job])


async def reconciled(hub, member, workload):
    """Wait until the hub has acted on all that has happened so far, as an annotation's arrival shows."""
    stamp = (await find(hub, workload))["metadata"]["resourceVersion"]
    await edit(hub, workload, metadata={"annotations": {"stamp": stamp}})
    return await seen(member, workload, lambda copy: annotations_of(copy).get("stamp") == stamp)


@both_kinds
async def test_a_finished_workload_outlives_its_copy_and_its_placement(watch, hub, member1, member2, build):
    workload = await watch.start("once", build)
    await watch.end(workload)
    await watch.reports(workload, "Succeeded")
    await delete(member1, workload)
    await gone(member1, workload)
    elsewhere = {"clusterAffinities": None, "clusterAffinity": {"clusterNames": ["member2"]}}
    await edit(hub, policy(workload), spec={"placement": elsewhere})
    binding = await bound(hub, workload, lambda found: found["spec"]["placement"]["clusterAffinity"])
    assert (binding["status"]["summary"], await find(member2, workload)) == ("Succeeded in member1", None)
    await watch.ran(workload, "member1 Succeeded")
    await watch.reports(workload, "Succeeded")


@pytest.mark.parametrize(("build", "field"), [(spark, "timeToLiveSeconds"), (job, "ttlSecondsAfterFinished")])
async def test_a_time_to_live_starts_when_the_hub_has_the_result(watch, hub, member1, build, field):
    workload = await watch.start("brief", build, **{field: 0})
    assert field not in (await find(member1, workload))["spec"]
    await watch.end(workload)
    await watch.reports(workload, "Succeeded")
    await gone(hub, workload)
    await gone(member1, workload)


async def test_a_run_outlasts_an_override_its_policy_and_its_binding(watch, hub, member1, namespace):
    workload = await watch.start("steady")
    before, binding = await find(member1, workload), await bound(hub, workload)
    await create(hub, override(namespace, "changed"))
    await delete(hub, policy(workload))
    await bound(hub, workload, lambda found: marks.POLICY_NAME not in annotations_of(found))
    await delete(hub, binding)
    await bound(hub, workload, lambda found: found["metadata"]["uid"] != binding["metadata"]["uid"])
    after = await reconciled(hub, member1, workload)
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    await watch.end(workload)
    await watch.reports(workload, "Succeeded")
    await watch.ran(workload, "member1 Succeeded")


@both_kinds
async def test_a_workload_created_again_is_a_new_one(watch, hub, build):
    workload = await watch.start("again", build)
    await watch.end(workload)
    await watch.reports(workload, "Succeeded")
    await delete(hub, workload)
    await create(hub, workload)
    await watch.ran(workload, "member1 Succeeded", "member1 Running")
    await watch.reports(workload, "Succeeded", None)


async def test_a_copy_that_is_removed_unfinished_is_reported_and_not_run_again(watch, hub, member1):
    workload = await watch.start("lost")
    await bound(hub, workload, lambda found: found["status"]["summary"] == "Running in member1")
    await delete(member1, workload)
    await watch.reports(workload, "Failed")
    await gone(member1, workload)
    await watch.ran(workload, "member1 Failed")


async def test_a_preserved_copy_runs_on_as_the_members_own(watch, hub, member1):
    workload = await watch.start("kept", terms={"preserveResourcesOnDeletion": True})
    binding = await bound(hub, workload)
    await delete(hub, workload)
    await gone(hub, binding)
    copy = await find(member1, workload)
    assert marks.HUB not in labels_of(copy)
    assert not dig(copy, "metadata", "finalizers")
    await watch.end(workload)
    await watch.ran(workload, "member1 Succeeded")


async def test_a_deletion_that_waits_says_for_what_and_how_to_end_it(watch, hub, member1):
    workload = await watch.start("held")
    await edit(member1, workload, metadata={"finalizers": [marks.OUTCOME_FINALIZER, "example.com/backup"]})
    binding = await bound(hub, workload)
    await delete(hub, workload)
    words = "held by example.com/backup", f"remove this binding's finalizer {marks.COPIES_FINALIZER}"
    await eventually(lambda: find(hub, binding), lambda found: all(each in str(found["status"]) for each in words))
    await edit(member1, workload, metadata={"finalizers": None})
    await gone(hub, binding)


async def test_a_deleted_binding_is_never_without_a_successor(watch, hub, namespace):
    application = spark(namespace, run_seconds="forever")
    await create(hub, policy(application, "member1"), application)
    first = (await bound(hub, application))["metadata"]
    await hub.delete(BINDING, {"metadata": first})
    present = {first["uid"]: first["name"]}
    async with asyncio.timeout(30), aclosing(hub.watch(BINDING, namespace, first["resourceVersion"])) as events:
        async for event in events:
            if event["type"] == "ADDED":
                present[event["object"]["metadata"]["uid"]] = event["object"]["metadata"]["name"]
            elif event["type"] == "DELETED":
                del present[event["object"]["metadata"]["uid"]]
            assert present
            if first["uid"] not in present and list(present.values()) == [first["name"]]:
                break
    assert first["uid"] not in present
