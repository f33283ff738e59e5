import json
from pathlib import Path

import pytest

from federation.api.errors import Invalid
from federation.api.objects import clone
from federation.api.quantity import MIB, UNIT
from federation.spark.kubeflow.translate import translate
from federation.spark.sizing import components

CASES = json.loads(Path(__file__).with_name("sizing-cases.json").read_text())


def sized(app):
    return {each.name: each for each in components(translate(app["metadata"], app["spec"], "spec"))}


@pytest.mark.parametrize("case", [case for case in CASES if "expect" in case], ids=lambda case: case["name"])
def test_sizes_equal_real_pods(case):
    before = clone(case["app"])
    found = {
        name: {
            "replicas": each.replicas,
            "cpu_milli": each.requests["cpu"],
            "memory_mib": each.requests["memory"] / MIB,
            "extended": {key: amount / UNIT for key, amount in each.requests.items() if "/" in key},
        }
        for name, each in sized(case["app"]).items()
    }
    assert found == case["expect"]
    assert case["app"] == before


@pytest.mark.parametrize("case", [case for case in CASES if "rejected" in case], ids=lambda case: case["name"])
def test_what_spark_refuses_is_refused(case):
    with pytest.raises(Invalid, match="write") as refusal:
        sized(case["app"])
    assert refusal.value.field == case["rejected"]
