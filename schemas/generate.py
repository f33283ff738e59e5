"""Writes the JSON Schemas in this folder from the CRDs. Run it after changing a model."""

import json
from pathlib import Path

from federation.api.crds import hub_crds
from federation.spark.crds import spark_crds

_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}
_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
_METADATA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "namespace": {"type": "string"},
        "labels": _TEXTS,
        "annotations": _TEXTS,
    },
}


def files():
    """The text of each file, by its path here. The layout is the one that kubeconform and editors' catalogs use."""
    schemas, choices = {}, []
    for crd in (*hub_crds(), *spark_crds()):
        group, kind = crd["spec"]["group"], crd["spec"]["names"]["kind"]
        for version in crd["spec"]["versions"] if not kind.endswith("Binding") else ():
            path = f"{group}/{kind.lower()}_{version['name']}.json"
            names = {"apiVersion": {"const": f"{group}/{version['name']}"}, "kind": {"const": kind}}
            schema = _plain(version["schema"]["openAPIV3Schema"])
            schema["properties"] |= names | {"metadata": _METADATA, "status": {"type": "object"}}
            schemas[path] = _DRAFT | {"title": kind} | schema | {"required": [*names, "metadata", "spec"]}
            choices.append({"if": {"properties": names, "required": [*names]}, "then": {"$ref": path}})
    schemas["all.json"] = _DRAFT | {"description": "Chooses a schema by apiVersion and kind.", "allOf": choices}
    return {path: json.dumps(schema, indent=1) + "\n" for path, schema in schemas.items()}


def _plain(node):
    """A CRD's schema as plain JSON Schema, where unknown fields are allowed unless it says otherwise."""
    plain = {key: value for key, value in node.items() if not key.startswith("x-kubernetes-") and key != "nullable"}
    if "properties" in node:
        plain["properties"] = {name: _plain(each) for name, each in node["properties"].items()}
        plain["additionalProperties"] = "x-kubernetes-preserve-unknown-fields" in node
    for key in node.keys() & {"items", "additionalProperties"}:
        plain[key] = _plain(node[key])
    return plain


if __name__ == "__main__":
    for name, text in files().items():
        (target := Path(__file__).parent / name).parent.mkdir(exist_ok=True)
        target.write_text(text)
