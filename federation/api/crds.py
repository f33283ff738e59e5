"""The hub's CustomResourceDefinitions, generated from the models."""

from collections.abc import Sequence
from typing import NamedTuple

from federation.api import resources
from federation.api.binding import Binding
from federation.api.cluster import Cluster
from federation.api.customization import Customization
from federation.api.failover import Rebalancer, TaintPolicy
from federation.api.model import Root
from federation.api.objects import Obj
from federation.api.override import Override
from federation.api.policy import Policy
from federation.api.quota import FederatedQuota
from federation.api.resources import Resource


class Definition(NamedTuple):
    resource: Resource
    model: type[Root]
    short_names: Sequence[str] = ()
    columns: Sequence[Obj] = ()


def _column(name: str, path: str, *, wide: bool = False, holds: str = "string") -> Obj:
    return {"name": name, "jsonPath": path, "type": holds} | ({"priority": 1} if wide else {})


def _condition(name: str, field: str = "status") -> str:
    return f'.status.conditions[?(@.type=="{name}")].{field}'


_POLICY_COLUMNS = (
    _column("Selects", ".spec.resourceSelectors[0].kind"),
    _column("Priority", ".spec.priority", holds="integer"),
    _column("Conflict-Resolution", ".spec.conflictResolution"),
)
_OVERRIDE_COLUMNS = (_column("Selects", ".spec.resourceSelectors[0].kind"),)
_BINDING_COLUMNS = (
    _column("Scheduled", _condition("Scheduled")),
    _column("FullyApplied", _condition("FullyApplied")),
    _column("Summary", ".status.summary"),
    _column("Message", _condition("Scheduled", "message"), wide=True),
)
_CLUSTER_COLUMNS = (
    _column("Version", ".status.kubernetesVersion"),
    _column("Ready", _condition("Ready")),
    _column("Nodes", ".status.nodeSummary.readyNum", holds="integer"),
    _column("Region", ".spec.region"),
    _column("Endpoint", ".spec.apiEndpoint", wide=True),
    _column("Message", _condition("Ready", "message"), wide=True),
)

DEFINITIONS = (
    Definition(resources.POLICY, Policy, ["pp"], _POLICY_COLUMNS),
    Definition(resources.CLUSTER_POLICY, Policy, ["cpp"], _POLICY_COLUMNS),
    Definition(resources.OVERRIDE, Override, ["op"], _OVERRIDE_COLUMNS),
    Definition(resources.CLUSTER_OVERRIDE, Override, ["cop"], _OVERRIDE_COLUMNS),
    Definition(resources.BINDING, Binding, ["rb"], _BINDING_COLUMNS),
    Definition(resources.CLUSTER_BINDING, Binding, ["crb"], _BINDING_COLUMNS),
    Definition(resources.CLUSTER, Cluster, [], _CLUSTER_COLUMNS),
    Definition(resources.TAINT_POLICY, TaintPolicy),
    Definition(resources.REBALANCER, Rebalancer, [], [_column("Finished", ".status.finishTime", holds="date")]),
    Definition(
        resources.FEDERATED_QUOTA,
        FederatedQuota,
        [],
        [_column("Overall", ".status.overall"), _column("Overall_Used", ".status.overallUsed")],
    ),
    Definition(
        resources.CUSTOMIZATION,
        Customization,
        ["ric"],
        [_column("Target-API-Version", ".spec.target.apiVersion"), _column("Target-Kind", ".spec.target.kind")],
    ),
)


def hub_crds() -> list[Obj]:
    return [_crd(definition) for definition in DEFINITIONS]


def _crd(definition: Definition) -> Obj:
    resource = definition.resource
    group, version = resource.api_version.split("/")
    schema = definition.model.model_json_schema()
    # A binding's terms were checked in its policy, and every rule and default slows the hub's busiest write.
    dropped = {"default", "x-kubernetes-validations"} if definition.model is Binding else set()
    structural = _structural(schema, schema.get("$defs", {}), dropped)
    structural["required"] = ["spec"]
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": structural},
        "additionalPrinterColumns": [*definition.columns, _column("Age", ".metadata.creationTimestamp", holds="date")],
    }
    names = {
        "kind": resource.kind_name,
        "plural": resource.plural,
        "singular": resource.kind_name.lower(),
        "categories": ["federation", "karmada-io"],
    }
    return {
        "apiVersion": resources.CRD.api_version,
        "kind": resources.CRD.kind_name,
        "metadata": {"name": resource.crd_name},
        "spec": {
            "group": group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": names | ({"shortNames": list(definition.short_names)} if definition.short_names else {}),
            "versions": [served | ({"subresources": {"status": {}}} if resource.has_status else {})],
        },
    }


def _structural(schema: Obj, definitions: Obj, dropped: set[str]) -> Obj:
    """A JSON Schema in the subset that Kubernetes takes: no references, no null, a type on everything."""
    node = dict(schema)
    if "x-kubernetes-int-or-string" not in node and (choices := node.pop("anyOf", None)):
        (only,) = (choice for choice in choices if choice != {"type": "null"})
        return _structural(only | node, definitions, dropped)
    if reference := node.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | node, definitions, dropped)

    for keyword in ("title", "$defs", *dropped):
        node.pop(keyword, None)
    if node.get("default") in (None, "", [], {}, False):
        node.pop("default", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "properties" in node:
        node["properties"] = {name: _structural(of, definitions, dropped) for name, of in node["properties"].items()}
    if "items" in node:
        node["items"] = _structural(node["items"], definitions, dropped)
    values = node.pop("additionalProperties", False)
    if isinstance(values, dict):
        node["additionalProperties"] = _structural(values, definitions, dropped)
    elif values or not node.keys() & {"type", "x-kubernetes-int-or-string"}:
        node["x-kubernetes-preserve-unknown-fields"] = True
    return node
