import json
from random import Random

import pytest

from federation.api.components import Part
from federation.api.errors import Invalid
from federation.api.objects import clone
from federation.interpret.interpreter import Outcome, Report
from federation.spark.apache.lifecycle import ApacheLifecycle
from federation.spark.kubeflow.lifecycle import KubeflowLifecycle
from federation.spark.lifecycle import Options
from federation_interpreters.spark import ApacheApplication, KubeflowApplication, ScheduledApplication
from tests.spark.builders import FAILURE, SUCCESS, World, apache, kubeflow, scheduled

KUBEFLOW, APACHE = KubeflowApplication(), ApacheApplication()
both_apis = pytest.mark.parametrize(
    ("interpreter", "lifecycle", "build"), [(KUBEFLOW, KubeflowLifecycle, kubeflow), (APACHE, ApacheLifecycle, apache)]
)


def parts(interpreter, app, shares):
    layout, before = tuple({"driver": 1, "executor": share} for share in shares), clone(app)
    found = [interpreter.split(app, Part(index, layout)) for index in range(len(shares))]
    assert app == before
    return found


@pytest.mark.parametrize(
    ("interpreter", "app"),
    [
        (KUBEFLOW, kubeflow(executor={"instances": 12})),
        (KUBEFLOW, kubeflow(sparkConf={"spark.executor.instances": "12"})),
        (KUBEFLOW, kubeflow(executor={"instances": 12}, sparkConf={"spark.executor.instances": "99"})),
        (APACHE, apache({"spark.executor.instances": "12"})),
    ],
)
def test_parts_have_their_shares(interpreter, app):
    counts = [[each.replicas for each in interpreter.components(part)] for part in parts(interpreter, app, [8, 4])]
    assert counts == [[1, 8], [1, 4]]


@both_apis
def test_a_parts_driver_learns_its_slice(interpreter, lifecycle, build):
    pod = lifecycle(Options()).submission(parts(interpreter, build(), [8, 4])[1]).pod
    env = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
    names = ("INDEX", "COUNT", "SHARE", "OFFSET", "TOTAL")
    assert [env[f"FEDERATION_PART_{name}"] for name in names] == ["1", "2", "4", "8", "12"]


def test_dynamic_bounds_divide():
    for seed in range(100):
        random = Random(seed)
        shares = [random.randint(1, 6) for _ in range(random.randint(2, 4))]
        bounds = {"minExecutors": random.randint(0, sum(shares)), "initialExecutors": sum(shares)}
        bounds |= {"maxExecutors": sum(shares) + random.randint(0, 20), "enabled": True}
        conf = {f"spark.dynamicAllocation.{name}": str(value).lower() for name, value in bounds.items()}
        for interpreter, app in (
            (KUBEFLOW, kubeflow(dynamicAllocation=bounds, executor={"instances": sum(shares)})),
            (KUBEFLOW, kubeflow(sparkConf=conf)),
            (APACHE, apache(conf)),
        ):
            executors = [interpreter.components(part)[1] for part in parts(interpreter, app, shares)]
            assert [each.replicas for each in executors] == shares
            assert sum(each.max_replicas for each in executors) == bounds["maxExecutors"]


@both_apis
def test_the_fleets_outcome(interpreter, lifecycle, build):
    def status(**driver):
        return interpreter.status(World(lifecycle, build()).settle().driver(**driver).settle().app)

    def outcome(*statuses, lost=False):
        reports = [Report(f"m{n}", each, lost=lost and not n) for n, each in enumerate(statuses)]
        return interpreter.outcome(build() | {"status": interpreter.aggregate(build(), reports)})

    running, done, failed = status(started=True), status(ending=SUCCESS), status(ending=FAILURE)
    assert interpreter.aggregate(build(), []) == interpreter.aggregate(build(), [Report("m")]) == {}
    assert outcome(done) is outcome(done, done) is Outcome.SUCCEEDED
    assert outcome(done, running) is outcome(done, None) is outcome(failed, running) is None
    assert outcome(done, failed) is outcome(running, done, lost=True) is outcome(None, lost=True) is Outcome.FAILED
    health = [interpreter.health(build() | {"status": each}) for each in (None, running, done, failed)]
    assert health == ["Unknown", "Healthy", "Healthy", "Unhealthy"]
    for last_seen in (None, running):
        assert interpreter.outcome(interpreter.as_succeeded(build() | {"status": last_seen})) is Outcome.SUCCEEDED


def test_members_executors_are_kept_apart_and_bounded():
    def aggregated(members, executors):
        status = KUBEFLOW.status(World(KubeflowLifecycle, kubeflow()).settle().executors(range(executors)).app)
        return KUBEFLOW.aggregate(kubeflow(), [Report(f"m{n}", status) for n in range(members)])

    assert aggregated(2, 1)["executorState"] == {"m0/app-exec-0": "RUNNING", "m1/app-exec-0": "RUNNING"}
    assert len(json.dumps(aggregated(100, 2000))) < 100_000


def test_kueues_fields_are_left_to_it():
    desired, observed = kubeflow(driver={"cores": 1}), kubeflow(driver={"nodeSelector": {"flavor": "spot"}})
    observed["spec"]["suspend"] = True
    assert KUBEFLOW.retain(desired, observed) == desired
    observed["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "main"}
    assert KUBEFLOW.retain(desired, observed)["spec"]["driver"] == {"cores": 1, "nodeSelector": {"flavor": "spot"}}
    assert KUBEFLOW.retain(desired, observed)["spec"]["suspend"] is True


def test_a_members_defaults_are_no_difference():
    asked = {"restartConfig": {"restartPolicy": "Always"}}
    stored = {"restartConfig": asked["restartConfig"] | {"restartCounterResetMillis": -1}}
    observed = apache(applicationTolerations=stored | {"ttlAfterStopMillis": -1, "resourceRetainDurationMillis": -1})
    assert APACHE.retain(apache(applicationTolerations=asked), observed) == observed
    assert APACHE.retain(apache(), observed) == apache()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("spark.driver.extraJavaOptions", "-Da=b -Xmx4g"),
        ("spark.executor.extraJavaOptions", "-Xmx4g"),
        ("spark.executor.extraJavaOptions", "-Dspark.speculation=true"),
        ("spark.driver.host", "me"),
        ("spark.driver.port", "any"),
        ("spark.kubernetes.executor.label.spark-role", "worker"),
        ("spark.kubernetes.executor.secretKeyRef.TOKEN", "no-key"),
        ("spark.kubernetes.driver.volumes.csi.data.mount.path", "/data"),
    ],
)
def test_the_hub_refuses_what_spark_would(key, value):
    for interpreter, app in ((KUBEFLOW, kubeflow(sparkConf={key: value})), (APACHE, apache({key: value}))):
        with pytest.raises(Invalid) as refusal:
            interpreter.components(app)
        assert refusal.value.field == f"spec.sparkConf[{key}]"


def test_the_hub_leaves_to_the_member_what_another_operator_may_honour():
    assert KUBEFLOW.components(kubeflow(batchScheduler="volcano", driver={"javaOptions": "-Xms1g -Dspark.a=-Xmx"}))


@pytest.mark.parametrize(
    ("interpreter", "build"), [(KUBEFLOW, kubeflow), (ScheduledApplication(), lambda **spec: scheduled(spec))]
)
def test_every_way_to_name_a_dependency(interpreter, build):
    claims = "spark.kubernetes.executor.volumes.persistentVolumeClaim"
    app = build(
        imagePullSecrets=["s-pull"],
        sparkConfigMap="c-spark",
        hadoopConfigMap="c-hadoop",
        sparkUIOptions={"ingressTLS": [{"secretName": "s-tls"}]},
        monitoring={"exposeDriverMetrics": True, "prometheus": {"jmxExporterJar": "/j.jar"}},
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "p-data"}}],
        sparkConf={
            "spark.kubernetes.driver.secrets.s-conf": "/s",
            f"{claims}.a.mount.path": "/a",
            f"{claims}.a.options.claimName": "p-conf",
            f"{claims}.b.mount.path": "/b",
            f"{claims}.b.options.claimName": "OnDemand",
        },
        driver={
            "serviceAccount": "a-driver",
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "envSecretKeyRefs": {"A": {"name": "s-key", "key": "k"}},
            "env": [{"name": "B", "valueFrom": {"secretKeyRef": {"name": "s-env", "key": "k"}}}],
        },
        executor={
            "secrets": [{"name": "s-mount", "path": "/m"}],
            "configMaps": [{"name": "c-mount", "path": "/c"}],
            "sidecars": [{"name": "x", "image": "x", "envFrom": [{"configMapRef": {"name": "c-sidecar"}}]}],
        },
    )
    kinds = {"a": "ServiceAccount", "c": "ConfigMap", "p": "PersistentVolumeClaim", "s": "Secret"}
    names = "a-driver c-spark c-hadoop c-mount c-sidecar p-data p-conf s-pull s-tls s-conf s-key s-env s-mount"
    found = {(each.ref.kind.name, each.ref.name) for each in interpreter.dependencies(app)}
    assert found == {(kinds[name[0]], name) for name in names.split()}


def test_images():
    app = kubeflow(executor={"image": "x", "sidecars": [{"name": "x", "image": "x"}]})
    assert KUBEFLOW.images(app) == ["/spec/image", "/spec/executor/image", "/spec/executor/sidecars/0/image"]
    assert APACHE.images(apache()) == ["/spec/sparkConf/spark.kubernetes.container.image"]
    assert ScheduledApplication().images(scheduled()) == ["/spec/template/image"]
