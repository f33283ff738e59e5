"""Reading from a hub as much as a plan needs, and as much as the user may."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import closing, suppress
from functools import partial

from federation.api import resources
from federation.api.cluster import READY, Cluster
from federation.api.errors import FederationError, Invalid
from federation.api.objects import Kind, Obj, Ref, is_terminating, timestamp
from federation.api.resources import CLUSTER, DEPLOYMENT, NODE, POD, SECRET, Resource
from federation.authoring.draft import MODELS, Draft, Entry
from federation.authoring.findings import hint
from federation.authoring.plan import make_plan, reach
from federation.authoring.snapshot import Snapshot
from federation.hub.fleet.link import access_to
from federation.hub.local import why_local
from federation.hub.operators import operated
from federation.kube.access import Fixed
from federation.kube.client import Client
from federation.kube.discovery import Discovery
from federation.kube.errors import Conflict, Forbidden, NotFound, Refused
from federation.kube.informer import trimmed
from federation.policy.reserved import is_reserved_kind

MEMBER_SECONDS = 5
"""How long a member may take to answer at all, before its published status stands in."""
_CATALOG = (
    *(resources.POLICY, resources.CLUSTER_POLICY, resources.OVERRIDE, resources.CLUSTER_OVERRIDE),
    *(resources.CUSTOMIZATION, resources.PRIORITY_CLASS, resources.FEDERATED_QUOTA),
    *(resources.BINDING, resources.CLUSTER_BINDING),
)


async def discover(client: Client) -> Discovery:
    await (discovery := Discovery(client)).refresh()
    if CLUSTER.kind not in discovery.preferred:
        raise FederationError(f"{client.name} has no Clusters; check the kubeconfig, or run `federation init`")
    return discovery


async def plan_on_hub(draft: Draft, client: Client, discovery: Discovery, *, thorough: bool) -> Obj:
    """If `thorough`, it reads the members with the hub's credentials, and sends the workloads as dry runs."""
    with closing(Snapshot()) as hub:
        survey = _Survey(draft, client, discovery, hub)
        if not draft.faulty:
            await survey.run(thorough)
        return await asyncio.to_thread(make_plan, draft, hub, survey.admitted, live=True)


class _Survey:
    def __init__(self, draft: Draft, client: Client, discovery: Discovery, hub: Snapshot) -> None:
        self._draft, self._client, self._discovery, self._hub = draft, client, discovery, hub
        self.admitted: dict[Ref, Obj] = {}

    async def run(self, thorough: bool) -> None:
        hub = self._hub
        for cluster in await self._client.list(CLUSTER):
            self._put(_judged(cluster))
        await asyncio.gather(*map(self._list, _CATALOG), self._read_hub_kind())
        await asyncio.gather(*self._workload_lists())
        ready = [cluster for cluster in hub.clusters.values() if cluster.ready]
        if thorough:
            drafted = [entry for ref, entry in self._draft.entries.items() if ref.kind not in MODELS]
            await asyncio.gather(*map(self._read_member, ready), *map(self._admit, drafted))
        if pooled := [cluster.name for cluster in ready if cluster.name not in hub.members]:
            hub.notes.append(
                f"room in {', '.join(pooled)} is judged from the Clusters' published status alone, "
                "which has totals but not single nodes, node labels or quotas"
            )

    def _workload_lists(self) -> list[Awaitable[None]]:
        policies, stirs = reach(self._draft, self._hub)
        wanted = {(ref.kind, ref.namespace) for ref in self._hub.bindings if stirs(ref)}
        wanted |= {(ref.kind, ref.namespace) for ref in self._draft.entries}
        for policy in policies:
            own = policy.metadata.namespace
            wanted |= {(each.selects, own or each.namespace) for each in policy.spec.resource_selectors}
        return [
            self._list(resource, namespace)
            for kind, namespace in sorted(wanted)
            if (resource := self._discovery.preferred.get(kind)) and not is_reserved_kind(kind)
            if not namespace or (kind, "") not in wanted
        ]

    async def _list(self, resource: Resource, namespace: str = "") -> None:
        try:
            async for page in self._client.pages(resource, namespace, resource.kind == SECRET.kind):
                for obj in page["items"]:
                    self._put(obj)
        except Forbidden:
            where = f" in {namespace}" if namespace else " across namespaces" if resource.namespaced else ""
            self._hub.notes.append(f"you may not list {resource.plural}{where}, so the plan does not allow for them")
            if resource.namespaced and not namespace:
                own = {ref.namespace for ref in self._draft.entries} - {""}
                await asyncio.gather(*(self._list(resource, each) for each in sorted(own)))

    def _put(self, obj: Obj) -> None:
        kind = Kind.of(obj)
        if kind in MODELS or not is_terminating(obj):
            try:
                self._hub.put(self._kept(obj))
            except Invalid as error:
                self._hub.notes.append(f"{Ref.of(obj)} is not in force: {error}")

    def _kept(self, obj: Obj) -> Obj:
        return obj if self._hub.interpreters[Kind.of(obj)].reads_managed_fields else trimmed(obj)

    async def _read_hub_kind(self) -> None:
        try:
            if (await self._client.request("GET", NODE.path(), query={"limit": "1"}))["items"]:
                operators: dict[str, str] = {}
                self._hub.why_local = partial(why_local, operators=operators)
                for each in await self._client.list(DEPLOYMENT):
                    operators |= dict.fromkeys(operated(each), "/".join(Ref.of(each).key))
        except Forbidden:
            self._hub.notes.append("you may not see whether the hub's own cluster would run a workload itself")

    async def _read_member(self, cluster: Cluster) -> None:
        secret = cluster.spec.secret_ref
        try:
            access = access_to(cluster, await self._client.find(SECRET, secret.namespace, secret.name))
            async with Client(Fixed(access), cluster.name) as member:
                async with asyncio.timeout(MEMBER_SECONDS):
                    objects = await member.list(resources.LIMIT_RANGE)
                objects += await member.list(NODE) + await member.list(resources.RESOURCE_QUOTA)
                objects += await member.list(POD, fieldSelector="status.phase!=Succeeded,status.phase!=Failed")
            self._hub.members[cluster.name] = objects
        except Forbidden:
            pass  # Most authors may not read a member's credential.
        except (FederationError, TimeoutError) as error:
            self._hub.notes.append(f"{cluster.name} could not be read from here: {error or 'no answer in time'}")

    async def _admit(self, entry: Entry) -> None:
        """A dry run gives a workload the API server's checks and defaults, which overrides may rely on."""
        ref, resource = Ref.of(entry.obj), self._discovery.of(entry.obj)
        if resource is None:
            if not any(each.kind == resources.CRD.kind for each in self._draft.entries):
                served = (f"{version} {kind}" for version, kind in self._discovery.resources)
                written = f"{entry.obj['apiVersion']} {ref.kind.name}"
                self._draft.findings.append(entry.finding("kind", f"the hub has no {written}{hint(written, served)}"))
            return
        if ref.kind == SECRET.kind or resource != self._discovery.preferred[ref.kind]:
            return
        send = self._client.replace if ref in self._hub.objects else self._client.create
        try:
            with suppress(Forbidden, NotFound, Conflict):
                query = {"dryRun": "All", "fieldValidation": "Strict"}
                self.admitted[ref] = self._kept(await send(resource, self._hub.merged(entry.obj), **query))
        except Refused as error:
            unknown = [(field, "unknown field") for field in re.findall(r'unknown field "(.+?)"', str(error))]
            named = re.search(r"is invalid: \[?([\w.\[\]]+): ", str(error))
            faults = unknown or [(named[1] if named else "", f"the hub would refuse it: {str(error)[:600]}")]
            self._draft.findings += (entry.finding(*fault) for fault in faults)


def _judged(cluster: Obj) -> Obj:
    """A member that the hub has yet to reach has no conditions, and is not Ready."""
    unseen = {"type": READY, "status": "False", "reason": "Unseen", "message": "", "lastTransitionTime": timestamp(0)}
    return cluster | {"status": {"conditions": [unseen]} | cluster.get("status", {})}
