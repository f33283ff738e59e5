"""The process that runs scripts. It reads one request a line, and answers each with lines of JSON.

A request is `[source, function, seconds, references, arguments]`. The function gets the arguments, or is only
looked for if they are null, and the first `references` of them say what its result's empty tables mean.
The answer is any number of `{"at": line}`, then `{"results": [...]}` or `{"error": ...}` with the CPU `seconds` that
it took, marked `overran` if the script was stopped, and `transient` if the same request might get another answer.
"""

import re
import signal
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from importlib.resources import files
from typing import Any

import orjson
from lupa.lua51 import LuaMemoryError, LuaRuntime

from federation.api.errors import Invalid
from federation.api.objects import Obj
from federation.interpret.lua import kube
from federation.interpret.lua.jumps import without_jumps
from federation.interpret.lua.ordering import with_ordered_tables
from federation.interpret.lua.tables import Reader

MAX_MEMORY = 64 << 20
GRACE = 0.1
"""The CPU seconds in which the hook must have stopped a script that is out of time."""
CONVERSION_SECONDS = 1.0
"""The CPU time for taking in a request, and again for giving its results."""

_POSITION = re.compile(r"(?:script:(\d+)|sandbox:\d+): ")


def _send(message: Obj) -> None:
    sys.stdout.buffer.write(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.buffer.flush()


def _end_after(seconds: float) -> None:
    """Has the kernel end the process after this much more CPU time, or never for 0. No hook reaches into C."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _deny(*_: object) -> str:
    raise AttributeError("scripts cannot reach Python")


class Sandbox:
    def __init__(self) -> None:
        self._lua = LuaRuntime(
            register_eval=False,
            register_builtins=False,
            attribute_filter=_deny,
            unpack_returned_tuples=True,
            max_memory=0,
        )
        self._read_clock = False
        library = self._lua.table_from({name: self._exposed(function) for name, function in kube.LIBRARY.items()})
        prelude = self._lua.compile(files(__package__).joinpath("sandbox.lua").read_text(), name="=sandbox")
        compile_script, self._run, self._line_of = prelude(
            library, lambda line: _send({"at": line}), self._on_clock, with_ordered_tables
        )
        self._compile = lru_cache(maxsize=256)(
            lambda source: compile_script(without_jumps(source) if "::" in source else source)
        )

    def _on_clock(self) -> None:
        self._read_clock = True

    def _value(self, data: Any) -> Any:
        return self._lua.table_from(data, recursive=True) if isinstance(data, dict | list) else data

    def _exposed(self, function: Callable[..., Any]) -> Callable[..., tuple[bool, Any]]:
        def call(*arguments: Any) -> tuple[bool, Any]:
            try:
                return True, self._value(function(*(Reader().read(argument) for argument in arguments)))
            except Invalid as error:
                return False, str(error)
            except (AttributeError, LookupError, TypeError, ValueError):
                return False, "its arguments do not have the expected form"

        return call

    def answer(self, source: str, function: str, seconds: float, references: int, arguments: list[Any] | None) -> Obj:
        chunk, problem = self._compile(source)
        if chunk is None:
            return _failure(problem, None)
        self._read_clock = False
        values = [self._value(argument) for argument in arguments or ()]
        self._lua.set_max_memory(self._lua.get_memory_used() + MAX_MEMORY)
        _end_after(seconds + GRACE)
        try:
            thread, ok, first, second, late = self._run(chunk, function, seconds, arguments is None, *values)
        finally:
            _end_after(CONVERSION_SECONDS)
            self._lua.set_max_memory(0)
        if ok:
            reader = Reader((arguments or [])[:references])
            return {"results": [reader.read(first), reader.read(second)], "transient": self._read_clock}
        line = self._line_of(thread)
        if first == "not enough memory":
            return _failure(f"the script used more than {MAX_MEMORY >> 20} MiB", line) | {"overran": True}
        if late:
            return _failure("the script ran for too long", line) | {"overran": True}
        problem = str(first) if isinstance(first, str | int | float) else "the script raised an error"
        return _failure(problem, line) | {"transient": self._read_clock}


def _failure(problem: str, line: int | None) -> Obj:
    if position := _POSITION.match(problem):
        problem, line = problem[position.end() :], int(position[1]) if position[1] else line
    return {"error": problem[:500], "line": line}


def main() -> None:
    sandbox = Sandbox()
    for request in sys.stdin.buffer:
        source, function, seconds, references, arguments = orjson.loads(request)
        _end_after(CONVERSION_SECONDS)
        began = time.thread_time()
        reply: Obj
        try:
            reply = sandbox.answer(source, function, seconds, references, arguments)
        except Invalid as error:
            reply = {"error": str(error)}
        except UnicodeDecodeError:
            reply = {"error": "the script made a string that is not UTF-8"}
        except LuaMemoryError:
            reply = {"error": f"the script used more than {MAX_MEMORY >> 20} MiB", "overran": True}
        _end_after(0)
        _send(reply | {"seconds": time.thread_time() - began})
        if reply.get("overran"):
            sandbox = Sandbox()


if __name__ == "__main__":
    main()
