"""A run's end is reported once, when it has come, and then stands."""

import pytest

from federation.api import marks
from federation.hub.steps.copies import is_held
from tests.hub.test_runs import ALL, finished
from tests.hub.world import MEMBERS, RETRYING, World, among, preferring, spark


def reported_only(phase="Succeeded"):
    """The hub has written a run's final status, and is killed before it stores the end."""
    world = World(failover={"cluster": {}}).settle()
    world.a.end(phase)
    world.a.operate()
    world.a.watch()
    world.reconcile(lazily=True)
    assert (world.result in ("COMPLETED", "FAILED"), world.binding.status.run.finished_at) == (True, None)
    assert is_held(world.a.copy)
    world.restart()
    return world


def strip_copy(world):
    world.a.copy = world.a.driver = None
    world.restart()


def rerun_in_member(world):
    world.a.copy |= {"status": {"applicationState": {"state": "PENDING_RERUN"}}}
    world.a.driver = None
    world.restart()
    world.a.taint()


IN_BETWEEN = ALL | {
    "outage": lambda world: (world.edit({marks.ALLOW_OVERLAP: "true"}), world.a.cut()),
    "retries allowed": lambda world: world.set_policy(preferring(*MEMBERS), **RETRYING),
    "copy stripped": strip_copy,
    "rerun in the member": rerun_in_member,
}


@pytest.mark.parametrize("event", IN_BETWEEN)
@pytest.mark.parametrize(("phase", "result"), [("Succeeded", "COMPLETED"), ("Failed", "FAILED")])
def test_a_result_that_was_only_reported_stands(event, phase, result):
    world = reported_only(phase)
    IN_BETWEEN[event](world)
    world.settle().settle(600)
    assert (world.result, world.history, world.offences) == (result, f"a {phase}", [])
    assert world.binding.status.run.finished_at
    if event not in ("copy and binding lost", "copy stripped"):
        assert world.binding.status.summary == f"{phase} in a"


def test_a_split_runs_reported_result_outlasts_an_outage_and_is_then_confirmed():
    world = World(spark(split=True), among("a", "b", parts=2)).settle()
    for member in (world.a, world.b):
        member.end()
        member.operate()
        member.watch()
    world.reconcile(lazily=True)
    world.restart()
    world.a.cut()
    assert (world.settle(600).result, world.binding.status.summary) == ("COMPLETED", "1 Unknown, 1 Succeeded in a, b")
    world.a.heal()
    assert (world.settle().binding.status.summary, world.offences) == ("Succeeded in a, b", [])


@pytest.mark.parametrize("down", [False, True])
def test_a_status_does_not_go_back_to_the_bindings_while_its_member_is_out_of_sight(down):
    world = World()
    world.reconcile()
    for step in (world.a.carry, world.a.operate, world.a.operate, world.a.watch):
        step()
    world.reconcile(lazily=True)
    assert (world.result, world.binding.copy_in("a").status) == ("RUNNING", None)
    world.a.cut(down=down)
    world.reconcile()
    assert world.result == "RUNNING"


def test_a_success_counts_though_the_watch_of_pods_brings_it_after_the_copys_deletion():
    world = World().settle()
    world.a.driver.phase = "Succeeded"
    world.a.delete()
    world.a.memory.copy = world.a.copy
    world.reconcile()
    assert world.result == "RUNNING"
    world.a.watch()
    assert (world.settle().result, world.offences) == ("COMPLETED", [])


@pytest.mark.parametrize(
    ("waiting", "again"),
    [
        (lambda _: None, None),
        (lambda world: (world.cap(cores=6), world.edit(driver={"cores": 20})), 0),
        (lambda world: setattr(world.policy.metadata, "name", "another"), 0),
    ],
    ids=["nothing", "an edit", "another policy"],
)
def test_what_waits_for_the_end_of_a_run_gets_another_reconcile(waiting, again):
    world = World().settle()
    waiting(world)
    world.settle().a.end()
    world.a.operate()
    world.a.watch()
    world.reconcile(lazily=True)
    assert (world.again, bool(world.binding.status.run.finished_at)) == (again, again == 0)


def test_a_final_status_that_somebody_else_wrote_ends_no_run():
    world = World().settle()
    world.workload = world.workload | {"status": {"applicationState": {"state": "FAILED"}}}
    assert (world.settle().result, world.binding.status.run.finished_at) == ("RUNNING", None)


def test_an_edit_does_not_wait_for_the_member_of_a_run_whose_end_was_reported():
    world = reported_only()
    world.a.cut()
    world.rerun()
    assert world.settle().history == "a Succeeded, b Running"


@pytest.mark.parametrize("accepted", [False, True])
def test_a_lost_copys_pod_is_awaited_through_an_outage_and_a_restart(accepted):
    world = World().settle()
    world.a.delete()
    world.settle(idle=[world.a]).a.cut()
    world.restart()
    entry = world.settle(600, idle=[world.a]).binding.copy_in("a")
    assert (world.result, entry.phase, bool(entry.last_seen)) == ("RUNNING", "Lost", True)
    assert entry.applied_message.endswith("the run ends once its pods are seen to have")
    if accepted:
        world.edit({marks.ALLOW_OVERLAP: "true"})
    else:
        world.a.end()
        world.a.heal()
    assert world.settle(idle=[world.a]).result == ("FAILED" if accepted else "COMPLETED")
    assert world.binding.copy_in("a").last_seen is None


def test_the_end_of_a_later_run_is_stored_before_it_is_reported():
    world = finished()
    world.rerun()
    world.settle().a.end()
    world.a.operate()
    world.a.watch()
    world.reconcile(lazily=True)
    assert world.result == "COMPLETED"
    assert world.binding.status.run.finished_at


def test_a_copy_on_its_way_is_pending():
    world = World()
    world.reconcile()
    assert world.binding.status.summary == "Pending in a"


@pytest.mark.parametrize(
    ("api_version", "kind", "marked"), [("batch/v1", "Job", True), ("spark.apache.org/v1", "SparkApplication", False)]
)
def test_a_status_is_no_record_where_an_edit_could_make_it_final(api_version, kind, marked):
    world = World(spark() | {"apiVersion": api_version, "kind": kind, "spec": {}})
    world.reconcile()
    assert (marks.FIRST_RUN in world.binding.metadata.annotations) is marked
