"""Creating an attempt's objects. Doing so again, from any point, creates only what is missing."""

from federation.api.errors import FederationError
from federation.api.objects import Obj, dig, is_terminating, key_of, labels_of, owner_reference
from federation.api.resources import POD, Resource
from federation.kube.client import Client
from federation.kube.errors import ApiError, Conflict, Forbidden, NotFound, Refused
from federation.spark.driver import Submission
from federation.spark.observed import FINALIZER

_QUOTA_NOT_COUNTED_YET = "status unknown for quota"
_UNREADABLE = "cannot be handled as a Pod: "
_UNKNOWN_FIELDS = "strict decoding error: "


class Rejected(FederationError):
    """The cluster will not take one of the attempt's objects."""


class Barred(Rejected):
    """For a reason that may pass, such as a quota that still counts the last attempt, or an account not made yet."""


class Submitter:
    def __init__(self, client: Client, app: Obj, submission: Submission, name_label: str) -> None:
        self._client, self._app, self._submission, self._name_label = client, app, submission, name_label

    async def driver(self) -> Obj:
        await self._check_executors()
        pod = self._submission.pod
        metadata = pod["metadata"] | {"ownerReferences": [owner_reference(self._app)], "finalizers": [FINALIZER]}
        found = await self._create_or_find(POD, pod | {"metadata": metadata})
        if not self._submission.labels.items() <= labels_of(found).items():
            raise self._taken(POD, found)
        return found

    async def companions(self, driver: Obj) -> list[Obj]:
        """They belong to the driver pod, so they go when it does."""
        owner = {"apiVersion": "v1", "kind": "Pod", "controller": True}
        owner |= {field: driver["metadata"][field] for field in ("name", "uid")}
        created = []
        for resource, obj in self._submission.companions:
            metadata = obj["metadata"] | {
                "namespace": driver["metadata"]["namespace"],
                "labels": labels_of(obj) | self._submission.labels,
                "ownerReferences": [owner],
            }
            created.append(await self._companion(resource, obj | {"metadata": metadata}, owner["uid"]))
        return created

    async def _companion(self, resource: Resource, obj: Obj, driver_uid: object) -> Obj:
        found = await self._create_or_find(resource, obj)
        owners = dig(found, "metadata", "ownerReferences", default=())
        if any(owner["uid"] == driver_uid for owner in owners):
            return found
        if self._is_leftover(found):
            await self._client.delete(resource, found)
        raise self._taken(resource, found)

    async def _create_or_find(self, resource: Resource, obj: Obj) -> Obj:
        """The new object, or the one that has its name."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind_name, **obj}
        try:
            return await self._create(resource, body)
        except (Conflict, Forbidden, Refused, NotFound) as error:
            # Quotas and port allocation come first, so even an object that exists can be refused for other reasons.
            if found := await self._find(resource, obj):
                return found
            if isinstance(error, Conflict) or _QUOTA_NOT_COUNTED_YET in str(error):
                raise
            rejection = Barred if isinstance(error, Forbidden) else Rejected
            raise rejection(f"cannot create {resource.kind_name} {obj['metadata']['name']}: {error}") from None

    async def _create(self, resource: Resource, obj: Obj) -> Obj:
        """Our CRDs leave Kubernetes' own types open, so this is where a misspelt field is caught."""
        try:
            return await self._client.create(resource, obj, fieldValidation="Strict")
        except Refused as error:
            unknown = str(error).partition(_UNKNOWN_FIELDS)[2]
            if not (unknown and resource is POD and "driver" in self._submission.lenient):
                raise
        self._submission.warnings.append(f"the driver pod was created without what pods do not have: {unknown}")
        return await self._client.create(resource, obj, fieldValidation="Ignore")

    async def _check_executors(self) -> None:
        """Have the API server read their template. Spark has yet to complete it, so no other objection counts."""
        if (pod := self._submission.executor) is None:
            return
        metadata = pod["metadata"] | {"namespace": self._app["metadata"]["namespace"]}
        try:
            await self._client.create(POD, pod | {"metadata": metadata}, dryRun="All", fieldValidation="Strict")
        except ApiError as error:
            unknown = str(error).partition(_UNKNOWN_FIELDS)[2]
            if unknown and "executor" in self._submission.lenient:
                self._submission.warnings.append(f"executors are created without what pods do not have: {unknown}")
            elif cause := str(error).partition(_UNREADABLE)[2]:
                raise Rejected(f"the executors' pods would be invalid: {cause}") from None

    async def _find(self, resource: Resource, obj: Obj) -> Obj | None:
        try:
            return await self._client.get(resource, *key_of(obj))
        except (NotFound, Refused):  # The name itself may be what is wrong.
            return None

    def _is_leftover(self, obj: Obj) -> bool:
        """Whether it is an earlier attempt's: one not yet collected, or one made by the operator that we replaced."""
        metadata, owners = self._app["metadata"], dig(obj, "metadata", "ownerReferences", default=())
        namesake = labels_of(obj).get(self._name_label) == metadata["name"]
        return any(namesake or owner["uid"] == metadata["uid"] for owner in owners)

    def _taken(self, resource: Resource, found: Obj) -> Rejected | ApiError:
        """A conflict is retried, and a rejection is not."""
        what = f"{resource.kind_name} {found['metadata']['name']}"
        if is_terminating(found) or self._is_leftover(found):
            return Conflict(409, f"waiting for the earlier {what} to go")
        return Rejected(f"{what} already exists, and is not this application's; delete it, or choose another name")
