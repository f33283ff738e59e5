"""A short notation for OpenAPI schemas, and a check of data against them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from federation.api.errors import Invalid
from federation.api.objects import Obj

TEXT: Obj = {"type": "string"}
WHOLE: Obj = {"type": "integer"}
FLAG: Obj = {"type": "boolean"}
TIME: Obj = {"type": "string", "format": "date-time", "nullable": True}
OPEN: Obj = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
"""One of Kubernetes' own types. The API server checks it when the operator creates the object that holds it."""

_PYTHON_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict, "array": list}
_NOUNS = {"string": "text", "integer": "a whole number", "boolean": "true or false", "object": "a map"}


def record(*required: str, **properties: Obj) -> Obj:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def list_of(item: Obj) -> Obj:
    return {"type": "array", "items": item}


def map_of(value: Obj) -> Obj:
    return {"type": "object", "additionalProperties": value}


def one_of(*values: str) -> Obj:
    return {"type": "string", "enum": list(values)}


def at_least(minimum: int) -> Obj:
    return {"type": "integer", "minimum": minimum}


def about(schema: Obj, description: str) -> Obj:
    return schema | {"description": description}


TEXTS, LABELS, OPENS = list_of(TEXT), map_of(TEXT), list_of(OPEN)


def mismatches(value: Any, schema: Obj, field: str) -> Iterator[Invalid]:
    """The fields that are missing, or of the wrong type."""
    if not isinstance(value, _PYTHON_TYPES.get(schema.get("type", ""), object)):
        yield Invalid(field, f"must be {_NOUNS.get(schema['type'], 'a list')}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from mismatches(item, schema.get("items", {}), f"{field}[{index}]")
    elif isinstance(value, dict):
        for name in schema.get("required", ()):
            if value.get(name) is None:
                yield Invalid(f"{field}.{name}", "is required")
        for name, item in value.items():
            if "additionalProperties" in schema:
                yield from mismatches(item, schema["additionalProperties"], f"{field}[{name}]")
            elif item is not None:
                yield from mismatches(item, schema.get("properties", {}).get(name, {}), f"{field}.{name}")


@contextmanager
def shaped_as(schema: Obj, value: Obj, field: str) -> Iterator[None]:
    """Name the field when code trips over a wrong type. Files, and CRDs that others installed, let any through."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        for mismatch in mismatches(value, schema, field):
            raise mismatch from None
        raise
