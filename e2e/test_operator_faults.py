"""An operator that is killed, absent or paused starts no second driver, and loses no outcome."""

import asyncio
from collections import Counter

import aiohttp
import pytest

from e2e.support import create, end_pod, eventually, find, pods, reaches, spark_application
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.resources import KUBEFLOW_APPLICATION, LEASE, POD, RESOURCE_QUOTA
from federation.member.submit import Submitter
from federation.spark.apis import OPERATOR
from federation.spark.kubeflow.lifecycle import KubeflowLifecycle
from federation.spark.lifecycle import Options


@pytest.fixture
async def operator(operators):
    process = operators.operators["member2"]
    yield process
    process.resume()
    await process.start()


@pytest.fixture
async def drivers_created(member2, namespace):
    """Returns how many drivers there have been under each name, from the API server's own history."""
    since = (await member2.request("GET", POD.path(namespace)))["metadata"]["resourceVersion"]

    async def count():
        spec = {"containers": [{"name": "none", "image": "none"}], "nodeSelector": {"runs": "nowhere"}}
        await member2.create(POD, {"metadata": {"namespace": namespace, "name": "last"}, "spec": spec})
        names = Counter()
        async for event in member2.watch(POD, namespace, since):
            name = event["object"]["metadata"].get("name", "")
            if name == "last":
                return names
            if event["type"] == "ADDED" and name.endswith("-driver"):
                names[name] += 1
        pytest.fail("the watch ended early")

    return count


async def kill(operator, client):
    """Its lease is freed at once, which only saves the wait."""
    await operator.kill()
    await client.patch(LEASE, SYSTEM_NAMESPACE, OPERATOR, {"spec": {"holderIdentity": ""}})


async def metrics(operator):
    async with aiohttp.request("GET", f"{operator.url}/metrics") as reply:
        lines = (await reply.text()).splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}


async def test_a_killed_operators_work_is_taken_up(operator, member2, namespace, drivers_created):
    finished, held = (spark_application(namespace, name, run_seconds="forever") for name in ("finished", "held"))
    held["metadata"]["finalizers"] = ["example.com/hold"]
    finished, held = await create(member2, finished), await create(member2, held)
    await asyncio.gather(reaches(member2, finished, "RUNNING"), reaches(member2, held, "RUNNING"))
    burst = [spark_application(namespace, f"burst{number}") for number in range(12)]
    await asyncio.gather(*(create(member2, each) for each in burst))
    await kill(operator, member2)

    # While it is away, two drivers succeed. One is then removed, and the other's application is deleted.
    for name in ("finished", "held"):
        await end_pod(member2, driver := await member2.get(POD, namespace, f"{name}-driver"))
        await eventually(lambda: find(member2, driver), lambda pod: pod["status"]["phase"] == "Succeeded")
    await member2.delete(POD, await member2.get(POD, namespace, "finished-driver"))
    await member2.delete(KUBEFLOW_APPLICATION, held)

    # What a kill leaves after each write of a submission.
    lifecycle, interrupted = KubeflowLifecycle(Options()), []
    for written in range(4):
        interrupted.append(app := await create(member2, spark_application(namespace, f"cut{written}")))
        submission = lifecycle.submission(app)
        del submission.companions[written:]
        submitter = Submitter(member2, app, submission, lifecycle.name_label)
        await submitter.companions(await submitter.driver())

    await operator.start()
    everything = [finished, held, *burst, *interrupted]
    for application in everything:
        assert (await reaches(member2, application, "COMPLETED"))["status"]["executionAttempts"] == 1
    assert await drivers_created() == {f"{each['metadata']['name']}-driver": 1 for each in everything}
    await member2.patch(KUBEFLOW_APPLICATION, namespace, "held", {"metadata": {"finalizers": None}})


async def test_a_driver_that_fills_the_quota_is_still_adopted(operator, member2, namespace):
    await operator.stop()
    quota = {"metadata": {"namespace": namespace, "name": "one"}, "spec": {"hard": {"pods": "1"}}}
    quota = await member2.create(RESOURCE_QUOTA, quota)
    await eventually(lambda: find(member2, quota), lambda found: found["status"]["used"])
    app = await create(member2, spark_application(namespace, run_seconds="forever"))
    lifecycle = KubeflowLifecycle(Options())
    driver = await Submitter(member2, app, lifecycle.submission(app), lifecycle.name_label).driver()
    await operator.start()
    await reaches(member2, app, "RUNNING")
    assert [pod["metadata"]["uid"] for pod in await pods(member2, namespace)] == [driver["metadata"]["uid"]]


async def test_a_restart_writes_nothing(operator, member2, namespace):
    running = await create(member2, spark_application(namespace, "running", run_seconds="forever"))
    done = await create(member2, spark_application(namespace, "done"))
    await reaches(member2, done, "COMPLETED")
    await eventually(lambda: find(member2, running), lambda app: "RUNNING" in app["status"]["executorState"].values())
    await eventually(
        lambda: member2.get(POD, namespace, "done-driver"), lambda pod: "finalizers" not in pod["metadata"]
    )

    async def versions():
        found = [*await member2.list(KUBEFLOW_APPLICATION, namespace), *await pods(member2, namespace, "driver")]
        return [each["metadata"]["resourceVersion"] for each in found]

    before = await versions()
    await operator.restart()
    queue = f'{{queue="{KUBEFLOW_APPLICATION.kind}"}}'
    await eventually(
        lambda: metrics(operator),
        lambda now: (
            now[f"federation_reconcile_seconds_count{queue}"] >= 2 and not now[f"federation_queue_depth{queue}"]
        ),
    )
    assert await versions() == before


async def test_a_paused_leader_does_not_rerun_its_successors_work(
    operators, operator, member2, namespace, drivers_created
):
    await eventually(lambda: metrics(operator), lambda now: now["federation_leader"])
    standby = operators.add_operator_replica("member2")
    await standby.start()
    try:
        operator.pause()
        application = await create(member2, spark_application(namespace))
        await reaches(member2, application, "COMPLETED", timeout=60)
        await member2.delete(POD, await member2.get(POD, namespace, "app-driver"))
        await eventually(lambda: pods(member2, namespace), lambda found: not found)
        operator.resume()  # The next event that it reads is of a new application.
        await eventually(lambda: metrics(operator), lambda now: not now["federation_leader"])
    finally:
        await standby.stop()
    await reaches(member2, await create(member2, spark_application(namespace, "next")), "COMPLETED")
    assert await drivers_created() == {"app-driver": 1, "next-driver": 1}
