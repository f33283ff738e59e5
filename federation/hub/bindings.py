"""The hub's bindings, found by the workload that each is for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import orjson

from federation.api.binding import Binding, binding_names, binding_resource, state_of
from federation.api.objects import Kind, Obj, Ref, dig, encoded, key_of
from federation.api.resources import BINDING, CLUSTER_BINDING
from federation.kube.client import Client
from federation.kube.informer import Informer, Key, trimmed


class Stored(NamedTuple):
    """A binding as JSON, which takes a tenth of the memory of its dicts, and the little that sweeps ask of it."""

    ref: Ref
    api_version: str
    members: tuple[str, ...]
    state: str
    finished: bool
    has_dependencies: bool
    json: bytes

    @classmethod
    def of(cls, obj: Obj) -> "Stored":
        spec, resource = obj["spec"], obj["spec"]["resource"]
        # A binding speaks for its own namespace alone, whatever it says.
        ref = Ref(Kind.of(resource), key_of(obj)[0], resource["name"])
        members = {
            target["name"] for holder in (spec, *spec.get("requiredBy", ())) for target in holder.get("clusters", ())
        }
        members |= {task["fromCluster"] for task in spec.get("gracefulEvictionTasks", ())}
        finished = dig(obj, "status", "run", "finishedAt") is not None
        json = encoded(trimmed(obj))
        return cls(ref, resource["apiVersion"], (*members,), state_of(obj), finished, "dependencies" in spec, json)

    def open(self) -> Binding:
        binding = Binding.model_validate_json(self.json, by_name=False)
        binding.spec.resource.namespace = self.ref.namespace
        return binding


class Bindings:
    """`on_change(key, old, new)` hears of every change, and `wake` of those that this hub did not make."""

    def __init__(
        self, hub: Client, on_change: Callable[[Key, Stored | None, Stored | None], None], wake: Callable[[Ref], None]
    ) -> None:
        self._hub, self._on_change, self._wake = hub, on_change, wake
        self.informers = [Informer(hub, resource, Stored.of, self._changed) for resource in (BINDING, CLUSTER_BINDING)]
        self._names: dict[Ref, tuple[str, ...]] = {}

    def __iter__(self) -> Iterator[Stored]:
        for informer in self.informers:
            yield from informer.items.values()

    def of(self, ref: Ref) -> list[Stored]:
        """A workload's binding, and those of deleted workloads of its name whose copies are not gone yet."""
        items = self._informer(ref.namespace).items
        return [items[ref.namespace, name] for name in self._names.get(ref, ())]

    def as_stored(self, binding: Binding) -> Obj:
        namespace = binding.metadata.namespace
        stored = self._informer(namespace).get(namespace, binding.name)
        return dict(orjson.loads(stored.json)) if stored else {}

    def naming(self, member: str) -> Iterator[Binding]:
        return (stored.open() for stored in self if member in stored.members)

    def free_name(self, ref: Ref, uid: str) -> str:
        plain, unique = binding_names(ref, uid)
        informer = self._informer(ref.namespace)
        return (
            unique if (ref.namespace, plain) in informer.items or (ref.namespace, plain) in informer.writing else plain
        )

    async def save(self, binding: Binding, dumped: Obj | None = None) -> None:
        """`put` a binding, and note its new version in it. `dumped` saves dumping it again."""
        metadata, stored = binding.metadata, await self.put(binding.spec.resource.ref, dumped or binding.dump())
        metadata.uid, metadata.resource_version = stored["uid"], stored["resourceVersion"]
        metadata.generation, metadata.creation_timestamp = stored["generation"], stored["creationTimestamp"]

    async def put(self, ref: Ref, binding: Obj) -> Obj:
        """Create a workload's binding, or replace the version that it was read at. Returns its new metadata."""
        metadata, write = binding["metadata"], self._hub.create
        binding.setdefault("status", {})["schedulerObservedGeneration"] = metadata.get("generation", 0) + 1
        if "resourceVersion" in metadata:
            # Working out who owns each field would take much of the API server's time over this write.
            metadata["managedFields"], write = [{}], self._hub.replace
        request = write(binding_resource(ref.namespace), binding, fieldValidation="Ignore")
        reply, superseded = await self._informer(ref.namespace).write(key_of(binding), request)
        if superseded:
            self._wake(ref)
        return dict(reply["metadata"])

    async def delete(self, binding: Binding) -> None:
        namespace = binding.metadata.namespace
        if lingering := await self._hub.delete(binding_resource(namespace), binding.dump(), unchanged=True):
            self._informer(namespace).store(lingering)

    def _informer(self, namespace: str) -> Informer[Stored]:
        return self.informers[0 if namespace else 1]

    def _changed(self, key: Key, old: Stored | None, new: Stored | None) -> None:
        if old and (not new or new.ref != old.ref):
            if names := tuple(name for name in self._names.pop(old.ref) if name != key[1]):
                self._names[old.ref] = names
            self._wake(old.ref)
        if new and (not old or new.ref != old.ref):
            self._names[new.ref] = (*self._names.get(new.ref, ()), key[1])
        self._on_change(key, old, new)
        if new and key not in self._informer(key[0]).writing:
            self._wake(new.ref)
