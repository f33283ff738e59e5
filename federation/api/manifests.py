"""Files, folders and standard input, read as kubectl reads them."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from federation.api.dialect import Document, Malformed, load_documents
from federation.api.errors import FederationError
from federation.api.objects import Obj, dig

MAX_BYTES = 16 << 20
_TOO_LARGE = f"it is larger than {MAX_BYTES >> 20} MiB; split it"
_SUFFIXES = (".json", ".yaml", ".yml")


class FileError(FederationError):
    """A fault in a file, with its line where that is known."""

    def __init__(self, file: str, line: int | None, cause: str, field: str = "") -> None:
        super().__init__(": ".join(filter(None, (f"{file}:{line}" if line else file, field, cause))))
        self.file = file
        self.line = line
        self.field = field
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Manifest:
    """An object, and where it was read. YAML's aliases may share parts of it, so treat it as read-only."""

    obj: Any
    file: str
    document: Document
    within: str = ""
    """The object's path in its document, for an item of a List."""

    def line(self, field: str = "") -> int:
        """The line of a field such as `spec.rules[0].name`, or of as much of that path as the file has."""
        rest, node = f"{self.within}.{dotted(field)}".strip("."), _nodes(self.document.text)
        offset = 0
        while rest and node:
            steps = (step for step in _steps(node) if rest.startswith(step[0]) and rest[len(step[0]) :][:1] in ".[")
            if (step := max(steps, key=lambda step: len(step[0]), default=None)) is None:
                break
            name, start, node = step
            rest, offset = rest[len(name) :].removeprefix("."), start.start_mark.line
        return self.document.line + offset

    def error(self, field: str, cause: str) -> FileError:
        return FileError(self.file, self.line(field), cause, field)


def dotted(field: str) -> str:
    """A field's path with `labels[app]` written as `labels.app`. Indexes stay."""
    return re.sub(r"\[(?!\d+\])(.*?)\]", r".\1", field)


def read_manifests(sources: Iterable[str], recursive: bool = False) -> list[Manifest]:
    """The Kubernetes objects in files, in folders, and for `-` in standard input."""
    return [found for file in find_files(sources, recursive) for each in read_file(file) for found in objects_in(each)]


def find_files(sources: Iterable[str], recursive: bool = False) -> Iterator[str]:
    """The sources, with each folder replaced by its JSON and YAML files."""
    for source in sources:
        if source == "-" or not Path(source).is_dir():
            yield source
            continue
        paths = sorted(Path(source).glob("**/*" if recursive else "*"))
        if not (files := [str(path) for path in paths if path.suffix in _SUFFIXES and path.is_file()]):
            raise FileError(source, None, f"the folder has no file that ends in {', '.join(_SUFFIXES)}")
        yield from files


def read_file(file: str) -> list[Manifest]:
    """A file's documents, whatever they hold."""
    name = "standard input" if file == "-" else file
    if file.startswith(("http://", "https://")):
        raise FileError(name, None, "URLs are not fetched; download it, or pipe it in and give - as the file")
    try:
        if file == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(file).open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise FileError(name, None, _TOO_LARGE)
        return read_text(data.decode(json.detect_encoding(data)), name)
    except OSError as error:
        raise FileError(name, None, error.strerror or str(error)) from None
    except UnicodeDecodeError as error:
        raise FileError(name, data.count(b"\n", 0, error.start) + 1, "it is not UTF-8 text; save it as UTF-8") from None


def read_text(text: str, name: str) -> list[Manifest]:
    """The documents of a text that goes by this name in messages."""
    if len(text) > MAX_BYTES:
        raise FileError(name, None, _TOO_LARGE)
    try:
        return [Manifest(each.value, name, each) for each in load_documents(text.removeprefix("\ufeff"))]
    except Malformed as error:
        raise FileError(name, error.line, error.cause) from None


def _refuse(error: FileError) -> None:
    raise error


def objects_in(manifest: Manifest, on_fault: Callable[[FileError], None] = _refuse) -> Iterator[Manifest]:
    """The object that a document holds, or the items if it is a List. One that has a fault is left out."""
    obj = manifest.obj
    if any(_faults(obj)):
        for field, cause in _faults(obj):
            on_fault(manifest.error(field, cause))
    elif _is_list(obj):
        # The API server leaves the kind out of the items of a PodList and the like.
        implied = {"apiVersion": obj["apiVersion"], "kind": obj["kind"].removesuffix("List")}
        for index, item in enumerate(obj["items"] or ()):
            item = implied | item if isinstance(item, dict) and implied["kind"] else item
            within = f"{manifest.within}.items[{index}]"
            yield from objects_in(Manifest(item, manifest.file, manifest.document, within), on_fault)
    else:
        yield manifest


def _is_list(obj: Obj) -> bool:
    return str(obj.get("kind")).endswith("List") and "items" in obj


def _faults(obj: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(obj, dict):
        yield "", "expected a Kubernetes object, with apiVersion, kind and metadata"
        return
    for key in ("apiVersion", "kind"):
        if not isinstance(obj.get(key), str) or not obj[key]:
            miswritten = next((each for each in obj if each != key and each.lower() == key.lower()), None)
            yield (
                key,
                f"it is missing; write {key}, not {miswritten}" if miswritten else "it is missing, or is not a string",
            )
    if _is_list(obj) and not isinstance(obj["items"] or [], list):
        yield "items", "expected a list"
    texts = {key: dig(obj, "metadata", key) for key in ("name", "generateName", "namespace", "uid", "resourceVersion")}
    for path in (("metadata",), ("metadata", "labels"), ("metadata", "annotations")):
        if not isinstance(entries := dig(obj, *path, default={}), dict):
            yield ".".join(path), "expected a mapping"
        elif path != ("metadata",):
            texts |= {f"{path[-1]}.{name}": value for name, value in entries.items()}
    for field, value in texts.items():
        if not isinstance(value, str | None):
            yield f"metadata.{field}", "expected a string; put the value in quotes"


@lru_cache(maxsize=4)
def _nodes(text: str) -> yaml.Node | None:
    """A document's syntax tree, which is built only when a line is asked for."""
    try:
        node: yaml.Node | None = next(yaml.compose_all(text, yaml.CSafeLoader), None)
    except yaml.YAMLError:
        return None  # A few JSON texts are not YAML.
    return node


def _steps(node: yaml.Node) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    """Each child's step in a path, the node at which it starts, and its value."""
    if isinstance(node, yaml.SequenceNode):
        yield from ((f"[{index}]", item, item) for index, item in enumerate(node.value))
    elif isinstance(node, yaml.MappingNode):
        yield from ((key.value, key, value) for key, value in node.value)
        for merged in (value for key, value in node.value if key.value == "<<"):
            for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                yield from _steps(source)
