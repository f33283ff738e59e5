"""Starting and pruning the runs of each ScheduledSparkApplication."""

import asyncio
import time
from contextlib import suppress

from federation.api.objects import Obj, dig, key_of, labels_of
from federation.api.resources import KUBEFLOW_APPLICATION, SCHEDULED_APPLICATION
from federation.kube.client import Client
from federation.kube.errors import Conflict, Forbidden, NotFound, Refused
from federation.kube.events import Recorder
from federation.kube.informer import Informer, Key, trimmed
from federation.kube.queue import WorkQueue
from federation.spark.kubeflow.schedule import SCHEDULE_LABEL, Plan, plan
from federation.spark.kubeflow.status import state_of

_FIRING = ("nextRun", "lastRun", "lastRunName")
_RETRY_SECONDS = 10


class Schedules:
    def __init__(self, client: Client, events: Recorder) -> None:
        self._client, self._events = client, events
        self._queue: WorkQueue[Key] = WorkQueue(str(SCHEDULED_APPLICATION.kind), self._reconcile, workers=4)
        self._schedules = Informer(client, SCHEDULED_APPLICATION, trimmed, lambda key, *_: self._queue.add(key))
        self._runs = Informer(client, KUBEFLOW_APPLICATION, _brief, self._run_changed, labelSelector=SCHEDULE_LABEL)
        self._runs_of: dict[Key, dict[str, Obj]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in (self._schedules, self._runs):
                tasks.create_task(informer.run())
                await informer.synced.wait()
            await self._queue.run()

    def _run_changed(self, key: Key, old: Obj | None, new: Obj | None) -> None:
        namespace, name = key
        if old:
            owner = namespace, labels_of(old)[SCHEDULE_LABEL]
            del self._runs_of[owner][name]
            if not self._runs_of[owner]:
                del self._runs_of[owner]
            self._queue.add(owner)
        if new:
            owner = namespace, labels_of(new)[SCHEDULE_LABEL]
            self._runs_of.setdefault(owner, {})[name] = new
            self._queue.add(owner)

    async def _reconcile(self, key: Key) -> None:
        if not (scheduled := self._schedules.get(*key)):
            return
        runs = [run for run in self._runs_of.get(key, {}).values() if _owns(scheduled, run)]
        step = plan(scheduled, runs, time.time())
        if step.start and (refusal := await self._start(step.start)):
            _postpone(step, scheduled, reason := f"the run that is due was refused: {refusal}"[:2000])
            if reason != dig(scheduled, "status", "reason"):
                self._events.record(scheduled, "RunRefused", reason, warning=True)
        if step.status is not None and step.status != scheduled.get("status"):
            with suppress(NotFound):
                updated = scheduled | {"status": step.status}
                self._schedules.store(await self._client.replace(SCHEDULED_APPLICATION, updated, "status"))
        for run in step.remove:
            await self._client.delete(KUBEFLOW_APPLICATION, run)
        for run in step.stop:
            if lingering := await self._client.delete(KUBEFLOW_APPLICATION, run, propagation="Foreground"):
                self._runs.store(lingering)
        if step.wake_at is not None:
            self._queue.add_after(key, step.wake_at - time.time())

    async def _start(self, run: Obj) -> str:
        """Returns why the cluster would not take it, if so."""
        try:
            self._runs.store(await self._client.create(KUBEFLOW_APPLICATION, run))
        except (Conflict, Refused, Forbidden) as error:
            if not (found := await self._client.find(KUBEFLOW_APPLICATION, *key_of(run))):
                return str(error)
            self._runs.store(found)
        return ""


def _postpone(step: Plan, scheduled: Obj, reason: str) -> None:
    """The firing stays due, and is tried again."""
    status = {key: value for key, value in (step.status or {}).items() if key not in _FIRING}
    step.status = status | {key: value for key, value in scheduled["status"].items() if key in _FIRING}
    step.status["reason"], step.wake_at = reason, time.time() + _RETRY_SECONDS


def _brief(run: Obj) -> Obj:
    return {
        "metadata": trimmed(run)["metadata"],
        "status": {"applicationState": {"state": state_of(run.get("status"))}},
    }


def _owns(scheduled: Obj, run: Obj) -> bool:
    owners = dig(run, "metadata", "ownerReferences", default=())
    return any(owner["uid"] == scheduled["metadata"]["uid"] for owner in owners)
