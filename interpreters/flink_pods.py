"""The pods that Flink makes from a FlinkDeployment's templates, resources and configuration."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.quantity import MIB, UNIT, parse_quantity

from .fields import pick

_MAIN = "flink-main-container"
_MEBIBYTES = {"jobmanager": 1600, "taskmanager": 1728}
"""The process sizes in Flink's own configuration file."""
_JVM_SIZE = re.compile(r"(\d{1,19})\s*(?:b|bytes|([kmgt])(?:b|[ie]bibytes)?)?", re.ASCII)


class Settings:
    """A `flinkConfiguration`, whose keys may be dotted or nested."""

    def __init__(self, spec: Obj) -> None:
        self.flat = dict(_flatten(spec.get("flinkConfiguration") or {}, ""))

    def text(self, *keys: str) -> str:
        """The value of the first key that is set."""
        value = next((self.flat[key] for key in keys if key in self.flat), "")
        if isinstance(value, list):
            return ";".join(map(str, value))
        return str(value).lower() if isinstance(value, bool) else str(value).strip()

    def number(self, *keys: str, default: float) -> float:
        if (key := next((key for key in keys if key in self.flat), None)) is None:
            return default
        with suppress(ValueError):
            if 0 < (value := float(self.text(key))) < 1e9:
                return value
        raise Invalid(f"spec.flinkConfiguration.{key}", f"{self.flat[key]!r} is not a number above 0")

    def whole(self, key: str) -> int:
        return math.ceil(self.number(key, default=1))

    def mebibytes(self, key: str) -> int | None:
        return _mebibytes(self.flat[key], f"spec.flinkConfiguration.{key}") if key in self.flat else None

    def maps(self, key: str) -> list[dict[str, str]]:
        """A value written like `a:1,b:2;a:3,b:4`."""
        entries = ((pair.partition(":") for pair in entry.split(",")) for entry in self.text(key).split(";") if entry)
        return [{name.strip(): value.strip() for name, _, value in entry} for entry in entries]


def _flatten(settings: Obj, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def _mebibytes(value: object, field: str) -> int:
    """A size as the operator reads it: in the JVM's units, where 2g is 2Gi, or failing that as a quantity."""
    text = str(value).strip()
    if match := _JVM_SIZE.fullmatch(text.lower()):
        return int(match[1]) << 10 * " kmgt".index(match[2] or " ") >> 20
    with suppress(Invalid):
        if (amount := parse_quantity("".join(text.split()).upper().removesuffix("B").replace("I", "i"))) > 0:
            return amount // MIB
    raise Invalid(field, f"{value!r} is not a memory size; write one like 2048m, 2g or 2Gi")


def pod_spec(spec: Obj, role: str) -> Obj:
    """The spec of a `jobManager`'s or `taskManager`'s pod, as far as it bears on placement and dependencies."""
    settings, name = Settings(spec), role.lower()
    by_name = settings.text("kubernetes.operator.pod-template.merge-arrays-by-name") == "true"
    common, own = dig(spec, "podTemplate", "spec", default={}), dig(spec, role, "podTemplate", "spec", default={})
    pod: Obj = _merge(common, own, by_name)
    containers = pod.get("containers") or ()
    main: Obj = next((container for container in containers if container.get("name") == _MAIN), {})
    ours = _resources(spec.get(role) or {}, role, settings)
    main = main | {"resources": {side: dig(main, "resources", side, default={}) | ours[side] for side in ours}}

    def extended(key: str, more: list[Obj]) -> list[Obj]:
        return [*(pod.get(key) or ()), *more]

    secrets = [secret for entry in settings.maps("kubernetes.secrets") for secret in entry]
    secrets += [entry.get("secret", "") for entry in settings.maps("kubernetes.env.secretKeyRef")]
    volumes: list[Obj] = [{"secret": {"secretName": secret}} for secret in secrets]
    volumes.append({"configMap": {"name": settings.text("kubernetes.hadoop.conf.config-map.name")}})
    pull_secrets = settings.text("kubernetes.container.image.pull-secrets").split(";")
    account = settings.text(f"kubernetes.{name}.service-account") or spec.get("serviceAccount")
    selector = next(iter(settings.maps(f"kubernetes.{name}.node-selector")), {})
    return pod | {
        "containers": [main, *(container for container in containers if container.get("name") != _MAIN)],
        "nodeSelector": (pod.get("nodeSelector") or {}) | selector,
        "tolerations": extended("tolerations", settings.maps(f"kubernetes.{name}.tolerations")),
        "volumes": extended("volumes", volumes),
        "imagePullSecrets": extended("imagePullSecrets", [{"name": secret.strip()} for secret in pull_secrets]),
        "serviceAccountName": account or settings.text("kubernetes.service-account") or pod.get("serviceAccountName"),
    }


def _merge(base: Any, over: Any, by_name: bool) -> Any:
    """Pod templates combine field by field, and their lists by position unless the configuration says by name."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value, by_name) for key, value in over.items()}
    if isinstance(base, list) and isinstance(over, list):
        if by_name and all(isinstance(item, dict) and "name" in item for item in base + over):
            named = ({item["name"]: item for item in items} for items in (base, over))
            return list(_merge(next(named), next(named), by_name).values())
        return [_merge(first, second, by_name) for first, second in zip_longest(base, over)]
    return base if over is None else over


def _resources(holder: Obj, role: str, settings: Settings) -> dict[str, Obj]:
    """The main container's requests and limits. `resources` beats `resource`, which beats the configuration."""
    name, field = role.lower(), f"spec.{role}.resources"
    limits = dict(dig(holder, "resources", "limits", default={}))
    requests = limits | dig(holder, "resources", "requests", default={})
    if not requests:
        field, requests = f"spec.{role}.resource", pick(holder.get("resource"), "cpu", "memory")
        if storage := dig(holder, "resource", "ephemeralStorage"):
            requests["ephemeral-storage"] = limits["ephemeral-storage"] = storage
    slots = settings.whole("taskmanager.numberOfTaskSlots") if name == "taskmanager" else 1
    cores = settings.number(
        f"{name}.cpu.cores", f"kubernetes.{name}.cpu.amount", f"kubernetes.{name}.cpu", default=slots
    )
    cpu = parse_quantity(requests.get("cpu", cores), f"{field}.cpu")
    memory = (
        _mebibytes(requests["memory"], f"{field}.memory") if "memory" in requests else _process_size(name, settings)
    )
    requests |= {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}
    limits.setdefault("cpu", cpu * settings.number(f"kubernetes.{name}.cpu.limit-factor", default=1) / UNIT)
    limits.setdefault(
        "memory", f"{int(memory * settings.number(f'kubernetes.{name}.memory.limit-factor', default=1))}Mi"
    )
    for external in settings.text("external-resources").split(";") if name == "taskmanager" else ():
        if resource := settings.text(f"external-resource.{external.strip()}.kubernetes.config-key"):
            requests[resource] = limits[resource] = settings.whole(f"external-resource.{external.strip()}.amount")
    return {"requests": requests, "limits": limits}


def _process_size(name: str, settings: Settings) -> int:
    """The pod's memory where only the configuration gives it: whole, or as Flink's own share of the JVM."""
    if size := settings.mebibytes(f"{name}.memory.process.size"):
        return size
    if not (size := settings.mebibytes(f"{name}.memory.flink.size")):
        return _MEBIBYTES[name]
    size += settings.mebibytes(f"{name}.memory.jvm-metaspace.size") or 256
    least = settings.mebibytes(f"{name}.memory.jvm-overhead.min") or 192
    most = settings.mebibytes(f"{name}.memory.jvm-overhead.max") or 1024
    fraction = min(settings.number(f"{name}.memory.jvm-overhead.fraction", default=0.1), 0.99)
    return size + min(max(int(size * fraction / (1 - fraction)), least), most)
