"""Where the API server keeps each kind. Kinds that are not listed here come from discovery."""

from typing import NamedTuple
from urllib.parse import quote

from federation.api.objects import Kind


class Resource(NamedTuple):
    api_version: str
    kind_name: str
    plural: str
    namespaced: bool = True
    has_status: bool = False
    """Whether status is written through the `status` subresource."""

    @property
    def kind(self) -> Kind:
        return Kind.parse(self.api_version, self.kind_name)

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.kind.group}"

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ("namespaces", namespace) if namespace and self.namespaced else ()
        steps = (quote(step, safe="") for step in (*scope, self.plural, name, subresource) if step)
        return "/".join(("", root, self.api_version, *steps))


CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps")
EVENT = Resource("v1", "Event", "events")
LIMIT_RANGE = Resource("v1", "LimitRange", "limitranges")
NAMESPACE = Resource("v1", "Namespace", "namespaces", namespaced=False, has_status=True)
NODE = Resource("v1", "Node", "nodes", namespaced=False, has_status=True)
POD = Resource("v1", "Pod", "pods", has_status=True)
RESOURCE_QUOTA = Resource("v1", "ResourceQuota", "resourcequotas", has_status=True)
SECRET = Resource("v1", "Secret", "secrets")
SERVICE = Resource("v1", "Service", "services", has_status=True)
SERVICE_ACCOUNT = Resource("v1", "ServiceAccount", "serviceaccounts")
DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments", has_status=True)
JOB = Resource("batch/v1", "Job", "jobs", has_status=True)
INGRESS = Resource("networking.k8s.io/v1", "Ingress", "ingresses", has_status=True)
LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases")
PRIORITY_CLASS = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
CRD = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False, True)

_RBAC = "rbac.authorization.k8s.io/v1"
ROLE = Resource(_RBAC, "Role", "roles")
ROLE_BINDING = Resource(_RBAC, "RoleBinding", "rolebindings")
CLUSTER_ROLE = Resource(_RBAC, "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Resource(_RBAC, "ClusterRoleBinding", "clusterrolebindings", namespaced=False)

_POLICY = "policy.karmada.io/v1alpha1"
POLICY = Resource(_POLICY, "PropagationPolicy", "propagationpolicies")
CLUSTER_POLICY = Resource(_POLICY, "ClusterPropagationPolicy", "clusterpropagationpolicies", False)
OVERRIDE = Resource(_POLICY, "OverridePolicy", "overridepolicies")
CLUSTER_OVERRIDE = Resource(_POLICY, "ClusterOverridePolicy", "clusteroverridepolicies", False)
FEDERATED_QUOTA = Resource(_POLICY, "FederatedResourceQuota", "federatedresourcequotas", has_status=True)
TAINT_POLICY = Resource(_POLICY, "ClusterTaintPolicy", "clustertaintpolicies", False)
BINDING = Resource("work.karmada.io/v1alpha2", "ResourceBinding", "resourcebindings")
CLUSTER_BINDING = Resource(BINDING.api_version, "ClusterResourceBinding", "clusterresourcebindings", False)
CLUSTER = Resource("cluster.karmada.io/v1alpha1", "Cluster", "clusters", False, True)
REBALANCER = Resource("apps.karmada.io/v1alpha1", "WorkloadRebalancer", "workloadrebalancers", False, True)
CUSTOMIZATION = Resource(
    "config.karmada.io/v1alpha1",
    "ResourceInterpreterCustomization",
    "resourceinterpretercustomizations",
    False,
)

_KUBEFLOW = "sparkoperator.k8s.io/v1beta2"
KUBEFLOW_APPLICATION = Resource(_KUBEFLOW, "SparkApplication", "sparkapplications", has_status=True)
SCHEDULED_APPLICATION = Resource(_KUBEFLOW, "ScheduledSparkApplication", "scheduledsparkapplications", True, True)
APACHE_APPLICATION = Resource("spark.apache.org/v1", "SparkApplication", "sparkapplications", has_status=True)
