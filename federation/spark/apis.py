"""The APIs that the operator can serve."""

from typing import NamedTuple

from federation.api.resources import SCHEDULED_APPLICATION, Resource
from federation.spark.apache.lifecycle import ApacheLifecycle
from federation.spark.kubeflow.lifecycle import KubeflowLifecycle
from federation.spark.lifecycle import Lifecycle

OPERATOR = "federation-operator"
"""The name of the operator's Lease and of its webhook configuration, and the source of its events."""
WEBHOOK_SECRET = f"{OPERATOR}-webhook"
WEBHOOK_CONFIGURATION = Resource(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False
)


class Api(NamedTuple):
    lifecycle: type[Lifecycle]
    schedules: bool = False

    @property
    def group(self) -> str:
        return self.lifecycle.resource.kind.group

    @property
    def resources(self) -> list[Resource]:
        return [self.lifecycle.resource, *([SCHEDULED_APPLICATION] if self.schedules else [])]


APIS = {"kubeflow": Api(KubeflowLifecycle, schedules=True), "apache": Api(ApacheLifecycle)}
