"""FederatedResourceQuotas' `overall`, and what the hub's workloads use of them."""

from federation.api.quantity import Amounts
from federation.placement.room import Lack, Misfit
from federation.placement.size import Size, accumulate, figure, in_words


class Caps:
    def __init__(self) -> None:
        self.limits: dict[str, dict[str, Amounts]] = {}
        """By namespace and name."""
        self.used: dict[str, Amounts] = {}

    def charge(self, namespace: str, size: Size, pods: int) -> None:
        accumulate(used := self.used.setdefault(namespace, {}), size.charge, pods)
        if not used["pods"]:
            del self.used[namespace]

    def left(self, namespace: str, resource: str) -> float:
        limits = (hard[resource] for hard in self.limits.get(namespace, {}).values() if resource in hard)
        return min(limits, default=float("inf")) - self.used.get(namespace, {}).get(resource, 0)

    def misfit(self, namespace: str, needed: Amounts, held: Amounts) -> Misfit | None:
        """Why a workload cannot go from what it holds to what it needs. It may always shrink."""
        waits = None
        for name, hard in sorted(self.limits.get(namespace, {}).items()):
            for resource, limit in hard.items():
                more = needed.get(resource, 0) - held.get(resource, 0)
                if more > max(0, limit - self.used.get(namespace, {}).get(resource, 0)):
                    amount, gauge = in_words(resource, needed[resource]), (self.left, namespace, resource)
                    if needed[resource] > limit:
                        text = f"needs {amount}, FederatedResourceQuota {name} allows {figure(resource, limit)}"
                        return Misfit(text, Lack.EVER, gauge, more)
                    text = f"waiting for {amount} within FederatedResourceQuota {name}"
                    waits = waits or Misfit(text, Lack.QUOTA, gauge, more)
        return waits
