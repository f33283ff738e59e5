import pytest

from e2e.support import create, find, policy, spark_application
from e2e.workloads import applied, bound, config_map, delete, deployment, edit, gone, manifest, seen

pytestmark = pytest.mark.usefixtures("hub_controller")


def secret(namespace, name):
    return manifest("v1", "Secret", namespace, name, stringData={"key": "value"})


def claim(namespace, name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", namespace, name, spec=spec)


async def assert_came_first(member, workload, needs):
    """One etcd counts the revisions of all kinds, and a manager's entry keeps no finer time than seconds."""
    copy = await seen(member, workload)
    for need in needs:
        found = await find(member, need)
        assert found, need["metadata"]["name"]
        if need["kind"] in ("ConfigMap", "Secret"):
            assert int(found["metadata"]["resourceVersion"]) < int(copy["metadata"]["resourceVersion"])


async def test_they_arrive_first_follow_edits_and_leave_with_their_last_user(hub, member1, member2, namespace):
    settings, account = config_map(namespace, a="1"), manifest("v1", "ServiceAccount", namespace, "runner")
    own = [account, secret(namespace, "pull"), claim(namespace, "data")]
    shared = {"name": "settings", "configMap": {"name": "settings"}}
    first = deployment(
        namespace,
        "first",
        0,
        serviceAccountName="runner",
        imagePullSecrets=[{"name": "pull"}],
        volumes=[shared, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    )
    second = deployment(namespace, "second", 0, volumes=[shared])
    await create(hub, settings, *own, policy(first, "member1", propagateDeps=True), first)
    await assert_came_first(member1, first, [settings, *own])
    assert await find(member2, settings) is None

    await create(hub, policy(second, "member1", "member2", propagateDeps=True), second)
    await bound(hub, second, applied)
    await edit(hub, settings, data={"a": "2"})
    for member in (member1, member2):
        await seen(member, settings, lambda found: found["data"] == {"a": "2"})

    before = await find(member1, settings)
    await delete(hub, first)
    for each in own[:2]:
        await gone(member1, each)
    assert await find(member1, settings) == before

    await edit(hub, second, spec={"template": {"spec": {"volumes": None}}})
    for member in (member1, member2):
        await gone(member, settings)
    assert await find(hub, settings)


async def test_one_that_is_created_later_follows(hub, member1, namespace):
    web = deployment(namespace, replicas=0, imagePullSecrets=[{"name": "late"}])
    await create(hub, policy(web, "member1", propagateDeps=True), web)
    await bound(hub, web)
    await create(hub, late := secret(namespace, "late"))
    await seen(member1, late)
    await seen(member1, web)


async def test_one_with_a_policy_of_its_own_stays_where_that_sends_it(hub, member1, member2, namespace):
    keys, web = secret(namespace, "keys"), deployment(namespace, replicas=0, imagePullSecrets=[{"name": "keys"}])
    await create(hub, policy(keys, "member2"), keys, policy(web, "member1", propagateDeps=True), web)
    await seen(member1, keys)
    await delete(hub, web)
    await gone(member1, keys)
    await seen(member2, keys)


async def test_every_way_in_which_a_spark_application_names_one(fleet, hub, member1, namespace):
    application = spark_application(
        namespace,
        imagePullSecrets=["pull"],
        sparkConfigMap="spark-conf",
        hadoopConfigMap="hadoop-conf",
        sparkConf={
            "spark.kubernetes.driver.secrets.by-conf": "/by-conf",
            "spark.kubernetes.executor.secretKeyRef.TOKEN": "by-conf-key:key",
            "spark.kubernetes.executor.volumes.persistentVolumeClaim.d.options.claimName": "by-conf",
            "spark.kubernetes.executor.volumes.persistentVolumeClaim.d.mount.path": "/d",
        },
        volumes=[{"name": "v", "configMap": {"name": "volume"}}],
        driver={
            "serviceAccount": "driver",
            "volumeMounts": [{"name": "v", "mountPath": "/v"}],
            "configMaps": [{"name": "mounted", "path": "/mounted"}],
            "envFrom": [{"configMapRef": {"name": "env-from"}}],
            "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "env", "key": "key"}}}],
        },
        executor={
            "secrets": [{"name": "mounted", "path": "/secret", "secretType": "Generic"}],
            "envSecretKeyRefs": {"B": {"name": "key-ref", "key": "key"}},
            "sidecars": [{"name": "side", "image": "side", "envFrom": [{"secretRef": {"name": "sidecar"}}]}],
        },
    )
    needs = [
        *(config_map(namespace, name) for name in ("spark-conf", "hadoop-conf", "volume", "mounted", "env-from")),
        *(
            secret(namespace, name)
            for name in ("pull", "by-conf", "by-conf-key", "env", "mounted", "key-ref", "sidecar")
        ),
        claim(namespace, "by-conf"),
        manifest("v1", "ServiceAccount", namespace, "driver"),
    ]
    await create(hub, *needs, policy(application, "member1", propagateDeps=True), application)
    await assert_came_first(member1, application, needs)
