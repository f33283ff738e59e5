"""The base of kinds that are defined by their pod templates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from federation.api.components import Component
from federation.api.model import field_path
from federation.api.objects import Obj, dig
from federation.interpret.interpreter import Dependency, Interpreter

from .pods import dependencies_of, pod_images

POD_SPEC = ("spec", "template", "spec")


@dataclass(frozen=True, slots=True)
class Template:
    """A pod spec in a workload, and the component that is made from it."""

    path: tuple[str | int, ...]
    name: str = ""
    replicas: int = 0
    traits: dict[str, Any] = field(default_factory=dict)

    def spec(self, workload: Obj) -> Obj:
        found: Any = workload
        for step in self.path:
            found = found[step] if isinstance(step, int) else dig(found, step)
        return found or {}

    def component(self, workload: Obj) -> Component:
        return Component.of_pod(self.name, self.replicas, self.spec(workload), field_path(self.path), **self.traits)


class Templated(Interpreter):
    """Derives components, dependencies and images from `templates`."""

    def templates(self, workload: Obj) -> Iterator[Template]:
        """Each pod template. A kind with only one leaves it unnamed."""
        yield Template(POD_SPEC)

    def components(self, workload: Obj) -> list[Component]:
        return [template.component(workload) for template in self.templates(workload) if template.name]

    def dependencies(self, workload: Obj) -> list[Dependency]:
        return dependencies_of((template.spec(workload) for template in self.templates(workload)), workload)

    def images(self, workload: Obj) -> list[str]:
        return [
            pointer
            for template in self.templates(workload)
            for pointer in pod_images(template.spec(workload), "".join(f"/{step}" for step in template.path))
        ]
