"""The promises hold in whatever order things happen. Each seed is one random history."""

from random import Random

import pytest

from federation.api import marks
from federation.hub.steps.departures import MAX_FAILOVERS
from tests.hub.world import MEMBERS, World, among, spark

AT_ONCE = {"clusterTolerations": [{"key": marks.UNREACHABLE_TAINT, "operator": "Exists", "tolerationSeconds": 0}]}


def live(seed, steps=150):
    """A world after a random history, and what happened in it."""
    random, log = Random(seed), []
    parts, terms = random.choice([1, 1, 2]), {"failover": {"cluster": {}}}
    if random.random() < 0.5:
        purge = random.choice(["Directly", "Gracefully", "Never"])
        terms["failover"]["application"] = {"decisionConditions": {"tolerationSeconds": 0}, "purgeMode": purge}
    world = World(spark(split=parts > 1), among(*MEMBERS, parts=parts) | AT_ONCE, **terms)

    def unbind(_):
        # After an edit, or with a member out of sight or a write under way, the copies cannot tell the whole story.
        if world.run == 0 and all(member.settled and not member.memory.order for member in world.members.values()):
            world.stored = None
            world.restart()
            world.reconcile()

    def narrow(_):
        world.set_policy(among(*random.sample(MEMBERS, random.randint(parts, 3)), parts=parts) | AT_ONCE, **terms)

    def wait(_):
        world.now += random.choice([1, 40])

    events = {
        "reconcile": (12, lambda _: world.reconcile(lazily=random.random() < 0.5)),
        "carry": (24, lambda member: member.carry()),
        "operate": (24, lambda member: member.operate()),
        "watch": (16, lambda member: member.watch()),
        "calm down": (12, lambda member: member.calm_down()),
        "heal": (5, lambda member: member.heal()),
        "uncordon": (3, lambda member: member.taint(None)),
        "wait": (2, wait),
        "cut": (1.5, lambda member: member.cut(down=random.random() < 0.7)),
        "drain": (2, lambda member: member.taint()),
        "unjoin": (0.7, lambda member: member.leave()),
        "join": (2, lambda member: member.join()),
        "succeed": (3, lambda member: member.end()),
        "fail": (1, lambda member: member.end("Failed")),
        "delete": (0.5, lambda member: member.delete()),
        "restart": (1, lambda _: world.restart()),
        "narrow": (1, narrow),
        "rerun": (0.4, lambda _: world.rerun()),
        "unbind": (0.5, unbind),
    }
    for name in random.choices([*events], [weight for weight, _ in events.values()], k=steps):
        member = world.members[random.choice(MEMBERS)]
        log.append(f"{name} {member.name}")
        events[name][1](member)

    world.set_policy(among(*MEMBERS, parts=parts), **terms)
    for member in world.members.values():
        member.taint(None)
        member.join()
        member.heal()
    for _ in range(2):
        world.settle(60)
        for member in world.members.values():
            member.end()
    return world.settle(60), log


def check(world, log):
    assert not world.offences
    binding, drivers = world.binding, [driver for driver in world.drivers if driver.run == world.run]
    assert binding.status.run.finished_at
    assert world.result in ("COMPLETED", "FAILED")
    assert len(binding.status.failovers) <= MAX_FAILOVERS
    assert len({target.name for target in binding.spec.clusters}) == len(binding.spec.clusters)
    disturbed = any(line.startswith(("delete", "unbind")) for line in log)
    for target in binding.spec.clusters:
        phase, attempts = binding.copy_in(target.name).phase, [each for each in drivers if each.part == target.part]
        assert phase == (attempts[-1].phase if attempts else None) or (phase == "Lost" and disturbed)
        if not (binding.spec.failover.application or disturbed):
            assert not any(each.phase == "Failed" and each.recorded for each in attempts[:-1])
    kept = {task.from_cluster for task in binding.spec.graceful_eviction_tasks if task.purge_mode == "Never"}
    assert len(kept) == len(binding.spec.graceful_eviction_tasks)
    assert set(world.holders) <= kept | {target.name for target in binding.spec.clusters} or disturbed


@pytest.mark.parametrize("seed", range(100))
def test_no_history_runs_a_part_twice_or_misreports_it(seed):
    check(*live(seed))
