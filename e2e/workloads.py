"""Kubernetes' own kinds, of any sort, for tests that send them through the hub."""

from e2e.support import eventually, find, resource_of
from federation.api.binding import binding_resource
from federation.api.objects import dig, key_of
from federation.api.resources import CRD

SHARED_EQUALLY = {"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}}


def manifest(api_version, kind, namespace, name, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def template(name, annotations=None, **spec):
    containers = [{"name": "main", "image": "nginx:1", "resources": {"requests": {"cpu": "10m"}}}]
    metadata = {"labels": {"app": name}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": containers, "terminationGracePeriodSeconds": 0, **spec}}


def deployment(namespace, name="web", replicas=1, labels=None, kind="Deployment", **pod):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template(name, **pod)}
    spec |= {} if kind == "DaemonSet" else {"replicas": replicas}
    return manifest("apps/v1", kind, namespace, name, labels, spec=spec)


def config_map(namespace, name="settings", **data):
    return manifest("v1", "ConfigMap", namespace, name, data=data)


def override(workload, *members, name="change", **overriders):
    """An OverridePolicy for one workload, in these members or in all."""
    namespace, selected = key_of(workload)
    selector = {"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": selected}
    rule = {"targetCluster": {"clusterNames": list(members)}, "overriders": overriders}
    spec = {"resourceSelectors": [selector], "overrideRules": [rule]}
    return manifest("policy.karmada.io/v1alpha1", "OverridePolicy", namespace, name, spec=spec)


async def edit(client, obj, subresource="", **patch):
    return await client.patch(resource_of(obj), *key_of(obj), patch, subresource)


async def delete(client, *objects):
    for obj in objects:
        await client.request("DELETE", resource_of(obj).path(*key_of(obj)), {"propagationPolicy": "Background"})


async def seen(client, obj, condition=bool):
    """Wait until the cluster has the object, and the condition holds for it."""
    __tracebackhide__ = True
    return await eventually(lambda: find(client, obj), lambda found: found and condition(found))


async def gone(client, obj):
    __tracebackhide__ = True
    await eventually(lambda: find(client, obj), lambda found: found is None)


async def bound(hub, workload, condition=bool):
    """Wait until the workload has a binding for which the condition holds."""
    __tracebackhide__ = True
    namespace, name = key_of(workload)
    key = namespace, f"{name}-{workload['kind'].lower()}"
    return await eventually(lambda: hub.get(binding_resource(namespace), *key), condition)


def says(words):
    """A condition on a binding: one of its conditions has these words in its message."""
    return lambda binding: any(words in each["message"] for each in dig(binding, "status", "conditions", default=()))


def applied(binding):
    return any((each["type"], each["status"]) == ("FullyApplied", "True") for each in binding["status"]["conditions"])


async def define(kind, *clients, status=True):
    """Install the kind KIND.example.com, which takes any fields."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}} if status else {},
    }
    spec = {"group": "example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    crd = manifest(CRD.api_version, CRD.kind_name, "", f"{plural}.example.com", spec=spec | {"versions": [version]})
    for client in clients:
        await client.apply(CRD, crd)
    for client in clients:
        await eventually(lambda client=client: client.request("GET", f"/apis/example.com/v1/{plural}"))
