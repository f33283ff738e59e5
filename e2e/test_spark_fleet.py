"""Both kinds of Spark application, from the hub to the members' operators and back."""

import pytest

from e2e.placing import placed
from e2e.spark import apache_application, apache_reaches
from e2e.support import create, end_pod, eventually, find, pods, policy, reaches, spark_application
from e2e.workloads import SHARED_EQUALLY, bound, edit, gone, override, seen
from federation.api.marks import SPLIT
from federation.api.objects import dig, labels_of
from federation.spark.kubeflow.status import KUEUE_LABEL

pytestmark = pytest.mark.usefixtures("fleet")


async def test_an_application_is_suspended_and_resumed_from_the_hub(hub, member1, namespace):
    application = spark_application(namespace, run_seconds="forever", suspend=True)
    await create(hub, policy(application, "member1"), application)
    copy = await reaches(member1, application, "SUSPENDED")
    for suspend, state in ((False, "RUNNING"), (True, "SUSPENDED"), (None, "RUNNING")):
        await edit(hub, application, spec={"suspend": suspend})
        await reaches(hub, application, state)
        assert bool(await pods(member1, namespace)) == (state == "RUNNING")
    await end_pod(member1, *await pods(member1, namespace, "driver"))
    assert (await reaches(hub, application, "COMPLETED"))["status"]["executionAttempts"] == 1
    assert (await find(member1, application))["metadata"]["uid"] == copy["metadata"]["uid"]


async def test_what_a_members_kueue_decides_stands(hub, member1, namespace):
    """The test plays Kueue: it admits the copy to a flavor, and then evicts it."""
    application = spark_application(namespace, run_seconds="forever", suspend=True)
    application["metadata"]["labels"] = {KUEUE_LABEL: "main"}
    await create(hub, policy(application, "member1"), application)

    async def after_the_hubs_next_write(mark, **spec):
        await edit(hub, application, metadata={"labels": {"mark": mark}}, spec=spec)
        return (await seen(member1, application, lambda copy: labels_of(copy).get("mark") == mark))["spec"]

    await reaches(hub, application, "SUSPENDED")
    assert (await after_the_hubs_next_write("queued", suspend=None)).get("suspend") is True

    flavor = {"nodeSelector": {"kubernetes.io/os": "linux"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    admitted = await edit(member1, application, spec={"suspend": False, "driver": flavor, "executor": flavor})
    await reaches(hub, application, "RUNNING")
    assert await after_the_hubs_next_write("admitted") == admitted["spec"]
    [driver] = await pods(member1, namespace, "driver")
    assert driver["spec"]["nodeSelector"] == flavor["nodeSelector"]

    restored = dict.fromkeys(flavor)
    evicted = await edit(member1, application, spec={"suspend": True, "driver": restored, "executor": restored})
    await reaches(hub, application, "SUSPENDED")
    assert await after_the_hubs_next_write("evicted") == evicted["spec"]


async def test_an_apache_application_is_split_and_its_status_joined(hub, member1, member2, namespace):
    thresholds = {"instanceConfig": {"initExecutors": 4, "minExecutors": 4}}
    settings = {"spark.executor.instances": "4"}
    application = apache_application(namespace, "app", thresholds, settings=settings, run_seconds="forever")
    application["metadata"]["annotations"] = {SPLIT: "shards"}
    mirror = [{"component": "Registry", "operator": "add", "value": "mirror.example.com"}]
    await create(hub, override(application, "member2", imageOverrider=mirror))
    await create(hub, policy(application, placement=SHARED_EQUALLY), application)
    assert await placed(hub, application) == {"member1": 2, "member2": 2}
    components = (await bound(hub, application))["spec"]["components"]
    sizes = {each["name"]: (each["replicas"], each["replicaRequirements"]["resourceRequest"]) for each in components}
    size = {"cpu": "1", "memory": "1408Mi"}
    assert sizes == {"driver": (1, size), "executor": (4, size)}

    await apache_reaches(hub, application, "RunningHealthy")
    assert [len(await pods(member, namespace, "executor")) for member in (member1, member2)] == [2, 2]
    [first], [second] = await pods(member1, namespace, "driver"), await pods(member2, namespace, "driver")
    assert second["spec"]["containers"][0]["image"] == "mirror.example.com/spark:4.0.0"
    await end_pod(member1, first)
    await bound(hub, application, lambda binding: "1 Succeeded" in binding["status"]["summary"])
    await apache_reaches(hub, application, "RunningHealthy")
    await end_pod(member2, second, exit_code=3)
    history = (await apache_reaches(hub, application, "ResourceReleased"))["status"]["stateTransitionHistory"]
    assert any("ExitCode: 3" in each["message"] for each in history.values())


async def test_new_tolerations_do_not_run_an_apache_application_again(hub, member1, namespace):
    application = apache_application(namespace, "app", run_seconds="forever")
    await create(hub, policy(application, "member1"), application)
    await apache_reaches(hub, application, "RunningHealthy")
    [driver] = await pods(member1, namespace, "driver")
    retention = {"resourceRetainPolicy": "Always"}
    await edit(hub, application, spec={"applicationTolerations": retention})
    await seen(member1, application, lambda copy: dig(copy, "spec", "applicationTolerations"))
    assert (await find(member1, driver))["metadata"]["uid"] == driver["metadata"]["uid"]

    await end_pod(member1, driver)
    await apache_reaches(hub, application, "TerminatedWithoutReleaseResources")
    await edit(hub, application, spec={"applicationTolerations": {"ttlAfterStopMillis": 0}})
    await gone(hub, application)
    await eventually(lambda: pods(member1, namespace), lambda found: not found)
