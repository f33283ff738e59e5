import json

from federation.authoring.applying import as_applied
from tests.authoring.builders import job, manifest


def test_the_api_servers_defaults_and_spellings_are_no_edit():
    written, live = job(nodeSelector={}, volumes=[]), job(dnsPolicy="ClusterFirst")
    written["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
    live["spec"]["template"]["spec"]["containers"][0] |= {
        "ports": [{"containerPort": 80, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": "1"}},
    }
    assert as_applied(live, written, whole=False) == live


def test_only_what_was_applied_before_is_removed():
    last = manifest("example.com/v1", "Thing", "a", {"mine": "1"}, spec={"kept": 1, "dropped": 1})
    live = manifest("example.com/v1", "Thing", "a", {"mine": "1", "theirs": "1"}, spec=last["spec"] | {"theirs": 1})
    live["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(last)}
    merged = as_applied(live, last | {"metadata": {"name": "a"}, "spec": {"kept": 2}}, whole=False)
    assert (merged["spec"], merged["metadata"]["labels"]) == ({"kept": 2, "theirs": 1}, {"theirs": "1"})
