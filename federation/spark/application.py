"""A Spark application as spark-submit would be given it. Both operators' kinds are translated into this."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Literal, TypeAlias

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig, digest, shorten
from federation.api.quantity import parse_amounts
from federation.spark.schema import shaped_as
from federation.spark.settings import Settings

Role: TypeAlias = Literal["driver", "executor"]
Language: TypeAlias = Literal["java", "python", "r"]
ROLES: tuple[Role, Role] = ("driver", "executor")

ROLE_LABEL = "spark-role"
NO_FILE = "spark-internal"
"""The main file of an application whose main class is already on the class path."""

_VERSION = re.compile(r"v?(\d{1,3})\.(\d{1,3})", re.ASCII)


@dataclass(slots=True)
class Template:
    """A pod before Spark's settings are applied. Its top-level dicts are its own; what they hold is shared."""

    metadata: Obj
    spec: Obj
    """Its `containers` are the sidecars."""
    container: Obj
    """The one that runs Spark."""
    field: str
    memory_limit: int | None = None
    """In thousandths of a byte. It replaces the limit that Spark sets."""
    last_env: list[Obj] | None = None
    """Variables that override Spark's own."""

    @classmethod
    def of(cls, template: Obj | None, container_name: str | None, role: Role, field: str) -> "Template":
        """Spark runs in the container of that name, or else in the first."""
        if not template:
            return cls({}, {"containers": []}, {"name": f"spark-kubernetes-{role}"}, field)
        spec = dict(dig(template, "spec", default={}))
        containers = list(spec.get("containers") or ())
        for group in ("containers", "initContainers"):
            check_resources(spec.get(group), f"{field}.spec.{group}")
        index = next((index for index, each in enumerate(containers) if each.get("name") == container_name), 0)
        container = dict(containers.pop(index)) if containers else {}
        container["name"] = container.get("name") or f"spark-kubernetes-{role}"
        return cls(dict(dig(template, "metadata", default={})), spec | {"containers": containers}, container, field)

    def mount_config_map(self, name: str, path: str, volume: str = "") -> None:
        plain = f"{name.replace('.', '-')}-{digest(name, 8)}" if "." in name else name
        volume = volume or f"{shorten(plain, 59)}-vol"
        if all(each["name"] != volume for each in self.spec.get("volumes") or ()):
            extend(self.spec, "volumes", [{"name": volume, "configMap": {"name": name}}])
        extend(self.container, "volumeMounts", [{"name": volume, "mountPath": path, "readOnly": True}])


@dataclass(slots=True)
class Application:
    namespace: str
    name: str
    version: str
    settings: Settings
    templates: dict[Role, Template]
    language: Language
    main_file: str
    main_field: str
    main_class: str | None
    arguments: list[str]
    proxy_user: str | None
    config_maps: list[Obj] = field(default_factory=list)
    """ConfigMaps that the manifest spells out, and that live as long as the driver."""
    unsupported: list[Invalid] = field(default_factory=list)
    """What another operator may honour, and ours cannot."""
    warnings: list[str] = field(default_factory=list)
    """Fields that have no effect under any operator."""

    def since(self, major: int, minor: int) -> bool:
        """Whether its Spark is at least that release. A version that cannot be read counts as the newest."""
        match = _VERSION.match(self.version)
        return not match or (int(match[1]), int(match[2])) >= (major, minor)

    def image(self, role: Role) -> str:
        key = self.settings.first(f"spark.kubernetes.{role}.container.image", "spark.kubernetes.container.image")
        return self.settings.get(key, "").strip() or self.templates[role].container.get("image") or ""

    @property
    def has_executors(self) -> bool:
        """False where tasks run in the driver, or on a cluster manager other than Kubernetes."""
        in_driver = self.settings.get("spark.kubernetes.driver.master", "").startswith("local")
        return not in_driver and self.settings.get("spark.master", "k8s").startswith("k8s")


def extend(holder: Obj, key: str, items: list[Obj] | list[str] | None) -> None:
    """Add to a list without changing the old one, which may be a manifest's. Nothing to add leaves the key unset."""
    if items:
        holder[key] = [*(holder.get(key) or ()), *items]


def merge(holder: Obj, key: str, entries: Obj | None) -> None:
    """As `extend`, for a map."""
    if entries:
        holder[key] = {**(holder.get(key) or {}), **entries}


def check_resources(containers: list[Obj] | None, field: str) -> None:
    """Refuse a bad quantity while its place in the manifest is still known."""
    for index, container in enumerate(containers or ()):
        if resources := container.get("resources"):
            for side in ("requests", "limits"):
                parse_amounts(resources.get(side), f"{field}[{index}].resources.{side}")


Translator: TypeAlias = Callable[[Obj, Obj, str], Application]
"""Takes a manifest's metadata, the spec of an application, and that spec's field."""


def shaped(schema: Obj) -> Callable[[Translator], Translator]:
    """The checks that both APIs' translators share."""

    def decorate(translate: Translator) -> Translator:
        @wraps(translate)
        def checked(metadata: Obj, spec: Obj, field: str) -> Application:
            with shaped_as(schema, spec, field):
                application = translate(metadata, spec, field)
            if len(application.name) > 63:
                raise Invalid("metadata.name", "is a label of the application's pods; keep it to 63 characters")
            return application

        return checked

    return decorate
