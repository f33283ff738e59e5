"""The objects that an author is about to apply, each checked by itself."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

from federation.api import resources
from federation.api.admission import FOREIGN_SELECTOR
from federation.api.crds import DEFINITIONS
from federation.api.errors import Invalid
from federation.api.manifests import FileError, Manifest, find_files, objects_in, read_file, read_text
from federation.api.objects import Kind, Obj, Ref, dig, labels_of
from federation.api.resources import Resource
from federation.authoring.fields import MAX_ERRORS, model_faults, schema_faults
from federation.authoring.findings import Finding, Severity, hint, nearest
from federation.spark.crds import spark_crds

MODELS = {each.resource.kind: each.model for each in DEFINITIONS}
KNOWN = {each.kind: each for each in vars(resources).values() if isinstance(each, Resource)}
_CLUSTER_WIDE = {
    *("PersistentVolume", "StorageClass", "IngressClass", "RuntimeClass", "CSIDriver", "APIService"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
    *(each.kind_name for each in KNOWN.values() if not each.namespaced),
}
_SPARK = {
    (f"{crd['spec']['group']}/{version['name']}", crd["spec"]["names"]["kind"]): version["schema"]["openAPIV3Schema"]
    for crd in spark_crds()
    for version in crd["spec"]["versions"]
}
_VERSIONS = [*((each.resource.api_version, each.resource.kind_name) for each in DEFINITIONS), *_SPARK]
_METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "uid"),
    *("resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    *("managedFields", "selfLink"),
)
_DNS_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_UNCONNECTED = {"apiEndpoint": "https://unknown.invalid", "secretRef": {"namespace": "", "name": ""}}


class Entry(NamedTuple):
    manifest: Manifest
    obj: Obj
    """As the API server would take it: with a namespace if its kind has one, and without nulls."""

    def finding(self, field: str, message: str, severity: Severity = "error") -> Finding:
        return Finding.at(self.manifest, field, message, severity)


class Draft:
    """`served` is what a hub says of its kinds. With `sketches`, a Cluster need not say how it is reached."""

    def __init__(self, namespace: str, served: Mapping[Kind, Resource] | None = None, sketches: bool = False) -> None:
        self.entries: dict[Ref, Entry] = {}
        """The objects that have no fault of their own, in order."""
        self.rejected: list[tuple[Entry, list[str]]] = []
        """The Spark applications that do not match their schema, each with its faulty fields."""
        self.findings: list[Finding] = []
        self._namespace, self._served, self._sketches = namespace, served or {}, sketches
        self._allowance = MAX_ERRORS

    @property
    def faulty(self) -> bool:
        return any(each.severity == "error" for each in self.findings)

    def read(self, sources: Iterable[str], recursive: bool = False) -> "Draft":
        for source in sources:
            with self._collecting():
                for file in find_files([source], recursive):
                    with self._collecting():
                        self._take(read_file(file))
        return self

    def paste(self, text: str) -> None:
        with self._collecting():
            self._take(read_text(text, "input"))

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self.findings.append(Finding.of(error))

    def _take(self, documents: Iterable[Manifest]) -> None:
        self._allowance = MAX_ERRORS
        for document in documents:
            for manifest in objects_in(document, lambda error: self._note(Finding.of(error))):
                self._add(manifest)

    def _note(self, finding: Finding) -> None:
        self.findings.append(finding)
        self._allowance -= 1
        if not self._allowance:
            raise FileError(finding.file, None, f"the rest was not checked, after {MAX_ERRORS} faults")

    def _add(self, manifest: Manifest) -> None:
        obj = self._admitted(manifest.obj)
        if faults := list(islice(chain(_metadata_faults(obj), _faults(obj)), MAX_ERRORS)):
            for fault in faults:
                self._note(Finding.at(manifest, fault.field, fault.cause))
            if (obj["apiVersion"], obj["kind"]) in _SPARK and all(each.field.startswith("spec.") for each in faults):
                self.rejected.append((Entry(manifest, obj), [each.field for each in faults]))
            return
        entry, ref = Entry(manifest, obj), Ref.of(obj)
        if earlier := self.entries.get(ref):
            where = f"{earlier.manifest.file}:{earlier.manifest.line()}"
            self._note(entry.finding("metadata.name", f"it replaces the one at {where}", "warning"))
        self.entries[ref] = entry

    def _admitted(self, written: Obj) -> Obj:
        obj: Obj = {"metadata": {}} | _without_nulls(written)
        kind, metadata = Kind.of(obj), obj["metadata"]
        if self._served[kind].namespaced if kind in self._served else kind.name not in _CLUSTER_WIDE:
            metadata["namespace"] = metadata.get("namespace") or self._namespace
        else:
            metadata.pop("namespace", None)
        if "name" not in metadata and "generateName" in metadata:
            metadata["name"] = f"{metadata['generateName']}{len(self.entries):05}"
        if self._sketches and kind == resources.CLUSTER.kind and isinstance(spec := obj.get("spec", {}), dict):
            obj["spec"] = _UNCONNECTED | spec
        return obj


def _without_nulls(value: Any) -> Any:
    """An overrider's `value` is free-form, and keeps its nulls."""
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if item is not None)
        return {key: item if key == "value" else _without_nulls(item) for key, item in kept}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _metadata_faults(obj: Obj) -> Iterator[Invalid]:
    metadata = obj["metadata"]
    for key in metadata:
        if key not in _METADATA:
            misplaced = "; it belongs at the top level" if key == "spec" else ""
            yield Invalid(f"metadata.{key}", "unknown field" + (misplaced or hint(key, _METADATA)))
    for key in ("name", "namespace"):
        lenient = key == "name" and Kind.of(obj).group == resources.ROLE.kind.group
        if metadata.get(key) and not lenient and not _DNS_NAME.fullmatch(metadata[key]):
            cause = "use up to 253 lower-case letters, digits, - and ., with a letter or digit at each end"
            yield Invalid(f"metadata.{key}", cause)
    if not metadata.get("name"):
        yield Invalid("metadata.name", "it is required")
    for key, value in labels_of(obj).items():
        if not _LABEL_VALUE.fullmatch(value):
            cause = "use up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
            yield Invalid(f"metadata.labels.{key}", cause)


def _faults(obj: Obj) -> Iterator[Invalid]:
    written = api_version, name = obj["apiVersion"], obj["kind"]
    kind = Kind.of(obj)
    if written in _SPARK:
        schema = _SPARK[written]
        for key in obj.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
            yield Invalid(key, "unknown field" + hint(key, ["spec"]))
        yield from schema_faults(obj.get("spec", {}), schema["properties"]["spec"], "spec")
    elif written in _VERSIONS:
        yield from model_faults(MODELS[kind], obj)
        selectors, own = dig(obj, "spec", "resourceSelectors"), obj["metadata"].get("namespace")
        for index, selector in enumerate(selectors if own and isinstance(selectors, list) else ()):
            if dig(selector, "namespace") not in (None, "", own):
                yield Invalid(f"spec.resourceSelectors[{index}].namespace", FOREIGN_SELECTOR.partition(": ")[2])
    elif version := nearest(api_version, (version for version, of in _VERSIONS if of == name), 0.6):
        yield Invalid("apiVersion", f"there is no {name} in {api_version}; did you mean {version}?")
    elif kind.group.endswith("karmada.io") or api_version in dict(_SPARK.keys()):
        meant = hint(name, (of for _, of in _VERSIONS))
        if meant or kind.group.endswith("karmada.io"):
            yield Invalid("kind", f"the hub has no {name} in {api_version}{meant}")
