"""Whether a member still has work to give up."""

from federation.api.binding import Binding
from federation.hub.steps.evictions import is_kept


def occupies(binding: Binding, member: str) -> bool:
    """Whether a workload runs in a member, or may, or is on its way out of it."""
    if task := binding.eviction_from(member):
        return not (task.overlap or is_kept(task))
    entry, run = binding.copy_in(member), binding.status.run
    idle = (entry and (entry.ended or entry.phase == "Stopped")) or (run and run.finished_at)
    return not (idle or binding.metadata.deletion_timestamp) and any(t.name == member for t in binding.spec.clusters)
