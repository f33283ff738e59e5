"""The scripts of one kind, called as Karmada calls them, with their results checked and in Karmada's shapes."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import Any, TypeVar

from federation.api.customization import Customization
from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.quantity import format_amounts, parse_amounts
from federation.api.selectors import LabelSelector
from federation.interpret.lua.runner import Runner, Script

T = TypeVar("T")


class Operation(Enum):
    """Each has Karmada's name for it, its field in a customization, and the function that its script defines."""

    RETAIN = "retain", "retention", "Retain"
    REPLICAS = "interpretReplica", "replicaResource", "GetReplicas"
    COMPONENTS = "interpretComponent", "componentResource", "GetComponents"
    REVISE = "reviseReplica", "replicaRevision", "ReviseReplica"
    STATUS = "interpretStatus", "statusReflection", "ReflectStatus"
    AGGREGATE = "aggregateStatus", "statusAggregation", "AggregateStatus"
    HEALTH = "interpretHealth", "healthInterpretation", "InterpretHealth"
    DEPENDENCIES = "interpretDependency", "dependencyInterpretation", "GetDependencies"

    def __init__(self, title: str, field: str, function: str) -> None:
        self.title, self.field, self.function = title, field, function


def scripts_of(customization: Customization) -> Iterator[tuple[Operation, Script]]:
    written = customization.spec.customizations.dump()
    for operation in Operation:
        if source := written.get(operation.field, {}).get("luaScript"):
            label = f"{customization.kind} {customization.name}, {operation.field}"
            yield operation, Script(label, source, operation.function)


class Scripts:
    """A script serves only the API version that it targets. Of several for one operation, the customization whose
    name sorts first wins, except that all dependency scripts count."""

    def __init__(self, runner: Runner, customizations: Iterable[Customization]) -> None:
        self._runner = runner
        self._scripts: dict[tuple[str, Operation], list[Script]] = {}
        for customization in sorted(customizations, key=lambda each: each.name):
            for operation, script in scripts_of(customization):
                self._scripts.setdefault((customization.spec.target.api_version, operation), []).append(script)

    def __bool__(self) -> bool:
        return bool(self._scripts)

    def define(self, operation: Operation, obj: Obj) -> bool:
        return (obj["apiVersion"], operation) in self._scripts

    def components(self, obj: Obj) -> list[Obj]:
        return self._call(Operation.COMPONENTS, _components, obj)

    def replicas(self, obj: Obj) -> tuple[int, Obj | None]:
        return self._call(Operation.REPLICAS, _replicas, obj)

    def revise(self, obj: Obj, replicas: int) -> Obj:
        return self._call(Operation.REVISE, lambda result, _: _same_object(result, obj), obj, replicas, references=1)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        return self._call(
            Operation.RETAIN, lambda result, _: _same_object(result, desired), desired, observed, references=2
        )

    def status(self, obj: Obj) -> Obj:
        return self._call(Operation.STATUS, lambda result, _: _typed(result, dict, "the result"), obj)

    def aggregate(self, obj: Obj, items: list[Obj] | None) -> Obj:
        return self._call(Operation.AGGREGATE, _with_status, obj, items)

    def healthy(self, obj: Obj) -> bool:
        return self._call(Operation.HEALTH, lambda result, _: _typed(result, bool, "the result"), obj)

    def dependencies(self, obj: Obj) -> list[Obj]:
        scripts = self._scripts[obj["apiVersion"], Operation.DEPENDENCIES]
        found = [each for script in scripts for each in self._checked(script, _dependencies, [obj], 0)]
        keys = ("apiVersion", "kind", "namespace", "name", "labelSelector")
        distinct = {tuple(str(each.get(key, "")) for key in keys): each for each in found}
        return [distinct[key] for key in sorted(distinct)]

    def _call(self, operation: Operation, check: Callable[[Any, Any], T], *arguments: Any, references: int = 0) -> T:
        return self._checked(self._scripts[arguments[0]["apiVersion"], operation][0], check, [*arguments], references)

    def _checked(self, script: Script, check: Callable[[Any, Any], T], arguments: list[Any], references: int) -> T:
        try:
            return check(*self._runner.call(script, arguments, references))
        except Invalid as error:
            raise script.error(f"{script.function} returned something wrong: {error}") from None


_TYPE_NAMES = {dict: "a table of fields", list: "a list", str: "a string", bool: "a boolean", type(None): "nil"}


def _typed(value: Any, expected: type[T], field: str) -> T:
    if expected is list and value == {}:
        value = []
    if not isinstance(value, expected):
        raise Invalid(field, f"expected {_TYPE_NAMES[expected]}, got {_TYPE_NAMES.get(type(value), 'a number')}")
    return value


def _fields(value: Any, field: str, **types: type) -> Obj:
    """The named fields of a table, where set. Karmada ignores any others, and its scripts rely on that."""
    table = _typed(value, dict, field)
    return {key: _typed(table[key], kind, f"{field}.{key}") for key, kind in types.items() if table.get(key, "") != ""}


def _count(value: Any, field: str) -> int:
    if type(value) not in (int, float) or not 0 <= value < 2**31:
        raise Invalid(field, f"expected a number from 0 up, got {'nil' if value is None else repr(value)[:40]}")
    return int(value)


def _requirements(value: Any, field: str) -> Obj:
    found = _fields(value, field, nodeClaim=dict, resourceRequest=dict, namespace=str, priorityClassName=str)
    if "resourceRequest" in found:
        amounts = parse_amounts(found["resourceRequest"], f"{field}.resourceRequest")
        if negative := [name for name, amount in amounts.items() if amount < 0]:
            raise Invalid(f"{field}.resourceRequest.{negative[0]}", "a request cannot be negative")
        written = {name: text for name, text in found["resourceRequest"].items() if isinstance(text, str)}
        found["resourceRequest"] = format_amounts(amounts) | written
    if "nodeClaim" in found:
        field = f"{field}.nodeClaim"
        found["nodeClaim"] = claim = _fields(
            found["nodeClaim"], field, hardNodeAffinity=dict, nodeSelector=dict, tolerations=list
        )
        for label, text in claim.get("nodeSelector", {}).items():
            _typed(text, str, f"{field}.nodeSelector.{label}")
        terms = _typed(
            claim.get("hardNodeAffinity", {}).get("nodeSelectorTerms", []), list, f"{field}.hardNodeAffinity"
        )
        for entry in (*terms, *claim.get("tolerations", ())):
            _typed(entry, dict, f"{field}'s terms and tolerations")
    return found


def _replicas(count: Any, requires: Any) -> tuple[int, Obj | None]:
    return _count(count, "replica"), None if requires is None else _requirements(requires, "requires")


def _components(result: Any, _: Any) -> list[Obj]:
    components: dict[str, Obj] = {}
    for index, entry in enumerate([] if result is None else _typed(result, list, "the result"), 1):
        field = f"components[{index}]"
        component = _fields(entry, field, name=str, replicaRequirements=dict)
        if component.setdefault("name", "") in components or not component["name"]:
            raise Invalid(f"{field}.name", "each component needs a name of its own")
        component["replicas"] = _count(entry.get("replicas", 0), f"{field}.replicas")
        if "replicaRequirements" in component:
            needs = _requirements(component.pop("replicaRequirements"), f"{field}.replicaRequirements")
            component["replicaRequirements"] = {key: value for key, value in needs.items() if key != "namespace"}
        components[component["name"]] = component
    return list(components.values())


def _dependencies(result: Any, _: Any) -> list[Obj]:
    found = []
    for index, entry in enumerate(_typed(result, list, "the result"), 1):
        field = f"dependencies[{index}]"
        each = _fields(entry, field, apiVersion=str, kind=str, namespace=str, name=str, labelSelector=dict)
        if not ({"apiVersion", "kind"} <= each.keys() and {"name", "labelSelector"} & each.keys()):
            raise Invalid(field, "it needs apiVersion, kind, and a name or a labelSelector")
        if "labelSelector" in each:
            LabelSelector.parse(each["labelSelector"])
        found.append(each)
    return found


def _same_object(result: Any, original: Obj) -> Obj:
    """A script's result is written to members with the hub's rights, so it must not name another object."""
    obj: Obj = _typed(result, dict, "the result")
    for path in (("apiVersion",), ("kind",), ("metadata", "namespace"), ("metadata", "name")):
        if dig(obj, *path) != dig(original, *path):
            raise Invalid(".".join(path), "a script cannot change it")
    for key in ("labels", "annotations"):
        for name, text in _typed(dig(obj, "metadata", key, default={}), dict, f"metadata.{key}").items():
            _typed(text, str, f"metadata.{key}.{name}")
    return obj


def _with_status(result: Any, _: Any) -> Obj:
    obj: Obj = _typed(result, dict, "the result")
    _typed(obj.get("status", {}), dict, "status")
    return obj
