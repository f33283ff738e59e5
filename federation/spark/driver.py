"""The driver Pod, Service and ConfigMaps that spark-submit would create, built without it."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from federation.api.marks import DOMAIN
from federation.api.objects import Obj, dig, digest
from federation.api.quantity import format_quantity
from federation.api.resources import CONFIG_MAP, SERVICE, Resource
from federation.spark.application import NO_FILE, ROLE_LABEL, Application, Role, extend, merge
from federation.spark.pods import mount, pod_spec, service_account, variables, volumes
from federation.spark.settings import properties_file
from federation.spark.sizing import OVERHEAD_FACTOR, overhead_factor

CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
API_SERVER = "https://kubernetes.default.svc:443"
APP_ID_LABEL = "spark-app-selector"
BIND_ADDRESS = "SPARK_DRIVER_BIND_ADDRESS"
MEMORY_LIMIT = f"{DOMAIN}/memory-limit"
"""On executors. Spark overwrites a template's memory limit, so the operator resizes the pod to this."""

_CONF_DIR = "/opt/spark/conf"
_TEMPLATE_DIR, _TEMPLATE_FILE = "/opt/spark/pod-template", "pod-spec-template.yml"
_RUNNERS = {"python": "org.apache.spark.deploy.PythonRunner", "r": "org.apache.spark.deploy.RRunner"}


class Companion(NamedTuple):
    """An object that lives as long as the driver pod."""

    resource: Resource
    obj: Obj


@dataclass(frozen=True, slots=True)
class Identity:
    """What tells one attempt's objects from all others."""

    app_id: str
    prefix: str
    """The start of their names."""
    pod_name: str
    labels: dict[str, str]


@dataclass(slots=True)
class Submission:
    pod: Obj
    companions: list[Companion]
    """To create in this order, after the pod. It mounts the last, so it starts only when all exist."""
    labels: dict[str, str]
    warnings: list[str] = field(default_factory=list)
    executor: Obj | None = None
    """The executors' template, which the driver is handed as text."""
    lenient: Collection[Role] = ()
    """The roles in whose pods an unknown field is a warning, and not an error."""


def build(app: Application, identity: Identity, default_account: str = "") -> Submission:
    """Completes the application's settings as it goes. The same input always gives the same objects."""
    settings, conf_name = app.settings, f"spark-drv-{digest(identity.labels)}-conf-map"
    for role in app.templates:
        settings.update({f"spark.kubernetes.{role}.label.{key}": value for key, value in identity.labels.items()})
    if default_account and not service_account(app.templates["driver"].spec):
        settings.setdefault("spark.kubernetes.authenticate.driver.serviceAccountName", default_account)

    spec, ports = pod_spec(app, "driver", f"{identity.prefix}-driver"), driver_ports(app)
    labels = _expanded(app, "label", identity) | {
        "spark-version": _label_value(app.version),
        APP_ID_LABEL: identity.app_id,
        "spark-app-name": _label_value(re.sub(r"[^a-z0-9]+", "-", app.name)),
        ROLE_LABEL: "driver",
    }
    service = _service(app, identity, labels, ports)
    companions = [*_claims(app, identity, spec), *(Companion(CONFIG_MAP, each) for each in app.config_maps), service]
    _launch_command(app, identity, spec["containers"][0], ports)
    _local_dirs(app, identity, spec)
    if executor := _executor_template(app):
        companions.append(_hand_over(app, identity, spec, executor))

    _settle(app, identity, service.obj["metadata"]["name"], ports)
    files = {"spark.properties": properties_file(settings)}
    items = [{"key": name, "path": name, "mode": 0o644} for name in files]
    mount(spec, {"name": "spark-conf-volume-driver", "configMap": {"name": conf_name, "items": items}}, _CONF_DIR)
    last_env = [*variables({"SPARK_CONF_DIR": _CONF_DIR}), *(app.templates["driver"].last_env or ())]
    extend(spec["containers"][0], "env", last_env)
    companions.append(Companion(CONFIG_MAP, {"metadata": {"name": conf_name}, "immutable": True, "data": files}))

    metadata = {"namespace": app.namespace, "name": identity.pod_name, **marks(app.templates["driver"].metadata)}
    merge(metadata, "labels", labels)
    merge(metadata, "annotations", _expanded(app, "annotation", identity))
    return Submission({"metadata": metadata, "spec": spec}, companions, identity.labels, app.warnings, executor)


def marks(metadata: Obj | None) -> Obj:
    """All that a user may set in the metadata of what the operator creates, besides a name."""
    return {key: value for key in ("labels", "annotations") if (value := dig(metadata, key))}


def generated_name(name: str, suffix: str) -> str:
    """NAME-SUFFIX as a Service's name. A long one is shortened as the Kubeflow operator shortens it."""
    name = name.replace(".", "-") if name[:1].isalpha() else f"spark-{name.replace('.', '-')}"
    if len(whole := f"{name}-{suffix}") <= 63:
        return whole
    return f"{name[: 53 - len(suffix)]}-{hashlib.md5(whole.encode(), usedforsecurity=False).hexdigest()[:8]}-{suffix}"


def _label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "-", text)[:63].strip("-_.")


def _expanded(app: Application, kind: str, identity: Identity) -> dict[str, str]:
    entries = app.settings.under(f"spark.kubernetes.driver.{kind}.")
    return {
        key: value.replace("{{APP_ID}}", identity.app_id).replace("{{EXECUTOR_ID}}", "")
        for key, value in entries.items()
    }


def driver_ports(app: Application) -> dict[str, int]:
    settings = app.settings
    ports = {
        "driver-rpc-port": settings.whole("spark.driver.port", 7078),
        "blockmanager": settings.whole("spark.driver.blockManager.port", 7079),
        "spark-ui": settings.whole("spark.ui.port", 4040),
    }
    if app.since(4, 1):
        ports["spark-connect"] = settings.whole("spark.connect.grpc.binding.port", 15002)
    return ports


def _service(app: Application, identity: Identity, selector: dict[str, str], ports: dict[str, int]) -> Companion:
    settings, prefix = app.settings, "spark.kubernetes.driver.service."
    metadata: Obj = {"name": generated_name(identity.prefix, "driver-svc"), "labels": {APP_ID_LABEL: identity.app_id}}
    merge(metadata, "labels", settings.under(f"{prefix}label."))
    merge(metadata, "annotations", settings.under(f"{prefix}annotation."))
    spec: Obj = {
        "clusterIP": "None",
        "selector": selector,
        "ports": [{"name": name, "port": port, "targetPort": port} for name, port in ports.items() if port],
    }
    if policy := settings.get(f"{prefix}ipFamilyPolicy"):
        spec["ipFamilyPolicy"] = policy
    if settings.flag(f"{prefix}publishNotReadyAddresses"):
        spec["publishNotReadyAddresses"] = True
    extend(spec, "ipFamilies", settings.listed(f"{prefix}ipFamilies"))
    return Companion(SERVICE, {"metadata": metadata, "spec": spec})


def _claims(app: Application, identity: Identity, spec: Obj) -> list[Companion]:
    """The claims that Spark creates: those whose settings give a storage class and a size."""
    settings, claims = app.settings, []
    legacy = settings.flag("spark.kubernetes.legacy.useReadWriteOnceAccessMode") or not app.since(4, 0)
    for volume in volumes(settings, "driver"):
        options = settings.under(f"{volume.prefix}options.")
        if volume.type == "persistentVolumeClaim" and {"storageClass", "sizeLimit"} <= options.keys():
            source = next(each[volume.type] for each in reversed(spec["volumes"]) if each["name"] == volume.name)
            labels = settings.under(f"{volume.prefix}label.") | {APP_ID_LABEL: identity.app_id}
            metadata = {"name": source["claimName"], "labels": labels}
            merge(metadata, "annotations", settings.under(f"{volume.prefix}annotation."))
            request = {
                "storageClassName": options["storageClass"],
                "accessModes": ["ReadWriteOnce" if legacy else "ReadWriteOncePod"],
                "resources": {"requests": {"storage": options["sizeLimit"]}},
            }
            claims.append(Companion(CLAIM, {"metadata": metadata, "spec": request}))
    return claims


def _launch_command(app: Application, identity: Identity, container: Obj, ports: dict[str, int]) -> None:
    settings = app.settings
    main_class = _RUNNERS.get(app.language) or app.main_class
    arguments = [
        "driver",
        *(("--proxy-user", app.proxy_user) if app.proxy_user else ()),
        *("--properties-file", f"{_CONF_DIR}/spark.properties"),
        *(("--class", main_class) if main_class else ()),
        app.main_file,
        *app.arguments,
    ]
    extend(container, "args", arguments)
    declared = {each.get("name") for each in container.get("ports") or ()}
    listening = {name: port for name, port in ports.items() if port and name not in declared}
    extend(container, "ports", [{"name": name, "containerPort": n, "protocol": "TCP"} for name, n in listening.items()])

    values = {"SPARK_USER": app.proxy_user or "spark", "SPARK_APPLICATION_ID": identity.app_id}
    values |= settings.under("spark.kubernetes.driverEnv.")
    if app.language == "python":
        for name, keys in (("PYSPARK_PYTHON", ["python"]), ("PYSPARK_DRIVER_PYTHON", ["driver.python", "python"])):
            if python := settings.get(settings.first(*(f"spark.pyspark.{key}" for key in keys))):
                values[name] = python
    address = {"name": BIND_ADDRESS, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}}
    extend(container, "env", [*variables(values), address])


def _local_dirs(app: Application, identity: Identity, spec: Obj) -> None:
    """Scratch space is the volumes named spark-local-dir-*, or else emptyDirs."""
    settings, container = app.settings, spec["containers"][0]
    mounts = container.get("volumeMounts") or ()
    paths = [each["mountPath"] for each in mounts if each["name"].startswith("spark-local-dir-")]
    if not paths:
        asked = settings.listed(settings.first("spark.kubernetes.driverEnv.SPARK_LOCAL_DIRS", "spark.local.dir"))
        paths = asked or [f"/var/data/spark-{digest(identity.labels)}"]
        medium = {"medium": "Memory"} if settings.flag("spark.kubernetes.local.dirs.tmpfs") else {}
        for number, path in enumerate(paths, 1):
            mount(spec, {"name": f"spark-local-dir-{number}", "emptyDir": medium}, path)
    extend(container, "env", variables({"SPARK_LOCAL_DIRS": ",".join(paths)}))


def _executor_template(app: Application) -> Obj | None:
    """None if it would be empty. What Spark would overwrite in it goes into the settings."""
    template, settings = app.templates["executor"], app.settings
    if template.memory_limit is not None:
        limit = format_quantity("memory", template.memory_limit)
        settings[f"spark.kubernetes.executor.annotation.{MEMORY_LIMIT}"] = limit
    if template.container.get("image"):
        settings.setdefault("spark.kubernetes.executor.container.image", app.image("executor"))
    metadata = marks(template.metadata)
    if not metadata and template.spec == {"containers": []} and template.container.keys() == {"name"}:
        return None
    if not app.since(3, 0):
        role = template.field.rpartition(".")[0]
        app.warnings.append(f"the pod fields of {role} have no effect: Spark {app.version} reads no pod template")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": template.spec | {"containers": [template.container, *template.spec["containers"]]},
    }


def _hand_over(app: Application, identity: Identity, spec: Obj, pod: Obj) -> Companion:
    """Mount the executors' template in the driver."""
    template, settings = app.templates["executor"], app.settings
    name, key = f"{identity.prefix}-driver-podspec-conf-map", "podspec-configmap-key"
    source = {"name": name, "items": [{"key": key, "path": _TEMPLATE_FILE}]}
    mount(spec, {"name": "pod-template-volume", "configMap": source}, _TEMPLATE_DIR)
    settings["spark.kubernetes.executor.podTemplateFile"] = f"{_TEMPLATE_DIR}/{_TEMPLATE_FILE}"
    settings["spark.kubernetes.executor.podTemplateContainerName"] = template.container["name"]
    data = {key: orjson.dumps(pod).decode()}
    return Companion(CONFIG_MAP, {"metadata": {"name": name}, "immutable": True, "data": data})


def _settle(app: Application, identity: Identity, service: str, ports: dict[str, int]) -> None:
    """The settings that spark-submit adds for the driver."""
    settings = app.settings
    ours = {
        "spark.app.id": identity.app_id,
        "spark.app.name": app.name,
        "spark.submit.deployMode": "cluster",
        "spark.driver.host": f"{service}.{app.namespace}.svc",
        "spark.kubernetes.namespace": app.namespace,
        "spark.kubernetes.driver.pod.name": identity.pod_name,
        "spark.kubernetes.resource.type": app.language,
        "spark.kubernetes.submitInDriver": "true",
    }
    for key, value in ours.items():
        if settings.get(key, value) != value:
            app.warnings.append(f"{settings.field(key)} has no effect: the operator sets it to {value}")
    settings.update(ours)
    settings["spark.driver.port"] = str(ports["driver-rpc-port"])
    settings["spark.driver.blockManager.port"] = str(ports["blockmanager"])
    settings.setdefault("spark.master", f"k8s://{API_SERVER}")
    # The driver cannot tell that it was submitted as Python or R, and would give its executors the JVM's factor.
    settings[OVERHEAD_FACTOR] = str(overhead_factor(app))
    if hadoop := settings.get("spark.kubernetes.hadoop.configMapName"):
        settings["spark.kubernetes.executor.hadoopConfigMapName"] = hadoop
    jars = settings.listed("spark.jars")
    if app.language == "java" and app.main_file not in (NO_FILE, *jars):
        settings["spark.jars"] = ",".join([*jars, app.main_file])
