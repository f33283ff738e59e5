"""How soon the dashboard and `federation get` show a large fleet, and how soon a page shows a change.

python -m benchmarks.dashboard [WORKLOADS]

A real API server holds the bindings, which are written here and not by a controller. The browser is a real one.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import in_lanes, manifest
from e2e.browser import Page, headless
from federation.api.objects import Obj, timestamp
from federation.api.resources import BINDING, KUBEFLOW_APPLICATION, NAMESPACE
from federation.sandbox.fleet import FEDERATION, Sandbox

NAMESPACES, MEMBERS, ROUNDS = 50, 20, 9
VIEWS = {
    "fleet": ("/", ".states a"),
    "workloads": ("/workloads", "tbody tr"),
    "a search": ("/workloads?search=app7+member3&sort=name", "tbody tr"),
    "one workload": (f"/workloads/{KUBEFLOW_APPLICATION.kind}/team0/app0", ".member"),
}
_WHEN_SHOWN = """
const [selector, words, done] = arguments;
const look = () => document.querySelector(selector)?.textContent.includes(words)
  ? requestAnimationFrame(() => done([performance.now(), Date.now()])) : setTimeout(look, 5);
look();
"""


def binding(number: int, phase: str = "Running") -> Obj:
    members = [f"member{(number + step) % MEMBERS}" for step in range(2)]
    needs = {"resourceRequest": {"cpu": "1", "memory": "896Mi"}}
    spec = {
        "resource": {
            "apiVersion": KUBEFLOW_APPLICATION.api_version,
            "kind": "SparkApplication",
            "name": f"app{number}",
        },
        "components": [{"name": role, "replicas": 2, "replicaRequirements": needs} for role in ("driver", "executor")],
        "clusters": [{"name": name} for name in members],
    }
    copy = {"applicationState": {"state": "RUNNING"}, "executorState": {f"exec-{n}": "RUNNING" for n in range(4)}}
    held = {"status": "True", "reason": "Success", "message": "", "lastTransitionTime": timestamp(time.time())}
    status = {
        "conditions": [{"type": name} | held for name in ("Scheduled", "FullyApplied")],
        "aggregatedStatus": [
            {"clusterName": name, "applied": True, "phase": phase, "status": copy} for name in members
        ],
    }
    return manifest(BINDING, f"team{number % NAMESPACES}", f"app{number}-sparkapplication", spec=spec, status=status)


async def shown(page: Page, selector: str, words: str = "") -> list[float]:
    """Milliseconds since the page was asked for, and since the epoch."""
    return await asyncio.to_thread(page.driver.execute_async_script, _WHEN_SHOWN, selector, words)


def report(what: str, milliseconds: list[float]) -> None:
    print(f"{what:32} median {statistics.median(milliseconds):6.0f} ms   worst {max(milliseconds):6.0f} ms", flush=True)


async def measure(sandbox: Sandbox, page: Page, workloads: int) -> None:
    hub, dashboard = sandbox.hub.client, sandbox.dashboard
    started = time.monotonic()
    await dashboard.start()
    print(f"{workloads:,} workloads: the dashboard is ready after {time.monotonic() - started:.1f} s")
    for name, (path, selector) in VIEWS.items():
        times = []
        for _ in range(ROUNDS):
            await page.open(dashboard.url + path)
            times.append((await shown(page, selector))[0])
        report(f"page: {name}", times)

    async def churn() -> None:
        while True:
            for phase in ("Succeeded", "Running"):
                await hub.patch(BINDING, "team1", "app1-sparkapplication", {"status": binding(1, phase)["status"]})
                await asyncio.sleep(0.02)

    await page.open(f"{dashboard.url}/workloads")
    await shown(page, "tbody tr")
    times, others = [], asyncio.create_task(churn())
    for phase in ("Failed", "Lost") * ROUNDS:
        await hub.patch(BINDING, "team0", "app0-sparkapplication", {"status": binding(0, phase)["status"]})
        written = time.time() * 1000
        times.append((await shown(page, "tbody .badge", phase))[1] - written)
    others.cancel()
    report("a change, amid others", times)
    print(f"the dashboard's memory: {psutil.Process(dashboard.pid).memory_info().rss >> 20} MiB")

    for scope in ("--namespace=team0", "--all-namespaces"):
        started = time.monotonic()
        command = *FEDERATION, "get", scope, f"--kubeconfig={sandbox.hub.kubeconfig}"
        table, _ = await (await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)).communicate()
        print(f"get {scope}: {len(table.splitlines()) - 1:,} rows in {time.monotonic() - started:.1f} s")


async def main(workloads: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), 0, simulate=True) as sandbox, headless() as page:
            hub = sandbox.hub.client
            await sandbox.etcd.process.start()
            await sandbox.hub.api_server.start()
            await sandbox.init_hub()
            await in_lanes(
                partial(hub.create, NAMESPACE, {"metadata": {"name": f"team{n}"}}) for n in range(NAMESPACES)
            )
            await in_lanes(partial(hub.create, BINDING, binding(number)) for number in range(workloads))
            await measure(sandbox, page, workloads)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
