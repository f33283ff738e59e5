"""What a workload asks of a cluster: groups of identical pods."""

from dataclasses import dataclass, field
from typing import Any, Self

from federation.api.objects import Obj, dig
from federation.api.quantity import Amounts, add_amounts, format_amounts, parse_amounts


@dataclass(frozen=True, slots=True)
class Component:
    """A number of identical pods, such as Spark's executors."""

    name: str
    replicas: int
    requests: Amounts = field(default_factory=dict)
    limits: Amounts = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    node_affinity: list[Obj] = field(default_factory=list)
    """The required `nodeSelectorTerms`, of which a node must match one."""
    tolerations: list[Obj] = field(default_factory=list)
    priority_class: str = ""
    divisible: bool = False
    """Whether a split shares these pods out. Every part gets all the pods of other components."""
    elastic: bool = False
    """Whether the workload changes the count as it runs. `replicas` is then the count it starts with."""
    max_replicas: int | None = None
    """The most that an elastic component grows to, where it has a bound."""

    @classmethod
    def of_pod(cls, name: str, replicas: int, spec: Obj, field: str = "spec", **traits: Any) -> Self:
        """The component whose pods have this pod spec, found at `field` of its workload."""
        requests, limits = pod_resources(spec, field)
        required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        return cls(
            name,
            replicas,
            requests,
            limits,
            node_selector=spec.get("nodeSelector") or {},
            node_affinity=dig(required, "nodeSelectorTerms", default=[]),
            tolerations=spec.get("tolerations") or [],
            priority_class=spec.get("priorityClassName") or "",
            **traits,
        )

    def requirements(self) -> Obj:
        """One pod's needs, in the shape of Karmada's `replicaRequirements`."""
        claim = {
            "hardNodeAffinity": self.node_affinity and {"nodeSelectorTerms": self.node_affinity},
            "nodeSelector": self.node_selector,
            "tolerations": self.tolerations,
        }
        fields = {
            "nodeClaim": {key: value for key, value in claim.items() if value},
            "priorityClassName": self.priority_class,
            "resourceRequest": format_amounts(self.requests),
        }
        return {key: value for key, value in fields.items() if value}

    def record(self) -> Obj:
        """An entry of a binding's `spec.components`."""
        return {"name": self.name, "replicas": self.replicas, "replicaRequirements": self.requirements()}


@dataclass(frozen=True, slots=True)
class Part:
    """One of the parts into which a workload is split."""

    index: int
    layout: tuple[dict[str, int], ...]
    """For every part, in order of index, the replicas of each component."""

    @property
    def share(self) -> dict[str, int]:
        return self.layout[self.index]


def pod_resources(spec: Obj, field: str = "spec") -> tuple[Amounts, Amounts]:
    """A pod's requests and limits, counted as the scheduler and quotas count them."""

    def declared(holder: Obj, path: str, side: str) -> Amounts:
        return parse_amounts(dig(holder, "resources", side), f"{path}.resources.{side}")

    def total(side: str) -> Amounts:
        def of(group: str, index: int) -> Amounts:
            container, path = spec[group][index], f"{field}.{group}[{index}]"
            limits = declared(container, path, "limits")
            # A request that is left out defaults to the limit.
            return limits if side == "limits" else limits | declared(container, path, side)

        sidecars: Amounts = {}
        stages = []
        for index, container in enumerate(spec.get("initContainers") or ()):
            stages.append(add_amounts([sidecars, of("initContainers", index)]))
            if container.get("restartPolicy") == "Always":
                sidecars = stages[-1]
        containers = (of("containers", index) for index in range(len(spec.get("containers") or ())))
        peak = add_amounts([sidecars, *containers])
        for stage in stages:
            peak.update({name: max(amount, peak.get(name, 0)) for name, amount in stage.items()})
        if spec.get("resources"):
            peak = declared(spec, field, "limits") | peak | declared(spec, field, side)
        overhead = parse_amounts(spec.get("overhead"), f"{field}.overhead")
        if side == "limits":
            overhead = {name: amount for name, amount in overhead.items() if name in peak}
        return add_amounts([peak, overhead])

    return total("requests"), total("limits")
