"""Karmada's eight interpreter operations, with the inputs and result names that `karmadactl interpret` has."""

from dataclasses import dataclass

from federation.api.objects import Kind, Obj
from federation.interpret.interpreter import Interpreter, Report
from federation.interpret.lua.scripts import Operation, Scripts
from federation.interpret.registry import Interpreters


@dataclass(frozen=True, slots=True)
class Inputs:
    obj: Obj
    """The desired object, or the only one."""
    observed: Obj
    replicas: int = 0
    items: list[Obj] | None = None
    """Entries of a binding's `aggregatedStatus`."""


def perform(operation: Operation, inputs: Inputs, interpreters: Interpreters) -> Obj:
    kind = Kind.of(inputs.obj)
    scripts = interpreters.scripts(kind)
    if scripts.define(operation, inputs.obj):
        return _by_script(operation, inputs, scripts)
    return _by_plugin(operation, inputs, interpreters[kind])


def _by_script(operation: Operation, inputs: Inputs, scripts: Scripts) -> Obj:
    """What the script returned, with none of the hub's allowances, since its author is the reader."""
    obj = inputs.obj
    match operation:
        case Operation.COMPONENTS:
            return {"components": scripts.components(obj)}
        case Operation.REPLICAS:
            return dict(zip(("replica", "requires"), scripts.replicas(obj), strict=True))
        case Operation.REVISE:
            return {"revised": scripts.revise(obj, inputs.replicas)}
        case Operation.RETAIN:
            return {"retained": scripts.retain(obj, inputs.observed)}
        case Operation.STATUS:
            return {"status": scripts.status(obj)}
        case Operation.AGGREGATE:
            return {"aggregatedStatus": scripts.aggregate(obj, inputs.items)}
        case Operation.HEALTH:
            return {"healthy": scripts.healthy(obj)}
        case Operation.DEPENDENCIES:
            return {"dependencies": scripts.dependencies(obj)}


def _by_plugin(operation: Operation, inputs: Inputs, interpreter: Interpreter) -> Obj:
    obj = inputs.obj
    match operation:
        case Operation.COMPONENTS:
            return {"components": [component.record() for component in interpreter.components(obj)]}
        case Operation.REPLICAS:
            pods = interpreter.replicas(obj)
            return {"replica": pods.replicas if pods else 0, "requires": (pods and pods.requirements()) or None}
        case Operation.REVISE:
            return {"revised": interpreter.revise(obj, inputs.replicas)}
        case Operation.RETAIN:
            return {"retained": interpreter.retain(obj, inputs.observed)}
        case Operation.STATUS:
            return {"status": interpreter.status(obj)}
        case Operation.AGGREGATE:
            status = interpreter.aggregate(obj, [_report(item) for item in inputs.items or ()])
            return {"aggregatedStatus": obj if status is None else obj | {"status": status}}
        case Operation.HEALTH:
            return {"healthy": interpreter.health(obj) == "Healthy"}
        case Operation.DEPENDENCIES:
            return {"dependencies": [dependency.record() for dependency in interpreter.dependencies(obj)]}


def _report(item: Obj) -> Report:
    return Report(
        item.get("clusterName", ""),
        item.get("status"),
        item.get("health", "Unknown"),
        item.get("applied", "status" in item),
        item.get("appliedMessage", ""),
        current="lastSeen" not in item,
        lost=item.get("phase") == "Lost",
    )
