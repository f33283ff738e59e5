from pathlib import Path

import pytest
from click.testing import CliRunner

from federation.cli import main
from tests.authoring.builders import DIVIDED, cluster, deployment, job, manifest, policy

EXAMPLES = Path(__file__).parents[2] / "policies"
WEB = deployment(labels={"app": "shop"})
FAULTY = """\
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: Web
  lables: {}
spec:
  resourceSelector:
    - {apiVersion: apps/v1, kind: Deployment}
  priority: "3"
  association: true
  placement:
    clusterNames: [east]
    replicaScheduling:
      replicaSchedulingType: divided
    spreadConstraints:
      - {minGroups: 3, maxGroups: 2}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: app}
spec:
  type: Pyhton
  mainApplicationFile: local:///app.py
  sparkVersion: 4.0
  driver: {cores: 0}
  executor: {instnaces: 2}
"""


def test_every_fault_is_reported_at_once(findings):
    assert [each.partition(": use")[0] for each in findings(FAULTY)] == [
        "4 error metadata.name",
        "5 error metadata.lables: unknown field; did you mean labels?",
        "6 error spec: association is not supported; use propagateDeps",
        "7 error spec.resourceSelector: unknown field; did you mean resourceSelectors?",
        "9 error spec.priority: expected a whole number, without quotes",
        "12 error spec.placement.clusterNames: unknown field; it belongs under spec.placement.clusterAffinity",
        "14 error spec.placement.replicaScheduling.replicaSchedulingType: "
        "'divided' is not one of Duplicated, Divided; did you mean Divided?",
        "16 error spec.placement.spreadConstraints[0]: maxGroups cannot be lower than minGroups",
        "21 error spec.sparkConf[spark.kubernetes.container.image]: the driver has no image; name one",
        "22 error spec.type: 'Pyhton' is not one of Java, Python, Scala, R; did you mean Python?",
        "24 error spec.sparkVersion: must be text",
        "25 error spec.driver.cores: it must be at least 1",
        "26 error spec.executor.instnaces: unknown field; did you mean instances?",
    ]


def test_errors_go_to_standard_error_and_a_broken_file_hides_no_other(run, tmp_path):
    (tmp_path / "broken.yaml").write_text("a: [\n")
    result = run("validate", FAULTY, options=["-f", "broken.yaml", "-f", "absent.yaml"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "in.yaml:9: error: PropagationPolicy Web: spec.priority: " in result.stderr
    assert "broken.yaml:2: error: " in result.stderr
    assert "absent.yaml: error: No such file" in result.stderr
    assert result.stderr.endswith("15 errors, 0 warnings\n")


def test_the_examples_are_clean():
    result = CliRunner().invoke(main, ["validate", "--strict", "-f", str(EXAMPLES)])
    assert (result.exit_code, result.stderr) == (0, "")


SCRIPT = {"target": {"apiVersion": "v1", "kind": "Pod"}, "customizations": {"retention": {"luaScript": "function ("}}}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (policy(WEB, kind="PropogationPolicy"), "did you mean PropagationPolicy?"),
        (policy(WEB) | {"apiVersion": "policy.karmada.io/v1"}, "did you mean policy.karmada.io/v1alpha1?"),
        (policy(WEB, by={"namespace": "other"}), "[0].namespace: a namespaced policy selects only in its own"),
        (deployment(replicas=-1), "spec.replicas: -1 is not a count"),
        (deployment(containers=3), "does not have the form of a Deployment"),
        (deployment(nodeSelector="ssd"), "its pods' nodeSelector: "),
        (WEB | {"metadata": {}}, "metadata.name: it is required"),
        (manifest("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "a", spec=SCRIPT), ".luaScript: "),
    ],
)
def test_errors(findings, document, message):
    [found] = findings(document)
    assert " error " in found
    assert message in found


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([policy(WEB, by={"name": "wbe"}), WEB], "selects nothing in these files"),
        ([policy(WEB, by={"name": "webb"}), WEB], "did you mean web?"),
        ([policy(WEB, by={"labelSelector": {"matchLabels": {"app": "shopp"}}}), WEB], "did you mean app=shop?"),
        ([policy(WEB), WEB | {"metadata": {"name": "web", "namespace": "b"}}], "b/web is not in the namespace default"),
        ([policy(WEB | {"kind": "Deploymnet"})], "did you mean Deployment?"),
        ([policy(WEB | {"apiVersion": "v1"})], "did you mean the group apps?"),
        ([policy(WEB), policy(WEB, name="high", by={}, priority=2), WEB], "default/high comes first"),
        ([policy(WEB), policy(WEB, name="high", by={}, priority=2)], "lower priority, 0 against 2"),
        ([policy(WEB), policy(WEB, kind="ClusterPropagationPolicy", priority=2), WEB], "is cluster-wide"),
        ([policy(job()), job()], "Job default/etl would run in full in several members"),
        ([policy(job(), "east", "west")], "a Job would run in full"),
        ([WEB, WEB], "it replaces the one at in.yaml:1"),
    ],
)
def test_warnings(findings, documents, message):
    [found] = findings(*documents)
    assert " warning " in found
    assert message in found


@pytest.mark.parametrize(
    "documents",
    [
        [policy(WEB)],
        [policy(WEB), policy(WEB, name="rest", by={})],
        [policy(job(), "east"), job()],
        [policy(job(), placement=DIVIDED), job()],
        [policy(job(), placement={"spreadConstraints": [{"maxGroups": 1}]}), job()],
        [policy(WEB, placement={"clusterAffinity": None}), WEB],
    ],
)
def test_sound_files_get_no_warning(findings, documents):
    assert findings(*documents) == []


def test_members_are_checked_when_they_are_known(findings):
    [found] = findings(policy(job(), "east", "wset"), hub=[cluster("east"), cluster("west")])
    assert found.endswith("clusterNames[1]: no member is named wset; did you mean west?")


def test_warnings_fail_only_on_request(run):
    assert [run("validate", WEB, WEB, options=options).exit_code for options in ([], ["--strict"])] == [0, 1]


def test_a_file_cannot_drive_the_terminal(run):
    assert "spec.\\x1b[2J: unknown field" in run("validate", policy(WEB, **{"\x1b[2J": 1})).stderr


def test_a_flood_of_faults_is_cut_short(findings):
    found = findings(WEB | {"metadata": {"name": "web", "labels": {f"k{n}": n for n in range(300)}}})
    assert (len(found), found[0]) == (201, "None error : the rest was not checked, after 200 faults")


def test_one_fault_of_an_application_hides_no_other(findings):
    program = {"type": "Python", "mainApplicationFile": "local:///app.py", "sparkVersion": "4.0.0", "image": "spark"}
    pods = {"driver": {"memory": "512Mi", "core": 1}, "executor": {"memory": "1Gi"}}
    application = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "metadata": {"name": "a"}}
    fields = [each.split()[2] for each in findings(application | {"spec": program | pods})]
    assert sorted(fields) == ["spec.driver.core:", "spec.driver.memory:", "spec.executor.memory:"]


def test_of_many_policies_that_select_nothing_all_are_named_and_the_first_get_a_hint(findings):
    found = findings(*(policy(WEB, name=f"p{number}", by={"name": "webb"}) for number in range(60)), WEB)
    assert ["did you mean web?" in each for each in found if "selects nothing" in each] == [True] * 50 + [False] * 10
