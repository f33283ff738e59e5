"""Label selectors, taints and tolerations, with Kubernetes' meaning."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import Field

from federation.api.model import Checked, Model, Name, Rule, Time


def satisfies(labels: Mapping[str, str], key: str, operator: str, values: Sequence[str]) -> bool:
    """Whether labels meet one requirement of a label selector or of a node selector."""
    value = labels.get(key)
    match operator:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    try:
        difference = int(value or "") - int(values[0])
    except (ValueError, IndexError):
        return False
    return (operator == "Gt" and difference > 0) or (operator == "Lt" and difference < 0)


class Requirement(Checked):
    key: Name
    """The label to test."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How to test it."""
    values: list[str] = []
    """What In and NotIn compare with."""

    rules = (
        Rule(
            "In and NotIn need values, and Exists and DoesNotExist take none",
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            lambda self: (self.operator in ("In", "NotIn")) == bool(self.values),
        ),
    )


class LabelSelector(Model):
    match_labels: dict[str, str] = {}
    """Labels that must all be present with these values."""
    match_expressions: Annotated[list[Requirement], Field(max_length=32)] = []
    """Requirements that must all hold."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            satisfies(labels, need.key, need.operator, need.values) for need in self.match_expressions
        )


class Taint(Model):
    key: str
    """The taint's name."""
    value: str = ""
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """NoSchedule keeps new workloads away; NoExecute also moves the ones that are there."""
    time_added: Time | None = None
    """When the taint was added. A toleration's seconds count from here."""


class Toleration(Model):
    key: str = ""
    """The taint to tolerate. Empty, with Exists, tolerates every taint."""
    operator: Literal["Equal", "Exists", ""] = "Equal"
    """Equal compares the value; Exists accepts any."""
    value: str = ""
    """The value that Equal compares with."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] = ""
    """The effect to tolerate. Empty tolerates all."""
    toleration_seconds: int | None = None
    """How long to stay under a NoExecute taint. Unset means for ever."""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )
