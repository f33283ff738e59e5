"""The hub's account in a member. Its ClusterRoleBinding owns the rest, so one deletion ends the membership."""

import asyncio
from contextlib import AsyncExitStack, suppress

from federation.api import marks
from federation.api.errors import FederationError
from federation.api.objects import Obj, annotations_of, dig, labels_of, owner_reference
from federation.api.resources import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, NAMESPACE, SECRET, SERVICE_ACCOUNT, Resource
from federation.hub.fleet.operator_objects import HOME, PART, grant, is_managed
from federation.kube.client import Client
from federation.kube.errors import Conflict, KubeError

ACCOUNT = "federation-member"
JOINED_AS = f"{marks.DOMAIN}/member"
"""On the ClusterRoleBinding, the member's name; on the hub's Secret, the name of the member's that it copies."""

_LABELS = {PART: "membership"}
_TOKEN_TYPE = "kubernetes.io/service-account-token"
_ISSUE_SECONDS = 30


async def create_undoably(client: Client, resource: Resource, obj: Obj, undo: AsyncExitStack) -> Obj:
    created = await client.create(resource, obj)
    undo.push_async_callback(client.delete, resource, created)
    return created


async def ensure_namespace(client: Client, name: str) -> None:
    """It is never removed: others may have put things in it, and nothing can be made in one that is going."""
    if not await client.find(NAMESPACE, "", name):
        with suppress(Conflict):
            await client.create(NAMESPACE, {"metadata": {"name": name}})


async def require_administrator(member: Client) -> None:
    """Kubernetes lets nobody grant rights that they lack."""
    review = {"spec": {"resourceAttributes": {"group": "*", "resource": "*", "verb": "*"}}}
    reply = await member.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    if not reply["status"]["allowed"]:
        raise FederationError(f"--cluster-kubeconfig must be an administrator's of {member.name} (cluster-admin)")


async def find_grant(member: Client) -> Obj | None:
    found = await member.find(CLUSTER_ROLE_BINDING, "", ACCOUNT)
    if found and not is_managed(found):
        raise FederationError(f"{member.name} has a ClusterRoleBinding {ACCOUNT} of its own; remove it")
    return found


async def ensure_account(member: Client, hub: str, undo: AsyncExitStack) -> Obj:
    """The ServiceAccount, with its rights. `hub` is the identity of the hub's API server."""
    await ensure_namespace(member, HOME)
    binding, account = await find_grant(member), await member.find(SERVICE_ACCOUNT, HOME, ACCOUNT)
    if account and not is_managed(account):
        raise FederationError(f"{member.name} has a ServiceAccount {HOME}/{ACCOUNT} of its own; remove it")
    if binding is None:
        if account:  # An earlier membership's, whose tokens must not come back to life.
            account = await member.delete(SERVICE_ACCOUNT, account)
        metadata = {"name": ACCOUNT, "labels": _LABELS, "annotations": _holder(hub, member.name)}
        body = {"metadata": metadata, **grant(CLUSTER_ROLE, "cluster-admin", HOME, ACCOUNT)}
        binding = await create_undoably(member, CLUSTER_ROLE_BINDING, body, undo)
    owned = {"namespace": HOME, "name": ACCOUNT, "labels": _LABELS, "ownerReferences": [owner_reference(binding)]}
    body = {"metadata": owned, "automountServiceAccountToken": False}
    return account or await create_undoably(member, SERVICE_ACCOUNT, body, undo)


async def tokens(member: Client) -> list[Obj]:
    found = await member.list(SECRET, HOME, fieldSelector=f"type={_TOKEN_TYPE}")
    return [secret for secret in found if labels_of(secret).items() >= _LABELS.items()]


async def original_of(member: Client, stored: Obj | None) -> Obj | None:
    """The member's Secret that the hub's is a copy of, while it lasts."""
    name = annotations_of(stored).get(JOINED_AS) if stored else None
    return next((secret for secret in await tokens(member) if secret["metadata"]["name"] == name), None)


async def issue_token(member: Client, account: Obj, undo: AsyncExitStack) -> Obj:
    """A token in a Secret never expires, and dies with that Secret or with the account."""
    metadata = {
        "namespace": HOME,
        "generateName": f"{ACCOUNT}-",
        "labels": _LABELS,
        "annotations": {"kubernetes.io/service-account.name": ACCOUNT},
        "ownerReferences": [owner_reference(account)],
    }
    secret = await create_undoably(member, SECRET, {"metadata": metadata, "type": _TOKEN_TYPE}, undo)
    for _ in range(_ISSUE_SECONDS * 10):
        if dig(secret, "data", "token"):
            return secret
        await asyncio.sleep(0.1)
        secret = await member.get(SECRET, HOME, secret["metadata"]["name"])
    raise FederationError(f"{member.name} issued no token in {_ISSUE_SECONDS} s; is its controller manager running?")


async def settle(member: Client, hub: str, token: Obj) -> None:
    """Once the hub has a token that works, end all the others."""
    await member.patch(CLUSTER_ROLE_BINDING, "", ACCOUNT, {"metadata": {"annotations": _holder(hub, member.name)}})
    for secret in await tokens(member):
        if secret["metadata"]["uid"] != token["metadata"]["uid"]:
            await member.delete(SECRET, secret)


async def revoke(member: Client, binding: Obj) -> None:
    """It may be called with the very credential, which has no rights from the first deletion on."""
    await member.delete(CLUSTER_ROLE_BINDING, binding)
    with suppress(KubeError):  # Otherwise the garbage collector does it.
        if account := await member.find(SERVICE_ACCOUNT, HOME, ACCOUNT):
            await member.delete(SERVICE_ACCOUNT, account)


def holder(binding: Obj) -> tuple[str, str]:
    """The hub that a member has joined, and its name there."""
    return annotations_of(binding).get(marks.SERVER, ""), annotations_of(binding).get(JOINED_AS, "")


def _holder(hub: str, name: str) -> dict[str, str]:
    return {marks.SERVER: hub, JOINED_AS: name}
