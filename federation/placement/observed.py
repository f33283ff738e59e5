"""The little that placement keeps of a member's Nodes, Pods, ResourceQuotas and LimitRanges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from sys import intern
from typing import NamedTuple, Self, TypeAlias

import orjson

from federation.api.objects import Kind, Obj, Ref, dig, is_terminating, labels_of
from federation.api.quantity import Amounts, parse_amounts
from federation.api.selectors import Taint, satisfies
from federation.interpret.interpreter import Interpreter, InterpreterError
from federation.interpret.registry import Interpreters
from federation.placement.size import Size, size_of_spec

Owners: TypeAlias = tuple[tuple[Ref, str], ...]
"""Workloads, each with a component's name. A pod can have several: a Job, and the JobSet that made it."""

ENDED = ("Succeeded", "Failed")
MUST_DECLARE = ("limits.cpu", "limits.memory", "requests.cpu", "requests.memory")
"""A quota that counts one of these refuses any pod with a container that does not state it."""


class NodeFacts(NamedTuple):
    allocatable: Amounts
    labels: Mapping[str, str]
    taints: list[Taint]
    ready: bool = True
    cordoned: bool = False

    @classmethod
    def of(cls, node: Obj) -> Self:
        conditions = dig(node, "status", "conditions", default=[])
        return cls(
            parse_amounts(dig(node, "status", "allocatable")),
            {intern(key): intern(value) for key, value in labels_of(node).items()},
            [Taint.parse(taint) for taint in dig(node, "spec", "taints", default=[])],
            all(each["status"] == "True" for each in conditions if each["type"] == "Ready"),
            dig(node, "spec", "unschedulable", default=False),
        )


@dataclass(frozen=True, slots=True)
class Pod:
    """Two pods are equal if they weigh on a member in the same way."""

    namespace: str
    node: str
    size: Size
    owners: Owners = ()
    contends: bool = False
    """Whether it has no node yet, and will take one as soon as there is room."""
    phase: str = field(default="Running", compare=False)

    @property
    def ended(self) -> bool:
        return self.phase in ENDED


class PodReader:
    """Turns a Pod object into a `Pod`."""

    def __init__(self, interpreters: Interpreters) -> None:
        # Most plug-ins know their pods by one label, so most need not be asked about most pods.
        self._by_label: dict[str, list[tuple[Kind, Interpreter]]] = {}
        self._others: list[tuple[Kind, Interpreter]] = []
        for kind in interpreters.kinds():
            try:
                interpreter = interpreters[kind]
            except InterpreterError:  # Its workloads report the broken plug-in. Its pods still take room.
                continue
            if type(interpreter).pod_owner is not Interpreter.pod_owner:
                self._others.append((kind, interpreter))
            elif interpreter.name_label:
                self._by_label.setdefault(interpreter.name_label, []).append((kind, interpreter))

    def __call__(self, pod: Obj) -> Pod:
        spec, namespace = pod["spec"], intern(pod["metadata"].get("namespace", ""))
        node, phase = intern(spec.get("nodeName") or ""), intern(dig(pod, "status", "phase", default="Pending"))
        sized = {key: spec[key] for key in (_SIZING if node else _SIZING + _SEATING) if key in spec}
        for group in ("containers", "initContainers"):
            sized[group] = [{key: each[key] for key in _CONTAINER if key in each} for each in spec.get(group) or ()]
        size = _size(orjson.dumps(sized))
        return Pod(namespace, node, size, _shared(self._owners(pod, namespace)), not node and _contends(pod), phase)

    def _owners(self, pod: Obj, namespace: str) -> Owners:
        asked, labels, owners = self._others, labels_of(pod), []
        for label, interpreters in self._by_label.items():
            if label in labels:
                asked = asked + interpreters
        for kind, interpreter in asked:
            if found := interpreter.pod_owner(pod):
                owners.append((Ref(kind, namespace, found[0]), found[1]))
        # A kind that only a Lua script describes has no other way to name its pods.
        return tuple(owners) or tuple(
            (Ref(Kind.of(owner), namespace, owner["name"]), "")
            for owner in pod["metadata"].get("ownerReferences") or ()
            if owner.get("controller")
        )


_SIZING = ("resources", "overhead", "priorityClassName", "activeDeadlineSeconds")
_SEATING = ("nodeSelector", "affinity", "tolerations")
_CONTAINER = ("resources", "restartPolicy")
_shared: Callable[[Owners], Owners] = lru_cache(maxsize=4096)(lambda owners: owners)
"""One object for the pods of a workload, which a list delivers side by side."""


@lru_cache(maxsize=4096)
def _size(spec_json: bytes) -> Size:
    return size_of_spec(orjson.loads(spec_json))


def _contends(pod: Obj) -> bool:
    """A pod that is stuck on something other than room, such as a volume, must not keep room from others."""
    if pod["spec"].get("schedulingGates") or is_terminating(pod):
        return False
    conditions = dig(pod, "status", "conditions", default=[])
    refusals = (each for each in conditions if (each["type"], each["status"]) == ("PodScheduled", "False"))
    return all(_lacks_only_a_node(each.get("message", "")) for each in refusals)


def _lacks_only_a_node(message: str) -> bool:
    """Reads kube-scheduler's refusal. Where no node is of the right kind, an autoscaler may be adding one."""
    _, *causes = message.split(" node(s) ")
    wrong_kind = bool(causes) and all(cause.startswith(_WRONG_KIND) for cause in causes)
    return wrong_kind or any(lack in message for lack in _NO_ROOM)


_NO_ROOM = ("Insufficient", "Too many pods", "no nodes available")
_WRONG_KIND = ("didn't match Pod's node affinity", "had untolerated taint", "were unschedulable")


def quota_name(resource: str) -> str | None:
    """The one spelling of a quota's entry that counts pods or their resources. None for any other entry."""
    if resource in ("pods", "count/pods"):
        return "pods"
    if resource in ("cpu", "memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return f"requests.{resource}"
    if resource.startswith(("requests.", "limits.")):
        return None if resource == "requests.storage" else resource
    extended = "/" in resource and not resource.startswith("count/") and ".k8s.io/" not in resource
    return f"requests.{resource}" if extended else None


def pod_limits(quantities: Mapping[str, object] | None) -> Amounts:
    """The entries of a quota that count pods. Where two spell the same thing, the lower holds."""
    limits: Amounts = {}
    for resource, amount in parse_amounts(quantities).items():
        if name := quota_name(resource):
            limits[name] = min(amount, limits.get(name, amount))
    return limits


@dataclass(frozen=True, slots=True)
class Quota:
    """A ResourceQuota."""

    hard: Amounts
    used: Amounts
    scopes: list[Obj]

    @classmethod
    def of(cls, quota: Obj) -> Self:
        scopes = [{"scopeName": name, "operator": "Exists"} for name in dig(quota, "spec", "scopes", default=[])]
        scopes += dig(quota, "spec", "scopeSelector", "matchExpressions", default=[])
        return cls(pod_limits(dig(quota, "spec", "hard")), pod_limits(dig(quota, "status", "used")), scopes)

    def covers(self, size: Size) -> bool:
        if not self.scopes:
            return True
        best_effort = not any(amount and name.endswith((".cpu", ".memory")) for name, amount in size.charge.items())
        traits = {
            "BestEffort" if best_effort else "NotBestEffort": "",
            "Terminating" if size.has_deadline else "NotTerminating": "",
        } | ({"PriorityClass": size.priority_class} if size.priority_class else {})
        return all(satisfies(traits, s["scopeName"], s["operator"], s.get("values") or ()) for s in self.scopes)

    def same_limits(self, other: "Quota | None") -> bool:
        return other is not None and replace(other, used=self.used) == self


def container_defaults(limit_range: Obj) -> Amounts:
    """What a LimitRange makes a quota charge for a container that declares nothing."""
    return {
        f"{side}.{resource}": amount
        for entry in dig(limit_range, "spec", "limits", default=[])
        if entry.get("type") == "Container"
        for side, key in (("limits", "default"), ("requests", "defaultRequest"))
        for resource, amount in parse_amounts(entry.get(key)).items()
    }
