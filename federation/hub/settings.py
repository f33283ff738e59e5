"""How a hub is set up."""

from dataclasses import dataclass
from typing import Literal

from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.operator import OperatorPods

HubKind = Literal["auto", "ordinary", "dedicated"]


@dataclass(frozen=True)
class Settings:
    identity: str = ""
    """What marks this hub's copies. A hub that is restored or moved must keep it."""
    server: str = ""
    """The identity of the hub's API server. UIDs mean nothing in any other."""
    namespace: str = SYSTEM_NAMESPACE
    kind: HubKind = "auto"
    eviction_rate: float = 20
    operator: OperatorPods | None = None
    """Without it, the hub installs no operator anywhere."""
