"""Holding a copy back until what it depends on has reached its member."""

from collections.abc import Callable
from dataclasses import dataclass

from federation.api.objects import Obj, is_terminating
from federation.hub.dependencies import Dependencies
from federation.hub.fleet.roster import Fleet
from federation.hub.steps.subject import Subject
from federation.hub.workloads import Workloads


@dataclass
class Prerequisites:
    workloads: Workloads
    dependencies: Dependencies
    fleet: Fleet
    why_reserved: Callable[[Obj], str]

    def awaited(self, subject: Subject, member: str) -> str:
        """Which of a workload's dependencies a member has yet to get. One that the hub lacks may be the member's."""
        for need in subject.binding.spec.dependencies:
            if subject.ref.namespace not in ("", need.namespace):
                continue
            self.workloads.want(need.ref.kind, need.api_version)
            if self.workloads.is_pending(need.ref.kind):
                subject.due(subject.now + 0.05)
                return f"waiting until the hub has listed its {need.kind} objects"
            for ref in self.dependencies.resolve(need):
                found, view = self.workloads.get(ref), self.fleet.view(ref, member)
                if not found or view.copy or view.foreign or is_terminating(found) or self.why_reserved(found):
                    continue
                if not self.dependencies.leads_to(ref, subject.ref):
                    self.dependencies.wait(subject.ref, ref)
                    return f"waiting until {ref} has reached {member}"
        return ""
