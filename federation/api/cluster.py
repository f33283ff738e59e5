"""Cluster: a member of the fleet."""

from typing import Annotated, Literal

from pydantic import Field

from federation.api import marks
from federation.api.model import Checked, Condition, Model, Quantity, Root, Rule, Time, find_condition
from federation.api.objects import Obj
from federation.api.selectors import Taint

READY = "Ready"
OPERATOR_READY = "OperatorReady"


class SecretReference(Model):
    namespace: str
    """The Secret's namespace on the hub."""
    name: str
    """The Secret's name."""


class NodeShape(Model):
    """A kind of node that the member's autoscaler can add."""

    name: str
    """The node group's name, for messages."""
    allocatable: dict[str, Quantity]
    """What one such node offers to workloads. `pods` defaults to 110."""
    labels: dict[str, str] = {}
    """The labels of such a node. Existing nodes that have them all count towards `maxNodes`."""
    taints: list[Taint] = []
    """The taints of such a node."""
    max_nodes: Annotated[int, Field(ge=1)]
    """The most nodes of this shape that the member will run."""


class ClusterSpec(Checked):
    id: str = ""
    """What tells this cluster from all others: the UID of its kube-system namespace."""
    sync_mode: Literal["Push"] = "Push"
    """The hub pushes to members. Karmada's Pull mode is not supported."""
    api_endpoint: Annotated[str, Field(pattern="^https://.+")]
    """The URL of the member's API server."""
    secret_ref: SecretReference
    """The Secret whose `token` and `caBundle` the hub uses in the member."""
    impersonator_secret_ref: SecretReference | None = None
    """Karmada's credential for its proxy API. The hub only keeps this Secret from being propagated."""
    insecure_skip_tls_verification: bool = Field(False, alias="insecureSkipTLSVerification")
    """Whether to accept any certificate from the member."""
    proxy_url: str = Field("", alias="proxyURL")
    """An HTTP proxy through which the hub reaches the member."""
    proxy_header: dict[str, str] = {}
    """Headers to send to that proxy."""
    provider: str = ""
    """The cloud provider, for field selectors and spread constraints."""
    region: str = ""
    """The region, for field selectors and spread constraints."""
    zone: str = ""
    """The older spelling of `zones`, for a single zone."""
    zones: list[str] = []
    """The zones, for field selectors and spread constraints."""
    taints: list[Taint] = []
    """Taints that keep workloads away unless their policy tolerates them."""
    node_shapes: list[NodeShape] = []
    """Nodes that the member can add, which count as room."""
    spark_operator: Literal["Own", "Managed"] = "Own"
    """Managed has the hub run a Spark operator in the member, for each API that none serves there yet."""
    resource_models: list[Obj] = []
    """Not supported: the hub fits workloads to the real nodes."""

    rules = (
        Rule(
            "resourceModels is not supported: the hub fits workloads to real nodes; remove it",
            "!has(self.resourceModels) || size(self.resourceModels) == 0",
            lambda self: not self.resource_models,
        ),
    )


class ServedResource(Model):
    name: str
    """The plural name."""
    kind: str
    """The kind."""


class ApiEnablement(Model):
    group_version: str
    """The API group and version."""
    resources: list[ServedResource] = []
    """What the member serves there."""


class NodeSummary(Model):
    total_num: int
    """How many nodes the member has."""
    ready_num: int
    """How many of them are Ready."""


class ResourceSummary(Model):
    allocatable: dict[str, Quantity] = {}
    """What the nodes offer."""
    allocated: dict[str, Quantity] = {}
    """What pods on nodes request."""
    allocating: dict[str, Quantity] = {}
    """What pods that wait for a node request."""
    reserved: dict[str, Quantity] = {}
    """What the hub has promised to workloads whose pods do not exist yet."""


class ClusterStatus(Model):
    conditions: list[Condition] = []
    """Ready says whether the member takes workloads, and OperatorReady whether a Managed one takes Spark's."""
    last_seen: Time | None = None
    """When a member that is not Ready last answered."""
    kubernetes_version: str = ""
    """The version of the member's API server."""
    api_enablements: list[ApiEnablement] = []
    """The APIs that the member serves."""
    node_summary: NodeSummary | None = None
    """A count of nodes."""
    resource_summary: ResourceSummary | None = None
    """Totals over the member's nodes and pods."""
    unmatched_copies: list[str] = []
    """Up to 20 objects in the member that carry this hub's mark but belong to no binding. They are left alone."""


class Cluster(Root):
    """A member cluster, and how the hub reaches it."""

    spec: ClusterSpec
    """How to reach the member, and where it is."""
    status: ClusterStatus = Field(default_factory=ClusterStatus)
    """What the hub last saw."""

    @property
    def ready(self) -> bool:
        condition = find_condition(self.status.conditions, READY)
        return condition is not None and condition.status == "True"

    @property
    def drain(self) -> Taint | None:
        return next((taint for taint in self.spec.taints if taint.key == marks.DRAIN_TAINT), None)

    @property
    def drained_by_force(self) -> bool:
        return self.drain is not None and self.drain.value == marks.FORCED

    def located(self, field: str) -> list[str]:
        """The member's values for `provider`, `region` or `zone`. Only zones can be several."""
        if field == "zone" and self.spec.zones:
            return self.spec.zones
        value: str = getattr(self.spec, field)
        return [value] if value else []
