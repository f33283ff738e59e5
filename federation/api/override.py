"""OverridePolicy and ClusterOverridePolicy."""

from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.json_schema import WithJsonSchema

from federation.api.model import Checked, Model, Name, Root, Rule
from federation.api.placement import ClusterAffinity
from federation.api.policy import ResourceSelector

Operator = Literal["add", "remove", "replace"]
Json = Annotated[Any, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]
Pointer = Annotated[str, Field(pattern="^(/([^~]|~[01])*)?$")]
"""A JSON pointer (RFC 6901)."""

_BOUNDED = Field(max_length=256)


class Plaintext(Model):
    path: Pointer
    """The field, as a JSON pointer such as /spec/replicas. Write / in a key as ~1."""
    operator: Operator
    """What to do there, as in a JSON patch."""
    value: Json = None
    """What to add, or to replace the field with."""


class ImagePredicate(Model):
    path: Pointer
    """The field that holds the image, as a JSON pointer."""


class ImageOverrider(Checked):
    predicate: ImagePredicate | None = None
    """The one image to change. Unset means the image of every container, but not of init containers."""
    component: Literal["Registry", "Repository", "Tag"]
    """The part of [registry/]repository[:tag] to change. Tag stands for a digest too."""
    operator: Operator
    """add appends to that part."""
    value: Annotated[str, Field(max_length=512)] = ""
    """What to append, or to replace the part with."""

    rules = (
        Rule(
            "add and replace need a value",
            "self.operator == 'remove' || (has(self.value) && self.value != '')",
            lambda self: self.operator == "remove" or self.value,
        ),
    )


class WordsOverrider(Model):
    container_name: Name
    """The container to change."""
    operator: Literal["add", "remove"]
    """add appends the words; remove deletes every occurrence of each."""
    value: list[str] = []
    """The words."""


class MapOverrider(Model):
    operator: Operator
    """add sets every key; replace and remove act only on keys that are there."""
    value: dict[str, str]
    """The keys and their values."""


class SubPatch(Model):
    sub_path: Pointer
    """The field inside the document, as a JSON pointer."""
    operator: Operator
    """What to do there, as in a JSON patch."""
    value: Json = None
    """What to add, or to replace the field with."""


class FieldOverrider(Checked):
    field_path: Pointer
    """A string field that holds a document, such as /data/config.yaml."""
    json_: list[SubPatch] = Field([], alias="json")
    """Changes to make, if the document is JSON."""
    yaml: list[SubPatch] = []
    """Changes to make, if the document is YAML."""

    rules = (
        Rule(
            "a field overrider needs either json or yaml, and not both",
            "(has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) > 0)",
            lambda self: bool(self.json_) != bool(self.yaml),
        ),
    )


class Overriders(Model):
    """Applied in this order: images, command, args, labels, annotations, fields, plaintext."""

    image_overrider: Annotated[list[ImageOverrider], _BOUNDED] = []
    """Changes to container images."""
    command_overrider: list[WordsOverrider] = []
    """Changes to a container's command."""
    args_overrider: list[WordsOverrider] = []
    """Changes to a container's arguments."""
    labels_overrider: list[MapOverrider] = []
    """Changes to the object's own labels."""
    annotations_overrider: list[MapOverrider] = []
    """Changes to the object's own annotations."""
    field_overrider: Annotated[list[FieldOverrider], _BOUNDED] = []
    """Changes inside a JSON or YAML document that a string field holds."""
    plaintext: list[Plaintext] = []
    """Changes to any field."""


class OverrideRule(Model):
    target_cluster: ClusterAffinity | None = None
    """The members whose copies to change. Unset means all."""
    overriders: Overriders
    """The changes."""


_NO_OVERRIDERS = " && ".join(
    f"(!has(self.overriders.{field.alias}) || size(self.overriders.{field.alias}) == 0)"
    for field in Overriders.model_fields.values()
)


class OverrideSpec(Checked):
    resource_selectors: Annotated[list[ResourceSelector], Field(max_length=1024)] = []
    """The resources to change: those that any selector matches. Unset means all."""
    override_rules: Annotated[list[OverrideRule], _BOUNDED] = []
    """The changes for each group of members, applied in order."""
    target_cluster: ClusterAffinity | None = None
    """The older spelling of a single rule's targetCluster."""
    overriders: Overriders | None = None
    """The older spelling of a single rule's overriders."""

    rules = (
        Rule(
            "overrideRules cannot be set together with targetCluster or overriders; move those into a rule",
            "!has(self.overrideRules) || size(self.overrideRules) == 0"
            f" || (!has(self.targetCluster) && (!has(self.overriders) || ({_NO_OVERRIDERS})))",
            lambda self: (
                not self.override_rules or not (self.target_cluster or (self.overriders and self.overriders.dump()))
            ),
        ),
    )


class Override(Root):
    """Changes the copies of resources, member by member."""

    spec: OverrideSpec
    """What to change, and where."""

    def __str__(self) -> str:
        namespace = self.metadata.namespace
        return f"{self.kind} {namespace}/{self.name}" if namespace else f"{self.kind} {self.name}"
