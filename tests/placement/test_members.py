"""Which members a placement chooses."""

from collections import Counter
from dataclasses import replace

import pytest

from federation.api.binding import AffinityGroups
from federation.api.errors import Invalid
from federation.api.placement import Placement
from tests.placement.support import (
    AGGREGATED,
    DIVIDED,
    World,
    app,
    cluster,
    config,
    deployment,
    only,
    shares,
    spread,
    staying,
    weighted,
)


@pytest.fixture
def world():
    world = World()
    world.join("a", provider="aws", region="us", zones=["us-1", "us-2"], labels={"tier": "gold"})
    world.join("b", provider="aws", region="us", zone="us-2", labels={"tier": "silver"})
    world.join("c", provider="gcp", region="eu", zones=["eu-1"], labels={"tier": "gold"})
    return world.join("d")


def field(key, operator, *values):
    return {"fieldSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}}


def groups(*names, overflow=()):
    terms = [{"affinityName": name, "clusterNames": list(name)} for name in names]
    terms[0]["overflowAffinities"] = [{"affinityName": name, "clusterNames": list(name)} for name in overflow]
    return {"clusterAffinities": terms}


@pytest.mark.parametrize(
    ("affinity", "chosen"),
    [
        ({}, "abcd"),
        ({"clusterNames": ["b", "c", "absent"]}, "bc"),
        ({"clusterNames": ["b", "c"], "exclude": ["c"]}, "b"),
        ({"labelSelector": {"matchLabels": {"tier": "gold"}}}, "ac"),
        ({"labelSelector": {"matchLabels": {"tier": "gold"}}} | field("provider", "In", "aws"), "a"),
        (field("region", "NotIn", "us"), "cd"),
        (field("zone", "In", "us-1"), "a"),
        (field("zone", "In", "us-2", "eu-1"), "abc"),
        (field("zone", "NotIn", "us-1"), "bcd"),
    ],
)
def test_affinity(world, affinity, chosen):
    assert "".join(shares(world.place(config({"clusterAffinity": affinity})))) == chosen


def test_the_condition_says_why_each_member_gets_nothing(world):
    world.join("b", usable="is not Ready")
    world.join("c", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    world.scheduler.set_member(cluster("d"), serves=lambda version, kind: f"does not serve {kind}")
    decision = world.place(app(placement=only("b", "c", "d")))
    assert decision.reason == "NoClusterFit"
    assert decision.message == (
        "a: does not match clusterAffinity; b: is not Ready; "
        "c: has the taint gpu:NoSchedule, which is not tolerated; d: does not serve SparkApplication"
    )


def test_the_condition_stays_short_in_a_large_fleet():
    decision = World(**{f"member{n}": [1] for n in range(100)}).place(app(cpu=2))
    assert decision.message.endswith("and 92 more members")
    assert len(decision.passed_over) == 100


def test_a_toleration_opens_a_tainted_member(world):
    world.join("a", taints=[{"key": "spot", "value": "yes", "effect": "NoSchedule"}])
    tolerant = {"clusterTolerations": [{"key": "spot", "operator": "Exists"}]}
    assert shares(world.place(config(only("a")))) is None
    assert world.wakes() == []
    assert list(shares(world.place(config(only("a") | tolerant)))) == ["a"]


def test_a_member_that_takes_nothing_new_keeps_what_it_has(world):
    request = deployment(4, only("a", "b") | DIVIDED)
    placed = world.place(request)
    world.join("a", usable="is not Ready")
    assert shares(world.place(staying(request, placed, admitted=True))) == {"a": 2, "b": 2}
    assert shares(world.place(staying(deployment(10, only("a", "b") | DIVIDED), placed))) == {"a": 2, "b": 8}


def test_affinities_are_tried_in_order_and_a_workload_does_not_move_back(world):
    request = deployment(2, groups("a", "b"))
    assert world.place(request).affinity_name == "a"
    world.finish(request)
    world.join("a", usable="is not Ready")
    fallback = world.place(request)
    assert (fallback.affinity_name, shares(fallback)) == ("b", {"b": 2})
    world.join("a")
    assert shares(world.place(staying(request, fallback, admitted=True))) == {"b": 2}
    assert shares(world.place(staying(request, fallback, admitted=True, fresh=True))) == {"a": 2}


def test_the_next_affinity_takes_an_application_that_the_first_has_no_room_for():
    decision = World(a=[4], b=[64]).place(app(executors=8, placement=groups("a", "b")))
    assert (decision.affinity_name, shares(decision)) == ("b", {"b": 8})


def test_overflow_takes_only_the_excess_and_gives_it_up_first():
    world, placement = World(a=[4], b=[64]), groups("a", overflow=["b"]) | AGGREGATED
    grown = world.place(deployment(7, placement))
    assert shares(grown) == {"a": 4, "b": 3}
    assert shares(world.place(staying(deployment(5, placement), grown))) == {"a": 4, "b": 1}


def test_excludes_looks_at_every_affinity(world):
    request = deployment(1, groups("a", "b"))
    assert [world.scheduler.excludes(request, name) for name in ("a", "b", "c", "gone")] == [
        "",
        "",
        "is not in the affinity a",
        "is not a member of the fleet",
    ]


@pytest.mark.parametrize(
    ("constraints", "chosen"),
    [
        ([spread(fewest=2, most=2)], "ab"),
        ([spread("region", 2, 2), spread(fewest=2, most=2)], "ac"),
        ([spread("region", 1, 1), spread()], "ab"),
        ([spread("provider", 2), spread()], "abc"),
        ([spread("zone", 3), spread(most=2)], "ac"),
        ([{"spreadByLabel": "tier", "maxGroups": 1}], "ac"),
    ],
)
def test_spread(world, constraints, chosen):
    assert "".join(shares(world.place(deployment(1, {"spreadConstraints": constraints})))) == chosen


def test_a_spread_that_cannot_be_met_says_so(world):
    decision = world.place(deployment(1, {"spreadConstraints": [spread("region", 3), spread()]}))
    assert decision.reason == "NoClusterFit"
    assert "spreadConstraints need 3 groups by region" in decision.message
    assert decision.passed_over["d"] == "has no region to spread by"


def test_aggregated_replicas_still_reach_min_groups(world):
    decision = world.place(deployment(6, AGGREGATED | {"spreadConstraints": [spread(fewest=2, most=3)]}))
    assert sorted(shares(decision).values()) == [1, 5]


def test_an_affinity_group_stays_together(world):
    together = AffinityGroups(affinity_group="pipeline=etl")
    assert len({name for n in range(4) for name in shares(world.place(app(f"app{n}", groups=together)))}) == 1


def test_an_anti_affinity_group_stays_apart_and_waits_for_a_member(world):
    requests = [app(f"app{n}", groups=AffinityGroups(anti_affinity_group="replica=db")) for n in range(5)]
    *placed, last = [world.place(request) for request in requests]
    assert sorted(name for each in placed for name in shares(each)) == list("abcd")
    assert "already has a workload of the anti-affinity group replica=db" in last.message
    world.finish(requests[1])
    assert world.wakes() == ["app4"]
    assert shares(world.place(requests[4])) == shares(placed[1])


def test_the_only_workload_of_an_affinity_group_may_move_and_spread(world):
    alone = AffinityGroups(affinity_group="pipeline=etl")
    request = deployment(2, only("a") | DIVIDED, groups=alone)
    placed = world.place(request)
    wider = replace(request, placement=Placement.parse(only("a", "b") | DIVIDED))
    assert shares(world.place(staying(wider, placed))) == {"a": 1, "b": 1}


def test_an_affinity_group_leaves_a_failed_member_together(world):
    requests = [app(f"app{n}", groups=AffinityGroups(affinity_group="pipeline=etl")) for n in range(2)]
    placed = [staying(each, world.place(each), admitted=True, barred={"a": "has failed"}) for each in requests]
    assert world.place(placed[0]).targets is None, "the other has no cause to leave"
    world.join("a", usable="is not Ready")
    assert [list(shares(world.place(each))) for each in placed] == [["b"], ["b"]]


def test_a_suspended_workload_keeps_its_place_in_an_anti_affinity_group(world):
    first, second = (app(name, placement=only("a"), groups=AffinityGroups(anti_affinity_group="db")) for name in "xy")
    world.scheduler.hold(staying(first, world.place(first), suspended=True))
    assert world.reserved("a") == 0
    assert "anti-affinity group db" in world.place(second).message


def test_whole_applications_follow_the_weights(world):
    placed = [world.place(app(f"app{n}", placement=weighted(a=2, b=1))) for n in range(12)]
    assert Counter(name for each in placed for name in shares(each)) == {"a": 8, "b": 4}


def test_a_whole_application_goes_to_the_roomiest_member():
    assert list(shares(World(a=[8], b=[64], c=[16]).place(app()))) == ["b"]


def test_a_duplicated_application_goes_to_each_member_where_it_fits():
    decision = World(a=[8], b=[2], c=[8]).place(app(executors=3, placement={}))
    assert shares(decision) == {"a": 3, "c": 3}
    assert decision.passed_over == {"b": "needs 3 executor pods, the nodes hold at most 2"}


def test_a_duplicated_application_waits_for_a_member_that_is_only_full():
    world, request = World(a=[8], b=[8]), app(placement={})
    busy = world.run("b", "node0", cpu=8)
    waiting = world.place(request)
    assert waiting.reason == "Queued"
    assert waiting.message.startswith("it is Duplicated, and waits until each of its members has room; b: waiting")
    assert list(shares(world.place(app("any", placement={"spreadConstraints": [spread(fewest=1)]})))) == ["a"]
    world.stop("b", busy)
    assert world.wakes() == ["app"]
    assert list(shares(world.place(request))) == ["a", "b"]


@pytest.mark.parametrize(
    "lose",
    [
        lambda world: world.join("b", [], usable="is not Ready"),
        lambda world: world.join("b", [1]),
        lambda world: world.ledger("b").set_node("node0", None),
    ],
)
def test_a_duplicated_application_stops_waiting_for_a_member_that_is_lost(lose):
    world, request = World(a=[8], b=[8]), app(placement={})
    world.run("b", "node0", cpu=8)
    world.place(request)
    lose(world)
    assert world.wakes() == ["app"]
    assert list(shares(world.place(request))) == ["a"]


def test_a_run_that_has_begun_gets_no_new_member(world):
    request = app(placement=only("a", "e"))
    placed = world.place(request)
    world.join("e")
    assert world.place(staying(request, placed, admitted=True, fixed=True)).targets == placed.targets


def test_overrides_are_fitted_member_by_member():
    request = app()
    request = replace(request, overridden={"b": app(cpu=80).components})
    assert list(shares(World(a=[4], b=[64]).place(request))) == ["a"]


@pytest.mark.parametrize(
    ("placement", "cause"),
    [
        (only("a") | groups("a"), "cannot both be set"),
        (groups("a", "a"), "its own affinityName"),
        (groups("a", overflow=["b"]), "overflowAffinities need Divided"),
        ({"spreadConstraints": [spread(fewest=3, most=2)]}, "maxGroups cannot be lower"),
        ({"spreadConstraints": [spread("region")]}, "also needs a spread constraint by cluster"),
        (weighted(a=0), r"staticWeightList\[0\].weight"),
    ],
)
def test_a_contradictory_placement_is_refused(placement, cause):
    with pytest.raises(Invalid, match=cause):
        Placement.parse(placement)
