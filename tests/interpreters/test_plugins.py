import pytest

from federation.api.components import Part
from federation.api.errors import Invalid
from federation.api.objects import Kind, clone
from federation.api.quantity import format_amounts
from federation.interpret.registry import Interpreters
from tests.interpreters.cases import CASES, merged, reports_of

INTERPRETERS = Interpreters()
INPUTS = {"it", "with", "observed", "reports", "share", "part", "layout", "pod"}
OBJECTS = {"portable", "retain", "revise", "split"}


def brief(component):
    traits = ("divisible", "elastic", "max_replicas", "priority_class", "node_selector", "tolerations")
    shown = {trait: value for trait in traits if (value := getattr(component, trait))}
    return {"replicas": component.replicas} | format_amounts(component.requests) | shown


def perform(operation, plugin, workload, case):
    part = Part(case["part"], tuple(case["layout"])) if "part" in case else None
    match operation:
        case "components":
            return {each.name: brief(each) for each in plugin.components(workload)}
        case "replicas":
            return (pods := plugin.replicas(workload)) and brief(pods)
        case "dependencies":
            assert all(each.ref.namespace == "team" for each in plugin.dependencies(workload))
            return sorted(f"{each.ref.kind}/{each.ref.name}" for each in plugin.dependencies(workload))
        case "retain":
            return plugin.retain(workload, merged(workload, case["observed"]))
        case "revise":
            return plugin.revise(workload, case["share"], part)
        case "split":
            return plugin.split(workload, part)
        case "aggregate":
            return plugin.aggregate(workload, reports_of(case))
        case "pod_owner":
            return (owner := plugin.pod_owner({"metadata": case["pod"]})) and list(owner)
        case "refused":
            with pytest.raises(Invalid) as refusal:
                plugin.components(workload) or plugin.replicas(workload)
            return refusal.value.field
    return getattr(plugin, operation)(workload)


@pytest.mark.parametrize(("workload", "case"), [pytest.param(*rest, id=name) for name, *rest in CASES])
def test_case(workload, case):
    plugin, before = INTERPRETERS[Kind.of(workload)], clone([workload, case])
    expected = {operation: value for operation, value in case.items() if operation not in INPUTS}
    assert expected
    for operation, value in expected.items():
        wanted = merged(workload, value) if operation in OBJECTS else value
        assert perform(operation, plugin, workload, case) == wanted, operation
    assert [workload, case] == before, "a plug-in must not change its arguments"


def test_every_bundled_kind_has_cases():
    """Spark's are in tests/spark."""
    bundled = {kind for kind in INTERPRETERS.kinds() if "Spark" not in kind.name}
    assert bundled <= {Kind.of(workload) for _, workload, _ in CASES}


@pytest.mark.parametrize("workload", {each["apiVersion"] + each["kind"]: each for _, each, _ in CASES}.values())
def test_a_copy_with_no_status_has_not_ended(workload):
    plugin, workload = INTERPRETERS[Kind.of(workload)], merged(workload, {"status": None})
    assert plugin.status(workload) is None
    assert not plugin.started(workload)
    for reports in ([], [{}], [{}, {"applied": False}]):
        status = plugin.aggregate(workload, reports_of({"reports": reports}))
        assert plugin.outcome(workload | {"status": status}) is None


@pytest.mark.parametrize("workload", {each["apiVersion"] + each["kind"]: each for _, each, _ in CASES}.values())
def test_a_success_that_only_a_pod_showed_reaches_the_workload(workload):
    plugin, workload = INTERPRETERS[Kind.of(workload)], merged(workload, {"status": None})
    if workload["apiVersion"] + workload["kind"] == "batch/v1Job" or plugin.decisive_component(workload) is not None:
        reports = reports_of({"reports": [{"status": plugin.status(plugin.as_succeeded(workload))}]})
        assert plugin.outcome(workload | {"status": plugin.aggregate(workload, reports)}) == "Succeeded"
