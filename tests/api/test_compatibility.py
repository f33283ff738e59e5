"""The API server silently drops a field that a CRD lacks, so ours must have every field of Karmada's.

karmada-fields.txt lists those of Karmada 1.19. Set KARMADA_CRDS to a folder of Karmada's CRDs to check that list.
"""

import os
from pathlib import Path

import pytest

from federation.api.crds import hub_crds
from federation.api.manifests import read_manifests

ANYTHING = "x-kubernetes-preserve-unknown-fields"
OURS = {crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0] for crd in hub_crds()}


def listed():
    """Each line of the list is a field, its type and any allowed values, indented under its parent."""
    kinds, path = {}, []
    for line in Path(__file__).with_name("karmada-fields.txt").read_text().splitlines():
        name, *facts = line.split()
        if line.startswith(" "):
            path[len(line) - len(line.lstrip()) - 1 :] = [name]
            next(reversed(kinds.values()))[tuple(path)] = facts
        else:
            kinds |= dict.fromkeys(line.split(), {})  # noqa: RUF024 - the kinds of a line share their fields.
    return kinds


def children(schema):
    others = {"[]": schema.get("items"), "*": schema.get("additionalProperties")}
    return schema.get("properties", {}) | {step: child for step, child in others.items() if child}


def fields(schema, path=()):
    for step, child in children(schema).items():
        yield (*path, step), [child.get("type", "any"), *child.get("enum", ())]
        yield from fields(child, (*path, step))


def fault(schema, path, facts):
    for step in path:
        if schema.get(ANYTHING):
            return None
        if (schema := children(schema).get(step)) is None:
            return "is dropped"
    if schema.get("type", "any") != facts[0]:
        return f"is not of type {facts[0]}"
    if "enum" in schema and (missing := set(facts[1:]) - set(schema["enum"])):
        return f"cannot be {missing}"
    return None


@pytest.mark.parametrize(("kind", "upstream"), listed().items(), ids=list(listed()))
def test_no_field_is_dropped(kind, upstream):
    schema = OURS[kind]["schema"]["openAPIV3Schema"]
    assert ("spec",) in upstream
    assert not {".".join(path): why for path, facts in upstream.items() if (why := fault(schema, path, facts))}


def test_a_dropped_field_would_be_noticed():
    schema = OURS["PropagationPolicy"]["schema"]["openAPIV3Schema"]
    assert fault(schema, ("spec", "resourceSelectors", "[]", "unheardOf"), ["string"]) == "is dropped"


@pytest.mark.skipif("KARMADA_CRDS" not in os.environ, reason="KARMADA_CRDS names no folder of Karmada's CRDs")
def test_the_list_is_upstreams():
    upstream = {}
    for crd in (each.obj["spec"] for each in read_manifests([os.environ["KARMADA_CRDS"]], recursive=True)):
        if (kind := crd["names"]["kind"]) in OURS:
            [version] = (each for each in crd["versions"] if each["name"] == OURS[kind]["name"])
            upstream[kind] = dict(fields(version["schema"]["openAPIV3Schema"]))
    assert upstream == listed()
