"""The chart, as far as it can be judged with no cluster."""

import json
import re
import runpy
import subprocess
from pathlib import Path

import pytest
import yaml

from federation.api.operator import OperatorPods
from federation.cli import main
from federation.sandbox import tools

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/federation"
EVERYTHING = (
    "monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.grafanaDashboard=true,dashboard.tlsSecret=a"
)


@pytest.fixture(scope="module")
async def helm():
    program = await tools.fetch(*tools.HELM) / "helm"
    return lambda *arguments: subprocess.run([program, *arguments, CHART], capture_output=True, text=True)


@pytest.fixture(scope="module")
def rendered(helm):
    done = helm("template", f"--set={EVERYTHING},dedicated.enabled=true,operator.nodeSelector.pool=system")
    assert done.returncode == 0, done.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout) if each}


def test_the_crds_are_those_of_the_models():
    wanted = runpy.run_path(str(ROOT / "charts/generate.py"))["definitions"]()
    found = {file.name: yaml.load(file.read_text(), yaml.CSafeLoader) for file in (CHART / "definitions").iterdir()}
    stale = sorted(name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name))
    assert not stale, "run `make generate`"


def test_the_chart_has_the_version_of_the_package():
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    "values", ["hub.replicas=2", f"{EVERYTHING},dedicated.enabled=true", "external.kubeconfigSecret=a"]
)
def test_lint_is_clean(helm, values):
    done = helm("lint", "--strict", f"--set={values}")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("hub.replica=3", "replica"),
        ("dedicated.url=hub.example.com", "url"),
        ("dedicated.enabled=true,external.kubeconfigSecret=a", "not both"),
        ("image.repository=example.com/federation:1", "image.tag"),
    ],
)
def test_bad_values_are_named(helm, values, named):
    done = helm("template", f"--set={values}")
    assert done.returncode == 1
    assert named in done.stderr


def test_the_commands_take_the_arguments_that_the_pods_give(rendered):
    options = {}
    for name in ("hub", "dashboard"):
        [container] = rendered["Deployment", f"federation-{name}"]["spec"]["template"]["spec"]["containers"]
        command, *arguments = container["args"]
        known = {flag for parameter in main.get_command(None, command).params for flag in parameter.opts}
        options |= (given := dict(argument.partition("=")[::2] for argument in arguments))
        assert given.keys() <= known
    pods = OperatorPods.parse(json.loads(options["--operator-pods"]) | {"image": options["--operator-image"]})
    assert pods.node_selector == {"pool": "system"}


def test_alerts_use_metrics_that_exist(rendered):
    source = "".join(file.read_text() for file in (ROOT / "federation").rglob("*.py"))
    [group] = rendered["PrometheusRule", "federation-hub"]["spec"]["groups"]
    for rule in group["rules"]:
        [metric] = re.findall(r"federation_\w+", rule["expr"])
        assert f'"{metric.removesuffix("_total")}"' in source
