"""get, explain, logs, suspend and resume. Most calls run in this process, since each start of Python costs a second."""

import asyncio
import json
import os
import subprocess

import pytest
import structlog
from click.testing import CliRunner

from e2e.accounts import account
from e2e.placing import placed, waits
from e2e.support import create, end_pod, eventually, federation, pods, policy, reaches, spark_application
from e2e.workloads import SHARED_EQUALLY, bound, deployment
from federation.api import marks
from federation.api.resources import BINDING, KUBEFLOW_APPLICATION
from federation.cli import main
from federation.sandbox.fleet import FEDERATION


@pytest.fixture
def command(fleet, namespace):
    async def call(line, code=0, kubeconfig=fleet.hub.kubeconfig):
        words = [*line.split(), "--kubeconfig", str(kubeconfig), "-n", namespace]
        result = await asyncio.to_thread(CliRunner().invoke, main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    yield call
    structlog.reset_defaults()


@pytest.fixture
async def started(fleet, namespace):
    """A command that goes on running, with its output in a pipe."""
    processes = []

    async def start(line):
        words = *line.split(), f"--kubeconfig={fleet.hub.kubeconfig}", "-n", namespace
        processes.append(await asyncio.create_subprocess_exec(*FEDERATION, *words, stdout=subprocess.PIPE))
        return processes[-1]

    yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def prints(process, *words):
    async with asyncio.timeout(30):
        async for line in process.stdout:
            if all(word in line.decode() for word in words):
                return
    pytest.fail(f"it ended without printing {words}")


async def test_get_and_explain_say_where_workloads_are_and_why(fleet, hub, namespace, command):
    web, lonely = deployment(namespace, "web", 2, {"team": "shop"}), deployment(namespace, "lonely")
    huge = spark_application(namespace, "huge", executor={"cores": 80})
    await create(hub, policy(web, "member1"), policy(huge), web, lonely, huge)
    await waits(hub, huge, "NoClusterFit")
    await bound(hub, web, lambda binding: binding["status"]["summary"] == "Healthy in member1")

    table = [line.split()[:4] for line in (await command("get")).splitlines()]
    assert table == [
        ["KIND", "NAME", "STATE", "MEMBERS"],
        ["SparkApplication", "huge", "NoClusterFit", "-"],
        ["Deployment", "web", "Healthy", "member1"],
    ]
    for line in ("-l team=shop", "deploy", "deployments.apps/web", "workloads web", "--member member1"):
        assert await command(f"get {line} -o name") == "deployment.apps/web\n"
    clusters = json.loads(await command("get clusters -l environment=staging -o json"))["items"]
    assert [(each["name"], each["state"]) for each in clusters] == [("member2", "Ready")]
    assert "Deployment web" in await command("get policies web-deployment")
    assert "did you mean deployment" in await command("get deploymnet", code=1)
    assert "no deploy named lonely" in await command("get deploy/lonely", code=1)
    assert "by the labels a=b=c" in await command("get -l a=b=c", code=1)

    assert "executor needs 80 CPUs, the largest node has 64" in await command("explain sparkapplication huge")
    assert "no policy that you can see selects it" in await command("explain deploy/lonely")
    record = json.loads(await command("explain web -o json"))
    assert record["policy"] == f"{namespace}/web-deployment"
    assert [(each["name"], each["share"]) for each in record["members"]] == [("member1", {"pods": 2})]
    assert record["passedOver"] == {"member2": "does not match clusterAffinity"}
    assert "has no field for that" in await command("suspend deploy/web", code=1)

    typed = f"federation explain --kubeconfig {fleet.hub.kubeconfig} -n {namespace} dep"
    env = {"_FEDERATION_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": "6"}
    offered = await asyncio.to_thread(CliRunner().invoke, main, env=env, prog_name="federation")
    assert offered.stdout == "plain,deployment/web\n"


async def test_a_split_application_is_watched_suspended_resumed_and_read(
    fleet, hub, member1, member2, namespace, command, started
):
    image = "spark:4\x1b[2J"  # A pretended pod logs its image.
    app = spark_application(
        namespace, executors=2, run_seconds="forever", annotations={marks.SPLIT: "shards"}, image=image
    )
    watch = await started("get --watch")
    await create(hub, policy(app, placement=SHARED_EQUALLY), app)
    assert await placed(hub, app) == {"member1": 1, "member2": 1}
    await prints(watch, "app", "Running", "member1,member2")

    assert await command("suspend app") == "sparkapplication.sparkoperator.k8s.io/app suspended\n"
    await prints(watch, "Suspended")
    for member in (member1, member2):
        await eventually(lambda member=member: pods(member, namespace), lambda found: not found)
    assert "is already suspended" in await command("suspend sparkapplication/app")
    await command("resume app")
    follower = await started("logs -f app --member member2")
    for member in (member1, member2):
        await eventually(lambda member=member: pods(member, namespace, "executor", "Running"))

    said = r"sandbox: pretending to run spark:4\x1b[2J"
    lines = (await command("logs app")).splitlines()
    assert {f"[member1/app-driver] {said}", f"[member2/app-driver] {said}"} <= set(lines)
    assert "-exec-" in await command("logs app --component executor --tail 1")
    assert image in await command("logs app --member member1 --raw")
    assert "it has driver, executor" in await command("logs app --component worker", code=1)

    user = await account(fleet, namespace, BINDING, KUBEFLOW_APPLICATION)
    assert "Running" in await command("get", kubeconfig=user.kubeconfig)
    assert "member2" in await command("explain app", kubeconfig=user.kubeconfig)
    assert "--member-kubeconfig" in await command("logs app", code=1, kubeconfig=user.kubeconfig)
    own = f"--member member1 --member-kubeconfig {fleet.members['member1'].kubeconfig}"
    assert said in await command(f"logs app {own}", kubeconfig=user.kubeconfig)

    await prints(follower, said)
    for member in (member1, member2):
        await end_pod(member, *await pods(member, namespace, "driver"))
    assert await asyncio.wait_for(follower.wait(), 30) == 0
    await reaches(hub, app, "COMPLETED")
    assert "has already ended" in await command("suspend app")
    await hub.delete(KUBEFLOW_APPLICATION, app)
    await prints(watch, "Gone")


async def test_all_are_suspended_though_nothing_reads_the_output(fleet, hub, namespace):
    await create(hub, spark_application(namespace, "one"), spark_application(namespace, "two"))
    reader, writer = os.pipe()
    os.close(reader)
    words = "suspend", "sparkapplication", "one", "two", f"--kubeconfig={fleet.hub.kubeconfig}", "-n", namespace
    await (await asyncio.create_subprocess_exec(*FEDERATION, *words, stdout=writer)).wait()
    os.close(writer)
    assert [each["spec"].get("suspend") for each in await hub.list(KUBEFLOW_APPLICATION, namespace)] == [True, True]


async def test_a_cluster_that_is_no_hub_is_named_as_such(fleet):
    for words in (["get"], ["cordon", "member1"]):
        assert "is no hub" in (await federation(*words, plane=fleet.members["member1"], check=False)).stderr
