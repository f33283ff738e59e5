"""Whether an application's pods fit their namespace's ResourceQuotas, sized as the hub sizes them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from federation.api.errors import FederationError, Invalid
from federation.api.objects import Obj, dig
from federation.api.quantity import UNIT, Amounts, format_amounts, parse_amounts, parse_quantity
from federation.placement.observed import ENDED, MUST_DECLARE, Quota, container_defaults
from federation.placement.size import accumulate, figure, size_of_spec
from federation.spark.application import Application, Role
from federation.spark.sizing import components, cores, sized_pod

_GROUPS = ("containers", "initContainers")


def check_quotas(app: Application, quotas: Sequence[Obj], limit_ranges: Sequence[Obj], own: Sequence[Obj]) -> None:
    """`own` are the application's present pods, which the new ones replace."""
    defaults = {name: amount for each in limit_ranges for name, amount in container_defaults(each).items()}
    pods = list(_pods(app, defaults))
    freed = Counter(size_of_spec(pod["spec"]) for pod in own if dig(pod, "status", "phase") not in ENDED)
    for obj in quotas:
        name, quota = obj["metadata"]["name"], Quota.of(obj)
        needed: Amounts = {}
        for role, spec, count in pods:
            if quota.covers(size := size_of_spec(spec)):
                _check_stated(app, role, spec, name, quota)
                accumulate(needed, size.charge, count)
        used = dict(quota.used)
        for size, count in freed.items():
            if quota.covers(size):
                accumulate(used, size.charge, -count)
        short = [
            f"{resource} {figure(resource, needed[resource])}, and {figure(resource, left)} of "
            f"{figure(resource, hard)} is left"
            for resource, hard in sorted(quota.hard.items())
            if needed.get(resource, 0) > (left := max(hard - max(used.get(resource, 0), 0), 0))
        ]
        if short:
            raise FederationError(f"the application exceeds the ResourceQuota {name}: it needs {'; '.join(short)}")


def _pods(app: Application, defaults: Amounts) -> Iterator[tuple[Role, Obj, int]]:
    """Each role's pod as a LimitRange completes it. Under dynamic allocation at least one executor must fit."""
    for role, component in zip(app.templates, components(app), strict=False):
        spec = sized_pod(app, role)
        for group in _GROUPS:
            spec[group] = [_completed(container, defaults) for container in spec.get(group) or ()]
        if "limits.cpu" in defaults:  # Without a limit of its own, Spark's container counts for all its cores.
            _check_default_limit(app, role, spec["containers"][0]["resources"])
            limit = max(defaults["limits.cpu"], cores(app.settings, role) * UNIT)
            spec["containers"][0] = _completed(sized_pod(app, role)["containers"][0], defaults | {"limits.cpu": limit})
        yield role, spec, max(component.replicas, 1)


def _check_default_limit(app: Application, role: Role, resources: Obj) -> None:
    request, limit = resources["requests"]["cpu"], resources["limits"]["cpu"]
    if parse_quantity(request) > parse_quantity(limit):
        cause = f"the LimitRange's default CPU limit of {limit} is below the {role}'s request of {request}"
        raise app.settings.invalid(f"spark.kubernetes.{role}.limit.cores", f"{cause}; set coreLimit or this setting")


def _completed(container: Obj, defaults: Amounts) -> Obj:
    limits, requests = (parse_amounts(dig(container, "resources", side)) for side in ("limits", "requests"))
    sides = {"limits": limits, "requests": limits | requests}
    for name, amount in defaults.items():
        side, _, resource = name.partition(".")
        sides[side].setdefault(resource, amount)
    return container | {"resources": {side: format_amounts(amounts) for side, amounts in sides.items()}}


def _check_stated(app: Application, role: Role, spec: Obj, quota_name: str, quota: Quota) -> None:
    containers = [container for group in _GROUPS for container in spec[group]]
    for name in () if spec.get("resources") else filter(quota.hard.__contains__, MUST_DECLARE):
        for container in containers:
            if dig(container, "resources", *name.split(".")) is None:
                cause = f"the ResourceQuota {quota_name} counts {name}, and no LimitRange gives a default"
                if container is containers[0]:
                    advice = "Spark sets no CPU limit by itself, so set coreLimit or this setting"
                    raise app.settings.invalid(f"spark.kubernetes.{role}.limit.cores", f"{cause}; {advice}")
                field = app.templates[role].field.removesuffix(".template")
                raise Invalid(field, f"{cause}; state it for the container {container.get('name')}")
