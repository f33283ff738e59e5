"""Which members need which ConfigMaps, Secrets and the like, as the stored bindings say."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from federation.api.binding import Binding, BindingSnapshot, DependencyReference, Target
from federation.api.objects import Obj, Ref, labels_of
from federation.hub.bindings import Stored
from federation.hub.workloads import Workloads
from federation.kube.informer import Key

PRESERVE, OVERWRITE = "preserve", "overwrite"


class _Use(NamedTuple):
    ref: Ref
    needs: list[DependencyReference]
    members: frozenset[str]
    wishes: frozenset[str]
    """The terms of the user's policy that its dependencies share."""


@dataclass
class _Demand:
    users: defaultdict[str, set[Key]] = field(default_factory=lambda: defaultdict(set))
    """By member."""
    wishes: Counter[str] = field(default_factory=Counter)

    def add(self, user: Key, use: _Use) -> None:
        self.wishes.update(use.wishes)
        for member in use.members:
            self.users[member].add(user)

    def remove(self, user: Key, use: _Use) -> None:
        self.wishes -= Counter(use.wishes)
        for member in use.members:
            self.users[member].discard(user)
            if not self.users[member]:
                del self.users[member]


class Dependencies:
    def __init__(self, workloads: Workloads, wake: Callable[[Ref], None]) -> None:
        self._workloads, self._wake = workloads, wake
        self._uses: dict[Key, _Use] = {}
        self._bindings: dict[Ref, tuple[Key, ...]] = {}
        """Each user's keys in `_uses`. It has two while a binding is made again, or a namesake is on its way out."""
        self._named: defaultdict[Ref, _Demand] = defaultdict(_Demand)
        self._selecting: defaultdict[Ref, set[Key]] = defaultdict(set)
        """The users that select by labels, under a Ref with no name."""
        self._waiting: defaultdict[Ref, set[Ref]] = defaultdict(set)

    def update(self, user: Key, stored: Stored | None) -> None:
        old, new = self._uses.get(user), _use(stored.open()) if stored and stored.has_dependencies else None
        if old == new:
            return
        if old:
            del self._uses[user]
            if others := tuple(key for key in self._bindings.pop(old.ref) if key != user):
                self._bindings[old.ref] = others
            for ref in {need.ref for need in old.needs}:
                self._drop(ref, user, old)
        if new:
            self._uses[user], self._bindings[new.ref] = new, (*self._bindings.get(new.ref, ()), user)
            for need in new.needs:
                self._workloads.want(need.ref.kind, need.api_version)
            for ref in {need.ref for need in new.needs}:
                if ref.name:
                    self._named[ref].add(user, new)
                else:
                    self._selecting[ref].add(user)
        for need in (need for use in (old, new) if use for need in use.needs):
            for ref in self.resolve(need):
                self._wake(ref)

    def resolve(self, need: DependencyReference) -> Iterator[Ref]:
        if need.name:
            yield need.ref
        else:
            found = self._workloads.each(need.ref.kind, need.namespace)
            yield from (ref for ref, obj in found if ref.namespace == need.namespace and _selects(need, obj))

    def demand(self, ref: Ref, obj: Obj, recorded: list[BindingSnapshot]) -> tuple[list[BindingSnapshot], set[str]]:
        """One user for each member that needs an object, and their wishes. A user that is `recorded` stays."""
        demands, unnamed = [self._named[ref]] if ref in self._named else [], ref._replace(name="")
        if unnamed in self._selecting:
            demands.append(_Demand())
            for user in self._selecting[unnamed]:
                if any(need.ref == unnamed and _selects(need, obj) for need in self._uses[user].needs):
                    demands[-1].add(user, self._uses[user])
        before = {target.name: (each.namespace, each.name) for each in recorded for target in each.clusters}
        chosen: dict[str, Key] = {}
        for member, users in (pair for demand in demands for pair in demand.users.items()):
            chosen[member] = before[member] if before.get(member) in users else chosen.get(member) or min(users)
        snapshots = [
            BindingSnapshot(namespace=namespace, name=name, clusters=[Target(name=member)])
            for member, (namespace, name) in sorted(chosen.items())
        ]
        return snapshots, {wish for demand in demands for wish in demand.wishes}

    def leads_to(self, start: Ref, goal: Ref) -> bool:
        """Whether one object is another, or needs it through any others. Neither can then wait for the other."""
        seen, ahead = {start}, [start]
        while ahead and goal not in seen:
            needs = (need for key in self._bindings.get(ahead.pop(), ()) for need in self._uses[key].needs)
            found = {ref for need in needs for ref in self.resolve(need)} - seen
            seen |= found
            ahead += found
        return goal in seen

    def wait(self, user: Ref, dependency: Ref) -> None:
        self._waiting[dependency].add(user)

    def stir(self, dependency: Ref) -> None:
        """Something may have happened to an object that others wait for."""
        for user in self._waiting.pop(dependency, ()):
            self._wake(user)

    def _drop(self, ref: Ref, user: Key, use: _Use) -> None:
        if ref.name:
            self._named[ref].remove(user, use)
            if not self._named[ref].users:
                del self._named[ref]
        else:
            self._selecting[ref].discard(user)
            if not self._selecting[ref]:
                del self._selecting[ref]


def _use(binding: Binding) -> _Use | None:
    spec, namespace = binding.spec, binding.metadata.namespace
    members = {target.name for target in spec.clusters} | {task.from_cluster for task in spec.graceful_eviction_tasks}
    # A workload brings along only what it could use itself: another namespace's Secret is not its to send.
    needs = [need for need in spec.dependencies if namespace in ("", need.namespace)]
    wishes = {PRESERVE: spec.preserve_resources_on_deletion, OVERWRITE: spec.conflict_resolution == "Overwrite"}
    return (
        _Use(spec.resource.ref, needs, frozenset(members), frozenset(filter(wishes.get, wishes))) if members else None
    )


def _selects(need: DependencyReference, obj: Obj) -> bool:
    return need.label_selector is not None and need.label_selector.matches(labels_of(obj))
