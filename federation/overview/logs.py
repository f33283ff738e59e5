"""Reading a workload's logs from whichever members run it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref, annotations_of, dig
from federation.api.resources import CLUSTER, POD, SECRET
from federation.hub.fleet.link import access_to
from federation.interpret.interpreter import Interpreter
from federation.kube.access import Credentials, Fixed
from federation.kube.client import Client
from federation.kube.errors import Forbidden
from federation.overview.members import read_cluster
from federation.overview.workloads import Workload

MOST_FOLLOWED = 50
START_SECONDS = 60
_POLL_SECONDS = 0.5


class Source(NamedTuple):
    member: Client
    pod: Obj

    def __str__(self) -> str:
        return f"{self.member.name}/{self.pod['metadata']['name']}"


@dataclass
class Logs:
    """An empty `component` stands for the driver, or else for the first component."""

    hub: Client
    workload: Workload
    interpreter: Interpreter
    credentials: Credentials | None = None
    """The user's own for the one member that is read, instead of the hub's."""
    member: str = ""
    component: str = ""
    pod: str = ""
    container: str = ""
    follow: bool = False
    tail: int = -1

    async def read(self, on_line: Callable[[str, bytes], None]) -> None:
        """`on_line` gets the line's source, or "" if there can be only one. One member's failure stops no other."""
        members, failures, found = self._members(), list[str](), list[Source]()
        chosen = self._component()

        async def read_member(name: str) -> None:
            try:
                async with Client(self.credentials or await self._hub_credentials(name), name) as client:
                    sources = await self._sources(client, chosen)
                    several = len(members) > 1 or len(sources) > 1
                    streams = [self._stream(each, str(each) if several else "", on_line) for each in sources]
                    problems = await asyncio.gather(*streams) if self.follow else [await each for each in streams]
                    failures.extend(filter(None, problems))
                    found.extend(sources)
            except FederationError as error:
                failures.append(f"{name}: {error}")

        if self.follow:
            await asyncio.gather(*map(read_member, members))
        else:
            for name in members:
                await read_member(name)
        if failures:
            raise FederationError("; ".join(failures))
        if not found:
            wanted = f"pod {self.pod}" if self.pod else f"{chosen} pod".strip()
            raise FederationError(f"{self.workload.ref} has no {wanted} that has started in {', '.join(members)}")

    def _members(self) -> list[str]:
        ref, members = self.workload.ref, [copy.member for copy in self.workload.copies]
        if not members:
            raise FederationError(f"{ref} is in no member: {self.workload.message or self.workload.state}")
        if self.member and self.member not in members:
            raise FederationError(f"{ref} is not in {self.member}, but in {', '.join(members)}")
        if self.credentials and not self.member and len(members) > 1:
            raise FederationError(
                f"{ref} is in {', '.join(members)}; say with --member which one the kubeconfig is for"
            )
        return [self.member] if self.member else members

    def _component(self) -> str:
        names: list[str] = [each["name"] for each in self.workload.binding()["spec"].get("components", ())]
        if self.component and self.component not in names:
            has = ", ".join(names) or "none"
            raise FederationError(f"{self.workload.ref} has no component {self.component}; it has {has}")
        return self.component or ("" if self.pod else next(iter(names), ""))

    async def _hub_credentials(self, name: str) -> Credentials:
        try:
            cluster = read_cluster(await self.hub.get(CLUSTER, "", name))
            secret = await self.hub.find(SECRET, cluster.spec.secret_ref.namespace, cluster.spec.secret_ref.name)
        except Forbidden:
            raise FederationError(
                "you may not read the hub's credential for it; give your own with --member-kubeconfig or "
                "--member-context"
            ) from None
        return Fixed(access_to(cluster, secret))

    async def _sources(self, member: Client, component: str) -> list[Source]:
        """When following a workload that has not ended, waits a while for a pod to start."""
        selector = self.interpreter.pod_selector(self.workload.ref.name)
        query = {"labelSelector": selector} if selector else {}
        patient = self.follow and not dig(self.workload.binding(), "status", "run", "finishedAt")
        deadline = time.monotonic() + START_SECONDS * patient
        while True:
            listed = await member.list(POD, self.workload.ref.namespace, **query)
            pods = [pod for pod in listed if self._wants(pod, component)]
            started = [Source(member, pod) for pod in pods if dig(pod, "status", "phase") != "Pending"]
            if self.follow and len(started) > MOST_FOLLOWED:
                raise FederationError(
                    f"{len(started)} pods are more than {MOST_FOLLOWED} to follow; name one with --pod"
                )
            if started or time.monotonic() >= deadline:
                return started
            await asyncio.sleep(_POLL_SECONDS)

    def _wants(self, pod: Obj, component: str) -> bool:
        name, role = self.interpreter.pod_owner(pod) or ("", "")
        own = name == self.workload.ref.name
        return own and component in ("", role) and self.pod in ("", pod["metadata"]["name"])

    async def _stream(self, source: Source, label: str, on_line: Callable[[str, bytes], None]) -> str:
        """Returns what went wrong, if anything."""
        default = annotations_of(source.pod).get("kubectl.kubernetes.io/default-container")
        query = {"container": self.container or default or source.pod["spec"]["containers"][0]["name"]}
        query |= {"follow": "true"} if self.follow else {}
        query |= {"tailLines": str(self.tail)} if self.tail >= 0 else {}
        try:
            async for line in source.member.lines(POD.path(*Ref.of(source.pod).key, "log"), query):
                on_line(label, line)
        except FederationError as error:
            return f"{source}: {error}"
        return ""
