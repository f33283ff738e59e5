"""What must hold for any fleet and any workloads. Each test draws its cases from fixed seeds."""

from collections import Counter
from dataclasses import replace

import pytest

from federation.api.quantity import UNIT
from federation.placement.divide import Bidder, by_room, by_weight
from federation.placement.nodes import Nodes
from federation.placement.observed import pod_limits
from federation.placement.request import share_of
from federation.placement.size import size_of
from tests.placement.support import (
    DIVIDED,
    NAMESPACE,
    World,
    any_division,
    app,
    deployment,
    job,
    node,
    only,
    pods,
    seeds,
    shares,
    spread,
    staying,
)

MEMBERS = "abc"


def any_nodes(rng):
    return {name: [rng.choice([4, 8, 16]) for _ in range(rng.randint(1, 3))] for name in MEMBERS}


def any_application(rng, name):
    division, one = any_division(rng), {"spreadConstraints": [spread(most=1)]}
    placement = rng.choice([division, division, division | only(*rng.sample(MEMBERS, 2)), one, only("a", "b")])
    sizes = {"executors": rng.randint(1, 8), "cpu": rng.choice([1, 2, 3, 5]), "driver": rng.choice([1, 2])}
    return app(name, placement=placement, split=rng.random() < 0.3, priority=rng.choice([0, 0, 0, 1]), **sizes)


def test_weighted_shares_add_up_follow_the_weights_and_never_shrink_as_the_total_grows():
    for rng in seeds(300):
        bidders = [Bidder(str(n), 10**9, weight=rng.randint(1, 9)) for n in range(rng.randint(1, 6))]
        total = rng.choice([rng.randint(0, 30), rng.randint(0, 10**6)])
        given, more = by_weight(total, bidders), by_weight(total + 1, bidders)
        assert sum(given.values()) == total
        for each in bidders:
            assert abs(given[each.name] - total * each.weight / sum(b.weight for b in bidders)) < 1.5
            assert more[each.name] >= given[each.name]


def test_shares_stay_within_room_and_fall_short_only_when_all_are_full():
    for rng in seeds(300):
        bidders = [
            Bidder(str(n), rng.randint(0, 12), rng.randint(0, 6), rng.randint(1, 5), rng.randint(0, 1))
            for n in range(rng.randint(1, 6))
        ]
        total = rng.randint(0, 50)
        for given in (by_weight(total, bidders), *(by_room(total, bidders, aggregated=a) for a in (True, False))):
            assert sum(given.values()) == min(total, sum(each.most for each in bidders))
            assert all(0 <= given[each.name] <= each.most for each in bidders)


def test_scaling_moves_no_replica_that_could_stay():
    for rng in seeds(100):
        world, placement = World(**{name: [rng.randint(20, 60)] for name in MEMBERS}), any_division(rng)
        placed = world.place(deployment(rng.randint(1, 30), placement))
        for _ in range(4):
            world.place(deployment(1, name=f"other{rng.random()}"))
            before, replicas = Counter(shares(placed)), rng.randint(1, 30)
            placed = world.place(staying(deployment(replicas, placement), placed))
            after = Counter(shares(placed))
            assert after.total() == replicas
            assert (after - before).total() + (before - after).total() == abs(replicas - before.total())


def test_counting_pods_agrees_with_asking_each_node():
    for rng in seeds(20):
        nodes, names = Nodes(), [f"node{number}" for number in range(rng.randint(1, 8))]
        for name in names:
            nodes.set(name, node(rng.choice([4, 16]), {"pool": rng.choice("ab")}, pods=rng.choice([3, 110])))
        for _ in range(30):
            memory, selector = {"memory": f"{rng.choice([1, 30, 100])}Gi"}, rng.choice([{}, {"pool": "a"}])
            size = size_of(pods("", 1, rng.choice([0, 1, 3]), memory, node_selector=selector))
            nodes.settle()
            expected = sum(size.times_in(each.free) for each in nodes.real.values() if each.accepts(size))
            assert min(nodes.count(size, enough=3), 3) == min(expected, 3)
            assert nodes.count(size) == expected
            nodes.run(rng.choice(names), size, 1)


def test_decisions_do_not_depend_on_the_order_in_which_the_fleet_is_seen():
    for rng in seeds(40):
        facts = []
        for name, sizes in any_nodes(rng).items():
            facts.append(lambda world, name=name: world.join(name, []))
            for index, cpu in enumerate(sizes):
                on = f"node{index}"
                facts.append(lambda world, name=name, on=on, cpu=cpu: world.ledger(name).set_node(on, node(cpu)))
                facts += [lambda world, name=name, on=on: world.run(name, on)] * rng.randint(0, 3)
        requests, outcomes = [any_application(rng, f"app{n}") for n in range(8)], []
        for _ in range(3):
            world = World()
            for fact in rng.sample(facts, len(facts)):
                fact(world)
            outcomes.append([world.place(request) for request in requests])
        assert outcomes[0] == outcomes[1] == outcomes[2]


class Simulation:
    """A hub, and members whose scheduler gives each pod the emptiest node. It keeps its own books."""

    def __init__(self, rng):
        self.nodes = any_nodes(rng)
        self.world = World(**self.nodes)
        self.quota, self.cap = rng.choice([12, 24, 999]), rng.choice([30, 999])
        self.world.quota("a", {"cpu": self.quota})
        self.world.scheduler.set_cap(NAMESPACE, "budget", pod_limits({"cpu": self.cap}))
        self.waiting, self.placed, self.pods, self.told = {}, {}, {}, {}
        self.free = {name: {f"node{n}": cpu for n, cpu in enumerate(sizes)} for name, sizes in self.nodes.items()}

    def ask(self, request):
        decision, name = self.world.place(request), request.ref.name
        self.waiting.pop(name, None)
        self.told[name] = decision.reason
        if decision.targets is None:
            self.waiting[name] = request
            return decision
        self.placed[name], self.pods[name] = staying(request, decision), []
        self.world.scheduler.hold(self.placed[name])
        if request.splits:
            assert sum(shares(decision).values()) == request.components[1].replicas
            assert all(share_of(each)["driver"] == 1 and share_of(each)["executor"] for each in decision.targets)
        elif request.placement.divided:
            assert len(decision.targets) == 1
        return decision

    def answer_wakes(self):
        while woken := self.world.wakes(after=0):
            for name in woken:
                told = self.told[name]
                assert self.ask(self.waiting[name]).reason != told, "it was woken for nothing"

    def needs(self, name):
        """The member, component and CPUs of each of a placed application's pods."""
        request = self.placed[name]
        return [
            (target.name, component.name, component.requests["cpu"] // UNIT)
            for target in request.current
            for component in request.components
            for _ in range(share_of(target)[component.name])
        ]

    def start_pods(self, name, most=99):
        """Whether each found a node."""
        for member, component, cpu in self.needs(name)[len(self.pods[name]) :][:most]:
            free, sizes = self.free[member], dict(zip(self.free[member], self.nodes[member], strict=True))
            if not (able := [each for each in free if free[each] >= cpu]):
                return False
            on = min(able, key=lambda each: -(free[each] - 1) / sizes[each])
            free[on] -= cpu
            self.pods[name].append((member, cpu, self.world.run(member, on, self.placed[name], component)))
        return True

    def finish(self, name):
        for member, cpu, pod in self.pods.pop(name):
            self.free[member][pod.node] += cpu
            self.world.stop(member, pod)
        self.world.finish(self.placed.pop(name))

    def check_books(self):
        promised = Counter()
        for member, _, cpu in (need for name in self.placed for need in self.needs(name)):
            promised[member] += cpu
        assert promised["a"] <= self.quota
        assert promised.total() <= self.cap
        assert self.world.scheduler.usage(NAMESPACE).get("requests.cpu", 0) == promised.total() * UNIT
        for member, sizes in self.nodes.items():
            running = sum(sizes) - sum(self.free[member].values())
            assert running + self.world.reserved(member) == promised[member] <= sum(sizes)
            for name, each in self.world.ledger(member).nodes.real.items():
                seated = sum(booking.size.requests["cpu"] * booking.seats[each] for booking in each.guests)
                assert seated <= self.free[member][name] * UNIT


def test_nothing_is_overcommitted_or_counted_twice_and_no_wake_is_missed():
    for rng in seeds(40):
        run = Simulation(rng)
        for step in range(40):
            if not run.placed or (action := rng.random()) < 0.45:
                run.ask(any_application(rng, f"app{step}"))
            elif action < 0.75:
                run.start_pods(rng.choice(list(run.placed)), most=rng.randint(1, 6))
            else:
                run.finish(rng.choice(list(run.placed)))
            run.answer_wakes()
            run.check_books()
            for request in rng.sample(list(run.waiting.values()), min(2, len(run.waiting))):
                # A duplicated one comes under the cap when a member fills up, which is no cause to wake it.
                if request.placement.divided or run.cap == 999:
                    assert run.ask(request).targets is None, "it had room, and was not woken"
                    run.answer_wakes()
        while run.placed:
            run.finish(next(iter(run.placed)))
            run.answer_wakes()
        run.check_books()
        for request in list(run.waiting.values()):
            assert request.splits or run.ask(request).reason != "Queued", "it waits for room in an empty fleet"
        assert not any(run.world.ledger(member).tenants for member in MEMBERS)


def test_a_scheduler_that_takes_the_emptiest_node_finds_room_for_what_was_admitted():
    for rng in seeds(100):
        run = Simulation(rng)
        for step in range(10):
            run.ask(any_application(rng, f"app{step}"))
        assert all(run.start_pods(name) for name in run.placed)


@pytest.mark.parametrize("scarce", ["nodes", "quota", "cap", "both members", "both parts"])
def test_an_endless_stream_of_small_workloads_does_not_starve_a_large_one(scarce):
    for rng in seeds(15):
        world = World(a=[64] if scarce in ("quota", "cap") else [8, 8])
        if scarce == "quota":
            world.quota("a", {"cpu": 16})
        elif scarce == "cap":
            world.scheduler.set_cap(NAMESPACE, "budget", pod_limits({"cpu": 16}))
        elif scarce != "nodes":
            world.join("b", [8, 8])
        split, placement = scarce == "both parts", {} if scarce == "both members" else DIVIDED
        large = app("large", rng.randint(11, 15) * (1 + split), placement=placement, split=split)
        ends, requests = {}, {}
        for now in range(30):
            arrivals = [job(f"small{now}-{n}", rng.randint(1, 3)) for n in range(4 if "both" in scarce else 2)]
            arrivals += [large] if now == 5 else []
            requests |= {each.ref.name: replace(each, created=now) for each in arrivals}
            for name in [name for name, end in ends.items() if end == now]:
                world.finish(requests[name])
            for name in world.wakes(after=0) + [each.ref.name for each in arrivals]:
                if world.place(requests[name]).targets:
                    ends[name] = now + rng.randint(2, 4)
        # Those ahead of it end within two lifetimes, and those that passed it within one more.
        assert ends.get("large", 99) <= 5 + 3 * 4 + 4
