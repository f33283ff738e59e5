"""`federation plan` predicts what the hub then does."""

import json
from pathlib import Path

from e2e.support import create, eventually, federation, find, policy, reaches, spark_application
from e2e.workloads import SHARED_EQUALLY, bound, deployment, edit, gone, manifest, override, seen, template
from federation.api.dialect import dump_yaml
from federation.api.manifests import read_manifests
from federation.api.resources import (
    BINDING,
    CLUSTER,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    DEPLOYMENT,
    POLICY,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
)
from federation.authoring.draft import Draft
from federation.authoring.live import discover, plan_on_hub
from federation.authoring.preview import preview
from federation.kube.access import Access, Fixed, tls_context
from federation.kube.client import Client

EXAMPLES = Path(__file__).parents[1] / "policies"


async def plan(fleet, *objects, **options):
    done = await federation("plan", "-f", "-", "-o", "json", plane=fleet.hub, stdin=list(objects), **options)
    return json.loads(done.stdout)


def by_name(result):
    return {each["name"]: each for each in result["workloads"]}


async def comes_true(hub, workload, predicted):
    """Wait until the binding has the predicted shares, or waits for the predicted reason."""
    __tracebackhide__ = True

    def agrees(binding):
        [scheduled] = [each for each in binding["status"]["conditions"] if each["type"] == "Scheduled"]
        waiting = "" if scheduled["status"] == "True" else f"{scheduled['reason']}: {scheduled['message']}"
        return (shares(binding["spec"].get("clusters", ())), waiting) == (
            shares(predicted["members"]),
            predicted["waiting"],
        )

    def shares(members):
        return {each["name"]: (each.get("replicas"), each.get("components", [])) for each in members}

    await bound(hub, workload, agrees)


async def test_new_workloads_go_where_the_plan_says(fleet, hub, member1, member2, namespace):
    examples = [str(EXAMPLES / f"{name}.yaml") for name in ("static-weights", "fallback", "spark-split")]
    objects = [
        each.obj | {"metadata": each.obj["metadata"] | {"namespace": namespace}} for each in read_manifests(examples)
    ]
    objects[-1]["spec"] = spark_application(namespace, executors=3)["spec"]
    # No node has 100 CPUs, though each member has. And only the API server's defaults give the override its field.
    huge, web = spark_application(namespace, "huge", executor={"cores": 100}), deployment(namespace)
    pull = {"path": "/spec/template/spec/containers/0/imagePullPolicy", "operator": "replace", "value": "Never"}
    objects += (
        policy(huge, placement=SHARED_EQUALLY),
        huge,
        override(web, "member2", plaintext=[pull]),
        policy(web),
        web,
    )

    result = await plan(fleet, *objects)
    assert (result["source"], result["findings"], result["notes"]) == ("members", [], [])
    assert [await hub.list(each, namespace) for each in (POLICY, DEPLOYMENT, BINDING)] == [[], [], []]
    predicted = by_name(result)
    assert [each["share"] for each in predicted["spark-split"]["members"]] == [
        "1 driver, 2 executors",
        "1 driver, 1 executor",
    ]
    assert predicted["huge"]["waiting"].startswith("NoClusterFit")

    await create(hub, *objects)
    for each in objects:
        if not each["kind"].endswith("Policy"):
            await comes_true(hub, each, predicted[each["metadata"]["name"]])
    for member, entry in zip((member1, member2), predicted["web"]["members"], strict=True):
        [container] = (await seen(member, web))["spec"]["template"]["spec"]["containers"]
        assert ("+        imagePullPolicy: Never" in entry["diff"]) == (container["imagePullPolicy"] == "Never")


async def test_an_edit_moves_and_restarts_what_the_plan_says(fleet, hub, member1, member2, namespace):
    running, done = spark_application(namespace, "running", run_seconds="forever"), spark_application(namespace, "done")
    web, rerun = deployment(namespace, replicas=2), spark_application(namespace, "rerun", run_seconds="forever")
    pods = template("job", restartPolicy="Never")
    job = manifest("batch/v1", "Job", namespace, "job", spec={"suspend": True, "template": pods})
    everything = running, done, web, rerun, job
    await create(hub, *(policy(each, "member1") for each in everything), *everything)
    for application, state in ((running, "RUNNING"), (done, "COMPLETED"), (rerun, "RUNNING")):
        await reaches(hub, application, state)
        await bound(hub, application, lambda binding: binding["status"]["aggregatedStatus"][0]["phase"])
    await bound(hub, done, lambda binding: binding["status"]["run"]["finishedAt"])
    first = await find(member1, rerun)

    rerun["spec"]["arguments"] = ["again"]
    edits = [*(policy(each, "member2") for each in (running, done, web)), rerun, job]
    thorough, pasted = await plan(fleet, *edits), await preview("---\n".join(map(dump_yaml, edits)), hub)
    for one, other in zip(pasted["workloads"], thorough["workloads"], strict=True):
        assert [key for key in one if one[key] != other[key]] == [], one["name"]
    assert pasted["source"] == "status"
    assert "published status alone" in pasted["notes"][0]
    predicted = by_name(thorough)
    changes = {name: each["change"] for name, each in predicted.items()}
    assert changes == {"running": "move", "done": "unchanged", "web": "move", "rerun": "restart", "job": "unchanged"}

    for each in edits:
        await edit(hub, each, spec=each["spec"])
    for each in (running, web):
        await seen(member2, each)
        await gone(member1, each)
    await seen(member1, rerun, lambda copy: copy["metadata"]["uid"] != first["metadata"]["uid"])
    for each in everything:
        await comes_true(hub, each, predicted[each["metadata"]["name"]])
    assert await find(member2, done) is None


async def test_the_hub_checks_what_cannot_be_checked_offline(fleet, namespace):
    web = deployment(namespace)
    web["spec"]["replica"] = 3
    [finding] = (await plan(fleet, policy(web), web, check=False))["findings"]
    assert (finding["field"], finding["message"]) == ("spec.replica", "unknown field")


async def test_a_preview_runs_no_pasted_script(fleet, hub):
    spec = {"target": {"apiVersion": "v1", "kind": "Pod"}, "customizations": {"retention": {"luaScript": "error()"}}}
    script = manifest("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "", "pasted", spec=spec)
    [finding] = (await preview(dump_yaml(script), hub))["findings"]
    assert finding["message"].startswith("a preview runs no pasted scripts")


async def test_an_author_with_few_rights_gets_a_plan_that_says_so(fleet, hub, namespace):
    web, secret = deployment(namespace), manifest("v1", "Secret", namespace, "key")
    await create(hub, secret, manifest("v1", "ServiceAccount", namespace, "author"))
    account = {"kind": "ServiceAccount", "namespace": namespace, "name": "author"}
    grants = (ROLE, ROLE_BINDING, namespace, "*"), (CLUSTER_ROLE, CLUSTER_ROLE_BINDING, "", "clusters")
    for role, binding, scope, resource in grants:
        rules = [{"apiGroups": ["*"], "resources": [resource], "verbs": ["list"]}]
        reference = {"apiGroup": role.kind.group, "kind": role.kind_name, "name": namespace}
        await create(hub, manifest(role.api_version, role.kind_name, scope, namespace, rules=rules))
        await create(
            hub, manifest(role.api_version, binding.kind_name, scope, namespace, roleRef=reference, subjects=[account])
        )
    token = await hub.request("POST", SERVICE_ACCOUNT.path(namespace, "author", "token"), {"spec": {}})
    admin = await hub.credentials.access()
    access = Access(admin.server, tls_context(admin.authority), f"Bearer {token['status']['token']}")

    async with Client(Fixed(access)) as author:
        await eventually(lambda: author.list(CLUSTER))
        draft = Draft(namespace)
        draft.paste("---\n".join(map(dump_yaml, (policy(web, "member2"), policy(secret, "member1"), web))))
        result = await plan_on_hub(draft, author, await discover(author), thorough=True)
    members = {name: [member["name"] for member in each["members"]] for name, each in by_name(result).items()}
    assert (result["source"], members) == ("status", {"web": ["member2"], "key": ["member1"]})
    assert any("may not list clusterpropagationpolicies" in note for note in result["notes"])
    for role, binding, scope, _ in grants:
        await hub.request("DELETE", binding.path(scope, namespace))
        await hub.request("DELETE", role.path(scope, namespace))
