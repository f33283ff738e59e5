"""What an interpreter makes of a workload."""

from collections.abc import Sequence
from dataclasses import dataclass

from federation.api import marks
from federation.api.binding import DependencyReference
from federation.api.components import Component
from federation.api.errors import FederationError, Invalid
from federation.api.objects import Obj, annotations_of, digest, encoded, labels_of
from federation.api.selectors import LabelSelector
from federation.interpret.interpreter import Interpreter, Lifecycle
from federation.placement.request import Sharing

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True, slots=True)
class Reading:
    revision: str
    """Changes when the user changes the workload, and not when its status changes."""
    spec_hash: str = ""
    """Changes when an edit makes a new run of a batch workload."""
    components: Sequence[Component] = ()
    """A workload with one pod template has one component, whose name is empty."""
    sharing: Sharing = Sharing.COPIES
    suspended: bool = False
    pods: bytes = b"[]"
    """What the components ask of a member, as JSON to hash."""
    error: str = ""
    """Why the workload cannot run. It then has no components."""

    @property
    def single(self) -> Component | None:
        return self.components[0] if self.components and not self.components[0].name else None


def revision_of(workload: Obj) -> str:
    metadata = workload["metadata"]
    if "generation" in metadata:
        content = metadata["generation"]
    elif "status" in workload:
        content = workload.get("spec")
    else:  # Not a hash of the content, which may be a Secret's.
        content = metadata.get("resourceVersion")
    return digest([metadata.get("uid"), content, labels_of(workload), annotations_of(workload)])


def read(workload: Obj, interpreter: Interpreter) -> Reading:
    revision, spec_hash = revision_of(workload), ""
    if interpreter.lifecycle is Lifecycle.BATCH:
        live = live_fields(interpreter)
        spec = template_of(workload, interpreter).get("spec") or {}
        spec_hash = digest({field: value for field, value in spec.items() if field not in live})
    try:
        components = components_of(workload, interpreter)
        sharing = _sharing(workload, interpreter, components)
    except FederationError as error:
        return Reading(revision, spec_hash, error=str(error))
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # A CRD with no schema admits anything.
        return Reading(revision, spec_hash, error=f"it does not have the form of a {workload['kind']}: {error!r}")
    pods = encoded([(each.record(), str(sorted(each.limits.items()))) for each in components])
    return Reading(revision, spec_hash, components, sharing, interpreter.suspended(workload), pods)


def components_of(workload: Obj, interpreter: Interpreter) -> list[Component]:
    if components := interpreter.components(workload):
        return components
    single = interpreter.replicas(workload)
    return [single] if single else []


def dependencies_of(workload: Obj, interpreter: Interpreter) -> list[DependencyReference]:
    found = {
        (need.ref, digest(need.label_selector)): DependencyReference(
            api_version=need.api_version,
            kind=need.ref.kind.name,
            namespace=need.ref.namespace,
            name=need.ref.name,
            label_selector=None if need.ref.name else LabelSelector.parse(need.label_selector or {}),
        )
        for need in interpreter.dependencies(workload)
    }
    return [found[key] for key in sorted(found)]


def live_fields(interpreter: Interpreter) -> list[str]:
    """The fields under `spec` that follow the hub during a run."""
    return [*interpreter.live_fields, *filter(None, [interpreter.suspend_field])]


def template_of(workload: Obj, interpreter: Interpreter) -> Obj:
    """What every copy starts from: no status, no time-to-live, and no metadata but names, labels and annotations."""
    portable = interpreter.portable(workload)
    metadata = {field: value for field, value in portable["metadata"].items() if field in ("namespace", "name")}
    metadata["labels"] = dict(labels_of(portable))
    metadata["annotations"] = {key: value for key, value in annotations_of(portable).items() if key != _LAST_APPLIED}
    template = {field: value for field, value in portable.items() if field != "status"} | {"metadata": metadata}
    return _without(template, ("spec", *interpreter.ttl_path)) if interpreter.ttl_path else template


def _without(holder: Obj, path: tuple[str, ...]) -> Obj:
    """Parents that are left empty go too, so that adding a time-to-live is no change of spec."""
    step, *rest = path
    kept = {field: value for field, value in holder.items() if field != step}
    if rest and isinstance(holder.get(step), dict) and (inner := _without(holder[step], tuple(rest))):
        kept[step] = inner
    return kept


def _sharing(workload: Obj, interpreter: Interpreter, components: list[Component]) -> Sharing:
    if (split := annotations_of(workload).get(marks.SPLIT)) is not None:
        field = f"metadata.annotations[{marks.SPLIT}]"
        if split != "shards":
            raise Invalid(field, f"{split!r} is not a way to split; write shards, or remove the annotation")
        if interpreter.indivisible(workload) or not any(each.divisible and each.name for each in components):
            raise Invalid(field, f"this {workload['kind']} has no component that can be split; remove the annotation")
        return Sharing.SHARDS
    if interpreter.indivisible(workload) or (components and components[0].name):
        return Sharing.WHOLE
    return Sharing.REPLICAS if components else Sharing.COPIES
