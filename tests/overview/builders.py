"""Objects as the hub writes them, and an Overview that holds them."""

import itertools
import time

from federation.api import marks
from federation.api.objects import timestamp
from federation.overview.fleet import Overview

SPARK = "sparkoperator.k8s.io/v1beta2"
WHEN = "2025-01-01T00:00:00Z"
_versions = itertools.count(1)


def stored(api_version, kind, namespace, name, created=WHEN, **fields):
    metadata = {"name": name, "resourceVersion": str(next(_versions)), "creationTimestamp": created}
    metadata |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def condition(name, holds, reason, message=""):
    return {"type": name, "status": str(holds), "reason": reason, "message": message, "lastTransitionTime": WHEN}


def binding(name, namespace="ads", *, waits=None, policy="spark", priority=0, created=WHEN, spec=None, **copies):
    """Each other keyword is a member, with its copy's phase or its whole entry."""
    entries = [
        {"clusterName": member} | (copy if isinstance(copy, dict) else {"applied": True, "phase": copy})
        for member, copy in copies.items()
    ]
    spec = {
        "resource": {"apiVersion": SPARK, "kind": "SparkApplication", "name": name},
        "clusters": [{"name": member} for member in copies],
        "schedulePriority": {"priority": priority},
    } | (spec or {})
    scheduled = condition("Scheduled", False, *waits) if waits else condition("Scheduled", True, "Success")
    status = {"conditions": [scheduled], "aggregatedStatus": entries}
    obj = stored("work.karmada.io/v1alpha2", "ResourceBinding", namespace, name, created, spec=spec, status=status)
    obj["metadata"]["annotations"] = {marks.POLICY_NAMESPACE: namespace, marks.POLICY_NAME: policy}
    return obj


def cluster(name, ready=True, totals=None, **spec):
    spec = {"apiEndpoint": "https://127.0.0.1:1", "secretRef": {"namespace": "n", "name": name}} | spec
    status = {"conditions": [condition("Ready", ready, "Probed", "no answer")], "resourceSummary": totals or {}}
    return stored("cluster.karmada.io/v1alpha1", "Cluster", "", name, spec=spec, status=status)


def policy(name, namespace="ads", placement=None, **selector):
    spec = {"resourceSelectors": [{"apiVersion": SPARK, "kind": "SparkApplication"} | selector]}
    spec["placement"] = placement or {}
    return stored("policy.karmada.io/v1alpha1", "PropagationPolicy", namespace, name, spec=spec)


def lease(seconds_ago=0):
    spec = {"renewTime": timestamp(time.time() - seconds_ago)}
    return stored("coordination.k8s.io/v1", "Lease", marks.SYSTEM_NAMESPACE, marks.HUB_LEASE, spec=spec)


def tell(overview, *objects):
    for obj in objects:
        next(each for each in overview.informers if each.resource.kind_name == obj["kind"]).store(obj)


def overview_of(*objects):
    overview = Overview(None)
    tell(overview, *objects)
    for informer in overview.informers:
        informer.synced.set()
    overview.loaded = True
    return overview
