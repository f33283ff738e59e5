"""The settings of the operators that the hub manages."""

from typing import Annotated, Literal

from pydantic import Field

from federation.api.model import Model
from federation.api.objects import Obj


class OperatorPods(Model):
    """How the operator runs in the members where the hub manages it. The fields are those of a Deployment."""

    image: Annotated[str, Field(min_length=1)]
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[Obj] = []
    replicas: Annotated[int, Field(ge=1)] = 1
    resources: Obj = {"requests": {"cpu": "100m", "memory": "192Mi"}}
    node_selector: dict[str, str] = {}
    tolerations: list[Obj] = []
    priority_class_name: str = ""
    extra_args: list[str] = []
