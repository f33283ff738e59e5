from types import SimpleNamespace

from federation.api.objects import Kind, Ref
from federation.hub.bindings import Stored
from federation.hub.dependencies import Dependencies

USER, NEED = (Ref(Kind("", "ConfigMap"), "team", name) for name in ("user", "need"))


def binding(name):
    user, need = ({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "team", "name": r.name} for r in (USER, NEED))
    spec = {"resource": user, "dependencies": [need], "clusters": [{"name": "a"}]}
    metadata = {"namespace": "team", "name": name}
    return Stored.of({"apiVersion": "v1", "kind": "ResourceBinding", "metadata": metadata, "spec": spec})


def test_a_workload_has_its_needs_until_its_last_binding_goes():
    dependencies = Dependencies(SimpleNamespace(want=lambda *_: None), lambda _: None)
    for name in ("own", "stand-in"):
        dependencies.update(("team", name), binding(name))
    dependencies.update(("team", "stand-in"), None)
    assert dependencies.leads_to(USER, NEED)
    dependencies.update(("team", "own"), None)
    assert not dependencies.leads_to(USER, NEED)
