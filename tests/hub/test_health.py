"""When a member counts as down, and how fast workloads leave one."""

import asyncio

import pytest

from federation.api.cluster import READY
from federation.api.model import set_condition
from federation.hub.fleet import link, pacing
from federation.kube.errors import ApiError, Unreachable
from tests.hub.clock import now, run
from tests.placement.support import cluster


class Hub:
    """It has no Secrets, and nothing ever changes."""

    fence = None

    async def pages(self, *_, **__):
        yield {"metadata": {"resourceVersion": "1"}, "items": []}

    async def watch(self, *_, **__):
        yield await asyncio.Event().wait()


def troubles(fault):
    """The member's trouble in each of 60 seconds. `fault(second)` is what a request then raises, if anything."""

    async def scenario():
        async def request(*_, **__):
            if error := fault(now() - began):
                raise error
            return {"metadata": {"uid": "member"}}

        member, began, found = cluster("a"), now(), []
        set_condition(member.status.conditions, READY, True, "", "", 0)
        probed = link.Link(Hub(), member, lambda _: None, lambda: None)
        probed.client.request = request
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(probed.run())
            for _ in range(60):
                found.append(probed.trouble)
                await asyncio.sleep(1)
            running.cancel()
        return found

    return run(scenario(), link)


def test_a_brief_outage_is_no_trouble():
    assert not any(troubles(lambda second: 10 < second % 30 < 16 and Unreachable("cannot reach a")))


@pytest.mark.parametrize(
    ("error", "trouble"),
    [
        (Unreachable("cannot reach a"), "cannot reach a"),
        (ApiError(401, "Unauthorized"), "a refuses the hub's credential"),
        (ApiError(429, "too many requests"), "a answers 429: too many requests"),
    ],
)
def test_a_long_outage_is_trouble_until_answers_have_lasted(error, trouble):
    found = troubles(lambda second: 10 < second < 40 and error)
    assert (set(found[:20]), set(found[24:43]), set(found[45:])) == ({""}, {trouble}, {""})


def test_a_member_that_flaps_is_down():
    assert all(troubles(lambda second: second > 10 and second % 4 > 2 and Unreachable("cannot reach a"))[30:])


def test_evictions_pass_at_the_rate_in_the_order_in_which_they_asked():
    async def scenario():
        began, woken = now(), []
        pacer = pacing.Pacer(2, lambda ref: woken.append((ref, round(now() - began, 1), pacer.objection(ref))))
        running = asyncio.create_task(pacer.run())
        objections = [bool(pacer.objection(ref)) for ref in "abcbd"]
        await asyncio.sleep(5)
        running.cancel()
        return objections, woken

    objections, woken = run(scenario(), pacing)
    assert objections == [False, True, True, True, True]
    assert woken == [("b", 0.5, ""), ("c", 1, ""), ("d", 1.5, "")]
