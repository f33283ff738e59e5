"""FederatedResourceQuota: a namespace's limits across the fleet."""

from typing import Annotated

from pydantic import Field

from federation.api.model import Checked, Condition, Model, Quantity, Root, Rule
from federation.api.quantity import add_amounts, parse_amounts

ENFORCED = "Enforced"

Limits = Annotated[dict[str, Quantity], Field(max_length=64)]


class StaticAssignment(Model):
    cluster_name: Annotated[str, Field(min_length=1, max_length=63)]
    """The member."""
    hard: Limits
    """The limits of the ResourceQuota there."""


class QuotaSpec(Checked):
    overall: Limits
    """The most that the namespace's workloads may use in all members together."""
    static_assignments: Annotated[list[StaticAssignment], Field(max_length=256)] = []
    """Members that get a ResourceQuota of the same name. Together they may not exceed `overall`."""

    rules = (
        Rule(
            "every resource of staticAssignments must also be in overall",
            "!has(self.staticAssignments) || self.staticAssignments.all(a, a.hard.all(name, name in self.overall))",
            lambda self: all(each.hard.keys() <= self.overall.keys() for each in self.static_assignments),
        ),
        Rule(
            "each of staticAssignments needs its own clusterName",
            "!has(self.staticAssignments) || self.staticAssignments.all("
            "a, self.staticAssignments.exists_one(b, a.clusterName == b.clusterName))",
            lambda self: len({each.cluster_name for each in self.static_assignments}) == len(self.static_assignments),
        ),
    )

    def overassigned(self) -> list[str]:
        """The resources of which the members are assigned more than `overall`."""
        assigned = add_amounts(parse_amounts(each.hard) for each in self.static_assignments)
        return sorted(name for name, most in parse_amounts(self.overall).items() if assigned.get(name, 0) > most)


class MemberQuota(Model):
    cluster_name: str
    """The member."""
    hard: dict[str, Quantity] = {}
    """The limits of the ResourceQuota there."""
    used: dict[str, Quantity] = {}
    """What the member counts against them."""


class QuotaStatus(Model):
    overall: dict[str, Quantity] = {}
    """The limits in force."""
    overall_used: dict[str, Quantity] = {}
    """What counts against them."""
    aggregated_status: list[MemberQuota] = []
    """The ResourceQuotas in members."""
    conditions: list[Condition] = []
    """Enforced says whether all of the spec is in force, and if not, why."""


class FederatedQuota(Root):
    """Limits for a namespace across all members."""

    spec: QuotaSpec
    """The limits."""
    status: QuotaStatus = Field(default_factory=QuotaStatus)
    """Their use."""
