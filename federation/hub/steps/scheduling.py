"""Asking the scheduler where a workload goes, and writing its answer into the binding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import orjson

from federation.api.binding import SCHEDULED, Abandoned, ComponentRecord, ReplicaRequirements, Target
from federation.api.cluster import Cluster
from federation.api.components import Component
from federation.api.errors import FederationError
from federation.api.model import find_condition
from federation.api.objects import digest, seconds_of, timestamp
from federation.api.policy import DEFAULT_SCHEDULER
from federation.hub.steps import adoption, runs
from federation.hub.steps.departures import (
    APPLICATION_FAILURE,
    FORGIVEN_AFTER,
    MEMBER_LEAVING,
    TAINT_UNTOLERATED,
    Departure,
    departure,
    obstacle,
    repellers,
)
from federation.hub.steps.reading import components_of, template_of
from federation.hub.steps.subject import Subject
from federation.placement.request import Decision, Request, Sharing
from federation.placement.scheduler import Scheduler
from federation.policy.override import apply_overrides


def _overridden(subject: Subject, clusters: Iterable[Cluster]) -> dict[str, Sequence[Component]]:
    if not subject.overrides:
        return {}
    template, sized = template_of(subject.workload, subject.interpreter), {}
    for cluster in clusters:
        try:
            changed = apply_overrides(template, subject.overrides, cluster, subject.interpreter).workload
            if changed is not template:
                sized[cluster.name] = components_of(changed, subject.interpreter)
        except FederationError as error:
            subject.problems[cluster.name] = str(error)
    return dict(sized)


@dataclass
class Scheduling:
    """One workload's turn with the scheduler."""

    subject: Subject
    scheduler: Scheduler
    clusters: Mapping[str, Cluster]
    fleet_changed: bool
    """Whether any member has changed since the workload's last turn."""
    pace: Callable[[str], str]
    """Why an eviction from a member must wait its turn, or ""."""

    def run(self) -> None:
        subject, spec = self.subject, self.subject.binding.spec
        edited = runs.edited(subject)
        # An edit replaces a run that is under way only once there is room for the new one.
        if edited and (subject.finished or not spec.clusters):
            runs.begin_anew(subject)
            adoption.adopt(subject)
            edited = False
        subject.awaits_end |= edited
        if subject.finished:
            self.scheduler.forget(subject.ref)
        elif reason := self._held_back(edited):
            self._keep(*reason)
        elif spec.scheduler_name != DEFAULT_SCHEDULER:
            self._follow_other_scheduler(edited)
        elif edited:
            self._rerun()
        else:
            self._place()

    def _held_back(self, edited: bool) -> tuple[str, str] | None:
        subject, spec, run = self.subject, self.subject.binding.spec, self.subject.binding.status.run
        if subject.held:
            return subject.held
        if subject.reading.error:
            return "Invalid", subject.reading.error
        if run and run.inherited and not spec.clusters:
            return "AlreadyStarted", (
                "its status shows that it has already started, and no member that the hub can reach has a copy; "
                "edit its spec, or create it again, to run it"
            )
        if spec.suspension and spec.suspension.scheduling:
            return "SchedulingSuspended", "the binding's spec.suspension.scheduling is set"
        paused = spec.suspension and any(spec.suspension.covers(target.name) for target in spec.clusters)
        if edited and (paused or subject.withheld):
            return "DispatchSuspended", subject.withheld or "the policy suspends dispatching"
        return None

    def _keep(self, reason: str, message: str) -> None:
        """Leave the workload where it is, as it is."""
        subject = self.subject
        if subject.binding.spec.clusters:
            message += "; its members keep the previous spec"
            subject.withheld = message
        else:
            self.scheduler.forget(subject.ref)
        subject.say(SCHEDULED, False, reason, message)

    def _follow_other_scheduler(self, edited: bool) -> None:
        subject, spec = self.subject, self.subject.binding.spec
        targets = [target.model_copy(update={"part": part}) for part, target in enumerate(spec.clusters)]
        if edited:
            runs.begin_anew(subject)
        spec.clusters = targets
        self._record_demand()
        self.scheduler.hold(self._request(spec.clusters))
        message = f"placement is left to {spec.scheduler_name}"
        subject.say(SCHEDULED, bool(spec.clusters), "OtherScheduler", message)

    def _rerun(self) -> None:
        subject = self.subject
        current = [t for t in subject.binding.spec.clusters if not departure(subject, t.name, lambda _: "")]
        sized = _overridden(subject, self.clusters.values())
        barred = subject.problems | repellers(subject, self.clusters.values())
        request = replace(self._request(current), overridden=sized, ended=frozenset(), barred=barred)
        decision = self.scheduler.place(request)
        if decision.targets is None:
            self._keep(decision.reason, decision.message)
            return
        runs.begin_anew(subject)
        self._accept(decision, {})

    def _place(self) -> None:
        subject, spec, status = self.subject, self.subject.binding.spec, self.subject.binding.status
        admitted = bool(spec.clusters) and status.admitted in (self._demand, "adopted")
        fixed = runs.is_fixed(subject) or (subject.exclusive and admitted and self._sharded())
        fresh = not fixed and (spec.reschedule_triggered_at or "") > (status.last_scheduled_time or "")
        same = status.placed_by == self._terms
        request = self._request(spec.clusters, admitted=admitted, fixed=fixed, fresh=fresh, same_placement=same)
        leaving, waiting = self._departures(request)

        scheduled = find_condition(status.conditions, SCHEDULED)
        stale = not same or self.fleet_changed or not scheduled or scheduled.status != "True"
        if admitted and not leaving and (fixed or not (stale or fresh)):
            self.scheduler.hold(request)
            self._accept(Decision(spec.clusters, status.scheduler_observing_affinity_name), {})
        else:
            self._decide(request, leaving, waiting)
        if waiting:
            subject.say(SCHEDULED, False, "WaitingToMove", "; ".join(waiting))

    def _departures(self, request: Request) -> tuple[dict[str, Departure], list[str]]:
        """The copies that leave now, and why others that must leave do not."""
        subject, status = self.subject, self.subject.binding.status
        if not subject.batch:
            status.failovers = [f for f in status.failovers if not subject.due(seconds_of(f.at) + FORGIVEN_AFTER)]
        leaving, waiting = {}, []
        for target in request.current:
            if found := departure(subject, target.name, lambda member: self.scheduler.excludes(request, member)):
                why = obstacle(subject, target.name, found)
                if why := why or (self.pace(target.name) if found.reason == TAINT_UNTOLERATED else ""):
                    waiting.append(f"{found.message}, but {why}")
                else:
                    leaving[target.name] = found
        return leaving, waiting

    def _decide(self, staying: Request, leaving: dict[str, Departure], waiting: list[str]) -> None:
        subject, status = self.subject, self.subject.binding.status
        sized = _overridden(subject, self.clusters.values())
        barred = {each.cluster_name: "the workload failed there" for each in status.failovers}
        barred |= repellers(subject, self.clusters.values())
        if leaving:  # No copy is given up for a member where an override fails.
            barred |= subject.problems
        barred = {name: why for name, why in barred.items() if all(name != t.name for t in staying.current)}
        barred |= {member: found.message for member, found in leaving.items()}
        request = replace(staying, overridden=sized, ended=staying.ended - leaving.keys(), barred=barred)
        decision = self.scheduler.place(request)
        if decision.reason == "NoClusterFit" and leaving and leaving.keys() <= staying.ended:
            # With no member left to try, a run that has failed is retried where it is.
            decision = self.scheduler.place(replace(request, admitted=False, barred={}))

        if decision.targets is None:
            self._wait(decision, staying, leaving)
            return
        for dropped in {target.name for target in staying.current} - {target.name for target in decision.targets}:
            found = leaving.setdefault(dropped, Departure("PlacementChanged", f"{dropped} has no share any more"))
            if why := obstacle(subject, dropped, found):
                waiting.append(f"{found.message}, but {why}")
                self.scheduler.hold(staying)
                subject.withheld = "" if staying.admitted else why
                return
        self._accept(decision, leaving)

    def _wait(self, decision: Decision, staying: Request, leaving: dict[str, Departure]) -> None:
        subject, spec = self.subject, self.subject.binding.spec
        if not spec.clusters:
            self._record_demand()
        elif not staying.admitted:
            self._keep(decision.reason, decision.message)
        if not spec.clusters or staying.admitted:
            causes = [f"{found.message}, and there is nowhere to move it" for found in leaving.values()]
            subject.say(SCHEDULED, False, decision.reason, ": ".join([*causes[:1], decision.message]))
        for member, found in leaving.items():
            entry = subject.entry(member)
            # A member that leaves the fleet cannot wait for room elsewhere. The part does, with no copy.
            if found.reason == MEMBER_LEAVING and entry.phase != "Stopped":
                part = next(target.part for target in spec.clusters if target.name == member)
                runs.evict(subject, member, found.reason, found.message, part if subject.batch else None)
                if subject.batch:
                    entry.phase, entry.status, entry.health = "Stopped", None, None
                else:
                    spec.clusters = [target for target in spec.clusters if target.name != member]

    def _accept(self, decision: Decision, leaving: dict[str, Departure]) -> None:
        subject, spec, status = self.subject, self.subject.binding.spec, self.subject.binding.status
        before, after = spec.clusters, sorted(decision.targets or (), key=lambda target: (target.part, target.name))
        sizes = {target.name: target.replicas or 0 for target in before}
        gainers = [t for t in after if t.name not in sizes or t.name in leaving or (t.replicas or 0) > sizes[t.name]]
        for old in before:
            if found := leaving.get(old.name):
                self._see_off(old, found, [t for t in gainers if t.part == old.part or not subject.batch])
        if before != after or leaving or (spec.reschedule_triggered_at or "") > (status.last_scheduled_time or ""):
            status.last_scheduled_time = max(timestamp(subject.now), spec.reschedule_triggered_at or "")
        spec.clusters = after
        if status.run and (status.run.parts or leaving):
            status.run.parts = list(after) if runs.is_fixed(subject) or status.failovers else []
        status.scheduler_observing_affinity_name, status.placed_by = decision.affinity_name, self._terms
        self._record_demand()
        subject.say(SCHEDULED, True, "Success", "placed in " + (", ".join(t.name for t in after) or "no member"))

    def _see_off(self, old: Target, found: Departure, successors: list[Target]) -> None:
        subject, status = self.subject, self.subject.binding.status
        entry = subject.entry(old.name)
        status.aggregated_status.remove(entry)
        if entry.phase != "Stopped":
            task = runs.evict(subject, old.name, found.reason, found.message, old.part if subject.batch else None)
            task.replicas, task.preserved_label_state = old.replicas, found.labels
            task.clusters_before_failover = [target.name for target in subject.binding.spec.clusters]
            in_place = any(target.name == old.name for target in successors)
            if successors and not in_place and (found.purge_mode == "Never" or not subject.exclusive):
                task.purge_mode = found.purge_mode
                task.grace_period_seconds = found.grace if found.purge_mode == "Gracefully" else None
        if found.reason == APPLICATION_FAILURE:
            status.failovers.append(Abandoned(cluster_name=old.name, at=timestamp(subject.now)))
        labels = status.inherited_labels.pop(old.name, {}) | found.labels
        status.inherited_labels |= {target.name: labels for target in successors if labels}

    def _request(self, current: Sequence[Target], **history: Any) -> Request:
        """It is sized as overrides make it in the members of `current`."""
        subject, spec, reading = self.subject, self.subject.binding.spec, self.subject.reading
        created = subject.workload["metadata"].get("creationTimestamp")
        return Request(
            subject.ref,
            subject.workload["apiVersion"],
            spec.placement,
            reading.sharing,
            reading.components,
            _overridden(subject, (self.clusters[each.name] for each in current if each.name in self.clusters)),
            gang=bool(reading.components) and (subject.exclusive or reading.single is None),
            suspended=reading.suspended,
            priority=spec.schedule_priority.priority if spec.schedule_priority else 0,
            created=seconds_of(created) if created else subject.now,
            groups=spec.workload_affinity_groups,
            endless=not subject.batch,
            current=current,
            affinity_name=subject.binding.status.scheduler_observing_affinity_name,
            ended=frozenset(target.name for target in current if subject.entry(target.name).ended),
            **history,
        )

    def _sharded(self) -> bool:
        return self.subject.reading.sharing is Sharing.SHARDS and self.subject.binding.spec.placement.divided

    @cached_property
    def _terms(self) -> str:
        spec = self.subject.binding.spec
        return digest([spec.placement.dump(), spec.workload_affinity_groups and spec.workload_affinity_groups.dump()])

    @cached_property
    def _demand(self) -> str:
        """A hash of what the workload asks of its members. Overrides do not reach a run that is under way."""
        subject, reading = self.subject, self.subject.reading
        overrides = [] if subject.batch else [(o.metadata.uid, o.metadata.generation) for o in subject.overrides]
        return digest([orjson.Fragment(reading.pods), reading.sharing.name, reading.suspended, overrides])

    def _record_demand(self) -> None:
        spec, status, reading = self.subject.binding.spec, self.subject.binding.status, self.subject.reading
        if status.admitted == self._demand:
            return
        status.admitted = self._demand
        single = reading.single
        spec.components = [] if single else [ComponentRecord.parse(each.record()) for each in reading.components]
        spec.replicas = single.replicas if single else None
        spec.replica_requirements = ReplicaRequirements.parse(single.requirements()) if single else None
