"""What the hub's API server refuses, it refuses with a sentence, and offline commands refuse it too."""

import pytest

from e2e.support import eventually, kubectl, policy, resource_of
from e2e.workloads import config_map, override
from federation.api.errors import Invalid
from federation.api.override import Override
from federation.api.policy import Policy
from federation.kube.errors import ApiError
from tests.interpreters.cases import merged

SELECTOR = {"apiVersion": "v1", "kind": "ConfigMap"}
GROUP = {"affinityName": "a", "clusterNames": ["m"]}
OVERFLOW = {"overflowAffinities": [{"affinityName": "b"}]}
SAME = {"groupByLabelKey": "team"}
PLACEMENTS = {
    "cannot both be set": {"clusterAffinity": {}, "clusterAffinities": [GROUP]},
    "each of clusterAffinities needs its own affinityName": {"clusterAffinities": [GROUP, GROUP]},
    "overflowAffinities need Divided": {"clusterAffinities": [GROUP | OVERFLOW]},
    "overflowAffinities need a first group": {"clusterAffinities": [{"affinityName": "a"} | OVERFLOW]},
    "maxGroups cannot be lower than minGroups": {"spreadConstraints": [{"minGroups": 3, "maxGroups": 2}]},
    "spreadByField and spreadByLabel": {"spreadConstraints": [{"spreadByField": "cluster", "spreadByLabel": "a"}]},
    "only one entry for each field": {"spreadConstraints": [{"spreadByField": "cluster"}, {}]},
    "also needs a spread constraint by cluster": {"spreadConstraints": [{"spreadByField": "region"}]},
    "cannot group by the same label": {"workloadAffinity": {"affinity": SAME, "antiAffinity": SAME}},
    "In and NotIn need values": {
        "clusterAffinity": {"labelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}
    },
}
POLICIES = {words: {"placement": placement} for words, placement in PLACEMENTS.items()} | {
    "every resource selector needs a name": {"preemption": "Always", "resourceSelectors": [SELECTOR]},
    "association is not supported": {"association": True},
    "already covers every member": {
        "suspension": {"dispatching": True, "dispatchingOnClusters": {"clusterNames": ["m"]}}
    },
    "only with purgeMode: Gracefully": {
        "failover": {"application": {"decisionConditions": {}, "purgeMode": "Never", "gracePeriodSeconds": 1}}
    },
}
OVERRIDES = {
    "cannot be set together with targetCluster": {"targetCluster": {"clusterNames": ["m"]}},
    "either json or yaml": {"overrideRules": [{"overriders": {"fieldOverrider": [{"fieldPath": "/data/a"}]}}]},
    "add and replace need a value": {
        "overrideRules": [{"overriders": {"imageOverrider": [{"component": "Tag", "operator": "add"}]}}]
    },
}
CONTRADICTIONS = [
    pytest.param(model, merged(base, {"spec": spec}), words, id=words)
    for model, base, specs in (
        (Policy, policy(config_map("default")), POLICIES),
        (Override, override(config_map("default")), OVERRIDES),
    )
    for words, spec in specs.items()
]


@pytest.mark.parametrize(("model", "obj", "words"), CONTRADICTIONS)
async def test_a_contradiction_is_refused(hub_controller, hub, model, obj, words):
    with pytest.raises(ApiError, match=words):
        await hub.create(resource_of(obj), obj, dryRun="All")
    with pytest.raises(Invalid, match=words):
        model.parse(obj)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"resourceSelectors": [SELECTOR | {"namespace": "other"}]}, "selects only in its own namespace"),
        ({"resourceSelectors": []}, "spec.resourceSelectors"),
        ({"propagateDependencies": True}, 'unknown field "spec.propagateDependencies"'),
    ],
    ids=["another namespace", "no selector", "unknown field"],
)
async def test_kubectl_apply_says_why(hub_controller, spec, words):
    stdin = [merged(policy(config_map("default")), {"spec": spec})]
    await eventually(
        lambda: kubectl(hub_controller.hub, "apply", "--dry-run=server", "-f-", stdin=stdin, check=False),
        lambda done: done.returncode and words in done.stderr,
    )


async def test_older_names_of_purge_modes_are_understood(hub_controller, hub):
    application = {"decisionConditions": {}, "purgeMode": "Graciously", "gracePeriodSeconds": 1}
    obj = policy(config_map("default"), failover={"application": application})
    stored = await hub.create(resource_of(obj), obj, dryRun="All")
    assert Policy.parse(stored).spec.failover.application.purge_mode == "Gracefully"
