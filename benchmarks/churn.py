"""Whether the hub controller's memory stays flat while applications are created, placed and deleted.

python -m benchmarks.churn [APPLICATIONS]
"""

import asyncio
import sys
import time
from functools import partial

from benchmarks.harness import ONE_MEMBER, application, bench, in_lanes, policy, until
from federation.api.resources import BINDING, KUBEFLOW_APPLICATION, POLICY

ROUND = 500
REPORTS = 10


async def main(applications: int = 50_000) -> None:
    async with bench(members=2) as fleet:
        namespace = await fleet.namespace("churn")
        await fleet.hub.create(POLICY, policy(namespace, KUBEFLOW_APPLICATION, ONE_MEMBER))
        members = [fleet.watch(member, KUBEFLOW_APPLICATION) for member in fleet.sandbox.members.values()]
        bindings, started = fleet.watch(fleet.sandbox.hub, BINDING), time.monotonic()
        print("deleted  apps/s   MiB")
        for done in range(ROUND, applications + 1, ROUND):
            batch = [application(namespace, f"app-{number}") for number in range(done - ROUND, done)]
            await fleet.create(KUBEFLOW_APPLICATION, batch)
            await until(lambda: sum(map(len, members)) == ROUND)
            await in_lanes(partial(fleet.hub.delete, KUBEFLOW_APPLICATION, each) for each in batch)
            await until(lambda: not (bindings or any(members)))
            if done == ROUND or done % max(applications // REPORTS, ROUND) == 0:
                print(f"{done:7} {done / (time.monotonic() - started):7.1f} {fleet.memory:5.1f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
