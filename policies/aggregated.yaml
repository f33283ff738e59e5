# As few members as possible: one, while it has room.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: aggregated
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: aggregated
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Aggregated
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aggregated
spec:
  replicas: 4
  selector:
    matchLabels: {app: aggregated}
  template:
    metadata:
      labels: {app: aggregated}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
