"""Running Prometheus' JMX exporter inside a Kubeflow application's JVMs."""

import orjson

from federation.api.objects import Obj
from federation.spark.application import ROLES, Application, extend

_METRICS_DIR = "/etc/metrics/conf"
_JMX_SINK = "*.sink.jmx.class=org.apache.spark.metrics.sink.JmxSink\n" + "".join(
    f"{role}.source.jvm.class=org.apache.spark.metrics.source.JvmSource\n" for role in ROLES
)
_REST = r"([^,>]+)[^>]*"
"""The end of a metric's name, without the bean's other properties."""


def _rule(path: str, name: str, *, counter: bool = False, **labels: str) -> Obj:
    """For the beans whose names are the namespace, the application and then `path`."""
    return {
        "pattern": rf"metrics<name=([^.]+)\.(\S+?)\.{path}><>{'Count' if counter else 'Value'}",
        "name": f"spark_{name}_count" if counter else f"spark_{name}",
        "type": "COUNTER" if counter else "GAUGE",
        "labels": {"app_namespace": "$1", "app_id": "$2", **labels},
    }


# The names and labels are those that dashboards made for the Kubeflow operator expect.
_RULES = [
    _rule(rf"driver\.\S+\.StreamingMetrics\.streaming\.{_REST}", "streaming_driver_$3"),
    _rule(rf"driver\.spark\.streaming\.(\S+)\.{_REST}", "structured_streaming_driver_$4", query_name="$3"),
    _rule(rf"(driver|\d+)\.executor\.{_REST}", "executor_$4", executor_id="$3"),
    _rule(rf"(driver|\d+)\.executor\.{_REST}", "executor_$4", counter=True, executor_id="$3"),
    _rule(rf"driver\.{_REST}", "driver_$3"),
    _rule(rf"driver\.{_REST}", "driver_$3", counter=True),
    _rule(rf"(\d+)\.{_REST}", "executor_$4", executor_id="$3"),
    _rule(rf"(\d+)\.{_REST}", "executor_$4", counter=True, executor_id="$3"),
]
_EXPORTER_CONFIG = orjson.dumps({"lowercaseOutputName": True, "attrNameSnakeCase": True, "rules": _RULES}).decode()


def monitor(app: Application, monitoring: Obj) -> None:
    prometheus, settings, name = monitoring["prometheus"], app.settings, f"{app.name}-prom-conf"
    port, files = prometheus.get("port") or 8090, {}
    if not (properties := monitoring.get("metricsPropertiesFile")):
        properties = f"{_METRICS_DIR}/metrics.properties"
        files["metrics.properties"] = monitoring.get("metricsProperties") or _JMX_SINK
    if not (rules := prometheus.get("configFile")):
        rules = f"{_METRICS_DIR}/prometheus.yaml"
        files["prometheus.yaml"] = prometheus.get("configuration") or _EXPORTER_CONFIG
    if files:
        app.config_maps.append({"metadata": {"name": name}, "data": files})
    settings.update({"spark.metrics.namespace": f"{app.namespace}.{app.name}", "spark.metrics.conf": properties})
    for role, template in app.templates.items():
        if files:
            template.mount_config_map(name, _METRICS_DIR)
        if monitoring.get(f"expose{role.title()}Metrics"):
            options = f"spark.{role}.extraJavaOptions"
            agent = f"-javaagent:{prometheus['jmxExporterJar']}={port}:{rules}"
            settings[options] = f"{settings.get(options, '')} {agent}".strip()
            for key, value in (("scrape", "true"), ("port", str(port)), ("path", "/metrics")):
                settings[f"spark.kubernetes.{role}.annotation.prometheus.io/{key}"] = value
            port_name = prometheus.get("portName") or "jmx-exporter"
            extend(template.container, "ports", [{"name": port_name, "containerPort": port, "protocol": "TCP"}])
