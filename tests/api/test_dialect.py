import pytest
import yaml

from federation.api.dialect import MAX_DEPTH, Malformed, dump_yaml, load_documents

SCALARS = {
    "y": True,
    "N": False,
    "off": False,
    "yEs": "yEs",
    "~": None,
    "1e3": 1000,
    "0o644": 420,
    "0644": 420,
    "0x1F": 31,
    "1_000": 1000,
    "08": 8,
    "1.10": 1.1,
    ".5": 0.5,
    "1:30": "1:30",
    "2026-01-01": "2026-01-01",
    "2026-01-01T00:00:00Z": "2026-01-01T00:00:00Z",
    "1.2.3": "1.2.3",
    "512m": "512m",
    "=": "=",
}


def load(text):
    [document] = load_documents(text)
    return document.value


@pytest.mark.parametrize(("text", "value"), SCALARS.items())
def test_scalars_are_read_as_kubectl_reads_them(text, value):
    found = load(f"a: {text}")["a"]
    assert (found, type(found)) == (value, type(value))


def test_keys_are_strings():
    assert load("{1: a, y: b}") == {"1": "a", "true": "b"}


def test_what_is_written_reads_back_the_same():
    value = {text: [text, parsed] for text, parsed in SCALARS.items()} | {"<<": ["", " a", "a\nb \n", ".inf", "é"]}
    assert load(dump_yaml(value)) == yaml.safe_load(dump_yaml(value)) == value


def test_merges_and_anchors():
    assert load("a: &a {x: 1, z: 1}\nb: {<<: [*a, {z: 3, w: 3}], x: 2}")["b"] == {"x": 2, "z": 1, "w": 3}


def test_a_series_of_json_objects():
    assert [(each.value, each.line) for each in load_documents('{"a": 1}\n\n{"b":\t1e3}')] == [
        ({"a": 1}, 1),
        ({"b": 1000}, 3),
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\na: 2", 2, "appears twice"),
        ('{"a": 1,\n"a": 2}', 2, "appears twice"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("a:\u00a01\nb: 1", 2, "no-break space"),
        ("a: 1\nb: *c", 2, "names no anchor"),
        ("a: &a [*a]", 1, "names no anchor"),
        ("a: .nan", 1, "JSON can hold"),
        ('{"a": NaN}', 1, "JSON can hold"),
        ("a: 1\nb: \x00", 2, "control characters"),
        ("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), 1, "levels deep"),
        ('{"a":' * 100_000, 1, "levels deep"),
        ("k0: &k0 [a]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)), 21, "aliases expand"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_has_its_line(text, line, cause):
    with pytest.raises(Malformed, match=cause) as refusal:
        load_documents(text)
    assert refusal.value.line == line
