import asyncio
import ipaddress
import signal

import psutil
import pytest

from e2e.support import (
    create,
    end_pod,
    eventually,
    federation,
    find,
    kubectl,
    pods,
    pretending,
    run,
    spark_application,
)
from federation.api.objects import dig, labels_of
from federation.api.resources import DEPLOYMENT, NODE, POD, SECRET, SERVICE_ACCOUNT
from federation.kube.errors import ApiError, Forbidden, Unreachable
from federation.sandbox import tools
from federation.sandbox.fleet import FEDERATION
from federation.sandbox.planes import connect
from federation.sandbox.processes import is_alive, recorded


def pod(namespace, name="pod", annotations=None, restart="Never", **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations or {}, **metadata},
        "spec": {"restartPolicy": restart, "containers": [{"name": "main", "image": "example"}]},
    }


async def in_phase(client, obj, phase):
    return await eventually(lambda: find(client, obj), lambda found: dig(found, "status", "phase") == phase)


def exit_code(obj):
    return obj["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]


async def test_only_members_have_nodes(hub, member1):
    assert await hub.list(NODE) == []
    assert {node["status"]["allocatable"]["cpu"] for node in await member1.list(NODE)} >= {"64"}


async def test_a_deployment_becomes_available_and_is_collected(member1, namespace):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod(namespace, restart="Always")["spec"]}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    web = await member1.create(DEPLOYMENT, {"metadata": {"namespace": namespace, "name": "web"}, "spec": spec})
    await eventually(lambda: find(member1, web), lambda found: found["status"]["availableReplicas"] == 3)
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


async def test_a_failing_container_restarts_in_place(member1, namespace):
    created = await create(member1, pod(namespace, annotations=pretending(0, 7), restart="OnFailure"))

    def restarted(found):
        [status] = found["status"]["containerStatuses"]
        return status["restartCount"] > 0 and status["lastState"]["terminated"]["exitCode"] == 7

    assert (await eventually(lambda: find(member1, created), restarted))["status"]["phase"] == "Running"


async def test_a_bad_annotation_fails_its_pod_and_says_why(member1, namespace):
    failed = await in_phase(member1, await create(member1, pod(namespace, annotations=pretending("soon"))), "Failed")
    state = failed["status"]["containerStatuses"][0]["state"]["terminated"]
    assert state["reason"] == "StartError"
    assert "run-seconds: 'soon'" in state["message"]


async def test_a_pod_outlives_a_restart_of_the_kubelet(planes, member1, namespace):
    created = await create(member1, pod(namespace, annotations=pretending("forever")))
    running = await in_phase(member1, created, "Running")
    await planes.kubelet.kill()
    await planes.kubelet.start()
    await end_pod(member1, created)
    assert (await in_phase(member1, created, "Succeeded"))["status"]["podIP"] == running["status"]["podIP"]


async def test_a_pretended_driver_has_executors_while_it_runs(operators, member1, namespace):
    executor = {"cores": 2, "memory": "1g", "labels": {"team": "maps"}}
    await create(member1, spark_application(namespace, executors=3, run_seconds="forever", executor=executor))
    executors = await eventually(lambda: pods(member1, namespace, "executor", "Running"), lambda found: len(found) == 3)
    [driver] = await pods(member1, namespace, "driver")
    assert {labels_of(each)["spark-exec-id"] for each in executors} == {"1", "2", "3"}
    for each in executors:
        assert labels_of(each)["team"] == "maps"
        assert each["metadata"]["ownerReferences"][0]["uid"] == driver["metadata"]["uid"]
        assert each["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "2", "memory": "1408Mi"}
    await end_pod(member1, driver)
    await eventually(lambda: pods(member1, namespace, "executor"), lambda found: found == [])


async def test_a_driver_account_has_a_drivers_rights_and_no_more(planes, member1, namespace):
    reply = await member1.request("POST", SERVICE_ACCOUNT.path(namespace, "spark", "token"), {"spec": {}})
    token, (own, other) = reply["status"]["token"], planes.members.values()
    async with connect("own", own.server, own.authority, token) as driver:
        assert await driver.list(POD, namespace) == []
        for resource, where in ((SECRET, namespace), (POD, "default")):
            with pytest.raises(Forbidden):
                await driver.list(resource, where)
    async with connect("other", other.server, other.authority, token) as stranger:
        with pytest.raises(ApiError, match="Unauthorized"):
            await stranger.list(POD, namespace)


async def test_everything_listens_on_loopback(planes):
    sockets = [each for process in recorded(planes.folder) for each in process.net_connections()]
    hosts = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"}
    assert hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts)


async def test_etcd_and_the_kubelet_want_a_certificate(planes, member1):
    await run(*planes.etcd.etcdctl, "endpoint", "health")
    kubelet = (await member1.list(NODE))[0]["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    for server in (planes.etcd.address, f"https://127.0.0.1:{kubelet}"):
        async with connect("server", server, planes.hub.authority, "none") as client:
            with pytest.raises(Unreachable):
                await client.request("GET", "/version")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
async def test_an_interrupted_start_leaves_no_process(tmp_path, number):
    as_background_job = "sh", "-c", 'trap "" INT; exec "$@"', "sh"
    arguments = *as_background_job, *FEDERATION, "sandbox", "up", "--simulate", "--dir", tmp_path
    command = await asyncio.create_subprocess_exec(*arguments)
    try:
        await eventually(lambda: len(recorded(tmp_path)) == 4, timeout=200)
        children = psutil.Process(command.pid).children(recursive=True)
    finally:
        command.send_signal(number)
    assert await command.wait() != 0
    await eventually(lambda: not any(map(is_alive, children)))


async def test_a_failed_start_says_why_and_leaves_no_process(tmp_path):
    real = await tools.fetch(*tools.KUBERNETES)
    broken = tmp_path / "kube-federation" / real.relative_to(tools.cache_folder())
    broken.mkdir(parents=True)
    broken.with_name(".complete").touch()
    (broken / "etcd").symlink_to(real / "etcd")
    (broken / "kube-apiserver").write_text("#!/bin/sh\necho out of order; exit 9\n")
    (broken / "kube-apiserver").chmod(0o700)

    done = await federation("sandbox", "up", "--simulate", env={"XDG_CACHE_HOME": str(tmp_path)}, check=False)
    assert done.returncode == 1
    assert "apiserver exited with code 9" in done.stderr
    assert "out of order" in done.stderr
    assert "Traceback" not in done.stderr
    assert [each for each in psutil.process_iter(["cmdline"]) if str(tmp_path) in str(each.info["cmdline"])] == []
