"""A PropagationPolicy's terms, other than its placement."""

import pytest

from e2e.support import create, eventually, find, pods, policy, pretending
from e2e.workloads import (
    applied,
    bound,
    config_map,
    delete,
    deployment,
    edit,
    gone,
    manifest,
    override,
    says,
    seen,
    template,
)
from federation.api import marks

pytestmark = pytest.mark.usefixtures("hub_controller")


def named(name, obj):
    return obj | {"metadata": obj["metadata"] | {"name": name}}


def members(binding):
    return [each["name"] for each in binding["spec"].get("clusters", ())]


async def caught_up(hub, namespace, name="witness"):
    """Policies are read in order, so the hub has seen the earlier ones once a new one has taken effect."""
    witness = config_map(namespace, name)
    await create(hub, policy(witness, "member1"), witness)
    await bound(hub, witness, applied)


async def test_a_higher_policy_takes_over_only_with_preemption(hub, member1, member2, namespace):
    settings = config_map(namespace)
    await create(hub, named("low", policy(settings, "member1")), settings)
    await seen(member1, settings)
    await create(hub, high := named("high", policy(settings, "member2", priority=5)))
    await caught_up(hub, namespace)
    assert members(await bound(hub, settings)) == ["member1"]

    await edit(hub, high, spec={"preemption": "Always"})
    assert (await seen(member2, settings))["metadata"]["annotations"][marks.POLICY_NAME] == "high"
    await gone(member1, settings)


async def test_a_policy_exported_from_karmada_can_be_deleted(hub, member1, member2, namespace):
    settings = config_map(namespace)
    exported = named("exported", policy(settings, "member1", priority=1))
    exported["metadata"]["finalizers"] = ["karmada.io/propagation-policy-controller", "example.com/other"]
    await create(hub, exported, policy(settings, "member2"), settings)
    await seen(member1, settings)
    await delete(hub, exported)
    await seen(member2, settings)
    await seen(hub, exported, lambda found: found["metadata"]["finalizers"] == ["example.com/other"])
    await edit(hub, exported, metadata={"finalizers": None})


async def test_an_existing_workload_is_left_alone_until_it_is_adopted_in_place(hub, member1, namespace):
    web = deployment(namespace)
    await create(member1, web)
    [pod] = await eventually(lambda: pods(member1, namespace, phase="Running"))
    await create(hub, placing := policy(web, "member1"), web)
    await bound(hub, web, says("already exists in member1"))
    theirs = await find(member1, web)
    assert marks.MANAGED not in theirs["metadata"].get("labels", {})

    await edit(hub, placing, spec={"conflictResolution": "Overwrite"})
    adopted = await seen(member1, web, lambda found: found["metadata"]["labels"][marks.MANAGED])
    assert (adopted["metadata"]["uid"], adopted["spec"]) == (theirs["metadata"]["uid"], theirs["spec"])
    await seen(hub, web, lambda found: found["status"]["readyReplicas"] == 1)
    assert [each["metadata"]["uid"] for each in await pods(member1, namespace)] == [pod["metadata"]["uid"]]


async def test_nothing_is_sent_before_a_dependent_override_exists(hub, member1, namespace):
    settings = config_map(namespace, a="hub")
    await create(hub, policy(settings, "member1", dependentOverrides=["awaited"]), settings)
    await bound(hub, settings, says("awaited"))
    assert await find(member1, settings) is None
    patch = [{"path": "/data/a", "operator": "replace", "value": "member"}]
    await create(hub, override(settings, name="awaited", plaintext=patch))
    assert (await seen(member1, settings))["data"] == {"a": "member"}


async def test_suspension_holds_back_edits(hub, member1, member2, namespace):
    settings = config_map(namespace, a="1")
    await create(hub, placing := policy(settings, "member1", "member2"), settings)
    await bound(hub, settings, applied)
    await edit(hub, placing, spec={"suspension": {"dispatchingOnClusters": {"clusterNames": ["member2"]}}})
    await bound(hub, settings, lambda binding: binding["spec"]["suspension"])
    await edit(hub, settings, data={"a": "2"})
    await seen(member1, settings, lambda found: found["data"] == {"a": "2"})
    await bound(hub, settings, says("member2: the policy suspends"))
    assert (await find(member2, settings))["data"] == {"a": "1"}

    await edit(hub, placing, spec={"suspension": None})
    await seen(member2, settings, lambda found: found["data"] == {"a": "2"})


async def test_a_lazy_policy_waits_for_the_workload_to_change(hub, member1, member2, namespace):
    web = deployment(namespace, replicas=0)
    await create(hub, placing := policy(web, "member1", activationPreference="Lazy"))
    await caught_up(hub, namespace, "before")
    await create(hub, web)
    await seen(member1, web)
    await edit(hub, placing, spec={"placement": {"clusterAffinity": {"clusterNames": ["member2"]}}})
    await caught_up(hub, namespace, "after")
    assert members(await bound(hub, web)) == ["member1"]

    await edit(hub, web, metadata={"labels": {"touched": "yes"}})
    await seen(member2, web)
    await gone(member1, web)


async def test_another_scheduler_fills_in_the_binding(hub, member2, namespace):
    web = deployment(namespace, replicas=0)
    await create(hub, policy(web, "member1", schedulerName="mine"), web)
    binding = await bound(hub, web)
    assert (binding["spec"]["schedulerName"], members(binding)) == ("mine", [])
    await edit(hub, binding, spec={"clusters": [{"name": "member2"}]})
    await seen(member2, web)


async def test_copies_outlive_the_workload_on_request(hub, member1, namespace):
    settings = config_map(namespace)
    await create(hub, policy(settings, "member1", preserveResourcesOnDeletion=True), settings)
    binding = await bound(hub, settings, applied)
    await delete(hub, settings)
    await gone(hub, binding)
    assert marks.MANAGED not in (await find(member1, settings))["metadata"].get("labels", {})


async def test_drift_is_undone(hub, member1, namespace):
    web = deployment(namespace, replicas=0, labels={"team": "a"})
    await create(hub, policy(web, "member1"), web)
    await bound(hub, web, applied)
    original = await find(member1, web)
    drift = {"replicas": 1, "template": {"spec": {"nodeSelector": {"added": "here"}}}}
    await edit(member1, web, spec=drift, metadata={"labels": {"team": "b", "local": "kept"}})
    repaired = await seen(member1, web, lambda found: found["spec"] == original["spec"])
    assert repaired["metadata"]["labels"] == original["metadata"]["labels"] | {"local": "kept"}

    await delete(member1, web)
    await seen(member1, web, lambda found: found["metadata"]["uid"] != original["metadata"]["uid"])


async def test_a_member_keeps_what_it_owns(hub, member1, namespace):
    service = manifest("v1", "Service", namespace, "web", spec={"type": "NodePort", "ports": [{"port": 80}]})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = manifest("v1", "PersistentVolumeClaim", namespace, "data", spec=spec)
    web = deployment(namespace, replicas=0, labels={marks.RETAIN_REPLICAS: "true"})
    spec = {"suspend": True, "template": template("work", restartPolicy="Never")}
    job = manifest("batch/v1", "Job", namespace, "work", spec=spec)
    changes = [
        (service, {"ports": [{"port": 80, "nodePort": 30007}]}),
        (claim, {"volumeName": "pv-1"}),
        (web, {"replicas": 1}),
        (job, {}),
    ]
    for workload, _ in changes:
        await create(hub, policy(workload, "member1"), workload)

    for workload, change in changes:
        await seen(member1, workload)
        before = await edit(member1, workload, spec=change)
        await edit(hub, workload, metadata={"labels": {"edited": "yes"}})
        after = await seen(member1, workload, lambda found: found["metadata"]["labels"]["edited"])
        assert (after["spec"], after["metadata"]["uid"]) == (before["spec"], before["metadata"]["uid"])


async def test_the_spec_of_a_started_job_is_not_repaired(hub, member1, namespace):
    spec = {"template": template("work", pretending("forever"), restartPolicy="Never")}
    job = manifest("batch/v1", "Job", namespace, "work", spec=spec)
    await create(hub, policy(job, "member1"), job)
    await seen(hub, job, lambda found: found["status"]["active"])
    changed = await edit(member1, job, spec={"ttlSecondsAfterFinished": 9999})
    await edit(hub, job, metadata={"labels": {"edited": "yes"}})
    after = await seen(member1, job, lambda found: found["metadata"]["labels"]["edited"])
    assert (after["spec"], after["metadata"]["uid"]) == (changed["spec"], changed["metadata"]["uid"])


async def test_karmadas_labels_and_annotations(hub, member1, namespace):
    web = deployment(namespace, replicas=0)
    placing, web = await create(hub, policy(web, "member1")), await create(hub, web)
    binding, copy = (await bound(hub, web))["metadata"], (await seen(member1, web))["metadata"]
    for marked in (binding, copy):
        assert marked["labels"]["propagationpolicy.karmada.io/permanent-id"] == placing["metadata"]["uid"]
        assert marked["annotations"]["propagationpolicy.karmada.io/name"] == "web-deployment"
        assert marked["annotations"]["propagationpolicy.karmada.io/namespace"] == namespace
    assert copy["labels"]["karmada.io/managed"] == "true"
    assert copy["annotations"]["resourcebinding.karmada.io/name"] == binding["name"]
    assert copy["annotations"]["resourcetemplate.karmada.io/uid"] == web["metadata"]["uid"]
    binding_id = "resourcebinding.karmada.io/permanent-id"
    assert copy["labels"][binding_id] == binding["labels"][binding_id]


async def test_a_namespace_is_created_in_members_unless_it_opts_out(hub, member1, namespace):
    skipped = manifest("v1", "Namespace", "", f"{namespace}-skip", {marks.SKIP_NAMESPACE: "true"})
    wanted = manifest("v1", "Namespace", "", f"{namespace}-want")
    blocked, sent = (config_map(each["metadata"]["name"]) for each in (skipped, wanted))
    await create(hub, skipped, wanted, policy(blocked, "member1"), blocked, policy(sent, "member1"), sent)
    await seen(member1, sent)
    await bound(hub, blocked, says(skipped["metadata"]["name"]))
    assert await find(member1, skipped) is None
    await delete(hub, blocked)
