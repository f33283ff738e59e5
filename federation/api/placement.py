"""A policy's `placement`: which members may get a workload, and how it is shared among them."""

from typing import Annotated, Literal

from pydantic import Field

from federation.api.cluster import Cluster
from federation.api.model import Checked, Model, Name, Rule
from federation.api.selectors import LabelSelector, Toleration

_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = f"^([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_WORD}$"
_SPREAD_FIELD = "c.?spreadByField.orValue(c.?spreadByLabel.orValue('') == '' ? 'cluster' : '')"


def _distinct(names: list[str]) -> bool:
    return len(set(names)) == len(names)


class FieldRequirement(Model):
    key: Literal["provider", "region", "zone"]
    """The field of the Cluster's spec to test."""
    operator: Literal["In", "NotIn"]
    """How to test it."""
    values: Annotated[list[str], Field(min_length=1)]
    """What to compare it with."""

    def matches(self, cluster: Cluster) -> bool:
        return any(value in self.values for value in cluster.located(self.key)) == (self.operator == "In")


class FieldSelector(Model):
    match_expressions: list[FieldRequirement] = []
    """Requirements that must all hold. A member is In a list of zones if any one of its zones is."""


class ClusterAffinity(Model):
    cluster_names: list[str] = []
    """Only these members."""
    exclude: list[str] = []
    """Never these members."""
    label_selector: LabelSelector | None = None
    """Only members whose Cluster has matching labels."""
    field_selector: FieldSelector | None = None
    """Only members with a matching provider, region or zone."""

    def matches(self, cluster: Cluster) -> bool:
        name, labels, fields = cluster.metadata.name, self.label_selector, self.field_selector
        return (
            name not in self.exclude
            and (not self.cluster_names or name in self.cluster_names)
            and (labels is None or labels.matches(cluster.metadata.labels))
            and (fields is None or all(need.matches(cluster) for need in fields.match_expressions))
        )


class NamedAffinity(ClusterAffinity):
    affinity_name: Annotated[str, Field(max_length=63, pattern=_LABEL_KEY)]
    """The name of this group of members."""


class AffinityTerm(NamedAffinity, Checked):
    overflow_affinities: Annotated[list[NamedAffinity], Field(max_length=16)] = []
    """Further groups, in order, that take what this one has no room for."""

    rules = (
        Rule(
            "overflowAffinities need a first group: set clusterNames, exclude, labelSelector or fieldSelector",
            "!has(self.overflowAffinities) || size(self.overflowAffinities) == 0"
            " || has(self.labelSelector) || has(self.fieldSelector)"
            " || (has(self.clusterNames) && size(self.clusterNames) > 0)"
            " || (has(self.exclude) && size(self.exclude) > 0)",
            lambda self: (
                not self.overflow_affinities
                or any((self.label_selector, self.field_selector, self.cluster_names, self.exclude))
            ),
        ),
        Rule(
            "each of overflowAffinities needs its own affinityName",
            "!has(self.overflowAffinities) || self.overflowAffinities.all(a, a.affinityName != self.affinityName"
            " && self.overflowAffinities.exists_one(b, a.affinityName == b.affinityName))",
            lambda self: _distinct([each.affinity_name for each in (self, *self.overflow_affinities)]),
        ),
    )


class SpreadConstraint(Checked):
    spread_by_field: Literal["cluster", "region", "zone", "provider"] | None = None
    """What to group members by. The default is cluster: each member is its own group."""
    spread_by_label: Name = ""
    """A label to group members by, instead of a field."""
    min_groups: Annotated[int, Field(ge=0)] = 0
    """The fewest groups to use. 0 means 1."""
    max_groups: Annotated[int, Field(ge=0)] = 0
    """The most groups to use. 0 means no limit."""

    rules = (
        Rule(
            "spreadByField and spreadByLabel cannot both be set",
            "!has(self.spreadByField) || !has(self.spreadByLabel) || self.spreadByLabel == ''",
            lambda self: not (self.spread_by_field and self.spread_by_label),
        ),
        Rule(
            "maxGroups cannot be lower than minGroups",
            "!has(self.maxGroups) || !has(self.minGroups) || self.maxGroups == 0 || self.maxGroups >= self.minGroups",
            lambda self: not 0 < self.max_groups < self.min_groups,
        ),
    )

    @property
    def by(self) -> str:
        return f"label {self.spread_by_label}" if self.spread_by_label else self.spread_by_field or "cluster"

    def groups_of(self, cluster: Cluster) -> list[str]:
        """The groups that a member is in: none if it lacks the field or label, and several if it spans zones."""
        if self.spread_by_label:
            value = cluster.metadata.labels.get(self.spread_by_label)
            return [] if value is None else [value]
        return [cluster.name] if self.by == "cluster" else cluster.located(self.by)


class StaticWeight(Model):
    target_cluster: ClusterAffinity
    """The members that each get this weight."""
    weight: Annotated[int, Field(ge=1)]
    """The weight."""


class WeightPreference(Model):
    static_weight_list: Annotated[list[StaticWeight], Field(max_length=256)] = []
    """Fixed weights. A member that no entry selects gets nothing, unless no entry selects any member."""
    dynamic_weight: Literal["AvailableReplicas"] | None = None
    """Weigh members by their room. This takes the place of staticWeightList."""


class ReplicaScheduling(Model):
    replica_scheduling_type: Literal["Duplicated", "Divided"] = "Divided"
    """Duplicated runs the whole workload in each member; Divided shares it among them."""
    replica_division_preference: Literal["Aggregated", "Weighted"] | None = None
    """Aggregated uses as few members as possible; Weighted, the default, follows weightPreference."""
    weight_preference: WeightPreference | None = None
    """The weights. Without any, members weigh the same."""


class WorkloadGrouping(Model):
    group_by_label_key: Annotated[str, Field(max_length=317, pattern=_LABEL_KEY)]
    """Workloads of a namespace with the same value of this label form a group."""


class WorkloadAffinity(Checked):
    affinity: WorkloadGrouping | None = None
    """Keep a group in the same members."""
    anti_affinity: WorkloadGrouping | None = None
    """Keep a group's workloads in different members."""

    rules = (
        Rule(
            "affinity and antiAffinity cannot group by the same label",
            "!has(self.affinity) || !has(self.antiAffinity)"
            " || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey",
            lambda self: self.affinity is None or self.affinity != self.anti_affinity,
        ),
    )


class Placement(Checked):
    cluster_affinity: ClusterAffinity | None = None
    """The members that may be used. Unset means all."""
    cluster_affinities: Annotated[list[AffinityTerm], Field(max_length=16)] = []
    """Groups of members, tried in order until one can take the workload."""
    cluster_tolerations: list[Toleration] = []
    """The taints of members to put up with."""
    spread_constraints: Annotated[list[SpreadConstraint], Field(max_length=16)] = []
    """How many members, regions, zones or providers to use."""
    replica_scheduling: ReplicaScheduling | None = None
    """Whether to duplicate or divide. Unset means Duplicated."""
    workload_affinity: WorkloadAffinity | None = None
    """Placement relative to other workloads."""

    rules = (
        Rule(
            "clusterAffinity and clusterAffinities cannot both be set",
            "!has(self.clusterAffinity) || !has(self.clusterAffinities) || size(self.clusterAffinities) == 0",
            lambda self: self.cluster_affinity is None or not self.cluster_affinities,
        ),
        Rule(
            "each of clusterAffinities needs its own affinityName",
            "!has(self.clusterAffinities) || self.clusterAffinities.all("
            "a, self.clusterAffinities.exists_one(b, a.affinityName == b.affinityName))",
            lambda self: _distinct([term.affinity_name for term in self.cluster_affinities]),
        ),
        Rule(
            "overflowAffinities need Divided, with Aggregated or dynamicWeight",
            "!has(self.clusterAffinities)"
            " || self.clusterAffinities.all(a, !has(a.overflowAffinities) || size(a.overflowAffinities) == 0)"
            " || (has(self.replicaScheduling)"
            " && self.replicaScheduling.?replicaSchedulingType.orValue('Divided') == 'Divided'"
            " && (self.replicaScheduling.?replicaDivisionPreference.orValue('') == 'Aggregated'"
            " || self.replicaScheduling.?weightPreference.?dynamicWeight.hasValue()))",
            lambda self: self.by_room or not any(term.overflow_affinities for term in self.cluster_affinities),
        ),
        Rule(
            "spreadConstraints can have only one entry for each field",
            "!has(self.spreadConstraints) || ['cluster', 'region', 'zone', 'provider'].all(field,"
            f" size(self.spreadConstraints.filter(c, {_SPREAD_FIELD} == field)) <= 1)",
            lambda self: _distinct(self.spread_fields),
        ),
        Rule(
            "spreading by region, zone or provider also needs a spread constraint by cluster",
            f"!has(self.spreadConstraints) || self.spreadConstraints.all(c, {_SPREAD_FIELD} == '')"
            f" || self.spreadConstraints.exists(c, {_SPREAD_FIELD} == 'cluster')",
            lambda self: not self.spread_fields or "cluster" in self.spread_fields,
        ),
    )

    @property
    def divided(self) -> bool:
        scheduling = self.replica_scheduling
        return scheduling is not None and scheduling.replica_scheduling_type == "Divided"

    @property
    def aggregated(self) -> bool:
        scheduling = self.replica_scheduling
        return self.divided and scheduling is not None and scheduling.replica_division_preference == "Aggregated"

    @property
    def by_room(self) -> bool:
        """Whether members' room decides their shares, rather than fixed weights."""
        return self.aggregated or bool(self._weights.dynamic_weight)

    @property
    def static_weights(self) -> list[StaticWeight]:
        return [] if self.by_room else self._weights.static_weight_list

    @property
    def spread_fields(self) -> list[str]:
        return [each.by for each in self.spread_constraints if not each.spread_by_label]

    @property
    def _weights(self) -> WeightPreference:
        scheduling = self.replica_scheduling
        return (scheduling.weight_preference if scheduling and self.divided else None) or _NO_WEIGHTS


_NO_WEIGHTS = WeightPreference.model_construct()
