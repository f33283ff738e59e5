"""A sandbox's processes. Each is recorded in the sandbox's folder, so that anyone can end them all later."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from federation.api.errors import FederationError

START_SECONDS = 120
POLL_SECONDS = 0.05
PYTHON_MODULE = (sys.executable, "-P", "-m")
"""The start of a command that runs a module, and imports nothing from the working folder."""

Probe = Callable[[], Awaitable[object]]
"""Answers something true when a process is ready. It may raise FederationError until then."""

_given_ports: set[int] = set()


def free_port() -> int:
    """A port below the range of outgoing connections, which could take it before a start or during a restart."""
    while True:
        port = 12000 + secrets.randbelow(20000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given_ports:
                _given_ports.add(port)
                return port


async def listens(*ports: int) -> bool:
    try:
        for port in ports:
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
    except OSError:
        return False
    return True


class Process:
    """One program, which can be started any number of times. Its output is appended to `log`."""

    def __init__(
        self,
        folder: Path,
        name: str,
        command: Iterable[object],
        ready: Probe | None = None,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        log: Path | None = None,
    ) -> None:
        self.name = name
        self.command = [str(word) for word in command]
        self.log = log or folder / "logs" / f"{name}.log"
        self._ready, self._env, self._cwd = ready, env, cwd or folder
        self._record = folder / "pids" / name
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._child, f"{self.name} was never started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def spawn(self) -> None:
        """Start it unless it runs, without waiting until it is ready."""
        if self.running:
            return
        with self.log.open("ab") as log:
            try:
                # A session of its own keeps the terminal's signals away, and groups the children.
                self._child = subprocess.Popen(
                    self.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._env,
                    cwd=self._cwd,
                    start_new_session=True,
                )
            except OSError as error:
                raise FederationError(f"cannot start {self.name}: {error}") from None
        self._record.write_text(f"{self.pid} {_birth(psutil.Process(self.pid))}")

    async def start(self) -> None:
        self.spawn()
        if self._ready:
            await self.until(self._ready, "ready")

    async def until(self, probe: Probe, state: str) -> None:
        """Wait for something that this process brings about. Fails at once if it exits."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            with suppress(FederationError):
                if await probe():
                    return
            if not self.running:
                raise self.failure(f"exited with code {await self.wait()}")
            if time.monotonic() > deadline:
                raise self.failure(f"was not {state} after {START_SECONDS} s")
            await asyncio.sleep(2 * POLL_SECONDS)

    async def wait(self) -> int:
        """Its exit code, which is 128 plus the signal's number if a signal ended it."""
        assert self._child, f"{self.name} was never started"
        while (code := self._child.poll()) is None:  # noqa: ASYNC110 (asyncio's own children die with their loop)
            await asyncio.sleep(POLL_SECONDS)
        if self._record.exists() and not self.running:
            if not psutil.pid_exists(self.pid):  # Otherwise the id, and so the group, is already another's.
                with suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._record.unlink(missing_ok=True)
        return code if code >= 0 else 128 - code

    async def stop(self, grace: float = 10) -> None:
        """SIGTERM, then SIGKILL once the grace period is over."""
        if self.running:
            self._signal(signal.SIGTERM)
            self.resume()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wait(), grace)
            await self.kill()

    async def kill(self) -> None:
        if self._child:
            self._signal(signal.SIGKILL)
            await self.wait()

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def tail(self, lines: int = 15) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:]) if self.log.exists() else ""

    def failure(self, what: str) -> FederationError:
        return FederationError(f"{self.name} {what}. The end of {self.log}:\n{self.tail()}")

    def _signal(self, number: int) -> None:
        if self._child:
            self._child.send_signal(number)


def recorded(folder: Path, name: str = "*") -> list[psutil.Process]:
    """The recorded processes that still run. A later process with the same id is not one of them."""
    found = []
    for record in folder.glob(f"pids/{name}"):
        with suppress(psutil.Error, FileNotFoundError, ValueError):
            pid, birth = record.read_text().split()
            process = psutil.Process(int(pid))
            if abs(_birth(process) - float(birth)) < 0.005 and is_alive(process):
                found.append(process)
    return found


def end_all(folder: Path, name: str = "*") -> int:
    """Kill every recorded process with its descendants, and say how many there were. No state is worth a wait."""
    ended: set[psutil.Process] = set()
    while processes := recorded(folder, name):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()  # So that it starts no child after they are listed.
                ended.update([process, *process.children(recursive=True)])
        for process in ended:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        while any(map(is_alive, ended)):
            time.sleep(POLL_SECONDS / 5)
    for record in folder.glob(f"pids/{name}"):
        record.unlink(missing_ok=True)
    return len(ended)


class Watchdog:
    """Ends a sandbox's processes if their owner dies without doing so, even by SIGKILL."""

    def __init__(self, folder: Path) -> None:
        command = [*PYTHON_MODULE, __name__, str(folder)]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=folder, start_new_session=True)

    def dismiss(self) -> None:
        self._child.kill()
        self._child.communicate()


def _birth(process: psutil.Process) -> float:
    """Seconds from boot, which setting the clock does not change."""
    return round(process.create_time() - psutil.boot_time(), 2)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


if __name__ == "__main__":
    sys.stdin.read()  # The watchdog: this returns when the owner's end of the pipe closes.
    end_all(Path(sys.argv[1]))
