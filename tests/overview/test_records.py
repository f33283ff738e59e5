import pytest

from federation.api import marks
from federation.api.errors import Invalid
from federation.cli.terminal import Table, printable
from federation.overview.explanation import explanation
from federation.overview.fleet import NO_CONTROLLER, summary
from federation.overview.members import member_record, read_cluster
from federation.overview.policies import policy_record, read_policy
from federation.overview.workloads import Query, Workload
from tests.overview.builders import binding, cluster, lease, overview_of, policy, tell

FAILED = {"applied": True, "phase": "Failed", "status": {"applicationState": {"errorMessage": "out of memory"}}}
FLEET = [
    Workload.of(each)
    for each in (
        binding("done", m1="Succeeded"),
        binding("split", m1="Running", m2=FAILED, policy="split"),
        binding("old", "ml", waits=("Queued", "no room"), created="2024-01-01T00:00:00Z"),
        binding("urgent", "ml", waits=("QuotaExceeded", "no quota"), priority=9),
        binding("growing", waits=("Queued", "no room"), m2="Running"),
        binding("stuck", waits=("Invalid", "bad edit"), m1="Running"),
    )
]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        (Query(namespace="ml"), "old urgent"),
        (Query(states=["failed", "Succeeded"]), "done split"),
        (Query(member="m2"), "growing split"),
        (Query(policy="ads/split"), "split"),
        (Query(search="MEMORY ads/"), "split"),
        (Query(kinds=["SparkApplication.spark.apache.org"]), ""),
        (Query(queued=True, sort="queue"), "urgent old growing"),
        (Query(attention=True, sort="state"), "split stuck"),
        (Query(sort="-name", namespace="ml"), "urgent old"),
    ],
)
def test_queries(query, names):
    assert [each.ref.name for each in query.pick(FLEET)] == names.split()


def test_an_unknown_order_is_refused():
    with pytest.raises(Invalid, match="sort: 'size' is not one of"):
        Query(sort="size")


def test_a_workload_is_as_bad_as_its_worst_copy_and_says_why():
    record = FLEET[1].record()
    assert (record["state"], record["message"]) == ("Failed", "m2: out of memory")
    assert [(each["name"], each["state"]) for each in record["members"]] == [("m1", "Running"), ("m2", "Failed")]


def test_a_suspended_workloads_copies_are_not_shown_as_running():
    obj = binding("app", m1="Running", m2="Succeeded")
    obj["status"]["suspended"] = True
    workload = Workload.of(obj)
    for record in (workload.record(), explanation(workload, ())):
        assert [each["state"] for each in record["members"]] == ["Suspended", "Succeeded"]


def test_the_summary_puts_trouble_first():
    counts = [(each["state"], each["count"]) for each in summary(FLEET)["states"]]
    assert counts == [("Failed", 1), ("QuotaExceeded", 1), ("Queued", 1), ("Running", 2), ("Succeeded", 1)]


def test_a_members_room_adds_up_and_its_credentials_stay_out():
    totals = {
        "allocatable": {"cpu": "10", "memory": "1Gi", "nvidia.com/gpu": "2", "amd.com/gpu": "1"},
        "allocated": {"cpu": "2500m", "memory": "1Gi"},
        "allocating": {"cpu": "1", "memory": "1Gi"},
        "reserved": {"cpu": "2", "nvidia.com/gpu": "1"},
    }
    proxy = {"proxyURL": "http://me:hunter2@127.0.0.1:1", "proxyHeader": {"Key": "hunter2"}}
    record = member_record(read_cluster(cluster("m1", totals=totals, **proxy)))
    assert record["resources"] == {
        "cpu": {"total": 10, "used": 2.5, "reserved": 3, "free": 4.5},
        "memory": {"total": 1 << 30, "used": 1 << 30, "reserved": 1 << 30, "free": 0},
        "gpu": {"total": 3, "used": 0, "reserved": 1, "free": 2},
    }
    assert "hunter2" not in repr(record)


def test_an_explanation_accounts_for_every_member():
    spec = {
        "placement": {"clusterAffinity": {"exclude": ["barred"]}},
        "components": [{"name": "executor", "replicas": 6}],
        "clusters": [{"name": "m1", "components": [{"name": "executor", "replicas": 4}]}],
    }
    cordon = [{"key": marks.CORDON_TAINT, "effect": "NoSchedule"}]
    members = [cluster("m1"), cluster("barred"), cluster("down", False), cluster("shut", taints=cordon)]
    record = explanation(Workload.of(binding("app", spec=spec, m1=FAILED)), map(read_cluster, members))
    [copy] = record["members"]
    assert (copy["share"], copy["status"]) == ({"executor": 4}, {"applicationState.errorMessage": "out of memory"})
    assert record["passedOver"] == {
        "barred": "does not match clusterAffinity",
        "down": "is NotReady",
        "shut": "is Cordoned",
    }


def test_a_policy_in_words():
    weights = [{"targetCluster": {"clusterNames": [name]}, "weight": n} for name, n in (("a", 2), ("b", 1))]
    placement = {
        "clusterAffinity": {"labelSelector": {"matchLabels": {"tier": "gold"}}, "exclude": ["c"]},
        "replicaScheduling": {"weightPreference": {"staticWeightList": weights}},
    }
    labels = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["x", "y"]}]}
    record = policy_record(read_policy(policy("p", placement=placement, labelSelector=labels)))
    assert record["selects"] == ["every SparkApplication with team notin (x, y)"]
    assert record["placement"] == "divided by weight (2 for a, 1 for b) among the members with tier=gold but c"


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ({"maxGroups": 1}, "whole, in one of the members"),
        ({"minGroups": 2, "maxGroups": 3}, "a full copy in some of the members; spread by cluster over 2 to 3"),
    ],
)
def test_a_spread_is_not_described_as_a_copy_everywhere(bounds, words):
    placement = {"spreadConstraints": [{"spreadByField": "cluster"} | bounds]}
    assert policy_record(read_policy(policy("p", placement=placement)))["placement"] == words


def test_data_is_stale_without_a_controller_whatever_its_clock_says():
    overview = overview_of(lease(seconds_ago=600))
    assert overview.stale == NO_CONTROLLER
    tell(overview, lease(seconds_ago=598))
    assert overview.stale == ""


def test_text_from_a_cluster_cannot_drive_the_terminal():
    assert printable("a\x1b[2J\x9b\u202e\nżó") == r"a\x1b[2J\x9b\u202e\nżó"
    assert Table().lines([["NAME", "WHY"], ["a\rbcd", "x"]]) == ["NAME     WHY", r"a\rbcd   x"]
