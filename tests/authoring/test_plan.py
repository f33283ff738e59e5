import subprocess
import sys

from tests.authoring.builders import DIVIDED, cluster, deployment, job, manifest, override, policy, selector

FLEET = [cluster("east"), cluster("west")]
WEB = deployment()
MIRROR = {"imageOverrider": [{"component": "Registry", "operator": "replace", "value": "mirror.example"}]}


def shares(workload):
    return {each["name"]: each["share"] for each in workload["members"]}


def test_a_plan_says_who_won_where_it_goes_and_what_differs(run):
    documents = policy(WEB, "east", "west", placement=DIVIDED), policy(WEB, name="rest", by={})
    result = run("plan", *documents, override(WEB, "west", **MIRROR), WEB, hub=[*FLEET, cluster("south")])
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[:6] == [
        "Deployment default/web: It goes to east, west.",
        "Policy PropagationPolicy default/policy selects it by name, with priority 0, and ranks first of 2",
        "Not chosen PropagationPolicy default/rest selects by kind, and name is more specific",
        "Component 2 x pod (cpu 1)",
        "east 1 replica",
        "west 1 replica, with OverridePolicy default/change",
    ]
    assert {"+ - image: mirror.example/nginx:1", "south passed over: does not match clusterAffinity"} < set(lines)


def test_workloads_take_room_from_those_after_them(plan):
    first, second = job("first", 3, nodeSelector={"disk": "ssd"}), job("second", 3)
    hub = [cluster("east", cpu=8, used=4), cluster("west", cpu=2)]
    found = plan(policy(first, "east", by={}), first, second, hub=hub)
    assert shares(found["first"]) == {"east": "3 replicas"}
    assert found["second"]["waiting"].startswith("Queued: east: ")


def test_a_member_that_is_down_or_lacks_the_kind_is_passed_over(plan):
    down = {
        "type": "Ready",
        "status": "False",
        "reason": "",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    hub = [cluster("down", conditions=[down]), cluster("old", apiEnablements=[{"groupVersion": "v1"}]), cluster("up")]
    passed_over = plan(policy(WEB), WEB, hub=hub)["web"]["passedOver"]
    assert passed_over == {"down": "is not Ready", "old": "does not serve apps/v1 Deployment"}


def test_an_edited_policy_shows_what_moves(plan):
    other = deployment("other")
    hub = [*FLEET, policy(WEB, "east"), WEB, policy(other, "east", name="other"), other]
    [moved] = plan(policy(WEB, "west"), hub=hub).values()
    assert (moved["change"], moved["leaves"], shares(moved)) == ("move", ["east"], {"west": "2 replicas"})
    assert plan(policy(WEB, "east"), WEB, hub=hub)["web"]["change"] == "unchanged"
    assert plan(policy(WEB, "west", activationPreference="Lazy"), hub=hub)["web"]["change"] == "unchanged"


def test_a_claim_is_kept_unless_it_is_preempted(plan):
    hub = [*FLEET, policy(WEB, "east"), WEB]
    kept = plan(policy(WEB, "west", name="high", priority=9), hub=hub)["web"]
    assert (kept["change"], kept["policy"]["name"]) == ("unchanged", "policy")
    assert "only with preemption: Always" in kept["policy"]["others"][0]["why"]
    taken = plan(policy(WEB, "west", name="high", priority=9, preemption="Always"), hub=hub)["web"]
    assert (taken["change"], taken["policy"]["name"]) == ("move", "high")


def test_edits_are_told_apart(plan):
    hub = [*FLEET, policy(WEB, "east"), WEB, policy(job(), "east", name="batch"), job()]
    labels = {"labelsOverrider": [{"operator": "add", "value": {"a": "b"}}]}
    edits = [
        (override(WEB, "east", **MIRROR), "restart"),
        (override(WEB, "east", **labels), "update"),
        (override(WEB, "west", **MIRROR), "unchanged"),
        (deployment(replicas=5), "update"),
        (deployment(image="nginx:2"), "restart"),
        (job(image="nginx:2"), "restart"),
        (job(), "unchanged"),
    ]
    assert [each["change"] for edit, _ in edits for each in plan(edit, hub=hub).values()] == [w for _, w in edits]


def test_an_override_that_fails_is_named(plan):
    broken = override(WEB, "west", plaintext=[{"path": "/spec/absent/x", "operator": "replace", "value": 1}])
    east, west = plan(policy(WEB), broken, WEB, hub=FLEET)["web"]["members"]
    assert east["error"] == ""
    assert west["error"].startswith("OverridePolicy default/change: spec.overrideRules[0].overriders.plaintext[0]")


def test_a_secret_follows_its_user_and_is_never_shown(run, plan):
    secret = manifest("v1", "Secret", "key", stringData={"password": "hunter2"})
    user = deployment(volumes=[{"name": "key", "secret": {"secretName": "key"}}])
    swap = override(
        secret, "west", plaintext=[{"path": "/stringData/password", "operator": "replace", "value": "hunter3"}]
    )
    documents = policy(user, "west", propagateDeps=True), swap, secret, user
    [member] = plan(*documents, hub=FLEET)["key"]["members"]
    assert (member["name"], member["overrides"]) == ("west", ["OverridePolicy default/change"])
    old = [*FLEET, policy(secret, name="keys"), secret | {"stringData": {"password": "hunter1"}}]
    for options in ([], ["-o", "json"]):
        assert "hunter" not in run("plan", *documents, hub=old, options=options).output


def test_the_order_of_a_file_is_noted_where_it_matters(run):
    hub = [*FLEET, policy(WEB, name="rest", by={})]
    note = "apply PropagationPolicy default/policy before Deployment default/web"
    assert note in run("plan", WEB, policy(WEB), hub=hub).stdout
    assert note not in run("plan", policy(WEB), WEB, hub=hub).stdout


def test_a_faulty_draft_gets_no_plan(run):
    result = run("plan", policy(WEB), deployment(replicas="two"), hub=FLEET)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "spec.replicas" in result.stderr


def test_offline_commands_import_no_client():
    modules = "federation.cli.authoring, federation.cli.interpret, federation.authoring.plan"
    code = f"import sys, {modules}; print(*sys.modules.keys() & {{'aiohttp', 'kubernetes_asyncio', 'rich'}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_a_dependency_follows_a_user_that_the_hub_already_has(plan):
    settings = manifest("v1", "ConfigMap", "settings", data={"a": "1"})
    user = deployment(volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    hub = [*FLEET, policy(user, "west", propagateDeps=True), user]
    assert shares(plan(settings, hub=hub)["settings"]) == {"west": "a copy"}
    edited = plan(settings | {"data": {"a": "2"}}, hub=[*hub, settings])["settings"]
    assert edited["change"] == "update"
    assert '+  a: "2"' in edited["members"][0]["edit"]


def test_a_misshapen_workload_among_the_hubs_is_named(run):
    result = run("plan", policy(WEB), hub=[*FLEET, deployment(nodeSelector="ssd")])
    assert "Deployment default/web does not have the form of a Deployment" in result.stderr


def test_a_drafted_script_changes_how_the_hub_s_workloads_are_read(plan):
    web = deployment(replicas=2)
    script = {"replicaResource": {"luaScript": "function GetReplicas(obj) return 7, {} end"}}
    spec = {"target": selector(web), "customizations": script}
    customization = manifest("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "seven", spec=spec)
    [member] = plan(customization, hub=[cluster("a"), policy(web), web])["web"]["members"]
    assert (member["before"], member["share"]) == ("2 replicas", "7 replicas")
