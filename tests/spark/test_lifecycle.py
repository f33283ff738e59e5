from random import Random

import pytest

from federation.spark.apache.lifecycle import ApacheLifecycle
from federation.spark.kubeflow.lifecycle import KubeflowLifecycle
from federation.spark.observed import Pod, observe
from tests.spark.builders import FAILURE, SUCCESS, World, apache, kubeflow


def started(**spec):
    return World(KubeflowLifecycle, kubeflow(**spec)).settle()


def tolerating(**tolerations):
    return World(ApacheLifecycle, apache(applicationTolerations=tolerations)).settle()


def test_back_off_is_linear_and_retries_run_out():
    world = started(restartPolicy={"type": "OnFailure", "onFailureRetries": 2, "onFailureRetryInterval": 10})
    assert [world.driver(ending=FAILURE).settle().wait() for _ in range(2)] == [11, 21]
    world.driver(ending=FAILURE).settle()
    assert world.states == ["SUBMITTED", "FAILING", "PENDING_RERUN"] * 2 + ["SUBMITTED", "FAILED"]


def test_failed_submissions_have_their_own_limit():
    policy = {"type": "OnFailure", "onFailureRetries": 1, "onSubmissionFailureRetries": 1}
    world = World(KubeflowLifecycle, kubeflow(restartPolicy=policy))
    world.refusal = "no quota"
    world.settle().refusal = None
    world.wait()
    world.driver(ending=FAILURE).settle().wait()
    assert (world.states[-1], world.status["submissionAttempts"], len(world.created)) == ("SUBMITTED", 3, 2)


def test_always_reruns_a_success():
    world = started(restartPolicy={"type": "Always"}).driver(ending=SUCCESS).settle()
    assert world.states == ["SUBMITTED", "SUCCEEDING", "PENDING_RERUN", "SUBMITTED"]


def test_suspending_uses_up_no_retry():
    world = started(restartPolicy={"type": "OnFailure", "onFailureRetries": 1})
    for _ in range(3):
        assert not world.edit(suspend=True).settle().pods
        world.edit(suspend=False).settle()
    assert world.states == ["SUBMITTED"] + ["SUSPENDING", "SUSPENDED", "RESUMING", "SUBMITTED"] * 3
    assert world.driver(ending=FAILURE).settle().states[-1] == "FAILING"


def test_a_driver_that_succeeded_as_it_was_suspended_is_not_run_again():
    world = started().edit(suspend=True)
    world.step()
    assert world.driver(ending=SUCCESS).settle().edit(suspend=False).settle().states[-1] == "COMPLETED"
    assert len(world.created) == 1


def test_what_kueue_rewrites_is_no_edit():
    app = kubeflow()
    app["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "main"}
    world = World(KubeflowLifecycle, app).settle().driver(ending=SUCCESS).settle()
    assert world.edit(driver={"nodeSelector": {"flavor": "spot"}}).settle().states[-1] == "COMPLETED"
    assert world.edit(driver={"cores": 2}).settle().states[-3:] == ["INVALIDATING", "PENDING_RERUN", "SUBMITTED"]


def test_another_operators_running_application_is_followed():
    status = {"applicationState": {"state": "RUNNING"}, "driverInfo": {"podName": "d"}, "submissionID": "1-2-4-9-5"}
    world = World(KubeflowLifecycle, kubeflow() | {"status": status})
    world.pods = [Pod("team", "d", "pod", "app", attempt="1-2-4-9-5", driver=True, started=True)]
    assert world.settle().driver(ending=SUCCESS).settle().states == ["COMPLETED"]
    assert not world.created


def test_executor_status_stays_bounded():
    world = started()
    for wave in range(60):
        world.executors(range(wave * 10, wave * 10 + 10))
    assert len(world.status["executorState"]) == 100 + 10
    assert world.status["executorState"]["app-exec-599"] == "RUNNING"


def test_time_to_live_counts_from_the_end():
    world = started(timeToLiveSeconds=60).driver(ending=SUCCESS).settle()
    assert not world.expired
    assert (world.wait(), world.expired) == (61, True)


@pytest.mark.parametrize("ending", [SUCCESS, FAILURE])
@pytest.mark.parametrize("retain", ["Always", "OnFailure", "Never"])
@pytest.mark.parametrize("restart", ["Never", "Always", "OnFailure", "OnInfrastructureFailure"])
def test_apache_final_state_says_whether_pods_remain(ending, retain, restart):
    config = {"restartPolicy": restart, "maxRestartAttempts": 1, "restartBackoffMillis": 0}
    world = tolerating(resourceRetainPolicy=retain, restartConfig=config)
    world.driver(ending=ending).settle().driver(ending=ending).settle()
    kept = restart == "Never" and (retain == "Always" or (retain, ending) == ("OnFailure", FAILURE))
    assert world.states[-1] == ("TerminatedWithoutReleaseResources" if kept else "ResourceReleased")
    assert bool(world.pods) == kept
    assert len(world.created) == 1 + (restart == "Always" or (restart, ending) == ("OnFailure", FAILURE))
    for entry in world.status["stateTransitionHistory"].values():
        assert entry["message"].startswith("The ")
        assert entry["message"].endswith(".")


def test_apache_states_follow_the_executor_thresholds():
    world = tolerating(instanceConfig={"initExecutors": 3, "minExecutors": 2, "maxExecutors": 4})
    world.driver(started=True, ready=True).settle()
    assert [world.executors(range(count)).states[-1] for count in (1, 3, 4, 1)] == [
        "InitializedBelowThresholdExecutors",
        "RunningWithPartialCapacity",
        "RunningHealthy",
        "RunningWithBelowThresholdExecutors",
    ]


@pytest.mark.parametrize(
    ("facts", "seconds", "state"),
    [
        ({}, 1, "DriverStartTimedOut"),
        ({"started": True}, 2, "DriverReadyTimedOut"),
        ({"started": True, "ready": True}, 3, "ExecutorsStartTimedOut"),
    ],
)
def test_apache_start_timeouts(facts, seconds, state):
    limits = {"driverStartTimeoutMillis": 1000, "driverReadyTimeoutMillis": 2000, "executorStartTimeoutMillis": 3000}
    world = tolerating(applicationTimeoutConfig=limits, instanceConfig={"initExecutors": 1})
    assert world.driver(**facts).settle().wait() == seconds
    assert world.states[-2:] == [state, "ResourceReleased"]


@pytest.mark.parametrize("api", ["kubeflow", "apache"])
def test_no_history_gives_an_attempt_two_drivers_or_strands_a_pod(api):
    for seed in range(150):
        random = Random(seed)
        if api == "kubeflow":
            policy = {"type": random.choice(["Never", "OnFailure", "Always"]), "onFailureRetries": 2}
            world = World(KubeflowLifecycle, kubeflow(restartPolicy=policy))
        else:
            config = {"restartPolicy": random.choice(["Never", "OnFailure", "Always"])}
            world = World(ApacheLifecycle, apache(applicationTolerations={"restartConfig": config}))
        for turn in range(40):
            world.now += random.choice([0, 100])
            match random.randrange(10):
                case 0:
                    world.driver(ending=random.choice([SUCCESS, FAILURE]))
                case 1:
                    world.delete_pods()
                case 2:
                    world.edit(suspend=random.random() < 0.4)
                case 3 if random.random() < 0.3:
                    world.edit(proxyUser=f"user{turn}")
                case _:
                    world.step(killed=random.random() < 0.3)
        world.app = world.app | {"metadata": world.app["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
        created = list(world.created)
        assert not world.settle().pods, seed
        assert world.created == created == list(dict.fromkeys(created)), seed


def seen(role, status, attempt, **metadata):
    labels = {"spark-role": role, "name": "app", "attempt": attempt}
    metadata = {"namespace": "team", "name": f"app-{role}", "uid": role, "labels": labels, **metadata}
    return observe({"metadata": metadata, "spec": {"containers": [{"name": "c"}]}, "status": status}, "name", "attempt")


def exited(code, reason):
    state = {"terminated": {"exitCode": code, "reason": reason, "finishedAt": "2026-01-01T00:00:00Z"}}
    return {"phase": "Failed", "containerStatuses": [{"name": "c", "state": state}]}


@pytest.mark.parametrize("removed", [{}, {"deletionTimestamp": "2026-01-01T00:00:01Z"}])
def test_a_failed_executors_event_says_why(removed):
    world = started()
    executor = seen("executor", exited(137, "OOMKilled"), world.created[-1], **removed)
    step = world.lifecycle.step(world.app, [*world.pods, executor], world.now)
    assert step.status["executorState"] == {"app-executor": "FAILED"}
    [event] = step.events
    assert (event.reason, event.warning) == ("SparkExecutorFailed", True)
    assert "ExitCode: 137, Reason: OOMKilled" in event.message


@pytest.mark.parametrize(
    ("status", "state"),
    [
        (exited(1, "Error"), "Failed"),
        ({"conditions": [{"type": "PodScheduled", "status": "False"}]}, "DriverStartTimedOut"),
    ],
)
def test_an_apache_failure_keeps_the_drivers_status(status, state):
    world = tolerating()
    world.pods, world.now = [seen("driver", status, world.created[-1])], world.now + 300
    world.step()
    current = world.status["currentState"]
    assert (current["currentStateSummary"], current["lastObservedDriverStatus"]) == (state, status)


def test_without_a_minimum_a_started_apache_application_is_healthy():
    world = tolerating(instanceConfig={"initExecutors": 1, "maxExecutors": 4}).driver(started=True, ready=True)
    assert world.executors(range(1)).states[-1] == "RunningHealthy"


@pytest.mark.parametrize(("code", "state"), [(143, "SUSPENDED"), (1, "FAILED")])
def test_a_suspension_is_no_failure_on_a_node_whose_clock_is_behind(code, state):
    world = started().edit(suspend=True)
    world.step()
    world.pods = [seen("driver", exited(code, "Error"), world.created[-1], deletionTimestamp="2026-01-01T00:00:03Z")]
    assert world.settle().states[-1] == state
