"""What the operator keeps of a Spark pod, and what it concludes from that."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from federation.api.marks import DOMAIN
from federation.api.objects import Obj, annotations_of, dig, labels_of, seconds_of
from federation.api.quantity import parse_quantity
from federation.spark.application import ROLE_LABEL
from federation.spark.driver import APP_ID_LABEL, BIND_ADDRESS, MEMORY_LIMIT

FINALIZER = f"{DOMAIN}/driver-outcome"
"""Keeps a driver pod until its application's status says how it ended."""


class Ending(NamedTuple):
    cause: Literal["succeeded", "failed", "evicted", "deleted"]
    message: str = ""


MISSING = Ending("deleted", "driver pod was deleted, and left no outcome")
_SIGNALLED = (137, 143)
"""The exit codes after SIGKILL and SIGTERM."""


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    uid: str
    application: str
    owner: str = ""
    """The UID of the SparkApplication that owns it."""
    attempt: str = ""
    app_id: str = ""
    driver: bool = False
    phase: str = "Pending"
    started: bool = False
    """Whether Spark's container has started."""
    ready: bool = False
    held: bool = False
    """Whether it has our finalizer."""
    terminating: bool = False
    let_go: bool = False
    """Whether only finalizers keep it: its node has stopped it, or is no longer waited for."""
    stopped_at: float | None = None
    """When it was first told to stop."""
    ending: Ending | None = None
    trouble: Obj | None = None
    """The status of a driver that has failed, or is not ready."""
    resize: Obj | None = None
    """The patch that gives an executor its memory limit, while it lacks it."""

    @property
    def key(self) -> tuple[str, str]:
        """Its application's."""
        return self.namespace, self.application


def observe(pod: Obj, name_label: str, attempt_label: str, before: Pod | None = None) -> Pod:
    """`before` is the last observation under the same name."""
    metadata, labels, status = pod["metadata"], labels_of(pod), pod.get("status") or {}
    driver, container = labels.get(ROLE_LABEL) == "driver", _spark_container(pod)
    states = {each["name"]: each.get("state") or {} for each in status.get("containerStatuses") or ()}
    state = states.get(container["name"], {})
    conditions = {each["type"]: each for each in status.get("conditions") or () if each["status"] == "True"}

    # The kubelet's last word on a deleted pod moves its deletionTimestamp, so the earliest time seen is kept.
    stops = [before.stopped_at] if before and before.uid == metadata["uid"] and before.stopped_at else []
    if terminating := "deletionTimestamp" in metadata:
        stops.append(seconds_of(metadata["deletionTimestamp"]) - metadata.get("deletionGracePeriodSeconds", 0))
        if evicted_at := dig(conditions, "DisruptionTarget", "lastTransitionTime"):
            stops.append(seconds_of(evicted_at))
    stopped_at = min(stops, default=None)

    role, disruption = "driver" if driver else "executor", conditions.get("DisruptionTarget")
    ending = _ending(pod, role, state.get("terminated"), stopped_at, disruption)
    ready = status.get("phase") == "Running" and "Ready" in conditions
    well = ending.cause == "succeeded" if ending else ready
    owners = (each["uid"] for each in metadata.get("ownerReferences") or () if each["kind"] == "SparkApplication")
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        application=labels.get(name_label, ""),
        owner=next(owners, ""),
        attempt=labels.get(attempt_label, ""),
        app_id=labels.get(APP_ID_LABEL, ""),
        driver=driver,
        phase=status.get("phase") or "Pending",
        started="running" in state or "terminated" in state or (not states and status.get("phase") == "Running"),
        ready=ready,
        held=FINALIZER in metadata.get("finalizers", ()),
        terminating=terminating,
        let_go=_let_go(pod),
        stopped_at=stopped_at,
        ending=ending,
        trouble=status if driver and not well else None,
        resize=None if driver else _resize(pod, container),
    )


def _let_go(pod: Obj) -> bool:
    return bool(pod["metadata"].get("deletionGracePeriodSeconds") == 0)


def _spark_container(pod: Obj) -> Obj:
    """Whatever its name, and wherever injected sidecars have left it."""
    containers: list[Obj] = pod["spec"]["containers"]
    for container in containers if len(containers) > 1 else ():
        if any(variable["name"] in (BIND_ADDRESS, "SPARK_EXECUTOR_ID") for variable in container.get("env") or ()):
            return container
    return containers[0]


def _ending(pod: Obj, role: str, ended: Obj | None, stopped_at: float | None, disruption: Obj | None) -> Ending | None:
    """The exit of Spark's container decides, even while a sidecar runs. An exit after being told to stop does not."""
    status = pod.get("status") or {}
    phase, finished_at = status.get("phase"), dig(ended, "finishedAt")
    if not ended and phase not in ("Succeeded", "Failed") and not _let_go(pod):
        return None
    code = ended.get("exitCode") if ended else 0 if phase == "Succeeded" else None
    overtaken = stopped_at is not None and finished_at is not None and seconds_of(finished_at) > stopped_at
    if code == 0 and not overtaken and status.get("reason") != "Evicted":
        return Ending("succeeded")
    if disruption or status.get("reason") == "Evicted":
        cause = (disruption or status).get("message") or "no reason given"
        return Ending("evicted", f"{role} pod was evicted: {cause}")
    # Times are in whole seconds, and a node's clock may be behind, so a death by signal is the deletion's too.
    signalled = code in _SIGNALLED and dig(ended, "reason") != "OOMKilled"
    if stopped_at is not None and (signalled or finished_at is None or seconds_of(finished_at) >= stopped_at):
        return Ending("deleted", f"{role} pod was deleted before it finished")
    if ended:
        return Ending("failed", f"{role} container failed with ExitCode: {code}, Reason: {ended.get('reason', '')}")
    for each in status.get("initContainerStatuses") or ():
        if code := dig(each, "state", "terminated", "exitCode"):
            return Ending("failed", f"{role}'s init container {each['name']} failed with ExitCode: {code}")
    cause = status.get("message") or status.get("reason") or "no reason given"
    return Ending("failed", f"{role} pod failed before its container started: {cause}")


def _resize(pod: Obj, container: Obj) -> Obj | None:
    wanted, present = annotations_of(pod).get(MEMORY_LIMIT), dig(container, "resources", "limits", "memory")
    if not wanted or not present or parse_quantity(wanted) == parse_quantity(present):
        return None
    return {"spec": {"containers": [{"name": container["name"], "resources": {"limits": {"memory": wanted}}}]}}
