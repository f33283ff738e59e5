import json
import re
from contextlib import suppress

import pytest

from federation.api.errors import Invalid
from federation.api.objects import clone
from federation.sandbox.kubelet.spark import parse_properties
from federation.spark.apache.lifecycle import ApacheLifecycle
from federation.spark.kubeflow.lifecycle import KubeflowLifecycle
from federation.spark.lifecycle import Options
from tests.spark.builders import apache, kubeflow


def built(app):
    before = clone(app)
    lifecycle = ApacheLifecycle if "apache" in app["apiVersion"] else KubeflowLifecycle
    submission = lifecycle(Options()).submission(app)
    assert app == before
    return submission


def files(submission):
    return {name: text for _, obj in submission.companions for name, text in obj.get("data", {}).items()}


def settings(submission):
    return parse_properties(files(submission)["spark.properties"])


def conf(key, value="x"):
    return kubeflow(sparkConf={key: value}), f"spec.sparkConf[{key}]"


@pytest.mark.parametrize(
    ("app", "field"),
    [
        conf("spark.kerberos.keytab"),
        conf("spark.kubernetes.driver.podTemplateFile", "/etc/template.yaml"),
        conf("spark.kubernetes.executor.podTemplateFile", "https://example.com/template.yaml"),
        conf("spark.kubernetes.authenticate.submission.oauthTokenFile"),
        conf("spark.files", "/data/words.txt"),
        conf("spark.master", "yarn"),
        (kubeflow(mainApplicationFile="file:///main.jar"), "spec.mainApplicationFile"),
        (kubeflow(deps={"jars": ["lib.jar"]}), "spec.deps.jars"),
        (kubeflow(batchScheduler="volcano"), "spec.batchScheduler"),
        (kubeflow(mode="client"), "spec.mode"),
        (kubeflow(driver={"coreRequest": "lots"}), "spec.driver.coreRequest"),
        (kubeflow(driver={"volumeMounts": [{"name": "x", "mountPath": "/x"}]}), "spec.driver.volumeMounts[0].name"),
        (kubeflow(driver={"env": "A=1"}), "spec.driver.env"),
        (kubeflow(driverIngressOptions=[{"servicePort": 80}]), "spec.driverIngressOptions[0].ingressURLFormat"),
        (apache(deploymentMode="ClientMode"), "spec.deploymentMode"),
        (apache(jars="main.jar"), "spec.jars"),
        (apache(configMapSpecs=[{"name": "a", "data": {"k": "1"}}, {"name": "a", "data": {"k": "2"}}]), "spec"),
        (apache(driverServiceIngressList=[{}]), "spec.driverServiceIngressList[0].serviceMetadata.name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_refused_by_name(app, field):
    with pytest.raises(Invalid) as refusal:
        built(app)
    assert refusal.value.field == field


def test_unset_fields_stay_unset():
    submission = built(kubeflow())
    assert submission.pod["spec"].keys() == {"containers", "restartPolicy", "volumes"}
    assert submission.pod["spec"]["containers"][0]["resources"]["limits"] == {"memory": "1408Mi"}
    assert not {"None", "null", ""} & set(settings(submission).values())
    assert files(submission).keys() == {"spark.properties"}


def test_nothing_leaves_the_applications_namespace():
    template = {"template": {"metadata": {"namespace": "other", "name": "other"}}}
    submission = built(kubeflow(sparkConf={"spark.kubernetes.namespace": "other"}, driver=template, executor=template))
    assert "other" not in json.dumps([submission.pod, submission.companions])
    assert settings(submission)["spark.kubernetes.namespace"] == submission.pod["metadata"]["namespace"] == "team"
    assert len(submission.warnings) == 5


def test_a_setting_cannot_write_another():
    awkward = {"spark.a b=\n": " x\nspark.kubernetes.namespace=other\\"}
    assert awkward.items() <= settings(built(kubeflow(sparkConf=awkward))).items()


def test_both_roles_get_what_shapes_their_pods():
    same_in_the_pod = {
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
        "hostAliases": [{"ip": "127.0.0.1", "hostnames": ["db"]}],
        "initContainers": [{"name": "prepare", "image": "busybox"}],
        "priorityClassName": "high",
        "terminationGracePeriodSeconds": 0,
    }
    role = same_in_the_pod | {
        "podSecurityContext": {"fsGroup": 185},
        "securityContext": {"runAsUser": 185},
        "sidecars": [{"name": "proxy", "image": "proxy"}],
        "gpu": {"name": "nvidia.com/gpu", "quantity": 2},
        "env": [{"name": "A", "value": "1"}],
        "configMaps": [{"name": "words", "path": "/words"}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    volumes = [{"name": name, "emptyDir": {}} for name in ("data", "unused")]
    submission = built(kubeflow(driver=role, executor=role, volumes=volumes))
    for spec in (submission.pod["spec"], json.loads(files(submission)["podspec-configmap-key"])["spec"]):
        main, sidecar = spec["containers"]
        assert {key: spec[key] for key in same_in_the_pod} == same_in_the_pod
        assert (spec["securityContext"], main["securityContext"]) == ({"fsGroup": 185}, {"runAsUser": 185})
        assert (sidecar["name"], main["resources"]["limits"]["nvidia.com/gpu"]) == ("proxy", "2")
        assert {"name": "A", "value": "1"} in main["env"]
        assert {"/data", "/words"} <= {mount["mountPath"] for mount in main["volumeMounts"]}
        assert {"data", "unused"} & {volume["name"] for volume in spec["volumes"]} == {"data"}


@pytest.mark.parametrize("build", [kubeflow, apache])
@pytest.mark.parametrize("name", ["a" * 63, "1.dotted"])
def test_services_have_valid_names(build, name):
    app = build()
    app["metadata"]["name"] = name
    names = [obj["metadata"]["name"] for resource, obj in built(app).companions if resource.kind_name == "Service"]
    assert names
    assert all(len(each) <= 63 and each[0].isalpha() and "." not in each for each in names)


@pytest.mark.parametrize(("version", "ports"), [("4.0.1", []), ("4.1.0", [15002])])
def test_spark_connect_has_a_port_where_spark_gives_it_one(version, ports):
    submission = built(apache(runtimeVersions={"sparkVersion": version}))
    [service] = [obj for resource, obj in submission.companions if resource.kind_name == "Service"]
    assert [each["port"] for each in service["spec"]["ports"][3:]] == ports
    assert [each["containerPort"] for each in submission.pod["spec"]["containers"][0]["ports"][3:]] == ports


def test_a_port_that_the_application_declares_is_not_declared_twice():
    app = kubeflow(sparkVersion="4.1.0", driver={"ports": [{"name": "spark-connect", "containerPort": 15002}]})
    assert [each["name"] for each in built(app).pod["spec"]["containers"][0]["ports"]].count("spark-connect") == 1


def test_the_service_may_publish_a_driver_that_is_not_ready():
    app = apache({"spark.kubernetes.driver.service.publishNotReadyAddresses": "true"})
    assert built(app).companions[0].obj["spec"]["publishNotReadyAddresses"] is True


def test_an_executors_variable_follows_those_of_spark_that_it_refers_to():
    app = kubeflow(executor={"env": [{"name": "LOG", "value": "/logs/$(SPARK_EXECUTOR_ID)"}]})
    assert settings(built(app))["spark.executorEnv.LOG"] == "/logs/$(SPARK_EXECUTOR_ID)"


def test_apaches_prefix_chooses_the_cluster_manager():
    assert settings(built(apache({"spark.master.url.prefix": "own://"})))["spark.master"].startswith("own://https://")


ELSEWHERE = {
    "serviceMetadata": {"name": "ui", "namespace": "other"},
    "serviceSpec": {"ports": [{"port": 80}]},
    "ingressMetadata": {"name": "ui"},
}


@pytest.mark.parametrize(
    ("app", "field"),
    [
        (kubeflow(sparkVersion="2.4.5", executor={"tolerations": [{"key": "spot"}]}), "spec.executor"),
        (apache(driverServiceIngressList=[ELSEWHERE]), "spec.driverServiceIngressList[0].serviceMetadata.namespace"),
    ],
)
def test_what_has_no_effect_is_named(app, field):
    [warning] = built(app).warnings
    assert f"{field} ha" in warning


@pytest.mark.parametrize(
    ("bean", "attribute", "name", "labels"),
    [
        ("driver.BlockManager.memory.maxMem_MB", "Value", "driver_blockmanager_memory_maxmem_mb", {}),
        ("driver.CodeGenerator.compilationTime", "Count", "driver_codegenerator_compilationtime_count", {}),
        ("driver.job.StreamingMetrics.streaming.receivers", "Value", "streaming_driver_receivers", {}),
        (
            "driver.spark.streaming.orders.latency",
            "Value",
            "structured_streaming_driver_latency",
            {"query_name": "orders"},
        ),
        ("7.executor.threadpool.activeTasks", "Value", "executor_threadpool_activetasks", {"executor_id": "7"}),
        ("7.executor.bytesRead", "Count", "executor_bytesread_count", {"executor_id": "7"}),
        ("7.jvm.heap.used", "Value", "executor_jvm_heap_used", {"executor_id": "7"}),
    ],
)
@pytest.mark.parametrize("properties", ["", ", type=gauges"])
def test_metrics_have_the_kubeflow_operators_names(bean, attribute, name, labels, properties):
    app = kubeflow(monitoring={"exposeDriverMetrics": True, "prometheus": {"jmxExporterJar": "/j.jar"}})
    line = f"metrics<name=team.app.{bean}{properties}><>{attribute}: 1"
    rules = json.loads(files(built(app))["prometheus.yaml"])["rules"]
    rule, match = next((rule, match) for rule in rules if (match := re.search(rule["pattern"], line)))

    def filled(text):
        return match.expand(text.replace("$", "\\"))

    assert filled(rule["name"]).lower().replace(".", "_") == f"spark_{name}"
    found = {label: filled(text) for label, text in rule["labels"].items()}
    assert found == {"app_namespace": "team", "app_id": "app", **labels}


def spoilt(value):
    """Copies of a value, each with one part left out or of another type."""
    yield from (None, 5, "x", [5], {"a": 5})
    if isinstance(value, dict):
        for key, each in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: wrong} for wrong in spoilt(each))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from ([*value[:index], wrong, *value[index + 1 :]] for wrong in spoilt(each))


def test_no_template_is_too_malformed_for_a_message():
    container = {
        "name": "main",
        "env": [{"name": "A", "value": "1"}],
        "ports": [{"name": "a", "containerPort": 1}],
        "resources": {"limits": {"cpu": "2"}},
        "securityContext": {"capabilities": {"add": ["NET_RAW"]}},
        "volumeMounts": [{"name": "spark-local-dir-1", "mountPath": "/a"}],
    }
    spec = {"containers": [container], "initContainers": [{"name": "i"}], "volumes": [{"name": "spark-local-dir-1"}]}
    accepted = 0
    for template in spoilt({"metadata": {"labels": {"a": "b"}}, "spec": spec | {"nodeSelector": {"a": "b"}}}):
        own, theirs = {"template": template, "memoryLimit": "3g"}, {"podTemplateSpec": template}
        for app in (kubeflow(driver=own, executor=own), apache(driverSpec=theirs, executorSpec=theirs)):
            with suppress(Invalid):
                accepted += bool(built(app))
    assert accepted
