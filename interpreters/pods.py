"""What every kind with pods needs: reading a pod spec, and telling a part's pods which part they are."""

from collections.abc import Collection, Iterator

from federation.api.components import Part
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


def pod_images(spec: Obj, pointer: str) -> list[str]:
    """JSON pointers to the images of the pod spec at `pointer`.

    Init containers are left out, as Karmada leaves them: a policy that sets every tag does not mean theirs.
    """
    containers = enumerate(spec.get("containers") or ())
    return [f"{pointer}/containers/{index}/image" for index, container in containers if container.get("image")]


def part_values(part: Part, divisible_names: Collection[str]) -> dict[str, str]:
    """What a part must know to take its slice of the input. Share, offset and total count divisible pods."""
    shares = [sum(counts.get(name, 0) for name in divisible_names) for counts in part.layout]
    values = {
        "index": part.index,
        "count": len(shares),
        "share": shares[part.index],
        "offset": sum(shares[: part.index]),
        "total": sum(shares),
    }
    return {key: str(value) for key, value in values.items()}


def set_part_variables(container: Obj, values: dict[str, str]) -> None:
    """Gives a container `part_values` as FEDERATION_PART_*, first, so that its other variables can refer to them."""
    ours = {f"FEDERATION_PART_{key.upper()}": value for key, value in values.items()}
    theirs = [variable for variable in container.get("env") or () if variable.get("name") not in ours]
    container["env"] = [*({"name": name, "value": value} for name, value in ours.items()), *theirs]


def controller_name(pod: Obj, api_version: str, kind: str) -> str | None:
    """The name of the pod's owner of that kind, if it has one."""
    for owner in pod["metadata"].get("ownerReferences") or ():
        if owner["kind"] == kind and owner["apiVersion"] == api_version:
            name: str = owner["name"]
            return name
    return None
