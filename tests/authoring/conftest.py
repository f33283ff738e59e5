import json

import pytest
from click.testing import CliRunner

from federation.api.dialect import dump_yaml
from federation.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command on `in.yaml`, which holds these texts or objects. `hub` becomes the file for --clusters."""
    monkeypatch.chdir(tmp_path)

    def write(name, documents):
        (tmp_path / name).write_text(
            "---\n".join(each if isinstance(each, str) else dump_yaml(each) for each in documents)
        )
        return name

    def run(command, *documents, hub=(), options=()):
        clusters = ["--clusters", write("hub.yaml", hub)] if hub else []
        arguments = [command, "-f", write("in.yaml", documents), *clusters, *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


@pytest.fixture
def findings(run):
    def findings(*documents, hub=()):
        found = json.loads(run("validate", *documents, hub=hub, options=["-o", "json"]).stdout)["findings"]
        return [f"{each['line']} {each['severity']} {each['field']}: {each['message']}" for each in found]

    return findings


@pytest.fixture
def plan(run):
    """The plan's workloads by name."""

    def plan(*documents, hub):
        result = run("plan", *documents, hub=hub, options=["-o", "json"])
        assert result.exit_code == 0, result.output
        return {each["name"]: each for each in json.loads(result.stdout)["workloads"]}

    return plan
