"""The base of every API model, and the types that several of them share."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic.json_schema import WithJsonSchema

from federation.api.errors import Invalid
from federation.api.objects import Obj, timestamp
from federation.api.quantity import parse_quantity


class Rule(NamedTuple):
    """A constraint between fields. The API server runs `cel`; offline commands run `holds`."""

    message: str
    cel: str
    holds: Callable[[Any], object]


def _publish_rules(schema: Obj, model: "type[Model]") -> None:
    if model.rules:
        schema["x-kubernetes-validations"] = [{"rule": r.cel, "message": r.message} for r in model.rules]


class Model(BaseModel):
    """Docstrings of models and of their fields become the text of `kubectl explain`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        use_attribute_docstrings=True,
        json_schema_extra=_publish_rules,
        defer_build=True,
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    @classmethod
    def parse(cls, obj: Obj) -> Self:
        try:
            return cls.model_validate(obj, by_name=False)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise Invalid(field_path(first["loc"]) or cls.__name__, cause) from None

    def dump(self) -> Obj:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Checked(Model):
    """A model with `rules`."""

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if broken := [rule.message for rule in self.rules if not rule.holds(self)]:
            raise ValueError("; ".join(broken))
        return self


def field_path(steps: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")


def _is_quantity(value: object) -> object:
    try:
        parse_quantity(value)
    except Invalid as error:
        raise ValueError(error.cause) from None
    return value


_QUANTITY_SCHEMA = {
    "x-kubernetes-int-or-string": True,
    "anyOf": [{"type": "integer"}, {"type": "string"}],
    "pattern": r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$",
}
Quantity = Annotated[Any, AfterValidator(_is_quantity), WithJsonSchema(_QUANTITY_SCHEMA)]
Time = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
Name = Annotated[str, Field(max_length=253)]
"""Bounded, since the API server refuses a CEL rule whose cost it cannot bound."""


class Metadata(Model):
    """The fields of `metadata` that are read here. The others are kept as they are."""

    model_config = ConfigDict(extra="allow")

    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    owner_references: list[Obj] = []


class Root(Model):
    """A whole API object."""

    api_version: str
    """The versioned schema of this object."""
    kind: str
    """The kind of this object."""
    metadata: Annotated[Metadata, WithJsonSchema({"type": "object"})]

    @property
    def name(self) -> str:
        return self.metadata.name


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """The cause, as one CamelCase word."""
    message: str
    """The cause, for a person."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: int | None = None
    """The generation that the condition describes."""


def find_condition(conditions: list[Condition], name: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == name), None)


def set_condition(
    conditions: list[Condition],
    name: str,
    holds: bool,
    reason: str,
    message: str,
    now: float,
    generation: int | None = None,
) -> None:
    status: Literal["True", "False"] = "True" if holds else "False"
    old = find_condition(conditions, name)
    if old and (old.status, old.reason, old.message, old.observed_generation) == (status, reason, message, generation):
        return
    since = old.last_transition_time if old and old.status == status else timestamp(now)
    new = Condition(
        type=name,
        status=status,
        reason=reason,
        message=message,
        last_transition_time=since,
        observed_generation=generation,
    )
    if old:
        conditions[conditions.index(old)] = new
    else:
        conditions.append(new)
