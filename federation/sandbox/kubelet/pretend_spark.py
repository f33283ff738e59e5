"""A pretended Spark driver, which asks for executor pods as a real one does, and its executors."""

import asyncio
from contextlib import suppress
from functools import partial

from federation.api.dialect import load_documents
from federation.api.objects import Obj, digest, key_of, labels_of, owner_reference, shorten
from federation.api.resources import POD
from federation.kube.errors import Conflict, KubeError
from federation.sandbox.kubelet.pod import Pod, Stopped, first
from federation.sandbox.kubelet.pretend import RUN_SECONDS, SIMULATE, begin, pass_time, pretend
from federation.sandbox.kubelet.spark import EXECUTOR, EXECUTOR_TEMPLATE, driver_settings
from federation.sandbox.kubelet.volumes import read_file
from federation.spark.application import NO_FILE, ROLE_LABEL, Application, Language, Template
from federation.spark.driver import APP_ID_LABEL
from federation.spark.settings import Settings
from federation.spark.sizing import executors, sized_pod


async def pretend_driver(pod: Pod) -> int:
    if not (found := await driver_settings(pod)):
        return await pretend(pod)
    _, settings = found
    templates = load_documents((await read_file(pod, settings.get(EXECUTOR_TEMPLATE, "")) or b"").decode())
    wanted = executor_pods(pod.obj, settings, templates[0].value if templates else {})
    await begin(pod)
    asking = asyncio.create_task(_create(pod, wanted))
    try:
        # However short its run, the driver gets to ask. A quota that refuses does not hold it for ever.
        await asyncio.wait([asking], timeout=5)
        code = await pass_time(pod)
        if not pod.stopping:
            pod.finishing.set()
        return code
    finally:
        asking.cancel()
        if wanted and settings.flag(f"{EXECUTOR}deleteOnTermination", default=True):
            selector = f"{ROLE_LABEL}=executor,{APP_ID_LABEL}={labels_of(wanted[0])[APP_ID_LABEL]}"
            with suppress(KubeError):
                await pod.client.request("DELETE", POD.path(pod.namespace), query={"labelSelector": selector})


async def pretend_executor(pod: Pod) -> int:
    async def dismissed(driver: Pod) -> int:
        await driver.finishing.wait()
        return 0

    await begin(pod)
    return await (first(dismissed(pod.owner), pass_time(pod)) if pod.owner else pass_time(pod))


def executor_pods(driver: Obj, settings: Settings, pod_template: Obj) -> list[Obj]:
    """The pods that Spark would start with."""
    (namespace, name), uid = key_of(driver), driver["metadata"]["uid"]
    template = Template.of(pod_template, settings.get(f"{EXECUTOR}podTemplateContainerName"), "executor", "template")
    language: Language = "python" if settings.get("spark.kubernetes.resource.type") == "python" else "java"
    version = labels_of(driver).get("spark-version", "")
    app = Application(
        namespace, name, version, settings, {"executor": template}, language, NO_FILE, "", None, [], proxy_user=None
    )
    if not app.has_executors:
        return []
    spec = sized_pod(app, "executor")
    main, *sidecars = spec["containers"]
    application = labels_of(driver).get(APP_ID_LABEL) or f"spark-{uid}"
    prefix = settings.get(f"{EXECUTOR}podNamePrefix") or f"{shorten(name, 36)}-{digest(uid, 8)}"

    def executor(number: str) -> Obj:
        def under(prefix: str) -> dict[str, str]:
            return {
                key: value.replace("{{APP_ID}}", application).replace("{{EXECUTOR_ID}}", number)
                for key, value in settings.under(prefix).items()
            }

        identity = {ROLE_LABEL: "executor", APP_ID_LABEL: application, "spark-exec-id": number}
        annotations = (template.metadata.get("annotations") or {}) | under(f"{EXECUTOR}annotation.")
        metadata = {
            "namespace": namespace,
            "name": f"{prefix}-exec-{number}",
            "labels": (template.metadata.get("labels") or {}) | under(f"{EXECUTOR}label.") | identity,
            "annotations": {RUN_SECONDS: "forever"} | annotations | {SIMULATE: "true"},
            "ownerReferences": [owner_reference(driver) | {"blockOwnerDeletion": False}],
        }
        env = {"SPARK_EXECUTOR_ID": number, "SPARK_APPLICATION_ID": application} | under("spark.executorEnv.")
        container = main | {
            "args": [*main.get("args", []), "executor"],
            "env": [*main.get("env", []), *({"name": key, "value": value} for key, value in env.items())],
        }
        return {"metadata": metadata, "spec": spec | {"restartPolicy": "Never", "containers": [container, *sidecars]}}

    return [executor(str(index + 1)) for index in range(executors(settings).initial)]


async def _create(driver: Pod, wanted: list[Obj]) -> None:
    async def create(executor: Obj) -> None:
        with suppress(Conflict):  # An earlier try, or an earlier kubelet stand-in, got through.
            await driver.client.create(POD, executor)

    try:
        for executor in wanted:
            await driver.insist(partial(create, executor))
    except KubeError as error:
        driver.say(f"cannot create executors: {error}")
    except Stopped:
        pass
