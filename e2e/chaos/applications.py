"""The workloads of a run, their policies, and what must become of each."""

from dataclasses import dataclass

from e2e.chaos.observer import MARK
from e2e.support import pretending, spark_application
from e2e.workloads import SHARED_EQUALLY, manifest, template
from federation.api import marks
from federation.api.resources import JOB, KUBEFLOW_APPLICATION, POLICY

_GROUP = "example.com/policy"
FAILING_OVER = {
    "clusterTolerations": [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}
        for key in (marks.NOT_READY_TAINT, marks.UNREACHABLE_TAINT)
    ]
}
"""Part of a placement under which failover.cluster acts as soon as a member is down."""
FIRST_THEN_SECOND = SHARED_EQUALLY | {
    "clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in ("member1", "member2")]
}


@dataclass
class Application:
    mark: str
    workload: dict
    result: str = "Succeeded"
    parts: int = 1
    pinned: bool = False
    """Whether it has nowhere to move to, so that any second pod is a restart."""
    withdrawn: bool = False
    """Whether its owner deleted it, and so expects no result."""


def job(namespace, name="job", *, run_seconds=0.2, exit_code=0, annotations=None, **spec):
    """A Job of one pod. It and its pod get the annotations."""
    pod = template(name, pretending(run_seconds, exit_code) | (annotations or {}), restartPolicy="Never")
    pod["spec"]["terminationGracePeriodSeconds"] = 30
    workload = manifest(JOB.api_version, "Job", namespace, name, spec={"template": pod, "backoffLimit": 0, **spec})
    workload["metadata"]["annotations"] = annotations or {}
    return workload


def spark(namespace, name="app", *, run_seconds=0.2, exit_code=0, annotations=None, **spec):
    """A Spark application. It and its driver get the annotations."""
    driver = {"annotations": pretending(run_seconds, exit_code) | (annotations or {})}
    return spark_application(namespace, name, annotations=dict(annotations or {}), driver=driver, **spec)


def invent(namespace, name, mark, members, leisure, random):
    """Most run for moments, and some for long enough to be moved. Some are slow to stop."""
    sort = random.choices(["whole", "job", "split", "pinned", "failing", "expiring"], [6, 4, 1, 3, 1, 2])[0]
    seconds = round(random.choice([random.uniform(0.2, 2), random.uniform(2, 8) * leisure]), 1)
    annotations = {MARK: mark, f"sandbox.{marks.DOMAIN}/stop-seconds": str(random.choice([0, 0, 2]))}
    options = {"run_seconds": seconds, "exit_code": 3 * (sort == "failing"), "annotations": annotations}
    if sort == "job":
        workload = job(namespace, name, **options)
    else:
        ttl = {"timeToLiveSeconds": 2} if sort == "expiring" else {}
        workload = spark(namespace, name, executors=2 if sort == "split" else 1, **options, **ttl)
    pinned = sort in ("pinned", "failing") or (sort == "job" and random.random() < 0.3)
    workload["metadata"]["labels"] = {
        _GROUP: random.choice(members) if pinned else "split" if sort == "split" else "free"
    }
    if sort == "split":
        workload["metadata"]["annotations"][marks.SPLIT] = "shards"
    return Application(mark, workload, "Failed" if sort == "failing" else "Succeeded", 1 + (sort == "split"), pinned)


def policies(namespace, members):
    def policy(group, placement, **spec):
        selectors = [
            {"apiVersion": each.api_version, "kind": each.kind_name, "labelSelector": {"matchLabels": {_GROUP: group}}}
            for each in (KUBEFLOW_APPLICATION, JOB)
        ]
        spec |= {"resourceSelectors": selectors, "placement": placement}
        return manifest(POLICY.api_version, POLICY.kind_name, namespace, group, spec=spec)

    failover = {"cluster": {"purgeMode": "Gracefully"}}
    two = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 2, "maxGroups": 2}]}
    return [
        policy("free", SHARED_EQUALLY | FAILING_OVER, failover=failover),
        policy("split", SHARED_EQUALLY | FAILING_OVER | two, failover=failover),
        *(policy(name, {"clusterAffinity": {"clusterNames": [name]}}) for name in members),
    ]


def override(namespace, value):
    """It changes the spec of every Spark application, which restarts any running one that it reaches."""
    selector = {"apiVersion": KUBEFLOW_APPLICATION.api_version, "kind": KUBEFLOW_APPLICATION.kind_name}
    change = {"plaintext": [{"path": "/spec/arguments", "operator": "add", "value": [value]}]}
    spec = {"resourceSelectors": [selector], "overrideRules": [{"overriders": change}]}
    return manifest(POLICY.api_version, "OverridePolicy", namespace, "arguments", spec=spec)
