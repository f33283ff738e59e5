"""One workload's part of a plan, as JSON data."""

from difflib import unified_diff

import orjson

from federation.api.binding import SCHEDULED, DependencyReference, Target
from federation.api.dialect import dump_yaml
from federation.api.errors import FederationError
from federation.api.model import find_condition
from federation.api.objects import Obj, dig
from federation.api.quantity import format_amounts
from federation.api.resources import SECRET
from federation.api.words import counted
from federation.authoring.findings import MISSHAPEN
from federation.authoring.precedence import verdict
from federation.authoring.rehearsal import Copy, Turn
from federation.authoring.snapshot import Snapshot
from federation.hub.steps import runs
from federation.hub.steps.claims import has_terms
from federation.hub.steps.reading import dependencies_of, live_fields
from federation.placement.request import share_of


def describe(hub: Snapshot, before: Turn | None, after: Turn, drafted: bool) -> Obj:
    subject = after.subject
    ref, workload, old = subject.ref, subject.workload, before.copies if before else {}
    scheduled = find_condition(subject.binding.status.conditions, SCHEDULED)
    waits = scheduled and scheduled.status != "True" and not subject.finished and not subject.stays
    waiting = f"{scheduled.reason}: {scheduled.message}" if scheduled and waits else ""
    change, summary = _change(before, after, bool(waiting))
    edited = (
        before
        and change != "unchanged"
        and (before.subject.workload, before.subject.overrides) != (workload, subject.overrides)
    )
    passed_over = {name: why for name, why in sorted(after.passed_over.items()) if name not in after.copies}
    if not passed_over and after.copies and subject.batch and not waiting:
        passed_over = dict.fromkeys(hub.clusters.keys() - after.copies, "a run keeps the members that it began in")
    return {
        "apiVersion": workload["apiVersion"],
        "kind": ref.kind.name,
        "namespace": ref.namespace,
        "name": ref.name,
        "inFiles": drafted,
        "change": change,
        "summary": summary,
        "policy": after.policy and verdict(after.policy, hub.policies.matching(workload), after.claimed_by),
        "components": [
            {"name": each.name, "replicas": each.replicas, "requests": format_amounts(each.requests)}
            for each in subject.reading.components
        ],
        "dependencies": [str(need.ref) + ("*" if need.label_selector else "") for need in needs_of(after)],
        "waiting": waiting,
        "members": [_member(after, copy, old.get(name), bool(edited)) for name, copy in sorted(after.copies.items())],
        "leaves": sorted(old.keys() - after.copies.keys()),
        "passedOver": dict(sorted(passed_over.items())),
    }


def needs_of(turn: Turn) -> list[DependencyReference]:
    """What propagateDeps sends along with a workload."""
    subject = turn.subject
    if not subject.binding.spec.propagate_deps or subject.reading.error:
        return []
    try:
        return dependencies_of(subject.workload, subject.interpreter)
    except (FederationError, *MISSHAPEN):  # A drafted workload has been refused for this already.
        return []


def _change(before: Turn | None, after: Turn, waiting: bool) -> tuple[str, str]:
    """What happens to the workload, in a word and in a sentence."""
    subject, old, new = after.subject, before.copies if before else {}, after.copies
    binding, where = subject.binding, ", ".join(sorted(new))
    if subject.stays and subject.held:
        return "none", f"It stays on the hub: {subject.held[1]}."
    if subject.finished:
        return "unchanged", "It has finished, and does not run again."
    if not new and not old:
        if not (after.policy or has_terms(binding)):
            return "none", "No policy selects it, so it stays on the hub."
        return "unchanged" if before and before.policy else "new", "It waits."
    repeats = ", in full in each" if subject.batch and len(new) > 1 and not binding.spec.placement.divided else ""
    if before is None or not old:
        return "new", f"It goes to {where}{repeats}."
    if _run_id(before) != _run_id(after):
        return "restart", f"Its spec has changed, so it runs again from the start in {where}{repeats}."
    if old.keys() != new.keys():
        afresh = subject.batch and old.keys() - new.keys() and runs.is_fixed(before.subject)
        ending = ", and what moves runs again from the start" if afresh else ""
        return "move", f"It moves from {', '.join(sorted(old))} to {where or 'no member'}{ending}."
    changed = [name for name in sorted(new) if _differs(after, old[name], new[name])]
    rolled = [name for name in changed if _pod_template(old[name]) != _pod_template(new[name])]
    restarts = f"Its pods restart in {', '.join(rolled)}." if rolled and _has_pods(after) else ""
    if any(share_of(old[name].target) != share_of(new[name].target) for name in new):
        gains = {sum(share_of(new[n].target).values()) - sum(share_of(old[n].target).values()) for n in new}
        if min(gains) < 0 < max(gains):
            return "move", f"Its shares change among {where}. {restarts}".strip()
        return "restart" if restarts else "update", f"It is resized in {where}. {restarts}".strip()
    if changed:
        return "restart" if restarts else "update", restarts or f"It is updated in {', '.join(changed)}."
    orphaned = " No policy selects it now, so it keeps its last terms." if before.policy and not after.policy else ""
    return "unchanged", f"It stays in {where}{', and the change waits' if waiting else ''}.{orphaned}"


def _differs(after: Turn, old: Copy, new: Copy) -> bool:
    """Whether the hub would write to a copy that is already there."""
    subject, suspension = after.subject, after.subject.binding.spec.suspension
    if new.error or subject.withheld or (suspension and suspension.covers(new.target.name)):
        return False
    was, now = old.overridden.workload, new.overridden.workload
    if subject.batch and subject.entry(new.target.name).phase:
        paths = [("metadata",), *(("spec", field) for field in live_fields(subject.interpreter))]
        return any(dig(was, *path) != dig(now, *path) for path in paths)
    return was != now


def _member(after: Turn, copy: Copy, old: Copy | None, edited: bool) -> Obj:
    subject, target, name = after.subject, copy.target, copy.target.name
    suspension, error = subject.binding.spec.suspension, copy.error
    diff = edit = ""
    if subject.ref.kind == SECRET.kind:
        # The hub's Secrets are not read, so an override that needs their data fails here alone.
        failed = error and not {"data", "stringData"}.isdisjoint(subject.workload)
        error = "an override fails; a Secret's details are not shown" if failed else ""
    elif not error:
        diff = _diff(copy.share, copy.overridden.workload, "hub", name)
        if old and not old.error and edited:
            edit = _diff(old.overridden.workload, copy.overridden.workload, f"{name} now", f"{name} after")
    if suspension and suspension.covers(name):
        error = error or "the policy suspends dispatching"
    return {
        "name": name,
        "share": _in_words(target),
        "before": _in_words(old.target) if old else "",
        "replicas": target.replicas,
        "components": [each.dump() for each in target.components],
        "overrides": list(dict.fromkeys(str(rule.policy) for rule in copy.overridden.applied)),
        "diff": diff,
        "edit": edit,
        "error": error,
    }


def _in_words(target: Target) -> str:
    counts = (counted(n, name or "replica") for name, n in share_of(target).items())
    return ", ".join(counts) or "a copy"


def _diff(old: Obj, new: Obj, old_name: str, new_name: str) -> str:
    if old == new:
        return ""
    old_lines, new_lines = (dump_yaml(_sorted(each)).splitlines(keepends=True) for each in (old, new))
    return "".join(unified_diff(old_lines, new_lines, old_name, new_name, n=2))


def _sorted(obj: Obj) -> Obj:
    """The API server and the author order keys differently."""
    ordered: Obj = orjson.loads(orjson.dumps(obj, option=orjson.OPT_SORT_KEYS))
    return ordered


def _run_id(turn: Turn) -> str | None:
    run = turn.subject.binding.status.run
    return run.id if run else None


def _pod_template(copy: Copy) -> object:
    return dig(copy.overridden.workload, "spec", "template")


def _has_pods(turn: Turn) -> bool:
    """A schedule has none of its own, and a batch copy that takes a new template has yet to start."""
    components = turn.subject.reading.components
    return not turn.subject.batch and (not components or any(each.replicas for each in components))
