"""The main path: from a workload and its policy on the hub to a copy in a member, and back."""

import aiohttp
import pytest

from e2e.placing import placed, waits
from e2e.support import create, end_pod, eventually, federation, find, kubectl, pods, policy, reaches, spark_application
from e2e.workloads import applied, bound, config_map, define, delete, edit, gone, manifest, says, seen
from federation.api import marks
from federation.api.objects import dig
from federation.api.resources import BINDING, CLUSTER, NAMESPACE, SECRET

ONE_MEMBER = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]}


def cluster_policy(name, selector, *members, **spec):
    placement = {"clusterAffinity": {"clusterNames": list(members)}}
    spec = {"resourceSelectors": [selector], "placement": placement, **spec}
    return manifest("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "", name, spec=spec)


async def test_an_application_runs_in_a_member_and_reports_back(fleet, hub, member1, member2, namespace):
    application = spark_application(namespace, executors=2, run_seconds="forever", driver={"cores": 2})
    stored = await create(hub, application)
    await create(hub, policy(application, "member1"))
    await reaches(hub, application, "RUNNING")
    [driver] = await pods(member1, namespace, "driver")
    await end_pod(member1, driver)
    finished = await reaches(hub, application, "COMPLETED")

    binding = await bound(hub, application, lambda binding: "finishedAt" in binding["status"]["run"])
    sizes = {
        c["name"]: (c["replicas"], c["replicaRequirements"]["resourceRequest"]) for c in binding["spec"]["components"]
    }
    assert sizes == {"driver": (1, {"cpu": "2", "memory": "896Mi"}), "executor": (2, {"cpu": "1", "memory": "896Mi"})}
    assert driver["spec"]["containers"][0]["resources"]["requests"] == sizes["driver"][1]
    [copy] = binding["status"]["aggregatedStatus"]
    assert (copy["clusterName"], copy["health"], copy["applied"]) == ("member1", "Healthy", True)
    assert await find(member2, application) is None

    def unwritten(workload):
        return workload["spec"], {key: workload["metadata"].get(key) for key in ("labels", "annotations", "finalizers")}

    assert unwritten(finished) == unwritten(stored)
    assert "Succeeded in member1" in (await kubectl(fleet.hub, "get", "rb", "-n", namespace)).stdout

    await delete(hub, application)
    await gone(member1, application)
    await eventually(lambda: pods(member1, namespace), lambda found: not found)
    await eventually(lambda: hub.list(BINDING, namespace), lambda found: not found)


async def test_an_application_is_complete_only_when_every_copy_is(fleet, hub, member1, member2, namespace):
    application = spark_application(namespace, run_seconds="forever")
    await create(hub, policy(application, "member1", "member2"), application)
    [first] = await eventually(lambda: pods(member1, namespace, "driver", "Running"))
    [second] = await eventually(lambda: pods(member2, namespace, "driver", "Running"))
    await end_pod(member1, first)
    await bound(hub, application, lambda binding: binding["status"]["aggregatedStatus"][0]["phase"] == "Succeeded")
    await reaches(hub, application, "RUNNING")
    await end_pod(member2, second, exit_code=3)
    failed = await reaches(hub, application, "FAILED")
    assert failed["status"]["applicationState"]["errorMessage"].startswith("member2: ")


async def test_an_edit_is_a_new_run_for_which_the_old_result_does_not_pass(fleet, hub, member1, namespace):
    application = spark_application(namespace)
    await create(hub, policy(application, "member1"), application)
    first = await reaches(hub, application, "COMPLETED")
    endless = spark_application(namespace, run_seconds="forever")["spec"]
    await edit(hub, application, spec=endless)
    second = await reaches(hub, application, "RUNNING")
    assert second["status"]["submissionID"] != first["status"]["submissionID"]
    assert "terminationTime" not in second["status"]


async def test_applications_spread_over_equally_good_members(fleet, hub, namespace):
    applications = [spark_application(namespace, f"app-{number}", run_seconds="forever") for number in range(6)]
    for application in applications:
        await create(hub, policy(application, placement=ONE_MEMBER), application)
    homes = [member for application in applications for member in await placed(hub, application)]
    assert len(homes) == 6
    assert min(homes.count("member1"), homes.count("member2")) >= 2


async def test_what_spark_would_refuse_is_not_sent_until_it_is_mended(fleet, hub, member1, namespace):
    application = spark_application(namespace, executor={"memory": "2Gi"})
    await create(hub, policy(application, "member1"), application)
    message = await waits(hub, application, "Invalid")
    assert all(word in message for word in ("spec.executor.memory", "2Gi", "2g"))
    assert await find(member1, application) is None
    await edit(hub, application, spec={"executor": {"memory": "2g"}})
    await reaches(hub, application, "COMPLETED")


async def test_a_namespaced_policy_wins_and_reaches_no_other_namespace(hub_controller, hub, namespace):
    here, elsewhere = config_map(namespace), config_map("default", namespace)
    everything = policy(here, "member1")
    del everything["spec"]["resourceSelectors"][0]["name"]
    selector = {"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": {"matchLabels": {"test": namespace}}}
    wide = cluster_policy(namespace, selector, "member2", priority=100)
    await create(hub, everything, wide)
    witness = config_map(namespace, "witness")
    await create(hub, witness)
    await placed(hub, witness)
    for each in (here, elsewhere):
        each["metadata"]["labels"] = {"test": namespace}
    await create(hub, here, elsewhere)
    assert list(await placed(hub, here)) == ["member1"]
    assert list(await placed(hub, elsewhere)) == ["member2"]
    await delete(hub, wide, elsewhere)


async def test_system_objects_and_credentials_stay_on_the_hub(hub_controller, hub, member2, namespace):
    labels = {"test": namespace}
    credential = await hub.get(SECRET, marks.SYSTEM_NAMESPACE, "member1")
    moved = manifest("v1", "Secret", namespace, "credential", labels, data=credential["data"])
    system = [manifest("v1", "Secret", each, namespace, labels) for each in ("kube-system", marks.SYSTEM_NAMESPACE)]
    witness = manifest("v1", "Secret", namespace, "witness", labels)
    spec = {"apiEndpoint": "https://127.0.0.1:1", "secretRef": {"namespace": namespace, "name": "credential"}}
    cluster = manifest(CLUSTER.api_version, "Cluster", "", namespace, spec=spec)
    await create(hub, moved, cluster)
    await seen(hub, cluster, lambda found: found.get("status"))

    selector = {"apiVersion": "v1", "kind": "Secret", "labelSelector": {"matchLabels": labels}}
    wide = cluster_policy(namespace, selector, "member2")
    await create(hub, *system, wide, witness)
    await seen(member2, witness)
    assert [each["metadata"]["name"] for each in await member2.list(SECRET, labelSelector=f"test={namespace}")] == [
        "witness"
    ]
    await delete(hub, wide, moved, *system, cluster)
    await gone(hub, cluster)


async def test_a_members_namespace_has_the_hubs_pod_security_labels(hub_controller, hub, member1, namespace):
    name, level = f"{namespace}-new", "pod-security.kubernetes.io/enforce"
    home, settings = manifest("v1", "Namespace", "", name, {level: "restricted", "team": "a"}), config_map(name)
    await create(hub, home, policy(settings, "member1"), settings)
    await seen(member1, settings)
    labels = (await member1.get(NAMESPACE, "", name))["metadata"]["labels"]
    assert (labels[level], labels.get("team")) == ("restricted", None)
    await edit(hub, home, metadata={"labels": {level: "baseline"}})
    await seen(member1, home, lambda found: found["metadata"]["labels"][level] == "baseline")


async def test_a_members_own_object_is_neither_changed_nor_deleted(hub_controller, hub, member1, namespace):
    theirs, ours = await create(member1, config_map(namespace, owner="member")), config_map(namespace, owner="hub")
    await create(hub, policy(ours, "member1"), ours)
    await bound(hub, ours, says("already exists in member1"))
    await delete(hub, ours)
    await eventually(lambda: hub.list(BINDING, namespace), lambda found: not found)
    assert await find(member1, ours) == theirs


async def test_kinds_of_one_name_in_two_groups_have_a_binding_each(hub_controller, hub, member1, namespace):
    core, custom = config_map(namespace), manifest("example.com/v1", "ConfigMap", namespace, "settings")
    both = policy(core, "member1")
    both["spec"]["resourceSelectors"].append({"apiVersion": "example.com/v1", "kind": "ConfigMap"})
    await create(hub, both, core)
    await bound(hub, core, applied)
    await define("ConfigMap", hub, member1)
    await create(hub, custom)
    await seen(member1, custom)
    groups = {
        each["spec"]["resource"]["apiVersion"]: each["metadata"]["name"] for each in await hub.list(BINDING, namespace)
    }
    assert groups.keys() == {"v1", "example.com/v1"}
    assert groups["v1"] == "settings-configmap"


async def test_a_cluster_wide_object_has_a_cluster_binding(hub_controller, hub, member1, namespace):
    role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "", namespace, rules=[])
    wide = cluster_policy(
        namespace, {"apiVersion": role["apiVersion"], "kind": "ClusterRole", "name": namespace}, "member1"
    )
    await create(hub, wide, role)
    assert (await bound(hub, role, applied))["kind"] == "ClusterResourceBinding"
    await seen(member1, role)
    await delete(hub, role, wide)
    await gone(member1, role)


async def test_a_status_that_is_part_of_the_spec_is_written_once(hub_controller, hub, member1, namespace):
    await define("Plain", hub, member1, status=False)
    plain = manifest("example.com/v1", "Plain", namespace, "one", spec={"size": 1})
    await create(hub, policy(plain, "member1"), plain)
    await seen(member1, plain)
    await edit(member1, plain, status={"observedGeneration": 1, "ready": True})
    await bound(hub, plain, lambda binding: binding["status"]["aggregatedStatus"][0]["status"]["ready"])
    await edit(hub, plain, spec={"size": 2})
    copy = await seen(member1, plain, lambda found: found["spec"]["size"] == 2)
    assert copy["status"]["ready"]
    assert (await find(hub, plain))["metadata"]["generation"] <= 4


async def test_a_cluster_says_what_its_member_is(fleet, hub):
    def serves_spark(cluster):
        served = {each["groupVersion"] for each in dig(cluster, "status", "apiEnablements", default=())}
        return {"apps/v1", "sparkoperator.k8s.io/v1beta2"} <= served

    cluster = await eventually(lambda: hub.get(CLUSTER, "", "member1"), serves_spark)
    version = (await fleet.members["member1"].client.request("GET", "/version"))["gitVersion"]
    assert cluster["status"]["kubernetesVersion"] == version
    row = (await kubectl(fleet.hub, "get", "clusters", "member1", "--no-headers")).stdout.split()
    assert {version, "True"} <= set(row)


async def test_init_can_be_repeated_and_kubectl_explains_the_fields(hub_controller):
    results = (await federation("init", plane=hub_controller.hub)).stdout.splitlines()
    assert {line.split()[1] for line in results} == {"unchanged"}
    told = await kubectl(hub_controller.hub, "explain", "pp.spec.placement.spreadConstraints")
    assert "minGroups" in told.stdout
    assert "<no description>" not in told.stdout


@pytest.mark.parametrize(
    ("path", "expected"), [("healthz", "ok"), ("readyz", "ok"), ("metrics", "federation_leader 1.0")]
)
async def test_health_and_metrics(hub_controller, path, expected):
    async with aiohttp.request("GET", f"{hub_controller.hub_controller.url}/{path}", raise_for_status=True) as reply:
        assert expected in await reply.text()


async def test_a_hub_without_its_crds_says_what_to_run(planes):
    done = await federation("hub", "--listen=127.0.0.1:0", plane=planes.members["member1"], check=False)
    assert done.returncode == 1
    assert "federation init" in done.stderr
    assert "Traceback" not in done.stderr
