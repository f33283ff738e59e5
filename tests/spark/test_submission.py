import json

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
