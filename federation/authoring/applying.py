"""What `kubectl apply` makes of an object, as nearly as can be told without an API server."""

from contextlib import suppress
from typing import Any

import orjson

from federation.api.errors import Invalid
from federation.api.objects import Kind, Obj, annotations_of
from federation.api.quantity import parse_quantity

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_AUTHORED = ("name", "namespace", "labels", "annotations")
_MAPS = {"labels", "annotations", "nodeSelector"}


def as_applied(live: Obj | None, written: Obj, whole: bool) -> Obj:
    """With no record of what was last applied, `whole` says whether the file holds all of the spec."""
    written = _authored(written)
    if live is None:
        return written
    last = {"spec": live["spec"]} if whole else {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        last = _authored(orjson.loads(annotations_of(live)[_LAST_APPLIED]))
    merged: Obj = _merge(live, last, written, built_in="." not in Kind.of(live).group)
    return merged


def _authored(obj: Obj) -> Obj:
    metadata = {key: value for key, value in obj["metadata"].items() if key in _AUTHORED}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def _merge(live: Any, last: Any, written: Any, built_in: bool) -> Any:
    """What is written wins, what was last applied and is written no more goes, and the rest stays.

    The API server respells a built-in kind and fills in its defaults, neither of which is an edit.
    """
    if isinstance(live, dict) and isinstance(written, dict):
        last = last if isinstance(last, dict) else {}
        written = {key: {} for key in _MAPS & last.keys() & live.keys()} | written
        merged = {key: value for key, value in live.items() if key in written or key not in last}
        for key, value in written.items():
            if built_in and key in ("requests", "limits"):
                value = _respelt(value, live.get(key))
            merged[key] = _merge(live.get(key), last.get(key), value, built_in)
            if key not in live and ((key in _MAPS and not value) or (built_in and value == [])):
                del merged[key]
        return merged
    if built_in and isinstance(live, list) and isinstance(written, list) and len(live) == len(written):
        before = last if isinstance(last, list) and len(last) == len(live) else [None] * len(live)
        return [
            _merge(old, was, new, built_in) if _is_same_item(old, new) else new
            for old, was, new in zip(live, before, written, strict=True)
        ]
    return written


def _is_same_item(live: Any, written: Any) -> bool:
    if not (isinstance(live, dict) and isinstance(written, dict)):
        return False
    return live.get("name") == written["name"] if "name" in written else written.items() <= live.items()


def _respelt(written: Any, live: Any) -> Any:
    """Quantities in the API server's spelling, where they are equal: 0.5 is stored as 500m."""
    if isinstance(written, dict) and isinstance(live, dict):
        with suppress(Invalid):
            same = (key for key in written.keys() & live if parse_quantity(written[key]) == parse_quantity(live[key]))
            return written | {key: live[key] for key in same}
    return written
