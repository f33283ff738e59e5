"""A local fleet: a hub and its members, with this project's controllers running in them."""

import asyncio
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, Self

import aiohttp
import orjson

from federation.api.cluster import Cluster
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.objects import Obj
from federation.api.resources import CLUSTER, KUBEFLOW_APPLICATION, NAMESPACE, NODE, SECRET
from federation.hub.installation import prepare_hub
from federation.sandbox import tools
from federation.sandbox.folder import claim
from federation.sandbox.planes import HUB, Authority, Etcd, Plane
from federation.sandbox.processes import PYTHON_MODULE, Process, Watchdog, end_all, free_port, listens

FEDERATION = (*PYTHON_MODULE, "federation")
NODES = 4
NODE_ROOM = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "250"}

_SITES = (
    ("aws", "us-east", "production"),
    ("gcp", "eu-west", "staging"),
    ("azure", "ap-south", "production"),
)


class Controller(Process):
    """One replica of `federation hub` or `federation operator`, or a `federation dashboard`."""

    def __init__(self, folder: Path, name: str, plane: Plane, *arguments: str) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        """Where it listens."""
        command = [*FEDERATION, *arguments, f"--kubeconfig={plane.kubeconfig}", f"--listen={address}"]
        super().__init__(folder, name, command, lambda: _answers(f"{self.url}/readyz"))


class Sandbox:
    """An async context manager, which starts nothing by itself and ends everything unless `keep` was called.

    `start` brings up the whole fleet; `start_planes`, `start_operators` and `start_hub` each bring up a piece.
    Every process is a `Process`, which can be stopped, killed, paused and started again by itself.
    """

    def __init__(self, folder: Path, members: int = 2, *, simulate: bool = False) -> None:
        self.folder = folder.resolve()
        self.simulate = simulate
        self._names = [f"member{number + 1}" for number in range(members)]
        self._kept = False

    async def __aenter__(self) -> Self:
        self.tools = await tools.fetch(*tools.KUBERNETES)
        """The folder that holds kubectl, etcdctl and the servers."""
        self._java = None if self.simulate else await tools.java_home()
        folder = claim(self.folder, (HUB, *self._names))
        authority = Authority(folder / "pki")
        self.etcd = Etcd(folder, self.tools, authority)
        self.planes = {name: Plane(name, folder, self.tools, authority, self.etcd) for name in (HUB, *self._names)}
        self.hub = self.planes[HUB]
        self.members = {name: self.planes[name] for name in self._names}
        self.controllers: list[Controller] = []
        """Every replica of the hub controller and of the operators."""
        self.hub_controller = self.add_hub_replica()
        self.operators = {name: self.add_operator_replica(name) for name in self.members}
        self.dashboard = Controller(folder, "dashboard", self.hub, "dashboard")
        self._kubelet_ports = {name: free_port() for name in self.members}
        self.kubelet = self._prepare_kubelet(authority)
        self._watchdog = Watchdog(folder)
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._kept:
            end_all(self.folder)
        self._watchdog.dismiss()
        for plane in self.planes.values():
            await plane.client.close()

    def keep(self) -> None:
        """Leave the processes running, for `folder.remove` to end."""
        self._kept = True

    async def start(self, *, dashboard: bool = False) -> None:
        await self._start_servers()
        await together(self.start_operators(), self.init_hub())
        # Only now can the managers' garbage collectors, and the dashboard, see every CRD.
        await together(self._connect_hub(), self._start_managers(), *([self.dashboard.start()] if dashboard else []))

    async def start_planes(self) -> None:
        """Kubernetes alone: no CRD, controller or registration of this project's."""
        await self._start_servers()
        await self._start_managers()

    async def start_operators(self) -> None:
        async def start(member: Plane) -> None:
            operator = self.operators[member.name]
            await operator.start()
            await operator.until(lambda: member.client.request("GET", KUBEFLOW_APPLICATION.path()), "serving its CRDs")
            await member.notice_crds()

        await together(*map(start, self.members.values()))

    async def start_hub(self) -> None:
        """Install the CRDs, register the members, start the hub controller and wait until they are Ready."""
        await self.init_hub()
        await self._connect_hub()

    async def init_hub(self) -> None:
        await prepare_hub(self.hub.client)
        await self.hub.notice_crds()

    async def register(self, name: str, endpoint: str | None = None) -> None:
        """Write a member's Cluster and Secret. `endpoint` is where the hub reaches it, such as through a proxy."""
        member, hub = self.members[name], self.hub.client
        provider, region, zone, environment = self._site(name)
        secret = {"namespace": SYSTEM_NAMESPACE, "name": name}
        credential = {"caBundle": member.authority, "token": member.token}
        spec = {
            "id": (await member.client.get(NAMESPACE, "", "kube-system"))["metadata"]["uid"],
            "apiEndpoint": endpoint or member.server,
            "secretRef": secret,
            "provider": provider,
            "region": region,
            "zones": [zone],
        }
        metadata = {"name": name, "labels": {"environment": environment}}
        await hub.apply(NAMESPACE, {"metadata": {"name": SYSTEM_NAMESPACE}}, manager="sandbox")
        await hub.apply(SECRET, {"metadata": secret, "stringData": credential}, manager="sandbox")
        await hub.apply(CLUSTER, {"metadata": metadata, "spec": spec}, manager="sandbox")

    def add_hub_replica(self) -> Controller:
        """Another hub controller, not yet started."""
        return self._add_controller(self.hub, "hub")

    def add_operator_replica(self, member: str) -> Controller:
        return self._add_controller(self.members[member], "operator", "--install-crds")

    async def add_node(self, member: str, name: str, room: Obj = NODE_ROOM, labels: Obj | None = None) -> Obj:
        """A Ready node whose pods the kubelet stand-in runs."""
        _, region, zone, _ = self._site(member)
        labels = {
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "topology.kubernetes.io/region": region,
            "topology.kubernetes.io/zone": zone,
        } | (labels or {})
        status = {
            "capacity": {"pods": "110"} | room,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._kubelet_ports[member]}},
        }
        node = {"metadata": {"name": name, "labels": labels}, "status": status}
        return await self.members[member].client.create(NODE, node)

    async def _start_servers(self) -> None:
        async def start(plane: Plane) -> None:
            await plane.api_server.start()
            await plane.create_namespace("default")
            if plane.scheduler:
                plane.scheduler.spawn()
                await together(*(self.add_node(plane.name, f"{plane.name}-node{n + 1}") for n in range(NODES)))

        await self.etcd.process.start()
        await together(*map(start, self.planes.values()))
        self.kubelet.spawn()

    async def _start_managers(self) -> None:
        await together(self.kubelet.start(), *(plane.manager.start() for plane in self.planes.values()))

    async def _connect_hub(self) -> None:
        await together(*map(self.register, self.members))
        await self.hub_controller.start()
        await self.hub_controller.until(self._members_ready, "connected to every member")

    async def _members_ready(self) -> bool:
        clusters = await self.hub.client.list(CLUSTER)
        return all(Cluster.model_validate(cluster).ready for cluster in clusters)

    def _add_controller(self, plane: Plane, command: str, *options: str) -> Controller:
        name = f"{plane.name}-{'controller' if plane is self.hub else command}"
        if earlier := sum(each.name.startswith(name) for each in self.controllers):
            name += f"-{earlier + 1}"
        self.controllers.append(Controller(self.folder, name, plane, command, *options))
        return self.controllers[-1]

    def _prepare_kubelet(self, authority: Authority) -> Process:
        certificate, key = authority.issue("kubelet")
        members = [
            {"name": name, "server": member.server, "token": member.token, "port": self._kubelet_ports[name]}
            for name, member in self.members.items()
        ]
        files = {"authority": authority.file, "certificate": certificate, "key": key}
        settings = self.folder / "pki/kubelet.json"
        settings.write_bytes(
            orjson.dumps({"folder": self.folder, "java": self._java, "members": members, **files}, default=str)
        )
        command = [*PYTHON_MODULE, "federation.sandbox.kubelet", settings]
        return Process(self.folder, "kubelet", command, lambda: listens(*self._kubelet_ports.values()))

    def _site(self, member: str) -> tuple[str, str, str, str]:
        """A provider, region, zone and environment. No two members share a zone."""
        lap, index = divmod(self._names.index(member), len(_SITES))
        provider, region, environment = _SITES[index]
        return provider, region, f"{region}-{lap + 1}", environment


async def together(*steps: Coroutine[Any, Any, object]) -> None:
    """Run steps at once. The first failure cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for step in steps:
                tasks.create_task(step)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _answers(url: str) -> bool:
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(5)) as reply:
            return reply.ok
    except (aiohttp.ClientError, OSError):
        return False
