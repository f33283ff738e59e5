"""The install test on kind, with the real image: make e2e-kind. Its name keeps it out of `make test`."""

import shutil
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest_kind import KindCluster

from e2e.installing import ROOT, live_through
from federation.kube.access import Kubeconfig
from federation.kube.client import Client

IMAGES = "kube-federation:1", "kube-federation:2"


@pytest.fixture
def kind():
    if missing := [program for program in ("docker", "kind") if not shutil.which(program)]:
        pytest.exit(f"make e2e-kind needs {' and '.join(missing)} on PATH. `make test` needs neither", returncode=1)
    if subprocess.run(["docker", "info"], capture_output=True).returncode:
        pytest.exit("make e2e-kind needs a running Docker, and `docker info` fails", returncode=1)
    subprocess.run(["docker", "build", *(f"--tag={image}" for image in IMAGES), ROOT], check=True)
    return Path(shutil.which("kind"))


async def test_install_join_run_upgrade_unjoin_uninstall(kind, tmp_path):
    async with AsyncExitStack() as stack:
        clusters = []
        for name in ("federation-e2e-hub", "federation-e2e-member"):
            cluster = KindCluster(name, tmp_path / f"{name}.kubeconfig", kind_path=kind)
            stack.callback(cluster.delete)
            cluster.create()
            for image in IMAGES:
                cluster.load_docker_image(image)
            client = await stack.enter_async_context(Client(Kubeconfig(cluster.kubeconfig_path), name))
            clusters.append(SimpleNamespace(kubeconfig=cluster.kubeconfig_path, client=client))
        # The kubeconfig's address is a port of this machine. Pods reach the member by its name on kind's network.
        await live_through(*clusters, tmp_path, "--api-endpoint=https://federation-e2e-member-control-plane:6443")
