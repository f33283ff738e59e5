"""Stand-ins for the images that the chart runs: this project's, and those of a dedicated API server."""

import re
from collections.abc import Mapping
from pathlib import Path

from federation.api.errors import FederationError
from federation.api.objects import Obj, dig, labels_of
from federation.api.resources import POD, SERVICE
from federation.kube.errors import NotFound
from federation.sandbox import tools
from federation.sandbox.kubelet.local import Container
from federation.sandbox.kubelet.pod import Pod
from federation.sandbox.kubelet.volumes import SERVICE_ACCOUNT_PATH
from federation.sandbox.processes import PYTHON_MODULE

IMAGE = "kube-federation"

_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "etcd")
_SERVICE_URL = re.compile(r"(?<=://)([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?=:\d)")


def image_name(container: Obj) -> str:
    """Without its registry, tag or digest."""
    return str(container["image"]).partition("@")[0].rpartition("/")[2].partition(":")[0]


class FederationLauncher:
    """Runs the installed package in place of the Dockerfile's entry point."""

    image: Mapping[str, Path] = {}

    def containers(self, pod: Obj) -> list[Obj]:
        main = pod["spec"]["containers"][0]
        return [main] if image_name(main) == IMAGE and "command" not in main else []

    async def command(self, container: Container) -> list[str]:
        container.env["FEDERATION_SERVICE_ACCOUNT_DIR"] = container.moved(SERVICE_ACCOUNT_PATH)
        for file in container.settings:
            text = file.read_text()
            for found in list(_SERVICE_URL.finditer(text)):
                text = text.replace(found[0], await _backend(container.pod, found[2], found[1]))
            file.write_text(text)
        return [*PYTHON_MODULE, "federation", *(_at_pod(container, word, "0.0.0.0") for word in container.args)]


class ControlPlaneLauncher:
    """Runs the sandbox's own etcd and Kubernetes, whatever version the images name."""

    image: Mapping[str, Path] = {}

    def containers(self, pod: Obj) -> list[Obj]:
        ours = labels_of(pod).get("app.kubernetes.io/name") == "federation-apiserver"
        return [each for each in pod["spec"]["containers"] if ours and image_name(each) in _CONTROL_PLANE]

    async def command(self, container: Container) -> list[str]:
        program = image_name(container.spec)
        if container.command != [program]:
            raise FederationError(f"the image {container.spec['image']} has no {container.command}")
        for file in container.settings:
            file.write_text(_at_pod(container, file.read_text(), "127.0.0.1"))
        arguments = [_at_pod(container, word, "0.0.0.0", "127.0.0.1") for word in container.args]
        gates = [] if program == "etcd" else [tools.NO_STREAMING_LISTS]
        return [str(await tools.fetch(*tools.KUBERNETES) / program), *arguments, *gates]


def _at_pod(container: Container, text: str, *addresses: str) -> str:
    """A pod has no network of its own here, so its one address stands for all of them, and for its loopback."""
    return re.sub(rf"(?<![\d.])(?:{'|'.join(map(re.escape, addresses))})(?![\d.])", container.pod.address, text)


async def _backend(caller: Pod, namespace: str, name: str) -> str:
    """There is no cluster DNS, so this waits for the address of a Ready pod that a Service selects."""

    async def address() -> str:
        selector = (await caller.client.get(SERVICE, namespace, name))["spec"].get("selector", {})
        labels = ",".join(f"{key}={value}" for key, value in selector.items())
        for pod in await caller.client.list(POD, namespace, labelSelector=labels) if labels else ():
            if any(status["ready"] for status in dig(pod, "status", "containerStatuses", default=())):
                return str(pod["status"]["podIP"])
        raise NotFound(404, f"the Service {name} has no Ready pod")

    return await caller.insist(address)
