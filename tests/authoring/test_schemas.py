import json
from pathlib import Path

from jsonschema import Draft7Validator
from referencing import Registry, Resource

from federation.api.manifests import read_manifests
from schemas.generate import files
from tests.authoring.builders import deployment, policy

ROOT = Path(__file__).parents[2]
SHIPPED = {path.relative_to(ROOT / "schemas").as_posix(): path.read_text() for path in ROOT.glob("schemas/**/*.json")}


def test_the_schemas_are_current():
    stale = {name for name, _ in SHIPPED.items() ^ files().items()}
    assert not stale, "run `python schemas/generate.py`"


def test_an_editor_accepts_the_examples_and_marks_a_misspelling():
    registry = Registry().with_resources((name, Resource.from_contents(json.loads(SHIPPED[name]))) for name in SHIPPED)
    editor = Draft7Validator(registry.contents("all.json"), registry=registry)
    for manifest in read_manifests([str(ROOT / "policies")]):
        editor.validate(manifest.obj)
    [error] = editor.iter_errors(policy(deployment(), placement={"clusterAfinity": {}}))
    assert (error.json_path, error.validator) == ("$.spec.placement", "additionalProperties")
