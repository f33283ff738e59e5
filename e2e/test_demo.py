import json
import re

import psutil
import pytest

from e2e.support import federation, run
from federation.sandbox import tools
from federation.sandbox.processes import is_alive, recorded

PRIMES_BELOW_120_000 = 11_301


@pytest.fixture
async def env(tmp_path):
    """A cache folder of the test's own with the same tools, so that `sandbox down` cannot find the user's sandbox."""
    await tools.fetch(*tools.KUBERNETES)
    await tools.java_home()
    (tmp_path / "kube-federation").mkdir()
    (tmp_path / "kube-federation/tools").symlink_to(tools.cache_folder() / "tools")
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    yield env
    await federation("sandbox", "down", env=env)


async def test_the_demo_runs_real_spark_and_can_leave_its_fleet_up(tmp_path, env):
    folder = tmp_path / "a fleet"
    told = (await federation("demo", "--keep", "--dir", folder, env=env)).stdout
    assert float(re.search(r"the driver in member1 says: Pi is roughly (\S+)", told)[1]) == pytest.approx(
        3.14, abs=0.02
    )
    assert re.search(r"member1 counted .* in blocks 0, 1, 2, 3, 4, 5, 6, 7\n", told)
    assert re.search(r"member2 counted .* in blocks 8, 9, 10, 11\n", told)
    assert f"exactly once: {PRIMES_BELOW_120_000:,} primes" in told

    kubectl = await tools.fetch(*tools.KUBERNETES) / "kubectl"
    options = [f"--kubeconfig={folder / 'hub.kubeconfig'}", f"--cache-dir={tmp_path}", "-ojson"]
    applications = json.loads((await run(kubectl, "get", "sparkapplications.sparkoperator.k8s.io", *options)).stdout)
    assert [each["status"]["applicationState"]["state"] for each in applications["items"]] == ["COMPLETED"] * 2
    assert not any("Traceback" in log.read_text() for log in (folder / "logs").iterdir())

    processes = recorded(folder)
    second = await federation("sandbox", "up", "--dir", folder, env=env, check=False)
    assert second.returncode == 1
    assert "a sandbox runs in" in second.stderr
    assert len(processes) > 10
    assert all(map(is_alive, processes))

    await federation("sandbox", "down", env=env)
    assert list(folder.iterdir()) == []
    assert [each for each in psutil.process_iter(["cmdline"]) if str(folder) in str(each.info["cmdline"])] == []
