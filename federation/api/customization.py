"""ResourceInterpreterCustomization: Lua scripts that say what a kind means."""

from typing import Annotated

from pydantic import Field

from federation.api.model import Model, Root
from federation.api.objects import Kind


class Script(Model):
    lua_script: str
    """Lua 5.1 source that defines the operation's function."""


class Scripts(Model):
    retention: Script | None = None
    """Retain(desiredObj, observedObj) returns desiredObj with the fields that the member owns."""
    replica_resource: Script | None = None
    """GetReplicas(obj) returns the number of replicas, and what one of them requires."""
    component_resource: Script | None = None
    """GetComponents(obj) returns a list of components, each with name, replicas and replicaRequirements."""
    replica_revision: Script | None = None
    """ReviseReplica(obj, replicas) returns obj with that many replicas."""
    status_reflection: Script | None = None
    """ReflectStatus(observedObj) returns the part of a copy's status that the hub stores."""
    status_aggregation: Script | None = None
    """AggregateStatus(obj, statusItems) returns obj with the status of all its copies."""
    health_interpretation: Script | None = None
    """InterpretHealth(observedObj) returns whether a copy is healthy."""
    dependency_interpretation: Script | None = None
    """GetDependencies(obj) returns a list of the objects that obj needs beside it."""


class CustomizationTarget(Model):
    api_version: Annotated[str, Field(min_length=1)]
    """The API version of the objects that the scripts are written for."""
    kind: Annotated[str, Field(min_length=1)]
    """Their kind."""


class CustomizationSpec(Model):
    target: CustomizationTarget
    """The kind to interpret."""
    customizations: Scripts
    """A script for each operation to take over. The others stay with the kind's plug-in."""


class Customization(Root):
    """Teaches the hub a kind of workload, or changes how it understands one."""

    spec: CustomizationSpec
    """The kind, and its scripts."""

    @property
    def interprets(self) -> Kind:
        return Kind.parse(self.spec.target.api_version, self.spec.target.kind)
