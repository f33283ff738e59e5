"""Outages, drains, retries and rebalancing."""

import asyncio
import json
import ssl
from contextlib import AsyncExitStack

import aiohttp
import trustme
from aiohttp.web import Application, json_response

from e2e.chaos.applications import FAILING_OVER, FIRST_THEN_SECOND, job, spark
from e2e.chaos.proxy import proxied, readiness
from e2e.placing import cluster_with, placed, shares, waits
from e2e.support import create, eventually, federation, find, policy, reaches
from e2e.workloads import applied, bound, delete, deployment, edit, gone, manifest, says, seen
from federation.api import marks
from federation.api.objects import dig
from federation.api.resources import BINDING, CLUSTER, EVENT, REBALANCER, SECRET, TAINT_POLICY
from federation.kube.service import listening
from federation.sandbox.fleet import together

pytest_plugins = ["e2e.chaos.watching"]
CLUSTER_FAILOVER = {"placement": FAILING_OVER, "terms": {"failover": {"cluster": {}}}}
SLOW_TO_STOP = {f"sandbox.{marks.DOMAIN}/stop-seconds": "1"}


async def service(hub, namespace, name="web", placement=None, **terms):
    workload = deployment(namespace, name)
    await create(hub, policy(workload, placement=FIRST_THEN_SECOND | (placement or {}), **terms), workload)
    await bound(hub, workload, applied)
    return workload


async def test_an_outage(watch, fleet, hub, member1, member2, namespace):
    """An outage takes long, so these stories share one. Each calls `turn` to begin it, and again to end it."""

    async def a_success_behind_the_outage_cancels_the_move():
        workload = await watch.start("succeeds", **CLUSTER_FAILOVER)
        await turn()
        await watch.end(workload)
        assert "may still be running in member1" in await waits(hub, workload, "WaitingToMove")
        [entry] = (await bound(hub, workload))["status"]["aggregatedStatus"]
        assert (entry["health"], "lastSeen" in entry) == ("Unknown", True)
        await turn()
        await watch.reports(workload, "Succeeded")
        await watch.ran(workload, "member1 Succeeded")

    async def an_accepted_overlap_ends_with_the_outage():
        workload = await watch.start("overlaps", job, annotations={marks.ALLOW_OVERLAP: "true"}, **CLUSTER_FAILOVER)
        await turn()
        await watch.ran(workload, "member1 Running", "member2 Running")
        await turn()
        await watch.ran(workload, "member1 Failed", "member2 Running")
        # The observer can tell a double run when there is one.
        assert [found.partition(",")[0] for found in watch.double_runs()] == ["overlaps"]

    async def a_service_moves():
        workload = await service(hub, namespace, placement=FAILING_OVER, failover={"cluster": {}})
        await turn()
        await seen(member2, workload)
        await turn()
        await gone(member1, workload)

    async def a_schedule_moves_only_afterwards():
        spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(namespace)["spec"]}}
        workload = manifest("batch/v1", "CronJob", namespace, "schedule", spec=spec)
        await create(hub, policy(workload, "member1"), workload)
        await seen(member1, workload)
        await turn()
        await readiness(hub, "member1", False)  # Until then, the hub may take it to be answering.
        await edit(hub, policy(workload), spec=policy(workload, "member2")["spec"])
        assert "may still be running in member1" in await waits(hub, workload, "WaitingToMove")
        assert not await find(member2, workload)
        await turn()
        await seen(member2, workload)
        assert not await find(member1, workload)

    async def a_deletion_is_made_up_for():
        workload = await watch.start("deleted")
        binding = await bound(hub, workload)
        await turn()
        await delete(hub, workload)
        await bound(hub, workload, says("cannot reach member1"))
        await turn()
        await gone(member1, workload)
        await gone(hub, binding)

    async def the_other_member_carries_on():
        await turn()
        await create(hub, policy(workload := spark(namespace, "other"), "member2"), workload)
        await reaches(hub, workload, "COMPLETED")
        await turn()

    async def a_taint_policy_follows_the_members_health():
        def when(*statuses):
            return [{"conditionType": "Ready", "operator": "In", "statusValues": list(statuses)}]

        taint = {"key": "example.com/down", "effect": "NoSchedule"}
        spec = {"addOnConditions": when("False"), "removeOnConditions": when("True"), "taints": [taint]}
        rule = await create(hub, manifest(TAINT_POLICY.api_version, TAINT_POLICY.kind_name, "", "down", spec=spec))
        cleanup.push_async_callback(delete, hub, rule)
        await turn()
        await eventually(lambda: hub.get(CLUSTER, "", "member1"), lambda found: found["spec"]["taints"] == [taint])
        await turn()
        await eventually(lambda: hub.get(CLUSTER, "", "member1"), lambda found: not found["spec"].get("taints"))

    async def the_outage():
        await barrier.wait()
        with proxies["member1"].stalled():
            await barrier.wait()
            assert (await readiness(hub, "member1", False)).status.last_seen
            await barrier.wait()
        await barrier.wait()

    async def turn():
        await barrier.wait()
        await barrier.wait()

    stories = (
        a_success_behind_the_outage_cancels_the_move,
        an_accepted_overlap_ends_with_the_outage,
        a_service_moves,
        a_schedule_moves_only_afterwards,
        a_deletion_is_made_up_for,
        the_other_member_carries_on,
        a_taint_policy_follows_the_members_health,
        the_outage,
    )
    barrier = asyncio.Barrier(len(stories))
    async with proxied(fleet, "member1") as proxies, AsyncExitStack() as cleanup:
        await together(*(story() for story in stories))


async def test_cordon_drain_and_uncordon(watch, fleet, hub, member1, member2, namespace):
    def command(*words, **options):
        return federation(*words, plane=fleet.hub, **options)

    starting = (watch.start(build.__name__, build, annotations=SLOW_TO_STOP) for build in (spark, job))
    *runs, web = await asyncio.gather(*starting, service(hub, namespace))
    await create(hub, policy(pinned := deployment(namespace, "pinned"), "member1"), pinned)
    await seen(member1, pinned)
    async with cluster_with(hub, "member1", taints=None):
        assert (await command("cordon", "member1")).stdout == "member1 cordoned\n"
        assert await placed(hub, await service(hub, namespace, "late")) == {"member2": 1}
        listed = json.loads((await command("drain", "member1", "--dry-run", "-o", "json")).stdout)["workloads"]
        running = {each["name"]: each["running"] for each in listed if each["namespace"] == namespace}
        assert running == {"spark": True, "job": True, "web": False, "pinned": False}

        stuck = await command("drain", "member1", "--timeout=1", check=False)
        assert (stuck.returncode, "member1 still has" in stuck.stderr) == (1, True)
        assert "nowhere to move it" in await waits(hub, pinned, "NoClusterFit")
        for workload in runs:
            await watch.ran(workload, "member1 Failed", "member2 Running")
        await gone(member1, web)
        assert dig(await find(member2, web), "status", "availableReplicas") == 1
        assert await find(member1, pinned)
        assert not watch.double_runs()
        assert (await command("uncordon", "member1")).stdout == "member1 uncordoned\n"
        assert not (await hub.get(CLUSTER, "", "member1"))["spec"].get("taints")

    # Nothing moves back by itself.
    spec = {
        "workloads": [
            {"apiVersion": each["apiVersion"], "kind": each["kind"], "namespace": namespace, "name": name}
            for each, name in ((web, "web"), (runs[0], "spark"))
        ]
    }
    rebalancer = await create(hub, manifest(REBALANCER.api_version, REBALANCER.kind_name, "", namespace, spec=spec))
    done = await seen(hub, rebalancer, lambda found: found["status"]["finishTime"])
    assert [each.get("reason") for each in done["status"]["observedWorkloads"]] == [None, "RunAlreadyStarted"]
    await bound(hub, web, lambda found: shares(found) == {"member1": 1})
    await edit(hub, rebalancer, spec={"ttlSecondsAfterFinished": 0})
    await gone(hub, rebalancer)


async def test_a_drain_returns_when_the_member_is_empty(fleet, hub):
    """On a member of its own, since other tests leave things in the real ones that have nowhere to go."""
    async with AsyncExitStack() as stack:
        await broken_member(stack, hub, "empty", 503)
        assert (await federation("drain", "empty", "--force", plane=fleet.hub)).stdout == "empty drained\n"
    unknown = await federation("drain", "empty", plane=fleet.hub, check=False)
    assert "the fleet has no member empty; it has member1, member2" in unknown.stderr


async def test_a_failure_is_retried_elsewhere_and_only_the_last_result_counts(watch):
    retry = {"failover": {"application": {"decisionConditions": {"tolerationSeconds": 0}}}}

    async def story(build):
        workload = await watch.start(build.__name__, build, terms=retry)
        await watch.end(workload, exit_code=3)
        await watch.ran(workload, "member1 Failed", "member2 Running")
        await watch.end(workload)
        await watch.reports(workload, "Succeeded")

    await together(story(spark), story(job))


async def broken_member(stack, hub, name, code):
    """Register a server that answers everything with one code. Returns its token."""

    async def refuse(_):
        return json_response({"message": "not now"}, status=code)

    app, authority, tls = Application(), trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    app.router.add_route("*", "/{path:.*}", refuse)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    port = await stack.enter_async_context(listening(app, "127.0.0.1", 0, ssl_context=tls))
    credential = {"token": f"token-of-{name}", "caBundle": authority.cert_pem.bytes().decode()}
    secret = manifest("v1", SECRET.kind_name, marks.SYSTEM_NAMESPACE, name, stringData=credential)
    spec = {
        "apiEndpoint": f"https://127.0.0.1:{port}",
        "secretRef": {"namespace": marks.SYSTEM_NAMESPACE, "name": name},
    }
    cluster = await create(hub, secret, manifest(CLUSTER.api_version, CLUSTER.kind_name, "", name, spec=spec))
    stack.push_async_callback(gone, hub, cluster)
    stack.push_async_callback(delete, hub, cluster, secret)
    await seen(hub, cluster, says("refuses the hub's credential" if code == 401 else f"answers {code}"))
    return credential["token"]


async def test_broken_members_stop_evictions_and_nothing_else(watch, fleet, hub, member1, member2, namespace):
    taint = {"key": "example.com/maintenance", "effect": "NoExecute"}
    web = await service(hub, namespace)
    secret = manifest("v1", "Secret", namespace, "password", stringData={"password": "open-sesame"})
    await create(hub, policy(secret, "member2"), secret)
    secrets = ["open-sesame", (await seen(member2, secret))["data"]["password"]]
    async with cluster_with(hub, "member1", taints=None):
        async with AsyncExitStack() as stack:
            tokens = await asyncio.gather(*(broken_member(stack, hub, f"m{code}", code) for code in (401, 429, 500)))
            await watch.end(workload := await watch.start("unhindered"))
            await watch.reports(workload, "Succeeded")
            await hub.patch(CLUSTER, "", "member1", {"spec": {"taints": [taint]}})
            assert "most members are down" in await waits(hub, web, "WaitingToMove")

            async with aiohttp.request("GET", f"{fleet.hub_controller.url}/metrics") as reply:
                public = await reply.text() + fleet.hub_controller.log.read_text()
            public += str([await hub.list(resource) for resource in (CLUSTER, BINDING, EVENT)])
            assert "m401" in public
            secrets += *tokens, *(plane.token for plane in fleet.planes.values())
            assert not [each for each in secrets if each in public]
        await seen(member2, web)
