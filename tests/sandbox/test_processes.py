import signal
import subprocess

import psutil
import pytest

from federation.api.errors import FederationError
from federation.sandbox.folder import claim, holds_sandbox, remove
from federation.sandbox.processes import Process, end_all, is_alive, recorded


@pytest.fixture
def folder(tmp_path):
    yield claim(tmp_path, ["hub"])
    end_all(tmp_path)


async def shell(folder, script):
    """A started shell script, which is ready once it has printed something."""

    async def printed():
        return process.tail()

    process = Process(folder, "script", ["sh", "-c", script], printed)
    await process.start()
    return process


async def test_a_process_that_ignores_sigterm_is_killed(folder):
    process = await shell(folder, "trap '' TERM; echo up; sleep 60")
    await process.stop(grace=0.05)
    assert await process.wait() == 128 + signal.SIGKILL
    assert recorded(folder) == []


async def test_a_paused_process_still_gets_its_sigterm(folder):
    process = await shell(folder, "echo up; exec sleep 60")
    process.pause()
    await process.stop()
    assert await process.wait() == 128 + signal.SIGTERM


async def test_a_process_that_exits_before_it_is_ready_fails_the_start(folder):
    with pytest.raises(FederationError, match="script exited with code 4"):
        await shell(folder, "exit 4")


async def test_ending_all_takes_descendants_in_other_sessions(folder):
    process = await shell(folder, "setsid sleep 60 & echo $!; wait")
    child = psutil.Process(int(process.tail()))
    assert end_all(folder) == 2
    assert not is_alive(child)
    assert not process.running


def test_a_later_process_with_a_recorded_id_is_left_alone(folder):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        (folder / "pids/etcd").write_text(f"{other.pid} 0.5")
        assert end_all(folder) == 0
        assert other.poll() is None


async def test_a_running_sandbox_keeps_its_folder(folder):
    process = await shell(folder, "echo up; exec sleep 60")
    with pytest.raises(FederationError, match="a sandbox runs in"):
        claim(folder, ["hub"])
    await process.kill()
    assert list((claim(folder, ["hub"]) / "logs").iterdir()) == []


def test_only_the_sandboxs_own_files_are_removed(folder):
    for name in ("hub.kubeconfig", "member9.kubeconfig", "notes.txt"):
        (folder / name).touch()
    remove(folder)
    assert sorted(entry.name for entry in folder.iterdir()) == ["member9.kubeconfig", "notes.txt"]


@pytest.mark.parametrize("name", ["logs", "hub.kubeconfig"])
def test_a_users_file_is_never_taken_over(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FederationError, match=f"{name} is in the way"):
        claim(tmp_path, ["hub"])
    assert not holds_sandbox(tmp_path)
    assert remove(tmp_path) == 0
    assert (tmp_path / name).read_text() == "mine"
