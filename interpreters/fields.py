"""Reading and changing the fields of a workload."""

from collections.abc import Collection, Sequence
from typing import Any

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig, labels_of

_KUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def count(holder: Obj, key: str, field: str, default: int = 1) -> int:
    """The number of pods, or the like, under `key` of the object at `field`."""
    value = dig(holder, key, default=default)
    if type(value) is not int or value < 0:
        raise Invalid(f"{field}.{key}", f"{value!r} is not a count; write a whole number from 0 up")
    return value


def pick(holder: Obj | None, *keys: str) -> Obj:
    """Those of the keys that are set."""
    return {key: holder[key] for key in keys if holder.get(key) is not None} if holder else {}


def put(obj: Obj, *path: str, value: Any) -> Obj:
    """`obj` with a value at a path, or without that field for None. It shares all else with `obj`."""
    key, *rest = path
    if value is None and dig(obj, *path) is None:
        return obj
    if rest:
        return obj | {key: put(obj.get(key) or {}, *rest, value=value)}
    return {name: kept for name, kept in obj.items() if name != key} if value is None else obj | {key: value}


def drop(obj: Obj, *path: str, keys: Collection[str]) -> Obj:
    """`obj` without some keys of the map at a path, and without the map if that leaves it empty."""
    holder = dig(obj, *path, default={})
    kept = {key: value for key, value in holder.items() if key not in keys}
    return obj if len(kept) == len(holder) else put(obj, *path, value=kept or None)


def carry(desired: Obj, observed: Obj, *path: str) -> Obj:
    """`desired` with what `observed` has, or lacks, at a path."""
    return put(desired, *path, value=dig(observed, *path))


def inherit(desired: Obj, observed: Obj, *keys: str) -> Obj:
    """`desired` with the values of `observed` for those keys of `spec` that it leaves unset."""
    return put(desired, "spec", value=pick(observed.get("spec"), *keys) | dig(desired, "spec", default={}))


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Whole shares that add up to `total`, by largest remainder. Earlier weights win ties."""
    weights = weights if any(weights) else [1] * len(weights)
    whole = sum(weights)
    shares = [total * weight // whole for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda index: -(total * weights[index] % whole))
    for index in by_remainder[: total - sum(shares)]:
        shares[index] += 1
    return shares


def keep_admission(desired: Obj, observed: Obj, *fields: str) -> Obj:
    """`desired` with these dotted fields of `spec` left to the member's Kueue, if that manages the copy."""
    if _KUEUE_LABEL in labels_of(observed):
        for field in fields:
            desired = carry(desired, observed, "spec", *field.split("."))
    return desired
