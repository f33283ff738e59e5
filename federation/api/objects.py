"""Kubernetes objects as plain dicts. Cached ones are shared, so treat any that you did not make as read-only."""

import hashlib
import time
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias, TypeVar

import orjson

Obj: TypeAlias = dict[str, Any]
T = TypeVar("T")


class Kind(NamedTuple):
    """A kind of object, whichever version it is read in."""

    group: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "Kind":
        return cls.parse(obj["apiVersion"], obj["kind"])

    @classmethod
    def parse(cls, api_version: str, name: str) -> "Kind":
        return cls(api_version.rpartition("/")[0], name)

    def __str__(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name


class Ref(NamedTuple):
    """Names one object. The namespace of a cluster-scoped object is empty."""

    kind: Kind
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "Ref":
        return cls(Kind.of(obj), *key_of(obj))

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}".replace(" /", " ")


def key_of(obj: Obj) -> tuple[str, str]:
    metadata = obj["metadata"]
    return metadata.get("namespace", ""), metadata["name"]


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def is_terminating(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path of keys, or the default where any step is missing or null."""
    for key in path:
        if not isinstance(value, dict) or (value := value.get(key)) is None:
            return default
    return value


def clone(value: T) -> T:
    """A deep copy of JSON data."""
    copied: T = orjson.loads(orjson.dumps(value))
    return copied


def encoded(value: Any) -> bytes:
    """JSON with sorted keys, to be kept. It is copied, because orjson allocates more than it fills."""
    return bytes(memoryview(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)))


def digest(value: Any, length: int = 16) -> str:
    """A hash of JSON data that ignores key order. Digests are stored, so it must never change."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:length]


def shorten(name: str, limit: int) -> str:
    """The name itself if it fits; otherwise its start, made unique by a hash of the whole."""
    return name if len(name) <= limit else f"{name[: limit - 9].rstrip('-.')}-{digest(name, 8)}"


def owner_reference(owner: Obj) -> Obj:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def timestamp(seconds: float) -> str:
    """Seconds since the epoch, as Kubernetes writes a time."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
