"""Every fault that a workload's plug-in finds in it, where the hub stops at the first."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from federation.api.manifests import dotted
from federation.api.objects import Obj

_FIELD = re.compile(r"((?:spec|metadata)\S*): (.*)", re.DOTALL)
_MOST = 20


def all_faults(
    workload: Obj, first_fault: Callable[[Obj], str], reported: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    """Fields and causes. Each faulty field is taken out, as those `reported` already are, to see what is behind it."""
    removed = set(reported)
    for field in reported:
        workload = _without(workload, field)
    for _ in range(_MOST):
        if not (error := first_fault(workload)):
            return
        named = _FIELD.fullmatch(error)
        if named is None:
            yield from () if removed else [("", error)]
            return
        if named[1] in removed:
            return
        yield named[1], named[2]
        removed.add(named[1])
        workload = _without(workload, named[1])


def _without(holder: Any, field: str) -> Any:
    """A key may hold dots, and be written as in sparkConf[spark.x]. A field within a list stays."""
    if not isinstance(holder, dict):
        return holder
    field = dotted(field)
    return {
        key: _without(value, field[len(key) + 1 :]) if field.startswith(f"{key}.") else value
        for key, value in holder.items()
        if key != field
    }
