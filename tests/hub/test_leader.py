"""Leader election, on a fake clock and against a Lease in memory."""

import asyncio

import pytest

from federation.kube import leader as election
from federation.kube.errors import Conflict, NotFound
from federation.kube.leader import LEASE_SECONDS, WRITE_SECONDS, Leader, NotLeader
from tests.hub.clock import now, run


class Server:
    def __init__(self):
        self.lease, self.events = None, []

    def store(self, lease):
        obj = lease or self.lease
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(len(self.events) + 1)}}
        self.events.append({"type": "MODIFIED" if lease else "DELETED", "object": obj})
        self.lease = lease and obj
        return obj


class Replica:
    """A Leader, and the client that it uses."""

    name = "fake"

    def __init__(self, server):
        self._server, self.hanging, self.terms = server, False, []
        self.leader = Leader(self, "system", "lease")
        self.task = asyncio.create_task(self.leader.lead(self._work))

    async def _work(self):
        self.terms.append(term := [now(), None])
        try:
            await asyncio.sleep(10**6)
        finally:
            term[1] = now()

    async def find(self, *_):
        await asyncio.sleep(10**6 if self.hanging else 0.01)
        return self._server.lease

    get = find

    async def create(self, resource, obj):
        if await self.find() and resource.kind_name == "Lease":
            raise Conflict(409, "it exists")
        return self._server.store(obj) if resource.kind_name == "Lease" else obj

    async def replace(self, _, obj):
        if not (found := await self.find()):
            raise NotFound(404, "it is gone")
        if found["metadata"] != obj["metadata"]:
            raise Conflict(409, "it has changed")
        return self._server.store(obj)

    async def pages(self, *_, **__):
        found = await self.find()
        yield {"metadata": {"resourceVersion": str(len(self._server.events))}, "items": [found] if found else []}

    async def watch(self, _resource, _namespace, since, *_, **__):
        seen = int(since)
        while True:
            await asyncio.sleep(0.1)
            for event in self._server.events[seen:]:
                seen += 1
                yield event


def after(disturb):
    """The terms of a leader and of its standby, in seconds from a disturbance."""

    async def scenario():
        first = Replica(server := Server())
        await asyncio.sleep(1)
        second = Replica(server)
        await asyncio.sleep(30.3)
        began = now()
        disturb(server, first)
        await asyncio.sleep(30)
        return [[[at and at - began for at in term] for term in each.terms] for each in (first, second)]

    return run(scenario(), election)


def test_a_leader_that_cannot_renew_stops_before_the_standby_starts():
    [[_, stopped]], [[started, _]] = after(lambda _, leader: setattr(leader, "hanging", True))
    assert stopped <= WRITE_SECONDS
    assert stopped + 3.9 <= started <= LEASE_SECONDS + 1


def test_a_leader_that_is_told_to_stop_hands_over_at_once():
    [[_, stopped]], [[started, _]] = after(lambda _, leader: leader.task.cancel())
    assert stopped < started < 0.5


def test_deleting_the_lease_does_not_make_two_leaders():
    [[_, stopped], [resumed, end]], standby = after(lambda server, _: server.store(None))
    assert (stopped < resumed < 3, end, standby) == (True, None, [])


def test_a_leader_that_was_paused_cannot_write_before_it_has_noticed():
    def pause(_, replica):
        replica.leader.fence()
        asyncio.get_running_loop().now += WRITE_SECONDS
        with pytest.raises(NotLeader):
            replica.leader.fence()

    [[_, stopped], *_], _ = after(pause)
    assert stopped < WRITE_SECONDS + 0.1
