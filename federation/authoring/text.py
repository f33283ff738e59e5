"""A plan for a person to read, as lines with a colour each."""

from collections import Counter
from collections.abc import Iterator

from federation.api.objects import Obj

Line = tuple[str, str | None]

_COLOURS = {"new": "green", "update": "cyan", "move": "yellow", "restart": "red"}
_TALLIES = {
    "new": "new",
    "move": "to move",
    "restart": "to restart",
    "update": "to update",
    "unchanged": "unchanged",
    "none": "not propagated",
}


def lines_of(plan: Obj) -> Iterator[Line]:
    """The hub's own workloads appear only if they change, or if a change to them must wait."""
    workloads = plan["workloads"]
    for each in workloads:
        faults = any(member["error"] for member in each["members"])
        if each["inFiles"] or each["waiting"] or faults or each["change"] in _COLOURS or len(workloads) <= 10:
            yield from _workload(each)
            yield "", None
    counts = Counter(each["change"] for each in workloads)
    tallies = [f"{counts[change]} {words}" for change, words in _TALLIES.items() if counts[change]]
    waiting = sum(bool(each["waiting"]) for each in workloads)
    yield f"Plan: {', '.join(tallies) or 'no workload is affected'}{f'; {waiting} waiting' if waiting else ''}.", None
    yield from ((f"Note: {note}.", None) for note in plan["notes"])


def _workload(workload: Obj) -> Iterator[Line]:
    yield f"{_name(workload)}: {workload['summary']}", _COLOURS.get(workload["change"])
    policy, rows = workload["policy"], list[tuple[str, str]]()
    if policy:
        rows.append(("Policy", f"{_name(policy)} {policy['why']}"))
        rows += (("Not chosen", f"{_name(other)} {other['why']}") for other in policy["others"])
    for each in workload["components"]:
        requests = ", ".join(f"{resource} {amount}" for resource, amount in each["requests"].items())
        rows.append(("Component", f"{each['replicas']} x {each['name'] or 'pod'} ({requests or 'no requests'})"))
    rows += (("Brings", need) for need in workload["dependencies"])
    rows += [("Waits", workload["waiting"])] if workload["waiting"] else []
    names = [*(member["name"] for member in workload["members"]), *workload["passedOver"], *workload["leaves"]]
    width = max(map(len, ["Not chosen", *names]))
    yield from ((f"  {label:{width}}  {text}", None) for label, text in rows)

    for member in workload["members"]:
        was = f" (was {member['before']})" if member["before"] not in ("", member["share"]) else ""
        overrides = f", with {', '.join(member['overrides'])}" if member["overrides"] else ""
        yield f"  {member['name']:{width}}  {member['share']}{was}{overrides}", None
        if member["error"]:
            yield f"  {'':{width}}  not delivered: {member['error']}", "red"
        for line in (member["diff"] + member["edit"]).splitlines():
            yield f"  {'':{width}}    {line}", {"+": "green", "-": "red"}.get(line[:1])
    for name in sorted({*workload["leaves"], *workload["passedOver"]}):
        fate = "loses its copy" if name in workload["leaves"] else "passed over"
        yield f"  {name:{width}}  {fate}: {workload['passedOver'].get(name, '')}".removesuffix(": "), None


def _name(named: Obj) -> str:
    return f"{named['kind']} {named['namespace']}/{named['name']}".replace(" /", " ")
