"""Our own CRDs for both Spark operators' kinds. They have every field that the operators' own have.

Kubernetes' embedded types are left open, since the API server walks the schema on every write.
"""

from federation.api.objects import Obj
from federation.api.resources import APACHE_APPLICATION, KUBEFLOW_APPLICATION, SCHEDULED_APPLICATION, Resource
from federation.spark.schema import (
    FLAG,
    LABELS,
    OPEN,
    OPENS,
    TEXT,
    TEXTS,
    TIME,
    WHOLE,
    about,
    at_least,
    list_of,
    map_of,
    one_of,
    record,
)

_METADATA = OPEN | record(name=TEXT, labels=LABELS, annotations=LABELS)
_NAMED = list_of(OPEN | record("name", name=TEXT))
_ENV = list_of(OPEN | record("name", name=TEXT, value=TEXT))
_MOUNTS = list_of(OPEN | record("name", "mountPath", name=TEXT, mountPath=TEXT))
_PORTS = list_of(OPEN | record(name=TEXT))
_CONTAINERS = list_of(
    OPEN
    | record(
        name=TEXT,
        env=_ENV,
        ports=_PORTS,
        volumeMounts=_MOUNTS,
        resources=OPEN | record(requests=OPEN, limits=OPEN),
        securityContext=OPEN | record(capabilities=OPEN | record(add=TEXTS)),
    )
)
_POD = OPEN | record(
    containers=_CONTAINERS, initContainers=_CONTAINERS, volumes=_NAMED, nodeSelector=LABELS, tolerations=OPENS
)
_TEMPLATE = about(OPEN | record(metadata=_METADATA, spec=_POD), "The pod template that Spark's settings add to.")
_SPARK_CONF = about(LABELS, "Spark's settings.")

_ROLE = {
    "affinity": OPEN,
    "annotations": LABELS,
    "configMaps": list_of(record("name", "path", name=TEXT, path=TEXT)),
    "coreLimit": about(TEXT, "The pod's CPU limit, as a Kubernetes quantity. Without it the pod has none."),
    "coreRequest": about(TEXT, "The pod's CPU request, as a Kubernetes quantity, if it differs from cores."),
    "cores": about(at_least(1), "The cores that Spark uses."),
    "dnsConfig": OPEN,
    "env": _ENV,
    "envFrom": OPENS,
    "envSecretKeyRefs": map_of(record("name", "key", name=TEXT, key=TEXT)),
    "envVars": LABELS,
    "gpu": record("name", "quantity", name=TEXT, quantity=WHOLE),
    "hostAliases": OPENS,
    "hostNetwork": FLAG,
    "image": TEXT,
    "initContainers": _CONTAINERS,
    "javaOptions": TEXT,
    "labels": LABELS,
    "lifecycle": OPEN,
    "memory": about(TEXT, "The JVM's heap, in Java's units: 512m, 4g."),
    "memoryLimit": about(TEXT, "The pod's memory limit, if it is to be above heap plus overhead."),
    "memoryOverhead": about(TEXT, "What the pod requests beyond the heap, in Java's units."),
    "nodeSelector": LABELS,
    "podSecurityContext": OPEN,
    "ports": list_of(record("containerPort", containerPort=WHOLE, name=TEXT, protocol=TEXT)),
    "priorityClassName": TEXT,
    "schedulerName": TEXT,
    "secrets": list_of(record("name", "path", name=TEXT, path=TEXT, secretType=TEXT)),
    "securityContext": OPEN,
    "serviceAccount": TEXT,
    "shareProcessNamespace": FLAG,
    "sidecars": _CONTAINERS,
    "template": _TEMPLATE,
    "terminationGracePeriodSeconds": WHOLE,
    "tolerations": OPENS,
    "volumeMounts": _MOUNTS,
}
_EXPOSURE = {
    "ingressAnnotations": LABELS,
    "ingressTLS": list_of(record(hosts=TEXTS, secretName=TEXT)),
    "serviceAnnotations": LABELS,
    "serviceLabels": LABELS,
    "servicePort": WHOLE,
    "servicePortName": TEXT,
    "serviceType": TEXT,
}

KUBEFLOW_SPEC = record(
    *("driver", "executor", "mainApplicationFile", "sparkVersion", "type"),
    arguments=TEXTS,
    batchScheduler=TEXT,
    batchSchedulerOptions=record(priorityClassName=TEXT, queue=TEXT, resources=OPEN),
    deps=record(
        **dict.fromkeys(("archives", "excludePackages", "files", "jars", "packages", "pyFiles", "repositories"), TEXTS)
    ),
    driver=record(**_ROLE, kubernetesMaster=TEXT, podName=TEXT, serviceAnnotations=LABELS, serviceLabels=LABELS),
    driverIngressOptions=list_of(record(**_EXPOSURE, ingressURLFormat=TEXT)),
    driverPodDisruptionBudget=about(FLAG, "Whether to protect the driver from voluntary eviction."),
    dynamicAllocation=record(
        enabled=FLAG,
        initialExecutors=WHOLE,
        maxExecutors=WHOLE,
        minExecutors=WHOLE,
        shuffleTrackingEnabled=FLAG,
        shuffleTrackingTimeout=WHOLE,
    ),
    executor=record(**_ROLE, deleteOnTermination=FLAG, instances=at_least(1)),
    failureRetries=about(WHOLE, "Has no effect: see restartPolicy."),
    hadoopConf=about(LABELS, "Hadoop's settings, without the spark.hadoop. prefix."),
    hadoopConfigMap=about(TEXT, "A ConfigMap to mount as HADOOP_CONF_DIR."),
    image=TEXT,
    imagePullPolicy=TEXT,
    imagePullSecrets=TEXTS,
    mainApplicationFile=about(TEXT, "The jar, Python or R file to run. local:// names a file in the image."),
    mainClass=TEXT,
    memoryOverheadFactor=about(TEXT, "Overhead as a share of the heap: 0.1 by default, and 0.4 for Python and R."),
    mode=one_of("cluster", "client"),
    monitoring=record(
        *("exposeDriverMetrics", "exposeExecutorMetrics"),
        exposeDriverMetrics=FLAG,
        exposeExecutorMetrics=FLAG,
        metricsProperties=TEXT,
        metricsPropertiesFile=TEXT,
        prometheus=record(
            "jmxExporterJar",
            configFile=TEXT,
            configuration=TEXT,
            jmxExporterJar=TEXT,
            port=at_least(1024) | {"maximum": 49151},
            portName=TEXT,
        ),
    ),
    nodeSelector=LABELS,
    proxyUser=TEXT,
    pythonVersion=one_of("2", "3"),
    restartPolicy=record(
        onFailureRetries=at_least(0),
        onFailureRetryInterval=at_least(1),
        onSubmissionFailureRetries=at_least(0),
        onSubmissionFailureRetryInterval=at_least(1),
        type=one_of("Never", "Always", "OnFailure"),
    ),
    retryInterval=about(WHOLE, "Has no effect: see restartPolicy."),
    sparkConf=_SPARK_CONF,
    sparkConfigMap=about(TEXT, "A ConfigMap to mount as SPARK_CONF_DIR."),
    sparkUIOptions=record(**_EXPOSURE),
    sparkVersion=TEXT,
    suspend=about(FLAG, "True removes the pods. The application starts again when it is cleared."),
    timeToLiveSeconds=about(WHOLE, "How long to keep the application after it has ended."),
    type=one_of("Java", "Python", "Scala", "R"),
    volumes=_NAMED,
)
_KUBEFLOW_STATUS = record(
    "driverInfo",
    applicationState=record("state", errorMessage=TEXT, state=TEXT),
    driverInfo=record(
        podName=TEXT,
        webUIAddress=TEXT,
        webUIIngressAddress=TEXT,
        webUIIngressName=TEXT,
        webUIPort=WHOLE,
        webUIServiceName=TEXT,
    ),
    executionAttempts=WHOLE,
    executorState=LABELS,
    lastSubmissionAttemptTime=TIME,
    sparkApplicationId=TEXT,
    submissionAttempts=WHOLE,
    submissionID=TEXT,
    terminationTime=TIME,
)

_SCHEDULED_SPEC = record(
    *("schedule", "template"),
    concurrencyPolicy=about(TEXT, "Allow, Forbid or Replace: what to do when the last run has not ended."),
    failedRunHistoryLimit=WHOLE,
    schedule=about(TEXT, "A cron expression, or a descriptor such as @daily or @every 10m."),
    successfulRunHistoryLimit=WHOLE,
    suspend=about(FLAG, "True starts no more runs."),
    template=KUBEFLOW_SPEC,
    timeZone=about(TEXT, "The schedule's IANA time zone, such as Europe/Paris."),
)
_SCHEDULED_STATUS = record(
    lastRun=TIME,
    lastRunName=TEXT,
    nextRun=TIME,
    pastFailedRunNames=TEXTS,
    pastSuccessfulRunNames=TEXTS,
    reason=TEXT,
    scheduleState=TEXT,
)


def _wholes(*names: str, **others: Obj) -> Obj:
    return record(**dict.fromkeys(names, WHOLE), **others)


def _routes(kind: str) -> Obj:
    route = {f"{kind}Metadata": _METADATA, f"{kind}Spec": OPEN}
    return list_of(record(serviceMetadata=_METADATA, serviceSpec=OPEN | record(ports=_PORTS), **route))


_NEVER = WHOLE | {"default": -1}
APACHE_SPEC = record(
    "runtimeVersions",
    applicationTolerations=record(
        applicationTimeoutConfig=_wholes(
            "driverReadyTimeoutMillis",
            "driverStartTimeoutMillis",
            "executorStartTimeoutMillis",
            "forceTerminationGracePeriodMillis",
            "terminationRequeuePeriodMillis",
        ),
        instanceConfig=_wholes("initExecutors", "maxExecutors", "minExecutors"),
        resourceRetainDurationMillis=_NEVER,
        resourceRetainPolicy=one_of("Always", "Never", "OnFailure"),
        restartConfig=_wholes(
            "maxRestartAttempts",
            "maxRestartOnFailure",
            "maxRestartOnSchedulingFailure",
            "restartBackoffMillis",
            "restartBackoffMillisForFailure",
            "restartBackoffMillisForSchedulingFailure",
            restartCounterResetMillis=_NEVER,
            restartPolicy=one_of("Always", "Never", "OnFailure", "OnInfrastructureFailure"),
        ),
        ttlAfterStopMillis=_NEVER,
    ),
    configMapSpecs=list_of(record("name", annotations=LABELS, data=LABELS, labels=LABELS, name=TEXT)),
    deploymentMode=one_of("ClientMode", "ClusterMode"),
    driverArgs=TEXTS,
    driverGrpcRouteList=_routes("grpcRoute"),
    driverHttpRouteList=_routes("httpRoute"),
    driverServiceIngressList=_routes("ingress"),
    driverSpec=record(podTemplateSpec=_TEMPLATE),
    executorSpec=record(podTemplateSpec=_TEMPLATE),
    files=TEXT,
    jars=TEXT,
    mainClass=TEXT,
    proxyUser=TEXT,
    pyFiles=TEXT,
    runtimeVersions=record("sparkVersion", jdkVersion=TEXT, scalaVersion=TEXT, sparkVersion=TEXT),
    sparkConf=_SPARK_CONF,
    sparkRFiles=TEXT,
)
_STATE = record(currentStateSummary=TEXT, lastObservedDriverStatus=OPEN, lastTransitionTime=TEXT, message=TEXT)
_ATTEMPT = record(
    attemptInfo=_wholes("failureRestartCounter", "id", "restartCounter", "schedulingFailureRestartCounter"),
    stateTransitionHistory=map_of(_STATE),
)
_APACHE_STATUS = record(
    currentAttemptSummary=_ATTEMPT,
    currentState=_STATE,
    previousAttemptSummary=_ATTEMPT,
    stateTransitionHistory=map_of(_STATE),
)


def spark_crds() -> list[Obj]:
    """Kubeflow's SparkApplication and ScheduledSparkApplication, and Apache's SparkApplication."""
    return [
        _crd(
            KUBEFLOW_APPLICATION,
            "sparkapp",
            about(record("spec", spec=KUBEFLOW_SPEC, status=_KUBEFLOW_STATUS), "A Spark application."),
            [
                ("Suspend", "boolean", ".spec.suspend"),
                ("Status", "string", ".status.applicationState.state"),
                ("Attempts", "string", ".status.executionAttempts"),
                ("Start", "string", ".status.lastSubmissionAttemptTime"),
                ("Finish", "string", ".status.terminationTime"),
            ],
        ),
        _crd(
            SCHEDULED_APPLICATION,
            "scheduledsparkapp",
            about(record("spec", spec=_SCHEDULED_SPEC, status=_SCHEDULED_STATUS), "A recurring Spark application."),
            [
                ("Schedule", "string", ".spec.schedule"),
                ("TimeZone", "string", ".spec.timeZone"),
                ("Suspend", "string", ".spec.suspend"),
                ("Last Run", "date", ".status.lastRun"),
                ("Last Run Name", "string", ".status.lastRunName"),
            ],
        ),
        _crd(
            APACHE_APPLICATION,
            "sparkapp",
            about(record("spec", spec=APACHE_SPEC, status=_APACHE_STATUS), "A Spark application."),
            [("Current State", "string", ".status.currentState.currentStateSummary")],
            older=("v1beta1",),
        ),
    ]


def _crd(
    resource: Resource, short_name: str, schema: Obj, columns: list[tuple[str, str, str]], older: tuple[str, ...] = ()
) -> Obj:
    group, _, stored = resource.api_version.partition("/")
    metadata: Obj = {"name": f"{resource.plural}.{group}"}
    if group.endswith(".k8s.io"):  # The API server demands this of every group under k8s.io.
        approval = "https://github.com/kubeflow/spark-operator/pull/1298"
        metadata["annotations"] = {"api-approved.kubernetes.io": approval}
    version = {
        "served": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path}
            for name, kind, path in [*columns, ("Age", "date", ".metadata.creationTimestamp")]
        ],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {
                "kind": resource.kind_name,
                "plural": resource.plural,
                "singular": resource.kind_name.lower(),
                "shortNames": [short_name],
            },
            "versions": [{"name": name, "storage": name == stored, **version} for name in (stored, *older)],
        },
    }
