"""The labels, annotations, finalizers and taints that the hub reads and writes."""

DOMAIN = "kube-federation.dev"
SYSTEM_NAMESPACE = "federation-system"
HUB_LEASE = "federation-hub"
MANAGED_BY = f"{DOMAIN}/hub"
"""A Job's `spec.managedBy` that keeps the hub cluster's own Job controller away from it."""

# On workloads, from users.
SPLIT = f"{DOMAIN}/split"
ALLOW_OVERLAP = f"{DOMAIN}/allow-overlap"
RETAIN_REPLICAS = "resourcetemplate.karmada.io/retain-replicas"
CONFLICT_RESOLUTION = "work.karmada.io/conflict-resolution"
SKIP_NAMESPACE = "namespace.karmada.io/skip-auto-propagation"

# On copies.
HUB = f"{DOMAIN}/hub"
RUN = f"{DOMAIN}/run"
LAYOUT = f"{DOMAIN}/layout"
CONTENT = f"{DOMAIN}/content"
OUTCOME_FINALIZER = f"{DOMAIN}/outcome"
MANAGED = "karmada.io/managed"
MANAGED_LABELS = "resourcetemplate.karmada.io/managed-labels"
MANAGED_ANNOTATIONS = "resourcetemplate.karmada.io/managed-annotations"
TEMPLATE_UID = "resourcetemplate.karmada.io/uid"
TEMPLATE_GENERATION = "resourcetemplate.karmada.io/generation"

# On bindings.
SERVER = f"{DOMAIN}/server"
"""Also on Clusters."""
FIRST_RUN = f"{DOMAIN}/first-run"
"""The id of a run that began on a workload with no status, so that a final status can only be its own."""
COPIES_FINALIZER = f"{DOMAIN}/copies"
"""Also on Clusters."""

# On bindings and copies.
POLICY_NAMESPACE = "propagationpolicy.karmada.io/namespace"
POLICY_NAME = "propagationpolicy.karmada.io/name"
POLICY_ID = "propagationpolicy.karmada.io/permanent-id"
CLUSTER_POLICY_NAME = "clusterpropagationpolicy.karmada.io/name"
CLUSTER_POLICY_ID = "clusterpropagationpolicy.karmada.io/permanent-id"

# On Clusters.
CORDON_TAINT = "cluster.karmada.io/unschedulable"
NOT_READY_TAINT = "cluster.karmada.io/not-ready"
UNREACHABLE_TAINT = "cluster.karmada.io/unreachable"
DRAIN_TAINT = f"{DOMAIN}/drain"
FORCED = "force"
"""The value of a drain taint that accepts an overlap."""
