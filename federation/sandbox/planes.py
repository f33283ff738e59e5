"""Real Kubernetes control planes on loopback, which share one etcd."""

import asyncio
import base64
import secrets
from contextlib import suppress
from pathlib import Path

import trustme
import yaml

from federation.api.objects import Obj
from federation.api.resources import NAMESPACE, ROLE, ROLE_BINDING, SERVICE_ACCOUNT, Resource
from federation.kube.access import Access, Fixed, tls_context
from federation.kube.client import Client
from federation.kube.errors import Conflict
from federation.sandbox.processes import Probe, Process, free_port, listens
from federation.sandbox.tools import NO_STREAMING_LISTS
from federation.spark.rbac import DRIVER_RULES

HUB = "hub"

_DRIVER_ACCOUNTS = ("spark", "spark-operator-spark")
_DRIVER_ROLE = "sandbox-spark-driver"
_HOUSEKEEPING = (
    "garbage-collector",
    "namespace",
    "serviceaccount",
    "serviceaccount-token",
    "root-ca-certificate-publisher",
    "clusterrole-aggregation",
    "persistentvolumeclaim-protection",
)
# Without the node lifecycle controller, Nodes stay Ready with no heartbeats.
_WORKLOADS = (
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "cronjob",
    "ttl-after-finished",
    "disruption",
    "resourcequota",
    "pod-garbage-collector",
)


class Authority:
    """A fresh certificate authority. Its own key is never written down."""

    def __init__(self, folder: Path) -> None:
        self._issuer, self._folder = trustme.CA(), folder
        self.pem = self._issuer.cert_pem.bytes().decode()
        self.file = folder / "ca.crt"
        self.file.write_text(self.pem)

    def issue(self, name: str) -> tuple[Path, Path]:
        """The files of a certificate for loopback, good for a server or a client, and of its key."""
        leaf = self._issuer.issue_cert("127.0.0.1", "localhost", common_name=name)
        certificate, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        leaf.cert_chain_pems[0].write_to_path(certificate)
        leaf.private_key_pem.write_to_path(key)
        return certificate, key


class Etcd:
    """It admits only clients with a certificate from the sandbox's authority, such as its own."""

    def __init__(self, folder: Path, tools: Path, authority: Authority) -> None:
        port = free_port()
        self.address, peer = f"https://127.0.0.1:{port}", f"https://127.0.0.1:{free_port()}"
        self.certificate, self.key = authority.issue("etcd")
        tls = {"cert-file": self.certificate, "key-file": self.key, "trusted-ca-file": authority.file}
        flags = {
            "data-dir": folder / "etcd",
            "listen-client-urls": self.address,
            "advertise-client-urls": self.address,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "heartbeat-interval": 50,
            "election-timeout": 250,
            "unsafe-no-fsync": "true",
            "logger": "zap",
            "log-level": "warn",
        }
        for prefix in ("", "peer-"):
            flags |= {prefix + name: value for name, value in (tls | {"client-cert-auth": "true"}).items()}
        self.process = Process(folder, "etcd", [tools / "etcd", *_flags(flags)], lambda: listens(port))
        self.etcdctl = [
            str(tools / "etcdctl"),
            *_flags({"endpoints": self.address, "cacert": authority.file, "cert": self.certificate, "key": self.key}),
        ]
        """The start of a command that talks to this etcd."""


class Plane:
    """One cluster's control plane. The hub's has no scheduler and no workload controllers, so nothing runs there."""

    def __init__(self, name: str, folder: Path, tools: Path, authority: Authority, etcd: Etcd) -> None:
        self.name = name
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.authority = authority.pem
        self.token = secrets.token_urlsafe(32)
        """An administrator's."""
        self.kubeconfig = folder / f"{name}.kubeconfig"
        self.client = connect(name, self.server, self.authority, self.token)

        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(yaml.safe_dump(self._kubeconfig()))
        certificate, key = authority.issue(name)
        tokens = key.with_suffix(".tokens")
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")

        server = {
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "token-auth-file": tokens,
            "anonymous-auth": "false",
            "authorization-mode": "RBAC",
            "etcd-servers": etcd.address,
            "etcd-prefix": f"/{name}",
            "etcd-cafile": authority.file,
            "etcd-certfile": certificate,
            "etcd-keyfile": key,
            "kubelet-certificate-authority": authority.file,
            "kubelet-client-certificate": certificate,
            "kubelet-client-key": key,
            "kubelet-preferred-address-types": "InternalIP",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": certificate,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/16",
            "disable-admission-plugins": "TaintNodesByCondition",
            "enable-priority-and-fairness": "false",
            "profiling": "false",
            "shutdown-watch-termination-grace-period": "1s",
        }
        client = {
            "kubeconfig": self.kubeconfig,
            "leader-elect": "false",
            "secure-port": 0,
            "kube-api-qps": 1000,
            "kube-api-burst": 2000,
        }
        controllers = _HOUSEKEEPING if name == HUB else _HOUSEKEEPING + _WORKLOADS
        manager = {
            "controllers": ",".join(f"{controller}-controller" for controller in controllers),
            "service-account-private-key-file": key,
            "root-ca-file": authority.file,
        }

        def process(program: str, flags: Obj, ready: Probe | None = None) -> Process:
            command = [tools / f"kube-{program}", *_flags(flags), NO_STREAMING_LISTS]
            return Process(folder, f"{name}-{program}", command, ready)

        self.api_server = process("apiserver", server, self._serving)
        self.manager = process("controller-manager", client | manager, self._managed)
        self.scheduler = None if name == HUB else process("scheduler", client)

    async def notice_crds(self) -> None:
        """The garbage collector looks for new kinds only every 30 s, or when it starts."""
        if self.manager.running:
            await self.manager.kill()
            await self.manager.start()

    async def create_namespace(self, name: str) -> None:
        """A namespace that takes pods at once. In a member, it has the accounts that Spark drivers use."""
        with suppress(Conflict):
            await self.client.create(NAMESPACE, {"metadata": {"name": name}})

        async def apply(resource: Resource, called: str, **body: object) -> None:
            obj = {"metadata": {"namespace": name, "name": called}, **body}
            await self.client.apply(resource, obj, manager="sandbox")

        steps = [apply(SERVICE_ACCOUNT, "default")]
        if self.name != HUB:
            subjects = [{"kind": "ServiceAccount", "namespace": name, "name": each} for each in _DRIVER_ACCOUNTS]
            steps += [
                *(apply(SERVICE_ACCOUNT, each) for each in _DRIVER_ACCOUNTS),
                apply(ROLE, _DRIVER_ROLE, rules=DRIVER_RULES),
                apply(ROLE_BINDING, _DRIVER_ROLE, roleRef={"kind": "Role", "name": _DRIVER_ROLE}, subjects=subjects),
            ]
        await asyncio.gather(*steps)

    async def _serving(self) -> bool:
        return [line async for line in self.client.lines("/readyz", silence=5)] == [b"ok"]

    async def _managed(self) -> Obj:
        return await self.client.get(SERVICE_ACCOUNT, "kube-system", "default")

    def _kubeconfig(self) -> Obj:
        name, authority = self.name, base64.b64encode(self.authority.encode()).decode()
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": self.server, "certificate-authority-data": authority}}],
            "users": [{"name": name, "user": {"token": self.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }


def connect(name: str, server: str, authority: str, token: str) -> Client:
    return Client(Fixed(Access(server, tls_context(authority), f"Bearer {token}", authority=authority)), name)


def _flags(values: Obj) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items()]
