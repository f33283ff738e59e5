# Workloads with the same value of the label stack go to the same member.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: together
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      labelSelector:
        matchExpressions:
          - {key: stack, operator: Exists}
  placement:
    workloadAffinity:
      affinity:
        groupByLabelKey: stack
    spreadConstraints:
      - {spreadByField: cluster, maxGroups: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: front
  labels: {stack: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: front}
  template:
    metadata:
      labels: {app: front}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: back
  labels: {stack: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: back}
  template:
    metadata:
      labels: {app: back}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
