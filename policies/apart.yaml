# Workloads with the same value of the label standby-group go to different members.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: apart
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      labelSelector:
        matchExpressions:
          - {key: standby-group, operator: Exists}
  placement:
    workloadAffinity:
      antiAffinity:
        groupByLabelKey: standby-group
    spreadConstraints:
      - {spreadByField: cluster, maxGroups: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: active
  labels: {standby-group: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: active}
  template:
    metadata:
      labels: {app: active}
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
  name: standby
  labels: {standby-group: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: standby}
  template:
    metadata:
      labels: {app: standby}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
