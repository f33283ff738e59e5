"""Kubernetes' own kinds, and one that nobody knows, on their way through the hub."""

from e2e.support import (
    create,
    end_pod,
    eventually,
    find,
    kubectl,
    pods,
    policy,
    pretending,
    resource_of,
    spark_application,
)
from e2e.workloads import SHARED_EQUALLY, applied, bound, define, deployment, edit, manifest, seen, template
from federation.api.objects import Kind, key_of
from federation.interpret.registry import Interpreters
from tests.interpreters.cases import CASES, merged, reports_of

BUILT_IN = {"", "apps", "batch", "networking.k8s.io", "policy"}


async def test_the_api_server_accepts_every_aggregation(hub, namespace):
    interpreters = Interpreters()
    cases = [(each, case) for _, each, case in CASES if "aggregate" in case and Kind.of(each).group in BUILT_IN]
    assert len({workload["kind"] for workload, _ in cases}) == 11

    async def write(stored, status):
        path = resource_of(stored).path(*key_of(stored), "status")
        return await hub.request("PUT", path, stored | {"status": status}, {"fieldValidation": "Strict"})

    for index, (workload, case) in enumerate(cases):
        stored = await create(hub, workload | {"metadata": {"namespace": namespace, "name": f"case-{index}"}})
        interpreter, reports = interpreters[Kind.of(workload)], reports_of(case)
        # The server also checks each change: from no member, to silent ones, to the case's, and back to none.
        for step in ([], reports_of({"reports": [{}, {}]}), reports, []):
            status = interpreter.aggregate(stored, step)
            stored = await write(stored, status)
            assert merged({}, interpreter.aggregate(stored, step)) == merged({}, status), (
                f"{case['it']}: it never rests"
            )


async def test_kubectl_waits_for_the_whole_fleet(hub_controller, hub, member2, namespace):
    async def finishes(*command, seconds=30):
        done = await kubectl(hub_controller.hub, "-n", namespace, *command, f"--timeout={seconds}s", check=False)
        return done.returncode == 0

    web, rollout = deployment(namespace, replicas=2), ("rollout", "status", "deployment/web")
    await create(hub, policy(web, "member1", "member2"), web)
    assert await finishes(*rollout)
    assert await finishes("wait", "--for=condition=Available", "deployment/web")
    await seen(hub, web, lambda found: found["status"]["readyReplicas"] == 4)

    # The new pods cannot start in member2, while member1 alone reaches `spec.replicas`.
    closed = manifest("v1", "ResourceQuota", namespace, "closed", spec={"hard": {"count/replicasets.apps": 0}})
    await create(member2, closed)
    await seen(member2, closed, lambda found: found["status"]["hard"])
    await edit(hub, web, spec={"template": {"metadata": {"annotations": {"version": "2"}}}})

    def only_member1_is_done(binding):
        first, second = binding["status"]["aggregatedStatus"]
        return (first["status"]["observedGeneration"], first["health"], second["health"]) == (2, "Healthy", "Unhealthy")

    await bound(hub, web, only_member1_is_done)
    assert not await finishes(*rollout, seconds=0.5)
    await edit(member2, closed, spec={"hard": {"count/replicasets.apps": 9}})
    assert await finishes(*rollout)
    assert (await find(member2, web))["status"]["updatedReplicas"] == 2


async def test_stateful_sets_and_daemon_sets_roll_out(hub_controller, hub, member1, namespace):
    database, agent = (
        deployment(namespace, "db", 2, kind="StatefulSet"),
        deployment(namespace, "agent", kind="DaemonSet"),
    )
    await create(hub, policy(database, placement=SHARED_EQUALLY), database, policy(agent, "member2"), agent)
    try:
        for name in ("statefulset/db", "daemonset/agent"):
            await kubectl(hub_controller.hub, "-n", namespace, "rollout", "status", name, "--timeout=30s")
        assert (await find(member1, database))["status"]["readyReplicas"] == 1
        assert (await find(hub, database))["status"]["readyReplicas"] == 2
        assert (await find(hub, agent))["status"]["numberReady"] > 0
    finally:
        for each in (database, agent):
            await hub.delete(resource_of(each), await find(hub, each))


async def test_a_divided_job_completes_when_all_its_parts_have(hub_controller, hub, member1, member2, namespace):
    spec = {
        "parallelism": 2,
        "completions": 2,
        "template": template("work", pretending("forever"), restartPolicy="Never"),
    }
    job = manifest("batch/v1", "Job", namespace, "work", spec=spec)
    await create(hub, policy(job, "member1", "member2", placement=SHARED_EQUALLY), job)
    [first] = await eventually(lambda: pods(member1, namespace, phase="Running"))
    [second] = await eventually(lambda: pods(member2, namespace, phase="Running"))
    await end_pod(member1, first)
    halfway = await seen(hub, job, lambda found: found["status"]["succeeded"] == 1)
    assert "conditions" not in halfway["status"]
    await end_pod(member2, second)
    await kubectl(hub_controller.hub, "-n", namespace, "wait", "--for=condition=Complete", "job/work", "--timeout=30s")
    assert (await find(hub, job))["status"]["succeeded"] == 2


async def test_a_pod_becomes_ready_and_its_budget_counts_it(hub_controller, hub, namespace):
    pod = manifest("v1", "Pod", namespace, "one", {"app": "one"}, spec=template("one")["spec"])
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "one"}}}
    budget = manifest("policy/v1", "PodDisruptionBudget", namespace, "one", spec=spec)
    await create(hub, policy(pod, "member1", "member2"), pod, policy(budget, "member1", "member2"), budget)
    await kubectl(hub_controller.hub, "-n", namespace, "wait", "--for=condition=Ready", "pod/one", "--timeout=30s")
    await seen(hub, budget, lambda found: found["status"]["currentHealthy"] == 2)


async def test_a_schedule_fires_in_one_member_under_divided(fleet, hub, member1, member2, namespace):
    job = {"spec": {"template": template("nightly", restartPolicy="Never")}}
    cron = manifest("batch/v1", "CronJob", namespace, "nightly", spec={"schedule": "@yearly", "jobTemplate": job})
    spec = {"schedule": "@yearly", "template": spark_application(namespace)["spec"]}
    spark = manifest("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication", namespace, "nightly", spec=spec)
    for schedule in (cron, spark):
        await create(hub, policy(schedule, "member1", "member2", placement=SHARED_EQUALLY), schedule)
        assert len((await bound(hub, schedule, applied))["spec"]["clusters"]) == 1
        assert sorted([bool(await find(member, schedule)) for member in (member1, member2)]) == [False, True]


async def test_an_unknown_kind_shows_each_members_status(hub_controller, hub, member1, member2, namespace):
    await define("Gadget", member1, member2, hub)
    gadget = manifest("example.com/v1", "Gadget", namespace, "g", spec={"colour": "red"})
    await create(hub, policy(gadget, "member1", "member2"), gadget)
    for number, member in enumerate((member1, member2), 1):
        assert (await seen(member, gadget))["spec"] == gadget["spec"]
        await edit(member, gadget, "status", status={"number": number})

    def both(binding):
        shown = {each["clusterName"]: each["status"] for each in binding["status"]["aggregatedStatus"]}
        return shown == {"member1": {"number": 1}, "member2": {"number": 2}}

    await bound(hub, gadget, both)
