"""Which override policies select a resource, and what they make of its copy in one member."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import orjson

from federation.api.cluster import Cluster
from federation.api.errors import Invalid
from federation.api.guarded import guarded
from federation.api.objects import Kind, Obj, clone, dig, key_of
from federation.api.override import Override, Overriders, OverrideRule, OverrideSpec
from federation.api.resources import ROLE, SECRET
from federation.interpret.interpreter import Interpreter
from federation.policy.match import BY_KIND, specificity
from federation.policy.overriders import apply_overriders
from federation.policy.shelves import Shelves

APPLIED = "policy.karmada.io/applied-overrides"
APPLIED_CLUSTER_WIDE = "policy.karmada.io/applied-cluster-overrides"

_Shelf: TypeAlias = tuple[str, Kind | None, str]
"""A policy's namespace, and the kind and name that a selector insists on, where it does."""

_MAX_RECORD_BYTES = 16 << 10
_MAPS = ("labels", "annotations")


class Overrides:
    """All the override policies, shelved so that a resource meets only those that could select it."""

    def __init__(self) -> None:
        self._shelves = Shelves[Override]()

    def set(self, namespace: str, name: str, policy: Override | None) -> None:
        self._shelves.remove((namespace, name))
        if policy:
            self._shelves.add((namespace, name), policy, _shelves(policy))

    def exists(self, namespace: str, name: str) -> bool:
        """Whether there is a policy of this name in the namespace, or cluster-wide."""
        return (namespace, name) in self._shelves.policies or ("", name) in self._shelves.policies

    def selecting(self, workload: Obj) -> list[Override]:
        """In the order to apply them, so that the last wins: cluster-wide first, then by specificity and by name.

        Where a cluster-wide policy changes labels, this includes the namespaced ones that may then select it.
        """
        if not self._shelves.policies:
            return []
        kind, (own_namespace, own_name) = Kind.of(workload), key_of(workload)
        wanted = (kind, own_name), (kind, ""), (None, "")
        found = self._shelves.on((scope, of_kind, named) for scope in (own_namespace, "") for of_kind, named in wanted)
        wide = _ranked((policy for policy in found if not policy.metadata.namespace), workload)
        own = sorted((policy for policy in found if policy.metadata.namespace), key=lambda policy: policy.name)
        return wide + (own if _relabels(wide) else _ranked(own, workload))


def _ranked(policies: Iterable[Override], workload: Obj) -> list[Override]:
    def closest(policy: Override) -> int:
        namespace, selectors = policy.metadata.namespace, policy.spec.resource_selectors
        return max((specificity(each, workload, namespace) for each in selectors), default=BY_KIND)

    return sorted(filter(closest, policies), key=lambda policy: (closest(policy), policy.name))


def _relabels(policies: Iterable[Override]) -> bool:
    rules = (rule for policy in policies for rule in _rules_of(policy).values())
    return any(
        each.labels_overrider or any(plain.path.startswith("/metadata/labels") for plain in each.plaintext)
        for each in filter(None, (rule.overriders for rule in rules))
    )


def _shelves(policy: Override) -> list[_Shelf]:
    namespace = policy.metadata.namespace
    return [(namespace, each.selects, each.name) for each in policy.spec.resource_selectors] or [(namespace, None, "")]


class AppliedRule(NamedTuple):
    policy: Override
    field: str
    """Where the overriders are in the policy."""
    overriders: Overriders


class Overridden(NamedTuple):
    workload: Obj
    applied: Sequence[AppliedRule] = ()

    def annotations(self) -> dict[str, str]:
        """Karmada's record of the rules that were applied. Values that are secret, or too long, are left out."""
        records = defaultdict(list)
        for policy, _, overriders in sorted(self.applied, key=lambda rule: rule.policy.name):
            key = APPLIED if policy.metadata.namespace else APPLIED_CLUSTER_WIDE
            records[key].append({"policyName": policy.name, "overriders": overriders.dump()})
        for items in records.values():
            if Kind.of(self.workload) == SECRET.kind or len(orjson.dumps(items)) > _MAX_RECORD_BYTES:
                items[:] = [{"policyName": item["policyName"]} for item in items]
        return {key: orjson.dumps(items).decode() for key, items in records.items()}


def apply_overrides(
    workload: Obj, policies: Sequence[Override], cluster: Cluster, interpreter: Interpreter
) -> Overridden:
    """The workload as one member gets it: the very same object, if no rule targets that member."""
    wide = [policy for policy in policies if not policy.metadata.namespace]
    own = [policy for policy in policies if policy.metadata.namespace]
    changed = _overridden(Overridden(workload), wide, cluster, interpreter)
    # As in Karmada, a namespaced policy selects by the labels that the cluster-wide ones have left.
    return _overridden(changed, _ranked(own, changed.workload) if _relabels(wide) else own, cluster, interpreter)


def _overridden(before: Overridden, policies: list[Override], cluster: Cluster, interpreter: Interpreter) -> Overridden:
    workload, rules = before.workload, [rule for policy in policies for rule in _rules_for(policy, cluster)]
    if not rules:
        return before
    obj = clone(workload)
    obj["metadata"] |= {key: obj["metadata"].get(key) or {} for key in _MAPS}
    for rule in rules:
        try:
            _apply(obj, rule, interpreter)
        except Invalid as error:
            raise Invalid(f"{rule.policy}: {rule.field}.{error.field}".rstrip("."), error.cause) from None
    for key in _MAPS:
        if not obj["metadata"][key] and key not in workload["metadata"]:
            del obj["metadata"][key]
    return Overridden(obj, [*before.applied, *rules])


def _rules_of(policy: Override) -> dict[str, OverrideRule | OverrideSpec]:
    """By where they are in the policy."""
    rules = enumerate(policy.spec.override_rules)
    return {f"spec.overrideRules[{index}]": rule for index, rule in rules} or {"spec": policy.spec}


def _rules_for(policy: Override, cluster: Cluster) -> Iterator[AppliedRule]:
    for field, rule in _rules_of(policy).items():
        if rule.overriders and (rule.target_cluster is None or rule.target_cluster.matches(cluster)):
            yield AppliedRule(policy, f"{field}.overriders", rule.overriders)


def _apply(obj: Obj, rule: AppliedRule, interpreter: Interpreter) -> None:
    """Applies one rule in place, and refuses whatever would let its author act with the hub's rights."""
    rbac = rule.policy.metadata.namespace and Kind.of(obj).group == ROLE.kind.group
    whole, identity = clone(obj) if rbac else None, clone(_identity(obj))
    ours = {key: guarded(obj["metadata"][key]) for key in _MAPS}
    try:
        apply_overriders(obj, rule.overriders, interpreter)
    except (AttributeError, LookupError, TypeError):
        raise Invalid("", "the object does not have the form of its kind; check the rules before this one") from None
    if whole and whole != obj:
        raise Invalid("", "a namespaced policy cannot change RBAC objects; use a ClusterOverridePolicy")
    after = _identity(obj)
    if changed := sorted(key for key in identity.keys() | after.keys() if identity.get(key) != after.get(key)):
        raise Invalid("", f"an override cannot change {changed[0]}")
    for key in _MAPS:
        entries = dig(obj, "metadata", key, default={})
        if not isinstance(entries, dict) or not all(isinstance(value, str) for value in entries.values()):
            raise Invalid("", f"metadata.{key} must map names to strings; put numbers and booleans in quotes")
        if any(plain.path == f"/metadata/{key}" for plain in rule.overriders.plaintext):
            # Setting the whole map is the usual way to add to it, and is not aimed at the marks.
            entries = ours[key] | entries
        if changed := sorted(name for name, _ in guarded(entries).items() ^ ours[key].items()):
            raise Invalid("", f"an override cannot change {changed[0]}, which the hub relies on")
        obj["metadata"][key] = entries


def _identity(obj: Obj) -> Obj:
    metadata = obj["metadata"] if isinstance(obj.get("metadata"), dict) else {}
    fixed = {f"metadata.{key}": value for key, value in metadata.items() if key not in _MAPS}
    return {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), **fixed}
