"""Room on nodes and in quotas, and the reservations that keep it."""

from dataclasses import replace

import pytest

from federation.api.binding import Binding
from federation.api.objects import Kind, Ref
from federation.api.quantity import parse_amounts
from federation.interpret.registry import Interpreters
from federation.placement.ledger import ARRIVAL_SECONDS, SUCCESSOR_SECONDS
from federation.placement.observed import PodReader, pod_limits
from tests.placement.support import NAMESPACE, World, app, deployment, job, node, only, pods, shares, staying

GPU = "nvidia.com/gpu"
TAINTED = {"taints": [{"key": "spot", "effect": "NoSchedule"}]}
NOT_HDD = [{"matchExpressions": [{"key": "disk", "operator": "NotIn", "values": ["hdd"]}]}]
ELASTIC = {"elastic": True, "max_replicas": 20}


@pytest.mark.parametrize(
    ("nodes", "workload", "why"),
    [
        ([64, 64], app(cpu=80), "executor needs 80 CPUs, the largest node has 64"),
        ([8, 8], app(executors=3, cpu=5), "needs 3 executor pods, the nodes hold at most 2"),
        ([8], app(executors=8), "needs 9 CPUs in all, the nodes have 8"),
        ([4, 4], app(executors=2, cpu=3, driver=2), "even empty nodes cannot hold 2 executor pods beside driver"),
        ([8], app(executor={"needs": {"memory": "300Gi"}}), "needs 300Gi of memory, the largest node has 256Gi"),
        ([8], app(executor={"needs": {GPU: 1}}), "executor needs 1 of nvidia.com/gpu, no node has any"),
        ([node(64, pods=3)], app(executors=3), "needs 4 pods in all, the nodes have 3"),
        ([8], app(executor={"node_selector": {"disk": "ssd"}}), "no node matches the node selector"),
        ([node(8, {"disk": "hdd"})], app(executor={"node_affinity": NOT_HDD}), "no node matches the node selector"),
        ([node(8, spec=TAINTED)], app(), "driver does not tolerate the nodes' taint spot"),
        ([node(8, ready="False"), node(8, spec={"unschedulable": True})], app(), "has no node that is Ready"),
    ],
)
def test_what_can_never_fit_says_why(nodes, workload, why):
    decision = World(member=nodes).place(workload)
    assert (decision.targets, decision.reason) == (None, "NoClusterFit")
    assert decision.message.startswith("member: ")
    assert why in decision.message


def test_what_can_never_fit_is_not_called_queued_while_the_member_is_busy():
    world = World(member=[4, 4])
    world.run("member", "node0", cpu=4)
    assert world.place(app(executors=2, cpu=3, driver=2)).reason == "NoClusterFit"


def test_components_go_to_the_nodes_that_suit_them():
    special = node(16, {"disk": "ssd"}, TAINTED, **{GPU: 2})
    executor = {"needs": {GPU: 1}, "node_selector": {"disk": "ssd"}, "tolerations": [{"operator": "Exists"}]}
    world = World(member=[2, special])
    assert world.place(app("first", executors=2, executor=executor)).targets
    assert "waiting for room for 1 of nvidia.com/gpu" in world.place(app("second", executor=executor)).message


def test_a_schedule_holds_no_room_but_goes_where_its_pods_could_run():
    world, request = World(a=[8], b=[16]), app(cpu=12)
    world.run("b", "node0", cpu=16)
    schedule = replace(request, components=[replace(each, replicas=0) for each in request.components])
    assert list(shares(world.place(schedule))) == ["b"]
    assert world.reserved("b") == 0


def test_room_in_pieces_is_no_room():
    world = World(member=[4, 4])
    first, _ = world.run("member", "node0", cpu=2), world.run("member", "node1", cpu=2)
    assert world.place(job("wide", 3)).message == "member: waiting for room for 3 CPUs on one node for a pod"
    world.stop("member", first)
    assert world.wakes() == ["wide"]


def test_pods_that_wait_for_a_node_come_first():
    world = World(member=[4])
    world.run("member", "", cpu=3)
    world.run("member", "", cpu=100)
    assert world.place(job("large", 2)).reason == "Queued"
    assert world.place(job("small", 1)).targets


def test_a_reservation_gives_way_to_its_pods():
    world, request = World(member=[4, 4]), app(executors=3)
    world.place(request)
    assert world.reserved("member") == 4
    world.run("member", "node1", request, "driver")
    pending = world.run("member", "", request)
    assert world.reserved("member") == 2
    world.ledger("member").change_pod(pending, replace(pending, node="node1", contends=False))
    world.run("member", "node1", request)
    lost = world.run("member", "node1", request)
    assert world.reserved("member") == 0
    world.stop("member", lost)
    assert world.reserved("member") == 1, "the room of a lost executor is kept for its replacement"
    assert world.place(app("rest", executors=3)).targets
    assert world.place(job("more", 1)).reason == "Queued"


def test_room_is_kept_for_an_admitted_pod_that_lost_its_seat():
    world, request = World(member=[4, 4]), job("wide", 4)
    world.place(request)
    for name in ("node0", "node1"):
        world.run("member", name)
    assert world.place(job("small", 3)).reason == "Queued"
    world.run("member", "", request, "")
    assert world.place(job("small", 3)).reason == "Queued"


def test_room_is_kept_for_an_admitted_pod_that_waits_for_a_volume():
    world, request = World(member=[4]), job("first", 4)
    world.place(request)
    world.run("member", "", request, "", contends=False)
    assert world.place(job("second", 4)).reason == "Queued"
    world.finish(request)
    assert world.wakes() == ["second"]


@pytest.mark.parametrize(
    ("causes", "contends"),
    [
        ("1 Insufficient cpu, 2 node(s) didn't match pod anti-affinity rules", True),
        ("1 node(s) had untolerated taint {a.io/b: c}, 2 node(s) didn't match Pod's node affinity/selector", True),
        ("3 node(s) were unschedulable", True),
        ("1 node(s) had untolerated taint {a.io/b: c}, 2 node(s) didn't match pod anti-affinity rules", False),
        ("pod has unbound immediate PersistentVolumeClaims", False),
    ],
)
def test_a_pending_pod_contends_if_room_or_a_new_node_is_all_that_it_lacks(causes, contends):
    message = f"0/3 nodes are available: {causes}. preemption: 0/3 nodes are available: 3 Preemption is not helpful."
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}
    assert PodReader(Interpreters())({"metadata": {"name": "pod"}, "spec": {}, "status": status}).contends is contends


def test_old_pods_do_not_stand_in_for_resized_ones():
    world, request = World(member=[64]), app(executors=2)
    placed = world.place(request)
    for component in ("driver", "executor", "executor"):
        world.run("member", "node0", request, component)
    world.place(grown := staying(app(executors=2, cpu=4), placed))
    assert world.reserved("member") == 8
    pending = world.run("member", "", grown)
    world.ledger("member").change_pod(pending, replace(pending, node="node0", contends=False))
    assert world.reserved("member") == 4


def test_growth_that_is_offered_and_taken_back_leaves_nothing_reserved():
    world, request = World(member=[8]), job("job", 2)
    placed = world.place(request)
    world.run("member", "node0", request, "")
    other = world.run("member", "node0", cpu=6)
    world.place(staying(job("job", 4), placed))
    world.stop("member", other)
    assert world.wakes() == ["job"]
    world.scheduler.hold(staying(request, placed))
    assert world.reserved("member") == 0


def test_asking_again_gives_the_same_answer_and_reserves_once():
    world, request = World(a=[8], b=[8]), app()
    assert world.place(request) == world.place(request) == world.place(request)
    assert world.reserved("a") + world.reserved("b") == 2


def test_a_suspended_application_holds_no_room_and_is_admitted_again():
    world, request = World(member=[4]), app(executors=3)
    placed = world.place(request)
    other = job("other", 4)
    assert world.place(other).reason == "Queued"
    assert world.place(staying(request, placed, suspended=True, fixed=True)).targets == placed.targets
    assert world.wakes() == ["other"]
    assert world.place(other).targets
    assert world.place(staying(request, placed, fixed=True)).reason == "Queued"
    world.finish(other)
    assert world.wakes() == ["app"]


def test_a_copy_that_has_ended_holds_no_room():
    world, request = World(a=[4], b=[4]), app(placement={})
    world.scheduler.hold(staying(request, world.place(request), ended=frozenset("a")))
    assert (world.reserved("a"), world.reserved("b")) == (0, 2)


def test_growth_waits_where_it_is_and_keeps_its_room():
    world, request = World(a=[8]), app(executors=3, endless=True)
    placed = world.place(request)
    world.place(other := job("other", 3))
    world.join("b")
    grown = staying(app(executors=6, endless=True), placed)
    assert world.place(grown).message.startswith("it has grown, and keeps its previous spec until there is room; a: ")
    assert world.reserved("a") == 7
    world.finish(other)
    assert world.wakes() == ["app"]
    assert shares(world.place(grown)) == {"a": 6}


def test_room_for_pods_that_never_come_lapses_for_a_service_only():
    world = World(member=[8])
    world.place(deployment(3))
    world.place(app())
    world.wakes(after=ARRIVAL_SECONDS)
    assert world.reserved("member") == 2


def test_a_job_gives_back_the_room_of_a_pod_that_has_no_successor():
    world, request = World(member=[4]), job("job", 4)
    world.place(request)
    pod = world.run("member", "node0", request, "")
    world.place(job("next", 4))
    world.ledger("member").change_pod(pod, replace(pod, phase="Succeeded"))
    assert world.wakes() == []
    assert world.wakes(after=SUCCESSOR_SECONDS) == ["next"]


def test_a_job_whose_next_pod_came_late_has_its_room_kept_again():
    world, request = World(member=[4]), job("job", 4)
    world.place(request)
    for _ in range(2):
        pod = world.run("member", "node0", request, "")
        world.ledger("member").change_pod(pod, replace(pod, phase="Succeeded"))
        assert world.reserved("member") == 4
        world.wakes(after=SUCCESSOR_SECONDS)


def test_dynamic_allocation_is_not_charged_for_executors_that_a_running_driver_never_asks_for():
    world, request = World(member=[64]), app(executors=8, executor=ELASTIC)
    world.place(request)
    driver = world.run("member", "node0", request, "driver", phase="Pending")
    world.wakes(after=ARRIVAL_SECONDS)
    assert world.reserved("member") == 8, "the driver's image may take long to pull"
    world.ledger("member").change_pod(driver, replace(driver, phase="Running"))
    world.wakes(after=ARRIVAL_SECONDS)
    assert (world.reserved("member"), world.scheduler.usage(NAMESPACE)["requests.cpu"]) == (0, 1000)


def test_dynamic_allocation_needs_room_for_one_executor():
    assert World(member=[4]).place(app(executors=0, cpu=4, executor=ELASTIC)).reason == "NoClusterFit"
    assert World(member=[5]).place(app(executors=0, cpu=4, executor=ELASTIC)).targets


def test_dynamic_allocation_is_charged_for_the_pods_that_run():
    world, request = World(member=[64]), app(executors=2, executor=ELASTIC)
    world.place(request)
    world.run("member", "node0", request, "driver")
    executors = [world.run("member", "node0", request) for _ in range(5)]
    assert world.scheduler.usage(NAMESPACE)["requests.cpu"] == 6000
    world.stop("member", *executors)
    assert world.scheduler.usage(NAMESPACE)["requests.cpu"] == 1000
    assert world.reserved("member") == 0


def test_node_shapes_count_as_room_from_zero_nodes():
    shape = {"name": "pool", "allocatable": {"cpu": 8}, "labels": {"pool": "a"}, "maxNodes": 2}
    world = World().join("member", [], nodeShapes=[shape])
    assert "the largest node has 8" in world.place(job("wide", 9)).message
    assert world.place(job("first", 8)).targets
    world.join("member", [node(8, {"pool": "a"})], nodeShapes=[shape])
    assert world.place(job("second", 8)).targets
    assert world.place(job("third", 8)).reason == "Queued", "the node that came counts towards maxNodes"


def test_node_shapes_that_share_a_name_all_count():
    shapes = [{"name": "pool", "allocatable": {"cpu": 8}, "labels": {"zone": zone}, "maxNodes": 2} for zone in "ab"]
    world = World().join("member", [], nodeShapes=shapes)
    assert "even empty nodes cannot hold" in world.place(app("tight", executors=4, cpu=6, driver=3)).message
    assert world.place(app("first", executors=15)).targets
    assert world.place(app("second", executors=15)).targets
    assert world.place(job("third", 1)).reason == "Queued"


def test_a_member_with_real_room_beats_one_that_would_have_to_grow():
    world = World(b=[8]).join("a", [], nodeShapes=[{"name": "pool", "allocatable": {"cpu": 64}, "maxNodes": 9}])
    assert list(shares(world.place(job("job", 1)))) == ["b"]


@pytest.mark.parametrize(
    ("hard", "reason", "why"),
    [
        ({"cpu": 2}, "NoClusterFit", "needs 3 of requests.cpu, quota limit allows 2"),
        ({"requests.cpu": 5}, "QuotaExceeded", "waiting for 3 of requests.cpu within quota limit"),
        ({"count/pods": 5}, "QuotaExceeded", "waiting for 3 pods within quota limit"),
        ({"limits.cpu": 50}, "NoClusterFit", "quota limit needs driver to set limits.cpu"),
    ],
)
def test_a_members_quota(hard, reason, why):
    world = World(member=[64])
    world.place(app("first", executors=2))
    world.quota("member", hard)
    decision = world.place(app("second", executors=2))
    assert (decision.reason, decision.message) == (reason, f"member: {why}")
    assert world.place(app("elsewhere", executors=2, namespace="other")).targets
    world.ledger("member").set_quota(NAMESPACE, "limit", None)
    assert world.wakes() == ["second"]


def test_limits_count_with_the_defaults_of_a_limit_range():
    world = World(member=[64])
    world.quota("member", {"limits.cpu": 9})
    world.ledger("member").set_defaults(NAMESPACE, "range", parse_amounts({"limits.cpu": 2}))
    assert "needs 10 of limits.cpu" in world.place(app(executors=2, executor={"limits": {"cpu": 4}})).message


def test_a_scoped_quota_counts_only_its_pods():
    world = World(member=[64])
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
    world.quota("member", {"cpu": 1}, scopeSelector={"matchExpressions": [scope]})
    assert world.place(app("plain", executors=4)).targets
    assert world.place(app("high", executors=4, executor={"priority_class": "high"})).targets is None


def test_overall_caps_a_namespace_across_members():
    world = World(a=[64], b=[64])
    world.scheduler.set_cap(NAMESPACE, "budget", pod_limits({"cpu": 10}))
    world.place(first := app("first", executors=3, placement={}))
    waiting = world.place(second := app("second", executors=2))
    assert waiting.reason == "QuotaExceeded"
    assert waiting.message == "waiting for 3 of requests.cpu within FederatedResourceQuota budget"
    assert "FederatedResourceQuota budget allows 10" in world.place(deployment(11)).message
    world.finish(first)
    assert world.wakes() == ["second"]
    assert world.place(second).targets


def test_a_workload_over_a_lowered_cap_may_stay_and_shrink():
    world = World(member=[64])
    placed = world.place(deployment(8))
    world.scheduler.set_cap(NAMESPACE, "budget", pod_limits({"cpu": 2}))
    assert world.place(staying(deployment(9), placed)).reason == "QuotaExceeded"
    assert shares(world.place(staying(deployment(5), placed))) == {"member": 5}


def binding(name, cpu, clusters=(), reason="Success", **status):
    condition = {"type": "Scheduled", "status": "False", "reason": reason, "message": "", "lastTransitionTime": ""}
    spec = {
        "resource": {"apiVersion": "v1", "kind": "SparkApplication", "namespace": NAMESPACE, "name": name},
        "components": [{"name": "driver", "replicas": 1, "replicaRequirements": {"resourceRequest": {"cpu": cpu}}}],
        "clusters": [{"name": each, "components": [{"name": "driver", "replicas": 1}]} for each in clusters],
    }
    metadata = {"name": name, "creationTimestamp": "1970-01-01T00:00:00Z"}
    stored = {"metadata": metadata, "spec": spec, "status": {"conditions": [condition]} | status}
    return Binding.parse({"apiVersion": "v1alpha2", "kind": "ResourceBinding"} | stored)


def driver_of(stored, cpu, **traits):
    """The request that the hub makes once it has read the workload of a stored binding."""
    return replace(app(), components=[pods("driver", 1, cpu, **traits)], current=stored.spec.clusters, fixed=True)


def test_a_restart_rebuilds_reservations_and_the_queue():
    world = World()
    world.scheduler.restore(binding("placed", 3, ["member"]))
    world.scheduler.restore(binding("waiting", 4, reason="Queued"))
    world.scheduler.observe("member")
    world.join("member", [4])
    assert world.place(job("newcomer", 4)).reason == "Queued"
    assert world.reserved("member") == 3
    world.scheduler.forget(Ref(Kind("", "SparkApplication"), NAMESPACE, "placed"))
    assert world.wakes() == ["waiting"]


@pytest.mark.parametrize("reason", ["Success", "Queued"])
def test_a_restart_gives_no_room_to_a_workload_that_is_suspended_or_waits_to_resume(reason):
    world = World(member=[4])
    world.run("member", "node0", cpu=2)
    world.scheduler.restore(stored := binding("app", 3, ["member"], reason, suspended=True))
    assert world.reserved("member") == 0
    assert world.place(driver_of(stored, 3)).reason == "Queued"


def test_a_restart_does_not_count_twice_the_pods_that_an_override_resized():
    world, stored = World(member=[8]), binding("app", 1, ["member"])
    world.scheduler.restore(stored)
    world.run("member", "node0", overridden := driver_of(stored, 3), "driver")
    world.scheduler.hold(overridden)
    assert world.reserved("member") == 0


def test_a_restart_does_not_reserve_again_for_pods_that_have_succeeded():
    world, stored = World(member=[8]), binding("app", 3, ["member"])
    world.scheduler.restore(stored)
    request = driver_of(stored, 3, limits={"cpu": 3})
    world.run("member", "node0", request, "driver", phase="Succeeded")
    world.scheduler.hold(request)
    world.wakes(after=SUCCESSOR_SECONDS)
    assert world.reserved("member") == 0


def test_a_member_is_loaded_from_plain_objects():
    def pod(phase, cpu):
        spec = {"nodeName": "n", "containers": [{"resources": {"limits": {"cpu": cpu}}}]}
        return {"kind": "Pod", "metadata": {"name": phase}, "spec": spec, "status": {"phase": phase}}

    world = World(known=[], unknown=[])
    one = {"kind": "Node", "metadata": {"name": "n"}, "status": {"allocatable": {"cpu": "8", "pods": "9"}}}
    world.scheduler.load("known", [pod("Running", "3"), pod("Succeeded", "4"), one])
    world.scheduler.load("unknown", None)
    assert list(shares(world.place(job("small", 5, {})))) == ["known", "unknown"]
    assert world.place(job("more", 1, only("known"))).reason == "Queued"
    assert list(shares(world.place(job("large", 999)))) == ["unknown"]


def test_a_workload_can_be_placed_again_while_its_member_owes_more_room_than_it_has():
    world = World(full=[4], other=[16])
    for name in (*"abcdefgh", "app"):
        world.scheduler.restore(stored := binding(name, 2, ["full"]))
    admitted = replace(driver_of(stored, 2), fixed=False, admitted=True)
    assert [target.name for target in world.place(admitted).targets] == ["full"]
