"""PropagationPolicy and ClusterPropagationPolicy."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from federation.api.model import Checked, Model, Name, Root, Rule
from federation.api.objects import Kind
from federation.api.placement import Placement
from federation.api.selectors import LabelSelector

DEFAULT_SCHEDULER = "default-scheduler"
PurgeMode = Literal["Directly", "Gracefully", "Never"]
_RENAMED = {"Immediately": "Directly", "Graciously": "Gracefully"}
_PurgeModeOrOldName = Annotated[
    PurgeMode,
    BeforeValidator(
        lambda name: _RENAMED.get(str(name), name),
        json_schema_input_type=Literal[PurgeMode, "Immediately", "Graciously"],
    ),
]


class ResourceSelector(Model):
    api_version: Annotated[str, Field(min_length=1)]
    """The API version of the resources to select."""
    kind: Annotated[str, Field(min_length=1)]
    """Their kind."""
    namespace: Name = ""
    """Their namespace. A namespaced policy selects only in its own."""
    name: Name = ""
    """One resource's name. With a name, labelSelector is not consulted."""
    label_selector: LabelSelector | None = None
    """Labels that the resources must have."""

    @property
    def selects(self) -> Kind:
        return Kind.parse(self.api_version, self.kind)


class PreservationRule(Model):
    alias_label_name: Annotated[str, Field(min_length=1, max_length=317)]
    """The label that carries the value on the new copy."""
    json_path: Annotated[str, Field(pattern=r"^\{ *(\.[A-Za-z0-9_-]+|\[-?[0-9]+\])+ *\}$")]
    """Where the value is in the old copy's status, such as {.jobStatus.jobId}: field names and indexes only."""


class StatePreservation(Model):
    rules_: list[PreservationRule] = Field(alias="rules")
    """The values to carry over."""


class DecisionConditions(Model):
    toleration_seconds: Annotated[int, Field(ge=0)] = 300
    """How long a copy may stay unhealthy."""


class ApplicationFailover(Checked):
    decision_conditions: DecisionConditions
    """When to give up on a copy."""
    purge_mode: _PurgeModeOrOldName = "Gracefully"
    """When the old copy goes: at once, when the new one is healthy, or never. Batch copies never overlap.
    Immediately and Graciously are older names of Directly and Gracefully."""
    grace_period_seconds: Annotated[int, Field(ge=1)] | None = None
    """With Gracefully, the longest wait for the new copy to be healthy. The default is 600."""
    state_preservation: StatePreservation | None = None
    """Values of the old copy's status to hand to the new copy as labels."""

    rules = (
        Rule(
            "gracePeriodSeconds has a meaning only with purgeMode: Gracefully",
            "!has(self.gracePeriodSeconds) || self.purgeMode in ['Gracefully', 'Graciously']",
            lambda self: self.grace_period_seconds is None or self.purge_mode == "Gracefully",
        ),
    )


class ClusterFailover(Model):
    purge_mode: Literal["Directly", "Gracefully"] = "Gracefully"
    """When the old copy goes: at once, or when the new one is healthy. Batch copies never overlap."""
    state_preservation: StatePreservation | None = None
    """Values of the old copy's status to hand to the new copy as labels."""


class Failover(Model):
    application: ApplicationFailover | None = None
    """Move a workload whose copy stays unhealthy, fails or is lost."""
    cluster: ClusterFailover | None = None
    """Move a workload whose member stays down."""


class ClusterNames(Model):
    cluster_names: list[str] = []
    """The members."""


class Suspension(Checked):
    dispatching: bool = False
    """Stop creating and updating copies in every member."""
    dispatching_on_clusters: ClusterNames | None = None
    """Stop creating and updating copies in these members."""

    rules = (
        Rule(
            "dispatching already covers every member, so dispatchingOnClusters cannot be set with it",
            "!has(self.dispatching) || !self.dispatching || !has(self.dispatchingOnClusters)"
            " || !has(self.dispatchingOnClusters.clusterNames)"
            " || size(self.dispatchingOnClusters.clusterNames) == 0",
            lambda self: not (self.dispatching and self.members),
        ),
    )

    @property
    def members(self) -> list[str]:
        return self.dispatching_on_clusters.cluster_names if self.dispatching_on_clusters else []

    def covers(self, member: str) -> bool:
        return self.dispatching or member in self.members


class SchedulePriority(Model):
    priority_class_source: Literal["KubePriorityClass"]
    """Where the class is defined: a PriorityClass on the hub."""
    priority_class_name: str
    """The class whose value orders the queue."""


class Terms(Model):
    """What a policy asks for. A binding keeps its own record of these, so it outlives its policy."""

    placement: Placement = Field(default_factory=Placement)
    """Where workloads go."""
    propagate_deps: bool = False
    """Also send the ConfigMaps, Secrets, ServiceAccounts and claims that a workload names."""
    conflict_resolution: Literal["Abort", "Overwrite"] = "Abort"
    """Whether to leave or adopt an object of the same name that a member already has."""
    failover: Failover | None = None
    """When to move workloads."""
    preserve_resources_on_deletion: bool = False
    """Leave the copies in place when a workload is deleted from the hub."""
    scheduler_name: Annotated[str, AfterValidator(lambda name: name or DEFAULT_SCHEDULER)] = DEFAULT_SCHEDULER
    """With any other name, that scheduler must fill in the binding's `spec.clusters`."""
    dependent_overrides: list[str] = []
    """Override policies that must exist before anything is dispatched."""


class PolicySpec(Terms, Checked):
    resource_selectors: Annotated[list[ResourceSelector], Field(min_length=1, max_length=1024)]
    """The resources to propagate: those that any selector matches."""
    priority: int = 0
    """Among policies that select a resource, the highest wins."""
    preemption: Literal["Always", "Never"] = "Never"
    """Whether to take resources that a lower policy has already claimed."""
    activation_preference: Literal["Lazy"] | None = None
    """With Lazy, a change to the policy reaches a workload only when the workload next changes."""
    suspension: Suspension | None = None
    """Hold back changes from members."""
    schedule_priority: SchedulePriority | None = None
    """The workloads' place in the queue."""
    association: bool = False
    """Not supported: use propagateDeps."""

    rules = (
        Rule(
            "association is not supported; use propagateDeps",
            "!has(self.association) || !self.association",
            lambda self: not self.association,
        ),
        Rule(
            "with preemption: Always, every resource selector needs a name",
            "self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name) && s.name != '')",
            lambda self: self.preemption != "Always" or all(s.name for s in self.resource_selectors),
        ),
    )


class Policy(Root):
    """Selects resources on the hub, and says which members they go to."""

    spec: PolicySpec
    """What to select, and where to send it."""

    def __str__(self) -> str:
        namespace = self.metadata.namespace
        return f"{self.kind} {namespace}/{self.name}" if namespace else f"{self.kind} {self.name}"
