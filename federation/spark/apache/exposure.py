"""The Services, Ingresses and Gateway API routes that an Apache application asks for."""

from collections.abc import Iterator

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.resources import INGRESS, SERVICE, Resource
from federation.spark.application import Application
from federation.spark.driver import Companion, marks

HTTP_ROUTE = Resource("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes")
GRPC_ROUTE = Resource(HTTP_ROUTE.api_version, "GRPCRoute", "grpcroutes")

_LISTS = {
    "driverServiceIngressList": ("ingress", INGRESS),
    "driverHttpRouteList": ("httpRoute", HTTP_ROUTE),
    "driverGrpcRouteList": ("grpcRoute", GRPC_ROUTE),
}


def exposure(app: Application, spec: Obj, driver_labels: dict[str, str]) -> Iterator[Companion]:
    for name, (kind, resource) in _LISTS.items():
        for index, entry in enumerate(spec.get(name) or ()):
            required = [("serviceMetadata", "name"), ("serviceSpec", "ports"), (f"{kind}Metadata", "name")]
            for path in required if resource is INGRESS else [*required, (f"{kind}Spec", "parentRefs")]:
                if not dig(entry, *path):
                    raise Invalid(f"spec.{name}[{index}].{'.'.join(path)}", "is required")
            for part in ("serviceMetadata", f"{kind}Metadata"):
                if entry[part].get("namespace", app.namespace) != app.namespace:
                    field = f"spec.{name}[{index}].{part}.namespace"
                    app.warnings.append(f"{field} has no effect: the operator sets it to {app.namespace}")
            service, route = entry["serviceSpec"], entry.get(f"{kind}Spec") or {}
            service = service | {"selector": service.get("selector") or driver_labels}
            yield _companion(SERVICE, entry["serviceMetadata"], service)
            rule = _rule(resource, entry["serviceMetadata"]["name"], dig(service["ports"][0], "port"))
            yield _companion(resource, entry[f"{kind}Metadata"], route | {"rules": route.get("rules") or [rule]})


def _companion(resource: Resource, metadata: Obj, spec: Obj) -> Companion:
    return Companion(resource, {"metadata": {"name": metadata["name"], **marks(metadata)}, "spec": spec})


def _rule(resource: Resource, service: str, port: int) -> Obj:
    """The rule that sends everything to the Service."""
    if resource is not INGRESS:
        return {"backendRefs": [{"name": service, "port": port}]}
    backend = {"service": {"name": service, "port": {"number": port}}}
    return {"http": {"paths": [{"path": "/", "pathType": "ImplementationSpecific", "backend": backend}]}}
