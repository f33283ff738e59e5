"""A hub's contents in memory, to which a draft can be applied."""

from collections.abc import Callable
from itertools import count

from federation.api import resources
from federation.api.cluster import Cluster
from federation.api.customization import Customization
from federation.api.objects import Kind, Obj, Ref, dig, digest
from federation.api.override import Override
from federation.api.policy import Policy
from federation.api.quota import FederatedQuota
from federation.authoring.applying import as_applied
from federation.authoring.draft import MODELS
from federation.hub.steps.reading import Reading, read
from federation.interpret.registry import Interpreters
from federation.policy.match import Policies
from federation.policy.override import Overrides
from federation.policy.reserved import credentials_of, why_reserved

_BINDINGS = resources.BINDING.kind, resources.CLUSTER_BINDING.kind


class Snapshot:
    def __init__(self) -> None:
        self.objects: dict[Ref, Obj] = {}
        """Everything but the bindings."""
        self.bindings: dict[Ref, Obj] = {}
        """By the workload that each is for."""
        self.policies, self.overrides, self.interpreters = Policies(), Overrides(), Interpreters()
        self.selectors: dict[Ref, Policy | Override] = {}
        """The policies of both sorts."""
        self.clusters: dict[str, Cluster] = {}
        self.quotas: dict[Ref, FederatedQuota] = {}
        self.members: dict[str, list[Obj]] = {}
        """The Nodes, Pods, ResourceQuotas and LimitRanges of those members that could be read."""
        self.why_local: Callable[[Obj], str] = lambda _: ""
        self.notes: list[str] = []
        """What a reader should know of how this snapshot falls short of the hub."""
        self._credentials: set[Ref] = set()
        self._versions = count(1 << 62)
        self._readings: dict[Ref, tuple[Obj, Reading]] = {}

    def close(self) -> None:
        self.interpreters.close()

    def workloads(self) -> dict[Ref, Obj]:
        return {ref: obj for ref, obj in self.objects.items() if ref.kind not in MODELS}

    def read(self, workload: Obj) -> Reading:
        """Kept while the workload is the same object, since both the review and the rehearsal ask."""
        ref = Ref.of(workload)
        if ref not in self._readings or self._readings[ref][0] is not workload:
            self._readings[ref] = workload, read(workload, self.interpreters[ref.kind])
        return self._readings[ref][1]

    def priority(self, name: str) -> int | None:
        value = dig(self.objects.get(Ref(resources.PRIORITY_CLASS.kind, "", name)), "value")
        return value if isinstance(value, int) else None

    def why_reserved(self, obj: Obj) -> str:
        return why_reserved(obj, self._credentials)

    def put(self, obj: Obj) -> None:
        """Take an object as the hub has it. Raises Invalid for one that the hub would not put in force."""
        ref = Ref.of(obj)
        if ref.kind in _BINDINGS:
            resource = obj["spec"]["resource"]
            if "deletionTimestamp" not in obj["metadata"]:
                self.bindings[Ref(Kind.of(resource), ref.namespace, resource["name"])] = obj
            return
        obj["metadata"] = {"uid": digest(str(ref)), "resourceVersion": "0"} | obj["metadata"]
        if "spec" in obj:
            obj["metadata"].setdefault("generation", 1)
        match parsed := MODELS[ref.kind].parse(obj) if ref.kind in MODELS else None:
            case Policy():
                self.policies.set(*ref.key, parsed)
                self.selectors[ref] = parsed
            case Override():
                self.overrides.set(*ref.key, parsed)
                self.selectors[ref] = parsed
            case Customization():
                self.interpreters.customize(ref.name, parsed)
                self._readings.clear()
            case Cluster():
                self.clusters[ref.name] = parsed
                self._credentials = credentials_of(self.clusters.values())
            case FederatedQuota():
                self.quotas[ref] = parsed
        self.objects[ref] = obj

    def merged(self, written: Obj) -> Obj:
        ref = Ref.of(written)
        return as_applied(self.objects.get(ref), written, whole=ref in self.selectors)

    def apply(self, obj: Obj) -> None:
        """Store the result of `merged` as the API server would."""
        old = self.objects.get(Ref.of(obj))
        if obj != old:
            metadata = obj["metadata"] | {"resourceVersion": str(next(self._versions))}
            if old and "generation" in old["metadata"]:
                metadata["generation"] = old["metadata"]["generation"] + (obj.get("spec") != old.get("spec"))
            self.put(obj | {"metadata": metadata})
