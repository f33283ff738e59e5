"""The pod spec that Spark makes of a template and its `spark.kubernetes.*` settings."""

from typing import NamedTuple

from federation.api.objects import Obj
from federation.spark.application import Application, Role, extend
from federation.spark.settings import Settings
from federation.spark.sizing import sized_pod

ON_DEMAND = "OnDemand"
"""In a claim's name, this asks Spark to create the claim."""

_VOLUME_OPTIONS = {
    "hostPath": ("path",),
    "nfs": ("path", "server"),
    "persistentVolumeClaim": ("claimName",),
    "emptyDir": (),
}
"""The options that each type of volume requires."""


class Volume(NamedTuple):
    """A volume that settings describe."""

    type: str
    name: str
    prefix: str
    """What its settings' keys start with."""
    read_only: bool


def pod_spec(app: Application, role: Role, claim_prefix: str = ON_DEMAND) -> Obj:
    """With Spark's container first, and without what starts it. On-demand claims are named from `claim_prefix`."""
    spec, settings, prefix = sized_pod(app, role), app.settings, f"spark.kubernetes.{role}"
    container = spec["containers"][0]
    container["imagePullPolicy"] = settings.get("spark.kubernetes.container.image.pullPolicy", "IfNotPresent")
    pull_secrets = settings.listed("spark.kubernetes.container.image.pullSecrets")
    extend(spec, "imagePullSecrets", [{"name": name} for name in pull_secrets])
    spec["restartPolicy"] = "Never"
    if scheduler := settings.get(settings.first(f"{prefix}.scheduler.name", "spark.kubernetes.scheduler.name")):
        spec["schedulerName"] = scheduler
    accounts = (f"spark.kubernetes.authenticate.{each}.serviceAccountName" for each in (role, "driver"))
    if (account := settings.get(settings.first(*accounts))) and (role == "driver" or not service_account(spec)):
        spec["serviceAccount"] = spec["serviceAccountName"] = account

    for name, path in settings.under(f"{prefix}.secrets.").items():
        mount(spec, {"name": f"{name.replace('.', '-')}-volume", "secret": {"secretName": name}}, path)
    extend(container, "env", secret_variables(settings, role))
    for index, volume in enumerate(volumes(settings, role)):
        _mount_described(spec, settings, volume, f"{claim_prefix}-pvc-{index}")
    if role == "driver" and (hadoop := settings.get("spark.kubernetes.hadoop.configMapName")):
        mount(spec, {"name": "hadoop-properties", "configMap": {"name": hadoop}}, "/opt/hadoop/conf")
        extend(container, "env", variables({"HADOOP_CONF_DIR": "/opt/hadoop/conf"}))
    return spec


def service_account(spec: Obj) -> str:
    return spec.get("serviceAccountName") or spec.get("serviceAccount") or ""


def variables(values: dict[str, str]) -> list[Obj]:
    return [{"name": name, "value": value} for name, value in values.items()]


def mount(spec: Obj, volume: Obj, path: str, **options: object) -> None:
    """Add a volume to a pod spec, and mount it in the first container."""
    extend(spec, "volumes", [volume])
    extend(spec["containers"][0], "volumeMounts", [{"name": volume["name"], "mountPath": path, **options}])


def secret_variables(settings: Settings, role: Role) -> list[Obj]:
    prefix, found = f"spark.kubernetes.{role}.secretKeyRef.", []
    for name, source in settings.under(prefix).items():
        if source.count(":") != 1:
            raise settings.invalid(prefix + name, "is not a Secret and a key; write NAME:KEY")
        secret, key = source.split(":")
        found.append({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
    return found


def volumes(settings: Settings, role: Role) -> list[Volume]:
    root, found = f"spark.kubernetes.{role}.volumes.", []
    for (kind, name), key in {_volume_of(key): key for key in sorted(settings.under(root))}.items():
        if kind not in _VOLUME_OPTIONS:
            cause = f"Spark has no volumes of type {kind!r}; write one of {', '.join(_VOLUME_OPTIONS)}"
            raise settings.invalid(root + key, cause)
        prefix = f"{root}{kind}.{name}."
        for required in ("mount.path", *(f"options.{option}" for option in _VOLUME_OPTIONS[kind])):
            if prefix + required not in settings:
                raise settings.invalid(prefix + required, f"is needed by the other settings of the volume {name}")
        found.append(Volume(kind, name, prefix, settings.flag(f"{prefix}mount.readOnly")))
    return found


def _volume_of(key: str) -> tuple[str, str]:
    kind, name, *_ = f"{key}.".split(".")
    return kind, name


def _mount_described(spec: Obj, settings: Settings, volume: Volume, on_demand: str) -> None:
    options, mounting = settings.under(f"{volume.prefix}options."), settings.under(f"{volume.prefix}mount.")
    read_only = {"readOnly": True} if volume.read_only else {}
    source: Obj
    if volume.type == "persistentVolumeClaim":
        source = {"claimName": options["claimName"].replace(ON_DEMAND, on_demand), **read_only}
    else:
        source = {key: options[key] for key in ("path", "server", "type", "medium", "sizeLimit") if key in options}
    within = {key: mounting[key] for key in ("subPath", "subPathExpr") if mounting.get(key)}
    mount(spec, {"name": volume.name, volume.type: source}, mounting["path"], **read_only, **within)
