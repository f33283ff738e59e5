"""Asking the hub about one workload, with whatever rights the user has."""

import time
from contextlib import suppress

from federation.api import marks
from federation.api.objects import Obj, Ref
from federation.api.policy import Policy
from federation.api.resources import CLUSTER, CLUSTER_POLICY, LEASE, POLICY, Resource
from federation.kube.client import Client
from federation.kube.errors import Forbidden
from federation.kube.leader import LEASE_SECONDS
from federation.overview.explanation import explanation, recent_events
from federation.overview.fleet import NO_CONTROLLER, renewed_at
from federation.overview.lookup import Kinds, find_object, find_workload
from federation.overview.members import read_cluster
from federation.overview.policies import policy_id, read_policy
from federation.overview.workloads import Workload
from federation.policy.match import Policies
from federation.policy.reserved import why_reserved

NOT_PROPAGATED = "NotPropagated"
_CLOCK_SKEW = 30


async def inquire(client: Client, kinds: Kinds, namespace: str, target: str) -> Obj:
    """An `explanation`, also of a workload that has no binding."""
    _, obj = await find_object(client, kinds, namespace, target)
    ref, selecting = Ref.of(obj), await _selecting(client, obj)
    if workload := await find_workload(client, obj):
        record = explanation(workload, map(read_cluster, await _permitted(client, CLUSTER)))
    else:
        unseen = (
            f"{selecting[0]} selects it, but the hub has not taken it up"
            if selecting
            else "no policy that you can see selects it"
        )
        record = _unbound(obj) | {"message": why_reserved(obj) or unseen}
    others = [name for name in map(policy_id, selecting) if workload and name != workload.policy]
    return record | {"otherPolicies": others} | await recent_events(client, ref)


async def controller_trouble(client: Client) -> str:
    """A warning if the Lease is where it is by default, and shows that no controller runs."""
    with suppress(Forbidden):
        lease = await client.find(LEASE, marks.SYSTEM_NAMESPACE, marks.HUB_LEASE)
        if lease and time.time() - renewed_at(lease) > LEASE_SECONDS + _CLOCK_SKEW:
            return NO_CONTROLLER
    return ""


def _unbound(obj: Obj) -> Obj:
    ref = Ref.of(obj)
    resource = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": ref.name}
    blank = {"apiVersion": "", "kind": "", "metadata": {"namespace": ref.namespace, "name": ""}}
    return explanation(Workload.of(blank | {"spec": {"resource": resource}}), ()) | {
        "state": NOT_PROPAGATED,
        "tone": "idle",
    }


async def _selecting(client: Client, obj: Obj) -> list[Policy]:
    namespace, policies = Ref.of(obj).namespace, Policies()
    found = await _permitted(client, POLICY, namespace) if namespace else []
    for policy in map(read_policy, found + await _permitted(client, CLUSTER_POLICY)):
        policies.set(policy.metadata.namespace, policy.name, policy)
    return [match.policy for match in policies.matching(obj)]


async def _permitted(client: Client, resource: Resource, namespace: str = "") -> list[Obj]:
    with suppress(Forbidden):
        return await client.list(resource, namespace)
    return []
