"""The states of a Kubeflow SparkApplication, and the identity of its attempts."""

from enum import StrEnum

from federation.api.marks import DOMAIN
from federation.api.objects import Obj, annotations_of, dig, digest, labels_of
from federation.spark.application import ROLES

NAME_LABEL = "sparkoperator.k8s.io/app-name"
SUBMISSION_LABEL = "sparkoperator.k8s.io/submission-id"
ADOPTED_SPEC = f"{DOMAIN}/adopted-spec"
"""The fingerprint of a spec that another operator submitted."""

KUEUE_LABEL = "kueue.x-k8s.io/queue-name"
KUEUE_FIELDS = ("nodeSelector", "tolerations", "labels", "annotations", "template")
"""What Kueue rewrites in the driver and the executor when it admits or evicts an application."""


class State(StrEnum):
    NEW = ""
    SUBMITTED = "SUBMITTED"
    RUNNING = "RUNNING"
    UNKNOWN = "UNKNOWN"
    SUCCEEDING = "SUCCEEDING"
    FAILING = "FAILING"
    SUBMISSION_FAILED = "SUBMISSION_FAILED"
    INVALIDATING = "INVALIDATING"
    PENDING_RERUN = "PENDING_RERUN"
    SUSPENDING = "SUSPENDING"
    SUSPENDED = "SUSPENDED"
    RESUMING = "RESUMING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"


TERMINAL = (State.COMPLETED, State.FAILED)


def state_of(status: Obj | None) -> str:
    state: str = dig(status, "applicationState", "state", default=State.NEW)
    return state


def fingerprint(spec: Obj) -> str:
    """A hash of what makes a run, followed by a hash of what Kueue may rewrite in it. Stored: it must never change."""
    core = {key: value for key, value in spec.items() if key not in ("suspend", "timeToLiveSeconds")}
    placement = [core.pop("nodeSelector", None)]
    for role in ROLES:
        core[role] = dict(core.get(role) or {})
        placement += [core[role].pop(name, None) for name in KUEUE_FIELDS]
    return digest(core, 12) + digest(placement, 6)


def next_submission_id(app: Obj) -> str:
    """A version 8 UUID that holds the spec's fingerprint, for which upstream's status has no field."""
    mark = fingerprint(app["spec"])
    unique = digest([app["metadata"].get("uid"), dig(app, "status", "submissionID")], 12)
    return f"{mark[:8]}-{mark[8:12]}-8{mark[12:15]}-8{mark[15:]}-{unique}"


def submitted_fingerprint(app: Obj) -> str | None:
    """The fingerprint of the spec that the status is about, where that is known."""
    match dig(app, "status", "submissionID", default="").split("-"):
        case [first, second, third, fourth, _] if third.startswith("8"):
            return str(first + second + third[1:] + fourth[1:])
    return annotations_of(app).get(ADOPTED_SPEC)


def edited(app: Obj) -> bool:
    """Whether the spec has changed since the status' submission."""
    if (submitted := submitted_fingerprint(app)) is None:
        return False
    return not submitted.startswith(fingerprint(app["spec"])[: 12 if KUEUE_LABEL in labels_of(app) else None])


def _newest(states: dict[str, str], limit: int) -> dict[str, str]:
    """Executors' names end in a number that only grows."""
    if len(states) <= limit:
        return states
    return {name: states[name] for name in sorted(states, key=lambda name: (len(name), name))[len(states) - limit :]}


def bounded_executors(states: dict[str, str], live: int = 1000, ended: int = 100) -> dict[str, str]:
    """The newest so many of each, so that a status stays small."""
    alive = {name: state for name, state in states.items() if state in ("PENDING", "RUNNING")}
    over = {name: state for name, state in states.items() if name not in alive}
    return _newest(alive, live) | _newest(over, ended)
