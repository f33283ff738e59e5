"""Karmada's precedence: namespaced first, then priority, then name over labels over kind, then the policy's name."""

import itertools

import pytest

from federation.api.policy import Policy
from federation.policy.match import Policies

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "team", "name": "web"}}
WEB["metadata"]["labels"] = {"tier": "front", "app": "web"}
NAME, LABELS, KIND = {"name": "web"}, {"labelSelector": {"matchLabels": {"tier": "front"}}}, {}


def policy(name, *selectors, namespace="team", **spec):
    spec["resourceSelectors"] = [{"apiVersion": "apps/v1", "kind": "Deployment"} | each for each in selectors]
    metadata = {"namespace": namespace, "name": name}
    return Policy.parse({"apiVersion": "v", "kind": "PropagationPolicy", "metadata": metadata, "spec": spec})


def shelved(*policies):
    found = Policies()
    for each in policies:
        found.set(each.metadata.namespace, each.name, each)
    return found


def test_precedence_between_any_two_whichever_comes_first():
    best_first = [
        policy("z", KIND, priority=1),
        policy("y", KIND, NAME),
        policy("a", LABELS),
        policy("b", LABELS),
        policy("c", KIND),
        policy("d", NAME, priority=-1),
        policy("e", KIND, namespace="", priority=100),
        policy("f", NAME, namespace=""),
    ]
    for better, worse in itertools.combinations(best_first, 2):
        assert shelved(better, worse).choose(WEB) is shelved(worse, better).choose(WEB) is better


@pytest.mark.parametrize(
    ("selector", "namespace", "selects"),
    [
        (NAME | {"labelSelector": {"matchLabels": {"tier": "back"}}}, "team", True),
        ({"name": "other"} | LABELS, "team", False),
        ({"labelSelector": {}}, "team", True),
        ({"labelSelector": {"matchLabels": {"app": "web", "tier": "back"}}}, "team", False),
        ({"labelSelector": {"matchExpressions": [{"key": "x", "operator": "NotIn", "values": ["y"]}]}}, "team", True),
        ({"labelSelector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}}, "team", False),
        ({"kind": "StatefulSet"}, "team", False),
        ({"apiVersion": "example.com/v1"}, "team", False),
        (KIND, "other", False),
        ({"namespace": "team"}, "other", False),
        ({"namespace": "team"}, "", True),
        ({"namespace": "other"}, "", False),
    ],
)
def test_what_a_selector_selects(selector, namespace, selects):
    assert bool(shelved(policy("p", selector, namespace=namespace)).choose(WEB)) is selects


@pytest.mark.parametrize(
    ("holder", "rival", "preempts"),
    [
        ({}, {"priority": 1}, False),
        ({}, {"priority": 1, "preemption": "Always"}, True),
        ({}, {"preemption": "Always"}, False),
        ({"namespace": "", "priority": 9}, {"preemption": "Always"}, True),
        ({}, {"namespace": "", "priority": 9, "preemption": "Always"}, False),
        ({"namespace": ""}, {"namespace": "", "priority": 1, "preemption": "Always"}, True),
    ],
)
def test_a_claim_is_kept_unless_preempted(holder, rival, preempts):
    holder, rival = policy("holder", KIND, **holder), policy("a-rival", NAME, **rival)
    chosen = shelved(holder, rival).choose(WEB, (holder.metadata.namespace, holder.name))
    assert chosen is (rival if preempts else holder)


def test_a_claim_ends_when_its_policy_no_longer_selects():
    policies = shelved(policy("holder", NAME), policy("next", KIND), policy("holder", {"name": "other"}))
    assert policies.choose(WEB, ("team", "holder")).name == "next"
    for name in ("holder", "next"):
        policies.set("team", name, None)
    assert policies.choose(WEB, ("team", "holder")) is None
    assert not policies.kinds


def test_an_empty_scheduler_name_means_the_default():
    assert policy("p", KIND, schedulerName="").spec.scheduler_name == "default-scheduler"


def test_policies_that_share_labels_are_found_and_forgotten():
    def selector(app):
        among = {"key": "app", "operator": "In", "values": ["spare", app]}
        return {"labelSelector": {"matchLabels": {"tier": "front"}, "matchExpressions": [among]}}

    apps = {"a": "web", "b": "other", "c": "web", "d": "web"}
    policies = shelved(*(policy(name, selector(app), selector(app)) for name, app in apps.items()))
    for left in ("acd", "cd", "d"):
        assert "".join(match.policy.name for match in policies.matching(WEB)) == left
        policies.set("team", left[0], None)
    assert not policies.matching(WEB)
