"""Our driver Pod, Service, settings and executor template equal those of real spark-submit, names and ids aside."""

import asyncio
import json
import re
from pathlib import Path

import pyspark
import pytest
import yaml
from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway

from e2e.support import create, reaches
from federation.api.objects import dig
from federation.api.resources import CONFIG_MAP, KUBEFLOW_APPLICATION, POD, SERVICE
from federation.sandbox import tools
from federation.sandbox.kubelet.spark import parse_properties
from federation.spark.driver import CLAIM

K = "spark.kubernetes."
JAR = "local:///opt/app/main.jar"
AWKWARD = 'two\nlines, a back\\slash, "quotes", =:#! and naïve 数据 🎉'
TEMPLATE = {
    "metadata": {"labels": {"from": "template"}, "annotations": {"note": "kept"}},
    "spec": {
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "securityContext": {"runAsUser": 185},
        "volumes": [{"name": "spark-local-dir-fast", "emptyDir": {"sizeLimit": "1Gi"}}],
        "initContainers": [{"name": "prepare", "image": "busybox"}],
        "containers": [
            {
                "name": "main",
                "env": [{"name": "FROM_TEMPLATE", "value": "1"}],
                "resources": {"requests": {"ephemeral-storage": "1Gi", "memory": "1Mi"}},
                "volumeMounts": [{"name": "spark-local-dir-fast", "mountPath": "/fast"}],
            },
            {"name": "sidecar", "image": "proxy", "resources": {"requests": {"cpu": "100m"}}},
        ],
    },
}


def volume(kind, name, **settings):
    return {f"{K}driver.volumes.{kind}.{name}.{key.replace('_', '.')}": value for key, value in settings.items()}


# For each application: fields of its manifest, and the settings that a person would give spark-submit for them.
CASES = {
    "plain": ({}, {}),
    "sized": (
        {
            "driver": {"cores": 3, "coreRequest": "1500m", "coreLimit": "4", "memory": "5g", "javaOptions": "-Da=b c"},
            "executor": {"instances": 7, "cores": 2, "memory": "3g", "memoryOverhead": "1g"},
            "arguments": ["--flag", AWKWARD, ""],
            "proxyUser": "analyst",
            "hadoopConf": {"fs.s3a.path.style.access": "true"},
            "deps": {"jars": ["local:///opt/a.jar"], "files": ["local:///opt/b.txt"]},
        },
        {
            "spark.driver.cores": "3",
            f"{K}driver.request.cores": "1500m",
            f"{K}driver.limit.cores": "4",
            "spark.driver.memory": "5g",
            "spark.driver.extraJavaOptions": "-Da=b c",
            "spark.executor.instances": "7",
            "spark.executor.cores": "2",
            "spark.executor.memory": "3g",
            "spark.executor.memoryOverhead": "1g",
            "spark.hadoop.fs.s3a.path.style.access": "true",
            "spark.jars": "local:///opt/a.jar",
            "spark.files": "local:///opt/b.txt",
        },
    ),
    "python": (
        {
            "mainApplicationFile": "local:///opt/app/main.py",
            "mainClass": None,
            "deps": {"pyFiles": ["local:///opt/app/lib.zip"]},
            "driver": {"memory": "2g"},
            "sparkConf": {"spark.pyspark.python": "python3.11", "spark.awkward": AWKWARD},
        },
        {"spark.submit.pyFiles": "local:///opt/app/lib.zip", "spark.driver.memory": "2g"},
    ),
    "r": (
        {"mainApplicationFile": "local:///opt/app/main.R", "mainClass": None, "memoryOverheadFactor": "0.75"},
        {f"{K}memoryOverheadFactor": "0.75"},
    ),
    "marked": (
        {
            "imagePullPolicy": "Always",
            "imagePullSecrets": ["one", "two"],
            "driver": {
                "labels": {"team": "data"},
                "annotations": {"id": "{{APP_ID}}{{EXECUTOR_ID}}"},
                "serviceLabels": {"tier": "batch"},
                "serviceAnnotations": {"mesh": "off"},
                "serviceAccount": "spark",
                "envVars": {"GREETING": AWKWARD},
                "envSecretKeyRefs": {"TOKEN": {"name": "credentials", "key": "token"}},
                "secrets": [{"name": "keys", "path": "/etc/keys", "secretType": "Generic"}],
            },
        },
        {
            f"{K}container.image.pullPolicy": "Always",
            f"{K}container.image.pullSecrets": "one,two",
            f"{K}driver.label.team": "data",
            f"{K}driver.annotation.id": "{{APP_ID}}{{EXECUTOR_ID}}",
            f"{K}driver.service.label.tier": "batch",
            f"{K}driver.service.annotation.mesh": "off",
            f"{K}authenticate.driver.serviceAccountName": "spark",
            f"{K}driverEnv.GREETING": AWKWARD,
            f"{K}driver.secretKeyRef.TOKEN": "credentials:token",
            f"{K}driver.secrets.keys": "/etc/keys",
        },
    ),
    "settings": (
        {
            "sparkConf": {
                "spark.driver.port": "7000",
                "spark.driver.blockManager.port": "7001",
                "spark.ui.port": "4050",
                "spark.local.dir": "/spill",
                "spark.driver.memoryOverheadFactor": "0.6",
                "spark.driver.resource.gpu.amount": "2",
                "spark.driver.resource.gpu.vendor": "nvidia.com",
                f"{K}local.dirs.tmpfs": "true",
                f"{K}driver.scheduler.name": "other",
                f"{K}driver.node.selector.disk": "ssd",
                f"{K}hadoop.configMapName": "hadoop",
                **volume("hostPath", "host", mount_path="/host", mount_readOnly="true", options_path="/srv"),
                **volume("emptyDir", "scratch", mount_path="/scratch", options_medium="Memory"),
                **volume("nfs", "shared", mount_path="/n", mount_subPath="s", options_path="/x", options_server="nfs"),
            }
        },
        {},
    ),
    "claim": (
        {
            "sparkConf": volume(
                "persistentVolumeClaim",
                "spark-local-dir-1",
                mount_path="/data",
                options_claimName="OnDemand",
                options_storageClass="fast",
                options_sizeLimit="5Gi",
            )
        },
        {},
    ),
    "templates": ({"driver": {"template": TEMPLATE}, "executor": {"template": TEMPLATE}}, {}),
}

ONLY_OURS = re.compile(r"sparkoperator\.k8s\.io/|podTemplateContainerName")
"""The operator's labels, and the explicit form of "the first container"."""
ONLY_THEIRS = re.compile(r"spark\.app\.submitTime|waitAppCompletion|driver\.podTemplateFile")
"""These matter only to the submitting process."""


@pytest.fixture
async def spark_submit(planes):
    """Calls spark-submit's own entry point, in one JVM for all the cases."""
    jars, kubeconfig = Path(pyspark.__file__).with_name("jars"), planes.members["member1"].kubeconfig
    port, token, process = await asyncio.to_thread(
        launch_gateway,
        jarpath=str(next(jars.glob("py4j-*.jar"))),
        classpath=f"{jars}/*",
        javaopts=[f"-Dkubeconfig={kubeconfig}", "-DHADOOP_USER_NAME=spark", "-XX:TieredStopAtLevel=1"],
        java_path=str(await tools.java_home() / "bin/java"),
        die_on_exit=True,
        enable_auth=True,
        return_proc=True,
    )
    gateway = JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=token))

    def submit(words):
        arguments = gateway.new_array(gateway.jvm.java.lang.String, len(words))
        for index, word in enumerate(words):
            arguments[index] = word
        gateway.jvm.org.apache.spark.deploy.SparkSubmit().doSubmit(arguments)

    yield lambda words: asyncio.to_thread(submit, words)
    gateway.close()
    process.kill()
    process.wait()


async def submitted(client, namespace, pod_name):
    """What exists for a driver, with each generated name replaced by what it names."""
    pod = await client.get(POD, namespace, pod_name)

    async def owned(resource):
        everything = await client.list(resource, namespace)
        mine = pod["metadata"]["uid"]
        return [
            obj for obj in everything if dig(obj, "metadata", "ownerReferences", default=[{}])[0].get("uid") == mine
        ]

    [service] = [each for each in await owned(SERVICE) if each["spec"]["clusterIP"] == "None"]
    maps, claims = await owned(CONFIG_MAP), await owned(CLAIM)
    files = {name: text for each in maps for name, text in each["data"].items()}
    template = yaml.safe_load(files.pop("podspec-configmap-key", "{}"))
    settings = parse_properties(files.pop("spark.properties"))
    files.pop(f"{K}namespace", None)  # spark-submit adds this key, and mounts nothing from it.

    spec = pod["spec"]
    spec["containers"] = by_name(spec["containers"])  # Spark's comes last in theirs, and first in ours.
    [main] = [each for each in spec["containers"].values() if "args" in each]
    main["volumeMounts"], main["env"] = by_name(main["volumeMounts"]), by_name(main["env"])
    spec["volumes"] = by_name(spec["volumes"])
    found = {
        "pod": {"marks": marks(pod), "spec": spec},
        "service": {"marks": marks(service), "spec": service["spec"]},
        "claims": [{"marks": marks(each), "spec": each["spec"]} for each in claims],
        "executor template": {key: template.get(key) for key in ("metadata", "spec")},
        "settings": settings,
        "other files": files,
    }
    text = json.dumps(found)
    names = {pod["metadata"]["labels"]["spark-app-selector"]: "APP_ID", service["metadata"]["name"]: "SERVICE"}
    names |= {each["metadata"]["name"]: f"MAP OF {max(each['data'])}" for each in maps}
    names |= {each["metadata"]["name"]: "CLAIM" for each in claims} | {pod_name: "POD"}
    for name, meaning in names.items():
        text = text.replace(name, meaning)
    return json.loads(re.sub(r"(/var/data/spark-|kube-api-access-)[\w-]+", r"\1ID", text))


def by_name(items):
    return {item["name"]: item for item in items}


def marks(obj):
    return {key: obj["metadata"].get(key) for key in ("labels", "annotations")}


def without(value, pattern):
    if isinstance(value, dict):
        return {key: without(each, pattern) for key, each in value.items() if not pattern.search(key)}
    return [without(each, pattern) for each in value] if isinstance(value, list) else value


def flat(value, path=""):
    """Leaves by path, for a readable difference."""
    if not value or not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf: found for key, each in items for leaf, found in flat(each, f"{path}/{key}").items()}


async def test_we_create_what_spark_submit_creates(operators, member1, namespace, spark_submit, tmp_path):
    server, differences = operators.members["member1"].server, {}
    for name, (fields, settings) in CASES.items():
        spec = {
            "type": "Scala",
            "image": "spark:4",
            "sparkVersion": pyspark.__version__,
            "mainClass": "org.example.Main",
            "mainApplicationFile": JAR,
            "nodeSelector": {"runs": "nowhere"},
            "driver": {},
            "executor": {},
        } | fields
        application = {
            "apiVersion": KUBEFLOW_APPLICATION.api_version,
            "kind": "SparkApplication",
            "metadata": {"namespace": namespace, "name": name},
            "spec": spec,
        }
        await create(member1, application)

        conf = {f"{K}{role}container.image": "spark:4" for role in ("", "driver.", "executor.")} | {
            f"{K}namespace": namespace,
            f"{K}driver.pod.name": f"{name}-theirs",
            f"{K}node.selector.runs": "nowhere",
            f"{K}submission.waitAppCompletion": "false",
            "spark.executor.instances": "1",
        }
        for role in ("driver", "executor"):
            if template := spec[role].get("template"):
                (file := tmp_path / f"{role}.json").write_text(
                    json.dumps({"apiVersion": "v1", "kind": "Pod"} | template)
                )
                conf[f"{K}{role}.podTemplateFile"] = str(file)
        conf |= spec.get("sparkConf", {}) | settings
        options = {"--class": spec["mainClass"], "--proxy-user": spec.get("proxyUser")}
        await spark_submit(
            [
                *("--master", f"k8s://{server}", "--deploy-mode", "cluster", "--name", name),
                *(word for option, value in options.items() if value for word in (option, value)),
                *(word for key, value in conf.items() for word in ("--conf", f"{key}={value}")),
                spec["mainApplicationFile"],
                *spec.get("arguments", ()),
            ]
        )

        await reaches(member1, application, "SUBMITTED")
        ours = flat(without(await submitted(member1, namespace, f"{name}-driver"), ONLY_OURS))
        theirs = flat(without(await submitted(member1, namespace, f"{name}-theirs"), ONLY_THEIRS))
        # Spark picks its ConfigMap's name once for each JVM.
        await member1.request("DELETE", CONFIG_MAP.path(namespace))
        theirs["/settings/spark.master"] = "k8s://https://kubernetes.default.svc:443"
        assert len(theirs) > 80
        differences |= {
            f"{name}{path}": {"ours": ours.get(path), "theirs": theirs.get(path)}
            for path in ours.keys() | theirs.keys()
            if (ours.get(path) or None) != (theirs.get(path) or None)
        }
    assert not differences, "\n".join(f"{path}: {values}" for path, values in sorted(differences.items()))
