"""Applications' lives under the operator, with pretended pods."""

import asyncio

import pytest

from e2e.spark import apache_application
from e2e.support import create, end_pod, eventually, find, pods, reaches, spark_application
from federation.api.objects import dig, key_of, owner_reference
from federation.api.resources import (
    CONFIG_MAP,
    EVENT,
    KUBEFLOW_APPLICATION,
    POD,
    SCHEDULED_APPLICATION,
    SERVICE,
    SERVICE_ACCOUNT,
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
        lambda: find(member1, application),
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
    await gone(lambda: find(member1, application))
    await gone(lambda: pods(member1, namespace))
    await gone(lambda: member1.list(SERVICE, namespace))


async def test_a_retry_shows_nothing_of_the_attempt_before(member1, namespace):
    policy = {"type": "OnFailure", "onFailureRetries": 1, "onFailureRetryInterval": 1}
    application = await create(member1, spark_application(namespace, run_seconds="forever", restartPolicy=policy))
    first = await driver_of(member1, namespace)
    before = await eventually(lambda: find(member1, application), lambda app: app["status"]["executorState"])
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
    async def service(name, **metadata):
        metadata |= {"namespace": namespace, "name": name}
        return await member1.create(SERVICE, {"metadata": metadata, "spec": {"ports": [{"port": 80}]}})

    theirs = await service("taken-ui-svc")
    retry = {"type": "OnFailure", "onSubmissionFailureRetries": 1, "onSubmissionFailureRetryInterval": 1}
    refused = {
        "ui-svc already exists": spark_application(namespace, "taken"),
        'serviceaccount "nobody" not found': spark_application(
            namespace, "barred", driver={"serviceAccount": "nobody"}
        ),
        "tolerations[0].kee": spark_application(
            namespace, "retried", driver={"tolerations": [{"kee": "spot"}]}, restartPolicy=retry
        ),
        "dnsConfig.servers": spark_application(namespace, "misspelt", executor={"dnsConfig": {"servers": ["a"]}}),
        "runAsUser": spark_application(namespace, "mistyped", executor={"securityContext": {"runAsUser": "spark"}}),
    }
    # An earlier attempt's Service, which cannot go, holds this one up without failing it.
    held = spark_application(namespace, "held", suspend=True)
    owners = [owner_reference(await create(member1, held))]
    await service("held-ui-svc", ownerReferences=owners, finalizers=["example.com/hold"])
    await edit(member1, held, suspend=False)
    await create(member1, *refused.values())
    for cause, application in refused.items():
        failed = await reaches(member1, application, "FAILED")
        assert cause in error_of(failed)
        assert failed["status"]["submissionAttempts"] == (2 if "kee" in cause else 1)
    assert [pod["metadata"]["name"] for pod in await pods(member1, namespace)] == ["held-driver"]
    [event] = await eventually(lambda: member1.list(EVENT, namespace, fieldSelector="reason=SubmissionDelayed"))
    assert "Service held-ui-svc" in event["message"]
    await member1.patch(SERVICE, namespace, "held-ui-svc", {"metadata": {"finalizers": None}})
    assert (await find(member1, theirs))["metadata"]["uid"] == theirs["metadata"]["uid"]


async def test_an_account_may_be_applied_just_after_its_application(member1, namespace):
    application = await create(member1, spark_application(namespace, driver={"serviceAccount": "late"}))
    # Applications are taken up in order, so the first has been refused once the second has run.
    await reaches(member1, await create(member1, spark_application(namespace, "second")), "COMPLETED")
    await member1.create(SERVICE_ACCOUNT, {"metadata": {"namespace": namespace, "name": "late"}})
    assert (await reaches(member1, application, "COMPLETED"))["status"]["submissionAttempts"] == 1


async def test_what_the_kubeflow_operator_left_is_no_obstacle(member1, namespace):
    prometheus = {"jmxExporterJar": "/j.jar"}
    monitoring = {"exposeDriverMetrics": True, "exposeExecutorMetrics": False, "prometheus": prometheus}
    application = await create(member1, spark_application(namespace, monitoring=monitoring, suspend=True))
    theirs = {"namespace": namespace, "name": "app-prom-conf", "ownerReferences": [owner_reference(application)]}
    await member1.create(CONFIG_MAP, {"metadata": theirs})
    await edit(member1, application, suspend=False)
    await reaches(member1, application, "COMPLETED")


@pytest.mark.parametrize("role", ["driver", "executor"])
async def test_an_unknown_field_of_a_template_is_a_warning(member1, namespace, role):
    misplaced = {"template": {"spec": {"securityContext": {"allowPrivilegeEscalation": False}}}}
    await reaches(member1, await create(member1, spark_application(namespace, **{role: misplaced})), "COMPLETED")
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
        return (await find(member1, scheduled))["status"]["pastSuccessfulRunNames"]

    [first] = await eventually(past)
    [second] = await eventually(past, lambda names: first not in names)
    assert second > first
    await gone(lambda: member1.find(KUBEFLOW_APPLICATION, namespace, first))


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

        status = (await eventually(lambda: find(member1, application), ended))["status"]
        assert status["currentAttemptSummary"]["attemptInfo"]["id"] == attempt
        name, retained = application["metadata"]["name"], last_states[-1] == kept
        left = await member1.list(POD, namespace, labelSelector=f"spark.operator/spark-app-name={name}")
        assert bool(left) == retained
        await eventually(lambda: member1.find(CONFIG_MAP, namespace, f"{name}-extra"), lambda it: bool(it) == retained)

    brief = await create(member1, apache_application(namespace, "brief", {"ttlAfterStopMillis": 100}))
    await asyncio.gather(
        ends(apache_application(namespace, "success", on_failure), "Succeeded", released),
        ends(apache_application(namespace, "failure", on_failure, 1), "Failed", kept),
        ends(apache_application(namespace, "restarted", always | restart, 1), "Failed", released, attempt=1),
        ends(apache_application(namespace, "lapsed", always | {"resourceRetainDurationMillis": 200}), kept, released),
        ends(apache_application(namespace, "late", hurry, settings=nowhere), "DriverStartTimedOut", released),
    )
    await gone(lambda: find(member1, brief))
