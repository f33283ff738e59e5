"""The object that a member gets, and how it is reconciled with the one that is there."""

from typing import Any

import orjson

from federation.api import marks
from federation.api.binding import Target
from federation.api.cluster import Cluster
from federation.api.components import Part
from federation.api.objects import Obj, annotations_of, digest, labels_of
from federation.hub.steps.reading import live_fields, template_of
from federation.hub.steps.subject import Subject
from federation.placement.request import Sharing
from federation.policy.override import apply_overrides

_POLICY_LABELS = (marks.POLICY_ID, marks.CLUSTER_POLICY_ID)
_POLICY_ANNOTATIONS = (marks.POLICY_NAMESPACE, marks.POLICY_NAME, marks.CLUSTER_POLICY_NAME)
_OWNERSHIP = (marks.HUB, marks.MANAGED, marks.TEMPLATE_UID, marks.RUN, marks.LAYOUT, marks.CONTENT)


def shaped(subject: Subject, target: Target) -> Obj:
    """The workload cut to a member's share."""
    interpreter, spec = subject.interpreter, subject.binding.spec
    template = template_of(subject.workload, interpreter)
    if not spec.placement.divided or target not in spec.clusters:
        return template
    parts = sorted(spec.clusters, key=lambda each: each.part)
    layout = tuple({c.name: c.replicas for c in each.components} or {"": each.replicas or 0} for each in parts)
    part = Part(parts.index(target), layout)
    if subject.reading.sharing is Sharing.SHARDS:
        return interpreter.split(template, part)
    # A batch workload in one member keeps its own count, which can then follow edits during the run.
    if subject.reading.sharing is Sharing.REPLICAS and not (subject.batch and len(parts) == 1):
        return interpreter.revise(template, target.replicas or 0, part if subject.batch else None)
    return template


def render(subject: Subject, target: Target, cluster: Cluster, hub: str) -> Obj:
    """A member's copy: its share, after overrides, with the hub's marks."""
    overridden = apply_overrides(shaped(subject, target), subject.overrides, cluster, subject.interpreter)
    copy, binding = overridden.workload, subject.binding
    labels = labels_of(copy) | binding.status.inherited_labels.get(target.name, {})
    labels |= _picked(binding.metadata.labels, _POLICY_LABELS) | {marks.HUB: hub, marks.MANAGED: "true"}
    annotations = annotations_of(copy) | overridden.annotations()
    annotations |= _picked(binding.metadata.annotations, _POLICY_ANNOTATIONS) | {marks.TEMPLATE_UID: subject.uid}
    prefix = f"{binding.kind.lower()}.karmada.io"
    labels[f"{prefix}/permanent-id"] = subject.uid
    annotations[f"{prefix}/name"] = binding.name
    if subject.ref.namespace:
        annotations[f"{prefix}/namespace"] = subject.ref.namespace
    if generation := subject.workload["metadata"].get("generation"):
        annotations[marks.TEMPLATE_GENERATION] = str(generation)
    if target in binding.spec.clusters:
        # Enough to rebuild the binding from any copy of a run, or from all the copies of anything else.
        layout = binding.spec.clusters if subject.batch else [target]
        annotations[marks.LAYOUT] = orjson.dumps([each.dump() for each in layout]).decode()
    metadata = copy["metadata"] | {"labels": labels, "annotations": annotations}
    if run := binding.status.run:
        annotations[marks.RUN] = run.id
        metadata["finalizers"] = [marks.OUTCOME_FINALIZER]
    annotations[marks.CONTENT] = fingerprint(copy)
    annotations[marks.MANAGED_LABELS] = ",".join(sorted(labels))
    annotations[marks.MANAGED_ANNOTATIONS] = ",".join(sorted(annotations))
    return copy | {"metadata": metadata}


def layout_of(copy: Obj) -> list[Target]:
    return [Target.parse(each) for each in orjson.loads(annotations_of(copy).get(marks.LAYOUT, "[]"))]


def updated(subject: Subject, desired: Obj, observed: Obj) -> Obj:
    """What replaces a copy: the hub's content, with what the member owns kept."""
    retained = subject.interpreter.retain(desired, observed)
    status = {"status": observed["status"]} if "status" in observed else {}
    return retained | status | {"metadata": _merged_metadata(retained, observed)}


def updated_in_run(subject: Subject, desired: Obj, observed: Obj) -> Obj:
    """What replaces a batch copy that has started. Any other change to its spec would restart it."""
    wanted = subject.interpreter.retain(desired, observed).get("spec") or {}
    spec = dict(observed.get("spec") or {})
    for field in live_fields(subject.interpreter):
        if field in wanted:
            spec[field] = wanted[field]
        elif spec.get(field):  # A false or zero that is not the hub's is the member's default.
            del spec[field]
    return observed | {"spec": spec, "metadata": _merged_metadata(desired, observed)}


def released(copy: Obj) -> Obj:
    """The copy without the hub's finalizer."""
    finalizers = [each for each in copy["metadata"].get("finalizers", ()) if each != marks.OUTCOME_FINALIZER]
    return copy | {"metadata": copy["metadata"] | {"finalizers": finalizers}}


def disowned(copy: Obj) -> Obj:
    """The copy as the member's own object."""
    metadata = released(copy)["metadata"]
    for field in ("labels", "annotations"):
        metadata[field] = {key: value for key, value in metadata.get(field, {}).items() if key not in _OWNERSHIP}
    return copy | {"metadata": metadata}


def is_held(copy: Obj) -> bool:
    return marks.OUTCOME_FINALIZER in copy["metadata"].get("finalizers", ())


def fingerprint(obj: Obj) -> str:
    return digest(content_of(obj))


def content_of(obj: Obj) -> Obj:
    return {field: value for field, value in obj.items() if field not in ("metadata", "status")}


def covers(observed: Any, wanted: Any) -> bool:
    """Whether `observed` holds all of `wanted`. It may hold more, as an API server's defaults are."""
    if isinstance(wanted, dict) and isinstance(observed, dict):
        return all(covers(observed.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(observed, list):
        return len(wanted) == len(observed) and all(map(covers, observed, wanted))
    return bool(observed == wanted) or (observed is None and not wanted)


def _merged_metadata(desired: Obj, observed: Obj) -> Obj:
    metadata = dict(observed["metadata"])
    for field, record in (("labels", marks.MANAGED_LABELS), ("annotations", marks.MANAGED_ANNOTATIONS)):
        ours = annotations_of(observed).get(record, "").split(",")
        theirs = {key: value for key, value in metadata.get(field, {}).items() if key not in ours}
        metadata[field] = theirs | desired["metadata"][field]
    if is_held(desired) and not is_held(observed):
        metadata["finalizers"] = [*metadata.get("finalizers", ()), marks.OUTCOME_FINALIZER]
    return metadata


def _picked(source: dict[str, str], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: source[key] for key in keys if key in source}
