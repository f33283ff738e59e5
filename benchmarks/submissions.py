"""How many Spark applications a minute the operator submits, beside spark-submit on the same API server.

python -m benchmarks.submissions [APPLICATIONS] [SPARK_SUBMITS]

A submission counts once its driver Pod, Services and ConfigMap exist and its status says so. The time includes
creating the applications, through the webhook. The API server and etcd share the machine; no pod is run.
"""

import asyncio
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import application
from federation.api.objects import dig
from federation.api.resources import KUBEFLOW_APPLICATION, POD
from federation.kube.client import Client
from federation.sandbox import tools
from federation.sandbox.fleet import Sandbox
from federation.sandbox.planes import Plane

NAMESPACE = "default"
IMAGE, MAIN_CLASS, JAR = "spark:4.0.0", "org.example.Main", "local:///opt/app/main.jar"


async def through_operator(client: Client, names: list[str]) -> float:
    """Seconds until all are SUBMITTED."""
    since = (await client.request("GET", KUBEFLOW_APPLICATION.path(NAMESPACE)))["metadata"]["resourceVersion"]
    waiting, started = set(names), time.monotonic()
    creating = asyncio.gather(*(client.create(KUBEFLOW_APPLICATION, application(NAMESPACE, name)) for name in names))
    while waiting:
        async for event in client.watch(KUBEFLOW_APPLICATION, NAMESPACE, since):
            metadata, state = event["object"]["metadata"], dig(event, "object", "status", "applicationState")
            since = metadata["resourceVersion"]
            if state:
                if state["state"] != "SUBMITTED":
                    sys.exit(f"{metadata['name']} was not submitted: {state}")
                waiting.discard(metadata["name"])
            if not waiting:
                break
        if creating.done():
            creating.result()
    return time.monotonic() - started


async def through_spark_submit(plane: Plane, count: int) -> float:
    """Seconds for that many, with one running on each core."""
    package = importlib.util.find_spec("pyspark")
    assert package
    home, turns = Path(str(package.origin)).parent, asyncio.Semaphore(len(os.sched_getaffinity(0)))
    env = {"KUBECONFIG": str(plane.kubeconfig), "JAVA_HOME": str(await tools.java_home()), "SPARK_HOME": str(home)}
    settings = {
        "spark.kubernetes.container.image": IMAGE,
        "spark.kubernetes.namespace": NAMESPACE,
        "spark.kubernetes.authenticate.driver.serviceAccountName": "spark",
        "spark.kubernetes.submission.waitAppCompletion": "false",
    }
    command = ["bash", str(home / "bin/spark-submit"), "--master", f"k8s://{plane.server}", "--deploy-mode", "cluster"]
    command += [*(word for key, value in settings.items() for word in ("--conf", f"{key}={value}"))]
    command += ["--class", MAIN_CLASS, JAR]

    async def submit() -> None:
        async with turns:
            await asyncio.to_thread(subprocess.run, command, env=os.environ | env, check=True, capture_output=True)

    started = time.monotonic()
    await asyncio.gather(*(submit() for _ in range(count)))
    return time.monotonic() - started


async def main(applications: int = 1000, submits: int = 6) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), members=1, simulate=True) as sandbox:
            [plane], [operator] = sandbox.members.values(), sandbox.operators.values()
            await sandbox.etcd.process.start()
            await plane.api_server.start()
            await plane.create_namespace(NAMESPACE)
            await sandbox.start_operators()
            await through_operator(plane.client, ["warm-up"])

            theirs = submits / await through_spark_submit(plane, submits) * 60
            process = psutil.Process(operator.pid)
            before = sum(process.cpu_times()[:2])
            ours = applications / await through_operator(plane.client, [f"a{n}" for n in range(applications)]) * 60
            cpu, memory = (sum(process.cpu_times()[:2]) - before) / applications, process.memory_info().rss
            drivers = len(await plane.client.list(POD, NAMESPACE, labelSelector="spark-role=driver"))
    if drivers != applications + submits + 1:
        sys.exit(f"there are {drivers} drivers for {applications + submits + 1} submissions")
    print(f"spark-submit  {theirs:7.0f} a minute ({submits} submissions)")
    print(f"operator      {ours:7.0f} a minute ({applications} submissions), {ours / theirs:.0f} times as many")
    print(f"              {cpu * 1000:.1f} ms of its CPU for each, and {memory >> 20} MiB in all")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
