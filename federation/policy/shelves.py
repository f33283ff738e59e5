"""Keeping policies where a resource finds those that could select it, without meeting the others."""

from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeAlias, TypeVar

P = TypeVar("P")

_Key: TypeAlias = tuple[str, str]
"""A policy's namespace and name."""


class Shelves(Generic[P]):
    def __init__(self) -> None:
        self.policies: dict[_Key, P] = {}
        self._keys: dict[Hashable, set[_Key]] = {}
        self._shelves: dict[_Key, Collection[Hashable]] = {}

    def add(self, key: _Key, policy: P, shelves: Iterable[Hashable]) -> None:
        self.policies[key], self._shelves[key] = policy, set(shelves)
        for shelf in self._shelves[key]:
            self._keys.setdefault(shelf, set()).add(key)

    def remove(self, key: _Key) -> P | None:
        for shelf in self._shelves.pop(key, ()):
            self._keys[shelf].remove(key)
            if not self._keys[shelf]:
                del self._keys[shelf]
        return self.policies.pop(key, None)

    def on(self, shelves: Iterable[Hashable]) -> list[P]:
        return [self.policies[key] for key in {key for shelf in shelves for key in self._keys.get(shelf, ())}]

    def crowding(self, shelves: Iterable[Hashable]) -> int:
        return sum(len(self._keys.get(shelf, ())) for shelf in shelves)
