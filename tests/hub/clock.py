"""An event loop on a fake clock, which jumps to each timer instead of waiting for it."""

import asyncio
import time
from types import SimpleNamespace
from unittest.mock import patch


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__()
        self.now, select = 1000.0, self._selector.select

        def jump(timeout):
            self.now += max(timeout, 1e-6)
            return select(0)

        self._selector.select = jump

    def time(self):
        return self.now


def run(scenario, module):
    """Run a coroutine, with the fake clock as `time.monotonic` in a module."""
    loop = _Loop()
    clock = SimpleNamespace(monotonic=loop.time, time=time.time)
    with patch.object(module, "time", clock), asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(scenario)


def now():
    return asyncio.get_running_loop().time()
