# Replicas are divided in proportion to how many more of them each member has room for.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: dynamic-weights
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: dynamic-weights
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        dynamicWeight: AvailableReplicas
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dynamic-weights
spec:
  replicas: 4
  selector:
    matchLabels: {app: dynamic-weights}
  template:
    metadata:
      labels: {app: dynamic-weights}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 20}
