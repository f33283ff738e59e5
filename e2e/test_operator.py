"""Applications' lives under the operator, with pretended pods."""

import asyncio

import pytest

from e2e.support import create, end_pod, eventually, pods, pretending, reaches, reread, spark_application
from federation.api.objects import dig, key_of
from federation.api.resources import (
    APACHE_APPLICATION,
    CONFIG_MAP,
    EVENT,
    KUBEFLOW_APPLICATION,
    POD,
    SCHEDULED_APPLICATION,
    SERVICE,
)

pytestmark = pytest.mark.usefixtures("operators")

NOWHERE = {"nodeSelector": {"runs": "nowhere"}}


async def edit(client, application, **spec):
    return await client.patch(KUBEFLOW_APPLICATION, *key_of(application), {"spec": spec})


async def driver_of(client, namespace, phase="Running", after=None):
    def found(drivers):
        return len(drivers) == 1 and drivers[0]["metadata"]["uid"] != dig(after, "metadata", "uid")

    return (await eventually(lambda: pods(client, namespace, "driver", phase), found))[0]


async def gone(probe):
    await eventually(probe, lambda found: not found)


def error_of(application):
    return application["status"]["applicationState"]["errorMessage"]


async def test_a_run_is_recorded_and_expires(member1, namespace):
    application = await create(member1, spark_application(namespace, executors=2, run_seconds="forever"))
    driver = await driver_of(member1, namespace)
    await eventually(
        lambda: reread(member1, application),
        lambda app: list(app["status"]["executorState"].values()) == ["RUNNING"] * 2,
    )
    await end_pod(member1, driver)
    status = (await reaches(member1, application, "COMPLETED"))["status"]
    assert list(status["executorState"].values()) == ["COMPLETED"] * 2
    assert status["sparkApplicationId"] == driver["metadata"]["labels"]["spark-app-selector"]
    assert status["submissionID"] == driver["metadata"]["labels"]["sparkoperator.k8s.io/submission-id"]
    assert (status["driverInfo"]["podName"], status["driverInfo"]["webUIServiceName"]) == ("app-driver", "app-ui-svc")
    reasons = {"SparkApplicationSubmitted", "SparkDriverRunning", "SparkExecutorRunning", "SparkApplicationCompleted"}
    await eventually(lambda: member1.list(EVENT, namespace), lambda found: reasons <= {e["reason"] for e in found})

    assert (await edit(member1, application, suspend=True, timeToLiveSeconds=0))["status"] == status
    await gone(lambda: reread(member1, application))
    await gone(lambda: pods(member1, namespace))
    await gone(lambda: member1.list(SERVICE, namespace))


async def test_a_retry_shows_nothing_of_the_attempt_before(member1, namespace):
    policy = {"type": "OnFailure", "onFailureRetries": 1, "onFailureRetryInterval": 1}
    application = await create(member1, spark_application(namespace, run_seconds="forever", restartPolicy=policy))
    first = await driver_of(member1, namespace)
    before = await eventually(lambda: reread(member1, application), lambda app: app["status"]["executorState"])
    await end_pod(member1, first, 3)
    second = await driver_of(member1, namespace, after=first)
    status = (await reaches(member1, application, "RUNNING"))["status"]
    assert status["applicationState"] == {"state": "RUNNING"}
    assert "terminationTime" not in status
    assert not status.get("executorState", {}).keys() & before["status"]["executorState"].keys()
    assert status["sparkApplicationId"] != before["status"]["sparkApplicationId"]

    await end_pod(member1, second, 4)
    failed = await reaches(member1, application, "FAILED")
    assert "ExitCode: 4" in error_of(failed)
    assert failed["status"]["executionAttempts"] == 2


async def test_suspension_and_edits(member1, namespace):
    application = await create(member1, spark_application(namespace, run_seconds="forever", suspend=True))
    await reaches(member1, application, "SUSPENDED")
    assert not await pods(member1, namespace)
    assert not await member1.list(SERVICE, namespace)
    await edit(member1, application, suspend=False)
    first = await driver_of(member1, namespace)

    await edit(member1, application, suspend=True)
    await reaches(member1, application, "SUSPENDED")
    assert not await pods(member1, namespace)
    await edit(member1, application, suspend=False)
    second = await driver_of(member1, namespace, after=first)
    assert (await reaches(member1, application, "RUNNING"))["status"]["executionAttempts"] == 1

    await edit(member1, application, arguments=["edited"])
    third = await driver_of(member1, namespace, after=second)
    assert third["spec"]["containers"][0]["args"][-1] == "edited"
    await end_pod(member1, third)
    await reaches(member1, application, "COMPLETED")
    await edit(member1, application, arguments=["again"])
    await driver_of(member1, namespace, after=third)


@pytest.mark.parametrize("phase", ["Pending", "Running"])
async def test_a_deleted_driver_fails_the_attempt(member1, namespace, phase):
    placed = NOWHERE if phase == "Pending" else {}
    application = await create(member1, spark_application(namespace, run_seconds="forever", **placed))
    await member1.delete(POD, await driver_of(member1, namespace, phase))
    assert "deleted" in error_of(await reaches(member1, application, "FAILED"))
    await gone(lambda: pods(member1, namespace))


@pytest.mark.parametrize("state", ["FAILED", "COMPLETED"])
async def test_the_kubelets_word_decides(member1, namespace, state):
    sidecar = {"sidecars": [{"name": "proxy", "image": "proxy"}]}
    application = await create(member1, spark_application(namespace, driver=sidecar, **NOWHERE))
    driver = await driver_of(member1, namespace, "Pending")
    evicted_before_starting = {"phase": "Failed", "reason": "Evicted", "message": "low on memory"}
    states = {"proxy": {"running": {}}, "spark-kubernetes-driver": {"terminated": {"exitCode": 0}}}
    only_the_sidecar_runs = {
        "phase": "Running",
        "containerStatuses": [{"name": name, "state": each} for name, each in states.items()],
    }
    status = evicted_before_starting if state == "FAILED" else only_the_sidecar_runs
    await member1.patch(POD, *key_of(driver), {"status": status}, "status")
    ended = await reaches(member1, application, state)
    assert state == "COMPLETED" or "evicted: low on memory" in error_of(ended)


async def test_what_the_cluster_refuses_fails_the_submission(member1, namespace):
    theirs = {"metadata": {"namespace": namespace, "name": "taken-ui-svc"}, "spec": {"ports": [{"port": 80}]}}
    theirs = await member1.create(SERVICE, theirs)
    retry = {"type": "OnFailure", "onSubmissionFailureRetries": 1, "onSubmissionFailureRetryInterval": 1}
    refused = {
        "ui-svc already exists": spark_application(namespace, "taken"),
        'serviceaccount "nobody" not found': spark_application(
            namespace, "retried", driver={"serviceAccount": "nobody"}, restartPolicy=retry
        ),
        "tolerations[0].kee": spark_application(namespace, "misspelt", driver={"tolerations": [{"kee": "spot"}]}),
    }
    await create(member1, *refused.values())
    for cause, application in refused.items():
        failed = await reaches(member1, application, "FAILED")
        assert cause in error_of(failed)
        assert failed["status"]["submissionAttempts"] == (2 if "nobody" in cause else 1)
    assert not await pods(member1, namespace)
    assert (await reread(member1, theirs))["metadata"]["uid"] == theirs["metadata"]["uid"]


async def test_an_unknown_field_of_a_template_is_a_warning(member1, namespace):
    misplaced = {"template": {"spec": {"securityContext": {"allowPrivilegeEscalation": False}}}}
    await reaches(member1, await create(member1, spark_application(namespace, driver=misplaced)), "COMPLETED")
    [event] = await eventually(lambda: member1.list(EVENT, namespace, fieldSelector="reason=FieldHasNoEffect"))
    assert "spec.securityContext.allowPrivilegeEscalation" in event["message"]


async def test_a_terminating_application_loses_its_pods_and_gets_no_more(member1, namespace):
    application = spark_application(namespace, run_seconds="forever", restartPolicy={"type": "Always"})
    application["metadata"]["finalizers"] = ["example.com/hold"]
    application = await create(member1, application)
    await reaches(member1, application, "RUNNING")
    await member1.delete(KUBEFLOW_APPLICATION, application)
    await gone(lambda: pods(member1, namespace))
    released = await member1.patch(KUBEFLOW_APPLICATION, *key_of(application), {"metadata": {"finalizers": None}})
    assert released["status"]["executionAttempts"] == 1
    assert "terminationTime" not in released["status"]


async def test_executors_get_their_memory_limit(member1, namespace):
    limit = {"memoryLimit": "2g"}
    # The executor stays pending, since the kubelet stand-in does not offer to resize a running pod.
    await create(member1, spark_application(namespace, run_seconds="forever", driver=limit, executor=limit | NOWHERE))

    def limited(found):
        return [pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in found] == ["2Gi"] * 2

    await eventually(lambda: pods(member1, namespace), limited)


async def test_a_schedule_runs_and_keeps_its_history_short(member1, namespace):
    spec = {"schedule": "@every 1s", "concurrencyPolicy": "Forbid", "template": spark_application(namespace)["spec"]}
    kind = {"apiVersion": SCHEDULED_APPLICATION.api_version, "kind": SCHEDULED_APPLICATION.kind_name}
    scheduled = await create(member1, kind | {"metadata": {"namespace": namespace, "name": "tick"}, "spec": spec})

    async def past():
        return (await reread(member1, scheduled))["status"]["pastSuccessfulRunNames"]

    [first] = await eventually(past)
    [second] = await eventually(past, lambda names: first not in names)
    assert second > first
    await gone(lambda: member1.find(KUBEFLOW_APPLICATION, namespace, first))


def apache(namespace, name, tolerations, exit_code=0, settings=None):
    conf = {f"spark.kubernetes.driver.annotation.{key}": value for key, value in pretending(0.2, exit_code).items()}
    return {
        "apiVersion": APACHE_APPLICATION.api_version,
        "kind": "SparkApplication",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "mainClass": "org.example.Main",
            "jars": "local:///opt/app/main.jar",
            "runtimeVersions": {"sparkVersion": "4.0.0"},
            "sparkConf": conf | {"spark.kubernetes.container.image": "spark:4"} | (settings or {}),
            "configMapSpecs": [{"name": f"{name}-extra", "data": {"key": "value"}}],
            "applicationTolerations": tolerations,
        },
    }


async def test_an_apache_applications_final_state_tells_the_truth(member1, namespace):
    kept, released = "TerminatedWithoutReleaseResources", "ResourceReleased"
    always, on_failure = ({"resourceRetainPolicy": policy} for policy in ("Always", "OnFailure"))
    restart = {"restartConfig": {"restartPolicy": "OnFailure", "maxRestartAttempts": 1, "restartBackoffMillis": 10}}
    hurry = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 200}}
    nowhere = {"spark.kubernetes.node.selector.runs": "nowhere"}

    async def ends(application, *last_states, attempt=0):
        await create(member1, application)

        def ended(app):
            entries = sorted(app["status"]["stateTransitionHistory"].items(), key=lambda item: int(item[0]))
            return tuple(each["currentStateSummary"] for _, each in entries[-len(last_states) :]) == last_states

        status = (await eventually(lambda: reread(member1, application), ended))["status"]
        assert status["currentAttemptSummary"]["attemptInfo"]["id"] == attempt
        name, retained = application["metadata"]["name"], last_states[-1] == kept
        left = await member1.list(POD, namespace, labelSelector=f"spark.operator/spark-app-name={name}")
        assert bool(left) == retained
        await eventually(lambda: member1.find(CONFIG_MAP, namespace, f"{name}-extra"), lambda it: bool(it) == retained)

    brief = await create(member1, apache(namespace, "brief", {"ttlAfterStopMillis": 100}))
    await asyncio.gather(
        ends(apache(namespace, "success", on_failure), "Succeeded", released),
        ends(apache(namespace, "failure", on_failure, 1), "Failed", kept),
        ends(apache(namespace, "restarted", always | restart, 1), "Failed", released, attempt=1),
        ends(apache(namespace, "lapsed", always | {"resourceRetainDurationMillis": 200}), kept, released),
        ends(apache(namespace, "late", hurry, settings=nowhere), "DriverStartTimedOut", released),
    )
    await gone(lambda: reread(member1, brief))
