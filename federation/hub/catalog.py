"""Everything on the hub that says what to do with workloads: policies, overrides, scripts and priorities."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from federation.api import resources
from federation.api.customization import Customization
from federation.api.errors import Invalid
from federation.api.model import Root
from federation.api.objects import Kind, Obj, Ref, is_terminating, key_of
from federation.api.override import Override
from federation.api.policy import Policy, ResourceSelector
from federation.hub.workloads import Workloads
from federation.interpret.registry import Interpreters
from federation.kube.client import Client
from federation.kube.errors import NotFound
from federation.kube.events import Recorder
from federation.kube.informer import Informer, Key, trimmed
from federation.kube.queue import WorkQueue
from federation.policy.match import Policies, specificity
from federation.policy.override import Overrides

M = TypeVar("M", bound=Root)
_KARMADAS_FINALIZERS = {"karmada.io/propagation-policy-controller", "karmada.io/cluster-propagation-policy-controller"}
"""A policy that was exported from Karmada brings one along."""


class Catalog:
    """`revisit` is given the workloads that a change can affect."""

    def __init__(
        self,
        hub: Client,
        workloads: Workloads,
        interpreters: Interpreters,
        events: Recorder,
        revisit: Callable[[Iterable[Ref]], None],
    ) -> None:
        self.policies, self.overrides = Policies(), Overrides()
        self.awaiting: set[Ref] = set()
        """The workloads that wait for an override policy or a PriorityClass to exist."""
        self._workloads, self._interpreters, self._events, self._revisit = workloads, interpreters, events, revisit
        self._hub = hub
        self.queue: WorkQueue[Key] = WorkQueue("policies", self._release, workers=1)
        self._priorities: Informer[int] = Informer(hub, resources.PRIORITY_CLASS, lambda obj: obj["value"], self._stir)
        watched: list[tuple[resources.Resource, type[Root], Callable[[Key, Any, Any], None]]] = [
            (resources.POLICY, Policy, self._policy_changed),
            (resources.CLUSTER_POLICY, Policy, self._policy_changed),
            (resources.OVERRIDE, Override, self._override_changed),
            (resources.CLUSTER_OVERRIDE, Override, self._override_changed),
            (resources.CUSTOMIZATION, Customization, self._customization_changed),
        ]
        self.informers: list[Informer[Any]] = [self._priorities]
        self.informers += (
            Informer(hub, each, partial(self._parse, model), changed) for each, model, changed in watched
        )

    def priority(self, name: str) -> int | None:
        return self._priorities.get("", name)

    def _parse(self, model: type[M], obj: Obj) -> M | None:
        if is_terminating(obj):
            if model is Policy and _KARMADAS_FINALIZERS & set(obj["metadata"].get("finalizers", ())):
                self.queue.add(key_of(obj))
            return None
        try:
            return model.parse(trimmed(obj))
        except Invalid as error:
            self._events.record(obj, "Invalid", f"this version is not in force: {error}", warning=True)
            raise

    async def _release(self, key: Key) -> None:
        resource = resources.POLICY if key[0] else resources.CLUSTER_POLICY
        with suppress(NotFound):
            metadata = (await self._hub.get(resource, *key))["metadata"]
            kept = [each for each in metadata.get("finalizers", ()) if each not in _KARMADAS_FINALIZERS]
            patch = {"resourceVersion": metadata["resourceVersion"], "finalizers": kept}
            await self._hub.patch(resource, *key, {"metadata": patch})

    def _policy_changed(self, key: Key, old: Policy | None, new: Policy | None) -> None:
        self.policies.set(*key, new)
        for selector in new.spec.resource_selectors if new else ():
            self._workloads.want(selector.selects, selector.api_version)
        for policy in filter(None, (old, new)):
            self._revisit_selected(key[0], policy.spec.resource_selectors)

    def _override_changed(self, key: Key, old: Override | None, new: Override | None) -> None:
        self.overrides.set(*key, new)
        for policy in filter(None, (old, new)):
            self._revisit_selected(key[0], policy.spec.resource_selectors)
            if not policy.spec.resource_selectors:
                self._revisit_kinds(self._workloads.ready, key[0])
        if old and not new:  # Any workload's dependentOverrides may name it.
            self._revisit_kinds(self._workloads.ready, key[0])
        self._stir()

    def _customization_changed(self, key: Key, _: Customization | None, new: Customization | None) -> None:
        kinds = self._interpreters.customize(key[1], new)
        if new and kinds:
            for fault in self._interpreters.faults(new):
                self._events.record(new.dump(), "Invalid", fault, warning=True)
        self._revisit_kinds(kinds)

    def _stir(self, *_: object) -> None:
        awaiting, self.awaiting = self.awaiting, set()
        self._revisit(awaiting)

    def _revisit_selected(self, namespace: str, selectors: Iterable[ResourceSelector]) -> None:
        for selector in selectors:
            scope = namespace or selector.namespace
            if scope and selector.name:
                self._revisit([Ref(selector.selects, scope, selector.name)])
            else:
                found = self._workloads.each(selector.selects, scope)
                self._revisit(ref for ref, workload in found if specificity(selector, workload, namespace))

    def _revisit_kinds(self, kinds: Iterable[Kind], namespace: str = "") -> None:
        self._revisit(ref for kind in kinds for ref, _ in self._workloads.each(kind, namespace))
