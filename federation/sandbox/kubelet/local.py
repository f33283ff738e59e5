"""Running a pod's containers as local processes, with no image. A launcher stands in for each kind of image."""

import asyncio
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol
from urllib.parse import quote, urlsplit

from federation.api.objects import Obj
from federation.sandbox.kubelet.pod import Pod, first
from federation.sandbox.kubelet.probes import Readiness
from federation.sandbox.kubelet.volumes import environment_of, expand, files_of, mounts_of
from federation.sandbox.processes import Process, end_all

KILLED = 137
_RESTART_SECONDS = 1


class Container:
    """What a pod's spec gives a container, with the paths inside it moved to where the files really are."""

    def __init__(self, pod: Pod, spec: Obj, image: Mapping[str, Path]) -> None:
        self.pod, self.spec = pod, spec
        self.home = pod.folder / "home"
        self.env: dict[str, str] = {}
        self.command: list[str] = []
        self.args: list[str] = []
        self.settings: list[Path] = []
        """The text files that ConfigMaps gave it."""
        self._places = {inside: self.home / outside for inside, outside in image.items()}
        for mount, volume in mounts_of(pod, spec):
            self._places[mount["mountPath"].rstrip("/")] = self._place(volume) / mount.get("subPath", "")
        # A driver hands its own, already moved, paths to its executors. Those match first, and stay.
        real = {str(place): place for place in (pod.folder.parent, *image.values()) if place.is_absolute()}
        self._places = real | self._places
        paths = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._paths = re.compile(rf"(?<![\w.-])(?:{paths})(?![\w.-])")

    def moved(self, text: str) -> str:
        def place(found: re.Match[str]) -> str:
            path = str(self._places[found[0]])
            return quote(path) if text.endswith("://", 0, found.start()) else path

        return self._paths.sub(place, text)

    async def prepare(self) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        for mount, volume in mounts_of(self.pod, self.spec):
            if "hostPath" not in volume or volume["hostPath"].get("type") == "DirectoryOrCreate":
                await self._fill(volume, mount.get("subPath", ""))
        server = urlsplit((await self.pod.client.credentials.access()).server)
        own = await environment_of(self.pod, self.spec)
        # Nothing else of the user's environment reaches the pod.
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "LANG": "C.UTF-8",
            "HOSTNAME": self.pod.name,
            "KUBERNETES_SERVICE_HOST": str(server.hostname),
            "KUBERNETES_SERVICE_PORT": str(server.port),
        } | {name: self.moved(value) for name, value in own.items()}
        self.command, self.args = (
            [self.moved(expand(word, own)) for word in self.spec.get(field, [])] for field in ("command", "args")
        )

    async def _fill(self, volume: Obj, sub_path: str) -> None:
        place = self._place(volume)
        place.mkdir(parents=True, exist_ok=True)
        for name, content in (await files_of(self.pod, volume)).items():
            text = content.decode(errors="surrogateescape")
            is_settings = "configMap" in volume and "\0" not in text
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(self.moved(text).encode(errors="surrogateescape") if is_settings else content)
            self.settings += [place / name] * is_settings
        if not (place / sub_path).exists():
            (place / sub_path).mkdir(parents=True)

    def _place(self, volume: Obj) -> Path:
        pod = self.pod
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        if "persistentVolumeClaim" in volume:
            claim: str = volume["persistentVolumeClaim"]["claimName"]
            return pod.folder.with_name("claims") / pod.client.name / pod.namespace / claim
        return pod.folder / "volumes" / str(volume["name"])


class Launcher(Protocol):
    """Knows one kind of image."""

    @property
    def image(self) -> Mapping[str, Path]:
        """Where the image's folders are on this machine. A relative path is in the container's own home."""

    def containers(self, pod: Obj) -> list[Obj]:
        """Those of a pod's containers that it runs, beginning with the first. None, if the pod is not for it."""

    async def command(self, container: Container) -> list[str]:
        """What the image's entry point would run. This may change the container's environment and files."""


async def run_locally(launcher: Launcher, sandbox: Path, pod: Pod) -> int:
    """The first container's exit code. The others are started again whenever they exit, until it does."""
    name = f"pod-{pod.uid}"
    if pod.inherited:  # Its exit code went with the kubelet stand-in that started it.
        pod.inherited = False
        end_all(sandbox, f"{name}-*")
        return KILLED
    processes: list[tuple[Obj, Process]] = []
    for spec in launcher.containers(pod.obj):
        container = Container(pod, spec, launcher.image)
        await container.prepare()
        command, label = await launcher.command(container), f"{name}-{spec['name']}"
        processes.append((spec, Process(sandbox, label, command, env=container.env, cwd=container.home, log=pod.log)))
    readiness, main = Readiness(pod, [spec for spec, _ in processes]), processes[0][1]

    async def run(spec: Obj, process: Process) -> None:
        while True:
            await first(process.wait(), readiness.probe(spec))
            await process.kill()
            if process is main:
                return
            await readiness.set(spec, False)
            await asyncio.sleep(_RESTART_SECONDS)
            process.spawn()

    for _, process in processes:
        process.spawn()
    await pod.started(ready=readiness.ready)
    await first(*(run(*each) for each in processes), pod.until(lambda: pod.stopping))
    await first(main.stop(pod.grace), pod.until(lambda: pod.gone))
    for _, process in processes:
        await process.kill()
    return await main.wait()
