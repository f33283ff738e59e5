import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.binding import binding_names, copy_state
from federation.api.errors import Invalid
from federation.api.objects import Kind, Ref
from federation.api.quantity import format_quantity, parse_quantity
from federation.api.selectors import LabelSelector


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [("1", 1000), (0.5, 500), ("250m", 250), ("1n", 1), (".5k", 500_000), ("1e3", 10**6), ("1.5Gi", 1500 << 30)],
)
def test_quantities(text, thousandths):
    assert parse_quantity(text) == thousandths


@pytest.mark.parametrize("text", ["", "2g", "1 Gi", "1GB", "1e999", "\N{ARABIC-INDIC DIGIT ONE}", True, None])
def test_what_is_no_quantity_names_its_field(text):
    with pytest.raises(Invalid, match=r"spec\.memory"):
        parse_quantity(text, "spec.memory")


@settings(derandomize=True, database=None)
@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**40), st.sampled_from([1, 1000, 1000 << 20]))
def test_a_quantity_reads_back_exactly(resource, count, unit):
    assert parse_quantity(format_quantity(resource, count * unit)) == count * unit


@pytest.mark.parametrize(
    ("operator", "values", "matched"),
    [("In", ["a"], "a"), ("NotIn", ["a"], "b-"), ("Exists", [], "ab"), ("DoesNotExist", [], "-")],
)
def test_label_requirements(operator, values, matched):
    selector = LabelSelector.parse({"matchExpressions": [{"key": "k", "operator": operator, "values": values}]})
    labels = {"a": {"k": "a"}, "b": {"k": "b"}, "-": {}}
    assert "".join(name for name in labels if selector.matches(labels[name])) == matched


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("SparkApplication", "spark-pi", "spark-pi-sparkapplication"),
        ("ClusterRole", "system:Reader_1", "system.reader-1-clusterrole"),
    ],
)
def test_a_binding_has_karmadas_name(kind, name, expected):
    assert binding_names(Ref(Kind("", kind), "", name), "uid")[0] == expected


def test_long_names_stay_valid_and_apart():
    names = [name for end in "ab" for name in binding_names(Ref(Kind("", "Secret"), "ns", "x" * 252 + end), end)]
    assert len(set(names)) == 4
    assert max(map(len, names)) <= 253


@pytest.mark.parametrize(
    ("entry", "state"),
    [
        ({}, "Pending"),
        ({"appliedMessage": "waiting until ConfigMap a/b has reached east"}, "Pending"),
        ({"appliedMessage": "conflict: it already exists"}, "Blocked"),
        ({"applied": True, "health": "Healthy"}, "Healthy"),
        ({"phase": "Running", "lastSeen": "2026-01-01T00:00:00Z"}, "Unknown"),
    ],
)
def test_a_copy_in_one_word(entry, state):
    assert copy_state(entry) == state
