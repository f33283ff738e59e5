"""A pretended Spark driver, which asks for executor pods as a real one does."""

import asyncio
import re
from contextlib import suppress

import yaml

from federation.api.objects import Obj, clone, labels_of, owner_reference, shorten
from federation.api.resources import POD
from federation.kube.errors import Conflict, KubeError
from federation.sandbox.kubelet.pod import Pod, Stopped
from federation.sandbox.kubelet.pretend import RUN_SECONDS, SIMULATE, begin, pass_time
from federation.sandbox.kubelet.volumes import read_file

_EXECUTOR = "spark.kubernetes.executor."
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}


def is_driver(pod: Obj) -> bool:
    return labels_of(pod).get("spark-role") == "driver"


async def pretend_driver(pod: Pod) -> int:
    settings = await _settings(pod)
    await begin(pod)
    if settings is None:
        return await pass_time(pod)
    template = await read_file(pod, settings.get(f"{_EXECUTOR}podTemplateFile", ""))
    executors = executor_pods(pod.obj, settings, yaml.safe_load(template or "{}"))
    asking = asyncio.create_task(_create(pod, executors))
    try:
        # However short its run, the driver gets to ask. A quota that refuses does not hold it for ever.
        await asyncio.wait([asking], timeout=5)
        return await pass_time(pod)
    finally:
        asking.cancel()
        if executors and settings.get(f"{_EXECUTOR}deleteOnTermination") != "false":
            selector = f"spark-role=executor,spark-app-selector={labels_of(executors[0])['spark-app-selector']}"
            with suppress(KubeError):
                await pod.client.request("DELETE", POD.path(pod.namespace), query={"labelSelector": selector})


def executor_pods(driver: Obj, settings: dict[str, str], template: Obj) -> list[Obj]:
    """The pods that Spark would start with."""

    def under(prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): value for name, value in settings.items() if name.startswith(prefix)}

    application = labels_of(driver).get("spark-app-selector") or f"spark-{driver['metadata']['uid']}"
    prefix = settings.get(f"{_EXECUTOR}podNamePrefix") or shorten(driver["metadata"]["name"], 40) + application[-8:]
    count, resources = int(settings.get("spark.executor.instances", 2)), {}

    def executor(number: int) -> Obj:
        def filled(values: dict[str, str]) -> dict[str, str]:
            return {
                name: value.replace("{{APP_ID}}", application).replace("{{EXECUTOR_ID}}", str(number))
                for name, value in values.items()
            }

        metadata, spec = clone(template.get("metadata", {})), clone(template.get("spec", {}))
        identity = {"spark-role": "executor", "spark-app-selector": application, "spark-exec-id": str(number)}
        annotations = metadata.get("annotations", {}) | filled(under(f"{_EXECUTOR}annotation."))
        metadata |= {
            "namespace": driver["metadata"]["namespace"],
            "name": f"{prefix}-exec-{number}",
            "labels": metadata.get("labels", {}) | filled(under(f"{_EXECUTOR}label.")) | identity,
            "annotations": {RUN_SECONDS: "forever"} | annotations | {SIMULATE: "true"},
            "ownerReferences": [owner_reference(driver) | {"blockOwnerDeletion": False}],
        }
        containers = spec["containers"] = spec.get("containers") or [{}]
        wanted = settings.get(f"{_EXECUTOR}podTemplateContainerName")
        main = next((each for each in containers if each.get("name") == wanted), containers[0])
        image = settings.get(f"{_EXECUTOR}container.image") or settings.get("spark.kubernetes.container.image")
        env = {"SPARK_EXECUTOR_ID": str(number), "SPARK_APPLICATION_ID": application} | under("spark.executorEnv.")
        main |= {
            "name": main.get("name") or "spark-kubernetes-executor",
            "image": image or driver["spec"]["containers"][0]["image"],
            "args": [*main.get("args", []), "executor"],
            "env": [*main.get("env", []), *({"name": name, "value": value} for name, value in filled(env).items())],
            "resources": {side: main.get("resources", {}).get(side, {}) | resources[side] for side in resources},
        }
        selector = under("spark.kubernetes.node.selector.") | under(f"{_EXECUTOR}node.selector.")
        spec |= {"restartPolicy": "Never", "nodeSelector": spec.get("nodeSelector", {}) | selector}
        return {"metadata": metadata, "spec": spec}

    return [executor(number + 1) for number in range(count)]


def parse_properties(text: str) -> dict[str, str]:
    """A Java properties file, as a program writes one."""

    def unescaped(text: str) -> str:
        def character(found: re.Match[str]) -> str:
            return chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[2])

        return re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", character, text).encode("utf-16", "surrogatepass").decode("utf-16")

    entries = re.findall(r"^[ \t]*(?![#!])((?:\\.|[^\s=:\\])+)[ \t]*[=:]?[ \t]*(.*)$", text, re.MULTILINE)
    return {unescaped(name): unescaped(value) for name, value in entries}


async def _settings(pod: Pod) -> dict[str, str] | None:
    arguments = pod.container.get("args", [])
    if "--properties-file" not in arguments[:-1]:
        return None
    content = await read_file(pod, arguments[arguments.index("--properties-file") + 1])
    return None if content is None else parse_properties(content.decode())


async def _create(driver: Pod, executors: list[Obj]) -> None:
    async def create(executor: Obj) -> None:
        with suppress(Conflict):  # The kubelet stand-in was restarted.
            await driver.client.create(POD, executor)

    try:
        for executor in executors:
            await driver.insist(lambda executor=executor: create(executor))
    except KubeError as error:
        driver.say(f"cannot create executors: {error}")
    except Stopped:
        pass
