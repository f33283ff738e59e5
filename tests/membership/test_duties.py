"""Who runs each Spark API in a member."""

import pytest

from federation.api.operator import OperatorPods
from federation.api.resources import APACHE_APPLICATION, CLUSTER_ROLE, KUBEFLOW_APPLICATION
from federation.hub.fleet.operator_duties import Operator, duties
from federation.hub.fleet.operator_objects import operator_objects

PODS = OperatorPods(image="example/kube-federation:1")


def running(deployment, ready=1):
    deployment["metadata"] |= {"uid": "u", "generation": 1}
    return Operator.of(deployment | {"status": {"readyReplicas": ready}})


def ours(*apis, ready=1):
    return {"ours": running(operator_objects(PODS, apis)[-1][1], ready)}


def theirs(image, replicas=1):
    spec = {"replicas": replicas, "template": {"spec": {"containers": [{"image": image}]}}}
    return {"theirs": running({"metadata": {}, "spec": spec}, replicas)}


KUBEFLOW, APACHE = "kubeflow/spark-operator/controller:2.3.0", "apache/spark-kubernetes-operator:0.5.0"
INSTALLING, OURS, THEIRS, NOBODYS = (True, False), (True, True), (False, True), (False, False)


@pytest.mark.parametrize(
    ("operators", "crds", "lease", "image", "kubeflow", "apache"),
    [
        ({}, [], False, True, INSTALLING, INSTALLING),
        ({}, [], False, False, NOBODYS, NOBODYS),
        ({}, [], True, True, THEIRS, THEIRS),
        (ours("kubeflow", "apache"), [], True, True, OURS, OURS),
        (ours("kubeflow", "apache"), [], True, False, OURS, OURS),
        (ours("kubeflow", "apache", ready=0), [], True, True, INSTALLING, INSTALLING),
        (ours("apache"), [], True, True, INSTALLING, OURS),
        (ours("kubeflow", "apache") | theirs(KUBEFLOW), [], True, True, THEIRS, OURS),
        (theirs(APACHE), [APACHE_APPLICATION.crd_name], False, True, INSTALLING, THEIRS),
        (theirs(KUBEFLOW, replicas=0), [], False, True, NOBODYS, INSTALLING),
        ({}, [KUBEFLOW_APPLICATION.crd_name], False, True, NOBODYS, INSTALLING),
    ],
)
def test_each_api_has_one_operator(operators, crds, lease, image, kubeflow, apache):
    found = {api: (duty.ours, duty.ready) for api, duty in duties(operators, crds, lease, image).items()}
    assert found == {"kubeflow": kubeflow, "apache": apache}


def test_the_operator_gets_no_rights_beyond_its_apis():
    rules = dict(operator_objects(PODS, ["apache"]))[CLUSTER_ROLE]["rules"]
    groups, resources = ({each for rule in rules for each in rule[field]} for field in ("apiGroups", "resources"))
    assert "spark.apache.org" in groups
    assert not groups & {"*", "sparkoperator.k8s.io", "apiextensions.k8s.io", "admissionregistration.k8s.io"}
    assert not resources & {"*", "secrets"}
