"""Carrying out what a state machine decides for each SparkApplication of one API."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import structlog
from prometheus_client import Counter

from federation.api.errors import Invalid
from federation.api.objects import Obj, is_terminating, key_of
from federation.api.resources import POD
from federation.kube.client import Client
from federation.kube.errors import ApiError, Conflict, Forbidden, NotFound, Refused
from federation.kube.events import Recorder
from federation.kube.informer import Informer, Key, trimmed
from federation.kube.queue import Lane, WorkQueue
from federation.member.submit import Barred, Rejected, Submitter
from federation.spark.application import ROLE_LABEL
from federation.spark.lifecycle import Lifecycle, Step
from federation.spark.observed import FINALIZER, Pod, observe

PATIENCE = 5
"""Seconds for which a submission may be forbidden before it has failed. spark-submit takes as long to start, so
manifests that are applied together rely on it."""

_STRATEGIC = "application/strategic-merge-patch+json"
_SUBMISSIONS = Counter("federation_spark_submissions", "Attempts to create a driver.", ["api", "result"])

log = structlog.get_logger()


@dataclass(slots=True)
class _Setback:
    """A submission that has not gone through yet."""

    attempt: str
    since: float
    reported: bool = False


class Applications:
    def __init__(self, client: Client, lifecycle: Lifecycle, events: Recorder) -> None:
        self._client, self._lifecycle, self._events = client, lifecycle, events
        self._resource = lifecycle.resource
        self._queue: WorkQueue[Key] = WorkQueue(str(self._resource.kind), self._reconcile)
        self.cache: Informer[Obj] = Informer(client, self._resource, trimmed, self._application_changed)
        self._selector = f"{lifecycle.name_label},{ROLE_LABEL}"
        self._pods: Informer[Pod] = Informer(
            client, POD, self._observe, self._pod_changed, labelSelector=self._selector
        )
        self._pods_of: dict[Key, dict[str, Pod]] = {}
        self._unresizable: set[str] = set()
        self._setbacks: dict[Key, _Setback] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.cache.run())
            await self.cache.synced.wait()  # Where this API is not installed, its pods are not ours to watch.
            tasks.create_task(self._pods.run())
            await self._pods.synced.wait()
            await self._queue.run()

    def _observe(self, pod: Obj) -> Pod:
        return observe(pod, self._lifecycle.name_label, self._lifecycle.attempt_label, self._pods.get(*key_of(pod)))

    def _application_changed(self, key: Key, *_: Obj | None) -> None:
        self._queue.add(key, Lane.FRESH if self.cache.synced.is_set() else Lane.BACKLOG)

    def _pod_changed(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        if old == new:
            return
        if old:
            del self._pods_of[old.key][old.name]
            if not self._pods_of[old.key]:
                del self._pods_of[old.key]
            if not new:
                self._unresizable.discard(old.uid)
        if new:
            self._pods_of.setdefault(new.key, {})[new.name] = new
        for pod in filter(None, (old, new)):
            self._queue.add(pod.key, Lane.FRESH if self._pods.synced.is_set() else Lane.BACKLOG)

    def _pods_at(self, key: Key) -> list[Pod]:
        return list(self._pods_of.get(key, {}).values())

    async def _reconcile(self, key: Key) -> None:
        app = self.cache.get(*key)
        if not (app and self._lifecycle.submitting(app)):
            self._setbacks.pop(key, None)
        if app:
            step = self._lifecycle.step(app, self._pods_at(key), time.time())
            if step.confirm and await self._missed_pods(key):
                step = self._lifecycle.step(app, self._pods_at(key), time.time())
            if step.submit:
                step = await self._submit(app)
            with suppress(NotFound):  # It was deleted, as the watch is about to say.
                app = await self._carry_out(app, step)
        for pod in self._pods_at(key):
            if pod.held and not (app and self._lifecycle.needs(app, pod)):
                await self._patch(pod, {"metadata": {"$deleteFromPrimitiveList/finalizers": [FINALIZER]}})
            elif app and pod.resize and not pod.terminating and pod.uid not in self._unresizable:
                await self._resize(app, pod, pod.resize)

    async def _missed_pods(self, key: Key) -> bool:
        """Ask the API server itself, and cache whichever of the application's pods the watch has yet to bring."""
        namespace, name = key
        pods = await self._client.list(
            POD, namespace, labelSelector=f"{self._lifecycle.name_label}={name},{ROLE_LABEL}"
        )
        for pod in pods:
            self._pods.store(pod)
        return bool(pods)

    async def _submit(self, app: Obj) -> Step:
        api = self._resource.kind.group
        try:
            submission = self._lifecycle.submission(app)
            submitter = Submitter(self._client, app, submission, self._lifecycle.name_label)
            driver = self._pods.store(await submitter.driver())
            companions = await submitter.companions(driver)
        except ApiError as error:  # It is retried for as long as it takes, which nobody would see.
            if (setback := self._lasting_setback(app)) and not setback.reported:
                setback.reported = True
                self._events.record(app, "SubmissionDelayed", f"The submission is being retried: {error}", warning=True)
            raise
        except (Invalid, Rejected) as error:
            if isinstance(error, Barred) and not self._lasting_setback(app):
                return Step(wake_at=time.time() + PATIENCE / 10)
            _SUBMISSIONS.labels(api, "refused").inc()
            log.info("submission refused", application="/".join(key_of(app)), error=str(error))
            return self._lifecycle.refused(app, str(error), time.time())
        _SUBMISSIONS.labels(api, "submitted").inc()
        for warning in submission.warnings:
            self._events.record(app, "FieldHasNoEffect", warning, warning=True)
        return self._lifecycle.submitted(app, self._observe(driver), companions, time.time())

    def _lasting_setback(self, app: Obj) -> _Setback | None:
        """Note that the present attempt was held up. Returns the record once that has outlasted our patience."""
        key, attempt, now = key_of(app), self._lifecycle.attempt(app), time.monotonic()
        if (setback := self._setbacks.get(key)) is None or setback.attempt != attempt:
            setback = self._setbacks[key] = _Setback(attempt, now)
        return setback if now - setback.since >= PATIENCE else None

    async def _carry_out(self, app: Obj, step: Step) -> Obj:
        """Each write to the application holds only if it is still as the step saw it. Returns it as it is now."""
        if step.status is not None and step.status != app.get("status"):
            app = self.cache.store(await self._client.replace(self._resource, app | {"status": step.status}, "status"))
            for reason, message, warning in step.events:
                self._events.record(app, reason, message, warning=warning)
        if step.metadata:
            patch = step.metadata | {"resourceVersion": app["metadata"]["resourceVersion"]}
            app = self.cache.store(await self._client.patch(self._resource, *key_of(app), {"metadata": patch}))
        await self._remove(step.remove, step.force)
        if step.expire and (lingering := await self._client.delete(self._resource, app, unchanged=True)):
            app = self.cache.store(lingering)
        if step.wake_at is not None:
            self._queue.add_after(key_of(app), step.wake_at - time.time())
        return app

    async def _remove(self, pods: Sequence[Pod], force: bool) -> None:
        for pod in pods:
            if not pod.terminating or (force and not pod.let_go):
                options = {"preconditions": {"uid": pod.uid}} | ({"gracePeriodSeconds": 0} if force else {})
                with suppress(NotFound, Conflict):
                    reply = await self._client.request("DELETE", POD.path(pod.namespace, pod.name), options)
                    # Otherwise it is gone, and the reply is a Status, or has no version if another removal won.
                    if is_terminating(reply) and "resourceVersion" in reply["metadata"]:
                        self._pods.store(reply)

    async def _resize(self, app: Obj, pod: Pod, patch: Obj) -> None:
        try:
            await self._patch(pod, patch, "resize")
        except (Refused, Forbidden, NotFound) as error:
            self._unresizable.add(pod.uid)
            message = f"Executor {pod.name} runs without its memoryLimit, which needs Kubernetes 1.33 or later: {error}"
            self._events.record(app, "SparkExecutorNotResized", message, warning=True)

    async def _patch(self, pod: Pod, patch: Obj, subresource: str = "") -> None:
        body = patch | {"metadata": patch.get("metadata", {}) | {"uid": pod.uid}}
        path = POD.path(pod.namespace, pod.name, subresource)
        try:
            self._pods.store(await self._client.request("PATCH", path, body, content_type=_STRATEGIC))
        except (Refused, NotFound):
            found = await self._client.find(POD, pod.namespace, pod.name)
            if found and found["metadata"]["uid"] == pod.uid:
                raise
