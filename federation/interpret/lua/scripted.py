"""An interpreter whose operations come from Lua scripts where there are any, and from the kind's plug-in otherwise."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from federation.api.components import Component, Part
from federation.api.errors import Invalid
from federation.api.guarded import guarded
from federation.api.objects import Kind, Obj, Ref, dig
from federation.interpret.interpreter import Dependency, Health, Interpreter, Report
from federation.interpret.lua.runner import MetNil
from federation.interpret.lua.scripts import Operation, Scripts


def scripted(plugin: type[Interpreter], scripts: Scripts) -> Interpreter:
    """The plug-in, subclassed, so that all that no script can say stays as the plug-in has it."""
    revisable = plugin.revise is not Interpreter.revise
    subclass: type[Interpreter] = type(
        plugin.__name__, (_Scripted, plugin), {"_scripts": scripts, "_revisable": revisable}
    )
    return subclass()


class _Scripted(Interpreter):
    _scripts: Scripts
    _revisable: bool

    def components(self, workload: Obj) -> list[Component]:
        if not self._scripts.define(Operation.COMPONENTS, workload):
            # The hub prefers components, so the plug-in's would silence a script that counts replicas.
            return [] if self._scripts.define(Operation.REPLICAS, workload) else super().components(workload)
        found = {
            each["name"]: Component.of_requirements(each["name"], each["replicas"], each.get("replicaRequirements"))
            for each in self._scripts.components(workload)
        }
        # A script has no way to say that a component divides or scales itself.
        with suppress(Invalid):
            for known in super().components(workload):
                if known.name in found:
                    traits: Obj = {name: getattr(known, name) for name in ("divisible", "elastic", "max_replicas")}
                    found[known.name] = replace(found[known.name], **traits)
        return list(found.values())

    def replicas(self, workload: Obj) -> Component | None:
        if not self._scripts.define(Operation.REPLICAS, workload):
            return super().replicas(workload)
        count, requires = self._scripts.replicas(workload)
        # This is how Karmada's scripts say that an object has no pods of its own, and so goes to every member.
        podless = not (count or requires or self._can_revise(workload))
        return None if podless else Component.of_requirements("", count, requires)

    def indivisible(self, workload: Obj) -> bool:
        if super().indivisible(workload):
            return True
        counted = self._scripts.define(Operation.REPLICAS, workload) and not self.components(workload)
        return counted and not self._can_revise(workload) and self.replicas(workload) is not None

    def _can_revise(self, workload: Obj) -> bool:
        return self._revisable or self._scripts.define(Operation.REVISE, workload)

    def dependencies(self, workload: Obj) -> list[Dependency]:
        if not self._scripts.define(Operation.DEPENDENCIES, workload):
            return super().dependencies(workload)
        return [
            Dependency(
                each["apiVersion"],
                Ref(Kind.parse(each["apiVersion"], each["kind"]), each.get("namespace", ""), each.get("name", "")),
                None if "name" in each else each["labelSelector"],
            )
            for each in self._scripts.dependencies(workload)
        ]

    def revise(self, workload: Obj, replicas: int, part: Part | None = None) -> Obj:
        if not self._scripts.define(Operation.REVISE, workload):
            return super().revise(workload, replicas, part)
        if part and self._revisable:
            # A script is not told of the other parts, so a Job's completions would run in full in each.
            workload = super().revise(workload, replicas, part)
        return self._scripts.revise(workload, replicas)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        if not self._scripts.define(Operation.RETAIN, desired):
            return super().retain(desired, observed)
        retained = self._scripts.retain(desired, observed)
        # Scripts copy whole maps from the member, and the hub's marks in those are out of date.
        metadata = dict(desired["metadata"])
        for key in {"labels", "annotations"} & metadata.keys():
            entries = dig(retained, "metadata", key, default={})
            stale = guarded(entries)
            metadata[key] = {name: text for name, text in entries.items() if name not in stale} | guarded(metadata[key])
        return retained | {"metadata": retained["metadata"] | metadata}

    def status(self, copy: Obj) -> Obj | None:
        if not self._scripts.define(Operation.STATUS, copy):
            return super().status(copy)
        with _too_early(not copy.get("status")):
            return self._scripts.status(copy) or None
        return None

    def health(self, copy: Obj) -> Health:
        if not self._scripts.define(Operation.HEALTH, copy):
            return super().health(copy)
        with _too_early(not copy.get("status")):
            return "Healthy" if self._scripts.healthy(copy) else "Unhealthy"
        return "Unknown"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj | None:
        if not self._scripts.define(Operation.AGGREGATE, workload):
            return super().aggregate(workload, reports)
        items = [report.record() for report in sorted(reports, key=lambda report: report.cluster)]
        with _too_early(not reports or not all(report.status for report in reports)):
            return self._scripts.aggregate(workload, items or None).get("status")
        return None


def _too_early(status_missing: bool) -> AbstractContextManager[None]:
    """Many scripts take a status for granted. Until there is one, that is no fault of the workload's."""
    return suppress(MetNil) if status_missing else nullcontext()
