"""What an application's pods request, by Spark's own arithmetic, and the sizes that Spark refuses."""

import math
import re
from typing import NamedTuple

from federation.api.components import Component
from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.quantity import UNIT, format_quantity, parse_quantity
from federation.spark.application import Application, Role, merge
from federation.spark.settings import MIB, Settings, respell_size

INSTANCES = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation.enabled"
INITIAL, FEWEST, MOST = (f"spark.dynamicAllocation.{bound}Executors" for bound in ("initial", "min", "max"))
OVERHEAD_FACTOR = "spark.kubernetes.memoryOverheadFactor"

_JVM_HEAP = re.compile(r"\d+[kmgt]?", re.IGNORECASE)


class Executors(NamedTuple):
    initial: int
    elastic: bool = False
    fewest: int = 0
    most: int | None = None


def components(app: Application) -> list[Component]:
    """Raises Invalid for an application that Spark would refuse, whether at submission or once its driver runs."""
    driver = Component.of_pod("driver", 1, sized_pod(app, "driver"), f"{app.templates['driver'].field}.spec")
    if not app.has_executors:
        return [driver]
    count, spec = executors(app.settings), sized_pod(app, "executor")
    field = f"{app.templates['executor'].field}.spec"
    traits = {"divisible": True, "elastic": count.elastic, "max_replicas": count.most}
    return [driver, Component.of_pod("executor", count.initial, spec, field, **traits)]


def sized_pod(app: Application, role: Role) -> Obj:
    """A role's pod spec with all that decides where it fits. Spark's container comes first."""
    template, settings = app.templates[role], app.settings
    if not (image := app.image(role)):
        raise settings.invalid("spark.kubernetes.container.image", f"the {role} has no image; name one")
    spec = dict(template.spec)
    spec["containers"] = [
        template.container | {"image": image, "resources": _resources(app, role)},
        *spec["containers"],
    ]
    merge(spec, "nodeSelector", settings.under("spark.kubernetes.node.selector."))
    merge(spec, "nodeSelector", settings.under(f"spark.kubernetes.{role}.node.selector."))
    return spec


def executors(settings: Settings) -> Executors:
    if not settings.flag(DYNAMIC):
        return Executors(settings.whole(INSTANCES, 2, least=1))
    counts = {key: settings.whole(key, 0) for key in (FEWEST, INITIAL, INSTANCES)}
    most = settings.whole(MOST, 0, least=1) or None
    for key, count in counts.items():
        if most and count > most:
            raise settings.invalid(key, f"{count} is above maxExecutors; write {most} or less, or raise maxExecutors")
    tracking = "spark.dynamicAllocation.shuffleTracking.enabled"
    keepers = ("spark.shuffle.service.enabled", "spark.storage.decommission.shuffleBlocks.enabled")
    kept = any(map(settings.flag, keepers)) or "spark.shuffle.sort.io.plugin.class" in settings
    if not settings.flag(tracking, default=True) and not kept:
        raise settings.invalid(tracking, "is false, and nothing else keeps a removed executor's shuffle; write true")
    return Executors(max(counts.values()), True, counts[FEWEST], most)


def cores(settings: Settings, role: Role) -> int:
    return settings.whole(f"spark.{role}.cores", 1, least=1)


def overhead_factor(app: Application) -> float:
    """The factor of a role that has none of its own."""
    factor = app.settings.decimal(OVERHEAD_FACTOR, 0.1 if app.language == "java" else 0.4)
    if factor < 0:
        raise app.settings.invalid(OVERHEAD_FACTOR, f"{factor} is negative; write a share of the heap like 0.1")
    return factor


def memory_mib(app: Application, role: Role) -> int:
    settings = app.settings
    heap = _heap(settings, role) // MIB
    total = heap + _overhead_mib(app, role, heap)
    if role == "executor":
        if settings.flag("spark.memory.offHeap.enabled"):
            if (off_heap := settings.size("spark.memory.offHeap.size", unit=1) // MIB) == 0:
                cause = "must be at least 1m while spark.memory.offHeap.enabled is true; write a size like 1g"
                raise settings.invalid("spark.memory.offHeap.size", cause)
            total += off_heap
        if app.language == "python":
            total += settings.size("spark.executor.pyspark.memory") // MIB
    return total


def _heap(settings: Settings, role: Role) -> int:
    key = f"spark.{role}.memory"
    if key not in settings:
        return 1024 * MIB
    heap, text = settings.size(key), settings[key].strip()
    if role == "driver" and not _JVM_HEAP.fullmatch(text):
        raise settings.invalid(key, f"the driver's JVM does not start with -Xmx{text}; write {respell_size(text)}")
    # The pod's size takes a bare number as MiB, and this check takes it as bytes.
    floor = math.ceil(settings.whole("spark.testing.reservedMemory", 300 * MIB) * 1.5)
    if (int(text) if text.isdecimal() else heap) < floor:
        least = f"{math.ceil(floor / MIB)}m"
        advice = f"{text}m, since a bare number counts bytes" if heap >= floor else f"{least} or more"
        raise settings.invalid(key, f"{text!r} is below Spark's minimum of {least}; write {advice}")
    return heap


def _overhead_mib(app: Application, role: Role, heap: int) -> int:
    settings, own = app.settings, f"spark.{role}.memoryOverheadFactor"
    factor = overhead_factor(app)
    if own in settings and app.since(3, 3) and (factor := settings.decimal(own, 0)) <= 0:
        raise settings.invalid(own, f"{settings[own]!r} is not above zero; write a share of the heap like 0.1")
    explicit = settings.first(f"spark.{role}.memoryOverhead", f"spark.yarn.{role}.memoryOverhead")
    if explicit in settings:
        return settings.size(explicit) // MIB
    minimum = settings.size(f"spark.{role}.minMemoryOverhead", 384 * MIB) if app.since(4, 0) else 384 * MIB
    return max(min(int(factor * heap), (1 << 31) - 1), minimum // MIB)


def _resources(app: Application, role: Role) -> Obj:
    template, settings = app.templates[role], app.settings
    count, mib = cores(settings, role), memory_mib(app, role)
    if role == "executor" and (per_task := settings.whole("spark.task.cpus", 1, least=1)) > count:
        raise settings.invalid("spark.task.cpus", f"{per_task} is more than an executor has; write {count} or less")
    request_key, limit_key = (f"spark.kubernetes.{role}.{side}.cores" for side in ("request", "limit"))
    cpu = settings.quantity(request_key) if request_key in settings else count * UNIT
    requests = {"cpu": format_quantity("cpu", cpu), "memory": f"{mib}Mi"}
    limits = {"memory": requests["memory"], **_devices(settings, role)}

    limit, limit_field = dig(template.container, "resources", "limits", "cpu"), template.field
    if limit_key in settings:
        limit = limits["cpu"] = format_quantity("cpu", settings.quantity(limit_key))
        limit_field = settings.field(limit_key)
    if limit is not None and parse_quantity(limit) < cpu:
        raise Invalid(limit_field, f"a CPU limit of {limit} is below the request; write {requests['cpu']} or more")
    if template.memory_limit is not None:
        limits["memory"] = format_quantity("memory", template.memory_limit)
        if template.memory_limit < mib * MIB * UNIT:
            field = template.field.removesuffix("template") + "memoryLimit"
            raise Invalid(field, f"{limits['memory']} is below heap plus overhead; write {mib}m or more")

    resources = dict(template.container.get("resources") or {})
    merge(resources, "requests", requests)
    merge(resources, "limits", limits)
    return resources


def _devices(settings: Settings, role: Role) -> dict[str, str]:
    """Extended resources, such as GPUs, by their Kubernetes names."""
    prefix, devices = f"spark.{role}.resource.", {}
    for name in sorted({key.partition(".")[0] for key in settings.under(prefix)}):
        amount, vendor = f"{prefix}{name}.amount", f"{prefix}{name}.vendor"
        if amount not in settings:
            raise settings.invalid(amount, f'is needed by the other settings of {name}; write a count like "1"')
        if count := settings.whole(amount, 0):
            if not settings.get(vendor):
                raise settings.invalid(vendor, "is needed on Kubernetes; write a domain like nvidia.com")
            devices[f"{settings[vendor].strip()}/{name}"] = str(count)
    return devices
