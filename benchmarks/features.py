"""Each feature of the hub, timed from the first object's creation on the hub to the last copy's arrival.

python -m benchmarks.features [WORKLOADS] [FEATURE...]
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable

from benchmarks.harness import ONE_MEMBER, Bench, Cost, application, bench, manifest, policy, until
from federation.api import marks
from federation.api.objects import Obj
from federation.api.resources import (
    CLUSTER,
    CONFIG_MAP,
    CUSTOMIZATION,
    DEPLOYMENT,
    KUBEFLOW_APPLICATION,
    OVERRIDE,
    POLICY,
    Resource,
)

MEMBERS = 3
DIVIDED = {"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}}

Feature = Callable[[Bench, str, list[str]], Awaitable[Cost]]


def deployment(namespace: str, name: str) -> Obj:
    container = {"name": "main", "image": "nginx:1", "resources": {"requests": {"cpu": "10m"}}}
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": 6, "selector": {"matchLabels": {"app": name}}, "template": pod}
    return manifest(DEPLOYMENT, namespace, name, spec=spec)


async def send(
    fleet: Bench, resource: Resource, objects: list[Obj], copies: int, placement: Obj, **spec: object
) -> Cost:
    namespace = objects[0]["metadata"]["namespace"]
    await fleet.hub.create(POLICY, policy(namespace, resource, placement, **spec))
    members = [fleet.watch(member, resource, namespace=namespace) for member in fleet.sandbox.members.values()]
    async with fleet.measured() as cost:
        await fleet.create(resource, objects)
        await until(lambda: sum(map(len, members)) == copies * len(objects))
    return cost


async def applications(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    return await send(fleet, KUBEFLOW_APPLICATION, [application(namespace, name) for name in names], 1, ONE_MEMBER)


async def splitting(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    objects = [application(namespace, name, executor={"instances": 6, "cores": 1}) for name in names]
    for each in objects:
        each["metadata"]["annotations"] = {marks.SPLIT: "shards"}
    return await send(fleet, KUBEFLOW_APPLICATION, objects, MEMBERS, DIVIDED)


async def dependencies(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    """Each application has a ConfigMap of its own, and one that they all share."""
    await fleet.create(CONFIG_MAP, (manifest(CONFIG_MAP, namespace, n, data={"a": "b"}) for n in (*names, "shared")))
    objects = [application(namespace, name, sparkConfigMap=name, hadoopConfigMap="shared") for name in names]
    return await send(fleet, KUBEFLOW_APPLICATION, objects, 1, ONE_MEMBER, propagateDeps=True)


async def deployments(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    return await send(fleet, DEPLOYMENT, [deployment(namespace, name) for name in names], MEMBERS, DIVIDED)


async def overrides(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    """Deployments, each with a registry and a label of its member's."""
    rules = [
        {
            "targetCluster": {"clusterNames": [member]},
            "overriders": {
                "imageOverrider": [{"component": "Registry", "operator": "replace", "value": f"{member}.example"}],
                "labelsOverrider": [{"operator": "add", "value": {"site": member}}],
            },
        }
        for member in fleet.sandbox.members
    ]
    await fleet.hub.create(OVERRIDE, manifest(OVERRIDE, namespace, "sites", spec={"overrideRules": rules}))
    return await deployments(fleet, namespace, names)


async def lua(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    """Deployments, sized, divided and judged by scripts."""
    scripts = {
        "replicaResource": "function GetReplicas(o) "
        "return o.spec.replicas, require('kube').accuratePodRequirements(o.spec.template) end",
        "replicaRevision": "function ReviseReplica(o, n) o.spec.replicas = n return o end",
        "healthInterpretation": "function InterpretHealth(o) return o.status.readyReplicas == o.spec.replicas end",
    }
    target = {"apiVersion": DEPLOYMENT.api_version, "kind": DEPLOYMENT.kind_name}
    spec = {"target": target, "customizations": {name: {"luaScript": text} for name, text in scripts.items()}}
    customization = await fleet.hub.create(CUSTOMIZATION, manifest(CUSTOMIZATION, "", "scripted", spec=spec))
    await fleet.settle()
    cost = await deployments(fleet, namespace, names)
    await fleet.hub.delete(CUSTOMIZATION, customization)
    await fleet.settle()
    return cost


async def failover(fleet: Bench, namespace: str, names: list[str]) -> Cost:
    """Applications leave a tainted member. Each starts in the next once its old copy is confirmed gone."""
    first, second = list(fleet.sandbox.members)[:2]
    groups = [{"affinityName": member, "clusterNames": [member]} for member in (first, second)]
    objects = [application(namespace, name) for name in names]
    await fleet.sandbox.members[first].manager.start()  # Its garbage collector completes the deletions.
    await send(fleet, KUBEFLOW_APPLICATION, objects, 1, {"clusterAffinities": groups})
    moved = fleet.watch(fleet.sandbox.members[second], KUBEFLOW_APPLICATION, namespace=namespace)
    async with fleet.measured() as cost:
        await fleet.hub.patch(CLUSTER, "", first, {"spec": {"taints": [{"key": "outage", "effect": "NoExecute"}]}})
        await until(lambda: len(moved) == len(names))
    return cost


FEATURES: dict[str, Feature] = {
    each.__name__: each for each in (applications, splitting, dependencies, deployments, overrides, lua, failover)
}


async def main(count: int, features: list[str]) -> None:
    print("feature       workloads  seconds  a second  CPU ms each  writes each")
    for name in features or FEATURES:
        # A fleet for each, so that none pays for another's workloads. The pace of evictions would hide their cost.
        async with bench(MEMBERS, "--eviction-rate=10000") as fleet:
            cost = await FEATURES[name](fleet, await fleet.namespace(name), [f"w{n}" for n in range(count)])
        each = f"{cost.cpu / count * 1000:12.1f} {cost.writes / count:12.1f}"
        print(f"{name:13} {count:9} {cost.seconds:8.1f} {count / cost.seconds:9.1f} {each}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:]))
