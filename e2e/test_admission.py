"""The webhook and the operator's options, in an operator that has only the rights that its rules give."""

import pytest
import yaml

from e2e.spark import apache_application, apache_reaches
from e2e.support import create, eventually, federation, find, kubectl, pods, reaches, spark_application
from federation.api import resources
from federation.api.marks import SYSTEM_NAMESPACE
from federation.kube.errors import Forbidden, Refused
from federation.sandbox.processes import free_port
from federation.spark import rbac
from federation.spark.apis import OPERATOR, WEBHOOK_CONFIGURATION, WEBHOOK_SECRET

APPLICATION = resources.KUBEFLOW_APPLICATION


@pytest.fixture(scope="module", autouse=True)
async def strict_operator(operators, member2, tmp_path_factory):
    account = {"namespace": SYSTEM_NAMESPACE, "name": "least"}
    await member2.create(resources.SERVICE_ACCOUNT, {"metadata": account})
    for role, binding, metadata, rules in (
        (resources.CLUSTER_ROLE, resources.CLUSTER_ROLE_BINDING, {"name": "least"}, rbac.operator_cluster_rules()),
        (resources.ROLE, resources.ROLE_BINDING, account, rbac.operator_namespace_rules()),
    ):
        grant = {
            "roleRef": {"kind": role.kind_name, "name": "least"},
            "subjects": [account | {"kind": "ServiceAccount"}],
        }
        await member2.create(role, {"metadata": metadata, "rules": rules})
        await member2.create(binding, {"metadata": metadata, **grant})
    token = await member2.request("POST", resources.SERVICE_ACCOUNT.path(*account.values(), "token"), {"spec": {}})
    config = yaml.safe_load(operators.members["member2"].kubeconfig.read_text())
    config["users"][0]["user"]["token"] = token["status"]["token"]
    (kubeconfig := tmp_path_factory.mktemp("least") / "kubeconfig").write_text(yaml.safe_dump(config))

    port, strict = free_port(), operators.add_operator_replica("member2")
    strict.command += [
        f"--kubeconfig={kubeconfig}",
        f"--webhook-url=https://localhost:{port}",
        f"--webhook-listen=127.0.0.1:{port}",
        "--enforce-quota",
        "--default-service-account=spark",
        "--ingress-url-format=ui.example.com/{{$appNamespace}}/{{$appName}}",
    ]
    await operators.operators["member2"].stop()
    await strict.start()
    await eventually(lambda: refuses(member2, spark_application("default", mode="client")))
    yield
    await strict.stop()
    await operators.operators["member2"].start()
    assert "is forbidden: User" not in strict.log.read_text()


async def refuses(client, application):
    """The reason, if the API server would not take it."""
    try:
        await client.create(APPLICATION, application, dryRun="All")
    except (Forbidden, Refused) as error:
        return str(error)
    return ""


async def limit(client, namespace, hard, name="quota", **spec):
    quota = {"metadata": {"namespace": namespace, "name": name}, "spec": {"hard": hard, **spec}}
    quota = await client.create(resources.RESOURCE_QUOTA, quota)
    await eventually(lambda: find(client, quota), lambda found: found["status"]["used"])


async def test_kubectl_is_told_the_field_and_a_spelling_that_works(operators, namespace):
    async def apply(application):
        return await kubectl(operators.members["member2"], "apply", "-f-", stdin=[application], check=False)

    refused = await apply(spark_application(namespace, executor={"memory": "2Gi"}))
    assert refused.returncode == 1
    assert all(words in refused.stderr for words in ("spec.executor.memory", "'2Gi'", "write 2g"))
    warned = await apply(spark_application(namespace, failureRetries=2, suspend=True))
    assert warned.returncode == 0
    assert "Warning: spec.failureRetries has no effect" in warned.stderr


async def test_edits_schedules_and_the_apache_kind_are_checked(member2, namespace):
    await create(member2, spark_application(namespace, suspend=True))
    with pytest.raises(Refused, match=r"spec\.driver\.coreRequest: 'lots'"):
        await member2.patch(APPLICATION, namespace, "app", {"spec": {"driver": {"coreRequest": "lots"}}})
    numeric = spark_application(namespace, "numeric", executor={"env": [{"name": "SPARK_PORT", "value": 80}]})
    assert "spec.executor.env[0].value" in await refuses(member2, numeric)
    for resource, spec, field in (
        (resources.SCHEDULED_APPLICATION, {"schedule": "often", "template": spark_application("")["spec"]}, "schedule"),
        (resources.APACHE_APPLICATION, {"runtimeVersions": {"sparkVersion": "4.0.0"}}, "mainClass"),
    ):
        kind = {"apiVersion": resource.api_version, "kind": resource.kind_name}
        with pytest.raises(Refused, match=rf"spec\.{field}: "):
            await create(member2, kind | {"metadata": {"namespace": namespace, "name": "bad"}, "spec": spec})


async def test_quota_counts_requests_and_not_cores(member2, namespace):
    await limit(member2, namespace, {"requests.cpu": "3"})
    greedy = {"cores": 1, "coreRequest": "2"}
    reason = await refuses(member2, spark_application(namespace, executors=2, driver=greedy, executor=greedy))
    assert "ResourceQuota quota: it needs requests.cpu 6, and 3 of 3 is left" in reason

    driver, executor = {"cores": 4, "coreRequest": "500m"}, {"cores": 4, "coreRequest": "1"}
    modest = spark_application(namespace, executors=2, run_seconds="forever", driver=driver, executor=executor)
    await create(member2, modest)
    await eventually(lambda: pods(member2, namespace, phase="Running"), lambda found: len(found) == 3)
    assert "0.5 of 3 is left" in await refuses(member2, spark_application(namespace, "second"))
    await member2.patch(APPLICATION, namespace, "app", {"spec": {"arguments": ["it replaces its own pods"]}})


async def test_a_schedule_says_why_its_run_is_refused(member2, namespace):
    await limit(member2, namespace, {"pods": "0"})
    kind = {"apiVersion": APPLICATION.api_version, "kind": resources.SCHEDULED_APPLICATION.kind_name}
    spec = {"schedule": "@every 1s", "template": spark_application(namespace)["spec"]}
    scheduled = await create(member2, kind | {"metadata": {"namespace": namespace, "name": "tick"}, "spec": spec})
    status = (await eventually(lambda: find(member2, scheduled), lambda found: found["status"]["reason"]))["status"]
    assert "exceeds the ResourceQuota" in status["reason"]
    assert "lastRunName" not in status


async def test_a_missing_cpu_limit_is_named_up_front(member2, namespace):
    await limit(member2, namespace, {"limits.cpu": "4"})
    await limit(member2, namespace, {"pods": "0"}, "out-of-scope", scopes=["Terminating"])
    assert "set coreLimit" in await refuses(member2, spark_application(namespace))
    defaults = {"limits": [{"type": "Container", "default": {"cpu": "2"}}]}
    await member2.create(resources.LIMIT_RANGE, {"metadata": {"namespace": namespace, "name": "cpu"}, "spec": defaults})
    assert not await refuses(member2, spark_application(namespace))
    assert "limits.cpu 6" in await refuses(member2, spark_application(namespace, executors=2))


async def test_its_rights_suffice_for_all_that_an_application_asks(member2, namespace):
    monitoring = {
        "exposeDriverMetrics": True,
        "exposeExecutorMetrics": True,
        "prometheus": {"jmxExporterJar": "/j.jar"},
    }
    application = spark_application(
        namespace,
        driver={"serviceAccount": ""},
        monitoring=monitoring,
        driverPodDisruptionBudget=True,
        sparkConf={"spark.kubernetes.namespace": "default"},
    )
    status = (await reaches(member2, await create(member2, application), "COMPLETED"))["status"]
    assert status["driverInfo"]["webUIIngressAddress"] == f"http://ui.example.com/{namespace}/app"
    [driver] = await pods(member2, namespace, "driver")
    assert driver["spec"]["serviceAccountName"] == "spark"
    apache = apache_application(namespace, "apache")
    apache["metadata"]["finalizers"] = ["sparkapplications.spark.apache.org/finalizer"]
    await apache_reaches(member2, await create(member2, apache), "ResourceReleased")

    await limit(member2, namespace, {"pods": "0"})
    expiry = {"applicationTolerations": {"ttlAfterStopMillis": 0}}
    await member2.patch(resources.APACHE_APPLICATION, namespace, "apache", {"spec": expiry})
    await eventually(lambda: find(member2, apache), lambda found: not found)
    for change in ({"suspend": True}, {"suspend": False}, {"timeToLiveSeconds": 0}):  # None of these needs room.
        await member2.patch(APPLICATION, namespace, "app", {"spec": change})
    await eventually(lambda: pods(member2, namespace), lambda found: not found)


async def test_a_deleted_certificate_is_replaced(member2, namespace):
    async def trusted():
        return (await member2.get(WEBHOOK_CONFIGURATION, "", OPERATOR))["webhooks"][0]["clientConfig"]["caBundle"]

    before = await trusted()
    await member2.delete(resources.SECRET, await member2.get(resources.SECRET, SYSTEM_NAMESPACE, WEBHOOK_SECRET))
    await eventually(trusted, lambda now: now != before)
    await eventually(lambda: refuses(member2, spark_application(namespace, mode="client")))


async def test_contradictory_options_are_refused():
    done = await federation("operator", "--no-webhook", "--enforce-quota", check=False)
    assert (done.returncode, "contradicts" in done.stderr) == (2, True)
