"""Pretending to run a pod, as its annotations direct."""

import math
import time

from federation.api.errors import Invalid
from federation.api.marks import DOMAIN
from federation.api.objects import annotations_of
from federation.sandbox.kubelet.pod import TERMINATED, Pod

SIMULATE = f"sandbox.{DOMAIN}/simulate"
RUN_SECONDS = f"sandbox.{DOMAIN}/run-seconds"
STOP_SECONDS = f"sandbox.{DOMAIN}/stop-seconds"
EXIT_CODE = f"sandbox.{DOMAIN}/exit-code"

A_MOMENT = 1.0


async def pretend(pod: Pod) -> int:
    await begin(pod)
    return await pass_time(pod)


async def begin(pod: Pod) -> None:
    pod.say(f"pretending to run {pod.container['image']}")
    await pod.started()


async def pass_time(pod: Pod) -> int:
    """The exit code, once the time is up or the pod is deleted. The annotations may change meanwhile."""
    began = time.monotonic()
    usual = math.inf if pod.obj["spec"]["restartPolicy"] == "Always" else A_MOMENT
    while not pod.stopping:
        left = began + _seconds(pod, RUN_SECONDS, usual) - time.monotonic()
        if left <= 0:
            return _exit_code(pod)
        await pod.changed(None if left == math.inf else left)
    began = time.monotonic()
    while (left := began + min(_seconds(pod, STOP_SECONDS, 0), pod.grace) - time.monotonic()) > 0:
        await pod.changed(left)
    return TERMINATED


def _seconds(pod: Pod, annotation: str, default: float) -> float:
    text = annotations_of(pod.obj).get(annotation)
    if text is None:
        return default
    if text == "forever":
        return math.inf
    if not text.replace(".", "", 1).isdecimal():
        raise Invalid(annotation, f'{text!r} is neither a number of seconds nor "forever"')
    return float(text)


def _exit_code(pod: Pod) -> int:
    text = annotations_of(pod.obj).get(EXIT_CODE, "0")
    if not text.isdecimal() or int(text) > 255:
        raise Invalid(EXIT_CODE, f"{text!r} is not a number from 0 to 255")
    return int(text)
