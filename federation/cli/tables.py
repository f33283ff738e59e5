"""The columns of `federation get`, and the text of `federation explain`."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from federation.api.objects import Obj
from federation.api.words import counted
from federation.cli.terminal import Table, Toned, age, printable

Columns: TypeAlias = dict[str, Callable[[Obj], str]]

_NAMED_MEMBERS = 4
_NONE = "-"


def _state(record: Obj) -> str:
    return Toned(record["state"], record["tone"])


def _members(record: Obj) -> str:
    copies = record["members"]
    alike = len({copy["state"] for copy in copies}) == 1
    names = [copy["name"] if alike else f"{copy['name']}:{copy['state']}" for copy in copies]
    more = [f"+{len(names) - _NAMED_MEMBERS}"] if len(names) > _NAMED_MEMBERS else []
    return ",".join(names[:_NAMED_MEMBERS] + more) or _NONE


def _usage(resource: str, unit: int = 1, suffix: str = "") -> Callable[[Obj], str]:
    def cell(record: Obj) -> str:
        if (amounts := record["resources"].get(resource)) is None:
            return _NONE
        return "/".join(f"{round(amounts[part] / unit, 1):.10g}" for part in ("free", "total")) + suffix

    return cell


def _pairs(pairs: Mapping[str, object]) -> str:
    return ",".join(f"{key}={value}" for key, value in pairs.items()) or _NONE


def _operator(record: Obj) -> str:
    return _NONE if record["operator"] is None else "Ready" if record["operator"]["ready"] else "NotReady"


WORKLOADS: Columns = {
    "NAMESPACE": lambda each: each["namespace"] or _NONE,
    "KIND": lambda each: each["kind"],
    "NAME": lambda each: each["name"],
    "STATE": _state,
    "MEMBERS": _members,
    "AGE": lambda each: age(each["created"]),
    "POLICY": lambda each: each["policy"] or _NONE,
    "PRIORITY": lambda each: str(each["priority"]),
    "MESSAGE": lambda each: each["message"],
}
CLUSTERS: Columns = {
    "NAME": lambda each: each["name"],
    "STATE": _state,
    "OPERATOR": _operator,
    "NODES": lambda each: "{ready}/{total}".format_map(each["nodes"]) if each["nodes"] else _NONE,
    "FREE-CPU": _usage("cpu"),
    "FREE-MEMORY": _usage("memory", 1 << 30, "Gi"),
    "FREE-GPU": _usage("gpu"),
    "AGE": lambda each: age(each["created"]),
    "VERSION": lambda each: each["version"] or _NONE,
    "REGION": lambda each: each["region"] or _NONE,
    "LABELS": lambda each: _pairs(each["labels"]),
    "MESSAGE": lambda each: each["message"],
}
POLICIES: Columns = {
    "NAMESPACE": lambda each: each["namespace"] or _NONE,
    "NAME": lambda each: each["name"],
    "WORKLOADS": lambda each: str(each["workloads"]),
    "AGE": lambda each: age(each["created"]),
    "PRIORITY": lambda each: str(each["priority"]),
    "SELECTS": lambda each: "; ".join(each["selects"]),
    "PLACEMENT": lambda each: each["placement"],
}
WIDE_ONLY = frozenset({"POLICY", "PRIORITY", "VERSION", "REGION", "LABELS", "PLACEMENT"})


def explained(record: Obj) -> Iterator[str]:
    """The lines for `overview.explanation`, with what the command adds to it."""
    name = f"{record['namespace']}/{record['name']}".removeprefix("/")
    facts = {
        "Workload:": f"{record['kind']} {name}",
        "State:": _state(record),
        "Why:": record["waiting"] or record["message"],
        "Policy:": record["policy"],
        "Also selected by:": ", ".join(record["otherPolicies"]),
        "Placement:": record["placement"],
        "Needed by:": ", ".join(record["neededBy"]),
    }
    yield from Table().lines([title, value] for title, value in facts.items() if value)
    sections = {
        "Components": [
            [each["name"], str(each["replicas"]), _pairs(each["requests"])] for each in record["components"]
        ],
        "Members": [[each["name"], _state(each), _share(each), _news(each)] for each in record["members"]],
        "Leaving": [[each["name"], each["reason"], each["message"]] for each in record["leaving"]],
        "Other members": [list(each) for each in record["passedOver"].items()],
        "Conditions": [
            [f"{each['type']}={each['status']}", each["reason"], age(each["lastTransitionTime"]), each["message"]]
            for each in record["conditions"]
        ],
        "Events": [[age(each["time"]), each["type"], each["reason"], each["message"]] for each in record["events"]],
    }
    for title, rows in sections.items():
        if rows:
            yield from ("", f"{title}:", *Table(indent=2).lines(rows))
    if record["eventsError"]:
        yield from ("", f"Events cannot be read: {printable(record['eventsError'])}")


def _share(copy: Obj) -> str:
    shares = (counted(count, "pod" if name == "pods" else name) for name, count in copy["share"].items())
    return ", ".join(shares) or _NONE


def _news(copy: Obj) -> str:
    return str(copy["message"]) + (f", last seen {age(copy['lastSeen'])} ago" if copy["lastSeen"] else "")
