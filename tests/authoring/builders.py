DIVIDED = {"replicaScheduling": {"replicaSchedulingType": "Divided"}}


def manifest(api_version, kind, name, labels=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels or {}}, **fields}


def cluster(name, cpu=None, used=0, **status):
    summary = {"resourceSummary": {"allocatable": {"cpu": cpu}, "allocated": {"cpu": used}}} if cpu else {}
    return manifest("cluster.karmada.io/v1alpha1", "Cluster", name, status=summary | status)


def _template(image="nginx:1", **pod):
    return {"spec": {"containers": [{"name": "main", "image": image, "resources": {"requests": {"cpu": 1}}}], **pod}}


def deployment(name="web", replicas=2, labels=None, **pod):
    return manifest("apps/v1", "Deployment", name, labels, spec={"replicas": replicas, "template": _template(**pod)})


def job(name="etl", parallelism=1, **pod):
    return manifest("batch/v1", "Job", name, spec={"parallelism": parallelism, "template": _template(**pod)})


def selector(workload, **how):
    return {"apiVersion": workload["apiVersion"], "kind": workload["kind"], **how}


def policy(workload, *members, name="policy", by=None, placement=None, kind="PropagationPolicy", **spec):
    selectors = [selector(workload, **({"name": workload["metadata"]["name"]} if by is None else by))]
    placement = ({"clusterAffinity": {"clusterNames": list(members)}} if members else {}) | (placement or {})
    spec |= {"resourceSelectors": selectors, "placement": placement}
    return manifest("policy.karmada.io/v1alpha1", kind, name, spec=spec)


def override(workload, member, **overriders):
    rules = [{"targetCluster": {"clusterNames": [member]}, "overriders": overriders}]
    spec = {"resourceSelectors": [selector(workload)], "overrideRules": rules}
    return manifest("policy.karmada.io/v1alpha1", "OverridePolicy", "change", spec=spec)
