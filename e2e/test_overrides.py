import json

import pytest

from e2e.support import create, find, policy, spark_application
from e2e.workloads import applied, bound, config_map, delete, deployment, edit, manifest, override, says, seen

pytestmark = pytest.mark.usefixtures("hub_controller")


def container(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def tag(value, operator="replace"):
    return [{"component": "Tag", "operator": operator, "value": value}]


def plain(path, value, operator="replace"):
    return [{"path": path, "operator": operator, "value": value}]


async def test_a_member_gets_its_overrides_in_order_and_follows_their_edits(hub, member1, member2, namespace):
    web = deployment(namespace, replicas=0)
    wide = override(web, imageOverrider=tag("wide")) | {
        "kind": "ClusterOverridePolicy",
        "metadata": {"name": namespace},
    }
    wide["spec"]["resourceSelectors"][0]["namespace"] = namespace
    own = override(
        web,
        "member2",
        imageOverrider=tag("-eu", "add"),
        commandOverrider=[{"containerName": "main", "operator": "add", "value": ["serve"]}],
        argsOverrider=[{"containerName": "main", "operator": "add", "value": ["--eu"]}],
        labelsOverrider=[{"operator": "add", "value": {"region": "eu"}}],
        annotationsOverrider=[{"operator": "add", "value": {"note": "eu"}}],
        plaintext=plain("/spec/minReadySeconds", 5, "add"),
    )
    await create(hub, wide, own, policy(web, "member1", "member2"), web)
    await seen(member1, web, lambda found: container(found)["image"] == "nginx:wide")
    copy = await seen(member2, web, lambda found: container(found)["image"] == "nginx:wide-eu")
    assert (container(copy)["command"], container(copy)["args"]) == (["serve"], ["--eu"])
    labels, annotations = copy["metadata"]["labels"], copy["metadata"]["annotations"]
    assert (labels["region"], annotations["note"], copy["spec"]["minReadySeconds"]) == ("eu", "eu", 5)
    assert json.loads(annotations["policy.karmada.io/applied-overrides"])[0]["policyName"] == "change"
    assert container(await find(hub, web))["image"] == "nginx:1"

    await delete(hub, wide, own)
    copy = await seen(member2, web, lambda found: container(found)["image"] == "nginx:1")
    assert "args" not in container(copy)
    assert "region" not in copy["metadata"]["labels"]


async def test_documents_inside_a_config_map(hub, member1, namespace):
    settings = config_map(namespace, json='{"db": "hub"}', yaml="db: hub")
    step = [{"subPath": "/db", "operator": "replace", "value": "local"}]
    change = override(
        settings, fieldOverrider=[{"fieldPath": f"/data/{form}", form: step} for form in ("json", "yaml")]
    )
    await create(hub, change, policy(settings, "member1", dependentOverrides=["change"]), settings)
    assert (await seen(member1, settings))["data"] == {"json": '{"db":"local"}', "yaml": "db: local\n"}


async def test_a_namespace_that_a_policy_selects_has_its_labels_and_overrides(hub, member1, namespace):
    space = await create(hub, manifest("v1", "Namespace", "", f"{namespace}-mesh", {"injection": "on"}))
    name = space["metadata"]["name"]
    await create(hub, policy(settings := config_map(name), "member1"), settings)
    await seen(member1, settings)

    change = override(space, labelsOverrider=[{"operator": "add", "value": {"network": "one"}}])
    wide = [each | {"kind": f"Cluster{each['kind']}", "metadata": {"name": name}} for each in (change, policy(space))]
    await create(hub, *wide)
    wanted = {"injection": "on", "network": "one"}
    await seen(member1, space, lambda found: wanted.items() <= found["metadata"]["labels"].items())
    await delete(hub, *wide, settings)


async def test_sparks_images(fleet, hub, member1, namespace):
    application = spark_application(namespace, executor={"image": "other/executor:2"})
    change = override(
        application, imageOverrider=[{"component": "Registry", "operator": "replace", "value": "eu.example"}]
    )
    await create(hub, change, policy(application, "member1", dependentOverrides=["change"]), application)
    spec = (await seen(member1, application))["spec"]
    assert (spec["image"], spec["executor"]["image"]) == ("eu.example/spark:4.0.0", "eu.example/other/executor:2")


async def test_placement_sizes_a_workload_after_its_overrides(hub, namespace):
    web = deployment(namespace)
    larger_than_a_node = plain("/spec/template/spec/containers/0/resources/requests/cpu", "1000")
    groups = [{"affinityName": name, "clusterNames": [name]} for name in ("member1", "member2")]
    by_room = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}
    placing = policy(
        web, placement={"clusterAffinities": groups, "replicaScheduling": by_room}, dependentOverrides=["change"]
    )
    change = override(web, "member1", plaintext=larger_than_a_node)
    # The hub is known to have read an override once another workload shows it.
    witness = config_map(namespace)
    await create(hub, change, policy(witness, "member1", dependentOverrides=["change"]), witness)
    await bound(hub, witness, applied)
    await create(hub, placing, web)
    assert [each["name"] for each in (await bound(hub, web, applied))["spec"]["clusters"]] == ["member2"]


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (plain("/data/absent", "x"), "plaintext[0]: cannot replace /data/absent"),
        (plain("/metadata/namespace", "kube-system"), "cannot change metadata.namespace"),
    ],
    ids=["no such field", "another namespace"],
)
async def test_a_failed_override_blocks_only_its_member(hub, member1, member2, namespace, patch, message):
    settings = config_map(namespace, a="1")
    change = override(settings, "member2", plaintext=patch)
    await create(hub, change, policy(settings, "member1", "member2", dependentOverrides=["change"]), settings)
    await bound(hub, settings, says(message))
    await seen(member1, settings)
    assert await find(member2, settings) is None

    await edit(hub, change, spec=override(settings, "member2", plaintext=plain("/data/a", "2"))["spec"])
    assert (await seen(member2, settings))["data"] == {"a": "2"}
