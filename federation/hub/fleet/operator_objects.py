"""The objects that make up a managed Spark operator, and the account that its drivers get."""

import asyncio
from collections.abc import Collection

from federation.api import marks
from federation.api.objects import Obj, dig, is_terminating, key_of, labels_of, owner_reference
from federation.api.operator import OperatorPods
from federation.api.resources import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    DEPLOYMENT,
    LEASE,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
    Resource,
)
from federation.kube.client import Client
from federation.spark.apis import APIS, OPERATOR
from federation.spark.rbac import DRIVER_RULES, operator_cluster_rules, operator_namespace_rules

PART = f"{marks.DOMAIN}/part"
"""The label of what the hub has installed in a member. Nothing without it is ever changed or removed."""
OPERATOR_PART, DRIVER_PART = "operator", "driver"
DRIVER_ACCOUNT = "spark"
DRIVER_ROLE = "federation-spark-driver"
HOME = marks.SYSTEM_NAMESPACE

_PORT = 8081
_RIGHTS = ROLE_BINDING, ROLE, CLUSTER_ROLE_BINDING, CLUSTER_ROLE, SERVICE_ACCOUNT


def is_managed(obj: Obj) -> bool:
    return PART in labels_of(obj)


def apis_of(deployment: Obj) -> set[str]:
    """The APIs that a managed operator serves."""
    arguments = deployment["spec"]["template"]["spec"]["containers"][0].get("args", ())
    return {api for api in APIS if f"--api={api}" in arguments}


def driver_role() -> Obj:
    return {"metadata": {"name": DRIVER_ROLE, "labels": {PART: DRIVER_PART}}, "rules": DRIVER_RULES}


def driver_account(namespace: str) -> Obj:
    return {"metadata": {"namespace": namespace, "name": DRIVER_ACCOUNT, "labels": {PART: DRIVER_PART}}}


def driver_grant(account: Obj) -> Obj:
    """It goes with the account, so that a later one of the same name inherits nothing."""
    owner = owner_reference(account | {"apiVersion": "v1", "kind": SERVICE_ACCOUNT.kind_name})
    metadata = driver_account(key_of(account)[0])["metadata"] | {"name": DRIVER_ROLE, "ownerReferences": [owner]}
    return {"metadata": metadata, **grant(CLUSTER_ROLE, DRIVER_ROLE, *key_of(account))}


def grant(role: Resource, name: str, namespace: str, account: str) -> Obj:
    """The body of a binding of a role to a ServiceAccount."""
    return {
        "roleRef": {"apiGroup": role.kind.group, "kind": role.kind_name, "name": name},
        "subjects": [{"kind": SERVICE_ACCOUNT.kind_name, "namespace": namespace, "name": account}],
    }


def operator_objects(pods: OperatorPods, apis: Collection[str]) -> list[tuple[Resource, Obj]]:
    """In the order to apply them. The hub installs the CRDs, and the operator has no webhook, so needs few rights."""
    labels = {"app.kubernetes.io/name": OPERATOR, PART: OPERATOR_PART}
    rules = operator_cluster_rules(apis, install_crds=False, webhook=False, enforce_quota=False)
    bodies = {
        SERVICE_ACCOUNT: {},
        CLUSTER_ROLE: {"rules": rules},
        CLUSTER_ROLE_BINDING: grant(CLUSTER_ROLE, OPERATOR, HOME, OPERATOR),
        ROLE: {"rules": operator_namespace_rules(webhook=False)},
        ROLE_BINDING: grant(ROLE, OPERATOR, HOME, OPERATOR),
        DEPLOYMENT: {
            "spec": {
                "replicas": pods.replicas,
                "revisionHistoryLimit": 2,
                # An upgrade that cannot start leaves the old operator running.
                "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": _pod(pods, apis)},
            }
        },
    }
    metadata = {"name": OPERATOR, "labels": labels}
    return [
        (resource, {"metadata": metadata | ({"namespace": HOME} if resource.namespaced else {}), **body})
        for resource, body in bodies.items()
    ]


async def stop_operator(member: Client) -> None:
    """Returns once the managed operator's pods are gone, and with them its claim to the Lease."""
    found = await member.find(DEPLOYMENT, HOME, OPERATOR)
    if not (found and is_managed(found)):
        return
    if not is_terminating(found):
        await member.delete(DEPLOYMENT, found, propagation="Foreground")
    while await member.find(DEPLOYMENT, HOME, OPERATOR):  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    if (lease := await member.find(LEASE, HOME, OPERATOR)) and not dig(lease, "spec", "holderIdentity"):
        await member.delete(LEASE, lease, unchanged=True)


async def remove_part(member: Client, part: str) -> None:
    """Remove the operator, or the drivers' accounts. CRDs stay, since every application would go with them."""
    if part == OPERATOR_PART:
        await stop_operator(member)
    for resource in _RIGHTS:
        for obj in await member.list(resource, labelSelector=f"{PART}={part}"):
            await member.delete(resource, obj)


def _pod(pods: OperatorPods, apis: Collection[str]) -> Obj:
    def probe(path: str, period: int) -> Obj:
        return {"httpGet": {"path": path, "port": "http"}, "periodSeconds": period, "timeoutSeconds": 5}

    options = f"--listen=0.0.0.0:{_PORT}", "--no-webhook", f"--default-service-account={DRIVER_ACCOUNT}"
    container = {
        "name": "operator",
        "image": pods.image,
        "imagePullPolicy": pods.image_pull_policy,
        "args": ["operator", *options, *(f"--api={api}" for api in sorted(apis)), *pods.extra_args],
        "ports": [{"name": "http", "containerPort": _PORT}],
        "startupProbe": probe("/healthz", 1) | {"failureThreshold": 120},
        "livenessProbe": probe("/healthz", 10) | {"failureThreshold": 6},
        "readinessProbe": probe("/readyz", 5),
        "resources": pods.resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
    chosen = {"image_pull_secrets", "node_selector", "tolerations", "priority_class_name"}
    return {
        "serviceAccountName": OPERATOR,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
        **pods.model_dump(include=chosen, by_alias=True, exclude_defaults=True),
    }
