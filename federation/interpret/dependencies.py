"""The objects that a pod spec names."""

from collections.abc import Iterator

from federation.api.objects import Kind, Obj, Ref, dig
from federation.interpret.interpreter import Dependency

# Every namespace of every cluster has its own.
_LOCAL = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
_VOLUMES_WITH_SECRET_REF = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")


def pod_dependencies(spec: Obj, namespace: str) -> list[Dependency]:
    """The ConfigMaps, Secrets, ServiceAccount and claims that a pod spec names, each once."""
    named = {(kind, name) for kind, name in _references(spec) if name} - _LOCAL
    return [core_dependency(kind, namespace, name) for kind, name in sorted(named)]


def core_dependency(kind: str, namespace: str, name: str) -> Dependency:
    return Dependency("v1", Ref(Kind("", kind), namespace, name))


def _references(spec: Obj) -> Iterator[tuple[str, str | None]]:
    yield "ServiceAccount", spec.get("serviceAccountName") or spec.get("serviceAccount")
    for secret in spec.get("imagePullSecrets") or ():
        yield "Secret", dig(secret, "name")
    for group in ("initContainers", "containers", "ephemeralContainers"):
        for container in spec.get(group) or ():
            for source in container.get("envFrom") or ():
                yield "ConfigMap", dig(source, "configMapRef", "name")
                yield "Secret", dig(source, "secretRef", "name")
            for variable in container.get("env") or ():
                yield "ConfigMap", dig(variable, "valueFrom", "configMapKeyRef", "name")
                yield "Secret", dig(variable, "valueFrom", "secretKeyRef", "name")
    for volume in spec.get("volumes") or ():
        yield "PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName")
        yield "ConfigMap", dig(volume, "configMap", "name")
        yield "Secret", dig(volume, "secret", "secretName") or dig(volume, "azureFile", "secretName")
        yield "Secret", dig(volume, "csi", "nodePublishSecretRef", "name")
        for driver in _VOLUMES_WITH_SECRET_REF:
            yield "Secret", dig(volume, driver, "secretRef", "name")
        for source in dig(volume, "projected", "sources", default=()):
            yield "ConfigMap", dig(source, "configMap", "name")
            yield "Secret", dig(source, "secret", "name")
