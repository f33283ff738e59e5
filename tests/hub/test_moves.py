"""Failovers and drains: when a workload moves, and what it waits for."""

import pytest

from federation.api import marks
from federation.hub.steps.departures import DOWN_TOLERATION, GRACE_PERIOD, MAX_FAILOVERS
from federation.hub.steps.occupancy import occupies
from federation.hub.steps.reporting import news
from tests.hub.world import MEMBERS, RETRYING, World, among, preferring, service, spark
from tests.placement.support import weighted

CLUSTER_FAILOVER = {"failover": {"cluster": {"purgeMode": "Gracefully"}}}
CAUSES = {
    "drain": lambda world: world.a.taint(),
    "forced drain": lambda world: world.a.taint(value=marks.FORCED),
    "taint": lambda world: world.a.taint("maintenance"),
    "placement": lambda world: world.set_policy(preferring("b", "c")),
    "unjoin": lambda world: world.a.leave(),
}


def retrying(toleration=0, **terms):
    return {"failover": {"application": {"decisionConditions": {"tolerationSeconds": toleration}, **terms}}}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_run_starts_again_only_when_its_old_pods_are_gone(cause):
    world = World().settle()
    CAUSES[cause](world)
    assert world.settle(idle=[world.a]).settle(1000, idle=[world.a]).history == "a Running"
    assert occupies(world.binding, "a")
    assert (world.settle().history, world.holders) == ("a Killed, b Running", "b")
    assert not occupies(world.binding, "a")


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("delay", [0, 1000])
def test_a_success_on_the_way_out_cancels_the_move(cause, delay):
    world = World().settle()
    CAUSES[cause](world)
    world.settle(idle=[world.a]).settle(delay, idle=[world.a]).a.end()
    assert (world.settle().history, world.result) == ("a Succeeded", "COMPLETED")


@pytest.mark.parametrize(("end", "result"), [("Succeeded", "COMPLETED"), ("Failed", "FAILED")])
def test_a_run_waits_for_its_unreachable_member_and_keeps_what_it_did_there(end, result):
    world = World(**CLUSTER_FAILOVER).settle()
    world.a.cut()
    assert "may still be running in a" in world.settle().settle(DOWN_TOLERATION).why
    entry = world.binding.copy_in("a")
    assert (entry.health, bool(entry.last_seen)) == ("Unknown", True)
    world.a.end(end)
    world.a.operate()
    world.a.heal()
    assert (world.settle().history, world.result, world.binding.copy_in("a").last_seen) == (f"a {end}", result, None)


@pytest.mark.parametrize(
    "accept",
    [lambda world: world.edit({marks.ALLOW_OVERLAP: "true"}), lambda world: world.a.taint(value=marks.FORCED)],
    ids=["annotation", "forced drain"],
)
def test_an_accepted_overlap_ends_when_the_member_is_back(accept):
    world = World(**CLUSTER_FAILOVER).settle()
    world.a.cut()
    accept(world)
    assert world.settle().settle(DOWN_TOLERATION).history == "a Running, b Running"
    world.a.heal()
    assert (world.settle().history, world.holders) == ("a Killed, b Running", "b")


def test_a_moved_part_keeps_its_index_and_share():
    world = World(spark(split=True), among(*MEMBERS, parts=2)).settle()
    world.b.taint()
    _, old, new = world.settle().drivers
    assert (new.member, new.part, new.spec) == ("c", 1, old.spec)


def test_a_part_that_succeeds_on_its_way_out_changes_places_with_the_one_that_was_to_follow_it():
    world = World(spark(split=True), among(*MEMBERS, parts=2)).settle()
    world.a.taint()
    world.settle(idle=[world.a]).a.taint(None)
    world.b.taint()
    assert [target.name for target in world.settle(idle=[world.a]).binding.spec.clusters] == ["c", "a"]
    world.a.end()
    assert (world.settle().history, world.drivers[-1].part) == ("a Succeeded, b Killed, c Running", 1)


def test_a_run_with_nowhere_to_go_outlasts_a_drain():
    world = World(placement=among("a")).settle()
    world.a.taint()
    assert (world.settle().history, occupies(world.binding, "a")) == ("a Running", True)
    assert "nowhere to move it" in world.why


def test_a_run_that_an_unjoin_stopped_starts_when_its_member_joins_again():
    world = World(placement=among("a")).settle()
    world.a.leave()
    assert (world.settle().history, occupies(world.binding, "a")) == ("a Killed", False)
    world.a.join()
    assert world.settle().history == "a Killed, a Running"


@pytest.mark.parametrize("workload", [spark, service])
@pytest.mark.parametrize(("taint", "seconds"), [(marks.DRAIN_TAINT, None), ("maintenance", 60)])
def test_a_toleration_does_not_lead_back_to_a_member_that_evicts(workload, taint, seconds):
    toleration = {"operator": "Exists"} | ({"tolerationSeconds": seconds} if seconds else {})
    world = World(workload(), preferring(*MEMBERS) | {"clusterTolerations": [toleration]}).settle()
    world.a.taint(taint)
    assert world.settle(59).holders == ("a" if seconds else "b")
    world.settle(1).b.taint(taint)
    assert world.settle(60).holders == "c"


def test_a_failed_run_is_retried_a_bounded_number_of_times():
    world = World(**RETRYING).settle()
    for _ in range(MAX_FAILOVERS + 1):
        assert world.result == "RUNNING"
        world.members[world.holders].end("Failed")
        world.settle(1)
    assert (world.settle(10_000).history, world.result) == ("a Failed, b Failed, c Failed, c Failed", "FAILED")


def test_a_failure_that_will_be_retried_is_never_the_workloads():
    world = World(**retrying(60)).settle()
    world.a.end("Failed")
    assert (world.settle().settle(59).history, world.result) == ("a Failed", None)
    assert world.settle(1).history == "a Failed, b Running"


def test_never_keeps_the_failed_copy():
    world = World(**retrying(purgeMode="Never")).settle()
    world.a.end("Failed")
    assert (world.settle().history, world.holders) == ("a Failed, b Running", "ab")


def test_state_preservation_labels_the_successor():
    def failed(path):
        rules = [{"aliasLabelName": "example.com/state", "jsonPath": path}]
        world = World(**retrying(statePreservation={"rules": rules})).settle()
        world.a.end("Failed")
        return world.settle()

    assert failed("{.applicationState.state}").b.copy["metadata"]["labels"]["example.com/state"] == "FAILED"
    assert "the status has nothing at {.checkpoint}" in failed("{.checkpoint}").why


def test_a_service_stays_in_a_member_that_is_down_unless_its_policy_fails_over():
    for terms, holders in (({}, "a"), (CLUSTER_FAILOVER, "ab")):
        world = World(service(), **terms).settle()
        world.a.cut()
        assert world.settle().settle(DOWN_TOLERATION - 1).holders == "a"
        assert world.settle(1).holders == holders
        world.a.heal()
        assert len(world.settle().holders) == 1


def test_a_brief_silence_moves_nothing_and_writes_nothing():
    world = World(service(), **CLUSTER_FAILOVER).settle()
    writes = world.writes
    world.a.cut(down=False)
    world.settle(5).a.heal()
    assert (world.settle().holders, world.writes) == ("a", writes)


@pytest.mark.parametrize("recovers", [True, False])
def test_a_service_leaves_when_its_successor_is_healthy_or_the_grace_period_is_over(recovers):
    world = World(service()).settle()
    world.b.healthy = False
    world.a.taint()
    assert world.settle().settle(GRACE_PERIOD - 1).holders == "ab"
    world.b.healthy = recovers
    assert world.settle(0 if recovers else 1).holders == "b"


def test_directly_does_not_wait_for_the_successor():
    world = World(service(), failover={"cluster": {"purgeMode": "Directly"}}).settle()
    world.b.healthy = False
    world.a.taint()
    assert world.settle().holders == "b"


def test_a_service_that_fails_everywhere_is_not_passed_around():
    world, visited = World(service(), **retrying(10, purgeMode="Directly")), ""
    for member in world.members.values():
        member.healthy = False
    for _ in range(20):
        holder = world.settle(11).holders
        visited += "" if visited.endswith(holder) else holder
    assert visited == "abc"


def test_a_copy_keeps_its_finalizer_for_as_long_as_its_pods_live():
    world = World().settle()
    world.a.taint()
    world.settle(idle=[world.a]).settle(1000, idle=[world.a]).a.cut()
    world.a.end()
    world.a.operate()
    world.a.operate()
    world.a.heal()
    assert (world.settle().history, world.result) == ("a Succeeded", "COMPLETED")


def test_a_service_stays_until_its_successor_is_seen_to_have_grown():
    world = World(service(), among("a", "b") | {"spreadConstraints": []} | weighted(a=1, b=1)).settle()
    world.b.cut(down=False)
    world.a.taint()
    assert world.settle().holders == "ab"
    world.b.heal()
    assert (world.settle().holders, world.b.copy["spec"]["replicas"]) == ("b", 2)


def test_an_overlap_that_has_not_begun_is_called_off_when_the_member_is_back():
    world = World(**CLUSTER_FAILOVER).settle()
    world.a.cut()
    world.b.cut(down=False)
    world.edit({marks.ALLOW_OVERLAP: "true"})
    world.settle().settle(DOWN_TOLERATION).a.end()
    world.a.heal()
    world.settle().b.heal()
    assert (world.settle().history, world.result) == ("a Succeeded", "COMPLETED")


def test_an_outage_is_worth_one_warning():
    world = World().settle()
    before = world.stored
    world.a.cut()
    assert [(reason, warning) for reason, _, warning in news(before, world.settle().binding)] == [
        ("MemberUnreachable", True)
    ]
    assert not list(news(world.stored, world.binding))
