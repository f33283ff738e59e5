"""What the hub controller costs as live applications accumulate, at a restart, and when idle.

python -m benchmarks.scale [APPLICATIONS] [MEMBERS]
"""

import asyncio
import sys
import time

from benchmarks.harness import ONE_MEMBER, Bench, application, bench, policy
from federation.api.resources import KUBEFLOW_APPLICATION, POLICY

STEPS = 10
IDLE_SECONDS = 30


async def grow(fleet: Bench, applications: int) -> None:
    """Each step is a burst into a namespace of its own, on top of the earlier ones. The first and last are measured."""
    await add(fleet, "warm", 50)
    empty, step = fleet.memory, applications // STEPS

    async def measure(number: int) -> None:
        async with fleet.measured() as cost:
            await add(fleet, f"step-{number}", step)
        each = (fleet.memory - empty) * 1024 / (number * step)
        figures = f"{step / cost.seconds:7.1f} {cost.cpu / step * 1000:11.1f} {cost.writes / step:11.1f}"
        print(f"{number * step:7} {figures} {fleet.memory:5.0f} {each:8.1f}", flush=True)

    print("   live  apps/s  CPU ms/app  writes/app   MiB  KiB/app")
    await measure(1)
    for number in range(2, STEPS):
        await add(fleet, f"step-{number}", step)
    await fleet.settle()
    await measure(STEPS)


async def add(fleet: Bench, namespace: str, count: int) -> None:
    await fleet.hub.create(POLICY, policy(await fleet.namespace(namespace), KUBEFLOW_APPLICATION, ONE_MEMBER))
    await fleet.run_applications([application(namespace, f"app-{n}") for n in range(count)])


async def restart(fleet: Bench) -> None:
    controller = fleet.sandbox.hub_controller
    await controller.restart()
    while await fleet.reconciles() < len(fleet.running):  # noqa: ASYNC110
        await asyncio.sleep(1)
    await fleet.settle()
    print(f"a restart made {await fleet.writes()} writes, and took {fleet.cpu:.1f} s of CPU and {fleet.memory:.0f} MiB")
    await controller.stop()
    started = time.monotonic()
    controller.spawn()
    await fleet.run_applications([application("warm", "newcomer")])
    print(f"an application created at a restart was RUNNING on the hub after {time.monotonic() - started:.1f} s")
    await fleet.settle()


async def idle(fleet: Bench) -> None:
    before = fleet.cpu
    await asyncio.sleep(IDLE_SECONDS)
    print(f"idle, the controller used {(fleet.cpu - before) / IDLE_SECONDS:.2%} of a core")


async def main(applications: int = 10_000, members: int = 10) -> None:
    async with bench(members) as fleet:
        fleet.play_operators()
        await grow(fleet, applications)
        await restart(fleet)
        await idle(fleet)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
