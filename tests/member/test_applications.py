from types import SimpleNamespace

from federation.member.applications import Applications
from federation.spark.kubeflow.lifecycle import KubeflowLifecycle
from federation.spark.lifecycle import Options, Step
from federation.spark.observed import Pod
from tests.spark.builders import kubeflow


async def test_losing_a_race_to_remove_a_pod_stops_no_other_removal():
    """The API server then answers with the pod as it last was, without a version."""
    removed = []

    async def request(method, path, options):
        removed.append(options["preconditions"]["uid"])
        return {"metadata": {"namespace": "team", "name": "pod", "deletionTimestamp": "2026-01-01T00:00:00Z"}}

    applications = Applications(SimpleNamespace(request=request), KubeflowLifecycle(Options()), None)
    await applications._carry_out(kubeflow(), Step(remove=[Pod("team", name, name, "app") for name in "ab"]))
    assert removed == ["a", "b"]
