"""Dividing replicas, and splitting applications by component."""

from collections import Counter

import pytest

from federation.placement.request import share_of
from tests.placement.support import (
    AGGREGATED,
    BY_ROOM,
    DIVIDED,
    World,
    app,
    config,
    deployment,
    shares,
    spread,
    staying,
    weighted,
)


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        (weighted(a=2, b=1), {"a": 8, "b": 4}),
        (weighted(absent=1), {"a": 4, "b": 4, "c": 4}),
        (DIVIDED, {"a": 4, "b": 4, "c": 4}),
        (BY_ROOM, {"a": 2, "b": 4, "c": 6}),
        (AGGREGATED, {"c": 12}),
    ],
)
def test_replicas_and_executors_divide_alike(placement, expected):
    for request in (deployment(12, placement), app(executors=12, placement=placement, split=True)):
        assert shares(World(a=[20], b=[40], c=[60]).place(request)) == expected


def test_each_part_has_its_own_driver():
    decision = World(a=[64], b=[64]).place(app(executors=12, placement=weighted(a=2, b=1), split=True))
    assert [(each.part, each.name, share_of(each)) for each in decision.targets] == [
        (0, "a", {"driver": 1, "executor": 8}),
        (1, "b", {"driver": 1, "executor": 4}),
    ]


def test_no_part_is_left_without_an_executor():
    assert list(shares(World(a=[8], b=[8]).place(app(executors=1, split=True))).values()) == [1]


def test_dynamic_allocation_starts_with_an_executor_in_each_part():
    request = app(executors=0, split=True, executor={"elastic": True, "max_replicas": 2})
    assert list(shares(World(a=[8], b=[8], c=[8]).place(request)).values()) == [1, 1]


def test_dynamic_allocation_starts_with_one_executor_each_whatever_the_weights():
    request = app(executors=0, placement=weighted(a=5, b=1), split=True, executor={"elastic": True})
    assert shares(World(a=[8], b=[8]).place(request)) == {"a": 1, "b": 1}


def test_dynamic_allocation_needs_no_executor_for_a_member_that_is_full():
    request = app(executors=0, split=True, executor={"elastic": True})
    assert shares(World(a=[2], b=[1], c=[]).place(request)) == {"a": 1}


@pytest.mark.parametrize("division", [DIVIDED, weighted(a=3, b=2, c=1), AGGREGATED])
def test_max_groups_passes_over_members_that_have_too_little_room(division):
    request = app(executors=12, placement=division | {"spreadConstraints": [spread(most=2)]}, split=True)
    assert shares(World(a=[3], b=[3], c=[64]).place(request))["c"] >= 10


def test_a_split_finds_the_one_region_that_has_room():
    world = World().join("a", [10], region="us").join("b", [8], region="eu").join("c", [8], region="eu")
    placement = BY_ROOM | {"spreadConstraints": [spread("region", most=1), spread()]}
    assert shares(world.place(deployment(14, placement))) == {"b": 7, "c": 7}


def test_a_member_that_joins_takes_no_replica_but_gets_the_next_ones():
    world = World(a=[64], b=[64])
    placed = world.place(deployment(12))
    world.join("c")

    def scaled(replicas, **fields):
        return shares(world.place(staying(deployment(replicas), placed, **fields)))

    assert scaled(12, same_placement=True) == {"a": 6, "b": 6}
    assert scaled(14, same_placement=True) == {"a": 6, "b": 6, "c": 2}
    assert scaled(10, same_placement=True) == {"a": 5, "b": 5}
    assert scaled(12, same_placement=True, fresh=True) == scaled(12) == {"a": 4, "b": 4, "c": 4}


def test_executors_that_a_member_has_no_room_for_go_to_the_others():
    request = app(executors=12, placement=weighted(a=2, b=1), split=True)
    assert shares(World(a=[6], b=[64]).place(request)) == {"a": 5, "b": 7}


def test_weighted_replicas_of_a_service_do_not_depend_on_room():
    assert shares(World(a=[1], b=[64]).place(deployment(12, weighted(a=2, b=1)))) == {"a": 8, "b": 4}


def test_what_is_too_large_for_any_member_runs_only_if_it_may_split():
    world = World(a=[8], b=[8])
    assert "annotate it kube-federation.dev/split: shards" in world.place(app(executors=12)).message
    assert "annotate" not in world.place(app(executors=15)).message
    assert shares(world.place(app(executors=14, split=True))) == {"a": 7, "b": 7}


def test_one_that_only_waits_is_not_told_that_it_must_split():
    world = World(a=[8], b=[8])
    for member in "ab":
        world.run(member, "node0", cpu=3)
    assert "it need not wait if split" in world.place(app(executors=7)).message


def test_a_split_that_can_never_fit_is_not_called_queued():
    decision = World(a=[8], b=[8]).place(app(executors=15, split=True))
    assert decision.reason == "NoClusterFit"
    assert decision.message.startswith("the members together cannot hold 15 executor pods")


def test_remainders_take_turns():
    world = World(a=[64], b=[64], c=[64])
    totals = sum((Counter(shares(world.place(deployment(4, name=f"web{n}")))) for n in range(6)), Counter())
    assert totals == {"a": 8, "b": 8, "c": 8}


def test_a_workload_scaled_to_zero_stays_in_its_members():
    world = World(a=[8], b=[8])
    assert shares(world.place(staying(deployment(0), world.place(deployment(4))))) == {"a": 0, "b": 0}


def test_a_kind_without_pods_goes_to_every_chosen_member():
    assert list(shares(World(a=[8], b=[8]).place(config(weighted(a=1))))) == ["a", "b"]


def test_a_part_that_moves_keeps_its_number_and_share():
    world, request = World(a=[64], b=[64]), app(executors=12, split=True)
    running = staying(request, world.place(request), admitted=True, fixed=True, barred={"a": "has failed"})
    assert "no other member can take the part that was in a" in world.place(running).message
    world.join("c")
    assert world.wakes() == ["app"]
    assert [(each.part, each.name) for each in world.place(running).targets] == [(0, "c"), (1, "b")]
    assert [world.reserved(name) for name in "abc"] == [0, 7, 7]
