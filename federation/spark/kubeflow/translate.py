"""A Kubeflow SparkApplication as Spark settings and pod templates.

What the Kubeflow operator patches into pods with a mutating webhook goes into the templates here.
"""

import posixpath

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.api.quantity import UNIT, parse_quantity
from federation.spark.application import (
    NO_FILE,
    ROLES,
    Application,
    Language,
    Role,
    Template,
    check_resources,
    extend,
    merge,
    shaped,
)
from federation.spark.crds import KUBEFLOW_SPEC
from federation.spark.kubeflow.monitoring import monitor
from federation.spark.settings import Settings, parse_size
from federation.spark.sizing import DYNAMIC, FEWEST, INITIAL, INSTANCES, MOST, OVERHEAD_FACTOR

KUEUE_PREFIX = "kueue.x-k8s.io/"
ENV_PREFIXES = {"driver": "spark.kubernetes.driverEnv.", "executor": "spark.executorEnv."}
BOUNDS = {"initialExecutors": INITIAL, "minExecutors": FEWEST, "maxExecutors": MOST}

_SETTINGS = {
    "memoryOverheadFactor": OVERHEAD_FACTOR,
    "image": "spark.kubernetes.container.image",
    "imagePullPolicy": "spark.kubernetes.container.image.pullPolicy",
    "pythonVersion": "spark.kubernetes.pyspark.pythonVersion",
}
_DEPS = {
    "jars": "spark.jars",
    "packages": "spark.jars.packages",
    "excludePackages": "spark.jars.excludes",
    "repositories": "spark.jars.repositories",
    "pyFiles": "spark.submit.pyFiles",
    "files": "spark.files",
    "archives": "spark.archives",
}
_ROLE_SETTINGS = {
    "image": "spark.kubernetes.{}.container.image",
    "cores": "spark.{}.cores",
    "coreRequest": "spark.kubernetes.{}.request.cores",
    "coreLimit": "spark.kubernetes.{}.limit.cores",
    "memory": "spark.{}.memory",
    "memoryOverhead": "spark.{}.memoryOverhead",
    "javaOptions": "spark.{}.extraJavaOptions",
    "serviceAccount": "spark.kubernetes.authenticate.{}.serviceAccountName",
    "schedulerName": "spark.kubernetes.{}.scheduler.name",
    "kubernetesMaster": "spark.kubernetes.driver.master",
    "podName": "spark.kubernetes.driver.pod.name",
    "deleteOnTermination": "spark.kubernetes.executor.deleteOnTermination",
    "instances": INSTANCES,
}
_ROLE_PREFIXES = {
    "labels": "spark.kubernetes.{}.label.",
    "annotations": "spark.kubernetes.{}.annotation.",
    "nodeSelector": "spark.kubernetes.{}.node.selector.",
    "serviceLabels": "spark.kubernetes.driver.service.label.",
    "serviceAnnotations": "spark.kubernetes.driver.service.annotation.",
}
_POD_FIELDS = {
    "affinity": "affinity",
    "dnsConfig": "dnsConfig",
    "podSecurityContext": "securityContext",
    "priorityClassName": "priorityClassName",
    "schedulerName": "schedulerName",
    "shareProcessNamespace": "shareProcessNamespace",
    "terminationGracePeriodSeconds": "terminationGracePeriodSeconds",
}
_SECRET_FILES = {
    "GCPServiceAccount": ("GOOGLE_APPLICATION_CREDENTIALS", "key.json"),
    "HadoopDelegationToken": ("HADOOP_TOKEN_FILE_LOCATION", "hadoop.token"),
}
_CONF_DIRS = {
    "sparkConfigMap": ("spark-configmap-volume", "/etc/spark/conf", "SPARK_CONF_DIR"),
    "hadoopConfigMap": ("hadoop-configmap-volume", "/etc/hadoop/conf", "HADOOP_CONF_DIR"),
}
_NO_EFFECT = {
    "failureRetries": "set restartPolicy.onFailureRetries",
    "retryInterval": "set restartPolicy.onFailureRetryInterval",
    "batchSchedulerOptions": "it is for a batchScheduler",
}


@shaped(KUBEFLOW_SPEC)
def translate(metadata: Obj, spec: Obj, field: str) -> Application:
    main_file = spec.get("mainApplicationFile") or NO_FILE
    app = Application(
        namespace=metadata.get("namespace") or "default",
        name=metadata.get("name") or "",
        version=str(spec.get("sparkVersion") or ""),
        settings=_settings(spec, field),
        templates={},
        language=_language(main_file),
        main_file=main_file,
        main_field=f"{field}.mainApplicationFile",
        main_class=spec.get("mainClass"),
        arguments=spec.get("arguments") or [],
        proxy_user=spec.get("proxyUser"),
    )
    inherited = {
        key: value for key, value in (metadata.get("labels") or {}).items() if not key.startswith(KUEUE_PREFIX)
    }
    for role in ROLES:
        own, path = spec.get(role) or {}, f"{field}.{role}"
        _put_all(app.settings, f"spark.kubernetes.{role}.label.", inherited, "metadata.labels")
        _role_settings(app.settings, role, own, path)
        app.templates[role] = _template(app.settings, role, own, path)
        if spec.get("volumes") or own.get("volumeMounts"):
            _volumes(app, role, spec, path)
        _config_maps(app, role, spec)
    if dig(spec, "monitoring", "prometheus"):
        monitor(app, spec["monitoring"])
    _objections(app, spec, field)
    return app


def _language(main_file: str) -> Language:
    """`spec.type` never reaches Spark, which goes by the file's suffix."""
    return "python" if main_file.endswith(".py") else "r" if main_file.endswith((".R", ".r")) else "java"


def _put_all(settings: Settings, prefix: str, entries: Obj | None, field: str) -> None:
    for key, value in (entries or {}).items():
        settings.put(prefix + key, value, f"{field}[{key}]")


def _settings(spec: Obj, field: str) -> Settings:
    """A field beats sparkConf, except for memoryOverheadFactor, and for the image that all roles share."""
    settings = Settings(spec.get("sparkConf") or {}, f"{field}.sparkConf")
    for name, key in _SETTINGS.items():
        if (value := spec.get(name)) and (key not in settings or name not in ("memoryOverheadFactor", "image")):
            settings.put(key, value, f"{field}.{name}")
    if secrets := spec.get("imagePullSecrets"):
        settings.put("spark.kubernetes.container.image.pullSecrets", ",".join(secrets), f"{field}.imagePullSecrets")
    for role in ROLES:
        settings.put(f"spark.kubernetes.{role}.container.image", spec.get("image") or None, f"{field}.image")
    for name, items in (spec.get("deps") or {}).items():
        if items and name in _DEPS:
            settings.put(_DEPS[name], ",".join(items), f"{field}.deps.{name}")
    _put_all(settings, "spark.hadoop.", spec.get("hadoopConf"), f"{field}.hadoopConf")
    _put_all(settings, "spark.kubernetes.node.selector.", spec.get("nodeSelector"), f"{field}.nodeSelector")

    allocation, path = spec.get("dynamicAllocation") or {}, f"{field}.dynamicAllocation"
    if allocation.get("enabled"):
        tracking = "spark.dynamicAllocation.shuffleTracking"
        keys = {"enabled": DYNAMIC, "shuffleTrackingTimeout": f"{tracking}.timeout", **BOUNDS}
        for name, key in keys.items():
            settings.put(key, allocation.get(name), f"{path}.{name}")
        tracked = dig(allocation, "shuffleTrackingEnabled", default=True)
        settings.put(f"{tracking}.enabled", tracked, f"{path}.shuffleTrackingEnabled")
    elif not settings.get(INSTANCES):  # This API's default is 1, where Spark's is 2.
        settings.put(INSTANCES, 1, f"{field}.executor.instances")
    return settings


def _role_settings(settings: Settings, role: Role, own: Obj, field: str) -> None:
    for name, value in own.items():
        if name in _ROLE_SETTINGS and value != "":
            settings.put(_ROLE_SETTINGS[name].format(role), value, f"{field}.{name}")
        elif name in _ROLE_PREFIXES:
            _put_all(settings, _ROLE_PREFIXES[name].format(role), value, f"{field}.{name}")
    _put_all(settings, ENV_PREFIXES[role], own.get("envVars"), f"{field}.envVars")
    for name, source in (own.get("envSecretKeyRefs") or {}).items():
        key = f"spark.kubernetes.{role}.secretKeyRef.{name}"
        settings.put(key, f"{source['name']}:{source['key']}", f"{field}.envSecretKeyRefs[{name}]")
    for secret in own.get("secrets") or ():
        settings.put(f"spark.kubernetes.{role}.secrets.{secret['name']}", secret["path"], f"{field}.secrets")
        if secret.get("secretType") in _SECRET_FILES:
            variable, file = _SECRET_FILES[secret["secretType"]]
            settings.put(ENV_PREFIXES[role] + variable, posixpath.join(secret["path"], file), f"{field}.secrets")


def _template(settings: Settings, role: Role, own: Obj, field: str) -> Template:
    template = Template.of(own.get("template"), f"spark-kubernetes-{role}", role, f"{field}.template")
    pod, container = template.spec, template.container
    pod.update({target: own[name] for name, target in _POD_FIELDS.items() if own.get(name) not in (None, "")})
    container.update({name: own[name] for name in ("securityContext", "lifecycle") if own.get(name)})
    merge(pod, "nodeSelector", own.get("nodeSelector"))  # Spark before 3.3 has no setting for one role's nodes.
    if own.get("hostNetwork"):
        pod.update(hostNetwork=True, dnsPolicy="ClusterFirstWithHostNet")
    for holder, name in ((pod, "tolerations"), (pod, "hostAliases"), (container, "envFrom"), (container, "ports")):
        if name in own:
            extend(holder, name, own[name])
    for name, group in (("sidecars", "containers"), ("initContainers", "initContainers")):
        if added := own.get(name):
            check_resources(added, f"{field}.{name}")
            present = [(each.get("name"), each.get("image")) for each in pod.get(group) or ()]
            extend(pod, group, [each for each in added if (each.get("name"), each.get("image")) not in present])
    _set_env(settings, role, template, own.get("env") or [])

    if (limit := own.get("memoryLimit")) is not None:
        size = parse_size(str(limit), unit=1)
        template.memory_limit = size * UNIT if size else parse_quantity(limit, f"{field}.memoryLimit")
    if (gpu := own.get("gpu")) and gpu["name"] and gpu["quantity"] > 0:
        resources = container["resources"] = dict(container.get("resources") or {})
        merge(resources, "limits", {gpu["name"]: str(gpu["quantity"])})
        vendor, _, device = gpu["name"].partition("/")
        if settings.get(f"spark.{role}.resource.{device}.vendor") == vendor:
            settings.put(f"spark.{role}.resource.{device}.amount", gpu["quantity"], f"{field}.gpu.quantity")
    return template


def _set_env(settings: Settings, role: Role, template: Template, variables: list[Obj]) -> None:
    """Variables that may override or refer to Spark's own, which follow a template's."""
    for variable in variables:
        key = ENV_PREFIXES[role] + variable["name"]
        settings.pop(key, None)
        if role == "driver":
            template.last_env = [*(template.last_env or ()), variable]
        elif "value" in variable and (variable["name"].startswith("SPARK_") or "$(SPARK_" in variable["value"]):
            settings[key] = variable["value"]
        else:
            extend(template.container, "env", [variable])


def _volumes(app: Application, role: Role, spec: Obj, field: str) -> None:
    own, template = spec.get(role) or {}, app.templates[role]
    pod = template.spec
    declared = {volume["name"]: volume for volume in spec.get("volumes") or ()}
    present = {volume["name"] for volume in pod.get("volumes") or ()}
    for index, mount in enumerate(own.get("volumeMounts") or ()):
        if mount["name"] in declared or mount["name"] in present:
            extend(template.container, "volumeMounts", [mount])
        else:
            cause = f"{mount['name']!r} is not among the application's volumes; add it there"
            app.unsupported.append(Invalid(f"{field}.volumeMounts[{index}].name", cause))
    containers = (template.container, *pod["containers"], *(pod.get("initContainers") or ()))
    needed = {mount["name"] for container in containers for mount in container.get("volumeMounts") or ()} - present
    extend(pod, "volumes", [volume for name, volume in declared.items() if name in needed])


def _config_maps(app: Application, role: Role, spec: Obj) -> None:
    template = app.templates[role]
    for entry in dig(spec, role, "configMaps") or ():
        template.mount_config_map(entry["name"], entry["path"])
    for name, (volume, path, variable) in _CONF_DIRS.items():
        if spec.get(name):
            template.mount_config_map(spec[name], path, volume)
            _set_env(app.settings, role, template, [{"name": variable, "value": path}])


def _objections(app: Application, spec: Obj, field: str) -> None:
    if spec.get("pythonVersion") == "2" and app.since(3, 1):
        raise Invalid(f"{field}.pythonVersion", f'Spark {app.version} does not run Python 2; write "3"')
    if "spark.master" in app.settings and not app.settings.pop("spark.master").startswith("k8s"):
        app.unsupported.append(app.settings.invalid("spark.master", "must be this cluster; remove it"))
    if spec.get("mode") == "client":
        cause = "client would run the application inside the operator; write cluster"
        app.unsupported.append(Invalid(f"{field}.mode", cause))
    if scheduler := spec.get("batchScheduler"):
        cause = f"gang scheduling with {scheduler!r} is not built; remove it, or set the pods' schedulerName"
        app.unsupported.append(Invalid(f"{field}.batchScheduler", cause))
    app.warnings += [f"{field}.{name} has no effect: {advice}" for name, advice in _NO_EFFECT.items() if spec.get(name)]
    if spec.get("monitoring") and not spec["monitoring"].get("prometheus"):
        app.warnings.append(f"{field}.monitoring has no effect without its prometheus field")
    for role in ROLES:
        if (gpu := dig(spec, role, "gpu")) and not (gpu["name"] and gpu["quantity"] > 0):
            app.warnings.append(f"{field}.{role}.gpu has no effect without a name and a quantity above zero")
