"""The `kube` library that scripts can require, on plain data."""

from collections.abc import Callable
from typing import Any

from federation.api.components import Component
from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.quantity import UNIT, format_quantity, parse_quantity
from federation.interpret.dependencies import pod_dependencies


def _amount(quantity: object) -> int:
    return 0 if quantity is None else parse_quantity(quantity)


def _pod_spec(template: object) -> Obj:
    if not isinstance(template, dict | list):
        raise Invalid("argument 1", "expected a pod template")
    spec: Obj = dig(template, "spec", default={})
    return spec


def resource_add(*quantities: object) -> str:
    """The sum, in binary units if the first quantity that is not zero has them, as Kubernetes adds."""
    total = sum(map(_amount, quantities))
    if str(next(filter(_amount, quantities), "")).endswith("i"):
        return format_quantity("memory", total)
    suffixes = ["m", "", *"kMGTPE"]
    power = max(power for power in range(len(suffixes)) if total % 1000**power == 0)
    return f"{total // 1000**power}{suffixes[power]}" if total else "0"


def accurate_pod_requirements(template: object) -> Obj | None:
    return Component.of_pod("", 1, _pod_spec(template)).requirements() or None


def get_pod_dependencies(template: object, namespace: object = None) -> list[Obj]:
    found = pod_dependencies(_pod_spec(template), "default" if namespace is None else str(namespace))
    return [dependency.record() for dependency in found]


def get_resource_quantity(quantity: object = None) -> float:
    if (amount := _amount(quantity)) < 0:
        raise Invalid("quantity", f"{quantity!r} is negative")
    return amount / UNIT


LIBRARY: dict[str, Callable[..., Any]] = {
    "resourceAdd": resource_add,
    "accuratePodRequirements": accurate_pod_requirements,
    "getPodDependencies": get_pod_dependencies,
    "getResourceQuantity": get_resource_quantity,
}
