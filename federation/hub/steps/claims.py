"""Starting a binding, and recording in it the terms of its policy and of the workloads that depend on it."""

from collections.abc import Callable

from federation.api import marks
from federation.api.binding import (
    SCHEDULED,
    AffinityGroups,
    Binding,
    BindingSnapshot,
    BindingSpec,
    BindingSuspension,
    Priority,
    WorkloadReference,
    binding_resource,
)
from federation.api.model import Metadata, find_condition
from federation.api.objects import Obj, Ref, labels_of, owner_reference
from federation.api.placement import WorkloadGrouping
from federation.api.policy import Policy, Terms
from federation.hub.steps import runs
from federation.hub.steps.reporting import STAYS_ON_HUB
from federation.hub.steps.subject import Subject
from federation.policy.match import PolicyKey
from federation.policy.override import Overrides

_AWAITING_CHANGE = "AwaitingChange"


def new_binding(workload: Obj, name: str, server: str) -> Binding:
    ref = Ref.of(workload)
    resource = binding_resource(ref.namespace)
    binding = Binding(
        api_version=resource.api_version,
        kind=resource.kind_name,
        metadata=Metadata(name=name, namespace=ref.namespace, finalizers=[marks.COPIES_FINALIZER]),
        spec=BindingSpec(resource=_reference(workload)),
    )
    attach(binding, workload, server)
    return binding


def attach(binding: Binding, workload: Obj, server: str) -> None:
    """Make a binding this workload's. One that was restored, or orphaned, names an earlier UID."""
    if binding.status.run and binding.spec.resource.uid != _uid(workload):
        binding.status.run.generation = 0  # Generations are counted anew, so the hash alone tells an edit.
    if (binding.spec.resource.uid, binding.spec.resource.api_version) != (_uid(workload), workload["apiVersion"]):
        binding.spec.resource = _reference(workload)
    binding.metadata.annotations[marks.SERVER] = server
    binding.metadata.labels[f"{binding.kind.lower()}.karmada.io/permanent-id"] = _uid(workload)
    binding.metadata.owner_references = [owner_reference(workload | {"metadata": {"uid": ""} | workload["metadata"]})]


def claimant(binding: Binding) -> PolicyKey | None:
    annotations = binding.metadata.annotations
    if name := annotations.get(marks.POLICY_NAME):
        return annotations.get(marks.POLICY_NAMESPACE, ""), name
    name = annotations.get(marks.CLUSTER_POLICY_NAME)
    return ("", name) if name else None


def has_terms(binding: Binding) -> bool:
    """Whether a policy has ever applied. A binding without one is only there for others' dependencies."""
    scheduled = find_condition(binding.status.conditions, SCHEDULED)
    return scheduled is not None and scheduled.reason != _AWAITING_CHANGE


def is_idle(binding: Binding) -> bool:
    """Whether a binding has nothing left to record."""
    spec = binding.spec
    return not (
        has_terms(binding) or claimant(binding) or spec.clusters or spec.required_by or spec.graceful_eviction_tasks
    )


def follow_policy(
    subject: Subject, policy: Policy | None, overrides: Overrides, priority_of: Callable[[str], int | None]
) -> None:
    binding, subject.overrides = subject.binding, overrides.selecting(subject.workload)
    if policy and _keeps_terms(subject, policy):
        policy, subject.awaits_end = None, True
    _claim(binding, policy)
    if policy and _is_dormant(subject, policy):
        if not has_terms(binding):
            subject.say(
                SCHEDULED, False, _AWAITING_CHANGE, f"{policy} is Lazy, and applies when the workload next changes"
            )
    elif policy:
        name = policy.spec.schedule_priority and policy.spec.schedule_priority.priority_class_name
        priority = priority_of(name) if name else None
        _take_terms(binding, policy, subject.workload, priority)
        if name and priority is None and not binding.spec.clusters:
            subject.held = "Invalid", f"{policy}: spec.schedulePriority: the hub has no PriorityClass {name}"
        if not has_terms(binding):
            subject.say(SCHEDULED, False, "Pending", "")
    binding.status.revision = subject.reading.revision if policy and policy.spec.activation_preference else ""
    namespace = subject.ref.namespace
    if missing := [name for name in binding.spec.dependent_overrides if not overrides.exists(namespace, name)]:
        subject.held = "AwaitingOverrides", f"spec.dependentOverrides: {', '.join(missing)} must exist first"


def keep_on_hub(subject: Subject, why: str) -> None:
    subject.held, subject.stays, subject.withheld = (STAYS_ON_HUB, why), True, why


def follow_users(binding: Binding, users: list[BindingSnapshot], *, preserve: bool, overwrite: bool) -> None:
    """A dependency with no policy of its own keeps the wishes of its last users."""
    binding.spec.required_by = users
    if users and not has_terms(binding):
        binding.spec.preserve_resources_on_deletion = preserve
        binding.spec.conflict_resolution = "Overwrite" if overwrite else "Abort"


def _keeps_terms(subject: Subject, policy: Policy) -> bool:
    """Whether a run that has begun refuses another policy, which could move it. Only preemption takes it over."""
    binding, run = subject.binding, subject.binding.status.run
    if run is None or subject.finished or not binding.spec.clusters or runs.edited(subject):
        return False
    another = claimant(binding) != (policy.metadata.namespace, policy.name)
    return another and policy.spec.preemption != "Always" and runs.is_fixed(subject)


def _is_dormant(subject: Subject, policy: Policy) -> bool:
    """Whether a Lazy policy has yet to see the workload change."""
    if policy.spec.activation_preference is None:
        return False
    if seen := subject.binding.status.revision:
        return seen == subject.reading.revision
    return int(subject.workload["metadata"].get("resourceVersion", 1 << 63)) < int(
        policy.metadata.resource_version or 0
    )


def _claim(binding: Binding, policy: Policy | None) -> None:
    """Record whose the workload is. With no policy it keeps the terms that it has."""
    labels, annotations = binding.metadata.labels, binding.metadata.annotations
    for label in (marks.POLICY_ID, marks.CLUSTER_POLICY_ID):
        labels.pop(label, None)
    for annotation in (marks.POLICY_NAMESPACE, marks.POLICY_NAME, marks.CLUSTER_POLICY_NAME):
        annotations.pop(annotation, None)
    if policy and policy.metadata.namespace:
        labels[marks.POLICY_ID] = policy.metadata.uid
        annotations |= {marks.POLICY_NAMESPACE: policy.metadata.namespace, marks.POLICY_NAME: policy.name}
    elif policy:
        labels[marks.CLUSTER_POLICY_ID] = policy.metadata.uid
        annotations[marks.CLUSTER_POLICY_NAME] = policy.name


def _take_terms(binding: Binding, policy: Policy, workload: Obj, priority: int | None) -> None:
    spec, terms = binding.spec, policy.spec
    for field in Terms.model_fields:
        setattr(spec, field, getattr(terms, field))
    spec.schedule_priority = None if priority is None else Priority(priority=priority)

    # Whoever holds back scheduling does so on the binding, as Kueue does with Karmada's.
    scheduling = spec.suspension is not None and spec.suspension.scheduling
    dispatching = dict(terms.suspension or ())
    spec.suspension = BindingSuspension(scheduling=scheduling, **dispatching) if scheduling or dispatching else None

    def group(grouping: WorkloadGrouping | None) -> str:
        key = grouping.group_by_label_key if grouping else ""
        return f"{key}={labels_of(workload)[key]}" if key in labels_of(workload) else ""

    spec.workload_affinity_groups = None
    if affinity := terms.placement.workload_affinity:
        groups = AffinityGroups(
            affinity_group=group(affinity.affinity), anti_affinity_group=group(affinity.anti_affinity)
        )
        spec.workload_affinity_groups = groups if groups.dump() else None


def _uid(workload: Obj) -> str:
    return str(workload["metadata"].get("uid", ""))


def _reference(workload: Obj) -> WorkloadReference:
    ref, version = Ref.of(workload), workload["metadata"].get("resourceVersion", "")
    return WorkloadReference(
        api_version=workload["apiVersion"],
        kind=ref.kind.name,
        namespace=ref.namespace,
        name=ref.name,
        uid=_uid(workload),
        resource_version=version,
    )
