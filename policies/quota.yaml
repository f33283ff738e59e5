# The namespace may use 10 CPUs across the fleet, of which member1 enforces 6 and member2 4.
# This caps every workload in the namespace that it is applied to.
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata:
  name: budget
spec:
  overall: {cpu: 10}
  staticAssignments:
    - clusterName: member1
      hard: {cpu: 6}
    - clusterName: member2
      hard: {cpu: 4}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: quota
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: quota
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - targetCluster: {clusterNames: [member1]}
            weight: 2
          - targetCluster: {clusterNames: [member2]}
            weight: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quota
spec:
  replicas: 6
  selector:
    matchLabels: {app: quota}
  template:
    metadata:
      labels: {app: quota}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 1}
