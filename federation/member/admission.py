"""The validating webhook's verdicts."""

import asyncio
from collections.abc import Sequence

import orjson
from aiohttp import web

from federation.api.errors import FederationError, Invalid
from federation.api.objects import Kind, Obj, dig, is_terminating
from federation.api.resources import LIMIT_RANGE, POD, RESOURCE_QUOTA, SCHEDULED_APPLICATION
from federation.kube.client import Client
from federation.kube.errors import KubeError
from federation.member.quota import check_quotas
from federation.spark.kubeflow import schedule
from federation.spark.kubeflow.status import TERMINAL, state_of
from federation.spark.lifecycle import Lifecycle
from federation.spark.support import check

_SAME_RUN = ("suspend", "timeToLiveSeconds", "applicationTolerations")


class Admission:
    def __init__(self, client: Client, lifecycles: Sequence[Lifecycle], enforce_quota: bool) -> None:
        self._client, self._enforce_quota = client, enforce_quota
        self._lifecycles = {lifecycle.resource.kind: lifecycle for lifecycle in lifecycles}

    async def handle(self, http: web.Request) -> web.Response:
        try:
            request = orjson.loads(await http.read())["request"]
            uid, obj, old = request["uid"], request["object"], request.get("oldObject")
            kind = Kind.of(obj)
        except (ValueError, KeyError, TypeError):
            raise web.HTTPBadRequest(text="this is not an AdmissionReview") from None
        verdict: Obj
        try:
            verdict = {"allowed": True, "warnings": await self._judge(kind, obj, old)}
        except FederationError as error:
            code, reason = (422, "Invalid") if isinstance(error, Invalid) else (403, "Forbidden")
            status = {"code": code, "reason": reason, "message": str(error)}
            if isinstance(error, Invalid):  # For an Invalid, kubectl prints the causes and not the message.
                causes = [{"field": error.field, "message": error.cause}]
                status["details"] = {"kind": kind.name, "name": obj["metadata"].get("name"), "causes": causes}
            verdict = {"allowed": False, "status": status}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict | {"uid": uid}}
        return web.Response(body=orjson.dumps(review), content_type="application/json")

    async def _judge(self, kind: Kind, obj: Obj, old: Obj | None) -> list[str]:
        """Returns warnings, or raises the refusal. What is stored can always be suspended, relabelled and deleted."""
        changed = old is None or _run(old) != _run(obj)
        resumed = _suspended(old) and not _suspended(obj) and state_of(obj.get("status")) not in TERMINAL
        if is_terminating(obj) or not (changed or resumed):
            return []
        if kind == SCHEDULED_APPLICATION.kind:
            schedule.timetable(obj["spec"])
            check(template := schedule.template(obj))
            return template.warnings
        lifecycle = self._lifecycles[kind]
        warnings = lifecycle.submission(obj).warnings if changed else []
        if self._enforce_quota and not _suspended(obj):
            try:
                await self._check_quotas(lifecycle, obj)
            except KubeError as error:  # Kubernetes still holds each pod to the quota.
                warnings.append(f"the namespace's quotas were not checked: {error}")
        return warnings

    async def _check_quotas(self, lifecycle: Lifecycle, obj: Obj) -> None:
        app = lifecycle.translate(obj)
        if quotas := await self._client.list(RESOURCE_QUOTA, app.namespace):
            ranges, pods = await asyncio.gather(
                self._client.list(LIMIT_RANGE, app.namespace),
                self._client.list(POD, app.namespace, labelSelector=f"{lifecycle.name_label}={app.name}"),
            )
            check_quotas(app, quotas, ranges, pods)


def _run(obj: Obj) -> Obj:
    return {key: value for key, value in dig(obj, "spec", default={}).items() if key not in _SAME_RUN}


def _suspended(obj: Obj | None) -> bool:
    return bool(dig(obj, "spec", "suspend"))
