"""What Spark refuses, and what else our operator does. It reads no file or URL that an application names."""

import re
from collections.abc import Iterator

from federation.api.components import Component, pod_resources
from federation.api.errors import Invalid
from federation.api.quantity import parse_quantity
from federation.spark.application import NO_FILE, ROLE_LABEL, ROLES, Application
from federation.spark.driver import APP_ID_LABEL, driver_ports
from federation.spark.pods import pod_spec, secret_variables, volumes
from federation.spark.sizing import components

_FILE_LISTS = ("spark.jars", "spark.files", "spark.archives", "spark.submit.pyFiles")
_NOT_THE_CLIENTS = re.compile(r"(?!file:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_REFUSED = {
    re.compile(pattern): cause
    for pattern, cause in {
        r"spark\.(kubernetes\.kerberos\..*|(kerberos|yarn)\.(keytab|principal))": "Kerberos is not supported",
        r"spark\.kubernetes\.(driver|executor)\.podTemplateFile": (
            "the operator reads no files; put the template in the manifest"
        ),
        r"spark\.kubernetes\.driver\.pod\.(featureSteps|excludedFeatureSteps)": (
            "the operator runs no JVM; shape the driver with a pod template"
        ),
        r"spark\.kubernetes\.(context|authenticate\.(submission\..*|driver\.(oauthToken|\w+File)))": (
            "the operator takes no credentials from an application; name a ServiceAccount"
        ),
    }.items()
}
_SPARKS_OWN = {
    f"spark.driver.{name}": "on Kubernetes this comes from the driver's pod and Service; remove it"
    for name in ("host", "bindAddress")
} | {
    f"spark.kubernetes.{role}.label.{label}": "Spark keeps this label for itself; remove it"
    for role in ROLES
    for label in (APP_ID_LABEL, ROLE_LABEL)
}
_HEAP_OPTION = re.compile(r"""(?<!\S)["']?(-Xmx\w*)""")
_SETTING_OPTION = re.compile(r"-Dspark[^\s=]*")


def checked_components(app: Application) -> list[Component]:
    """Raises Invalid for an application that Spark would refuse, whichever operator submitted it."""
    found, settings = components(app), app.settings
    for key, cause in _SPARKS_OWN.items():
        if key in settings:
            raise settings.invalid(key, cause)
    for role in ROLES[: len(found)]:
        secret_variables(settings, role)
        volumes(settings, role)
    driver_ports(app)
    for role in ROLES:
        if (key := f"spark.{role}.extraJavaOptions") not in settings:
            continue
        if heap := _HEAP_OPTION.search(settings[key]):
            raise settings.invalid(key, f"Spark refuses {heap[1]} here; write the size as the {role}'s memory")
        if role == "executor" and (option := _SETTING_OPTION.search(settings[key])):
            raise settings.invalid(key, f"Spark refuses {option[0]} here; write {option[0][2:]} in sparkConf")
    return found


def check(app: Application) -> None:
    """Raises Invalid unless both Spark and our operator can run the application."""
    checked_components(app)
    for objection in (*app.unsupported, *_settings(app), *_uploads(app), *_memory_limit(app)):
        raise objection
    for template in app.templates.values():
        for key, value in template.metadata.items():
            if value and key not in ("labels", "annotations"):
                app.warnings.append(f"{template.field}.metadata.{key} has no effect: the operator sets it")


def _settings(app: Application) -> Iterator[Invalid]:
    settings = app.settings
    for key in settings:
        yield from (settings.invalid(key, cause) for pattern, cause in _REFUSED.items() if pattern.fullmatch(key))


def _uploads(app: Application) -> Iterator[Invalid]:
    files = [(app.settings.field(key), file) for key in _FILE_LISTS for file in app.settings.listed(key)]
    for field, file in [(app.main_field, app.main_file), *files]:
        if file != NO_FILE and not _NOT_THE_CLIENTS.match(file):
            path = file.removeprefix("file:").lstrip("/")
            cause = "would be uploaded from the operator's own disk; for a file in the image write"
            yield Invalid(field, f"{file!r} {cause} local:///{path}")


def _memory_limit(app: Application) -> Iterator[Invalid]:
    if not app.has_executors or (template := app.templates["executor"]).memory_limit is None:
        return
    spec = pod_spec(app, "executor")
    main = spec["containers"][0]["resources"]
    if template.memory_limit == parse_quantity(main["requests"]["memory"]):
        return
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    sizes = [pod_resources({"containers": [each]}) for each in containers]
    if all("cpu" in limits and limits["cpu"] == requests["cpu"] and "memory" in limits for requests, limits in sizes):
        cause = (
            "is applied by resizing each executor, which Kubernetes refuses while its CPU limit equals its request; "
            "remove coreLimit or raise it"
        )
        yield Invalid(template.field.removesuffix("template") + "memoryLimit", cause)
