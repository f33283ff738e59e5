"""Any mix of workloads, in a fleet that keeps changing: no wake is missed, and nothing is left behind."""

from dataclasses import replace

from federation.api.binding import AffinityGroups
from tests.placement.support import NAMESPACE, World, any_division, app, node, only, seeds, spread, staying

MEMBERS = "abc"
FALLBACK = [{"affinityName": "x", "clusterNames": ["a"]}, {"affinityName": "y", "clusterNames": ["b", "c"]}]
EXECUTORS = [{}, {}, {"needs": {"memory": "100Gi"}}, {"node_selector": {"disk": "ssd"}}, {"elastic": True}]
GROUPS = [*[None] * 4, AffinityGroups(affinity_group="together"), AffinityGroups(anti_affinity_group="apart")]


def any_node(rng):
    return node(rng.choice([4, 8, 16]), rng.choice([None, {"disk": "ssd"}]))


def any_application(rng, name):
    members = [
        {},
        only("a", "b"),
        {"clusterAffinities": FALLBACK},
        {"spreadConstraints": [spread(fewest=rng.randint(0, 2), most=2)]},
        {"spreadConstraints": [spread("region", most=1), spread()]},
    ]
    return app(
        name,
        rng.randint(1, 7),
        rng.choice([1, 2, 3, 5]),
        rng.choice(members) | (any_division(rng) if rng.random() < 0.7 else {}),
        split=rng.random() < 0.35,
        executor=rng.choice(EXECUTORS),
        groups=rng.choice(GROUPS),
        priority=rng.choice([0, 0, 0, 1]),
        endless=rng.random() < 0.15,
        namespace=rng.choice([NAMESPACE, NAMESPACE, "other"]),
    )


class Hub:
    def __init__(self, rng):
        self.world, self.waiting, self.placed = World(), {}, {}
        for member in MEMBERS:
            self.join(member, [any_node(rng) for _ in range(rng.randint(1, 3))])
        self.world.quota("a", {"cpu": rng.choice([12, 24, 999])})

    def join(self, member, nodes, usable=""):
        self.world.join(member, nodes, usable, region="us" if member == "a" else "eu")

    def ask(self, request):
        decision, name = self.world.place(request), request.ref.name
        self.waiting.pop(name, None)
        if decision.targets is None:
            self.waiting[name] = request
        else:
            self.placed[name] = staying(request, decision, admitted=True)
            self.world.scheduler.hold(self.placed[name])
        return decision

    def delete(self, name):
        self.world.finish((self.waiting | self.placed)[name])
        self.waiting.pop(name, None)
        self.placed.pop(name, None)

    def answer_wakes(self):
        while woken := self.world.wakes(after=0):
            for name in woken:
                self.ask(self.waiting[name])

    def step(self, rng, name):
        action, member = rng.random(), rng.choice(MEMBERS)
        if not self.placed or action < 0.45:
            self.ask(any_application(rng, name))
        elif action < 0.5:
            self.world.ledger(member).set_node(f"node{rng.randint(0, 2)}", rng.choice([None, any_node(rng)]))
        elif action < 0.55:
            self.join(member, [], rng.choice(["", "", "is not Ready"]))
        elif action < 0.65:
            request = rng.choice(list(self.placed.values()))
            self.ask(replace(request, suspended=not request.suspended, admitted=False, fixed=rng.random() < 0.5))
        else:
            self.delete(rng.choice(list(self.waiting if action < 0.7 and self.waiting else self.placed)))
        self.answer_wakes()


def test_no_wake_is_missed_and_nothing_is_left_behind():
    for rng in seeds(30):
        hub = Hub(rng)
        for step in range(40):
            hub.step(rng, f"app{step}")
            if hub.waiting:
                assert hub.ask(rng.choice(list(hub.waiting.values()))).targets is None, "it was not woken"
                hub.answer_wakes()
        for name in list(hub.waiting | hub.placed):
            hub.delete(name)
        assert not any(hub.world.ledger(member).tenants for member in MEMBERS)
        assert (hub.world.scheduler.waiting, hub.world.scheduler.usage(NAMESPACE)) == (0, {})
