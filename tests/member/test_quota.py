import pytest

from federation.api.errors import FederationError
from federation.member.quota import check_quotas
from federation.spark.kubeflow.translate import translate
from tests.spark.builders import kubeflow

LIMITED = {"coreLimit": "1"}
GPU = {"gpu": {"name": "nvidia.com/gpu", "quantity": 1}}
HIGH = {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}}


def check(spec, hard, scope):
    app = kubeflow(**spec)
    quota = {"metadata": {"name": "quota"}, "spec": {"hard": hard, **scope}}
    check_quotas(translate(app["metadata"], app["spec"], "spec"), [quota], [], [])


@pytest.mark.parametrize(
    ("spec", "resource", "needed", "less", "scope"),
    [
        ({"executor": {"cores": 4, "coreRequest": "500m", "instances": 3}}, "cpu", "2500m", "2499m", {}),
        ({"driver": LIMITED, "executor": {"coreLimit": "3"}}, "limits.cpu", "4", "3", {}),
        ({"mainApplicationFile": "local:///main.py"}, "requests.memory", "2866Mi", "2865Mi", {}),
        ({"executor": GPU | {"instances": 2}}, "requests.nvidia.com/gpu", "2", "1", {}),
        ({"dynamicAllocation": {"enabled": True, "maxExecutors": 50}}, "pods", "2", "1", {}),
        ({"executor": {"instances": 5}, "driver": {"priorityClassName": "high"}}, "pods", "1", "0", HIGH),
    ],
)
def test_an_exact_fit_is_admitted(spec, resource, needed, less, scope):
    check(spec, {resource: needed}, scope)
    with pytest.raises(FederationError, match="exceeds the ResourceQuota quota"):
        check(spec, {resource: less}, scope)


def test_a_sidecar_must_state_what_the_quota_counts():
    with pytest.raises(FederationError, match=r"spec\.executor: .*requests\.cpu.* container proxy"):
        check({"executor": {"sidecars": [{"name": "proxy", "image": "proxy"}]}}, {"cpu": "100"}, {})


def test_a_default_limit_below_the_request_is_named():
    app, ranges = (
        kubeflow(executor={"cores": 4}),
        [{"spec": {"limits": [{"type": "Container", "default": {"cpu": "2"}}]}}],
    )
    with pytest.raises(FederationError, match="limit of 2 is below the executor's request of 4; set coreLimit"):
        check_quotas(translate(app["metadata"], app["spec"], "spec"), [], ranges, [])
