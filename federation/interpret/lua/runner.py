"""Calling scripts in the worker process, at a bounded cost to the caller's own time."""

import hashlib
import math
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from federation.api.objects import Obj
from federation.interpret.interpreter import InterpreterError
from federation.interpret.lua.ration import FREE, Ration

SECONDS = 0.25
"""A script's CPU time. Unlike the time that passes, it does not run out because the machine is busy."""
PATIENCE = 10.0
"""How long to wait for a worker that neither answers nor uses up its CPU time."""
REMEMBERED_BYTES = 8 << 20
_KEPT_PER_SECOND = 1000
"""A slow script's answer is remembered even if it read the clock: for this many times as long as it took."""


class MetNil(InterpreterError):
    """A script failed on a nil value, as most do on an object whose status is not there yet."""


@dataclass(frozen=True, slots=True)
class Script:
    label: str
    """Where the script is from, for messages."""
    source: str
    function: str

    def __str__(self) -> str:
        return self.label

    def error(self, problem: str, line: int | None = None) -> InterpreterError:
        where = f"{self.label}, line {line}" if line else self.label
        return (MetNil if re.search(r"\bnil\b", problem) else InterpreterError)(f"{where}: {problem}")


class Runner:
    def __init__(self, ration: Ration | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        """With a `ration`, a call may raise Resting."""
        self._ration, self._clock = ration, clock
        self._worker: subprocess.Popen[bytes] | None = None
        self._replies: OrderedDict[bytes, tuple[bytes, float]] = OrderedDict()
        """Each with the time until which it holds."""
        self._remembered = 0

    def call(self, script: Script, arguments: Sequence[Any] | None, references: int = 0) -> list[Any]:
        """The function's first two results. With None for arguments, it only checks that there is such a function.

        Empty tables in the results take their meaning from the first `references` arguments.
        """
        encoded = orjson.dumps(arguments)
        key = hashlib.sha256(orjson.dumps([script.source, script.function]) + encoded).digest()
        if key in self._replies and self._clock() < self._replies[key][1]:
            self._replies.move_to_end(key)
            reply = orjson.loads(self._replies[key][0])
        else:
            ration = None if arguments is None else self._ration
            if ration:
                ration.admit(script, self._clock())
            reply = self._exchange([script.source, script.function, SECONDS, references, orjson.Fragment(encoded)])
            if ration:
                ration.charge(script, reply["seconds"], self._clock())
            self._remember(key, reply)
        if "error" in reply:
            raise script.error(reply["error"], reply.get("line"))
        results: list[Any] = reply["results"]
        return results

    def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.kill()
            with suppress(BrokenPipeError):
                worker.communicate()

    def _remember(self, key: bytes, reply: Obj) -> None:
        overhead = 250
        lifetime = (reply["seconds"] - FREE) * _KEPT_PER_SECOND if reply.get("transient") else math.inf
        if old := self._replies.pop(key, None):
            self._remembered -= len(old[0]) + overhead
        if lifetime > 0:
            # orjson's buffers have room to spare, which a copy leaves behind.
            self._replies[key] = (text := bytes(memoryview(orjson.dumps(reply)))), self._clock() + lifetime
            self._remembered += len(text) + overhead
        while self._remembered > REMEMBERED_BYTES:
            self._remembered -= len(self._replies.popitem(last=False)[1][0]) + overhead

    def _exchange(self, request: list[Any]) -> Obj:
        if self._worker is None or self._worker.poll() is not None:
            self.close()
            command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
            # In its own session, so that Ctrl-C reaches only its parent. It leaves when its input closes.
            self._worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        worker, line = self._worker, None
        assert worker.stdin is not None
        assert worker.stdout is not None
        with suppress(BrokenPipeError):
            worker.stdin.write(orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE))
            worker.stdin.flush()
            for message in _messages(worker.stdout.fileno()):
                if "at" not in message:
                    return message
                line = message["at"]
        self.close()
        if worker.returncode == -signal.SIGPROF:
            # Starting another process costs about as much again.
            return {"error": "the script ran for too long", "line": line, "seconds": 2 * SECONDS}
        return {"error": "the Lua process stopped without an answer", "seconds": FREE, "transient": True}


def _messages(pipe: int) -> Iterator[Obj]:
    """The lines that the worker writes, until it ends or PATIENCE does."""
    deadline, unread = time.monotonic() + PATIENCE, b""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    while poll.poll(max(deadline - time.monotonic(), 0) * 1000) and (chunk := os.read(pipe, 1 << 16)):
        unread += chunk
        if b"\n" in chunk:
            *lines, unread = unread.split(b"\n")
            yield from map(orjson.loads, lines)
