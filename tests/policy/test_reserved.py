import pytest

from federation.policy.reserved import why_reserved


def obj(kind, namespace, name="a", api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}} | fields


@pytest.mark.parametrize(
    ("resource", "why"),
    [
        (obj("ConfigMap", "kube-system"), "the namespace kube-system is reserved"),
        (obj("ConfigMap", "karmada-es-member1"), "the namespace karmada-es-member1 is reserved"),
        (obj("Secret", "karmada-cluster"), "the namespace karmada-cluster is reserved"),
        (obj("Namespace", "", "federation-system"), "the namespace federation-system is reserved"),
        (obj("ServiceAccount", "team", "default"), "it describes the hub itself"),
        (obj("OverridePolicy", "team", api_version="policy.karmada.io/v1alpha1"), "it describes the hub itself"),
        (obj("Secret", "team", data={"caBundle": "", "token": ""}), "it is a member's credential"),
        (obj("Secret", "team", data={"token": ""}), ""),
        (obj("ConfigMap", "karmada-demo"), "the namespace karmada-demo is reserved"),
    ],
)
def test_what_stays_on_the_hub(resource, why):
    assert why_reserved(resource) == why
