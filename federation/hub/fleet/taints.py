"""ClusterTaintPolicies: the taints that a member's conditions earn it."""

from collections.abc import Iterable

from federation.api.cluster import Cluster
from federation.api.failover import TaintPolicy
from federation.api.objects import timestamp
from federation.api.selectors import Taint


def tainted(cluster: Cluster, policies: Iterable[TaintPolicy], now: float) -> list[Taint]:
    """A Cluster's taints after every ClusterTaintPolicy. Tolerations count from the time that each one gets here."""
    taints = {(taint.key, taint.effect): taint for taint in cluster.spec.taints}
    added: dict[tuple[str, str], Taint] = {}
    removed = set()
    for spec in (policy.spec for policy in policies):
        if spec.target_clusters is None or spec.target_clusters.matches(cluster):
            if spec.remove_on_conditions and all(each.holds(cluster) for each in spec.remove_on_conditions):
                removed |= {(taint.key, taint.effect) for taint in spec.taints}
            elif spec.add_on_conditions and all(each.holds(cluster) for each in spec.add_on_conditions):
                added |= {(taint.key, taint.effect): Taint.parse(taint.dump()) for taint in spec.taints}
    kept = [taint for key, taint in taints.items() if key not in removed or key in added]
    kept += [taint for key, taint in added.items() if key not in taints]
    stamp = {"time_added": timestamp(now)}
    return [t.model_copy(update=stamp) if t.effect == "NoExecute" and not t.time_added else t for t in kept]
