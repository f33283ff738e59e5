"""What every kind with pods needs: reading a pod spec, and telling a part's pods which part they are."""

from collections.abc import Collection, Iterable

from federation.api.components import Part
from federation.api.objects import Obj
from federation.interpret.dependencies import pod_dependencies
from federation.interpret.interpreter import Dependency

from .fields import apportion


def dependencies_of(specs: Iterable[Obj], workload: Obj) -> list[Dependency]:
    """What a workload's pod specs name, each once."""
    namespace = workload["metadata"].get("namespace", "")
    return list(dict.fromkeys(each for spec in specs for each in pod_dependencies(spec, namespace)))


def pod_images(spec: Obj, pointer: str) -> list[str]:
    """JSON pointers to the images of the pod spec at `pointer`.

    Init containers are left out, as Karmada leaves them: a policy that sets every tag does not mean theirs.
    """
    containers = enumerate(spec.get("containers") or ())
    return [f"{pointer}/containers/{index}/image" for index, container in containers if container.get("image")]


def shares_of(part: Part, *components: str) -> list[int]:
    """For every part, its pods of these components."""
    return [sum(counts.get(name, 0) for name in components) for counts in part.layout]


def part_bounds(part: Part, component: str, fewest: int, most: int | None) -> tuple[int, int | None]:
    """An elastic component's bounds in one part. They enclose its share, and the parts' add up to the whole's."""
    shares, index = shares_of(part, component), part.index
    fewest = min(apportion(fewest, shares)[index], shares[index])
    return fewest, None if most is None else shares[index] + apportion(max(most - sum(shares), 0), shares)[index]


def part_values(part: Part, divisible_names: Collection[str]) -> dict[str, str]:
    """What a part must know to take its slice of the input. Share, offset and total count divisible pods."""
    shares = shares_of(part, *divisible_names)
    values = {
        "index": part.index,
        "count": len(shares),
        "share": shares[part.index],
        "offset": sum(shares[: part.index]),
        "total": sum(shares),
    }
    return {key: str(value) for key, value in values.items()}


def part_variables(part: Part, divisible_names: Collection[str]) -> dict[str, str]:
    """`part_values` under the names of their environment variables."""
    return {f"FEDERATION_PART_{key.upper()}": value for key, value in part_values(part, divisible_names).items()}


def set_variables(container: Obj, ours: dict[str, str]) -> None:
    """Puts variables first in a container's environment, so that its others can refer to them."""
    theirs = [variable for variable in container.get("env") or () if variable.get("name") not in ours]
    container["env"] = [*({"name": name, "value": value} for name, value in ours.items()), *theirs]


def controller_name(pod: Obj, api_version: str, kind: str) -> str | None:
    """The name of the pod's owner of that kind, if it has one."""
    for owner in pod["metadata"].get("ownerReferences") or ():
        if owner["kind"] == kind and owner["apiVersion"] == api_version:
            name: str = owner["name"]
            return name
    return None
