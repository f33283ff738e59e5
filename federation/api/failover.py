"""ClusterTaintPolicy and WorkloadRebalancer."""

from typing import Annotated, Literal

from pydantic import Field

from federation.api.binding import ObjectReference
from federation.api.cluster import Cluster
from federation.api.model import Model, Root, Time, find_condition
from federation.api.placement import ClusterAffinity


class ConditionMatch(Model):
    condition_type: str
    """The Cluster's condition to test, such as Ready."""
    operator: Literal["In", "NotIn"]
    """How to test its status."""
    status_values: list[Literal["True", "False", "Unknown"]]
    """What to compare it with."""

    def holds(self, cluster: Cluster) -> bool:
        condition = find_condition(cluster.status.conditions, self.condition_type)
        return condition is not None and (condition.status in self.status_values) == (self.operator == "In")


class PolicyTaint(Model):
    key: str
    """The taint's name."""
    value: str = ""
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """NoSchedule keeps new workloads away; NoExecute also moves the ones that are there."""


class TaintPolicySpec(Model):
    target_clusters: ClusterAffinity | None = None
    """The members to watch. Unset means all."""
    add_on_conditions: list[ConditionMatch] = []
    """Add the taints when all of these hold."""
    remove_on_conditions: list[ConditionMatch] = []
    """Remove the taints when all of these hold."""
    taints: Annotated[list[PolicyTaint], Field(min_length=1)]
    """The taints."""


class TaintPolicy(Root):
    """Taints members according to their conditions."""

    spec: TaintPolicySpec
    """Which taints, and when."""


class RebalancerSpec(Model):
    workloads: Annotated[list[ObjectReference], Field(min_length=1)]
    """The workloads to place afresh."""
    ttl_seconds_after_finished: Annotated[int, Field(ge=0)] | None = None
    """Delete this object that long after it has finished."""


class RebalancedWorkload(Model):
    workload: ObjectReference
    """The workload."""
    result: Literal["Successful", "Failed"]
    """Whether the hub was told to place it afresh."""
    reason: str = ""
    """Why it was not."""


class RebalancerStatus(Model):
    observed_workloads: list[RebalancedWorkload] = []
    """What became of each workload."""
    observed_generation: int = 0
    """The generation that this status describes."""
    finish_time: Time | None = None
    """When every workload had a result."""


class Rebalancer(Root):
    """Places workloads afresh, once, as if they were nowhere yet. A batch run that has begun stays where it is."""

    spec: RebalancerSpec
    """The workloads."""
    status: RebalancerStatus = Field(default_factory=RebalancerStatus)
    """What became of them."""
