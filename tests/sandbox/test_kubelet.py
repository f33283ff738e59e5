from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.errors import FederationError
from federation.sandbox.demo.story import BLOCKS, covered_once
from federation.sandbox.kubelet.local import Container
from federation.sandbox.kubelet.pod import Pod
from federation.sandbox.kubelet.pretend_spark import executor_pods
from federation.sandbox.kubelet.spark import parse_properties
from federation.sandbox.kubelet.volumes import expand
from federation.spark.settings import Settings, properties_file

DRIVER = {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "team", "name": "etl-driver", "uid": "u"}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("local:///opt/spark/examples/pi.py", "local:///tmp/spark/examples/pi.py"),
        ("/opt/spark/conf/spark.properties", "/tmp/pods/u/volumes/conf/spark.properties"),
        ("/opt/spark/work-dir/out", "/tmp/pods/u/home/out"),
        ("-Da=/tmp:/tmp/b", "-Da=/tmp/pods/u/volumes/scratch:/tmp/pods/u/volumes/scratch/b"),
        ("/data/in", "/srv/data/2027/in"),
        ("/opt/sparkle /var/tmp s3://bucket/data", "/opt/sparkle /var/tmp s3://bucket/data"),
        ("/tmp/pods/driver/home /tmp/spark/jars", "/tmp/pods/driver/home /tmp/spark/jars"),
    ],
)
def test_paths_move_to_where_the_files_are(text, expected):
    mounts = [
        {"name": "conf", "mountPath": "/opt/spark/conf"},
        {"name": "scratch", "mountPath": "/tmp/"},
        {"name": "host", "mountPath": "/data", "subPath": "2027"},
    ]
    volumes = [{"name": "conf"}, {"name": "scratch"}, {"name": "host", "hostPath": {"path": "/srv/data"}}]
    spec = {"volumes": volumes, "containers": [{"volumeMounts": mounts}]}
    pod = Pod(DRIVER | {"spec": spec}, None, Path("/tmp/pods/u"), "127.4.0.1", None)
    assert (
        Container(pod, pod.container, {"/opt/spark": Path("/tmp/spark"), "/opt/spark/work-dir": Path()}).moved(text)
        == expected
    )


def test_references_expand_as_in_kubernetes():
    assert expand("$(A)-$$(A)-$(B)-$A", {"A": "$(A)1"}) == "$(A)1-$(A)-$(B)-$A"


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.dictionaries(st.text(min_size=1), st.text(), max_size=4))
def test_properties_read_back_as_they_were_written(values):
    assert parse_properties("#comment\n" + properties_file(values)) == values


def test_pretended_executors_follow_the_drivers_settings():
    conf = {
        "spark.kubernetes.container.image": "spark",
        "spark.kubernetes.resource.type": "python",
        "spark.executor.memory": "2g",
        "spark.dynamicAllocation.enabled": "true",
        "spark.dynamicAllocation.minExecutors": "3",
        "spark.kubernetes.executor.label.id": "e{{EXECUTOR_ID}}",
        "spark.executorEnv.PART": "1",
    }
    pods = executor_pods(DRIVER, Settings(conf, "conf"), {"spec": {"priorityClassName": "high"}})
    assert [pod["metadata"]["labels"]["id"] for pod in pods] == ["e1", "e2", "e3"]
    [container] = pods[0]["spec"]["containers"]
    assert container["resources"]["requests"] == {"cpu": "1", "memory": "2867Mi"}
    assert {"name": "PART", "value": "1"} in container["env"]
    assert pods[0]["spec"]["priorityClassName"] == "high"


def test_the_demo_notices_a_missed_or_repeated_block():
    whole = [(block, 2) for block in range(BLOCKS)]
    assert covered_once(whole) == 2 * BLOCKS
    with pytest.raises(FederationError, match=r"missed \[0\], extra \[3\]"):
        covered_once([*whole[1:], (3, 2)])
