"""Deleting a workload's copies."""

from federation.api import marks
from federation.api.objects import labels_of
from federation.hub.steps.subject import View
from federation.hub.steps.teardown import tear_down
from tests.hub.world import World


def sweep(world, spared=None):
    for _ in range(5):
        teardown = tear_down(world.binding, ["a"], lambda _: world.a.view(), spared)
        world.a.memory.order = teardown.orders.get("a")
        world.a.carry()
    return teardown


def test_it_waits_for_a_member_that_is_away_and_says_so():
    world = World().settle()
    world.a.cut()
    teardown = sweep(world)
    assert (teardown.complete, teardown.delays, world.holders) == (False, ["a: cannot reach a"], "a")
    world.a.heal()
    assert (sweep(world).complete, world.holders) == (False, "")  # A write from before may still arrive.
    world.a.calm_down()
    assert sweep(world).complete


def test_it_names_the_finalizer_that_holds_a_copy():
    world = World().settle()
    world.a.copy["metadata"]["finalizers"].append("example.com/backup")
    assert sweep(world).delays == ["a: the copy is held by example.com/backup"]


def test_it_spares_the_copy_of_a_later_workload_of_the_same_name():
    world = World().settle()
    assert (sweep(world, spared="uid-1").complete, world.holders) == (True, "a")


def test_a_preserved_copy_becomes_the_members_own():
    world = World(preserveResourcesOnDeletion=True).settle()
    assert sweep(world).complete
    assert not world.a.copy["metadata"]["finalizers"]
    assert marks.HUB not in labels_of(world.a.copy)


def test_it_says_when_a_failed_write_holds_it_up():
    world = World().settle()
    view = View(world.a.cluster, known=True, settled=False, error="the webhook is down")
    teardown = tear_down(world.binding, ["a"], lambda _: view, None)
    assert (teardown.complete, teardown.delays) == (
        False,
        ["a: a write that failed may yet arrive: the webhook is down"],
    )
