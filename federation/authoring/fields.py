"""Every fault in one object's fields, as the hub's API server would judge them."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from federation.api.errors import Invalid
from federation.api.model import Model, field_path
from federation.api.objects import Obj
from federation.authoring.findings import hint, nearest
from federation.spark.schema import mismatches

MAX_ERRORS = 200

_Path = tuple[int | str, ...]
_EXPECTED = {
    "missing": "it is required",
    "string_type": "expected a string; put the value in quotes",
    "int_type": "expected a whole number, without quotes",
    "bool_type": "expected true or false, without quotes",
    "list_type": "expected a list",
    "dict_type": "expected a mapping",
    "model_type": "expected a mapping",
}


def model_faults(model: type[Model], obj: Obj) -> Iterator[Invalid]:
    try:
        model.model_validate(obj, by_name=False, strict=True)
        return
    except ValidationError as error:
        errors = error.errors()[:MAX_ERRORS]
    misspelt = {
        (*each["loc"][:-1], nearest(each["loc"][-1], _fields(_model_at(model, each["loc"][:-1]))))
        for each in errors
        if each["type"] == "extra_forbidden"
    }
    for each in errors:
        path, kind, value = each["loc"], each["type"], each["input"]
        cause = _EXPECTED.get(kind) or each["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if kind == "extra_forbidden":
            cause = "unknown field" + _remedy(model, path)
        elif kind == "literal_error":
            allowed = re.findall(r"'(\w+)'", each["msg"])
            cause = _not_among(value, allowed)
        elif kind == "string_type" and isinstance(value, dict | list):
            cause = "expected a string"
        if not (kind == "missing" and path in misspelt):
            yield Invalid(field_path(path), cause[0].lower() + cause[1:] if kind.startswith(("too", "str")) else cause)
    if len(errors) < MAX_ERRORS:
        yield from _masked_rules(model, obj, {each["loc"] for each in errors})


def schema_faults(value: Any, schema: Obj, field: str) -> Iterator[Invalid]:
    """For the kinds that have an OpenAPI schema instead of a model."""
    yield from mismatches(value, schema, field)
    yield from _strays(value, schema, field)


def _strays(value: Any, schema: Obj, field: str) -> Iterator[Invalid]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strays(item, schema.get("items", {}), f"{field}[{index}]")
    elif isinstance(value, dict):
        known, closed = schema.get("properties", {}), "x-kubernetes-preserve-unknown-fields" not in schema
        for name, item in value.items():
            if name in known or not known:
                yield from _strays(item, known.get(name, schema.get("additionalProperties", {})), f"{field}.{name}")
            elif closed:
                yield Invalid(f"{field}.{name}", "unknown field" + hint(name, known))
    elif isinstance(value, str) and value not in schema.get("enum", [value]):
        yield Invalid(field, _not_among(value, schema["enum"]))
    elif isinstance(value, int) and value < schema.get("minimum", value):
        yield Invalid(field, f"it must be at least {schema['minimum']}")
    elif isinstance(value, int) and value > schema.get("maximum", value):
        yield Invalid(field, f"it must be at most {schema['maximum']}")


def _not_among(value: object, allowed: list[str]) -> str:
    advice = hint(value, allowed, 0.6) if isinstance(value, str) else "; put the value in quotes"
    return f"{repr(value)[:60]} is not one of {', '.join(allowed)}{advice}"


def _remedy(root: type[Model], path: _Path) -> str:
    """A field that is spelt correctly but unknown is most often indented wrongly."""
    name, siblings = str(path[-1]), _fields(_model_at(root, path[:-1]))
    if close := hint(name, siblings, 0.85):
        return close
    here = re.sub(r"\[\d+\]", "", field_path(path[:-1])).split(".")
    if homes := list(_homes(root, name, ())):
        home = min(homes, key=lambda home: len(set(home) ^ set(here)))
        return f"; it belongs under {'.'.join(home) or 'the top level'}"
    return hint(name, siblings)


def _homes(model: type[Model] | None, name: str, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, annotation in _fields(model).items():
        if key == name:
            yield path
        yield from _homes(_model_in(annotation), name, (*path, key))


def _masked_rules(root: type[Model], obj: Obj, faults: set[_Path]) -> Iterator[Invalid]:
    """pydantic skips a model's rules once any of its fields has a fault. Those that read other fields still count."""
    faulty = {path[:length] for path in faults for length in range(1, len(path) + 1)}
    for path in sorted({each[:-1] for each in faulty}, key=str):
        model, holder = _model_at(root, path), obj
        if model is None or not model.rules:
            continue
        for step in path:
            holder = holder[step]  # type: ignore[index]
        sound = {
            name: TypeAdapter(field.rebuild_annotation()).validate_python(holder[field.alias])
            for name, field in model.model_fields.items()
            if field.alias in holder and (*path, field.alias) not in faulty
        }
        unsure = [nearest(each[-1], _fields(model)) for each in faulty if each[:-1] == path and each[-1] in holder]
        unsure = [*filter(None, unsure), *(key for key in _fields(model) if (*path, key) in faulty)]
        for rule in model.rules:
            if not any(re.search(rf"\b{key}\b", rule.cel) for key in unsure) and not rule.holds(
                model.model_construct(**sound)
            ):
                yield Invalid(field_path(path), rule.message)


def _fields(model: type[Model] | None) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()} if model else {}


def _model_at(root: type[Model], path: _Path) -> type[Model] | None:
    """The model at a path. A list of models is none itself."""
    annotation: Any = root
    for step in path:
        annotation = _model_in(annotation) if isinstance(step, int) else _fields(_model_in(annotation)).get(step)
    return None if getattr(annotation, "__origin__", None) is list else _model_in(annotation)


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
