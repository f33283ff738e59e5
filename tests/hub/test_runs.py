"""A finished run stays finished, and a running one is left alone."""

import pytest

from federation.api import marks
from federation.api.objects import clone
from federation.api.override import Override
from federation.hub.steps.copies import is_held, released
from tests.hub.world import MEMBERS, RETRYING, World, among, preferring, spark


def finished(phase="Succeeded", **terms):
    world = World(**terms).settle()
    world.a.end(phase)
    return world.settle()


def override(world):
    change = {"plaintext": [{"path": "/spec/image", "operator": "replace", "value": "other"}]}
    spec = {"overrideRules": [{"overriders": change}]}
    metadata = {"namespace": "team", "name": "image"}
    policy = Override.parse({"apiVersion": "v1", "kind": "OverridePolicy", "metadata": metadata, "spec": spec})
    world.overrides.set("team", "image", policy)


def drop_policy(world):
    world.policy = None


def lose_binding(world):
    world.stored = None
    world.restart()


def lose_everything(world):
    world.a.delete()
    world.settle()
    lose_binding(world)


def restore(world):
    """A backup tool creates the workload anew, with no status and no binding."""
    world.workload = clone(world.workload)
    world.workload["metadata"]["uid"] = "uid-2"
    del world.workload["status"]
    for member in world.members.values():
        member.cluster.metadata.annotations[marks.SERVER] = "the server that was backed up"
    lose_binding(world)


HARMLESS = {
    "override": override,
    "policy deleted": drop_policy,
    "time-to-live": lambda world: world.edit(timeToLiveSeconds=10**6),
    "annotation": lambda world: world.edit({"owner": "data"}),
    "restart": World.restart,
    "binding lost": lose_binding,
    "restore": restore,
}
ALL = HARMLESS | {
    "copy deleted": lambda world: world.a.delete(),
    "copy and binding lost": lose_everything,
    "placement": lambda world: world.set_policy(among("b")),
    "suspend": lambda world: world.edit(suspend=True),
    "drain": lambda world: world.a.taint(),
    "forced drain": lambda world: (world.a.cut(), world.a.taint(value=marks.FORCED)),
    "unjoin": lambda world: world.a.leave(),
}


@pytest.mark.parametrize("event", ALL)
@pytest.mark.parametrize(("phase", "result"), [("Succeeded", "COMPLETED"), ("Failed", "FAILED")])
def test_a_finished_run_keeps_its_result(event, phase, result):
    world = finished(phase, failover={"cluster": {}})
    ALL[event](world)
    world.settle().settle(1000)
    assert (world.history, world.result) == (f"a {phase}", result)


@pytest.mark.parametrize("event", HARMLESS)
def test_a_running_copy_is_left_alone(event):
    world = World().settle()
    HARMLESS[event](world)
    world.settle().settle(1000)
    assert (world.history, world.a.copy["spec"], world.result) == ("a Running", world.a.driver.spec, "RUNNING")
    world.a.end()
    assert world.settle().result == "COMPLETED"


def test_an_override_spares_a_copy_that_its_operator_may_be_starting():
    world = World()
    world.settle(idle=[world.a])
    override(world)
    assert world.settle(idle=[world.a]).a.copy["spec"]["image"] == "spark"


def test_an_override_reaches_a_copy_that_has_only_been_suspended():
    world = World(spark(suspend=True)).settle()
    override(world)
    assert world.settle().a.copy["spec"]["image"] == "other"


def test_a_restart_writes_nothing():
    for world in (World().settle(), finished()):
        before = world.writes, world.a.copy
        world.restart()
        world.settle(100)
        assert (world.writes, world.a.copy) == before


def test_an_edit_starts_one_new_run_once_the_old_has_stopped():
    world = World().settle()
    world.rerun()
    assert world.settle(idle=[world.a]).history == "a Running"
    assert world.settle().history == "a Killed, a Running"


def test_an_earlier_success_does_not_pass_for_the_new_runs():
    world = finished()
    world.rerun()
    world.a.taint()
    assert (world.settle().history, world.result) == ("a Succeeded, b Running", "RUNNING")


def test_a_finished_part_stays_finished_while_the_other_moves():
    world = World(spark(split=True), among("a", "b", parts=2)).settle()
    world.a.end()
    world.settle().a.delete()
    world.set_policy(among("c"))
    assert world.settle().history == "a Succeeded, b Killed, c Running"


def test_time_to_live_is_withheld_from_the_copy_and_counts_on_the_hub():
    world = World(spark(timeToLiveSeconds=60)).settle()
    assert "timeToLiveSeconds" not in world.a.copy["spec"]
    assert not world.settle(1000).expired
    world.a.end()
    assert not world.settle().settle(59).expired
    assert world.settle(2).expired


def test_a_copy_deleted_while_the_hub_is_away_keeps_its_result():
    world = World().settle()
    world.a.cut()
    world.a.end()
    world.a.operate()
    world.a.delete()
    assert is_held(world.a.copy)
    world.restart()
    world.a.heal()
    assert (world.settle().history, world.result, world.holders) == ("a Succeeded", "COMPLETED", "")


def test_a_copy_removed_unfinished_is_lost_and_only_failover_retries_it():
    for terms, history, result in (({}, "a Killed", "FAILED"), (RETRYING, "a Killed, b Running", "RUNNING")):
        world = World(**terms).settle()
        world.a.delete()
        assert (world.settle().history, world.result) == (history, result)


def test_a_lost_copy_whose_pod_succeeds_is_not_retried():
    world = World(failover={"application": {"decisionConditions": {"tolerationSeconds": 60}}}).settle()
    world.a.delete()
    world.settle(idle=[world.a]).a.end()
    world.settle().restart()
    assert (world.settle(100).history, world.result) == ("a Succeeded", "COMPLETED")


@pytest.mark.parametrize("restarted", [False, True])
def test_a_copy_whose_finalizer_was_stripped_out_of_sight_is_not_retried(restarted):
    world = World(**RETRYING).settle()
    world.a.cut()
    world.a.end()
    world.a.copy = world.a.driver = None
    if restarted:
        world.restart()
    world.a.heal()
    assert (world.settle().settle(1000).history, world.result) == ("a Succeeded", "FAILED")
    assert "before the hub could read how it ended" in world.binding.copy_in("a").applied_message


def test_a_stripped_finalizer_is_put_back():
    world = World().settle()
    world.a.copy = released(world.a.copy)
    assert is_held(world.settle().a.copy)


def test_a_rebuilt_binding_does_not_retry_a_part_that_it_cannot_account_for():
    world = World(spark(split=True), among(*MEMBERS, parts=2), **RETRYING).settle()
    world.a.end()
    world.settle()
    lose_everything(world)
    assert world.settle().settle(1000).history == "a Succeeded, b Running"


def test_a_rebuilt_binding_does_not_take_a_kept_failure_for_the_run():
    world = finished("Failed", failover={"application": RETRYING["failover"]["application"] | {"purgeMode": "Never"}})
    world.b.end()
    lose_binding(world)
    assert (world.settle().history, world.result) == ("a Failed, b Succeeded", "COMPLETED")
    assert world.binding.status.summary == "Succeeded in b"


def test_a_rebuilt_binding_reports_what_ended_meanwhile():
    world = World().settle()
    world.a.end()
    world.a.operate()
    lose_binding(world)
    assert world.settle().result == "COMPLETED"


@pytest.mark.parametrize("forgetting", [lose_binding, restore])
def test_a_rebuilt_binding_waits_for_a_member_that_may_have_the_copy(forgetting):
    world = World().settle()
    world.a.cut()
    world.now += 3600
    forgetting(world)
    assert world.settle().history == "a Running"
    world.a.heal()
    assert (world.settle().history, world.binding.status.summary) == ("a Running", "Running in a")


def test_a_forced_drain_ends_the_wait_for_a_member_after_a_restore():
    world = World().settle()
    world.a.cut()
    restore(world)
    assert "federation drain a --force" in world.settle().why
    world.a.taint(value=marks.FORCED)
    assert world.settle().history == "a Running, b Running"


def test_a_restored_binding_finds_a_part_that_has_moved_since():
    world = World().settle()
    backup = world.stored
    world.set_policy(preferring("b"))
    world.settle().stored = backup
    world.restart()
    assert (world.settle().history, world.binding.status.summary) == ("a Killed, b Running", "Running in b")


def test_statuses_of_any_size_leave_the_binding_small():
    world = World(placement={"clusterAffinity": {"clusterNames": list(MEMBERS)}}).settle()
    for member in world.members.values():
        member.copy["status"]["report"] = "x" * (1 << 20)
    assert len(str(world.settle().stored)) < 10_000
    assert [entry.status["applicationState"] for entry in world.binding.status.aggregated_status] == [
        {"state": "RUNNING"}
    ] * 3


def test_another_policy_takes_over_only_from_the_next_run():
    world = World(placement=among("a")).settle()
    world.set_policy(among("b"))
    world.policy.metadata.name = "catch-all"
    assert world.settle().history == "a Running"
    world.rerun()
    assert world.settle().history == "a Killed, b Running"
