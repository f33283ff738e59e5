"""How to reach and authenticate to one API server. Only this module uses kubernetes_asyncio."""

import asyncio
import os
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from federation.api.errors import FederationError
from federation.api.objects import dig


@dataclass(frozen=True)
class Access:
    server: str
    tls: ssl.SSLContext
    authorization: str = field(default="", repr=False)
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    proxy_headers: dict[str, str] | None = field(default=None, repr=False)
    authority: str = field(default="", repr=False)
    """The trusted certificates as PEM, where they are not the system's."""
    namespace: str = "default"


class Credentials(Protocol):
    async def access(self) -> Access: ...

    def rejected(self) -> None:
        """The server answered 401."""


@dataclass
class Fixed:
    """Credentials that their owner replaces when they change."""

    current: Access

    async def access(self) -> Access:
        return self.current

    def rejected(self) -> None:
        pass


def tls_context(authority: str, verify: bool = True) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=authority or None)
    # Python 3.13 demands certificate extensions that many clusters' authorities lack, and kubectl does not.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


class Kubeconfig:
    """Credentials found as kubectl finds them: a named file, KUBECONFIG, ~/.kube/config, then the pod's own.

    They are read again every minute and after a 401, which renews exec-plugin tokens, token files and
    client certificates alike.
    """

    LIFETIME = 60

    def __init__(self, path: str | os.PathLike[str] | None = None, context: str | None = None) -> None:
        default = Path.home() / ".kube/config"
        self._path = str(path or os.environ.get("KUBECONFIG") or (default if default.exists() else ""))
        self._context = context
        self._access: Access | None = None
        self._tls: tuple[object, ssl.SSLContext] | None = None
        self._expires = 0.0
        self._lock = asyncio.Lock()

    async def access(self) -> Access:
        async with self._lock:
            if self._access is None or time.monotonic() > self._expires:
                try:
                    self._access = await self._load()
                except FederationError:
                    raise
                except Exception as error:  # The loader lets its parsers' and plug-ins' own errors through.
                    source = self._path or "the pod's ServiceAccount"
                    raise FederationError(f"cannot load credentials from {source}: {_brief(error)}") from None
                self._expires = time.monotonic() + self.LIFETIME
            return self._access

    def rejected(self) -> None:
        self._expires = 0

    async def _load(self) -> Access:
        # Importing this takes about a second, which offline commands must not pay.
        from kubernetes_asyncio import config
        from kubernetes_asyncio.client import Configuration

        settings = Configuration()
        if self._path:
            if not any(Path(path).expanduser().is_file() for path in self._path.split(os.pathsep)):
                raise FederationError(f"the kubeconfig {self._path} does not exist")
            loader = await config.load_kube_config(self._path, self._context, settings, persist_config=False)
            namespace = dig(loader.current_context, "context", "namespace", default="default")
        elif "KUBERNETES_SERVICE_HOST" in os.environ:
            account = Path(os.environ.get("FEDERATION_SERVICE_ACCOUNT_DIR", _SERVICE_ACCOUNT_DIR))
            files = {"token_filename": str(account / "token"), "cert_filename": str(account / "ca.crt")}
            config.load_incluster_config(settings, try_refresh_token=False, **files)
            namespace = (account / "namespace").read_text()
        else:
            raise FederationError("no cluster to talk to: pass --kubeconfig, or set KUBECONFIG")

        authority, certificate = (
            Path(path).read_text() if path else "" for path in (settings.ssl_ca_cert, settings.cert_file)
        )
        # Connections are pooled by TLS context, so it is replaced only when its inputs change.
        inputs = (authority, certificate, settings.verify_ssl)
        if self._tls is None or self._tls[0] != inputs:
            context = tls_context(authority, settings.verify_ssl)
            if settings.cert_file:
                context.load_cert_chain(settings.cert_file, settings.key_file)
            self._tls = (inputs, context)
        return Access(
            str(settings.host),
            self._tls[1],
            settings.api_key.get("BearerToken", "").strip(),
            settings.tls_server_name,
            settings.proxy,
            authority=authority,
            namespace=namespace,
        )


_SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"


def _brief(error: Exception) -> str:
    """The first line only: a YAML error goes on to quote the file, which holds secrets."""
    return str(error).partition("\n")[0] or type(error).__name__
