import pytest

from federation.hub.local import why_local
from federation.hub.operators import operated

KUBEFLOW = "sparkoperator.k8s.io"


def deployment(image, **labels):
    labels = {f"app.kubernetes.io/{name}": value for name, value in labels.items()}
    return {
        "metadata": {"labels": labels},
        "spec": {"replicas": 0, "template": {"spec": {"containers": [{"image": image}]}}},
    }


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (deployment("mirror.example:5000/kubeflow/spark-operator/controller:2.3.0"), {KUBEFLOW}),
        (deployment("kubeflow/spark-operator@sha256:00"), {KUBEFLOW}),
        (deployment("renamed", name="spark-operator", component="controller"), {KUBEFLOW}),
        (deployment("kubeflow/spark-operator/controller:2.3.0", name="spark-operator", component="webhook"), set()),
        (deployment("spark-operator/spark:v3.1.1"), set()),
        (deployment("kuberay/operator:v1.4.0"), {"ray.io"}),
        (deployment("other/operator:1"), set()),
    ],
)
def test_an_operator_is_known_by_its_name_or_its_image(found, expected):
    assert operated(found) == expected


@pytest.mark.parametrize(
    ("image", "api_version", "kind", "stays"),
    [
        ("kuberay/operator", "ray.io/v1", "RayJob", True),
        ("kuberay/operator", f"{KUBEFLOW}/v1beta2", "SparkApplication", False),
        ("mpioperator/mpi-operator", "kubeflow.org/v2beta1", "MPIJob", True),
        ("mpioperator/mpi-operator", "kubeflow.org/v1", "PyTorchJob", False),
        ("nginx", "batch/v1", "Job", True),
    ],
)
def test_what_the_hubs_own_cluster_would_run_stays_there(image, api_version, kind, stays):
    operators = dict.fromkeys(operated(deployment(image)), "system/operator")
    assert bool(why_local({"apiVersion": api_version, "kind": kind}, operators)) is stays
