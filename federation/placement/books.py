"""Dicts that keep no empty entries, or no more than so many."""

from collections.abc import Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

CACHED = 1024


def tally(counts: dict[K, int], key: K, step: int) -> None:
    """Count up or down, and keep no zeros."""
    if count := counts.get(key, 0) + step:
        counts[key] = count
    else:
        counts.pop(key, None)


def tally_under(books: dict[str, dict[K, int]], namespace: str, key: K, step: int) -> None:
    tally(counts := books.setdefault(namespace, {}), key, step)
    if not counts:
        del books[namespace]


def file_under(books: dict[str, dict[str, V]], namespace: str, name: str, value: V | None) -> None:
    """Keep a namespace's entries in order of name. None removes one."""
    entries = books.pop(namespace, {})
    entries.pop(name, None)
    if value is not None:
        entries[name] = value
    if entries:
        books[namespace] = dict(sorted(entries.items()))


def remember(cache: dict[K, V], key: K, value: V) -> V:
    """Add to a cache, at the cost of its oldest entry if it is full."""
    if len(cache) >= CACHED:
        del cache[next(iter(cache))]
    cache[key] = value
    return value
