"""Recognising the Spark operators that a cluster already runs."""

from federation.api.objects import Obj, dig, labels_of
from federation.api.resources import APACHE_APPLICATION, KUBEFLOW_APPLICATION

_KUBEFLOW, _APACHE = KUBEFLOW_APPLICATION.kind.group, APACHE_APPLICATION.kind.group
OUR_NAME = "federation-operator"
_BY_NAME = {
    "spark-operator": {_KUBEFLOW},
    "spark-kubernetes-operator": {_APACHE},
    OUR_NAME: {_KUBEFLOW, _APACHE},
}


def operated_groups(deployment: Obj) -> set[str]:
    """The API groups whose applications a Deployment runs, going by its name label and its images' names."""
    if dig(deployment, "spec", "replicas") == 0:
        return set()
    names = {labels_of(deployment).get("app.kubernetes.io/name", "")}
    for container in dig(deployment, "spec", "template", "spec", "containers", default=()):
        names |= {*container.get("image", "").partition("@")[0].replace(":", "/").split("/")}
    return {group for name in names for group in _BY_NAME.get(name, ())}
