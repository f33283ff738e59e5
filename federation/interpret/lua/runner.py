"""Calling scripts in the worker process, at a bounded cost to the caller's own time."""

import hashlib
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

SECONDS = 0.25
"""A script's CPU time. Unlike the time that passes, it does not run out because the machine is busy."""
SECONDS_IN_DEBT = 0.005
MAX_DEBT = 1.0
REPAYMENT = 0.05
"""The share of the caller's time that one faulty script can go on taking."""
PATIENCE = 10.0
"""How long to wait for a worker that neither answers nor uses up its CPU time."""
REMEMBERED_BYTES = 8 << 20


class MetNil(InterpreterError):
    """A script failed on a nil value, as most do on an object whose status is not there yet."""


@dataclass(frozen=True, slots=True)
class Script:
    label: str
    """Where the script is from, for messages."""
    source: str
    function: str

    def error(self, problem: str, line: int | None = None) -> InterpreterError:
        where = f"{self.label}, line {line}" if line else self.label
        return (MetNil if re.search(r"\bnil\b", problem) else InterpreterError)(f"{where}: {problem}")


@dataclass(frozen=True, slots=True)
class _Debt:
    """The time that a script has wasted by overrunning. While any is owed, it gets only enough time for an
    ordinary call, so that inputs on which it works still pass. Past MAX_DEBT it is not run at all."""

    repaid_at: float
    reply: Obj


class Runner:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._worker: subprocess.Popen[bytes] | None = None
        self._replies: OrderedDict[bytes, bytes] = OrderedDict()
        self._remembered = 0
        self._debts: dict[Script, _Debt] = {}

    def call(self, script: Script, arguments: Sequence[Any] | None, references: int = 0) -> list[Any]:
        """The function's first two results. With None for arguments, it only checks that there is such a function.

        Empty tables in the results take their meaning from the first `references` arguments.
        """
        encoded = orjson.dumps(arguments)
        key = hashlib.sha256(orjson.dumps([script.source, script.function]) + encoded).digest()
        if key in self._replies:
            self._replies.move_to_end(key)
            reply = orjson.loads(self._replies[key])
        else:
            reply = self._run(script, key, [references, orjson.Fragment(encoded)])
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

    def _run(self, script: Script, key: bytes, inputs: list[Any]) -> Obj:
        began = self._clock()
        self._debts = {debtor: debt for debtor, debt in self._debts.items() if debt.repaid_at > began}
        debt = self._debts.get(script)
        if debt and (debt.repaid_at - began) * REPAYMENT > MAX_DEBT:
            return debt.reply
        reply = self._exchange([script.source, script.function, SECONDS_IN_DEBT if debt else SECONDS, *inputs])
        if reply.get("overran"):
            owed = (self._clock() - began) / REPAYMENT
            self._debts[script] = _Debt((debt.repaid_at if debt else began) + owed, reply)
        if not reply.get("transient") and not (debt and reply.get("overran")):
            self._remember(key, orjson.dumps(reply))
        return reply

    def _remember(self, key: bytes, reply: bytes) -> None:
        overhead = 200
        # orjson's buffers have room to spare, which a copy leaves behind.
        self._replies[key] = bytes(memoryview(reply))
        self._remembered += len(reply) + overhead
        while self._remembered > REMEMBERED_BYTES:
            self._remembered -= len(self._replies.popitem(last=False)[1]) + overhead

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
            return {"error": "the script ran for too long", "line": line, "overran": True}
        return {"error": "the Lua process stopped without an answer", "overran": True, "transient": True}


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
