"""What no policy can propagate."""

from collections.abc import Container, Iterable

from federation.api.cluster import Cluster
from federation.api.marks import SYSTEM_NAMESPACE
from federation.api.objects import Kind, Obj, Ref

_LOCAL_KINDS = {
    Kind("", "Event"),
    Kind("", "Node"),
    Kind("events.k8s.io", "Event"),
    Kind("coordination.k8s.io", "Lease"),
}
_IN_EVERY_NAMESPACE = {(Kind("", "ConfigMap"), "kube-root-ca.crt"), (Kind("", "ServiceAccount"), "default")}
_NAMESPACE = Kind("", "Namespace")
_SECRET = Kind("", "Secret")
_API_SERVICE = Ref(Kind("", "Service"), "default", "kubernetes")
_CREDENTIAL = "it is a member's credential"


def is_reserved_kind(kind: Kind) -> bool:
    return kind in _LOCAL_KINDS or kind.group.endswith(".karmada.io")


def credentials_of(clusters: Iterable[Cluster]) -> set[Ref]:
    secrets = (secret for each in clusters for secret in (each.spec.secret_ref, each.spec.impersonator_secret_ref))
    return {Ref(_SECRET, secret.namespace, secret.name) for secret in secrets if secret}


def why_reserved(obj: Obj, credentials: Container[Ref] = (), own_namespace: str = SYSTEM_NAMESPACE) -> str:
    """Why an object stays on the hub whatever selects it, or "" if it can be propagated."""
    ref = Ref.of(obj)
    if ref in credentials:
        return _CREDENTIAL
    namespace = ref.name if ref.kind == _NAMESPACE else ref.namespace
    if namespace.startswith(("kube-", "karmada-")) or namespace in (SYSTEM_NAMESPACE, own_namespace):
        return f"the namespace {namespace} is reserved"
    if is_reserved_kind(ref.kind) or (ref.kind, ref.name) in _IN_EVERY_NAMESPACE or ref == _API_SERVICE:
        return "it describes the hub itself"
    # Known by its shape as well as from the Cluster that names it, since the Secret is created first.
    if ref.kind == _SECRET and {"caBundle", "token"} <= {*(obj.get("data") or ()), *(obj.get("stringData") or ())}:
        return _CREDENTIAL
    return ""
