"""Submits the demo's applications to a sandbox's hub, and tells what becomes of them."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files

import orjson
from rich.console import Console
from rich.markup import escape

from federation.api.binding import Binding
from federation.api.cluster import Cluster
from federation.api.dialect import load_documents
from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref, dig, key_of
from federation.api.resources import BINDING, CLUSTER, CONFIG_MAP, KUBEFLOW_APPLICATION, POD, POLICY
from federation.api.words import counted
from federation.sandbox.fleet import Sandbox

RUN_SECONDS = 300
BLOCKS = 12
"""The input of primes.yaml, in blocks of 10,000 numbers."""

_RESOURCES = {resource.kind_name: resource for resource in (CONFIG_MAP, POLICY, KUBEFLOW_APPLICATION)}


class Story:
    def __init__(self, sandbox: Sandbox, console: Console) -> None:
        self._sandbox, self._hub, self._console = sandbox, sandbox.hub.client, console
        self._began = time.monotonic()

    async def tell(self) -> None:
        """Raises FederationError unless both applications complete with the output that they should have."""
        self._chapter("Starting a hub and two members, each a real Kubernetes control plane")
        await self._sandbox.start()
        for cluster in map(Cluster.model_validate, await self._hub.list(CLUSTER)):
            where = f"{cluster.spec.provider}, {cluster.spec.region}, {cluster.metadata.labels['environment']}"
            self._say(f"{cluster.metadata.name} is Ready: Kubernetes {cluster.status.kubernetes_version}, {where}")

        self._chapter("A PySpark application goes to the production member, and its status comes back")
        for member, line in (await self.run("pi.yaml", "Pi is roughly")).items():
            self._say(f"the driver in {member} says: {line}", "bold green")

        self._chapter("One application is split 2:1 over both members")
        lines = await self.run("primes.yaml", "Primes by block:")
        parts = {member: orjson.loads(line.partition(":")[2]) for member, line in lines.items()}
        for member, counts in parts.items():
            blocks, primes = ", ".join(str(block) for block, _ in counts), sum(count for _, count in counts)
            self._say(f"the driver in {member} counted {primes:,} primes in blocks {blocks}")
        if not self._sandbox.simulate:
            total = covered_once([pair for counts in parts.values() for pair in counts])
            self._say(f"the parts covered all {BLOCKS} blocks exactly once: {total:,} primes in all", "bold green")

    async def run(self, manifest: str, result: str) -> dict[str, str]:
        """Run a manifest's application to its end. Returns, by member, the driver's line that starts with `result`."""
        for document in load_documents(files(__package__).joinpath(manifest).read_text()):
            application = await self._hub.create(_RESOURCES[document.value["kind"]], document.value)
        self._say(f"applied {manifest} to the hub: a program, a policy and a SparkApplication")
        binding = await self._follow(application)
        if self._sandbox.simulate:
            self._say("the pods were only pretended, so there is no output to show")
            return {}
        lines = {}
        for target in binding.spec.clusters:
            log = await self._driver_log(target.name, application)
            found = [line for line in log if line.startswith(result)]
            if len(found) != 1:
                raise FederationError(f"the driver in {target.name} printed {len(found)} lines of {result!r}")
            lines[target.name] = found[0]
        return lines

    async def _follow(self, application: Obj) -> Binding:
        namespace, name = key_of(application)
        told: set[str] = set()
        deadline = time.monotonic() + RUN_SECONDS
        while True:
            application = await self._hub.get(KUBEFLOW_APPLICATION, namespace, name)
            bindings = map(Binding.model_validate, await self._hub.list(BINDING, namespace))
            binding = next((each for each in bindings if each.spec.resource.ref == Ref.of(application)), None)
            for line in _facts(binding) if binding else ():
                if line not in told:
                    told.add(line)
                    self._say(line)
            state = dig(application, "status", "applicationState", "state")
            if binding and state == "COMPLETED":
                self._say(f"the hub shows {name} as COMPLETED")
                return binding
            if state in ("FAILED", "SUBMISSION_FAILED") or time.monotonic() > deadline:
                raise await self._failure(application, binding)
            for process in (*self._sandbox.controllers, self._sandbox.kubelet):
                if not process.running:
                    raise process.failure("exited")
            await asyncio.sleep(0.2)

    async def _failure(self, application: Obj, binding: Binding | None) -> FederationError:
        state = dig(application, "status", "applicationState", default={})
        outcome = f"{state.get('state', 'no state')} {state.get('errorMessage', '')}".strip()
        lines = [f"{application['metadata']['name']} did not complete: {outcome}"]
        for target in binding.spec.clusters if binding else ():
            log = await self._driver_log(target.name, application)
            lines += [f"The end of the driver's log in {target.name}:", *log[-20:]]
        return FederationError("\n".join(lines))

    async def _driver_log(self, member: str, application: Obj) -> list[str]:
        client, (namespace, name) = self._sandbox.members[member].client, key_of(application)
        copy = await client.find(KUBEFLOW_APPLICATION, namespace, name)
        try:
            path = POD.path(namespace, dig(copy, "status", "driverInfo", "podName", default=f"{name}-driver"), "log")
            return [line.decode(errors="replace") async for line in client.lines(path)]
        except FederationError as error:
            return [str(error)]

    def _chapter(self, title: str) -> None:
        self._console.print(f"\n[bold]{title}")

    def _say(self, line: str, style: str = "none") -> None:
        self._console.print(f"[dim]{time.monotonic() - self._began:5.1f}s[/]  [{style}]{escape(line)}")


def covered_once(counts: list[tuple[int, int]]) -> int:
    """The sum of the counts, if they are of every block of the input exactly once."""
    seen, wanted = Counter(block for block, _ in counts), Counter(range(BLOCKS))
    if seen != wanted:
        missed, extra = sorted(wanted - seen), sorted(seen - wanted)
        raise FederationError(f"the parts did not cover the input exactly once: missed {missed}, extra {extra}")
    return sum(count for _, count in counts)


def _facts(binding: Binding) -> Iterator[str]:
    for component in binding.spec.components:
        requests = component.replica_requirements.resource_request if component.replica_requirements else {}
        size = f"{requests.get('cpu')} CPU and {requests.get('memory')}"
        yield f"needs {counted(component.replicas, component.name)} of {size}"
    for target in binding.spec.clusters:
        pods = " and ".join(counted(each.replicas, each.name) for each in target.components or binding.spec.components)
        yield f"placed in {target.name}: {pods}"
    for condition in binding.status.conditions:
        if condition.status == "False" and condition.message:
            yield f"not yet {condition.type}: {condition.message}"
    for copy in binding.status.aggregated_status:
        if state := dig(copy.status, "applicationState", "state"):
            running = sum(each == "RUNNING" for each in dig(copy.status, "executorState", default={}).values())
            executors = f", with {counted(running, 'executor')}" if running and state == "RUNNING" else ""
            yield f"{copy.cluster_name}: {state}{executors}"
