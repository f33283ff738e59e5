"""What both APIs' state machines share. They are pure: each says what to do next, and the operator does it.

No attempt gets two drivers, because an attempt's identity follows from the stored application alone, and its
driver pod cannot vanish until the stored status has moved past submitting it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from federation.api.objects import Obj, is_terminating
from federation.api.resources import Resource
from federation.spark.application import Application
from federation.spark.driver import Submission
from federation.spark.observed import Pod
from federation.spark.schema import shaped_as
from federation.spark.support import check


@dataclass(frozen=True, slots=True)
class Options:
    """The operator's own settings."""

    default_service_account: str = ""
    ui_service: bool = True
    ingress_url_format: str = ""
    ingress_class: str = ""


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


@dataclass(slots=True)
class Step:
    status: Obj | None = None
    """To store before anything else is done."""
    events: list[Event] = field(default_factory=list)
    submit: bool = False
    """Create whatever is missing of the present attempt."""
    remove: Sequence[Pod] = ()
    force: bool = False
    """Remove the pods without waiting for their nodes."""
    confirm: bool = False
    """The step rests on pods being absent, which a cache cannot prove."""
    metadata: Obj | None = None
    """A merge patch of the application's metadata."""
    expire: bool = False
    """Delete the application."""
    wake_at: float | None = None


class Lifecycle(ABC):
    resource: ClassVar[Resource]
    schema: ClassVar[Obj]
    name_label: ClassVar[str]
    attempt_label: ClassVar[str]

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def translate(self, app: Obj) -> Application: ...

    @abstractmethod
    def attempt(self, app: Obj) -> str:
        """The present attempt's identity, as a label's value."""

    @abstractmethod
    def submitting(self, app: Obj) -> bool:
        """Whether the status has yet to record the present attempt's driver."""

    @abstractmethod
    def following(self, app: Obj) -> bool:
        """Whether it has recorded the driver, but not how it ended."""

    @abstractmethod
    def step(self, app: Obj, pods: Sequence[Pod], now: float) -> Step:
        """`pods` are all that carry the application's name, an earlier attempt's or namesake's included."""

    def submission(self, app: Obj) -> Submission:
        """The present attempt's objects. Raises Invalid."""
        with shaped_as(self.schema, app.get("spec") or {}, "spec"):
            check(application := self.translate(app))
            return self._build(app, application)

    @abstractmethod
    def _build(self, app: Obj, application: Application) -> Submission: ...

    @abstractmethod
    def submitted(self, app: Obj, driver: Pod, companions: Sequence[Obj], now: float) -> Step: ...

    @abstractmethod
    def refused(self, app: Obj, cause: str, now: float) -> Step: ...

    def present(self, app: Obj, pods: Sequence[Pod]) -> tuple[Pod | None, list[Pod]]:
        """The present attempt's driver and executors. Those of an operator that we replaced may name no attempt."""
        attempt, uid = self.attempt(app), app["metadata"]["uid"]
        drivers = (pod for pod in pods if pod.driver and (pod.attempt or (pod.owner == uid and attempt)) == attempt)
        driver = next(drivers, None)
        return driver, [pod for pod in pods if not pod.driver and pod.attempt in (attempt, "")]

    def needs(self, app: Obj, pod: Pod) -> bool:
        """Whether the pod knows something that the status does not. That it was deleted, its absence will say."""
        if self.present(app, [pod])[0] is None:
            return False
        return self.submitting(app) or (self.following(app) and not (pod.ending and pod.ending.cause == "deleted"))

    def adopt(self, app: Obj, driver: Pod, now: float) -> Step:
        """Record a driver that was created without the status saying so, finishing its submission if it is wanted."""
        if driver.ending or driver.terminating or is_terminating(app):
            return self.submitted(app, driver, (), now)
        return Step(submit=True)


def removal(pods: Sequence[Pod]) -> Step:
    """Drivers go first, since a running one replaces its executors."""
    running = [pod for pod in pods if pod.driver and not pod.ending]
    return Step(remove=running or pods)


def wind_down(app: Obj, pods: Sequence[Pod]) -> Step:
    """For an application that is being deleted, unless that is with --cascade=orphan."""
    return Step() if "orphan" in app["metadata"].get("finalizers", ()) else removal(pods)


def expiry(ended_at: float, seconds: float, now: float) -> Step:
    return Step(expire=True) if now >= ended_at + seconds else Step(wake_at=ended_at + seconds)
