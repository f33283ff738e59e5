"""What goes wrong. Each fault puts back what it broke, and the faults of different lanes overlap."""

import asyncio
import itertools
from collections import Counter
from contextlib import suppress

import aiohttp

from e2e.support import eventually, run
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.resources import LEASE, NAMESPACE
from federation.hub.fleet.link import DOWN_AFTER
from federation.kube.errors import KubeError

PATIENCE = 120


async def leads(replica):
    """Whether a replica says that it holds its lease."""
    with suppress(aiohttp.ClientError, OSError):
        async with aiohttp.request("GET", f"{replica.url}/metrics", timeout=aiohttp.ClientTimeout(5)) as reply:
            return "\nfederation_leader 1.0" in await reply.text()
    return False


async def leader_of(*replicas):
    async def leaders():
        return [replica for replica in replicas if await leads(replica)]

    return (await eventually(leaders, lambda found: len(found) == 1, PATIENCE))[0]


async def kill_leader(replica, plane):
    """Kill it and vacate its lease, as time would. The wait would make the fleet idle for most of the run."""
    await replica.kill()
    with suppress(KubeError):
        for lease in await plane.client.list(LEASE, SYSTEM_NAMESPACE):
            await plane.client.replace(LEASE, lease | {"spec": {"holderIdentity": ""}})


class Faults:
    def __init__(self, fleet, replicas, proxies, say):
        self._fleet, self._replicas, self._proxies, self._say = fleet, replicas, proxies, say
        self.done = Counter()
        self._lanes = (
            (self.kill_hub, self.pause_hub, self.kill_hub, self.stop_hub),
            (self.cut_member, self.stall_member, self.flap_member),
            (self.kill_operator, self.restart_member_server, self.kill_operator),
            (self.compact_etcd, self.restart_hub_server),
        )

    async def inflict(self, count, leisure, random):
        """Twelve faults are one of every sort. The seed decides each lane's order, targets and times."""

        async def work(lane, share, random):
            rounds = (random.sample(lane, len(lane)) for _ in itertools.count())
            for fault in itertools.islice(itertools.chain.from_iterable(rounds), share):
                await asyncio.sleep(leisure * random.uniform(0.2, 12 / len(lane) ** 1.5))
                self._say(fault.__name__)
                await fault(random)
                self.done[fault.__name__] += 1

        total = sum(map(len, self._lanes))
        async with asyncio.TaskGroup() as tasks:
            for lane in self._lanes:
                tasks.create_task(work(lane, -(-count * len(lane) // total), type(random)(random.random())))

    async def kill_hub(self, _):
        leader = await leader_of(*self._replicas)
        await kill_leader(leader, self._fleet.hub)
        await _revive(leader)

    async def stop_hub(self, _):
        leader = await leader_of(*self._replicas)
        await leader.stop()
        await _revive(leader)

    async def pause_hub(self, random):
        """Until the standby has taken its lease and has been at work for a while."""
        leader = await leader_of(*self._replicas)
        leader.pause()
        try:
            await leader_of(*(replica for replica in self._replicas if replica is not leader))
            await asyncio.sleep(random.uniform(1, 4))
        finally:
            leader.resume()

    async def cut_member(self, random):
        """For long enough that it is declared down."""
        with self._proxies[self._member(random)].cut():
            await asyncio.sleep(DOWN_AFTER + random.uniform(1, 5))

    async def stall_member(self, random):
        with self._proxies[self._member(random)].stalled():
            await asyncio.sleep(random.uniform(2, DOWN_AFTER + 2))

    async def flap_member(self, random):
        proxy = self._proxies[self._member(random)]
        for _ in range(3):
            with proxy.cut():
                await asyncio.sleep(random.uniform(0, 0.3))
            await asyncio.sleep(random.uniform(0.2, 1))

    async def kill_operator(self, random):
        name = self._member(random)
        await kill_leader(self._fleet.operators[name], self._fleet.members[name])
        await asyncio.sleep(random.uniform(0, 2))
        await _revive(self._fleet.operators[name])

    async def restart_member_server(self, random):
        await _crash(self._fleet.members[self._member(random)].api_server)

    async def restart_hub_server(self, _):
        await _crash(self._fleet.hub.api_server)

    async def compact_etcd(self, _):
        listed = await eventually(lambda: self._fleet.hub.client.request("GET", NAMESPACE.path()), timeout=PATIENCE)
        await run(*self._fleet.etcd.etcdctl, "compact", listed["metadata"]["resourceVersion"])

    def _member(self, random):
        return random.choice(sorted(self._proxies))


async def _crash(server):
    await server.kill()
    await server.start()


async def _revive(controller):
    """One that starts while its API server is down exits, and is started again as a kubelet would."""
    await eventually(controller.start, lambda _: True, PATIENCE)
