"""Recognising the operators that a cluster already runs."""

from federation.api.objects import Obj, dig, labels_of
from federation.api.resources import APACHE_APPLICATION, KUBEFLOW_APPLICATION
from federation.spark.apis import OPERATOR

_KUBEFLOW, _APACHE = KUBEFLOW_APPLICATION.kind.group, APACHE_APPLICATION.kind.group
_BY_NAME = {
    OPERATOR: {_KUBEFLOW, _APACHE},
    "spark-operator": {_KUBEFLOW},
    "spark-operator/controller": {_KUBEFLOW},
    "spark-kubernetes-operator": {_APACHE},
    "flink-kubernetes-operator": {"flink.apache.org"},
    "kuberay-operator": {"ray.io"},
    "kuberay/operator": {"ray.io"},
    "training-operator": {"kubeflow.org"},
    "mpi-operator": {"MPIJob.kubeflow.org"},
    "jobset": {"jobset.x-k8s.io"},
    "vc-controller-manager": {"batch.volcano.sh"},
}


def operated(deployment: Obj) -> set[str]:
    """The API groups, or KIND.GROUPs, that a Deployment runs, going by its name label and its images' names.

    One that is scaled to zero counts, since it may be back at any moment.
    """
    labels = labels_of(deployment)
    if labels.get("app.kubernetes.io/component") == "webhook":
        return set()
    names = {labels.get("app.kubernetes.io/name", "")}
    for container in dig(deployment, "spec", "template", "spec", "containers", default=()):
        *folders, last = container.get("image", "").partition("@")[0].split("/")
        name = last.partition(":")[0]
        names |= {name, "/".join([*folders[-1:], name])}
    return {each for name in names for each in _BY_NAME.get(name, ())}
