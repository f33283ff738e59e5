"""ResourceBinding and ClusterResourceBinding: the hub's record of where a workload went, and what became of it."""

import re
from typing import Literal

from pydantic import Field

from federation.api.model import Condition, Model, Quantity, Root, Time
from federation.api.objects import Kind, Obj, Ref, digest, is_terminating, shorten
from federation.api.policy import PurgeMode, Suspension, Terms
from federation.api.resources import BINDING, CLUSTER_BINDING, Resource
from federation.api.selectors import LabelSelector

SCHEDULED = "Scheduled"
FULLY_APPLIED = "FullyApplied"
_NOT_DNS = re.compile("[^a-z0-9.]")

Phase = Literal["Running", "Stopped", "Succeeded", "Failed", "Lost"]


class ObjectReference(Model):
    api_version: str
    """The object's API version."""
    kind: str
    """The object's kind."""
    namespace: str = ""
    """The object's namespace, if it has one."""
    name: str
    """The object's name."""

    @property
    def ref(self) -> Ref:
        return Ref(Kind.parse(self.api_version, self.kind), self.namespace, self.name)


class WorkloadReference(ObjectReference):
    uid: str = ""
    """Which object of that name this binding is for."""
    resource_version: str = ""
    """The workload's version when it was bound."""


class DependencyReference(ObjectReference):
    name: str = ""
    """The object's name, unless it is selected by labels."""
    label_selector: LabelSelector | None = None
    """The labels of the objects that are needed."""


class NodeClaim(Model):
    node_selector: dict[str, str] = {}
    """Labels that the node must have."""
    hard_node_affinity: Obj | None = None
    """The pods' required node affinity."""
    tolerations: list[Obj] = []
    """The node taints that the pods put up with."""


class ReplicaRequirements(Model):
    resource_request: dict[str, Quantity] = {}
    """What one pod requests."""
    node_claim: NodeClaim | None = None
    """Which nodes the pods can run on."""
    priority_class_name: str = ""
    """The pods' PriorityClass."""
    namespace: str = ""
    """The pods' namespace."""


class ComponentShare(Model):
    name: str
    """The component, such as driver or executor."""
    replicas: int
    """The number of its pods."""


class ComponentRecord(ComponentShare):
    replica_requirements: ReplicaRequirements | None = None
    """What each pod needs."""


class Target(Model):
    name: str
    """The member."""
    replicas: int | None = None
    """The member's replicas, for a workload with one pod template."""
    components: list[ComponentShare] = []
    """The member's pods of each component."""
    part: int = 0
    """Which copy of the run this is, from 0. A copy that moves keeps its number and its share."""


class Eviction(Model):
    from_cluster: str
    """The member whose copy must go."""
    reason: str
    """The cause, as one CamelCase word."""
    producer: str
    """What asked for it."""
    message: str = ""
    """The cause, for a person."""
    creation_timestamp: Time | None = None
    """When it was decided."""
    purge_mode: PurgeMode = "Gracefully"
    """When the copy goes: at once, when its successors are healthy, or never."""
    grace_period_seconds: int | None = None
    """With Gracefully, the longest wait for the successors."""
    suppress_deletion: bool | None = None
    """True keeps the copy. Set it to false to let a copy that Never kept go."""
    replicas: int | None = None
    """The replicas that the member had."""
    preserved_label_state: dict[str, str] = {}
    """The labels that statePreservation hands to the successor."""
    clusters_before_failover: list[str] = []
    """The members that the workload had."""
    part: int | None = None
    """The copy of the present run that this was. Unset for a copy of an earlier run."""
    overlap: bool = False
    """Whether the successor may start before this copy is confirmed gone."""


class BindingSnapshot(Model):
    namespace: str = ""
    """The binding's namespace."""
    name: str
    """The binding's name."""
    clusters: list[Target] = []
    """The members in which it needs this resource."""


class BindingSuspension(Suspension):
    scheduling: bool = False
    """Hold the workload back from placement."""


class Priority(Model):
    priority: int = 0
    """Higher values leave the queue first."""


class AffinityGroups(Model):
    affinity_group: str = ""
    """The group to stay with, as LABEL=VALUE."""
    anti_affinity_group: str = ""
    """The group to stay away from, as LABEL=VALUE."""


class BindingSpec(Terms):
    resource: WorkloadReference
    """The workload."""
    replicas: int | None = None
    """Its replicas, if it has one pod template."""
    replica_requirements: ReplicaRequirements | None = None
    """What each of those replicas needs."""
    components: list[ComponentRecord] = []
    """Its groups of pods, if it has several templates."""
    clusters: list[Target] = []
    """The members that get a copy."""
    graceful_eviction_tasks: list[Eviction] = []
    """Copies that are on their way out."""
    dependencies: list[DependencyReference] = []
    """What propagateDeps sends along with the workload."""
    required_by: list[BindingSnapshot] = []
    """For each member that needs this resource as a dependency, one of the workloads there that names it."""
    reschedule_triggered_at: Time | None = None
    """Place the workload afresh, if this is later than status.lastScheduledTime."""
    schedule_priority: Priority | None = None
    """The workload's place in the queue."""
    suspension: BindingSuspension | None = None
    """What is held back."""
    workload_affinity_groups: AffinityGroups | None = None
    """The groups that placement.workloadAffinity puts the workload in."""


class CopyStatus(Model):
    cluster_name: str
    """The member."""
    applied: bool = False
    """Whether the member has the copy as the hub wants it."""
    applied_message: str = ""
    """Why it does not."""
    health: Literal["Healthy", "Unhealthy", "Unknown"] | None = None
    """The copy's health. Unknown while the member cannot be reached."""
    status: Obj | None = None
    """The copy's own status."""
    phase: Phase | None = None
    """How far a batch copy got. Stopped awaits another member; Succeeded, Failed and Lost are its end."""
    last_seen: Time | None = None
    """When a member that cannot be reached last answered. The status dates from then."""
    unhealthy_since: Time | None = None
    """When the copy became unhealthy, where the policy has failover.application."""

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed", "Lost")


class Run(Model):
    id: str
    """What the run's copies are marked with: `specHash` as it was when the run began."""
    spec_hash: str
    """A hash of the workload's spec, without the fields that can change during a run."""
    generation: int = 0
    """The generation that was hashed. A hash that changes by itself, as under a newer CRD, is no edit."""
    parts: list[Target] = []
    """The copies of a run that has begun. An edit of spec.clusters does not change them."""
    inherited: bool = False
    """Whether the workload's status showed that it had begun before this binding existed."""
    finished_at: Time | None = None
    """When the last copy ended. A time-to-live counts from here."""


class Abandoned(Model):
    cluster_name: str
    """The member."""
    at: Time
    """When the hub gave up on the copy there."""


class BindingStatus(Model):
    conditions: list[Condition] = []
    """Scheduled says whether the workload has members, and FullyApplied whether they all have their copy."""
    aggregated_status: list[CopyStatus] = []
    """Each member's copy."""
    summary: str = ""
    """The members and the state, in a few words."""
    suspended: bool = False
    """Whether its copies are suspended: by its own spec, or because its resume waits for room."""
    run: Run | None = None
    """The present run of a batch workload."""
    failovers: list[Abandoned] = []
    """Where failover.application has given up on the workload as it now is."""
    inherited_labels: dict[str, dict[str, str]] = {}
    """By member, the labels that statePreservation gave its copy."""
    admitted: str = ""
    """A hash of the pods that spec.clusters was last found to have room for."""
    placed_by: str = ""
    """A hash of the placement that chose spec.clusters."""
    revision: str = ""
    """Under a Lazy policy, a hash of the workload as the hub last saw it. The policy takes effect when it changes."""
    last_scheduled_time: Time | None = None
    """When spec.clusters was last decided."""
    scheduler_observed_generation: int | None = None
    """The generation of this binding that the hub last wrote."""
    scheduler_observing_affinity_name: str = ""
    """The entry of clusterAffinities that is in use."""


class Binding(Root):
    """The hub's record of one workload: where it goes, and what became of each copy."""

    spec: BindingSpec
    """The decision."""
    status: BindingStatus = Field(default_factory=BindingStatus)
    """What became of it."""

    def eviction_from(self, member: str) -> Eviction | None:
        return next((task for task in self.spec.graceful_eviction_tasks if task.from_cluster == member), None)

    def copy_in(self, member: str) -> CopyStatus | None:
        return next((entry for entry in self.status.aggregated_status if entry.cluster_name == member), None)


STATES = ("Lost", "Failed", "Blocked", "Unhealthy", "Unknown", "Pending", "Running", "Healthy", "Succeeded")
"""What a copy can be, worst first."""
SUSPENDED = "Suspended"
AWAITING = "waiting until"
"""How an `appliedMessage` begins if the copy is only waiting its turn."""
_AT_WORK = ("Unhealthy", "Pending", "Running", "Healthy")


def copy_state(entry: Obj) -> str:
    """An entry of `aggregatedStatus`, in one word."""
    if "lastSeen" in entry:
        return "Unknown"
    state = entry.get("phase") or (entry.get("applied") and entry.get("health"))
    if state in STATES:
        return str(state)
    return "Pending" if (entry.get("appliedMessage") or AWAITING).startswith(AWAITING) else "Blocked"


def state_of(binding: Obj) -> str:
    """A workload in one word: its worst copy's state or, with none, why it has none."""
    status = binding.get("status", {})
    if is_terminating(binding):
        return "Deleting"
    if entries := status.get("aggregatedStatus"):
        worst = min(map(copy_state, entries), key=STATES.index)
        return SUSPENDED if status.get("suspended") and worst in _AT_WORK else worst
    scheduled = next((each for each in status.get("conditions", ()) if each["type"] == SCHEDULED), None)
    return "Pending" if scheduled is None else "Idle" if scheduled["status"] == "True" else str(scheduled["reason"])


def binding_resource(namespace: str) -> Resource:
    return BINDING if namespace else CLUSTER_BINDING


def binding_names(ref: Ref, uid: str) -> tuple[str, str]:
    """Karmada's name for a binding, and the name to use when another workload's binding has taken that."""
    plain = f"{ref.name}-{ref.kind.name}".lower().replace(":", ".")
    # RBAC objects can have names that a custom resource cannot.
    plain = ".".join(filter(None, (label.strip("-") for label in _NOT_DNS.sub("-", plain).split("."))))
    return shorten(plain, 253), shorten(f"{plain}-{digest(uid, 8)}", 253)
