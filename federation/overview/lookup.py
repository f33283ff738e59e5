"""Finding what a command line names, as kubectl would."""

import difflib
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from federation.api.binding import binding_names, binding_resource
from federation.api.errors import FederationError
from federation.api.objects import Kind, Obj, Ref
from federation.api.resources import BINDING, Resource
from federation.kube.client import Client
from federation.kube.discovery import Discovery
from federation.kube.errors import NotFound
from federation.overview.fleet import newest
from federation.overview.workloads import Workload


class Kinds:
    """The hub's kinds, by plural, singular and short name, with or without the group."""

    def __init__(self, spellings: dict[str, list[Resource]]) -> None:
        self._spellings = spellings

    @classmethod
    async def of(cls, client: Client) -> Self:
        discovery = Discovery(client)
        await discovery.refresh()
        if BINDING.kind not in discovery.preferred:
            raise FederationError("this cluster is no hub: check --context, or run `federation init` on it")
        spellings: dict[str, list[Resource]] = {}
        for kind, resource in sorted(discovery.preferred.items()):
            for word in {resource.plural, kind.name.lower(), *discovery.short_names.get(kind, ())}:
                for spelling in {word, f"{word}.{kind.group}".rstrip(".")}:
                    spellings.setdefault(spelling, []).append(resource)
        return cls(spellings)

    def named(self, word: str) -> list[Resource]:
        """Several, where groups share a name, as the two SparkApplications do."""
        if found := self._spellings.get(word.lower()):
            return found
        close = difflib.get_close_matches(word.lower(), self._spellings, 1)
        raise FederationError(f"the hub has no kind {word!r}" + (f"; did you mean {close[0]}?" if close else ""))


async def find_object(client: Client, kinds: Kinds, namespace: str, target: str) -> tuple[Resource, Obj]:
    """The metadata of KIND/NAME, or of the one propagated workload called NAME. Nothing else of it is read."""
    word, _, name = target.rpartition("/")
    if not name:
        raise FederationError(f"{target!r} names nothing; write KIND/NAME, such as sparkapplication/pi")
    if word:
        candidates = kinds.named(word)
    else:
        namesakes = sorted(ref for ref in await propagated(client, namespace) if ref.name == name)
        candidates = [kinds.named(str(ref.kind))[0] for ref in namesakes]
    found = []
    for resource in candidates:
        with suppress(NotFound):
            obj = await client.get(resource, namespace, name, metadata_only=True)
            found.append((resource, obj | {"apiVersion": resource.api_version, "kind": resource.kind_name}))
    if len(found) > 1:
        choices = " or ".join(short_name(Ref.of(obj)) for _, obj in found)
        raise FederationError(f"{target} is ambiguous; write {choices}")
    if not found:
        hint = "" if word else "; for one that is not propagated, write KIND/NAME"
        raise FederationError(f"the hub has no {target if word else f'workload {name}'} in {namespace}{hint}")
    return found[0]


async def propagated(client: Client, namespace: str) -> set[Ref]:
    """The workloads that have a binding."""
    found = set[Ref]()
    async for page in client.pages(BINDING, namespace):
        named = (binding["spec"]["resource"] for binding in page["items"])
        found.update(Ref(Kind.of(each), namespace, each["name"]) for each in named)
    return found


async def find_workload(client: Client, obj: Obj) -> Workload | None:
    ref = Ref.of(obj)
    names: Sequence[str] = binding_names(ref, obj["metadata"]["uid"])
    bindings = [await client.find(binding_resource(ref.namespace), ref.namespace, name) for name in names]
    return newest([each for each in map(Workload.of, filter(None, bindings)) if each.ref == ref])


def short_name(ref: Ref) -> str:
    """As `kubectl get -o name` prints it."""
    return f"{str(ref.kind).lower()}/{ref.name}"
