"""What a CRD's own rules cannot check, since they do not see an object's namespace."""

from federation.api.objects import Obj
from federation.api.resources import OVERRIDE, POLICY, Resource

ADMISSION_POLICY = Resource(
    "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False
)
ADMISSION_BINDING = Resource(
    ADMISSION_POLICY.api_version, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False
)
FOREIGN_SELECTOR = (
    "spec.resourceSelectors: a namespaced policy selects only in its own namespace;"
    " remove the selector's namespace, or use a cluster-wide policy"
)
_NAME = "federation-policies"


def admission_objects() -> list[tuple[Resource, Obj]]:
    """The objects that make the hub's API server refuse a namespaced policy that selects in another namespace."""
    rule = {
        "apiGroups": [POLICY.kind.group],
        "apiVersions": ["*"],
        "resources": [POLICY.plural, OVERRIDE.plural],
        "operations": ["CREATE", "UPDATE"],
    }
    validation = {
        "expression": "object.spec.?resourceSelectors.orValue([])"
        ".all(s, s.?namespace.orValue('') in ['', request.namespace])",
        "message": FOREIGN_SELECTOR,
    }
    specs = {
        ADMISSION_POLICY: {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]},
        ADMISSION_BINDING: {"policyName": _NAME, "validationActions": ["Deny"]},
    }
    return [
        (of, {"apiVersion": of.api_version, "kind": of.kind_name, "metadata": {"name": _NAME}, "spec": spec})
        for of, spec in specs.items()
    ]
