"""What really ran. It watches the API servers directly, and trusts nothing that the hub says of its members."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from federation.api.objects import annotations_of, dig
from federation.api.resources import JOB, KUBEFLOW_APPLICATION, POD
from federation.kube.errors import KubeError

MARK = "example.com/application"
"""An annotation on a workload and on the pod that does its work. No two workloads have the same."""


@dataclass
class Attempt:
    """One pod. Its times are revisions of the etcd that all the planes share, so they compare across members."""

    member: str
    name: str
    began: int
    alive: int
    """The last revision at which it is known not to have ended."""
    phase: str = "Pending"


class Observer:
    def __init__(self, fleet, namespace, on_end=lambda member, mark: None):
        """`on_end` hears of each pod that ends of its own accord."""
        self._fleet, self._namespace, self._on_end = fleet, namespace, on_end
        self._attempts = {}
        self.runs = defaultdict(lambda: defaultdict(list))
        """By mark and then by part, the attempts."""
        self.results = defaultdict(list)
        """By mark, each change in the result on the hub: Succeeded, Failed, or None if it was taken back."""

    async def __aenter__(self):
        hub, members = self._fleet.hub.client, self._fleet.members.values()
        watches = [self._follow(hub, resource, self._workload) for resource in (KUBEFLOW_APPLICATION, JOB)]
        watches += [self._follow(member.client, POD, partial(self._pod, member.name)) for member in members]
        self._watches = asyncio.gather(*watches)
        return self

    async def __aexit__(self, *_):
        self._watches.cancel()
        with suppress(asyncio.CancelledError):
            await self._watches

    def attempts(self, mark):
        return [attempt for part in self.runs[mark].values() for attempt in part]

    def double_runs(self):
        """Each pod that began while another of the same part lived, or after one had succeeded."""
        found = []
        for mark, parts in self.runs.items():
            for part, attempts in parts.items():
                for first, second in pairwise(sorted(attempts, key=lambda attempt: attempt.began)):
                    if first.phase == "Succeeded" or second.began < first.alive:
                        found.append(f"{mark}, part {part}: {second} followed {first}")
        return found

    async def _follow(self, client, resource, see):
        """It lists again within moments of a break, and no pod that does any work is as short-lived as that."""
        while True:
            with suppress(KubeError):
                async for page in client.pages(resource, self._namespace):
                    revision = page["metadata"]["resourceVersion"]
                    for obj in page["items"]:
                        see(obj, int(revision), None)
                while True:
                    async for event in client.watch(resource, self._namespace, revision):
                        revision = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            see(event["object"], int(revision), event["type"])
            await asyncio.sleep(0.1)

    def _pod(self, member, pod, revision, event):
        metadata, phase = pod["metadata"], dig(pod, "status", "phase")
        if not (mark := annotations_of(pod).get(MARK)):
            return
        if (attempt := self._attempts.get(metadata["uid"])) is None:
            began = int(metadata["resourceVersion"])
            attempt = self._attempts[metadata["uid"]] = Attempt(member, metadata["name"], began, began)
            env = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0].get("env", ())}
            self.runs[mark][int(env.get("FEDERATION_PART_INDEX", 0))].append(attempt)
        if attempt.phase in ("Succeeded", "Failed"):
            return
        ended = phase in ("Succeeded", "Failed")
        # A list does not say when a pod ended.
        attempt.alive = revision if event or not ended else attempt.alive
        attempt.phase = phase
        if ended and "deletionTimestamp" not in metadata:
            self._on_end(member, mark)

    def _workload(self, workload, *_):
        state = dig(workload, "status", "applicationState", "state")
        conditions = [each["type"] for each in dig(workload, "status", "conditions", default=())]
        result = next((_RESULTS[word] for word in (state, *conditions) if word in _RESULTS), None)
        results = self.results[annotations_of(workload).get(MARK)]
        if result != (results[-1] if results else None):
            results.append(result)


_RESULTS = {"COMPLETED": "Succeeded", "Complete": "Succeeded", "FAILED": "Failed", "Failed": "Failed"}
