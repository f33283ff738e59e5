"""Who runs each Spark API in a member. Never two: the hub's operator serves only what nobody else may."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from federation.api.objects import Obj, dig, is_terminating
from federation.hub.fleet.operator_objects import apis_of, is_managed
from federation.hub.operators import operated
from federation.kube.crds import OURS
from federation.spark.apis import APIS


class Operator(NamedTuple):
    """A Deployment that runs Spark applications."""

    apis: frozenset[str]
    managed: bool
    trouble: str
    """Why it is not ready, if it is not."""
    revision: tuple[str, int]

    @classmethod
    def of(cls, deployment: Obj) -> "Operator | None":
        groups = operated(deployment)
        if not (apis := {name for name, api in APIS.items() if api.group in groups}):
            return None
        managed, metadata = is_managed(deployment), deployment["metadata"]
        served = frozenset(apis_of(deployment) if managed else apis)
        return cls(served, managed, _trouble(deployment), (metadata["uid"], metadata["generation"]))


class Duty(NamedTuple):
    ours: bool
    """Whether it falls to the managed operator."""
    ready: bool
    message: str


def duties(
    operators: Mapping[str, Operator], foreign_crds: Collection[str], lease_held: bool, can_install: bool
) -> dict[str, Duty]:
    """By API. `operators` are by Deployment, and `lease_held` tells of an operator of this project's, however run."""
    managed = next((each for each in operators.values() if each.managed), None)

    def duty(api: str) -> Duty:
        theirs = [(each.trouble, name) for name, each in operators.items() if api in each.apis and not each.managed]
        if theirs:
            trouble, name = min(theirs)
            return Duty(False, not trouble, f"the member's own operator {name} {trouble or 'is ready'}")
        if lease_held and not managed:
            return Duty(False, True, "the member's own `federation operator` is ready")
        if (crd := APIS[api].lifecycle.resource.crd_name) in foreign_crds:
            advice = f"if one runs, set the Cluster's spec.sparkOperator to Own; if not, label the CRD {OURS}=true"
            return Duty(False, False, f"the CRD {crd} came with an operator that the hub cannot find; {advice}")
        if managed and api in managed.apis:
            return Duty(True, not managed.trouble, f"the managed operator {managed.trouble or 'is ready'}")
        if not can_install:
            return Duty(False, False, "no operator runs, and the hub controller has no --operator-image to install")
        return Duty(True, False, "the managed operator is being installed")

    return {api: duty(api) for api in APIS}


def _trouble(deployment: Obj) -> str:
    if is_terminating(deployment):
        return "is being removed"
    if dig(deployment, "status", "readyReplicas"):
        return ""
    conditions = dig(deployment, "status", "conditions", default=())
    causes = [each.get("message") for each in conditions if (each["type"], each["status"]) in _FAILING]
    return "has no ready pod" + (f": {causes[-1]}" if causes else "")


_FAILING = {("ReplicaFailure", "True"), ("Progressing", "False")}
