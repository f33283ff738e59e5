"""One sandbox for the whole session: a hub and two members, whose pieces start when a test first asks for them.

`planes`, `operators`, `hub_controller` and `fleet` are all the same `federation.sandbox.fleet.Sandbox`:

    planes            Kubernetes alone. Each member has a scheduler, a kubelet stand-in and 4 nodes of 64 CPUs and 256Gi
    operators         the planes, and `federation operator --install-crds` in each member
    hub_controller    the planes, `federation init`, the members registered and Ready, and `federation hub`
    fleet             all of it

    hub, member1, member2    a `federation.kube.client.Client` each, as an administrator
    namespace                a fresh name, made in all three planes; members have the driver account `spark` in it.
                             Its workloads are deleted after the test. Cluster-wide objects are the test's to delete

member1 is aws, us-east, us-east-1, environment=production. member2 is gcp, eu-west, eu-west-1, environment=staging.

    from e2e.support import create, end_pod, eventually, kubectl, pods, policy, reaches, spark_application

    async def test_a_failure_comes_back(fleet, hub, member1, namespace):
        application = spark_application(namespace, executors=2, run_seconds="forever")
        await create(hub, policy(application, "member1"), application)
        [driver] = await eventually(lambda: pods(member1, namespace, "driver", "Running"))
        await end_pod(member1, driver, exit_code=3)
        await reaches(hub, application, "FAILED")
        assert "app" in (await kubectl(fleet.hub, "get", "sparkapplications", "-n", namespace)).stdout

Spark's pods run as real processes, unless they carry `support.pretending(...)` as `spark_application`'s do. Other pods
are always pretended. docs/sandbox.md lists the annotations.

Each process has `await start()`, `stop()`, `kill()` and `restart()`, and plain `pause()` and `resume()`:
`fleet.hub_controller`, `fleet.operators["member1"]`, `fleet.hub.api_server`, `fleet.members["member1"].api_server`,
`fleet.add_hub_replica()`. Put back what you disturb. After installing a CRD whose objects own others, call
`await plane.notice_crds()`. Logs are in `fleet.folder / "logs"`, and a traceback in a controller's fails the session.
"""

import asyncio
import itertools
import re
from contextlib import suppress

import pytest

from e2e import support
from federation.api import resources
from federation.kube.errors import NotFound
from federation.sandbox.fleet import Sandbox, together

_WORKLOADS = (
    resources.SCHEDULED_APPLICATION,
    resources.KUBEFLOW_APPLICATION,
    resources.APACHE_APPLICATION,
    resources.DEPLOYMENT,
    resources.JOB,
    resources.POD,
)
_numbers = itertools.count(1)


@pytest.fixture(scope="session")
async def planes(tmp_path_factory):
    async with Sandbox(tmp_path_factory.mktemp("sandbox")) as sandbox:
        support.watched.append(sandbox)
        await sandbox.start_planes()
        yield sandbox
        if found := support.tracebacks(sandbox):
            pytest.fail("A controller logged a traceback.\n" + "\n".join(found), pytrace=False)


@pytest.fixture(scope="session")
async def operators(planes):
    await planes.start_operators()
    return planes


@pytest.fixture(scope="session")
async def hub_controller(planes):
    await planes.start_hub()
    return planes


@pytest.fixture(scope="session")
def fleet(operators, hub_controller):
    return hub_controller


@pytest.fixture(scope="session")
def hub(planes):
    return planes.hub.client


@pytest.fixture(scope="session")
def member1(planes):
    return planes.members["member1"].client


@pytest.fixture(scope="session")
def member2(planes):
    return planes.members["member2"].client


@pytest.fixture
async def namespace(planes, request):
    words = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    name = f"t{next(_numbers)}-{words[:24]}".rstrip("-")
    await together(*(plane.create_namespace(name) for plane in planes.planes.values()))
    yield name

    # Deleting the namespace itself would take hundreds of requests in each plane.
    async def empty(plane):
        for resource in _WORKLOADS:
            with suppress(NotFound):
                await plane.client.request("DELETE", resource.path(name), {"propagationPolicy": "Background"})

    await empty(planes.hub)
    await asyncio.gather(*map(empty, planes.members.values()))
