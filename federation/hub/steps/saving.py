"""Which changes to a binding must be stored at once. The others only inform, and can wait for more."""

from collections.abc import Iterable

from federation.api.objects import Obj, is_terminating
from federation.hub.steps import runs
from federation.hub.steps.subject import Subject, View


def comes_first(subject: Subject, current: Obj, stored: Obj, views: Iterable[View]) -> bool:
    """A decision is stored before any member hears of it.

    So is the end of a run before the workload's status tells of it, or the next leader might take that status back.
    A first run need not wait for that, since its status is a record too: see `runs.honour_status`.
    """
    ended = subject.finished and (subject.awaits_end or not runs.is_first(subject) or is_fleeting(views))
    return ended or _decision(current) != _decision(stored)


def is_fleeting(views: Iterable[View]) -> bool:
    """Whether the evidence for what the binding now says is about to go, or has gone."""
    return any(is_terminating(view.copy) if view.copy else view.vanished or view.succeeded for view in views)


def _decision(binding: Obj) -> object:
    """The part of a binding that members act on."""
    status = binding.get("status", {})
    terms = [status.get(field) for field in ("admitted", "failovers", "revision")]
    return binding.get("spec"), binding.get("metadata"), status.get("run", {}).get("id"), terms
