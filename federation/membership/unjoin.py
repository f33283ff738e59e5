"""Ending a membership. A finalizer keeps the Cluster until the last step, so an unjoin can always be repeated."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from federation.api import marks
from federation.api.cluster import READY, Cluster
from federation.api.errors import FederationError
from federation.api.model import find_condition
from federation.api.objects import Obj, Ref, annotations_of, is_terminating, labels_of
from federation.api.quota import FederatedQuota
from federation.api.resources import CLUSTER, DEPLOYMENT, FEDERATED_QUOTA, RESOURCE_QUOTA, SECRET
from federation.hub.assignments import ASSIGNED_BY
from federation.hub.fleet import operator_objects
from federation.hub.fleet.link import access_to, cluster_identity
from federation.hub.fleet.operator_objects import DRIVER_PART, HOME, OPERATOR_PART
from federation.kube.access import Credentials, Fixed
from federation.kube.client import Client
from federation.kube.errors import Conflict, NotFound
from federation.membership import credential, drain
from federation.membership.credential import ACCOUNT, JOINED_AS
from federation.spark.apis import APIS, OPERATOR

_FINALIZER = f"{marks.DOMAIN}/unjoin"
_LOOK_SECONDS = 0.2
_ANSWER_SECONDS = 5
_OPERATOR = f"the operator {HOME}/{OPERATOR} and the drivers' accounts, all labelled {operator_objects.PART}"
_ACCESS = f"the hub's access, which `kubectl delete clusterrolebinding {ACCOUNT}` ends"


async def unjoin(
    hub: Client, cluster: Cluster, admin: Credentials | None, force: bool, seconds: float, say: Callable[[str], object]
) -> list[str]:
    """Returns what is left in the member. It is reached with `admin`, or else with the hub's own credential."""
    name, where = cluster.name, cluster.spec.secret_ref
    secret = await hub.find(SECRET, where.namespace, where.name)
    joined = secret is not None and JOINED_AS in annotations_of(secret)
    managed, quotas = cluster.spec.spark_operator == "Managed", await _assigned_quotas(hub, name)
    installed = joined or managed or bool(quotas)
    trouble = await _trouble(cluster, secret, admin) if installed or force else ""
    if trouble and not force:
        raise FederationError(
            f"{trouble}. Nothing was changed. Pass --cluster-kubeconfig to reach it another way, or --force to leave"
            " behind what is there"
        )
    copies = await _copies(hub, name)

    await drain.start_drain(hub, name, force=force)
    await _set_finalizers(hub, name, lambda names: [*names, _FINALIZER] if _FINALIZER not in names else names)
    await hub.delete(CLUSTER, cluster.dump())
    if waiting := await _await_vacated(hub, name, seconds):
        if not force:
            raise FederationError(f"after {seconds:g} s, {name} has not left: {waiting}. Repeat the command to go on")
        say(f"no longer waiting for {name}: {waiting}")
    left = copies if trouble else await _copies(hub, name) if waiting else []

    if installed and not trouble:
        try:
            async with asyncio.timeout(seconds), Client(admin or Fixed(access_to(cluster, secret)), name) as member:
                await _remove_quotas(member, quotas)
                left += await _clean(member, secret if joined else None) if joined or managed else []
        except (FederationError, TimeoutError) as error:
            trouble = str(error) or f"the operator in {name} has not stopped after {seconds:g} s"
            if not force:
                raise FederationError(f"{trouble}. Repeat the command to go on, or pass --force") from None
    if trouble:
        say(trouble)
        left += [*map(str, quotas), *[_OPERATOR] * managed, *[_ACCESS] * joined]
    if secret and joined:
        await hub.delete(SECRET, secret)
    await _set_finalizers(hub, name, lambda names: [n for n in names if n not in (_FINALIZER, marks.COPIES_FINALIZER)])
    return left


async def _trouble(cluster: Cluster, secret: Obj | None, admin: Credentials | None) -> str:
    """Why the member cannot be reached from here."""
    try:
        credentials = admin or Fixed(access_to(cluster, secret))
        async with asyncio.timeout(_ANSWER_SECONDS), Client(credentials, cluster.name) as member:
            identity = await cluster_identity(member)
    except (FederationError, TimeoutError) as error:
        return str(error) or f"cannot reach {cluster.name}: no answer in time"
    if cluster.spec.id in ("", identity):
        return ""
    if admin:
        raise FederationError(f"--cluster-kubeconfig is not for {cluster.name}, but for another cluster")
    return f"another cluster than {cluster.name} answers at {cluster.spec.api_endpoint}"


async def _copies(hub: Client, name: str) -> list[str]:
    """What the bindings place in a member, or have yet to remove from it, finished runs included."""
    there = (
        each
        for each in await drain.list_bindings(hub)
        if each.copy_in(name) or each.eviction_from(name) or any(target.name == name for target in each.spec.clusters)
    )
    return sorted(str(each.spec.resource.ref) for each in there)


async def _assigned_quotas(hub: Client, name: str) -> list[Ref]:
    return [
        Ref(RESOURCE_QUOTA.kind, quota.metadata.namespace, quota.name)
        for quota in map(FederatedQuota.parse, await hub.list(FEDERATED_QUOTA))
        if any(each.cluster_name == name for each in quota.spec.static_assignments)
    ]


async def _remove_quotas(member: Client, quotas: list[Ref]) -> None:
    for ref in quotas:
        if (found := await member.find(RESOURCE_QUOTA, *ref.key)) and ASSIGNED_BY in labels_of(found):
            await member.delete(RESOURCE_QUOTA, found)


async def _await_vacated(hub: Client, name: str, seconds: float) -> str:
    """What the hub controller still waits for when the time is up."""
    deadline = time.monotonic() + seconds
    while (found := await hub.find(CLUSTER, "", name)) and marks.COPIES_FINALIZER in found["metadata"]["finalizers"]:
        if time.monotonic() > deadline:
            ready = find_condition(Cluster.parse(found).status.conditions, READY)
            return ready.message if ready and ready.reason == "Leaving" else "no hub controller has acted on it"
        await asyncio.sleep(_LOOK_SECONDS)
    return ""


async def _clean(member: Client, secret: Obj | None) -> list[str]:
    """`secret` is the hub's copy of the token that `join` made, if it made one."""
    binding = await credential.find_grant(member)
    if secret and await credential.tokens(member) and not await credential.original_of(member, secret):
        return ["the operator and the account of the hub that has taken the member over"]
    left = await remove_operator(member)
    if secret and binding:
        await credential.revoke(member, binding)
    return left


async def remove_operator(member: Client) -> list[str]:
    """Unless the member has applications of its own that need it. Returns what is left."""
    if count := await _applications(member):
        return [f"{_OPERATOR}, since the member still has Spark applications ({count})"]
    await operator_objects.remove_part(member, OPERATOR_PART)
    await operator_objects.remove_part(member, DRIVER_PART)
    return []


async def _applications(member: Client) -> int:
    """How many of the member's own applications depend on the managed operator."""
    deployment, count = await member.find(DEPLOYMENT, HOME, OPERATOR), 0
    if deployment and operator_objects.is_managed(deployment):
        for resource in (each for api in operator_objects.apis_of(deployment) for each in APIS[api].resources):
            with suppress(NotFound):
                count += sum(not is_terminating(each) for each in await member.list(resource))
    return count


async def _set_finalizers(hub: Client, name: str, change: Callable[[list[str]], list[str]]) -> None:
    while found := await hub.find(CLUSTER, "", name):
        old = found["metadata"].get("finalizers", [])
        if (new := change(old)) == old or (is_terminating(found) and len(new) > len(old)):
            return
        with suppress(Conflict, NotFound):  # The hub controller writes to Clusters too.
            metadata = {"resourceVersion": found["metadata"]["resourceVersion"], "finalizers": new}
            await hub.patch(CLUSTER, "", name, {"metadata": metadata})
            return
