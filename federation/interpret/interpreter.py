"""The plug-in interface. The hub knows a kind of workload only through its Interpreter."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Literal

from federation.api.components import Component, Part
from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref, dig, labels_of

Health = Literal["Healthy", "Unhealthy", "Unknown"]


class Lifecycle(Enum):
    SERVICE = auto()
    """Copies may overlap, and follow edits in place: a Deployment, a ConfigMap."""
    STATEFUL = auto()
    """Follows edits in place, but an old copy must be gone before its successor starts: a stream, a schedule."""
    BATCH = auto()
    """Runs to completion, once. An edit of its spec is a new run, in a new copy."""


class Outcome(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class InterpreterError(FederationError):
    """An interpreter could not do what was asked of it."""


@dataclass(frozen=True, slots=True)
class Report:
    """What one member says of its copy."""

    cluster: str
    status: Obj | None = None
    """What `Interpreter.status` returned. None until the copy exists and has a status."""
    health: Health = "Unknown"
    applied: bool = True
    message: str = ""
    """Why the copy is not applied, or how it was lost."""
    current: bool = True
    """Whether the status describes the workload's present spec, and the member can be reached."""
    lost: bool = False
    """Whether a batch copy was removed before it finished. `status` is then the last one seen."""

    def record(self) -> Obj:
        """The report as an item of Karmada's `aggregatedStatus`."""
        fields = {"status": self.status, "applied": self.applied, "appliedMessage": self.message, "health": self.health}
        return {"clusterName": self.cluster} | {key: value for key, value in fields.items() if value}


@dataclass(frozen=True, slots=True)
class Dependency:
    """Objects that a workload needs beside it: the one that `ref` names, or else those with matching labels."""

    api_version: str
    ref: Ref
    label_selector: Obj | None = None

    def record(self) -> Obj:
        """The dependency as Karmada writes one."""
        kind, namespace, name = self.ref
        fields = {"namespace": namespace, "name": name, "labelSelector": self.label_selector}
        return {"apiVersion": self.api_version, "kind": kind.name} | {
            key: value for key, value in fields.items() if value not in (None, "")
        }


class Interpreter:
    """The meaning of one kind. These defaults suit a kind about which nothing is known.

    Methods are pure and never change their arguments. They raise Invalid for a workload that cannot run.
    """

    lifecycle = Lifecycle.SERVICE
    suspend_field: str | None = None
    """The boolean under `spec` that stops the workload's pods."""
    ttl_path: tuple[str, ...] = ()
    """The path under `spec` of a time-to-live. It is withheld from copies, and the hub enforces it."""
    ttl_unit = 1.0
    """That field's unit, in seconds."""
    live_fields: tuple[str, ...] = ()
    """Other fields under `spec` that can change in a batch copy without making it a new run."""
    status_decides = False
    """Whether `outcome` reads the status alone, so that no edit of a live field can change it."""
    name_label: str | None = None
    """The pod label that holds the workload's name."""
    component_label: str | None = None
    """The pod label that holds a component's name."""
    reads_managed_fields = False
    """Whether `portable` needs `metadata.managedFields`, which is otherwise dropped to save memory."""

    # What it needs.

    def components(self, workload: Obj) -> list[Component]:
        """The groups of pods that must run together, for a kind with several."""
        return []

    def replicas(self, workload: Obj) -> Component | None:
        """The pods of a kind with one template, as a component with an empty name."""
        return None

    def dependencies(self, workload: Obj) -> list[Dependency]:
        return []

    def images(self, workload: Obj) -> list[str]:
        """JSON pointers to the container images, for image overrides."""
        return []

    def suspended(self, workload: Obj) -> bool:
        return self.suspend_field is not None and dig(workload, "spec", self.suspend_field) is True

    def suspension_patch(self, suspended: bool) -> Obj | None:
        """The merge patch that suspends or resumes a workload, if its kind can be."""
        return {"spec": {self.suspend_field: suspended}} if self.suspend_field else None

    def indivisible(self, workload: Obj) -> bool:
        """Whether `replicas` must stay together even under Divided, as an indexed Job's or a schedule's must."""
        return False

    # What a member gets.

    def portable(self, workload: Obj) -> Obj:
        """The workload without what the hub's own API server put in it, such as a Service's cluster IP."""
        return workload

    def revise(self, workload: Obj, replicas: int, part: Part | None = None) -> Obj:
        """The workload with a share of its `replicas`.

        A batch workload also gets `part`, whose layout lets it divide other totals, such as completions.
        """
        raise InterpreterError(f"the interpreter of {workload['kind']} cannot change its replicas")

    def split(self, workload: Obj, part: Part) -> Obj:
        """One part of a workload that has divisible `components`."""
        raise InterpreterError(f"the interpreter of {workload['kind']} cannot split it")

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        """`desired`, with the fields that the member owns taken from its present copy."""
        return desired

    # What comes back.

    def status(self, copy: Obj) -> Obj | None:
        """The part of a copy's status that the hub stores. Keep it small."""
        status = copy.get("status")
        return status if isinstance(status, dict) and status else None

    def health(self, copy: Obj) -> Health:
        return "Healthy"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj | None:
        """The workload's status on the hub, from one report for each member. None leaves it as it is."""
        return None

    def started(self, obj: Obj) -> bool:
        """Whether the status of a copy, or of the workload, shows that it has begun to run."""
        return bool(obj.get("status"))

    def outcome(self, obj: Obj) -> Outcome | None:
        """How a copy, or the workload, ended. None while it may still run, a retry included."""
        return None

    # Its pods.

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        """The names of the workload and the component, if the pod belongs to a workload of this kind."""
        labels = labels_of(pod)
        if self.name_label is None or self.name_label not in labels:
            return None
        return labels[self.name_label], labels.get(self.component_label or "", "")

    def decisive_component(self, workload: Obj) -> str | None:
        """The component whose pod, by succeeding, makes the run a success before any status says so."""
        return None

    def as_succeeded(self, copy: Obj) -> Obj:
        """A copy with the status it would have reached, had it not been removed just as that pod succeeded."""
        return copy

    def pod_selector(self, name: str) -> str | None:
        """A label selector for all the pods of the named workload, where there is one."""
        return self.name_label and f"{self.name_label}={name}"
