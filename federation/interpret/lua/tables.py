"""Turning Lua values into JSON data."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from lupa.lua51 import lua_type

from federation.api.errors import Invalid

MAX_DEPTH = 100
MAX_SIZE = 4 << 20
"""Counting one for each character, and sixteen for each value."""

Path = tuple[str, ...]
"""The keys that lead to a value. Positions in lists are left out."""
_DROPPED = object()


class Reader:
    """An empty table may mean `{}` or `[]`. As in Karmada, it becomes whichever the references have at the same
    path, and is dropped if they have neither."""

    def __init__(self, references: Iterable[Any] = ()) -> None:
        self._room = MAX_SIZE
        self._references = references

    @cached_property
    def _empties(self) -> dict[Path, type]:
        empties: dict[Path, type] = {}
        unvisited: list[tuple[Any, Path]] = [(reference, ()) for reference in self._references]
        while unvisited:
            value, path = unvisited.pop()
            if isinstance(value, dict):
                unvisited += [(child, (*path, key)) for key, child in value.items() if type(child) in (dict, list)]
                if not value:
                    empties[path] = dict
            elif isinstance(value, list):
                unvisited += [(child, path) for child in value]
                if not value:
                    empties.setdefault(path, list)
        return empties

    def read(self, value: Any) -> Any:
        """The value as JSON data. An empty table at the top is `{}`."""
        data = self._convert(value, (), 0)
        return {} if data is _DROPPED else data

    def _convert(self, value: Any, path: Path, depth: int) -> Any:
        self._room -= 16 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            raise Invalid("the result", f"it is larger than {MAX_SIZE >> 20} MiB")
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                raise _invalid(path, f"{value} is not a number that JSON can hold")
            return value
        if lua_type(value) != "table":
            raise _invalid(path, f"a {lua_type(value)} is not data")
        if depth == MAX_DEPTH:
            raise _invalid(path[:5], f"it contains itself, or nests more than {MAX_DEPTH} levels deep")
        items = dict(value.items())
        if not items:
            return self._empties[path]() if path in self._empties else _DROPPED
        if set(map(type, items)) == {str}:
            fields = {}
            for key in sorted(items):
                # Most values are strings, which need no path unless they are too large.
                if type(child := items[key]) is str and len(child) < self._room:
                    self._room -= 16 + len(key) + len(child)
                    fields[key] = child
                else:
                    self._room -= len(key)
                    if (child := self._convert(child, (*path, key), depth + 1)) is not _DROPPED:
                        fields[key] = child
            return fields
        if items.keys() != set(range(1, len(items) + 1)):
            raise _invalid(path, "a table must have only string keys, or only the keys 1, 2, 3 and so on")
        children = (self._convert(items[index], path, depth + 1) for index in range(1, len(items) + 1))
        return [child for child in children if child is not _DROPPED]


def _invalid(path: Path, cause: str) -> Invalid:
    return Invalid(".".join(path)[:200] or "the result", cause)
