"""Stands in for Spark's image, with the Spark that the pyspark package holds."""

import importlib.util
import os
import re
import sys
from pathlib import Path

from federation.api.errors import FederationError, Invalid
from federation.api.objects import Obj, labels_of
from federation.api.resources import SERVICE
from federation.sandbox.kubelet.local import Container
from federation.sandbox.kubelet.pod import Pod
from federation.sandbox.kubelet.volumes import SERVICE_ACCOUNT_PATH, read_file
from federation.spark.application import ROLE_LABEL, ROLES
from federation.spark.settings import Settings, properties_file

EXECUTOR = "spark.kubernetes.executor."
EXECUTOR_TEMPLATE = f"{EXECUTOR}podTemplateFile"

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
_EXECUTOR_OPTIONS = {
    "--driver-url": "SPARK_DRIVER_URL",
    "--executor-id": "SPARK_EXECUTOR_ID",
    "--cores": "SPARK_EXECUTOR_CORES",
    "--app-id": "SPARK_APPLICATION_ID",
    "--hostname": "SPARK_EXECUTOR_POD_IP",
    "--resourceProfileId": "SPARK_RESOURCE_PROFILE_ID",
    "--podName": "SPARK_EXECUTOR_POD_NAME",
}
# Many short-lived JVMs share one machine, so each should start fast and stay small.
_FRUGAL = "-XX:TieredStopAtLevel=1 -XX:+NeverActAsServerClassMachine -XX:-UsePerfData"


class SparkLauncher:
    def __init__(self, java_home: Path) -> None:
        package = importlib.util.find_spec("pyspark")
        if not package or not package.origin:
            raise FederationError("pyspark is not installed")
        self._java_home, self._spark_home = java_home, Path(package.origin).parent
        self.image = {"/opt/spark": self._spark_home, "/opt/spark/work-dir": Path()}

    def containers(self, pod: Obj) -> list[Obj]:
        role, main = labels_of(pod).get(ROLE_LABEL), pod["spec"]["containers"][0]
        return [main] if role in ROLES and main.get("args", [])[:1] == [role] else []

    async def command(self, container: Container) -> list[str]:
        env, home = container.env, container.home
        own_folders = f'"-Duser.home={home}" "-Djava.io.tmpdir={home}"'
        env |= {
            "JAVA_HOME": str(self._java_home),
            "JAVA_TOOL_OPTIONS": f"{_FRUGAL} {own_folders} {env.get('JAVA_TOOL_OPTIONS', '')}",
            "SPARK_HOME": str(self._spark_home),
            "SPARK_LOCAL_IP": container.pod.address,
            "SPARK_LOCAL_HOSTNAME": container.pod.address,
            "PYSPARK_PYTHON": sys.executable,
            "PYSPARK_DRIVER_PYTHON": sys.executable,
        }
        return await self._driver(container) if container.args[0] == "driver" else self._executor(env)

    async def _driver(self, container: Container) -> list[str]:
        pod, env = container.pod, container.env
        if not (found := await driver_settings(pod)):
            raise FederationError("the driver's arguments name no --properties-file that a volume provides")
        path, given = found
        # What describes executors' pods stays as it is: those paths move when such a pod starts.
        settings = {
            key: value if key.startswith((EXECUTOR, "spark.executorEnv.")) else container.moved(value)
            for key, value in given.items()
        }
        if template := await read_file(pod, given.get(EXECUTOR_TEMPLATE, "")):
            settings[EXECUTOR_TEMPLATE] = container.moved(given[EXECUTOR_TEMPLATE])
            Path(settings[EXECUTOR_TEMPLATE]).write_bytes(template)
        if not settings.get("spark.kubernetes.driver.master", "").startswith("local"):
            settings["spark.kubernetes.driver.master"] = (await pod.client.credentials.access()).server
        # Loopback is open to every user of the machine, and Spark's ports run what they are sent.
        settings.setdefault("spark.authenticate", "true")
        account = container.moved(SERVICE_ACCOUNT_PATH)
        settings |= {
            "spark.driver.host": await _resolve(pod, given.get("spark.driver.host", pod.address)),
            "spark.driver.bindAddress": env.get("SPARK_DRIVER_BIND_ADDRESS", pod.address),
            "spark.kubernetes.authenticate.driver.mounted.oauthTokenFile": f"{account}/token",
            "spark.kubernetes.authenticate.driver.mounted.caCertFile": f"{account}/ca.crt",
        }
        Path(container.moved(path)).write_text(properties_file(settings))
        return ["bash", str(self._spark_home / "bin/spark-submit"), "--deploy-mode", "client", *container.args[1:]]

    def _executor(self, env: dict[str, str]) -> list[str]:
        if missing := {*_EXECUTOR_OPTIONS.values(), "SPARK_EXECUTOR_MEMORY"} - env.keys():
            raise FederationError(f"the executor's environment lacks {', '.join(sorted(missing))}")
        numbered = {int(name.rpartition("_")[2]): env[name] for name in env if name.startswith("SPARK_JAVA_OPT_")}
        jars = [env.get("SPARK_CONF_DIR"), env.get("SPARK_CLASSPATH"), f"{self._spark_home}/jars/*"]
        return [
            str(self._java_home / "bin/java"),
            *(option for _, option in sorted(numbered.items())),
            f"-Xmx{env['SPARK_EXECUTOR_MEMORY']}",
            *("-cp", os.pathsep.join(filter(None, [*jars, env.get("SPARK_EXTRA_CLASSPATH")]))),
            "org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend",
            *(word for option, name in _EXECUTOR_OPTIONS.items() for word in (option, env[name])),
        ]


async def driver_settings(pod: Pod) -> tuple[str, Settings] | None:
    """The path and the content of the properties file that a driver is started with."""
    arguments = pod.container.get("args", [])
    if "--properties-file" not in arguments[:-1]:
        return None
    path = arguments[arguments.index("--properties-file") + 1]
    content = await read_file(pod, path)
    return None if content is None else (path, Settings(parse_properties(content.decode()), path))


def parse_properties(text: str) -> dict[str, str]:
    """A Java properties file as a program writes one, with no continued lines."""

    def character(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[2])

    def unescaped(text: str) -> str:
        return re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", character, text).encode("utf-16", "surrogatepass").decode("utf-16")

    entries = re.findall(r"^[ \t]*(?![#!])((?:\\.|[^\s=:\\])+)[ \t]*[=:]?[ \t]*(.*)$", text, re.MULTILINE)
    return {unescaped(name): unescaped(value) for name, value in entries}


async def _resolve(driver: Pod, host: str) -> str:
    """There is no cluster DNS, so this answers as it would for the name of the driver's Service."""
    if not (name := re.fullmatch(r"([^.]+)\.([^.]+)\.svc(\..*)?", host)):
        return host
    service = await driver.insist(lambda: driver.client.get(SERVICE, name[2], name[1]))
    selector = service["spec"].get("selector")
    if not selector or not selector.items() <= labels_of(driver.obj).items():
        raise Invalid("spark.driver.host", f"the Service {name[1]} does not select the driver")
    return driver.address
