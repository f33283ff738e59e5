"""Reading placement from a binding, and changing members for the length of a test."""

from contextlib import asynccontextmanager

from e2e.support import eventually
from e2e.workloads import bound
from federation.api.objects import dig
from federation.api.resources import CLUSTER


def shares(binding):
    """By member, the replicas or the executors."""
    return {
        each["name"]: next((c["replicas"] for c in each.get("components", ()) if c["name"] == "executor"), None)
        or each.get("replicas")
        for each in binding["spec"].get("clusters", ())
    }


async def placed(hub, workload):
    """Wait until the workload has members, and return its shares."""
    __tracebackhide__ = True
    return shares(await bound(hub, workload, shares))


async def waits(hub, workload, reason):
    """Wait until the workload is not scheduled for this reason, and return the message."""
    __tracebackhide__ = True

    def message(binding):
        conditions = dig(binding, "status", "conditions", default=())
        wanted = ("Scheduled", "False", reason)
        return next((c["message"] for c in conditions if (c["type"], c["status"], c["reason"]) == wanted), None)

    return message(await bound(hub, workload, message))


@asynccontextmanager
async def cluster_with(hub, member, **spec):
    async def change(fields):
        """Also waits until the hub has seen it."""
        generation = (await hub.patch(CLUSTER, "", member, {"spec": fields}))["metadata"]["generation"]
        await eventually(
            lambda: hub.get(CLUSTER, "", member),
            lambda it: any(each.get("observedGeneration") == generation for each in it["status"]["conditions"]),
        )

    try:
        await change(spec)
        yield
    finally:
        await change(dict.fromkeys(spec))
