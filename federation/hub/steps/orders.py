"""What the hub can ask of a member."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from federation.api.objects import Obj


@dataclass(frozen=True, slots=True)
class Create:
    copy: Obj


@dataclass(frozen=True, slots=True)
class Update:
    """Replace the copy, unless it has changed since it was read."""

    copy: Obj
    repair: bool = False
    """Whether this undoes drift. Repairs slow down if something in the member keeps undoing them."""
    last: bool = False
    """Whether nothing follows from it, so that its success is worth no reconcile."""


@dataclass(frozen=True, slots=True)
class Delete:
    """Delete the copy, unless it has changed since it was read: it may have finished since."""

    copy: Obj
    pods_first: bool = False


@dataclass(frozen=True, slots=True)
class ConfirmGone:
    """Ask the member itself, not the cache, whether the copy and its pods are gone."""

    uid: str
    pod_selector: str | None


Order: TypeAlias = Create | Update | Delete | ConfirmGone
Orders: TypeAlias = Mapping[str, Order | None]
"""By member. None takes back an earlier order."""
