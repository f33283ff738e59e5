"""The order in which waiting workloads start."""

from itertools import count
from types import SimpleNamespace

import pytest

from federation.placement import review
from federation.placement.observed import pod_limits
from federation.placement.scheduler import OFFER_SECONDS, Scheduler
from tests.placement.support import DIVIDED, NAMESPACE, World, app, cluster, job, node, only, spread, weighted


def submit(world, *requests):
    return [request.ref.name for request in requests if world.place(request).targets]


def test_priority_goes_first_and_then_age():
    world, blocker = World(member=[4]), job("blocker", 4)
    requests = [job("young", 4, created=9), job("old", 3, created=1), job("urgent", 4, created=10, priority=5)]
    by_name, order = {request.ref.name: request for request in requests}, []
    submit(world, blocker, *requests)
    for _ in requests:
        world.finish(blocker)
        [name] = world.wakes()
        order += submit(world, blocker := by_name[name])
    assert order == ["urgent", "old", "young"]


def test_a_newcomer_cannot_take_the_room_of_one_who_waited():
    world = World(member=[4])
    submit(world, first := job("first", 4), second := job("second", 4))
    world.finish(first)
    assert submit(world, job("newcomer", 4), second) == ["second"]


def test_room_that_is_not_taken_up_goes_to_the_next():
    world = World(member=[4])
    submit(world, first := job("first", 4), job("absent", 4), job("next", 4))
    world.finish(first)
    assert world.wakes() == ["absent"]
    assert "next" in world.wakes(after=OFFER_SECONDS)


def test_small_workloads_pass_a_large_one_but_cannot_starve_it():
    world = World(member=[8])
    running = [job("old0", 3), job("old1", 3)]
    large, passer = job("large", 8), job("passer", 2)
    assert submit(world, *running, large, passer) == ["old0", "old1", "passer"]
    for each in running:
        world.finish(each)
    decision = world.place(job("late", 2))
    assert decision.message == "member: the room is kept for Job team/large, which is ahead in the queue"
    world.finish(passer)
    assert world.wakes() == ["large"]
    assert world.place(large).targets
    world.finish(large)
    assert world.wakes() == ["late"]


@pytest.mark.parametrize("scarce", ["nodes", "cap"])
@pytest.mark.parametrize("leaves", ["by running", "by deletion"])
def test_a_stream_does_not_take_for_good_the_room_that_another_waits_for(scarce, leaves):
    world = World(member=[8 if scarce == "nodes" else 64])
    if scarce == "cap":
        world.scheduler.set_cap(NAMESPACE, "budget", pod_limits({"cpu": 8}))
    old, large = job("old", 6), job("large", 8)
    assert submit(world, old, large, job("stream", 2, endless=True)) == ["old"]
    if leaves == "by running":
        world.finish(old)
        assert world.wakes() == submit(world, large) == ["large"]
    world.finish(large)
    assert world.wakes() == ["stream"]


def test_a_stream_does_not_take_the_room_of_one_that_waits_for_another_member():
    world = World(a=[8], b=[8])
    requests = job("old", 6, only("b")), job("both", 8, {}), job("stream", 2, only("a"), endless=True)
    assert submit(world, *requests) == ["old"]


def test_a_whole_workload_wakes_when_the_fleet_has_groups_enough():
    world = World(a=[8])
    assert submit(world, job("job", 4, DIVIDED | {"spreadConstraints": [spread(fewest=2)]})) == []
    world.join("b", [1])
    assert world.wakes() == ["job"]


def test_a_stream_passes_one_that_waits_for_another_stream():
    world = World(member=[8])
    streams = [job(f"stream{n}", 2, endless=True) for n in range(2)]
    assert submit(world, streams[0], job("batch", 2), job("large", 8), streams[1]) == ["stream0", "batch", "stream1"]


def test_room_that_was_kept_is_released_when_its_waiter_is_deleted():
    world = World(member=[8])
    submit(world, old := job("old", 6), large := job("large", 8), job("passer", 2))
    world.finish(old)
    assert submit(world, job("late", 2)) == []
    world.finish(large)
    assert world.wakes() == ["late"]


def test_a_higher_priority_is_not_held_back_for_a_starving_workload():
    world = World(member=[8])
    submit(world, old := job("old", 6), job("large", 8), job("passer", 2))
    world.finish(old)
    assert submit(world, job("urgent", 2, priority=1)) == ["urgent"]


def test_room_is_kept_in_one_member_only():
    world = World(a=[8], b=[8])
    old = [job(f"old-{name}", 6, only(name)) for name in "ab"]
    submit(world, *old, job("large", 8), *(job(f"passer-{name}", 2, only(name)) for name in "ab"))
    for each in old:
        world.finish(each)
    assert len(submit(world, *(job(f"late-{name}", 2, only(name)) for name in "ab"))) == 1


def test_room_for_a_split_is_kept_in_all_the_members_that_it_needs():
    world = World(a=[8], b=[8])
    submit(world, old := job("old", 6, only("a")), app(executors=14, split=True), job("passer", 2, only("a")))
    world.finish(old)
    assert submit(world, *(job(f"late-{name}", 2, only(name)) for name in "ab")) == []


def test_one_that_can_never_fit_blocks_nobody():
    world = World(member=[8])
    assert len(submit(world, job("huge", 9), *(job(f"small{n}", 1) for n in range(8)))) == 8


def test_one_that_waits_for_pods_of_others_blocks_nobody():
    world = World(member=[8])
    world.run("member", "node0", cpu=2)
    assert len(submit(world, job("large", 8), *(job(f"small{n}", 1) for n in range(6)))) == 6


def test_small_workloads_cannot_starve_a_large_one_of_a_cap():
    world = World(a=[64], b=[64])
    world.scheduler.set_cap(NAMESPACE, "budget", pod_limits({"cpu": 8}))
    submit(world, old := job("old", 6), job("large", 8), passer := job("passer", 2))
    world.finish(old)
    assert submit(world, job("late", 2), job("other", 2, namespace="other")) == ["other"]
    world.finish(passer)
    assert world.wakes() == ["large"]


def test_a_new_node_or_member_wakes_one_that_could_never_fit():
    world = World(a=[4])
    submit(world, job("wide", 8), job("wider", 16))
    world.ledger("a").set_node("big", node(8))
    assert world.wakes() == ["wide"]
    world.join("b", [16])
    assert world.wakes() == ["wider"]


def test_a_waiter_is_told_when_it_turns_from_hopeless_to_queued_and_back():
    world, request = World(a=[4]), job("wide", 8)
    world.run("a", "big")
    assert world.place(request).reason == "NoClusterFit"
    for facts, reason in ((node(8), "Queued"), (None, "NoClusterFit")):
        world.ledger("a").set_node("big", facts)
        assert world.wakes() == ["wide"]
        assert world.place(request).reason == reason


def test_a_split_wakes_when_the_members_together_have_room():
    world = World(a=[8], b=[8])
    busy = [world.run(name, "node0", cpu=3) for name in "ab"]
    assert world.place(app(executors=13, placement=weighted(a=1, b=1), split=True)).reason == "Queued"
    world.stop("a", busy[0])
    assert world.wakes() == []
    world.stop("b", busy[1])
    assert world.wakes() == ["app"]


def test_without_a_clock_a_change_is_acted_on_at_once():
    woken, request = [], job("job", 1)
    scheduler = Scheduler(woken.append)
    scheduler.set_member(cluster("member"))
    scheduler.place(request)
    scheduler.ledger("member").set_node("node", node(1))
    assert woken == [request.ref]


def test_a_costly_review_puts_off_only_one_that_follows_it_closely(monkeypatch):
    now, timers = [0], []
    monkeypatch.setattr(review, "time", SimpleNamespace(monotonic=lambda: now[0], process_time=count().__next__))
    scheduler = Scheduler(lambda _: None, lambda seconds, action: timers.append((seconds, action)))
    scheduler.place(job("job", 1))
    delays = []
    for idle in (0, 1, 60):
        now[0] += idle
        scheduler.set_member(cluster("member"))
        seconds, action = timers.pop()
        delays.append(seconds)
        action()
    assert delays == [review.REVIEW_SECONDS, 3, review.REVIEW_SECONDS]
