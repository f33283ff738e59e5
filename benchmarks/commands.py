"""Every command, run as a shell would run it: once on little, and once on much.

python -m benchmarks.commands [WORKLOADS_IN_FILES] [WORKLOADS_ON_THE_HUB] [offline|online|sandbox]...
"""

import asyncio
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import ONE_MEMBER, Bench, application, bench, manifest, policy
from federation.api.dialect import dump_yaml
from federation.api.objects import Obj
from federation.api.resources import CLUSTER, KUBEFLOW_APPLICATION, POD, POLICY
from federation.sandbox.fleet import FEDERATION
from federation.spark.kubeflow.status import NAME_LABEL

FEW, MEMBERS, NAMESPACE = 6, 3, "default"
ONLINE = (
    "init",
    "get",
    "get -A -o json",
    "get -A -o yaml",
    "get sparkapplication/pi",
    "get clusters",
    "get policies",
    "explain sparkapplication/pi",
    "explain pi",
    "logs pi",
    "plan -f new.yaml",
    "plan -f policy.yaml",
    "suspend app-1",
    "resume app-1",
    "cordon member3",
    "drain member3 --dry-run",
    "drain member3",
    "uncordon member3",
    "unjoin member3",
)


class Shell:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.times: defaultdict[str, list[str]] = defaultdict(list)

    def write(self, name: str, *objects: Obj) -> None:
        (self.folder / name).write_text("---\n".join(map(dump_yaml, objects)))

    async def run(self, command: str, *options: str) -> None:
        """The table leaves out the options."""
        words = [*FEDERATION, *shlex.split(command), *options]
        cpu, started = _cpu_of_children(), time.monotonic()
        done = await asyncio.to_thread(subprocess.run, words, cwd=self.folder, input=b"", capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{command}: {done.stderr.decode()}")
        self.times[command].append(f"{time.monotonic() - started:7.2f} {_cpu_of_children() - cpu:6.2f}")

    def report(self, *columns: str) -> None:
        print(f"\n{'Seconds in all, and of its own CPU':56}", *(f"{title:>14}" for title in columns), sep="   ")
        for command, times in self.times.items():
            print(f"{command:56}", *times, sep="   ", flush=True)
        self.times.clear()


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def applications(stop: int, start: int = 0) -> list[Obj]:
    return [application(NAMESPACE, f"app-{number}") for number in range(start, stop)]


async def offline(shell: Shell, workloads: int) -> None:
    room = {"resourceSummary": {"allocatable": {"cpu": "100k", "memory": "100Ti"}}}
    shell.write("clusters.yaml", *(manifest(CLUSTER, "", f"member{n}", status=room) for n in range(MEMBERS)))
    shell.write("one.yaml", *applications(1))
    await shell.run("--help")
    await shell.run("interpret --operation interpretComponent", "--observed-file=one.yaml")
    for count in (FEW, workloads):
        shell.write("all.yaml", policy(NAMESPACE, KUBEFLOW_APPLICATION, ONE_MEMBER), *applications(count))
        await shell.run("validate -f all.yaml")
        await shell.run("plan -f all.yaml --clusters clusters.yaml")
    shell.report(f"{FEW} in files", f"{workloads:,} in files")


async def online(shell: Shell, workloads: int) -> None:
    # The pace of evictions would hide what a drain costs.
    async with bench(MEMBERS, "--eviction-rate=10000") as fleet:
        fleet.play_operators()
        await fleet.hub.create(POLICY, policy(NAMESPACE, KUBEFLOW_APPLICATION, ONE_MEMBER))
        await _start_driver(fleet)
        shell.write("new.yaml", application(NAMESPACE, "new"))
        shell.write("policy.yaml", policy(NAMESPACE, KUBEFLOW_APPLICATION, ONE_MEMBER, priority=1))
        hub, member = fleet.sandbox.hub, fleet.sandbox.members["member3"]
        await member.manager.start()  # It issues the token that `join` asks for.
        for start, stop in ((0, FEW), (FEW, workloads)):
            await fleet.run_applications(applications(stop, start))
            for command in ONLINE:
                await shell.run(command, f"--kubeconfig={hub.kubeconfig}")
            await shell.run(
                "join member3 --no-operator",
                f"--kubeconfig={hub.kubeconfig}",
                f"--cluster-kubeconfig={member.kubeconfig}",
            )
    shell.report(f"{FEW} on the hub", f"{workloads:,} there")


async def _start_driver(fleet: Bench) -> None:
    """An application in the first member whose driver has a log."""
    member = fleet.sandbox.members["member1"]
    await member.create_namespace(NAMESPACE)
    await fleet.sandbox.kubelet.start()
    selector = {"apiVersion": KUBEFLOW_APPLICATION.api_version, "kind": "SparkApplication", "name": "pi"}
    there = {"clusterAffinity": {"clusterNames": [member.name]}}
    await fleet.hub.create(
        POLICY, manifest(POLICY, NAMESPACE, "pi", spec={"resourceSelectors": [selector], "placement": there})
    )
    await fleet.run_applications([application(NAMESPACE, "pi")])
    metadata = {"namespace": NAMESPACE, "name": "pi-driver", "labels": {NAME_LABEL: "pi", "spark-role": "driver"}}
    spec = {"nodeName": "node0", "containers": [{"name": "main", "image": "nginx:1"}]}
    await member.client.create(POD, {"metadata": metadata, "spec": spec})


async def sandbox(shell: Shell) -> None:
    await shell.run("sandbox up --simulate", "--dir=sandbox")
    await shell.run("sandbox down", "--dir=sandbox")
    await shell.run("demo --simulate")
    shell.report("2 members")


async def main(in_files: str = "5000", on_hub: str = "2000", *parts: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shell = Shell(Path(folder))
        if "offline" in parts or not parts:
            await offline(shell, int(in_files))
        if "online" in parts or not parts:
            await online(shell, int(on_hub))
        if "sandbox" in parts or not parts:
            await sandbox(shell)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
