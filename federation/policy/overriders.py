"""What each overrider does to an object. Messages never quote the object, which may be a Secret."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jsonpatch
from jsonpointer import JsonPointerException, resolve_pointer, set_pointer

from federation.api.dialect import Malformed, dump_yaml, load_documents
from federation.api.errors import Invalid
from federation.api.objects import Obj, clone
from federation.api.override import FieldOverrider, ImageOverrider, MapOverrider, Overriders, WordsOverrider
from federation.interpret.interpreter import Interpreter

_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9+._-]*:[0-9a-fA-F]{32,}")
_FROM_END = re.compile(r"-[1-9][0-9]{0,8}")


class _Failed(Exception):
    """Why an overrider could not be applied."""


def apply_overriders(obj: Obj, overriders: Overriders, interpreter: Interpreter) -> None:
    """Changes `obj` in place. It must have its `labels` and `annotations`, if only empty."""
    for index, image in enumerate(overriders.image_overrider):
        with _blaming(f"imageOverrider[{index}]"):
            for pointer in [image.predicate.path] if image.predicate else interpreter.images(obj):
                set_pointer(obj, pointer, _change_image(_text_at(obj, pointer), image))
    for key, changes in (("command", overriders.command_overrider), ("args", overriders.args_overrider)):
        for words in changes:
            for container in _containers(obj, interpreter):
                _change_words(container, key, words)
    for key, edits in (("labels", overriders.labels_overrider), ("annotations", overriders.annotations_overrider)):
        for edit in edits:
            _change_map(obj["metadata"][key], edit)
    for index, field in enumerate(overriders.field_overrider):
        with _blaming(f"fieldOverrider[{index}]"):
            _change_document(obj, field)
    for index, plain in enumerate(overriders.plaintext):
        with _blaming(f"plaintext[{index}]"):
            if not plain.path:
                raise _Failed("the path is empty; name a field, such as /spec/replicas")
            _patch(obj, plain.operator, plain.path, plain.value)


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except _Failed as error:
        raise Invalid(field, str(error)) from None


def _patch(document: Any, operator: str, path: str, value: Any) -> Any:
    try:
        step = {"op": operator, "path": _counted_forward(document, path, operator == "add"), "value": clone(value)}
        return jsonpatch.apply_patch(document, [step], in_place=True)
    except (jsonpatch.JsonPatchException, JsonPointerException, TypeError, ValueError):
        cause = "the object or list that would hold it is missing" if operator == "add" else "there is no such field"
        raise _Failed(f"cannot {operator} {path}: {cause}") from None


def _counted_forward(document: Any, path: str, inserts: bool) -> str:
    """Karmada's patches can count from a list's end, where -1 is the last item or, to insert, the place after it."""
    steps = path.split("/")
    for index, step in enumerate(steps):
        if _FROM_END.fullmatch(step) and isinstance(items := resolve_pointer(document, "/".join(steps[:index])), list):
            steps[index] = str(len(items) + int(step) + (inserts and index == len(steps) - 1))
    return "/".join(steps)


def _text_at(obj: Obj, pointer: str) -> str:
    try:
        parent, found = resolve_pointer(obj, pointer.rpartition("/")[0]), resolve_pointer(obj, pointer)
    except JsonPointerException:
        raise _Failed(f"there is no field {pointer}") from None
    if not isinstance(found, str) or isinstance(parent, str):
        raise _Failed(f"{pointer} is not a string")
    return found


def _change_image(image: str, change: ImageOverrider) -> str:
    name, _, digest = image.partition("@")
    registry, slash, path = name.partition("/")
    if not slash or not ({".", ":"} & set(registry) or registry == "localhost"):
        registry, path = "", name
    repository, _, tag = path.partition(":")

    def changed(old: str) -> str:
        return {"add": old + change.value, "replace": change.value, "remove": ""}[change.operator]

    if change.component == "Registry":
        registry = changed(registry)
    elif change.component == "Repository":
        if not (repository := changed(repository)):
            raise _Failed("an image cannot do without its repository; use replace")
    elif _DIGEST.fullmatch(version := changed(tag or digest).removeprefix("@")):
        tag, digest = "", version
    elif _TAG.fullmatch(version) or not version:
        tag, digest = version, ""
    else:
        raise _Failed(f"{change.value!r} does not make a valid tag or digest")
    return f"{registry and f'{registry}/'}{repository}{tag and f':{tag}'}{digest and f'@{digest}'}"


def _containers(obj: Obj, interpreter: Interpreter) -> list[Obj]:
    pointers = (pointer for pointer in interpreter.images(obj) if pointer.endswith("/image"))
    return [resolve_pointer(obj, pointer.removesuffix("/image")) for pointer in pointers]


def _change_words(container: Obj, key: str, change: WordsOverrider) -> None:
    if container.get("name") == change.container_name:
        old = container.pop(key, None) or []
        if new := old + change.value if change.operator == "add" else [w for w in old if w not in change.value]:
            container[key] = new


def _change_map(entries: dict[str, str], change: MapOverrider) -> None:
    for key, value in change.value.items():
        if change.operator == "remove":
            entries.pop(key, None)
        elif change.operator == "add" or key in entries:
            entries[key] = value


def _change_document(obj: Obj, change: FieldOverrider) -> None:
    pointer = change.field_path
    text = _text_at(obj, pointer)
    encoded = (obj["apiVersion"], obj["kind"]) == ("v1", "Secret") and pointer.startswith("/data/")
    try:
        text = base64.b64decode(text).decode() if encoded else text
        (document,) = [json.loads(text)] if change.json_ else [each.value for each in load_documents(text)]
    except (Malformed, ValueError, RecursionError) as error:
        line = getattr(error, "line", None) or getattr(error, "lineno", None)
        form = "JSON" if change.json_ else "YAML"
        raise _Failed(
            f"{pointer} does not hold one {form} document" + (f": see its line {line}" if line else "")
        ) from None
    # What YAML's aliases share must not change together.
    document = document if change.json_ else clone(document)
    for step in change.json_ or change.yaml:
        if step.value is None and step.operator != "remove":
            raise _Failed(f"cannot {step.operator} {step.sub_path} without a value")
        document = _patch(document, step.operator, step.sub_path, step.value)
    text = json.dumps(document, separators=(",", ":"), ensure_ascii=False) if change.json_ else dump_yaml(document)
    set_pointer(obj, pointer, base64.b64encode(text.encode()).decode() if encoded else text)
