"""One workload and three members on a fake clock. The hub's steps are real, and all around them is a model.

Nothing happens by itself: a test takes single steps, in any order that the real world allows, or calls `settle`.
"""

import itertools
from dataclasses import dataclass, field

from federation.api import marks
from federation.api.binding import SCHEDULED, Binding
from federation.api.cluster import READY
from federation.api.model import find_condition, set_condition
from federation.api.objects import Ref, annotations_of, clone, dig, is_terminating, timestamp
from federation.api.policy import Policy
from federation.api.selectors import Taint
from federation.hub.steps import claims, reporting, saving
from federation.hub.steps.advance import advance
from federation.hub.steps.copies import fingerprint, layout_of
from federation.hub.steps.delivery import Delivery, lets_go
from federation.hub.steps.orders import ConfirmGone, Create, Delete
from federation.hub.steps.reading import read
from federation.hub.steps.scheduling import Scheduling
from federation.hub.steps.subject import Subject, View
from federation.interpret.registry import Interpreters
from federation.placement.scheduler import Scheduler
from federation.policy.override import Overrides
from tests.placement.support import DIVIDED, cluster

MEMBERS = "a", "b", "c"
BEGINNING = 1_800_000_000
RETRYING = {"failover": {"application": {"decisionConditions": {"tolerationSeconds": 0}}}}
_INTERPRETERS = Interpreters()
_versions = itertools.count(1)


def _workload(api_version, kind, spec, annotations=None):
    metadata = {"namespace": "team", "name": "app", "uid": "uid-1", "generation": 1, "annotations": annotations or {}}
    metadata["creationTimestamp"] = timestamp(BEGINNING)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def spark(*, split=False, **spec):
    size = {"cores": 1, "memory": "512m"}
    spec |= {"type": "Scala", "image": "spark", "sparkVersion": "4.0.0", "mainClass": "Main", "driver": size}
    spec |= {"mainApplicationFile": "local:///main.jar", "executor": size | {"instances": 3}}
    return _workload("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec, {marks.SPLIT: "shards"} if split else {})


def service():
    return _workload("apps/v1", "Deployment", {"replicas": 2, "template": {"spec": {"containers": [{"name": "web"}]}}})


def preferring(*members):
    """A placement in the first of these members that will do."""
    return DIVIDED | {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in members]}


def among(*members, parts=1):
    spread = [{"spreadByField": "cluster", "minGroups": parts, "maxGroups": parts}]
    return DIVIDED | {"clusterAffinity": {"clusterNames": list(members)}, "spreadConstraints": spread}


@dataclass(eq=False)
class Driver:
    member: str
    run: int
    """Counts the user's edits."""
    part: int
    spec: dict
    phase: str = "Running"
    """Or Succeeded, Failed, Killed."""
    recorded: bool = False
    """Whether its copy's status has said how it ended."""


@dataclass
class Memory:
    """What the hub process holds of a member, and loses when it is killed."""

    copy: dict | None = None
    pods: int = 0
    vanished: dict | None = None
    succeeded: frozenset = frozenset()
    noted: set = field(default_factory=set)
    cleared: bool = False
    written: str | None = None
    order: object = None


class Member:
    def __init__(self, name, world):
        self.name, self._world, self.cluster = name, world, cluster(name)
        self.copy = self.driver = self._last = None
        self.memory, self.answering, self.trouble, self.settled = Memory(), True, "", True
        self.late = None
        """A write that was sent, and that nobody waits for any more."""
        self.healthy = True
        """What becomes of a service here."""
        set_condition(self.cluster.status.conditions, READY, True, "", "", world.now)

    # What happens to it.

    def cut(self, *, down=True):
        self.answering, self.settled, self.trouble = False, False, f"cannot reach {self.name}" if down else ""
        self.memory.order = None
        self._changed()

    def heal(self):
        self.answering, self.trouble = True, ""
        self.watch()
        self._changed()

    def taint(self, key=marks.DRAIN_TAINT, value=""):
        added = timestamp(self._world.now)
        self.cluster.spec.taints = [Taint(key=key, value=value, effect="NoExecute", time_added=added)] if key else []
        self._changed()

    def leave(self):
        self.cluster.metadata.deletion_timestamp = timestamp(self._world.now)
        self._changed()

    def join(self):
        self.cluster.metadata.deletion_timestamp = None
        self._changed()

    def end(self, phase="Succeeded"):
        if self.driver and self.driver.phase == "Running":
            self.driver.phase = phase
            if self.answering:  # A watch may be late with it, but does not skip it.
                self._note_success()

    def delete(self):
        if self.copy and not is_terminating(self.copy):
            self._store(
                self.copy | {"metadata": self.copy["metadata"] | {"deletionTimestamp": timestamp(self._world.now)}}
            )

    # What it does.

    def operate(self):
        """One step of its operator, kubelet or garbage collector."""
        copy, driver = self.copy, self.driver
        state = dig(copy, "status", "applicationState", "state")
        if copy and copy["kind"] == "Deployment":
            ready = copy["spec"]["replicas"] * self.healthy
            counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), ready)
            self._store(copy | {"status": counts | {"observedGeneration": 1}})
        elif not driver:
            if copy and not state and not is_terminating(copy) and not copy["spec"].get("suspend"):
                part = next(target.part for target in layout_of(copy) if target.name == self.name)
                self.driver = self._world.start(Driver(self.name, _run_of(copy), part, copy["spec"]))
                self._owner = copy["metadata"]["uid"]
        elif not copy or copy["metadata"]["uid"] != self._owner:
            self._wind_down()
        elif driver.phase in _STATES and state != _STATES[driver.phase]:
            self._store(copy | {"status": {"applicationState": {"state": _STATES[driver.phase]}, "driverInfo": {}}})
            driver.recorded = driver.phase != "Running" and not is_terminating(copy)
        elif is_terminating(copy):
            self._wind_down()

    def watch(self):
        """The hub's watches catch up."""
        memory = self.memory
        if self.answering:
            if memory.copy and not self.copy and marks.RUN in annotations_of(memory.copy):
                memory.vanished = self._last
            memory.cleared &= not self.copy
            memory.copy, memory.pods = self.copy, int(bool(self.driver and self.driver.phase == "Running"))
            self._note_success()

    def carry(self):
        """The hub's order arrives, unless it has been replaced."""
        memory, order = self.memory, self.memory.order
        if order and self.late:
            self.late = self._apply(self.late)
        if isinstance(order, ConfirmGone):
            memory.cleared = self.settled and not (self.copy or self.driver)
        elif order:
            self._apply(order)
            memory.written = self.copy and fingerprint(self.copy)
            self.watch()
        memory.order = None

    def calm_down(self):
        """It has answered for long enough that no write is still on its way."""
        if self.late:
            self._apply(self.late)
        self.late, self.settled = None, self.answering
        self.watch()

    def view(self):
        memory = self.memory
        return View(
            self.cluster,
            self.answering,
            self.trouble,
            timestamp(BEGINNING),
            memory.copy,
            memory.vanished,
            busy=bool(memory.order) and not isinstance(memory.order, ConfirmGone),
            settled=self.settled,
            cleared=memory.cleared,
            written=memory.written,
            pods=memory.pods,
            succeeded=memory.succeeded,
        )

    def _note_success(self):
        if self.driver and self.driver.phase == "Succeeded" and self.driver not in self.memory.noted:
            self.memory.noted.add(self.driver)
            self.memory.succeeded = frozenset({"driver"})

    def _wind_down(self):
        if self.driver.phase == "Running":
            self.driver.phase = "Killed"
        else:
            self.driver = None

    def _apply(self, order):
        if isinstance(order, Create):
            if not self.copy:
                self._store(order.copy | {"metadata": order.copy["metadata"] | {"uid": f"copy-{next(_versions)}"}})
        elif isinstance(order, ConfirmGone) or not self.copy:
            return
        elif order.copy["metadata"]["resourceVersion"] == self.copy["metadata"]["resourceVersion"]:
            self.delete() if isinstance(order, Delete) else self._store(order.copy)

    def _store(self, copy):
        if copy != self.copy:
            self._last = copy = copy | {"metadata": copy["metadata"] | {"resourceVersion": str(next(_versions))}}
            self.copy = None if is_terminating(copy) and not copy["metadata"].get("finalizers") else copy

    def _changed(self):
        set_condition(self.cluster.status.conditions, READY, not self.trouble, "", "", self._world.now)
        self._world.fleet_changed = True


_STATES = {"Running": "RUNNING", "Succeeded": "COMPLETED", "Failed": "FAILED"}


def _run_of(copy):
    return int(copy["spec"].get("arguments", [0])[0])


class World:
    def __init__(self, workload=None, placement=None, **terms):
        self.now, self.workload, self.stored = BEGINNING, workload or spark(), None
        self.members = {name: Member(name, self) for name in MEMBERS}
        self.a, self.b, self.c = self.members.values()
        self.drivers, self.overrides, self.writes = [], Overrides(), 0
        self.offences = []
        """Each driver that began while another of its part ran or after one had succeeded, and each result undone."""
        self._told = {}
        self._ref, self._reading = Ref.of(self.workload), None
        self._interpreter = _INTERPRETERS[self._ref.kind]
        self.set_policy(placement or preferring(*MEMBERS), **terms)
        self.restart()

    # What people do.

    def set_policy(self, placement, **terms):
        selector = {field: self.workload[field] for field in ("apiVersion", "kind")}
        spec = {"resourceSelectors": [selector], "placement": placement, **terms}
        metadata = {"namespace": "team", "name": "policy", "uid": "policy"}
        self.policy = Policy.parse(
            {"apiVersion": "v1", "kind": "PropagationPolicy", "metadata": metadata, "spec": spec}
        )

    def edit(self, annotations=None, **spec):
        self.workload, self._reading = clone(self.workload), None
        self.workload["spec"] |= spec
        self.workload["metadata"]["generation"] += bool(spec)
        self.workload["metadata"]["annotations"] |= annotations or {}

    def cap(self, cores):
        self._scheduler.set_cap("team", "quota", {"requests.cpu": cores * 1000})

    def rerun(self):
        self.edit(arguments=[str(self.run + 1)])

    def restart(self):
        """The hub is killed. A write that it had sent may still arrive."""
        self._scheduler, self.fleet_changed, self._left_running = Scheduler(lambda _: None), True, False
        for name, member in self.members.items():
            member.late, member.memory, member.settled = member.late or member.memory.order, Memory(), False
            member.watch()
            self._scheduler.load(name, None)

    # What the hub does.

    def decide(self):
        """A reconcile, up to its writes."""
        binding = self.binding if self.stored else claims.new_binding(self.workload, "app", "server")
        views = {name: member.view() for name, member in self.members.items()}
        self._reading = self._reading or read(self.workload, self._interpreter)
        subject = Subject(self._ref, self.workload, self._interpreter, self._reading, binding, views.get, self.now)
        subject.holders = [name for name, view in views.items() if view.copy]
        subject.left_running = self._left_running
        claims.attach(binding, self.workload, "server")
        claims.follow_policy(subject, self.policy, self.overrides, lambda _: None)
        for member in self.members.values() if self.fleet_changed else ():
            gone = member.trouble or member.cluster.metadata.deletion_timestamp
            self._scheduler.set_member(member.cluster, "is not Ready" if gone else "")
        clusters = {name: view.cluster for name, view in views.items()}
        advance(Scheduling(subject, self._scheduler, clusters, self.fleet_changed, lambda _: ""))
        orders = Delivery(subject, "hub", lambda _: "").orders()
        reporting.summarise(subject)
        self.fleet_changed, self.expired = False, reporting.has_expired(subject)
        self._left_running, self.again = not subject.finished, subject.again
        return subject, orders, views

    def reconcile(self, *, lazily=False):
        """As the hub's own does, it may put off storing news that no order depends on."""
        subject, orders, views = self.decide()
        current, before = subject.binding.dump(), self.stored or {}
        urgent = saving.comes_first(subject, current, before, views.values()) or saving.is_fleeting(views.values())
        if current != before and (urgent or not lazily):
            self.stored, self.writes = current, self.writes + 1
        for name, member in self.members.items():
            memory = member.memory
            withheld = current != self.stored and lets_go(orders.get(name), views[name])
            memory.order = None if withheld else orders.get(name)
            if (view := views[name]).known:
                memory.vanished = None
                memory.succeeded = memory.succeeded if view.copy or view.pods else frozenset()
            if isinstance(memory.order, Create):
                memory.cleared, memory.succeeded = False, frozenset()
        status = reporting.workload_status(subject)
        if status is not None and status != self.workload.get("status", {}):
            self.workload, self.writes = self.workload | {"status": status}, self.writes + 1
            if self._told.get(self.run, self.result) != self.result:
                self.offences.append(f"{self._told[self.run]} was taken back")
            if self.result in ("COMPLETED", "FAILED"):
                self._told[self.run] = self.result

    def settle(self, after=0, *, idle=()):
        """Let time pass, and then everything happen that can. The operators of `idle` members do nothing."""
        self.now += after
        for _ in range(40):
            before = self._state()
            self.reconcile()
            for member in self.members.values():
                member.calm_down()
                member.carry()
                if member not in idle:
                    member.operate()
                member.watch()
            if self._state() == before:
                return self
        raise AssertionError(f"it never comes to rest: {self.stored}")

    def start(self, driver):
        for other in self.drivers:
            same = (other.run, other.part) == (driver.run, driver.part)
            if (same and other.phase == "Succeeded") or (
                other.phase == "Running" and (same or other.run != driver.run)
            ):
                self.offences.append(f"{driver.member} began part {driver.part} after {other.member}: {other.phase}")
        self.drivers.append(driver)
        return driver

    # What a test looks at.

    @property
    def run(self):
        return _run_of(self.workload)

    @property
    def binding(self):
        return Binding.parse(self.stored)

    @property
    def history(self):
        """Every driver so far, such as "a Killed, b Running"."""
        return ", ".join(f"{driver.member} {driver.phase}" for driver in self.drivers)

    @property
    def holders(self):
        return "".join(name for name, member in self.members.items() if member.copy)

    @property
    def result(self):
        return dig(self.workload, "status", "applicationState", "state")

    @property
    def why(self):
        return find_condition(self.binding.status.conditions, SCHEDULED).message

    def _state(self):
        members = [
            (m.copy, m.driver and m.driver.phase, m.settled, *vars(m.memory).values()) for m in self.members.values()
        ]
        return self.writes, members
