"""Applications of the Apache operator's API."""

from e2e.support import eventually, find, pretending
from federation.api.resources import APACHE_APPLICATION
from federation.spark.apache.status import state_of


def apache_application(namespace, name, tolerations=None, exit_code=0, settings=None, run_seconds=0.2):
    steering = pretending(run_seconds, exit_code)
    conf = {f"spark.kubernetes.driver.annotation.{key}": value for key, value in steering.items()}
    spec = {
        "mainClass": "org.example.Main",
        "jars": "local:///opt/app/main.jar",
        "runtimeVersions": {"sparkVersion": "4.0.0"},
        "sparkConf": conf | {"spark.kubernetes.container.image": "spark:{{SPARK_VERSION}}"} | (settings or {}),
        "configMapSpecs": [{"name": f"{name}-extra", "data": {"key": "value"}}],
    }
    return {
        "apiVersion": APACHE_APPLICATION.api_version,
        "kind": "SparkApplication",
        "metadata": {"namespace": namespace, "name": name},
        "spec": spec | ({"applicationTolerations": tolerations} if tolerations else {}),
    }


async def apache_reaches(client, application, state):
    __tracebackhide__ = True
    return await eventually(lambda: find(client, application), lambda app: state_of(app["status"]) == state)
