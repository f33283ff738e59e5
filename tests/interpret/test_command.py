"""`federation interpret`, on the example that docs/interpreters.md gives."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from federation.api.dialect import load_documents
from federation.cli import main

GUIDE = (Path(__file__).parents[2] / "docs" / "interpreters.md").read_text()
FILES = dict(re.findall(r"```yaml\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL))
DEPLOYMENT = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 2}}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (FILES | {"deployment.yaml": DEPLOYMENT}).items():
        Path(name).write_text(text)


def interpret(arguments, stdin=None):
    return CliRunner().invoke(main, ["interpret", *arguments.split()], input=stdin, catch_exceptions=False)


def result_of(arguments, stdin=None):
    done = interpret(f"{arguments} -o json", stdin)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("flag", ["--observed-file", "--desired-file"])
def test_a_script_takes_the_object_under_either_flag(flag):
    found = result_of(f"-f render-farm.yaml --operation interpretReplica {flag} farm.yaml")
    assert found == {"replica": 6, "requires": {"resourceRequest": {"cpu": "2"}}}


def test_a_policy_beside_the_workload_is_skipped():
    both = f"{{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy}}\n---\n{DEPLOYMENT}"
    assert result_of("--operation interpretReplica --observed-file -", both)["replica"] == 2


def test_statuses_are_aggregated():
    items = "{clusterName: a, status: {ready: 2}}\n---\n[{clusterName: b, status: {ready: 3}}]"
    found = result_of("-f render-farm.yaml --operation AggregateStatus --desired-file farm.yaml --status-file -", items)
    assert found["aggregatedStatus"]["status"] == {"ready": 5}


@pytest.mark.parametrize(
    ("operation", "result"),
    [
        ("interpretReplica", {"replica": 2, "requires": None}),
        ("interpretComponent", {"components": []}),
        ("interpretHealth", {"healthy": False}),
        ("interpretStatus", {"status": None}),
        ("interpretDependency", {"dependencies": []}),
        ("retain --desired-file deployment.yaml", {"retained": load_documents(DEPLOYMENT)[0].value}),
        ("reviseReplica --desired-replica 0", {"revised": load_documents(DEPLOYMENT.replace("2", "0"))[0].value}),
    ],
)
def test_without_a_script_the_plug_in_answers(operation, result):
    arguments = f"--observed-file deployment.yaml --operation {operation}"
    assert result_of(arguments) == result
    assert load_documents(interpret(arguments).stdout)[0].value == result


def test_check_reports_each_script():
    assert re.search(
        r"interpretHealth: +PASS\n +interpretDependency: +UNSET", interpret("-f render-farm.yaml --check").stdout
    )
    done = interpret("-f - --check", FILES["render-farm.yaml"].replace("function InterpretHealth", "funtion X"))
    assert done.exit_code == 1
    assert "healthInterpretation, line 1" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("--observed-file farm.yaml", None, "either --operation or --check"),
        ("--operation retain --observed-file farm.yaml", None, "needs both"),
        ("--operation reviseReplica --observed-file farm.yaml", None, "needs --desired-replica"),
        ("--operation interpretHealth --observed-file absent.yaml", None, "absent.yaml: No such file"),
        ("--operation interpretHealth --observed-file -", "", "expected one object, but found 0"),
        ("--operation interpretHealth -f farm.yaml --observed-file farm.yaml", None, "give a workload as"),
        ("--operation interpretHealth -f render-farm.yaml --observed-file deployment.yaml", None, "targets apps/v1"),
        ("--operation interpretReplica --observed-file -", DEPLOYMENT.replace("2", "two"), ":1: spec.replicas: 'two'"),
        ("--operation interpretReplica --observed-file -", "{apiVersion: batch/v1, kind: Job}", "'spec' is missing"),
    ],
)
def test_a_mistake_is_explained(arguments, stdin, message):
    done = interpret(arguments, stdin)
    assert done.exit_code
    assert message in done.stderr
    assert not done.stdout


def test_another_package_adds_a_kind(tmp_path, monkeypatch):
    Path("render_farm.py").write_text(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1])
    entry_point = re.search(r"```toml\n.*\n(.*)", GUIDE)[1].replace('"', "")
    (package := Path("render_farm-1.dist-info")).mkdir()
    (package / "METADATA").write_text("Name: render-farm\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[federation.interpreters]\n{entry_point}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert result_of("--operation interpretReplica --observed-file farm.yaml")["replica"] == 6


def test_an_object_keeps_the_order_of_its_fields():
    revised = result_of("--operation reviseReplica --desired-replica 1 --observed-file deployment.yaml")["revised"]
    assert list(revised) == ["apiVersion", "kind", "metadata", "spec"]
