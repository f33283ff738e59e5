"""The plug-ins' test cases, which are data: one YAML document in cases/ for each kind.

A document has a `workload` and its `cases`. A case says what `it` shows, changes the workload `with` a merge patch,
and gives what one or more operations must return. A resulting object is written as a merge patch of that workload.
"""

from pathlib import Path

from federation.api.dialect import load_documents
from federation.interpret.interpreter import Report


def merged(base, patch):
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    fields = base | {key: merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in fields.items() if value is not None}


def reports_of(case):
    """The case's reports, from member1, member2 and so on. They are healthy unless they say otherwise."""
    return [Report(f"member{index}", **{"health": "Healthy"} | each) for index, each in enumerate(case["reports"], 1)]


def _cases():
    metadata = {"metadata": {"namespace": "team", "name": "app", "generation": 2, "uid": "hub-uid"}}
    for file in sorted(Path(__file__).with_name("cases").glob("*.yaml")):
        for document in load_documents(file.read_text()):
            workload = merged(metadata, document.value["workload"])
            for case in document.value["cases"]:
                yield f"{workload['kind']} {case['it']}", merged(workload, case.get("with", {})), case


CASES = list(_cases())
