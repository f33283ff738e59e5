"""Making a cluster a member. A join that fails takes back all that it did."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace

from federation.api.cluster import OPERATOR_READY, READY, Cluster
from federation.api.errors import FederationError
from federation.api.marks import COPIES_FINALIZER, HUB_LEASE, SYSTEM_NAMESPACE
from federation.api.model import find_condition
from federation.api.objects import Obj, annotations_of, dig, key_of, labels_of
from federation.api.resources import CLUSTER, LEASE, NODE, SECRET
from federation.hub.fleet.link import access_to, cluster_identity
from federation.hub.fleet.operator import STARTING
from federation.kube.access import Fixed
from federation.kube.client import Client
from federation.kube.errors import KubeError, NotFound
from federation.membership import credential
from federation.membership.credential import JOINED_AS, create_undoably
from federation.membership.drain import list_members
from federation.membership.unjoin import remove_operator

_LOOK_SECONDS = 0.1
_CONTROLLER_SECONDS = 5
"""How long a hub with no leader is given to get one."""


@dataclass(frozen=True)
class Request:
    name: str
    spec: Obj = field(default_factory=dict)
    """The fields of the Cluster's spec that were asked for. A repeated join keeps the others as they are."""
    labels: dict[str, str] = field(default_factory=dict)
    namespace: str = SYSTEM_NAMESPACE
    rotate: bool = False
    take_over: bool = False
    seconds: float = 60


async def join(hub: Client, member: Client, request: Request, say: Callable[[str], object]) -> Cluster:
    """`member` has an administrator's rights, and the member's name."""
    server, identity = await cluster_identity(hub), await cluster_identity(member)
    if server == identity:
        raise FederationError(f"{request.name} is the hub's own API server, which cannot be a member")
    old = await _earlier(hub, request.name, identity)
    await credential.require_administrator(member)
    wanted = await _cluster(hub, member, request, old, identity)
    await _rehearse(hub, wanted, old)
    stored = await _stored_secret(hub, wanted["spec"]["secretRef"])
    binding, token = await credential.find_grant(member), await credential.original_of(member, stored)
    # A hub that was restored has another API server, and still the token.
    if binding and credential.holder(binding)[0] != server and not (token or request.take_over):
        raise FederationError(
            f"this cluster is {credential.holder(binding)[1]} of another hub. Unjoin it there, or pass --take-over,"
            " which ends that hub's access"
        )

    undo = AsyncExitStack()
    try:
        account = await credential.ensure_account(member, server, undo)
        if request.rotate or not (binding and token):
            token = await credential.issue_token(member, account, undo)
        await _store_credential(hub, member, Cluster.parse(wanted), token, stored, undo)
        if not (old or binding):  # The hub may install it before the member is Ready.
            undo.push_async_callback(remove_operator, member)
        await _store_cluster(hub, wanted, old, undo)
        cluster = await _await_ready(hub, request, say)
    except BaseException:
        try:
            await undo.aclose()
        except KubeError as error:
            say(f"could not take the join back: {error}. Repeating it is safe")
        raise
    await credential.settle(member, server, token)
    return cluster


async def await_operator(hub: Client, cluster: Cluster, seconds: float) -> Cluster:
    """The Cluster once its operator is ready, or is no longer on its way, or the time is up."""
    deadline = time.monotonic() + seconds
    while cluster.ready and cluster.spec.spark_operator == "Managed" and time.monotonic() < deadline:
        condition = find_condition(cluster.status.conditions, OPERATOR_READY)
        if condition and condition.reason != STARTING:
            break
        await asyncio.sleep(_LOOK_SECONDS)
        cluster = Cluster.parse(await hub.get(CLUSTER, "", cluster.name))
    return cluster


async def _earlier(hub: Client, name: str, identity: str) -> Obj | None:
    """The Cluster of this name, if there is one. A name is one cluster's, and a cluster has one name."""
    found = await list_members(hub)
    clusters = [Cluster.parse(each) for each in found.values()]
    for cluster, known in zip(clusters, await asyncio.gather(*(_identity(hub, c) for c in clusters)), strict=True):
        if cluster.name != name and known == identity:
            raise FederationError(f"this cluster has already joined as {cluster.name}")
        if cluster.name == name and known not in ("", identity):
            raise FederationError(f"{name} is the name of another cluster, at {cluster.spec.api_endpoint}")
        if cluster.name == name and cluster.metadata.deletion_timestamp:
            raise FederationError(f"{name} is leaving the fleet; finish that first: federation unjoin {name}")
    return found.get(name)


async def _identity(hub: Client, cluster: Cluster) -> str:
    """A Cluster that was written by hand need not say which it is."""
    if not cluster.spec.id:
        with suppress(FederationError, TimeoutError):
            secret = await hub.find(SECRET, cluster.spec.secret_ref.namespace, cluster.spec.secret_ref.name)
            async with asyncio.timeout(3), Client(Fixed(access_to(cluster, secret))) as client:
                return await cluster_identity(client)
    return cluster.spec.id


async def _cluster(hub: Client, member: Client, request: Request, old: Obj | None, identity: str) -> Obj:
    access = await member.credentials.access()
    secret = {"namespace": request.namespace, "name": f"{request.name}-credential"}
    usual = {"apiEndpoint": access.server, "secretRef": secret, "sparkOperator": "Managed"} | await _site(member)
    spec: Obj = (old["spec"] if old else usual) | request.spec | {"id": identity}
    used = await hub.find(SECRET, spec["secretRef"]["namespace"], spec["secretRef"]["name"])
    if not (used and JOINED_AS in annotations_of(used)):  # A Cluster that was written by hand gets a new credential.
        spec["secretRef"] = secret
    if not access.tls.check_hostname and not spec.get("insecureSkipTLSVerification"):
        raise FederationError(
            "--cluster-kubeconfig does not verify the member's certificate. Give it a certificate-authority, or pass"
            " --insecure-skip-tls-verify to have the hub send its credential to whoever answers"
        )
    if not (old or "apiEndpoint" in request.spec):
        if access.tls_server_name:
            raise FederationError(
                "--cluster-kubeconfig has tls-server-name, and a Cluster has no such field. Pass --api-endpoint with an"
                " address that the member's certificate names"
            )
        if access.proxy and "proxyURL" not in spec:
            raise FederationError(
                "--cluster-kubeconfig has proxy-url. Pass --proxy-url if the hub needs a proxy too, or --api-endpoint"
                " with an address that it reaches directly"
            )
    metadata = {"name": request.name, "labels": (labels_of(old) if old else {}) | request.labels}
    return {"apiVersion": CLUSTER.api_version, "kind": CLUSTER.kind_name, "metadata": metadata, "spec": spec}


async def _site(member: Client) -> Obj:
    """The provider, region and zones, as far as the member's nodes agree on them."""
    nodes = await member.list(NODE)
    providers = {dig(node, "spec", "providerID", default="").partition(":")[0] for node in nodes} - {""}
    regions, zones = (
        {labels_of(node).get(f"topology.kubernetes.io/{level}", "") for node in nodes} - {""}
        for level in ("region", "zone")
    )
    site: Obj = {name: each.pop() for name, each in (("provider", providers), ("region", regions)) if len(each) == 1}
    return site | ({"zones": sorted(zones)} if zones else {})


async def _rehearse(hub: Client, wanted: Obj, old: Obj | None) -> None:
    """Have the hub judge the name, the labels and the user's rights before anything is made."""
    Cluster.parse(wanted)
    if old:
        metadata = old["metadata"] | wanted["metadata"]
        await hub.replace(CLUSTER, wanted | {"metadata": metadata}, dryRun="All")
    else:
        await hub.create(CLUSTER, wanted, dryRun="All")


async def _stored_secret(hub: Client, where: Obj) -> Obj | None:
    stored = await hub.find(SECRET, where["namespace"], where["name"])
    if stored and JOINED_AS not in annotations_of(stored):
        raise FederationError(f"the hub has a Secret {'/'.join(key_of(stored))} that join did not write; remove it")
    return stored


async def _store_credential(
    hub: Client, member: Client, cluster: Cluster, token: Obj, stored: Obj | None, undo: AsyncExitStack
) -> None:
    where = cluster.spec.secret_ref
    admin = await member.credentials.access()
    data = {"token": token["data"]["token"], "caBundle": b64encode(admin.authority.encode()).decode()}
    secret: Obj = {"metadata": where.dump() | {"annotations": {JOINED_AS: key_of(token)[1]}}, "data": data}
    # The hub may have another way to the member, so the token is tried on the way that works from here.
    async with Client(Fixed(replace(admin, **_bearer(cluster, secret))), member.name) as trial:
        await cluster_identity(trial)
    if stored is None:
        await credential.ensure_namespace(hub, where.namespace)
        await create_undoably(hub, SECRET, secret, undo)
    elif stored.get("data") != data:
        await hub.patch(SECRET, *key_of(secret), secret)
        before = {"metadata": {"annotations": annotations_of(stored)}, "data": stored.get("data")}
        undo.push_async_callback(hub.patch, SECRET, *key_of(secret), before)


def _bearer(cluster: Cluster, secret: Obj) -> Obj:
    access = access_to(cluster, secret)
    return {"tls": access.tls, "authorization": access.authorization}


async def _store_cluster(hub: Client, wanted: Obj, old: Obj | None, undo: AsyncExitStack) -> None:
    name = wanted["metadata"]["name"]
    if old is None:
        undo.push_async_callback(_withdraw, hub, await hub.create(CLUSTER, wanted))
        return
    spec = {key: value for key, value in wanted["spec"].items() if old["spec"].get(key) != value}
    labels = dict(labels_of(wanted).items() - labels_of(old).items())
    if spec or labels:
        await hub.patch(CLUSTER, "", name, {"metadata": {"labels": labels}, "spec": spec})
        before = {"labels": {key: labels_of(old).get(key) for key in labels}}
        undo.push_async_callback(
            hub.patch, CLUSTER, "", name, {"metadata": before, "spec": {key: old["spec"].get(key) for key in spec}}
        )


async def _withdraw(hub: Client, cluster: Obj) -> None:
    """It was never Ready, so it has no copies for the hub's finalizer to wait for."""
    if lingering := await hub.delete(CLUSTER, cluster):
        others = [each for each in lingering["metadata"].get("finalizers", ()) if each != COPIES_FINALIZER]
        with suppress(NotFound):
            await hub.patch(CLUSTER, "", cluster["metadata"]["name"], {"metadata": {"finalizers": others}})


async def _await_ready(hub: Client, request: Request, say: Callable[[str], object]) -> Cluster:
    started = time.monotonic()
    while True:
        cluster, waited = Cluster.parse(await hub.get(CLUSTER, "", request.name)), time.monotonic() - started
        condition = find_condition(cluster.status.conditions, READY)
        if not request.seconds or (condition and cluster.ready and _is_current(cluster)):
            return cluster
        if waited > min(_CONTROLLER_SECONDS, request.seconds) and not await _is_led(hub):
            say(f"no hub controller is running. {request.name} becomes Ready when one starts")
            return cluster
        if waited > request.seconds:
            cause = condition.message if condition and not cluster.ready else "the hub controller has not reached it"
            raise FederationError(
                f"{request.name} is not Ready after {request.seconds:g} s, so the join was taken back: {cause}."
                f" If the hub reaches it elsewhere than at {cluster.spec.api_endpoint}, pass --api-endpoint"
            )
        await asyncio.sleep(_LOOK_SECONDS)


def _is_current(cluster: Cluster) -> bool:
    """Whether Ready speaks of the present spec, and not of an endpoint that has just been replaced."""
    condition = find_condition(cluster.status.conditions, READY)
    return condition is not None and condition.observed_generation in (None, cluster.metadata.generation)


async def _is_led(hub: Client) -> bool:
    leases = await hub.list(LEASE, fieldSelector=f"metadata.name={HUB_LEASE}")
    return any(dig(lease, "spec", "holderIdentity") for lease in leases)
