"""The programs that a sandbox runs, fetched once from conda-forge into the user's cache folder."""

import asyncio
import fcntl
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from federation.api.errors import FederationError
from federation.api.objects import digest

KUBERNETES = ("kubernetes-server>=1.32", "kubernetes-client>=1.32", "etcd>=3.4.16")
HELM = ("kubernetes-helm>=3.14",)
JAVA = ("openjdk>=17,<22",)
NO_STREAMING_LISTS = "--feature-gates=WatchList=false"
"""For Kubernetes' servers: the etcd that conda-forge has may be too old to serve streaming lists."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kube-federation"


async def fetch(*packages: str) -> Path:
    """The `bin` folder of an environment that holds these packages."""
    prefix = cache_folder() / "tools" / digest(packages, 8)
    complete = prefix / ".complete"
    if not complete.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with prefix.with_suffix(".lock").open("w") as lock:
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            if not complete.exists():
                await _install(packages, prefix)
                complete.touch()
    return prefix / "bin"


async def java_home() -> Path:
    """The machine's own Java if Spark runs on it, and otherwise a fetched one."""
    own = shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if "JAVA_HOME" in os.environ else None)
    if own:
        home = Path(own).resolve().parents[1]
        with suppress(OSError):
            if re.search(r'^JAVA_VERSION="(17|21)\b', (home / "release").read_text(), re.MULTILINE):
                return home
    return (await fetch(*JAVA) / "java").resolve().parents[1]


async def _install(packages: tuple[str, ...], prefix: Path) -> None:
    import rattler

    wanted = ", ".join(packages)
    print(f"Fetching {wanted} from conda-forge, once, into {prefix}", file=sys.stderr)
    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=True)
    except Exception as error:  # Rattler's errors have no common base.
        raise FederationError(f"cannot fetch {wanted} from conda-forge: {error}") from None
