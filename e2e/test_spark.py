"""Real Spark, under both APIs, with no more rights than a driver's rules give."""

import json

import pytest

from e2e.support import create, eventually, find, pods, reaches
from federation.api.objects import dig
from federation.api.resources import (
    APACHE_APPLICATION,
    CONFIG_MAP,
    KUBEFLOW_APPLICATION,
    POD,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
)
from federation.spark.rbac import DRIVER_RULES

AWKWARD = 'two\nlines, a back\\slash, "quotes", =:#! $HOME and naïve 数据 🎉'
PROGRAM = """
import json, os, sys
from pyspark import SparkContext

with SparkContext() as spark:
    seen = spark.parallelize(range(100), 2).map(lambda n: (os.environ["ON_EXECUTOR"], n)).reduceByKey(int.__add__)
    found = {"sums": seen.collect(), "argument": sys.argv[1], "setting": spark.getConf().get("spark.awkward")}
    print("Found", json.dumps(found), flush=True)
"""
EXPECTED = {"sums": [[AWKWARD, 4950]], "argument": AWKWARD, "setting": AWKWARD}
CONF = {"spark.awkward": AWKWARD, "spark.ui.enabled": "false"}
VOLUMES = [{"name": "program", "configMap": {"name": "program"}}]
MOUNTS = [{"name": "program", "mountPath": "/opt/program"}]
ENV = [{"name": "ON_EXECUTOR", "value": AWKWARD}]


@pytest.fixture
async def metadata(operators, member1, namespace):
    named = {"namespace": namespace, "name": "least"}
    subjects = [{"kind": "ServiceAccount", **named}]
    await member1.create(SERVICE_ACCOUNT, {"metadata": named})
    await member1.create(ROLE, {"metadata": named, "rules": DRIVER_RULES})
    grant = {"roleRef": {"kind": "Role", "name": "least"}, "subjects": subjects}
    await member1.create(ROLE_BINDING, {"metadata": named, **grant})
    await member1.create(CONFIG_MAP, {"metadata": named | {"name": "program"}, "data": {"main.py": PROGRAM}})
    return {"namespace": namespace, "name": "real"}


async def check_output(client, driver):
    path = POD.path(driver["metadata"]["namespace"], driver["metadata"]["name"], "log")
    log = "\n".join([line.decode() async for line in client.lines(path)])
    found = [json.loads(line.removeprefix("Found ")) for line in log.splitlines() if line.startswith("Found ")]
    assert found == [EXPECTED], log[-6000:]
    assert "forbidden" not in log.lower()


async def test_kubeflow_application_survives_a_suspension(member1, namespace, metadata):
    spec = {
        "type": "Python",
        "image": "spark:4",
        "sparkVersion": "4.0.0",
        "mainApplicationFile": "local:///opt/program/main.py",
        "arguments": [AWKWARD],
        "sparkConf": CONF,
        "volumes": VOLUMES,
        "driver": {"memory": "512m", "serviceAccount": "least", "volumeMounts": MOUNTS},
        "executor": {"memory": "512m", "env": ENV},
    }
    kind = {"apiVersion": KUBEFLOW_APPLICATION.api_version, "kind": "SparkApplication"}
    application = await create(member1, kind | {"metadata": metadata, "spec": spec})
    [executor] = await eventually(lambda: pods(member1, namespace, "executor"), timeout=120)
    assert executor["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "896Mi"}

    await member1.patch(KUBEFLOW_APPLICATION, namespace, "real", {"spec": {"suspend": True}})
    await reaches(member1, application, "SUSPENDED", timeout=60)
    assert not await pods(member1, namespace)

    await member1.patch(KUBEFLOW_APPLICATION, namespace, "real", {"spec": {"suspend": False}})
    ended = await eventually(lambda: find(member1, application), lambda app: "terminationTime" in app["status"], 120)
    await check_output(member1, *await pods(member1, namespace, "driver"))
    assert ended["status"]["applicationState"] == {"state": "COMPLETED"}
    assert ended["status"]["executionAttempts"] == 1
    assert list(ended["status"]["executorState"].values()) == ["COMPLETED"]


async def test_apache_application_completes(member1, namespace, metadata):
    settings = {
        "spark.kubernetes.container.image": "spark:{{SPARK_VERSION}}",
        "spark.kubernetes.authenticate.driver.serviceAccountName": "least",
        "spark.executor.instances": "1",
        "spark.driver.memory": "512m",
        "spark.executor.memory": "512m",
    }
    spec = {
        "pyFiles": "local:///opt/program/main.py",
        "driverArgs": [AWKWARD],
        "runtimeVersions": {"sparkVersion": "4.0.0"},
        "sparkConf": CONF | settings,
        "applicationTolerations": {"resourceRetainPolicy": "Always"},
        "driverSpec": {"podTemplateSpec": {"spec": {"volumes": VOLUMES, "containers": [{"volumeMounts": MOUNTS}]}}},
        "executorSpec": {"podTemplateSpec": {"spec": {"containers": [{"env": ENV}]}}},
    }
    kind = {"apiVersion": APACHE_APPLICATION.api_version, "kind": "SparkApplication"}
    application = await create(member1, kind | {"metadata": metadata, "spec": spec})

    def retained(app):
        return dig(app, "status", "currentState", "currentStateSummary") == "TerminatedWithoutReleaseResources"

    ended = await eventually(lambda: find(member1, application), retained, timeout=120)
    await check_output(member1, *await pods(member1, namespace, "driver"))
    states = [each["currentStateSummary"] for each in ended["status"]["stateTransitionHistory"].values()]
    assert states[:-1] == [
        "Submitted",
        "DriverRequested",
        "DriverStarted",
        "DriverReady",
        "RunningHealthy",
        "Succeeded",
    ]
