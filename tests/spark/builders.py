"""Applications of both APIs, and a cluster in memory that carries out a state machine's steps."""

from dataclasses import replace

from federation.api.objects import dig
from federation.spark.lifecycle import Options
from federation.spark.observed import Ending, Pod

METADATA = {"namespace": "team", "name": "app", "uid": "uid-1", "creationTimestamp": "2026-01-01T00:00:00Z"}
SUCCESS, FAILURE = Ending("succeeded"), Ending("failed", "driver container failed with ExitCode: 1")


def kubeflow(**spec):
    base = {
        "type": "Scala",
        "image": "spark:4",
        "sparkVersion": "4.0.0",
        "mainClass": "Main",
        "mainApplicationFile": "local:///main.jar",
        "driver": {},
        "executor": {},
    }
    kind = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}
    return kind | {"metadata": dict(METADATA), "spec": base | spec}


def apache(conf=None, **spec):
    base = {
        "mainClass": "Main",
        "jars": "local:///main.jar",
        "runtimeVersions": {"sparkVersion": "4.0.0"},
        "sparkConf": {"spark.kubernetes.container.image": "spark:4"} | (conf or {}),
    }
    kind = {"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication"}
    return kind | {"metadata": dict(METADATA), "spec": base | spec}


def scheduled(template=None, **spec):
    spec = {"schedule": "0 3 * * *", "template": kubeflow(**template or {})["spec"]} | spec
    return kubeflow() | {"kind": "ScheduledSparkApplication", "spec": spec}


class World:
    def __init__(self, lifecycle, app):
        self.lifecycle, self.app, self.now = lifecycle(Options()), app, 1_800_000_000.0
        self.pods, self.created, self.states = [], [], []
        self.refusal = self.wake_at = None
        self.expired = False

    @property
    def status(self):
        return self.app["status"]

    def step(self, killed=False):
        """One reconcile. A killed one ends between creating the driver and writing the status."""
        lifecycle, before = self.lifecycle, (self.app, list(self.pods))
        step = lifecycle.step(self.app, self.pods, self.now)
        if step.submit and self.refusal:
            step = lifecycle.refused(self.app, self.refusal, self.now)
        elif step.submit:
            if not (driver := lifecycle.present(self.app, self.pods)[0]):
                assert not self.pods, "a driver was created beside an earlier attempt's pods"
                self.created.append(attempt := lifecycle.attempt(self.app))
                driver = Pod("team", "app-driver", attempt, "app", attempt=attempt, driver=True, held=True)
                self.pods.append(driver)
            step = lifecycle.submitted(self.app, driver, (), self.now)
        if killed:
            return True
        if step.status is not None and step.status != self.app.get("status"):
            self.app = self.app | {"status": step.status}
            state = dig(step.status, "applicationState", "state") or step.status["currentState"]["currentStateSummary"]
            self.states += [state] if [state] != self.states[-1:] else []
        if step.metadata:
            self.app = self.app | {"metadata": self.app["metadata"] | step.metadata}
        self.pods = [self._deleted(pod) if pod in step.remove else pod for pod in self.pods]
        self.pods = [replace(pod, held=pod.held and lifecycle.needs(self.app, pod)) for pod in self.pods]
        self.pods = [pod for pod in self.pods if pod.held or not pod.terminating]
        self.wake_at, self.expired = step.wake_at, step.expire
        return (self.app, self.pods) != before

    def settle(self):
        assert any(not self.step() for _ in range(30)), "the state machine does not come to rest"
        return self

    def wait(self):
        """Until the time that was asked for. Returns how long that took."""
        waited, self.now = self.wake_at - self.now, self.wake_at
        self.settle()
        return waited

    def edit(self, **spec):
        self.app = self.app | {"spec": self.app["spec"] | spec}
        return self

    def driver(self, **facts):
        self.pods = [replace(pod, **facts) if pod.driver and not pod.ending else pod for pod in self.pods]
        return self

    def delete_pods(self):
        self.pods = [self._deleted(pod) for pod in self.pods if pod.held]

    def executors(self, numbers):
        running = {"attempt": self.created[-1], "phase": "Running", "ready": True}
        executors = [Pod("team", f"app-exec-{number}", str(number), "app", **running) for number in numbers]
        self.pods = [pod for pod in self.pods if pod.driver] + executors
        return self.settle()

    def _deleted(self, pod):
        return replace(pod, terminating=True, ending=pod.ending or Ending("deleted", "driver pod was deleted"))
