"""What a container finds in its mounts and its environment."""

import base64
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from federation.api.objects import Obj, dig
from federation.api.resources import CONFIG_MAP, SECRET, SERVICE_ACCOUNT, Resource
from federation.sandbox.kubelet.pod import Pod

SERVICE_ACCOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
TOKEN_SECONDS = 7 * 24 * 3600
"""Nothing here renews a token, so it is asked to outlive the sandbox."""


def mounts_of(pod: Pod, container: Obj) -> list[tuple[Obj, Obj]]:
    """A container's mounts, each with its volume."""
    volumes = {volume["name"]: volume for volume in pod.obj["spec"].get("volumes", [])}
    return [(mount, volumes[mount["name"]]) for mount in container.get("volumeMounts", [])]


async def read_file(pod: Pod, path: str) -> bytes | None:
    """The file that the main container would see at this path, if a volume provides it."""
    for mount, volume in mounts_of(pod, pod.container):
        if PurePosixPath(path).is_relative_to(mount["mountPath"]):
            inside = mount.get("subPath", "") / PurePosixPath(path).relative_to(mount["mountPath"])
            if (content := (await files_of(pod, volume)).get(str(inside))) is not None:
                return content
    return None


async def files_of(pod: Pod, volume: Obj) -> dict[str, bytes]:
    """A volume's files by relative path. Kinds that Kubernetes does not fill start empty."""
    files: dict[str, bytes] = {}
    for source in dig(volume, "projected", "sources", default=[volume]):
        for field, resource in (("configMap", CONFIG_MAP), ("secret", SECRET)):
            if reference := source.get(field):
                data = await _data(pod, resource, reference)
                items = reference.get("items") or [{"key": key, "path": key} for key in data]
                files |= {item["path"]: data[item["key"]] for item in items if item["key"] in data}
        for item in dig(source, "downwardAPI", "items", default=[]):
            if "fieldRef" in item:
                files[item["path"]] = _field(pod, item["fieldRef"]["fieldPath"]).encode()
        if request := source.get("serviceAccountToken"):
            files[request["path"]] = (await _token(pod)).encode()
    return files


async def environment_of(pod: Pod, container: Obj) -> dict[str, str]:
    env: dict[str, str] = {}
    for source in container.get("envFrom", []):
        for field, resource in (("configMapRef", CONFIG_MAP), ("secretRef", SECRET)):
            if field in source:
                data = await _data(pod, resource, source[field])
                env |= {source.get("prefix", "") + key: value.decode() for key, value in data.items()}
    for variable in container.get("env", []):
        name, source = variable["name"], variable.get("valueFrom", {})
        if not source:
            env[name] = expand(variable.get("value", ""), env)
        elif "fieldRef" in source:
            env[name] = _field(pod, source["fieldRef"]["fieldPath"])
        for field, resource in (("configMapKeyRef", CONFIG_MAP), ("secretKeyRef", SECRET)):
            if field in source and (value := (await _data(pod, resource, source[field])).get(source[field]["key"])):
                env[name] = value.decode()
    return env


def expand(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes' `$(NAME)` references. `$$` is a dollar sign, and an unknown name stays as it is."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda found: "$" if found[1] is None else env.get(found[1], found[0]), text)


async def _data(pod: Pod, resource: Resource, reference: Obj) -> dict[str, bytes]:
    name = reference.get("name") or reference["secretName"]
    read = pod.client.find if reference.get("optional") else pod.client.get
    obj = await pod.insist(lambda: read(resource, pod.namespace, name))
    encoded = dig(obj, "data" if resource is SECRET else "binaryData", default={})
    plain = {} if resource is SECRET else dig(obj, "data", default={})
    return {key: base64.b64decode(value) for key, value in encoded.items()} | {
        key: value.encode() for key, value in plain.items()
    }


async def _token(pod: Pod) -> str:
    path = SERVICE_ACCOUNT.path(pod.namespace, pod.obj["spec"]["serviceAccountName"], "token")
    bound = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
    request = {"spec": {"expirationSeconds": TOKEN_SECONDS, "boundObjectRef": bound}}
    token: str = (await pod.insist(lambda: pod.client.request("POST", path, request)))["status"]["token"]
    return token


def _field(pod: Pod, path: str) -> str:
    if path.startswith("status."):
        return pod.address if "podIP" in path else "127.0.0.1"
    steps, _, key = path.removesuffix("']").partition("['")
    value = dig(pod.obj, *steps.split("."), *([key] if key else []), default="")
    return "\n".join(f'{key}="{text}"' for key, text in value.items()) if isinstance(value, dict) else str(value)
