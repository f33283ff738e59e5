"""Pods, and the objects around them: networking, storage, accounts and disruption budgets."""

from collections.abc import Iterator, Sequence

from federation.api.components import Component, Part
from federation.api.objects import Obj, annotations_of, dig
from federation.api.quantity import parse_quantity
from federation.interpret.dependencies import core_dependency
from federation.interpret.interpreter import Dependency, Health, Interpreter, Lifecycle, Outcome, Report

from . import fleet
from .fields import carry, drop, inherit, pick, put
from .template import Template, Templated


def _chosen(workload: Obj, *path: str) -> bool:
    """Whether a client set the field of `spec` at this path of `managedFields`, and not the hub's API server."""
    records = workload["metadata"].get("managedFields")
    return not records or any(dig(record, "fieldsV1", "f:spec", *path) is not None for record in records)


def _only_chosen(workload: Obj, *keys: str) -> Obj:
    return drop(workload, "spec", keys=[key for key in keys if not _chosen(workload, f"f:{key}")])


class Pod(Templated):
    """A batch workload whatever its restart policy: as in one cluster, a pod that is removed is not made again."""

    lifecycle = Lifecycle.BATCH
    status_decides = True
    live_fields = ("activeDeadlineSeconds", "terminationGracePeriodSeconds", "tolerations", "schedulingGates")
    _PHASES = ("Pending", "Unknown", "Running", "Failed", "Succeeded")

    def templates(self, workload: Obj) -> Iterator[Template]:
        yield Template(("spec",))

    def replicas(self, workload: Obj) -> Component:
        return Component.of_pod("", 1, workload["spec"])

    def indivisible(self, workload: Obj) -> bool:
        return True

    def dependencies(self, workload: Obj) -> list[Dependency]:
        return super().dependencies(self.portable(workload))

    def revise(self, workload: Obj, replicas: int, part: Part | None = None) -> Obj:
        return workload if replicas == 1 else super().revise(workload, replicas, part)

    def portable(self, workload: Obj) -> Obj:
        def without_token(holder: Obj, key: str) -> Obj:
            kept = [each for each in holder.get(key) or () if not each["name"].startswith("kube-api-access-")]
            return put(holder, key, value=kept or None)

        # Each member's admission works these out again, and refuses values that differ from its own.
        workload = drop(workload, "spec", keys=["priority", "preemptionPolicy", "overhead", "ephemeralContainers"])
        spec = without_token(workload["spec"], "volumes")
        for group in ("initContainers", "containers"):
            spec = put(spec, group, value=[without_token(each, "volumeMounts") for each in spec.get(group, ())] or None)
        return workload | {"spec": spec}

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        """Only what Kubernetes lets change in a pod comes from `desired`."""
        wanted, spec = desired["spec"], observed["spec"] | pick(desired["spec"], "activeDeadlineSeconds")
        for group in {"initContainers", "containers"} & spec.keys():
            images = {each["name"]: pick(each, "image") for each in wanted.get(group) or ()}
            spec[group] = [each | images.get(each["name"], {}) for each in spec[group]]
        # Tolerations can only be added, or have their time changed.
        tolerations = {
            tuple(each.get(key) for key in ("key", "operator", "value", "effect")): each
            for each in (*spec.get("tolerations", ()), *wanted.get("tolerations", ()))
        }
        spec = put(spec, "tolerations", value=list(tolerations.values()) or None)
        # Gates can only be removed, and Kueue removes its own.
        gates = [
            gate
            for gate in spec.get("schedulingGates", ())
            if gate in wanted.get("schedulingGates", ()) or gate["name"].startswith("kueue.x-k8s.io/")
        ]
        return desired | {"spec": put(spec, "schedulingGates", value=gates or None)}

    def status(self, copy: Obj) -> Obj | None:
        status = copy.get("status")
        fields = ("name", "state", "ready", "restartCount", "image", "imageID")
        containers = [pick(each, *fields) for each in dig(status, "containerStatuses", default=())]
        ready = fleet.condition(status, "Ready")
        conditions = ready and [pick(ready, "type", "status", "reason", "message", "lastTransitionTime")]
        kept = pick(status, "phase", "reason", "message", "startTime")
        return kept | fleet.present(conditions=conditions, containerStatuses=containers) or None

    def health(self, copy: Obj) -> Health:
        well = self.outcome(copy) is Outcome.SUCCEEDED or fleet.holds(copy.get("status"), "Ready")
        return "Healthy" if well else "Unhealthy"

    def started(self, obj: Obj) -> bool:
        return bool(dig(obj, "status", "startTime") or dig(obj, "status", "phase", default="Pending") != "Pending")

    def outcome(self, obj: Obj) -> Outcome | None:
        return {"Succeeded": Outcome.SUCCEEDED, "Failed": Outcome.FAILED}.get(dig(obj, "status", "phase"))

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        def phase(report: Report) -> int:
            return self._PHASES.index(dig(report.status, "phase", default="Pending"))

        copies = fleet.Copies(self, workload, reports)
        lead = copies.leader(phase)
        status = {"phase": "Pending"} | pick(workload.get("status"), "qosClass")
        status |= pick(lead.status, "phase", "reason", "message")
        status |= fleet.present(startTime=min(fleet.values(reports, "startTime"), default=None))
        ready = fleet.joint_condition(workload, reports, "Ready")
        if lead.lost and lead in copies.failed:
            status |= {"phase": "Failed", "reason": "CopyLost", "message": f"{lead.cluster}: {fleet.loss(lead)}"}
            ready = ready | {"status": "False", "reason": "CopyLost", "message": status["message"]}
        elif workload["spec"].get("restartPolicy", "Always") == "Always" or copies.outcome or len(reports) == 1:
            status |= fleet.present(containerStatuses=self._containers(workload, lead))
        return status | {"conditions": [ready | {"lastProbeTime": None}]}

    def _containers(self, workload: Obj, report: Report) -> list[Obj]:
        # The API server refuses to see a container that may not restart come back to life, as it does in a new run.
        before = dig(workload, "status", "containerStatuses", default=())
        ended = {each["name"] for each in before if dig(each, "state", "terminated")}
        return [
            each | {"lastState": {}}
            for each in dig(report.status, "containerStatuses", default=())
            if each["name"] not in ended or dig(each, "state", "terminated")
        ]

    def pod_owner(self, pod: Obj) -> tuple[str, str] | None:
        return None if pod["metadata"].get("ownerReferences") else (pod["metadata"]["name"], "")

    def decisive_component(self, workload: Obj) -> str:
        return ""

    def as_succeeded(self, copy: Obj) -> Obj:
        return copy | {"status": pick(copy.get("status"), "startTime") | {"phase": "Succeeded"}}


class Ingress(Interpreter):
    def dependencies(self, workload: Obj) -> list[Dependency]:
        names = {name for tls in dig(workload, "spec", "tls", default=()) if (name := tls.get("secretName"))}
        return [core_dependency("Secret", workload["metadata"].get("namespace", ""), name) for name in sorted(names)]

    def status(self, copy: Obj) -> Obj | None:
        return _addresses(copy.get("status"))

    def health(self, copy: Obj) -> Health:
        return _addressed(copy)

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        return _all_addresses(reports)


def _addresses(status: Obj | None) -> Obj | None:
    return pick(status, "loadBalancer") if dig(status, "loadBalancer", "ingress") else None


def _addressed(copy: Obj) -> Health:
    return "Healthy" if _addresses(copy.get("status")) else "Unhealthy"


def _all_addresses(reports: Sequence[Report]) -> Obj:
    found = (each for report in reports for each in dig(report.status, "loadBalancer", "ingress", default=()))
    distinct = {(each.get("ip", ""), each.get("hostname", "")): each for each in found}
    return {"loadBalancer": fleet.present(ingress=[distinct[key] for key in sorted(distinct)])}


class Service(Interpreter):
    reads_managed_fields = True

    def portable(self, workload: Obj) -> Obj:
        if dig(workload, "spec", "clusterIP") != "None":
            workload = drop(workload, "spec", keys=["clusterIP", "clusterIPs"])
        ports = []
        for port in dig(workload, "spec", "ports", default=()):
            key = f'k:{{"port":{port["port"]},"protocol":"{port.get("protocol", "TCP")}"}}'
            ports.append(port if _chosen(workload, "f:ports", key, "f:nodePort") else put(port, "nodePort", value=None))
        workload = _only_chosen(workload, "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy")
        return put(workload, "spec", "ports", value=ports or None)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        kind = dig(desired, "spec", "type", default="ClusterIP")
        if kind == "ExternalName":
            return desired
        desired = inherit(desired, observed, "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
        if kind == "LoadBalancer":
            desired = inherit(desired, observed, "loadBalancerClass")
            if desired["spec"].get("externalTrafficPolicy") == "Local":
                # Once allocated it cannot change, whoever chose it.
                desired["spec"] |= pick(observed.get("spec"), "healthCheckNodePort")
        if kind != "ClusterIP" and (ports := desired["spec"].get("ports")):
            taken = {port.get("nodePort") for port in ports}
            held = {
                port.get("name"): pick(port, "nodePort")
                for port in dig(observed, "spec", "ports", default=())
                if port.get("nodePort") not in taken
            }
            desired["spec"]["ports"] = [held.get(port.get("name"), {}) | port for port in ports]
        return desired

    def status(self, copy: Obj) -> Obj | None:
        return _addresses(copy.get("status"))

    def health(self, copy: Obj) -> Health:
        return _addressed(copy) if dig(copy, "spec", "type") == "LoadBalancer" else "Healthy"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        return _all_addresses(reports if dig(workload, "spec", "type") == "LoadBalancer" else ())


class ServiceAccount(Interpreter):
    """Some clusters make Secrets for each account, and name them in it."""

    _LISTS = ("secrets", "imagePullSecrets")

    @staticmethod
    def _generated(account: Obj, secret: Obj) -> bool:
        name = account["metadata"]["name"]
        return bool(secret.get("name", "").startswith((f"{name}-token-", f"{name}-dockercfg-")))

    def portable(self, workload: Obj) -> Obj:
        for key in self._LISTS:
            kept = [secret for secret in workload.get(key) or () if not self._generated(workload, secret)]
            workload = put(workload, key, value=kept or None)
        return workload

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        for key in self._LISTS:
            wanted = desired.get(key) or []
            names = {secret.get("name") for secret in wanted}
            added = [
                secret
                for secret in observed.get(key) or ()
                if secret.get("name") not in names and (key == "secrets" or self._generated(observed, secret))
            ]
            desired = put(desired, key, value=wanted + added or None)
        return desired


class Secret(Interpreter):
    """A ServiceAccount's token is good only in the cluster that issued it, so each member issues its own."""

    _TOKEN = "kubernetes.io/service-account-token"
    _ACCOUNT_UID = ("metadata", "annotations", "kubernetes.io/service-account.uid")

    def portable(self, workload: Obj) -> Obj:
        return self.retain(workload, {})

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        if desired.get("type") != self._TOKEN:
            return desired
        return carry(carry(desired, observed, "data"), observed, *self._ACCOUNT_UID)


class ClusterRole(Interpreter):
    """Each cluster fills in the rules of an aggregated role from its own roles, and would undo any others."""

    def portable(self, workload: Obj) -> Obj:
        return self.retain(workload, {})

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        return carry(desired, observed, "rules") if desired.get("aggregationRule") else desired


class PersistentVolumeClaim(Interpreter):
    reads_managed_fields = True

    _BOUND_FOR_USER = "pv.kubernetes.io/bound-by-controller"
    _BINDING = (
        _BOUND_FOR_USER,
        "pv.kubernetes.io/bind-completed",
        "volume.kubernetes.io/selected-node",
        "volume.kubernetes.io/storage-provisioner",
        "volume.beta.kubernetes.io/storage-provisioner",
    )
    _SIZE = ("spec", "resources", "requests", "storage")

    def portable(self, workload: Obj) -> Obj:
        if self._BOUND_FOR_USER in annotations_of(workload):
            workload = put(workload, "spec", "volumeName", value=None)
        return drop(_only_chosen(workload, "storageClassName"), "metadata", "annotations", keys=self._BINDING)

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        # A volume that the member has grown cannot shrink.
        if parse_quantity(dig(observed, *self._SIZE, default=0)) > parse_quantity(dig(desired, *self._SIZE, default=0)):
            desired = carry(desired, observed, *self._SIZE)
        desired = inherit(desired, observed, "storageClassName", "volumeAttributesClassName")
        desired["spec"] |= pick(observed.get("spec"), "volumeName")
        return desired

    def status(self, copy: Obj) -> Obj | None:
        return pick(copy.get("status"), "phase", "accessModes", "capacity") or None

    def health(self, copy: Obj) -> Health:
        return "Healthy" if dig(copy, "status", "phase") == "Bound" else "Unhealthy"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        phases = fleet.values(reports, "phase")
        if not fleet.settled(reports) or set(phases) != {"Bound"}:
            return {"phase": "Lost" if "Lost" in phases else "Pending"}
        statuses = (report.status or {} for report in reports)
        return min(statuses, key=lambda status: parse_quantity(dig(status, "capacity", "storage", default=0)))


class PersistentVolume(Interpreter):
    def portable(self, workload: Obj) -> Obj:
        return drop(workload, "spec", "claimRef", keys=["uid", "resourceVersion"])

    def retain(self, desired: Obj, observed: Obj) -> Obj:
        return carry(desired, observed, "spec", "claimRef") if dig(observed, "spec", "claimRef") else desired


class PodDisruptionBudget(Interpreter):
    _COUNTERS = ("expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed")

    def status(self, copy: Obj) -> Obj | None:
        return pick(copy.get("status"), "observedGeneration", "conditions", *self._COUNTERS) or None

    def health(self, copy: Obj) -> Health:
        met = dig(copy, "status", "currentHealthy", default=0) >= dig(copy, "status", "desiredHealthy", default=0)
        return "Healthy" if met else "Unhealthy"

    def aggregate(self, workload: Obj, reports: Sequence[Report]) -> Obj:
        sums = fleet.totals((report.status for report in fleet.live(reports)), *self._COUNTERS)
        status = fleet.observed_generation(workload, fleet.settled(reports)) | dict.fromkeys(self._COUNTERS, 0) | sums
        return status | fleet.present(conditions=fleet.joint_conditions(workload, reports))
