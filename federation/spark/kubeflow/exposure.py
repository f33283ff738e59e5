"""The Services, Ingresses and disruption budget that a Kubeflow application has beside Spark's own objects."""

import re
from collections.abc import Sequence
from urllib.parse import SplitResult, urlsplit

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.resources import INGRESS, SERVICE, Resource
from federation.spark.application import ROLE_LABEL, Application, extend, merge
from federation.spark.driver import Companion, Identity, generated_name
from federation.spark.lifecycle import Options

BUDGET = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")

_PLACEHOLDER = re.compile(r"{{\s*\$(appName|appNamespace|appId)\s*}}")
_ANY_SUBPATH = "(/|$)(.*)"


def exposure(app: Application, spec: Obj, identity: Identity, options: Options) -> list[Companion]:
    """Also tells Spark's UI the path under which it is served."""
    selector, companions = identity.labels | {ROLE_LABEL: "driver"}, []
    ui, target = spec.get("sparkUIOptions") or {}, app.settings.whole("spark.ui.port", 4040)
    if options.ui_service and target:
        name = generated_name(app.name, "ui-svc")
        service = _service(name, {"servicePort": target, "servicePortName": "spark-driver-ui-port"} | ui, target)
        companions.append(service)
        if options.ingress_url_format:
            url = _url(options.ingress_url_format, "--ingress-url-format", app, identity)
            companions.append(_ingress(generated_name(app.name, "ui-ingress"), ui, url, service.obj, options))
            if url.path:
                app.settings.setdefault("spark.ui.proxyBase", url.path)
                app.settings.setdefault("spark.ui.proxyRedirectUri", "/")
        elif ui.get("ingressTLS") or ui.get("ingressAnnotations"):
            app.warnings.append("spec.sparkUIOptions gets no Ingress: the operator has no --ingress-url-format")
    elif ui:
        app.warnings.append("spec.sparkUIOptions has no effect: the UI has no fixed port, or its Service is turned off")

    ports = set()
    for index, entry in enumerate(spec.get("driverIngressOptions") or ()):
        field, port = f"spec.driverIngressOptions[{index}]", entry.get("servicePort")
        if not port or port in ports:
            raise Invalid(f"{field}.servicePort", "each entry needs a port of its own")
        ports.add(port)
        url = _url(entry.get("ingressURLFormat") or "", f"{field}.ingressURLFormat", app, identity)
        named = {"servicePortName": f"driver-ing-{port}"} | entry
        service = _service(generated_name(app.name, f"driver-{port}"), named, port)
        companions += [service, _ingress(generated_name(app.name, f"ing-{port}"), entry, url, service.obj, options)]

    for companion in companions:
        if companion.resource is SERVICE:
            companion.obj["spec"]["selector"] = selector
    if spec.get("driverPodDisruptionBudget"):
        budget = {"minAvailable": 1, "selector": {"matchLabels": selector}}
        companions.append(Companion(BUDGET, {"metadata": {"name": identity.pod_name}, "spec": budget}))
    return companions


def ui_info(name: str, companions: Sequence[Obj]) -> Obj:
    """The UI's part of `status.driverInfo`, from the objects as the API server returned them."""
    info: Obj = {}
    for obj in companions:
        found = obj["metadata"]["name"]
        if obj["kind"] == "Service" and found == generated_name(name, "ui-svc"):
            port = obj["spec"]["ports"][0]["port"]
            info |= {"webUIServiceName": found, "webUIPort": port, "webUIAddress": f"{obj['spec']['clusterIP']}:{port}"}
        elif obj["kind"] == "Ingress" and found == generated_name(name, "ui-ingress"):
            rule, scheme = obj["spec"]["rules"][0], "https" if dig(obj, "spec", "tls") else "http"
            path = rule["http"]["paths"][0].get("path", "").removesuffix(_ANY_SUBPATH)
            info |= {"webUIIngressName": found, "webUIIngressAddress": f"{scheme}://{rule['host']}{path}"}
    return info


def _url(pattern: str, field: str, app: Application, identity: Identity) -> SplitResult:
    values = {"appName": app.name, "appNamespace": app.namespace, "appId": identity.app_id}
    text = _PLACEHOLDER.sub(lambda match: values[match[1]], pattern)
    if not re.fullmatch(r"(https?://)?[\w.*-]+(:\d+)?(/\S*)?", text, re.ASCII):
        raise Invalid(field, f"{pattern!r} is not a URL; write one like {{{{$appName}}}}.example.com")
    return urlsplit(text if "://" in text else f"http://{text}")


def _service(name: str, entry: Obj, target: int) -> Companion:
    metadata: Obj = {"name": name}
    merge(metadata, "labels", entry.get("serviceLabels"))
    merge(metadata, "annotations", entry.get("serviceAnnotations"))
    port = {"name": entry["servicePortName"], "port": entry["servicePort"], "targetPort": target}
    spec = {"type": entry.get("serviceType") or "ClusterIP", "ports": [port]}
    return Companion(SERVICE, {"metadata": metadata, "spec": spec})


def _ingress(name: str, entry: Obj, url: SplitResult, service: Obj, options: Options) -> Companion:
    metadata: Obj = {"name": name}
    merge(metadata, "annotations", entry.get("ingressAnnotations"))
    backend = {"name": service["metadata"]["name"], "port": {"number": service["spec"]["ports"][0]["port"]}}
    route = {"pathType": "ImplementationSpecific", "backend": {"service": backend}}
    if url.path.strip("/"):
        route["path"] = url.path + _ANY_SUBPATH
        merge(metadata, "annotations", {"nginx.ingress.kubernetes.io/rewrite-target": "/$2"})
    spec: Obj = {"rules": [{"host": url.hostname, "http": {"paths": [route]}}]}
    extend(spec, "tls", entry.get("ingressTLS"))
    if options.ingress_class:
        spec["ingressClassName"] = options.ingress_class
    return Companion(INGRESS, {"metadata": metadata, "spec": spec})
