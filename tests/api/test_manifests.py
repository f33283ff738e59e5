import json

import pytest

from federation.api.manifests import MAX_BYTES, FileError, read_manifests

TEXT = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
data:
  app.conf: |
    café
    two
"""
OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"app.conf": "café\ntwo\n"}}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (file := tmp_path / "in.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_manifests([str(file)])

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n# nothing\n---\n{TEXT}...\n---\n",
        json.dumps(OBJECT, indent="\t").encode("utf-8-sig"),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}),
        json.dumps({"apiVersion": "v1", "kind": "ConfigMapList", "items": [dict([*OBJECT.items()][2:])]}),
    ],
    ids=["plain", "crlf", "bom", "utf-16", "empty documents", "json", "list", "typed list"],
)
def test_every_form_gives_the_same_object(read, content):
    assert [each.obj for each in read(content)] == [OBJECT]


def test_a_folder_is_read_in_order_and_only_deeper_on_request(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.yml", "a.json", "notes.txt", "sub/c.yaml"):
        (tmp_path / name).write_text(TEXT)
    for recursive, names in ((False, ["a.json", "b.yml"]), (True, ["a.json", "b.yml", "sub/c.yaml"])):
        found = read_manifests([str(tmp_path)], recursive)
        assert [each.file for each in found] == [str(tmp_path / name) for name in names]


def test_a_field_has_its_line(read):
    listed = (
        "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Pod\n  spec:\n    ports:\n    - 1\n    - 2\n"
    )
    _, second, item = read(f"{TEXT}---\n{TEXT}---\n{listed}")
    assert [second.line(field) for field in ("", "metadata.name", "data.app.conf", "data.absent")] == [10, 13, 15, 14]
    assert [item.line(field) for field in ("", "spec.ports[1]")] == [22, 27]
    assert str(item.error("spec", "wrong")).endswith("in.yaml:24: spec: wrong")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("latin-1"), ":7: it is not UTF-8"),
        (TEXT.replace("kind", "Kind"), ":1: kind: it is missing"),
        (TEXT.replace("name: a", "name: 12"), ":4: metadata.name: expected a string"),
        (TEXT.replace("name: a", "labels: {on-call: yes}"), ":4: metadata.labels.on-call: expected a string"),
        (f"{TEXT}---\n- a", ":10: expected a Kubernetes object"),
        (TEXT + TEXT, ":9: the key 'apiVersion' appears twice"),
        (b"#" * (MAX_BYTES + 1), "larger than 16 MiB"),
    ],
    ids=lambda value: value[:20] if value[0] == ":" else "",
)
def test_a_fault_names_its_file_and_line(read, content, message):
    with pytest.raises(FileError, match=f"in.yaml.*{message}"):
        read(content)
