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

    @classmethod
    def of_requirements(cls, name: str, replicas: int, requires: Obj | None) -> Self:
        """The inverse of `requirements`."""
        return cls(
            name,
            replicas,
            parse_amounts(dig(requires, "resourceRequest")),
            node_selector=dig(requires, "nodeClaim", "nodeSelector", default={}),
            node_affinity=dig(requires, "nodeClaim", "hardNodeAffinity", "nodeSelectorTerms", default=[]),
            tolerations=dig(requires, "nodeClaim", "tolerations", default=[]),
            priority_class=dig(requires, "priorityClassName", default=""),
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
    main = _containers(spec, "containers", field)
    if len(main) == 1 and not (spec.get("initContainers") or spec.get("resources") or spec.get("overhead")):
        return main[0]
    inits, own = _containers(spec, "initContainers", field), _declared(spec, field)

    def peak(side: int) -> Amounts:
        sidecars: Amounts = {}
        stages = []
        for container, amounts in zip(spec.get("initContainers") or (), inits, strict=True):
            stages.append(add_amounts([sidecars, amounts[side]]))
            if container.get("restartPolicy") == "Always":
                sidecars = stages[-1]
        most = add_amounts([sidecars, *(amounts[side] for amounts in main)])
        for stage in stages:
            most.update({name: max(amount, most.get(name, 0)) for name, amount in stage.items()})
        return own[1] | most | own[side]

    requests, limits, overhead = peak(0), peak(1), parse_amounts(spec.get("overhead"), f"{field}.overhead")
    limited = {name: amount for name, amount in overhead.items() if name in limits}
    return add_amounts([requests, overhead]), add_amounts([limits, limited])


def _containers(spec: Obj, group: str, field: str) -> list[tuple[Amounts, Amounts]]:
    """The requests and limits of each. A request that is left out defaults to the limit."""
    declared = (_declared(each, f"{field}.{group}[{index}]") for index, each in enumerate(spec.get(group) or ()))
    return [(limits | requests, limits) for requests, limits in declared]


def _declared(holder: Obj, field: str) -> tuple[Amounts, Amounts]:
    requests = parse_amounts(dig(holder, "resources", "requests"), f"{field}.resources.requests")
    return requests, parse_amounts(dig(holder, "resources", "limits"), f"{field}.resources.limits")
