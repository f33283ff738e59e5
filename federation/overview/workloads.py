"""A workload as its binding tells it, and the ways to pick among many."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, Self

import orjson

from federation.api import marks
from federation.api.binding import SCHEDULED, SUSPENDED, copy_state, state_of
from federation.api.errors import Invalid
from federation.api.objects import Kind, Obj, Ref, annotations_of, dig, key_of
from federation.kube.informer import trimmed

TONES = {
    "bad": ("Lost", "Failed", "Invalid", "NoClusterFit", "Blocked", "Unhealthy"),
    "warn": ("Unknown", "StaysOnHub", "AlreadyStarted", "AwaitingOverrides", "WaitingToMove"),
    "wait": ("QuotaExceeded", "Queued", "Pending"),
    "good": ("Running", "Healthy"),
    "done": ("Succeeded",),
}
"""States by how much they matter, most first. Any other state is `idle`."""
QUEUED = frozenset({"Queued", "QuotaExceeded"})

_TONE = {state: tone for tone, states in TONES.items() for state in states}
_URGENCY = {state: place for place, state in enumerate(_TONE)}
_MESSAGE_LENGTH = 500
_STATE_MESSAGES = {
    "Lost": "its copy was removed before it finished",
    "Failed": "its copy failed",
    "Unhealthy": "its copy is unhealthy",
    "Unknown": "the member cannot be reached",
}


def tone_of(state: str) -> str:
    return _TONE.get(state, "idle")


def urgency(state: str) -> int:
    """Lower is more urgent."""
    return _URGENCY.get(state, len(_URGENCY))


class Copy(NamedTuple):
    member: str
    state: str

    def record(self) -> Obj:
        return {"name": self.member, "state": self.state, "tone": tone_of(self.state)}


@dataclass(frozen=True, slots=True)
class Workload:
    ref: Ref
    api_version: str
    state: str
    copies: tuple[Copy, ...]
    message: str
    """What is wrong, or what it waits for."""
    queued: bool
    """Whether it waits for room. A running workload does, when it is to grow."""
    attention: bool
    """Whether somebody should look at it."""
    policy: str
    """NAMESPACE/NAME, or the NAME of a ClusterPropagationPolicy. Empty if no policy selects it."""
    priority: int
    created: str
    text: str
    """What a search looks through."""
    json: bytes
    """The binding, which as JSON takes a tenth of the memory."""

    @classmethod
    def of(cls, binding: Obj) -> Self:
        resource, state = binding["spec"]["resource"], state_of(binding)
        ref = Ref(Kind.of(resource), key_of(binding)[0], resource["name"])
        entries = dig(binding, "status", "aggregatedStatus", default=())
        copies = tuple(Copy(entry["clusterName"], shown_state(entry, state)) for entry in entries)
        conditions = dig(binding, "status", "conditions", default=())
        held: Obj = next((each for each in conditions if each["type"] == SCHEDULED and each["status"] != "True"), {})
        causes = [held.get("message"), *(f"{e['clusterName']}: {text}" for e in entries if (text := trouble(e, state)))]
        message, policy = "; ".join(filter(None, causes))[:_MESSAGE_LENGTH], _policy(binding)
        words = (ref.kind.name, f"{ref.namespace}/{ref.name}", state, policy, message, *(c.member for c in copies))
        return cls(
            ref,
            resource["apiVersion"],
            state,
            copies,
            message,
            queued=held.get("reason") in QUEUED and state != "Deleting",
            attention=not {tone_of(state), tone_of(held.get("reason", ""))}.isdisjoint(("bad", "warn")),
            policy=policy,
            priority=dig(binding, "spec", "schedulePriority", "priority", default=0),
            created=binding["metadata"].get("creationTimestamp", ""),
            text=" ".join(words).lower(),
            json=bytes(memoryview(orjson.dumps(trimmed(binding)))),
        )

    def binding(self) -> Obj:
        return dict(orjson.loads(self.json))

    def record(self) -> Obj:
        return {
            "apiVersion": self.api_version,
            "kind": self.ref.kind.name,
            "type": str(self.ref.kind),
            "namespace": self.ref.namespace,
            "name": self.ref.name,
            "state": self.state,
            "tone": tone_of(self.state),
            "members": [copy.record() for copy in self.copies],
            "message": self.message,
            "policy": self.policy,
            "priority": self.priority,
            "created": self.created,
        }


def shown_state(entry: Obj, workload_state: str) -> str:
    """The state of an entry of `aggregatedStatus`, which by itself does not know that it is suspended."""
    state = copy_state(entry)
    return SUSPENDED if workload_state == SUSPENDED and state != "Succeeded" else state


def trouble(entry: Obj, workload_state: str) -> str:
    """What is amiss with such an entry, if anything."""
    state = shown_state(entry, workload_state)
    own = _complaint(entry.get("status")) if state in ("Failed", "Unhealthy") else ""
    return entry.get("appliedMessage") or own or _STATE_MESSAGES.get(state, "")


def _complaint(status: Any) -> str:
    """A status has no standard place for an error, but kinds agree on what they call one."""
    if not isinstance(status, dict):
        return ""
    conditions = status.get("conditions")
    places = [status, *status.values(), *(reversed(conditions) if isinstance(conditions, list) else ())]
    texts = (dig(place, field) for field in ("errorMessage", "error", "message") for place in places)
    return next((text for text in texts if text and isinstance(text, str)), "")


def _policy(binding: Obj) -> str:
    annotations = annotations_of(binding)
    if name := annotations.get(marks.POLICY_NAME):
        return f"{key_of(binding)[0]}/{name}"
    return annotations.get(marks.CLUSTER_POLICY_NAME, "")


ORDERS: dict[str, Callable[[Workload], Any]] = {
    "namespace": attrgetter("ref.namespace", "ref.name", "ref.kind"),
    "name": attrgetter("ref.name", "ref.namespace", "ref.kind"),
    "kind": attrgetter("ref"),
    "state": lambda each: (urgency(each.state), each.state, each.ref),
    "policy": attrgetter("policy", "ref"),
    "created": attrgetter("created", "ref"),
    "queue": lambda each: (-each.priority, each.created, each.ref),
}


@dataclass(frozen=True)
class Query:
    """Which workloads, in which order. An empty field asks for nothing."""

    namespace: str = ""
    kinds: Collection[str] = ()
    """Each as KIND.GROUP."""
    names: Collection[str] = ()
    states: Collection[str] = ()
    member: str = ""
    policy: str = ""
    search: str = ""
    """Words that must all occur."""
    queued: bool = False
    attention: bool = False
    sort: str = "namespace"
    """One of ORDERS, after a minus sign for the reverse."""

    def __post_init__(self) -> None:
        if self.sort.removeprefix("-") not in ORDERS:
            raise Invalid("sort", f"{self.sort!r} is not one of {', '.join(ORDERS)}")

    def pick(self, workloads: Iterable[Workload]) -> list[Workload]:
        found = list(workloads)
        if self.namespace:
            found = [each for each in found if each.ref.namespace == self.namespace]
        if self.kinds:
            found = [each for each in found if str(each.ref.kind) in self.kinds]
        if self.names:
            found = [each for each in found if each.ref.name in self.names]
        if states := {state.lower() for state in self.states}:
            found = [each for each in found if each.state.lower() in states]
        if self.member:
            found = [each for each in found if any(copy.member == self.member for copy in each.copies)]
        if self.policy:
            found = [each for each in found if each.policy == self.policy]
        if self.queued:
            found = [each for each in found if each.queued]
        if self.attention:
            found = [each for each in found if each.attention]
        for word in set(self.search.lower().split()):
            found = [each for each in found if word in each.text]
        return sorted(found, key=ORDERS[self.sort.removeprefix("-")], reverse=self.sort.startswith("-"))
