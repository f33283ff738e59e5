"""How soon a queued application follows the end of the one before it, in a sandbox member with room for one.

python -m benchmarks.follower [APPLICATIONS]

The API servers, kube-scheduler, the hub and the operator are real. Pods are pretended.
"""

import asyncio
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.harness import ONE_MEMBER, application, policy, until
from federation.api.objects import Obj, dig
from federation.api.resources import KUBEFLOW_APPLICATION, POD, POLICY
from federation.kube.informer import Informer, Key
from federation.sandbox.fleet import Sandbox
from federation.sandbox.kubelet.pretend import RUN_SECONDS

NAMESPACE = "default"
STEPS = {"copy": "its copy is in the member", "Pending": "its driver pod exists", "Running": "its driver runs"}


async def main(count: int = 21) -> None:
    times: dict[str, list[float]] = {step: [] for step in (*STEPS, "Succeeded")}

    def note(_: Key, old: str | None, new: str | None) -> None:
        if new and new != old:
            times[new].append(time.monotonic())

    def phase(pod: Obj) -> str:
        return str(dig(pod, "status", "phase"))

    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), 1, simulate=True) as sandbox, asyncio.TaskGroup() as tasks:
            await sandbox.start()
            hub, watch = sandbox.hub.client, partial(Informer, sandbox.members["member1"].client, on_change=note)
            copies = watch(KUBEFLOW_APPLICATION, lambda _: "copy")
            watches = [
                tasks.create_task(each.run()) for each in (copies, watch(POD, phase, labelSelector="spark-role=driver"))
            ]
            await hub.create(POLICY, policy(NAMESPACE, KUBEFLOW_APPLICATION, ONE_MEMBER))
            # Each of the member's 4 nodes holds one such executor.
            pods = {
                "driver": {"serviceAccount": "spark", "annotations": {RUN_SECONDS: "1.5"}},
                "executor": {"cores": 40, "instances": 3},
            }
            for number in range(count):
                await hub.create(KUBEFLOW_APPLICATION, application(NAMESPACE, f"app{number}", **pods))
            await until(lambda: len(times["Succeeded"]) == count)
            for each in watches:
                each.cancel()

    print(f"{'ms from a driver pod succeeding until':44}{'least':>8}{'median':>8}{'most':>8}")
    for step, words in STEPS.items():
        delays = [1000 * (start - end) for end, start in zip(times["Succeeded"], times[step][1:], strict=False)]
        print(f"{'the next: ' + words:44}{min(delays):8.0f}{median(delays):8.0f}{max(delays):8.0f}")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
