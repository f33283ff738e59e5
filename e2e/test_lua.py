import pytest

from e2e.support import create, eventually, policy
from e2e.workloads import SHARED_EQUALLY, applied, bound, config_map, define, delete, edit, manifest, says, seen
from federation.api.resources import EVENT

SCRIPTS = {
    "replicaResource": "function GetReplicas(o) return o.spec.size, {resourceRequest = {cpu = '10m'}} end",
    "replicaRevision": "function ReviseReplica(o, n) o.spec.size = n return o end",
    "retention": "function Retain(o, seen) o.spec.address = seen.spec.address return o end",
    "statusReflection": "function ReflectStatus(o) return {ready = o.status.ready} end",
    "healthInterpretation": "function InterpretHealth(o) return o.status.ready == o.spec.size end",
    "statusAggregation": """function AggregateStatus(o, items)
        o.status = {ready = 0}
        for _, item in ipairs(items) do o.status.ready = o.status.ready + item.status.ready end
        return o
    end""",
    "dependencyInterpretation": """function GetDependencies(o)
        return {{apiVersion = 'v1', kind = 'ConfigMap', namespace = o.metadata.namespace, name = 'settings'}}
    end""",
}


@pytest.fixture
async def customize(hub_controller, hub, member1, member2, namespace):
    """Gives the kind Widget these scripts, for the rest of the test."""
    await define("Widget", member1, member2, hub)
    spec = {"target": {"apiVersion": "example.com/v1", "kind": "Widget"}, "customizations": {}}
    customization = manifest("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "", namespace, spec=spec)
    await create(hub, customization)

    async def change(**scripts):
        written = {operation: {"luaScript": source} for operation, source in scripts.items()}
        await edit(hub, customization, spec={"customizations": written})

    yield change
    await hub.request("DELETE", f"/apis/example.com/v1/namespaces/{namespace}/widgets")
    await delete(hub, customization)


def widget(namespace, name="w", **spec):
    return manifest("example.com/v1", "Widget", namespace, name, spec=spec)


async def test_scripts_take_effect_on_a_running_hub(customize, hub, member1, member2, namespace):
    workload, settings = widget(namespace, size=4), config_map(namespace)
    await create(hub, settings, policy(workload, "member1", "member2", placement=SHARED_EQUALLY, propagateDeps=True))
    await create(hub, workload)
    assert (await seen(member1, workload))["spec"]["size"] == 4

    await customize(**SCRIPTS)
    for member, ready in ((member1, 2), (member2, 1)):
        await seen(member, workload, lambda found: found["spec"]["size"] == 2)
        await seen(member, settings)
        await edit(member, workload, "status", status={"ready": ready, "noise": "x"})
    await seen(hub, workload, lambda found: found["status"] == {"ready": 3})
    expected = [({"ready": 2}, "Healthy"), ({"ready": 1}, "Unhealthy")]
    await bound(
        hub, workload, lambda b: [(e["status"], e["health"]) for e in b["status"]["aggregatedStatus"]] == expected
    )

    await edit(member1, workload, spec={"address": "mine", "size": 9})
    await seen(member1, workload, lambda found: found["spec"] == {"address": "mine", "size": 2})


async def test_a_script_that_does_not_load_is_reported_on_its_customization(customize, hub, namespace):
    await customize(retention="function Retain(o)\nreturn o\nned")
    [event] = await eventually(lambda: hub.list(EVENT, "default", fieldSelector=f"involvedObject.name={namespace}"))
    assert "retention, line 3: 'end' expected" in event["message"]


async def test_a_bad_script_fails_only_its_own_workloads(customize, hub, member1, namespace):
    faults = {
        "loops": "line 2: the script ran for too long",
        "grows": "line 3: the script used more than 64 MiB",
        "throws": "line 4: not today",
    }
    await customize(
        componentResource="""function GetComponents(o)
            while o.spec.how == 'loops' do end
            if o.spec.how == 'grows' then local s = 'x' while true do s = s .. s end end
            if o.spec.how == 'throws' then error('not today') end
            return {{name = 'worker', replicas = 1}}
        end"""
    )
    for how in ("grows", "loops", "throws"):
        await create(hub, policy(bad := widget(namespace, how, how=how), "member1"), bad)
        await bound(hub, bad, says(f"{namespace}, componentResource, {faults[how]}"))
    for good in (widget(namespace, "good"), config_map(namespace)):
        await create(hub, policy(good, "member1"), good)
        await bound(hub, good, applied)

    await customize(componentResource="function GetComponents() return {{name = 'mended', replicas = 1}} end")
    await bound(hub, bad, lambda binding: applied(binding) and binding["spec"]["components"][0]["name"] == "mended")
    await seen(member1, bad)


async def test_workloads_that_need_each_other_both_arrive(customize, hub, member1, namespace):
    await customize(
        dependencyInterpretation="""function GetDependencies(o)
            return {{apiVersion = o.apiVersion, kind = o.kind, namespace = o.metadata.namespace, name = o.spec.needs}}
        end"""
    )
    widgets = [widget(namespace, name, needs=other) for name, other in ("aa", "bc", "cb")]
    await create(hub, policy(widgets[0], "member1", propagateDeps=True), widgets[0])
    await bound(hub, widgets[0], lambda binding: binding["spec"]["dependencies"])
    await create(hub, *widgets[1:], *(policy(each, "member1", propagateDeps=True) for each in widgets[1:]))
    for each in widgets:
        await seen(member1, each)
