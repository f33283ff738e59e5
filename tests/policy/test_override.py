import base64
import json

import pytest

from federation.api.cluster import Cluster
from federation.api.errors import Invalid
from federation.api.objects import Kind, clone
from federation.api.override import Override
from federation.interpret.registry import Interpreters
from federation.policy.override import APPLIED, APPLIED_CLUSTER_WIDE, Overrides, apply_overrides

INTERPRETERS = Interpreters()
LOCATION = {"region": "west", "apiEndpoint": "https://eu.example", "secretRef": {"namespace": "a", "name": "b"}}
MEMBER = Cluster.parse({"apiVersion": "v", "kind": "Cluster", "metadata": {"name": "eu"}, "spec": LOCATION})
DIGEST = "sha256:" + "a" * 64


def resource(kind, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "team", "name": "app"}} | fields


def pod(**container):
    return resource("Pod", spec={"containers": [{"name": "main", "image": "nginx"} | container]})


def policy(name="p", namespace="team", **spec):
    kind = "OverridePolicy" if namespace else "ClusterOverridePolicy"
    return Override.parse(
        {"apiVersion": "v", "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec}
    )


def applied(workload, *policies):
    before = clone(workload)
    result = apply_overrides(workload, policies, MEMBER, INTERPRETERS[Kind.of(workload)])
    assert workload == before
    return result


def overridden(workload, namespace="team", **overriders):
    return applied(workload, policy("p", namespace, overrideRules=[{"overriders": overriders}])).workload


def plain(operator, path, value=None):
    return [{"operator": operator, "path": path, "value": value}]


@pytest.mark.parametrize(
    ("image", "component", "operator", "value", "result"),
    [
        ("nginx", "Registry", "replace", "eu.example", "eu.example/nginx"),
        ("library/nginx:1", "Registry", "add", "eu.example", "eu.example/library/nginx:1"),
        ("localhost:5000/a/b:1", "Registry", "remove", "", "a/b:1"),
        ("r.example:5000/a", "Tag", "replace", "2", "r.example:5000/a:2"),
        ("r.example/a:1", "Repository", "replace", "b/c", "r.example/b/c:1"),
        ("a:1", "Repository", "add", "-debug", "a-debug:1"),
        ("a:1", "Tag", "add", "-arm", "a:1-arm"),
        ("a:1", "Tag", "replace", DIGEST, f"a@{DIGEST}"),
        (f"a:1@{DIGEST}", "Tag", "replace", "2", "a:2"),
        (f"a:1@{DIGEST}", "Registry", "replace", "r.example", f"r.example/a:1@{DIGEST}"),
        (f"a@{DIGEST}", "Tag", "remove", "", "a"),
    ],
)
def test_images(image, component, operator, value, result):
    change = {"component": component, "operator": operator, "value": value}
    assert overridden(pod(image=image), imageOverrider=[change]) == pod(image=result)


def test_a_predicate_names_the_image_of_any_kind():
    change = {"predicate": {"path": "/spec/a"}, "component": "Tag", "operator": "replace", "value": "2"}
    workload = resource("Thing", spec={"a": "x:1", "b": "x:1"})
    assert overridden(workload, imageOverrider=[change])["spec"] == {"a": "x:2", "b": "x:1"}


def test_command_and_args():
    result = overridden(
        pod(args=["-v", "--fast", "-v"]),
        commandOverrider=[{"containerName": "main", "operator": "add", "value": ["run"]}],
        argsOverrider=[
            {"containerName": "main", "operator": "remove", "value": ["-v"]},
            {"containerName": "other", "operator": "add", "value": ["--no"]},
        ],
    )
    assert result == pod(command=["run"], args=["--fast"])


@pytest.mark.parametrize("key", ["labels", "annotations"])
def test_labels_and_annotations(key):
    edits = [
        ("add", {"a": "1", "b": "1", "c/d": "1"}),
        ("replace", {"a": "2", "x": "2"}),
        ("remove", {"b": "", "y": ""}),
    ]
    result = overridden(pod(), **{f"{key}Overrider": [{"operator": op, "value": value} for op, value in edits]})
    assert result["metadata"] == pod()["metadata"] | {key: {"a": "2", "c/d": "1"}}


@pytest.mark.parametrize(
    ("kind", "form", "before", "after"),
    [
        ("ConfigMap", "json", '{"db": {"host": "a"}, "n": 1.0}', '{"db":{"host":"eu"},"n":1.0}'),
        (
            "ConfigMap",
            "yaml",
            "db: &d {host: a}\nspare: *d\nv: '1e3'",
            'db:\n  host: eu\nspare:\n  host: a\nv: "1e3"\n',
        ),
        ("Secret", "json", '{"db": {"host": "a"}}', '{"db":{"host":"eu"}}'),
    ],
)
def test_documents_in_fields(kind, form, before, after):
    def stored(text):
        return {"conf": base64.b64encode(text.encode()).decode() if kind == "Secret" else text}

    change = {"fieldPath": "/data/conf", form: [{"subPath": "/db/host", "operator": "replace", "value": "eu"}]}
    assert overridden(resource(kind, data=stored(before)), fieldOverrider=[change])["data"] == stored(after)


@pytest.mark.parametrize(
    ("operator", "index", "args"),
    [("remove", -1, "ab"), ("replace", -3, "xbc"), ("add", -1, "abcx"), ("add", -4, "xabc")],
)
def test_a_negative_index_counts_from_the_end(operator, index, args):
    patch = plain(operator, f"/spec/containers/-1/args/{index}", "x")
    assert overridden(pod(args=[*"abc"]), plaintext=patch) == pod(args=[*args])


@pytest.mark.parametrize(("region", "reached"), [("west", ["tier", "gold"]), ("east", ["unranked"])])
def test_a_namespaced_policy_selects_by_the_labels_that_cluster_wide_ones_left(region, reached):
    def own(name, operator):
        labels = {"matchExpressions": [{"key": "tier", "operator": operator}]}
        selector = {"apiVersion": "v1", "kind": "Pod", "labelSelector": labels}
        return policy(name, resourceSelectors=[selector], overriders={"plaintext": plain("add", "/spec/a", 1)})

    target = {"fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": [region]}]}}
    relabel = {"labelsOverrider": [{"operator": "add", "value": {"tier": "gold"}}]}
    wide, overrides = policy("tier", "", targetCluster=target, overriders=relabel), Overrides()
    for each in (wide, own("gold", "Exists"), own("unranked", "DoesNotExist")):
        overrides.set(each.metadata.namespace, each.name, each)
    assert [rule.policy.name for rule in applied(pod(), *overrides.selecting(pod())).applied] == reached


def test_an_override_can_leave_replicas_to_one_members_autoscaler():
    label = {"resourcetemplate.karmada.io/retain-replicas": "true"}
    assert overridden(pod(), labelsOverrider=[{"operator": "add", "value": label}])["metadata"]["labels"] == label


def test_plaintext_comes_last():
    result = overridden(
        pod(),
        plaintext=plain("replace", "/spec/containers/0/image", "last"),
        imageOverrider=[{"component": "Tag", "operator": "replace", "value": "2"}],
    )
    assert result == pod(image="last")


def test_policies_apply_from_the_widest_to_the_narrowest():
    kind = {"apiVersion": "v1", "kind": "Pod"}
    in_order = [
        policy("z", "", resourceSelectors=[kind | {"name": "app"}]),
        policy("x"),
        policy("y", resourceSelectors=[kind]),
        policy("b", resourceSelectors=[kind | {"labelSelector": {}}]),
        policy("a", resourceSelectors=[kind, kind | {"name": "app"}]),
    ]
    others = [policy("n", "other"), policy("m", resourceSelectors=[kind | {"name": "other"}])]
    overrides = Overrides()
    for each in reversed(in_order + others):
        overrides.set(each.metadata.namespace, each.name, each)
    assert overrides.selecting(pod()) == in_order
    overrides.set("team", "a", None)
    assert overrides.selecting(pod()) == in_order[:-1]
    assert [overrides.exists("team", name) for name in "zxan"] == [True, True, False, False]


def test_only_rules_that_target_the_member_apply_and_are_recorded():
    overriders = {"plaintext": plain("add", "/spec/hostname", "eu")}
    west = {"fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": ["west"]}]}}
    elsewhere = policy("us", overrideRules=[{"targetCluster": {"exclude": ["eu"]}, "overriders": overriders}])
    workload = pod()
    assert applied(workload, elsewhere).workload is workload
    result = applied(workload, policy("old", "", targetCluster=west, overriders=overriders), elsewhere)
    assert result.workload["spec"]["hostname"] == "eu"
    assert json.loads(result.annotations()[APPLIED_CLUSTER_WIDE]) == [{"policyName": "old", "overriders": overriders}]
    assert APPLIED not in result.annotations()


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (plain("replace", "/spec/absent", 1), r"plaintext\[0\]: cannot replace /spec/absent: there is no such field"),
        (plain("add", "/spec/a/b", 1), "would hold it is missing"),
        (plain("remove", "/spec/containers/7"), "no such field"),
        (plain("remove", "/spec/containers/-2"), "no such field"),
        (plain("add", "", {}), "the path is empty"),
        (plain("replace", "/kind", "Secret"), "cannot change kind"),
        (plain("replace", "/apiVersion", "v2"), "cannot change apiVersion"),
        (plain("replace", "/metadata/name", "other"), "cannot change metadata.name"),
        (plain("replace", "/metadata/namespace", "kube-system"), "cannot change metadata.namespace"),
        (plain("remove", "/metadata"), "cannot change metadata.name"),
        (plain("add", "/metadata/ownerReferences", [{"name": "x"}]), "cannot change metadata.ownerReferences"),
        (plain("add", "/metadata/labels/kube-federation.dev~1hub", "x"), "cannot change kube-federation.dev/hub"),
        (plain("add", "/metadata/labels", {"karmada.io/managed": "false"}), "cannot change karmada.io/managed"),
        (plain("add", "/metadata/labels/size", 3), "put numbers and booleans in quotes"),
    ],
)
def test_a_failure_names_the_policy_and_the_rule(patch, message):
    with pytest.raises(Invalid, match=rf"OverridePolicy team/p: spec.overrideRules\[0\].overriders.*{message}"):
        overridden(pod(), plaintext=patch)


@pytest.mark.parametrize(
    ("text", "step", "message"),
    [
        ("password: [hunter2", {"value": 1}, "does not hold one YAML document"),
        ("password: hunter2", {"value": 1}, "cannot replace /a"),
        ("a: hunter2", {}, "without a value"),
    ],
)
def test_a_failure_never_quotes_a_secret(text, step, message):
    change = {"fieldPath": "/stringData/c", "yaml": [{"subPath": "/a", "operator": "replace"} | step]}
    with pytest.raises(Invalid, match=message) as failure:
        overridden(resource("Secret", stringData={"c": text}), fieldOverrider=[change])
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("kind", "value"), [("Secret", "aHVudGVyMg=="), ("ConfigMap", "x" * 300_000)], ids=["secret", "long"]
)
def test_the_record_leaves_out_what_an_annotation_must_not_hold(kind, value):
    result = applied(resource(kind, data={}), policy(overriders={"plaintext": plain("add", "/data/a", value)}))
    assert result.annotations() == {APPLIED: '[{"policyName":"p"}]'}


def test_only_a_cluster_wide_policy_changes_rbac():
    binding = resource("RoleBinding", "rbac.authorization.k8s.io/v1", roleRef={"name": "view"})
    patch = plain("replace", "/roleRef/name", "cluster-admin")
    with pytest.raises(Invalid, match="cannot change RBAC objects"):
        overridden(binding, plaintext=patch)
    assert overridden(binding, "", plaintext=patch)["roleRef"] == {"name": "cluster-admin"}
