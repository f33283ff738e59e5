"""The least that the operator and a driver must be allowed, as RBAC rules."""

from collections.abc import Iterable, Sequence

from federation.api.objects import Obj
from federation.api.resources import (
    CONFIG_MAP,
    CRD,
    EVENT,
    INGRESS,
    LEASE,
    LIMIT_RANGE,
    POD,
    RESOURCE_QUOTA,
    SECRET,
    SERVICE,
    Resource,
)
from federation.spark.apache.exposure import GRPC_ROUTE, HTTP_ROUTE
from federation.spark.apis import APIS, OPERATOR, WEBHOOK_CONFIGURATION, WEBHOOK_SECRET
from federation.spark.driver import CLAIM
from federation.spark.kubeflow.exposure import BUDGET

_FOLLOW = "get list watch"


def _rule(resource: Resource, verbs: str, subresource: str = "", names: Sequence[str] = ()) -> Obj:
    plural = f"{resource.plural}/{subresource}".rstrip("/")
    rule = {"apiGroups": [resource.kind.group], "resources": [plural], "verbs": verbs.split()}
    return rule | ({"resourceNames": list(names)} if names else {})


def _own(resource: Resource, name: str) -> list[Obj]:
    """For one object that the operator keeps. RBAC cannot limit creation to a name."""
    return [_rule(resource, "create"), _rule(resource, f"{_FOLLOW} update", names=[name])]


DRIVER_RULES = [
    _rule(POD, f"{_FOLLOW} create patch delete deletecollection"),
    _rule(CONFIG_MAP, "get list create patch delete deletecollection"),
    _rule(CLAIM, f"{_FOLLOW} create patch delete deletecollection"),
    _rule(SERVICE, "get list delete deletecollection"),
]
"""For a Role in the application's namespace. A driver creates its executors, and cleans up by label."""


def operator_cluster_rules(
    apis: Iterable[str] = APIS, *, install_crds: bool = True, webhook: bool = True, enforce_quota: bool = True
) -> list[Obj]:
    """For a ClusterRole. The arguments are the operator's options. It may read no Secret."""
    served = [APIS[name] for name in apis]
    resources = [resource for api in served for resource in api.resources]
    rules = [_rule(POD, f"{_FOLLOW} create patch delete"), _rule(POD, "patch", "resize"), _rule(EVENT, "create")]
    for companion in (CONFIG_MAP, SERVICE, CLAIM, INGRESS, BUDGET, HTTP_ROUTE, GRPC_ROUTE):
        rules.append(_rule(companion, "get create delete"))
    for resource in resources:
        rules += [_rule(resource, _FOLLOW), *(_rule(resource, "update", each) for each in ("status", "finalizers"))]
    for api in served:
        rules.append(_rule(api.lifecycle.resource, "create patch delete" if api.schedules else "patch delete"))
    if install_crds:
        names = [f"{resource.plural}.{resource.kind.group}" for resource in resources]
        rules.append(_rule(CRD, "get create patch", names=names))  # Server-side apply creates by name.
    if webhook:
        rules += _own(WEBHOOK_CONFIGURATION, OPERATOR)
    if enforce_quota:
        rules += [_rule(RESOURCE_QUOTA, "list"), _rule(LIMIT_RANGE, "list")]
    return rules


def operator_namespace_rules(*, webhook: bool = True) -> list[Obj]:
    """For a Role in the operator's own namespace."""
    return _own(LEASE, OPERATOR) + (_own(SECRET, WEBHOOK_SECRET) if webhook else [])
